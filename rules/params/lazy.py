"""`lazy_transform_params`: a transform holds each weight only while it needs it.

def @transform_params(%p) { (f(%p.0), g(%p.1)) }
    ==>   def @transform_params() { set_item(0, f(get_item(0))); set_item(1, g(get_item(1))); () }
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from termir import Module, Strategy, TermirError, ops
from termir.analysis import variables_used
from termir.ir import (
    ANY,
    UNIT,
    Binding,
    BlockBuilder,
    Call,
    Expr,
    ExternFunc,
    Function,
    MatchCast,
    PrimType,
    PrimValue,
    ShapeType,
    SizeVar,
    Tuple,
    TupleType,
    Type,
    Var,
    VarBinding,
    sizes_bound_by,
)
from termir.passes import Translation, module_pass
from termir.term import Task, Variable, brief, free_vars, trampoline

from ..cleanup.dataflow import to_non_dataflow
from ..cleanup.normal_form import normalize
from ..functional.common import bindings_and_result
from .signatures import TRANSFORM, redefined, split_params, with_signature


class Callback(NamedTuple):
    function: ExternFunc
    extra: tuple[Var, ...]

    def __call__(self, index: int, *args: Expr) -> Expr:
        operands = self.function, *self.extra, PrimValue(index), *args
        return Call(ops.call_packed, operands, ty_args=(ANY,))


def _callback(symbol: str, extra: Sequence[Var | str] | None) -> Callback:
    if not isinstance(symbol, str):
        raise TermirError(f"expected the name of a callback, found {brief(symbol)}")
    extra = () if extra is None else extra
    if not isinstance(extra, (list, tuple)) or not all(isinstance(p, (str, Var)) for p in extra):
        raise TermirError(f"expected a list of variables or names, found {brief(extra)}")
    return Callback(
        ExternFunc(symbol), tuple(Var(p, ANY) if isinstance(p, str) else p for p in extra)
    )


def _itemized(function: Function) -> tuple[Sequence[Var], Expr]:
    """The items, and the flat body in terms of them. A lone tuple of weights is taken apart."""
    weights = split_params(function)[1]
    body = to_non_dataflow()(function.body)
    if len(weights) != 1 or not isinstance(whole := weights[0].ty, TupleType):
        return weights, normalize()(body)
    items = [Var(f"item{index}", ty) for index, ty in enumerate(whole.fields)]
    known: dict[Expr, Expr] = {weights[0][index]: item for index, item in enumerate(items)}
    return items, normalize()(Translation(known | {weights[0]: Tuple(tuple(items))})(body))


def _outputs(bindings: list[Binding], result: Expr) -> tuple[list[Binding], Sequence[Expr]]:
    """The fields of the result, and the bindings without the one that packs them."""
    if not isinstance(result.ty, TupleType):
        raise TermirError(f"expected a tuple of weights to hand out, found {brief(result.ty)}")
    if isinstance(result, Tuple):
        return bindings, result.fields
    match bindings:
        case [*others, VarBinding(var=var, value=Tuple(fields=packed))] if var is result:
            return others, packed
    fields = [Var(f"output{index}", ty) for index, ty in enumerate(result.ty.fields)]
    return bindings + [VarBinding(var, result[index]) for index, var in enumerate(fields)], fields


def _leaves(ty: Type) -> Iterator[Type]:
    stack = [ty]
    while stack:
        if isinstance(part := stack.pop(), TupleType):
            stack += part.fields[::-1]
        else:
            yield part


class Loader:
    """A block under construction, in which an item is fetched when it is first needed."""

    def __init__(self, items: Sequence[Var], params: Sequence[Var], get: Callback) -> None:
        self.builder, self.get = BlockBuilder(), get
        self.known = set(sizes_bound_by(param.ty for param in params))
        self.waiting: dict[Variable, tuple[int, Var]] = {v: (n, v) for n, v in enumerate(items)}
        self.source: dict[Variable, Var] = {
            size: v for v in items[::-1] if v.ty.is_open for size in sizes_bound_by([v.ty])
        }
        """The first item that tells each size."""

    def fetch(self, variables: Collection[Variable]) -> None:
        """Items come before sizes, so that a size comes with an item that is needed anyway."""
        for table in (self.waiting, self.source):
            for var in filter(table.__contains__, variables):
                trampoline(self._fetch(var))

    def _fetch(self, var: Variable) -> Task[None]:
        wanted = var if var in self.known else self.source.get(var, var)
        if wanted in self.waiting:
            index, item = self.waiting.pop(wanted)
            sizes: tuple[SizeVar, ...] = ()
            if item.ty.is_open:
                own = sizes_bound_by([item.ty], self.known)
                for used in free_vars(item.ty):
                    if used not in own:
                        yield self._fetch(used)
                sizes = sizes_bound_by([item.ty], self.known)
            self.builder.add(MatchCast(item, self.builder.emit(self.get(index), "fetched"), sizes))
            self.known.update(sizes)

    def add(self, binding: Binding) -> None:
        self.fetch(variables_used(binding))
        self.builder.add(binding)


def lazy(function: Function, get: Callback, put: Callback | None) -> Function:
    items, body = _itemized(function)
    bindings, result = bindings_and_result(body)
    params = [*split_params(function)[0], *get.extra, *(put.extra if put else ())]
    leaves = [ty for item in items for ty in _leaves(item.ty)] if function.sizes else []
    params += [
        Var("symbolic_var_holder", ty) for ty in leaves if isinstance(ty, (ShapeType, PrimType))
    ]
    loader = Loader(items, params := list(dict.fromkeys(params)), get)
    if put is None:
        for binding in bindings:
            loader.add(binding)
        loader.fetch(free_vars(result))
    else:
        result = _hand_out(loader, *_outputs(bindings, result), put)
    impure = function.replace(pure=False, attrs=function.attrs.without("relax.force_pure"))
    made = with_signature(impure, params, loader.builder.finish(result), UNIT if put else None)
    for lost in free_vars(made):
        raise TermirError(f"only a weight tells {lost.name}, which is needed before it is fetched")
    return made


def _hand_out(
    loader: Loader, bindings: list[Binding], outputs: Sequence[Expr], put: Callback
) -> Expr:
    """After its last use, an output is handed out and an item released."""
    places: dict[Expr, list[int]] = {}
    for index, output in enumerate(outputs):
        places.setdefault(output, []).append(index)
    touched = [dict.fromkeys((*variables_used(binding), binding.var)) for binding in bindings]
    last = {var: position for position, variables in enumerate(touched) for var in variables}
    nested = {var for output in places if output.interned for var in free_vars(output)}
    items = set(loader.waiting)
    copies = {
        binding.var
        for binding in bindings
        if isinstance(binding.value, Var) and binding.value in items
    } - nested

    def hand_out(output: Expr) -> None:
        for index in places.pop(output, ()):
            loader.builder.emit(put(index, output), "_")

    for position, binding in enumerate(bindings):
        loader.add(binding)
        for var in (v for v in touched[position] if isinstance(v, Var) and last[v] == position):
            hand_out(var)
            if var in copies:
                loader.builder.emit(ops.vm.kill_object(var), "_")
    for output in list(places):
        loader.fetch(free_vars(output))
        hand_out(output)
    loader.builder.emit(Tuple(), "_")
    return Tuple()


def lazy_transform_params(
    fget_item: str = "get_item",
    fset_item: str | None = "set_item",
    extra_get_item_params: Sequence[Var | str] | None = None,
    extra_set_item_params: Sequence[Var | str] | None = None,
) -> Strategy:
    """Make each `transform_params` fetch its weights, and hand out its results, one at a time."""
    get = _callback(fget_item, extra_get_item_params)
    put = None if fset_item is None else _callback(fset_item, extra_set_item_params)

    def load_lazily(module: Module) -> Module:
        names = {name for name, _ in module.functions() if name.endswith(TRANSFORM)}
        return redefined(module, names, lambda function: lazy(function, get, put))

    return module_pass(load_lazily).changing_meaning()

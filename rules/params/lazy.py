"""`lazy_transform_params`: a transform holds each weight only while it needs it.

def @transform_params(%p) { (f(%p.0), g(%p.1)) }
    ==>   def @transform_params() { set_item(0, f(get_item(0))); set_item(1, g(get_item(1))); () }
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from termir import Module, Strategy, TermirError, ops
from termir.ir import (
    ANY,
    UNIT,
    Binding,
    BlockBuilder,
    Expr,
    ExternFunc,
    Function,
    MatchCast,
    PrimType,
    SeqExpr,
    ShapeType,
    Tuple,
    TupleType,
    Type,
    Var,
    VarBinding,
    sizes_bound_by,
)
from termir.rewrite import staged
from termir.term import brief, free_vars, transform

from ..cleanup.dataflow import to_non_dataflow
from ..cleanup.normal_form import normalize
from .signatures import TRANSFORM, redefining, split_params, with_signature


class Callback(NamedTuple):
    symbol: str
    extra: tuple[Var, ...]

    def __call__(self, *args: Any) -> Expr:
        return ops.call_packed(ExternFunc(self.symbol), *self.extra, *args, ty_args=(ANY,))  # type: ignore[no-any-return]


def _callback(symbol: Any, extra: Sequence[Var | str] | None) -> Callback:
    if not isinstance(symbol, str):
        raise TermirError(f"expected the name of a callback, found {brief(symbol)}")
    extra = () if extra is None else extra
    if not isinstance(extra, (list, tuple)) or not all(isinstance(p, (str, Var)) for p in extra):
        raise TermirError(f"expected a list of variables or names, found {brief(extra)}")
    return Callback(symbol, tuple(Var(p, ANY) if isinstance(p, str) else p for p in extra))


def _itemized(function: Function) -> tuple[Sequence[Var], Expr]:
    """The items, and the flat body in terms of them. A lone tuple of weights is taken apart."""
    weights = split_params(function)[1]
    body = to_non_dataflow()(function.body)
    if len(weights) != 1 or type(weights[0].ty) is not TupleType:
        return weights, normalize()(body)
    items = [Var(f"item{index}", ty) for index, ty in enumerate(weights[0].ty.fields)]
    known = {weights[0][index]: item for index, item in enumerate(items)}
    body = transform(body, lambda part: part, known | {weights[0]: Tuple(tuple(items))})
    return items, normalize()(body)


def _outputs(bindings: list[Binding], result: Expr) -> tuple[Expr, ...]:
    """The fields of the result. The bindings lose the one that packs them, or gain projections."""
    if type(result.ty) is not TupleType:
        raise TermirError(f"expected a tuple of weights to hand out, found {brief(result.ty)}")
    if type(result) is Tuple:
        return result.fields
    last = bindings[-1] if bindings else None
    if type(last) is VarBinding and last.var is result and type(last.value) is Tuple:
        return bindings.pop().value.fields  # type: ignore[attr-defined, no-any-return]
    fields = [Var(f"output{index}", ty) for index, ty in enumerate(result.ty.fields)]
    bindings += [VarBinding(var, result[index]) for index, var in enumerate(fields)]
    return tuple(fields)


def _leaves(ty: Type) -> Iterator[Type]:
    stack = [ty]
    while stack:
        if type(part := stack.pop()) is TupleType:
            stack += part.fields[::-1]
        else:
            yield part


class Loader:
    """A block under construction, in which an item is fetched when it is first needed."""

    def __init__(self, items: Sequence[Var], params: Sequence[Var], get: Callback) -> None:
        self.builder, self.get = BlockBuilder(), get
        self.known = set(sizes_bound_by(param.ty for param in params))
        self.waiting: dict[Any, int] = {item: index for index, item in enumerate(items)}
        self.teller = {size: item for item in items[::-1] for size in sizes_bound_by([item.ty])}

    def fetch_for(self, term: Any) -> None:
        """A size comes with an item that is needed anyway, if one has it."""
        stack = sorted(free_vars(term), key=lambda var: var not in self.waiting)[::-1]
        entered = set()
        while stack:
            var = stack.pop()
            item = var if var in self.known else self.teller.get(var, var)
            if item not in self.waiting:
                continue
            sizes = sizes_bound_by([item.ty], self.known)
            if item not in entered:
                entered.add(item)
                stack += [item, *(used for used in free_vars(item.ty) if used not in sizes)]
                continue
            fetched = self.builder.emit(self.get(self.waiting.pop(item)), "fetched")
            self.builder.add(MatchCast(item, fetched, sizes))
            self.known.update(sizes)

    def add(self, binding: Binding) -> None:
        self.fetch_for(binding)
        self.builder.add(binding)


def lazy(function: Function, get: Callback, put: Callback | None) -> Function:
    items, body = _itemized(function)
    bindings = list(body.bindings()) if type(body) is SeqExpr else []
    result = body.body if type(body) is SeqExpr else body
    params = [*split_params(function)[0], *get.extra, *(put.extra if put else ())]
    leaves = [ty for item in items for ty in _leaves(item.ty)] if function.sizes else []
    params += [Var("symbolic_var_holder", ty) for ty in leaves if type(ty) in (ShapeType, PrimType)]
    loader = Loader(items, params := list(dict.fromkeys(params)), get)
    if put is None:
        for binding in bindings:
            loader.add(binding)
        loader.fetch_for(result)
    else:
        result = _hand_out(loader, bindings, _outputs(bindings, result), put)
    attrs = function.attrs.without("relax.force_pure")
    changes = {"pure": False, "attrs": attrs, **({"ret_ty": UNIT} if put else {})}
    made = with_signature(function, params, loader.builder.finish(result), **changes)
    for lost in free_vars(made):
        raise TermirError(f"only a weight tells {lost.name}, which is needed before it is fetched")
    return made


def _hand_out(
    loader: Loader, bindings: list[Binding], outputs: tuple[Expr, ...], put: Callback
) -> Expr:
    """After its last use, an output is handed out and an item released."""
    places: dict[Expr, list[int]] = {}
    for index, output in enumerate(outputs):
        places.setdefault(output, []).append(index)
    touched = [dict.fromkeys((*free_vars(binding), binding.var)) for binding in bindings]
    last = {var: position for position, variables in enumerate(touched) for var in variables}
    nested = {var for output in places if output.interned for var in free_vars(output)}
    items = set(loader.waiting)
    copies = {binding.var for binding in bindings if binding.value in items} - nested

    def hand_out(output: Expr) -> None:
        for index in places.pop(output, ()):
            loader.add(VarBinding(Var("_", ANY), put(index, output)))

    for position, binding in enumerate(bindings):
        loader.add(binding)
        for var in (var for var in touched[position] if last[var] == position):
            hand_out(var)
            if var in copies:
                loader.builder.emit(ops.vm.kill_object(var), "_")
    for output in list(places):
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

    def plan(module: Module) -> Strategy:
        names = {name for name, _ in module.functions() if name.endswith(TRANSFORM)}
        return redefining("load_lazily", names, lambda _, function: lazy(function, get, put))

    return staged(plan, plan(Module())).described("lazy_transform_params").changing_meaning()

"""Ways to change a program in the hope of a smaller one. Most results are ill typed or useless."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import TypeAlias, TypeVar

import numpy as np

from termir.ir import (
    Attrs,
    Binding,
    Block,
    Call,
    Constant,
    DataType,
    DataTypeImm,
    Effect,
    Expr,
    Function,
    GlobalVar,
    Module,
    PrimValue,
    SeqExpr,
    Shape,
    ShapeExpr,
    ShapeType,
    Size,
    SizeVar,
    TensorType,
    Tuple,
    Type,
    Var,
    VarBinding,
    const,
    dtypes,
    let,
    seq,
    sizes_bound_by,
)
from termir.passes import Translation
from termir.term import (
    Task,
    Term,
    TermirError,
    find_all,
    free_vars,
    postorder,
    substitute,
    transform,
)

from .case import Case, map_tensors
from .generate.arrays import cast
from .generate.dice import Dice
from .generate.inputs import Values

K = TypeVar("K", bound=Term)
Change: TypeAlias = Callable[[Term], Term]


def _same(term: Term) -> Term:
    return term


def rebuilt(function: Function, swaps: Mapping[K, Term], change: Change = _same) -> Function:
    """The function with terms swapped or changed. Variables follow their values' new types."""
    memo: dict[Term, Term] = dict(swaps.items())
    for binding in find_all(function.body, VarBinding):
        var, value = binding.var, binding.value
        if var not in memo and var.ty is value.ty and type(value) is not Function:
            ty = transform(value, change, memo).ty
            memo[var] = change(var if ty is var.ty else var.replace(ty=ty))
    params = tuple([transform(param, change, memo) for param in function.params])
    return with_body(function, transform(function.body, change, memo), params)


def with_body(function: Function, body: Expr, params: Sequence[Var] | None = None) -> Function:
    params = function.params if params is None else tuple(params)
    if body is function.body and params == function.params:
        return function
    body = let((), body)
    ret_ty = function.ret_ty if body.ty is function.body.ty else body.ty
    sizes = sizes_bound_by([param.ty for param in params])
    return function.replace(params=params, body=body, ret_ty=ret_ty, sizes=sizes)


def with_function(case: Case, name: str, function: Function) -> Case:
    return case._replace(module=case.module.relinked({name: function}))


def _dropping(variables: Collection[Var], term: Term) -> Term:
    if isinstance(term, Block):
        return type(term)(tuple([b for b in term.bindings if b.var not in variables]))
    return seq(term.blocks, term.body) if type(term) is SeqExpr else term


def without_bindings(function: Function, variables: Collection[Var]) -> Function:
    """The function without these variables' bindings; their uses stay."""
    return transform(function, partial(_dropping, variables))


def inlined(function: Function, bindings: Iterable[Binding]) -> Function:
    """The function with the values of these bindings, given in order, for their variables."""
    chosen = [b for b in bindings if not b.value.effect and not _is_recursive(b)]
    drop = partial(_dropping, {binding.var for binding in chosen})
    memo: dict[Term, Term] = {binding: binding for binding in chosen}
    for binding in chosen:
        memo[binding.var] = transform(binding.value, drop, memo)
    return with_body(function, transform(function.body, drop, memo))


def _is_recursive(binding: Binding) -> bool:
    return type(binding.value) is Function and binding.var in free_vars(binding.value)


def cut_off(case: Case, name: str, function: Function, terms: Sequence[Expr]) -> Case:
    """The case with `function` as `name`, and new inputs, or else constants, for these tensors."""
    present = set(postorder(function))
    terms = [term for term in terms if term in present and type(term.ty) is TensorType]
    if name != case.entry:
        stand_ins = {term: const(_tame(case, term)) for term in terms}
        return with_function(case, name, rebuilt(function, stand_ins))
    params = {term: Var(getattr(term, "name", "x"), term.ty) for term in terms}
    function = rebuilt(function, params)
    function = with_body(function, function.body, (*function.params, *params.values()))
    return with_function(case, name, function)._replace(inputs=_extended(case, terms))


def _extended(case: Case, terms: Sequence[Expr]) -> tuple[object, ...]:
    """The inputs, then the values that these terms had, where they can be found out."""
    entry = case.module[case.entry]
    if not isinstance(entry, Function) or len(case.inputs) != len(entry.params) or not terms:
        return case.inputs
    blocks = entry.body.blocks if type(entry.body) is SeqExpr else ()
    known = {*entry.params, *entry.sizes}
    known.update(var for block in blocks for b in block.bindings for var in (b.var, *b.sizes))
    visible = [term for term in terms if not term.effect and known.issuperset(free_vars(term))]
    found = {}
    with suppress(TermirError):
        probe = with_body(entry, seq(blocks, Tuple(tuple(visible))))
        values = with_function(case, case.entry, probe).run().value
        found = dict(zip(visible, values if isinstance(values, tuple) else ()))
    return *case.inputs, *[found[t] if t in found else _tame(case, t) for t in terms]


def _tame(case: Case, term: Expr) -> object:
    return Values(Dice(), "positive", case.module, {}).of(term.ty)


def tidied(case: Case) -> Case:
    """The case without the bindings, parameters, functions and data types that nothing needs."""
    module = case.module
    module = module.relinked({name: _alive(function) for name, function in module.functions()})
    if case.entry not in module:
        return case._replace(module=module)
    needed = [case.entry]
    for name in needed:
        called = [used.name for used in find_all(module[name], GlobalVar)]
        needed += [other for other in dict.fromkeys(called) if other not in needed]
    module = module.updated({name: None for name in module if name not in needed})
    named = {ty.name for root in module.values() for ty in find_all(root, DataType)}
    for definition in module.types[::-1] * 2:
        if definition.name in named:
            named.update(ty.name for ty in find_all(definition, DataType))
    module = module.updated(types=[d for d in module.types if d.name in named])
    return without_unused_inputs(case._replace(module=module))


def _alive(function: Function) -> Function:
    """The function without its dead bindings, as far as one backward sweep shows them."""
    bindings = find_all(function, Binding)
    roots = [b.value for b in bindings if b.value.effect is Effect.EFFECTFUL]
    values = {b.var: b.value for b in bindings} | {s: b.var for b in bindings for s in b.sizes}
    live: set[Term] = set()
    stack: list[Term] = [function.body, *roots]
    while stack:
        term = stack.pop()
        if term not in live:
            live.add(term)
            stack += [term.body] if type(term) is SeqExpr else term.children()
            stack += [values[term]] if term in values else []
    dead = {b.var for b in bindings if b.var not in live and b.value not in roots}
    return without_bindings(function, dead)


def without_unused_inputs(case: Case) -> Case:
    entry = case.module.get(case.entry)
    if type(entry) is not Function:
        return case
    used = set(free_vars(entry.body))
    used_sizes = used.difference(*[free_vars(p.ty) for p in entry.params if p in used])
    keep = [p in used or not used_sizes.isdisjoint(free_vars(p.ty)) for p in entry.params]
    entry = with_body(entry, entry.body, list(compress(entry.params, keep)))
    return with_function(case, case.entry, entry)._replace(
        inputs=tuple(compress(case.inputs, keep))
    )


def resized(case: Case, select: Callable[[int, int, int], slice | int]) -> Case:
    """Every tensor cut down. `select(axis, rank, size)` indexes an axis; an integer drops it."""

    def shape(old: Shape | None) -> Shape | None:
        new: list[Size] = []
        for axis, size in enumerate(old or ()):
            at = select(axis, len(old or ()), size if isinstance(size, int) else 1)
            if isinstance(at, slice):
                new.append(len(range(size)[at]) if isinstance(size, int) else size)
        return old and tuple(new)

    def array(old: np.ndarray) -> np.ndarray:
        return np.array(old[tuple(select(i, old.ndim, size) for i, size in enumerate(old.shape))])

    def change(term: Term) -> Term:
        if isinstance(term, TensorType):
            return term.replace(shape=shape(term.shape))
        return (
            term.replace(values=shape(term.values))
            if isinstance(term, (ShapeExpr, ShapeType))
            else term
        )

    functions = {}
    for name, function in case.module.functions():
        swaps = {c: const(array(c.data)) for c in find_all(function, Constant)}
        functions[name] = rebuilt(function, swaps, change)
    return Case(case.module.updated(functions), map_tensors(case.inputs, array), case.entry)


def size_swaps(root: Term, sizes: Mapping[SizeVar, int]) -> dict[Term, Term]:
    """Each type and literal in a term, with these numbers for its symbolic sizes."""
    holders = [t for t in postorder(root) if isinstance(t, (Type, ShapeExpr, PrimValue))]
    return {term: substitute(term, sizes) for term in holders}


def with_swaps(module: Module, swaps: Mapping[K, Term], change: Change = _same) -> Module:
    return module.relinked({name: rebuilt(f, swaps, change) for name, f in module.functions()})


def with_dtypes(module: Module, change: Callable[[str], str]) -> Module:
    """The program with other dtypes in its types, constants and attributes."""
    translate = Translation()

    def changed(value: object) -> object:
        return change(value) if isinstance(value, str) and dtypes.is_dtype(value) else value

    @translate.register(TensorType)
    def _(ty: TensorType) -> Task[Type]:
        return ty.rebuild(tuple((yield ty.children()))).replace(dtype=changed(ty.dtype))

    @translate.register(Constant)
    def _(constant: Constant) -> Constant:
        dtype = change(str(constant.ty.dtype))
        return constant if dtype == constant.ty.dtype else const(cast(constant.data, dtype))

    @translate.register(DataTypeImm)
    def _(dtype: DataTypeImm) -> Expr:
        return dtype.replace(value=change(dtype.value))

    @translate.register(Call)
    def _(call: Call) -> Task[Call]:
        attrs = Attrs.of({name: changed(value) for name, value in call.attrs.items()})
        return Call(call.op, tuple((yield call.args)), attrs, tuple((yield call.ty_args)))

    return translate.module(module)

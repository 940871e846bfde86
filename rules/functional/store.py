"""What cells are known to hold, so that reading one is its value. Every write stays.

let %r = ref(1); ref_write(%r, 2); ref_read(%r)   ==>   let %r = ref(1); ref_write(%r, 2); 2
"""

from __future__ import annotations

from typing import NamedTuple

from pyrsistent import PMap, PSet, pmap, pset

from termir import RuleSet, ops, rule, wildcards
from termir.ir import Binding, Call, Effect, Expr, FuncType, VarBinding
from termir.passes import Site, is_atom, is_flat

b, cell = wildcards("b cell")


class Store(NamedTuple):
    made: PSet[Expr] = pset()
    """The cells that this function made. No two are the same, but any other may be one of them."""
    contents: PMap[Expr, Expr] = pmap()
    other: Expr | None = None
    """The one cell in `contents` that is not in `made`, if there is any."""


def _step(store: Store, binding: Binding) -> Store:
    made, contents, other = store
    match binding.value:
        case Call(ops.ref, (content,)) if isinstance(binding, VarBinding):
            return Store(made.add(binding.var), contents.set(binding.var, content), other)
        case Call(ops.ref_write, (target, content)) if target in made:
            rest = contents if other is None else contents.discard(other)
            return Store(made, rest.set(target, content))
        case Call(ops.ref_write, (target, content)):
            return Store(made, pmap({target: content}), target)
        case value if value.effect is Effect.EFFECTFUL and _may_run_code(value):
            return Store(made)
    return store


def _may_run_code(value: Expr) -> bool:
    if not isinstance(value, Call):
        return True
    return bool(value.op.invokes) or any(isinstance(arg.ty, FuncType) for arg in value.args)


def known_content(cell: Expr, ctx: Site) -> Expr | None:
    content = ctx.after_effects(_step, Store()).contents.get(cell)
    return content if content is not None and is_atom(content) else None


@rule(b.is_a(VarBinding))
def name_content(b: VarBinding, ctx: Site) -> Expr | None:
    """What goes into a cell gets a name, so that it can come out without being computed again."""
    stores = isinstance(b.value, Call) and b.value.op in (ops.ref, ops.ref_write)
    return ctx.flatten(b.value) if stores and not is_flat(b.value) else None


STORE = RuleSet(name_content, rule(ops.ref_read(cell), name="read_known_cell")(known_content))

"""What cells are known to hold, so that reading one is its value. Every write stays.

let %r = ref(1); ref_write(%r, 2); ref_read(%r)   ==>   let %r = ref(1); ref_write(%r, 2); 2
"""

from __future__ import annotations

from typing import Any, NamedTuple

from pyrsistent import PMap, PSet, pmap, pset

from termir import RuleSet, ops, rule, wildcards
from termir.ir import Binding, Call, Effect, Expr, FuncType, VarBinding
from termir.passes import Site, is_atom, is_flat

b, cell = wildcards("b cell")


class Store(NamedTuple):
    made: PSet[Expr] = pset()
    """The cells that this function made. No two are the same, but any other may be one of them."""
    contents: PMap[Any, Expr] = pmap()
    stranger: Expr | None = None
    """The one cell in `contents` that is not in `made`, if there is any."""


def _step(store: Store, binding: Binding) -> Store:
    made, contents, stranger = store
    value: Any = binding.value
    op = value.op if type(value) is Call else None
    if op is ops.ref and type(binding) is VarBinding:
        return Store(made.add(binding.var), contents.set(binding.var, value.args[0]), stranger)
    if op is ops.ref_write:
        target, content = value.args
        if target in made:
            return Store(made, contents.discard(stranger).set(target, content))
        return Store(made, pmap({target: content}), target)
    return Store(made) if value.effect is Effect.EFFECTFUL and _may_run_code(value) else store


def _may_run_code(value: Expr) -> bool:
    return (
        type(value) is not Call
        or "invokes" in value.op.facets
        or any(type(arg.ty) is FuncType for arg in value.args)
    )


def known_content(cell: Expr, ctx: Site) -> Expr | None:
    content = ctx.after_effects(_step, Store()).contents.get(cell)
    return content if content is not None and is_atom(content) else None


@rule(b.is_a(VarBinding), when=lambda b: getattr(b.value, "op", None) in (ops.ref, ops.ref_write))
def name_content(b: VarBinding, ctx: Site) -> Expr | None:
    """What goes into a cell gets a name, so that it can come out without being computed again."""
    return None if is_flat(b.value) else ctx.flatten(b.value)


STORE = RuleSet(name_content, rule(ops.ref_read(cell), name="read_known_cell")(known_content))

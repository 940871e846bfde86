"""`dead_code_elimination`: what nothing uses goes, unless it has an effect.

let %a = f(%x); let %_ = ref_write(%r, %x); %x   ==>   let %_ = ref_write(%r, %x); %x
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from termir import Module, Rule, RuleSet, rule, wildcards
from termir.analysis import entry_points, reachable
from termir.ir import Binding, Effect, Expr, Function, PrimType, ShapeType, Var, VarBinding
from termir.passes import DROP, Alias, Define, Drop, Site, names_option
from termir.term import Term, Variable, find_all, free_vars

b, v, e, name = wildcards("b v e name")


@rule(b.is_a(Binding), backward=True)
def unused_binding(b: Binding, ctx: Site) -> Drop | None:
    """A cast stays while one of its sizes is used."""
    if ctx.is_live(b.var) or b.value.effect is Effect.EFFECTFUL:
        return None
    return None if b.sizes and any(map(ctx.is_live, b.sizes)) else DROP


@lru_cache(maxsize=64)
def unused_definitions(*entries: str) -> Rule:
    def needed(module: Module) -> set[str]:
        roots = entry_points(module, *entries)
        return set(roots if module.keys() == set(roots) else reachable(module, *roots))

    @rule(Define(name, e), alone=False)
    def unused_definition(name: str, ctx: Site) -> Drop | None:
        return None if name in ctx.module_fact(needed) else DROP

    return unused_definition


def captured(root: Term) -> set[Variable]:
    return {var for function in find_all(root, Function) for var in free_vars(function)}


@rule(VarBinding(v, e))
def single_use(v: Var, e: Expr, ctx: Site) -> Alias | None:
    """A pure value moves to its one use, unless that is in a function, which might run often."""
    if e.effect or isinstance(e.ty, (ShapeType, PrimType)):  # types may name such a variable
        return None
    return Alias(e) if ctx.uses(v) == 1 and v not in ctx.fact(captured) else None


def dead_code_elimination(
    entry_functions: Sequence[str] | None = None, inline_once: bool = False
) -> RuleSet:
    """Remove unused bindings, and the functions that no entry point reaches."""
    return _dead_code(names_option("entry_functions", entry_functions), bool(inline_once))


@lru_cache(maxsize=64)
def _dead_code(entries: tuple[str, ...], inline_once: bool) -> RuleSet:
    rules = RuleSet(unused_binding, unused_definitions(*entries))
    return rules + single_use if inline_once else rules

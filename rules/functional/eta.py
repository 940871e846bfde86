"""`eta_expand`: a name that is used as a value becomes a function literal that calls it.

@map(Some, %l)   ==>   @map(fn (%x) { Some(%x) }, %l)
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from termir import Module, RuleSet, Strategy, innermost
from termir.ir import (
    Call,
    Constructor,
    ConstructorPattern,
    Definition,
    Expr,
    Function,
    GlobalVar,
)
from termir.passes import Site
from termir.term import Term

from .common import terms_of
from .function_values import at_types, eta, type_args, uses_cell, value_rules, without_types
from .signatures import mentions


def eta_expand(expand_constructor: bool = False, expand_global_var: bool = False) -> Strategy:
    """Wrap constructors, or ordinary globals, in function literals where they are values."""
    return _eta_expand(bool(expand_constructor), bool(expand_global_var))


def _takes_values(term: Term) -> bool:
    return uses_cell(term) if isinstance(term, Call) else not isinstance(term, ConstructorPattern)


@cache
def _eta_expand(constructors: bool, global_vars: bool) -> Strategy:
    def is_wanted(name: Term, lookup: Callable[[str], Definition | None]) -> bool:
        if isinstance(name, GlobalVar):
            return global_vars and isinstance(lookup(name.name), Function)
        return constructors and isinstance(name, Constructor)

    def expanded(value: Expr, ctx: Site) -> Expr:
        name = without_types(value)
        if not is_wanted(name, ctx.lookup):
            return value
        return at_types(eta(name), type_args(value))

    def is_expanded(module: Module) -> bool:
        users = [term for term in terms_of(module) if _takes_values(term)]
        return not any(is_wanted(value, module.get) for value in mentions(users))

    rules = value_rules("eta", expanded) if constructors or global_vars else RuleSet()
    return innermost(rules, keep_orphans=True).described("eta_expand", is_expanded)

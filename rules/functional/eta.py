"""`eta_expand`: a name that is used as a value becomes a function literal that calls it.

@map(Some, %l)   ==>   @map(fn (%x) { Some(%x) }, %l)
"""

from __future__ import annotations

from functools import cache
from typing import Any

from termir import Module, RuleSet, Strategy
from termir.ir import Call, Constructor, ConstructorPattern, Expr, Function, GlobalVar, Instantiate
from termir.passes import Site

from .common import mentions, terms_of
from .function_values import eta, uses_cell, value_rules, without_types


def eta_expand(expand_constructor: bool = False, expand_global_var: bool = False) -> Strategy:
    """Wrap constructors, or ordinary globals, in function literals where they are values."""
    return _eta_expand(bool(expand_constructor), bool(expand_global_var))


def _takes_values(term: Any) -> bool:
    return uses_cell(term) if type(term) is Call else type(term) is not ConstructorPattern


@cache
def _eta_expand(constructors: bool, global_vars: bool) -> Strategy:
    def is_wanted(name: Any, lookup: Any) -> bool:
        if type(name) is GlobalVar:
            return global_vars and type(lookup(name.name)) is Function
        return constructors and type(name) is Constructor

    def expanded(value: Expr, ctx: Site) -> Expr:
        name = without_types(value)
        if not is_wanted(name, ctx.lookup):
            return value
        return value.replace(function=eta(name)) if type(value) is Instantiate else eta(name)

    def is_expanded(module: Module) -> bool:
        users = [term for term in terms_of(module) if _takes_values(term)]
        return not any(is_wanted(value, module.get) for value in mentions(users))

    rules = value_rules("eta", expanded) if constructors or global_vars else RuleSet()
    return rules.described("eta_expand", is_expanded)

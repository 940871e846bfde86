"""What a function uses from outside it, turned into parameters."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from termir.ir import Expr, Function, ShapeExpr, SizeVar, Var
from termir.term import Term, free_vars


class Captures(NamedTuple):
    sizes: tuple[SizeVar, ...]
    variables: tuple[Var, ...]
    """One that some type names precedes that type."""


def captures_of(function: Function, but: Container[Term | None] = ()) -> Captures:
    free = [var for var in free_vars(function) if var not in but]
    variables = [var for var in free if isinstance(var, Var)]
    if in_types := {named for var in variables if var.ty.is_open for named in free_vars(var.ty)}:
        variables.sort(key=lambda var: var not in in_types)
    return Captures(tuple([var for var in free if type(var) is SizeVar]), tuple(variables))


def closed_over(function: Function, itself: Var | None = None) -> tuple[Function, list[Expr]]:
    """The function with its captures as first parameters, and what to pass. Sizes go as a shape."""
    sizes, variables = captures_of(function, but=(itself,))
    shape = [ShapeExpr(sizes)] if sizes else []
    closed = function.replace(
        params=(*(Var("sizes", value.ty) for value in shape), *variables, *function.params),
        sizes=(*sizes, *function.sizes),
        attrs=function.attrs.without("global_symbol"),
    )
    return closed, [*shape, *variables]

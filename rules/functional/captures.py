"""What a function uses from outside it, turned into parameters."""

from __future__ import annotations

from typing import NamedTuple

from termir.ir import Expr, Function, ShapeExpr, SizeVar, TypeVar, Var
from termir.term import free_vars


class Captures(NamedTuple):
    sizes: tuple[SizeVar, ...]
    variables: tuple[Var, ...]
    """One that some type names precedes that type."""
    types: tuple[TypeVar, ...]


def captures_of(function: Function, itself: Var | None = None) -> Captures:
    free = [var for var in free_vars(function) if var is not itself]
    variables = [var for var in free if isinstance(var, Var)]
    if in_types := {named for var in variables if var.ty.is_open for named in free_vars(var.ty)}:
        variables.sort(key=lambda var: var not in in_types)
    sizes = [var for var in free if type(var) is SizeVar]
    types = [var for var in free if type(var) is TypeVar]
    return Captures(tuple(sizes), tuple(variables), tuple(types))


def closed_over(function: Function, itself: Var | None = None) -> tuple[Function, list[Expr]]:
    """The function with its captures as first parameters, and what to pass. Sizes go as a shape."""
    sizes, variables, _ = captures_of(function, itself)
    shape = [ShapeExpr(sizes)] if sizes else []
    closed = function.replace(
        params=(*(Var("sizes", value.ty) for value in shape), *variables, *function.params),
        sizes=(*sizes, *function.sizes),
        attrs=function.attrs.without("global_symbol"),
    )
    return closed, [*shape, *variables]

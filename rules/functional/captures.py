"""What a function uses from outside it, turned into parameters."""

from __future__ import annotations

from termir.ir import Expr, Function, ShapeExpr, SizeVar, Var
from termir.term import free_vars


def closed_over(function: Function, itself: Var | None = None) -> tuple[Function, list[Expr]]:
    """The function with its free sizes and variables as first parameters, and what to pass.

    The sizes go together as one shape, and a variable that some type names precedes that type.
    """
    free = [var for var in free_vars(function) if var is not itself]
    in_types = {named for var in free for ty in var.children() for named in free_vars(ty)}
    variables = sorted((v for v in free if isinstance(v, Var)), key=lambda v: v not in in_types)
    sizes = tuple(var for var in free if isinstance(var, SizeVar))
    shape = [ShapeExpr(sizes)] if sizes else []
    closed = function.replace(
        params=(*(Var("sizes", value.ty) for value in shape), *variables, *function.params),
        sizes=(*sizes, *function.sizes),
        attrs=function.attrs.without("global_symbol"),
    )
    return closed, [*shape, *variables]

"""The types of branches and patterns, on which the reader and the printer must agree."""

from __future__ import annotations

from termir import ir
from termir.ir import ANY, Expr, Type
from termir.term import brief


def mixing(branches: list[Expr], cond: Expr | None) -> str | None:
    """What Relay objects to in an `if` or `match`, which only the keyword `mixed` allows."""
    if cond is not None and getattr(cond.ty, "dtype", None) not in (None, "bool"):
        return f"expected a condition of dtype bool, found {brief(cond.ty)}"
    for branch in branches[1:]:
        first, other = branches[0].ty, branch.ty
        if ir.conflicts(first, other) and ir.conflicts(other, first):
            return f"one branch gives {brief(first)} and another {brief(other)}"
    return None


def pattern_types(case: ir.Constructor | None, ty: Type, count: int) -> tuple[Type, ...] | None:
    """The types of the fields of a constructor's or a tuple's pattern, if it can match a `ty`."""
    if case is None and ty is ANY:
        return (ANY,) * count
    if case is None:
        return ty.fields if isinstance(ty, ir.TupleType) else None
    if isinstance(ty, ir.DataType) and ty.name == getattr(case.ty.ret, "name", None):
        return ir.field_types(case, ty)
    return None

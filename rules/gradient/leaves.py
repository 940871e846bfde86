"""Tuples are differentiated leaf by leaf, as JAX's pytrees are.

A leaf is a part that is no tuple. Those of `%t: (float32, (float32, int32))` are the terms `%t.0`,
`%t.1.0` and `%t.1.1`; those of `(%a, %b)` are `%a` and `%b`.
"""

from __future__ import annotations

from collections.abc import Callable

from termir.ir import Expr, Tuple, TupleGetItem, TupleType, Type
from termir.term import Task, trampoline


def field(value: Expr, index: int) -> Expr:
    return value.fields[index] if isinstance(value, Tuple) else value[index]


def _width(value: Expr) -> int | None:
    return len(value.ty.fields) if isinstance(value.ty, TupleType) else None


def leaf_pairs(left: Expr, right: Expr) -> list[tuple[Expr, Expr]]:
    """Corresponding parts, as far down as both are tuples of one width."""
    stack, pairs = [(left, right)], []
    while stack:
        a, b = stack.pop()
        if (width := _width(a)) is None or width != _width(b):
            pairs.append((a, b))
        else:
            stack += [(field(a, i), field(b, i)) for i in reversed(range(width))]
    return pairs


def leaves(value: Expr) -> list[Expr]:
    return [leaf for leaf, _ in leaf_pairs(value, value)]


def root(leaf: Expr) -> Expr:
    """The variable or constant that a leaf is part of."""
    while isinstance(leaf, TupleGetItem):
        leaf = leaf.value
    return leaf


def map_leaves(combine: Callable[..., Expr], ty: Type, *values: Expr) -> Expr:
    """`combine(type, *leaves)` for each leaf of values of one type, in the shape of that type."""

    def visit(ty: Type, *values: Expr) -> Task[Expr]:
        if not isinstance(ty, TupleType):
            return combine(ty, *values)
        parts = []
        for index, part in enumerate(ty.fields):
            parts.append((yield visit(part, *[field(value, index) for value in values])))
        return Tuple(tuple(parts))

    return trampoline(visit(ty, *values)) if isinstance(ty, TupleType) else combine(ty, *values)

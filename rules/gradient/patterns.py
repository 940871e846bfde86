"""A pattern takes a value apart, so going backward it puts a cotangent together."""

from __future__ import annotations

from typing import TypeAlias

from termir.ir import (
    UNIT,
    ConstructorPattern,
    DataType,
    Expr,
    Tuple,
    TuplePattern,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    field_types,
)
from termir.term import Task, Term, find_all

from .backward import Backward
from .cotangents import is_opaque

Pattern: TypeAlias = Var | ConstructorPattern | TuplePattern


def _parts(pattern: ConstructorPattern | TuplePattern, ty: Type) -> list[tuple[Term, Type]]:
    if isinstance(pattern, ConstructorPattern) and isinstance(ty, DataType):
        return list(zip(pattern.fields, field_types(pattern.constructor, ty)))
    types = ty.fields if isinstance(ty, TupleType) else [ty] * len(pattern.fields)
    return list(zip(pattern.fields, types))


def without_wildcards(pattern: Term, ty: Type) -> Task[Pattern]:
    """A zero has the shape of the value that it is for, so every part needs a name."""
    if not isinstance(pattern, (ConstructorPattern, TuplePattern)):
        return pattern if isinstance(pattern, Var) else Var("_", ty)
    fields = []
    for part, part_ty in _parts(pattern, ty):
        fields.append((yield without_wildcards(part, part_ty)))
    return pattern.replace(fields=tuple(fields))


def matched_cotangent(pattern: Term, ty: Type, backward: Backward) -> Task[Expr]:
    """The cotangent of what a pattern without wildcards matched, from those of its variables."""
    if is_opaque(ty) and any(map(backward.has_cotangent, find_all(pattern, Var))):
        raise UnsupportedError(f"cannot differentiate a match on a value of type {ty}")
    if backward.cotangents.type_of(ty) is UNIT:
        return Tuple()
    if isinstance(pattern, Var):
        return backward.cotangent(pattern, ty)
    assert isinstance(pattern, (ConstructorPattern, TuplePattern))
    fields = []
    for part, part_ty in _parts(pattern, ty):
        fields.append((yield matched_cotangent(part, part_ty, backward)))
    if isinstance(pattern, ConstructorPattern) and isinstance(ty, DataType):
        return backward.cotangents.case(ty, pattern.constructor)(*fields)
    return Tuple(tuple(fields))

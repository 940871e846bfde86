"""Whether the clauses of a `match` cover every value, by specialising a matrix of patterns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from termir.term import Task, trampoline

from .control import ConstructorPattern, Match, TuplePattern, TypeDef
from .types import DataType

_Row = tuple[Any, Any] | None
"""A linked list of patterns, so that rows share their tails. None as a pattern takes anything."""


def missing_case(match: Match, type_def: Callable[[str], TypeDef | None]) -> str | None:
    """A pattern for values that no clause takes, or None if there are none."""
    rows: list[_Row] = [(clause.pattern, None) for clause in match.clauses]
    witness = trampoline(_uncovered(rows, 1, type_def))
    return None if witness is None else witness[0]


def _uncovered(rows: list[Any], width: int, type_def: Any) -> Task[list[str] | None]:
    """Patterns for `width` values that no row takes, last first."""
    if not rows or not width:
        return None if rows else ["_"] * width
    shapes: list[Any] = [
        first for first, _ in rows if isinstance(first, (ConstructorPattern, TuplePattern))
    ]
    cases: dict[str, int] = {}
    if shapes and type(shapes[0]) is TuplePattern:
        cases = {"": len(shapes[0].fields)}
    elif shapes and type(result := shapes[0].constructor.ty.ret) is DataType:
        definition = type_def(result.name)
        if definition is not None:
            cases = {c.name: len(c.ty.params) for c in definition.constructors}
    by_case: dict[str, list[Any]] = {}
    others = []
    for first, rest in rows:
        if isinstance(first, (ConstructorPattern, TuplePattern)):
            name = first.constructor.name if type(first) is ConstructorPattern else ""
            by_case.setdefault(name, []).append(_prepend(first.fields, rest))
        else:
            others.append(rest)
    absent = [name for name in cases if name not in by_case]
    if absent or not cases:
        witness = yield _uncovered(others, width - 1, type_def)
        if witness is not None:
            witness.append(_spelled(absent[0], ["_"] * cases[absent[0]]) if absent else "_")
        return witness  # type: ignore[no-any-return]
    for name, arity in cases.items():
        narrowed = by_case[name] + [_prepend((None,) * arity, rest) for rest in others]
        witness = yield _uncovered(narrowed, width - 1 + arity, type_def)
        if witness is not None:
            witness.append(_spelled(name, [witness.pop() for _ in range(arity)]))
            return witness  # type: ignore[no-any-return]
    return None


def _prepend(patterns: tuple[Any, ...], row: _Row) -> _Row:
    for pattern in reversed(patterns):
        row = (pattern, row)
    return row


def _spelled(name: str, fields: list[str]) -> str:
    return f"{name}({', '.join(fields)})" if fields or not name else name

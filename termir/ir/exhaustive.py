"""Whether the clauses of a `match` cover every value, by specialising a matrix of patterns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from termir.term import Task, Term, subtask, trampoline

from .control import ConstructorPattern, Match, TuplePattern, TypeDef, WildcardPattern
from .types import DataType

_TypeDefs = Callable[[str], TypeDef | None]


class _Row(NamedTuple):
    """A linked list of patterns, so that rows share their tails."""

    first: Term
    rest: _Row | None


def missing_case(match: Match, type_def: _TypeDefs) -> str | None:
    """A pattern for values that no clause takes, or None if there are none."""
    rows = [_prepend([clause.pattern], None) for clause in match.clauses]
    witness = trampoline(_uncovered(rows, 1, type_def))
    return None if witness is None else witness[0]


def _cases(pattern: Term, type_def: _TypeDefs) -> dict[str, int]:
    """The arity of each form that a value may have, if the pattern takes it apart."""
    match pattern:
        case TuplePattern(fields):
            return {"": len(fields)}
        case ConstructorPattern(constructor) if isinstance(ty := constructor.ty.ret, DataType):
            definition = type_def(ty.name)
            constructors = () if definition is None else definition.constructors
            return {c.name: len(c.ty.params or ()) for c in constructors}
    return {}


def _uncovered(rows: list[_Row | None], width: int, type_def: _TypeDefs) -> Task[list[str] | None]:
    """Patterns for `width` values that no row takes, last first."""
    if not rows or not width:
        return None if rows else ["_"] * width
    cases: dict[str, int] = {}
    by_case: dict[str, list[_Row | None]] = {}
    others = []
    for first, rest in filter(None, rows):
        if isinstance(first, (ConstructorPattern, TuplePattern)):
            cases = cases or _cases(first, type_def)
            name = first.constructor.name if isinstance(first, ConstructorPattern) else ""
            by_case.setdefault(name, []).append(_prepend(first.fields, rest))
        else:
            others.append(rest)
    absent = [name for name in cases if name not in by_case]
    if absent or not cases:
        witness = yield from subtask(_uncovered(others, width - 1, type_def))
        if witness is not None:
            witness.append(_spelled(absent[0], ["_"] * cases[absent[0]]) if absent else "_")
        return witness
    for name, arity in cases.items():
        narrowed = by_case[name] + [_prepend([WildcardPattern()] * arity, rest) for rest in others]
        witness = yield from subtask(_uncovered(narrowed, width - 1 + arity, type_def))
        if witness is not None:
            witness.append(_spelled(name, [witness.pop() for _ in range(arity)]))
            return witness
    return None


def _prepend(patterns: Sequence[Term], row: _Row | None) -> _Row | None:
    for pattern in reversed(patterns):
        row = _Row(pattern, row)
    return row


def _spelled(name: str, fields: list[str]) -> str:
    return f"{name}({', '.join(fields)})" if fields or not name else name

"""Putting what the facts say of a variable in its place, which makes all later questions easier."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ..symbolic.facts import without
from ..symbolic.logic import (
    Every,
    Int,
    IsZero,
    Largest,
    Pick,
    Substitution,
    Variable,
    both,
    conjuncts,
    pick,
    same,
    substitute,
    terms_of,
    variable,
)
from ..symbolic.nodes import free_in, subnodes
from ..symbolic.paths import path
from ..tracing.standins import is_about_types
from .arrays import Fact
from .graph import Symbolic, result_of


class Extent(NamedTuple):
    """A note that an unknown function is a list: only its values below `length` mean anything."""

    name: str
    length: Int


def evaluate_again(*given: Symbolic) -> None:
    """That these have values says the same as before, but more simply now that more is known."""
    path().forget_derived()
    with path().deriving():
        for term in given:
            result_of(term, is_given=True)


def pinned(left: Symbolic, right: Symbolic) -> tuple[Symbolic, Symbolic]:
    """The two sides, and what is known, without the variables that an equation gives a value."""
    is_stale = True
    while (values := _pin(left.free | right.free)) or is_stale:
        if values:
            left, right = substitute((left, right), values)
            _put_in(values)
        else:
            evaluate_again(left)
        is_stale = bool(values)
    return left, right


def _pin(names: frozenset[str]) -> Substitution:
    """An axis is put in terms of a rank, and not the other way round."""
    for unknown, value in sorted(_equations(), key=lambda pair: not is_axis(pair[0])):
        if unknown.name in names and unknown.name not in free_in(value):
            if not unknown.args:
                return {unknown.name: value}
            if is_axis(unknown) and not unknown.children:
                return {unknown.name: partial(_entry, unknown, value)}
    return _list(names)


def is_axis(unknown: Variable) -> bool:
    return (
        unknown.name.startswith("rank:")
        and ("axis" in unknown.name or "axes" in unknown.name)
        and not unknown.name.startswith("rank:rank:")
    )


def _put_in(values: Substitution) -> None:
    state = path().state
    chosen = [fact for fact in state.facts if fact not in state.derived]
    notes = tuple([_with_values(note, values) for note in state.notes])
    path().update(facts=(), derived=frozenset(), notes=notes, memo={})
    path().assume(both(*substitute(tuple(chosen), values)))
    with path().deriving():
        path().assume(both(*substitute(state.facts, values)))


def _with_values(note: object, values: Substitution) -> object:
    if isinstance(note, Fact):
        return note._replace(mask=substitute(note.mask, values))
    return (
        note._replace(length=substitute(note.length, values)) if isinstance(note, Extent) else note
    )


def _entry(known: Variable, value: Int, *args: Int) -> Int:
    return pick(both(*map(same, known.args, args)), value, variable(known.name, *args))


def _equations() -> Iterator[tuple[Variable, Int]]:
    for fact in path().state.facts:
        if isinstance(fact, IsZero) and not any(
            isinstance(n, (Pick, Largest)) for n in subnodes(fact)
        ):
            yield from _solutions(fact)


def _solutions(equation: IsZero) -> Iterator[tuple[Variable, Int]]:
    """Each variable that it gives a value."""
    for term, coefficient in terms_of(equation.value)[1]:
        if isinstance(term, Variable) and abs(coefficient) == 1:
            yield term, term - equation.value * coefficient


def _list(names: frozenset[str]) -> Substitution:
    """A list of any length, of which one equation gives every item."""
    notes = path().state.notes
    for fact in [fact for fact in path().state.facts if isinstance(fact, Every)]:
        own, position = (
            {n.name for n in notes if isinstance(n, Extent) and n.length == fact.length},
            variable("pinned"),
        )
        nodes = conjuncts(without(is_about_types, fact.at(position)))
        for equation in [node for node in nodes if isinstance(node, IsZero)]:
            for unknown, value in _solutions(equation):
                is_whole = unknown.args in ((position,), (fact.length - 1 - position,))
                is_new = unknown.name in own & names and unknown.name not in free_in(value)
                if is_whole and is_new:
                    return {unknown.name: partial(_item, unknown.args[0], value)}
    return {}


def _item(argument: Int, value: Int, place: Int) -> Int:
    """Both ways to count positions, from the front and from the back, are their own inverses."""
    return substitute(value, {"pinned": substitute(argument, {"pinned": place})})

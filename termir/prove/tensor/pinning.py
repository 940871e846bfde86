"""Putting what the facts say of a variable in its place, which makes all later questions easier."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from pyrsistent import pmap

from ..symbolic.logic import (
    Bool,
    Every,
    Int,
    IsZero,
    Largest,
    Pick,
    Substitution,
    Variable,
    both,
    every,
    substitute,
    terms_of,
    variable,
)
from ..symbolic.nodes import Binder, free_in, subnodes
from ..symbolic.paths import path
from .arrays import Fact
from .graph import Symbolic, value_of


class Extent(NamedTuple):
    """A note that an unknown function is a list: only its values below `length` mean anything."""

    name: str
    length: Int


def pinned(left: Symbolic, right: Symbolic) -> tuple[Symbolic, Symbolic]:
    """The two sides, and what is known, without the variables that an equation gives a value."""
    path().update(memo=pmap())
    value_of(left, is_given=True)
    while values := _integer(names := left.free | right.free) or _list(names):
        state = path().state
        left, right, facts = substitute((left, right, state.facts), values)
        notes = tuple([_with_values(note, values) for note in state.notes])
        path().update(facts=(), notes=notes, memo=pmap())
        path().assume(both(*facts))
    entries: dict[Variable, Int] = {}
    for unknown, value in _equations():
        is_entry = unknown.args and all(isinstance(arg, int) for arg in unknown.args)
        if is_entry and unknown.name.startswith("rank:") and unknown.name not in free_in(value):
            entries.setdefault(unknown, value)
    lists = {unknown.name: partial(_entry, entries, unknown.name) for unknown in entries}
    return substitute((left, right), lists)


def _with_values(note: object, values: Substitution) -> object:
    if isinstance(note, Fact):
        return note._replace(mask=substitute(note.mask, values))
    return (
        note._replace(length=substitute(note.length, values)) if isinstance(note, Extent) else note
    )


def _entry(entries: Mapping[Variable, Int], name: str, *args: Int) -> Int:
    return entries.get(variable(name, *args), variable(name, *args))


def _integer(names: frozenset[str]) -> Substitution:
    for unknown, value in _equations():
        if not unknown.args and unknown.name in names and unknown.name not in free_in(value):
            return {unknown.name: value}
    return {}


def _equations() -> Iterator[tuple[Variable, Int]]:
    for fact in path().state.facts:
        yield from _solutions(fact) if isinstance(fact, IsZero) else ()


def _solutions(equation: IsZero) -> Iterator[tuple[Variable, Int]]:
    """Each variable that it equates to a polynomial."""
    if not any(isinstance(node, (Pick, Largest)) for node in subnodes(equation)):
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
        nodes = subnodes(fact.at(position), lambda node: not isinstance(node, Binder))
        for equation in [node for node in nodes if isinstance(node, IsZero)]:
            for unknown, value in _solutions(equation):
                is_whole = unknown.args in ((position,), (fact.length - 1 - position,))
                is_new = unknown.name in own & names and unknown.name not in free_in(value)
                if not (is_whole and is_new) or not path().follows(_holds(fact.length, equation)):
                    continue
                return {unknown.name: partial(_item, unknown.args[0], value)}
    return {}


def _holds(length: Int, equation: IsZero) -> Bool:
    return every(length, lambda a: substitute(equation, {"pinned": a}))


def _item(argument: Int, value: Int, place: Int) -> Int:
    """Both ways to count positions, from the front and from the back, are their own inverses."""
    return substitute(value, {"pinned": substitute(argument, {"pinned": place})})

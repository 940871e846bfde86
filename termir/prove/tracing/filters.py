"""Comprehensions with an `if`, over lists of any length."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..symbolic import vectors
from ..symbolic.facts import given, settled
from ..symbolic.logic import (
    Bool,
    Int,
    IsZero,
    Not,
    both,
    conjuncts,
    equivalent,
    every,
    implies,
    inside,
    negated,
    pick,
    same,
    solved,
    variable,
    vector,
)
from ..symbolic.nodes import free_in
from ..symbolic.paths import NotUniform, path
from .sequences import Items, Listed, sequence
from .standins import Number, condition_of


class _Selection(NamedTuple):
    length: Int
    source: Callable[[Int], Int]
    """The position that each kept item had."""
    target: Callable[[Int], Int]
    """The inverse of that."""
    laws: Bool


def row(rows: Items, position: Int) -> tuple[Bool, object]:
    """Whether an item is kept, and what it is."""
    match rows.at(position):
        case (is_kept, item):
            return condition_of(is_kept), item
    return True, 0  # making it raises an error


def filtered(rows: Items, kind: type) -> Listed:
    """The items that are kept, of rows as `row` reads them."""
    total, position = rows.taken(), variable(path().name("position"))

    def keeps(a: Int) -> Bool:
        return row(rows, a)[0]

    if keeps(position) is True:
        return sequence(total, lambda a: row(rows, a)[1], kind, rows.fails)
    dropped = _dropped(keeps, total)
    selection = _selection(keeps, total) if dropped is None else _all_but(dropped, total)
    count, source = selection.length, selection.source
    laws = both(selection.laws, _found_again(rows, selection))
    kept = sequence(count, lambda a: row(rows, source(a))[1], kind, lambda a: rows.fails(source(a)))
    if not isinstance(kept, Items):
        raise NotUniform
    kept.rows_, kept.laws_ = Items(total, rows.at, tuple, rows.fails), laws
    return kept


def _dropped(keeps: Callable[[Int], Bool], total: Int) -> tuple[Int, ...] | None:
    """The positions that a filter such as `if a != axis` drops, if it does no more."""
    position = variable(path().name("position"))
    condition = settled(keeps(position), path().state.facts)
    found: list[Int] = []
    for part in conjuncts(condition):
        if not (isinstance(part, Not) and isinstance(part.condition, IsZero)):
            return None
        place = solved(part.condition.value, position.name, 0)
        if place is None or not path().follows(
            both(inside(place, total), *[negated(same(place, other)) for other in found])
        ):
            return None
        found.append(place)
    return tuple(found) or None


def _found_again(rows: Items, selection: _Selection) -> Bool:
    """If what is filtered is a range of axes, where the result has each of them."""
    position = variable(path().name("position"))
    is_kept, item = row(rows, position)
    if not isinstance(item, Number):
        return True
    offset = settled(item.value, given(path().state.facts, is_kept)) - position
    if position.name in free_in(offset):
        return True
    axes = vector(selection.length, lambda a: selection.source(a) + offset)

    def is_found(a: Int) -> Bool:
        place = pick(row(rows, a)[0], selection.target(a), -1)
        return same(vectors.position_of(axes, a + offset), place)

    return every(rows.length_, is_found)


def _all_but(dropped: tuple[Int, ...], total: Int) -> _Selection:
    source, target = partial(vectors.unlisted, dropped), partial(vectors.unlisted_below, dropped)
    return _Selection(total - len(dropped), source, target, True)


def _selection(keeps: Callable[[Int], Bool], total: Int) -> _Selection:
    mask, count = vector(total, lambda a: pick(keeps(a), 1, 0)), path().fresh("rank:kept")

    def was_kept(number: Int) -> Bool:
        a = vectors.kept_at(mask, number)
        return both(inside(a, total), keeps(a), same(vectors.kept_below(mask, a), number))

    def is_kept(a: Int) -> Bool:
        number = vectors.kept_below(mask, a)
        return implies(
            keeps(a), both(inside(number, count), same(vectors.kept_at(mask, number), a))
        )

    counts = both(inside(count, total + 1), same(count, vectors.kept_below(mask, total)))
    has_all = equivalent(same(count, total), every(total, keeps))
    laws = both(counts, has_all, every(count, was_kept), every(total, is_kept))
    return _Selection(
        count, partial(vectors.kept_at, mask), partial(vectors.kept_below, mask), laws
    )

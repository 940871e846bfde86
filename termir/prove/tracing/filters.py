"""Comprehensions with an `if`, over lists of any length."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ..symbolic import vectors
from ..symbolic.facts import given, settled
from ..symbolic.logic import (
    Bool,
    Every,
    Int,
    Ints,
    IsZero,
    Not,
    NotNegative,
    Pending,
    Variable,
    Vector,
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
    substitute,
    variable,
    vector,
)
from ..symbolic.nodes import free_in
from ..symbolic.paths import NotUniform, path
from ..symbolic.selections import (
    Selection,
    all_but,
    is_ascending,
    lies_below,
    positions,
    selection_of,
)
from .sequences import Items, Listed, sequence
from .standins import Number, condition_of, is_about_types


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
    if (selection := _by_a_list(keeps, total)) is None:
        selection = _by_a_mask(keeps, total)
        selection = selection._replace(laws=both(selection.laws, _found_again(rows, selection)))
    count, source, laws = selection.length, selection.at, selection.laws
    kept = sequence(count, lambda a: row(rows, source(a))[1], kind, lambda a: rows.fails(source(a)))
    if not isinstance(kept, Items):
        raise NotUniform
    kept.rows_, kept.laws_ = Items(total, rows.at, tuple, rows.fails), laws
    return kept


def _by_a_list(keeps: Callable[[Int], Bool], total: Int) -> Selection | None:
    """What a filter such as `if a != axis` or `if a not in axes` keeps, if it does no more."""
    position = variable(path().name("position"))
    condition = settled(keeps(position), path().state.facts)
    dropped = _listed(condition, position)
    dropped = _named(condition, position, total) if dropped is None else dropped
    if not isinstance(dropped, Vector):
        return all_but(dropped, total) if dropped else None
    others = all_but(dropped, total)
    if not path().solver.proves(lies_below(dropped, total), path().state.facts):
        return None
    if selection_of(dropped) is not None:  # whoever reads the result will see through it
        return others._replace(laws=lies_below(vector(others.length, others.at), total))
    if not path().follows(is_ascending(dropped)):
        return None
    return others._replace(laws=both(others.laws, positions(dropped, total)))


def _listed(condition: Bool, position: Variable) -> Ints | None:
    match condition:
        case Not(NotNegative(Pending(vectors.position_of, (Vector() as axes, axis)))):
            return axes if axis is position and position.name not in axes.free else None
    if not isinstance(condition, Every) or position.name in condition.length.free:
        return None
    place = _excluded(condition.body, position)
    if place is None:
        return None
    return vector(condition.length, lambda a: substitute(place, {condition.variable: a}))


def _excluded(condition: Bool, position: Variable) -> Int | None:
    match condition:
        case Not(IsZero(value)):
            return solved(value, position.name, 0)
    return None


def _named(condition: Bool, position: Variable, total: Int) -> Ints | None:
    found: list[Int] = []
    for part in conjuncts(condition):
        place = _excluded(part, position)
        if place is None or not path().follows(
            both(inside(place, total), *[negated(same(place, other)) for other in found])
        ):
            return None
        found.append(place)
    return tuple(found) or None


def _found_again(rows: Items, selection: Selection) -> Bool:
    """If what is filtered is a range of axes, where the result has each of them."""
    position = variable(path().name("position"))
    is_kept, item = row(rows, position)
    if not isinstance(item, Number):
        return True
    offset = settled(item.value, given(path().state.facts, is_kept)) - position
    if position.name in free_in(offset):
        return True
    axes = vector(selection.length, lambda a: selection.at(a) + offset)

    def is_found(a: Int) -> Bool:
        place = pick(row(rows, a)[0], selection.position(a), -1)
        return same(vectors.position_of(axes, a + offset), place)

    return every(rows.length_, is_found)


def _by_a_mask(keeps: Callable[[Int], Bool], total: Int) -> Selection:
    mask, count = vector(total, lambda a: pick(keeps(a), 1, 0)), path().fresh("rank:kept")
    source: Callable[[Int], Int] = partial(vectors.kept_at, mask)
    target: Callable[[Int], Int] = partial(vectors.kept_below, mask)
    if any(map(is_about_types, free_in(mask))):  # a proof can then leave out what types say
        source, target = (
            partial(variable, path().name("kept"), *path().state.positions) for _ in range(2)
        )

    def was_kept(number: Int) -> Bool:
        a = source(number)
        return both(inside(a, total), keeps(a), same(target(a), number))

    def is_kept(a: Int) -> Bool:
        return implies(keeps(a), both(inside(target(a), count), same(source(target(a)), a)))

    counts = both(inside(count, total + 1), same(count, target(total)))
    has_all = equivalent(same(count, total), every(total, keeps))
    laws = both(counts, has_all, every(count, was_kept), every(total, is_kept))
    return Selection(count, source, keeps, target, laws)

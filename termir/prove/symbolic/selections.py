"""Some of the axes of a tensor, in their order, such as those that a reduction leaves.

That two lists of any length leave the same axes would take induction. So a list is read back from
the way in which it was made, and what it leaves is then a formula in the lists before it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from . import vectors
from .logic import (
    Bool,
    Int,
    Ints,
    Pending,
    Vector,
    at_most,
    both,
    either,
    every,
    implies,
    inside,
    less,
    negated,
    pick,
    same,
    substitute,
    variable,
)
from .nodes import free_in
from .paths import path
from .vectors import at, each, is_listed, length, position_of, unlisted, unlisted_below

_POSITION = variable("selected")


class Selection(NamedTuple):
    length: Int
    at: Callable[[Int], Int]
    has: Callable[[Int], Bool]
    position: Callable[[Int], Int]
    """The inverse of `at`, for an axis that it has."""
    laws: Bool = True
    """What must be assumed for those two to mean anything."""


def is_ascending(items: Ints) -> Bool:
    return every(length(items) - 1, lambda j: less(at(items, j), at(items, j + 1)))


def lies_below(items: Ints, total: Int) -> Bool:
    return each(lambda item: inside(item, total), items)


def positions(axes: Vector, rank: Int) -> Bool:
    """What `position_of` means, for any list of axes."""
    absent = every(rank, lambda a: either(same(position_of(axes, a), -1), _is_found(axes, a)))
    return both(absent, are_found(axes))


def are_found(axes: Vector) -> Bool:
    return each(partial(_is_found, axes), axes)


def _is_found(axes: Vector, axis: Int) -> Bool:
    position = position_of(axes, axis)
    return both(inside(position, axes.length), same(at(axes, position), axis))


def all_but(axes: Ints, rank: Int) -> Selection:
    """What some distinct axes leave."""
    return Selection(
        rank - length(axes),
        partial(unlisted, axes),
        lambda axis: negated(is_listed(axes, axis)),
        partial(unlisted_below, axes),
        not isinstance(axes, Vector) or _numbering(axes, rank),
    )


def _numbering(axes: Vector, rank: Int) -> Bool:
    """The axes that a list of distinct ones lacks are numbered one to one."""
    others = rank - axes.length

    def is_numbered(axis: Int) -> Bool:
        number = unlisted_below(axes, axis)
        is_kept = both(inside(number, others), same(unlisted(axes, number), axis))
        return either(is_listed(axes, axis), is_kept)

    def is_unlisted(number: Int) -> Bool:
        axis = unlisted(axes, number)
        between = both(at_most(number, axis), at_most(axis, number + axes.length))
        is_lacked = same(position_of(axes, axis), -1)
        return both(between, is_lacked, same(unlisted_below(axes, axis), number))

    def steps(axis: Int) -> Bool:
        step = unlisted_below(axes, axis + 1) - unlisted_below(axes, axis)
        return implies(inside(axis, rank), same(step, pick(is_listed(axes, axis), 0, 1)))

    first, last = (unlisted_below(axes, end) for end in (0, rank))
    ends = both(same(first, 0), same(last, others), steps(0), steps(rank - 1))
    return both(at_most(0, others), every(rank, is_numbered), every(others, is_unlisted), ends)


def left_by(axes: Vector, rank: Int) -> Selection | None:
    """`all_but`, if the form of the list shows that its items are distinct axes, and which."""
    match item := at(axes, _POSITION):
        case Pending(vectors.unlisted, (Vector() as kept, number)) if number is _POSITION:
            is_rest = _POSITION.name not in kept.free and axes.length + kept.length == rank
            return selection_of(kept) if is_rest and _proves(lies_below(kept, rank)) else None
        case Pending(vectors.kept_at, (Vector() as mask, number)) if number is _POSITION:
            is_all = both(
                same(mask.length, rank), same(axes.length, vectors.kept_below(mask, rank))
            )
            if _POSITION.name in mask.free or not path().follows(is_all):
                return None
            return all_but(axes, rank)._replace(has=lambda axis: same(at(mask, axis), 0))
    if _POSITION.name not in free_in(start := item - _POSITION):
        return _around(start, axes.length, rank)
    for gap in vectors.edges(axes) if axes.length + 1 == rank else ():
        for kept_axis in (gap, gap + 1):
            if item == unlisted((kept_axis,), _POSITION) and path().follows(
                inside(kept_axis, rank)
            ):
                return Selection(
                    1, partial(at, (kept_axis,)), partial(same, kept_axis), lambda _: 0
                )
    return None


def _around(start: Int, count: Int, rank: Int) -> Selection | None:
    """What a range leaves."""
    if not path().follows(both(at_most(0, start), at_most(0, count), at_most(start + count, rank))):
        return None
    return Selection(
        rank - count,
        lambda number: pick(less(number, start), number, number + count),
        lambda axis: negated(inside(axis - start, count)),
        lambda axis: pick(less(axis, start), axis, axis - count),
    )


def selection_of(axes: Vector) -> Selection | None:
    """The list itself, if its form shows that it rises."""
    steps: list[tuple[Callable[[Ints, Int], Int], Ints]] = []
    item = at(axes, _POSITION)
    while isinstance(item, Pending) and item.function in (unlisted, unlisted_below):
        listed, inner = item.args
        if not isinstance(listed, Vector) or isinstance(inner, (tuple, Vector)):
            return None
        if _POSITION.name in listed.free or not _is_undone(item.function, listed, inner, axes):
            return None
        steps.append((item.function, listed))
        item = inner
    if _POSITION.name in free_in(start := item - _POSITION):
        return None

    def undone(axis: Int) -> tuple[Bool, Int]:
        has: Bool = True
        for function, listed in steps:
            if function is unlisted:
                has, axis = (
                    both(has, at_most(0, axis), negated(is_listed(listed, axis))),
                    unlisted_below(listed, axis),
                )
            else:
                has, axis = both(has, at_most(0, axis)), unlisted(listed, axis)
        return both(has, inside(axis - start, axes.length)), axis - start

    return Selection(axes.length, partial(at, axes), lambda a: undone(a)[0], lambda a: undone(a)[1])


def _is_undone(function: object, listed: Vector, argument: Int, axes: Vector) -> bool:
    """`unlisted` is one to one from 0 on, and `unlisted_below` on the axes that are not listed."""

    def is_fit(position: Int) -> Bool:
        value = substitute(argument, {_POSITION.name: position})
        return both(at_most(0, value), function is unlisted or negated(is_listed(listed, value)))

    return _proves(every(axes.length, is_fit))


def _proves(claim: Bool) -> bool:
    return path().solver.proves(claim, path().state.facts)

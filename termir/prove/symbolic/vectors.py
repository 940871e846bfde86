"""Operations on lists of integers that work whether or not their lengths are known."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from .caches import remembered
from .logic import (
    Bool,
    Int,
    Ints,
    IsZero,
    NotNegative,
    Pending,
    Variable,
    Vector,
    at_most,
    both,
    every,
    larger,
    less,
    linear,
    multiply,
    pick,
    same,
    smaller,
    solved,
    substitute,
    variable,
    vector,
)
from .nodes import Binder, subnodes


def length(items: Ints) -> Int:
    return items.length if isinstance(items, Vector) else len(items)


@remembered(16)
def at(items: Ints, position: Int) -> Int:
    """The item at a position from the front. Outside the list it is some integer."""
    if isinstance(items, Vector):
        return substitute(items.body, {items.variable: position})
    if isinstance(position, int) or not items:
        return items[position] if isinstance(position, int) and 0 <= position < len(items) else 0
    if (function := _as_function(items)) is not None:
        return function(position)
    places = range(len(items) - 1)
    return reduce(lambda rest, k: pick(same(position, k), items[k], rest), places, items[-1])


def _as_function(items: tuple[Int, ...]) -> Callable[[Int], Int] | None:
    """An unknown shape or index stays a function of the position when its length is known."""
    if not isinstance(first := items[0], Variable) or len(first.args) != 1 or len(items) < 2:
        return None

    def item(position: Int) -> Int:
        return variable(first.name, len(items) - 1 - position)

    return item if items == tuple(map(item, range(len(items)))) else None


def from_back(items: Ints, distance: Int) -> Int:
    """The item that has `distance` others after it, or 1 if the list is too short."""
    return pick(less(distance, length(items)), last(items, distance), 1)


def last(items: Ints, distance: Int = 0) -> Int:
    return at(items, length(items) - 1 - distance)


def edges(items: Ints) -> list[Int]:
    """The positions at which the formula for a list changes."""
    position = variable("edge")
    nodes = subnodes(at(items, position), lambda node: not isinstance(node, (Binder, Pending)))
    tested = [node.value for node in nodes if isinstance(node, (IsZero, NotNegative))]
    return [edge for value in tested if (edge := solved(value, position.name, 0)) is not None]


def mapped(function: Callable[..., Int], first: Ints, *others: Ints) -> Ints:
    return vector(length(first), lambda a: function(*[at(each, a) for each in (first, *others)]))


def each(holds: Callable[..., Bool], first: Ints, *others: Ints) -> Bool:
    return every(length(first), lambda a: holds(*[at(items, a) for items in (first, *others)]))


def same_items(a: Ints, b: Ints) -> Bool:
    if a == b:
        return True
    a, b = (b, a) if isinstance(a, Vector) else (a, b)
    return both(same(length(a), length(b)), each(same, a, b))


def part(items: Ints, start: Int, stop: Int) -> Ints:
    return vector(stop - start, lambda a: at(items, a + start))


def sliced(count: Int, start: Int | None, stop: Int | None) -> tuple[Int, Int]:
    """The first position and the length of Python's `[start:stop]` in a list of this length."""

    def end(bound: Int) -> Int:
        return pick(less(bound, 0), larger(bound + count, 0), smaller(bound, count))

    first = 0 if start is None or start == 0 else end(start)
    return first, larger((count if stop is None else end(stop)) - first, 0)


def joined(a: Ints, b: Ints) -> Ints:
    if 0 in (length(a), length(b)):
        return b if length(a) == 0 else a
    cut = length(a)
    return vector(cut + length(b), lambda k: pick(less(k, cut), at(a, k), at(b, k - cut)))


def updated(items: Ints, position: Int, item: Int) -> Ints:
    return vector(length(items), lambda a: pick(same(a, position), item, at(items, a)))


def product(items: Ints) -> Int:
    return Pending(product, (items,)) if isinstance(items, Vector) else multiply(*items)


def ravel(index: Ints, shape: Ints) -> Int:
    """The place of an index in row-major order."""
    if isinstance(index, Vector) or isinstance(shape, Vector):
        return Pending(ravel, (index, shape))
    place: Int = 0
    for position, size in zip(index, shape):
        place = place * size + position
    return place


def coordinate(shape: Ints, place: Int, axis: Int) -> Int:
    """One position of the index that has this place in row-major order."""
    if isinstance(shape, Vector):
        return Pending(coordinate, (shape, place, axis))
    index: list[Int] = []
    for size in shape[:0:-1]:
        index.append(place % size)
        place //= size
    return at((place, *index[::-1]), axis)


# A list of distinct axes, as a set


def position_of(axes: Ints, axis: Int) -> Int:
    """Where the list has this axis, or -1."""
    if isinstance(axes, Vector):
        return Pending(position_of, (axes, axis))
    found: Int = -1
    for position, listed in enumerate(axes):
        found = pick(same(axis, listed), position, found)
    return found


def is_listed(axes: Ints, axis: Int) -> Bool:
    if isinstance(axes, tuple) and len(axes) == 1:
        return same(axis, axes[0])
    return at_most(0, position_of(axes, axis))


def unlisted_below(axes: Ints, axis: Int) -> Int:
    """How many of the axes before this one the list lacks."""
    if isinstance(axes, Vector):
        return Pending(unlisted_below, (axes, axis))
    return linear([(axis, 1), *[(pick(less(listed, axis), 1, 0), -1) for listed in axes]])


def unlisted(axes: Ints, number: Int) -> Int:
    """The axis that the list lacks and that has `number` such axes before it."""
    if isinstance(axes, Vector):
        return Pending(unlisted, (axes, number))
    before = [at_most(unlisted_below(axes, listed), number) for listed in axes]
    return linear([(number, 1), *[(pick(is_before, 1, 0), 1) for is_before in before]])


# The positions at which a mask has 1, and not 0


def kept_below(mask: Ints, position: Int) -> Int:
    """How many of them come before this one."""
    if isinstance(mask, Vector):
        return Pending(kept_below, (mask, position))
    return sum(pick(at_most(position, a), 0, flag) for a, flag in enumerate(mask))


def kept_at(mask: Ints, number: Int) -> Int:
    """The one that has `number` others before it."""
    if isinstance(mask, Vector):
        return Pending(kept_at, (mask, number))
    return sum(pick(at_most(kept_below(mask, a + 1), number), 1, 0) for a in range(len(mask)))

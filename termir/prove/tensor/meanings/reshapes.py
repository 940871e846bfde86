"""Operators that keep the elements in their order.

At an unknown rank, nothing is known of the place that an index has in row-major order. So a reshape
is first narrowed to the axes that it regroups, which are often a known few.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import TypeAlias

from termir import ops

from ...symbolic import vectors
from ...symbolic.facts import settled, settled_items
from ...symbolic.logic import (
    Bool,
    Every,
    Int,
    Integer,
    Ints,
    Pending,
    Pick,
    Vector,
    at_most,
    both,
    either,
    equivalent,
    every,
    implies,
    inside,
    less,
    negated,
    pick,
    same,
    variable,
    vector,
)
from ...symbolic.paths import path
from ...symbolic.quantifiers import singled_out
from ...symbolic.vectors import (
    at,
    each,
    edges,
    joined,
    last,
    length,
    mapped,
    part,
    product,
    same_items,
)
from ..broadcasting import stretched
from ..tensors import Result, Tensor, any_rank, element_count

_Source: TypeAlias = Callable[[Ints], Ints]
"""From an index in the new shape to that of the same element in the old one."""

_MOST_REGROUPED, _MOST_SHARED = 3, 8


def reshaped(x: Tensor, shape: Ints) -> Tensor:
    """A chain of reshapes is one."""
    base = x.base or x
    return Tensor(shape, x.dtype, lambda index: base[_source(base.shape, shape)(index)], base)


def _source(old: Ints, new: Ints) -> _Source:
    """It need be right only for an index that exists, so no size is 0."""
    if isinstance(old, tuple) and isinstance(new, tuple):
        return _regrouping(old, new)
    if path().follows(same_items(old, new)):
        return lambda index: index
    for narrowed in (_after_shared_front, _along_one_axis, _in_the_middle, _before_shared_back):
        if (source := narrowed(old, new)) is not None:
            return source
    return lambda index: _index_at(_place(index, new), old)


def _regular_front(items: Ints) -> tuple[Ints, int]:
    """The list without the few last items, if any, that are made in another way; and how many."""
    for count in range(_MOST_REGROUPED + 1) if isinstance(items, Vector) else ():
        if not path().follows(at_most(count, length(items))):
            break
        front = settled_items(_front(items, count), path().state.facts) if count else items
        if not edges(front):
            return front, count
    return items, 0


def _place(index: Ints, shape: Ints) -> Int:
    """`ravel`, which undoes `_index_at`."""
    front, count = _regular_front(index)
    outer = settled_items(_front(shape, count), path().state.facts) if count else shape
    place = vectors.ravel(front, outer)
    match front:
        case Vector(
            _, axis, Pending(vectors.coordinate, (Vector() as its, Integer() as old, which))
        ):
            if (
                which is variable(axis)
                and axis not in old.free | its.free
                and path().follows(same_items(its, outer))
            ):
                place = old
    return vectors.ravel((place, *_back(index, count)), (0, *_back(shape, count)))


def _index_at(place: Int, shape: Ints) -> Ints:
    """The index at a place. If that came from an index in the same shape, it is that one."""
    match place:
        case Pick(condition, then, otherwise):
            return mapped(
                partial(pick, condition), _index_at(then, shape), _index_at(otherwise, shape)
            )
        case Pending(vectors.ravel, (Vector() as index, Vector() as its)):
            if path().follows(same_items(shape, its)):
                return vector(length(shape), partial(at, index))
    return vector(length(shape), partial(vectors.coordinate, shape, place))


def _in_the_middle(old: Ints, new: Ints) -> _Source | None:
    """Two neighbouring axes become one, or one two, at a place that one of the shapes shows."""
    if (more := length(old) - length(new)) not in (1, -1):
        return None
    ours, theirs = (2, 1) if more == 1 else (1, 2)
    for start in dict.fromkeys(
        edge - shift for edge in edges(new) + edges(old) for shift in (0, 1)
    ):
        (a, middle, b), (c, merged, d) = _around(old, start, ours), _around(new, start, theirs)
        is_there = both(at_most(0, start), at_most(start + ours, length(old)))
        if path().follows(both(is_there, same_items(a, c), same_items(b, d))):
            source = _regrouping(*settled((middle, merged), path().state.facts))

            def regrouped(index: Ints, start: Int = start, source: _Source = source) -> Ints:
                before, own, after = _around(index, start, theirs)
                return joined(joined(before, source(own)), after)

            return regrouped
    return None


def _around(items: Ints, start: Int, count: int) -> tuple[Ints, tuple[Int, ...], Ints]:
    middle = tuple([at(items, start + offset) for offset in range(count)])
    return part(items, 0, start), middle, part(items, start + count, length(items))


def _regrouping(old: tuple[Int, ...], new: tuple[Int, ...]) -> _Source:
    """Axes that stay as they are at either end take no division."""
    olds, news = ([a for a, size in enumerate(shape) if size != 1] for shape in (old, new))
    kept: dict[int, int] = {}
    for end in (0, -1):
        while olds and news and path().follows(same(old[olds[end]], new[news[end]])):
            kept[olds.pop(end)] = news.pop(end)

    def source(index: Ints) -> Ints:
        place = vectors.ravel(tuple(at(index, a) for a in news), tuple(new[a] for a in news))
        sizes = tuple(old[a] for a in olds)
        moved = stretched(
            tuple([vectors.coordinate(sizes, place, k) for k in range(len(olds))]), sizes
        )
        found = {a: at(moved, k) for k, a in enumerate(olds)}
        if len(sizes) > 1 and product(sizes) == product(tuple(new[a] for a in news)):
            is_inside = both(*[inside(at(index, a), new[a]) for a in news])
            are_sizes = each(partial(at_most, 0), sizes)
            path().assume(implies(both(is_inside, are_sizes), each(inside, moved, sizes)))
        return tuple(
            [at(index, kept[a]) if a in kept else found.get(a, 0) for a in range(len(old))]
        )

    return source


def _back(items: Ints, number: int) -> tuple[Int, ...]:
    return tuple([last(items, distance) for distance in reversed(range(number))])


def _front(items: Ints, dropped: int) -> Ints:
    return part(items, 0, length(items) - dropped)


def _shared_front(old: Ints, new: Ints) -> tuple[int, int] | None:
    """How many axes of each shape come after those that they share, if those are a known few."""
    more = length(old) - length(new)
    if not isinstance(more, int):
        return None
    for theirs in range(max(-more, 0), _MOST_REGROUPED + 1 - max(more, 0)):
        fronts = _front(old, theirs + more), _front(new, theirs)
        if path().follows(both(at_most(theirs, length(new)), same_items(*fronts))):
            return theirs + more, theirs
    return None


def _after_shared_front(old: Ints, new: Ints) -> _Source | None:
    if (counts := _shared_front(old, new)) is None:
        return None
    ours, theirs = counts
    source = _regrouping(_back(old, ours), _back(new, theirs))
    return lambda index: joined(_front(index, theirs), source(_back(index, theirs)))


def _before_shared_back(old: Ints, new: Ints) -> _Source | None:
    def is_shared(distance: int) -> bool:
        has_axis = both(less(distance, length(old)), less(distance, length(new)))
        return path().follows(both(has_axis, same(last(old, distance), last(new, distance))))

    shared = len(list(takewhile(is_shared, range(_MOST_SHARED))))
    if not shared:
        return None
    source = _source(_front(old, shared), _front(new, shared))
    return lambda index: joined(source(_front(index, shared)), _back(index, shared))


def long_axis(shape: Ints) -> Int | None:
    """For a shape of any rank in which at most one size is not 1, the axis that may have that.

    If all are 1, it may lie outside.
    """
    if not isinstance(shape, Vector):
        return None

    def is_long(axis: Int) -> Bool:
        return every(shape.length, lambda a: either(same(a, axis), same(at(shape, a), 1)))

    def has_one(a: Int, b: Int) -> Bool:
        return either(same(at(shape, a), 1), same(at(shape, b), 1))

    about = [f for f in path().state.facts if isinstance(f, Every) and shape.free <= f.free]
    named = [axis for f in about if f.length == shape.length for axis in singled_out(f)]
    axis = next((axis for axis in named if path().follows(is_long(axis))), None)
    if axis is None:
        if not path().follows(every(shape.length, lambda a: every(a, partial(has_one, a)))):
            return None
        path().assume(is_long(axis := Pending(_first_long_axis, (shape,))))
    path().assume(same(product(shape), _size_on(shape, axis)))
    return axis


def _size_on(shape: Ints, axis: Int) -> Int:
    return pick(inside(axis, length(shape)), at(shape, axis), 1)


def _first_long_axis(shape: Ints) -> Int:
    if isinstance(shape, Vector):
        return Pending(_first_long_axis, (shape,))
    found: Int = 0
    for axis in reversed(range(len(shape))):
        found = pick(same(shape[axis], 1), found, axis)
    return found


def _along_one_axis(old: Ints, new: Ints) -> _Source | None:
    """A vector among axes of size 1, as a bias or a scale is."""
    ours, theirs = long_axis(old), long_axis(new)
    if ours is None and theirs is None:
        return None

    def source(index: Ints) -> Ints:
        if theirs is None:
            place = vectors.ravel(index, new)
        else:
            place = pick(inside(theirs, length(new)), at(index, theirs), 0)
        if ours is None:
            return _index_at(place, old)
        return mapped(lambda size: pick(same(size, 1), 0, place), old)

    return source


def filled_in(sizes: Ints, old: Ints) -> Ints:
    """The target of a reshape, with what is left over in place of a -1."""
    if path().decide(each(lambda size: negated(same(size, -1)), sizes)):
        return sizes
    others = element_count(mapped(lambda size: pick(same(size, -1), 1, size), sizes))
    if path().follows(same(others, 1)):
        others = 1
    path().insist(less(0, others))
    long_axis(old)
    left_over = element_count(old) // others
    return mapped(lambda size: pick(same(size, -1), left_over, size), sizes)


@any_rank(ops.reshape)
def reshape(out: Result, x: Tensor, shape: Ints) -> Tensor:
    out.require(each(lambda size: at_most(0, size), shape))
    if not out.is_given:
        long_axis(x.shape)
    has_room = either(same_items(x.shape, shape), same(product(x.shape), product(shape)))
    if not out.is_given and Vector in (type(x.shape), type(shape)) and not path().follows(has_room):
        _relate_counts(x.shape, shape)
    out.require(has_room)
    path().assume(same(product(x.shape), product(shape)))
    return reshaped(x, shape)


def _relate_counts(old: Ints, new: Ints) -> None:
    """Assume what can be said of the products of two shapes."""
    if (counts := _shared_front(old, new)) is None:
        long_axis(old), long_axis(new)
        front, count = _regular_front(new)
        regular = vector(length(new), partial(at, front))
        for whole in (new, regular) if count else ():
            path().assume(same(product(whole), product(front) * product(_back(whole, count))))
        return
    ours, theirs = product(_back(old, counts[0])), product(_back(new, counts[1]))
    is_empty = negated(each(lambda size: less(0, size), _front(new, counts[1])))
    are_equal = same(product(old), product(new))
    path().assume(equivalent(are_equal, either(is_empty, same(ours, theirs))))


@any_rank(ops.flatten)
def flatten(out: Result, x: Tensor) -> Tensor:
    path().assume(at_most(0, product(x.shape)))
    axis = None if out.is_given else long_axis(x.shape)
    return reshaped(x, (product(x.shape) if axis is None else _size_on(x.shape, axis),))


@any_rank(ops.nn.batch_flatten)
def _(out: Result, x: Tensor) -> Tensor:
    out.require(at_most(2, x.rank))
    shape = at(x.shape, 0), element_count(part(x.shape, 1, x.rank))
    path().assume(same(product(x.shape), product(shape)))
    return reshaped(x, shape)

"""Operators that rearrange elements. Each says which index of its operands an index comes from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from termir import ops

from ...symbolic import vectors
from ...symbolic.facts import settled_items
from ...symbolic.logic import (
    Bool,
    Int,
    Ints,
    Vector,
    at_most,
    both,
    either,
    every,
    larger,
    less,
    pick,
    same,
    smaller,
    vector,
)
from ...symbolic.paths import path
from ...symbolic.quantifiers import is_about_pairs
from ...symbolic.vectors import at, each, from_back, is_listed, length, product, same_items, updated
from ..elements import Element, choose
from ..tensors import Result, Tensor, Value, any_rank, broadcasts_to, items
from .reshapes import flatten, reshaped


def is_ascending(axes: Int | Ints | None) -> Bool:
    """Whether these are axes as patterns see a set of them."""
    if not isinstance(axes, (tuple, Vector)):
        return False
    rises = every(length(axes) - 1, lambda j: less(at(axes, j), at(axes, j + 1)))
    return both(_from_front(axes), rises)


def _from_front(axes: Ints | None) -> Bool:
    return axes is not None and each(lambda axis: at_most(0, axis), axes)


def without(values: Ints, axes: Ints) -> Ints:
    """The items at the positions that are not listed."""
    return vectors.mapped(
        partial(at, values), _places(length(values) - length(axes), vectors.unlisted, axes)
    )


def _places(count: Int, place: Callable[[Ints, Int], Int], axes: Ints) -> Ints:
    places = vector(count, partial(place, axes))
    return settled_items(places, path().state.facts) if isinstance(places, Vector) else places


def spread(values: Ints, axes: Ints, new: Callable[[Int], Int]) -> Ints:
    """The items at the positions that are not listed, and `new(position)` at those that are."""
    places = _places(length(values) + length(axes), vectors.unlisted_below, axes)
    return vector(
        length(places), lambda a: pick(is_listed(axes, a), new(a), at(values, at(places, a)))
    )


def _renumbered(x: Tensor, shape: Ints, source: Callable[[Ints], Ints]) -> Tensor:
    """A tensor that has axes of size 1 more or fewer, and so is also a reshape."""
    path().assume(same(product(x.shape), product(shape)))
    return Tensor(shape, x.dtype, lambda index: x[source(index)], x.base or x)


@any_rank(ops.expand_dims, canonical=lambda x, axis: is_ascending(axis))
def expand_dims(out: Result, x: Tensor, *, axis: Int | Ints) -> Tensor:
    axes = out.axes(axis, x.rank + (length(axis) if isinstance(axis, (tuple, Vector)) else 1))
    return _renumbered(x, spread(x.shape, axes, lambda _: 1), lambda index: without(index, axes))


def _are_ones(x: Tensor, axes: Ints) -> Bool:
    return each(lambda axis: same(at(x.shape, axis), 1), axes)


@any_rank(
    ops.squeeze,
    canonical=lambda x, axis: axis is not None and both(is_ascending(axis), _are_ones(x, axis)),
)
def _(out: Result, x: Tensor, *, axis: Int | Ints | None) -> Tensor:
    axes = out.axes(axis, x.rank)
    if not path().decide(_are_ones(x, axes)):
        if axis is not None:
            out.may_fail()  # an axis that is not 1 stays if its size is a number, and fails if not
        if isinstance(axes, Vector):
            return _without_ones(x, axes)
        axes = tuple([a for a in axes if path().decide(same(at(x.shape, a), 1))])
    return _renumbered(x, without(x.shape, axes), lambda index: spread(index, axes, lambda _: 0))


def _without_ones(x: Tensor, axes: Ints) -> Tensor:
    """A reshape that drops those of the axes that have size 1, whichever they are."""
    mask = vector(x.rank, lambda a: pick(both(is_listed(axes, a), same(at(x.shape, a), 1)), 0, 1))
    rank = vectors.kept_below(mask, x.rank)
    shape = vector(rank, lambda a: at(x.shape, vectors.kept_at(mask, a)))
    path().assume(
        both(at_most(0, rank), at_most(rank, x.rank), each(lambda n: at_most(0, n), shape))
    )
    path().assume(same(product(x.shape), product(shape)))
    return reshaped(x, shape)


def _moves_only_ones(order: Ints, shape: Ints) -> Bool:
    def are_in_order(j: Int, k: Int) -> Bool:
        has_one = either(same(at(shape, j), 1), same(at(shape, k), 1))
        return either(has_one, at_most(at(order, j), at(order, k)))

    return every(length(order), lambda k: every(k, lambda j: are_in_order(j, k)))


@any_rank(ops.permute_dims, canonical=lambda x, axes: _from_front(axes))
def _(out: Result, x: Tensor, *, axes: Ints | None) -> Tensor:
    rank = x.rank
    out.require(axes is None or same(length(axes), rank))
    order = vector(rank, lambda a: rank - 1 - a) if axes is None else out.axes(axes, length(axes))
    shape = vectors.mapped(lambda axis: at(x.shape, axis), order)
    may_be_known = isinstance(order, Vector) and any(map(is_about_pairs, path().state.facts))
    if may_be_known and path().follows(_moves_only_ones(order, shape)):
        path().assume(same(product(x.shape), product(shape)))
        return reshaped(x, shape)

    def place(axis: Int) -> Int:
        return rank - 1 - axis if axes is None else vectors.position_of(order, axis)

    return Tensor(shape, x.dtype, lambda i: x[vector(length(order), lambda a: at(i, place(a)))])


@any_rank(ops.broadcast_to)
def broadcast_to(out: Result, x: Tensor, shape: Ints) -> Tensor:
    out.require(broadcasts_to(x.shape, shape))
    out.require(each(lambda size: at_most(0, size), shape))
    first, rank = length(shape) - x.rank, length(shape)
    if path().follows(same_items(x.shape, vectors.part(shape, first, rank))):  # it only adds axes
        return Tensor(shape, x.dtype, lambda index: x[vectors.part(index, first, rank)])
    return Tensor(shape, x.dtype, x.broadcast)


def moved(x: Tensor, axis: Int, size: Int, source: Callable[[Int], Int]) -> Tensor:
    """The tensor with one axis resized, each position of which comes from `source(position)`."""
    shape = updated(x.shape, axis, size)
    return Tensor(shape, x.dtype, lambda index: x[updated(index, axis, source(at(index, axis)))])


@any_rank(ops.flip)
def _(out: Result, x: Tensor, *, axis: Int) -> Tensor:
    along = out.axis(axis, x.rank)
    end = at(x.shape, along) - 1
    return Tensor(x.shape, x.dtype, lambda index: x[updated(index, along, end - at(index, along))])


@any_rank(ops.repeat)
def _(out: Result, x: Tensor, *, repeats: Int, axis: Int | None) -> Tensor:
    out.require(at_most(0, repeats))
    x, along = (flatten(out, x), 0) if axis is None else (x, out.axis(axis, x.rank))
    return moved(x, along, at(x.shape, along) * repeats, lambda position: position // repeats)


@any_rank(ops.tile, canonical=lambda x, repeats: at_most(x.rank, length(repeats)))
def _(out: Result, x: Tensor, *, repeats: Ints) -> Tensor:
    out.require(each(lambda count: at_most(0, count), repeats))
    rank = larger(x.rank, length(repeats))

    def size(a: Int) -> Int:
        count, old = from_back(repeats, rank - 1 - a), from_back(x.shape, rank - 1 - a)
        return pick(same(count, 1), old, old * count)

    def source(index: Ints, a: Int) -> Int:
        position, old = at(index, a + rank - x.rank), at(x.shape, a)
        return pick(less(position, old), position, position % old)

    return Tensor(vector(rank, size), x.dtype, lambda i: x[vector(x.rank, lambda a: source(i, a))])


def _is_counted_from_front(tensors: Sequence[Tensor], axis: Int | None) -> Bool:
    return axis is not None and at_most(0, axis)


@any_rank(ops.concat, canonical=_is_counted_from_front)
def concat(out: Result, parts: Sequence[Tensor], *, axis: Int | None) -> Tensor:
    out.require(isinstance(parts, tuple) and len(parts) > 0)
    first, dtype = parts[0], out.shared_dtype(*parts)
    out.require(axis is not None or same(first.rank, 1))
    along = out.axis(0 if axis is None else axis, first.rank)
    for part in parts[1:]:
        out.require(same_items(updated(first.shape, along, 0), updated(part.shape, along, 0)))

    def element(index: Ints, number: int = 0, start: Int = 0) -> Element:
        part, position = parts[number], at(index, along) - start
        size = at(part.shape, along)
        return choose(
            number + 1 == len(parts) or less(position, size),
            lambda: part[updated(index, along, position) if number else index],
            lambda: element(index, number + 1, start + size),
        )

    total = sum(at(part.shape, along) for part in parts)
    return Tensor(updated(first.shape, along, total), dtype, element)


@any_rank(ops.stack, canonical=_is_counted_from_front)
def _(out: Result, parts: Sequence[Tensor], *, axis: Int) -> Tensor:
    out.require(isinstance(parts, tuple) and len(parts) > 0)
    return concat(out, tuple([expand_dims(out, part, axis=axis) for part in parts]), axis=axis)


@any_rank(ops.split)
def _(out: Result, x: Tensor, *, indices_or_sections: Int | Ints, axis: Int) -> Value:
    along = out.axis(axis, x.rank)
    size = at(x.shape, along)
    if isinstance(indices_or_sections, (tuple, Vector)):
        cuts = [smaller(larger(cut, 0), size) for cut in items(indices_or_sections)]
    else:
        out.require(less(0, indices_or_sections))
        count = path().fix(indices_or_sections)
        cuts = [(size + count - 1) // count * number for number in range(1, count)]
        out.require(*[at_most(cut, size) for cut in cuts[-1:]])

    def piece(start: Int, stop: Int) -> Tensor:
        return moved(x, along, larger(stop - start, 0), lambda position: position + start)

    return tuple([piece(*ends) for ends in pairwise([0, *cuts, size])]) if cuts else x

"""Operators that rearrange elements. Each says which index of its operands an index comes from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from termir import ops

from ...symbolic import vectors
from ...symbolic.facts import by_name, settled, settled_items, whichever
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
    negated,
    pick,
    same,
    smaller,
    vector,
)
from ...symbolic.nodes import free_in
from ...symbolic.paths import path
from ...symbolic.quantifiers import is_about_pairs
from ...symbolic.selections import Selection, all_but, is_ascending
from ...symbolic.vectors import at, each, from_back, length, product, same_items, updated
from ..broadcasting import broadcasts_to
from ..elements import Element, choose
from ..tensors import Pieces, Result, Tensor, any_rank
from .reshapes import flatten, reshaped


def is_axis_set(axes: Int | Ints | None) -> Bool:
    """Whether these are axes as patterns see a set of them."""
    return isinstance(axes, (tuple, Vector)) and both(_from_front(axes), is_ascending(axes))


def _from_front(axes: Ints | None) -> Bool:
    return axes is not None and each(lambda axis: at_most(0, axis), axes)


def picked(values: Ints, kept: Selection) -> Ints:
    """The items on some axes."""
    return vectors.mapped(partial(at, values), _places(kept, kept.length, kept.at))


def spread(values: Ints, kept: Selection, rank: Int, new: Int) -> Ints:
    """The items on some axes, and `new` on the others."""
    places = _places(kept, rank, kept.position)
    return vector(rank, lambda a: pick(kept.has(a), at(values, at(places, a)), new))


def _places(kept: Selection, count: Int, place: Callable[[Int], Int]) -> Ints:
    path().assume(kept.laws)
    places = vector(count, place)
    return settled_items(places, path().state.facts) if isinstance(places, Vector) else places


def _renumbered(x: Tensor, shape: Ints, source: Callable[[Ints], Ints]) -> Tensor:
    """A tensor that has axes of size 1 more or fewer, and so is also a reshape."""
    path().assume(same(product(x.shape), product(shape)))
    return Tensor(shape, x.dtype, lambda index: x[source(index)], x.base or x)


@any_rank(ops.expand_dims, canonical=lambda x, axis: is_axis_set(axis))
def expand_dims(out: Result, x: Tensor, *, axis: Int | Ints) -> Tensor:
    rank = x.rank + (length(axis) if isinstance(axis, (tuple, Vector)) else 1)
    kept = out.other_axes(axis, rank)
    return _renumbered(x, spread(x.shape, kept, rank, 1), lambda index: picked(index, kept))


def _are_ones(x: Tensor, axes: Ints) -> Bool:
    if isinstance(axes, Vector):
        return _are_ones_but(x, all_but(axes, x.rank))
    return each(lambda axis: same(at(x.shape, axis), 1), axes)


def _are_ones_but(x: Tensor, kept: Selection) -> Bool:
    return every(x.rank, lambda a: either(kept.has(a), same(at(x.shape, a), 1)))


@any_rank(
    ops.squeeze,
    canonical=lambda x, axis: axis is not None and both(is_axis_set(axis), _are_ones(x, axis)),
)
def _(out: Result, x: Tensor, *, axis: Int | Ints | None) -> Tensor:
    kept = out.other_axes(axis, x.rank)
    axes = out.axes(axis, x.rank) if isinstance(x.rank - kept.length, int) else None
    are_ones = _are_ones_but(x, kept) if axes is None else _are_ones(x, axes)
    if not path().solver.follows_linearly(are_ones, path().state.facts) and not path().decide(
        are_ones
    ):
        if axis is not None:
            out.may_fail()  # an axis that is not 1 stays if its size is a number, and fails if not
        if not isinstance(axes, tuple):
            return _without_ones(x, kept)
        kept = all_but(tuple([a for a in axes if path().decide(same(at(x.shape, a), 1))]), x.rank)
    return _renumbered(x, picked(x.shape, kept), lambda index: spread(index, kept, x.rank, 0))


def _without_ones(x: Tensor, kept: Selection) -> Tensor:
    """A reshape that drops those of the other axes that have size 1, whichever they are."""
    mask = vector(
        x.rank, lambda a: pick(either(kept.has(a), negated(same(at(x.shape, a), 1))), 1, 0)
    )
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

    is_own_inverse = isinstance(order, Vector) and path().follows(
        every(order.length, lambda a: same(at(order, at(order, a)), a))
    )
    path().assume(isinstance(order, tuple) or same(product(x.shape), product(shape)))

    def source(index: Ints, axis: Int) -> Int:
        position = at(index, (at if is_own_inverse else vectors.position_of)(order, axis))
        if isinstance(order, Vector) or not isinstance(axis, int):
            return position
        return whichever(position, free_in(order), path().state.facts)

    return Tensor(shape, x.dtype, lambda index: x[vector(length(order), partial(source, index))])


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
    out.require(at_most(0, repeats := settled(repeats, path().state.facts)))
    x, along = (flatten(out, x), 0) if axis is None else (x, out.axis(axis, x.rank))
    return moved(x, along, at(x.shape, along) * repeats, lambda position: position // repeats)


@any_rank(ops.tile, canonical=lambda x, repeats: at_most(x.rank, length(repeats)))
def tile(out: Result, x: Tensor, *, repeats: Ints) -> Tensor:
    out.require(each(lambda count: at_most(0, count), repeats))
    rank = settled(larger(x.rank, length(repeats)), path().state.facts)

    def size(a: Int) -> Int:
        count, old = from_back(repeats, rank - 1 - a), from_back(x.shape, rank - 1 - a)
        return pick(same(count, 1), old, old * count)

    def source(index: Ints, a: Int) -> Int:
        position, old = at(index, a + rank - x.rank), at(x.shape, a)
        return pick(same(old, 1), 0, pick(less(position, old), position, position % old))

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
def _(out: Result, x: Tensor, *, indices_or_sections: Int | Ints, axis: Int) -> Tensor | Pieces:
    along = out.axis(axis, x.rank)
    size, cuts = at(x.shape, along), indices_or_sections
    if isinstance(cuts, (tuple, Vector)):
        count = length(cuts) + 1
        starts = vectors.mapped(lambda cut: smaller(larger(cut, 0), size), cuts)
    else:
        out.require(less(0, count := cuts))
        width = (size + count - 1) // count
        starts = vector(count - 1, lambda number: width * (number + 1))
        out.require(at_most(0, width), at_most(width * (count - 1), size))

    def piece(number: int) -> Tensor:
        start = at(starts, number - 1) if number else 0
        stop = pick(less(number + 1, count), at(starts, number), size)
        width = by_name(larger(stop - start, 0), path().state.facts)
        return moved(x, along, width, lambda position: position + start)

    return Pieces(count, piece) if path().decide(less(1, count)) else x

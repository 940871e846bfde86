"""Operators that keep part of a tensor, or put a border around it."""

from __future__ import annotations

from collections.abc import Callable

from termir import ops
from termir.ir import TensorType, dtypes

from ...errors import Unmodelled
from ...symbolic import vectors
from ...symbolic.logic import (
    Bool,
    Int,
    Ints,
    Pending,
    at_most,
    both,
    either,
    every,
    implies,
    inside,
    larger,
    less,
    negated,
    pick,
    quotient,
    same,
    smaller,
    vector,
)
from ...symbolic.paths import path
from ...symbolic.vectors import at, each, is_listed, joined, length, part, position_of
from ..elements import (
    Apply,
    Choice,
    Counted,
    Element,
    Literal,
    Read,
    choose,
    converted,
    counted,
    literal,
    source_number,
    stored,
)
from ..tensors import Result, Tensor, any_rank, ranging

_LARGEST_SIZE = 2**62
_INTS = tuple[int, ...]


def _clamped(position: Int, low: Int, high: Int) -> Int:
    return smaller(larger(position, low), high)


def _wrapped(position: Int, size: Int) -> Int:
    return pick(less(position, 0), position + size, position)


@any_rank(ops.strided_slice, axes=_INTS, begin=_INTS, end=_INTS, strides=_INTS)
def strided_slice(
    out: Result,
    x: Tensor,
    axes: Ints,
    begin: Ints,
    end: Ints,
    strides: Ints | None = None,
    *,
    assume_inbound: bool,
) -> Tensor:
    steps = vectors.mapped(lambda _: 1, axes) if strides is None else strides
    out.require(*[same(length(bounds), length(axes)) for bounds in (begin, end, steps)])
    out.require(each(lambda step: negated(same(step, 0)), steps))
    cut = out.axes(axes, x.rank)
    path().assume(each(lambda size: less(size, _LARGEST_SIZE), x.shape))
    are_units = path().follows(each(lambda step: same(step, 1), steps))
    are_forward = are_units or path().follows(each(lambda step: less(0, step), steps))

    def window(j: Int, size: Int, is_clamped: bool = True) -> tuple[Int, Int, Int]:
        """The first position, the step and the number of positions of one cut."""
        step = 1 if are_units else at(steps, j)
        backward = False if are_forward else less(step, 0)
        first, last = (_wrapped(at(bounds, j), size) for bounds in (begin, end))
        if is_clamped:
            low = pick(backward, -1, 0)
            first, last = (_clamped(position, low, size + low) for position in (first, last))
        span, pace = (
            larger(pick(backward, first - last, last - first), 0),
            pick(backward, -step, step),
        )
        return first, step, pick(same(pace, 1), span, quotient(span + pace - 1, pace))

    def keeps_promise(j: Int) -> Bool:
        size = at(x.shape, at(cut, j))
        return same(window(j, size)[2], window(j, size, is_clamped=False)[2])

    def size(a: Int) -> Int:
        old = at(x.shape, a)
        return pick(is_listed(cut, a), window(position_of(cut, a), old)[2], old)

    def source(index: Ints, a: Int) -> Int:
        first, step, _ = window(position_of(cut, a), at(x.shape, a))
        offset = pick(same(step, 1), at(index, a), step * at(index, a))
        return pick(is_listed(cut, a), first + offset, at(index, a))

    out.require(not assume_inbound or every(length(cut), keeps_promise))
    shape = vector(x.rank, size)
    return Tensor(shape, x.dtype, lambda index: x[vector(x.rank, lambda a: source(index, a))])


def as_integer(element: Element) -> Int:
    """An element of an integer tensor, for use as a size or a position."""
    match element:
        case Literal() if abs(element.number) < 8 or element.dtype == "int64":
            return int(element.number)
        case Literal(dtype) if dtypes.is_dtype(dtype):
            return int(element.value(dtype))
        case Counted("int64", value):
            return value
        case Read(_, source, index):
            return stored(source_number(source), index)
        case Apply("int64", ops.astype, (narrow,)) if all(
            map(_is_in_int64, path().options(narrow.dtype))
        ):
            return as_integer(narrow)
        case Choice(_, condition, then, otherwise):
            return pick(condition, as_integer(then), as_integer(otherwise))
    raise Unmodelled("a position or a size is computed from the elements of a tensor")


def _is_in_int64(dtype: str) -> bool:
    return dtypes.is_integer(dtype) and dtype != "uint64"


def at_every_index(shape: Ints, holds: Callable[[Ints], Bool], index: tuple[Int, ...] = ()) -> Bool:
    """Of a shape whose rank is known."""
    if len(index) == length(shape):
        return holds(index)
    return every(at(shape, len(index)), lambda i: at_every_index(shape, holds, (*index, i)))


def _all_lie_in(positions: Ints, shape: Ints, size: Int) -> Int:
    return Pending(_all_lie_in, (positions, shape, size))


@any_rank(ops.take, indices=TensorType | int)
def _(out: Result, x: Tensor, indices: Tensor | Int, *, axis: Int | None, mode: str) -> Tensor:
    if isinstance(indices, Tensor):
        places = indices
    else:
        places = Tensor((), "int64", lambda _: counted("int64", indices))
    out.require_dtype(places.dtype, dtypes.is_integer)
    out.require(axis is not None or same(x.rank, 1))
    along = out.axis(0 if axis is None else axis, x.rank)
    size, after = at(x.shape, along), along + places.rank
    if mode == "nan":
        out.require_dtype(x.dtype, dtypes.is_float)
    if isinstance(places.rank, int):

        def is_valid(index: Ints) -> Bool:
            k = as_integer(places[index])
            return inside(k + size, 2 * size) if mode == "fast" else less(0, size)

        are_valid = at_every_index(places.shape, is_valid)
    elif mode == "fast":
        some = as_integer(places[ranging("any", places.shape)[1]])
        are_valid = same(_all_lie_in((some,), places.shape, size), 1)
    else:
        are_valid = either(less(0, size), negated(each(lambda n: less(0, n), places.shape)))
    shape = joined(joined(part(x.shape, 0, along), places.shape), part(x.shape, along + 1, x.rank))
    out.require(implies(each(lambda n: less(0, n), part(x.shape, 0, along)), are_valid))

    def element(index: Ints) -> Element:
        k = as_integer(places[part(index, along, after)])
        wanted = (
            k - size * quotient(k, size)
            if mode == "wrap"
            else _wrapped(k, size)
            if mode == "fast"
            else k
        )
        front = joined(part(index, 0, along), (_clamped(wanted, 0, size - 1),))
        taken = x[joined(front, part(index, after, length(index)))]
        is_known = mode != "nan" or inside(k, size)
        return choose(is_known, lambda: taken, lambda: literal(float("nan"), x.dtype))

    return Tensor(shape, x.dtype, element)


def _reflected(position: Int, size: Int) -> Int:
    period = larger(2 * size - 2, 1)
    return smaller(position % period, period - position % period)


_EDGES: dict[str, Callable[[Int, Int], Int]] = {
    "replicate": lambda position, size: _clamped(position, 0, size - 1),
    "circular": lambda position, size: position - size * quotient(position, size),
    "reflect": _reflected,
}


@any_rank(ops.nn.pad)
def _(out: Result, x: Tensor, *, pad_width: Ints, pad_mode: str, pad_value: Element) -> Tensor:
    out.require(same(length(pad_width), 2 * x.rank))
    rank = len(pad_width) // 2 if isinstance(pad_width, tuple) else x.rank
    before = vector(rank, lambda a: at(pad_width, 2 * a))
    after = vector(rank, lambda a: at(pad_width, 2 * a + 1))
    shape = vectors.mapped(lambda left, right, size: left + right + size, before, after, x.shape)
    out.require(each(lambda size: at_most(0, size), shape))

    def has_edge(left: Int, right: Int, size: Int) -> Bool:
        return either(less(0, size), both(at_most(left, 0), at_most(right, 0)))

    def fetched(position: Int, size: Int) -> Int:
        return pick(inside(position, size), position, _EDGES[pad_mode](position, size))

    def is_data(position: Int, size: Int, left: Int, right: Int) -> Bool:
        return both(left == 0 or at_most(0, position), right == 0 or less(position, size))

    def element(index: Ints) -> Element:
        source = vectors.mapped(lambda left, position: position - left, before, index)
        if pad_mode != "constant":
            return x[vectors.mapped(fetched, source, x.shape)]
        is_inside = each(is_data, source, x.shape, before, after)
        return choose(is_inside, lambda: x[source], lambda: converted(pad_value, x.dtype))

    out.require(pad_mode == "constant" or each(has_edge, before, after, x.shape))
    return Tensor(shape, x.dtype, element)

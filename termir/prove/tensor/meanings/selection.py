"""Operators that keep part of a tensor, or put a border around it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from termir import ops
from termir.ir import TensorType, dtypes

from ...errors import Unmodelled
from ...symbolic import vectors
from ...symbolic.facts import by_name, settled
from ...symbolic.logic import (
    Bool,
    Condition,
    Int,
    Ints,
    Vector,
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
    number_for,
    stored,
)
from ..tensors import Result, Tensor, any_rank, is_plain, ranging

_LARGEST_SIZE = 2**62
_INTS = tuple[int, ...]


def _clamped(position: Int, low: Int, high: Int) -> Int:
    return smaller(larger(position, low), high)


def _wrapped(position: Int, size: Int) -> Int:
    return pick(less(position, 0), position + size, position)


def _simpler(first: Int, step: Int, count: Int) -> tuple[Int, Int, Int]:
    facts = path().state.facts
    return settled((first, step, by_name(count, facts)), facts)


@any_rank(
    ops.strided_slice, axes=_INTS, begin=_INTS, end=_INTS, strides=_INTS, assume_inbound=Condition
)
def strided_slice(
    out: Result,
    x: Tensor,
    axes: Ints,
    begin: Ints,
    end: Ints,
    strides: Ints | None = None,
    *,
    assume_inbound: Bool,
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
        span, pace = pick(backward, first - last, last - first), pick(backward, -step, step)
        if isinstance(pace, int):
            return first, step, larger(quotient(span + pace - 1, pace), 0)
        span = larger(span, 0)
        return first, step, pick(same(pace, 1), span, quotient(span + pace - 1, pace))

    def keeps_promise(j: Int) -> Bool:
        size = at(x.shape, at(cut, j))
        return same(window(j, size)[2], window(j, size, is_clamped=False)[2])

    known = None
    if isinstance(cut, tuple) and all(is_plain(axis, x.rank) for axis in cut):
        known = list(zip(*[_simpler(*window(j, at(x.shape, a))) for j, a in enumerate(cut)]))
        known = known or [()] * 3

    def window_on(a: Int) -> Sequence[Int]:
        j = position_of(cut, a)
        return window(j, at(x.shape, a)) if known is None else [at(part, j) for part in known]

    def size(a: Int) -> Int:
        return pick(is_listed(cut, a), window_on(a)[2], at(x.shape, a))

    def source(index: Ints, a: Int) -> Int:
        first, step, _ = window_on(a)
        offset = pick(same(step, 1), at(index, a), step * at(index, a))
        return pick(is_listed(cut, a), first + offset, at(index, a))

    out.require(implies(assume_inbound, every(length(cut), keeps_promise)))
    shape = vector(x.rank, size)
    return Tensor(shape, x.dtype, lambda index: x[vector(x.rank, lambda a: source(index, a))])


def as_integer(element: Element) -> Int:
    """An element of an integer tensor, for use as a size or a position."""
    match element:
        case Literal(dtype):
            return int(element.value(path().split(dtype, lambda d: element.value(d).item())))
        case Counted("int64", value):
            return value
        case Read(_, source, index):
            return stored(number_for(source), index)
        case Apply("int64", ops.astype, (narrow,)) if all(
            map(_is_in_int64, path().options(narrow.dtype))
        ):
            return as_integer(narrow)
        case Choice(_, condition, then, otherwise):
            return pick(condition, as_integer(then), as_integer(otherwise))
    raise Unmodelled("a position or a size is computed from the elements of a tensor")


def _is_in_int64(dtype: str) -> bool:
    return dtype == "bool" or (dtypes.is_integer(dtype) and dtype != "uint64")


def at_every_index(shape: Ints, holds: Callable[[Ints], Bool], index: tuple[Int, ...] = ()) -> Bool:
    """At an unknown rank it is said of one index, which is any, and the same for all conditions.

    So that may be assumed or required, but its negation may not be assumed.
    """
    if isinstance(shape, Vector):
        _, some, is_inside = ranging(f"any of {shape.length.digest}", shape)
        return implies(is_inside, holds(some))
    if len(index) == len(shape):
        return holds(index)
    return every(shape[len(index)], lambda i: at_every_index(shape, holds, (*index, i)))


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

    def is_valid(index: Ints) -> Bool:
        return (
            inside(as_integer(places[index]) + size, 2 * size) if mode == "fast" else less(0, size)
        )

    are_valid = at_every_index(places.shape, is_valid)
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
def pad(out: Result, x: Tensor, *, pad_width: Ints, pad_mode: str, pad_value: Element) -> Tensor:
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

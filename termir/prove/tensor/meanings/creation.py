"""Operators that make a tensor from a shape and a few numbers, or that mask one."""

from __future__ import annotations

from functools import partial

from termir import ops

from ...errors import Unmodelled
from ...symbolic.logic import Int, Ints, at_most, larger, less, negated, same
from ...symbolic.paths import path
from ...symbolic.vectors import at, each, last, length, product
from ..elements import Element, choose, converted, counted, literal, select
from ..tensors import Result, Tensor, any_rank


def _filled(out: Result, shape: Ints, element: Element) -> Tensor:
    out.require(each(lambda size: at_most(0, size), shape))
    return Tensor(shape, element.dtype, lambda _: element)


def _uniform(number: int, out: Result, shape: Ints, *, dtype: str) -> Tensor:
    return _filled(out, shape, literal(number, dtype))


def _uniform_like(number: int, out: Result, x: Tensor, *, dtype: str | None) -> Tensor:
    return Tensor(x.shape, dtype or x.dtype, lambda _: literal(number, dtype or x.dtype))


any_rank(ops.zeros)(partial(_uniform, 0))
any_rank(ops.ones)(partial(_uniform, 1))
any_rank(ops.zeros_like)(partial(_uniform_like, 0))
any_rank(ops.ones_like)(partial(_uniform_like, 1))


@any_rank(ops.full)
def full(out: Result, shape: Ints, value: Tensor, *, dtype: str | None) -> Tensor:
    out.require(same(value.rank, 0))
    return _filled(out, shape, converted(value[()], dtype or value.dtype))


@any_rank(ops.full_like)
def _(out: Result, x: Tensor, value: Tensor, *, dtype: str | None) -> Tensor:
    return full(out, x.shape, value, dtype=dtype or x.dtype)


def listed(values: Ints) -> Tensor:
    """A vector of sizes."""
    return Tensor((length(values),), "int64", lambda k: counted("int64", at(values, k[0])))


@any_rank(ops.size)
def _(out: Result, x: Tensor) -> Tensor:
    return Tensor((), "int64", lambda _: counted("int64", product(x.shape)))


any_rank(ops.shape_of)(lambda out, x: x.shape)
any_rank(ops.shape_to_tensor)(lambda out, shape: listed(shape))
any_rank(ops.nn.dropout)(lambda out, x, rate: (x, _uniform_like(1, out, x, dtype=None)))


@any_rank(ops.arange, start=int | float, end=int | float, step=int | float)
def arange(
    out: Result, start: Int | Element, end: Int | Element, step: Int | Element, *, dtype: str
) -> Tensor:
    if isinstance(start, Element) or isinstance(end, Element) or isinstance(step, Element):
        raise Unmodelled("arange is modelled for integer bounds only")
    out.require(negated(same(step, 0)))
    span, pace = (end - start, step) if path().decide(less(0, step)) else (start - end, -step)
    count = larger((span + pace - 1) // pace, 0)
    return Tensor((count,), dtype, lambda index: counted(dtype, start + index[0] * step))


@any_rank(ops.eye, n=int, m=int, k=int)
def _(out: Result, n: Int, m: Int, k: Int, *, dtype: str) -> Tensor:
    out.require(at_most(0, n), at_most(0, m))
    one, zero = literal(1, dtype), literal(0, dtype)
    return Tensor((n, m), dtype, lambda index: select(same(index[0] + k, index[1]), one, zero))


def _triangle(is_lower: bool, out: Result, x: Tensor, k: Int) -> Tensor:
    out.require(at_most(2, x.rank))

    def element(index: Ints) -> Element:
        diagonal, column = last(index, 1) + k, last(index)
        is_kept = at_most(column, diagonal) if is_lower else at_most(diagonal, column)
        return choose(is_kept, lambda: x[index], lambda: literal(0, x.dtype))

    return Tensor(x.shape, x.dtype, element)


any_rank(ops.tril, k=int)(partial(_triangle, True))
any_rank(ops.triu, k=int)(partial(_triangle, False))

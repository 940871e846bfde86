"""Reductions and running totals. Each keeps its operand's dtype, unless it gives positions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from termir.ir import Call, Expr, Op, OpKind, TensorType, TupleType, Type, dtypes, operator, sizes
from termir.ir.interpretations import Shares

from .arrays import cast, contiguous, limits, quotient, rounded, unbounded, wide
from .binary import equal, logical_and, masked, not_equal, where
from .broadcast import Kernel, accumulated, reduced_type, reduction, spread_to, sum, unreduced
from .common import Array, Axes, along_axis, check_axis, comparisons, positive_axes, require, tupled
from .create import per_element
from .manipulate import flatten, flip, reshape
from .operands import axes_of, dtype_of, need
from .placement import Order, Reordered, moved_reduction, reordering, rowwise
from .runtime import shape_value
from .unary import as_dtype, in_wide_floats, sqrt, square


def _average(x: Array, axes: Axes) -> Array:
    total = np.asarray(x.sum(axes, keepdims=True), x.dtype)
    return quotient(total, math.prod(x.shape[axis] for axis in axes))


def _variance(x: Array, axes: Axes) -> Array:
    """Integers are Python's here, since their squares need twice the bits."""
    x = x.astype(object) if x.dtype.kind in "iub" else wide(x)
    deviations = np.asarray(x - _average(x, axes), x.dtype)  # a scalar's would be no array
    return _average(np.asarray(np.square(deviations), x.dtype), axes)


def _wrapped(x: Array) -> Array:
    return np.asarray(x % 2**64, np.uint64) if x.dtype == object else x


def _deviation(x: Array, axes: Axes) -> Array:
    spread = _variance(x, axes)
    is_exact = spread.dtype == object
    return _wrapped(np.vectorize(math.isqrt, [object])(spread)) if is_exact else np.sqrt(spread)


def _extremum(combine: np.ufunc, zero: float) -> Kernel:
    """As with `maximum` and `minimum`, -0.0 is less than 0.0; `zero` is the one that wins.

    Over no elements the result is the value that loses to every other, as in ONNX.
    """

    def kernel(x: Array, axes: Axes) -> Array:
        if not x.size:
            loser = limits(x.dtype)[int(np.signbit(zero))]
            return np.asarray(combine.reduce(x, axes, keepdims=True, initial=loser))
        result = np.asarray(combine.reduce(contiguous(x), axes, keepdims=True))
        if x.dtype.kind in "iub" or result.all():
            return result
        present = ((x == 0) & (np.signbit(x) == np.signbit(zero))).any(axes, keepdims=True)
        return np.where(result == 0, np.where(present, zero, -zero), result)

    return kernel


prod = reduction("prod", partial(accumulated, np.multiply))
greatest = _extremum(np.maximum, 0.0)
max = reduction("max", greatest, precision="follows")
min = reduction("min", _extremum(np.minimum, -0.0), precision="follows")
mean = reduction("mean", lambda x, axes: _average(unbounded(x), axes))
variance = reduction("variance", lambda x, axes: _wrapped(_variance(x, axes)), splits=False)
std = reduction("std", _deviation, splits=False)


@variance.def_expansion
@in_wide_floats
def _mean_square(x: Expr, *, axis: Axes | None, keepdims: bool) -> Expr:
    need(dtypes.is_float(dtype_of(x)), "it needs floats")
    return mean(square(x - mean(x, axis, True)), axis, keepdims)


std.def_expansion(in_wide_floats(lambda x, **attrs: sqrt(_mean_square(x, **attrs))))


@mean.def_gradient
def _(g: Expr, y: Expr, x: Expr, *, axis: Axes | None, keepdims: bool) -> Shares:
    return (spread_to(per_element(unreduced(g, x, axis, keepdims), x, axes_of(x, axis)), x),)


@std.def_gradient
def _(g: Expr, y: Expr, x: Expr, *, axis: Axes | None, keepdims: bool) -> Shares:
    """It is 0 where the elements are equal; the expansion's would be NaN there."""
    slope = unreduced(masked(not_equal(y, 0), g / y), x, axis, keepdims)
    return (per_element(slope, x, axes_of(x, axis)) * (x - mean(x, axis, True)),)


def _chosen(g: Expr, y: Expr, x: Expr, *, axis: Axes | None, keepdims: bool) -> Shares:
    """The gradient of an element that was picked. Equal elements share it."""
    g, y = (g[0], y[0]) if isinstance(y.ty, TupleType) else (g, y)
    is_chosen = equal(x, unreduced(y, x, axis, keepdims))
    ties = sum(as_dtype(is_chosen, x.ty.dtype), axis, True)
    return (masked(is_chosen, unreduced(g, x, axis, keepdims) / ties),)


max.gradient = min.gradient = _chosen


@prod.def_gradient
def _(g: Expr, y: Expr, x: Expr, *, axis: Axes | None, keepdims: bool) -> Shares:
    """The product of the other elements, which is 0 if one of those is."""
    is_zero = equal(x, 0)
    safe, zero = where(is_zero, 1, x), as_dtype(is_zero, x.ty.dtype)
    alone = equal(sum(zero, axis, True), zero)
    return (unreduced(g, x, axis, keepdims) * masked(alone, prod(safe, axis, True) / safe),)


@tupled("axis")
@operator("median")
def median(x: TensorType, *, axis: Axes | None = None, keepdims: bool = False) -> Type:
    """The lower median. Along a single axis it comes in a tuple with its position."""
    values = reduced_type(x, axis, keepdims, x.dtype)
    if axis is None or len(axis) != 1:
        return values
    return TupleType((values, values.replace(dtype="int64")))


@median.meaning
def _(x: Array, *, axis: Axes | None, keepdims: bool) -> Array | tuple[Array, Array]:
    axes = positive_axes(axis, x.ndim)
    kept = x.ndim - len(axes)
    moved = np.moveaxis(x, axes, range(kept, x.ndim))
    rows = moved.reshape(*moved.shape[:kept], math.prod(moved.shape[kept:]))
    at = np.argsort(rows, kind="stable")[..., (rows.shape[-1] - 1) // 2, None]
    pair = np.take_along_axis(rows, at, -1)[..., 0], cast(at[..., 0], "int64")
    values, positions = (np.expand_dims(part, axes if keepdims else ()) for part in pair)
    return (values, positions) if axis is not None and len(axis) == 1 else values


median.def_gradient(_chosen)
median.def_flops(comparisons)


def _moved_search(call: Call, order: Order) -> Reordered:
    """Without an axis the position is in the flattened operand, which depends on its layout."""
    return None if call.attrs["axis"] is None else moved_reduction(call, order)


def _search(name: str, kernel: Callable[..., Array]) -> Op:
    def infer(x: TensorType, *, axis: int | None = None, keepdims: bool = False) -> Type:
        """The position of the first extreme element along an axis, or in the flattened tensor."""
        require(axis is None or type(axis) is int, "the axis must be an integer or None")
        return reduced_type(x, axis, keepdims, "int64")

    op = along_axis(operator(name, kind=OpKind.REDUCTION)(infer))
    op.meaning(lambda x, *, axis, keepdims: cast(kernel(x, axis, keepdims=keepdims), "int64"))
    op.def_layout(reordering(_moved_search))
    return op


argmax = _search("argmax", np.argmax)
argmin = _search("argmin", np.argmin)


def _scan(name: str, combine: np.ufunc) -> Op:
    def infer(
        data: TensorType,
        *,
        axis: int | None = None,
        dtype: str | None = None,
        exclusive: bool = False,
    ) -> Type:
        """Running totals along an axis, or of the flattened tensor; `exclusive` starts at none."""
        if axis is None:
            count = None if data.shape is None else sizes.product(data.shape)
            return TensorType((count,), dtype or data.dtype)
        check_axis(data, axis)
        return data.replace(dtype=dtype or data.dtype)

    def compute(data: Array, *, axis: int | None, dtype: str | None, exclusive: bool) -> Array:
        x = cast(data.ravel() if axis is None else data, dtype)
        terms = wide(x)
        totals = rounded(combine.accumulate(terms, axis or 0, terms.dtype), x)
        if exclusive:
            totals = np.roll(totals, 1, axis)
            totals.swapaxes(0, axis or 0)[:1] = combine.identity
        return totals

    op = rowwise(operator(name)(infer))
    op.normalize(lambda exclusive, **_: {"exclusive": bool(exclusive)})
    op.meaning(compute)
    return op


cumsum = _scan("cumsum", np.add)
cumprod = _scan("cumprod", np.multiply)


def _sums_from_the_end(g: Expr, axis: int | None, exclusive: bool) -> Expr:
    at = axis or 0
    return flip(cumsum(flip(g, axis=at), axis=at, exclusive=exclusive), axis=at)


def _as_operand(grad: Expr, x: Expr, axis: int | None) -> Shares:
    return (as_dtype(reshape(grad, shape_value(x)) if axis is None else grad, x.ty.dtype),)


cumsum.def_gradient(
    lambda g, y, x, axis, dtype, exclusive: _as_operand(
        _sums_from_the_end(g, axis, exclusive), x, axis
    )
)


@cumprod.def_gradient
def _(g: Expr, y: Expr, x: Expr, *, axis: int | None, dtype: str | None, exclusive: bool) -> Shares:
    """An element's slope is the product without it. Only the first zero of a row has any."""
    row, at = as_dtype(flatten(x) if axis is None else x, y.ty.dtype), axis or 0
    is_zero = equal(row, 0)
    zeros = cumsum(as_dtype(is_zero, "int64"), axis=at)
    is_first = logical_and(is_zero, equal(zeros, 1))
    skipping = cumprod(where(is_first, 1, row), axis=at, exclusive=exclusive)
    before = masked(equal(zeros, 0), _sums_from_the_end(g * y, at, exclusive) / row)
    grad = where(is_first, _sums_from_the_end(g * skipping, at, exclusive), before)
    return _as_operand(grad, x, axis)

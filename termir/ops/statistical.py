"""Reductions and running totals. Each keeps its operand's dtype, unless it gives positions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from termir.ir import Op, OpKind, TensorType, TupleType, Type, dtypes, operator, sizes

from .common import (
    Array,
    Axes,
    View,
    along_axis,
    cast,
    check_axis,
    derived_type,
    positive_axes,
    quotient,
    require,
    rounded,
    tupled,
    unbounded,
    wide,
)

_Kernel = Callable[[Array, Axes], Any]
"""Reduces an array, and keeps the reduced axes at size 1."""


def _reduced(x: TensorType, axis: Axes | int | None, keepdims: bool, dtype: str | None) -> Type:
    if x.shape is None:
        return TensorType(() if axis is None and not keepdims else None, dtype)
    gone = positive_axes(axis, len(x.shape))
    shape = [1 if i in gone else s for i, s in enumerate(x.shape) if keepdims or i not in gone]
    return derived_type(tuple(shape), dtype, x)


def _sorted_axes(x: TensorType, *, axis: Axes | None, keepdims: bool) -> View:
    return None if x.ndim is None else {"axis": sorted(positive_axes(axis, x.ndim))}


def _reduction(name: str, kernel: _Kernel) -> Op:
    def infer(x: TensorType, *, axis: Axes | None = None, keepdims: bool = False) -> Type:
        return _reduced(x, axis, keepdims, x.dtype)

    def compute(x: Array, *, axis: Axes | None, keepdims: bool) -> Array:
        axes = positive_axes(axis, x.ndim)
        result = rounded(kernel(x, axes), x)
        return result if keepdims else result.squeeze(axes)

    op = tupled("axis")(operator(name, kind=OpKind.REDUCTION)(infer))
    op.meaning(compute)
    op.canonical(_sorted_axes)
    return op


def _accumulated(combine: np.ufunc, x: Array, axes: Axes) -> Array:
    terms = wide(x)
    return np.asarray(combine.reduce(terms, axes, terms.dtype, keepdims=True))


def _average(x: Array, axes: Axes) -> Array:
    total = np.asarray(x.sum(axes, keepdims=True), x.dtype)
    return quotient(total, math.prod(x.shape[axis] for axis in axes))


def _variance(x: Array, axes: Axes) -> Array:
    """Integers are Python's here, since their squares need twice the bits."""
    x = x.astype(object) if x.dtype.kind in "iub" else wide(x)
    return _average(np.asarray(np.square(x - _average(x, axes)), x.dtype), axes)


def _wrapped(x: Array) -> Array:
    return np.asarray(x % 2**64, np.uint64) if x.dtype == object else x


def _deviation(x: Array, axes: Axes) -> Array:
    square = _variance(x, axes)
    is_exact = square.dtype == object
    return _wrapped(np.vectorize(math.isqrt, [object])(square)) if is_exact else np.sqrt(square)


def _limits(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The least and the greatest value of a dtype."""
    import ml_dtypes

    if dtype.kind == "b":
        return False, True
    if dtypes.is_float(dtype.name) and np.isinf(dtype.type(np.inf)):
        return -np.inf, np.inf
    info: Any = ml_dtypes.finfo if dtypes.is_float(dtype.name) else ml_dtypes.iinfo
    return info(dtype).min, info(dtype).max


def _extremum(reduce: Callable[..., Any], zero: float) -> _Kernel:
    """As with `maximum` and `minimum`, -0.0 is less than 0.0; `zero` is the one that wins.

    Over no elements the result is the value that loses to every other, as in ONNX.
    """

    def kernel(x: Array, axes: Axes) -> Any:
        if not x.size:
            loser = _limits(x.dtype)[int(np.signbit(zero))]
            return reduce(x, axes, keepdims=True, initial=loser)
        result = reduce(x, axes, keepdims=True)
        if not dtypes.is_float(x.dtype.name) or result.all():
            return result
        present = ((x == 0) & (np.signbit(x) == np.signbit(zero))).any(axes, keepdims=True)
        return np.where(result == 0, np.where(present, zero, -zero), result)

    return kernel


sum = _reduction("sum", partial(_accumulated, np.add))
prod = _reduction("prod", partial(_accumulated, np.multiply))
max = _reduction("max", _extremum(np.max, 0.0))
min = _reduction("min", _extremum(np.min, -0.0))
mean = _reduction("mean", lambda x, axes: _average(unbounded(x), axes))
variance = _reduction("variance", lambda x, axes: _wrapped(_variance(x, axes)))
std = _reduction("std", _deviation)


@tupled("axis")
@operator("median")
def median(x: TensorType, *, axis: Axes | None = None, keepdims: bool = False) -> Type:
    """The lower median. Along a single axis it comes in a tuple with its position."""
    values = _reduced(x, axis, keepdims, x.dtype)
    if axis is None or len(axis) != 1:
        return values
    return TupleType((values, values.replace(dtype="int64")))


@median.meaning
def _(x: Array, *, axis: Axes | None, keepdims: bool) -> Any:
    axes = positive_axes(axis, x.ndim)
    kept = x.ndim - len(axes)
    moved = np.moveaxis(x, axes, range(kept, x.ndim))
    rows = moved.reshape(*moved.shape[:kept], math.prod(moved.shape[kept:]))
    at = np.argsort(rows, kind="stable")[..., (rows.shape[-1] - 1) // 2, None]
    pair = np.take_along_axis(rows, at, -1)[..., 0], cast(at[..., 0], "int64")
    values, positions = (np.expand_dims(part, axes if keepdims else ()) for part in pair)
    return (values, positions) if axis is not None and len(axis) == 1 else values


def _search(name: str, kernel: Callable[..., Any]) -> Op:
    def infer(x: TensorType, *, axis: int | None = None, keepdims: bool = False) -> Type:
        require(axis is None or type(axis) is int, "the axis must be an integer or None")
        return _reduced(x, axis, keepdims, "int64")

    op = along_axis(operator(name, kind=OpKind.REDUCTION)(infer))
    op.meaning(lambda x, *, axis, keepdims: cast(kernel(x, axis, keepdims=keepdims), "int64"))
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

    op = along_axis(operator(name)(infer))
    op.normalize(lambda exclusive, **_: {"exclusive": bool(exclusive)})
    op.meaning(compute)
    return op


cumsum = _scan("cumsum", np.add)
cumprod = _scan("cumprod", np.multiply)

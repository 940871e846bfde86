"""Derivatives of reductions and scans."""

from __future__ import annotations

from typing import Any

from termir import ops

from .common import (
    as_dtype_of,
    axes_of,
    gradient,
    masked,
    per_element,
    scalar,
    shape_of,
    spread_to,
)


def _kept(value: Any, x: Any, axis: Any, keepdims: bool) -> Any:
    """A value of the result's shape, made to broadcast with the operand."""
    if keepdims or not axis or value.ty.shape == ():
        return value
    return ops.expand_dims(value, axis=sorted(axes_of(x, axis)))


@gradient(ops.sum)
def _sum(g: Any, y: Any, x: Any, *, axis: Any, keepdims: bool) -> Any:
    return (spread_to(_kept(g, x, axis, keepdims), x),)


@gradient(ops.mean)
def _mean(g: Any, y: Any, x: Any, *, axis: Any, keepdims: bool) -> Any:
    return (spread_to(per_element(_kept(g, x, axis, keepdims), x, axes_of(x, axis)), x),)


@gradient(ops.variance)
def _variance(g: Any, y: Any, x: Any, *, axis: Any, keepdims: bool) -> Any:
    deviation = x - ops.mean(x, axis=axis, keepdims=True)
    return (per_element(_kept(g + g, x, axis, keepdims), x, axes_of(x, axis)) * deviation,)


@gradient(ops.std)
def _std(g: Any, y: Any, x: Any, **attrs: Any) -> Any:
    return _variance(masked(ops.not_equal(y, 0), g / (y + y)), y, x, **attrs)


@gradient(ops.max, ops.min)
def _chosen(g: Any, y: Any, x: Any, *, axis: Any, keepdims: bool) -> Any:
    """Equal elements share the gradient."""
    is_chosen = ops.equal(x, _kept(y, x, axis, keepdims))
    ties = ops.sum(as_dtype_of(is_chosen, x), axis=axis, keepdims=True)
    return (masked(is_chosen, _kept(g, x, axis, keepdims) / ties),)


@gradient(ops.median)
def _median(g: Any, y: Any, x: Any, **attrs: Any) -> Any:
    has_indices = hasattr(y.ty, "fields")
    return _chosen(*((g[0], y[0]) if has_indices else (g, y)), x, **attrs)


@gradient(ops.prod)
def _prod(g: Any, y: Any, x: Any, *, axis: Any, keepdims: bool) -> Any:
    """The product of the other elements, which is 0 if one of those is."""
    is_zero = ops.equal(x, 0)
    safe, zero = ops.where(is_zero, scalar(1, x), x), as_dtype_of(is_zero, x)
    alone = ops.equal(ops.sum(zero, axis=axis, keepdims=True), zero)
    others = ops.prod(safe, axis=axis, keepdims=True) / safe
    return (_kept(g, x, axis, keepdims) * masked(alone, others),)


def _sums_from_the_end(g: Any, axis: int, exclusive: bool) -> Any:
    sums = ops.cumsum(ops.flip(g, axis=axis), axis=axis, exclusive=exclusive)
    return ops.flip(sums, axis=axis)


def _as_operand(grad: Any, x: Any, axis: int | None) -> Any:
    return (as_dtype_of(ops.reshape(grad, shape_of(x)) if axis is None else grad, x),)


@gradient(ops.cumsum)
def _cumsum(g: Any, y: Any, x: Any, *, axis: int | None, dtype: Any, exclusive: bool) -> Any:
    return _as_operand(_sums_from_the_end(g, axis or 0, exclusive), x, axis)


@gradient(ops.cumprod)
def _cumprod(g: Any, y: Any, x: Any, *, axis: int | None, dtype: Any, exclusive: bool) -> Any:
    """An element's slope is the product without it. Only the first zero of a row has any."""
    row, at = as_dtype_of(ops.flatten(x) if axis is None else x, y), axis or 0
    is_zero = ops.equal(row, 0)
    zeros = ops.cumsum(ops.astype(is_zero, dtype="int64"), axis=at)
    is_first = ops.logical_and(is_zero, ops.equal(zeros, 1))
    skipping = ops.cumprod(ops.where(is_first, scalar(1, y), row), axis=at, exclusive=exclusive)
    before = masked(ops.equal(zeros, 0), _sums_from_the_end(g * y, at, exclusive) / row)
    grad = ops.where(is_first, _sums_from_the_end(g * skipping, at, exclusive), before)
    return _as_operand(grad, x, axis)

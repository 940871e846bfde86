"""Normalizations: they differ in the axes of the statistics and in those of the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from termir.ir import TensorType, TupleType, Type, TypeCheckError, operator, sizes
from termir.ir.domains import (
    FLOAT,
    AxisLists,
    Domain,
    Reals,
    like,
    one_of,
    ranked,
)
from termir.ir.domains import axis as any_axis

from ..common import (
    Array,
    Axes,
    along_axis,
    cast,
    common_dtype,
    positive_axes,
    positive_axis,
    require,
    require_float,
    shape_in,
    unknown,
    wide,
    widened,
)
from .checks import check_groups, divisors_of, shape_of_rank
from .kernels import along
from .spelling import over_axes


def _fits(data: TensorType, axes: Sequence[int], **parameters: TensorType) -> bool:
    """Check that the parameters have the data's sizes on `axes`; False if that is unproved."""
    require_float(data)
    dtype = common_dtype(data, *parameters.values())
    require(dtype == data.dtype, "every parameter must be known to have the data's dtype")
    shapes = {name: shape_of_rank(ty, len(axes), name) for name, ty in parameters.items()}
    if data.shape is not None:
        shapes["the data"] = tuple(data.shape[i] for i in positive_axes(axes, len(data.shape)))
    proved = True
    for column in zip(*shapes.values()):
        known = [(name, size) for name, size in zip(shapes, column) if size is not None]
        for name, size in known[:-1]:
            other, expected = known[-1]
            if sizes.differ(size, expected):
                raise TypeCheckError(f"{name} has size {size} where {other} has {expected}")
            proved &= sizes.equal(size, expected)
    return proved


def _result(ty: TensorType, proved: bool) -> TensorType:
    """As in TVM, sizes that may conflict leave only the rank."""
    return ty if proved else TensorType(unknown(ty.ndim), ty.dtype)


def _mean(x: Array, axes: Sequence[int]) -> Any:
    return x.sum(tuple(axes), keepdims=True) / prod(x.shape[axis] for axis in axes)


def _moments(x: Array, axes: Sequence[int]) -> tuple[Array, Array]:
    mean = _mean(x, axes)
    return mean, _mean(np.square(x - mean), axes)


def _standardized(x: Array, mean: Array, variance: Array, epsilon: float) -> Any:
    return (x - mean) / np.sqrt(variance + epsilon)


def _affine(
    x: Array, gamma: Array, beta: Array, axes: Sequence[int], center: bool, scale: bool
) -> Array:
    x = x * along(gamma, axes, x.ndim) if scale else x
    return x + along(beta, axes, x.ndim) if center else x


@over_axes
@operator("nn.layer_norm")
def layer_norm(
    data: TensorType,
    gamma: TensorType,
    beta: TensorType,
    *,
    axes: Axes,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Type:
    """Standardize over `axes`, then scale by `gamma` and shift by `beta` on the same axes."""
    return _result(data, _fits(data, axes, gamma=gamma, beta=beta))


@layer_norm.meaning
@widened
def _(x: Array, gamma: Array, beta: Array, *, axes: Any, epsilon: float, **flags: bool) -> Array:
    return _affine(_standardized(x, *_moments(x, axes), epsilon), gamma, beta, axes, **flags)


@over_axes
@operator("nn.rms_norm")
def rms_norm(
    data: TensorType, weight: TensorType, *, axes: Axes = (-1,), epsilon: float = 1e-5
) -> Type:
    """Divide by the root of the mean square over `axes`, then scale by `weight`."""
    return _result(data, _fits(data, axes, weight=weight))


@rms_norm.meaning
@widened
def _(x: Array, weight: Array, *, axes: Any, epsilon: float) -> Any:
    return x / np.sqrt(_mean(np.square(x), axes) + epsilon) * along(weight, axes, x.ndim)


def _channelwise(
    data: TensorType, gamma: TensorType, beta: TensorType, channel_axis: int, axes: Any
) -> Type:
    _fits(data, (channel_axis,), gamma=gamma, beta=beta)
    if data.ndim is not None:
        channel = positive_axis(channel_axis, data.ndim)
        require(channel not in positive_axes(axes, data.ndim), "channel_axis must not be in axes")
    return data


@over_axes
@operator("nn.group_norm")
def group_norm(
    data: TensorType,
    gamma: TensorType,
    beta: TensorType,
    *,
    num_groups: int,
    channel_axis: int,
    axes: Axes,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Type:
    """Standardize over `axes` and each group of channels, then scale and shift each channel."""
    result = _channelwise(data, gamma, beta, channel_axis, axes)
    check_groups(data.shape[channel_axis] if data.shape else None, num_groups)
    return result


@group_norm.meaning
@widened
def _grouped(
    x: Array,
    gamma: Array,
    beta: Array,
    *,
    num_groups: int,
    channel_axis: int,
    axes: Any,
    epsilon: float,
    **flags: bool,
) -> Array:
    at = channel_axis % x.ndim
    groups = x.reshape(*x.shape[:at], num_groups, x.shape[at] // num_groups, *x.shape[at + 1 :])
    over = [at + 1, *[axis + (axis > at) for axis in positive_axes(axes, x.ndim)]]
    result = _standardized(groups, *_moments(groups, over), epsilon).reshape(x.shape)
    return _affine(result, gamma, beta, (at,), **flags)


@over_axes
@operator("nn.instance_norm")
def instance_norm(
    data: TensorType,
    gamma: TensorType,
    beta: TensorType,
    *,
    channel_axis: int,
    axes: Axes,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Type:
    """`group_norm` with one channel in each group."""
    return _channelwise(data, gamma, beta, channel_axis, axes)


@instance_norm.meaning
def _(x: Array, gamma: Array, beta: Array, **attrs: Any) -> Array:
    return _grouped(x, gamma, beta, num_groups=max(len(gamma), 1), **attrs)


@along_axis
@operator("nn.batch_norm")
def batch_norm(
    data: TensorType,
    gamma: TensorType,
    beta: TensorType,
    moving_mean: TensorType,
    moving_var: TensorType,
    *,
    axis: int,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
    momentum: float = 0.1,
    training: bool = True,
) -> Type:
    """The normalized data, and the new moving mean and variance.

    In training the batch's own statistics are used, and the moving ones go toward them by
    `momentum`. Otherwise the moving ones are used and stay as they are.
    """
    moving = {"moving_mean": moving_mean, "moving_var": moving_var}
    proved = _fits(data, (axis,), gamma=gamma, beta=beta, **moving)
    return TupleType(tuple(_result(ty, proved) for ty in (data, moving_mean, moving_var)))


@batch_norm.meaning
def _(
    data: Array,
    *parameters: Array,
    axis: int,
    epsilon: float,
    momentum: float,
    training: bool,
    **flags: bool,
) -> tuple[Array, ...]:
    x, gamma, beta, *moving = map(wide, (data, *parameters))
    if training:
        mean, variance = _moments(x, [i for i in range(x.ndim) if i != axis % x.ndim])
        pairs = zip(moving, (mean, variance))
        moving = [(1 - momentum) * old + momentum * new.ravel() for old, new in pairs]
    else:
        mean, variance = (along(values, (axis,), x.ndim) for values in moving)
    result = _affine(_standardized(x, mean, variance, epsilon), gamma, beta, (axis,), **flags)
    return tuple(cast(part, data.dtype.name) for part in (result, *moving))


def _over_axes(data: TensorType, axes: Axes) -> Domain:
    return like(data, *[shape_in(data)[axis] for axis in axes])


def _over_channels(data: TensorType, channel_axis: int) -> Domain:
    return _over_axes(data, (channel_axis,))


def _over_axis(data: TensorType, axis: int) -> Domain:
    return _over_axes(data, (axis,))


def _spatial_axes(data: TensorType, channel_axis: int) -> Domain:
    rank = len(shape_in(data))
    others = tuple(axis for axis in range(rank) if axis != channel_axis % rank)
    return one_of(others[1:], others) | AxisLists(rank)


def _group_counts(data: TensorType, channel_axis: int) -> Domain:
    return divisors_of(shape_in(data)[channel_axis])


def _trailing_axes(data: TensorType) -> Domain:
    return one_of((-1,)) | AxisLists(len(shape_in(data)))


_DATA, _EPSILON = ranked(1, dtype=FLOAT), Reals((1e-5, 0.01))
layer_norm.def_domains(gamma=_over_axes, beta=_over_axes, axes=_trailing_axes)
rms_norm.def_domains(weight=_over_axes, axes=_trailing_axes)
group_norm.def_domains(num_groups=_group_counts)
batch_norm.def_domains(**{operand.name: _over_axis for operand in batch_norm.operands[1:]})
for _op in (layer_norm, rms_norm, group_norm, instance_norm, batch_norm):
    _op.def_domains(data=_DATA, epsilon=_EPSILON)
for _op in (group_norm, instance_norm):
    _op.def_domains(
        data=ranked(3, dtype=FLOAT).rarely(_DATA),
        gamma=_over_channels,
        beta=_over_channels,
        channel_axis=lambda data: one_of(1) | any_axis(data.ndim),
        axes=_spatial_axes,
    )

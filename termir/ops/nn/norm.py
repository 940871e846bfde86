"""Normalizations: they differ in the axes of the statistics and in those of the parameters."""

from __future__ import annotations

from collections.abc import Sequence

from termir.ir import (
    AxisLabels,
    Call,
    Expr,
    TensorType,
    Tuple,
    TupleType,
    Type,
    TypeCheckError,
    operator,
    sizes,
)
from termir.ir import domains as dom
from termir.ir.signature import Argument

from ..common import (
    Axes,
    common_dtype,
    positive_axes,
    positive_axis,
    require,
    require_float,
    unknown,
)
from ..manipulate import aligned, flatten, reshaped
from ..operands import axes_of, dims, need, rank, shape_in
from ..placement import Order, Reordered, channelwise, labels_except, reordering, stored_at
from ..statistical import mean
from ..unary import in_wide_floats, sqrt, square
from .checks import check_groups, divisors_of, shape_of_rank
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


def _moments(x: Expr, axes: Sequence[int]) -> tuple[Expr, Expr]:
    centre = mean(x, axes, True)
    return centre, mean(square(x - centre), axes, True)


def _standardized(x: Expr, centre: Expr, variance: Expr, epsilon: float) -> Expr:
    return (x - centre) / sqrt(variance + epsilon)


def _parameter(values: Expr, axes: Axes, x: Expr) -> Expr:
    need(values.ty.ndim in (None, len(axes)), "a parameter has one axis for each of its `axes`")
    return aligned(values, axes, x)


def _affine(x: Expr, gamma: Expr, beta: Expr, axes: Axes, center: bool, scale: bool) -> Expr:
    x = x * _parameter(gamma, axes, x) if scale else x
    return x + _parameter(beta, axes, x) if center else x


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


@layer_norm.def_expansion
@in_wide_floats
def _(x: Expr, gamma: Expr, beta: Expr, *, axes: Axes, epsilon: float, **flags: bool) -> Expr:
    return _affine(_standardized(x, *_moments(x, axes), epsilon), gamma, beta, axes, **flags)


@over_axes
@operator("nn.rms_norm")
def rms_norm(
    data: TensorType, weight: TensorType, *, axes: Axes = (-1,), epsilon: float = 1e-5
) -> Type:
    """Divide by the root of the mean square over `axes`, then scale by `weight`."""
    return _result(data, _fits(data, axes, weight=weight))


@rms_norm.def_expansion
@in_wide_floats
def _(x: Expr, weight: Expr, *, axes: Axes, epsilon: float) -> Expr:
    return x / sqrt(mean(square(x), axes, True) + epsilon) * _parameter(weight, axes, x)


def _per_channel(
    data: TensorType, gamma: TensorType, beta: TensorType, channel_axis: int, axes: Axes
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
    result = _per_channel(data, gamma, beta, channel_axis, axes)
    check_groups(data.shape[channel_axis] if data.shape else None, num_groups)
    return result


@group_norm.def_expansion
@in_wide_floats
def _(
    x: Expr,
    gamma: Expr,
    beta: Expr,
    *,
    num_groups: int,
    channel_axis: int,
    axes: Axes,
    epsilon: float,
    **flags: bool,
) -> Expr:
    (at,), shape = axes_of(x, channel_axis), dims(x)
    groups = reshaped(x, (*shape[:at], num_groups, shape[at] // num_groups, *shape[at + 1 :]))
    over = [at + 1, *[axis + (axis > at) for axis in axes_of(x, axes)]]
    result = reshaped(_standardized(groups, *_moments(groups, over), epsilon), shape)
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
    return _per_channel(data, gamma, beta, channel_axis, axes)


@instance_norm.def_expansion
@in_wide_floats
def _(
    x: Expr,
    gamma: Expr,
    beta: Expr,
    *,
    channel_axis: int,
    axes: Axes,
    epsilon: float,
    **flags: bool,
) -> Expr:
    result = _standardized(x, *_moments(x, axes), epsilon)
    return _affine(result, gamma, beta, (channel_axis,), **flags)


@channelwise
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


@batch_norm.def_expansion
def _(x: Expr, *parameters: Expr, axis: int, **attrs: Argument) -> Expr:
    channels = shape_in(x.ty)[axis]
    for each in parameters:
        need(rank(each) == 1 and not sizes.differ(shape_in(each.ty)[0], channels), "sizes differ")
    return _normalized_batch(x, *parameters, axis=axis, **attrs)


@in_wide_floats
def _normalized_batch(
    x: Expr,
    gamma: Expr,
    beta: Expr,
    *moving: Expr,
    axis: int,
    epsilon: float,
    momentum: float,
    training: bool,
    **flags: bool,
) -> Expr:
    if training:
        centre, variance = _moments(x, [i for i in range(rank(x)) if i != axis % rank(x)])
        pairs = zip(moving, (centre, variance))
        moving = tuple((1 - momentum) * old + momentum * flatten(new) for old, new in pairs)
    else:
        centre, variance = (aligned(values, (axis,), x) for values in moving)
    result = _affine(_standardized(x, centre, variance, epsilon), gamma, beta, (axis,), **flags)
    return Tuple((result, *moving))


@layer_norm.def_axes
@rms_norm.def_axes
def _(call: Call) -> AxisLabels:
    labels = labels_except(call.ty, call.attrs["axes"])
    return AxisLabels([labels], [labels])


@layer_norm.def_layout
@rms_norm.def_layout
@reordering
def _(call: Call, order: Order) -> Reordered:
    """The parameters have the axes in their old order, so that must stay."""
    axes = stored_at(call.attrs["axes"], order)
    return ({"axes": axes}, order) if axes == sorted(axes) else None


@group_norm.def_layout
@instance_norm.def_layout
@reordering
def _(call: Call, order: Order) -> Reordered:
    (channel,) = stored_at(call.attrs["channel_axis"], order)
    return {"channel_axis": channel, "axes": sorted(stored_at(call.attrs["axes"], order))}, order


def _over_axes(data: TensorType, axes: Axes) -> dom.Domain:
    return dom.like(data, *[shape_in(data)[axis] for axis in axes])


def _over_channels(data: TensorType, channel_axis: int) -> dom.Domain:
    return _over_axes(data, (channel_axis,))


def _over_axis(data: TensorType, axis: int) -> dom.Domain:
    return _over_axes(data, (axis,))


def _spatial_axes(data: TensorType, channel_axis: int) -> dom.Domain:
    rank = len(shape_in(data))
    others = tuple(axis for axis in range(rank) if axis != channel_axis % rank)
    return dom.one_of(others[1:], others) | dom.AxisLists(rank)


def _group_counts(data: TensorType, channel_axis: int) -> dom.Domain:
    return divisors_of(shape_in(data)[channel_axis])


def _trailing_axes(data: TensorType) -> dom.Domain:
    return dom.one_of((-1,)) | dom.AxisLists(len(shape_in(data)))


_DATA, _EPSILON = dom.ranked(1, dtype=dom.FLOAT), dom.Reals((1e-5, 0.01))
layer_norm.def_domains(gamma=_over_axes, beta=_over_axes, axes=_trailing_axes)
rms_norm.def_domains(weight=_over_axes, axes=_trailing_axes)
group_norm.def_domains(num_groups=_group_counts)
batch_norm.def_domains(**{operand.name: _over_axis for operand in batch_norm.operands[1:]})
for _op in (layer_norm, rms_norm, group_norm, instance_norm, batch_norm):
    _op.def_domains(data=_DATA, epsilon=_EPSILON)
for _op in (group_norm, instance_norm):
    _op.def_domains(
        data=dom.ranked(3, dtype=dom.FLOAT).rarely(_DATA),
        gamma=_over_channels,
        beta=_over_channels,
        channel_axis=lambda data: dom.one_of(1) | dom.axis(data.ndim),
        axes=_spatial_axes,
    )

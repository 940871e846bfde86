"""Derivatives of the layers of networks: softmax, losses, normalization, pooling, attention."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from termir import ops
from termir.ir import Op, Tuple, const, get_op, sizes

from ..nn.layout import channels_first
from .common import (
    along,
    as_dtype_of,
    axes_of,
    composite,
    count,
    dims,
    gradient,
    per_element,
    rank,
    relaid,
    require,
    scalar,
    shape_of,
    summed_to,
    swapped,
)

nn = ops.nn


@gradient(nn.softmax)
def _softmax(g: Any, y: Any, x: Any, *, axis: int) -> Any:
    return ((g - ops.sum(g * y, axis=[axis], keepdims=True)) * y,)


@gradient(nn.log_softmax)
def _log_softmax(g: Any, y: Any, x: Any, *, axis: int) -> Any:
    return (g - ops.sum(g, axis=[axis], keepdims=True) * ops.exp(y),)


@gradient(nn.cross_entropy_with_logits)
def _cross_entropy(g: Any, y: Any, x: Any, labels: Any) -> Any:
    share = -(per_element(g, x, (0,)) if rank(x) > 1 else g)
    return share * labels, share * x


@gradient(nn.nll_loss)
def _nll_loss(g: Any, y: Any, x: Any, targets: Any, *weights: Any, **attrs: Any) -> Any:
    def toward_weights() -> Any:
        """Each loss is its prediction times its weight; a mean is divided by the weights too."""
        each = attrs | {"reduction": "none" if attrs["reduction"] == "none" else "sum"}
        slopes = ops.grad.nll_loss_backward(g, x, targets, **each)
        if attrs["reduction"] == "mean":
            total = -nn.nll_loss(ops.ones_like(x), targets, *weights, **each)
            slopes = slopes * (x + y) / total
        else:
            slopes = slopes * x
        return (
            ops.sum(slopes, axis=[i for i in range(rank(x)) if i != 1]) if rank(x) > 1 else slopes
        )

    toward_x = ops.grad.nll_loss_backward(g, x, targets, *weights, **attrs)
    return toward_x, None, *[toward_weights] * len(weights)


@gradient(ops.grad.nll_loss_backward)
def _nll_loss_backward(g: Any, y: Any, seed: Any, x: Any, *rest: Any, **attrs: Any) -> Any:
    """It is linear in the gradient that it is given, and the adjoint of the loss."""
    require(len(rest) == 1, "it has none with weights")
    return summed_to(nn.nll_loss(g, *rest, **attrs), seed), None, None


def _moments(x: Any, axes: Any) -> tuple[Any, Any]:
    mean = ops.mean(x, axis=axes, keepdims=True)
    return mean, ops.mean(ops.square(x - mean), axis=axes, keepdims=True)


def _standardized(x: Any, mean: Any, variance: Any, epsilon: float) -> Any:
    return (x - mean) * ops.rsqrt(variance + epsilon)


def _affine(x: Any, gamma: Any, beta: Any, axes: Any, center: bool, scale: bool) -> Any:
    x = x * along(gamma, axes, x) if scale else x
    return x + along(beta, axes, x) if center else x


@composite(nn.layer_norm)
def _layer_norm(x: Any, gamma: Any, beta: Any, *, axes: Any, epsilon: float, **flags: bool) -> Any:
    return _affine(_standardized(x, *_moments(x, axes), epsilon), gamma, beta, axes, **flags)


@composite(nn.rms_norm)
def _rms_norm(x: Any, weight: Any, *, axes: Any, epsilon: float) -> Any:
    power = ops.mean(ops.square(x), axis=axes, keepdims=True)
    return x * ops.rsqrt(power + epsilon) * along(weight, axes, x)


@composite(nn.group_norm, nn.instance_norm)
def _group_norm(
    x: Any, gamma: Any, beta: Any, *, channel_axis: int, axes: Any, epsilon: float, **more: Any
) -> Any:
    (at,), grouped, over = axes_of(x, channel_axis), x, axes_of(x, axes)
    if groups := more.pop("num_groups", None):
        shape = dims(x)
        grouped = ops.reshape(x, (*shape[:at], groups, shape[at] // groups, *shape[at + 1 :]))
        over = (at + 1, *[axis + (axis > at) for axis in over])
    result = _standardized(grouped, *_moments(grouped, over), epsilon)
    return _affine(ops.reshape(result, shape_of(x)), gamma, beta, (at,), **more)


@composite(nn.batch_norm)
def _batch_norm(x: Any, gamma: Any, beta: Any, *moving: Any, axis: int, **attrs: Any) -> Any:
    others = [i for i in range(rank(x)) if i != axis % rank(x)]
    mean, variance = (along(values, (axis,), x) for values in moving)
    if attrs["training"]:
        (mean, variance), rate = _moments(x, others), attrs["momentum"]
        pairs = zip(moving, map(ops.flatten, (mean, variance)))
        moving = tuple(old * (1 - rate) + new * rate for old, new in pairs)
    result = _standardized(x, mean, variance, attrs["epsilon"])
    return Tuple((_affine(result, gamma, beta, (axis,), attrs["center"], attrs["scale"]), *moving))


@composite(nn.attention, nn.attention_bias)
def _attention(
    query: Any, key: Any, value: Any, *bias: Any, scale: Any, causal_mask: Any, window_size: Any
) -> Any:
    (_, rows, heads, _), (_, columns, shared, _) = dims(query), dims(key)
    if not sizes.equal(heads, shared):
        require(type(heads) is type(shared) is int, "it needs the numbers of heads")
        key, value = (ops.repeat(x, repeats=heads // shared, axis=2) for x in (key, value))
    scores = swapped(query, 1, 2) @ ops.permute_dims(key, axes=(0, 2, 3, 1))
    scores = (
        scores / ops.sqrt(count(query, (3,), query.ty.dtype)) if scale is None else scores * scale
    )
    scores = scores + as_dtype_of(bias[0], scores) if bias else scores
    if causal_mask is not None:
        gap = sizes.apply("max", columns - rows, rows - columns)
        offset = gap if causal_mask == "BottomRight" else 0
        now = ops.expand_dims(ops.arange(offset, offset + rows, 1, dtype="int64"), axis=[1])
        age = now - ops.arange(0, columns, 1, dtype="int64")
        seen = ops.logical_and(age >= 0, age < window_size) if window_size else age >= 0
        scores = ops.where(seen, scores, scalar(-math.inf, scores))
    return swapped(nn.softmax(scores) @ swapped(value, 1, 2), 1, 2)


def _pool2d(backward: Op, g: Any, y: Any, x: Any, **attrs: Any) -> Any:
    return (backward(g, x, **attrs),)


@gradient(ops.grad.avg_pool2d_backward)
def _avg_pool2d_backward(g: Any, y: Any, seed: Any, x: Any, **attrs: Any) -> Any:
    return summed_to(nn.avg_pool2d(g, **attrs), seed), None


def _pool_by_axis(pool2d: Op, x: Any, *, layout: str, out_layout: Any, **attrs: Any) -> Any:
    """Pooling is separable, so each axis in turn is pooled as the height of an image."""
    ndim = len(attrs["pool_size"])
    x = relaid(x, layout, plain := channels_first(ndim))
    for i in range(ndim):
        before, (size, *after) = dims(x)[: 2 + i], dims(x)[2 + i :]
        window = {name: (attrs[name][i], 1) for name in ("pool_size", "strides", "dilation")}
        window["padding"] = (attrs["padding"][i], 0, attrs["padding"][ndim + i], 0)  # type: ignore[assignment]
        image = ops.reshape(x, (1, sizes.product(before), size, sizes.product(after)))
        pooled = pool2d(image, **attrs | window)
        x = ops.reshape(pooled, (*before, dims(pooled)[2], *after))
    return relaid(x, plain, out_layout or layout)


for _kind in ("max", "avg"):
    _pools = [get_op(f"nn.{_kind}_pool{ndim}d") for ndim in (1, 2, 3)]
    gradient(_pools[1])(partial(_pool2d, get_op(f"grad.{_kind}_pool2d_backward")))
    composite(*_pools[::2])(partial(_pool_by_axis, _pools[1]))


def _mixed(x: Any, layout: str, out_layout: str, target: Any, resample: Any) -> Any:
    """What an operator that is linear along each spatial axis computes, as matrix products.

    An axis's matrix is what `resample(image, size)` makes of the unit vectors.
    """
    x = relaid(x, layout, plain := channels_first(len(target)))
    for axis, new in enumerate(target, 2):
        old = dims(x, 2)[axis - 2]
        require(type(old) is type(new) is int, "it needs static spatial sizes")
        units = np.repeat(np.eye(old)[None, :, :, None], 2, 3)
        matrix = const(resample(units, (new, 2))[0, :, :, 0], x.ty.dtype)
        x = swapped(swapped(x, axis, -1) @ matrix, axis, -1)
    return relaid(x, plain, out_layout)


@composite(nn.adaptive_avg_pool1d, nn.adaptive_avg_pool2d, nn.adaptive_avg_pool3d)
def _adaptive_pool(x: Any, *, output_size: Any, layout: str, out_layout: str | None) -> Any:
    if output_size is None or set(output_size) == {1}:
        space = [i for i, letter in enumerate(layout) if letter in "DHW"]
        x = ops.mean(x, axis=space, keepdims=True) if output_size else x
        return relaid(x, layout, out_layout or layout)
    pool: Any = partial(nn.adaptive_avg_pool2d.compute, layout="NCHW", out_layout=None)  # type: ignore[arg-type, misc]
    return _mixed(x, layout, out_layout or layout, output_size, lambda a, n: pool(a, output_size=n))


@composite(ops.image.resize2d)
def _resize(x: Any, size: Any, *, layout: str, out_dtype: Any, **attrs: Any) -> Any:
    mode, target = attrs["coordinate_transformation_mode"], getattr(size.ty, "values", None)
    require(mode != "tf_crop_and_resize", f"it has none in the mode {mode!r}")
    require(target, "it needs static spatial sizes")
    resize: Any = partial(ops.image.resize2d.compute, layout="NCHW", out_dtype=None, **attrs)  # type: ignore[arg-type, misc]
    return ops.astype(_mixed(x, layout, layout, target, resize), dtype=out_dtype or x.ty.dtype)

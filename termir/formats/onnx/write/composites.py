"""Operators that ONNX lacks, as expressions of others."""

from __future__ import annotations

from typing import Any

import numpy as np

from termir import ops
from termir.ir import ShapeExpr, Tuple, const, dtypes, sizes
from termir.ops import nn
from termir.ops.common import positive_axes

from .common import cast, need, rank_of
from .common import size_of as _size


def _along(parameter: Any, axes: Any, x: Any) -> Any:
    """A parameter with one axis for each of `axes`, shaped to broadcast against `x`."""
    axes = positive_axes(axes, rank_of(x))
    order = sorted(range(len(axes)), key=axes.__getitem__)
    parameter = parameter if order == sorted(order) else ops.permute_dims(parameter, axes=order)
    return ops.expand_dims(parameter, axis=[i for i in range(x.ty.ndim) if i not in axes])


def _affine(x: Any, gamma: Any, beta: Any, axes: Any, center: bool, scale: bool) -> Any:
    x = x * _along(gamma, axes, x) if scale else x
    return x + _along(beta, axes, x) if center else x


def _standardized(x: Any, axes: Any, epsilon: float) -> Any:
    centered = x - ops.mean(x, axis=axes, keepdims=True)
    return centered / ops.sqrt(ops.mean(centered * centered, axis=axes, keepdims=True) + epsilon)


def _widened(function: Any) -> Any:
    """Statistics of narrow floats are computed in float32, as our meanings do."""

    def run(*args: Any, **attrs: Any) -> Any:
        dtype = args[0].ty.dtype
        need(dtypes.is_float(dtype), "for floats")
        wide = "float64" if dtype == "float64" else "float32"
        return cast(function(*[cast(x, wide) for x in args], **attrs), dtype)

    return run


@_widened
def _layer_norm(x: Any, gamma: Any, beta: Any, *, axes: Any, epsilon: float, **flags: bool) -> Any:
    return _affine(_standardized(x, axes, epsilon), gamma, beta, axes, **flags)


@_widened
def _rms_norm(x: Any, weight: Any, *, axes: Any, epsilon: float) -> Any:
    root = ops.sqrt(ops.mean(x * x, axis=axes, keepdims=True) + epsilon)
    return x / root * _along(weight, axes, x)


@_widened
def _group_norm(
    x: Any, gamma: Any, beta: Any, *, channel_axis: int, axes: Any, **attrs: Any
) -> Any:
    at, epsilon = channel_axis % rank_of(x), attrs.pop("epsilon")
    if (groups := attrs.pop("num_groups", None)) is None:
        return _affine(_standardized(x, axes, epsilon), gamma, beta, [at], **attrs)
    shape = x.ty.shape
    need(None not in shape, "for a known shape")
    parts = ops.reshape(x, ShapeExpr((*shape[:at], groups, shape[at] // groups, *shape[at + 1 :])))
    over = [at + 1, *[axis + (axis > at) for axis in positive_axes(axes, len(shape))]]
    whole = ops.reshape(_standardized(parts, over, epsilon), ShapeExpr(shape))
    return _affine(whole, gamma, beta, [at], **attrs)


@_widened
def _attention(query: Any, key: Any, value: Any, *bias: Any, scale: Any, **mask: Any) -> Any:
    heads, shared = query.ty.shape[2], key.ty.shape[2]
    if not sizes.equal(heads, shared):
        need(type(heads) is type(shared) is int, "for known numbers of heads")
        groups = const(np.arange(heads) // (heads // shared), "int64")
        key, value = (ops.take(x, groups, axis=2) for x in (key, value))
    scores = ops.permute_dims(query, axes=[0, 2, 1, 3]) @ ops.permute_dims(key, axes=[0, 2, 3, 1])
    depth = cast(_size(query, 3), query.ty.dtype)
    scores = sum(bias, scores / ops.sqrt(depth) if scale is None else scores * scale)
    if mask["causal_mask"] is not None:
        counts, (zero, one) = (_size(query, 1), _size(key, 1)), (const(i, "int64") for i in (0, 1))
        rows, columns = (ops.onnx.range(zero, count, one) for count in counts)
        offset = ops.abs(counts[1] - counts[0]) if mask["causal_mask"] == "BottomRight" else zero
        age = ops.expand_dims(rows + offset, axis=1) - columns
        seen = ops.logical_and(age >= 0, age < (mask["window_size"] or 2**62))
        scores = ops.where(seen, scores, -np.inf)
    result = nn.softmax(scores) @ ops.permute_dims(value, axes=[0, 2, 1, 3])
    return ops.permute_dims(result, axes=[0, 2, 1, 3])


@_widened
def _cross_entropy(x: Any, labels: Any) -> Any:
    total = -ops.sum(x * labels)
    return total / cast(_size(x, 0), x.ty.dtype) if rank_of(x) > 1 else total


def _batch_norm(x, gamma, beta, *moving, axis, epsilon, **attrs):
    flags = attrs["center"], attrs["scale"]
    if attrs["training"]:
        others, momentum = (
            [i for i in range(rank_of(x)) if i != axis % x.ty.ndim],
            attrs["momentum"],
        )
        batch = ops.mean(x, axis=others), ops.variance(x, axis=others)
        moved = [(1 - momentum) * old + momentum * new for old, new in zip(moving, batch)]
        return Tuple(
            (_affine(_standardized(x, others, epsilon), gamma, beta, [axis], *flags), *moved)
        )
    mean, variance = (_along(part, [axis], x) for part in moving)
    return Tuple(
        (_affine((x - mean) / ops.sqrt(variance + epsilon), gamma, beta, [axis], *flags), *moving)
    )


for _op, _expansion in {
    nn.silu: lambda x: x * ops.sigmoid(x),
    nn.softplus: lambda x, beta, threshold: ops.where(
        x * beta > threshold, x, ops.log(1 + ops.exp(x * beta)) / beta
    ),
    nn.attention: _attention,
    nn.attention_bias: _attention,
    nn.cross_entropy_with_logits: _cross_entropy,
    nn.rms_norm: _rms_norm,
    nn.group_norm: _group_norm,
    nn.instance_norm: _group_norm,
    nn.layer_norm: _layer_norm,
    nn.batch_norm: _batch_norm,
    ops.ewise_fma: lambda a, b, c: a * b + c,
    ops.std: _widened(lambda x, **attrs: ops.sqrt(ops.variance(x, **attrs))),
    ops.variance: _widened(
        lambda x, axis, keepdims: ops.mean(
            ops.square(x - ops.mean(x, axis=axis, keepdims=True)), axis=axis, keepdims=keepdims
        )
    ),
}.items():
    _op.expansion = _op.expansion or _expansion

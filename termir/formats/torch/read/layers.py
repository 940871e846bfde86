"""Readers of products, convolutions, pools, norms and attention."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from termir import ops
from termir.ir import Expr, Op, Size, TupleType, Type, const, dtypes, get_op
from termir.ops.common import static
from termir.ops.manipulate import aligned, permuted, reshaped, swapped
from termir.ops.operands import dtype_of, need, rank, shape_in
from termir.ops.unary import as_dtype

from .common import Fields, Operand, need_floats, reads, size, table, tensor, wide

Sizes = Sequence[Size]


@reads("linear")
def _(ty: Type, x: Expr, weight: Expr, bias: Expr | None) -> Expr:
    product = x @ permuted(weight, range(rank(weight))[::-1])
    return product if bias is None else product + bias


@reads("addmm baddbmm")
def _(ty: Type, bias: Expr, a: Expr, b: Expr, beta: Operand, alpha: Operand) -> Expr:
    """With a `beta` of 0 the bias is not read, so its NaNs do not spread."""
    product = a @ b if alpha == 1 else (a @ b) * tensor(alpha, ty.dtype)
    if beta == 0:
        return product
    return product + (bias if beta == 1 else bias * tensor(beta, ty.dtype))


def _each(amounts: Sizes, count: int) -> list[int]:
    """One amount may stand for all axes."""
    return [static(amount) for amount in amounts] * (count // len(amounts))


def _batched(count: int, x: Expr, layer: Callable[[Expr], Expr]) -> Expr:
    """Apply a layer over `count` spatial axes to data that may lack a batch axis."""
    return layer(x) if rank(x) == count + 2 else ops.squeeze(layer(ops.expand_dims(x, 0)), 0)


@reads("convolution")
def _convolution(
    ty: Type,
    x: Expr,
    weight: Expr,
    bias: Expr | None,
    strides: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: Size,
) -> Expr:
    need_floats(ty)
    count = rank(weight) - 2
    op = get_op(f"nn.conv{count}d{'_transpose' if transposed else ''}")
    attrs = {"strides": strides, "dilation": dilation, "output_padding": extra}
    given = {name: _each(attrs[name], count) for name in attrs if name in op.attributes}

    def layer(x: Expr) -> Expr:
        y: Expr = op(
            x, weight, padding=_each(padding, count) * 2, groups=static(groups), attrs=given
        )
        return y if bias is None else y + aligned(bias, (1,), y)

    return _batched(count, x, layer)


def _window(count: int, kernel: Sizes, strides: Sizes, padding: Sizes) -> dict[str, list[int]]:
    return {
        "pool_size": _each(kernel, count),
        "strides": _each(strides or kernel, count),
        "padding": _each(padding, count) * 2,
    }


def _max_pool(
    count: int, ty: Type, x: Expr, k: Sizes, step: Sizes, pad: Sizes, dilation: Sizes, ceil: bool
) -> Expr | Fields:
    need_floats(x.ty)
    window = _window(count, k, step, pad) | {"dilation": _each(dilation, count)}
    y = _batched(count, x, partial(get_op(f"nn.max_pool{count}d"), ceil_mode=ceil, attrs=window))
    return [y, None] if isinstance(ty, TupleType) else y


def _average_pool(
    count: int,
    ty: Type,
    x: Expr,
    kernel: Sizes,
    strides: Sizes,
    padding: Sizes,
    ceil: bool,
    counts_padding: bool,
    divisor: int | None = None,
) -> Expr:
    need_floats(ty)
    need(divisor is None, "there is no counterpart of divisor_override")
    op, window = get_op(f"nn.avg_pool{count}d"), _window(count, kernel, strides, padding)
    pool = partial(op, ceil_mode=ceil, count_include_pad=counts_padding, attrs=window)
    return _batched(count, x, pool)


def _adaptive_pool(count: int, ty: Type, x: Expr, cells: Sizes) -> Expr:
    op = get_op(f"nn.adaptive_avg_pool{count}d")
    return _batched(count, x, partial(op, output_size=_each(cells, count)))


def _resized(ty: Type, x: Expr, scales: Sequence[float] | None, **how: str) -> Expr:
    """PyTorch samples by the scales where it is given them, and we by the sizes."""
    need_floats(ty)
    old, new = (list(map(static, shape_in(t)[2:])) for t in (x.ty, ty))
    need(not scales or [a * s for a, s in zip(old, scales)] == new, "it needs exact scales")
    for a, b in zip(old, new) if how["method"] == "nearest_neighbor" else ():
        rounded = np.arange(b, dtype="float32") * np.float32(a / b)
        need((np.floor(rounded) == np.arange(b) * a // b).all(), "PyTorch picks other pixels")
    return ops.image.resize2d(x, new, attrs=how)


@reads("upsample_nearest2d.vec")
def _(ty: Type, x: Expr, cells: Sizes | None, scales: Sequence[float] | None) -> Expr:
    how = {"coordinate_transformation_mode": "asymmetric", "rounding_method": "floor"}
    return _resized(ty, x, scales, method="nearest_neighbor", **how)


@reads("upsample_bilinear2d.vec")
def _(
    ty: Type, x: Expr, cells: Sizes | None, corners: bool, scales: Sequence[float] | None
) -> Expr:
    mode = "align_corners" if corners else "half_pixel"
    return _resized(ty, x, scales, method="linear", coordinate_transformation_mode=mode)


# Norms


def _affine(x: Expr, shape: Sizes, weight: Expr | None, bias: Expr | None) -> tuple[Expr, Expr]:
    gamma = ops.ones(shape, dtype=dtype_of(x)) if weight is None else weight
    return gamma, ops.zeros(shape, dtype=dtype_of(x)) if bias is None else bias


def _statistics(ty: TupleType, x: Expr, axes: Sequence[int], epsilon: float) -> Fields:
    """The mean and the reciprocal deviation, which a norm gives for its gradient."""
    x = as_dtype(x, wide(x.ty.dtype))
    found = ops.mean(x, axes), ops.rsqrt(ops.variance(x, axes) + epsilon)
    return [as_dtype(reshaped(y, shape_in(t)), t.dtype) for y, t in zip(found, ty.fields[1:])]


@reads("layer_norm native_layer_norm")
def _(
    ty: Type, x: Expr, shape: Sizes, weight: Expr | None, bias: Expr | None, eps: float, *_: bool
) -> Expr | Fields:
    axes = range(-len(shape), 0)
    y = ops.nn.layer_norm(x, *_affine(x, shape, weight, bias), axes, eps)
    return [y, *_statistics(ty, x, axes, eps)] if isinstance(ty, TupleType) else y


@reads("rms_norm")
def _(ty: Type, x: Expr, shape: Sizes, weight: Expr | None, epsilon: float | None) -> Expr:
    epsilon = (
        float(np.finfo("float64" if ty.dtype == "float64" else "float32").eps)
        if epsilon is None
        else epsilon
    )
    return ops.nn.rms_norm(x, _affine(x, shape, weight, None)[0], range(-len(shape), 0), epsilon)


@reads("group_norm")
def _group_norm(
    ty: Type, x: Expr, groups: int, weight: Expr | None, bias: Expr | None, eps: float, *_: bool
) -> Expr:
    affine = _affine(x, [size(x, 1)], weight, bias)
    return ops.nn.group_norm(x, *affine, groups, 1, range(2, rank(x)), eps)


@reads("native_group_norm")
def _(ty: TupleType, x: Expr, weight: Expr | None, bias: Expr | None, *rest: int) -> Fields:
    *_, groups, epsilon = rest
    grouped = ops.reshape(x, (0, groups, -1))
    y = _group_norm(ty, x, groups, weight, bias, epsilon)
    return [y, *_statistics(ty, grouped, [2], epsilon)]


@reads("_native_batch_norm_legit_no_training")
def _(
    ty: TupleType,
    x: Expr,
    weight: Expr | None,
    bias: Expr | None,
    mean: Expr,
    variance: Expr,
    momentum: float,
    epsilon: float,
) -> Fields:
    operands = x, *_affine(x, [size(x, 1)], weight, bias), mean, variance
    return [ops.nn.batch_norm(*operands, axis=1, epsilon=epsilon, training=False)[0], None, None]


@reads("_native_batch_norm_legit.no_stats")
def _(ty: TupleType, x: Expr, weight: Expr | None, bias: Expr | None, *rest: float) -> Fields:
    training, _, epsilon = rest
    need(training, "it has no statistics to use")
    axes, affine = [0, *range(2, rank(x))], _affine(x, [size(x, 1)], weight, bias)
    return [ops.nn.instance_norm(x, *affine, 1, axes, epsilon), *_statistics(ty, x, axes, epsilon)]


# Attention


def unattended(bias: Expr) -> Expr:
    """Whether each query is masked from every key. PyTorch gives it 0, where a softmax has NaN."""
    return ops.equal(ops.max(bias, rank(bias) - 1, True), -math.inf)


@reads("scaled_dot_product_attention")
def _attention(
    ty: Type,
    query: Expr,
    key: Expr,
    value: Expr,
    mask: Expr | None,
    dropout: float,
    causal: bool,
    scale: float | None,
    grouped: bool = True,
) -> Expr:
    need(not dropout and (mask is None or not causal), "it is random, or masked twice")
    if rank(query) == rank(key) == rank(value) == 3 and (mask is None or rank(mask) < 3):
        query, key, value = (ops.expand_dims(x, 0) for x in (query, key, value))
    need(rank(query) == rank(key) == rank(value) == 4, "it needs a batch and heads")
    if mask is not None and not dtypes.is_float(mask.ty.dtype):
        mask = ops.where(mask, const(0, ty.dtype), const(-math.inf, ty.dtype))
    q, k, v = (swapped(x, 1, 2) for x in (query, key, value))
    y: Expr = ops.nn.attention(
        q, k, v, mask, scale=scale, causal_mask="TopLeft" if causal else None
    )
    y = swapped(y, 1, 2) if mask is None else ops.where(unattended(mask), 0, swapped(y, 1, 2))
    return y if len(shape_in(ty)) == 4 else ops.squeeze(y, 0)


@reads("_scaled_dot_product_flash_attention_for_cpu")
def _(
    ty: TupleType,
    query: Expr,
    key: Expr,
    value: Expr,
    dropout: float,
    causal: bool,
    mask: Expr | None,
    scale: float | None,
) -> Fields:
    return [_attention(ty.fields[0], query, key, value, mask, dropout, causal, scale), None]


def _softmax(op: Op, ty: Type, x: Expr, dim: int, *_: object) -> Expr:
    return op(as_dtype(x, ty.dtype), dim)


table(
    {
        "mm bmm matmul mv dot": lambda ty, a, b: a @ b,
        "_softmax softmax.int": partial(_softmax, ops.nn.softmax),
        "_log_softmax log_softmax.int": partial(_softmax, ops.nn.log_softmax),
        "conv1d conv2d conv3d": lambda ty, x, w, b, strides, pad, dilation, groups: _convolution(
            ty, x, w, b, strides, pad, dilation, False, [0], groups
        ),
        "max_pool1d": partial(_max_pool, 1),
        "max_pool2d max_pool2d_with_indices": partial(_max_pool, 2),
        "max_pool3d max_pool3d_with_indices": partial(_max_pool, 3),
        **{f"avg_pool{count}d": partial(_average_pool, count) for count in (1, 2, 3)},
        "adaptive_avg_pool1d": partial(_adaptive_pool, 1),
        "adaptive_avg_pool2d _adaptive_avg_pool2d": partial(_adaptive_pool, 2),
        "adaptive_avg_pool3d _adaptive_avg_pool3d": partial(_adaptive_pool, 3),
    }
)

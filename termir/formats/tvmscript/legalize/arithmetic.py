"""Dtypes and attributes that TVM's kernels lack or get wrong."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from termir import ops
from termir.eval import evaluate
from termir.ir import (
    Call,
    Expr,
    Op,
    PrimValue,
    ShapeExpr,
    TensorType,
    Tuple,
    TupleType,
    const,
    dtypes,
    sizes,
)
from termir.ops.nn.layout import relaid
from termir.ops.unary import as_dtype

from .building import dtype, fields, reshaped, shape, spread, with_attrs, zeros
from .table import rewrite

_AVERAGES = (
    *(ops.mean, ops.nn.avg_pool1d, ops.nn.avg_pool2d, ops.nn.avg_pool3d),
    *(ops.nn.adaptive_avg_pool1d, ops.nn.adaptive_avg_pool2d, ops.nn.adaptive_avg_pool3d),
)
_NOT_ON_BOOLEANS = (
    *(ops.add, ops.subtract, ops.multiply, ops.divide, ops.floor_divide, ops.mod, ops.floor_mod),
    *(ops.equal, ops.not_equal, ops.less, ops.less_equal, ops.greater, ops.greater_equal),
    *(ops.maximum, ops.minimum, ops.abs, ops.negative, ops.sign, ops.square, ops.nn.relu),
    *(ops.isnan, ops.isinf, ops.isfinite, ops.sum, ops.prod, ops.max, ops.min),
    ops.outer,
)
_NARROW = ("bool", "int8", "int16", "uint8", "uint16", "uint32")


def computed_in(wide: str, call: Call) -> Expr:
    """The call on operands that are converted to this dtype, and its results converted back."""
    given = dtype(call.args[0])
    converts = [type(x.ty) is TensorType and x.ty.dtype == given for x in call.args]
    result = with_attrs(call, *[as_dtype(x, wide) if c else x for x, c in zip(call.args, converts)])
    if type(call.ty) is TupleType:
        return Tuple(tuple(as_dtype(result[i], dtype(call[i])) for i in range(len(call.ty.fields))))
    return as_dtype(result, dtype(call))


@rewrite(*_NOT_ON_BOOLEANS, foreign_only=True)
def arithmetic_on_booleans(call: Call) -> Expr | None:
    return computed_in("int32", call) if dtype(call.args[0]) == "bool" else None


@rewrite(ops.logical_and, ops.logical_or, ops.logical_not, foreign_only=True)
@rewrite(ops.logical_xor)
def logic_on_numbers(call: Call) -> Expr | None:
    """TVM refuses it, but for `logical_xor`, which it takes bit by bit."""
    return None if dtype(call) == "bool" else computed_in("bool", call)


@rewrite(*_AVERAGES, ops.grad.avg_pool2d_backward, ops.nn.nll_loss)
def average_of_integers(call: Call) -> Expr | None:
    """TVM sums in the operand's dtype, and returns int64 whatever the type of the call says."""
    return computed_in("int64", call) if dtype(call) in (*_NARROW, "int32") else None


@rewrite(ops.variance, ops.std, ops.image.affine_grid, ops.image.grid_sample)
def fractions_of_integers(call: Call) -> Expr | None:
    """TVM truncates each step, and not just the result."""
    if dtypes.is_float(dtype(call)):
        return None
    truncates = dtype(call) == "bool" and call.op in (ops.variance, ops.std)
    return computed_in("int32" if truncates else "float64", call)


@rewrite(ops.sort, ops.argsort, ops.topk, ops.median, foreign_only=True)
@rewrite(ops.argmax, ops.argmin, ops.grad.max_pool2d_backward)
def order_of_narrow_integers(call: Call) -> Expr | None:
    """TVM cannot sort them, and finds -1 where all are at the limit of their dtype."""
    return computed_in("int64", call) if dtype(call.args[0]) in _NARROW else None


@rewrite(ops.negative, ops.sign, foreign_only=True)
def sign_of_unsigned(call: Call) -> Expr | None:
    (x,) = call.args
    if not dtype(x).startswith("uint"):
        return None
    zero = const(0, dtype(x))
    return zero - x if call.op is ops.negative else as_dtype(x > zero, dtype(x))


@rewrite(ops.clip, foreign_only=True)
def bounds_beyond_the_dtype(call: Call) -> Expr | None:
    x, *bounds = call.args
    numbers = [b.value for b in bounds if type(b) is PrimValue and isinstance(b.value, int | float)]
    if dtypes.to_numpy(dtype(x)).kind not in "iu" or len(numbers) != 2:
        return None
    limits = np.iinfo(dtype(x))
    clamped = [min(max(number, limits.min), limits.max) for number in numbers]
    return None if clamped == numbers else ops.clip(x, *map(int, clamped))


@rewrite(ops.argmax, ops.argmin, foreign_only=True)
def search_of_a_scalar(call: Call) -> Expr | None:
    return None if shape(call.args[0]) else const(0, "int64")


@rewrite(ops.collapse_sum_to, ops.collapse_sum_like, ops.matmul, ops.einsum)
def sum_of_nothing(call: Call) -> Expr | None:
    """TVM leaves the result of an empty sum uninitialised."""
    first = call.args[0]
    is_empty = any(0 in shape(x) for x in (first.fields if type(first) is Tuple else [first]))
    return zeros(call) if is_empty else None


@rewrite(ops.max, ops.min, ops.mean, ops.variance, ops.std)
def statistic_of_nothing(call: Call) -> Expr | None:
    (x,) = call.args
    if 0 not in shape(x):
        return None
    neutral = evaluate(call.op(const(np.empty(0, dtypes.to_numpy(dtype(x))))))
    return ops.full(ShapeExpr(shape(call)), const(neutral))


@rewrite(ops.eye_like)
def eye_of_another_dtype(call: Call) -> Expr | None:
    """TVM ignores the dtype."""
    x, k = call.args
    return None if dtype(call) == dtype(x) else as_dtype(ops.eye_like(x, k), dtype(call))


@rewrite(ops.nn.layer_norm, ops.nn.group_norm, ops.nn.instance_norm)
def norm_without_parameters(call: Call) -> Expr:
    """TVM ignores `center` and `scale`. Adding -0.0 changes no number."""
    x, gamma, beta = call.args
    gamma = gamma if call.attrs["scale"] else ops.ones_like(gamma)
    beta = beta if call.attrs["center"] else ops.full_like(beta, const(-0.0, dtype(x)))
    return with_attrs(call, x, gamma, beta, center=True, scale=True)


@rewrite(ops.nn.layer_norm, ops.nn.rms_norm)
def norm_over_unsorted_axes(call: Call) -> Expr | None:
    """TVM sorts the axes, but not those of the parameters."""
    x, *parameters = call.args
    axes = [axis % len(shape(x)) for axis in call.attrs["axes"]]
    if axes == sorted(axes):
        return None
    order = [axes.index(axis) for axis in sorted(axes)]
    permuted = [ops.permute_dims(parameter, axes=order) for parameter in parameters]
    return with_attrs(call, x, *permuted, axes=sorted(axes))


def in_plain_layout(call: Call) -> Expr:
    """The same convolution on NCHW and OIHW, or their like."""
    (x, w), data, kernel = call.args, call.attrs["data_layout"], call.attrs["kernel_layout"]
    out = call.attrs["out_layout"] or data
    plain, filters = call.op.defaults["data_layout"], call.op.defaults["kernel_layout"]
    x, w = relaid(x, data, plain), relaid(w, kernel, filters)
    result = with_attrs(call, x, w, data_layout=plain, kernel_layout=filters, out_layout=plain)
    return relaid(result, plain, out)


@rewrite(ops.nn.conv2d, ops.nn.conv3d)
def convolution_on_swapped_axes(call: Call) -> Expr | None:
    """TVM takes the spatial axes in the order in which they come, whatever their names."""
    names = [call.attrs["data_layout"], call.attrs["kernel_layout"]]
    orders = [[axis for axis in layout if axis in "DHW"] for layout in names]
    is_blocked = not "".join([*names, call.attrs["out_layout"] or ""]).isupper()
    is_swapped = any(order != sorted(order) for order in orders)
    return in_plain_layout(call) if is_swapped and not is_blocked else None


@rewrite(ops.grad.max_pool2d_backward, ops.grad.avg_pool2d_backward, foreign_only=True)
def broadcast_pool_gradient(call: Call) -> Expr:
    gradient, x = call.args
    pooled: Expr = ops.nn.avg_pool2d(x, attrs=call.attrs)
    return with_attrs(call, spread(gradient, shape(pooled)), x)


@rewrite(ops.image.resize2d, ops.image.resize3d)
def resize_to_another_dtype(call: Call) -> Expr | None:
    """TVM ignores `out_dtype`."""
    x, size = call.args
    if dtype(x) == dtype(call):
        return None
    wide = "float64" if "float64" in (dtype(x), dtype(call)) else "float32"
    return as_dtype(with_attrs(call, as_dtype(x, wide), size, out_dtype=None), dtype(call))


@rewrite(ops.nn.attention, ops.nn.attention_bias)
def uneven_attention(call: Call) -> Expr | None:
    """TVM takes keys to have as many heads as the queries, and to be no fewer under a mask."""
    (_, queries, heads, _), (_, keys, shared, _) = shape(call.args[0]), shape(call.args[1])
    overhangs = call.attrs["causal_mask"] == "BottomRight" and sizes.at_most(keys + 1, queries)
    return call.op.expand(call) if overhangs or sizes.differ(heads, shared) else None


@rewrite(ops.nn.attention, ops.nn.attention_bias, foreign_only=True)
def causal_attention(call: Call) -> Expr | None:
    """TVM masks with 0 before it takes the maximum, so a row of low scores comes to 0 / 0."""
    return call.op.expand(call) if call.attrs["causal_mask"] else None


_HAS_NO_KERNEL: dict[Op, Callable[[Call], bool]] = {
    ops.ewise_fma: lambda call: True,
    ops.meshgrid: lambda call: len(fields(call)) == 1,
    ops.nn.prelu: lambda call: call.ty.is_open,
    ops.nn.rms_norm: lambda call: len(shape(call)) == len(call.attrs["axes"]),
    **dict.fromkeys(
        (ops.nn.layer_norm, ops.nn.group_norm, ops.nn.instance_norm),
        lambda call: dtype(call) == "float64",
    ),
    **dict.fromkeys(
        (ops.nn.attention, ops.nn.attention_bias),
        lambda call: call.attrs["window_size"] is not None,
    ),
}


@rewrite(*_HAS_NO_KERNEL, foreign_only=True)
def expansion(call: Call) -> Expr | None:
    return call.op.expand(call) if _HAS_NO_KERNEL[call.op](call) else None


@rewrite(ops.wrap_param, foreign_only=True)
def wrap_param(call: Call) -> Expr:
    return as_dtype(call.args[0], dtype(call))


@rewrite(ops.nn.pixel_shuffle, foreign_only=True)
def pixel_shuffle(call: Call) -> Expr:
    (*batch, _, h, w), r = shape(call.args[0]), call.attrs["upscale_factor"]
    blocks = reshaped(call.args[0], (*batch, shape(call)[-3], r, r, h, w))
    at = len(batch)
    order = [*range(at + 1), at + 3, at + 1, at + 4, at + 2]
    return reshaped(ops.permute_dims(blocks, axes=order), shape(call))

"""The operators under `qnn.`, in the integer arithmetic to which TVM lowers them by default."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from termir import ops
from termir.formats.placeholders import with_shape
from termir.ir import Constant, Expr, Type, TypeCheckError, const
from termir.ops.common import Array, broadcast_type
from termir.ops.manipulate import aligned, reshaped
from termir.ops.operands import dtype_of, fields

from .table import EXPANSIONS, cast, expands, literal, rank, tensor, types, unchanged_type

_FRACTION_BITS = 31


def _along(values: Expr, axis: int, x: Expr) -> Expr:
    """A scale or a zero point, shaped to broadcast with `x`. It is a scalar or one a channel."""
    values = with_shape(values, (None,))  # TVM prints a scalar in the text
    if rank(values) == 0:
        return values
    return reshaped(values, ()) if values.ty.shape == (1,) else aligned(values, [axis], x)


def _centred(x: Expr, zero_point: Expr, axis: int = -1, dtype: str = "int32") -> Expr:
    if isinstance(zero_point, Constant) and not zero_point.data.any():
        return cast(x, dtype)
    return cast(x, dtype) - cast(_along(zero_point, axis, x), dtype)


def _saturated(x: Expr, dtype: str) -> Expr:
    if dtype == tensor(x).dtype:
        return x
    return cast(ops.clip(x, int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)), dtype)


@expands("qnn.quantize")
def _quantize(x: Expr, scale: Expr, zero_point: Expr, *, out_dtype: str, axis: int = -1) -> Expr:
    """Not our `quantize`, which rounds halves to even."""
    steps = EXPANSIONS["round"](x / _along(scale, axis, x))
    return _saturated(steps + cast(_along(zero_point, axis, x), "float32"), out_dtype)


@expands("qnn.dequantize")
def _dequantize(
    x: Expr, scale: Expr, zero_point: Expr, *, out_dtype: str = "float32", axis: int = -1
) -> Expr:
    real = ops.dequantize(x, scale, zero_point, axis=axis)
    if out_dtype == "float32":
        return real
    limit = float(np.finfo(out_dtype).max)
    return cast(ops.clip(real, -limit, limit), out_dtype)


# Rescaling


def _multiplied(x: Expr, factor: Expr, left: Expr, right: Expr, is_upward: bool = True) -> Expr:
    """`(x << left) * factor >> right`, rounded, where the int64 factor is a fraction of 2**31."""
    right += _FRACTION_BITS
    product = ops.left_shift(cast(x, "int64"), left) * factor
    half = ops.left_shift(const(1, "int64"), right - 1)
    if not is_upward:
        product -= cast(product < 0, "int64")
    return cast(ops.right_shift(product + half, right), "int32")


def _scaled(x: Expr, ratio: Array, axis: int = -1, is_upward: bool = True) -> Expr:
    fraction, exponent = np.frexp(ratio)
    factor = np.trunc(fraction * 2**_FRACTION_BITS + np.copysign(0.5, fraction))
    parts = (factor, np.maximum(exponent, 0), np.maximum(-exponent, 0))
    factors, left, right = (_along(const(np.int64(part)), axis, x) for part in parts)
    return _multiplied(x, factors, left, right, is_upward)


@expands("fixed_point_multiply")
def _fixed_point_multiply(x: Expr, *, multiplier: int, shift: int) -> Expr:
    factor, left, right = (const(n, "int64") for n in (multiplier, max(shift, 0), max(-shift, 0)))
    return _multiplied(x, factor, left, right)


@expands("fixed_point_multiply_per_axis")
def _fixed_point_multiply_per_axis(
    x: Expr,
    *vectors: Expr,
    axes: tuple[int, ...],
    is_lshift_required: bool = False,
    is_rshift_required: bool = False,
) -> Expr:
    factor, left, right = (aligned(cast(vector, "int64"), axes, x) for vector in vectors)
    return _multiplied(x, factor, left if is_lshift_required else const(0, "int64"), right)


@expands("qnn.requantize")
def _requantize(
    x: Expr,
    scale: Expr,
    zero_point: Expr,
    new_scale: Expr,
    new_zero_point: Expr,
    *,
    axis: int = -1,
    rounding: str = "None",
    compute_dtype: str = "None",
    out_dtype: str = "int8",
) -> Expr:
    ratio = literal(scale).astype(np.float64) / literal(new_scale).item()
    is_upward = rounding != "TONEAREST"
    if compute_dtype in ("float32", "float64"):
        factor = _along(const(ratio.astype(compute_dtype)), axis, x)
        real = _centred(x, zero_point, axis, compute_dtype) * factor
        real += cast(new_zero_point, compute_dtype)
        whole = ops.floor(real + 0.5) if is_upward else EXPANSIONS["round"](real)
        return _saturated(cast(whole, "int32"), out_dtype)
    steps = _centred(x, zero_point, axis)
    steps = steps if scale is new_scale else _scaled(steps, ratio, axis, is_upward)
    return _saturated(steps + cast(new_zero_point, "int32"), out_dtype)


def _rescaled(x: Expr, *scales: Expr, axis: int = -1, dtype: str = "int32") -> Expr:
    """From one scale and zero point to another."""
    if len(scales) != 4:
        raise TypeCheckError("expected two pairs of a scale and a zero point")
    if scales[:2] == scales[2:]:
        return cast(x, dtype)
    return _requantize(x, *scales, axis=axis, out_dtype=dtype)


@types("qnn.quantize", "qnn.requantize")
def _(x: Expr, *scales: Expr, out_dtype: str = "int8", **attrs: object) -> Type:
    return tensor(x).replace(dtype=out_dtype)


# Arithmetic. After the data come the scale and zero point of each operand, then of the result.


@expands("qnn.add", "qnn.subtract")
def _sum(
    name: str, a: Expr, b: Expr, *scales: Expr, lhs_axis: int = -1, rhs_axis: int = -1
) -> Expr:
    left = _rescaled(a, *scales[:2], *scales[4:], axis=lhs_axis)
    right = _rescaled(b, *scales[2:], axis=rhs_axis) - scales[-1]
    return _saturated(left + right if name == "qnn.add" else left - right, dtype_of(a))


@expands("qnn.mul")
def _multiply(a: Expr, b: Expr, *scales: Expr, lhs_axis: int = -1, rhs_axis: int = -1) -> Expr:
    scale_a, zero_a, scale_b, zero_b, *new = scales
    product = _centred(a, zero_a, lhs_axis) * _centred(b, zero_b, rhs_axis)
    scale = const(literal(scale_a) * literal(scale_b))
    return _rescaled(product, scale, const(0), *new, axis=lhs_axis, dtype=dtype_of(a))


@types("qnn.add", "qnn.subtract", "qnn.mul")
def _(a: Expr, b: Expr, *scales: Expr, **attrs: object) -> Type:
    return broadcast_type(tensor(a).dtype, tensor(a), tensor(b))


@expands("qnn.concatenate")
def _concatenate(xs: Expr, scales: Expr, zero_points: Expr, *new: Expr, axis: int = 0) -> Expr:
    parts = zip(fields(xs), fields(scales), fields(zero_points), strict=True)
    return ops.concat([_rescaled(x, *old, *new, dtype=dtype_of(x)) for x, *old in parts], axis)


types("qnn.concatenate")(lambda xs, *_, axis=0: ops.concat(xs, axis).ty)

_REAL_FUNCTIONS: dict[str, Callable[[Expr], Expr]] = {
    **{f"qnn.{op.name}": op for op in (ops.abs, ops.erf, ops.exp, ops.log, ops.rsqrt)},
    **{f"qnn.{op.name}": op for op in (ops.sigmoid, ops.sqrt, ops.tanh)},
    "qnn.hardswish": lambda x: x * ops.clip(x + 3, 0, 6) / 6,
}


@expands(*_REAL_FUNCTIONS)
def _through_floats(name: str, x: Expr, scale: Expr, zero_point: Expr, *new: Expr) -> Expr:
    real = _REAL_FUNCTIONS[name](_dequantize(x, scale, zero_point))
    return _quantize(real, *new, out_dtype=dtype_of(x))


@expands("qnn.leaky_relu")
def _leaky_relu(x: Expr, *scales: Expr, alpha: float = 0.25) -> Expr:
    """Older versions give no scale and zero point for the result."""
    scales = scales * 2 if len(scales) == 2 else scales
    steps = _rescaled(x, *scales)
    leaked = _scaled(steps, np.array(alpha)) + _scaled(scales[3], np.array(1 - alpha))
    return _saturated(ops.where(cast(x, "int32") < scales[1], leaked, steps), dtype_of(x))


@expands("qnn.softmax")
def _softmax(x: Expr, scale: Expr, zero_point: Expr, *new: Expr, axis: int = -1) -> Expr:
    """TVM's approximation by shifts: e**x is 2**(1.4375 x), which is linear between powers."""
    one = int(np.floor(1 / literal(scale).astype(np.float32).item() + 0.5))
    steps = _centred(x, zero_point)
    steps -= ops.max(steps, axis, keepdims=True)
    power = steps + ops.right_shift(steps, 1) - ops.right_shift(steps, 4)
    halvings = ops.clip(power / -one, 0, 20)
    mantissa = ops.right_shift(power + halvings * one, 1) + one
    exps = ops.left_shift(mantissa, ops.max(halvings, axis, keepdims=True) - halvings)
    shares = ops.right_shift(ops.divide(2**30, ops.sum(exps, axis, keepdims=True)) * exps, 23)
    return _rescaled(shares, const(2**-7), const(0), *new, dtype="int8")


@expands("qnn.avg_pool2d")
def _avg_pool(x: Expr, *scales: Expr, **attrs: object) -> Expr:
    return _saturated(EXPANSIONS["nn.avg_pool2d"](_rescaled(x, *scales), **attrs), dtype_of(x))


types("qnn.leaky_relu", "qnn.softmax", *_REAL_FUNCTIONS)(unchanged_type)


# Products. The operands are the data, the weights, their zero points, and scales that are not read.


@expands("qnn.conv2d", "qnn.conv2d_transpose")
def _convolution(
    name: str, x: Expr, weight: Expr, zero_x: Expr, zero_weight: Expr, *_: Expr, **attrs: object
) -> Expr:
    kernel = str(attrs.get("kernel_layout", "OIHW" if name == "qnn.conv2d" else "IOHW"))
    x = _centred(x, zero_x, str(attrs.get("data_layout", "NCHW")).index("C"))
    return EXPANSIONS[name[1:]](x, _centred(weight, zero_weight, kernel.index("O")), **attrs)


@expands("qnn.dense", "qnn.batch_matmul")
def _product(
    name: str, x: Expr, weight: Expr, zero_x: Expr, zero_weight: Expr, *_: Expr, **attrs: object
) -> Expr:
    return EXPANSIONS[name[1:]](_centred(x, zero_x), _centred(weight, zero_weight, -2), **attrs)

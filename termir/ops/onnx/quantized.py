"""The operators of dynamically quantised models. Each is its expansion."""

from __future__ import annotations

import math

from termir.ir import (
    Expr,
    Op,
    OpKind,
    TensorType,
    Tuple,
    TupleType,
    Type,
    operator,
)
from termir.ir import domains as dom

from .. import statistical
from ..binary import clip, equal, maximum, minimum, where
from ..common import Axes, require
from ..linear_algebra import matmul
from ..manipulate import aligned, expand_dims
from ..nn.conv import conv1d, conv2d, conv3d
from ..operands import rank
from ..quantization import quantize
from ..unary import as_dtype, round

_BYTES = dom.one_of("uint8", "int8")


def _check_bytes(*pairs: tuple[TensorType, TensorType | None]) -> None:
    for x, zero in pairs:
        require(x.dtype in (None, "int8", "uint8"), "the operands must be of int8 or uint8")
        require(zero is None or zero.dtype == x.dtype, "a zero point has its operand's dtype")


def _centred(x: Expr, zero: Expr | None) -> Expr:
    x = as_dtype(x, "int32")
    return x if zero is None else x - as_dtype(zero, "int32")


@operator("onnx.matmul_integer", kind=OpKind.CONTRACTION, generated=False)
def matmul_integer(
    a: TensorType, b: TensorType, a_zero: TensorType | None = None, b_zero: TensorType | None = None
) -> Type:
    """`(a - a_zero) @ (b - b_zero)` of bytes, in int32. A vector `a_zero` has one for each row."""
    _check_bytes((a, a_zero), (b, b_zero))
    return matmul.infer(a, b, out_dtype="int32")


@matmul_integer.def_expansion
def _(a: Expr, b: Expr, a_zero: Expr | None = None, b_zero: Expr | None = None) -> Expr:
    if a_zero is not None and rank(a_zero) == 1 < rank(a):
        a_zero = expand_dims(a_zero, axis=1)
    return _centred(a, a_zero) @ _centred(b, b_zero)


matmul_integer.flops = matmul.flops
matmul_integer.def_domains(
    a=dom.ranked(2, 3, _BYTES),
    b=lambda a: dom.TensorOf(dom.each(a.shape[-1], dom.SIZE), _BYTES),
    a_zero=lambda a: dom.like(a),
    b_zero=lambda b: dom.like(b) | dom.like(b, b.shape[-1]),
)


def _convolution(strides: Axes) -> Op:
    require(1 <= len(strides) <= 3, "expected one to three spatial axes")
    return (conv1d, conv2d, conv3d)[len(strides) - 1]


@operator("onnx.conv_integer", kind=OpKind.CONTRACTION, generated=False)
def conv_integer(
    x: TensorType,
    weight: TensorType,
    x_zero: TensorType | None = None,
    weight_zero: TensorType | None = None,
    *,
    strides: Axes = (1, 1),
    pads: Axes = (0, 0, 0, 0),
    dilations: Axes = (1, 1),
    group: int = 1,
) -> Type:
    """The convolution of `x - x_zero` by `weight - weight_zero`, of bytes, in int32."""
    _check_bytes((x, x_zero), (weight, weight_zero))
    wide = [each.replace(dtype="int32") for each in (x, weight)]
    return _convolution(strides).infer(
        *wide, strides=strides, padding=pads, dilation=dilations, groups=group
    )


@conv_integer.def_expansion
def _(
    x: Expr,
    weight: Expr,
    x_zero: Expr | None = None,
    weight_zero: Expr | None = None,
    *,
    strides: Axes,
    pads: Axes,
    dilations: Axes,
    group: int,
) -> Expr:
    if weight_zero is not None and rank(weight_zero) == 1:
        weight_zero = aligned(weight_zero, (0,), weight)
    operands = _centred(x, x_zero), _centred(weight, weight_zero)
    return _convolution(strides)(
        *operands, strides=strides, padding=pads, dilation=dilations, groups=group
    )


conv_integer.def_flops(lambda call, shapes, results: 2 * math.prod((*results[0], *shapes[1][1:])))
conv_integer.def_domains(
    x=dom.ranked(4, 4, _BYTES),
    weight=lambda x: dom.TensorOf(dom.each(dom.SIZE, x.shape[1], 1, dom.Ints(1, 2)), _BYTES),
    x_zero=lambda x: dom.like(x),
    weight_zero=lambda weight: dom.like(weight),
    **dict.fromkeys(("strides", "dilations"), dom.each(dom.POSITIVE, dom.POSITIVE)),
    pads=dom.each(*[dom.NATURAL] * 4),
    group=dom.one_of(1).rarely(dom.POSITIVE),
)


@operator("onnx.dynamic_quantize", generated=False)
def dynamic_quantize(x: TensorType) -> Type:
    """`x` in uint8, with the scale and the zero point that make 0 to 255 span it and 0."""
    require(x.dtype in (None, "float32"), "the operand must be of float32")
    return TupleType((x.replace(dtype="uint8"), TensorType((), "float32"), TensorType((), "uint8")))


@dynamic_quantize.def_expansion
def _(x: Expr) -> Expr:
    low, high = minimum(statistical.min(x), 0), maximum(statistical.max(x), 0)
    scale = where(equal(low, high), 1, (high - low) / 255)
    zero = as_dtype(round(clip(-low / scale, 0, 255)), "uint8")
    return Tuple((quantize(x, scale, zero, out_dtype="uint8"), scale, zero))


dynamic_quantize.def_domains(x=dom.TensorOf(dtype=dom.one_of("float32")))

"""Conversion between floats and their quantised form, by a scale and a zero point."""

from __future__ import annotations

from termir.ir import Expr, OpKind, TensorType, Type, dtypes, operator
from termir.ir import domains as dom

from .arrays import finite_limits
from .binary import clip
from .common import FLOATS, positive_axis, require, require_float, same_shape
from .manipulate import aligned, reshaped
from .operands import dtype_of, shape_in
from .placement import channelwise
from .unary import as_dtype, round

_STORED = (dom.one_of("int8", "uint8") | dom.INTEGER).rarely(dom.DTYPE)


def _converted(
    data: TensorType, scale: TensorType, zero_point: TensorType, axis: int, dtype: str
) -> Type:
    require_float(scale, "the scale")
    for name, part in (("scale", scale), ("zero point", zero_point)):
        if part.shape not in ((), (1,)) and data.shape is not None:
            channels = data.shape[positive_axis(axis, len(data.shape))]
            same_shape(part.shape, (channels,), f"the {name} and the axis")
    return data.replace(dtype=data.dtype and dtype)


def _per_channel(part: Expr, data: Expr, axis: int, dtype: str) -> Expr:
    part = reshaped(part, ()) if part.ty.shape == (1,) else part
    return as_dtype(part if part.ty.shape == () else aligned(part, (axis,), data), dtype)


@channelwise
@operator("quantize", kind=OpKind.BROADCAST)
def quantize(
    data: TensorType,
    scale: TensorType,
    zero_point: TensorType,
    *,
    axis: int = -1,
    out_dtype: str = "int8",
) -> Type:
    """`round(data / scale) + zero_point`, saturated. Both are scalars, or vectors along `axis`."""
    require_float(data, "the data")
    require(out_dtype is not None, "out_dtype must be given")
    return _converted(data, scale, zero_point, axis, out_dtype)


@quantize.def_expansion
def _(data: Expr, scale: Expr, zero_point: Expr, *, axis: int, out_dtype: str) -> Expr:
    """The shift and the limits are in float64, which holds every 32-bit integer."""
    whole, given = dtypes.is_integer(out_dtype), {dtype_of(data), dtype_of(scale)}
    least, greatest = finite_limits(dtypes.to_numpy(out_dtype))
    shared = dtype_of(data) if len(given) == 1 else "float64" if "float64" in given else "float32"
    scaled = as_dtype(data, shared) / _per_channel(scale, data, axis, shared)
    shift = _per_channel(zero_point, data, axis, "float64")
    shifted = as_dtype(round(scaled) if whole else scaled, "float64") + shift
    return as_dtype(clip(shifted, float(least), float(greatest)), out_dtype)


@channelwise
@operator("dequantize", kind=OpKind.BROADCAST)
def dequantize(
    data: TensorType,
    scale: TensorType,
    zero_point: TensorType,
    *,
    axis: int = -1,
    out_dtype: str = "float32",
) -> Type:
    """`(data - zero_point) * scale`. Both are scalars, or vectors along `axis`."""
    require(dtypes.is_float(out_dtype), "out_dtype must be a float")
    return _converted(data, scale, zero_point, axis, out_dtype)


@dequantize.def_expansion
def _(data: Expr, scale: Expr, zero_point: Expr, *, axis: int, out_dtype: str) -> Expr:
    centred = as_dtype(data, "float64") - _per_channel(zero_point, data, axis, "float64")
    wide = "float64" if out_dtype == "float64" else "float32"
    return as_dtype(as_dtype(centred, wide) * _per_channel(scale, data, axis, wide), out_dtype)


# Runtimes look for the quantised weights behind it, and some of those are no smaller as floats.
dequantize.def_foldable(lambda call: False)


def _per_channel_shapes(data: TensorType, axis: int) -> dom.Domain:
    return (
        dom.each() | dom.each(shape_in(data)[axis]) | dom.each(1)
        if data.ndim
        else dom.each() | dom.each(1)
    )


for _op in (quantize, dequantize):
    _op.def_domains(
        # With scalars the axis is not read.
        axis=lambda data: dom.axis(data.ndim or 1).rarely(dom.Ints()),
        scale=lambda data, axis: dom.TensorOf(
            _per_channel_shapes(data, axis), dom.one_of("float32") | dom.FLOAT
        ),
        zero_point=lambda data, axis: dom.TensorOf(_per_channel_shapes(data, axis), _STORED),
    )
quantize.def_domains(data=FLOATS, out_dtype=_STORED)
dequantize.def_domains(data=dom.TensorOf(dtype=_STORED), out_dtype=dom.FLOAT)

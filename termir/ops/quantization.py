"""Conversion between floats and their quantised form, by a scale and a zero point."""

from __future__ import annotations

from typing import Any

import numpy as np

from termir.ir import OpKind, TensorType, Type, dtypes, operator
from termir.ir.domains import DTYPE, FLOAT, INTEGER, Domain, TensorOf, each, one_of

from .common import (
    FLOATS,
    Array,
    along_axis,
    cast,
    positive_axis,
    require,
    require_float,
    same_shape,
    shape_in,
)

_STORED = (one_of("int8", "uint8") | INTEGER).rarely(DTYPE)


def _converted(
    data: TensorType, scale: TensorType, zero_point: TensorType, axis: int, dtype: str
) -> Type:
    require_float(scale, "the scale")
    for name, part in (("scale", scale), ("zero point", zero_point)):
        if part.shape not in ((), (1,)) and data.shape is not None:
            channels = data.shape[positive_axis(axis, len(data.shape))]
            same_shape(part.shape, (channels,), f"the {name} and the axis")
    return data.replace(dtype=data.dtype and dtype)


def _per_channel(part: Array, data: Array, axis: int) -> Array:
    return part.reshape(() if part.size == 1 else (-1,) + (1,) * len(data.shape[axis:][1:]))


@along_axis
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
    return _converted(data, scale, zero_point, axis, out_dtype)


@quantize.meaning
def _(data: Array, scale: Array, zero_point: Array, *, axis: int, out_dtype: str) -> Array:
    import ml_dtypes

    whole = dtypes.is_integer(out_dtype)
    limits: Any = (ml_dtypes.iinfo if whole else ml_dtypes.finfo)(dtypes.to_numpy(out_dtype))
    scaled = data / _per_channel(scale, data, axis)
    shifted = cast(np.rint(scaled) if whole else scaled, "float64") + _per_channel(
        zero_point, data, axis
    )
    return cast(np.clip(shifted, float(limits.min), float(limits.max)), out_dtype)


@along_axis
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


@dequantize.meaning
def _(data: Array, scale: Array, zero_point: Array, *, axis: int, out_dtype: str) -> Array:
    centred = cast(data, "float64") - _per_channel(zero_point, data, axis)
    wide = "float64" if out_dtype == "float64" else "float32"
    return cast(cast(centred, wide) * cast(_per_channel(scale, data, axis), wide), out_dtype)


def _per_channel_shapes(data: TensorType, axis: int) -> Domain:
    return each() | each(shape_in(data)[axis]) | each(1) if data.ndim else each() | each(1)


for _op in (quantize, dequantize):
    _op.def_domains(
        scale=lambda data, axis: TensorOf(
            _per_channel_shapes(data, axis), one_of("float32") | FLOAT
        ),
        zero_point=lambda data, axis: TensorOf(_per_channel_shapes(data, axis), _STORED),
    )
quantize.def_domains(data=FLOATS, out_dtype=_STORED)
dequantize.def_domains(data=TensorOf(dtype=_STORED), out_dtype=FLOAT)

"""Operators that only move elements."""

from __future__ import annotations

from math import prod
from typing import Literal

import numpy as np

from termir.ir import Call, OpKind, TensorType, Type, TypeCheckError, operator, sizes
from termir.ir import domains as dom
from termir.ir.interpretations import Shapes

from ..arrays import cast
from ..common import Array, require
from ..manipulate import reshaping
from ..placement import Order, Reordered, reordering
from .checks import check_groups, check_integers

_PAD_MODES: dict[str, Literal["reflect", "edge", "wrap"]] = {
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


@reshaping
@operator("nn.batch_flatten", kind=OpKind.INJECTIVE)
def batch_flatten(data: TensorType) -> Type:
    """Keep the first axis and join the others."""
    shape = (None, None) if data.shape is None else data.shape
    if len(shape) < 2:
        raise TypeCheckError("the data must have at least 2 axes")
    return TensorType((shape[0], sizes.product(shape[1:])), data.dtype)


batch_flatten.def_domains(data=dom.ranked(2))
batch_flatten.meaning(lambda x: x.reshape(len(x), prod(x.shape[1:])))


@operator("nn.pad", kind=OpKind.INJECTIVE)
def pad(
    data: TensorType,
    *,
    pad_width: tuple[int, ...],
    pad_mode: Literal["constant", "reflect", "replicate", "circular"] = "constant",
    pad_value: float = 0.0,
) -> Type:
    """`pad_width` has the amounts before and after each axis in turn; a negative one crops."""
    shape = (None,) * (len(pad_width) // 2) if data.shape is None else data.shape
    check_integers("pad_width", pad_width, 2 * len(shape))
    padded = tuple(map(sizes.total, zip(shape, pad_width[::2], pad_width[1::2])))
    if any(sizes.at_most(size, -1) for size in padded):
        raise TypeCheckError("pad_width crops more than there is")
    return TensorType(padded, data.dtype)


pad.def_domains(
    pad_width=lambda data: dom.Each([dom.one_of(0) | dom.Ints(0, 2) | dom.Ints()] * 2 * data.ndim)
)


@pad.def_layout
@reordering
def _(call: Call, order: Order) -> Reordered:
    widths = call.attrs["pad_width"]
    return {"pad_width": [widths[2 * axis + end] for axis in order for end in (0, 1)]}, order


@pad.def_scratch
def _(call: Call, operands: Shapes, results: Shapes) -> int:
    """It pads before it crops."""
    widths = [max(width, 0) for width in call.attrs["pad_width"]]
    return prod(map(sum, zip(operands[0], widths[::2], widths[1::2])))


@pad.meaning
def _(x: Array, *, pad_width: tuple[int, ...], pad_mode: str, pad_value: float) -> Array:
    if not pad_width:
        return x
    pairs = np.reshape(pad_width, (-1, 2))
    require((x.shape + pairs.sum(1) >= 0).all(), "pad_width crops more than there is")
    if pad_mode == "constant":
        x = np.pad(x, np.maximum(pairs, 0), constant_values=cast(pad_value, x.dtype.name))
    else:
        x = np.pad(x, np.maximum(pairs, 0), _PAD_MODES[pad_mode])
    return x[*[slice(start, n - end) for n, (start, end) in zip(x.shape, np.maximum(-pairs, 0))]]


@operator("nn.pixel_shuffle", kind=OpKind.INJECTIVE)
def pixel_shuffle(data: TensorType, *, upscale_factor: int) -> Type:
    """Spread channels over space: `(..., c * r * r, h, w)` becomes `(..., c, h * r, w * r)`."""
    check_integers("upscale_factor", (upscale_factor,), 1, 1)
    if data.shape is None:
        return TensorType(None, data.dtype)
    if len(data.shape) < 3:
        raise TypeCheckError("the data must have at least 3 axes")
    check_groups(data.shape[-3], upscale_factor**2)
    channels = sizes.apply("floordiv", data.shape[-3], upscale_factor**2)
    image = [sizes.apply("mul", size, upscale_factor) for size in data.shape[-2:]]
    return TensorType((*data.shape[:-3], channels, *image), data.dtype)


pixel_shuffle.def_domains(
    data=lambda upscale_factor: dom.TensorOf(
        dom.Either(
            [
                dom.each(*[dom.SIZE] * batch, upscale_factor**2, dom.SIZE, dom.SIZE)
                for batch in (1, 0, 2)
            ]
        )
    ).rarely(dom.ranked(3)),
    upscale_factor=dom.POSITIVE,
)


@pixel_shuffle.meaning
def _(x: Array, *, upscale_factor: int) -> Array:
    (*batch, c, h, w), r = x.shape, upscale_factor
    blocks = np.moveaxis(x.reshape(*batch, c // r**2, r, r, h, w), (-4, -3), (-3, -1))
    return blocks.reshape(*batch, c // r**2, h * r, w * r)

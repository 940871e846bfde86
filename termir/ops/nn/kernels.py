"""Pieces of meanings that several families share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from termir.ir import Call, Expr, Size, const
from termir.ir.interpretations import Shapes

from ..common import Array, static
from ..manipulate import swapped
from ..operands import dims, need
from .layout import channels_first, relaid


def along(values: Array, axes: Sequence[int], ndim: int) -> Array:
    """`values`, whose axes stand for `axes`, made to broadcast against `ndim` axes."""
    padded = values.reshape(values.shape + (1,) * (ndim - len(axes)))
    return np.moveaxis(padded, range(len(axes)), axes)


def resampling_size(call: Call, operands: Shapes, results: Shapes) -> int:
    """Axes are resampled in turn, so one may have grown before another has shrunk."""
    return prod(map(max, operands[0], results[0]))


def as_products(
    x: Expr, layout: str, out_layout: str, target: Sequence[Size], resample: Callable[..., Array]
) -> Expr:
    """What an operator that is linear along each spatial axis computes, as matrix products.

    An axis's matrix is what `resample(image, size)` makes of the unit vectors.
    """
    x = relaid(x, layout, plain := channels_first(len(target)))
    for axis, new in enumerate(target, 2):
        old = dims(x, 2)[axis - 2]
        need(type(old) is type(new) is int, "it needs static spatial sizes")
        units = np.repeat(np.eye(static(old))[None, :, :, None], 2, 3)
        matrix = const(resample(units, (new, 2))[0, :, :, 0], x.ty.dtype)
        x = swapped(swapped(x, axis, -1) @ matrix, axis, -1)
    return relaid(x, plain, out_layout)

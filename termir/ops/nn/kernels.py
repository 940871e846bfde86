"""Pieces of NumPy meanings that several families share."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from termir.ir import Call, dtypes
from termir.ir.interpretations import Shapes

from ..common import Array


def along(values: Array, axes: Sequence[int], ndim: int) -> Array:
    """`values`, whose axes stand for `axes`, made to broadcast against `ndim` axes."""
    padded = values.reshape(values.shape + (1,) * (ndim - len(axes)))
    return np.moveaxis(padded, range(len(axes)), axes)


def lowest(dtype: np.dtype[Any]) -> Any:
    """A value that changes no maximum."""
    if dtypes.is_float(dtype.name):
        return -np.inf
    return False if dtype.kind == "b" else np.iinfo(dtype).min


def resampling_size(call: Call, operands: Shapes, results: Shapes) -> int:
    """Axes are resampled in turn, so one may have grown before another has shrunk."""
    return prod(map(max, operands[0], results[0]))

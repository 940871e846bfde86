"""Pieces of NumPy meanings that several families share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from termir.ir import dtypes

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

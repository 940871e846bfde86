"""Pieces of NumPy meanings that several families share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from termir.ir import dtypes

from ..common import Array, cast, contiguous


def wide(x: Array, dtype: str | None = None) -> Array:
    """`x` ready to compute a result of `dtype`: contiguous, and in no float below float32."""
    x = cast(x, dtype)
    short = dtypes.is_float(x.dtype.name) and x.itemsize < 4
    return contiguous(cast(x, "float32" if short else None))


def widened(function: Callable[..., Any]) -> Callable[..., Array]:
    """`function` on `wide` operands, with its result rounded once to the first one's dtype."""

    def compute(*operands: Array, **attrs: Any) -> Array:
        return cast(function(*map(wide, operands), **attrs), operands[0].dtype.name)

    return compute


def along(values: Array, axes: Sequence[int], ndim: int) -> Array:
    """`values`, whose axes stand for `axes`, made to broadcast against `ndim` axes."""
    padded = values.reshape(values.shape + (1,) * (ndim - len(axes)))
    return np.moveaxis(padded, range(len(axes)), axes)


def lowest(dtype: np.dtype[Any]) -> Any:
    """A value that changes no maximum."""
    if dtypes.is_float(dtype.name):
        return -np.inf
    return False if dtype.kind == "b" else np.iinfo(dtype).min


def divide(total: Array, count: Any) -> Any:
    """The quotient in the dtype of `total`; an integer one is rounded toward zero."""
    count = np.asarray(count, total.dtype)
    if total.dtype.kind == "f":
        return total / count
    return (total - np.fmod(total, count)) // count

"""What the NumPy meanings of all families share."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from termir.ir import dtypes

from .common import Array


def contiguous(x: Array) -> Array:
    """NumPy's sums, products and vectorised functions round differently in other layouts."""
    return np.asarray(x, order="C")


def cast(x: ArrayLike, dtype: str | None) -> Array:
    """The array in a dtype of the language; None keeps its own."""
    array = np.asarray(x)
    if dtype == "uint32" and array.dtype.kind == "f":
        array = array.astype(np.int64)  # NumPy's result out of range depends on the position
    return array if dtype is None else array.astype(dtypes.to_numpy(dtype), copy=False)


def wide(x: Array, dtype: str | None = None) -> Array:
    """`x` ready to compute a result of `dtype`: contiguous, and in no float below float32."""
    x = x if dtype is None else cast(x, dtype)
    is_narrow = x.itemsize < 4 and dtypes.is_float(dtypes.from_numpy(x.dtype))
    return np.asarray(x, np.float32 if is_narrow else None, order="C")


def widened(function: Callable[..., Array]) -> Callable[..., Array]:
    """`function` on `wide` operands, with its result rounded once to the first one's dtype."""

    def compute(*operands: Array, **attrs: object) -> Array:
        return rounded(function(*map(wide, operands), **attrs), operands[0])

    return compute


def unbounded(x: Array) -> Array:
    """`wide`, and with integers in a form whose sum cannot overflow, for taking an average."""
    return (
        wide(x) if x.dtype.kind not in "iub" else x.astype(np.int64 if x.itemsize < 8 else object)
    )


def rounded(result: ArrayLike, like: Array) -> Array:
    """A wide result in the dtype of an operand."""
    return np.asarray(result).astype(like.dtype, copy=False)


def quotient(total: Array, count: ArrayLike) -> Array:
    """A sum divided by a count. An integer is rounded toward zero, and over nothing it is 0."""
    divisor = np.asarray(count).astype(total.dtype)
    if total.dtype.kind == "f":
        return np.asarray(total / divisor)
    if total.dtype.kind == "O":
        return np.asarray(np.sign(total) * (abs(total) // np.maximum(divisor, 1)), object)
    return np.asarray((total - np.fmod(total, divisor)) // divisor)


@cache
def float_info(dtype: DTypeLike) -> np.finfo[np.floating]:
    """`np.finfo`, for bfloat16 and the 8-bit floats too."""
    if issubclass(kind := np.dtype(dtype).type, np.inexact):
        return np.finfo(np.dtype(kind).name)
    import ml_dtypes

    info: np.finfo[np.floating] = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return info


@cache
def finite_limits(dtype: np.dtype[np.generic]) -> tuple[float, float]:
    """The least and the greatest finite value of a dtype of numbers."""
    if not dtypes.is_integer(dtype.name):
        return float(float_info(dtype).min), float(float_info(dtype).max)
    bits = int(dtype.name.partition("int")[2])
    least = 0 if dtype.name.startswith("u") else -(1 << bits - 1)
    return least, least + (1 << bits) - 1


@cache
def limits(dtype: np.dtype[np.generic]) -> tuple[float, float]:
    """The least and the greatest value of a dtype."""
    if dtype.kind == "b":
        return False, True
    is_unbounded = dtypes.is_float(dtype.name) and np.isinf(np.asarray(np.inf).astype(dtype))
    return (-np.inf, np.inf) if is_unbounded else finite_limits(dtype)


def element_index(indices: Array, axis: int) -> tuple[Array, ...]:
    """Each position of `indices`, with its coordinate along `axis` replaced by what is there."""
    grid: list[Array] = list(np.indices(indices.shape, sparse=True))
    grid[axis] = indices
    return tuple(grid)

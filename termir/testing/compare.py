"""When two run-time values count as the same."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from termir.eval import Closure, Data, Ref, show_value
from termir.ir import dtypes

from .generate.arrays import float_info


class Tolerance(NamedTuple):
    """How far floats may be off, as a share of the largest element, or of `floor` if that is more.

    By default it is the square root of the dtype's precision. Where the expected element is not
    finite, anything goes.
    """

    relative: float | None = None
    floor: float = 1.0
    whole: bool = False
    """Whether small whole numbers must still be equal, as they are after reassociation."""


def difference(
    expected: Any, actual: Any, tolerance: Tolerance | None = None, where: str = "the result"
) -> str | None:
    """The first difference between two values in words, or None if there is none.

    Without a tolerance, tensors have the same dtype, shape and bits, with any NaN for a NaN.
    Functions cannot be compared, so one stands for any other, or for its encoding as data.
    """
    stack = [(expected, actual, where)]
    cells = set()
    while stack:
        a, b, path = stack.pop()
        if isinstance(a, (np.ndarray, np.generic)) and isinstance(b, (np.ndarray, np.generic)):
            if found := _tensor_difference(np.asarray(a), np.asarray(b), tolerance, path):
                return found
        elif isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
            stack += [(x, y, _field(path, i)) for i, (x, y) in enumerate(zip(a, b))][::-1]
        elif type(a) is Data is type(b) and a.constructor == b.constructor:
            stack.append((a.fields, b.fields, path))
        elif type(a) is Ref is type(b):
            if (a, b) not in cells:
                cells.add((a, b))
                stack.append((a.value, b.value, path))
        elif type(a) is float is type(b):
            stack.append((np.float64(a), np.float64(b), path))
        elif not _is_function(a) and (type(a) is not type(b) or type(a) in (tuple, Data) or a != b):
            return f"{path} should be {show_value(a)}, but is {show_value(b)}"
        elif _is_function(a) and not (_is_function(b) or type(b) is Data):
            return f"{path} should be a function, but is {show_value(b)}"
    return None


def same_value(expected: Any, actual: Any, tolerance: Tolerance | None = None) -> bool:
    return difference(expected, actual, tolerance) is None


def _is_function(value: Any) -> bool:
    return type(value) is Closure or callable(value)


def _field(path: str, index: int) -> str:
    return f"{path}[{index}]" if len(path) < 80 else path.removesuffix("...") + "..."


def _tensor_difference(
    a: NDArray[Any], b: NDArray[Any], tolerance: Tolerance | None, path: str
) -> str | None:
    if a.shape != b.shape or a.dtype != b.dtype:
        return (
            f"{path} should have shape {a.shape} and dtype {a.dtype}, "
            f"but has shape {b.shape} and dtype {b.dtype}"
        )
    if a.tobytes() == b.tobytes():
        return None
    wrong = mismatches(a, b, tolerance)
    if not wrong.any():
        return None
    index = tuple(int(i) for i in np.argwhere(wrong)[0])
    return f"{path}{f' at {list(index)}' * bool(index)} should be {a[index]!s}, but is {b[index]!s}"


def mismatches(a: NDArray[Any], b: NDArray[Any], tolerance: Tolerance | None) -> NDArray[np.bool_]:
    """Which elements of two arrays of one type differ."""
    with np.errstate(all="ignore"):
        if not dtypes.is_float(a.dtype.name):
            return np.asarray((a != b) & ((a == a) | (b == b)))
        x, y = a.astype(np.float64), b.astype(np.float64)
        if tolerance is None:
            unequal = (x != y) | (np.signbit(x) != np.signbit(y))
            return np.asarray(unequal & ~(np.isnan(x) & np.isnan(y)))
        precision, finite = float(float_info(a.dtype).eps), np.isfinite(x)
        relative = precision**0.5 if tolerance.relative is None else tolerance.relative
        wrong = ~(np.abs(x - y) <= relative * np.abs(x).max(where=finite, initial=tolerance.floor))
        if tolerance.whole:
            wrong |= (x != y) & (x % 1 == 0) & (y % 1 == 0) & (np.abs(x) < 0.03 / precision)
        return np.asarray(wrong & finite)

"""When two run-time values count as the same."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from multipledispatch import Dispatcher

from termir.eval import Closure, Data, Ref
from termir.eval.values import show_value
from termir.ir import dtypes
from termir.ops.arrays import float_info


class Tolerance(NamedTuple):
    """How far floats may be off, as a share of the largest element, or of `floor` if that is more.

    By default it is the square root of the dtype's precision. Where the expected element is not
    finite, anything goes.
    """

    relative: float | None = None
    floor: float = 1.0


class Tensors(NamedTuple):
    """Two tensors of one shape and dtype, at the same place in two values."""

    path: str
    expected: np.ndarray
    actual: np.ndarray

    def in_words(self, wrong: np.ndarray) -> str:
        """What the first of these elements is, and should be."""
        index = tuple(int(i) for i in np.argwhere(wrong)[0])
        place = f"{self.path} at {list(index)}" if index else self.path
        return f"{place} should be {self.expected[index]!s}, but is {self.actual[index]!s}"


def difference(
    expected: object, actual: object, tolerance: Tolerance | None = None, where: str = "the result"
) -> str | None:
    """The first difference between two values in words, or None if there is none.

    Without a tolerance, tensors have the same dtype, shape and bits, with any NaN for a NaN.
    Functions cannot be compared, so one stands for any other, or for its encoding as data.
    """
    for pair in aligned(expected, actual, where):
        if isinstance(pair, str):
            return pair
        if pair.expected.tobytes() != pair.actual.tobytes():
            wrong = mismatches(pair.expected, pair.actual, tolerance)
            if wrong.any():
                return pair.in_words(wrong)
    return None


def same_value(expected: object, actual: object, tolerance: Tolerance | None = None) -> bool:
    """Whether two results are the same bit for bit, or within a tolerance."""
    return difference(expected, actual, tolerance) is None


def aligned(expected: object, actual: object, where: str) -> Iterator[Tensors | str]:
    """The tensors that correspond in two values, and in words each place where nothing does."""
    stack = [(expected, actual, where)]
    cells = set()
    while stack:
        a, b, path = stack.pop()
        if type(a) is Ref:  # a cell may hold itself
            if (a, id(b)) in cells:
                continue
            cells.add((a, id(b)))
        found = _correspond(a, b, path)
        if isinstance(found, list):
            stack += found[::-1]
        else:
            yield found


_Parts = list[tuple[object, object, str]]
_correspond = Dispatcher("correspond")
"""Of two values and their place: the parts to compare next, two tensors, or what is wrong."""


def _unlike(a: object, b: object, path: str) -> str:
    return f"{path} should be {show_value(a)}, but is {show_value(b)}"


def _tensors(a: np.ndarray | np.generic, b: np.ndarray | np.generic, path: str) -> Tensors | str:
    if a.shape == b.shape and a.dtype == b.dtype:
        return Tensors(path, np.asarray(a), np.asarray(b))
    return (
        f"{path} should have shape {a.shape} and dtype {a.dtype}, "
        f"but has shape {b.shape} and dtype {b.dtype}"
    )


def _floats(a: float, b: float, path: str) -> Tensors:
    return Tensors(path, np.asarray(a), np.asarray(b))


def _tuples(a: tuple[object, ...], b: tuple[object, ...], path: str) -> _Parts | str:
    if len(a) != len(b):
        return _unlike(a, b, path)
    elided = path.removesuffix("...") + "..."
    return [
        (x, y, f"{path}[{i}]" if len(path) < 80 else elided) for i, (x, y) in enumerate(zip(a, b))
    ]


def _data(a: Data, b: Data, path: str) -> _Parts | str:
    return [(a.fields, b.fields, path)] if a.constructor == b.constructor else _unlike(a, b, path)


def _cells(a: Ref, b: Ref, path: str) -> _Parts:
    return [(a.value, b.value, path)]


def _others(a: object, b: object, path: str) -> _Parts | str:
    if type(a) is Closure or callable(a):
        is_function = type(b) in (Closure, Data) or callable(b)
        return [] if is_function else f"{path} should be a function, but is {show_value(b)}"
    return [] if type(a) is type(b) and a == b else _unlike(a, b, path)


_correspond.add(((np.ndarray, np.generic), (np.ndarray, np.generic), str), _tensors)
_correspond.add((np.float64, np.float64, str), _tensors)
_correspond.add((float, float, str), _floats)
_correspond.add((tuple, tuple, str), _tuples)
_correspond.add((Data, Data, str), _data)
_correspond.add((Ref, Ref, str), _cells)
_correspond.add((object, object, str), _others)


def is_float(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" or (
        array.dtype.kind == "V" and dtypes.is_float(array.dtype.name)
    )


@np.errstate(all="ignore")
def mismatches(a: np.ndarray, b: np.ndarray, tolerance: Tolerance | None = None) -> np.ndarray:
    """Which elements of two arrays of one type differ."""
    if not is_float(a):
        return np.asarray((a != b) & ((a == a) | (b == b)))
    x, y = a.astype(np.float64), b.astype(np.float64)
    if tolerance is None:
        unequal = (x != y) | (np.signbit(x) != np.signbit(y))
        return np.asarray(unequal & ~(np.isnan(x) & np.isnan(y)))
    precision, finite = float(float_info(a.dtype).eps), np.isfinite(x)
    relative = precision**0.5 if tolerance.relative is None else tolerance.relative
    close = np.abs(x - y) <= relative * np.abs(x).max(where=finite, initial=tolerance.floor)
    return np.asarray(~close & finite)

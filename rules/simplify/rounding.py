"""Whether a constant that a rule would compute can be stored in its floating-point dtype.

The laws of the reals are of use only while the constants stay near what they stand for. In float16,
`1e-3 * 1e-5` is 0, `300 * 300` is infinite, and `-1000 + 0.2` is -1000.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from termir import ops
from termir.ir import Constant, Expr

Reals: TypeAlias = NDArray[np.float64]


class Format(NamedTuple):
    digits: int
    max_exponent: int

    @property
    def smallest(self) -> float:
        """The least normal number. Below it, digits are lost."""
        return 2.0 ** (1 - self.max_exponent)

    @property
    def largest(self) -> float:
        return (2 - 2.0 ** (1 - self.digits)) * 2.0**self.max_exponent

    @property
    def tolerance(self) -> float:
        """The relative error that a rule may bring in: under 1%, and half the digits."""
        return 2.0 ** -max(7, self.digits // 2)


FORMATS = {
    "float16": Format(11, 15),
    "bfloat16": Format(8, 127),
    "float32": Format(24, 127),
    "float64": Format(53, 1023),
}


def format_of(constant: Constant) -> Format:
    return FORMATS[str(constant.ty.dtype)]


def wide(function: Callable[..., Reals], *operands: Constant | Reals) -> Reals | None:
    """A function of constants in float64; None if even there it is undefined or out of range."""
    arrays = [each.data if isinstance(each, Constant) else each for each in operands]
    try:
        with np.errstate(all="raise"):
            return function(*[np.asarray(array, np.float64) for array in arrays])
    except FloatingPointError:
        return None


def widened(term: Expr) -> Expr:
    return ops.astype(term, dtype="float64")


def largest(constant: Constant) -> float:
    return float(np.abs(constant.data).max(initial=0))


def are_normal(values: Reals | None, like: Constant) -> bool:
    """Whether each is 0, or keeps all its digits in the dtype of `like`."""
    if values is None:
        return False
    sizes, limits = np.abs(values), format_of(like)
    return bool(((sizes == 0) | ((limits.smallest <= sizes) & (sizes <= limits.largest))).all())


def matmul_is_normal(w: Constant, v: Constant) -> bool:
    """Whether bounds on the rows and the columns of `w @ v` are, which cost less than it does."""
    rows = wide(lambda w, v: np.abs(w) @ np.abs(v).max(1, initial=0), w, v)
    columns = wide(lambda w, v: np.abs(w).max(0, initial=0) @ np.abs(v), w, v)
    return are_normal(rows, w) and are_normal(columns, w)


def are_sound_weights(values: Reals | None, like: Constant) -> bool:
    """As `are_normal`, but a weight may vanish beside a larger one of its row and its column."""
    if values is None:
        return False
    sizes, limits = np.abs(values), format_of(like)
    if limits.smallest <= sizes.min(initial=1) and sizes.max(initial=0) <= limits.largest:
        return True
    others = [tuple(set(range(sizes.ndim)) - {axis}) for axis in range(sizes.ndim)]
    return all(are_normal(sizes.max(axes), like) for axes in others or [()])


@np.errstate(all="ignore")
def is_negligible(error: Reals, beside: Reals | float, like: Constant) -> bool:
    return bool((np.abs(error) <= format_of(like).tolerance * np.abs(beside)).all())


@np.errstate(all="ignore")
def rounded(values: Reals, like: Constant) -> Reals:
    return np.asarray(values).astype(like.data.dtype).astype(np.float64)


@np.errstate(all="ignore")
def keeps_both(a: Constant, b: Constant, sign: int) -> bool:
    """Whether the rounded `a + sign * b` still holds both. `x` may cancel either one.

    In `(x - 1) + 1e-8`, one constant for the two would be -1, and the guard against 0 gone.
    """
    first, second = a.data.astype(np.float64), sign * b.data.astype(np.float64)
    total = rounded(first + second, a)
    error = np.maximum(np.abs(total - first - second), np.abs(total - second - first))
    # A later constant may cancel the sum, so the error must be small beside 1 too.
    return is_negligible(error, np.minimum(np.minimum(np.abs(first), np.abs(second)), 1), a)

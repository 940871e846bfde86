"""A term of constants that a rule computes at once, so as to round it only at the end."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from termir.ir import Call, Constant, Expr, const, static_value
from termir.term import Term, postorder

_LARGE = 4096


def precomputed(
    term: Expr, dtype: str | None, fits: Callable[[NDArray[np.float64]], bool]
) -> Constant | None:
    """`astype(term, dtype)` as a constant, where the term is of calls on constants, in float64.

    It is None if a step is undefined or out of range, or unless `fits` accepts the values. It must
    accept those that `dtype` holds with all its digits, and may not be asked about them.
    """
    try:
        with np.errstate(all="raise"):
            if (quick := _in_one_pass(term, dtype)) is not None:
                return const(quick)
            values = _value(term)
    except FloatingPointError:
        return None
    return const(values, dtype) if fits(values) else None


def _value(term: Expr) -> NDArray[np.float64]:
    values: dict[Term, object] = {}
    for part in postorder(term, enter=lambda part: isinstance(part, Call)):
        if isinstance(part, Call) and part.op.compute is not None:
            values[part] = part.op.compute(*[values[arg] for arg in part.args], **part.attrs)
        elif isinstance(part, Expr):
            values[part] = part.data if isinstance(part, Constant) else static_value(part)
    return np.asarray(values[term], np.float64)


def _in_one_pass(term: Expr, dtype: str | None) -> NDArray[np.float32] | None:
    """`astype(weights) * factors`, with no wide copy. The processor tells if digits are lost."""
    if dtype != "float32" or not isinstance(term, Call) or term.op.name != "multiply":
        return None
    cast, factors = term.args
    if not isinstance(cast, Call) or cast.op.name != "astype" or cast.ty is not term.ty:
        return None
    weights = cast.args[0]
    if isinstance(weights, Constant) and weights.ty.dtype == dtype and weights.data.size > _LARGE:
        with suppress(FloatingPointError):
            if np.isfinite(scale := _value(factors)).all():
                result = np.empty(weights.data.shape, np.float32)
                np.multiply(weights.data, scale, out=result, casting="same_kind")
                return result
    return None

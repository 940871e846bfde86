"""Algebra that holds over the reals, and so may change rounding, signed zeros, NaNs and infinities.

    (%x * 2.0) / 8.0 + 0.0   ==>   %x * 0.25

Only floats are rewritten. Nothing is taken to be non-zero, so `x / x` stays; and a small constant
is no zero, so `x + 1e-8` stays.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from termir import RuleSet, ops, rule, wildcards
from termir.ir import OpFamily, constant, tensor

from .guards import MINUS_ZERO, ZERO, all_are, can_merge, fits, one_fits, real, y_fits
from .logic import opposite, order
from .reductions import merged, once, sole_element, twice

x, y, z, a, b = wildcards("x y z a b")

_MAX_EXPONENT = {"float16": 14, "bfloat16": 126, "float32": 126, "float64": 1022}

inexact = partial(rule, exact=False)
X, A, B = real(x), constant(a), constant(b)
additive = OpFamily("f", ops.add, ops.subtract)
linear = OpFamily("f", ops.sum, ops.mean)
total = OpFamily("f", ops.sum, ops.mean, ops.prod)


def is_safe_product(a: Any, b: Any) -> bool:
    """Whether a product of constants neither overflows nor vanishes."""
    with np.errstate(all="ignore"):
        product = a * b
        vanishes = not product.any() and ((a != 0) & (b != 0)).any()
        return bool(np.isfinite(product).all() and not vanishes)


def _both_count(combine: Callable[[Any, Any], Any]) -> Callable[..., bool]:
    """In `(x - 1) + 1e-8`, one constant for the two would be -1: the guard against 0 is gone."""

    def both_count(x: Any, a: Any, b: Any, ctx: Any) -> bool:
        if not can_merge(x, a, b, ctx):
            return False
        with np.errstate(all="ignore"):
            result = combine(a.data, b.data)
            lost = (result == a.data).all() or (result == combine(0 * a.data, b.data)).all()
            return bool(np.isfinite(result).all() and not lost)

    return both_count


def _can_multiply(x: Any, a: Any, b: Any, ctx: Any) -> bool:
    return can_merge(x, a, b, ctx) and is_safe_product(a.data, b.data)


def _is_invertible(a: Any) -> bool:
    """Whether the reciprocal is a normal number: a subnormal one has lost digits."""
    largest = 2.0 ** _MAX_EXPONENT[a.ty.dtype]
    size = np.abs(a.data.astype(np.float64))
    return bool(((1 / largest <= size) & (size <= largest)).all())


def _divisors_fit(y: Any, z: Any) -> bool:
    return one_fits(y, z)


_can_add, _can_subtract = _both_count(np.add), _both_count(np.subtract)

CANCELLATION = RuleSet(
    inexact("real_add_zero", X + ZERO, x, when=fits),
    inexact("real_sub_minus_zero", X - MINUS_ZERO, x, when=fits),
    inexact("real_zero_sub", ZERO - X, -x, when=fits),
    inexact("real_mul_zero", X * ZERO, ops.zeros_like(x), when=fits),
    inexact("real_sub_self", X - x, ops.zeros_like(x)),
    inexact("real_add_then_sub", (X + y) - y, x, when=y_fits),
    inexact("real_sub_then_add", (X - y) + y, x, when=y_fits),
    inexact("real_neg_sub", -(X - y).single_use(), y - x),
)

CONSTANTS = RuleSet(
    inexact("real_add_constants", (X + A) + B, x + (a + b), when=_can_add),
    inexact("real_sub_add_constants", (X - A) + B, x - (a - b), when=_can_subtract),
    inexact("real_add_sub_constants", (X + A) - B, x + (a - b), when=_can_subtract),
    inexact("real_sub_sub_constants", (X - A) - B, x - (a + b), when=_can_add),
    inexact("real_mul_constants", (X * A) * B, x * (a * b), when=_can_multiply),
    inexact("div_constant", X / A, x * (1 / a), when=_is_invertible),
)

FACTORS = RuleSet(
    inexact(
        "common_factor",
        additive((X * z).single_use(), (y * z).single_use()),
        additive(x, y) * z,
        when=one_fits,
    ),
    inexact(
        "common_divisor",
        additive((X / z).single_use(), (y / z).single_use()),
        additive(x, y) / z,
        when=one_fits,
    ),
    inexact("div_div", (X / y).single_use() / z, x / (y * z), when=_divisors_fit),
    inexact("pow_two", X ** all_are(2), x * x, when=fits),
    inexact("sqrt_of_square", ops.sqrt(X * x | ops.square(X)), ops.abs(x)),
    inexact("log_of_exp", ops.log(ops.exp(X)), x),
)

# Without NaNs, floats are totally ordered.
ORDER = RuleSet(
    inexact("real_not_order", ops.logical_not(order(X, y).single_use()), opposite),
    inexact("where_positive", ops.where(ops.greater(X, 0), x, 0), ops.nn.relu(x)),
    inexact("where_greater", ops.where(ops.greater(X, y), x, real(y)), ops.maximum(x, y)),
    inexact("where_less", ops.where(ops.less(X, y), x, real(y)), ops.minimum(x, y)),
)

SUMS = RuleSet(
    inexact("real_total_of_one", once(total, X), sole_element),
    inexact("real_merge_totals", twice(total, X), merged),
    inexact(
        "scale_after_sum",
        once(linear, (X * tensor(A, ndim=0)).single_use()),
        once(linear, x) * a,
    ),
)

REALS = RuleSet(CANCELLATION, CONSTANTS, FACTORS, ORDER, SUMS)

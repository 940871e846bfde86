"""Algebra that holds over the reals, and so may change rounding, signed zeros, NaNs and infinities.

    (%x * 2.0) / 8.0 + 0.0   ==>   %x * 0.25

Only floats are rewritten. Nothing is taken to be non-zero, so `x / x` stays; and a small constant
is no zero, so `x + 1e-8` stays. Two constants become one only if that fits their dtype.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from termir import RuleSet, ops, rule, wildcards
from termir.ir import Constant, Expr, Op, OpFamily, constant
from termir.passes import Site

from ..cleanup.budget import is_replaceable
from .guards import (
    MINUS_ZERO,
    ZERO,
    all_are,
    can_merge,
    fits,
    is_variable,
    of_dtype,
    one_fits,
    real,
    scalar,
    y_fits,
)
from .logic import opposite, order
from .reductions import merged, once, sole_element, twice
from .rounding import are_normal, keeps_both, wide

x, y, z, a, b = wildcards("x y z a b")

NUMPY: dict[Op, np.ufunc] = {ops.add: np.add, ops.subtract: np.subtract, ops.multiply: np.multiply}

inexact = partial(rule, exact=False)
X, A, B = real(x), constant(a), constant(b)
additive = OpFamily("f", ops.add, ops.subtract)
linear = OpFamily("f", ops.sum, ops.mean)
total = OpFamily("f", ops.sum, ops.mean, ops.prod)

# For the rules that make a step far larger or smaller than it was: float16 ends at 65,504.
roomy = of_dtype("wide_range", "bfloat16", "float32", "float64")
ROOMY = roomy(x)


def _can_add(x: Expr, a: Constant, b: Constant, ctx: Site) -> bool:
    return can_merge(x, a, b, ctx) and keeps_both(a, b, 1)


def _can_subtract(x: Expr, a: Constant, b: Constant, ctx: Site) -> bool:
    return can_merge(x, a, b, ctx) and keeps_both(a, b, -1)


def can_multiply(x: Expr, a: Constant, b: Constant, ctx: Site) -> bool:
    return can_merge(x, a, b, ctx) and are_normal(wide(np.multiply, a, b), a)


def is_invertible(a: Constant, ctx: Site) -> bool:
    is_finite = bool(np.isfinite(a.data).all())
    return is_finite and are_normal(wide(np.reciprocal, a), a) and is_replaceable(a, ctx)


def _is_better_inverted(a: Constant, ctx: Site) -> bool:
    """onnxruntime recognises GELU by its division by the root of 2, so that one stays."""
    is_root_of_two = a.data.size == 1 and 1.414 < float(a.data.item()) < 1.415
    return not is_root_of_two and is_invertible(a, ctx)


def _can_combine(f: Op, x: Expr, y: Expr, ctx: Site) -> bool:
    """Whether `f(x, y)` is no larger than both, and fits its dtype if it is to be a constant."""
    a, b = ctx.value(x), ctx.value(y)
    if isinstance(a, Constant) and isinstance(b, Constant):
        return one_fits(a, b) and are_normal(wide(NUMPY[f], a, b), a)
    return one_fits(x, y)


def _divisors_combine(y: Expr, z: Expr, ctx: Site) -> bool:
    return _can_combine(ops.multiply, y, z, ctx)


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
    inexact("real_mul_constants", (X * A) * B, x * (a * b), when=can_multiply),
    inexact("div_constant", X / A, x * (1 / a), when=_is_better_inverted),
)

FACTORS = RuleSet(
    inexact(
        "common_factor",
        additive((ROOMY * z).single_use(), (y * z).single_use()),
        additive(x, y) * z,
        when=_can_combine,
    ),
    inexact(
        "common_divisor",
        additive((ROOMY / z).single_use(), (y / z).single_use()),
        additive(x, y) / z,
        when=_can_combine,
    ),
    inexact("div_div", (ROOMY / y).single_use() / z, x / (y * z), when=_divisors_combine),
    inexact("mul_reciprocal", X * ops.divide(1, y.where(is_variable)).single_use(), x / y),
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
        once(linear, (ROOMY * scalar(a)).single_use()),
        once(linear, x) * a,
    ),
)

REALS = RuleSet(CANCELLATION, CONSTANTS, FACTORS, ORDER, SUMS)

"""Arithmetic that is exact in IEEE floats, or in integers that wrap.

    (%x * 1 - 0) + -%y   ==>   %x - %y

For floats, `x + 0.0` is not `x` at -0.0, and `x * 0` and `x - x` are NaN at infinity.
"""

from __future__ import annotations

from math import inf

from termir import RuleSet, ops, rule, wildcards
from termir.ir import Constant, Expr, OpFamily, constant
from termir.passes import Site

from .guards import (
    MINUS_ONE,
    MINUS_ZERO,
    ONE,
    ZERO,
    all_are,
    can_merge,
    fits,
    integer,
    number,
    ordered,
    real,
    signed,
    y_fits,
)

x, y, a, b, inner = wildcards("x y a b inner")

_ROUNDINGS = ops.floor, ops.ceil, ops.round, ops.trunc

rounding, rounded = OpFamily("f", *_ROUNDINGS), OpFamily("g", *_ROUNDINGS)
idempotent = OpFamily("f", ops.abs, ops.sign, ops.nn.relu)
even = OpFamily("f", ops.abs, ops.square)
sign_only = OpFamily("g", ops.negative, ops.abs)
remainder = OpFamily("f", ops.mod, ops.floor_mod)
shift = OpFamily("f", ops.left_shift, ops.right_shift)
extremum = OpFamily("f", ops.maximum, ops.minimum)
ring = OpFamily("f", ops.add, ops.multiply)
relu, zeros_like = ops.nn.relu, ops.zeros_like
A, B = constant(a), constant(b)


def _can_negate(x: Expr, a: Constant, ctx: Site) -> bool:
    return can_merge(x, a, a, ctx)


IDENTITIES = RuleSet(
    rule("add_zero", integer(x) + ZERO, x, when=fits),
    rule("add_minus_zero", real(x) + MINUS_ZERO, x, when=fits),
    rule("sub_zero", number(x) - ZERO, x, when=fits),
    rule("mul_one", number(x) * ONE, x, when=fits),
    rule("div_one", number(x) / ONE, x, when=fits),
    rule("floor_div_one", integer(x) // ONE, x, when=fits),
    rule("pow_one", number(x) ** ONE, x, when=fits),
    rule("shift_zero", shift(integer(x), ZERO), x, when=fits),
    rule("mul_zero", integer(x) * ZERO, zeros_like(x), when=fits),
    rule("mod_one", remainder(integer(x), ONE), zeros_like(x), when=fits),
)

SIGNS = RuleSet(
    rule("zero_sub", ZERO - integer(x), -x, when=fits),
    rule("minus_zero_sub", MINUS_ZERO - real(x), -x, when=fits),
    rule("mul_minus_one", signed(x) * MINUS_ONE, -x, when=fits),
    rule("div_minus_one", signed(x) / MINUS_ONE, -x, when=fits),
    rule("neg_neg", ops.negative(-number(x)), x),
    rule("add_neg", number(x) + -y, x - y),
    rule("sub_neg", number(x) - -y, x + y),
    rule("mul_negs", -number(x) * -y, x * y),
    # Not for integers, where the negative of the smallest is itself.
    rule("div_negs", -real(x) / -y, x / y),
    rule("neg_mul_constant", (-signed(x)).single_use() * A, x * -a, when=_can_negate),
    rule("neg_sub", -(integer(x) - y).single_use(), y - x),
    rule("even_of_sign", even(sign_only(signed(x))), even(x)),
)

# Integers wrap, so they form a ring: these hold even where a step overflows.
RING = RuleSet(
    rule("sub_self", integer(x) - x, zeros_like(x)),
    rule("add_then_sub", (integer(x) + y) - y, x, when=y_fits),
    rule("sub_then_add", (integer(x) - y) + y, x, when=y_fits),
    rule("merge_constants", ring(ring(integer(x), A), B), ring(x, ring(a, b)), when=can_merge),
    rule("sub_add_constants", (integer(x) - A) + B, x + (b - a), when=can_merge),
    rule("add_sub_constants", (integer(x) + A) - B, x + (a - b), when=can_merge),
    rule("sub_sub_constants", (integer(x) - A) - B, x - (a + b), when=can_merge),
)

BOUNDS = RuleSet(
    rule("idempotent", idempotent(idempotent(number(x)).named(inner)), inner),
    rule("round_integer", rounding(integer(x)), x),
    rule("round_rounded", rounding(rounded(real(x)).named(inner)), inner),
    rule("abs_of_relu", ops.abs(relu(number(x)).named(inner)), inner),
    rule("relu_of_abs", relu(ops.abs(real(x)).named(inner)), inner),
    rule("extremum_self", extremum(ordered(x), x), x),
    rule("extremum_again", extremum(extremum(ordered(x), y).named(inner), y), inner),
    rule("max_minus_infinity", ops.maximum(real(x), all_are(-inf)), x, when=fits),
    rule("min_infinity", ops.minimum(real(x), all_are(inf)), x, when=fits),
    rule("max_zero", ops.maximum(real(x), ZERO), relu(x), when=fits),
    rule("clip_again", ops.clip(ops.clip(number(x), a, b).named(inner), a, b), inner),
    rule(
        "merge_bounds",
        extremum(extremum(number(x), A), B),
        extremum(x, extremum(a, b)),
        when=can_merge,
    ),
)

ARITHMETIC = RuleSet(IDENTITIES, SIGNS, RING, BOUNDS)

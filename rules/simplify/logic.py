"""Logic, comparisons and `where`.

    where(logical_not(logical_and(%p, True)), %x, %y)   ==>   where(%p, %y, %x)

A NaN is neither less than, equal to nor greater than anything, so `not x < y` is not `x >= y`.
"""

from __future__ import annotations

from termir import RuleSet, ops, rule, wildcards
from termir.ir import Expr, Op, OpFamily, uniform

from .guards import (
    FALSE,
    MINUS_ONE,
    TRUE,
    ZERO,
    boolean,
    discrete,
    fits,
    integer,
    one_fits,
    ordered,
    real,
    y_fits,
)

x, y, z, p, a, b = wildcards("x y z p a b")

OPPOSITE: dict[Op, Op] = {
    ops.equal: ops.not_equal,
    ops.not_equal: ops.equal,
    ops.less: ops.greater_equal,
    ops.less_equal: ops.greater,
    ops.greater: ops.less_equal,
    ops.greater_equal: ops.less,
}
_DUAL: dict[Op, Op] = {ops.logical_and: ops.logical_or, ops.logical_or: ops.logical_and}

equality = OpFamily("f", ops.equal, ops.not_equal)
order = OpFamily("f", ops.less, ops.less_equal, ops.greater, ops.greater_equal)
comparison = OpFamily("f", *OPPOSITE)
strict = OpFamily("f", ops.less, ops.greater)
reflexive = OpFamily("f", ops.equal, ops.less_equal, ops.greater_equal)

# `logical_*` make 1 of any number but 0, so on integers they have none of these laws.
conjunction = OpFamily("f", ops.logical_and, ops.bitwise_and, ops.multiply)
disjunction = OpFamily("f", ops.logical_or, ops.bitwise_or)
difference = OpFamily("f", ops.logical_xor, ops.bitwise_xor, ops.not_equal)
connective = OpFamily("f", *_DUAL)
bitwise = OpFamily("f", ops.bitwise_and, ops.bitwise_or)
sets_bits = OpFamily("f", ops.bitwise_or, ops.bitwise_xor)
where, not_ = ops.where, ops.logical_not


@rule(connective(not_(boolean(x)).single_use(), not_(y).single_use()), when=one_fits)
def de_morgan(f: Op, x: Expr, y: Expr) -> Expr:
    """not x and not y = not (x or y)"""
    return not_(_DUAL[f](x, y))


CONNECTIVES = RuleSet(
    rule("not_not", not_(not_(boolean(x))), x),
    rule("and_true", conjunction(boolean(x), TRUE), x, when=fits),
    rule("and_false", conjunction(boolean(x), FALSE), ops.zeros_like(x), when=fits),
    rule("or_false", disjunction(boolean(x), FALSE), x, when=fits),
    rule("or_true", disjunction(boolean(x), TRUE), ops.ones_like(x), when=fits),
    rule("xor_false", difference(boolean(x), FALSE), x, when=fits),
    rule("xor_true", difference(boolean(x), TRUE), not_(x), when=fits),
    rule("connective_self", connective(boolean(x), x), x),
    de_morgan,
    rule("invert_invert", ops.bitwise_not(ops.bitwise_not(discrete(x))), x),
    rule("bitwise_self", bitwise(discrete(x), x), x),
    rule("xor_self", ops.bitwise_xor(discrete(x), x), ops.zeros_like(x)),
    rule("set_no_bits", sets_bits(integer(x), ZERO), x, when=fits),
    rule("keep_all_bits", ops.bitwise_and(integer(x), MINUS_ONE), x, when=fits),
)


def opposite(f: Op, x: Expr, y: Expr) -> Expr:
    return OPPOSITE[f](x, y)


COMPARISONS = RuleSet(
    rule("equal_true", ops.equal(boolean(x), TRUE), x, when=fits),
    rule("equal_false", ops.equal(boolean(x), FALSE), not_(x), when=fits),
    rule("strict_self", strict(ordered(x), x), ops.zeros_like(x, dtype="bool")),
    rule("reflexive_self", reflexive(discrete(x), x), ops.ones_like(x, dtype="bool")),
    rule("unequal_self", ops.not_equal(discrete(x), x), ops.zeros_like(x, dtype="bool")),
    rule("unequal_self_is_nan", ops.not_equal(real(x), x), ops.isnan(x)),
    rule("not_equality", not_(equality(ordered(x), y).single_use()), opposite),
    rule("not_order", not_(order(discrete(x), y).single_use()), opposite),
    rule("compare_negs", comparison(-real(x), -y), comparison(y, x)),
)


def _others_fit(x: Expr, y: Expr, p: Expr) -> bool:
    return fits(p, x) and y_fits(x, y)


def _unchosen_fits(x: Expr, y: Expr, z: Expr, p: Expr) -> bool:
    return fits(y, x) or fits(y, z) or fits(y, p)


SELECTIONS = RuleSet(
    rule("where_true", where(uniform(1).named(p), x, y), x, when=_others_fit),
    rule("where_false", where(uniform(0).named(p), y, x), x, when=_others_fit),
    rule("where_same", where(p, x, x), x, when=lambda p, x: fits(p, x)),
    rule("where_not", where(not_(boolean(p)), x, y), where(p, y, x)),
    rule("where_in_then", where(p, where(p, x, y), z), where(p, x, z), when=_unchosen_fits),
    rule("where_in_else", where(p, x, where(p, y, z)), where(p, x, z), when=_unchosen_fits),
    rule(
        "where_one_zero",
        where(p, ordered(uniform(1).named(a)), uniform(0).named(b)),
        ops.astype(p, dtype=a.dtype),
        when=lambda p, a, b: fits(a, p) and fits(b, p),
    ),
)

LOGIC = RuleSet(CONNECTIVES, COMPARISONS, SELECTIONS)

"""Conversions that change nothing, or that a later one makes needless.

    astype(astype(%half, "float32"), "float16")   ==>   %half

The other way round, through the narrower type, each element is rounded, and both casts stay.
"""

from __future__ import annotations

from operator import ge

import numpy as np

from termir import RuleSet, attributes, ops, rule, wildcards
from termir.ir import Expr, Op
from termir.rewrite import Pattern

from .guards import FLOATS, INTEGERS, integer, ordered
from .logic import comparison
from .rounding import FORMATS

x, y = wildcards("x y")
via, to = attributes("via to")


def holds(wide: str, narrow: str | None) -> bool:
    """Whether every value of one dtype is a value of another."""
    if wide not in (*FLOATS, *INTEGERS) or narrow is None or narrow == "bool":
        return narrow == "bool" and wide in (*FLOATS, *INTEGERS, "bool")
    if narrow in FLOATS:  # of the two 16-bit floats, one has more digits and the other more range
        return wide in FLOATS and all(map(ge, FORMATS[wide], FORMATS[narrow]))
    if wide in FLOATS:
        return bool(np.iinfo(narrow).bits <= FORMATS[wide].digits)
    return bool(np.can_cast(narrow, wide))


def _widens(x: Expr, via: str, to: str) -> bool:
    """Out of an integer's range, a float does not wrap as another integer would. And a wide
    integer may be rounded twice on its way to bfloat16."""
    source = x.ty.dtype
    if to in INTEGERS and via in FLOATS:
        return holds(via, source) and holds(to, source)
    return holds(via, source) and (to != "bfloat16" or holds("float32", source))


def _keeps_low_bits(via: str, to: str) -> bool:
    return via in INTEGERS and to in INTEGERS and np.iinfo(to).bits <= np.iinfo(via).bits


def _through(source: Pattern) -> Pattern:
    return ordered(ops.astype(ops.astype(source, dtype=via), dtype=to))


@rule(comparison(ops.astype(ordered(x), dtype=via), ops.astype(y, dtype=via)))
def compare_widened(f: Op, x: Expr, y: Expr, via: str) -> Expr | None:
    return f(x, y) if x.ty.dtype == y.ty.dtype != "bool" and holds(via, x.ty.dtype) else None


CASTS = RuleSet(
    rule("cast_same", ops.astype(x, dtype=to), x, when=x.dtype == to),
    rule("cast_through_wider", _through(ordered(x)), ops.astype(x, dtype=to), when=_widens),
    rule("cast_low_bits", _through(integer(x)), ops.astype(x, dtype=to), when=_keeps_low_bits),
    compare_widened,
)

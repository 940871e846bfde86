"""GELU, its approximation by `tanh`, and SiLU.

    0.5 * %x * (1 + erf(%x / 1.4142135))   ==>   nn.gelu(%x)

A model holds these constants rounded, so the rules for GELU are approximations with a stated bound.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

from termir import RuleSet, ops, rule, var, wildcards
from termir.ir import Expr
from termir.rewrite import Alternatives, Formula, Pattern

from ..simplify.guards import FLOATS, real, scalar
from ..simplify.reals import inexact
from .spellings import HALVES

x, a, b = wildcards("x a b")

X, A, B = real(x), scalar(a), scalar(b)
ERF_SCALE, TANH_SCALE, CUBE_SCALE = math.sqrt(0.5), math.sqrt(2 / math.pi), 0.044715


def _product(p: Pattern, q: Pattern, r: Pattern | float) -> Pattern:
    """Of three factors, grouped in any way."""
    return Alternatives((p * q) * r, (p * r) * q, p * (q * r))


def _gated(gate: Pattern) -> Pattern:
    """`x * (1 + gate) / 2`"""
    return Alternatives(_product(X, (gate + 1).single_use(), 0.5), X * (gate * 0.5 + 0.5))


_square = (x * x) * B | (x * B) * x
_cube = (x**3 | (x * x) * x) * B | _square * x
_cubic = (x + _cube) * A | _product(x, _square + 1, A)
"""`a * (x + b * x ** 3)`"""


def _examples(dtype: str) -> Iterator[Expr]:
    x = var("x", (2, 3), dtype)
    for gate in (
        ops.erf(x * ERF_SCALE),
        ops.tanh((x + x**3 * CUBE_SCALE) * TANH_SCALE),
        ops.tanh(x * TANH_SCALE * (1 + CUBE_SCALE * x * x)),
    ):
        yield from (x * 0.5 * (1 + gate), x * (1 + gate) * 0.5, x * (0.5 + 0.5 * gate))


def _gelus(suffix: str, dtypes: tuple[str, ...], error: float) -> RuleSet:
    """Constants with this relative error move no result by as much."""

    def is_near(k: Formula, value: float) -> Formula:
        return (k >= value * (1 - error)) & (k <= value * (1 + error))

    approximate = partial(rule, within=error, examples=partial(_examples, dtypes[0]))
    return RuleSet(
        approximate(
            f"gelu{suffix}",
            _gated(ops.erf(x * A)),
            ops.nn.gelu(x),
            when=x.dtype.is_in(dtypes) & is_near(a.scalar, ERF_SCALE),
        ),
        approximate(
            f"gelu_tanh{suffix}",
            _gated(ops.tanh(_cubic)),
            ops.nn.gelu_tanh(x),
            when=x.dtype.is_in(dtypes)
            & is_near(a.scalar, TANH_SCALE)
            & is_near(b.scalar, CUBE_SCALE),
        ),
    )


ACTIVATIONS = RuleSet(
    _gelus("", tuple(dtype for dtype in FLOATS if dtype not in HALVES), 1e-5),
    _gelus("_half", HALVES, 4e-3),
    inexact("silu", X * ops.sigmoid(x).single_use() | X / (ops.exp(-x) + 1), ops.nn.silu(x)),
)

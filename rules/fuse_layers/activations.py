"""GELU, its approximation by `tanh`, and SiLU.

    0.5 * %x * (1 + erf(%x / 1.4142135))   ==>   nn.gelu(%x)

A model holds these constants rounded, so the rules for GELU are approximations with a stated bound.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

from termir import RuleSet, ops, rule, var, wildcards
from termir.ir import Expr, constant
from termir.rewrite import Alternatives, Pattern, pattern_of

from ..simplify.guards import FLOATS, real
from ..simplify.reals import inexact, is_invertible
from .spellings import HALVES

x, a = wildcards("x a")
X = real(x)

ERF_SCALE, TANH_SCALE, CUBE_SCALE = math.sqrt(0.5), math.sqrt(2 / math.pi), 0.044715


def _one_of(*numbers: float) -> Pattern:
    return Alternatives(*map(pattern_of, numbers))


# As models write them. Each also matches the float of any dtype that it rounds to.
_ERF_SCALES = _one_of(ERF_SCALE, 1 / math.sqrt(2), 1 / 1.41421)
_TANH_SCALES = _one_of(TANH_SCALE, 0.7978845608, 0.797885)


def _product(p: Pattern, q: Pattern, r: Pattern | float) -> Pattern:
    """Of three factors, grouped in any way."""
    return Alternatives((p * q) * r, (p * r) * q, p * (q * r))


def _gated(gate: Pattern) -> Pattern:
    """`x * (1 + gate) / 2`"""
    return Alternatives(_product(X, (gate + 1).single_use(), 0.5), X * (gate * 0.5 + 0.5))


_square = (x * x) * CUBE_SCALE | (x * CUBE_SCALE) * x
_cube = (x**3 | (x * x) * x) * CUBE_SCALE | _square * x
_cubic = (x + _cube) * _TANH_SCALES | _product(x, _square + 1, _TANH_SCALES)
"""`TANH_SCALE * (x + CUBE_SCALE * x ** 3)`"""


def _examples(dtype: str) -> Iterator[Expr]:
    x = var("x", (2, 3), dtype)
    for gate in (
        ops.erf(x * ERF_SCALE),
        ops.tanh((x + x**3 * CUBE_SCALE) * TANH_SCALE),
        ops.tanh(x * TANH_SCALE * (1 + CUBE_SCALE * x * x)),
    ):
        yield from (x * 0.5 * (1 + gate), x * (1 + gate) * 0.5, x * (0.5 + 0.5 * gate))


def _gelus(suffix: str, dtypes: tuple[str, ...], error: float) -> RuleSet:
    """The constants have this relative error in these dtypes, and no result moves by more."""
    approximate = partial(rule, within=error, examples=partial(_examples, dtypes[0]))
    return RuleSet(
        approximate(
            f"gelu{suffix}",
            _gated(ops.erf(x * _ERF_SCALES)),
            ops.nn.gelu(x),
            when=x.dtype.is_in(dtypes),
        ),
        approximate(
            f"gelu_tanh{suffix}",
            _gated(ops.tanh(_cubic)),
            ops.nn.gelu_tanh(x),
            when=x.dtype.is_in(dtypes),
        ),
    )


ACTIVATIONS = RuleSet(
    inexact("erf_of_quotient", ops.erf(X / constant(a)), ops.erf(x * (1 / a)), when=is_invertible),
    _gelus("", tuple(dtype for dtype in FLOATS if dtype not in HALVES), 1e-5),
    _gelus("_half", HALVES, 4e-3),
    inexact("silu", X * ops.sigmoid(x).single_use() | X / (ops.exp(-x) + 1), ops.nn.silu(x)),
)

"""The facts about floats that the theories use without asking Z3 each time.

Each is stated in Z3's own operations, and `python -m proofs` proves it for its dtypes.
proofs/lemmas.md has the lemmas that are not formulas.
"""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from typing import NamedTuple

import z3

from ..symbolic.solver import LIMIT, satisfy
from .theories import FLOATS, FORMATS, World

_LIMIT = 10 * LIMIT


class Lemma(NamedTuple):
    name: str
    claim: Callable[..., z3.ExprRef]
    dtypes: tuple[str, ...] = FLOATS
    """Those for which the proof is within Z3's reach."""

    def holds(self, dtype: str) -> bool:
        sort = z3.FPSort(*FORMATS[dtype])
        values = [z3.FP(name, sort) for name in signature(self.claim).parameters]
        return bool(satisfy(z3.Not(self.claim(*values)), _LIMIT) == z3.unsat)


def _powers_of_two(a: z3.ExprRef) -> z3.ExprRef:
    largest = 2 ** (a.sort().ebits() - 1) - 2
    exponents = sorted({-largest, -1, 0, 1, 2, largest})
    return z3.And(
        [a / z3.FPVal(2.0**e, a.sort()) == a * z3.FPVal(2.0**-e, a.sort()) for e in exponents]
    )


def _extrema(a: z3.ExprRef, b: z3.ExprRef, c: z3.ExprRef) -> z3.ExprRef:
    floats, laws = World(exact=True)["float32"], []
    for largest in (True, False):

        def f(x: z3.ExprRef, y: z3.ExprRef, largest: bool = largest) -> z3.ExprRef:
            return z3.If(floats.exceeds(x, y, largest), x, y)

        laws += [f(a, a) == a, f(a, b) == f(b, a), f(f(a, b), c) == f(a, f(b, c))]
    return z3.And(laws)


LEMMAS = (
    Lemma("addition commutes", lambda a, b: a + b == b + a),
    Lemma("multiplication commutes", lambda a, b: a * b == b * a),
    Lemma("subtraction adds the negation", lambda a, b: a - b == a + -b),
    Lemma("negation is an involution", lambda a: z3.fpNeg(z3.fpNeg(a)) == a),
    Lemma("a sign leaves a product", lambda a, b: -a * b == -(a * b)),
    Lemma("a sign leaves a quotient", lambda a, b: z3.And(-a / b == -(a / b), a / -b == -(a / b))),
    Lemma("abs changes at most the sign", lambda a: z3.Or(z3.fpAbs(a) == a, z3.fpAbs(a) == -a)),
    Lemma("a power of two has an exact reciprocal", _powers_of_two, FLOATS[:-1]),
    Lemma("maximum and minimum are semilattices", _extrema),
)
"""The facts about floats that proofs take as given, each checked by itself."""

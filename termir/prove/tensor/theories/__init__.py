"""The arithmetic of each dtype in Z3: bit-vectors, IEEE floats, and reals for inexact rules."""

from __future__ import annotations

from itertools import combinations_with_replacement

import z3

from ...errors import Unmodelled
from .floats import Floats, Reals, SmallFloats
from .numbers import FLOATS, FORMATS, INTEGERS, SMALL_FLOATS, Booleans, Integers, Numbers

__all__ = ["FLOATS", "FORMATS", "SMALL_FLOATS", "Numbers", "Reals", "World"]

_MAX_EXPONENTIALS = 6


class World:
    """The theories of one query, and what they have learned and demanded along the way."""

    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.facts: list[z3.BoolRef] = []
        """What is true of the uninterpreted functions, at the arguments met so far."""
        self.needs: list[z3.BoolRef] = []
        """Over the reals, the conditions under which each step so far is defined."""
        self.exponentials: list[tuple[z3.ExprRef, z3.ExprRef]] = []
        self._theories: dict[str, Numbers] = {}

    def __getitem__(self, dtype: str) -> Numbers:
        kinds: dict[str, type[Numbers]] = {
            "bool": Booleans,
            **dict.fromkeys(INTEGERS, Integers),
            **dict.fromkeys(FLOATS, Floats if self.exact else Reals),
            **dict.fromkeys(SMALL_FLOATS, SmallFloats if self.exact else Reals),
        }
        if dtype not in kinds:
            raise Unmodelled(f"the dtype {dtype} is not modelled")
        if dtype not in self._theories:
            self._theories[dtype] = kinds[dtype](self, dtype)
        return self._theories[dtype]

    def laws(self) -> list[z3.BoolRef]:
        """The facts, and that `exp` rises and turns sums into products."""
        known = self.exponentials if len(self.exponentials) <= _MAX_EXPONENTIALS else []
        pairs = list(combinations_with_replacement(known, 2))
        sums = [
            z3.Implies(a + b == c, x * y == z)
            for (a, x), (b, y) in pairs
            for c, z in [*known, (0, 1)]
        ]
        return [*self.facts, *sums, *[(a < b) == (x < y) for (a, x), (b, y) in pairs]]

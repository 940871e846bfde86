"""The arithmetic of each dtype in Z3: bit-vectors, IEEE floats, and reals for inexact rules."""

from __future__ import annotations

from typing import Any

from ..tensors import Unmodelled
from .floats import Floats, Reals
from .numbers import DTYPES, FLOATS, FORMATS, INTEGERS, Booleans, Integers, Numbers

__all__ = ["DTYPES", "FLOATS", "FORMATS", "INTEGERS", "Floats", "Numbers", "Reals", "World"]


class World:
    """The theories of one query, and what they have learned and demanded along the way."""

    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.facts: list[Any] = []
        """What is true of the uninterpreted functions, at the arguments met so far."""
        self.needs: list[Any] = []
        """Over the reals, the conditions under which each step so far is defined."""
        self.exponentials: list[tuple[Any, Any]] = []
        self.is_wide = False
        """Whether integers of more than 8 bits were divided or multiplied."""
        self._theories: dict[str, Numbers] = {}

    @property
    def has_floats(self) -> bool:
        return any(type(theory) is Floats for theory in self._theories.values())

    def __getitem__(self, dtype: str) -> Any:
        if dtype not in self._theories:
            if dtype not in DTYPES:
                raise Unmodelled(f"the dtype {dtype} is not modelled")
            real = Floats if self.exact else Reals
            kind = real if dtype in FLOATS else Integers if dtype in INTEGERS else Booleans
            self._theories[dtype] = kind(self, dtype)
        return self._theories[dtype]

"""The few sizes, dtypes and numbers that one program is made of.

Keeping them few makes types coincide, so that operators find operands and guards come true.
"""

from __future__ import annotations

from ast import literal_eval
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from termir.ir import Constant, Size, TensorType, const, dtypes

from .arrays import cast, draw_array, edge_values
from .dice import Dice
from .literals import Literals

DTYPES = (
    *("float32", "int32", "float32", "float16", "int8", "float32", "uint8", "float64"),
    *("int64", "bool", "float32", "int32", "uint32", "int16"),
)
"""The dtypes that are drawn by default, the common ones several times."""

_SIZES = (
    *((2,), (2, 3), (3,), (1, 2), (2, 3, 4), (1, 2, 3), (2, 3), (4,)),
    *((1, 3, 4), (2, 4), (1,), (0, 1, 2), (2, 3, 5), (1, 2, 6)),
)
_RANKS = (1, 2, 2, 0, 3, 1, 2, 3, 4)
_NUMBERS = (1, 0, 2, -1, 3, 0.5, 4, -2, 8, 0.1, -0.0, 5, 0.25, 7, 0, 1)


tensor_type = lru_cache(maxsize=4096)(TensorType)
"""Interned types die with their last use, and making one again is the dearest part of a guess."""


@lru_cache(maxsize=4096)
def _uniform(number: str, shape: tuple[int, ...], dtype: str) -> Constant:
    """The number is spelled out, since 0.0 and -0.0 would be one key."""
    return const(np.full(shape, cast(literal_eval(number), dtype)))


@dataclass
class Palette:
    sizes: list[Size]
    dtypes: Sequence[str]
    """The first is the main one."""
    ranks: Sequence[int] = _RANKS
    hostile: bool = True
    """Whether constants may hold the edge values of their dtype."""
    literals: Literals = field(default_factory=Literals)
    layered: bool = False
    """Whether, as in a network, an axis is the last one, and what broadcasts a vector along it."""

    @staticmethod
    def draw(dice: Dice, dtypes: Sequence[str] = DTYPES, **rest: Any) -> Palette:
        return Palette(list(dice.pick(_SIZES)), [dice.pick(dtypes) for _ in range(3)], **rest)

    def size(self, dice: Dice) -> Size:
        return dice.pick(self.sizes)

    def shape(self, dice: Dice, rank: int | None = None) -> tuple[Size, ...]:
        rank = dice.pick(self.ranks) if rank is None else rank
        return tuple([self.size(dice) for _ in range(rank)])

    def dtype(self, dice: Dice) -> str:
        return dice.pick(self.dtypes) if dice.chance(0.15) else self.dtypes[0]

    def tensor_type(self, dice: Dice, rank: int | None = None) -> TensorType:
        return tensor_type(self.shape(dice, rank), self.dtype(dice))

    def number(self, dice: Dice) -> float:
        """A number that rules tend to ask for."""
        if self.literals.numbers and dice.chance(0.4):
            return dice.pick(self.literals.numbers) + dice.pick((0, 0, 0, 0, 1, -1))
        return dice.pick(_NUMBERS)

    def constant(self, dice: Dice, ty: TensorType) -> Constant:
        """A constant of a type with a static shape: often one number throughout."""
        shape, dtype = ty.static_shape or (), ty.dtype or "float32"
        style = dice.below(10)
        if style < 5:
            return _uniform(repr(self.number(dice)), shape, dtype)
        if style == 5 and self.hostile and dtype != "bool":
            return const(np.full(shape, dice.pick(edge_values(dtype))))
        if style == 6 and len(shape) == 2 and dtypes.is_float(dtype):
            return const(cast(np.eye(*shape), dtype))
        tame: Any = dice.pick(("whole", "benign", "positive"))
        return const(
            draw_array(dice, shape, dtype, "hostile" if style == 9 and self.hostile else tame)
        )

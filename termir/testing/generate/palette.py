"""The few sizes, dtypes and numbers that one program is made of.

Keeping them few makes types coincide, so that operators find operands and guards come true.
"""

from __future__ import annotations

from ast import literal_eval
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import prod

import numpy as np

from termir.ir import Constant, Size, TensorType, TupleType, Type, TypeCheckError, const, dtypes

from .arrays import TAME, cast, draw_array
from .dice import Dice
from .literals import Literals

DTYPES = (
    *("float32", "int32", "float32", "float16", "int8", "float32", "uint8", "float64"),
    *("int64", "bool", "float32", "int32", "uint32", "int16"),
)
"""The dtypes that are drawn by default, the common ones several times."""

_RARER = ("bfloat16", "uint16", "uint64", "bfloat16")
_UNUSUAL = ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fn", "int4", "uint4", "complex64")

MAX_ELEMENTS = 4096

_SIZES = (
    *((2,), (2, 3), (3,), (1, 2), (2, 3, 4), (1, 2, 3), (2, 3), (4,)),
    *((1, 3, 4), (2, 4), (1,), (0, 1, 2), (2, 3, 5), (1, 2, 6)),
)
_RANKS = (1, 2, 2, 0, 3, 1, 2, 3, 4)
_NUMBERS = (1, 0, 2, -1, 3, 0.5, 4, -2, 8, 0.1, -0.0, 5, 0.25, 7, 0, 1)


tensor_type = lru_cache(maxsize=4096)(TensorType)
"""Interned types die with their last use, and making one again is the dearest part of a guess."""


@lru_cache(maxsize=1024)
def _uniform(number: str, shape: tuple[int, ...], dtype: str) -> Constant:
    """The number is spelled out, since 0.0 and -0.0 would be one key."""
    return const(np.full(shape, cast(literal_eval(number), dtype)))


@lru_cache(maxsize=256)
def _named_dtypes(words: tuple[str, ...]) -> list[str]:
    """Those that a word names, and those that it begins, as in `dtype.startswith("float8")`."""
    every = dict.fromkeys((*DTYPES, *_RARER, *_UNUSUAL))
    named = [dtype for dtype in every for word in words if len(word) > 2 and dtype.startswith(word)]
    for word in words:
        with suppress(TypeCheckError):
            named += [dtypes.from_numpy(dtypes.to_numpy(word))] * (word not in every)
    return named


def is_small(ty: Type, limit: int = MAX_ELEMENTS) -> bool:
    """Whether values of the type are quick to compute with."""
    if type(ty) is TupleType:
        return len(ty.fields) <= 8 and all(is_small(part, limit) for part in ty.fields)
    shape = ty.shape or () if type(ty) is TensorType else ()
    count = 1
    for size in shape:
        count *= max(size, 1) if type(size) is int else 4
    return len(shape) <= 6 and count <= limit


def is_unusual(dtype: str | None) -> bool:
    """Whether NumPy has no such dtype of real numbers, so that its functions may refuse one."""
    return dtype is not None and dtype not in (*DTYPES, "uint16", "uint64")


@dataclass
class Palette:
    """The sizes, dtypes and numbers that one generated term draws from."""

    sizes: list[Size]
    dtypes: Sequence[str]
    """The first is the main one."""
    ranks: Sequence[int] = _RANKS
    hostile: bool = True
    """Whether constants may hold the edge values of their dtype."""
    literals: Literals = field(default_factory=Literals)
    shapes: Sequence[tuple[int, ...]] = ()
    """Whole shapes to use now and then."""

    @staticmethod
    def draw(dice: Dice, dtypes: Sequence[str] = DTYPES, hostile: bool = True) -> Palette:
        sizes, some = list[Size](dice.pick(_SIZES)), [dice.pick(dtypes) for _ in range(3)]
        return Palette(sizes, some, hostile=hostile)

    def with_any_dtypes(self, dice: Dice, is_exact: bool) -> Palette:
        """At times those that the literals name, or unusual ones.

        Rounding leaves nothing to compare in the narrowest, so only exact rules get them unasked.
        """
        named = _named_dtypes(self.literals.words)
        if named and dice.chance(0.35):
            main = dice.pick(named)
        elif dice.chance(0.2):
            main = dice.pick(_RARER + _UNUSUAL * is_exact)
        else:
            return self
        width = dtypes.to_numpy(main).itemsize
        every = (*DTYPES, *_RARER, *_UNUSUAL * is_exact)
        as_wide = [other for other in every if dtypes.to_numpy(other).itemsize == width] or [main]
        others = dice.pick(as_wide), dice.pick(named or every), self.dtypes[1]
        return replace(self, dtypes=[main, *others])

    def with_any_shapes(self, dice: Dice) -> Palette:
        """At times with many or longer axes; or with equal ones, on which large patterns type."""
        style, named = dice.below(20), self._named_sizes(64)
        if style < 4:
            size = dice.pick((2, 2, 4, 3, *named[:8]))
            return replace(self, sizes=[size], ranks=[dice.pick((4, 3, 2, 4, 3, 2, 1))])
        if style < 7:
            return replace(
                self, sizes=[*(2, 1, 2, 3)[: dice.between(1, 4)]], ranks=(4, 5, 6, 5, 6, 3)
            )
        if style < 10:
            longer = dice.pick((5, 6, 7, 8, 9, 12, 16, *named))
            return replace(self, sizes=[*self.sizes[:1], longer, dice.pick((1, 2, longer))])
        return replace(self, shapes=self.literals.shapes) if style < 12 else self

    def _named_sizes(self, limit: int) -> list[int]:
        return [n for n in self.literals.numbers if isinstance(n, int) and 2 < n <= limit]

    def any_size(self, dice: Dice) -> int:
        """From 0 to the thousands; often next to a power of two, or to a number that is named."""
        style, named = dice.below(10), self._named_sizes(1 << 16)
        if style < 3:
            return dice.pick((1, 1, 1, 0))
        if style < 7:
            return dice.pick((2, 3, 4, 5, 6, 7, 8, 9, 12))
        if named and style < 9:
            return dice.pick(named) * dice.pick((1, 1, 2, 3)) + dice.pick((0, 1, -1, 1, 3))
        return int(2 ** dice.between(4, 12) * dice.pick((1, 1, 1.5))) + dice.pick((0, 1, -1, 3))

    def size(self, dice: Dice) -> Size:
        return dice.pick(self.sizes)

    def shape(self, dice: Dice, rank: int | None = None) -> tuple[Size, ...]:
        if self.shapes and dice.chance(0.7):
            shape, at = dice.pick(self.shapes), dice.below(3)
            merged = (*shape[:at], prod(shape[at : at + 2]), *shape[at + 2 :])
            shape = merged if dice.chance(0.5) else shape
            if rank in (None, len(shape)):
                return shape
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

    def constant(self, dice: Dice, ty: Type) -> Constant:
        """A constant of a type with a static shape: often one number throughout."""
        shape, dtype = ty.static_shape or (), ty.dtype or "float32"
        style = dice.below(10)
        if style < 5:
            return _uniform(repr(self.number(dice)), shape, dtype)
        if style == 5 and self.hostile:
            return const(np.full(shape, draw_array(dice, (), dtype, "hostile")))
        if style == 6 and len(shape) == 2 and dtypes.is_float(dtype):
            return const(cast(np.eye(*shape), dtype))
        tame = dice.pick(TAME)
        return const(
            draw_array(dice, shape, dtype, "hostile" if style == 9 and self.hostile else tame)
        )

"""Random arrays, from the tame to those that break careless algebra."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from termir.ir import dtypes
from termir.ops.arrays import finite_limits, float_info

from .dice import SEEDS, Dice

Flavour: TypeAlias = Literal[
    "benign",  # of modest size
    "positive",
    "negative",
    "whole",
    "ties",  # multiples of a half or a quarter
    "uniform",  # one number throughout
    "ascending",
    "descending",
    "tiny",  # zero and what is next to it
    "large",  # enough to saturate a narrower dtype
    "near",  # at and around the numbers that a program or rule mentions
    "spread",  # of every finite magnitude
    "hostile",  # all sorts of awkward ones
    "corners",  # only the few most awkward, so that each pair of them meets
]

TAME: tuple[Flavour, ...] = ("benign", "whole", "positive")
REAL: tuple[Flavour, ...] = (
    *("benign", "tiny", "ascending", "large", "ties", "positive", "near"),
    *("descending", "tiny", "whole", "large", "negative", "uniform", "ties"),
)
"""For claims over the reals: finite numbers, far from the limits of float64."""
FLAVOURS: tuple[Flavour, ...] = (
    *("hostile", "ascending", "corners", "descending", "benign", "near", "hostile", "uniform"),
    *("spread", "corners", "ties", "large", "hostile", "whole", "positive"),
)
_FEW = 512


def draw_flavour(dice: Dice, hostile: bool) -> Flavour:
    return dice.pick(("benign", *FLAVOURS) if hostile else TAME)


def _limits(dtype: str) -> tuple[int, int]:
    least, greatest = finite_limits(dtypes.to_numpy(dtype))
    return int(least), int(greatest)


@cache
def edge_values(dtype: str) -> np.ndarray:
    """The values of a dtype at which identities tend to fail."""
    if dtypes.is_integer(dtype):
        low, high = _limits(dtype)
        near = [2**bits + step for bits in (7, 8, 11, 15, 24, 31, 53) for step in (-1, 0, 1)]
        edges = [0, 0, 1, -1, -1, 2, -2, 3, low, low, low + 1, high, high, high - 1, high // 2 + 1]
        return np.array([n for n in edges + near[::2] if low <= n <= high], dtypes.to_numpy(dtype))
    real = float_info(dtypes.to_numpy(dtype))
    sizes = [0.0, 0.0, 0.0, 1.0, 0.5, 2.5, np.inf, np.inf, np.nan, 1e-8, 1e-4, 100.0, 1e4]
    sizes += map(float, (real.max, real.tiny, real.smallest_subnormal, real.eps, 2 / real.eps))
    return cast([*sizes, *(-size for size in sizes)], dtype)


@cache
def _corners(dtype: str) -> np.ndarray:
    if dtypes.is_integer(dtype):
        limits = np.array(_limits(dtype), dtypes.to_numpy(dtype))
        return np.concatenate([cast([0, 1, -1], dtype), limits])
    return cast([0.0, -0.0, 0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan], dtype)


@np.errstate(all="ignore")
def cast(numbers: ArrayLike, dtype: str) -> np.ndarray:
    """The numbers in a dtype, rounded or wrapped as need be."""
    return np.asarray(numbers).astype(dtypes.to_numpy(dtype))


def next_to(array: np.ndarray, direction: int) -> np.ndarray:
    """The next value of the dtype above each element if `direction` is 1, below it if -1."""
    dtype = dtypes.from_numpy(array.dtype)
    if not dtypes.is_float(dtype):
        return cast(array.astype(np.int64) + direction, dtype)
    with np.errstate(all="ignore"):
        return np.asarray(np.nextafter(array, cast(direction * 1e308, dtype)))


def draw_array(
    dice: Dice,
    shape: Sequence[int],
    dtype: str,
    flavour: Flavour = "benign",
    literals: Sequence[float] = (),
) -> np.ndarray:
    """An array of this type. `literals` are numbers at which something may happen."""
    shape = tuple(shape)
    unit = _units(dice, () if flavour == "uniform" else shape)
    if flavour in ("ascending", "descending"):
        unit = np.sort(unit, None)[:: 1 if flavour == "ascending" else -1].reshape(shape)
    if dtype == "bool":
        array = np.asarray(unit < 0.5)
    elif dtype.startswith("complex"):
        array = cast(
            np.floor(unit * 5 + 1) + 1j * np.floor(_units(dice, unit.shape) * 5 + 1), dtype
        )
    elif flavour == "corners":
        array = _among(_corners(dtype), unit)
    elif flavour == "hostile":
        array = _hostile(dice, unit, dtype, literals)
    elif flavour == "near" and literals:
        array = _near(dice, unit, dtype, literals)
    elif dtypes.is_integer(dtype):
        array = _integers(dice, unit, dtype, flavour)
    else:
        array = _floats(dice, unit, dtype, flavour)
    return np.full(shape, array) if flavour == "uniform" else array


def _units(dice: Dice, shape: tuple[int, ...]) -> np.ndarray:
    """Numbers from 0 up to 1. A few are cut from a table, since seeding is slow."""
    seed = dice.below(SEEDS)
    if (count := prod(shape)) > _FEW:
        return np.random.default_rng(seed).random(shape)
    start = seed % (len(_table()) - _FEW)
    return _table()[start : start + count].reshape(shape)


@cache
def _table() -> np.ndarray:
    return np.random.default_rng(0).random(256 * _FEW)


def _among(options: ArrayLike, unit: np.ndarray) -> np.ndarray:
    values = np.asarray(options)
    return np.asarray(values[(unit * len(values)).astype(int)])


def _integers(dice: Dice, unit: np.ndarray, dtype: str, flavour: Flavour) -> np.ndarray:
    least, most = _limits(dtype)
    if flavour in ("large", "spread"):
        bits = _units(dice, unit.shape if flavour == "spread" else ()) * (most.bit_length() + 2)
        reach = np.minimum(2.0**bits, 0.999 * most)
        return cast(np.rint((2 * unit - 1 if least else unit) * reach), dtype)
    ranges = {"whole": (-3, 3), "positive": (1, 9), "negative": (-9, -1), "tiny": (0, 1)}
    ranges |= dict.fromkeys(("ascending", "descending"), (0, 9 * unit.size))
    low, high = (min(max(n, least), most) for n in ranges.get(flavour, (-9, 9)))
    return cast(np.floor(low + unit * (high - low + 1)), dtype)


def _floats(dice: Dice, unit: np.ndarray, dtype: str, flavour: Flavour) -> np.ndarray:
    info, numbers = float_info(dtypes.to_numpy(dtype)), 6 * unit - 3
    match flavour:
        case "positive":
            numbers = 0.25 + 2 * unit
        case "negative":
            numbers = -0.25 - 2 * unit
        case "ascending":  # so that the last element is the largest in magnitude too
            numbers = 4 * unit - 1
        case "descending":
            numbers = 3 * unit
        case "whole":
            numbers = np.floor(7 * unit - 3)
        case "ties":
            numbers = np.floor(21 * unit - 10) / dice.pick((2, 4))
        case "tiny":
            scales = (0, 1e-12, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1)
            numbers *= _among(scales, _units(dice, dice.pick((unit.shape, (), ()))))
        case "large":
            numbers *= min(dice.pick((3, 10, 30, 100, 1e3, 1e5, 1e10)), float(info.max) / 3)
        case "spread":
            low, high = np.log2([float(info.smallest_subnormal), float(info.max) / 3])
            numbers *= 2.0 ** (low + (high - low) * _units(dice, unit.shape))
    return cast(numbers, dtype)


def _near(dice: Dice, unit: np.ndarray, dtype: str, literals: Sequence[float]) -> np.ndarray:
    centres = _among(literals, unit).astype(np.float64)
    offsets = (0, 0, 0, 1, -1, *((0.5, -0.5, 1e-3, -1e-3) if dtypes.is_float(dtype) else ()))
    with np.errstate(all="ignore"):
        scaled = centres * _among((1, 1, 1, 1, -1, 2), _units(dice, unit.shape))
        array = cast(scaled + _among(offsets, _units(dice, unit.shape)), dtype)
        if dice.chance(0.2):
            array = next_to(array, dice.pick((1, -1)))
        return np.where(np.isfinite(array), array, np.zeros_like(array))


def _hostile(dice: Dice, unit: np.ndarray, dtype: str, literals: Sequence[float]) -> np.ndarray:
    edges = edge_values(dtype)
    if literals:
        edges = np.concatenate([edges, cast(np.add.outer(literals, (0, 0, 1, -1)), dtype).ravel()])
    if dice.chance(0.3):  # few distinct values, so that they meet themselves and each other
        edges = _among(edges, _units(dice, (2,)))
    others = draw_array(dice, unit.shape, dtype, dice.pick(("benign", "spread")))
    return np.where(_units(dice, unit.shape) < 0.65, _among(edges, unit), others)

"""Random arrays, from the tame to those that break careless algebra."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any, Literal, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from termir.ir import dtypes

from .dice import SEEDS, Dice

Flavour: TypeAlias = Literal["whole", "benign", "positive", "hostile", "corners", "tiny"]
"""Small whole numbers; numbers of modest size; the same above zero; all sorts of awkward ones; only
the few most awkward, so that each pair of them meets; or zero and what is next to it."""

FLAVOURS: tuple[Flavour, ...] = ("benign", "hostile", "whole", "corners", "positive", "hostile")
_FEW = 512


def flavours_for(hostile: bool) -> tuple[Flavour, ...]:
    """All of `FLAVOURS`, or only the tame ones."""
    return FLAVOURS if hostile else FLAVOURS[::2]


def draw_flavour(dice: Dice, hostile: bool) -> Flavour:
    return dice.pick(flavours_for(hostile))


def float_info(dtype: Any) -> Any:
    """`np.finfo`, for bfloat16 and the 8-bit floats too."""
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


@cache
def edge_values(dtype: str) -> NDArray[Any]:
    """The values of a dtype at which identities tend to fail."""
    kind = dtypes.to_numpy(dtype)
    if dtypes.is_integer(dtype):
        info = ml_dtypes.iinfo(kind)  # type: ignore[no-untyped-call]
        near = [2**bits + step for bits in (7, 8, 11, 15, 24, 31, 53) for step in (-1, 0, 1)]
        edges = [0, 0, 1, -1, -1, 2, -2, 3, info.min, info.min, info.min + 1, info.max, info.max]
        edges += [info.max - 1, info.max // 2 + 1, *near[::2]]
        return np.array([n for n in edges if info.min <= n <= info.max], kind)
    real = float_info(kind)
    sizes = [0.0, 0.0, 0.0, 1.0, 0.5, 2.5, np.inf, np.inf, np.nan, 1e-8, 1e-4, 100.0, 1e4]
    sizes += map(float, (real.max, real.tiny, real.smallest_subnormal, real.eps, 2 / real.eps))
    return cast([*sizes, *(-size for size in sizes)], dtype)


@cache
def _corners(dtype: str) -> NDArray[Any]:
    if dtypes.is_integer(dtype):
        edges = edge_values(dtype)
        return np.concatenate([cast([0, 1, -1], dtype), [edges.min(), edges.max()]])
    return cast([0.0, -0.0, 0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan], dtype)


def cast(numbers: Any, dtype: str) -> NDArray[Any]:
    """The numbers in a dtype, rounded or wrapped as need be."""
    with np.errstate(all="ignore"):
        return np.asarray(numbers).astype(dtypes.to_numpy(dtype))


def draw_array(
    dice: Dice,
    shape: Sequence[int],
    dtype: str,
    flavour: Flavour = "benign",
    suspects: Sequence[float] = (),
) -> NDArray[Any]:
    """An array of this type. A hostile one also holds `suspects` and their neighbours."""
    seed, shape = dice.below(SEEDS), tuple(shape)
    if dtype == "bool":
        return np.asarray(_units(seed, shape) < 0.5)
    if flavour == "corners":
        corners = _corners(dtype)
        return np.asarray(corners[(_units(seed, shape) * len(corners)).astype(int)])
    tame = _tame(_units(seed, shape), dtype, flavour)
    if flavour != "hostile" and (flavour != "tiny" or dtypes.is_integer(dtype)):
        return tame
    rng = np.random.default_rng(seed + 1)
    if flavour == "tiny":
        scales = rng.choice((0, 1e-12, 1e-8, 1e-6, 1e-4, 1), dice.pick((shape, ())))
        return cast(tame * scales, dtype)
    edges = edge_values(dtype)
    if suspects:
        around = np.add.outer(suspects, (0, 0, 1, -1))
        edges = np.concatenate([edges, cast(around, dtype).ravel()])
    if dice.chance(0.3):  # few distinct values, so that they meet themselves and each other
        edges = edges[rng.integers(len(edges), size=2)]
    wild = np.frombuffer(rng.bytes(tame.nbytes), tame.dtype).reshape(shape)
    roll = rng.random(shape)
    chosen = edges[rng.integers(len(edges), size=shape)]
    return np.where(roll < 0.65, chosen, np.where(roll < 0.85, tame, _quiet(wild, tame)))


def _units(seed: int, shape: tuple[int, ...]) -> NDArray[Any]:
    """Numbers from 0 up to 1. A few are cut from a table, since seeding is slow."""
    if (count := prod(shape)) > _FEW:
        return np.random.default_rng(seed).random(shape)
    start = seed % (len(_table()) - _FEW)
    return _table()[start : start + count].reshape(shape)


@cache
def _table() -> NDArray[Any]:
    return np.random.default_rng(0).random(256 * _FEW)


def _tame(unit: NDArray[Any], dtype: str, flavour: Flavour) -> NDArray[Any]:
    if flavour != "whole" and not dtypes.is_integer(dtype):
        return cast(0.25 + 2 * unit if flavour == "positive" else 6 * unit - 3, dtype)
    high = 3 if flavour == "whole" else 9
    low = 1 if flavour == "positive" else 0 if dtype.startswith("u") else -high
    return cast(np.floor(low + unit * (high - low + 1)), dtype)


def _quiet(wild: NDArray[Any], tame: NDArray[Any]) -> NDArray[Any]:
    """Random bits may spell a signalling NaN, which no computation yields."""
    with np.errstate(all="ignore"):
        return np.where(wild == wild, wild, tame)

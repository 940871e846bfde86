"""The one source of choices for every generator. A roll of zero is always the simplest choice."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")
SEEDS = 1 << 32


class Dice:
    """Choices that follow from a seed."""

    def __init__(self, seed: int | str = 0) -> None:
        self._random = Random(seed).random

    def below(self, limit: int) -> int:
        return int(self._random() * limit)

    def fork(self) -> Dice:
        """Dice for a search by trial and error, whose single rolls are not worth shrinking."""
        return self

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def chance(self, probability: float) -> bool:
        return self.below(100) >= 100 - 100 * probability

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def recent(self, options: Sequence[T]) -> T:
        """One of the options, with a strong taste for the last few."""
        reach = self.pick((1, 1, 2, 3, 6, len(options)))
        return options[-1 - self.below(min(reach, len(options)))]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in range(len(left))]

    def subset(self, items: Iterable[T], probability: float = 0.5) -> list[T]:
        return [item for item in items if self.chance(probability)]


class DrawnDice(Dice):
    """Choices that someone else makes, as Hypothesis does in order to shrink them."""

    def __init__(self, draw_below: Callable[[int], int]) -> None:
        self._draw_below = draw_below

    def below(self, limit: int) -> int:
        return self._draw_below(limit) if limit > 1 else 0

    def fork(self) -> Dice:
        return Dice(self.below(SEEDS))

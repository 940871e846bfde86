"""What is remembered of nodes. Small proofs share much of it; a large one leaves little of use."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

RECENT: deque[object] = deque(maxlen=200_000)
"""The latest nodes are kept alive, since each run of a path makes those of the one before again."""

_KEPT_NODES = 15_000
_CLEARERS: list[Callable[[], None]] = [RECENT.clear]


def remembered(bits: int, typed: bool = False) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """`lru_cache` with room for `2 ** bits` results, which `trim` empties."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        cached = lru_cache(1 << bits, typed)(function)
        _CLEARERS.append(cached.cache_clear)
        return cast(Callable[P, T], cached)

    return decorate


def trim() -> None:
    """Between proofs. Millions of old objects would slow down the collector and Python's exit."""
    if len(RECENT) > _KEPT_NODES:
        for clear in _CLEARERS:
            clear()

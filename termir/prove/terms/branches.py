"""Following every way through Python code that branches on Z3 formulas, by running it again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

import z3

from ..errors import OutOfBudget, Refuted, Unmodelled
from ..symbolic.solver import satisfy

T = TypeVar("T")
_MOST_PATHS, _MOST_CHOICES = 1000, 200
_QUICK = 200_000
"""Z3's steps for a question whose answer only saves work."""

_CURRENT: ContextVar[Branch] = ContextVar("branch")


class Raised(Exception):
    """On this branch, Python would raise an error."""


@dataclass
class Branch:
    """One way through the code. `outer` is what is known of the code that called it."""

    script: list[tuple[int, int]]
    """For each choice, which option it takes, and out of how many."""
    outer: tuple[z3.BoolRef, ...]
    prunes: bool
    conditions: list[z3.BoolRef] = field(default_factory=list)
    step: int = 0

    def choose(self, options: Sequence[T]) -> T:
        return options[self._index(lambda: range(len(options)))]

    def decide(self, condition: z3.BoolRef) -> bool:
        """The truth of a condition. If it may be either, another branch takes the other."""
        condition = z3.simplify(condition)
        if z3.is_true(condition) or z3.is_false(condition):
            return bool(z3.is_true(condition))
        sides = condition, z3.Not(condition)

        def possible() -> range:
            if self.prunes and self.implies(sides[0]):
                return range(1)
            return range(self.prunes and self.implies(sides[1]), 2)

        index = self._index(possible)
        self.conditions.append(sides[index])
        return index == 0

    def implies(self, claim: z3.BoolRef) -> bool:
        answer = satisfy(z3.And(*self.outer, *self.conditions, z3.Not(claim)), _QUICK)
        return not isinstance(answer, z3.ModelRef) and bool(answer == z3.unsat)

    def _index(self, options: Callable[[], range]) -> int:
        if self.step == len(self.script):
            if self.step == _MOST_CHOICES:
                raise OutOfBudget("it branches on its values too often, as a loop over them does")
            indices = options()
            self.script.append((indices.start, indices.stop))
        self.step += 1
        return self.script[self.step - 1][0]


@contextmanager
def followed() -> Iterator[None]:
    """Around the run of a user's functions, which may be any Python and raise anything."""
    try:
        yield
    except (Refuted, Unmodelled):
        raise
    except RecursionError:
        raise Unmodelled("a side or a function of it is too deep") from None
    except Exception as error:
        raise Unmodelled(f"its Python cannot be followed: {error!r}") from error


def branch() -> Branch:
    """The one that is being followed."""
    return _CURRENT.get()


def explore(run: Callable[[], T], prunes: bool = True) -> Iterator[tuple[z3.BoolRef, T]]:
    """The condition and the result of each branch. Without `prunes`, some may be impossible."""
    around = _CURRENT.get(None)
    outer = (*around.outer, *around.conditions) if around else ()
    script: list[tuple[int, int]] = []
    for _ in range(_MOST_PATHS):
        token = _CURRENT.set(current := Branch(script, outer, prunes))
        try:
            result = run()
        finally:
            _CURRENT.reset(token)
        yield z3.And(*current.conditions), result
        while script and script[-1][0] + 1 == script[-1][1]:
            script.pop()
        if not script:
            return
        script[-1] = script[-1][0] + 1, script[-1][1]
    raise OutOfBudget("it has too many cases")

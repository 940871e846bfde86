"""What a match says of its terms is assumed as late as can be, when the guard has simplified it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ..symbolic.joining import once
from ..symbolic.nodes import subnodes
from .graph import Symbolic
from .pinning import evaluate_again


class Deferred:
    def __init__(self) -> None:
        self._steps: list[tuple[Symbolic, Callable[[], None]]] = []
        self._done: list[Symbolic] = []
        self.is_stale = False
        """Whether more is known than when the terms that are done were evaluated."""

    def add(self, term: Symbolic, step: Callable[[], None]) -> None:
        """A step that assumes something of a term. Inner terms come first."""
        self._steps.append((term, step))

    def assume(self, *terms: Symbolic) -> None:
        """Take the steps for some terms, and for those in them."""
        inside = set(subnodes(terms))
        due = [pair for pair in self._steps if pair[0] in inside]
        self._steps = [pair for pair in self._steps if pair[0] not in inside]
        if due and self.is_stale:
            once(partial(evaluate_again, *self._done))
            self.is_stale = False
        for term, step in due:
            once(step)
            self._done.append(term)

    def assume_all(self) -> None:
        self.assume(*[term for term, _ in self._steps])

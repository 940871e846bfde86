"""One application of a rule set: its budget of firings, and whoever watches it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any

from termir.term import Term, postorder

from .errors import Firing, LoopError
from .index import Index
from .rule import Matcher, Rule

if TYPE_CHECKING:
    from .ruleset import RuleSet

BASE_FIRINGS = 10_000
FIRINGS_PER_NODE = 20
MAX_ROUNDS = 200
_SAMPLE = 64


class Observer:
    """Watches a run. Without one, the engine does no work on its behalf."""

    def matcher(self, rule: Rule) -> Matcher:
        """The function to call in place of the rule's own, each time that it is tried."""
        return rule.matcher

    def fired(self, firing: Firing) -> None:
        """A firing was accepted."""

    def translated(self, step: str, before: object, after: object) -> None:
        """A step that is no rule, but a function of the whole program, changed it."""

    def index(self, rules: list[Rule]) -> Index:
        """How rules are chosen for a term."""
        return Index(rules, self.matcher)


class Run:
    def __init__(self, rules: RuleSet, observer: Observer | None, size: Callable[[], int]) -> None:
        self.rules = rules
        self.observer = observer
        self.forward, self.backward = rules.indexes(observer)
        self.handlers: dict[type, dict[type, Any]] = defaultdict(dict)
        """How each class of walker enters each kind of term."""
        self.firings = 0
        self.spent: Counter[Hashable] = Counter()
        """What rules have taken of each resource with `ctx.spend`."""
        self._last_size = 0
        self.is_over = False
        """Whether the one firing of `once` has happened."""
        self._size: Callable[[], int] | None = None if rules.max_firings else size
        self._budget = rules.max_firings or BASE_FIRINGS
        self._history: list[Firing] = []
        self._watch = 0 if observer or rules.order == "once" else self._budget

    def fired(self, rule: Rule, before: Any, after: Any) -> bool:
        """Count a firing, and say whether it is to be the last."""
        self.firings += 1
        if self.firings > self._watch:
            self._watched(Firing(rule, before, after))
        return self.is_over

    def _watched(self, firing: Firing) -> None:
        self.is_over = self.rules.order == "once"
        if self.observer is not None:
            self.observer.fired(firing)
        if self.firings > self._budget and self._size is not None:
            # Measured only now, since few runs come this far.
            self._budget += FIRINGS_PER_NODE * self._size()
            self._watch, self._size = self._watch and self._budget, None
        if self.firings > self._budget:
            self._history.append(firing)
            if len(self._history) == _SAMPLE:
                raise LoopError(self._history)

    def repeats(self, rounds: int, terms: Iterable[Term]) -> bool:
        """Whether another round may follow this many. Many that shrink nothing are a loop."""
        if rounds % (MAX_ROUNDS // 2) == 0:
            before, self._last_size = self._last_size, len(postorder(*terms))
            if rounds >= MAX_ROUNDS and self._last_size >= before:
                self._budget, self._watch, self._size = 0, 0, None
        return self.rules.order == "innermost"

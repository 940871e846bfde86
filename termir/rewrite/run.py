"""A plan for applying rules, and one run of it with its budget of firings."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, fields
from enum import Enum
from functools import cached_property
from operator import attrgetter
from weakref import WeakKeyDictionary

from termir.term import Term, postorder

from .equations import BASE_FIRINGS, FIRINGS_PER_NODE, SAMPLE, Equations, compiled
from .index import Index
from .observer import Firing, LoopError, Observer
from .rule import Rule

MAX_ROUNDS = 200


class Order(Enum):
    INNERMOST = "to a fixpoint, innermost first"
    BOTTOM_UP = "once at each node, bottom up"
    TOP_DOWN = "once at each node, top down"
    ONCE = "once"


@dataclass(frozen=True, eq=False)
class Plan:
    """Rules and the way to apply them, with all that is compiled or remembered for that."""

    rules: tuple[Rule, ...]
    order: Order = Order.INNERMOST
    keep_orphans: bool = False
    """Whether a binding stays when a firing removes its last use."""
    max_firings: int | None = None

    def indexes(self, index: Callable[[list[Rule]], Index]) -> tuple[Index, Index]:
        """The forward rules and the backward rules."""
        forward = [rule for rule in self.rules if not rule.backward]
        return index(forward), index([rule for rule in self.rules if rule.backward])

    @cached_property
    def unobserved_indexes(self) -> tuple[Index, Index]:
        return self.indexes(lambda rules: Index(rules, attrgetter("matcher")))

    @cached_property
    def equations(self) -> Equations | None:
        """The rules as compiled code, if they are a first-order system that runs innermost."""
        return compiled(self.rules, self.max_firings) if self.order is Order.INNERMOST else None

    @cached_property
    def results(self) -> defaultdict[Hashable, WeakKeyDictionary[Term, Term | None]]:
        """What became of each function so far, or None for no change, for a second run to use.

        There is a table for each setting that rules can tell from another.
        """
        return defaultdict(WeakKeyDictionary)

    def __reduce__(self) -> tuple[object, ...]:
        return Plan, tuple(getattr(self, field.name) for field in fields(self))


class Run:
    """`size` measures the input, on which the budget depends."""

    def __init__(self, plan: Plan, observer: Observer | None, size: Callable[[], int]) -> None:
        self.plan = plan
        self.observer = observer
        indexes = plan.unobserved_indexes if observer is None else plan.indexes(observer.index)
        self.forward, self.backward = indexes
        self.firings = 0
        self.is_over = False
        """Whether the one firing of `once` has happened."""
        self.spent: Counter[Hashable] = Counter()
        """What rules have used of resources that they limit themselves."""
        self._size: Callable[[], int] | None = None if plan.max_firings else size
        self._last_size = 0
        self._budget = plan.max_firings or BASE_FIRINGS
        self._history: list[Firing] = []
        self._unwatched = 0 if observer or plan.order is Order.ONCE else self._budget
        """How many firings need only be counted."""

    def fired(self, rule: Rule, before: Term, after: object) -> bool:
        """Count a firing, and say whether it is to be the last."""
        self.firings += 1
        if self.firings > self._unwatched:
            self._watch(Firing(rule, before, after))
        return self.is_over

    def _watch(self, firing: Firing) -> None:
        self.is_over = self.plan.order is Order.ONCE
        if self.observer is not None:
            self.observer.fired(firing)
        if self.firings > self._budget and self._size is not None:
            # Measured only now, since few runs come this far.
            self._budget += FIRINGS_PER_NODE * self._size()
            self._unwatched, self._size = self._unwatched and self._budget, None
        if self.firings > self._budget:
            self._history.append(firing)
            if len(self._history) == SAMPLE:
                raise LoopError(self._history)

    def repeats(self, rounds: int, terms: Iterable[Term]) -> bool:
        """Whether another round may follow this many. Many that shrink nothing are a loop."""
        if rounds % (MAX_ROUNDS // 2) == 0:
            before, self._last_size = self._last_size, len(postorder(*terms))
            if rounds >= MAX_ROUNDS and self._last_size >= before:
                self._budget, self._unwatched, self._size = 0, 0, None
        return self.plan.order is Order.INNERMOST

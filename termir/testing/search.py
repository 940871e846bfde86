"""The search for a term on which a rule is wrong, guided by the coverage of the rule's own code.

It knows nothing of tensors. All that it needs of a language is in `Language`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain, islice
from typing import Generic, NamedTuple, Protocol, TypeVar

from termir.rewrite import Rule

from .coverage import Comparison, Probe, Trace
from .generate.dice import Dice

T = TypeVar("T")
C = TypeVar("C", covariant=True)

_KEPT = 4
"""How many terms are kept for each path through the rule, and each profile of its numbers."""
_HOPELESS = 1000
"""After this many tries without one instance of the left side, there is taken to be none."""
_BARREN = 8000
"""Once so many nodes of the left side have been built in vain, most tries go to variants."""
_CLIMB = 4
"""How many times in a row a term that the rule declines is changed to suit it."""


class Language(Protocol[T, C]):
    """How to make and judge terms `T` for one rule. `C` is a counterexample."""

    def instance(self, dice: Dice) -> T | None:
        """One try at a new term that the left side matches."""

    def variant(self, term: T, dice: Dice, comparison: Comparison | None) -> T | None:
        """One try at a similar term; if possible, one that takes the comparison to its boundary."""

    def key(self, term: T) -> Hashable:
        """Equal for terms that are not worth testing twice."""

    def fires(self, rule: Rule, term: T) -> bool:
        """False only if the rule, or this instrumented copy of it, certainly leaves the term."""

    def verdicts(self, term: T, dice: Dice, fires: bool) -> Iterator[C | None]:
        """For each program made of the term that the rule changes, None or a counterexample."""


class _Entry(NamedTuple, Generic[T]):
    term: T
    trace: Trace
    fires: bool


class Search(Generic[T, C]):
    """`admits` narrows the search to some terms."""

    def __init__(
        self,
        language: Language[T, C],
        rule: Rule,
        dice: Dice,
        admits: Callable[[T], bool] = lambda term: True,
    ) -> None:
        self.language, self.dice, self.admits = language, dice, admits
        self.firings = 0
        self.fired: list[T] = []
        self.size = len(list(rule.lhs.subpatterns()))
        """That of the left side, with which the cost of an instance grows."""
        self._misses = 0
        self._probe = Probe(rule)
        self._seen: set[Hashable] = set()
        self._corpus: tuple[dict[Hashable, dict[Hashable, _Entry[T]]], ...] = ({}, {})
        """By path, the terms that the rule declined, and those that it took."""

    @property
    def is_barren(self) -> bool:
        """Whether instances that are built from scratch cost much, and hardly ever fire."""
        return self._misses * self.size > _BARREN

    def run(self, firings: int, tries: int, seeds: Iterable[T] = ()) -> Iterator[tuple[T, C]]:
        """The counterexamples found until there have been so many firings, or tries."""
        for seed in seeds:
            yield from self._tested(self._entry(seed))
        for tried, entry in enumerate(islice(self._entries(), tries)):
            if self.firings >= firings or (tried > _HOPELESS and not self._seen):
                return
            yield from self._tested(entry)

    def sample(self, count: int, seeds: Iterable[T] = ()) -> list[T]:
        """Up to this many terms on which the rule fires, without judging any."""
        entries = chain(map(self._entry, seeds), islice(self._entries(), 30 * count))
        return list(islice((entry.term for entry in entries if entry and entry.fires), count))

    def _entries(self) -> Iterator[_Entry[T] | None]:
        """One for each try. A term that the rule declines may be changed to suit it, in steps."""
        while True:
            yield (entry := self._next())
            for _ in range(self.dice.pick((0, 2, _CLIMB))):
                if entry is None or entry.fires or not entry.trace.comparisons:
                    break
                yield (step := self._entry(self._steered(entry)))
                if step and (step.fires or step.trace.depth() >= entry.trace.depth()):
                    entry = step

    def _next(self) -> _Entry[T] | None:
        dice, (declined, taken) = self.dice, self._corpus
        if taken and dice.chance(0.8 if self.is_barren else 0.55):
            entry = dice.pick([*dice.pick([*taken.values()]).values()])
            comparisons = entry.trace.comparisons
            comparison = dice.pick(comparisons) if comparisons and dice.chance(0.2) else None
            return self._entry(self.language.variant(entry.term, dice, comparison))
        if declined and dice.chance(0.85 if self.is_barren else 0.15 if taken else 0.6):
            paths = [[*entries.values()] for entries in declined.values()]
            paths.sort(key=lambda entries: entries[0].trace.depth())
            entry = dice.pick(dice.recent(paths))
            if entry.trace.comparisons and dice.chance(0.6):
                return self._entry(self._steered(entry))
            return self._entry(self.language.variant(entry.term, dice, None))
        new = self._entry(self.language.instance(dice))
        self._misses = 0 if new and new.fires else self._misses + 1
        return new

    def _steered(self, entry: _Entry[T]) -> T | None:
        """The comparison that made a rule decline is one of the last."""
        return self.language.variant(
            entry.term, self.dice, self.dice.recent(entry.trace.comparisons)
        )

    def _entry(self, term: T | None) -> _Entry[T] | None:
        """A new term, with what the rule does on it, which joins the corpus."""
        if term is None or (key := self.language.key(term)) in self._seen:
            return None
        self._seen.add(key)
        fires = self.language.fires(self._probe.rule, term)
        entry = _Entry(term, self._probe.take(), fires)
        if fires and not self.admits(term):
            return None
        if fires or entry.trace.branches:
            entries = self._corpus[fires].setdefault(entry.trace.path(), {})
            entries[entry.trace.profile(), self.dice.below(_KEPT)] = entry
        return entry

    def _tested(self, entry: _Entry[T] | None) -> Iterator[tuple[T, C]]:
        if entry is None or not (entry.fires or self.admits(entry.term)):
            return
        before = self.firings
        for found in self.language.verdicts(entry.term, self.dice, entry.fires):
            self.firings += 1
            if found is not None:
                yield entry.term, found
        if entry.fires and self.firings > before:
            self.fired.append(entry.term)

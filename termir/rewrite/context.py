"""What a rule can ask about the place where it is tried: its `ctx` parameter."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from itertools import chain
from typing import Any, TypeVar

from termir.term import Term, binders, payload_key, postorder

R = TypeVar("R")


class Context:
    """The context of one sweep over the term `root`."""

    def __init__(self, root: Any) -> None:
        self.definitions: dict[Any, Any] = {}
        """The value of each variable that patterns may look through here."""
        self.spent: Counter[Hashable] = Counter()
        self.begin(root)

    def begin(self, root: Any) -> None:
        """Turn to a term, of which nothing is known yet."""
        self.root = root
        self.consulted = False
        """Whether a rule read a fact about the whole term, which firings make stale."""
        self.changes: list[tuple[Any, Any, tuple[Any, ...] | None]] = []
        """Each term that took another's place; for a firing, with the uses that it gave up."""
        self._counted = 0
        self._unused: dict[Any, tuple[Any, ...]] = {}
        self._counts: Counter[Any] | None = None
        self._facts: dict[Any, Any] = {}

    def value(self, term: Any) -> Any:
        """What a variable is defined as, if that may be looked at; any other term as it is."""
        return self.definitions.get(term, term)

    def same(self, a: Any, b: Any) -> bool:
        """Whether two matched things are certainly one value."""
        if type(a) is tuple and type(b) is tuple:
            return len(a) == len(b) and all(map(self.same, a, b))
        if isinstance(a, Term) and isinstance(b, Term):
            return a is b or self._same_terms(a, b)
        return bool(payload_key(a) == payload_key(b))

    def _same_terms(self, a: Any, b: Any) -> bool:
        return False

    def fact(self, analysis: Callable[[Any], R]) -> R:
        """`analysis(root)`, computed once a sweep. A sweep that changes the term is repeated."""
        self.consulted = True
        if analysis not in self._facts:
            self._facts[analysis] = analysis(self.root)
        return self._facts[analysis]  # type: ignore[no-any-return]

    def spend(self, resource: Hashable, amount: int, limit: float) -> bool:
        """Take from a budget that lasts the whole run, unless the total would pass the limit."""
        if self.spent[resource] + amount > limit:
            return False
        self.spent[resource] += amount
        return True

    def uses(self, term: Term) -> int:
        """How many places use a term. It may say too many until the next sweep, never too few."""
        self.consulted = True
        if self._counts is None:
            self._counts = self._count(postorder(self.root))
        counts = self._counts
        for old, new, released in self.changes[self._counted :]:
            if released is not None:
                added = postorder(new, enter=lambda part: part not in counts)
                for part, more in self._count([p for p in added if p not in counts]).items():
                    self._shift(counts, part, more)
            self._shift(counts, new, counts[old])
            for part in released or ():
                self._shift(counts, part, -1)
        self._counted = len(self.changes)
        return counts[term] if counts[term] > 0 else 2

    def _shift(self, counts: Counter[Any], root: Any, change: int) -> None:
        """Change a count. A term that loses its last use, or regains one, passes that on."""
        stack = [(root, change)]
        while stack:
            term, change = stack.pop()
            counts[term] += change
            if change < 0 and counts[term] == 0 and term not in self._unused:
                self._unused[term] = self._held_by(term)
                stack += [(part, -1) for part in self._unused[term]]
            elif change > 0 and term in self._unused:
                stack += [(part, 1) for part in self._unused.pop(term)]

    def _held_by(self, term: Any) -> tuple[Any, ...]:
        """The uses that end when a term has none."""
        return term.children() if term.interned and not term.is_scope else ()

    def _count(self, terms: list[Any]) -> Counter[Any]:
        counts = Counter(chain.from_iterable([term.children() for term in terms if term.interned]))
        counts.subtract([var for term in terms if term.is_scope for var in binders(term)])
        return counts

"""What one sweep has changed so far, and the facts about its input that rules asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable
from itertools import chain, repeat
from typing import TypeVar, cast

from termir.term import Term, binders, postorder

R = TypeVar("R")
T = TypeVar("T")
HeldBy = Callable[[Term], Iterable[Term]]
"""The uses that end when a term has none."""


class Journal:
    """The engine writes here, and a rule's `ctx` answers from it."""

    def __init__(self, root: Term, spent: Counter[Hashable] | None = None) -> None:
        self.root = root
        self.spent = Counter() if spent is None else spent
        """What rules have taken with `ctx.spend`, which all the sweeps of a run share."""
        self.consulted = False
        """Whether a rule read a fact about the whole term, which firings make stale."""
        self.changes: list[tuple[Term, Term, tuple[Term, ...] | None]] = []
        """Each term that took another's place; for a firing, with the uses that it gave up."""
        self.undo: list[Callable[[], object]] = []
        """How to take back what the rule that is being tried has asked for, should it decline."""
        self._facts: dict[Hashable, object] = {}
        self._counts: Counter[Term] | None = None
        self._counted = 0
        self._unused: dict[Term, tuple[Term, ...]] = {}
        self._latest = root, root
        """The ends of the last run of changes, each of which went on from the one before."""

    def moved(self, old: Term, new: Term) -> None:
        """The uses of `old` are now uses of `new`, which is `old` rebuilt or a name for it."""
        self.changes.append((old, new, None))

    def replaced(self, old: Term, new: Term, released: tuple[Term, ...] | None = None) -> None:
        """A firing put `new` for `old`, which ends a use of each of its children, or of these."""
        self.changes.append((old, new, old.children() if released is None else released))

    def rewind(self, length: int) -> None:
        """Forget the changes since there were this many, unless the counts have taken them in."""
        del self.changes[max(length, self._counted) :]

    def end_attempt(self, accepted: bool) -> None:
        while self.undo and not accepted:
            self.undo.pop()()
        self.undo.clear()

    def fact(self, analysis: Callable[[T], R]) -> R:
        self.consulted = True
        if analysis not in self._facts:
            self._facts[analysis] = analysis(cast(T, self.root))
        return cast(R, self._facts[analysis])

    def uses(self, term: Term, held_by: HeldBy) -> int:
        """The input's uses are counted when first asked for, and then follow the changes."""
        self.consulted = True
        if self._counts is None:
            self._counts = _uses_by(postorder(self.root))
        if self._counted < len(self.changes):
            self._follow_changes(self._counts, held_by)
        count = self._counts.get(term, 0)
        return count if count > 0 else 2  # of a term never counted, assume sharing

    def _follow_changes(self, counts: Counter[Term], held_by: HeldBy) -> None:
        unused = self._unused

        def shift(start: Term, change: int) -> None:
            """A term that loses its last use, or regains one, passes that on."""
            stack = [(start, change)]
            for part, change in stack:
                counts[part] = count = counts.get(part, 0) + change
                if change < 0 and count == 0 and part not in unused:
                    unused[part] = held = tuple(held_by(part))
                    stack += zip(held, repeat(-1))
                elif change > 0 and part in unused:
                    stack += zip(unused.pop(part), repeat(1))

        for old, new, released in self.changes[self._counted :]:
            first, last = self._latest
            if released is None and old is first and new is last:  # it only sums those up
                continue
            self._latest = first if old is last else old, new
            if released is not None and new not in counts and new.children():
                for part, more in _new_uses(new, counts):
                    shift(part, more)
            shift(new, counts.get(old, 0))
            for part in released or ():
                shift(part, -1)
        self._counted = len(self.changes)


def _new_uses(term: Term, counted: Container[Term]) -> Iterable[tuple[Term, int]]:
    """The uses by a term and by those of its parts that are not yet counted."""
    if term.interned and not term.is_scope and all(map(counted.__contains__, term.children())):
        return zip(term.children(), repeat(1))
    added = postorder(term, enter=lambda part: part not in counted)
    return _uses_by([part for part in added if part not in counted]).items()


def _uses_by(terms: list[Term]) -> Counter[Term]:
    counts = Counter(chain.from_iterable([term.children() for term in terms if term.interned]))
    counts.subtract([var for term in terms if term.is_scope for var in binders(term)])
    return counts

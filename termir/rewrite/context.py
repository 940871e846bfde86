"""What a rule can ask about the place where it is tried: its `ctx` parameter."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

from termir.term import Term, payload_key

from .journal import Journal

R = TypeVar("R")
T = TypeVar("T")


class Context:
    """The questions that a rule of any language may ask. `Context(term)` is for a lone term."""

    def __init__(self, root: Term, journal: Journal | None = None) -> None:
        self._journal = journal or Journal(root)
        self.root = root
        """The function or term that is being rewritten, as it was before this sweep."""
        self.definitions: Mapping[Term, Term] = {}
        """The value of each variable that patterns may look through here."""

    def value(self, term: Term) -> Term:
        """What a variable is defined as, if that may be looked at; any other term as it is."""
        return self.definitions.get(term, term)

    def same(self, a: object, b: object) -> bool:
        """Whether two matched things are certainly one value."""
        if type(a) is tuple and type(b) is tuple:
            return len(a) == len(b) and all(map(self.same, a, b))
        if isinstance(a, Term) and isinstance(b, Term):
            return a is b or self._same_terms(a, b)
        return payload_key(a) == payload_key(b)

    def fact(self, analysis: Callable[[T], R]) -> R:
        """`analysis(root)`, computed once a sweep. A sweep that changes the term is repeated."""
        return self._journal.fact(analysis)

    def uses(self, term: Term) -> int:
        """How many places use a term. It may say too many until the next sweep, never too few."""
        return self._journal.uses(term, self._held_by)

    def spend(self, resource: Hashable, amount: int, limit: float) -> bool:
        """Take from a budget that lasts the whole run, unless the total would pass the limit."""
        spent = self._journal.spent
        if spent[resource] + amount > limit:
            return False
        spent[resource] += amount
        return True

    def _same_terms(self, a: Term, b: Term) -> bool:
        return False

    def _held_by(self, term: Term) -> Iterable[Term]:
        return term.children() if term.interned and not term.is_scope else ()

"""Finds where a pattern matches, by running the engine with a rule that always declines."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from termir.passes import Roots
from termir.rewrite import Matcher, Observer, Rule, innermost
from termir.term import Term

from .places import Place, occurrences
from .variables import Subject


class Found(NamedTuple):
    term: Any
    wildcards: dict[str, Any]
    place: Place


class _Search(Observer):
    def __init__(self) -> None:
        self.hits: dict[Term, dict[str, Any]] = {}

    def matcher(self, rule: Rule) -> Matcher:
        def note(term: Term, ctx: Any) -> None:
            wildcards = next(rule.matches(term, ctx), None)
            if wildcards is not None:
                self.hits.setdefault(term, wildcards)

        return note


def find(pattern: Any, subject: Subject, when: Callable[..., Any] | None = None) -> list[Found]:
    """Each place where a rule with this pattern and guard would match, in program order.

    A rule may be given for both. A value that several bindings have is found at each of them.
    Several roots are found once, in one order, as `Roots` at the place of the first.
    """
    probe = pattern if isinstance(pattern, Rule) else Rule("find", pattern, lambda: None, when=when)
    search = _Search()
    innermost(probe, keep_orphans=True)(subject, search)
    hits = search.hits
    places = [pair for pair in occurrences(subject) if pair[0] in hits] if hits else []
    located = dict(places)
    # The sweep renames a variable that is bound twice, so its terms may not be the subject's.
    places += [(term, Place()) for term in hits if term not in located and type(term) is not Roots]
    groups = {frozenset(term.values): term for term in reversed(hits) if type(term) is Roots}
    if groups:
        roots = dict(reversed(list(occurrences(subject))))
        ordered = [term for term in hits if groups.get(frozenset(term.children())) is term]
        places += [(term, roots.get(term.children()[0], Place())) for term in ordered]
    return [Found(term, hits[term], place) for term, place in places]

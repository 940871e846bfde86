"""Finds where a pattern matches, by running the engine with a rule that always declines."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from termir.ir import Module
from termir.passes import Roots
from termir.rewrite import Context, Observer, Pattern, Rule, innermost
from termir.rewrite.rule import Matcher
from termir.term import Term, TermirError

from .places import Place, occurrences
from .variables import Subject

Match: TypeAlias = dict[str, Any]
"""A wildcard may stand for a term, a size or the value of any attribute."""


class Found(NamedTuple):
    """A term that matches, with its wildcards and its place."""

    term: Term
    wildcards: Match
    place: Place


class _Search(Observer):
    def __init__(self) -> None:
        self.hits: dict[Term, Match] = {}

    def matcher(self, rule: Rule) -> Matcher:
        def note(term: Term, ctx: Context) -> None:
            wildcards = next(rule.matches(term, ctx), None)
            if wildcards is not None:
                self.hits.setdefault(term, wildcards)

        return note


def find(
    pattern: Pattern | Term | Rule, subject: Subject, when: Callable[..., object] | None = None
) -> list[Found]:
    """Each place where a rule with this pattern and guard would match, in program order.

    A rule may be given for both. A term is found at each of its `occurrences`.
    Several roots are found once, in one order, as `Roots` at the place of the first.
    """
    if isinstance(pattern, Module):
        raise TermirError("expected the pattern first, and then the module to search")
    probe = pattern if isinstance(pattern, Rule) else Rule("find", pattern, lambda: None, when=when)
    search = _Search()
    innermost(probe, keep_orphans=True)(subject, search)
    hits = search.hits
    places = [pair for pair in occurrences(subject) if pair[0] in hits] if hits else []
    located = dict(places)
    # The sweep renames a variable that is bound twice, so its terms may not be the subject's.
    places += [(hit, Place()) for hit in hits if hit not in located and not isinstance(hit, Roots)]
    groups: dict[frozenset[Term], Roots] = {}
    for hit in hits:
        if isinstance(hit, Roots):
            groups.setdefault(frozenset(hit.values), hit)
    first = dict(reversed(list(occurrences(subject)))) if groups else {}
    places += [(group, first.get(group.values[0], Place())) for group in groups.values()]
    return [Found(term, hits[term], place) for term, place in places]

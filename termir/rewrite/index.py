"""Finds the few rules that could fire on a term, from its head and those of two children."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from termir.term import Term

from .rule import Matcher, Rule

_LIMIT = 10_000
"""Scalar constants are heads, so there is no end to the keys that a table could collect."""

Candidates = tuple[tuple[Rule, Matcher], ...]


class Group(dict[Any, Candidates]):
    """The rules for one head, by the heads of the first two children. It fills as it is used."""

    __slots__ = ("matcher_of", "rules")

    def __init__(self, rules: list[Rule], matcher_of: Callable[[Rule], Matcher]) -> None:
        self.rules = rules
        self.matcher_of = matcher_of

    def select(self, key: Any, children: tuple[Term, ...]) -> Candidates:
        if len(self) > _LIMIT:
            self.clear()
        found = [rule for rule in self.rules if rule.lhs.admits_children(children)]
        self[key] = candidates = tuple([(rule, self.matcher_of(rule)) for rule in found])
        return candidates


class Index:
    def __init__(self, rules: Iterable[Rule], matcher_of: Callable[[Rule], Matcher]) -> None:
        self.rules = tuple(rules)
        self.matcher_of = matcher_of
        self.groups: dict[Any, Group | None] = {}

    def group(self, term: Term, sort: type) -> Group | None:
        """The rules for terms with this head. A bare wildcard takes only those of this sort."""
        if len(self.groups) > _LIMIT:
            self.groups.clear()
        rules = [rule for rule in self.rules if rule.lhs.admits(term)]
        if not isinstance(term, sort):
            rules = [rule for rule in rules if rule.lhs.names_a_kind()]
        self.groups[term.head] = group = Group(rules, self.matcher_of) if rules else None
        return group

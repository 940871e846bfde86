"""Finds the few rules that could fire on a term, from its head and those of two children."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from typing import Any

from termir.term import Term

from .rule import Matcher, Rule

_LIMIT = 10_000
"""Scalar constants are heads, so there is no end to the keys that a table could collect."""

Candidates = tuple[tuple[Rule, Matcher], ...]


class Group(dict[Any, Candidates]):
    """The rules for one head, by the heads of the first two children. It fills as it is used."""

    __slots__ = ("by_root_only", "matcher_of", "rules")

    def __init__(
        self,
        rules: list[Rule],
        matcher_of: Callable[[Rule], Matcher],
        by_root_only: Container[Rule],
    ) -> None:
        self.rules = rules
        self.by_root_only = by_root_only
        self.matcher_of = matcher_of

    def select(self, key: Any, children: tuple[Term, ...]) -> Candidates:
        if len(self) > _LIMIT:
            self.clear()
        found = [
            rule
            for rule in self.rules
            if rule in self.by_root_only or rule.lhs.admits_children(children)
        ]
        self[key] = candidates = tuple([(rule, self.matcher_of(rule)) for rule in found])
        return candidates


class Index:
    """The rules `by_root_only` are tried whatever the children, to learn how near they come."""

    def __init__(
        self,
        rules: Iterable[Rule],
        matcher_of: Callable[[Rule], Matcher],
        by_root_only: Container[Rule] = (),
    ) -> None:
        self.by_root_only = by_root_only
        self.rules = tuple(rules)
        self.matcher_of = matcher_of
        self.groups: dict[Any, Group | None] = {}
        self._sorts: dict[type, dict[Rule, Any]] = {}

    def of_sort(self, sort: type) -> dict[Rule, Any]:
        """The rules whose left side is a pattern of this class, each with that pattern."""
        if sort not in self._sorts:
            sides = {rule: rule.lhs.plain() for rule in self.rules}
            self._sorts[sort] = {rule: lhs for rule, lhs in sides.items() if isinstance(lhs, sort)}
        return self._sorts[sort]

    def group(self, term: Term, sort: type) -> Group | None:
        """The rules for terms with this head. A bare wildcard takes only those of this sort."""
        if len(self.groups) > _LIMIT:
            self.groups.clear()
        rules = [rule for rule in self.rules if rule.lhs.admits(term)]
        if not isinstance(term, sort):
            rules = [rule for rule in rules if rule.lhs.names_a_kind()]
        group = Group(rules, self.matcher_of, self.by_root_only) if rules else None
        self.groups[term.head] = group
        return group

"""Finds the few rules that could fire on a term, from its head and those of two children."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from functools import cached_property
from typing import Any

from termir.term import Term

from .rule import Matcher, Rule

_LIMIT = 10_000
"""Scalar constants are heads, so there is no end to the keys that a table could collect."""

Candidates = tuple[tuple[Rule, Matcher], ...]


class Group(dict[Any, Candidates]):
    """The rules for one head, by the heads of the first two children. It fills as it is used."""

    __slots__ = ("rules",)

    def __init__(self, rules: list[Rule]) -> None:
        self.rules = rules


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

    @cached_property
    def _numbers(self) -> set[Any]:
        return {number for rule in self.rules for number in rule.lhs.numbers()}

    def _alike(self, term: Term) -> Any:
        """The term's head, except that all the numbers that no rule names are one."""
        is_unnamed = type(term.head) in (int, float) and term.head not in self._numbers
        return (type(term),) if is_unnamed else term.head

    def group(self, term: Term, sort: type) -> Group | None:
        """The rules for terms with this head. A bare wildcard takes only those of this sort."""
        if len(self.groups) > _LIMIT:
            self.groups.clear()
        if (alike := self._alike(term)) not in self.groups:
            rules = [rule for rule in self.rules if rule.lhs.admits(term)]
            if not isinstance(term, sort):
                rules = [rule for rule in rules if rule.lhs.names_a_kind()]
            self.groups[alike] = Group(rules) if rules else None
        group = self.groups[term.head] = self.groups[alike]
        return group

    def select(self, group: Group, key: Any, children: tuple[Term, ...]) -> Candidates:
        """The rules of a group for these first children, whose heads are `key`."""
        if len(group) > _LIMIT:
            group.clear()
        if (alike := tuple(map(self._alike, children))) not in group:
            group[alike] = tuple(
                (rule, self.matcher_of(rule))
                for rule in group.rules
                if rule in self.by_root_only or rule.lhs.admits_children(children)
            )
        candidates = group[key] = group[alike]
        return candidates

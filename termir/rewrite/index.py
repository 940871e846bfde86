"""Finds the few rules that could fire on a term, from its head and those of two children."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable
from functools import cached_property
from math import frexp
from typing import TypeVar, cast

from termir.term import Term

from .pattern import Pattern
from .rule import Matcher, Rule

_LIMIT = 10_000
"""Scalar constants are heads, so there is no end to the keys that a table could collect."""

P = TypeVar("P", bound=Pattern)
Candidates = tuple[tuple[Rule, Matcher], ...]


def magnitude(head: Hashable) -> int | None:
    """The binary exponent of a head that is a number. `admits` may tell numbers apart by it."""
    if type(head) is int:
        return head.bit_length()
    return frexp(head)[1] if type(head) is float else None


class Group(dict[Hashable, Candidates]):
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
        self.groups: dict[Hashable, Group | None] = {}
        """For each head met so far, the rules that may fire on it; None if there are none."""
        self.ruleless: set[Hashable] = set()
        """The heads whose group is None, for inner loops that want to skip the look-up."""
        self._by_root: dict[type, dict[Rule, Pattern]] = {}

    def rooted_at(self, kind: type[P]) -> dict[Rule, P]:
        """The rules whose left side is a pattern of this class, each with that pattern."""
        if kind not in self._by_root:
            roots = {rule: rule.lhs.plain() for rule in self.rules}
            self._by_root[kind] = {r: root for r, root in roots.items() if isinstance(root, kind)}
        return cast("dict[Rule, P]", self._by_root[kind])

    @cached_property
    def _numbers(self) -> set[Hashable]:
        return {number for rule in self.rules for number in rule.lhs.numbers()}

    def _alike(self, term: Term) -> Hashable:
        """The term's head, except that numbers which no rule names go by their magnitude."""
        size = magnitude(term.head)
        return term.head if size is None or term.head in self._numbers else (type(term), size)

    def group(self, term: Term, sort: type) -> Group | None:
        """The rules for terms with this head. A bare wildcard takes only those of this sort."""
        if len(self.groups) > _LIMIT:
            self.groups.clear()
            self.ruleless.clear()
        if (alike := self._alike(term)) not in self.groups:
            rules = [rule for rule in self.rules if rule.lhs.admits(term)]
            if not isinstance(term, sort):
                rules = [rule for rule in rules if rule.lhs.names_a_kind()]
            self.groups[alike] = Group(rules) if rules else None
        group = self.groups[term.head] = self.groups[alike]
        if group is None:
            self.ruleless.add(term.head)
        return group

    def select(self, group: Group, key: Hashable, children: tuple[Term, ...]) -> Candidates:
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

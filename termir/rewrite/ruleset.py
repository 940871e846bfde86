"""Rule sets, and the orders in which one can be applied."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

from termir.term import collector_paused

from .equations import Equations, compiled
from .errors import RuleError, ShadowedRuleWarning
from .index import Index
from .rule import Rule
from .run import Observer
from .strategy import Strategy
from .walker import rewrite

S = TypeVar("S")
Order = Literal["innermost", "bottom_up", "top_down", "once"]


class RuleSet(Strategy):
    """Rules that run together to a fixpoint, innermost first. The earliest that matches wins.

    `drop_orphans=False` keeps the bindings whose last use a firing removed. `max_firings` replaces
    the budget after which rewriting counts as endless, which otherwise grows with the input.
    """

    def __init__(
        self,
        *rules: Rule | RuleSet,
        drop_orphans: bool = True,
        max_firings: int | None = None,
        order: Order = "innermost",
    ) -> None:
        self.rules = _gather(rules)
        self.drop_orphans = drop_orphans
        self.max_firings = max_firings
        self.order = order
        self.results: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        """What the set made of each function so far, so that a second run skips it."""
        self._indexes: tuple[Index, Index] | None = None

    def indexes(self, observer: Observer | None) -> tuple[Index, Index]:
        """The forward rules and the backward rules."""
        sides = [[rule for rule in self.rules if rule.backward is side] for side in (False, True)]
        if observer is not None:
            return observer.index(sides[0]), observer.index(sides[1])
        if self._indexes is None:
            matcher = attrgetter("matcher")
            self._indexes = Index(sides[0], matcher), Index(sides[1], matcher)
        return self._indexes

    @cached_property
    def equations(self) -> Equations | None:
        """The set as compiled code, if it is a first-order system that runs innermost."""
        return compiled(self.rules, self.max_firings) if self.order == "innermost" else None

    def __call__(self, subject: S, observer: Observer | None = None) -> S:
        with collector_paused():
            return rewrite(subject, self, observer)  # type: ignore[no-any-return]

    def __add__(self, other: Rule | RuleSet) -> RuleSet:
        drops = self.drop_orphans or getattr(other, "drop_orphans", True)
        budget = max(self.max_firings or 0, getattr(other, "max_firings", None) or 0) or None
        right = RuleSet(other) if isinstance(other, Rule) else other
        return RuleSet(self, right, drop_orphans=drops, max_firings=budget, order=self.order)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "equations"}
        return state | {"results": None, "_indexes": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, results=WeakKeyDictionary())

    def in_order(self, order: Order) -> RuleSet:
        return RuleSet(
            self, drop_orphans=self.drop_orphans, max_firings=self.max_firings, order=order
        )


def _gather(parts: tuple[Rule | RuleSet, ...]) -> tuple[Rule, ...]:
    """The rules in order. A shadowed rule is an error; in a set made elsewhere, a warning."""
    gathered: dict[Rule, None] = {}
    certain: dict[Any, list[Rule]] = {}
    for part in parts:
        if not isinstance(part, (Rule, RuleSet)):
            hint = "; join passes that are not rule sets with >>" * isinstance(part, Strategy)
            raise RuleError(f"a rule set holds rules and rule sets, found {part!r}{hint}")
        rules = [part] if isinstance(part, Rule) else [r for r in part if r not in gathered]
        for later in rules:
            for earlier in (*certain.get(_root(later), ()), *certain.get(None, ())):
                if earlier is not later and earlier.shadows(later):
                    _report(earlier, later, is_error=later is part)
        for new in rules:
            gathered[new] = None
            if new.is_equation and new.when is None:
                certain.setdefault(_root(new), []).append(new)
    return tuple(gathered)


def _root(rule: Rule) -> Any:
    root = rule.lhs.plain()
    return getattr(root, "only_op", None) or getattr(root, "kind", None)


def _report(earlier: Rule, later: Rule, is_error: bool) -> None:
    message = (
        f"rule {later.name} can never fire: {earlier.name} comes first, "
        f"and {earlier.lhs!r} matches all that {later.lhs!r} does"
    )
    if is_error:
        raise RuleError(message, later.span)
    if not later.lhs.covers(earlier.lhs, {}):
        warnings.warn(message, ShadowedRuleWarning, stacklevel=5)


def _ordered(rules: tuple[Rule | RuleSet, ...], order: Order) -> RuleSet:
    alone = len(rules) == 1 and isinstance(rules[0], RuleSet)
    return (rules[0] if alone else RuleSet(*rules)).in_order(order)  # type: ignore[union-attr]


def once(*rules: Rule | RuleSet) -> RuleSet:
    """One firing, at the first innermost place where there is one."""
    return _ordered(rules, "once")


def bottom_up(*rules: Rule | RuleSet) -> RuleSet:
    """At most one firing at each node, after its children. Right sides are left as they are."""
    return _ordered(rules, "bottom_up")


def top_down(*rules: Rule | RuleSet) -> RuleSet:
    """At most one firing at each node, and then the children of the result."""
    return _ordered(rules, "top_down")

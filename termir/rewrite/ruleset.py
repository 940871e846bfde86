"""Rule sets, and the traversals that apply one."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterator
from functools import partial
from typing import TypeVar

from termir.term import collector_paused

from .equations import Equations
from .errors import RuleError, ShadowedRuleWarning
from .observer import Observer
from .rule import Rule, Rules
from .run import Order, Plan
from .strategy import Strategy
from .walker import rewrite

S = TypeVar("S")


def _apply(plan: Plan, subject: S, observer: Observer | None) -> S:
    with collector_paused():
        result: S = rewrite(subject, plan, observer)
    return result


class Traversal(Strategy):
    """Rules, applied in one order. `innermost`, `bottom_up`, `top_down` and `once` make these."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(partial(_apply, plan))
        self.plan = plan

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.plan.rules

    def __add__(self, other: Rule | Rules) -> RuleSet:
        """A sum has the rules of both sides and nothing of their strategies."""
        return RuleSet(self, RuleSet(other) if isinstance(other, Rule) else other)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.plan.rules)

    def __len__(self) -> int:
        return len(self.plan.rules)


class RuleSet(Traversal):
    """Rules in order: the earliest that matches wins. Calling a set applies it `innermost`.

    `max_firings` replaces the budget after which rewriting counts as endless, which otherwise
    grows with the input. A set that is made of others has the largest of their budgets.
    """

    def __init__(self, *rules: Rule | Rules, max_firings: int | None = None) -> None:
        budgets = [part.plan.max_firings or 0 for part in rules if isinstance(part, Traversal)]
        budget = max_firings or max(budgets, default=0) or None
        super().__init__(Plan(_gather(rules), max_firings=budget))

    @property
    def equations(self) -> Equations | None:
        """The set as compiled code, if it is a first-order system. That changes only its speed."""
        return self.plan.equations


Rule.set_of = RuleSet


def _traversal(rules: tuple[Rule | Rules, ...], order: Order, keep_orphans: bool) -> Traversal:
    plan = RuleSet(*rules).plan
    return Traversal(Plan(plan.rules, order, keep_orphans, plan.max_firings))


def innermost(*rules: Rule | Rules, keep_orphans: bool = False) -> Traversal:
    """Rewrite children first, and right sides again, until no rule fires.

    With `keep_orphans`, here and in the other traversals, a binding stays though a firing removed
    its last use.
    """
    return _traversal(rules, Order.INNERMOST, keep_orphans)


def once(*rules: Rule | Rules, keep_orphans: bool = False) -> Traversal:
    """One firing, at the first innermost place where there is one."""
    return _traversal(rules, Order.ONCE, keep_orphans)


def bottom_up(*rules: Rule | Rules, keep_orphans: bool = False) -> Traversal:
    """At most one firing at each node, after its children. Right sides are left as they are."""
    return _traversal(rules, Order.BOTTOM_UP, keep_orphans)


def top_down(*rules: Rule | Rules, keep_orphans: bool = False) -> Traversal:
    """At most one firing at each node, and then the children of the result."""
    return _traversal(rules, Order.TOP_DOWN, keep_orphans)


def _gather(parts: tuple[Rule | Rules, ...]) -> tuple[Rule, ...]:
    """The rules in order. A shadowed rule is an error; in a set made elsewhere, a warning."""
    gathered: dict[Rule, None] = {}
    unconditional: dict[Hashable, list[Rule]] = {}
    for part in parts:
        rules = [rule for rule in _rules_of(part) if rule is part or rule not in gathered]
        for later in rules:
            for earlier in (*unconditional.get(_root(later), ()), *unconditional.get(None, ())):
                if earlier is not later and earlier.shadows(later):
                    _report(earlier, later, is_error=later is part)
        for new in rules:
            gathered[new] = None
            if new.is_unconditional:
                unconditional.setdefault(_root(new), []).append(new)
    return tuple(gathered)


def _rules_of(part: object) -> tuple[Rule, ...]:
    """A named pass lends its rules. An order that was chosen by hand must not be lost silently."""
    if isinstance(part, Rule):
        return (part,)
    if not isinstance(part, Traversal):
        hint = "; join passes that are not rule sets with >>" if isinstance(part, Strategy) else ""
        raise RuleError(f"a rule set holds rules and rule sets, found {part!r}{hint}")
    if part.plan.order is not Order.INNERMOST and part.name is None:
        raise RuleError(
            f"a rule set would no longer apply these rules {part.plan.order.value}: "
            "join strategies with >>, or add the rules before choosing their order"
        )
    return part.rules


def _root(rule: Rule) -> Hashable:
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

"""Termination by a reduction order, whose weights and precedence Z3 finds.

A term is above another if it weighs more, or if it weighs no less and is above it in a recursive
path order. Commutative operators and lists compare their operands as multisets. Attributes and
guards are ignored, which can only add steps, and all constants are one symbol.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field

import z3

from termir.ir import Op
from termir.language import NoMeaning, language_of
from termir.rewrite import Conditions, Pattern, Rule, RuleSet

from ..errors import Unmodelled
from ..symbolic.solver import LIMIT, check
from .computed import results
from .in_language import steps_in
from .skeletons import Node, Skeleton, built, is_rest, matches, subterms, variables


@dataclass
class Termination:
    """Which rules are shown to terminate together, and which are not."""

    descending: list[Rule] = field(default_factory=list)
    """One order makes all of these descend, so together they terminate."""
    not_descending: list[Rule] = field(default_factory=list)
    """No order of the family has room for these beside the earlier ones. They may loop."""
    out_of_reach: dict[Rule, str] = field(default_factory=dict)
    order: str = ""

    @property
    def terminates(self) -> bool:
        """True if it is shown; False says only that it is not."""
        return not self.not_descending and not self.out_of_reach

    def record(self) -> dict[str, object]:
        return {
            "termination": "proved" if self.terminates else "unknown",
            "not_descending": [rule.name for rule in self.not_descending],
            "out_of_reach": {rule.name: why for rule, why in self.out_of_reach.items()},
        }

    def __str__(self) -> str:
        verdict = "proved" if self.terminates else "not shown"
        lines = [f"termination: {verdict}; {len(self.descending)} rules descend{self.order}"]
        lines += [f"    {rule.name}: does not descend" for rule in self.not_descending]
        lines += [
            f"    {rule.name}: out of reach: {why}" for rule, why in self.out_of_reach.items()
        ]
        return "\n".join(lines)


def check_termination(rules: RuleSet) -> Termination:
    """Look for one order in which each rule descends. Earlier rules have the first claim on it."""
    equations, out_of_reach = {}, {}
    for rule in rules:
        try:
            equations[rule] = _equations(rule)
        except Unmodelled as error:
            out_of_reach[rule] = error.message
    results = [_Order(weighted).fitted(equations) for weighted in (True, False)]
    best = min(results, key=lambda result: [rule in result.not_descending for rule in equations])
    best.out_of_reach = out_of_reach
    return best


def _equations(rule: Rule) -> list[tuple[Skeleton, Skeleton]]:
    """Each left side, with each right side and with each term of the rule's conditions."""
    with suppress(NoMeaning):
        if not rule.is_equation and (language := language_of(rule)) is not None:
            return steps_in(language, rule)
    sides = [rule.rhs, *(rule.when.sides if isinstance(rule.when, Conditions) else ())]
    return [
        (left, right)
        for left, bound in matches(rule, "")
        for side in sides
        for right in (
            [built(side, bound, True)] if isinstance(side, Pattern) else results(side, bound)
        )
    ]


def _erased(term: Skeleton) -> Hashable:
    return term if isinstance(term, str) else (term.head, tuple(map(_erased, term.args)))


class _Order:
    def __init__(self, weighted: bool) -> None:
        self.weighted = weighted
        self.solver = z3.Solver(ctx=z3.Context())
        self.true, self.false = (z3.BoolVal(value, self.solver.ctx) for value in (True, False))
        self.symbols: dict[object, tuple[z3.ArithRef, z3.ArithRef]] = {}
        """The weight and the precedence of each head."""
        self._known: dict[Hashable, z3.BoolRef] = {}

    def fitted(self, equations: dict[Rule, list[tuple[Skeleton, Skeleton]]]) -> Termination:
        result = Termination()
        for rule, pairs in equations.items():
            goals = [self.descends(left, right) for left, right in pairs]
            if check(self.solver, LIMIT, *goals) == z3.sat:
                self.solver.add(*goals)
                result.descending.append(rule)
            else:
                result.not_descending.append(rule)
        if result.descending:
            result.order = (
                " by weight, then by a path order" if self.weighted else " by a path order"
            )
        return result

    def symbol(self, head: object) -> tuple[z3.ArithRef, z3.ArithRef]:
        if head not in self.symbols:
            names = (f"{what}{len(self.symbols)}" for what in ("weight", "rank"))
            weight, rank = (z3.Int(name, self.solver.ctx) for name in names)
            self.solver.add(weight >= 0)
            self.symbols[head] = weight, rank
        return self.symbols[head]

    def weight(self, term: Skeleton) -> z3.ArithRef:
        nodes = [part for part in subterms(term) if isinstance(part, Node) and not is_rest(part)]
        return sum((self.symbol(node.head)[0] for node in nodes), z3.IntVal(0, self.solver.ctx))

    def descends(self, left: Skeleton, right: Skeleton) -> z3.BoolRef:
        if not self.weighted:
            return self.above(left, right)
        if Counter(variables(right)) - Counter(variables(left)):
            return self.false
        loss = self.weight(left) - self.weight(right)
        return z3.Or(loss > 0, z3.And(loss == 0, self.above(left, right)))

    def above(self, a: Skeleton, b: Skeleton) -> z3.BoolRef:
        key = _erased(a), _erased(b)
        if key not in self._known:
            self._known[key] = self._above(a, b)
        return self._known[key]

    def _above(self, a: Skeleton, b: Skeleton) -> z3.BoolRef:
        if isinstance(a, str) or is_rest(a):
            return self.false
        ways = [self.true if _erased(arg) == _erased(b) else self.above(arg, b) for arg in a.args]
        if isinstance(b, Node) and not is_rest(b):
            is_greater = self.symbol(a.head)[1] > self.symbol(b.head)[1]
            leads = self.operands_above(a, b) if a.head == b.head else is_greater
            ways.append(z3.And(leads, *[self.above(a, arg) for arg in b.args]))
        return z3.Or(self.false, *ways)

    def operands_above(self, a: Node, b: Node) -> z3.BoolRef:
        left, right = list(a.args), list(b.args)
        if a.commutes or a.head is tuple or (isinstance(a.head, Op) and a.head.variadic):
            for arg in b.args:
                twins = [other for other in left if _erased(other) == _erased(arg)]
                if twins:
                    left.remove(twins[0])
                    right.remove(arg)
            left = [arg for arg in left if not is_rest(arg)]
            each = [z3.Or(self.false, *[self.above(x, y) for x in left]) for y in right]
            return z3.And(self.true, *each) if left else self.false
        for x, y in zip(left, right):
            if _erased(x) != _erased(y):
                return self.false if is_rest(y) else self.above(x, y)
        return self.false

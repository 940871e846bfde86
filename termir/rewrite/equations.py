"""Normal forms under first-order equations, which run as compiled code and not on the walker.

An equation is first-order if its sides are made of wildcards and of nodes whose fields are single
terms or plain data, and its guard, if any, is made of `joins` and `differs`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

from termir.term import Role, Term, TermirError, brief, collector_paused, postorder

from .conditions import Conditions
from .context import Context
from .equation_code import EquationCompiler, node_of
from .errors import Firing, LoopError, RuleError
from .pattern import Pattern, Wildcard
from .rule import Rule
from .run import BASE_FIRINGS, FIRINGS_PER_NODE, Observer
from .strategy import Strategy
from .structure import Exact, NodePattern

S = TypeVar("S")
_SAMPLE = 64


class Equations(Strategy):
    """Rewrites innermost until no equation matches; the earliest that matches wins.

    A `RuleSet` of such rules runs this way by itself. Used directly, this is a rewrite system in
    the textbook's sense: rules may shadow each other, and one that gives back its input loops.
    `max_steps` replaces the budget after which rewriting counts as endless.
    """

    def __init__(self, *rules: Rule, max_steps: int | None = None) -> None:
        self.rules = rules
        self.max_steps = max_steps
        self.is_conditional = any(rule.when is not None for rule in rules)
        self._kinds: set[Any] = set()
        for rule in rules:
            kinds = _first_order_kinds(rule)
            if kinds is None:
                raise RuleError(f"rule {rule.name} is not a first-order equation", rule.span)
            self._kinds |= kinds
        self._start = EquationCompiler(rules, watched=False).compile()

    @cached_property
    def _start_watched(self) -> Callable[..., Any]:
        return EquationCompiler(self.rules, watched=True).compile()

    def __reduce__(self) -> tuple[Any, ...]:
        return Equations, self.rules, {"max_steps": self.max_steps, "name": self.name}

    def __call__(self, subject: S, observer: Observer | None = None) -> S:
        if not isinstance(subject, Term):
            raise TermirError(f"equations apply to a term, found {brief(subject)}")
        result: S | None = self.attempt(subject, observer)
        if result is None:
            raise RuleError("first-order equations do not apply to kinds derived from their own")
        return result

    def attempt(self, term: Term, observer: Observer | None = None) -> Any:
        """The normal form; None if the term holds a sub-kind, which compiled tests would miss."""
        with collector_paused():
            order = postorder(term, enter=_is_interned)
            for kind in set(map(type, order)):
                if not self._kinds.isdisjoint(kind.__mro__[1:]):
                    return None
            budget = self.max_steps or BASE_FIRINGS + FIRINGS_PER_NODE * len(order)
            try:
                return self._normalize(order, budget, observer)
            except _Endless as endless:
                history = endless.args[0]
            # Unwatched code does not report every firing, so a cycle would have gaps.
            try:
                self._normalize(postorder(history[0].before), _SAMPLE, Observer())
            except _Endless as endless:
                history = endless.args[0]
            raise LoopError(history)

    def _normalize(self, order: list[Term], budget: int, observer: Observer | None) -> Any:
        history: list[Firing] = []
        left = budget if observer else 0

        def watch(number: int, redex: Term, fired: bool) -> None:
            nonlocal left
            left -= 1
            firing = Firing(self.rules[number], redex, self._next(number, redex, fired))
            if observer and fired:
                observer.fired(firing)
            if left < 0:
                history.append(firing)
                if len(history) == _SAMPLE:
                    # A condition is to blame only where nothing fires.
                    raise _Endless([f for f in history if f.after is not None] or _stalled(history))

        tables, functions = (
            self._start_watched(0, watch) if observer else self._start(budget, watch)
        )
        done: dict[Any, Any] = {}
        try:
            for term in order:
                kind = type(term)
                if kind in functions:
                    values = [getattr(term, field.name) for field in kind.parameters]
                    done[term] = functions[kind](*[done.get(value, value) for value in values])
                elif done and term.interned and not done.keys().isdisjoint(old := term.children()):
                    done[term] = term.rebuild(tuple([done.get(child, child) for child in old]))
        finally:
            for table in tables:  # the functions refer to each other, so they outlive the run
                table.clear()
        return done.get(order[-1], order[-1])

    def _next(self, number: int, redex: Term, fired: bool) -> Term | None:
        """The right side as written, which the compiled code never builds."""
        if not fired:
            return None
        after: Term | None = self.rules[number].unguarded.matcher(redex, Context(redex))
        return redex if after is None else after


class _Endless(Exception):
    pass


def _stalled(history: list[Firing]) -> list[Firing]:
    """Each term whose condition was asked, with the one that this led to."""
    return [a._replace(after=b.before) for a, b in pairwise(history)]


def _is_interned(term: Term) -> bool:
    return term.interned


def _is_first_order(kind: Any) -> bool:
    hooks = hasattr(kind, "_prepare") or hasattr(kind, "_derive")
    simple = all(field.role is Role.CHILD or field.plain for field in kind.parameters)
    return simple and kind.interned and not hooks and not kind.is_abstract


def _first_order_kinds(rule: Rule) -> set[Any] | None:
    """The kinds that a rule names, or None if it is not a first-order equation."""
    if not rule.is_equation or rule.backward or node_of(rule.lhs)[0] is None:
        return None
    if rule.when is not None and not isinstance(rule.when, Conditions):
        return None
    kinds = set()
    stack = [rule.lhs, rule.rhs, *getattr(rule.when, "sides", ())]
    if any(type(side) is Exact and not isinstance(side.value, Term) for side in stack):
        return None
    while stack:
        pattern = stack.pop()
        if type(pattern) is NodePattern:
            kinds.add(pattern.kind)
            stack += pattern.fields
        elif type(pattern) is Exact and isinstance(pattern.value, Term):
            kinds.update(map(type, postorder(pattern.value)))
        elif type(pattern) is not Wildcard and (
            type(pattern) is not Exact or pattern.value is None
        ):
            return None
    return kinds if all(map(_is_first_order, kinds)) else None


def _always_differ(left: Pattern, right: Pattern) -> bool:
    """True only if no choice of wildcards makes the two sides one term."""
    for one, other in ((left, right), (right, left)):
        if type(one) is Wildcard:
            return type(other) is NodePattern and one.name in other.names()
    if type(left) is Exact and type(right) is Exact:
        return not left.covers(right, {})
    (kind, fields), (other_kind, other_fields) = node_of(left), node_of(right)
    return kind is not other_kind or any(map(_always_differ, fields, other_fields))


def compiled(rules: Iterable[Rule], max_steps: int | None) -> Equations | None:
    """The rules as `Equations`, if that gives what the walker would, or if only that can run them.

    The walker takes a rule that gives back its input to have declined.
    """
    rules = tuple(rules)
    conditional = any(isinstance(rule.when, Conditions) for rule in rules)
    if conditional or all(r.is_equation and _always_differ(r.lhs, r.rhs) for r in rules):
        with suppress(RuleError):
            return Equations(*rules, max_steps=max_steps)
    return None

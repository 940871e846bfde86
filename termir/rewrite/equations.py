"""Normal forms under first-order equations, which run as compiled code and not on the walker.

An equation is first-order if its sides are made of wildcards and of nodes whose fields are single
terms or plain data, it puts nothing under a binder, and its guard, if any, is made of `joins` and
`differs`.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from itertools import pairwise

from termir.term import Role, Term, TermirError, brief, collector_paused, postorder

from .conditions import Conditions
from .context import Context
from .equation_code import EquationCompiler, Start, kinds_in, node_of
from .errors import RuleError
from .observer import Firing, LoopError, Observer
from .pattern import Exact, NodePattern, Pattern, Wildcard
from .rule import Rule
from .strategy import Strategy

BASE_FIRINGS = 10_000
FIRINGS_PER_NODE = 20
SAMPLE = 64
"""How many firings past the budget are recorded, to show the loop."""


class Equations(Strategy):
    """Rewrites innermost until no equation matches; the earliest that matches wins.

    This is a rewrite system in the textbook's sense: rules may shadow each other, and one that
    gives back its input loops, unless `identity_declines`, as it does in a `RuleSet`.
    `max_steps` replaces the budget after which rewriting counts as endless.
    """

    def __init__(
        self, *rules: Rule, max_steps: int | None = None, identity_declines: bool = False
    ) -> None:
        super().__init__(self._normal_form)
        self.rules = rules
        self.max_steps = max_steps
        self.identity_declines = identity_declines
        self.is_conditional = any(rule.when is not None for rule in rules)
        self._kinds: set[type[Term]] = set()
        for rule in rules:
            kinds = _first_order_kinds(rule)
            if kinds is None:
                raise RuleError(f"rule {rule.name} is not a first-order equation", rule.span)
            self._kinds |= kinds
        self._start = self._compile(watched=False)

    def _compile(self, watched: bool) -> Start:
        return EquationCompiler(self.rules, watched, self.identity_declines).compile()

    @cached_property
    def _start_watched(self) -> Start:
        return self._compile(watched=True)

    def __reduce__(self) -> tuple[object, ...]:
        make = partial(Equations, identity_declines=self.identity_declines)
        return make, self.rules, {"max_steps": self.max_steps, "name": self.name}

    def _normal_form(self, subject: object, observer: Observer | None) -> Term:
        if not isinstance(subject, Term):
            raise TermirError(f"equations apply to a term, found {brief(subject)}")
        result = self.attempt(subject, observer)
        if result is None:
            raise RuleError("first-order equations do not apply to kinds derived from their own")
        return result

    def attempt(self, term: Term, observer: Observer | None = None) -> Term | None:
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
                self._normalize(postorder(history[0].before), SAMPLE, Observer())
            except _Endless as endless:
                history = endless.args[0]
            raise LoopError(history)

    def _normalize(self, order: list[Term], budget: int, observer: Observer | None) -> Term:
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
                if len(history) == SAMPLE:
                    # A condition is to blame only where nothing fires.
                    raise _Endless([f for f in history if f.after is not None] or _stalled(history))

        tables, functions = (
            self._start_watched(0, watch) if observer else self._start(budget, watch)
        )
        done: dict[Term, Term] = {}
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
        after = self.rules[number].unguarded.matcher(redex, Context(redex))
        return after if isinstance(after, Term) else redex


class _Endless(Exception):
    pass


def _stalled(history: list[Firing]) -> list[Firing]:
    """Each term whose condition was asked, with the one that this led to."""
    return [a._replace(after=b.before) for a, b in pairwise(history)]


def _is_interned(term: Term) -> bool:
    return term.interned


def _is_first_order(kind: type[Term]) -> bool:
    hooks = hasattr(kind, "_prepare") or hasattr(kind, "_derive")
    simple = all(field.role is Role.CHILD or field.plain for field in kind.parameters)
    return simple and kind.interned and not (hooks or kind.is_abstract or kind.commutative)


def _first_order_kinds(rule: Rule) -> set[type[Term]] | None:
    """The kinds that a rule names, or None if it is not a first-order equation."""
    if not isinstance(rule.rhs, Pattern) or rule.backward or node_of(rule.lhs) is None:
        return None
    if rule.when is not None and not isinstance(rule.when, Conditions):
        return None
    if rule.hygiene.is_needed:  # compiled code renames no binder
        return None
    sides = [rule.lhs, rule.rhs, *(rule.when.sides if rule.when else ())]
    if any(type(side) is Exact and not isinstance(side.value, Term) for side in sides):
        return None
    for part in (part for side in sides for part in side.subpatterns()):
        is_left_out = type(part) is Exact and part.value is None
        if is_left_out or type(part) not in (NodePattern, Exact, Wildcard):
            return None
    kinds = {kind for side in sides for kind in kinds_in(side)}
    return kinds if all(map(_is_first_order, kinds)) else None


def compiled(rules: Iterable[Rule], max_steps: int | None) -> Equations | None:
    """A set's rules as `Equations` that give what the walker would, if they are first-order."""
    with suppress(RuleError):
        return Equations(*rules, max_steps=max_steps, identity_declines=True)
    return None

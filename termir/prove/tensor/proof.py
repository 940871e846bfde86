"""The proof of one rule: each case in which it fires, at any rank if that can be, else rank by
rank."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import NoneType
from typing import TypeVar

from termir.ir import Op
from termir.rewrite import Formula, Rule

from ..errors import OutOfBudget, Refuted, Unmodelled
from ..symbolic.facts import Facts, given, without
from ..symbolic.logic import (
    Condition,
    Pick,
    Variable,
    Vector,
    both,
)
from ..symbolic.nodes import Binder, replaced, subnodes
from ..symbolic.paths import Reconsider, State, path
from ..symbolic.solver import Effort
from ..tracing.standins import Raised, is_about_types
from .equality import Doubt
from .graph import Applied, Input, Symbolic, evaluated
from .left import Matcher
from .pinning import is_axis, pinned
from .reals import IS_IDEAL
from .refusals import ill_typed
from .right import require_guard, right_side
from .scalars import Claim
from .sides import doubt_about
from .terms import Alias
from .witness import counterexample

T = TypeVar("T")

_MOST_DOUBTS, _MOST_TYPED = 6, 2
_FEW_PICKS = 2


class _TooCoarse(Exception):
    """A case that was joined from several was not proved. They may be, one by one."""


def _firings(run: Callable[[], T]) -> Iterator[T]:
    """The results of a part of a rule. Where that raises an error, the rule does not fire."""

    def unless_raised() -> T:
        try:
            return run()
        except Raised:
            path().abandon()
        except Unmodelled as error:
            path().insist_on_facts()
            if path().state.is_joined and path().joins and not isinstance(error, OutOfBudget):
                raise _TooCoarse from None
            raise

    return path().each(unless_raised)


class Attempt:
    """Proves firings on the current path, and keeps what it meets along the way."""

    def __init__(self, rule: Rule, limit: int) -> None:
        self.rule, self.claim = rule, Claim(rule.exact, rule.within, limit)
        self.firings = 0
        self.operators: dict[Op, None] = {}
        self._doubts = 0
        self._typed: Counter[frozenset[Op]] = Counter()
        self._ignores_guard = self._ignores_types = True
        """Whether the cases so far were proved without these."""
        self._proved: dict[Hashable, list[frozenset[Condition]]] = {}

    def prove_all(self) -> None:
        """Raises `Refuted` or `Unmodelled` unless the rule holds in each case within the limits."""
        ideal = IS_IDEAL.set(not self.claim.is_exact)
        try:
            with path().restoring(), suppress(_TooCoarse):
                return self._prove_matches()
            path().joins = False
            with path().with_effort(Effort.THOROUGH):
                return self._prove_matches()
        finally:
            IS_IDEAL.reset(ideal)

    def _prove_matches(self) -> None:
        while True:
            path().limits, self._doubts, self._proved = {}, 0, {}
            with path().restoring(), suppress(Reconsider):
                for left, bound in _firings(self._matched):
                    self._prove_match(left, bound)
                return self.finish()

    def _matched(self) -> tuple[Symbolic, Mapping[str, object]]:
        left = (matcher := Matcher(self.rule)).match()
        return left, matcher.bound

    def _prove_match(self, left: Symbolic, bound: Mapping[str, object]) -> None:
        rights = (
            right
            for _ in _firings(partial(require_guard, self.rule, bound))
            for right in _firings(partial(right_side, self.rule, left, bound))
        )
        with path().restoring():
            if self._holds_unguarded(left, bound):
                self.firings = self.firings or any(self._can_occur() for _ in rights)
                return
            alike: defaultdict[tuple[Symbolic, Hashable, Hashable], list[State]] = defaultdict(list)
            for right in rights:
                alike[right, path().state.options, path().state.notes].append(path().state)
            for (right, *_), states in alike.items():
                self._prove_alike(left, right, states)

    def _can_occur(self) -> bool:
        return path().solver.are_consistent(path().state.facts)

    def _prove_alike(self, left: Symbolic, right: Symbolic, states: Sequence[State]) -> None:
        """Most cases differ only in what types say or `ctx` does, and need neither."""
        first, *others = each = [_about_values(state.facts) for state in states]
        shared = tuple([fact for fact in first if all(fact in facts for facts in others)])
        with path().with_effort(Effort.TENTATIVE):
            is_proved = len(set(each)) > 1 and self._holds_given(shared, left, right, states[0])
        for state, facts in zip(states, each):
            if self._ignores_types and not is_proved:
                self._ignores_types = self._holds_given(facts, left, right, state)
                with path().with_effort(Effort.THOROUGH):
                    self._ignores_types = self._ignores_types or self._holds_given(
                        facts, left, right, state
                    )
            path().state = state
            if is_proved or self._ignores_types:
                self.firings = self.firings or self._can_occur()
                continue
            with path().with_effort(Effort.THOROUGH):
                path().explore(partial(self.prove, left, right))

    def _holds_given(self, facts: Facts, left: Symbolic, right: Symbolic, state: State) -> bool:
        proved = self._proved.setdefault((left, right, state.options, state.notes), [])
        if not any(weaker.issubset(facts) for weaker in proved):
            path().state = state._replace(facts=facts)
            if not self._holds(left, lambda: right):
                return False
            proved.append(frozenset(facts))
        return True

    def _holds_unguarded(self, left: Symbolic, bound: Mapping[str, object]) -> bool:
        """Many a guard only says whether an equation is worth using, and has many cases."""
        has_guard = not isinstance(self.rule.when, (Formula, NoneType))
        if not (has_guard and self.rule.is_equation and self._ignores_guard):
            return False
        self._ignores_guard = self._holds(left, partial(right_side, self.rule, left, bound))
        return self._ignores_guard

    def _holds(self, left: Symbolic, right: Callable[[], Symbolic]) -> bool:
        """Whether a case is proved as it stands, with no new limit."""
        limits = dict(path().limits)

        def run() -> Doubt | None:
            return self._doubt(*self._prepared(left, right()), False)

        with suppress(Unmodelled, _TooCoarse), path().restoring():
            if not any(_firings(run)) and path().limits == limits:
                return True
        path().limits = limits
        return False

    def _prepared(self, left: Symbolic, right: Symbolic) -> tuple[Symbolic, Symbolic]:
        for note in path().state.notes:
            if isinstance(note, Alias):
                left, right = replaced((left, right), {note.input: note.term})
        _split_picks(right)
        return pinned(left, right)

    def finish(self) -> None:
        if self._doubts:
            raise Unmodelled(
                "its sides were not shown equal, but the evaluator does not tell them apart; "
                "the cause may be an uninterpreted function, a rounded constant, or a "
                "counterexample that is too large to run"
            )

    def prove(self, left: Symbolic, right: Symbolic) -> None:
        """One case. Where that fails at an unknown rank, each of the small ranks is a case."""
        left, right = self._prepared(left, right)
        self.firings += 1
        is_joined = path().state.is_joined and path().joins
        is_final = not is_joined and not _open_ranks(left, right) and not _open_layouts(left)
        outcomes = path().explore(partial(self._doubt, left, right, is_final))
        is_open = not is_final and any(doubt for doubt, _ in outcomes)
        if is_open and is_joined:
            raise _TooCoarse
        if is_open and not path().explore(partial(self._at_small_ranks, left, right)):
            self._doubts += 1

    def _at_small_ranks(self, left: Symbolic, right: Symbolic) -> None:
        for layout in _open_layouts(left):
            path().limit("attributes", f"only {' and '.join(tried := path().options(layout)[:2])}")
            path().restrict(layout, [path().choose(tried)])
        left, right = pinned(left, right)
        shapes = [node.shape for node in subnodes(left) if isinstance(node, Input)]
        count = sum(isinstance(shape, Vector) for shape in shapes)
        with path().with_effort(Effort.USUAL):
            for rank in _open_ranks(left, right):
                path().fix(rank, samples=max(6 - count, 3))
        self._doubt(*pinned(left, right), True)

    def _doubt(self, left: Symbolic, right: Symbolic, is_final: bool) -> Doubt | None:
        try:
            doubt = doubt_about(self.claim, left, right) or self._type_error(left, right)
        except Raised:  # not by the rule, so it does not follow that the rule does not fire
            raise Unmodelled("an operator's own Python raises an error") from None
        self.operators |= dict.fromkeys(call.op for call in evaluated())
        if doubt and path().solver.effort > Effort.TENTATIVE:
            path().insist_on_facts()
        if doubt and is_final:
            if (found := counterexample(self.rule, left, doubt)) is not None:
                raise Refuted(found)
            self._doubts += 1
            if self._doubts > _MOST_DOUBTS:
                self.finish()
        return doubt

    def _type_error(self, left: Symbolic, right: Symbolic) -> Doubt | None:
        """A rule that raises one does not fire. So this only aids the tests, in a few cases."""
        used = frozenset(node.op for node in subnodes(right) if isinstance(node, Applied))
        doubt = ill_typed(left, right) if self._typed[used] < _MOST_TYPED else None
        self._typed[used] += doubt is None
        return doubt


def _about_values(facts: Facts) -> Facts:
    return given((), both(*[without(is_about_types, fact) for fact in facts]))


def _open_ranks(*sides: Symbolic) -> list[Variable]:
    """The ranks, lengths and axes that are not known. Ranks bound axes, and so come first."""
    unknowns = [n for n in subnodes(sides) if isinstance(n, Variable) and not n.args]
    found = [unknown for unknown in unknowns if unknown.name.startswith("rank:")]
    return sorted(found, key=lambda n: (is_axis(n), n.name))


def _split_picks(right: Symbolic) -> None:
    """A case for each way in which the attributes on a right side can go, if those are few."""
    nodes = subnodes(right, lambda node: not isinstance(node, Binder))
    conditions = list(dict.fromkeys(node.condition for node in nodes if isinstance(node, Pick)))
    for condition in conditions if len(conditions) <= _FEW_PICKS else ():
        path().decide(condition)


def _open_layouts(left: Symbolic) -> list[str]:
    attrs = [pair for node in subnodes(left) if isinstance(node, Applied) for pair in node.attrs]
    layouts = [value for name, value in attrs if name.endswith("layout") and isinstance(value, str)]
    return [layout for layout in layouts if len(path().options(layout)) > 1]

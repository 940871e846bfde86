"""The proof of one rule: each case in which it fires, at any rank if that can be, else rank by
rank."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeVar

from termir.ir import Op
from termir.rewrite import Rule

from ..errors import OutOfBudget, Refuted, Unmodelled
from ..symbolic import vectors
from ..symbolic.facts import follows, given, is_possible, proves, without
from ..symbolic.logic import (
    Bool,
    Condition,
    Integer,
    Variable,
    Vector,
    at_most,
    both,
    inside,
    negated,
    same,
    variable,
    vector,
)
from ..symbolic.nodes import replaced, subnodes
from ..symbolic.paths import NotUniform, path
from ..tracing.standins import Raised
from .arrays import Fact
from .calls import attributes_of, inferred
from .equality import Comparison, Doubt, Known
from .graph import Applied, Input, Symbolic, tensor_of, value_of
from .left import Matcher
from .meanings import BUILT_IN
from .pinning import pinned
from .reals import IS_IDEAL, TRUE, as_claimed, definedness
from .right import require_guard, right_side
from .scalars import Claim
from .tensors import Tensor, Undefined, Value
from .terms import Alias, Term, are_numbers, integers, is_about_types, kind_of, said
from .witness import counterexample

T = TypeVar("T")

_MOST_DOUBTS, _MOST_TYPED, _MOST_TYPINGS = 6, 2, 8
_FEW_AXES = 4
"""A rank that is sure to be no larger is tried case by case, which is quicker."""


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
            return self._prove_matches()
        finally:
            IS_IDEAL.reset(ideal)

    def _prove_matches(self) -> None:
        for left, bound in _firings(self._matched):
            self._prove_match(left, bound)
        self.finish()

    def _matched(self) -> tuple[Symbolic, Mapping[str, object]]:
        left = (matcher := Matcher(self.rule)).side(self.rule.lhs)
        path().insist_on_facts()
        return left, matcher.bound

    def _prove_match(self, left: Symbolic, bound: Mapping[str, object]) -> None:
        guard = partial(require_guard, self.rule, bound)
        is_settled = self._holds_unguarded(left, bound)
        for _ in () if is_settled and self.firings else _firings(guard):
            for right in _firings(partial(right_side, self.rule, left, bound)):
                if not is_settled:
                    self._prove_once(left, right)
                if not self.firings and (is_settled or self._ignores_types):
                    self.firings = len(path().explore(path().insist_on_facts))
                if is_settled and self.firings:
                    return

    def _prove_once(self, left: Symbolic, right: Symbolic) -> None:
        """Most cases differ only in what types say or `ctx` does, and need neither."""
        state = path().state
        if self._ignores_types:
            facts = given((), both(*[without(is_about_types, fact) for fact in state.facts]))
            proved = self._proved.setdefault((left, right, state.options, state.notes), [])
            if any(weaker.issubset(facts) for weaker in proved):
                return
            with path().restoring():
                path().update(facts=facts)
                self._ignores_types = self._holds(left, lambda: right)
            proved += [frozenset(facts)] if self._ignores_types else []
        if not self._ignores_types:
            path().explore(partial(self.prove, left, right))

    def _holds_unguarded(self, left: Symbolic, bound: Mapping[str, object]) -> bool:
        """Many a guard only says whether an equation is worth using, and has many cases."""
        if self.rule.when is None or not self.rule.is_equation or not self._ignores_guard:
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
        value_of(left, is_given=True)
        _fix_small_ranks(_open_ranks(left, right))
        calls = [node for node in subnodes((left, right)) if isinstance(node, Applied)]
        self.operators |= dict.fromkeys(call.op for call in calls)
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
            path().limit("attributes", "some layouts")
            path().restrict(layout, [path().choose(path().options(layout)[:2])])
        left, right = pinned(left, right)
        shapes = [node.shape for node in subnodes(left) if isinstance(node, Input)]
        count = sum(isinstance(shape, Vector) for shape in shapes)
        for rank in _open_ranks(left, right):
            path().fix(rank, samples=max(6 - count, 3))
        self._doubt(*pinned(left, right), True)

    def _doubt(self, left: Symbolic, right: Symbolic, is_final: bool) -> Doubt | None:
        before = value_of(left, is_given=True)
        path().insist_on_facts()
        try:
            doubt = self._compared(before, value_of(right)) or self._type_error(left, right)
        except Undefined:
            doubt = Doubt(path().state.facts)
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
        doubt = _ill_typed(left, right) if self._typed[used] < _MOST_TYPED else None
        self._typed[used] += doubt is None
        return doubt

    def _compared(self, a: Value, b: Value) -> Doubt | None:
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            is_alike = path().are_same(a.dtype, b.dtype)
            doubt = _unless(is_alike and vectors.same_items(a.shape, b.shape))
            return doubt if doubt or (a.base or a) is (b.base or b) else self._elements(a, b)
        if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
            return next(filter(None, map(self._compared, a, b)), None)
        if isinstance(a, (int, Integer)) and isinstance(b, (int, Integer)):
            return _unless(same(a, b))
        are_lists = isinstance(a, (tuple, Vector)) and isinstance(b, (tuple, Vector))
        if are_lists and Vector in (type(a), type(b)):
            return _unless(vectors.same_items(integers(a), integers(b)))
        return _unless(a is b)

    def _elements(self, a: Tensor, b: Tensor) -> Doubt | None:
        """The two at one index, which may be any."""
        name, rank = path().name("index"), a.rank if isinstance(b.shape, Vector) else b.rank
        index = vector(rank, lambda axis: variable(name, rank - 1 - axis))
        is_inside = vectors.each(inside, index, a.shape)
        if not path().solver.is_possible(is_inside, path().state.facts):
            return None
        resolve = as_claimed(self.claim.is_exact)
        x, y = resolve(a[index]), resolve(b[index])
        comparison = Comparison(self.claim, list(self._known()), resolve)
        facts = given(path().state.facts, is_inside)
        doubt = comparison.doubt(x, y, facts)
        if self.claim.is_exact or x is y:
            return doubt
        has, needs = (
            definedness(is_claimed, BUILT_IN.__contains__)(e)
            for e, is_claimed in ((x, False), (y, True))
        )
        if doubt and has is not TRUE:
            doubt = comparison.doubt(x, y, facts, has)
        return doubt or (None if needs is has else comparison.doubt(needs, TRUE, facts, has))

    def _known(self) -> Iterator[Known]:
        """What the guard found out about constants."""
        for note in path().state.notes:
            if isinstance(note, Fact) and (self.claim.is_exact or not note.is_rounded):
                mask = tensor_of(note.mask, is_given=True)
                if mask.shape == ():
                    yield Known(mask, None)
                for source in subnodes(note.mask) if mask.shape != () else ():
                    if isinstance(source, Input) and source.shape == mask.shape:
                        yield Known(mask, source.name)


def _open_ranks(*sides: Symbolic) -> list[Variable]:
    """The ranks, lengths and axes that are not known. Ranks bound axes, and so come first."""
    unknowns = [n for n in subnodes(sides) if isinstance(n, Variable) and not n.args]
    found = [unknown for unknown in unknowns if unknown.name.startswith("rank:")]
    return sorted(found, key=lambda n: (_is_axis(n), n.name))


def _fix_small_ranks(ranks: Sequence[Variable]) -> None:
    """Only what is known of ranks is asked, which is quick."""
    for rank in [rank for rank in ranks if not _is_axis(rank)]:
        facts = given((), both(*[without(_is_no_rank, fact) for fact in path().state.facts]))
        if follows(inside(rank, _FEW_AXES + 1), facts):
            cases = [same(rank, number) for number in range(_FEW_AXES + 1)]
            path().assume(path().choose([case for case in cases if is_possible(case, facts)]))


def _is_no_rank(name: str) -> bool:
    return not name.startswith("rank:")


def _is_axis(unknown: Variable) -> bool:
    return "axis" in unknown.name or "axes" in unknown.name


def _open_layouts(left: Symbolic) -> list[str]:
    attrs = [pair for node in subnodes(left) if isinstance(node, Applied) for pair in node.attrs]
    layouts = [value for name, value in attrs if name.endswith("layout") and isinstance(value, str)]
    return [layout for layout in layouts if len(path().options(layout)) > 1]


def _unless(claim: Bool) -> Doubt | None:
    facts = path().state.facts
    return None if proves(claim, facts) else Doubt(given(facts, negated(claim)))


def _ill_typed(left: Symbolic, right: Symbolic) -> Doubt | None:
    """A composite operator may refuse operands that its expansion would broadcast.

    That only raises an error, so it is looked for where it matters: on static, full tensors.
    """
    old = subnodes(left)
    composite = [n for n in subnodes((left, right)) if isinstance(n, Applied) and n.op.expansion]
    calls = [call for call in composite if call.expansion is not None and call not in old]
    limits = dict(path().limits)

    def is_refused(call: Applied) -> bool:
        operands = [Term(operand, kind_of(operand), "complete") for operand in call.operands]
        try:
            with suppress(Unmodelled, NotUniform):
                inferred(call.op, operands, attributes_of(call))
        except Raised:
            return True
        return False

    def is_newly_refused(call: Applied) -> bool:
        for term in [node for node in old if isinstance(node, Input)]:
            is_static = are_numbers(Term(term), vectors.length(term.shape))
            path().assume(both(is_static, same(said(term, "rank"), 0)))
            path().assume(vectors.each(partial(at_most, 1), term.shape))
        if not is_refused(call) or any(is_refused(given) for given in composite if given in old):
            return False
        path().insist_on_facts()
        return True

    try:
        for call in calls:
            with path().restoring(), path().hastily():
                if any(islice(path().each(partial(is_newly_refused, call)), _MOST_TYPINGS)):
                    return Doubt(path().state.facts)
    finally:
        path().limits = limits
    return None

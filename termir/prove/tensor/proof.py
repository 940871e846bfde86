"""The proof of one rule: each case in which it fires, at any rank if that can be, else rank by
rank."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from pyrsistent import pmap

from termir.ir import Op
from termir.rewrite import Rule

from ..errors import Refuted, Unmodelled
from ..symbolic import vectors
from ..symbolic.logic import (
    Bool,
    Int,
    Integer,
    IsZero,
    Largest,
    Pick,
    Variable,
    Vector,
    at_most,
    both,
    inside,
    negated,
    same,
    substitute,
    terms_of,
    variable,
    vector,
)
from ..symbolic.nodes import free_in, replaced, subnodes
from ..symbolic.paths import NotUniform, path
from ..tracing.standins import Raised
from .arrays import Fact
from .calls import attributes_of, inferred
from .equality import Comparison, Doubt, Known
from .graph import Applied, Input, Symbolic, tensor_of, value_of
from .left import Matcher
from .meanings import BUILT_IN
from .reals import TRUE, as_claimed, definedness
from .right import require_guard, right_side
from .scalars import Claim
from .tensors import Tensor, Undefined, Value
from .terms import Alias, Term, are_numbers, integers, kind_of, said
from .totals import given
from .witness import counterexample

_MOST_DOUBTS = 6


class Attempt:
    """Proves firings on the current path, and keeps what it meets along the way."""

    def __init__(self, rule: Rule, limit: int) -> None:
        self.rule, self.claim = rule, Claim(rule.exact, rule.within, limit)
        self.firings = 0
        self.operators: dict[Op, None] = {}
        self._doubts = 0
        self._unguarded: dict[object, bool] = {}

    def prove_all(self) -> None:
        """Raises `Refuted` or `Unmodelled` unless the rule holds in each case within the limits."""
        path().explore(self._case)
        self.finish()

    def _case(self) -> None:
        with suppress(Raised):  # a rule that raises an error does not fire
            left = (matcher := Matcher(self.rule.lhs)).side(self.rule.lhs)
            path().insist_on_facts()
            is_settled = self._holds_unguarded(left, matcher.bound)
            if is_settled and self.firings:
                return
            require_guard(self.rule, matcher.bound)
            if is_settled:
                self.firings += 1
            else:
                self.prove(left, right_side(self.rule, left, matcher.bound))

    def _holds_unguarded(self, left: Symbolic, bound: Mapping[str, object]) -> bool:
        """Many a guard only says whether an equation is worth using, and has many cases."""
        if self.rule.when is None or not self.rule.is_equation:
            return False

        def run() -> None:
            with suppress(Raised):
                if self._doubt(*self._prepared(left, right_side(self.rule, left, bound)), False):
                    raise Unmodelled("it needs its guard")

        state, limits = path().state, dict(path().limits)
        key = left, state.facts, state.options, state.notes
        if key not in self._unguarded:
            self._unguarded[key] = False
            with suppress(Unmodelled):
                self._unguarded[key] = bool(path().explore(run)) and path().limits == limits
            path().limits = limits
        return self._unguarded[key]

    def _prepared(self, left: Symbolic, right: Symbolic) -> tuple[Symbolic, Symbolic]:
        for note in path().state.notes:
            if isinstance(note, Alias):
                left, right = replaced((left, right), {note.input: note.term})
        calls = [node for node in subnodes((left, right)) if isinstance(node, Applied)]
        self.operators |= dict.fromkeys(call.op for call in calls)
        return _pinned(left, right)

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
        is_final = not _open_ranks(left, right) and not _open_layouts(left)
        outcomes = path().explore(partial(self._doubt, left, right, is_final))
        is_open = not is_final and any(doubt for doubt, _ in outcomes)
        if is_open and not path().explore(partial(self._at_small_ranks, left, right)):
            self._doubts += 1

    def _at_small_ranks(self, left: Symbolic, right: Symbolic) -> None:
        for layout in _open_layouts(left):
            path().limit("attributes", "some layouts")
            path().restrict(layout, [path().choose(path().options(layout)[:2])])
        left, right = _pinned(left, right)
        shapes = [node.shape for node in subnodes(left) if isinstance(node, Input)]
        count = sum(isinstance(shape, Vector) for shape in shapes)
        for rank in _open_ranks(left, right):
            path().fix(rank, samples=max(6 - count, 3))
        self._doubt(*_pinned(left, right), True)

    def _doubt(self, left: Symbolic, right: Symbolic, is_final: bool) -> Doubt | None:
        before = value_of(left, is_given=True)
        path().insist_on_facts()
        try:
            doubt = self._compared(before, value_of(right)) or _ill_typed(left, right)
        except Undefined:
            doubt = Doubt(path().state.facts)
        if doubt and is_final:
            if (found := counterexample(self.rule, left, doubt)) is not None:
                raise Refuted(found)
            self._doubts += 1
            if self._doubts > _MOST_DOUBTS:
                self.finish()
        return doubt

    def _compared(self, a: Value, b: Value) -> Doubt | None:
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            is_alike = path().are_same(a.dtype, b.dtype)
            return _unless(is_alike and vectors.same_items(a.shape, b.shape)) or self._elements(
                a, b
            )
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
    return sorted(found, key=lambda n: ("axis" in n.name or "axes" in n.name, n.name))


def _open_layouts(left: Symbolic) -> list[str]:
    attrs = [pair for node in subnodes(left) if isinstance(node, Applied) for pair in node.attrs]
    layouts = [value for name, value in attrs if name.endswith("layout") and isinstance(value, str)]
    return [layout for layout in layouts if len(path().options(layout)) > 1]


def _unless(claim: Bool) -> Doubt | None:
    return None if path().follows(claim) else Doubt(given(path().state.facts, negated(claim)))


def _ill_typed(left: Symbolic, right: Symbolic) -> Doubt | None:
    """A composite operator may refuse operands that its expansion would broadcast.

    That only raises an error, so it is looked for where it matters: on static, full tensors.
    """
    old = subnodes(left)
    calls = [n for n in subnodes(right) if isinstance(n, Applied) and n not in old]
    calls = [call for call in calls if call.expansion is not None and call.op.expansion]
    limits = dict(path().limits)

    def is_refused(call: Applied) -> bool:
        for term in [node for node in old if isinstance(node, Input)]:
            is_static = are_numbers(Term(term), vectors.length(term.shape))
            path().insist(both(is_static, same(said(term, "rank"), 0)))
            path().insist(vectors.each(partial(at_most, 1), term.shape))
        operands = [Term(operand, kind_of(operand), "complete") for operand in call.operands]
        try:
            with suppress(Unmodelled, NotUniform):
                inferred(call.op, operands, attributes_of(call))
        except Raised:
            return True
        return False

    outcomes = [outcome for call in calls for outcome in path().explore(partial(is_refused, call))]
    path().limits = limits
    return next((Doubt(state.facts) for is_so, state in outcomes if is_so), None)


def _pinned(left: Symbolic, right: Symbolic) -> tuple[Symbolic, Symbolic]:
    """The two sides, and what is known, with a value for each variable that an equation gives
    one."""
    path().update(memo=pmap())
    value_of(left, is_given=True)
    while found := _pin(left.free | right.free):
        name, value = found
        state = path().state
        left, right, facts = substitute((left, right, state.facts), {name: value})
        notes = [
            Fact(substitute(n.mask, {name: value}), n.is_rounded) if isinstance(n, Fact) else n
            for n in state.notes
        ]
        path().update(facts=(), notes=tuple(notes), memo=pmap())
        path().assume(both(*facts))
    entries: dict[Variable, Int] = {}
    for unknown, value in _equations():
        is_entry = unknown.args and all(isinstance(arg, int) for arg in unknown.args)
        if is_entry and unknown.name.startswith("rank:") and unknown.name not in free_in(value):
            entries.setdefault(unknown, value)
    lists = {unknown.name: partial(_entry, entries, unknown.name) for unknown in entries}
    return substitute((left, right), lists)


def _entry(entries: Mapping[Variable, Int], name: str, *args: Int) -> Int:
    return entries.get(variable(name, *args), variable(name, *args))


def _pin(names: frozenset[str]) -> tuple[str, Int] | None:
    for unknown, value in _equations():
        if not unknown.args and unknown.name in names and unknown.name not in free_in(value):
            return unknown.name, value
    return None


def _equations() -> Iterator[tuple[Variable, Int]]:
    """Each variable that a fact equates to a polynomial."""
    for fact in path().state.facts:
        if isinstance(fact, IsZero) and not any(
            isinstance(n, (Pick, Largest)) for n in subnodes(fact)
        ):
            for term, coefficient in terms_of(fact.value)[1]:
                if isinstance(term, Variable) and abs(coefficient) == 1:
                    yield term, term - fact.value * coefficient

"""The tensor language, as the search for counterexamples sees it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from termir.eval import EvalError
from termir.ir import Apply, Call, Constant, Expr, FuncType, Module, Var, function
from termir.rewrite import Rule, once
from termir.sweep.together import Together
from termir.term import TermirError, alpha_hash, free_vars

from .case import Case, cannot_evaluate
from .coverage import Comparison
from .generate.arrays import FLAVOURS, REAL, Flavour
from .generate.dice import Dice
from .generate.dynamic import Sizes, with_a_long_axis, with_dynamic_sizes, with_unit_axes
from .generate.inputs import Values, redraw
from .generate.instances import (
    RandomSpace,
    Redex,
    as_module,
    grow,
    in_normal_form,
    may_fire,
    needs_program,
)
from .generate.instantiate import can_instantiate
from .generate.literals import literals_of, numbers_in
from .generate.matching import match_of
from .generate.palette import Palette
from .generate.programs import Options
from .generate.variants import Variants
from .oracle import Claim, Counterexample, Oracle
from .reduce import weight

_RUNS = 5
_PLAIN = 20
"""How many instances come before any that is unusual, so that a counterexample is familiar."""


@dataclass
class TensorLanguage:
    rule: Rule
    oracle: Oracle
    options: Options
    libraries: list[Module] = field(default_factory=list)
    """Modules whose functions the rule may be about."""
    dynamic: bool = True
    """Whether sizes may be symbolic or unknown."""

    def __post_init__(self) -> None:
        self.can_instantiate = can_instantiate(self.rule.lhs)
        self.is_blocked = False
        """Whether the rule has changed a program that the evaluator lacks an operator for."""
        self._literals = literals_of(self.rule)
        self._generalised: dict[Expr, Expr] = {}
        self._drawn = 0

    def claiming(self, claim: Claim) -> TensorLanguage:
        options = replace(self.options, hostile=claim.precision == "bits")
        return replace(self, oracle=self.oracle._replace(claim=claim), options=options)

    def _palette(self, dice: Dice) -> Palette:
        palette = replace(self.options.palette(dice), literals=self._literals)
        self._drawn += 1
        if self._drawn <= _PLAIN:
            return palette
        if self.options.dtypes is Options.dtypes:
            palette = palette.with_any_dtypes(dice, self.oracle.claim.precision == "bits")
        return palette.with_any_shapes(dice)

    def instance(self, dice: Dice) -> Redex | None:
        if not self.can_instantiate:
            return None
        library = dice.pick([*self.libraries, *self._literals.modules] or [None])
        term = grow(self.rule.lhs, dice, self._palette(dice), library=library)
        return None if term is None else Redex(term, library)

    def variant(self, redex: Redex, dice: Dice, comparison: Comparison | None) -> Redex | None:
        if comparison is None and dice.chance(0.8):
            redex = self._generic(redex, dice)
        term = Variants(redex.term, dice, self._palette(dice), redex.library).variant(comparison)
        return None if term is None else redex._replace(term=term)

    def _generic(self, redex: Redex, dice: Dice) -> Redex:
        """The term without what hides faults: empty axes, and constants where any value may be.

        Such terms are worth testing, but a search that breeds from them soon has no others.
        """
        if redex.term not in self._generalised:
            term, lhs = redex.term, self.rule.lhs
            match = match_of(lhs, term) or {}
            for name in (None, *match):
                matched = match.get(name or "")
                if name and not isinstance(matched, (Constant, Call)):
                    continue
                variants = Variants(term, dice, self.options.palette(dice), redex.library)
                other = variants.with_input_for(matched) if name else variants.without_empty_axes()
                if other is not None and self.fires(self.rule, redex._replace(term=other)):
                    term, match = other, match_of(lhs, other) or {}
            self._generalised[redex.term] = term
        return redex._replace(term=self._generalised[redex.term])

    def key(self, redex: Redex) -> Hashable:
        return alpha_hash(
            function([v for v in free_vars(redex.term) if isinstance(v, Var)], redex.term)
        )

    def fires(self, rule: Rule, redex: Redex) -> bool:
        if not needs_program(rule):
            return may_fire(rule, redex.term)
        try:
            module = as_module(in_normal_form(redex.term), redex.library)
            return once(rule)(module) is not module
        except Exception:  # the oracle will meet the same error
            return True

    def verdicts(self, redex: Redex, dice: Dice, fires: bool) -> Iterator[Counterexample | None]:
        """A term that the rule declines may be taken once its sizes are open."""
        is_dynamic = self.dynamic and dice.chance(0.3 if fires else 0.15)
        if not fires and not is_dynamic:
            return
        cases = []
        with suppress(TermirError):
            cases.append(self._case(redex, dice))
            if is_dynamic:
                cases.append(with_dynamic_sizes(cases[0], dice, dice.pick((*Sizes, Sizes.UNKNOWN))))
        for case in cases[not fires :]:
            yield from self.verdict(case, dice, self.oracle)

    def verdict(
        self, case: Case, dice: Dice, oracle: Oracle, runs: int = _RUNS
    ) -> Iterator[Counterexample | None]:
        """One if the rule changes the program, and it runs on these or other inputs."""
        after = oracle.transformed(case)
        if isinstance(after, Counterexample):
            for other in chain([case], self._reruns(case, dice, runs)):  # if it means anything
                if not isinstance(outcome := other.attempt(), EvalError) or (
                    after.kind == "type" and cannot_evaluate(outcome)
                ):
                    yield after._replace(case=other)
                    return
        elif after is not case.module:
            ran = False
            for found in oracle.comparisons(chain([case], self._reruns(case, dice, runs)), after):
                ran = True
                if found is not None:
                    yield found
                    return
            if ran:
                yield None
            elif not self.is_blocked:
                outcomes = case.attempt(), case._replace(module=after).attempt()
                self.is_blocked = any(
                    isinstance(o, EvalError) and cannot_evaluate(o) for o in outcomes
                )

    def _flavours(self) -> Sequence[Flavour]:
        return FLAVOURS if self.options.hostile else REAL

    def _case(self, redex: Redex, dice: Dice) -> Case:
        term = redex.term
        while isinstance(term.ty, FuncType) and term.ty.params is not None:
            space = RandomSpace(dice, self.options.palette(dice), library=redex.library)
            term = Apply(term, tuple(space.leaf("a", ty, Expr, ()) for ty in term.ty.params))
        is_named = isinstance(self.rule.lhs, Together) or dice.chance(0.25)
        module = as_module(in_normal_form(term) if is_named else term, redex.library)
        return Case(module, Values(dice, "benign", module, {}).arguments())

    def _reruns(self, case: Case, dice: Dice, runs: int) -> Iterator[Case]:
        """The program on other inputs."""
        flavours, main = self._flavours(), case.module[case.entry]
        literals = (*numbers_in(main), *self._literals.numbers)
        first = dice.below(len(flavours))
        for run in range(first, first + runs - 1):
            own = [flavours[run % len(flavours)], *[dice.pick(flavours)] * dice.chance(0.3)]
            if not all(isinstance(value, np.ndarray) for value in case.inputs) and dice.chance(0.7):
                with suppress(TermirError):  # other lengths and constructors
                    values = Values(dice, own[0], case.module, {}, literals)
                    yield case._replace(inputs=values.arguments(case.entry))
                    continue
            other = case._replace(inputs=redraw(dice, case.inputs, own, literals))
            if run % 4 == 0:
                other = with_a_long_axis(other, dice, literals)
            yield with_unit_axes(other, dice) if run % 2 else other

    def reduced(self, redex: Redex | None, found: Counterexample, dice: Dice) -> Counterexample:
        """The reducer cannot change attributes and sizes together, but a variant may."""
        best = self.oracle.shrunk(found)
        for _ in range(150):
            _, nodes, elements, _ = weight(best.case)
            if redex is None or elements <= 4 * nodes:
                break
            other = self.variant(redex, dice, None) if dice.chance(0.7) else self.instance(dice)
            if other is not None and _size(other) < _size(redex) and self.fires(self.rule, other):
                smaller = next(filter(None, self.verdicts(other, dice, True)), None)
                if smaller is not None and smaller.kind == best.kind:
                    redex = other
                    if weight(smaller.case).elements < 4 * elements:
                        best = min(best, self.oracle.shrunk(smaller), key=lambda c: weight(c.case))
        return best


def _size(redex: Redex) -> tuple[int, ...]:
    calls, _, elements, _ = weight(Case(as_module(redex.term, redex.library), ()))
    return calls, elements

"""Whether a transformation kept a term's sort, scopes and value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from types import MappingProxyType
from typing import NamedTuple

from termir.language import Inputs, Language, Sort, Undefined, evaluate
from termir.rewrite import Context, Rule
from termir.term import (
    NameSupply,
    Role,
    Term,
    TermirError,
    Variable,
    brief,
    free_vars,
    postorder,
    show,
    transform,
)

from ..generate.dice import Dice
from ..oracle import Kind, in_blocks
from .generate import draw_value
from .reduce import reduce_term, simpler_values

RUNS = 8
_STEPS = 5000


class TermCounterexample(NamedTuple):
    kind: Kind
    reason: str
    term: Term
    after: Term | None = None
    inputs: Inputs = MappingProxyType({})
    expected: object = None
    actual: object = None

    def __str__(self) -> str:
        """All is printed at once, so that variables which share a name are told apart."""
        sides = [self.term] if self.after is None else [self.term, self.after]
        texts = _shown_together(*sides, *self.inputs)
        inputs = [f"{name} = {v!r}" for name, v in zip(texts[len(sides) :], self.inputs.values())]
        parts = {
            "term and inputs": "\n".join([texts[0], *inputs]),
            "rewritten to": None if self.after is None else texts[1],
            "result before": self.expected,
            "result after": self.actual,
        }
        return in_blocks(self.reason, parts)


def _shown_together(*terms: Term) -> list[str]:
    """Each term's text, with one name for each variable throughout."""
    variables = [term for term in postorder(*terms) if isinstance(term, Variable)]
    renamed: dict[Term, Term] = {}
    supply = NameSupply()
    for variable in variables:
        renamed[variable] = variable.replace(name=supply.fresh(variable.name))
    return [show(transform(term, lambda kept: kept, dict(renamed))) for term in terms]


def _at_the_root(rule: Rule, term: Term) -> object:
    answer = rule.matcher(term, Context(term))
    return term if answer is None else answer


class TermOracle(NamedTuple):
    """Nothing is promised on inputs for which the term has no value."""

    language: Language
    transform: Callable[[Term], object]
    numbers: Sequence[int] = ()
    """Those that inputs should often be near, beside the term's own."""

    @staticmethod
    def of_rule(language: Language, rule: Rule, numbers: Sequence[int] = ()) -> TermOracle:
        return TermOracle(language, partial(_at_the_root, rule), numbers)

    def verdicts(
        self, term: Term, dice: Dice, runs: int = RUNS, given: Iterable[Inputs] = ()
    ) -> Iterator[TermCounterexample | None]:
        """One if the term is changed, and has a value on `given` inputs or on drawn ones."""
        sorts = self.language.check(term)
        after = self._transformed(term, sorts)
        if after is term:
            return
        if isinstance(after, TermCounterexample):
            yield after
            return
        variables = free_vars(term)
        near = [*self.numbers, *_numbers_in(term, after)]

        def completed(known: Inputs) -> Inputs:
            inputs: dict[Term, object] = {}
            for variable in variables:
                earlier = [value for value in inputs.values() if type(value) is int]
                drawn = draw_value(dice, sorts[variable], near + earlier)
                inputs[variable] = known.get(variable, drawn)
            return inputs

        has_run = False
        for known in chain(given, [{}] * (runs if variables else 1)):
            try:
                found = self._compared(term, after, sorts, completed(known))
            except Undefined:
                continue
            has_run = True
            if found is not None:
                yield found
                return
        if has_run:
            yield None

    def _transformed(self, term: Term, sorts: dict[Term, Sort]) -> Term | TermCounterexample:
        try:
            after = self.transform(term)
        except Exception as error:
            name = "" if isinstance(error, TermirError) else f"{type(error).__name__}: "
            return TermCounterexample("raises", f"it raised an error: {name}{error}", term)
        if not isinstance(after, Term):
            return TermCounterexample("raises", f"it returned {brief(after)}, not a term", term)
        if after is term:
            return term
        try:
            new = self.language.check(after, sorts[term])
        except TermirError as error:
            return TermCounterexample("type", f"the output is ill sorted: {error}", term, after)
        for variable in free_vars(after):
            if variable not in free_vars(term):
                reason = "the output has a free variable that the input does not"
                return TermCounterexample("ill-formed", reason, term, after)
            if new[variable] != sorts[variable]:
                reason = f"the sort of {variable.name} changed to {new[variable]}"
                return TermCounterexample("type", reason, term, after)
        return after

    def _compared(
        self, term: Term, after: Term, sorts: dict[Term, Sort], inputs: Inputs
    ) -> TermCounterexample | None:
        values = {variable: sorts[variable].wrap(value) for variable, value in inputs.items()}
        expected = evaluate(self.language, term, values, _STEPS)
        try:
            actual = evaluate(self.language, after, values, 20 * _STEPS)
        except Undefined as error:
            reason = f"the output fails: {error}"
            return TermCounterexample("fails", reason, term, after, inputs, expected)
        if sorts[term].same(expected, actual):
            return None
        reason = f"the result should be {brief(expected)}, but is {brief(actual)}"
        return TermCounterexample("value", reason, term, after, inputs, expected, actual)

    def shrunk(self, found: TermCounterexample) -> TermCounterexample:
        """The smallest counterexample of the same kind that reduction leads to."""

        def still_fails(term: Term, inputs: Inputs | None = None) -> bool:
            nonlocal found
            runs = 4 * RUNS if inputs is None else 0
            other = next(self.verdicts(term, Dice(), runs, [inputs or found.inputs]), None)
            if other is not None and other.kind == found.kind:
                found = other
            return found is other

        term = reduce_term(self.language, found.term, still_fails, may_open=True)
        sorts, before = self.language.check(term), None
        while before is not found:
            before = found
            for variable, value in found.inputs.items():
                values = simpler_values(value, sorts[variable])
                any(still_fails(term, {**found.inputs, variable: other}) for other in values)
        return found


def _numbers_in(*terms: Term) -> list[int]:
    fields = [(t, f) for t in postorder(*terms) for f in type(t).parameters if f.role is Role.DATA]
    return [value for t, f in fields if type(value := getattr(t, f.name)) is int]

"""The test oracle: whether a transformation kept what every pass must keep, on one case."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple, Protocol

import numpy as np

from termir.ir import Module, SizeVar, TensorType, UnsupportedError, check, conflicts, is_subtype
from termir.ir.patterns import ScalarPattern
from termir.passes import TypeChangeError
from termir.rewrite import Rule, Strategy, once
from termir.term import TermirError, brief, postorder, substitute

from .case import STEPS, Case, Outcome, cannot_evaluate, map_tensors, outcome_of, parameters, shown
from .compare import difference
from .generate.onnx_nodes import is_node
from .generate.palette import is_unusual
from .perturb import widened_array
from .reduce import reduce_case
from .rounding import Rounding

Kind = Literal[
    "raises", "ill-formed", "type", "contract", "fails", "value", "effects", "crash", "hang"
]
SHRINK_TESTS = 600
_ONNX_RUNTIME_ERROR = 1e-6
"""It approximates functions, and computes parts of some operators in float32 for any dtype."""


class Counterexample(NamedTuple):
    """A case on which a rule or pass breaks its claim, and how."""

    kind: Kind
    reason: str
    case: Case
    after: Module | None = None
    expected: Outcome | None = None
    actual: Outcome | None = None

    def __str__(self) -> str:
        parts = {
            "program and inputs": self.case,
            "rewritten to": None if self.after is None else shown(self.after),
            "result before": self.expected,
            "result after": self.actual,
        }
        return in_blocks(self.reason, parts)


def in_blocks(headline: str, parts: Mapping[str, object]) -> str:
    """Each part that is not None, under its title."""
    blocks = [f"{title}:\n{_indented(part)}" for title, part in parts.items() if part is not None]
    return "\n".join([headline, *blocks])


def _indented(part: object) -> str:
    return "\n".join(f"    {line}".rstrip() for line in str(part).rstrip().splitlines())


class AnyCounterexample(Protocol):
    """A counterexample in any language. Its `str` shows all of it."""

    @property
    def kind(self) -> Kind: ...
    @property
    def reason(self) -> str: ...


class Refuted(TermirError, AssertionError):
    """A rule or a pass changed what a program means."""

    def __init__(
        self, headline: str, counterexample: AnyCounterexample | None = None, replay: str = ""
    ) -> None:
        text = headline if counterexample is None else f"{headline}: {counterexample}\n{replay}"
        super().__init__(text.strip())
        self.counterexample = counterexample

    def __reduce__(self) -> tuple[object, ...]:
        return TermirError, (self.message,)


class Claim(NamedTuple):
    """How close the results before and after a transformation are said to be."""

    precision: Literal["bits", "reals", "rounding"] = "bits"
    """The same bits; the same over the reals; or as close as their own rounding errors allow."""
    bound: float = 0.0
    """How much further an element may be off, times its magnitude if that is above 1."""
    numbers: tuple[float, ...] = ()
    """Those that a pattern names. A constant that it matches is one of them, rounded."""

    @staticmethod
    def of_rule(rule: Rule) -> Claim:
        numbers = tuple(p.value for p in rule.lhs.subpatterns() if isinstance(p, ScalarPattern))
        return Claim("bits" if rule.exact else "reals", rule.within or 0.0, numbers)

    @staticmethod
    def of_pass(strategy: Strategy) -> Claim:
        """A pass may fold constants between its inexact steps, and so round in their dtype."""
        bounds = [rule.within or 0.0 for rule in strategy.rules if not rule.exact]
        return Claim("rounding", max(bounds, default=0.0)) if bounds or strategy.rounds else Claim()


class Oracle(NamedTuple):
    """Judges a transformation by running a case before and after it."""

    transform: Callable[[Module], Module]
    claim: Claim = Claim()
    contract: Callable[[Module], bool] | None = None

    @staticmethod
    def of_rule(rule: Rule) -> Oracle:
        return Oracle(once(rule), Claim.of_rule(rule))

    @staticmethod
    def of_pass(strategy: Strategy) -> Oracle:
        return Oracle(strategy, Claim.of_pass(strategy), strategy.contract)

    def __call__(self, case: Case) -> Counterexample | None:
        after = self.transformed(case)
        return after if isinstance(after, Counterexample) else self.compared(case, after)

    def transformed(self, case: Case) -> Module | Counterexample:
        """The output if it is fit to run. A pass may refuse what is unsupported or cannot run."""
        before = case.module
        try:
            after = self.transform(before)
        except Exception as error:
            if isinstance(error, UnsupportedError) or (
                getattr(error, "blames_input", False) and outcome_of(case) is None
            ):
                return before
            if _changes_type(error.__cause__, case):
                return Counterexample("type", str(error), case)
            name = "" if isinstance(error, TermirError) else f"{type(error).__name__}: "
            return Counterexample("raises", f"it raised an error: {name}{error}", case)
        if not isinstance(after, Module):
            return Counterexample("raises", f"it returned {brief(after)}, not a module", case)
        if after is not before:
            try:
                check(after)
                ty = after[case.entry].ty
            except TermirError as error:
                reason = f"the output is ill formed: {error}"
                return Counterexample("ill-formed", reason, case, after)
            if not is_subtype(ty, wanted := before[case.entry].ty):
                reason = f"the type of @{case.entry} changed from {wanted} to {ty}"
                return Counterexample("type", reason, case, after)
        if self.contract is not None and not self.contract(after):
            return Counterexample("contract", "the output breaks the contract", case, after)
        return after

    def compared(self, case: Case, after: Module) -> Counterexample | None:
        return next(self.comparisons([case], after), None)

    def comparisons(self, cases: Iterable[Case], after: Module) -> Iterator[Counterexample | None]:
        """A verdict for each of these cases of one program on which there can be one.

        Nothing is promised where the original fails, and nothing is known where the evaluator lacks
        one of the output's operators.
        """
        if self.claim.precision == "bits":
            return (found for case in cases for found in _bit_for_bit(case, after))
        return self._up_to_rounding(cases, after)

    def _up_to_rounding(
        self, cases: Iterable[Case], after: Module
    ) -> Iterator[Counterexample | None]:
        """Over the reals, the programs must also run at least once in their own dtypes."""
        roundings: list[Rounding] = []
        has_run = False
        for case in cases:
            if after is case.module:
                return
            *wide, narrow = roundings = roundings or self._roundings(case.module, after)
            if self.claim.precision == "reals" and narrow.overflows():
                return
            verdicts = [found for rounding in wide for found in _in_float64(rounding, case, after)]
            if verdicts != [None] or not has_run:
                own = list(_bit_for_bit(case, after))
                has_run |= bool(own)
                if not own or any(found and found.kind == "fails" for found in own):
                    verdicts = own
                verdicts = verdicts or [found and _beyond_rounding(narrow, found) for found in own]
            yield from verdicts

    def _roundings(self, before: Module, after: Module) -> list[Rounding]:
        """The programs as they are; and before that in float64, if they can be typed so."""
        precision, bound, numbers = self.claim
        rounding = Rounding.between(before, after, bound, numbers)
        rounding.first.partial = True
        if any(is_node(call.op) for m in (before, after) for call in Case(m, ()).operators()):
            rounding.bound = max(bound, _ONNX_RUNTIME_ERROR)
        elif precision == "reals":
            with suppress(TermirError):
                return [rounding.over_the_reals(), rounding]
        else:  # what follows an approximation in the program magnifies its error
            rounding.first.least_error = bound
        return [rounding]

    def shrunk(self, found: Counterexample, tests: int = SHRINK_TESTS) -> Counterexample:
        """The smallest counterexample of the same kind that reduction leads to."""
        best = [found]
        must_run = found.expected is None and outcome_of(found.case) is not None

        def still_fails(case: Case) -> bool:
            smaller = None if must_run and outcome_of(case) is None else self(case)
            if smaller is not None and smaller.kind == found.kind:
                best.append(smaller)
            return best[-1] is smaller

        reduce_case(found.case, still_fails, tests)
        return best[-1]


def _bit_for_bit(case: Case, after: Module) -> Iterator[Counterexample | None]:
    """One verdict, or none."""
    expected = None if after is case.module else outcome_of(case)
    if expected is None:
        return
    actual = case._replace(module=after).attempt(20 * STEPS)
    if isinstance(actual, Outcome):
        found = disagreement(expected, actual)
        yield found and Counterexample(*found, case, after, expected, actual)
    elif not cannot_evaluate(actual):
        yield Counterexample("fails", f"the output fails: {actual}", case, after, expected)


def _in_float64(rounding: Rounding, case: Case, after: Module) -> Iterator[Counterexample | None]:
    """One verdict, or none if a program does not run in float64."""
    wide = Case(rounding.first.module, map_tensors(case.inputs, widened_array), case.entry)
    for found in _bit_for_bit(wide, rounding.second.module):
        if found is None or found.kind != "fails":
            found = found and _beyond_rounding(rounding, found)
            yield found and found._replace(
                reason=f"over the reals, {found.reason}", case=case, after=after
            )


def _beyond_rounding(rounding: Rounding, found: Counterexample) -> Counterexample | None:
    _, _, case, after, expected, actual = found
    assert after is not None and expected is not None and actual is not None
    reason = rounding.compare((case, case._replace(module=after)), expected, actual).reason
    return None if reason is None else found._replace(reason=reason)


def _tensor_types(case: Case) -> list[TensorType]:
    return [term for term in postorder(*case.module.values()) if isinstance(term, TensorType)]


def has_static_sizes(case: Case) -> bool:
    return all(ty.static_shape is not None for ty in _tensor_types(case))


def is_a_warning(found: Counterexample) -> bool:
    """Whether it is an error, and so no wrong result, on types that many rules never meet."""
    is_odd = any(is_unusual(ty.dtype) for ty in _tensor_types(found.case))
    return found.kind == "raises" and (is_odd or not has_static_sizes(found.case))


def _changes_type(error: BaseException | None, case: Case) -> bool:
    """Whether a rule gave a type that differs on these inputs, and not only in its symbols."""
    if not isinstance(error, TypeChangeError):
        return False
    sizes = {
        size: number
        for param, value in zip(parameters(case.module, case.entry), case.inputs)
        if isinstance(param.ty, TensorType) and isinstance(value, np.ndarray)
        for size, number in zip(param.ty.shape or (), value.shape)
        if type(size) is SizeVar
    }
    return conflicts(substitute(error.before, sizes), substitute(error.after, sizes))


def disagreement(expected: Outcome, actual: Outcome) -> tuple[Kind, str] | None:
    """The first bit in which two outcomes differ, in words."""
    if found := difference(expected.value, actual.value):
        return "value", found
    counts = len(expected.effects), len(actual.effects)
    if counts[0] != counts[1]:
        return "effects", "there should be {} effects, but there are {}".format(*counts)
    for number, (a, b) in enumerate(zip(expected.effects, actual.effects), 1):
        if found := difference(a, b, where=f"effect {number}"):
            return "effects", found
    return None

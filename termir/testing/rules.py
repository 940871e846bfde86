"""Checking a rule against the evaluator, on instances of its left side and inside programs."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from termir.ir import SizeVar, TensorType, UnsupportedError
from termir.rewrite import Rule, RuleSet, Strategy, bottom_up, once
from termir.term import TermirError, alpha_hash, postorder

from .case import Case, outcome_of
from .generate.arrays import FLAVOURS, REAL
from .generate.dice import Dice
from .generate.inputs import redraw
from .generate.subjects import Subjects
from .oracle import Claim, Counterexample, Oracle
from .passes import Program, Refuted, check_pass, given_cases, options_for
from .reduce import weight

EXAMPLES = 150
_PATIENCE = 400
"""How many programs are tried before a rule counts as never firing."""
_REPEATS = 2
"""How often one instance counts. The simplest would otherwise crowd out the rest."""
_SMOOTH = ("add", "subtract", "negative", "reshape", "permute_dims", "sum", "tanh")
"""What surrounds an inexact rule, so that nothing magnifies its rounding."""


class NeverFired(TermirError, AssertionError):
    """No program was found that a rule changes, so nothing is known about it."""


@dataclass
class RuleReport:
    rule: Rule
    seed: int = 0
    firings: int = 0
    """How many programs it changed that then ran."""
    counterexample: Counterexample | None = None
    warning: Counterexample | None = None
    """A fault that shows only where sizes are unknown, or an error only where they are symbolic."""

    @property
    def verdict(self) -> Literal["passed", "refuted", "never fired"]:
        return "refuted" if self.counterexample else "passed" if self.firings else "never fired"


def check_rule(rules: Rule | RuleSet, /, **options: Any) -> list[RuleReport]:
    """Raise `Refuted` or `NeverFired` unless each rule passes `examine_rule`."""
    if not isinstance(rules, (Rule, RuleSet)):
        raise TermirError(f"expected a rule or a rule set, found {rules!r}")
    reports = []
    for rule in [rules] if isinstance(rules, Rule) else rules:
        report = examine_rule(rule, **options)
        if report.counterexample is not None:
            replay = f"This was found with seed={report.seed}."
            raise Refuted(f"the rule {rule.name} is wrong", report.counterexample, replay)
        if not report.firings:
            raise NeverFired(f"the rule {rule.name} never fired: {NEVER_FIRED}")
        if report.warning is not None:
            warnings.warn(
                f"the rule {rule.name} needs static sizes: {report.warning}", stacklevel=2
            )
        reports.append(report)
    return reports


NEVER_FIRED = "check its guard, or give it terms to fire on with `examples=` in its definition"


def examine_rule(
    rule: Rule,
    *,
    examples: int = EXAMPLES,
    seed: int = 0,
    tolerance: float | None = None,
    programs: Iterable[Program] = (),
    within: Strategy | None = None,
    **options: Any,
) -> RuleReport:
    """Apply the rule to about `examples` programs, and run each before and after.

    A rule that cannot fire by itself is tried as a part of the pass `within`, whose other steps may
    prepare for it. The same seed gives the same report. `options` are those of `Options`.
    """
    tame = {} if rule.exact else {"operators": _SMOOTH, "without": ("branches", "recursion")}
    subjects = Subjects([rule], options_for(rule.exact, {"size": 8, **tame, **options}))
    trial = _Trial(RuleReport(rule, seed), subjects, Dice(f"{rule.name} {seed}"), tolerance)
    report = trial.report
    if rule.alone or within is None:
        for case in given_cases(programs, [rule], trial.dice):
            trial.attempt(case, runs=12)
        trial.search(examples)
    for turn in range(0 if within is None else _PATIENCE // 100):
        if report.verdict == "never fired":
            try:
                report.firings = _firings(within, seed + turn)[rule.name]
            except Refuted as refuted:
                report.counterexample = refuted.counterexample
    return report


@lru_cache(maxsize=16)
def _firings(strategy: Strategy, seed: int) -> Counter[str]:
    return check_pass(strategy, examples=100, seed=seed).firings


class _Trial:
    def __init__(
        self, report: RuleReport, subjects: Subjects, dice: Dice, tolerance: float | None
    ) -> None:
        self.report, self.rule, self.subjects, self.dice = report, report.rule, subjects, dice
        self.tolerance = tolerance
        self.seen: Counter[Any] = Counter()
        self.once, self.everywhere = once(self.rule), bottom_up(self.rule)

    def search(self, examples: int) -> None:
        report, dice = self.report, self.dice
        for tried, case in enumerate(self.instances(max(_PATIENCE, 3 * examples))):
            enough = report.firings >= examples or tried > 3 * examples
            if report.counterexample or (report.firings and enough):
                break
            if case is not None:
                self.attempt(case, runs=4)
            if dice.chance(0.2 if case is None else 0.5) and (
                dynamic := self.subjects.dynamic_instance(self.rule, dice, case)
            ):
                self.attempt(dynamic, runs=2)
        start = report.firings
        wanted = examples // (8 if start else 2)
        for tried in range(max(_PATIENCE, 3 * examples)):
            enough = report.firings - start >= wanted or tried > (1.5 if start else 6) * wanted
            if report.counterexample or (report.firings and enough):
                break
            case = self.subjects.generator.case(dice, None if start else dice.between(5, 25))
            self.attempt(case, runs=2, rules=dice.pick((self.once, self.everywhere)))
        self.look_for_smaller()

    def instances(self, count: int) -> Iterator[Case | None]:
        """None for each try that gives nothing new."""
        for _ in range(count if self.subjects.growable else 0):
            case = self.subjects.instance(self.rule, self.dice)
            key = None if case is None else alpha_hash(case.module[case.entry])
            self.seen[key] += 1
            yield case if self.seen[key] <= _REPEATS else None

    def attempt(self, case: Case, runs: int, rules: RuleSet | None = None) -> None:
        if self.report.counterexample is None:
            self.report.counterexample = self.refutation(case, runs, rules or self.once)

    def settled(self, found: Counterexample, judge: Oracle) -> Counterexample | None:
        """The fault, reduced; or None if it is only a warning, both as found and as reduced."""
        is_vague = _is_a_warning(found)
        if is_vague and self.report.warning:
            return None
        smallest = judge.shrunk(found)
        if is_vague and _is_a_warning(smallest):
            self.report.warning = smallest
            return None
        return smallest

    def refutation(self, case: Case, runs: int, rules: RuleSet) -> Counterexample | None:
        judge = self.judge(rules, "benign")
        after = judge.transformed(case)
        if isinstance(after, Counterexample):
            return self.settled(after, judge)
        if after is case.module:
            self.report.firings += self.rightly_refuses(case)
            return None
        self.report.firings += outcome_of(case) is not None
        suspects = self.subjects.literals[self.rule].numbers
        flavours = FLAVOURS if self.subjects.options.hostile else REAL
        flavour, first = "benign", self.dice.below(len(flavours))
        for run in range(runs):
            judge = self.judge(rules, flavour)
            if (found := judge.compared(case, after)) is not None:
                return self.settled(found, judge)
            flavour = flavours[(first + run) % len(flavours)]
            case = case._replace(inputs=redraw(self.dice, case.inputs, [flavour], suspects))
        return None

    def rightly_refuses(self, case: Case) -> bool:
        """Some rules only ever raise, to report a program that is unsupported or could not run."""
        if self.report.firings or self.rule.examples is tuple:
            return False
        try:
            self.once(case.module)
        except TermirError as error:
            return isinstance(error, UnsupportedError) or outcome_of(case) is None
        return False

    def judge(self, rules: RuleSet, flavour: str) -> Oracle:
        claim = Claim("rounding", self.tolerance) if self.tolerance else Claim.of_rule(self.rule)
        return Oracle(rules, claim)

    def look_for_smaller(self) -> None:
        """Reduction cannot change attributes and shapes together, but another instance may."""
        best = self.report.counterexample
        if best is None or weight(best.case)[2] <= 4 * weight(best.case)[1]:
            return
        for case in self.instances(60):
            if case is not None and weight(case) < weight(best.case):
                found = self.refutation(case, 3, self.once)
                if found is not None and found.kind == best.kind:
                    best = self.report.counterexample = found


def _is_a_warning(found: Counterexample) -> bool:
    """Whether it takes a size that is not known, or for an error, one that is not a number."""
    case = found.case
    params = getattr(case.module[case.entry], "params", ())
    terms = postorder(*(case.module.values() if found.kind == "raises" else params))
    shapes = [term.shape for term in terms if type(term) is TensorType]
    is_unknown = any(shape is None or None in shape for shape in shapes)
    return is_unknown or (found.kind == "raises" and SizeVar in map(type, terms))

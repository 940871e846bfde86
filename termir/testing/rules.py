"""Checking a rule against the evaluator, on instances of its left side and inside programs."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Literal, Unpack

from termir.ir import Expr, Module, UnsupportedError
from termir.language import Language, NoMeaning, language_of
from termir.rewrite import (
    Conditions,
    Context,
    Firing,
    Rule,
    RuleError,
    Strategy,
    Traversal,
    bottom_up,
    once,
)
from termir.term import TermirError

from .case import Case, many_runs, outcome_of
from .conditions import suggest
from .firings import FiringHook, Validator, redexes_in, shortfall
from .generate.dice import Dice
from .generate.instances import Redex
from .generate.programs import Generator, Options, OptionsDict
from .oracle import AnyCounterexample, Claim, Counterexample, Oracle, Refuted, is_a_warning
from .passes import Program, check_pass, given_cases
from .search import Search
from .tensors import TensorLanguage
from .term_language import TermLanguage

EXAMPLES = 800
"""The default for an exact rule. Another gets half as many, since each costs twice as much."""
_TRIES = 8
"""How many terms are made for each firing that is wanted."""
_PATIENCE = 5000
"""How many terms are made before a rule counts as never firing. A program costs 20 terms."""
_SPLICES = 1000
"""A left side that hardly ever fires alone gets so many programs, divided by its size."""
_SMOOTH = ("add", "subtract", "negative", "reshape", "permute_dims", "sum", "tanh")
"""What surrounds an inexact rule, so that nothing magnifies its rounding."""


class NeverFired(TermirError, AssertionError):
    """No program was found that a rule changes and that can be run, so nothing is known of it."""


@dataclass
class RuleReport:
    """What testing a rule found."""

    rule: Rule
    seed: int = 0
    firings: int = 0
    """How many programs it changed that then ran."""
    counterexample: AnyCounterexample | None = None
    warning: Counterexample | None = None
    """An error that it raises only where sizes are not numbers, or on an unusual dtype."""
    is_blocked: bool = False
    """Whether it changed a program that the evaluator could not run for want of an operator."""
    obstacle: str | None = None
    """Why it cannot be tested, at all or on the model that was asked for."""
    suggestion: str | None = None
    """For a refuted rule, what would make it pass, once `suggest` has been called."""
    _suggest: Callable[[], str | None] = field(default=lambda: None, repr=False, compare=False)

    @property
    def verdict(self) -> Literal["passed", "refuted", "never fired", "unknown"]:
        if self.counterexample:
            return "refuted"
        if self.obstacle or (self.is_blocked and not self.firings):
            return "unknown"
        return "passed" if self.firings else "never fired"

    @property
    def why_no_verdict(self) -> str:
        if self.obstacle:
            return self.obstacle
        if self.is_blocked:
            return "it fires, but the evaluator cannot run the terms that it fires on or makes"
        return "check its guard, or give it terms to fire on with `examples=` in its definition"

    def suggest(self) -> str | None:
        """Look for the weakest simple condition under which a refuted rule passes."""
        self.suggestion = self.suggestion or self._suggest()
        return self.suggestion

    def __str__(self) -> str:
        head = f"{self.rule.name}: {self.verdict}"
        if self.counterexample:
            return "\n".join(filter(None, (f"{head}: {self.counterexample}", self.suggestion)))
        if self.verdict != "passed":
            return f"{head}: {self.why_no_verdict}"
        warning = f"\n  warning: {self.warning.reason}" if self.warning else ""
        return f"{head} on {self.firings} programs{warning}"


class RuleOptions(OptionsDict, total=False):
    examples: int | None
    seed: int
    tolerance: float | None
    programs: Iterable[Program]
    within: Strategy | None
    on: Module | None


def check_rule(rules: Rule | Traversal, /, **options: Unpack[RuleOptions]) -> list[RuleReport]:
    """Raise `Refuted` or `NeverFired` unless each rule passes `examine_rule`."""
    if not isinstance(rules, (Rule, Traversal)):
        raise TermirError(f"expected a rule or a rule set, found {rules!r}")
    reports = []
    for rule in [rules] if isinstance(rules, Rule) else rules:
        if isinstance(rules, Traversal) and isinstance(rule.when, Conditions):
            options.setdefault("within", rules)
        report = examine_rule(rule, **options)
        if report.counterexample is not None:
            replay = f"This was found with seed={report.seed}."
            raise Refuted(f"the rule {rule.name} is wrong", report.counterexample, replay)
        if report.verdict != "passed":
            verdict = "has no verdict" if report.verdict == "unknown" else "never fired"
            raise NeverFired(f"the rule {rule.name} {verdict}: {report.why_no_verdict}")
        if report.warning is not None:
            warnings.warn(f"the rule {rule.name} may raise: {report.warning}", stacklevel=2)
        reports.append(report)
    return reports


@many_runs()
def examine_rule(
    rule: Rule,
    *,
    examples: int | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    programs: Iterable[Program] = (),
    within: Strategy | None = None,
    on: Module | None = None,
    **options: Unpack[OptionsDict],
) -> RuleReport:
    """Apply the rule to about `examples` programs, and run each before and after.

    A rule that cannot fire by itself is tried as a part of the pass `within`, whose other steps may
    prepare for it. With `on`, the programs are its firings in that module, and variants of them.
    The same seed gives the same report. `options` are those of `Options`.
    """
    examples = examples or (EXAMPLES if rule.exact else EXAMPLES // 2)
    try:
        if (language := language_of(rule)) is not None:
            if on is not None:
                raise TermirError(f"the rule {rule.name} is not about tensor programs")
            return _examine_in(language, RuleReport(rule, seed), examples, programs, within)
    except NoMeaning as error:
        return RuleReport(rule, seed, obstacle=error.message)
    test = _RuleTest(_language(rule, tolerance, options), seed, examples)
    report = test.report
    if on is not None:
        test.run_on(on, within or bottom_up(rule))
        return report
    is_alone = rule.alone or within is None
    if is_alone:
        test.run(given_cases(programs, [rule], test.dice))
    for turn in range(4):
        if within is not None and report.verdict == "never fired":
            try:
                report.firings = _firings(within, seed + turn)[rule.name]
            except Refuted as refuted:
                report.counterexample = refuted.counterexample
        if is_alone and turn == 0 and report.verdict == "never fired":
            test.persist()
    return report


def _examine_in(
    language: Language,
    report: RuleReport,
    examples: int,
    programs: Iterable[object],
    within: Strategy | None,
) -> RuleReport:
    """A term's value depends only on those of its parts, so instances need no context."""
    rule = report.rule
    needs_its_set = not rule.alone or isinstance(rule.when, Conditions)
    if needs_its_set and within is None:
        return replace(report, obstacle="it runs only as a part of its set: test that")
    subject = TermLanguage(language, rule, within if needs_its_set else None)
    search = Search(subject, subject.rule, Dice(f"{rule.name} {report.seed}"))
    seeds = subject.parts_of([*programs, *rule.examples()])
    for _, found in search.run(examples, max(_TRIES * examples, _PATIENCE), seeds):
        report.counterexample = subject.oracle.shrunk(found)
        break
    report.firings = search.firings
    report.is_blocked = subject.has_fired
    return report


@many_runs()
def redexes(
    rule: Rule, count: int = 100, seed: int = 0, **options: Unpack[OptionsDict]
) -> list[Expr]:
    """Up to this many distinct terms on which a rule fires. None of them is run."""
    language, dice = _language(rule, None, options), Dice(f"{rule.name} {seed}")
    seeds = [
        r
        for c in given_cases((), [rule], dice)
        for r in redexes_in(c.module, rule, bottom_up(rule))
    ]
    return [redex.term for redex in Search(language, rule, dice).sample(count, seeds)]


def _language(rule: Rule, tolerance: float | None, options: OptionsDict) -> TensorLanguage:
    claim = Claim.of_rule(rule) if tolerance is None else Claim("rounding", tolerance)
    defaults: OptionsDict = {"size": 8}
    if claim.precision != "bits":
        defaults |= {"hostile": False, "operators": _SMOOTH, "without": ("branches", "recursion")}
    return TensorLanguage(rule, Oracle(once(rule), claim), Options(**defaults | options))


@lru_cache(maxsize=16)
def _firings(strategy: Strategy, seed: int) -> Counter[str]:
    return check_pass(strategy, examples=100, seed=seed).firings


class _RuleTest:
    def __init__(self, language: TensorLanguage, seed: int, examples: int) -> None:
        self.language, self.rule, self.examples = language, language.rule, examples
        self.report, self.dice = RuleReport(self.rule, seed), Dice(f"{self.rule.name} {seed}")
        self.search = Search(language, self.rule, self.dice)
        self.seeds: list[Redex] = []

    def run(self, given: Iterable[Case]) -> None:
        """Examples, then instances, then programs."""
        report, examples = self.report, self.examples
        for case in given:
            self.judge(case, self.language.oracle, runs=12)
            self.seeds += redexes_in(case.module, self.rule, bottom_up(self.rule))
            self.language.libraries.append(case.module)
        self.instances(_TRIES * examples, self.seeds)
        self.programs(examples // (24 if report.firings else 8), max(examples // 4, 30))
        report.is_blocked = self.language.is_blocked

    def persist(self) -> None:
        """Try for much longer to make the rule fire."""
        self.instances(_PATIENCE)
        if not self.report.firings:
            self.programs(self.examples // 8, _PATIENCE // 20)
        self.report.is_blocked = self.language.is_blocked

    def run_on(self, model: Module, strategy: Strategy) -> None:
        validator = Validator(model, self.dice)

        def check(firing: Firing, context: Context) -> None:
            if firing.rule is self.rule:
                validator.check(firing, context)

        try:
            try:
                validator.check_the_rest(strategy(model, FiringHook(check)), strategy)
            except RuleError:  # perhaps of another rule
                for case in given_cases([model], (), self.dice):
                    self.judge(
                        case, self.language.oracle._replace(transform=bottom_up(self.rule)), 3
                    )
        except Refuted as refuted:
            found = refuted.counterexample
            if isinstance(found, Counterexample) and refuted.span is not None:
                found = found._replace(reason=f"at {refuted.span}, {found.reason}")
            self.report.counterexample = found
        self.report.firings += sum(validator.checked.values()) + validator.checked_together
        if validator.unchecked:
            self.report.obstacle = f"in the model, {shortfall(validator.unchecked)}"
        self.language.can_instantiate = False
        self.seeds = [Redex(pair.before, model) for _, pair in validator.checked][:8]
        self.instances(_TRIES * self.examples * bool(self.seeds), self.seeds)
        self.report.is_blocked = self.language.is_blocked

    def instances(self, tries: int, seeds: Iterable[Redex] = ()) -> None:
        if self.report.counterexample is not None:
            return
        before = self.search.firings
        for redex, found in self.search.run(self.examples, tries, seeds):
            if self.note(found, partial(self.language.reduced, redex, dice=self.dice)):
                seeds = [redex, *self.search.fired[:20]]
                self.report._suggest = partial(suggest, self.language, self.examples, seeds)
                break
        self.report.firings += self.search.firings - before

    def programs(self, firings: int, tries: int) -> None:
        """Whole programs, into which instances of the left side are spliced."""
        report, dice, oracle = self.report, self.dice, self.language.oracle
        if report.firings and oracle.claim.bound:  # what follows would magnify the error
            return
        if self.language.is_blocked and not report.firings:  # only dead code would run
            return
        if self.search.is_barren and self.language.can_instantiate:
            tries = min(tries, _SPLICES // self.search.size + 1)
        generator, goal = Generator(self.language.options, [self.rule]), report.firings + firings
        oracles = oracle, oracle._replace(transform=bottom_up(self.rule))
        for _ in range(min(tries, 2 * firings) if report.firings else tries):
            if report.counterexample or report.firings >= max(goal, 1):
                break
            size = None if self.search.firings else dice.between(5, 25)
            self.judge(generator.case(dice, size), dice.pick(oracles), runs=2)

    def judge(self, case: Case, oracle: Oracle, runs: int) -> None:
        if self.report.counterexample is None:
            for found in self.language.verdict(case, self.dice, oracle, runs):
                self.report.firings += 1
                if found is not None:
                    self.note(found, oracle.shrunk)
            self.report.firings += self.rightly_refuses(case)

    def note(
        self, found: Counterexample, reduce: Callable[[Counterexample], Counterexample]
    ) -> bool:
        """Whether it refutes the rule: unless it is only a warning, as found and as reduced."""
        report = self.report
        if not (is_a_warning(found) and report.warning):
            smallest = reduce(found)
            if is_a_warning(found) and is_a_warning(smallest):
                report.warning = smallest
            else:
                report.counterexample = smallest
        return report.counterexample is not None

    def rightly_refuses(self, case: Case) -> bool:
        """Some rules only ever raise, to report a program that is unsupported or could not run."""
        if self.report.firings or self.rule.examples is tuple:
            return False
        try:
            once(self.rule)(case.module)
        except TermirError as error:
            return isinstance(error, UnsupportedError) or outcome_of(case) is None
        return False

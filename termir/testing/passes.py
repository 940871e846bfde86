"""Checking a pass against the evaluator on random programs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields
from itertools import chain
from typing import Any, TypeAlias, Unpack

from termir.ir import Expr, Module, alpha_equal
from termir.passes import get_pass
from termir.rewrite import Firing, Observer, Rule, Strategy, as_strategy
from termir.term import TermirError, brief

from .case import Case, many_runs
from .generate.dice import Dice
from .generate.inputs import draw_inputs, redraw
from .generate.instances import as_module
from .generate.programs import Generator, Options, OptionsDict
from .oracle import Claim, Counterexample, Oracle, Refuted

Program: TypeAlias = Case | Module | Expr

INEXACT_DTYPES = ("float32", "float64", "float32", "int32", "float32", "int8")
"""Half precision leaves too little room between rounding and being wrong."""


@dataclass
class PassReport(Observer):
    """How much of a test it was."""

    programs: int = 0
    changed: int = 0
    firings: Counter[str] = field(default_factory=Counter)
    """How often each rule fired, or each step that is no rule changed a program, by name."""

    def fired(self, firing: Firing) -> None:
        self.firings[firing.rule.name] += 1

    def translated(self, step: str, before: object, after: object) -> None:
        self.firings[step] += 1


def options_for(exact: bool, **given: Unpack[OptionsDict]) -> Options:
    """Rounding means nothing next to infinities and NaN, so inexact code gets tame numbers."""
    tame: OptionsDict = {} if exact else {"hostile": False, "dtypes": INEXACT_DTYPES}
    return Options(**tame | given)


def given_cases(programs: Iterable[Program], rules: Iterable[Rule], dice: Dice) -> Iterator[Case]:
    """These programs, and the rules' own examples, with inputs."""
    for program in chain(programs, *(rule.examples() for rule in rules)):
        if isinstance(program, Case):
            yield program
        else:
            if not isinstance(program, (Module, Expr)):
                raise TermirError(f"an example is a term or a module, found {brief(program)}")
            module = program if isinstance(program, Module) else as_module(program)
            yield Case(module, draw_inputs(dice, module, "benign"))


@many_runs()
def check_pass(
    the_pass: str | Strategy | Callable[[Module], Module],
    /,
    *,
    examples: int = 200,
    seed: int = 0,
    exact: bool | None = None,
    tolerance: float | None = None,
    programs: Iterable[Program] = (),
    **options: Any,
) -> PassReport:
    """Raise `Refuted` with a small counterexample unless the pass keeps what passes must keep.

    Its output must check, keep the type of `main`, meet the pass's contract, and give the same bits
    and effects. If it has an inexact rule, or `exact` is False, floats may be off by `tolerance`.
    `programs` and its rules' examples come first. `options` are those of `Options`, and for a pass
    that is given by name, its own.
    """
    ours = {f.name: options.pop(f.name) for f in fields(Options) if f.name in options}
    if isinstance(the_pass, str):
        strategy, name = as_strategy(get_pass(the_pass, **options)), the_pass
    elif options:
        raise TermirError(f"check_pass has no option {next(iter(options))!r}")
    else:
        strategy = as_strategy(the_pass)
        name = strategy.name or getattr(the_pass, "__name__", "under test")
    claim = Claim.of_pass(strategy)
    if exact:
        claim = Claim()
    elif exact is False or tolerance is not None:
        claim = Claim("rounding", tolerance or claim.bound)
    report = PassReport()
    oracle = Oracle(lambda module: strategy(module, report), claim, strategy.contract)
    generator = Generator(options_for(claim.precision == "bits", **ours), strategy.rules)
    dice, size = Dice(seed), generator.options.size
    drawn = (generator.case(dice, min(size, 3 + 2 * number)) for number in range(examples))
    for case in chain(given_cases(programs, strategy.rules, dice), drawn):
        report.programs += 1
        after = oracle.transformed(case)
        found = after if isinstance(after, Counterexample) else None
        if not isinstance(after, Counterexample):
            report.changed += after is not case.module and not alpha_equal(after, case.module)
            other = case._replace(inputs=redraw(dice, case.inputs, [generator.flavour(dice)]))
            found = oracle.compared(case, after) or oracle.compared(other, after)
        if found is not None:
            replay = f"This was program {report.programs} with seed={seed}."
            raise Refuted(f"the pass {name} is wrong", oracle.shrunk(found), replay)
    return report

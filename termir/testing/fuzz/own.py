"""The target that is termir itself, or a user's passes written on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from termir.passes import parse_passes
from termir.rewrite import Rule, Strategy, sequence

from ..case import Case
from ..discovery import plain_passes
from ..generate.programs import Options
from ..oracle import Claim, Counterexample, Oracle
from ..passes import PassReport, options_for
from .target import Target
from .verdict import Verdict


def _blamed(name: str, found: Counterexample) -> Verdict:
    return Verdict.of(found._replace(reason=f"{name}: {found.reason}"))


class TermirTarget(Target):
    """Each pass's output is checked, and run against its input."""

    def __init__(self, own: Mapping[str, Strategy] | None = None) -> None:
        self.strategies = dict(own or {})
        self.passes = list(own or plain_passes())

    def strategy(self, name: str) -> Strategy:
        if name not in self.strategies:
            self.strategies[name] = parse_passes(name)[0]
        return self.strategies[name]

    def validate(self, passes: Sequence[str]) -> None:
        """Any registered pass will do, with options too."""
        for name in passes:
            self.strategy(name)

    def rules(self, name: str) -> Sequence[Rule]:
        return self.strategy(name).rules

    def is_exact(self, passes: Sequence[str]) -> bool:
        return all(rule.exact for name in passes for rule in self.rules(name))

    def options_for(self, passes: Sequence[str]) -> Options:
        return options_for(self.is_exact(passes))

    def run(self, case: Case, passes: Sequence[str]) -> object:
        return case.run(sequence(*map(self.strategy, passes))(case.module)).value

    def examine(self, case: Case, passes: Sequence[str]) -> Verdict:
        report = PassReport()
        for name in passes:
            strategy = self.strategy(name)
            claim = Claim.of_pass(strategy)
            oracle = Oracle(partial(strategy, observer=report), claim, strategy.contract)
            after = oracle.transformed(case)
            if isinstance(after, Counterexample):
                return _blamed(name, after)
            if (found := oracle.compared(case, after)) is not None:
                return _blamed(name, found)
            case = case._replace(module=after)
        return Verdict(covered=tuple(report.firings))

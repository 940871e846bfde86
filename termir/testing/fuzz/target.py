"""What a campaign tests."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from termir.ir import Tuple, UnsupportedError
from termir.rewrite import Pattern, Rule
from termir.term import TermirError

from ..case import Case, Outcome, outcome_of
from ..compare import Tolerance, difference
from ..generate.dice import Dice
from ..generate.programs import Options
from ..oracle import Counterexample
from ..rounding import is_unstable


class Verdict(NamedTuple):
    kind: str = "agrees"
    """Or "declined"; "rounding", for floats within tolerance; or the kind of a fault."""
    reason: str = ""
    details: str = ""
    covered: tuple[str, ...] = ()
    """Names for what the target did, such as the rules that fired."""

    @property
    def is_fault(self) -> bool:
        return self.kind not in ("agrees", "declined", "rounding")

    @staticmethod
    def of(found: Counterexample) -> Verdict:
        return Verdict(found.kind, found.reason, str(found))


class Target(ABC):
    """A compiler or optimiser. Give it `passes` and `run`; the rest has defaults.

    `run`, `expected` and `examine` are called in a process apart, so they may crash or hang.
    """

    package = "termir"
    """The one that must be installed."""
    passes: Sequence[str] = ()
    options = Options()
    """What the programs may hold."""
    tolerance: Tolerance | None = None
    baits: Mapping[str, Sequence[Pattern]] = {}
    """For a pass, patterns that give it something to do."""

    @abstractmethod
    def run(self, case: Case, passes: Sequence[str]) -> object:
        """The program's result after these passes. Raise `UnsupportedError` to decline it."""

    def start(self) -> None:  # noqa: B027
        """Called off the clock, before that process is forked: the place for slow imports."""

    def validate(self, passes: Sequence[str]) -> None:
        """Refuse a campaign's choice of passes before any work is done."""
        for name in passes:
            if name not in self.passes:
                raise TermirError(f"there is no pass {name!r}; there are: {', '.join(self.passes)}")

    def expected(self, case: Case) -> object:
        """The right result: by default, the evaluator's."""
        outcome = outcome_of(case)
        if outcome is None:
            raise UnsupportedError("the program fails on these inputs")
        return outcome.value

    def order(self, dice: Dice, passes: Sequence[str]) -> list[str]:
        """The passes for one trial, from those that the campaign may use."""
        return [dice.pick(passes) for _ in range(dice.between(1, 4) if passes else 0)]

    def rules(self, name: str) -> Sequence[Rule]:
        """Rules whose left sides are spliced into the programs for a pass."""
        return [Rule(name, pattern, Tuple()) for pattern in self.baits.get(name, ())]

    def options_for(self, passes: Sequence[str]) -> Options:
        return self.options

    def examine(self, case: Case, passes: Sequence[str]) -> Verdict:
        expected = self.expected(case)
        return self.verdict(case, expected, self.run(case, passes))

    def verdict(self, case: Case, expected: object, actual: object) -> Verdict:
        if difference(expected, actual) is None:
            return Verdict()
        reason = difference(expected, actual, self.tolerance)
        if reason is None or (self.tolerance is not None and is_unstable(case, self.tolerance)):
            return Verdict("rounding")
        results = Outcome(expected), Outcome(actual)
        return Verdict.of(Counterexample("value", reason, case, None, *results))

    def files(self, case: Case, passes: Sequence[str]) -> Mapping[str, str | bytes]:
        """More files for a finding's folder, such as a reproducer that needs no termir."""
        return {}

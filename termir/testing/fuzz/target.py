"""What a campaign tests."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from termir.formats import dumps, load
from termir.ir import Constant, Tuple, UnsupportedError, check, dtypes
from termir.rewrite import Pattern, Rule
from termir.term import TermirError, find_all

from .. import edits
from ..case import Case, Outcome, outcome_of
from ..compare import Tolerance, difference
from ..generate.dice import Dice
from ..generate.programs import Generator, Options
from ..oracle import Counterexample
from ..reduce import reduce_case
from ..rounding import is_unstable
from .report import Report
from .verdict import Verdict

C = TypeVar("C")
Sandboxed: TypeAlias = Callable[[Callable[[], C | None]], C | None]
"""Makes a case in the sandbox, by a function that pickles. A crash gives None."""


class Subject(ABC, Generic[C]):
    """Passes over programs of any language. `C` is a case: a program and inputs, which pickle.

    The sandbox is a separate process, in which a target may crash or hang without harm.
    """

    package = "termir"
    """The one that must be installed."""
    helpers: Sequence[str] = ()
    """Other packages whose versions belong in a report."""
    passes: Sequence[str] = ()
    sources: Sequence[str] = ()
    """Python files and folders. A case that runs new lines in them is varied in later trials."""
    idle_calls: float = 1000
    """After how many calls that run no new line a function of the sources is no longer watched."""
    multipurpose_steps: Collection[str] = ()
    """Culprits, such as constant folding, in which two faults need not be the same."""
    draws_in_sandbox = False
    """Whether drawing a case may crash too, and so is done in the sandbox."""

    def start(self) -> None:
        """Called off the clock, before the process for `examine` is forked: for slow imports."""

    def validate(self, passes: Sequence[str]) -> None:
        """Refuse a campaign's choice of passes before any work is done."""
        for name in passes:
            if name not in self.passes:
                raise TermirError(f"there is no pass {name!r}; there are: {', '.join(self.passes)}")

    def order(self, dice: Dice, passes: Sequence[str]) -> list[str]:
        """The passes for one trial, from those that the campaign may use."""
        return [dice.pick(passes) for _ in range(dice.between(1, 4) if passes else 0)]

    @abstractmethod
    def draw_case(self, dice: Dice, passes: Sequence[str], size: int | None) -> C: ...

    def vary_case(self, dice: Dice, parent: C, passes: Sequence[str], size: int | None) -> C:
        """A new case that has something of the parent."""
        return self.draw_case(dice, passes, size)

    def recording(self, record: Callable[[C], object]) -> AbstractContextManager[object]:
        """Within this, each case that drawing runs is recorded first, in case it crashes."""
        return nullcontext()

    def load_example(self, path: str) -> C:
        """A user's model, as a parent for `vary_case`."""
        raise TermirError("only the ONNX targets take --models")

    @abstractmethod
    def examine(self, case: C, passes: Sequence[str]) -> Verdict:
        """Called in the sandbox, so it may crash or hang."""

    @abstractmethod
    def operators_in(self, case: C) -> set[str]: ...

    @abstractmethod
    def shrink_case(
        self, case: C, still_fails: Callable[[C], bool], deadline: float, sandboxed: Sandboxed[C]
    ) -> None:
        """Call `still_fails` on ever smaller cases."""

    def case_without(self, case: C, operators: Collection[str]) -> C | None:
        """The case with inputs in place of these operators, if that can be."""
        return None

    def may_turn_into(self, before: Verdict, after: Verdict) -> bool:
        """Whether reduction may take two unlike failures for the same fault."""
        return False

    def culprit(self, case: C, passes: Sequence[str], verdict: Verdict) -> str:
        """The part of a pass that is to blame, if it can be told. Called in the sandbox."""
        return ""

    def kind_of(self, case: C, verdict: Verdict) -> str:
        """The kind of fault under which a finding is filed."""
        return verdict.kind

    @abstractmethod
    def finding_files(self, case: C, report: Report) -> Mapping[str, str | bytes]:
        """The case, for `load_case`, and perhaps a script that needs no termir."""

    @abstractmethod
    def load_case(self, folder: Path, program: str | None) -> C:
        """The case that was saved there, perhaps with another program."""


class Target(Subject[Case]):
    """A compiler of tensor programs. Give it `passes` and `run`; the rest has defaults.

    `run`, `expected` and `examine` are called in the sandbox, so they may crash or hang.
    """

    options = Options()
    """What the programs may hold."""
    tolerance: Tolerance | None = None
    baits: Mapping[str, Sequence[Pattern]] = {}
    """For a pass, patterns that give it something to do."""

    @abstractmethod
    def run(self, case: Case, passes: Sequence[str]) -> object:
        """The program's result after these passes. Raise `UnsupportedError` to decline it."""

    def expected(self, case: Case) -> object:
        """The right result: by default, the evaluator's."""
        outcome = outcome_of(case)
        if outcome is None:
            raise UnsupportedError("the program fails on these inputs")
        return outcome.value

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

    def draw_case(self, dice: Dice, passes: Sequence[str], size: int | None) -> Case:
        return self._drawn(dice, passes, size, self.options_for(passes))

    def vary_case(self, dice: Dice, parent: Case, passes: Sequence[str], size: int | None) -> Case:
        """Another program of the same operators."""
        if operators := sorted(self.operators_in(parent)):
            options = replace(self.options_for(passes), operators=operators)
            return self._drawn(dice, passes, size, options)
        return self.draw_case(dice, passes, size)

    def _drawn(self, dice: Dice, passes: Sequence[str], size: int | None, options: Options) -> Case:
        rules = [rule for name in dict.fromkeys(passes) for rule in self.rules(name)]
        generator = Generator(options, dice.shuffled(rules)[:12])
        size = size or generator.options.size
        return generator.case(dice, dice.between(min(3, size), size))

    def operators_in(self, case: Case) -> set[str]:
        return {call.op.name for call in case.operators()}

    def shrink_case(
        self,
        case: Case,
        still_fails: Callable[[Case], bool],
        deadline: float,
        sandboxed: Sandboxed[Case],
    ) -> None:
        reduce_case(case, still_fails, deadline=deadline)

    def case_without(self, case: Case, operators: Collection[str]) -> Case | None:
        calls = [call for call in case.operators() if call.op.name in operators]
        main = dict(case.module.functions())[case.entry]
        try:
            rest = edits.tidied(edits.cut_off(case, case.entry, main, calls))
            check(rest.module)
        except TermirError:
            return None
        return rest

    def kind_of(self, case: Case, verdict: Verdict) -> str:
        is_float = verdict.kind == "value" and self.tolerance is not None
        return "non-finite" if is_float and not _is_finite(case) else verdict.kind

    def finding_files(self, case: Case, report: Report) -> Mapping[str, str | bytes]:
        np.savez(inputs := io.BytesIO(), *map(np.asarray, case.inputs))
        own: dict[str, str | bytes] = {
            "program.rly": dumps(case.module),
            "inputs.npz": inputs.getvalue(),
        }
        return {**own, **self.files(case, report.passes)}

    def load_case(self, folder: Path, program: str | None) -> Case:
        with np.load(folder / "inputs.npz") as arrays:
            return Case(load(program or folder / "program.rly"), tuple(arrays.values()))


def _is_finite(case: Case) -> bool:
    constants = [c.data for f in case.module.values() for c in find_all(f, Constant)]
    floats = [
        a for a in (*map(np.asarray, case.inputs), *constants) if dtypes.is_float(a.dtype.name)
    ]
    return all(np.isfinite(array).all() for array in floats)

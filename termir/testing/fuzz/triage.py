"""From a trial that failed to a finding: what is to blame, whether it is new, and its report."""

from __future__ import annotations

import hashlib
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ..generate.dice import Dice
from .job import Job
from .lines import Line, LineRange, Tracer, in_ranges, includes
from .registry import load_target
from .report import Blame, Report
from .sandbox import Sandbox, examined
from .target import Subject
from .verdict import Verdict

C = TypeVar("C")

_UNRELATED = 6
"""How many random programs show which of a target's lines run for any program."""
_WITHOUT_MESSAGE = ("value", "non-finite", "effects", "crash", "hang")

_REPRODUCER = '''\
"""Exits with 1 while the fault in report.txt is there. It may be given another program file."""

import sys
from pathlib import Path

from termir.testing.fuzz import Job, replay

job = Job({job.target!r}, timeout={job.timeout!r})
sys.exit(replay(job, {passes!r}, Path(__file__).parent, *sys.argv[1:]))
'''


class Signature(NamedTuple):
    """Findings with the same signature are taken for one fault."""

    kind: str
    passes: tuple[str, ...]
    symptom: tuple[str, ...]
    """The operators of the reduced program, or an error's words."""
    blame: Blame = Blame()

    @property
    def by_operators(self) -> bool:
        """Whether it is a fault whose message does not tell one from another."""
        return bool(self.blame.lines) or self.kind in _WITHOUT_MESSAGE

    def __str__(self) -> str:
        parts = [str(self.blame)] if self.blame else self.passes[-2:]
        words = re.sub(r"\W+", "_", "_".join((self.kind, *parts)), flags=re.ASCII)
        return f"{words[:60]}_{hashlib.sha256(repr(tuple(self)).encode()).hexdigest()[:8]}"


class Finding(NamedTuple):
    trial: int
    signature: Signature
    reason: str = ""
    files: Mapping[str, str | bytes] = {}
    """Empty for a repeat of a known fault."""


def words_of(verdict: Verdict) -> tuple[str, ...]:
    """A message without the names, numbers and terms in it."""
    if verdict.kind in ("value", "effects"):
        return ()
    line = re.sub(r", on .*?: (?=\w+Error|its? )|@\w+|variable \w+", " ", verdict.reason)
    if len(line) <= 120:
        return _plain_words(re.sub(r"[(\[{%].*[)\]}]", "", line))
    opening = _plain_words(re.split(r"[(\[{%=\n]", line)[0])
    return opening if len(opening) > 3 else _plain_words(line)[:6]  # as in "Check failed: (...)"


def _plain_words(text: str) -> tuple[str, ...]:
    words = re.findall(r"\b[A-Za-z_.]{2,}\b", text)
    return tuple([word for word in words if not word.isupper()][:16])


class Triage:
    """Reduces the passes, and then the program, unless the fault turns out to be a known one."""

    def __init__(
        self,
        job: Job,
        sandbox: Sandbox,
        case: object,
        passes: list[str],
        verdict: Verdict,
        reduction_seconds: float,
    ) -> None:
        self.job, self.case, self.passes, self.verdict = job, case, passes, verdict
        self.target = load_target(job.target)
        self.sandbox, self.blame = sandbox, Blame()
        self.deadline = time.monotonic() + reduction_seconds

    def fails(self, case: object, passes: list[str]) -> bool:
        if time.monotonic() > self.deadline:
            return False
        verdict = self.sandbox.examine(case, passes)
        is_alike = (verdict.kind, words_of(verdict)) == (self.verdict.kind, words_of(self.verdict))
        if not is_alike and not self.target.may_turn_into(self.verdict, verdict):
            return False
        self.case, self.passes, self.verdict = case, passes, verdict
        return True

    def signature(self) -> Signature:
        by_message = Signature(self.verdict.kind, (), words_of(self.verdict), self.blame)
        if not by_message.by_operators:
            return by_message
        kind, names = self.target.kind_of(self.case, self.verdict), self.operators()
        return Signature(kind, tuple(self.passes), tuple(sorted(names)), self.blame)

    def operators(self) -> set[str]:
        return self.target.operators_in(self.case)

    def fewer_passes(self) -> None:
        """None is tried first: a pass may only be what makes the target show its fault."""
        if len(self.passes) > 1:
            self.fails(self.case, [])
        for index in reversed(range(len(self.passes))):
            self.fails(self.case, self.passes[:index] + self.passes[index + 1 :])

    def sandboxed(self, work: Callable[[], object]) -> object:
        made = self.sandbox.call(_made, work)
        return None if isinstance(made, Verdict) else made

    def find_step(self) -> None:
        found = self.sandbox.call(_culprit, self.case, self.passes, self.verdict)
        self.blame = Blame(found if isinstance(found, str) else "")

    def is_same_as(self, known: Signature) -> bool:
        """One rule may give wrong values here and a broken program there. Errors tell more."""
        mine = self.signature()
        kinds = {known.kind, mine.kind}
        if not self.blame:
            return mine._replace(blame=known.blame) == known
        if "effects" in kinds:
            return len(kinds) == 1 and known.blame == self.blame
        if "raises" in kinds or self.blame.step in self.target.multipurpose_steps:
            return known == mine
        return known.blame == self.blame

    def explained_by(self, known: Signature) -> bool:
        """Whether the fault goes away with the operators of a known one."""
        if known.passes != tuple(self.passes) or (self.blame and self.blame != known.blame):
            return False
        if not known.symptom or not self.operators().issuperset(known.symptom):
            return False
        is_alike = known.kind.replace("non-finite", "value") == self.verdict.kind
        if not is_alike and (not known.blame.lines or self.verdict.kind == "raises"):
            return False
        if known.blame.lines:
            lines = self.sandbox.call(_lines_run, self.case, self.passes, [])
            if isinstance(lines, Verdict) or not includes(lines, known.blame.lines):
                return False
        rest = self.sandbox.call(_without, self.case, known.symptom)
        return not (rest is None or isinstance(rest, Verdict) or self.fails(rest, self.passes))

    def run(self, number: int, known: Sequence[Signature]) -> Finding:
        known = list(dict.fromkeys(known))
        self.find_step()
        if same := next(filter(self.is_same_as, known), None):
            return Finding(number, same)
        self.fewer_passes()
        if same := next(filter(self.explained_by, known), None):
            return Finding(number, same)
        self.target.shrink_case(
            self.case, lambda case: self.fails(case, self.passes), self.deadline, self.sandboxed
        )
        self.fewer_passes()
        self.find_step()
        lines = self.suspect_lines()
        if not self.blame and self.verdict.kind != "raises":
            self.blame = Blame(lines=lines)
        if same := next(filter(self.is_same_as, known), None):
            return Finding(number, same)
        return Finding(number, self.signature(), self.verdict.reason, self.files(lines))

    def suspect_lines(self) -> tuple[LineRange, ...]:
        if not self.target.sources or self.verdict.kind in ("crash", "hang"):
            return ()
        lines = self.sandbox.call(_own_lines, self.case, self.passes)
        return () if isinstance(lines, Verdict) else in_ranges(lines)

    def files(self, lines: Sequence[LineRange]) -> dict[str, str | bytes]:
        report = Report(
            self.verdict,
            self.passes,
            packages=(self.target.package, *self.target.helpers),
            operators=sorted(self.operators()),
            blame=self.blame,
            suspect_lines=() if self.blame.lines else lines,
            timeout=self.job.timeout,
        )
        return {
            "report.txt": str(report),
            "reproduce.py": _REPRODUCER.format(job=self.job, passes=self.passes),
            **self.target.finding_files(self.case, report),
        }


# These run in the sandbox, which gives them the target.


def _made(target: Subject[object], work: Callable[[], C]) -> C:
    return work()


def _without(target: Subject[C], case: C, operators: Collection[str]) -> C | None:
    return target.case_without(case, operators)


def _culprit(target: Subject[C], case: C, passes: Sequence[str], verdict: Verdict) -> str:
    return target.culprit(case, passes, verdict)


def _own_lines(target: Subject[C], case: C, passes: Sequence[str]) -> set[Line]:
    """Those that run neither with an operator taken out, nor for programs of other operators."""
    operators = target.operators_in(case)
    others = [target.draw_case(Dice(seed), passes, 2) for seed in range(_UNRELATED)]
    others = [other for other in others if operators.isdisjoint(target.operators_in(other))]
    smaller = [target.case_without(case, [name]) for name in operators]
    return _lines_run(target, case, passes, list(filter(None, (*others, *smaller))))


def _lines_run(target: Subject[C], case: C, passes: Sequence[str], others: list[C]) -> set[Line]:
    """Those that run for the case, and not for the others."""
    tracer = Tracer(target.sources)
    with tracer.watching():
        for other in others:
            examined(target, other, passes)
    with tracer.watching() as lines:
        examined(target, case, passes)
    return lines

"""From a trial that failed to a finding: what is to blame, whether it is new, and its report."""

from __future__ import annotations

import hashlib
import platform
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Generic, NamedTuple, TypeVar

from ..generate.dice import Dice
from .job import Job
from .lines import Line, Tracer, in_ranges, includes
from .registry import load_target
from .sandbox import Sandbox, examined
from .target import Subject, Verdict

C = TypeVar("C")

_UNRELATED = 6
_DISTRIBUTIONS = {"tvm": "apache-tvm"}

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
    culprit: str = ""
    """The rule to blame, or the lines of the target that run only for this program."""

    @property
    def by_lines(self) -> bool:
        return ".py:" in self.culprit

    @property
    def by_operators(self) -> bool:
        """Whether it is a fault whose message does not tell one from another."""
        return self.by_lines or self.kind in ("value", "non-finite", "effects", "crash", "hang")

    def __str__(self) -> str:
        parts = [self.culprit] if self.culprit else self.passes[-2:]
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


class Triage(Generic[C]):
    """Reduces the passes, and then the program, unless the fault turns out to be a known one."""

    def __init__(
        self,
        job: Job,
        sandbox: Sandbox,
        case: C,
        passes: list[str],
        verdict: Verdict,
        reduction_seconds: float,
    ) -> None:
        self.job, self.case, self.passes, self.verdict = job, case, passes, verdict
        self.target: Subject[C] = load_target(job.target)
        self.sandbox, self.culprit = sandbox, ""
        self.deadline = time.monotonic() + reduction_seconds

    def fails(self, case: C, passes: list[str]) -> bool:
        if time.monotonic() > self.deadline:
            return False
        verdict = self.sandbox.examine(case, passes)
        is_alike = (verdict.kind, words_of(verdict)) == (self.verdict.kind, words_of(self.verdict))
        if not is_alike and not self.target.may_turn_into(self.verdict, verdict):
            return False
        self.case, self.passes, self.verdict = case, passes, verdict
        return True

    def signature(self) -> Signature:
        by_message = Signature(self.verdict.kind, (), words_of(self.verdict), self.culprit)
        if not by_message.by_operators:
            return by_message
        kind, names = self.target.kind_of(self.case, self.verdict), self.operators()
        return Signature(kind, tuple(self.passes), tuple(sorted(names)), self.culprit)

    def operators(self) -> set[str]:
        return self.target.operators_in(self.case)

    def fewer_passes(self) -> None:
        """None is tried first: a pass may only be what makes the target show its fault."""
        if len(self.passes) > 1:
            self.fails(self.case, [])
        for index in reversed(range(len(self.passes))):
            self.fails(self.case, self.passes[:index] + self.passes[index + 1 :])

    def sandboxed(self, work: Callable[[], C | None]) -> C | None:
        made: C | Verdict | None = self.sandbox.call(_made, work)
        return None if isinstance(made, Verdict) else made

    def blame(self) -> None:
        found = self.sandbox.call(_culprit, self.case, self.passes, self.verdict)
        self.culprit = found if isinstance(found, str) else ""

    def is_same_as(self, known: Signature) -> bool:
        """One rule may give wrong values here and a broken program there. Errors tell more."""
        is_narrow = bool(self.culprit) and self.culprit not in self.target.multipurpose_steps
        if is_narrow and "raises" not in (known.kind, self.verdict.kind):
            return known.culprit == self.culprit
        mine = self.signature()
        return known == mine or (not self.culprit and known[:3] == mine[:3])

    def explained_by(self, known: Signature) -> bool:
        """Whether the fault goes away with the operators of a known one."""
        if known.passes != tuple(self.passes) or self.culprit not in ("", known.culprit):
            return False
        if not set() < set(known.symptom) <= self.operators():
            return False
        is_alike = known.kind.replace("non-finite", "value") == self.verdict.kind
        if not is_alike and not (known.by_lines and self.verdict.kind != "raises"):
            return False
        if known.by_lines:
            lines = self.sandbox.call(_lines_run, self.case, self.passes, [])
            if not isinstance(lines, set) or not includes(lines, known.culprit):
                return False
        rest = self.target.case_without(self.case, known.symptom)
        return rest is not None and not self.fails(rest, self.passes)

    def run(self, number: int, known: Sequence[Signature]) -> Finding:
        known = list(dict.fromkeys(known))
        self.blame()
        if same := next(filter(self.is_same_as, known), None):
            return Finding(number, same)
        self.fewer_passes()
        if same := next(filter(self.explained_by, known), None):
            return Finding(number, same)
        self.target.shrink_case(
            self.case, lambda case: self.fails(case, self.passes), self.deadline, self.sandboxed
        )
        self.fewer_passes()
        self.blame()
        lines = self.suspect_lines()
        if not self.culprit and self.verdict.kind != "raises":
            self.culprit = lines
        if same := next(filter(self.is_same_as, known), None):
            return Finding(number, same)
        return Finding(number, self.signature(), self.verdict.reason, self.files(lines))

    def suspect_lines(self) -> str:
        if not self.target.sources or self.verdict.kind in ("crash", "hang"):
            return ""
        lines = self.sandbox.call(_own_lines, self.case, self.passes)
        return in_ranges(lines) if isinstance(lines, set) else ""

    def files(self, lines: str) -> dict[str, str | bytes]:
        fields = {
            "kind": self.verdict.kind,
            "versions": ", ".join(_versions(self.target.package, *self.target.helpers)),
            "passes": ", ".join(self.passes) or "none",
            "blame": self.culprit,
            "lines that only this program runs": "" if lines == self.culprit else lines[:400],
        }
        header = "".join(f"{name}: {text}\n" for name, text in fields.items() if text)
        return {
            "report.txt": f"{header}\n{self.verdict.details}\n",
            "reproduce.py": _REPRODUCER.format(job=self.job, passes=self.passes),
            **self.target.case_files(self.case, self.passes),
            **self.target.scripts(self.case, self.passes, self.verdict, fields),
        }


def _made(target: Subject[object], work: Callable[[], C]) -> C:
    return work()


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


def _versions(*packages: str) -> Iterator[str]:
    for package in dict.fromkeys((*packages, "numpy")):
        with suppress(PackageNotFoundError):  # run from a checkout
            yield f"{package} {version(_DISTRIBUTIONS.get(package, package))}"
    yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"

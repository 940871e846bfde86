"""The work that an executor gets: numbered trials, and the reduction of those that fail."""

from __future__ import annotations

import hashlib
import re
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from ..generate.dice import Dice
from .registry import load_target
from .sandbox import Sandbox
from .target import Subject, Verdict

C = TypeVar("C")

SLICE = 2.0
"""After this many seconds a batch hands back the trials that it has not begun."""
_LOCAL = threading.local()

_REPRODUCER = '''\
"""Exits with 1 while the fault in report.txt is there. It may be given another program file."""

import sys
from pathlib import Path

from termir.testing.fuzz import Job, replay

job = Job({job.target!r}, timeout={job.timeout!r})
sys.exit(replay(job, {passes!r}, Path(__file__).parent, *sys.argv[1:]))
'''


class Job(NamedTuple):
    """What is tested. A trial follows from this and its number."""

    target: str = "termir"
    passes: tuple[str, ...] = ()
    """Those to draw from; by default all that the target has."""
    seed: int = 0
    size: int | None = None
    timeout: float = 20.0
    """The seconds after which a trial counts as a hang."""


class Signature(NamedTuple):
    """Findings with the same signature are taken for one fault."""

    kind: str
    passes: tuple[str, ...]
    symptom: tuple[str, ...]
    """The operators of the reduced program, or an error's words."""

    @property
    def by_operators(self) -> bool:
        """Whether it is a fault whose message does not tell one from another."""
        return self.kind in ("value", "non-finite", "effects", "crash", "hang")

    def __str__(self) -> str:
        words = re.sub(r"\W+", "_", "_".join((self.kind, *self.passes[-2:])), flags=re.ASCII)
        return f"{words[:60]}_{hashlib.sha256(repr(tuple(self)).encode()).hexdigest()[:8]}"


class Finding(NamedTuple):
    trial: int
    signature: Signature
    reason: str = ""
    files: Mapping[str, str | bytes] = {}
    """Empty for a repeat of a known fault."""


@dataclass
class Batch:
    left: list[int]
    verdicts: Counter[str] = field(default_factory=Counter)
    coverage: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)


def run_batch(
    job: Job, trials: Sequence[int], known: Sequence[Signature], patience: float
) -> Batch:
    """`patience` is how many seconds the reduction of one finding may take."""
    batch, start, known = Batch(list(trials)), time.monotonic(), list(known)
    target = load_target(job.target)
    while batch.left and time.monotonic() - start < SLICE:
        number = batch.left.pop(0)
        case, passes = draw_trial(job, number)
        verdict = _sandbox(job).examine(case, passes)
        batch.verdicts[verdict.kind] += 1
        if verdict.kind != "declined":
            batch.coverage.update({f"operator {name}" for name in target.operators_in(case)})
            batch.coverage.update({f"pass {name}" for name in passes})
            batch.coverage.update({f"rule {name}" for name in verdict.covered})
        if verdict.is_fault:
            triage = _Triage(job, target, case, passes, verdict, patience)
            batch.findings.append(triage.run(number, known))
            known.append(batch.findings[-1].signature)
    return batch


def draw_trial(job: Job, number: int) -> tuple[object, list[str]]:
    target, dice = load_target(job.target), Dice(f"{job.seed} {number}")
    passes = target.order(dice, job.passes or target.passes)
    return target.draw_case(dice, passes, job.size), passes


def _sandbox(job: Job) -> Sandbox:
    """One a thread, kept from batch to batch, since a target may be slow to start."""
    key = job.target, job.timeout
    if getattr(_LOCAL, "key", None) != key:
        _LOCAL.key, _LOCAL.sandbox = key, Sandbox(*key)
    sandbox: Sandbox = _LOCAL.sandbox
    return sandbox


def _words(verdict: Verdict) -> tuple[str, ...]:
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


class _Triage(Generic[C]):
    """Reduces the passes, and then the program, unless the fault turns out to be a known one."""

    def __init__(
        self,
        job: Job,
        target: Subject[C],
        case: C,
        passes: list[str],
        verdict: Verdict,
        patience: float,
    ) -> None:
        self.job, self.case, self.passes, self.verdict = job, case, passes, verdict
        self.target = target
        self.deadline = time.monotonic() + patience

    def fails(self, case: C, passes: list[str]) -> bool:
        if time.monotonic() > self.deadline:
            return False
        verdict = _sandbox(self.job).examine(case, passes)
        if verdict.kind != self.verdict.kind or _words(verdict) != _words(self.verdict):
            return False
        self.case, self.passes, self.verdict = case, passes, verdict
        return True

    def signature(self) -> Signature:
        by_message = Signature(self.verdict.kind, (), _words(self.verdict))
        if not by_message.by_operators:
            return by_message
        names = sorted(self.target.operators_in(self.case))
        return Signature(
            self.target.kind_of(self.case, self.verdict), tuple(self.passes), (*names,)
        )

    def fewer_passes(self) -> None:
        """None is tried first: a pass may only be what makes the target show its fault."""
        if len(self.passes) > 1:
            self.fails(self.case, [])
        for index in reversed(range(len(self.passes))):
            self.fails(self.case, self.passes[:index] + self.passes[index + 1 :])

    def explained_by(self, known: Signature) -> bool:
        """Whether the fault goes away with the operators of a known one."""
        present = self.target.operators_in(self.case)
        if known.passes != tuple(self.passes) or not set() < set(known.symptom) <= present:
            return False
        if known.kind.replace("non-finite", "value") != self.verdict.kind:
            return False
        rest = self.target.case_without(self.case, known.symptom)
        return rest is not None and not self.fails(rest, self.passes)

    def run(self, number: int, known: Sequence[Signature]) -> Finding:
        if self.signature() in known:
            return Finding(number, self.signature())
        self.fewer_passes()
        if same := next(filter(self.explained_by, dict.fromkeys(known)), None):
            return Finding(number, same)
        self.target.shrink_case(
            self.case, lambda case: self.fails(case, self.passes), self.deadline
        )
        self.fewer_passes()
        return Finding(number, self.signature(), self.verdict.reason, self.files())

    def files(self) -> dict[str, str | bytes]:
        passes = ", ".join(self.passes) or "none"
        return {
            "report.txt": f"passes: {passes}\n{self.verdict.details}\n",
            "reproduce.py": _REPRODUCER.format(job=self.job, passes=self.passes),
            **self.target.case_files(self.case, self.passes),
        }


def replay(job: Job, passes: Sequence[str], folder: Path, program: str | None = None) -> int:
    """Try a saved finding again and print the verdict. Returns 1 if it is still a fault."""
    case = load_target(job.target).load_case(folder, program)
    verdict = Sandbox(job.target, job.timeout).examine(case, passes)
    print(verdict.details or verdict.reason or verdict.kind)
    return int(verdict.is_fault)

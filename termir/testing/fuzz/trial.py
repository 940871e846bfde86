"""The work that an executor gets: numbered trials, and the triage of those that fail."""

from __future__ import annotations

import pickle
import re
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple, TypeAlias, TypeVar

from ..generate.dice import Dice
from .job import Job
from .lines import Line, Tracer
from .registry import load_target
from .sandbox import Sandbox, examined
from .target import Subject
from .triage import Finding, Signature, Triage
from .verdict import Verdict

C = TypeVar("C")
Trial: TypeAlias = tuple[object, list[str]]
"""A case and its passes."""

SLICE = 2.0
"""After this many seconds a batch hands back the trials that it has not begun."""
_LOCAL = threading.local()


class Hints(NamedTuple):
    """What a campaign has learnt so far."""

    known: Sequence[Signature] = ()
    parents: Sequence[object] = ()
    """Cases that ran new lines of the target."""


@dataclass
class Batch:
    left: list[int]
    verdicts: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    coverage: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)
    new_coverage: list[tuple[object, set[Line]]] = field(default_factory=list)
    """Cases, with the lines that they were the first in their process to run."""

    def count(self, verdict: Verdict) -> None:
        self.verdicts[verdict.kind] += 1
        if verdict.kind in ("declined", "unspecified"):
            reason = re.sub(r"(?<![A-Za-z\d])\d+", "N", verdict.reason.partition("\n")[0])
            self.reasons[f"{verdict.kind}: {reason[:100]}"] += 1


def run_batch(job: Job, trials: Sequence[int], hints: Hints, reduction_seconds: float) -> Batch:
    """The reduction of each finding may take `reduction_seconds`."""
    batch, start, known = Batch(list(trials)), time.monotonic(), list(hints.known)
    target, sandbox = load_target(job.target), _sandbox(job)
    while batch.left and time.monotonic() - start < SLICE:
        number = batch.left.pop(0)
        trial = _drawn(target, sandbox, job, number, hints.parents)
        if isinstance(trial, Verdict):
            batch.count(Verdict("declined", f"no program could be drawn: {trial.reason}"))
            continue
        case, passes = trial
        result = sandbox.call(_watched, case, passes)
        verdict, lines = (result, set[Line]()) if isinstance(result, Verdict) else result
        batch.count(verdict)
        if lines:
            batch.new_coverage.append((case, lines))
        if verdict.kind != "declined":
            batch.coverage.update({f"operator {name}" for name in target.operators_in(case)})
            batch.coverage.update({f"pass {name}" for name in passes})
            batch.coverage.update({f"rule {name}" for name in verdict.covered})
        if verdict.is_fault:
            triage = Triage(job, sandbox, case, passes, verdict, reduction_seconds)
            batch.findings.append(triage.run(number, known))
            known.append(batch.findings[-1].signature)
    return batch


def _drawn(
    target: Subject[object], sandbox: Sandbox, job: Job, number: int, parents: Sequence[object]
) -> Trial | Verdict:
    """If drawing crashes, it is done again, and the last case that it ran is the trial."""
    if not target.draws_in_sandbox:
        return draw_trial(target, job, number, parents)
    trial = sandbox.call(draw_trial, job, number, parents)
    if isinstance(trial, Verdict) and trial.kind == "crash":
        with NamedTemporaryFile() as file:
            sandbox.call(_draw_recorded, job, number, parents, Path(file.name))
            recorded = file.read()
        if recorded and sandbox.examine(case := pickle.loads(recorded), []).is_fault:
            return case, []
    return trial


def _draw_recorded(
    target: Subject[object], job: Job, number: int, parents: Sequence[object], file: Path
) -> None:
    with target.recording(lambda case: file.write_bytes(pickle.dumps(case))):
        draw_trial(target, job, number, parents)


def draw_trial(
    target: Subject[object], job: Job, number: int, parents: Sequence[object] = ()
) -> Trial:
    dice = Dice(f"{job.seed} {number}")
    passes = target.order(dice, job.passes or target.passes)
    if job.models and dice.chance(0.5):
        parents = [_example(job.target, dice.pick(job.models))]
    elif not (parents and dice.chance(0.3)):
        return target.draw_case(dice, passes, job.size), passes
    return target.vary_case(dice, dice.pick(parents), passes, job.size), passes


@lru_cache(maxsize=256)
def _example(target: str, path: str) -> object:
    return load_target(target).load_example(path)


@cache
def _tracer(target: Subject[C]) -> Tracer:
    return Tracer(target.sources, target.idle_calls)


def _watched(target: Subject[C], case: C, passes: Sequence[str]) -> tuple[Verdict, set[Line]]:
    with _tracer(target).watching() as lines:
        return examined(target, case, passes), lines


def _sandbox(job: Job) -> Sandbox:
    """One a thread, kept from batch to batch, since a target may be slow to start."""
    key = job.target, job.timeout
    if getattr(_LOCAL, "key", None) != key:
        _LOCAL.key, _LOCAL.sandbox = key, Sandbox(*key)
    sandbox: Sandbox = _LOCAL.sandbox
    return sandbox


def replay(job: Job, passes: Sequence[str], folder: Path, program: str | None = None) -> int:
    """Try a saved finding again and print the verdict. Returns 1 if it is still a fault."""
    case = load_target(job.target).load_case(folder, program)
    verdict = Sandbox(job.target, job.timeout).examine(case, passes)
    print(verdict.details or verdict.reason or verdict.kind)
    return int(verdict.is_fault)

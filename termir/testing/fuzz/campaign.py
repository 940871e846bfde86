"""A campaign: trials on an executor, and a folder that always holds what they have found."""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from math import inf
from pathlib import Path
from random import Random

from termir.formats.files import read_text, replacing, write_text
from termir.term import TermirError

from ..executors import local_processes
from .job import Job, model_files
from .lines import Line, LineRange
from .registry import load_target
from .report import Blame
from .triage import Finding, Signature
from .trial import Batch, Hints, run_batch
from .verdict import INCONCLUSIVE

_BATCH = 100
_REDUCTION_SECONDS = 60.0
_PARENTS = 24
"""How many of the cases that ran new lines a batch is given."""
_GRACE = 10.0
"""How long past the end of a campaign a reduction may go on."""


@dataclass
class Group:
    """The findings that are taken for one fault. The first is saved in a folder of this name."""

    name: str
    signature: Signature
    reason: str
    count: int = 0


class Campaign:
    """If the folder holds an earlier run of the same job, this one carries on from there."""

    def __init__(self, folder: str | os.PathLike[str], job: Job | None = None) -> None:
        job = job or Job()
        self.folder = Path(folder)
        job = job._replace(models=tuple(model_files(job.models)))
        self.job = job._replace(target=os.path.abspath(job.target)) if ".py" in job.target else job
        self.target = load_target(self.job.target)
        self.target.validate(job.passes)
        for path in job.models:
            self.target.load_example(path)
        self.verdicts: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        """Why trials were declined, or their results left open."""
        self.coverage: Counter[str] = Counter()
        """In how many trials each operator, pass and rule took part."""
        self.groups: dict[Signature, Group] = {}
        self.lines: set[Line] = set()
        """Those of the target's sources that have run since this object was made."""
        self._parents: list[object] = []
        self._begun = 0
        self._unfinished: set[int] = set()
        if (self.folder / "state.json").exists():
            self._load()

    @property
    def trials(self) -> int:
        return self.verdicts.total()

    def run(
        self,
        seconds: float = inf,
        trials: float = inf,
        executor: Executor | None = None,
        workers: int | None = None,
        progress: Callable[[Campaign], object] = lambda campaign: None,
    ) -> list[Group]:
        """Go on for this long, or until there have been this many trials, earlier runs included.

        `workers` batches are under way at a time, by default in as many local processes as cores.
        """
        workers, end = workers or os.cpu_count() or 1, time.monotonic() + seconds
        waiting = sorted(self._unfinished)
        running: dict[Future[Batch], list[int]] = {}
        self._save()
        with nullcontext(executor) if executor else local_processes(workers) as pool:
            while True:
                while len(running) < workers and (left := end - time.monotonic()) > 0:
                    share = min(_BATCH, max(1, (trials - self.trials) / workers))
                    numbers = list(islice(self._numbers(waiting, trials), int(share)))
                    if not numbers:
                        break
                    limit = min(_REDUCTION_SECONDS, left + _GRACE)
                    future = pool.submit(run_batch, self.job, numbers, self._hints(), limit)
                    running[future] = numbers
                if not running:
                    return list(self.groups.values())
                for future in wait(running, 1.0, FIRST_COMPLETED).done:
                    batch = future.result()
                    waiting = sorted(waiting + batch.left)
                    self._record(set(running.pop(future)) - set(batch.left), batch)
                progress(self)

    def _hints(self) -> Hints:
        recent = self._parents[-_PARENTS * 8 :]
        parents = Random(self._begun).sample(recent, min(len(recent), _PARENTS))
        return Hints(list(self.groups), parents)

    def _numbers(self, waiting: list[int], limit: float) -> Iterator[int]:
        while waiting and waiting[0] < limit:
            yield waiting.pop(0)
        while self._begun < limit:
            self._unfinished.add(self._begun)
            self._begun += 1
            yield self._begun - 1

    def _record(self, finished: set[int], batch: Batch) -> None:
        for finding in batch.findings:
            if finding.signature not in self.groups:
                self._keep(finding)
            self.groups[finding.signature].count += 1
        for case, lines in batch.new_coverage:
            if not lines <= self.lines:
                self.lines |= lines
                self._parents.append(case)
        self.verdicts += batch.verdicts
        self.reasons += batch.reasons
        self.coverage += batch.coverage
        self._unfinished -= finished
        self._save()

    def _keep(self, finding: Finding) -> None:
        name = str(finding.signature)
        _make(self.folder / name)
        for file, content in finding.files.items():
            with replacing(self.folder / name / file) as draft:
                draft.write_bytes(content.encode() if isinstance(content, str) else content)
        self.groups[finding.signature] = Group(name, finding.signature, finding.reason)

    def _identity(self) -> dict[str, object]:
        job = self.job
        identity = {"target": job.target, "passes": [*job.passes], "seed": job.seed}
        return identity | {"size": job.size} | ({"models": [*job.models]} if job.models else {})

    def _save(self) -> None:
        state = {
            "job": self._identity(),
            "begun": self._begun,
            "unfinished": sorted(self._unfinished),
            "verdicts": dict(sorted(self.verdicts.items())),
            "reasons": dict(self.reasons.most_common()),
            "groups": [vars(group) for group in self.groups.values()],
            "coverage": dict(sorted(self.coverage.items())),
        }
        _make(self.folder)
        write_text(self.folder / "state.json", json.dumps(state, indent=1) + "\n")

    def _load(self) -> None:
        path = self.folder / "state.json"
        try:
            state = json.loads(read_text(path))
            earlier = state["job"]
            self._begun, self._unfinished = int(state["begun"]), set(map(int, state["unfinished"]))
            self.verdicts, self.coverage = Counter(state["verdicts"]), Counter(state["coverage"])
            self.reasons = Counter(state.get("reasons"))
            for group in state["groups"]:
                kind, passes, symptom, *rest = group["signature"]
                step, lines = rest[0] if rest else Blame()
                blame = Blame(step, tuple(LineRange(*each) for each in lines))
                signature = Signature(kind, tuple(passes), tuple(symptom), blame)
                self.groups[signature] = Group(**{**group, "signature": signature})
        except (ValueError, LookupError, TypeError) as error:
            raise TermirError(f"{path} is not the state of a campaign: {error!r}") from None
        if earlier != self._identity():
            raise TermirError(f"{self.folder} holds another campaign, {earlier}: name a new folder")

    def summary(self) -> str:
        """One line on how far it has come."""
        covered = Counter(name.partition(" ")[0] for name in self.coverage)
        passes = self.job.passes or self.target.passes
        parts = [f"{sum(f'pass {p}' in self.coverage for p in passes)} of {len(passes)} passes"]
        parts += [f"{covered[sort]} {sort}s" for sort in ("operator", "rule") if covered[sort]]
        if self.lines:
            parts.append(f"{len(self.lines)} lines")
        counts = [f"{self.verdicts[kind]} {kind}" for kind in INCONCLUSIVE if self.verdicts[kind]]
        repeats = sum(group.count for group in self.groups.values())
        inconclusive = f" ({', '.join(counts)})" if counts else ""
        found = f"{_many(len(self.groups), 'finding')} from {_many(repeats, 'failure')}"
        return f"{self.trials} trials{inconclusive}; covered {', '.join(parts)}; {found}"


def _many(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TermirError(f"cannot make the folder {folder}: {error.strerror}") from None

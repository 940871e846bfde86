"""The search itself: candidates in waves, which an executor prunes and proves.

Waves have a fixed size, so the rules do not depend on the number of workers.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from functools import cache, partial
from math import inf
from os import PathLike
from pathlib import Path
from time import monotonic

from termir.formats.files import write_text
from termir.rewrite import Rule
from termir.term import TermirError
from termir.testing.case import many_runs
from termir.testing.executors import local_processes

from .derive import derives
from .enumeration import Enumeration, renamed
from .kinds import KindVocabulary
from .tensors import TensorVocabulary
from .vocabulary import Draft, Equation, Job, Vocabulary, parts_of
from .writing import rules_file, size_of

_WAVE, _CHUNK, _PROOFS = 200, 25, 8
"""How many candidates are pruned at a time, and in one task; and how many are then proved."""
_LARGEST, _MOST_VARIABLES = 6, 6
_ONE_AT_A_TIME = threading.Lock()
"""A Dask worker has several threads, and Z3's default context is not for more than one."""


@cache
def _vocabulary(job: Job) -> Vocabulary:
    return TensorVocabulary(job) if job.language is None else KindVocabulary(job, job.language)


class Discovery:
    """`rules` grows as `run` goes on, and `write` may be called at any time."""

    def __init__(self, job: Job) -> None:
        if not (1 <= job.size <= _LARGEST and 1 <= job.variables <= _MOST_VARIABLES):
            raise TermirError(f"the size is 1 to {_LARGEST}, and variables 1 to {_MOST_VARIABLES}")
        known = [os.path.abspath(name) if name.endswith(".py") else name for name in job.known]
        language = job.language and os.path.abspath(job.language)
        self.job = job._replace(language=language, known=tuple(known))
        self.vocabulary = _vocabulary(self.job)
        self.known = self.vocabulary.known_rules
        self.drafts: list[Draft] = []
        self.size = self.terms = self.candidates = self.derived = self.unproved = self.proved = 0
        self.is_complete = False

    @property
    def rules(self) -> list[Rule]:
        return list(map(self.vocabulary.rule, self.drafts))

    def write(self, path: str | PathLike[str]) -> None:
        write_text(path, rules_file(self.vocabulary, self.drafts, Path(path)))

    def summary(self) -> str:
        left = self.candidates - self.derived - self.unproved - self.proved
        return (
            f"{self.terms:,} terms up to size {self.size} gave {self.candidates:,} equations: "
            f"{self.derived:,} derived, {self.unproved:,} not proved, {left:,} not examined, "
            f"and {self.proved:,} proved, as {len(self.drafts):,} rules"
        )

    def run(
        self,
        seconds: float = inf,
        executor: Executor | None = None,
        workers: int | None = None,
        progress: Callable[[Discovery], object] = lambda discovery: None,
    ) -> list[Rule]:
        """Search for about this long at most. One worker is this process; more are new ones."""
        end, workers = monotonic() + seconds, workers or os.cpu_count() or 1

        def goes_on() -> bool:
            progress(self)
            return monotonic() < end

        is_local = executor is None and workers > 1
        with local_processes(workers) if is_local else nullcontext(executor) as pool, many_runs():
            enumeration = Enumeration(self.vocabulary)
            for size in range(1, self.job.size + 1):
                self.size, waiting = size, []
                for count, equation in enumerate(enumeration.equations(size)):
                    if equation and not (self.job.simplifying and size_of(equation.right) == size):
                        waiting.append(equation)
                        self.candidates += 1
                    self.terms = enumeration.terms
                    if count % 1000 == 999 and not goes_on():
                        return self.rules
                waiting.sort(key=self._generality)
                while waiting:
                    if not goes_on():
                        return self.rules
                    waiting[:_WAVE] = self._wave(waiting[:_WAVE], pool)
        self.is_complete = True
        return self.rules

    def _generality(self, equation: Equation) -> tuple[int, ...]:
        """The most general first, so that they derive their own instances."""
        leaves = [part for part in parts_of(equation.left) if isinstance(part, str)]
        variables = [leaf for leaf in leaves if leaf in self.vocabulary.variables]
        repeats = len(leaves) - len(set(variables))
        return repeats, -len(set(variables)), size_of(equation.right)

    def _wave(self, equations: Sequence[Equation], pool: Executor | None) -> list[Equation]:
        """Settle some of them, and give back the rest."""
        each = map if pool is None else pool.map
        chunks = [equations[start : start + _CHUNK] for start in range(0, len(equations), _CHUNK)]
        pruned = each(partial(_underived, self.job, tuple(self.drafts)), chunks)
        new = [equation for chunk in pruned for equation in chunk]
        self.derived += len(equations) - len(new)
        # Those that are proved together should not follow from each other.
        chosen: list[Equation] = []
        for equation in new:
            hoped = [Draft(*way) for other in chosen for way in _ways(self.job, other)]
            if not chosen or _is_new(self.job, [*self.drafts, *hoped], equation, hopes=True):
                chosen.append(equation)
            if len(chosen) == _PROOFS:
                break
        for drafts in each(partial(_proved, self.job), chosen):
            self.drafts += [draft for draft in drafts if draft not in self.drafts]
            self.proved, self.unproved = self.proved + bool(drafts), self.unproved + (not drafts)
        return [equation for equation in new if equation not in chosen]


def _is_new(job: Job, drafts: Sequence[Draft], equation: Equation, hopes: bool = False) -> bool:
    """With `hopes`, some rules have no guards yet, and may make ill-typed terms."""
    vocabulary = _vocabulary(job)
    rules = [*vocabulary.known_rules, *map(vocabulary.rule, drafts)]
    left, right = map(vocabulary.term, equation)
    try:
        return not derives(rules, left, right, rounds=3, nodes=300)
    except TermirError:
        if hopes:
            return False
        raise


def _underived(job: Job, drafts: Sequence[Draft], equations: Sequence[Equation]) -> list[Equation]:
    with _ONE_AT_A_TIME, many_runs():
        return [equation for equation in equations if _is_new(job, drafts, equation)]


def _ways(job: Job, equation: Equation) -> Iterator[Equation]:
    """From left to right; and back, if that is another rule that binds all that it uses."""
    vocabulary = _vocabulary(job)
    yield equation
    left, right = ({*parts_of(side)} & vocabulary.variables.keys() for side in equation)
    back = renamed(Equation(equation.right, equation.left), vocabulary)
    only_grows = equation.right in parts_of(equation.left) or isinstance(equation.right, str)
    if left == right and back != equation and not (only_grows or job.simplifying):
        yield back


def _proved(job: Job, equation: Equation) -> list[Draft]:
    drafts = []
    with _ONE_AT_A_TIME, many_runs():
        for way in _ways(job, equation):
            if (draft := _vocabulary(job).proved(way)) is None:
                break
            drafts.append(draft)
    return drafts

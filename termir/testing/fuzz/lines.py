"""The lines of Python that a target runs."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from math import inf
from types import CodeType, FrameType
from typing import TypeAlias

Line: TypeAlias = tuple[str, int]
_Hook: TypeAlias = Callable[[FrameType, str, object], "_Hook | None"]


class Tracer:
    """Notes the lines that run in some files and folders.

    Tracing is slow, so it leaves a function alone once `patience` calls have run nothing new.
    """

    def __init__(self, sources: Iterable[str], patience: float = inf) -> None:
        self.sources, self.patience = tuple(sources), patience
        self.seen: set[Line] = set()
        self._idle: Counter[CodeType] = Counter()

    @contextmanager
    def watching(self) -> Iterator[set[Line]]:
        """The set that it gives fills with the lines that run for the first time."""
        new: set[Line] = set()

        def on_line(frame: FrameType, event: str, argument: object) -> _Hook:
            if (line := (frame.f_code.co_filename, frame.f_lineno)) not in self.seen:
                self.seen.add(line)
                new.add(line)
                self._idle[frame.f_code] = 0
            return on_line

        def on_call(frame: FrameType, event: str, argument: object) -> _Hook | None:
            code = frame.f_code
            if not code.co_filename.startswith(self.sources) or self._idle[code] > self.patience:
                return None
            self._idle[code] += 1
            return on_line

        earlier = sys.gettrace()
        sys.settrace(on_call if self.sources else earlier)
        try:
            yield new
        finally:
            sys.settrace(earlier)


def in_ranges(lines: Collection[Line]) -> str:
    """As `a.py:3-5,9 b.py:1`."""
    files = []
    for file, group in groupby(sorted(lines), key=lambda line: line[0]):
        starts = [n for _, n in group if (file, n - 1) not in lines]
        ends = sorted(n for f, n in lines if f == file and (file, n + 1) not in lines)
        ranges = [f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends)]
        files.append(f"{os.path.basename(file)}:{','.join(ranges)}")
    return " ".join(files)

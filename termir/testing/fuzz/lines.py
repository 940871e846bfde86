"""The lines of Python that a target runs."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from math import inf
from types import FrameType
from typing import TypeAlias

Line: TypeAlias = tuple[str, int]
_Hook: TypeAlias = Callable[[FrameType, str, object], "_Hook | None"]


class Tracer:
    """Notes the lines that run in some files and folders.

    Tracing is slow, so it leaves a function alone once `idle_calls` calls have run nothing new,
    and watches only every fourth run once a hundredth as many runs have.
    """

    def __init__(self, sources: Iterable[str], idle_calls: float = inf) -> None:
        self.sources, self.idle_calls = tuple(sources), idle_calls
        self.seen: set[Line] = set()
        self._idle_runs = 0
        self._left: dict[int, float] = {}
        """By the id of its code, which is slow to hash: how many more calls of a function count."""

    @contextmanager
    def watching(self) -> Iterator[set[Line]]:
        """The set that it gives fills with the lines that run for the first time."""
        new: set[Line] = set()
        calls_left = self._left.get

        def on_line(frame: FrameType, event: str, argument: object) -> _Hook:
            if (line := (frame.f_code.co_filename, frame.f_lineno)) not in self.seen:
                self.seen.add(line)
                new.add(line)
                self._left[id(frame.f_code)] = self.idle_calls
            return on_line

        def on_call(frame: FrameType, event: str, argument: object) -> _Hook | None:
            if (left := calls_left(key := id(frame.f_code))) == 0:
                return None
            if left is None:
                left = self.idle_calls if frame.f_code.co_filename.startswith(self.sources) else 1
            self._left[key] = left - 1
            return on_line if left > 1 else None

        earlier, self._idle_runs = sys.gettrace(), self._idle_runs + 1
        is_due = self._idle_runs < self.idle_calls / 100 or self._idle_runs % 4 == 0
        sys.settrace(on_call if self.sources and is_due else earlier)
        try:
            yield new
        finally:
            sys.settrace(earlier)
            self._idle_runs = 0 if new else self._idle_runs


def in_ranges(lines: Collection[Line]) -> str:
    """As `a.py:3-5,9 b.py:1`."""
    files = []
    for file, group in groupby(sorted(lines), key=lambda line: line[0]):
        starts = [n for _, n in group if (file, n - 1) not in lines]
        ends = sorted(n for f, n in lines if f == file and (file, n + 1) not in lines)
        ranges = [f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends)]
        files.append(f"{os.path.basename(file)}:{','.join(ranges)}")
    return " ".join(files)


def includes(lines: Collection[Line], ranges: str) -> bool:
    """Whether the lines hold all those that `in_ranges` gave this text for."""
    named = {(os.path.basename(file), number) for file, number in lines}
    for file, spans in re.findall(r"(.+?):([\d,-]+) ?", ranges):
        for start, end in re.findall(r"(\d+)-?(\d*)", spans):
            if not all((file, n) in named for n in range(int(start), int(end or start) + 1)):
                return False
    return True

"""The lines of Python that a target runs."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from math import inf
from types import FrameType
from typing import NamedTuple, TypeAlias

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


class LineRange(NamedTuple):
    file: str
    """Without its folder."""
    first: int
    last: int


def in_ranges(lines: Iterable[Line]) -> tuple[LineRange, ...]:
    ranges: list[LineRange] = []
    for file, number in sorted(_without_folders(lines)):
        if ranges and (ranges[-1].file, ranges[-1].last) == (file, number - 1):
            ranges[-1] = ranges[-1]._replace(last=number)
        else:
            ranges.append(LineRange(file, number, number))
    return tuple(ranges)


def includes(lines: Iterable[Line], ranges: Iterable[LineRange]) -> bool:
    wanted = {(file, number) for file, first, last in ranges for number in range(first, last + 1)}
    return wanted <= _without_folders(lines)


def _without_folders(lines: Iterable[Line]) -> set[Line]:
    return {(os.path.basename(file), number) for file, number in lines}


def describe(ranges: Iterable[LineRange]) -> str:
    """As `a.py:3-5,9 b.py:1`."""
    files = []
    for file, group in groupby(ranges, key=lambda each: each.file):
        spans = [f"{first}-{last}" if first < last else str(first) for _, first, last in group]
        files.append(f"{file}:{','.join(spans)}")
    return " ".join(files)

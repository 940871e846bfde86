"""A line on the terminal that says what is taking so long."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread
from time import monotonic
from typing import TypeVar

T = TypeVar("T")
DELAY = 1.0
"""Seconds until the line first shows, and between its updates."""
_ERASE = "\r\x1b[K"


@contextmanager
def progress(doing: str, quiet: bool = False) -> Iterator[Callable[[str], None]]:
    """Show what the block is doing, and for how long. It gets a function that says what is next.

    The line is erased when the block ends, and never written if standard error is no terminal.
    A block that prints asks for `quiet`.
    """
    start, done, stream = monotonic(), Event(), sys.stderr

    def now(text: str) -> None:
        nonlocal doing
        doing = text

    def tick() -> None:
        shown = False
        while not done.wait(DELAY):
            line = f"{monotonic() - start:.0f} s: {doing}"[: shutil.get_terminal_size().columns - 1]
            print(_ERASE + line, end="", file=stream, flush=True)
            shown = True
        print(_ERASE if shown else "", end="", file=stream, flush=True)

    if quiet or not stream.isatty():
        yield now
        return
    ticker = Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield now
    finally:
        done.set()
        ticker.join()


def awaited(results: Iterator[T], doings: Sequence[str]) -> Iterator[T]:
    """Each result, with progress shown only while it is awaited, so that the caller may print."""
    for number, doing in enumerate(doings, 1):
        with progress(f"{doing} ({number} of {len(doings)})"):
            result = next(results)
        yield result
    yield from results


def now_and_then() -> Callable[[str], None]:
    """For long work: prints a line every second on a terminal, and every ten in a log."""
    start = shown = monotonic()

    def show(line: str) -> None:
        nonlocal shown
        if monotonic() - shown >= (DELAY if sys.stderr.isatty() else 10 * DELAY):
            shown = monotonic()
            print(f"{shown - start:5.0f} s: {line}", file=sys.stderr)

    return show

"""What a campaign is asked to do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from termir.term import TermirError


class Job(NamedTuple):
    """What is tested. A trial follows from this and its number, unless coverage steers it."""

    target: str = "termir"
    passes: tuple[str, ...] = ()
    """Those to draw from; by default all that the target has."""
    seed: int = 0
    size: int | None = None
    timeout: float = 20.0
    """The seconds after which a trial counts as a hang."""
    models: tuple[str, ...] = ()
    """Models, or folders of them, whose pieces go into half of the trials."""


def model_files(paths: Iterable[str]) -> Iterator[str]:
    for path in map(Path, paths):
        files = sorted([*path.rglob("*.onnx"), *path.rglob("*.onnxtxt")])
        if path.is_dir() and not files:
            raise TermirError(f"{path} holds no .onnx or .onnxtxt file")
        yield from (str(file.absolute()) for file in files or [path])

"""The base of every error that input or a rule can cause, and positions in source text."""

from __future__ import annotations

from contextlib import suppress
from types import ModuleType
from typing import NamedTuple, Self


class Span(NamedTuple):
    """A position in a source text; lines and columns count from 1."""

    source: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.source}:{self.line}:{self.column}"


class TermirError(Exception):
    """Something is wrong with a program, a file or a rule."""

    blames_input = False
    """Whether a rule that raises this refuses its input, and is not itself at fault."""

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span

    def at(self, span: Span | None) -> Self:
        """Give the error a position, unless it already has a closer one."""
        self.span = self.span or span
        return self

    def inside(self, place: str) -> Self:
        """Say roughly where the error is, unless it has a position."""
        if self.span is None:
            self.message = f"in {place}: {self.message}"
        return self

    def __str__(self) -> str:
        return f"{self.span}: {self.message}" if self.span else self.message


class ParseError(TermirError):
    """A text or file is not in the format that it claims."""


def describe_error(error: BaseException) -> str:
    """An exception from a user's code, in words.

    A missing attribute is often one level down, as with `x.ty.shape` and `ops.nn.relu`.
    """
    places = []
    if isinstance(error, AttributeError):
        for part in dir(error.obj):
            with suppress(Exception):  # a module may list no exports, and a property may fail
                inner = getattr(error.obj, part)
                names = inner.__all__ if isinstance(inner, ModuleType) else dir(inner)
                if part[0] != "_" and error.name in names:
                    places.append(f".{part}.{error.name}")
    hint = f"; did you mean {' or '.join(places[:3])}?" if places else ""
    return f"{type(error).__name__}: {error}{hint}"

"""Splits the text of a specification into sections, lines and tokens."""

from __future__ import annotations

import re
from typing import NamedTuple

from termir.term import ParseError, Span

SECTIONS = ("SORTS", "CONS", "OPNS", "VARS", "RULES", "EVAL", "END-SPEC")

_NAME = re.compile(r"""(?:[\w'"]|-(?!>))+""")
_TOKEN = re.compile(rf"{_NAME.pattern}|->|<>|\S")


class Line:
    """A cursor over the tokens of one line."""

    def __init__(self, source: str, number: int, text: str) -> None:
        self.source, self.number, self.text = source, number, text
        self.tokens: list[str] = _TOKEN.findall(text)
        self.position = 0

    def span(self, position: int) -> Span:
        starts = [token.start() for token in _TOKEN.finditer(self.text)]
        return Span(self.source, self.number, [*starts, len(self.text.rstrip())][position] + 1)

    def error(self, message: str, position: int) -> ParseError:
        return ParseError(message, self.span(position))

    def unexpected(self, expected: str) -> ParseError:
        found = repr(self.peek()) if self.peek() else "the end of the line"
        return self.error(f"expected {expected}, found {found}", self.position)

    def peek(self) -> str:
        return self.tokens[self.position] if self.position < len(self.tokens) else ""

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self.position += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(repr(token))

    def name(self, what: str) -> str:
        if not _NAME.fullmatch(name := self.peek()):
            raise self.unexpected(what)
        self.position += 1
        return name

    def names(self) -> list[str]:
        """As many names as come next."""
        start = self.position
        while _NAME.fullmatch(self.peek()):
            self.position += 1
        return self.tokens[start : self.position]

    def end(self) -> None:
        if self.peek():
            raise self.unexpected("the end of the line")


class File(NamedTuple):
    name: str
    imports: dict[str, Span]
    sections: dict[str, list[Line]]


def split(text: str, source: str) -> File:
    """The header of a file, and the lines of each section."""
    rows = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    every = [Line(source, number, row.partition("#")[0]) for number, row in enumerate(rows, 1)]
    header, *lines = [line for line in every if line.tokens] or every[:1]
    header.expect("REC-SPEC")
    name = header.name("the name of the specification")
    imported = header.names() if header.accept(":") else []
    header.end()
    imports = {other: header.span(index) for index, other in enumerate(imported, 3)}

    sections: dict[str, list[Line]] = {section: [] for section in SECTIONS}
    current = -1
    for line in lines:
        first = line.peek()
        if current == len(SECTIONS) - 1:
            raise line.unexpected("nothing after END-SPEC")
        if line.tokens == ["META"]:
            raise line.error("a META section is a program that writes terms: expand it first", 0)
        if first in SECTIONS:
            if SECTIONS.index(first) <= current:
                order = ", ".join(SECTIONS)
                raise line.error(
                    f"{first} cannot follow {SECTIONS[current]}: the order is {order}", 0
                )
            current = SECTIONS.index(first)
            line.expect(first)
            line.end()
        elif current < 0:
            raise line.unexpected("a section such as SORTS")
        else:
            sections[SECTIONS[current]].append(line)
    if current != len(SECTIONS) - 1:
        raise ParseError("expected END-SPEC, found the end of the file", every[-1].span(-1))
    return File(name, imports, sections)

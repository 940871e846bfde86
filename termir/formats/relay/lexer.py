"""Relay text as a list of tokens. A token is its text, and a place is a token's number."""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import TypeVar

from termir.term import ParseError, Span

from .names import masked

T = TypeVar("T")

END = ""
"""The token after the last."""

_WORD = r"[^\s\x00-/:-@\[-^`{-\x7f]"  # letters, digits, `_`, and all that is beyond ASCII
_PARTS = rf"{_WORD}++(?:\.(?![0-9]){_WORD}++)*+"
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_TOKEN = re.compile(
    rf"([(),;]|[%@]{_PARTS}|[0-9]++(?:\.[0-9]*+)?(?:[eE][+-]?[0-9]++)?\w*+|{_PARTS}"
    rf"|[%@$]?{_STRING}|[.#][0-9]++|->|=>|[:<>=!]=|;;|\S)"
)
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*|#\[metadata\]")
_NESTING = re.compile(r"/\*|\*/")
_NOT_NEWLINE = re.compile(r"[^\n]")

is_name = re.compile(rf"(?![0-9]){_PARTS}").fullmatch
"""Whether a name can be written without quotes."""


class Positions:
    """Where each token is. It outlives the reading, so it does not hold the text."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.offsets: list[int] = []

    def of_offset(self, offset: int) -> Span:
        line = bisect_right(self.line_starts, offset)
        return tuple.__new__(Span, (self.name, line, offset - self.line_starts[line - 1] + 1))

    def of_token(self, at: int) -> Span:
        return self.of_offset(self.offsets[at if at < len(self.offsets) else -1])


class Source:
    """The tokens of a text, and where each one is."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        positions = Positions(name, self.text)
        self.span, self.span_of_offset = positions.of_token, positions.of_offset
        self.metadata: int | None = None
        """The offset of what follows `#[metadata]`, which is not made of tokens."""
        self.comments: list[tuple[int, str]] = []
        """The offset and the text of each."""
        code, odd_names = masked(self._without_comments(), is_name)
        pieces = _TOKEN.split(code)
        self.tokens: list[str] = [*pieces[1::2], END, END, END]
        offsets = positions.offsets = list(accumulate(map(len, pieces)))[::2]
        for offset, odd_name in odd_names.items():
            if offsets[at := bisect_left(offsets, offset)] == offset:  # and so not in a string
                self.tokens[at] = odd_name
        self.stated_types = {
            bisect_left(offsets, offset): comment[6:-2].partition(" span=")[0]
            for offset, comment in self.comments
            if comment.startswith("/* ty=")
        }
        """The text of each of TVM's `/* ty=... */` comments, by the token that follows it."""

    def _without_comments(self) -> str:
        """The text with spaces in place of comments."""
        text, done, offset = self.text, 0, 0
        kept: list[str] = []
        while found := _COMMENT.search(text, offset):
            start, offset = found.span()
            if found[0] == "#[metadata]":
                self.metadata, text = offset, text[:start]
            elif found[0][0] == "/":
                offset = self._comment_end(start) if found[0] == "/*" else offset
                self.comments.append((start, text[start:offset]))
                kept += text[done:start], _NOT_NEWLINE.sub(" ", text[start:offset])
                done = offset
        return "".join(kept) + text[done:]

    def _comment_end(self, start: int) -> int:
        depth = 0
        for mark in _NESTING.finditer(self.text, start):
            depth += 1 if mark[0] == "/*" else -1
            if not depth:
                return mark.end()
        raise ParseError("this comment is never closed", self.span_of_offset(start))


class Cursor:
    """A position in the tokens of a source."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tokens = source.tokens
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead]

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] != token:
            return False
        self.at += 1
        return True

    def expect(self, token: str) -> None:
        if self.tokens[self.at] != token:
            raise self.expected(f"`{token}`")
        self.at += 1

    def closed_by(self, closer: str, value: T) -> T:
        self.expect(closer)
        return value

    def more(self, closer: str) -> bool:
        """Whether a list has another item. Takes the comma before it, or else the closer."""
        tokens, at = self.tokens, self.at
        if tokens[at - 1] not in ("(", "[", "{", "<") and tokens[at] != closer:
            if tokens[at] != ",":
                raise self.expected(f"`,` or `{closer}`")
            at += 1
        closed = tokens[at] == closer
        self.at = at + closed
        return not closed

    def error(self, message: str, at: int | None = None) -> ParseError:
        return ParseError(message, self.source.span(self.at if at is None else at))

    def expected(self, what: str) -> ParseError:
        token = self.peek()
        shown = token[:40] if token.isprintable() else ascii(token[:40])[1:-1]
        found = f"`{shown}`" if token else "the end of the text"
        return self.error(f"expected {what}, found {found}")

    def string(self, sigil: str = "") -> str:
        token = self.peek()
        if not token.startswith(sigil + '"'):
            raise self.expected("a string")
        try:
            value: str = json.loads(token[len(sigil) :], strict=False)
        except ValueError:
            raise self.error("this string is not closed, or has an unknown escape") from None
        self.at += 1
        return value

    def name(self, what: str) -> str:
        """A bare name, or any text as `$"text"`."""
        token = self.peek()
        if token.startswith('$"'):
            return self.string("$")
        if not is_name(token):
            raise self.expected(what)
        self.at += 1
        return token

    def marked_name(self, sigil: str) -> str:
        """The name in `%x`, `@f` or `%"any text"`."""
        token = self.tokens[self.at]
        if len(token) < 2 or token[0] != sigil:
            raise self.expected(f"a name that starts with `{sigil}`")
        if token[1] == '"':
            return self.string(sigil)
        self.at += 1
        return token[1:]


def quoted(text: str) -> str:
    """A string as `Cursor.string` reads it."""
    return json.dumps(text, ensure_ascii=not text.isprintable())

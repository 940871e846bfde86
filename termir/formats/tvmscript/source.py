"""A text and its Python syntax tree. Nothing here or elsewhere runs the text."""

from __future__ import annotations

import ast
import re
import warnings
from typing import TypeAlias

from termir.term import ParseError, Span

Node: TypeAlias = ast.expr | ast.stmt | ast.arg | ast.keyword
"""A node that has a position."""

_TYPE_PARAMETERS = re.compile(r"^([ \t]*def[ \t]+\w+)[ \t]*\[([^][()]*)\][ \t]*\(", re.MULTILINE)
_PARAMETER = re.compile(r"\s*([^\W\d]\w*)\s*(?::\s*int\s*)?")


def syntax_tree(text: str, name: str = "<text>") -> ast.Module:
    """`ast.parse`, with every way in which it can fail as a `ParseError`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError as error:
        raise ParseError(error.msg, Span(name, error.lineno or 1, error.offset or 1)) from None
    except (RecursionError, MemoryError):
        raise ParseError("the text nests too deeply for Python", Span(name, 1, 1)) from None
    except ValueError as error:
        raise ParseError(f"this is not text: {error}", Span(name, 1, 1)) from None


class Source:
    def __init__(self, text: str, name: str) -> None:
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.name = name
        self.type_parameters: dict[int, list[str]] = {}
        """The `n` of `def main[n](...)`, by line. They are blanked out for Python 3.11."""
        self._counted = (0, 1)
        if re.search(r"def[ \t]+\w+[ \t]*\[", text):  # which is far quicker to look for
            text = _TYPE_PARAMETERS.sub(self._take_parameters, text)
        self.text, self.lines = text, text.split("\n")
        self.ascii = text.isascii()
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0"))
            where = Span(name, line + 1, self.lines[line].index("\0") + 1)
            raise ParseError("this is not text: it holds a null character", where)
        self.tree = syntax_tree(text, name)

    def _take_parameters(self, found: re.Match[str]) -> str:
        offset, line = self._counted
        line += found.string.count("\n", offset, found.start())
        self._counted = found.start(), line
        names = [_PARAMETER.fullmatch(part) for part in found[2].rstrip(", \t\n").split(",")]
        if not all(names):
            where = Span(self.name, line, found.start(2) - found.start() + 1)
            raise ParseError("expected names of sizes, as in `def main[m, n](...)`", where)
        self.type_parameters[line] = [name[1] for name in names if name]
        return found[1] + "(" + re.sub(".", " ", found[0][len(found[1]) + 1 :])

    def column(self, line: int, offset: int) -> int:
        """An offset in characters, from the one in bytes that the tree has."""
        return offset if self.ascii else len(self.lines[line - 1].encode()[:offset].decode())

    def span(self, node: Node) -> Span:
        offset = node.col_offset if self.ascii else self.column(node.lineno, node.col_offset)
        return tuple.__new__(Span, (self.name, node.lineno, offset + 1))

    def spelling(self, node: Node) -> str | None:
        """The text of a node, if it is on one line."""
        line = node.lineno
        if line != node.end_lineno:
            return None
        if self.ascii:
            return self.lines[line - 1][node.col_offset : node.end_col_offset]
        return self.lines[line - 1].encode()[node.col_offset : node.end_col_offset].decode()

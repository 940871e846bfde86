"""Whose text this is: the version mark that we write, and how text without one is recognised.

Release 0.1 wrote no mark, and printed a few of Relax's operators under bare names to which Relay
gives another meaning. Its printer and TVM's never write the same text:

    TVM    the version line or none, and then at once a definition; `/* ty=... */` comments
    0.1    the version line, a blank line, and `def ... -> T {` at the end of a line; no comments
"""

from __future__ import annotations

import re
from enum import Enum

from termir.term import ParseError, TermirError

from .lexer import Source

VERSION = "0.0.5"
"""Of Relay's format. TVM's parser takes no other, and no other directive; so ours is a comment."""
FORMAT = 2
HEADER = f'#[version = "{VERSION}"]\n// termir text format {FORMAT}'

_MARK = re.compile(r"//\s*termir text format\s+(\S*)\s*")
_VERSION_LINE = re.compile(r'^[ \t]*#\[version = "0\.0\.5"\][ \t]*\n', re.MULTILINE)
_AFTER_VERSION_IN_0_1 = re.compile(r"[ \t]*(\n|#\[(attrs|global_infos)\()")
_PRINTED_DEFINITION = re.compile(r"^[ \ta-z]*def @(?=.* -> ).*\{[ \t]*\n", re.MULTILINE)
_EXTENSIONS = frozenset(
    {"const", "prim", "dataflow", "match_cast", "private", "impure", "primfunc"}
)


class Dialect(Enum):
    """What the bare name of an operator means where Relay and release 0.1 disagree."""

    RELAY = "relay"
    RELEASE_0_1 = "termir-0.1"
    UNKNOWN = "unknown"
    """The text has signs of both, so a call on which they disagree is an error."""


CHOICES = (Dialect.RELAY.value, Dialect.RELEASE_0_1.value)


def recognised(source: Source, is_edited: bool) -> Dialect:
    """By its layout. `is_edited` is for forms that 0.1 never printed, such as `a + b`."""
    text, header = source.text, _VERSION_LINE.search(source.text)
    is_annotated = any(comment.startswith(("/* ty=", "/* span=")) for _, comment in source.comments)
    if header is None or is_annotated or source.metadata is not None:
        return Dialect.RELAY
    if not (definition := _PRINTED_DEFINITION.search(text)):
        return Dialect.RELAY
    if not _AFTER_VERSION_IN_0_1.match(text, header.end()):
        is_ours = not is_edited and not _EXTENSIONS.isdisjoint(source.tokens)
        return Dialect.UNKNOWN if is_ours else Dialect.RELAY
    is_respaced = header[0][0] != "#" or text.startswith("\n", definition.end())
    return Dialect.UNKNOWN if is_edited or is_respaced or source.comments else Dialect.RELEASE_0_1


def declared(source: Source, stated: str | None) -> Dialect | None:
    """By the text's mark, or else as the caller states."""
    if stated not in (None, *CHOICES):
        raise TermirError(f"expected the dialect {' or '.join(CHOICES)}, found {stated!r}")
    for offset, comment in source.comments:
        if mark := _MARK.fullmatch(comment):
            if mark[1] in ("1", str(FORMAT)):
                return Dialect.RELEASE_0_1 if mark[1] == "1" else Dialect.RELAY
            raise ParseError(
                f"the text has format {mark[1][:20]}, and this termir reads up to {FORMAT}: "
                "a newer termir is needed",
                source.span_of_offset(offset),
            )
    return None if stated is None else Dialect(stated)

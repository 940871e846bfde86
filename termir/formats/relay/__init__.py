"""Relay's text format, extended so that every module has a text. See docs/formats.md."""

from .parser import parse_syntax
from .printer import dumps, show_term
from .reader import parse

__all__ = ["dumps", "parse", "parse_syntax", "show_term"]

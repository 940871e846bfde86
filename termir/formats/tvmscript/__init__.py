"""TVMScript, the Python-like text of TVM's Relax. See docs/tvmscript.md."""

from .printer import dumps
from .reader import parse

__all__ = ["dumps", "parse"]

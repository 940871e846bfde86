"""Rewrites that make compiled TVM compute what a module means here, applied as it is printed.

    take(%x, -1, axis=1)   ==>   take(%x, 2, axis=1)        if that axis has size 3

`indexing` and `arithmetic` have the rewrites of single calls; `ownership` protects the operands
of calls in place. docs/tvmscript.md lists them, and what TVM leaves open.
"""

from . import arithmetic, indexing
from .ownership import mark_donations, with_copies
from .table import ScriptSpan, is_from_script, legalized

__all__ = [
    "ScriptSpan",
    "arithmetic",
    "indexing",
    "is_from_script",
    "legalized",
    "mark_donations",
    "with_copies",
]

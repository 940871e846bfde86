"""Partitioning: an analysis chooses groups of bindings, and a translation makes each a function.

`patterns`, `kinds` and `regions` are the analyses, over the def-use graphs of `graph`; `outline`
is the translation. `external` has the rules that move functions meant for another compiler.
See docs/passes.md.
"""

from .external import (
    inline_compiler_functions_bound_to,
    mark_compiler_functions_as_extern,
    outline_compiler_functions,
    outline_compiler_functions_with_existing_global_symbols,
)
from .kinds import fuse_ops
from .patterns import FusionPattern, fuse_ops_by_pattern
from .regions import merge_composite_functions

__all__ = [
    "FusionPattern",
    "fuse_ops",
    "fuse_ops_by_pattern",
    "inline_compiler_functions_bound_to",
    "mark_compiler_functions_as_extern",
    "merge_composite_functions",
    "outline_compiler_functions",
    "outline_compiler_functions_with_existing_global_symbols",
]

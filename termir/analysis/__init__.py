"""Facts about modules and terms, for tools that read programs. See docs/analyses.md."""

from .calls import (
    call_graph,
    call_groups,
    effects,
    entry_points,
    is_pure,
    reachable,
    recursive_groups,
)
from .cost import Estimate, flops, peak_memory
from .operations import count_ops, work
from .places import Place, occurrences
from .search import Found, find
from .uses import DefUse, variables_used
from .variables import bindings, bound_vars, def_use, free_vars, var_to_value

__all__ = [
    "DefUse",
    "Estimate",
    "Found",
    "Place",
    "bindings",
    "bound_vars",
    "call_graph",
    "call_groups",
    "count_ops",
    "def_use",
    "effects",
    "entry_points",
    "find",
    "flops",
    "free_vars",
    "is_pure",
    "occurrences",
    "peak_memory",
    "reachable",
    "recursive_groups",
    "var_to_value",
    "variables_used",
    "work",
]

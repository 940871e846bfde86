"""Hash-consed terms with binders. Nothing here knows of tensors."""

from . import table as table  # registers how terms are pickled
from .alpha import AlphaKey, alpha_equal, alpha_hash
from .dataflow import least_fixpoint, reach
from .errors import ParseError, Span, TermirError
from .fields import Field, Role, binds, derived, hint, opaque
from .names import NameSupply
from .node import Kind, Symbol, Term, Variable, constructor, show
from .payload import freeze, payload_key
from .printing import brief
from .scope import binders, bound_vars, free_vars
from .substitution import refresh, substitute
from .union_find import UnionFind
from .walk import (
    Task,
    Visitor,
    collector_paused,
    find_all,
    postorder,
    subtask,
    trampoline,
    transform,
    visitor,
)

__all__ = [
    "AlphaKey",
    "Field",
    "Kind",
    "NameSupply",
    "ParseError",
    "Role",
    "Span",
    "Symbol",
    "Task",
    "Term",
    "TermirError",
    "UnionFind",
    "Variable",
    "Visitor",
    "alpha_equal",
    "alpha_hash",
    "binders",
    "binds",
    "bound_vars",
    "brief",
    "collector_paused",
    "constructor",
    "derived",
    "find_all",
    "free_vars",
    "freeze",
    "hint",
    "least_fixpoint",
    "opaque",
    "payload_key",
    "postorder",
    "reach",
    "refresh",
    "show",
    "substitute",
    "subtask",
    "trampoline",
    "transform",
    "visitor",
]

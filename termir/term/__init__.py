"""Hash-consed terms with binders. Nothing here knows of tensors."""

from . import table as table  # registers how terms are pickled
from .alpha import AlphaKey, Difference, alpha_equal, alpha_hash, first_difference
from .borrowed import Borrowed, borrow
from .dataflow import least_fixpoint, reach
from .errors import ParseError, Span, TermirError
from .fields import Field, Role, binds, derived, hint, opaque
from .names import NameSupply
from .node import Kind, Symbol, Term, Variable, constructor, show
from .payload import Hole, find_hole, freeze, payload_key
from .printing import brief, show_constructors
from .scope import binders, bound_vars, free_vars
from .substitution import refresh, substitute
from .union_find import UnionFind
from .walk import (
    KindTest,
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
    "Borrowed",
    "Difference",
    "Field",
    "Hole",
    "Kind",
    "KindTest",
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
    "borrow",
    "bound_vars",
    "brief",
    "collector_paused",
    "constructor",
    "derived",
    "find_all",
    "find_hole",
    "first_difference",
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
    "show_constructors",
    "substitute",
    "subtask",
    "trampoline",
    "transform",
    "visitor",
]

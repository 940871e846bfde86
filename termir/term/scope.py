"""Scopes and free variables, derived from the binders that each kind declares."""

from __future__ import annotations

from itertools import pairwise

from .node import BIND, Term, Variable
from .walk import Task, postorder, trampoline


def steps(scope: Term) -> list[Term]:
    """A scope as a flat list: its terms in order, with `BIND` before each variable it binds."""
    flat: list[Term] = []
    stack = list(scope.scope_stack()) if scope.interned else [scope, BIND]
    while stack:
        term = stack.pop()
        if term is not BIND:
            flat.append(term)
        elif (term := stack.pop()).is_declaration:
            stack += term.scope_stack()
        else:
            flat += (term,) if term.interned else (BIND, term)
    return flat


def binders(scope: Term) -> list[Variable]:
    """The variables that a scope or declaration itself binds."""
    flat = steps(scope)
    return [var for step, var in pairwise(flat) if step is BIND and isinstance(var, Variable)]


def bound_vars(term: Term) -> tuple[Variable, ...]:
    """The variables bound anywhere in a term."""
    scopes = [inner for inner in postorder(term) if inner.is_scope]
    return tuple({var: None for scope in scopes for var in binders(scope)})


def free_vars(term: Term) -> tuple[Variable, ...]:
    """The variables that a term uses and does not bind, in order of first use.

    Those in the type of a variable count. The answer is kept on scopes, and only there.
    """
    known: tuple[Variable, ...] | None = getattr(term, "_free", None)
    return trampoline(_free(term)) if known is None else known


def _free(term: Term) -> Task[tuple[Variable, ...]]:
    free: list[Variable] = []
    seen: set[Term] = set()  # bound variables are entered here, and so never become free
    stack = steps(term)[::-1] if term.is_scope or term.is_declaration else [term]
    while stack:
        item = stack.pop()
        if item is BIND:
            var = stack.pop()
            seen.add(var)
            stack += var.children()
        elif item not in seen:
            seen.add(item)
            if item.is_scope:
                known = getattr(item, "_free", None)
                stack += ((yield _free(item)) if known is None else known)[::-1]
            else:
                if not item.interned and isinstance(item, Variable):
                    free.append(item)
                stack += item.children()[::-1]
    result = tuple(free)
    if term.is_scope:
        object.__setattr__(term, "_free", result)
    return result

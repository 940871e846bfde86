"""Keeps a right side from capturing a variable, as floating a `let` could:

    Add(Let(v, a, b), c)  =>  Let(v, a, Add(b, c))      where c uses another v

Most firings cannot, and keep their variables. Where one could, the binders are renamed first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from termir.term import Term, Variable, binders, free_vars, postorder, substitute

from .context import Context
from .pattern import Exact, NodePattern, Pattern, Wildcard


def _binding_parts(
    pattern: Pattern, in_scope: bool = False, binds: bool = False
) -> Iterator[Pattern]:
    """The leaves that stand where a scope of the pattern declares its variables."""
    if isinstance(pattern, NodePattern):
        in_scope = pattern.kind.is_scope or (in_scope and binds)
        for field, part in zip(pattern.kind.parameters, pattern.fields):
            yield from _binding_parts(part, in_scope, field.over is not None)
    elif in_scope and binds and not pattern.parts():
        yield pattern
    else:
        for part in pattern.parts():
            yield from _binding_parts(part, in_scope, binds)


def _declared(value: object) -> list[Variable]:
    """The variables that a matched binder, declaration or tuple of these brings into scope."""
    if isinstance(value, tuple):
        return [var for item in value for var in _declared(item)]
    if isinstance(value, Variable):
        return [value]
    return binders(value) if isinstance(value, Term) and value.is_declaration else []


def _variables(pattern: Pattern) -> set[Variable]:
    """The variables that a pattern names outright."""
    exact = [part.value for part in pattern.subpatterns() if isinstance(part, Exact)]
    terms = [t for value in exact for t in (value if isinstance(value, tuple) else (value,))]
    found = postorder(*[term for term in terms if isinstance(term, Term)])
    return {term for term in found if isinstance(term, Variable)}


class Hygiene:
    """The binders of one rule. `rhs` is None for a right side that is computed."""

    def __init__(self, lhs: Pattern, rhs: Pattern | None) -> None:
        matched = {part.name: None for part in _binding_parts(lhs) if isinstance(part, Wildcard)}
        written = [] if rhs is None else list(_binding_parts(rhs))
        on_the_left = _variables(lhs)
        self.matched = [name for name in matched if name != "_"]
        """The wildcards that take binders out of their scopes."""
        self.own = {
            var for part in written if isinstance(part, Exact) for var in _declared(part.value)
        } - on_the_left
        """The variables that the right side binds by name."""
        self.named = set() if rhs is None else _variables(rhs) - on_the_left
        self.is_needed = bool(self.own or self.matched) and (rhs is None or bool(written))

    def clashes(self, term: Term, *matched: object) -> bool:
        """Whether one of the binders is also another, or is free in the term that is rewritten."""
        bound = [*_declared(matched), *self.named]
        distinct = set(bound)
        if len(distinct) < len(bound):
            return True
        return not (distinct - (self.named - self.own)).isdisjoint(free_vars(term))

    def renaming(
        self, rewrite: Callable[[Term, Context], object], term: Term, ctx: Context
    ) -> object:
        """Fire with `rewrite`, which renames the binders that it matches.

        The right side's own binders cannot be renamed, so the free variables that they would
        capture hide behind new ones meanwhile. Putting those back avoids capture by itself.
        """
        hidden = {var: var.replace() for var in free_vars(term) if var in self.own}
        result = rewrite(substitute(term, hidden), ctx)
        if isinstance(result, Term):
            return substitute(result, {new: old for old, new in hidden.items()})
        return result

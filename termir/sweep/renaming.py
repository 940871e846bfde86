"""What stands in the output of a forward sweep for each variable of the input.

The output binds no variable twice: a scope that is met again gets new variables first. So nothing
can be captured, one table serves every scope, and nothing in it is ever undone.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from termir.ir import Expr, Size, Type, Var
from termir.ir.builder import new_var
from termir.rewrite.journal import Journal
from termir.term import Term, Variable, binders, free_vars, refresh, substitute

from .environment import Environment

T = TypeVar("T", bound=Term)


class Renaming:
    def __init__(self, env: Environment, journal: Journal) -> None:
        self._env = env
        self._journal = journal
        self.bound: set[Variable] = set()
        """Every variable that the output has bound so far, or is about to."""
        self.replaced: dict[Term, Expr] = {}
        """The output for each variable that it does not bind: another variable, or a value."""
        self.sizes: dict[Term, Size] = {}
        """Likewise for sizes."""
        self.deferred: dict[Term, Expr] = {}
        """Functions of the *input*, to be swept where their variable is used."""
        self.requested: dict[Var, Var] = {}
        """The variables that a rule has asked to bind in place of these, further down."""

    def link(self, old: Var, new: Expr) -> None:
        """From here on, `new` stands for `old`."""
        results = self._env.results
        results[old] = new
        if new is not old:
            self.replaced[old] = results[new] = new

    def redirect(self, old: Var, other: Var) -> None:
        """From here on, `old` stands for whatever `other` does."""
        if other in self.deferred:
            self.deferred[old] = self.deferred[other]
            self._env.results.pop(old, None)
        else:
            self.link(old, self.replaced.get(other, other))

    def declare(self, var: Var, ty: Type | None = None) -> Var:
        """The variable that the open block binds for `var`: itself, if its type and kind suit."""
        new = self.requested.get(var, var)
        ty = self.in_type(var.ty) if ty is None else ty
        if type(new) not in self._env.frame.allows:
            new = new_var(new.name, ty, new.span)
        elif ty is not new.ty:
            new = type(new)(new.name, ty, new.span)
        if new is not var:
            self._journal.moved(var, new)
        self.bound.add(new)
        self.link(var, new)
        return new

    def declared(self, var: Var) -> Var:
        """What `declare` gave for the variable."""
        new = self.replaced.get(var, var)
        assert isinstance(new, Var)
        return new

    def in_type(self, term: T) -> T:
        """A type or a literal, with the variables and sizes in it replaced."""
        is_closed = not getattr(term, "is_open", True) or (term.interned and not term.children())
        if is_closed or not (self.replaced or self.sizes):
            return term
        tables = self.replaced, self.sizes
        return substitute(term, {v: t[v] for v in free_vars(term) for t in tables if v in t})

    def unshared(self, scope: T, variables: Sequence[Variable]) -> T:
        """The scope, which binds these variables, with new ones if the output already has them."""
        if not self.bound.isdisjoint(variables):
            scope = refresh(scope, nested=False)
            variables = binders(scope)
        self.bound.update(variables)
        return scope

"""What stands for each variable in a forward sweep.

The output binds no variable twice, so one table serves every scope and nothing in it is undone.
"""

from __future__ import annotations

from typing import Any

from termir.ir import Expr, Type, Var
from termir.rewrite import Run, Walker
from termir.term import Task, binders, free_vars, refresh, substitute

from .context import Site
from .forms import operands

Visited = Task[tuple[Any, bool]]

_LOOK_DEPTH = 4
"""How many definitions deep a pattern inside a function sees the values outside it."""


class Replacing(Walker):
    sort = Expr
    ctx: Site

    def __init__(self, run: Run, ctx: Site) -> None:
        super().__init__(run, run.forward, ctx)
        self.replaced: dict[Any, Any] = {}
        """What stands for each variable of the input that the output does not bind."""
        self.deferred: dict[Var, Expr] = {}
        """Functions that are rewritten where they are used, and not where they were bound."""
        self.renamed: dict[Var, Var] = {}

    def link(self, old: Any, new: Any) -> None:
        self.memo[old] = new
        if new is not old:
            self.replaced[old] = self.memo[new] = new

    def retyped(self, term: Any) -> Any:
        """A type or a literal, with the variables in it replaced."""
        if not self.replaced or not getattr(term, "is_open", True):
            return term
        known = self.replaced
        return substitute(term, {var: known[var] for var in free_vars(term) if var in known})

    def declare(self, var: Var, ty: Type | None = None) -> Var:
        """The variable that the output binds in place of `var`."""
        new = self.renamed.get(var, var)
        ty = self.retyped(var.ty) if ty is None else ty
        if type(new) not in self.ctx.frame.allows:
            new = Var(new.name, ty, new.span)
        elif ty is not new.ty:
            new = type(new)(new.name, ty, new.span)
        if new is not var:
            self.ctx.changes.append((var, new, None))
        self.ctx.bound.add(new)
        self.link(var, new)
        return new

    def unshared(self, scope: Any, variables: list[Any]) -> Any:
        """A scope whose variables the output does not bind yet."""
        if self.ctx.bound.isdisjoint(variables):
            self.ctx.bound.update(variables)
            return scope
        scope = refresh(scope)
        self.ctx.bound.update(binders(scope))
        return scope

    def variable(self, var: Var) -> Visited:
        """A variable that is free, or that was bound outside this function or dataflow block."""
        yield from ()
        if var in self.deferred:
            return self.deferred[var], False
        ctx, new = self.ctx, self.replaced.get(var, var)
        reached = [new]
        for _ in range(_LOOK_DEPTH if new in ctx.values else 0):
            found = {v: ctx.values[v] for v in reached if v in ctx.values}
            ctx.definitions.update(found)
            reached = [p for v in found.values() for p in operands(v) if p not in ctx.definitions]
        if new is not var or var in ctx.bound:
            self.memo[new] = new
        return new, True

    def sized(self, term: Any) -> Visited:
        yield from ()
        return self.retyped(term), True

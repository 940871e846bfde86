"""Capture-avoiding substitution."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from .fields import Role
from .node import EXIT, Term
from .payload import refill, terms_in
from .scope import binders, free_vars
from .walk import Task, trampoline

T = TypeVar("T", bound=Term)
V = TypeVar("V", bound=Term)
_Results = dict[Term, Any]
"""A variable inside data may be replaced by data, as a size is by a number."""


def substitute(term: T, mapping: Mapping[V, object], *, rename: bool = False) -> T:
    """Replace free variables, all at once.

    A binder is renamed if it would capture, if its type changes, or, with `rename`, always.
    """
    if not mapping and not rename:
        return term
    known: _Results = dict(mapping.items())
    if term.interned and not (term.is_scope or term.is_declaration or term in known):
        old = term.children()
        if True not in [child.interned for child in old]:  # one step on variables, as most are
            return term.rebuild(tuple([known.get(child, child) for child in old]))
    run = _Substitution(mapping, rename)
    task = run.declare if term.is_declaration else run.term
    return trampoline(task(term, known))


def refresh(term: T, *, nested: bool = True) -> T:
    """An alpha-equal term whose binders are new, so that it can be placed a second time.

    Without `nested`, the term is a scope, and the scopes inside it keep their variables.
    """
    if nested:
        return substitute(term, {}, rename=True)
    run = _Substitution({}, rename=False)
    run.capturable = set(binders(term))
    return trampoline(run.fields(term, {}))


class _Substitution:
    def __init__(self, mapping: Mapping[V, object], rename: bool) -> None:
        self.incoming = [value for value in mapping.values() if isinstance(value, Term)]
        self.rename = rename
        self.capturable: set[Term] | None = None
        self.scopes: dict[tuple[object, ...], Term] = {}

    def term(self, root: T, done: _Results) -> Task[T]:
        """`done` holds the result for every variable and term met so far in this scope."""
        stack: list[Term] = [root]
        while stack:
            term = stack.pop()
            if term is EXIT:
                term = stack.pop()
                old = term.children()
                new = tuple([done[child] for child in old])
                done[term] = term if new == old else term.rebuild(new)
            elif term in done:
                continue
            elif not term.interned:
                done[term] = term
            elif term.is_scope:
                done[term] = yield self.scope(term, done)
            else:
                stack += (term, EXIT, *term.children())
        result: T = done[root]
        return result

    def scope(self, scope: Term, outer: _Results) -> Task[Term]:
        # A free variable is entered in `outer`, so that a later binder of it is seen to shadow.
        inner: _Results = {v: outer[v] for v in free_vars(scope) if outer.setdefault(v, v) is not v}
        if not inner and not self.rename:
            return scope
        key = (scope, *inner.items())
        if key not in self.scopes:
            self.scopes[key] = yield self.fields(scope, inner)
        return self.scopes[key]

    def fields(self, term: T, done: _Results) -> Task[T]:
        values = {}
        for field in type(term).scoping:
            value = values[field.name] = getattr(term, field.name)
            if field.role is not Role.OPAQUE:
                visit = self.term if field.over is None else self.declare
                new = []
                for inner in terms_in(value):
                    assert isinstance(inner, Term)
                    new.append((yield visit(inner, done)))
                values[field.name] = refill(value, iter(new))
        return type(term)(**values)

    def declare(self, term: T, done: _Results) -> Task[T]:
        if term.interned:
            return (yield from (self.fields if term.is_declaration else self.term)(term, done))
        old, new = term.children(), []
        for child in old:
            new.append(done[child] if child in done else (yield self.term(child, done)))
        keep = not self.rename and tuple(new) == old and not self.captures(term)
        if term in done:  # the binder shadows, so what is known of terms that use it is stale
            for stale in [known for known in done if known.interned]:
                del done[stale]
        result = done[term] = term if keep else term.rebuild(tuple(new))
        return result

    def captures(self, var: Term) -> bool:
        if self.capturable is None:
            self.capturable = {free for value in self.incoming for free in free_vars(value)}
        return var in self.capturable

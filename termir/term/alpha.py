"""Equality up to the names of bound variables, and a hash that agrees with it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from .node import BIND, EXIT, Term
from .scope import free_vars, steps
from .walk import Task, collector_paused, trampoline

_Pairs = dict[tuple[Term, Term], None]


class Difference(NamedTuple):
    """The first two subterms that do not correspond."""

    left: Term
    right: Term
    binder: Term | None = None
    """The last variable bound on the left before them, which tells where they are."""


class _Differ(Exception):
    pass


def first_difference(left: Term, right: Term) -> Difference | None:
    """Where two terms first differ in more than the names of bound variables."""
    if left is right:
        return None
    try:
        with collector_paused():
            free = trampoline(_correspond([left], [right], {}))
    except _Differ as differ:
        return Difference(*differ.args)
    return next((Difference(a, b) for a, b in free if a is not b), None)


def alpha_equal(left: Term, right: Term) -> bool:
    """Whether two terms are equal up to the names of bound variables."""
    return first_difference(left, right) is None


def _correspond(
    lefts: list[Term], rights: list[Term], scopes: dict[tuple[Term, Term], _Pairs]
) -> Task[_Pairs]:
    """Compare two stacks of steps, and return the pairs of free variables that must correspond.

    That answer does not depend on the context, so each pair of scopes is compared once.
    """
    free: _Pairs = {}
    matched: dict[Term, Term] = {}
    bound: dict[Term, Term] = {}
    bound_right: dict[Term, Term] = {}
    mentioned: set[Term] = set()
    binder = None
    while lefts:
        a, b = lefts.pop(), rights.pop()
        if a is BIND:
            a, b = lefts.pop(), rights.pop()
            if not a.interned:
                if a in bound or b in bound_right or a in mentioned or b in mentioned:
                    matched.clear()  # shadowing
                binder = bound_right[b] = a
                bound[a] = b
            elif a.is_declaration and a.label() == b.label():
                lefts += a.scope_stack()
                rights += b.scope_stack()
                continue
        elif matched.get(a) is b:
            continue
        elif not a.interned and not b.interned:
            if a in bound or b in bound_right:
                if bound.get(a) is not b or bound_right.get(b) is not a:
                    raise _Differ(a, b, binder)
            else:
                free[a, b] = None
                mentioned.update((a, b))
            matched[a] = b
            continue
        if a is not b and a.label() != b.label():
            raise _Differ(a, b, binder)
        matched[a] = b
        if a.is_scope or a.is_declaration:
            if (a, b) not in scopes:
                scopes[a, b] = yield _correspond([*a.scope_stack()], [*b.scope_stack()], scopes)
            for x, y in scopes[a, b]:
                lefts.append(x)
                rights.append(y)
            continue
        mine, its = a.children(), b.children()
        index = len(mine)
        while index:
            index -= 1
            if matched.get(mine[index]) is not its[index]:
                lefts.append(mine[index])
                rights.append(its[index])
    return free


def alpha_hash(term: Term) -> int:
    """A hash that is the same for alpha-equal terms, within one process."""
    return hash((trampoline(_shape([term], {})), free_vars(term)))


class AlphaKey:
    """A term as a key of a dict, in which alpha-equal terms are one."""

    def __init__(self, term: Term) -> None:
        self.term, self._hash = term, alpha_hash(term)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AlphaKey) and alpha_equal(self.term, other.term)


def _shape(flat: list[Term], scopes: dict[Term, int]) -> Task[int]:
    """Hash a scope's steps, with each variable numbered by its first appearance in them."""
    hashes: dict[Term, int] = {}
    entered: list[tuple[Term, Hashable, tuple[Term, ...]]] = []
    numbered = 0
    total = 0
    binding = False
    for root in flat:
        if root is BIND:
            binding = True
            continue
        if binding and root in hashes:  # shadowing
            hashes = {v: h for v, h in hashes.items() if not v.interned and v is not root}
        binding = False
        stack = [root]
        while stack:
            term = stack.pop()
            if term is EXIT:
                term, own, inside = entered.pop()
                hashes[term] = hash((own, *[hashes[child] for child in inside]))
            elif term not in hashes:
                if term.is_scope or term.is_declaration:
                    if term not in scopes:
                        scopes[term] = yield _shape(steps(term), scopes)
                    own, inside = (term.label(), scopes[term]), free_vars(term)
                else:
                    numbered += not term.interned
                    own = term.label() if term.interned else (term.label(), numbered)
                    inside = term.children()
                entered.append((term, own, inside))
                stack += (EXIT, *inside[::-1])
        total = hash((total, hashes[root]))
    return total

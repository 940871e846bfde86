"""Solving for unknown types by unification, and then for purity as a least fixpoint.

The solver only finds what is unknown. Where two known types disagree it moves on: building the
terms reports that, with the subtyping that unification knows nothing of.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from termir.ir import ANY, DataType, FuncType, RefType, Type, TypeCheckError
from termir.term import reach

from .partial import Compound, Partial, Purity, Resolve, Unknown, compound, decomposed, final, fold


def find(ty: Partial) -> Partial:
    """The type with its outermost layer as far as it is known."""
    end = ty
    while isinstance(end, Unknown) and end.solution is not None:
        end = end.solution
    while isinstance(ty, Unknown) and ty.solution is not None:
        ty.solution, ty = end, ty.solution
    return end


def unknowns(root: Partial) -> Iterator[Unknown]:
    """What is still unknown in a type."""
    stack, any_found = [root], False
    seen: set[Compound] = set()
    while stack:
        ty = find(stack.pop())
        if isinstance(ty, Unknown):
            any_found = True
            yield ty
        elif isinstance(ty, Compound) and not ty.solved and ty not in seen:
            seen.add(ty)
            stack += ty.parts
    for part in () if any_found else seen:
        part.solved = True


class Constraint(NamedTuple):
    """A step that has to wait until some types are known."""

    blocker: Callable[[], Unknown | None]
    run: Callable[[], None]
    guess: Callable[[Unknown], Type | None]
    """What to take a blocker for when nothing will tell; None to go ahead without it."""


class Solver:
    def __init__(self) -> None:
        self.flows: list[tuple[Partial, Partial]] = []
        self.impure: list[Purity] = []
        self.late_flows: list[Callable[[Resolve], tuple[Partial, Partial]]] = []
        """Flows that can only be stated in terms of the final types."""
        self.pending: dict[Constraint, None] = {}
        self._waiting: dict[Unknown, list[Constraint]] = {}
        self._ready: deque[Constraint] = deque()
        self._solved: list[Unknown] = []

    def flow(self, actual: Partial, expected: Partial) -> None:
        """A value of type `actual` goes where one of type `expected` is wanted."""
        if not (isinstance(actual, Type) and isinstance(expected, Type)):
            self.flows.append((actual, expected))
            self.unify(actual, expected)

    def unify(self, left: Partial, right: Partial) -> None:
        stack, seen = [(left, right)], set()
        while stack:
            a, b = pair = tuple(map(find, stack.pop()))
            if a is b or pair in seen or (isinstance(a, Type) and isinstance(b, Type)):
                continue
            seen.add(pair)
            if isinstance(b, Unknown):
                self._assign(b, a)
            elif isinstance(a, Unknown):
                self._assign(a, b)
            elif alike := _alike(a, b):
                stack += zip(alike[0].parts, alike[1].parts)

    def _assign(self, unknown: Unknown, ty: Partial) -> None:
        if isinstance(ty, Compound) and unknown in unknowns(ty):
            raise TypeCheckError("this needs a type that contains itself")
        unknown.solution = ty
        self._solved.append(unknown)
        waiting = self._waiting.pop(unknown, [])
        if isinstance(ty, Unknown):
            shorter, longer = sorted((waiting, self._waiting.get(ty, [])), key=len)
            longer += shorter
            self._waiting[ty] = longer
        else:
            self._ready += waiting

    def require(self, constraint: Constraint) -> None:
        """Run a constraint now if it can, and otherwise as soon as it can."""
        blocker = constraint.blocker()
        if blocker is None:
            self.pending.pop(constraint, None)
            constraint.run()
        else:
            self.pending[constraint] = None
            self._waiting.setdefault(blocker, []).append(constraint)

    def _wake(self) -> None:
        while self._ready:
            if (constraint := self._ready.popleft()) in self.pending:
                self.require(constraint)

    def solve(self, mentioned: list[Unknown]) -> None:
        """Give every unknown its `final` type, and every purity its value."""
        self._wake()
        for guessing in (False, True):
            for constraint in list(self.pending):
                self._force(constraint, guessing)
        plain: dict[Partial, Partial] = {}
        for unknown in (*mentioned, *self._solved):
            if unknown.final is None:
                unknown.final = _with_new_purities(unknown, plain)
        self._spread_impurity()

    def _force(self, constraint: Constraint, guessing: bool) -> None:
        while constraint in self.pending and (blocker := constraint.blocker()) is not None:
            guess = constraint.guess(blocker)
            if guess is None:
                del self.pending[constraint]
                constraint.run()
            elif guessing:
                self._assign(blocker, guess)
            else:
                return
            self._wake()

    def _spread_impurity(self) -> None:
        stack = [*self.flows, *(flow(final_or_any) for flow in self.late_flows)]
        seen = set()
        while stack:
            a, b = pair = tuple(map(final_or_any, stack.pop()))
            if a is b or pair in seen or (isinstance(a, Type) and isinstance(b, Type)):
                continue
            seen.add(pair)
            if alike := _alike(a, b):
                actual, expected = alike
                pairs = list(zip(actual.parts, expected.parts))
                if actual.head.kind is FuncType:
                    self.taint(actual.purity, expected.purity)
                    pairs[:-1] = [(y, x) for x, y in pairs[:-1]]
                elif actual.head.kind in (RefType, DataType):
                    pairs += [(y, x) for x, y in pairs]
                stack += pairs
        for purity in reach(self.impure, lambda p: p.taints if p.pure and not p.fixed else ()):
            purity.pure &= purity.fixed

    def taint(self, source: Purity, target: Purity) -> None:
        """If `source` is impure, so is `target`."""
        (source.taints if source.pure else self.impure).append(target)


def final_or_any(ty: Partial) -> Partial:
    """As `final`, but a type that nothing constrains is `Any`."""
    if isinstance(ty, Unknown) and ty.final is None:
        ty.final = ANY
    return final(ty)


def _alike(a: Partial, b: Partial) -> tuple[Compound, Compound] | None:
    x, y = decomposed(a), decomposed(b)
    if x is None or y is None or x.head.kind is not y.head.kind or len(x.parts) != len(y.parts):
        return None
    return None if x.head.kind is DataType and x.head != y.head else (x, y)


def _with_new_purities(ty: Partial, plain: dict[Partial, Partial]) -> Partial:
    """`plain` remembers the types that hold no function, which all copies can share."""

    def resolve(part: Partial) -> Partial:
        part = find(part)
        return ANY if isinstance(part, Unknown) else plain.get(part, part)

    def make(old: Compound, parts: list[Partial]) -> Partial:
        new = compound(old.head, parts, Purity() if old.head.kind is FuncType else old.purity)
        if isinstance(new, Type):
            plain[old] = new
        return new

    first = resolve(ty)
    return fold(first, resolve, make, {}) if isinstance(first, Compound) else first

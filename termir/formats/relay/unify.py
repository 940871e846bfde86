"""Solving for unknown types by unification, and then for purity as a least fixpoint.

The solver only finds what is unknown. Where two known types disagree it moves on: building the
terms reports that, with the subtyping that unification knows nothing of.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from termir.ir import ANY, DataType, FuncType, RefType, Type, TypeCheckError

from .partial import Compound, Look, Partial, Purity, Unknown, compound, opened, own, rebuilt


def find(ty: Partial) -> Partial:
    """The type with its outermost layer as far as it is known."""
    end = ty
    while type(end) is Unknown and end.solution is not None:
        end = end.solution
    while type(ty) is Unknown and ty.solution is not None:
        ty.solution, ty = end, ty.solution
    return end


def unknowns(root: Partial) -> Iterator[Unknown]:
    """What is still unknown in a type."""
    stack, seen, any_found = [root], {}, False
    while stack:
        ty = find(stack.pop())
        if type(ty) is Unknown:
            any_found = True
            yield ty
        elif type(ty) is Compound and not ty.solved and ty not in seen:
            seen[ty] = ty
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
        self.late_flows: list[Callable[[Look], tuple[Partial, Partial]]] = []
        """Flows that can only be stated in terms of the final types."""
        self.pending: dict[Constraint, None] = {}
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
            if type(b) is Unknown:
                self._assign(b, a)
            elif type(a) is Unknown:
                self._assign(a, b)
            elif layers := _alike(a, b):
                stack += zip(layers[0].parts, layers[1].parts)

    def _assign(self, unknown: Unknown, ty: Partial) -> None:
        if type(ty) is Compound and unknown in unknowns(ty):
            raise TypeCheckError("this needs a type that contains itself")
        unknown.solution = ty
        self._solved.append(unknown)
        if type(ty) is Unknown:
            if len(ty.waiting) < len(unknown.waiting):
                ty.waiting, unknown.waiting = unknown.waiting, ty.waiting
            ty.waiting += unknown.waiting
        else:
            self._ready += unknown.waiting
        unknown.waiting = []

    def require(self, constraint: Constraint) -> None:
        """Run a constraint now if it can, and otherwise as soon as it can."""
        blocker = constraint.blocker()
        if blocker is None:
            self.pending.pop(constraint, None)
            constraint.run()
        else:
            self.pending[constraint] = None
            blocker.waiting.append(constraint)

    def _wake(self) -> None:
        while self._ready:
            if (constraint := self._ready.popleft()) in self.pending:
                self.require(constraint)

    def solve(self, mentioned: list[Unknown]) -> None:
        """Give every unknown its `own` type, and every purity its value."""
        self._wake()
        for guessing in (False, True):
            for constraint in list(self.pending):
                self._force(constraint, guessing)
        plain: dict[Any, Partial] = {}
        for unknown in (*mentioned, *self._solved):
            if unknown.own is None:
                unknown.own = _with_new_purities(unknown, plain)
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
        stack = [*self.flows, *(flow(settled) for flow in self.late_flows)]
        seen = set()
        while stack:
            a, b = pair = tuple(map(settled, stack.pop()))
            if a is b or pair in seen or (isinstance(a, Type) and isinstance(b, Type)):
                continue
            seen.add(pair)
            if layers := _alike(a, b):
                actual, expected = layers
                pairs = list(zip(actual.parts, expected.parts))
                if actual.kind is FuncType:
                    self.taint(actual.purity, expected.purity)
                    pairs[:-1] = [(y, x) for x, y in pairs[:-1]]
                elif actual.kind in (RefType, DataType):
                    pairs += [(y, x) for x, y in pairs]
                stack += pairs
        while self.impure:
            purity = self.impure.pop()
            if purity.pure and not purity.fixed:
                purity.pure = False
                self.impure += purity.taints

    def taint(self, source: Purity, target: Purity) -> None:
        """If `source` is impure, so is `target`."""
        (source.taints if source.pure else self.impure).append(target)


def settled(ty: Partial) -> Partial:
    """As `own`, but a type that nothing constrains is `Any`."""
    if type(ty) is Unknown and ty.own is None:
        ty.own = ANY
    return own(ty)


def _alike(a: Partial, b: Partial) -> tuple[Compound, Compound] | None:
    x, y = opened(a), opened(b)
    if x is None or y is None or x.kind is not y.kind or len(x.parts) != len(y.parts):
        return None
    return None if x.kind is DataType and x.label != y.label else (x, y)


def _with_new_purities(ty: Partial, plain: dict[Any, Partial]) -> Partial:
    """`plain` remembers the types that hold no function, which all copies can share."""

    def layer(part: Partial) -> Partial:
        part = find(part)
        return ANY if type(part) is Unknown else plain.get(part, part)

    def make(old: Compound, parts: list[Any]) -> Partial:
        new = compound(old.kind, parts, old.label, Purity() if old.kind is FuncType else None)
        if isinstance(new, Type):
            plain[old] = new
        return new

    first = layer(ty)
    return rebuilt(first, layer, make, {}) if type(first) is Compound else first

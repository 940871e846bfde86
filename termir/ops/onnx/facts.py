"""What a graph's nodes enforce of its sizes, since a run that breaks it fails.

concat([past, new], axis=2)         their other sizes are equal
onnx.reshape(x, [batch, -1, 16])    `batch` is not 0, or -1 would be ambiguous
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from operator import mul

from termir.ir import Shape, Size, SizeExpr, SizeOp, SizeVar, sizes
from termir.term import Term, free_vars, substitute

from ..common import require


def factors(*given: Size) -> list[SizeExpr]:
    """The symbolic factors of these sizes. The product is 0 only if one of them is."""
    return [f for size in given if isinstance(size, SizeExpr) for f in sizes.factored(size)[1]]


def _cancelled(above: Sequence[sizes.Known], below: Sequence[sizes.Known]) -> Shape:
    """The two products, without the factors that they share."""
    for _ in range(2):  # multiplying out may make equal factors of different ones
        top, bottom = Counter(factors(*above)), Counter(factors(*below))
        above, below = (
            [reduce(mul, left.elements(), math.prod(sizes.factored(size)[0] for size in side))]
            for side, left in ((above, top - bottom), (below, bottom - top))
        )
    return *above, *below


def _variables(given: Iterable[Size]) -> set[Term]:
    return {var for size in given if isinstance(size, SizeExpr) for var in free_vars(size)}


def _are_apart(size: Size, others: Shape) -> bool:
    """Whether one of the others can be 0 only by a coincidence, and not because this size is."""
    if any(other is None or (isinstance(other, int) and other < 1) for other in others):
        return False
    return _variables([size]).isdisjoint(_variables(others))


def _is_forced(size: Size, old: Shape | None, others: Shape) -> bool:
    """Whether the number of elements leaves this size no choice, if the others are not 0."""
    is_plain = all(sizes.at_most(0, other) and other != 0 for other in others)
    return is_plain and sizes.equal(sizes.product(old or [None]), sizes.product((size, *others)))


class Facts:
    """They are gathered as a graph is read, and kept if it is read again in their light."""

    def __init__(self, inputs: Iterable[SizeVar] = (), nonzero: Iterable[SizeExpr] = ()) -> None:
        self.inputs = {size: position for position, size in enumerate(inputs)}
        self.merged: dict[SizeVar, SizeVar] = {}
        """For a size of an input, the first that must equal it."""
        self.nonzero = set(nonzero)
        self.natural: set[Size] = set()
        """Sizes that cannot be negative, since they are those of axes."""
        self.is_hopeful = bool(self.inputs)
        """Whether to take it that later nodes rule out an empty tensor, and to check at the end."""
        self._hopes: set[Size] = set()
        self._suspects: set[Term] = set()
        self._doubts: set[Size] = set()
        self._divisors: set[SizeExpr] = set()
        self._quotients: dict[Size, Shape] = {}
        self._equations: dict[tuple[Size, Size], None] = {}
        self._settled = 0

    def copy(self) -> Facts:
        """What is known so far. It adds nothing to these facts, and takes nothing on hope."""
        other = Facts(nonzero=self.nonzero)
        other.merged, other.natural = self.merged, set(self.natural)
        return other

    def canonical(self, size: Size) -> Size:
        if not self.merged or not isinstance(size, SizeExpr):
            return size
        if isinstance(size, SizeVar):
            return self.merged.get(size, size)
        known = {var: self.merged[var] for var in free_vars(size) if var in self.merged}
        return substitute(size, known) if known else size

    def is_natural(self, size: Size) -> bool:
        if isinstance(size, SizeExpr):
            return size.is_natural or size in self.natural
        return size is not None and size >= 0

    def is_nonzero(self, size: Size) -> bool:
        return size not in (None, 0) and all(map(self._is_nonzero, factors(size)))

    def _is_nonzero(self, factor: SizeExpr) -> bool:
        match factor:
            case _ if factor in self.nonzero:
                return True
            case SizeOp("broadcast" | "min", parts):
                return all(map(self.is_nonzero, parts))
            case SizeOp("add" | "max", parts) if factor.is_natural:
                return any(map(self.is_nonzero, parts))
        return False

    def note_axes(self, shape: Iterable[Size]) -> None:
        """A node reads these sizes from a tensor, whose type may rest on a hope. What follows from
        them then cannot bear that hope out."""
        read = [size for size in shape if size is not None]
        self.natural.update(read)
        if open_hopes := [size for size in self._hopes if not self.is_nonzero(size)]:
            self._suspects |= _variables(open_hopes) & _variables(read)

    def forbid_zero(self, size: Size) -> None:
        pending = [f for f in factors(size) if self._suspects.isdisjoint(_variables([f]))]
        for factor in pending:
            self.nonzero.add(factor)
            if isinstance(factor, SizeOp) and factor.op in ("broadcast", "min"):
                pending += factors(*factor.args) if factor.is_natural else ()

    def equate(self, a: Size, b: Size) -> None:
        if a != b and a is not None and b is not None and (a, b) not in self._equations:
            self._equations[a, b] = None
            self._solve(a, b)

    def _solve(self, a: Size, b: Size) -> None:
        """Only an equation that comes to two sizes of the inputs being equal is of use."""
        for quotient, other in ((a, b), (b, a)):
            if quotient in self._quotients:
                a, divisor = self._quotients[quotient]
                b = sizes.apply("mul", other, divisor)
                break
        difference = self.canonical(sizes.apply("sub", a, b))
        divisors = set(map(self.canonical, self._divisors))
        match [f for f in factors(difference) if f not in divisors and not self._is_nonzero(f)]:
            case [SizeOp("sub", (u, v))] if u in self.inputs and v in self.inputs:
                kept, gone = sorted((u, v), key=self.inputs.__getitem__)
                self.merged = {x: kept if y is gone else y for x, y in self.merged.items()}
                self.merged[gone] = kept

    def settle(self) -> bool:
        """At the graph's end: whether the types that it was given are the best, and are right."""
        for a, b in self._equations:
            self._solve(a, b)
        for size in list(self.nonzero):
            self.forbid_zero(self.canonical(size))
        hopes, doubts = (
            [self.is_nonzero(self.canonical(size)) for size in each]
            for each in (self._hopes, self._doubts)
        )
        is_final = len(self.merged) == self._settled and all(hopes) and not any(doubts)
        self.is_hopeful &= all(hopes) or len(self.merged) > self._settled
        self._settled = len(self.merged)
        for each in (self._hopes, self._suspects, self._doubts, self._equations):
            each.clear()
        return is_final

    def reshaped(self, old: Shape | None, target: Shape, allowzero: bool) -> Shape:
        """The shape that `Reshape` gives. In its target, -1 stands for what is left over and,
        unless `allowzero`, 0 for the size that the operand has there."""
        require(not any(isinstance(n, int) and n < -1 for n in target), "a size is negative")
        require(target.count(-1) <= 1, "only one size may be -1")
        old = old and tuple(map(self.canonical, old))
        new = list(map(self.canonical, target))
        for axis, size in enumerate(given := tuple(new)):
            others = given[:axis] + given[axis + 1 :]
            if isinstance(size, SizeExpr) and not self.is_natural(size):
                new[axis] = size if _is_forced(size, old, others) else None  # it may be -1
            elif not allowzero and (size == 0 or isinstance(size, SizeExpr)):
                new[axis] = self._unless_copied(size, old, axis, others)
        if -1 in new:
            new[new.index(-1)] = self._left_over(old, [size for size in new if size != -1])
        elif old is not None:
            self.equate(sizes.product(old), sizes.product(new))
        return tuple(new)

    def _unless_copied(self, size: Size, old: Shape | None, axis: int, others: Shape) -> Size:
        if old is not None and axis >= len(old):
            require(size != 0, f"there is no size to copy at axis {axis}")
            self.forbid_zero(size)
            return size
        copied = old[axis] if old else None
        if size == 0 or {*factors(size)} <= {*factors(copied)}:
            if size == 0:
                self.note_axes([size := copied])
            if -1 in others:
                self.forbid_zero(size)
            return size
        if self.is_nonzero(size):
            return size
        if old and {*factors(size)} <= {*factors(*old, sizes.product(old))}:
            # Where it is 0 the operand is empty, so another size must be 0 too, or left over.
            if _are_apart(size, others):
                return size
            if self.is_hopeful:
                self._hopes.add(size)
                return size
        self._doubts.add(size)
        return None

    def _left_over(self, old: Shape | None, rest: Collection[Size]) -> Size:
        above, below = ([size for size in side if size is not None] for side in (old or (), rest))
        if old is None or len(above) + len(below) < len(old) + len(rest) or 0 in rest:
            return None
        self._divisors.update(factors(*rest))
        whole, part = _cancelled(above, below)
        size = sizes.apply("floordiv", whole, part)
        if isinstance(size, SizeOp) and size.op == "floordiv":
            self._quotients[size] = whole, part
        return size

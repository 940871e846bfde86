"""What a graph's nodes enforce of its sizes, since a run that breaks it fails.

concat([past, new], axis=2)         their other sizes are equal
onnx.reshape(x, [batch, -1, 16])    `batch` is not 0, or -1 would be ambiguous

A computed size of 0 in a `Reshape`'s target stands for the operand's size on that axis. So rows of
192 that are reshaped to [batch, length, 192] have `192 if length == 0 else length` on axis 1. In
most models a later node fails wherever that is not `length`. So the reader first *hopes* that one
does, and reads the graph again with the longer sizes if none did.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from operator import mul
from typing import NamedTuple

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


class _Computed(NamedTuple):
    """A size in a `Reshape`'s target. No 0 is replaced there if either field is not 0."""

    size: Size
    others: Size
    """The product of the target's other sizes, if the operand is empty wherever `size` is 0. To
    hold no elements, the result must then have a 0 in the place of `size`."""


def _when_zero(size: Size) -> tuple[Size, Size]:
    """The size that was computed, and what this one is where that is 0."""
    match size:
        case SizeOp("if_then_else", (SizeOp("eq", (computed, 0)), copied, same)) if (
            same is computed
        ):
            return computed, copied
    return size, 0


def may_be_copied(size: Size) -> bool:
    """Whether it is a computed size, or else the operand's where that is 0."""
    return _when_zero(size)[0] is not size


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
        self._hopes: set[_Computed] = set()
        self._doubts: set[_Computed] = set()
        """Those that were not taken on hope."""
        self._suspects: set[Term] = set()
        """Variables whose value was read from an axis that has it only if a hope holds."""
        self._suspect_factors: set[SizeExpr] = set()
        """They are not 0, provided that the hopes hold."""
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
            case _ if may_be_copied(factor):
                return any(map(self.is_nonzero, _when_zero(factor)))
        return False

    def _stands(self, computed: _Computed) -> bool:
        """Whether the `Reshape` gives the size as it was computed, on each run that succeeds."""
        return any(self.is_nonzero(self.canonical(size)) for size in computed)

    def _hoped_variables(self) -> set[Term]:
        return _variables(hope.size for hope in self._hopes if not self._stands(hope))

    def note_axes(self, shape: Iterable[Size]) -> None:
        """A node reads these sizes from a tensor, whose type may rest on a hope. What follows from
        them then cannot bear that hope out."""
        read = [size for size in shape if size is not None]
        self.natural.update(read)
        if hoped := self._hoped_variables():
            self._suspects |= hoped & _variables(read)

    def forbid_zero(self, size: Size) -> None:
        for factor in (pending := factors(size)):
            if not self._suspects.isdisjoint(_variables([factor])):
                self._suspect_factors.add(factor)
                continue
            self.nonzero.add(factor)
            if isinstance(factor, SizeOp) and factor.op in ("broadcast", "min"):
                pending += factors(*factor.args) if factor.is_natural else ()

    def broadcast(self, a: Size, b: Size) -> None:
        """Two axes meet. `n` and `192 if n == 0 else n` cannot where `n` is 0."""
        (first, x), (second, y) = _when_zero(a), _when_zero(b)
        if first == second and x != y and all(isinstance(n, int) and n != 1 for n in (x, y)):
            self.forbid_zero(first)

    def equate(self, a: Size, b: Size) -> None:
        if a != b and a is not None and b is not None and (a, b) not in self._equations:
            self._equations[a, b] = None
            self.broadcast(a, b)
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
                if not self._hoped_variables().isdisjoint((u, v)):
                    return
                kept, gone = sorted((u, v), key=self.inputs.__getitem__)
                self.merged = {x: kept if y is gone else y for x, y in self.merged.items()}
                self.merged[gone] = kept

    def settle(self) -> bool:
        """At the graph's end: whether the types that it was given are the best, and are right."""
        for a, b in self._equations:
            self._solve(a, b)
        for size in list(self.nonzero):
            self.forbid_zero(self.canonical(size))
        is_right = all(map(self._stands, self._hopes))
        self._suspects.clear()
        for size in self._suspect_factors if is_right else ():
            self.forbid_zero(self.canonical(size))
        has_merged, self._settled = len(self.merged) > self._settled, len(self.merged)
        is_best = not has_merged and not any(map(self._stands, self._doubts))
        self.is_hopeful &= is_right or has_merged
        for each in (self._hopes, self._doubts, self._suspect_factors, self._equations):
            each.clear()
        return is_right and is_best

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
        empties = old is not None and {*factors(size)} <= {*factors(*old, sizes.product(old))}
        is_plain = empties and all(map(self.is_natural, others))
        computed = _Computed(size, sizes.product(others) if is_plain else None)
        if self._stands(computed):
            return size
        if empties and self.is_hopeful:
            self._hopes.add(computed)
            return size
        self._doubts.add(computed)
        return sizes.tractable(
            sizes.apply("if_then_else", sizes.apply("eq", size, 0), copied, size)
        )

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

"""Changes of the variables of a total, after which like totals have like terms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, permutations

from ..symbolic import vectors
from ..symbolic.logic import (
    Bool,
    Every,
    Int,
    Integer,
    Pending,
    Variable,
    Vector,
    both,
    branches,
    conjuncts,
    every,
    solved,
    substitute,
    variable,
)
from ..symbolic.nodes import free_in, subnodes
from ..symbolic.paths import path
from ..symbolic.vectors import at, is_listed, position_of
from .elements import Bound, Element, Kernel, Read, Total

_MOST_ALIGNMENTS = 12


def alignments(total: Total) -> Iterator[Total]:
    """The total in variables that are positions in the tensors that it reads, as far as can be.

    Each change of a variable is a shift, a reflection or a permutation, and so keeps the total.
    """
    for bound in total.bound:
        total = _in_order(total, bound)
    return islice(_aligned(total, ()), _MOST_ALIGNMENTS)


def _in_order(total: Total, bound: Bound) -> Total:
    """A total over the axes of a transposition, as one over those of its operand."""
    if not isinstance(extent := bound.extent, Vector):
        return total
    rank, orders = extent.length, []
    for use in subnodes(total.term):
        if isinstance(use, Variable) and use.name == bound.name:
            match rank - 1 - use.args[0]:
                case Pending(vectors.position_of, (Vector() as order, _)) if order.length is rank:
                    orders.append(order)
    if not orders or any(name[0] == "#" or name == bound.name for name in orders[0].free):
        return total
    order = orders[0]
    if not path().follows(every(rank, partial(is_listed, order))):
        return total

    def source(distance: Int) -> Int:
        match rank - 1 - distance:
            case Pending(vectors.position_of, (its, Integer() as axis)) if its is order:
                return variable(bound.name, rank - 1 - axis)
        return variable(bound.name, rank - 1 - at(order, rank - 1 - distance))

    def reordered(condition: Bool) -> Bool:
        if not isinstance(condition, Every) or condition.length is not rank:
            return condition
        return every(rank, lambda a: condition.at(position_of(order, a)))

    guard = both(*map(reordered, conjuncts(total.guard)))
    guard, term = substitute((guard, total.term), {bound.name: source})
    return Total(total.dtype, total.op, total.bound, guard, term)


def _aligned(total: Total, done: tuple[Bound, ...]) -> Iterator[Total]:
    rest = [bound for bound in total.bound if bound not in done]
    anchors = _anchors(total.term, [bound for bound in rest if bound.is_scalar])
    for bound, value in anchors:
        guard, term = substitute((total.guard, total.term), {bound.name: value})
        yield from _aligned(Total(total.dtype, total.op, total.bound, guard, term), (*done, bound))
    for order in () if anchors else permutations(rest):
        yield Total(total.dtype, total.op, (*done, *order), total.guard, total.term)


def _anchors(term: Element, bound: Sequence[Bound]) -> list[tuple[Bound, Int]]:
    """The ways to make one of the variables the first position that any of them moves."""
    nodes = subnodes(term, lambda node: isinstance(node, Element) and not isinstance(node, Read))
    inner = {b.name for node in nodes if isinstance(node, (Total, Kernel)) for b in node.bound}
    found: dict[tuple[str, int], dict[tuple[Bound, Int], None]] = {}
    for read in [node for node in nodes if isinstance(node, Read)]:
        index = read.index
        hidden = inner | {index.variable} if isinstance(index, Vector) else inner
        for axis, position in enumerate((index.body,) if isinstance(index, Vector) else index):
            for option in [b for b in branches(position) if free_in(b).isdisjoint(hidden)]:
                for each_bound in bound:
                    if (
                        value := solved(option, each_bound.name, variable(each_bound.name))
                    ) is not None:
                        found.setdefault((read.source, axis), {})[each_bound, value] = None
    return list(found[min(found)]) if found else []

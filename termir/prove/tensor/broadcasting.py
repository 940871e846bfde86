"""The shape that others broadcast to.

It is written from the set of shapes that went into it, so that it does not show in which order or
grouping they met.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import combinations, product
from typing import NamedTuple

from ..symbolic.caches import remembered
from ..symbolic.facts import settled
from ..symbolic.logic import (
    Bool,
    Int,
    Ints,
    IsZero,
    Vector,
    at_most,
    both,
    either,
    every,
    larger,
    less,
    pick,
    same,
    smaller,
    vector,
)
from ..symbolic.nodes import free_in, order_of, subnodes
from ..symbolic.paths import path
from ..symbolic.vectors import at, edges, from_back, last, length, part


class _Sources(NamedTuple):
    shapes: frozenset[Ints]


def _sources(shape: Ints) -> frozenset[Ints]:
    known = path().state.memo.get((_Sources, shape))
    return known.shapes if isinstance(known, _Sources) else frozenset([shape])


def _new_pairs(shapes: Sequence[Ints]) -> list[list[Ints]]:
    """The sources that meet for the first time."""
    return [
        sorted(pair, key=order_of)
        for ours, theirs in combinations(map(_sources, shapes), 2)
        for pair in product(ours - theirs, theirs - ours)
    ]


def with_one_last_size(shapes: Sequence[Ints]) -> tuple[list[Ints], Int] | None:
    """If shapes were cut to one size along their last axis, or a guard says that they have one:
    what comes before that, and the size."""
    if len(shapes) < 2 or not all(isinstance(shape, Vector) for shape in shapes):
        return None
    sizes = sorted(map(last, shapes), key=lambda size: (len(subnodes(size)), order_of(size)))
    equated = subnodes(tuple([fact for fact in path().state.facts if isinstance(fact, IsZero)]))
    if not any(map(edges, shapes)) and not all(size in equated for size in sizes):
        return None
    have_axes = [less(0, length(shape)) for shape in shapes]
    if not path().follows(both(*have_axes, *[same(size, sizes[0]) for size in sizes])):
        return None
    return [part(shape, 0, length(shape) - 1) for shape in shapes], sizes[0]


def widest(shapes: Sequence[Ints]) -> list[Ints]:
    """Without those that plainly broadcast to another."""
    kept = list(dict.fromkeys(shapes))
    for shape in list(kept):
        if any(other != shape and broadcasts_to(shape, other) is True for other in kept):
            kept.remove(shape)
    return kept


def can_broadcast(shapes: Sequence[Ints]) -> Bool:
    """Shapes broadcast together if each two do."""
    return both(*[_agree(a, b) for a, b in _new_pairs(shapes)])


def _agree(a: Ints, b: Ints) -> Bool:
    def agree_at(distance: Int) -> Bool:
        m, n = from_back(a, distance), from_back(b, distance)
        return either(same(m, n), same(m, 1), same(n, 1))

    def has_both(distance: Int) -> Bool:
        m, n = last(a, distance), last(b, distance)
        return either(same(m, n), same(m, 1), same(n, 1))

    known = [len(shape) for shape in (a, b) if isinstance(shape, tuple)]
    if known:
        return every(min(known), agree_at)
    return every(settled(smaller(length(a), length(b)), path().state.facts), has_both)


def broadcast(shapes: Sequence[Ints]) -> Ints:
    """Of shapes that can be broadcast."""
    kept = sorted({source for shape in shapes for source in _sources(shape)}, key=order_of)
    for pair in sorted(_new_pairs(shapes), key=lambda pair: order_of(tuple(pair))):
        for small, large in (pair, pair[::-1]):
            if small in kept and large in kept and _is_covered(small, large):
                kept.remove(small)
    for shape in shapes:
        if _sources(shape) == set(kept):
            return shape
    if len(kept) == 1:
        return kept[0]
    rank = settled(larger(*map(length, kept)), path().state.facts)

    def size(axis: Int) -> Int:
        sizes = [from_back(shape, rank - 1 - axis) for shape in kept]
        return reduce(lambda m, n: m if n == 1 else pick(same(m, 1), n, m), sizes)

    if (result := vector(rank, size)) not in kept:
        path().remember((_Sources, result), _Sources(frozenset(kept)))
    return result


def _is_covered(small: Ints, large: Ints) -> bool:
    """It takes more work only if a guard has spoken of the two."""
    claim, state = broadcasts_to(small, large), path().state
    ours, theirs = (_lists_in(shape) for shape in (small, large))
    chosen = [fact.free for fact in state.facts if fact.depth and fact not in state.derived]
    if any(names & ours and names & theirs - ours for names in chosen):
        return path().solver.follows_linearly(claim, state.facts)
    return path().follows(at_most(length(small), length(large))) and path().follows(claim)


def _lists_in(shape: Ints) -> set[str]:
    return {name for name in free_in(shape) if name.startswith("sizes:")}


@remembered(14)
def broadcasts_to(small: Ints, large: Ints) -> Bool:
    """The condition that one shape broadcasts to another."""

    def is_stretched(distance: Int) -> Bool:
        size = last(small, distance)
        return either(same(size, 1), same(size, last(large, distance)))

    return both(at_most(length(small), length(large)), every(length(small), is_stretched))


def stretched(index: Ints, shape: Ints) -> Ints:
    """The index in a tensor of this shape that broadcasting takes to an index of a larger one."""
    skipped = length(index) - length(shape)
    return vector(length(shape), lambda a: pick(same(at(shape, a), 1), 0, at(index, a + skipped)))

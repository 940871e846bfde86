"""The few facts that bear on a question. Leaving facts out can only make less follow."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from .caches import remembered
from .logic import Condition, Every, Pending, Variable, Vector
from .nodes import Node, subnodes
from .quantifiers import Grounding

_STEPS = 2


@remembered(12)
def related(facts: tuple[Condition, ...], names: frozenset[str]) -> frozenset[Condition]:
    """The facts that share a variable with these names, or with such a fact."""
    found: list[Condition] = []
    while near := [fact for fact in facts if not _subjects(fact).isdisjoint(names)]:
        found += near
        facts = tuple([fact for fact in facts if _subjects(fact).isdisjoint(names)])
        names = frozenset().union(*[fact.free for fact in near])
    return frozenset(found)


@remembered(16)
def _subjects(fact: Condition) -> frozenset[str]:
    """What holds of every axis says little of how many there are."""
    return (fact.free - fact.length.free if isinstance(fact, Every) else None) or fact.free


class _Unknowns(NamedTuple):
    single: frozenset[Node]
    """Integers, and items at a known position."""
    lists: frozenset[Hashable]
    """The functions of which some item is meant."""
    anywhere: frozenset[Hashable]
    """Those of them whose position is not known."""
    lengths: frozenset[Node]

    def meet(self, other: _Unknowns, ignored: frozenset[Node]) -> bool:
        return bool(
            self.single & other.single - ignored
            or self.anywhere & other.lists
            or self.lists & other.anywhere
        )

    def cover(self, other: _Unknowns) -> bool:
        items = other.single - self.single
        return other.lists <= self.lists and all(_symbol(n) in self.anywhere for n in items)


def _symbol(unknown: Node) -> Hashable:
    """A function of a list of any length is another function for each list."""
    if isinstance(unknown, Pending):
        return unknown.function, *[arg for arg in unknown.args if isinstance(arg, Vector)]
    return unknown.parts[0]


@remembered(16)
def _unknowns(fact: Condition) -> _Unknowns:
    nodes = subnodes(fact, lambda node: not isinstance(node, (Variable, Vector)))
    found = [
        n
        for n in nodes
        if isinstance(n, Pending) or (isinstance(n, Variable) and n.name in fact.free)
    ]
    lengths = subnodes(tuple([node.length for node in nodes if isinstance(node, Every)]))
    return _Unknowns(
        frozenset([n for n in found if not n.children]),
        frozenset([_symbol(n) for n in found if n.args]),
        frozenset([_symbol(n) for n in found if n.children]),
        frozenset([n for n in lengths if isinstance(n, Variable)]),
    )


def _with(known: _Unknowns, facts: Iterable[Condition]) -> _Unknowns:
    return _Unknowns(*[old.union(*new) for old, *new in zip(known, *map(_unknowns, facts))])


def nearby(question: Sequence[Condition], facts: Sequence[Condition]) -> list[Condition]:
    """The question, and what is known within a few steps of it, with no quantifier.

    Ranks are part of most facts, so they lead only to facts that speak of no list.
    """
    ranks = frozenset().union(*[_unknowns(fact).lengths for fact in (*question, *facts)])
    grounding, seen, count = Grounding(), _Unknowns(*[frozenset()] * 4), 0
    grounding.add(question)
    rest = {fact: _unknowns(fact) for fact in facts}
    about_ranks = [fact for fact, own in rest.items() if not own.lists and own.single <= ranks]
    if all(not own.lists and own.single <= ranks for own in map(_unknowns, question)):
        grounding.add([fact for fact, own in rest.items() if not own.lists and not fact.depth])
        return list(grounding.facts)
    for step in range(_STEPS + 1):
        seen, count = _with(seen, list(grounding.facts)[count:]), len(grounding.facts)
        is_due = seen.cover if step == _STEPS else partial(seen.meet, ignored=ranks)
        due = [fact for fact, own in rest.items() if is_due(own)]
        for fact in due:
            del rest[fact]
        grounding.add([fact for fact in due if isinstance(fact, Every)])
        found = grounding.instances(grounding.positions(is_eager=False))
        if step == _STEPS:
            found = [f for f in found if isinstance(f, Condition) and is_due(_unknowns(f))]
        grounding.add([*found, *due])
    grounding.add(about_ranks)
    return list(grounding.facts)

"""Questions about facts other than the path's own, such as those inside a sum."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias, TypeVar

from .logic import (
    And,
    Bool,
    Condition,
    Every,
    Int,
    Ints,
    Largest,
    Not,
    Pick,
    Quotient,
    Vector,
    both,
    conjuncts,
    every,
    inside,
    negated,
    same,
    substitute,
    variable,
    vector,
)
from .nodes import Binder, Node, replaced, subnodes
from .paths import path
from .vectors import at

T = TypeVar("T")
Facts: TypeAlias = tuple[Condition, ...]


def given(facts: Facts, condition: Bool) -> Facts:
    return (*facts, *[c for c in conjuncts(condition) if isinstance(c, Condition)])


def follows(claim: Bool, facts: Facts) -> bool:
    return path().solver.follows(claim, facts)


def proves(claim: Bool, facts: Facts) -> bool:
    return path().solver.proves(claim, facts)


def is_possible(condition: Bool, facts: Facts) -> bool:
    return path().solver.is_possible(condition, facts)


@lru_cache(maxsize=1 << 14)
def without(is_dropped: Callable[[str], bool], condition: Bool, is_assumed: bool = True) -> Bool:
    """A consequence of a condition that is free of some variables; or if it is not assumed, a
    premise."""
    if isinstance(condition, bool) or not any(map(is_dropped, condition.free)):
        return condition
    match condition:
        case And(parts):
            simpler = _given_each_other(parts)
            return both(*[without(is_dropped, part, is_assumed) for part in simpler])
        case Not(part):
            return negated(without(is_dropped, part, not is_assumed))
        case Every(length) if not any(map(is_dropped, length.free)):
            return every(length, lambda a: without(is_dropped, condition.at(a), is_assumed))
    return is_assumed


def _given_each_other(parts: tuple[Condition, ...]) -> list[Bool]:
    """The parts of a conjunction, with the values that the simple ones give put into the others."""
    known: dict[Node, bool] = {}
    for part in parts:
        atom = part.condition if isinstance(part, Not) else part
        if not isinstance(atom, And):
            known[atom] = atom is part
    return [
        replaced(p, known) if isinstance(p, Not) and p.condition not in known else p for p in parts
    ]


def settled(value: T, facts: Facts) -> T:
    """An integer or a condition without the picks that the facts decide."""
    for node in subnodes(value, lambda node: not isinstance(node, Binder)):
        if isinstance(node, (Pick, Largest)):
            options = node.values if isinstance(node, Largest) else (node.otherwise, node.then)
            for option in sorted(options, key=_divides):
                if follows(same(node, option), facts):
                    return settled(replaced(value, {node: option}), facts)
    return value


def _divides(value: Int) -> bool:
    return any(isinstance(node, Quotient) for node in subnodes(value))


def settled_items(items: Ints, facts: Facts) -> Ints:
    """A list without the picks that go one way at every position."""
    if not isinstance(items, Vector):
        return settled(items, facts)
    position = variable("any position")
    item = settled(at(items, position), given(facts, inside(position, items.length)))
    return vector(items.length, lambda a: substitute(item, {position.name: a}))

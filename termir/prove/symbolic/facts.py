"""Questions about facts other than the path's own, such as those inside a sum."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product
from typing import TypeAlias, TypeVar

from .caches import remembered
from .logic import (
    And,
    Bool,
    Condition,
    Every,
    Int,
    Ints,
    IsZero,
    Largest,
    Not,
    Pick,
    Product,
    Quotient,
    Variable,
    Vector,
    both,
    conjuncts,
    either,
    every,
    implies,
    inside,
    negated,
    pick,
    same,
    substitute,
    terms_of,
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


@remembered(14)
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
    for node in subnodes(condition, lambda node: not isinstance(node, (Binder, Variable))):
        if not isinstance(node, Pick) or not isinstance(node.otherwise, int):
            continue
        if any(map(is_dropped, node.free)) and not any(map(is_dropped, node.condition.free)):
            cases = [replaced(condition, {node.condition: value}) for value in (True, False)]
            then, otherwise = (without(is_dropped, case, is_assumed) for case in cases)
            return both(implies(node.condition, then), either(node.condition, otherwise))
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
        match node:
            case Quotient(divisor=Node()) if follows(same(node, 0), facts):
                return settled(replaced(value, {node: 0}), facts)
        factors = node.factors if isinstance(node, Product) else ()
        if ones := [factor for factor in factors if same(factor, 1) in facts]:
            return settled(replaced(value, dict.fromkeys(ones, 1)), facts)
        if isinstance(node, (Pick, Largest)):
            options = node.values if isinstance(node, Largest) else (node.otherwise, node.then)
            for option in sorted(options, key=_intricacy):
                if follows(same(node, option), facts):
                    return settled(replaced(value, {node: option}), facts)
    return value


def whichever(value: Int, names: frozenset[str], facts: Facts) -> Int:
    """An integer without its picks among some unknowns, if it is the same however those go."""
    picks = [
        n.condition for n in subnodes(value) if isinstance(n, Pick) and n.condition.free <= names
    ]
    known = tuple([fact for fact in facts if fact.free <= names])
    if not picks or (example := path().solver.solution(known)) is None:
        return value
    simpler = replaced(value, {holds: bool(example(pick(holds, 1, 0))) for holds in picks})
    return simpler if follows(same(value, simpler), known) else value


def by_name(value: Int, facts: Facts) -> Int:
    """A multiple of an unknown in place of an intricate integer that is known to equal it."""
    if _is_plain(value):
        return value
    equations = [f.value for f in facts if isinstance(f, IsZero) and not _is_plain(f.value)]
    terms = [pair for equation in equations for pair in terms_of(equation)[1]]
    names = dict.fromkeys(
        t for t, _ in terms if isinstance(t, Variable) and t.name.startswith("sizes:")
    )
    for name, scale in product(names, sorted({abs(scale) for _, scale in terms})):
        guesses: list[Int] = [name] if scale == 1 else [name * scale, name // scale]
        for guess in guesses:
            if follows(same(value, guess), facts):
                return guess
    return value


def _is_plain(value: Int) -> bool:
    return not any(isinstance(node, (Pick, Largest, Quotient)) for node in subnodes(value))


def _intricacy(value: Int) -> tuple[bool, ...]:
    nodes = subnodes(value)
    return tuple([any(isinstance(node, kind) for node in nodes) for kind in (Quotient, Product)])


def settled_items(items: Ints, facts: Facts) -> Ints:
    """A list without the picks that go one way at every position."""
    if not isinstance(items, Vector):
        return settled(items, facts)
    position = variable("any position")
    item = settled(at(items, position), given(facts, inside(position, items.length)))
    return vector(items.length, lambda a: substitute(item, {position.name: a}))

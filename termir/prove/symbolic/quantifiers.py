"""From conditions on every axis to conditions on a few: the reason that proofs hold at any rank.

A counterexample needs one axis to falsify each condition that fails, and one to tell each pair of
indices apart. Those axes get names, and whatever holds of every axis is stated of them, and of the
axes that they lead to. The result has no quantifier. It follows from the original, so where it has
no solution the original has none at any rank.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from .logic import (
    And,
    Bool,
    Condition,
    Every,
    Int,
    Not,
    Pending,
    Variable,
    Vector,
    both,
    branches,
    implies,
    inside,
    negated,
    solved,
    variable,
)
from .nodes import Binder, Node, nodes_in, subnodes
from .vectors import position_of, same_items

_ROUNDS, _MOST_INSTANCES = 2, 300


class SameVector(Condition):
    """Two vectors may stand for each other as arguments."""

    a: Vector
    b: Vector


class Flag(Condition):
    """A quantifier, in a consequence that is not to be searched for more of them."""

    quantifier: Every


class _Contents(NamedTuple):
    applications: tuple[Variable | Pending, ...]
    assumed: tuple[Every, ...]
    denied: tuple[Every, ...]


@lru_cache(maxsize=1 << 16)
def _contents(fact: Condition) -> _Contents:
    """What a fact holds outside any binder, and the sign with which it holds each quantifier."""
    signed: list[tuple[Node, bool | None]] = [(fact, True)]
    seen = set(signed)
    for node, sign in signed:
        if isinstance(node, (Flag, SameVector)):
            continue
        inner = sign if isinstance(node, And) else None
        inner = not sign if isinstance(node, Not) and sign is not None else inner
        for child in nodes_in(node.parts[0] if isinstance(node, Binder) else node.parts):
            if (child, inner) not in seen:
                seen.add((child, inner))
                signed.append((child, inner))
    return _Contents(
        tuple(node for node, _ in signed if isinstance(node, (Variable, Pending)) and node.args),
        tuple(node for node, sign in signed if isinstance(node, Every) and sign is not False),
        tuple(node for node, sign in signed if isinstance(node, Every) and sign is not True),
    )


def _symbol(application: Variable | Pending) -> object:
    return application.name if isinstance(application, Variable) else application.function


@lru_cache(maxsize=1 << 14)
def _triggers(quantifier: Every) -> list[tuple[object, Int]]:
    """The functions whose last argument in the body moves in step with the bound variable."""
    found: dict[tuple[object, Int], None] = {}
    for node in subnodes(quantifier.body, lambda node: quantifier.variable in node.free):
        if isinstance(node, (Variable, Pending)) and node.args:
            last = node.args[-1]
            for argument in () if isinstance(last, (tuple, Vector)) else branches(last):
                is_closed = not isinstance(argument, Node) or not any(
                    name[0] == "#" and name != quantifier.variable for name in argument.free
                )
                if is_closed and solved(argument, quantifier.variable, 0) is not None:
                    found[_symbol(node), argument] = None
    return list(found)


@lru_cache(maxsize=1 << 16)
def instance(quantifier: Every, position: Int) -> Bool:
    return implies(
        both(Flag(quantifier), inside(position, quantifier.length)), quantifier.at(position)
    )


@lru_cache(maxsize=1 << 14)
def _witness(quantifier: Every) -> tuple[Int, Bool]:
    axis = variable(f"axis{quantifier.order}")
    fails = both(inside(axis, quantifier.length), negated(quantifier.at(axis)))
    return axis, implies(negated(Flag(quantifier)), fails)


_solved = lru_cache(maxsize=1 << 16)(solved)


class _Grounding:
    def __init__(self) -> None:
        self.facts: dict[Condition, None] = {}
        self.arguments: defaultdict[object, dict[Int, None]] = defaultdict(dict)
        self.vectors: defaultdict[object, dict[Vector, None]] = defaultdict(dict)
        self.assumed: dict[Every, None] = {}
        self.witnesses: dict[Int, None] = {}

    def add(self, facts: Iterable[Bool]) -> None:
        queue = list(facts)
        for fact in queue:
            if isinstance(fact, bool) or fact in self.facts:
                continue
            self.facts[fact] = None
            applications, assumed, denied = _contents(fact)
            self.assumed |= dict.fromkeys(assumed)
            for axis, consequence in map(_witness, denied):
                self.witnesses[axis] = None
                queue.append(consequence)
            for application in applications:
                symbol, last = _symbol(application), application.args[-1]
                if not isinstance(last, (tuple, Vector)):
                    self.arguments[symbol][last] = None
                for slot, argument in enumerate(application.args):
                    if isinstance(argument, Vector):
                        self.vectors[symbol, slot][argument] = None

    def extensionality(self) -> Iterator[Bool]:
        for vectors in self.vectors.values():
            for a, b in combinations(vectors, 2):
                yield implies(same_items(a, b), SameVector(a, b))

    def instances(self) -> Iterator[Bool]:
        for quantifier in self.assumed:
            positions = dict.fromkeys(self.witnesses) if not _triggers(quantifier) else {}
            for symbol, argument in _triggers(quantifier):
                for known in self.arguments[symbol]:
                    if (position := _solved(argument, quantifier.variable, known)) is not None:
                        positions[position] = None
            yield from (instance(quantifier, position) for position in positions)


@lru_cache(maxsize=1 << 14)
def mentions_axes(quantifier: Every) -> bool:
    return any(symbol is position_of for symbol, _ in _triggers(quantifier))


@lru_cache(maxsize=1 << 14)
def is_about_positions(quantifier: Every) -> bool:
    """Whether it applies a function to the bound variable itself, as a law of lists of axes does.

    Such laws feed each other, so they are also left to Z3, which matches terms up to equality.
    """
    bound = variable(quantifier.variable)
    inner = [n for n in subnodes(quantifier.body) if isinstance(n, Binder) and bound.name in n.free]
    return not inner and any(argument is bound for _, argument in _triggers(quantifier))


def grounded(facts: Iterable[Condition]) -> tuple[list[Condition], list[Every]]:
    """The facts, with consequences of theirs that let each quantifier be read as a mere flag; and
    the quantifiers that may be assumed."""
    grounding = _Grounding()
    grounding.add(facts)
    for _ in range(_ROUNDS):
        grounding.add(list(grounding.extensionality()))
        if len(grounding.facts) < _MOST_INSTANCES:
            grounding.add(list(grounding.instances()))
    return list(grounding.facts), list(grounding.assumed)

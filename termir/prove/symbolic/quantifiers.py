"""From conditions on every axis to conditions on a few: the reason that proofs hold at any rank.

A counterexample needs one axis to falsify each condition that fails, and one to tell each pair of
indices apart. Those axes get names, and whatever holds of every axis is stated of them, and of the
axes that they lead to. The result has no quantifier. It follows from the original, so where it has
no solution the original has none at any rank.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, count, islice, starmap
from typing import NamedTuple

from .caches import remembered
from .logic import (
    And,
    Bool,
    Condition,
    Every,
    Int,
    Ints,
    IsZero,
    Not,
    Pending,
    Pick,
    Variable,
    Vector,
    both,
    branches,
    implies,
    inside,
    negated,
    solved,
    terms_of,
    variable,
)
from .nodes import Binder, Node, nodes_in, subnodes
from .vectors import position_of, same_items

_ROUNDS, _FACTS_A_ROUND = 2, 150
"""For so many rounds one axis may lead to another."""


_LARGEST_POSITION = 60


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


@remembered(16)
def _contents(fact: Condition) -> _Contents:
    """What a fact holds outside any binder, and the sign with which it holds each quantifier."""
    signed: list[tuple[Node, bool | None]] = [(fact, True)]
    seen = set(signed)
    for node, sign in signed:
        if isinstance(node, (Flag, SameVector)):
            continue
        inner = sign if isinstance(node, And) else None
        inner = not sign if isinstance(node, Not) and sign is not None else inner
        for child in nodes_in(node.parts[0]) if isinstance(node, Binder) else node.children:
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


def _options(value: Int) -> list[Int]:
    """The values that an integer may have, as its picks go."""
    for term, coefficient in terms_of(value)[1]:
        if isinstance(term, Pick):
            rest = value - term * coefficient
            return [v for branch in branches(term) for v in _options(rest + branch * coefficient)]
    return [value]


def _last_argument(application: Variable | Pending) -> Int | Ints:
    """An index of one axis counts as its position."""
    last = application.args[-1]
    return last[0] if isinstance(last, tuple) and len(last) == 1 else last


@remembered(14)
def _triggers(quantifier: Every) -> list[tuple[object, Int]]:
    """The functions whose last argument in the body moves in step with the bound variable."""
    found: dict[tuple[object, Int], None] = {}
    for node in subnodes(quantifier.body, lambda node: quantifier.variable in node.free):
        if isinstance(node, (Variable, Pending)) and node.args:
            last = _last_argument(node)
            for argument in () if isinstance(last, (tuple, Vector)) else _options(last):
                is_closed = not isinstance(argument, Node) or not any(
                    name[0] == "#" and name != quantifier.variable for name in argument.free
                )
                if is_closed and solved(argument, quantifier.variable, 0) is not None:
                    found[_symbol(node), argument] = None
    return list(found)


@remembered(14)
def singled_out(quantifier: Every) -> list[Int]:
    """The positions that the body compares its variable with."""
    nodes = subnodes(quantifier.body, lambda node: not isinstance(node, Binder))
    found = [solved(n.value, quantifier.variable, 0) for n in nodes if isinstance(n, IsZero)]
    return [position for position in found if position is not None]


@remembered(16)
def instance(quantifier: Every, position: Int) -> Bool:
    return implies(
        both(Flag(quantifier), inside(position, quantifier.length)), quantifier.at(position)
    )


@remembered(14)
def _witness(quantifier: Every) -> tuple[Int, Bool]:
    axis = variable(f"axis {quantifier.digest}")
    fails = both(inside(axis, quantifier.length), negated(quantifier.at(axis)))
    return axis, implies(negated(Flag(quantifier)), fails)


@remembered(16)
def _size(position: Int) -> int:
    return len(subnodes(position, lambda node: not isinstance(node, Binder)))


_solved = remembered(16)(solved)


class Grounding:
    def __init__(self) -> None:
        self.facts: dict[Condition, None] = {}
        self.arguments: defaultdict[object, dict[Int, None]] = defaultdict(dict)
        self.vectors: defaultdict[object, dict[Vector, None]] = defaultdict(dict)
        self.assumed: dict[Every, None] = {}
        self.witnesses: dict[Int, None] = {}
        self._applications: set[Node] = set()

    def add(self, facts: Iterable[Bool]) -> None:
        queue = list(facts)
        for fact in queue:
            if fact in self.facts or isinstance(fact, bool):
                continue
            self.facts[fact] = None
            applications, assumed, denied = _contents(fact)
            for quantifier in assumed:
                self.assumed[quantifier] = None
            for quantifier in denied:
                axis, consequence = _witness(quantifier)
                self.witnesses[axis] = None
                queue.append(consequence)
            for application in applications:
                if application not in self._applications:
                    self._add_arguments(application)

    def _add_arguments(self, application: Variable | Pending) -> None:
        self._applications.add(application)
        symbol, last = _symbol(application), _last_argument(application)
        if not isinstance(last, (tuple, Vector)):
            self.arguments[symbol][last] = None
        for slot, argument in enumerate(application.args):
            if isinstance(argument, Vector):
                self.vectors[symbol, slot][argument] = None

    def instances(self, due: Iterable[tuple[Every, Int]]) -> list[Bool]:
        """Only so many, and none at an intricate position: one axis may lead to another forever."""
        fit = (pair for pair in due if _size(pair[1]) <= _LARGEST_POSITION)
        new = (fact for fact in starmap(instance, fit) if fact not in self.facts)
        return list(islice(new, _FACTS_A_ROUND))

    def extensionality(self) -> Iterator[Bool]:
        for vectors in self.vectors.values():
            for a, b in combinations(vectors, 2):
                yield implies(same_items(a, b), SameVector(a, b))

    def positions(self, is_eager: bool) -> Iterator[tuple[Every, Int]]:
        """Each quantifier with each position at which it may matter."""
        for quantifier in self.assumed:
            positions = dict.fromkeys(singled_out(quantifier))
            if is_eager or not _triggers(quantifier):
                positions |= self.witnesses
            if is_eager:
                positions |= dict.fromkeys(quantifier.length - 1 - a for a in self.witnesses)
            for symbol, argument in _triggers(quantifier):
                for known in self.arguments[symbol]:
                    if (position := _solved(argument, quantifier.variable, known)) is not None:
                        positions[position] = None
            yield from ((quantifier, position) for position in positions)


def mentions_axes(facts: Iterable[Condition]) -> bool:
    return any(isinstance(n, Pending) and n.function is position_of for n in subnodes(tuple(facts)))


@remembered(14)
def is_about_pairs(fact: Condition) -> bool:
    """Whether it has one quantifier inside another."""
    outer = [node for node in subnodes(fact) if isinstance(node, Every)]
    return any(isinstance(node, Every) for each in outer for node in subnodes(each.body))


def grounded(facts: Iterable[Condition], effort: int = 0) -> list[Condition]:
    """The facts, with consequences of theirs that let each quantifier be read as a mere flag.

    With an `effort` of 1, all that is known of the axes that were named is stated of them. More
    effort names more axes.
    """
    grounding, rounds = Grounding(), _ROUNDS + max(effort - 1, 0)
    grounding.add(facts)
    axes: set[Int] = set()
    for done in count() if effort else range(rounds):
        size = len(grounding.facts)
        if done < rounds:
            grounding.add(list(grounding.extensionality()))
        if size < _FACTS_A_ROUND * rounds:
            due = list(grounding.positions(is_eager=effort > 1 and not done))
            axes.update(position for _, position in due if done < rounds)
            grounding.add(grounding.instances(pair for pair in due if pair[1] in axes))
        if size == len(grounding.facts):
            break
    return list(grounding.facts)

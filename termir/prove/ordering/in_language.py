"""The steps of a computed rule in a user's language, from the branches that its proof follows."""

from __future__ import annotations

from functools import partial

from termir.language import Language, Sort
from termir.rewrite import Rule
from termir.term import Symbol

from ..errors import Unmodelled
from ..terms import standins
from ..terms.branches import Raised, explore, followed
from ..terms.integers import Number
from ..terms.left import Declined, Firing
from .skeletons import Node, Skeleton, is_leaf, of_value


def steps_in(language: Language, rule: Rule) -> list[tuple[Skeleton, Skeleton]]:
    """Each left side on which the rule may fire, with its right side."""
    with followed():
        runs = [explore(partial(_step, language, rule, sort)) for sort in language.term_sorts]
        return [step for run in runs for _, step in run if step is not None]


def _step(language: Language, rule: Rule, sort: Sort) -> tuple[Skeleton, Skeleton] | None:
    firing = Firing(language, rule, lambda kind: True)  # the order compares those as multisets
    try:
        left, right = firing.left(sort), firing.right()
    except (Declined, Raised):
        return None
    names: dict[int, str] = {}
    return _skeleton(left, names, True), _skeleton(right, names, False)


def _skeleton(value: object, names: dict[int, str], is_left: bool) -> Skeleton:
    """`names` has a variable for each open part of the left side, by its identity."""
    match value := standins.resolved(value):
        case standins.Node(kind, fields):
            parts = () if is_leaf(kind) else fields.values()
            return Node(kind, tuple(_skeleton(part, names, is_left) for part in parts))
        case tuple():
            return Node(tuple, tuple(_skeleton(item, names, is_left) for item in value))
        case standins.Var():
            return Node(Symbol)
        case standins.Unknown() | Number() if is_left or id(value) in names:
            return names.setdefault(id(value), f"v{len(names)}")
        case standins.StandIn() | Number():
            raise Unmodelled("its right side substitutes, or computes data")
    return of_value(value)

"""Guards that compare normal forms, as the conditions of a first-order rewrite system do."""

from __future__ import annotations

from inspect import Parameter, Signature
from typing import NamedTuple, NoReturn

from .errors import RuleError
from .pattern import Pattern, pattern_of


class Comparison(NamedTuple):
    left: Pattern
    right: Pattern
    equal: bool


class Conditions:
    """A guard for `when=`. Join several with `&`; they are tested from left to right."""

    def __init__(self, *comparisons: Comparison) -> None:
        self.comparisons = comparisons
        self.sides = [side for left, right, _ in comparisons for side in (left, right)]

    @property
    def __signature__(self) -> Signature:
        names = {name: None for side in self.sides for name in side.names()}
        return Signature([Parameter(name, Parameter.KEYWORD_ONLY) for name in names])

    def __and__(self, other: Conditions) -> Conditions:
        return Conditions(*self.comparisons, *other.comparisons)

    def __call__(self, **wildcards: object) -> NoReturn:
        raise RuleError(
            f"the condition {self!r} compares normal forms, "
            "so it needs a set of first-order equations that runs innermost"
        )

    def __repr__(self) -> str:
        return " and ".join(f"{a!r} {'=' if eq else '<>'} {b!r}" for a, b, eq in self.comparisons)


def joins(left: object, right: object) -> Conditions:
    """The condition that two terms have the same normal form under the rule's own set."""
    return Conditions(Comparison(pattern_of(left), pattern_of(right), equal=True))


def differs(left: object, right: object) -> Conditions:
    """The condition that two terms have different normal forms under the rule's own set."""
    return Conditions(Comparison(pattern_of(left), pattern_of(right), equal=False))

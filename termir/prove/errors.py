"""The ways in which a proof can stop short."""

from __future__ import annotations

from termir.term import TermirError
from termir.testing.oracle import AnyCounterexample

TOO_MANY_CASES = "it has too many cases"


class Unmodelled(TermirError):
    """The prover has no meaning for something, so it can say nothing about it."""


class OutOfBudget(Unmodelled):
    """There are more cases than the prover takes on, or Z3 reached its limit."""


class Refuted(Exception):
    """The evaluator has confirmed that the rule is wrong."""

    def __init__(self, counterexample: AnyCounterexample) -> None:
        self.counterexample = counterexample

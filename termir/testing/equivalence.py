"""Comparing two programs by running both on random inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from termir.eval import EvalError
from termir.ir import Module, TupleType, Var, conflicts, erase
from termir.term import TermirError, free_vars

from .case import Case, Outcome, cannot_evaluate, many_runs, parameters
from .generate.arrays import Flavour
from .generate.dice import Dice
from .generate.inputs import ever_safer_inputs
from .generate.literals import numbers_in
from .oracle import Counterexample, disagreement
from .rounding import Rounding

_FINITE: tuple[Flavour, ...] = (
    *("benign", "near", "tiny", "large", "positive", "spread", "ties", "tiny", "large", "near"),
    *("negative", "whole", "uniform", "spread", "large"),
)
_ORDINARY = ("benign", "positive", "negative")
_STEPS = 10_000_000
_LARGE = 200
"""In operator calls."""


@many_runs()
def compare_by_running(
    left: Module,
    right: Module,
    *,
    runs: int | None = None,
    seed: int = 0,
    exact: bool = False,
    tolerance: float | None = None,
    entry: str = "main",
    before_run: Callable[[int, int], object] = lambda number, runs: None,
) -> Counterexample | None:
    """Inputs on which two programs differ, or None if `runs` tries found none.

    Unless `exact`, the inputs are finite, and each element may be off by its own rounding error,
    plus `tolerance` times its magnitude (or times 1, if that is more). If the two take the same
    names in another order, the inputs go by name. By default there are 90 runs, or 10 of a large
    program.
    """
    ours, theirs = parameters(left, entry), parameters(right, entry)
    order = _positions(ours, theirs)
    if order is None or conflicts(_vague([ours[i] for i in order]), _vague(theirs)):
        reason = f"one takes {_signature(ours)}, the other {_signature(theirs)}"
        return Counterexample("type", reason, Case(left, (), entry))
    is_large = len(Case(left, ()).operators()) > _LARGE
    runs = (10 if is_large else 90) if runs is None else runs
    rounding = replace(Rounding.between(left, right, tolerance or 0), steps=_STEPS)
    flavours: tuple[Flavour, ...] = ("benign", "hostile", "corners", *_FINITE) if exact else _FINITE
    dice, literals, tally = Dice(seed), numbers_in(*left.values(), *right.values()), _Tally()
    for number in range(runs):
        before_run(number + 1, runs)
        flavour = flavours[number % len(flavours)]
        for inputs in ever_safer_inputs(
            dice, left, entry, flavour, literals, bool(number and not is_large)
        ):
            case = Case(left, inputs, entry)
            if isinstance(expected := case.attempt(_STEPS), Outcome):
                break
        if isinstance(expected, EvalError):
            tally.failures.append(expected)
            continue
        other = Case(right, tuple(inputs[i] for i in order), entry)
        if isinstance(actual := other.attempt(_STEPS), EvalError):
            if cannot_evaluate(actual):
                raise TermirError(f"cannot tell: {actual}")
            reason = f"only the second fails: {actual}"
            return Counterexample("fails", reason, case, right, expected)
        found = disagreement(expected, actual)
        if found and not exact:
            excess, unstable = rounding.compare((case, other), expected, actual)
            found = (found[0], excess) if excess else None
            tally.add(unstable, flavour in _ORDINARY)
        if found:
            return Counterexample(*found, case, right, expected, actual)
    tally.require_verdict(runs, sum(flavours[n % len(flavours)] in _ORDINARY for n in range(runs)))
    return None


class _Tally:
    """The runs that could show nothing."""

    def __init__(self) -> None:
        self.failures: list[EvalError] = []
        self.unstable: dict[tuple[int, tuple[int, ...], bool], np.ndarray] = {}
        """For each element, how often it differed much and was excused."""

    def add(self, unstable: dict[int, np.ndarray], is_ordinary: bool) -> None:
        for number, elements in unstable.items():
            for only_ordinary in {False, is_ordinary}:
                key = number, elements.shape, only_ordinary
                self.unstable[key] = self.unstable.get(key, 0) + elements.astype(int)

    def require_verdict(self, runs: int, ordinary_runs: int) -> None:
        if len(self.failures) >= runs:
            cause = f": {self.failures[0]}" if self.failures else ""
            raise TermirError(f"the first program ran on no input{cause}")
        totals: dict[tuple[int, bool], int] = {}
        for (number, _, only_ordinary), counts in self.unstable.items():
            key = number, only_ordinary
            totals[key] = totals.get(key, 0) + int(counts.max(initial=0))
        for (_, only_ordinary), count in totals.items():
            if 2 * count > (ordinary_runs if only_ordinary else runs - len(self.failures)):
                raise TermirError(
                    "cannot tell: an element differs on most inputs, but rounding alone moves it "
                    "as far; compare with a larger tolerance, or exactly"
                )


def _positions(left: Sequence[Var], right: Sequence[Var]) -> list[int] | None:
    """For each parameter on the right, which input of the left it takes."""
    ours, theirs = ([param.name for param in params] for params in (left, right))
    if sorted(set(ours)) == sorted(theirs):
        return [ours.index(name) for name in theirs]
    return list(range(len(ours))) if len(ours) == len(theirs) else None


def _signature(params: Sequence[Var]) -> TupleType:
    return TupleType(tuple(param.ty for param in params))


def _vague(params: Sequence[Var]) -> TupleType:
    return erase(_signature(params), free_vars(_signature(params)))

"""Whether two programs differ by more than rounding, element by element."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from termir.ir import Module, const
from termir.ir.patterns import spells
from termir.ops.arrays import float_info

from .case import STEPS, Case, Outcome
from .compare import Tensors, Tolerance, aligned, difference, is_float, mismatches
from .perturb import Numbers, PerturbedProgram, Sample, is_short, unit_error, widened, widened_array

_REAL_PRECISION = 1e-9
"""Some meanings are no closer than this to their real functions, as softplus past its threshold."""
_MARGIN = 2
"""An element may be off by this many times what perturbation was seen to do to it."""


class Discrepancy(NamedTuple):
    reason: str | None
    """A difference that rounding does not explain, in words."""
    unstable: dict[int, np.ndarray]
    """By the number of a tensor, the elements that differ much, but that rounding moves as far."""


@dataclass
class Rounding:
    """The rounding errors of two programs."""

    first: PerturbedProgram
    second: PerturbedProgram
    bound: float = 0.0
    """How much further an element may be off, times its magnitude if that is above 1."""
    steps: int = STEPS
    precision: float = 0.0
    """A relative error that is never looked into."""

    @staticmethod
    def between(
        before: Module, after: Module, bound: float = 0.0, named: Collection[float] = ()
    ) -> Rounding:
        """Numbers that the rewrite made were rounded, and computed from those that it used up.

        A constant of the input is exact, unless it is the rounding of a `named` number.
        """
        old, new = Numbers.of(before), Numbers.of(after)
        used_up, made = old.without(new), new.without(old)
        first = old.without(new) if made.constants or made.attributes else Numbers({}, {})
        for constant, dtype in old.constants.items():
            if constant.data.size and any(_is_rounding(constant.data.flat[0], n) for n in named):
                first.constants[constant] = dtype
        second = made._replace(constants=new.constants) if used_up.constants else made
        return Rounding(PerturbedProgram(before, first), PerturbedProgram(after, second), bound)

    def over_the_reals(self) -> Rounding:
        """The same programs in float64, with their numbers as precise as they were."""

        def wide(program: PerturbedProgram) -> PerturbedProgram:
            held = program.rounded.constants.items()
            constants = {const(widened_array(c.data)): dtype for c, dtype in held}
            rounded = program.rounded._replace(constants=constants)
            return replace(program, module=widened(program.module), rounded=rounded)

        first, second = wide(self.first), wide(self.second)
        if not all(is_short(constant.data) for constant in self.first.rounded.constants):
            second.inexact = second.rounded.without(Numbers.of(first.module)).constants
        return replace(self, first=first, second=second, precision=_REAL_PRECISION)

    def overflows(self) -> bool:
        """Whether the rewrite made a constant that is out of its dtype's range."""
        sides = (self.first, self.second)
        old, new = ([np.isinf(c.data).any() for c in side.rounded.constants] for side in sides)
        return any(new) and bool(old) and not any(old)

    def compare(self, cases: tuple[Case, Case], expected: Outcome, actual: Outcome) -> Discrepancy:
        """`cases` are the two programs with the inputs on which they gave these outcomes."""
        pairs = _pairs(expected, actual)
        mismatch = next((pair for pair in pairs if isinstance(pair, str)), None)
        tensors = [] if mismatch else [pair for pair in pairs if isinstance(pair, Tensors)]
        excess = {n: self._excess(pair) for n, pair in enumerate(tensors)}
        excess = {n: amounts for n, amounts in excess.items() if (amounts > 0).any()}
        if not excess and mismatch is None:
            return Discrepancy(None, {})
        moves = [{n: np.zeros(amounts.shape) for n, amounts in excess.items()} for _ in cases]
        wrong: dict[int, np.ndarray] = {}
        for side, sample in self._samples(cases):
            _note_moves(moves[side], (expected, actual)[side], sample)
            wrong = {n: excess[n] > _MARGIN * (moves[0][n] + moves[1][n]) for n in excess}
            if mismatch and _changes_form((expected, actual)[side], sample):
                return Discrepancy(None, {-1: np.array(True)})
            if not mismatch and not any(elements.any() for elements in wrong.values()):
                return Discrepancy(None, {n: _is_large(tensors[n], excess[n]) for n in excess})
        reasons = (tensors[n].in_words(elements) for n, elements in wrong.items() if elements.any())
        return Discrepancy(mismatch or next(reasons), {})

    def _samples(self, cases: tuple[Case, Case]) -> Iterator[tuple[int, Sample]]:
        first = self.first.samples(cases[0], self.steps)
        second = self.second.samples(cases[1], 20 * self.steps)
        for sample in first:
            yield 0, sample
            yield 1, next(second)

    @np.errstate(all="ignore")
    def _excess(self, pair: Tensors) -> np.ndarray:
        """By how much each element is further off than it may be in any case."""
        _, expected, actual = pair
        distance = _distance(expected, actual)
        if not is_float(expected):
            return distance
        size = np.nan_to_num(np.abs(expected.astype(np.float64)), posinf=0)
        info = float_info(expected.dtype)
        underflow = 4 * float(info.tiny if expected.itemsize > 2 else info.smallest_subnormal)
        relative = max(unit_error(expected.dtype), self.precision)
        excess = distance - relative * size - self.bound * np.maximum(size, 1) - underflow
        return np.where(np.isfinite(expected), excess, 0) if self.first.partial else excess


def _is_rounding(element: np.generic, number: float) -> bool:
    return element.item() != number and spells(number, element)


def _pairs(expected: Outcome, actual: Outcome) -> list[Tensors | str]:
    effects = aligned(expected.effects, actual.effects, "the effects")
    return [*aligned(expected.value, actual.value, "the result"), *effects]


@np.errstate(all="ignore")
def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """It is infinite between a number and a NaN."""
    if not is_float(a):
        gap = np.abs(a.astype(complex) - b.astype(complex)) if a.dtype.kind != "O" else np.inf
        return np.where(mismatches(a, b), np.fmax(gap, 1), 0.0)
    x, y = a.astype(np.float64), b.astype(np.float64)
    gap = np.nan_to_num(np.abs(x - y), nan=np.inf, posinf=np.inf)
    return np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0.0, gap)


def _changes_form(outcome: Outcome, sample: Sample) -> bool:
    """Whether the perturbed run took another course, with other shapes or effects."""
    if sample.trusted < np.inf or sample.outcome is None:
        return False
    return any(isinstance(pair, str) for pair in _pairs(outcome, sample.outcome))


@np.errstate(all="ignore")
def _note_moves(moves: dict[int, np.ndarray], outcome: Outcome, sample: Sample) -> None:
    """Keep for each element the furthest that perturbation has moved it."""
    if sample.outcome is None:
        return
    pairs = _pairs(outcome, sample.outcome)
    for number, furthest in moves.items():
        pair = pairs[number] if number < len(pairs) else ""
        if isinstance(pair, Tensors) and pair.expected.shape == furthest.shape:
            distance = _distance(pair.expected, pair.actual)
            if sample.trusted < np.inf:
                distance = np.where(distance <= sample.trusted * _scale(pair), distance, 0)
            moves[number] = np.maximum(furthest, distance)


def _scale(pair: Tensors) -> np.ndarray:
    """The magnitude of each expected element, or 1 if that is more."""
    if not is_float(pair.expected):
        return np.ones(pair.expected.shape)
    return np.asarray(np.fmax(np.nan_to_num(np.abs(pair.expected.astype(float)), posinf=1), 1))


def _is_large(pair: Tensors, excess: np.ndarray) -> np.ndarray:
    share = unit_error(pair.expected.dtype) ** 0.5 if is_float(pair.expected) else 0
    return np.asarray(excess > share * _scale(pair))


def is_unstable(case: Case, tolerance: Tolerance) -> bool:
    """Whether rounding alone moves a program's result by more than the tolerance."""
    expected = case.attempt()
    samples = PerturbedProgram(case.module).samples(case)
    return any(difference(expected, sample.outcome, tolerance) for sample in samples)

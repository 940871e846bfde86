"""Comparing two programs by running both on random inputs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ContextDecorator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from termir.eval import EvalError
from termir.ir import Module, TupleType, conflicts, erase
from termir.term import TermirError, free_vars

from .case import Case, Outcome
from .compare import Tolerance
from .generate.arrays import FLAVOURS, Flavour
from .generate.dice import Dice
from .generate.inputs import draw_inputs
from .oracle import Counterexample, disagreement, is_unstable

_TAME: tuple[Flavour, ...] = ("benign", "tiny", "positive", "tiny", "whole")
_STEPS = 10_000_000
_LARGE = 200
"""In operator calls."""
_on_one_thread: ContextDecorator = threadpool_limits.wrap(limits=1)
"""On a busy machine BLAS's threads spin for each other, and take twenty times as long as one."""


@_on_one_thread
def compare_by_running(
    left: Module,
    right: Module,
    *,
    runs: int | None = None,
    seed: int = 0,
    exact: bool = False,
    tolerance: float | None = None,
    entry: str = "main",
    before_run: Callable[[int, int], Any] = lambda number, runs: None,
) -> Counterexample | None:
    """Inputs on which two programs differ, or None if `runs` tries found none.

    Unless `exact`, floats may differ by rounding, and the inputs are finite, though some are zero
    or tiny. If the two take the same names in another order, the inputs go by name. By
    default there are 30 runs, or 10 of a large program.
    """
    order = _positions(left[entry], right[entry])
    signatures = [[p.ty for p in getattr(m[entry], "params", ())] for m in (left, right)]
    ours, theirs = TupleType(tuple(signatures[0])), TupleType(tuple(signatures[1]))
    if order is None or conflicts(
        _vague(TupleType(tuple(ours.fields[i] for i in order))), _vague(theirs)
    ):
        return Counterexample(
            "type", f"one takes {ours}, the other {theirs}", Case(left, (), entry)
        )
    allowed = None if exact else Tolerance(tolerance, floor=0.0)
    flavours = (*_TAME, *FLAVOURS) if exact else _TAME
    if runs is None:
        runs = 30 if len(Case(left, ()).operators()) <= _LARGE else 10
    dice, failures, excused = Dice(seed), [], 0
    for number in range(runs):
        before_run(number + 1, runs)
        inputs = draw_inputs(dice, left, flavours[number % len(flavours)], entry=entry)
        for given in (inputs, tuple(map(_as_index, inputs))):
            case = Case(left, given, entry)
            expected = _attempt(case)
            if isinstance(expected, Outcome):
                break
        else:
            failures.append(expected)
            continue
        other = Case(right, tuple(given[i] for i in order), entry)
        actual = _attempt(other)
        if not isinstance(actual, Outcome):
            return Counterexample(
                "fails", f"only the second fails: {actual}", case, right, expected
            )
        found = disagreement(expected, actual, allowed)
        found = found or (
            disagreement(actual, expected, allowed) and disagreement(expected, actual, None)
        )
        # An attention mask is (1 - mask) * -3.4e38, which a nudged 1 would turn into noise.
        if found and not (allowed and is_unstable(case, allowed, keep_whole=True)):
            return Counterexample(*found, case, right, expected, actual)
        excused += bool(found)
    if excused and excused + len(failures) == runs:
        raise TermirError(
            "cannot tell: the results differ on every input, but rounding alone moves the first "
            "program's too; compare with a larger tolerance, or exactly"
        )
    if len(failures) >= runs:
        raise TermirError(
            f"the first program ran on no input{f': {failures[0]}' if failures else ''}"
        )
    return None


def _positions(left: Any, right: Any) -> list[int] | None:
    """For each parameter on the right, which input of the left it takes."""
    ours, theirs = ([param.name for param in getattr(f, "params", ())] for f in (left, right))
    if sorted(set(ours)) == sorted(theirs):
        return [ours.index(name) for name in theirs]
    return list(range(len(ours))) if len(ours) == len(theirs) else None


def _vague(ty: TupleType) -> TupleType:
    return erase(ty, free_vars(ty))


def _as_index(value: Any) -> Any:
    """Integers are often indices or masks, for which 0 and 1 are the safest values."""
    is_integer = isinstance(value, np.ndarray) and value.dtype.kind in "iu"
    return np.asarray(value % 2) if is_integer else value


def _attempt(case: Case) -> Outcome | EvalError:
    try:
        return case.run(steps=_STEPS)
    except EvalError as error:
        return error

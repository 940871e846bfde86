"""Whether a transformation kept what every pass must keep, on one case."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from termir import ops
from termir.analysis import var_to_value
from termir.eval import EvalError
from termir.ir import (
    Call,
    Constant,
    ExternFunc,
    Function,
    FuncType,
    Module,
    SizeVar,
    TensorType,
    UnsupportedError,
    check,
    conflicts,
    const,
    dtypes,
    is_subtype,
)
from termir.passes import TypeChangeError
from termir.term import TermirError, brief, find_all, substitute, transform

from .case import STEPS, Case, Outcome, shown
from .compare import Tolerance, difference
from .generate.arrays import float_info
from .reduce import reduce_case

Kind = Literal[
    "raises", "ill-formed", "type", "contract", "fails", "value", "effects", "crash", "hang"
]
SHRINK_TESTS = 600
_MAX_NUDGED = 4096
"""Nudging a model's large weights would take far longer than running it."""


class Counterexample(NamedTuple):
    kind: Kind
    reason: str
    case: Case
    after: Module | None = None
    expected: Outcome | None = None
    actual: Outcome | None = None

    def __str__(self) -> str:
        parts = {
            "program and inputs": self.case,
            "rewritten to": None if self.after is None else shown(self.after),
            "result before": self.expected,
            "result after": self.actual,
        }
        blocks = [
            f"{title}:\n{_indented(part)}" for title, part in parts.items() if part is not None
        ]
        return "\n".join([self.reason, *blocks])


def _indented(part: object) -> str:
    return "\n".join(f"    {line}".rstrip() for line in str(part).rstrip().splitlines())


@dataclass(frozen=True)
class Oracle:
    transform: Callable[[Module], Module]
    tolerance: Tolerance | None = None
    contract: Callable[[Any], bool] | None = None

    def __call__(self, case: Case) -> Counterexample | None:
        after = self.transformed(case)
        return after if isinstance(after, Counterexample) else self.compared(case, after)

    def transformed(self, case: Case) -> Module | Counterexample:
        """The output if it is fit to run. A pass may refuse what is unsupported or cannot run."""
        before = case.module
        try:
            after = self.transform(before)
        except Exception as error:
            if isinstance(error, UnsupportedError) or (
                getattr(error, "blames_input", False) and outcome_of(case) is None
            ):
                return before
            name = "" if isinstance(error, TermirError) else f"{type(error).__name__}: "
            kind: Kind = "type" if _changes_type(error.__cause__, case) else "raises"
            return Counterexample(kind, f"it raised an error: {name}{error}", case)
        if not isinstance(after, Module):
            return Counterexample("raises", f"it returned {brief(after)}, not a module", case)
        if after is not before:
            try:
                check(after)
                ty = after[case.entry].ty
            except TermirError as error:
                reason = f"the output is ill formed: {error}"
                return Counterexample("ill-formed", reason, case, after)
            if not is_subtype(ty, wanted := before[case.entry].ty):
                reason = f"the type of @{case.entry} changed from {wanted} to {ty}"
                return Counterexample("type", reason, case, after)
        if self.contract is not None and not self.contract(after):
            return Counterexample("contract", "the output breaks the contract", case, after)
        return after

    def compared(self, case: Case, after: Module) -> Counterexample | None:
        """Nothing is promised for inputs on which the original fails."""
        expected = None if after is case.module else outcome_of(case)
        if expected is None:
            return None
        try:
            actual = case.run(after, 20 * STEPS)
        except EvalError as error:
            return Counterexample("fails", f"the output fails: {error}", case, after, expected)
        found = disagreement(expected, actual, self.tolerance)
        if found is None:
            return None
        if self.tolerance is not None and (is_unstable(case, self.tolerance) or _hides_nan(case)):
            return None
        return Counterexample(*found, case, after, expected, actual)

    def shrunk(self, found: Counterexample) -> Counterexample:
        """The smallest counterexample of the same kind that reduction leads to."""
        best = [found]

        def still_fails(case: Case) -> bool:
            smaller = self(case)
            if smaller is not None and smaller.kind == found.kind:
                best.append(smaller)
            return best[-1] is smaller

        reduce_case(found.case, still_fails, SHRINK_TESTS)
        return best[-1]


def _changes_type(error: BaseException | None, case: Case) -> bool:
    """Whether a rule gave a type that differs on these inputs, and not only in its symbols."""
    if not isinstance(error, TypeChangeError):
        return False
    sizes = {
        size: number
        for param, value in zip(getattr(case.module[case.entry], "params", ()), case.inputs)
        for size, number in zip(getattr(param.ty, "shape", None) or (), getattr(value, "shape", ()))
        if type(size) is SizeVar
    }
    return conflicts(substitute(error.before, sizes), substitute(error.after, sizes))


def disagreement(
    expected: Outcome, actual: Outcome, tolerance: Tolerance | None
) -> tuple[Kind, str] | None:
    if found := difference(expected.value, actual.value, tolerance):
        return "value", found
    counts = len(expected.effects), len(actual.effects)
    if counts[0] != counts[1]:
        return "effects", "there should be {} effects, but there are {}".format(*counts)
    for number, (a, b) in enumerate(zip(expected.effects, actual.effects), 1):
        if found := difference(a, b, tolerance, f"effect {number}"):
            return "effects", found
    return None


def outcome_of(case: Case) -> Outcome | None:
    """None if the program fails or runs too long."""
    try:
        return case.run()
    except EvalError:
        return None


def is_unstable(case: Case, tolerance: Tolerance, keep_whole: bool = False) -> bool:
    """Whether rounding alone could explain a difference, since it moves the program's own result.

    Cancellation, division by next to nothing and `floor` at a tie all magnify the last bit.
    With `keep_whole`, constants that are whole numbers are taken to be exact.
    """
    expected = outcome_of(case)
    plain = Tolerance(tolerance.relative, tolerance.floor)
    nearby = _neighbours(case, tolerance.floor, keep_whole)
    return any(difference(expected, outcome_of(near), plain) for near in nearby)


def _hides_nan(case: Case) -> bool:
    """Whether a NaN, which is no real number, is cast or compared, so that no result shows it."""
    seen = []

    def probe(value: Any) -> Any:
        seen.append(bool(np.any(value != value)))
        return value

    def is_float(term: Any) -> bool:
        return dtypes.is_float(getattr(term.ty, "dtype", None))

    def probed(term: Any) -> Any:
        if type(term) is not Call or type(term.ty) is not TensorType or is_float(term):
            return term
        args = [
            ExternFunc("probe", FuncType((arg.ty,), arg.ty))(arg) if is_float(arg) else arg
            for arg in term.args
        ]
        return term.replace(args=tuple(args))

    functions = {name: transform(f, probed) for name, f in case.module.functions()}
    case.run(case.module.updated(functions), 20 * STEPS, probe=probe)
    return any(seen)


def _loose_constants(function: Function, keep_whole: bool) -> list[Constant]:
    """Those that may be nudged. Not an exponent: with 2.0000002, a negative base gives NaN."""
    values = var_to_value(function)
    parts: list[Any] = [call.args[1] for call in find_all(function, Call) if call.op is ops.power]
    exponents = set()
    while parts:
        if (part := parts.pop()) not in exponents:
            exponents.add(part)
            parts += [values[part]] if part in values else part.children()
    small = [c for c in find_all(function, Constant) if c.data.size <= _MAX_NUDGED]
    floats = [c for c in small if dtypes.is_float(c.ty.dtype) and c not in exponents]
    return [c for c in floats if not (keep_whole and np.array_equal(c.data, np.rint(c.data)))]


def _neighbours(case: Case, floor: float, keep_whole: bool) -> Iterator[Case]:
    """The case with its float inputs and constants off by a few units in the last place."""
    rng = np.random.default_rng(0)

    def nudged(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(nudged, value))
        if not isinstance(value, np.ndarray) or not dtypes.is_float(value.dtype.name):
            return value
        unit = float(float_info(value.dtype).eps) * rng.choice((-4, -2, 2, 4), value.shape)
        with np.errstate(all="ignore"):
            near = np.asarray(value + unit * np.where(value == 0, floor, value)).astype(value.dtype)
            return np.where(np.isfinite(near), near, value)

    loose = {name: _loose_constants(f, keep_whole) for name, f in case.module.functions()}
    for _ in range(12):
        functions = {}
        for name, function in case.module.functions():
            swaps = {c: const(nudged(c.data)) for c in loose[name]}
            functions[name] = transform(function, lambda term: term, swaps)
        yield Case(case.module.updated(functions), nudged(case.inputs), case.entry)

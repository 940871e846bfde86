"""Monte Carlo arithmetic: a program runs with random rounding errors, to see what they can do.

Every float that an operator computes is moved by a few units in its last place. How far an element
of the result then moves bounds its rounding error, through cancellation and thresholds too.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import log
from typing import NamedTuple

import numpy as np

from termir.ir import (
    Attrs,
    Call,
    Constant,
    Expr,
    ExternFunc,
    FuncType,
    Module,
    OpKind,
    PrimValue,
    TensorType,
    Tuple,
    TupleType,
    Type,
    const,
    dtypes,
)
from termir.ops.arrays import float_info
from termir.passes import Translation
from termir.term import Task, TermirError, postorder

from .case import STEPS, Case, Outcome, map_tensors, tensors_in
from .compare import is_float
from .edits import with_dtypes

PAIRS = 8
"""How many pairs of runs it takes to conclude that rounding does not move an element."""
_MAX_CONSTANT = 1 << 16
"""A model's large weights are left alone: what they are multiplied by is perturbed."""


@cache
def unit_error(dtype: np.dtype) -> float:
    """The relative error that one operator may make. Long sums are what make it large."""
    units = 2 if dtype.itemsize < 4 else 32 if dtype.itemsize == 4 else 256
    return units * float(float_info(dtype).eps)


def is_short(array: np.ndarray) -> bool:
    """Whether every element has few significant bits, and so is unlikely to have been rounded."""
    scale = 2.0 ** (float_info(array.dtype).nmant // 3 + 1)
    for part in (array.flat[:16], array) if array.size > 256 else (array,):
        digits = np.frexp(part.astype(np.float64))[0] * scale
        if ((digits != np.rint(digits)) & np.isfinite(digits)).any():
            return False
    return True


def widened(module: Module) -> Module:
    """The program with float64 in place of every float dtype."""
    return with_dtypes(module, lambda dtype: "float64" if dtypes.is_float(dtype) else dtype)


def widened_array(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float64) if is_float(array) else array


class Numbers(NamedTuple):
    """The floats that are written in a program, each with the dtype that it is held in."""

    constants: dict[Constant, np.dtype]
    attributes: dict[float, np.dtype]

    @staticmethod
    def of(module: Module) -> Numbers:
        found = Numbers({}, {})
        for term in postorder(*module.values()):
            if isinstance(term, Constant) and is_float(term.data):
                found.constants[term] = term.data.dtype
            elif isinstance(term, Call):
                held = [arg.ty.dtype for arg in term.args if isinstance(arg.ty, TensorType)]
                dtype = next((name for name in held if name and dtypes.is_float(name)), "float32")
                values = [arg.value for arg in term.args if isinstance(arg, PrimValue)]
                values += term.attrs.mapping.values()
                for value in values:
                    if isinstance(value, float):
                        found.attributes[value] = dtypes.to_numpy(dtype)
        return found

    def without(self, other: Numbers) -> Numbers:
        return Numbers(
            {c: dtype for c, dtype in self.constants.items() if c not in other.constants},
            {a: dtype for a, dtype in self.attributes.items() if a not in other.attributes},
        )


class Sample(NamedTuple):
    outcome: Outcome | None
    """None if the perturbed program failed."""
    trusted: float
    """A relative change of more than this is no evidence of rounding error."""


@dataclass
class PerturbedProgram:
    module: Module
    rounded: Numbers = field(default_factory=lambda: Numbers({}, {}))
    """The numbers in it that may have been rounded, to the dtype given with each."""
    inexact: Collection[Constant] = ()
    """Those of them that are not to be taken as exact even if they are short."""
    partial: bool = False
    """Whether a NaN or infinity that it computes stands for "undefined", and so for any value."""
    least_error: float = 0.0

    def samples(self, case: Case, steps: int = STEPS) -> Iterator[Sample]:
        """Runs in pairs with opposite errors, so that a tie is broken both ways."""
        for number in range(2 * PAIRS + 4):
            pair, sign = number // 2, (-1) ** number
            noise = _Noise(self, np.random.default_rng(pair), sign, everywhere=pair in (2, 5))
            noise.by_value = pair % 2 == 1
            noise.observe(tensors_in(case.inputs))
            outcome = case._replace(module=self._probed[sign]).attempt(
                20 * steps, perturb=noise.result, perturb_constant=noise.constant
            )
            trusted = noise.largest_error**0.5 if noise.everywhere else np.inf
            yield Sample(outcome if isinstance(outcome, Outcome) else None, trusted)

    @cached_property
    def _probed(self) -> Mapping[int, Module]:
        def with_sign(sign: int) -> Module:
            try:
                return self._with_probes(sign, in_constants=True)
            except TermirError:  # some type depends on the value of a constant
                return self._with_probes(0, in_constants=False)

        up = with_sign(1)
        return {1: up, -1: with_sign(-1) if self.rounded.attributes else up}

    def _with_probes(self, sign: int, in_constants: bool) -> Module:
        """The program that passes each float through `_Noise`."""
        translate = Translation()

        def may_probe(term: Expr) -> bool:
            if isinstance(term, Constant) and not (
                in_constants and term.data.size <= _MAX_CONSTANT
            ):
                return False
            return not term.effect and not isinstance(term, Tuple) and _may_hold_floats(term.ty)

        def probed(term: Expr, *operands: Expr) -> Expr:
            return ExternFunc("perturb", FuncType(None, term.ty))(term, *operands)

        def moved(value: object) -> object:
            dtype = self.rounded.attributes.get(value) if isinstance(value, float) else None
            if not isinstance(value, float) or dtype is None or is_short(np.asarray(value)):
                return value
            return value * (1 + sign * unit_error(dtype))

        @translate.register(PrimValue)
        def _(number: PrimValue) -> Expr:
            return number.replace(value=moved(number.value))

        @translate.register(Constant)
        def _(constant: Constant) -> Expr:
            dtype = self.rounded.constants.get(constant)
            is_wider = dtype != constant.data.dtype
            if dtype is None or not (may_probe(constant) or (in_constants and is_wider)):
                return constant
            is_exact = constant not in self.inexact and is_short(constant.data.astype(dtype))
            probe = ExternFunc("perturb_constant", FuncType(None, constant.ty))
            return probe(constant, const(np.zeros((), dtype)), const(is_exact))

        @translate.register(Call)
        def _(call: Call) -> Task[Expr]:
            args = tuple((yield call.args))
            if not _may_hold_floats(call.ty):  # a threshold is where it is written
                args = tuple([a if isinstance(a, Constant) else b for a, b in zip(call.args, args)])
            elif call.op.kind >= OpKind.REDUCTION:  # the terms of its sums may cancel
                args = tuple([probed(arg) if may_probe(arg) else arg for arg in args])
            attrs = Attrs.of({name: moved(value) for name, value in call.attrs.items()})
            result = Call(call.op, args, attrs, tuple((yield call.ty_args)))
            only_moves = call.op.kind is OpKind.INJECTIVE
            return result if only_moves or not may_probe(result) else probed(result, *args)

        return translate.module(self.module)


def _may_hold_floats(ty: Type) -> bool:
    parts = ty.fields if isinstance(ty, TupleType) else (ty,)
    return any(isinstance(p, TensorType) and dtypes.is_float(p.dtype or "float") for p in parts)


@dataclass
class _Noise:
    """The errors of one run.

    Short numbers are taken to be exact, so that `round(2.5)` and the mask in `(1 - m) * -1e38` stay
    what they are. That overlooks results such as `tanh(30) = 1`, so some runs perturb `everywhere`.
    """

    program: PerturbedProgram
    rng: np.random.Generator
    sign: int
    everywhere: bool
    largest_error: float = 0.0
    is_extreme: bool = False
    """Whether a number has come up that may lead to overflow or underflow."""
    by_value: bool = False
    """Whether equal numbers in a constant get one error, which a long sum does not average out."""

    def observe(self, arrays: Iterable[np.ndarray]) -> None:
        for array in filter(is_float, () if self.is_extreme else arrays):
            (least, most), info = _magnitudes(array), float_info(array.dtype)
            limit = min(0.9 * log(float(info.max)), 100)
            self.is_extreme |= most > limit or least < float(info.tiny) ** 0.5

    def constant(self, data: np.ndarray, like: np.ndarray, is_exact: np.ndarray) -> np.ndarray:
        """`like` has the dtype that it was rounded to, where it may have been subnormal."""
        if self.by_value and 1 < data.size <= _MAX_CONSTANT:
            _, first, places = np.unique(data.astype(float), return_index=True, return_inverse=True)
            return self._rounded(data.flat[first], like, is_exact)[places].reshape(data.shape)
        return self._rounded(data, like, is_exact)

    def _rounded(self, data: np.ndarray, like: np.ndarray, is_exact: np.ndarray) -> np.ndarray:
        moved = self._moved(data, unit_error(like.dtype), bool(is_exact))
        spacing = 0 if is_exact else float(float_info(like.dtype).smallest_subnormal)
        return np.asarray(moved + spacing * self._uniform(data).astype(np.float64), data.dtype)

    def result(self, value: object, *operands: object) -> object:
        floats = [array for array in tensors_in(operands) if is_float(array)]
        return map_tensors([value], lambda array: self.perturbed(array, floats))[0]

    def perturbed(self, array: np.ndarray, operands: Sequence[np.ndarray] = ()) -> np.ndarray:
        if not is_float(array) or not array.size:
            return array
        finite = np.isfinite(array)
        if not finite.all() and operands and _all_finite(operands):
            self.observe(operands)
            if self.program.partial or self.is_extreme:
                anything = self._uniform(array) * 10 ** (3 * self.rng.random(array.shape))
                return np.where(finite, self.perturbed(array), anything.astype(array.dtype))
        is_exact = is_short(array) and not _absorbs(array, operands)
        return self._moved(array, unit_error(array.dtype), is_exact)

    def _moved(self, array: np.ndarray, error: float, is_exact: bool) -> np.ndarray:
        info = float_info(array.dtype)
        wide = array if array.dtype.itemsize >= 4 else array.astype(np.float32)
        underflows = self.is_extreme
        self.observe([array])
        error = max(error, self.program.least_error)
        self.largest_error = max(self.largest_error, error)
        if is_exact and not self.everywhere and not underflows:
            return array
        units = self._uniform(wide)
        moved = wide if is_exact and not self.everywhere else wide + wide * (error * units)
        if underflows:
            moved = moved + 4 * float(info.smallest_subnormal) * units.astype(wide.dtype)
        moved = np.asarray(moved).astype(array.dtype)
        return np.where(np.isfinite(moved), moved, array)

    def _uniform(self, like: np.ndarray) -> np.ndarray:
        return np.asarray(self.sign * (2 * self.rng.random(like.shape, np.float32) - 1))


def _all_finite(arrays: Collection[np.ndarray]) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def _magnitudes(array: np.ndarray) -> tuple[float, float]:
    """The least and the greatest, but for zero and what is not finite."""
    sizes = np.abs(array if array.dtype.itemsize >= 4 else array.astype(np.float32))
    counted = (sizes > 0) & (sizes < np.inf)
    least = np.min(sizes, where=counted, initial=np.inf)
    return float(least), float(np.max(sizes, where=counted, initial=0))


def _absorbs(result: np.ndarray, operands: Sequence[np.ndarray]) -> bool:
    """Whether an operand is too small to leave a trace, as in `1 + 1e-20`."""
    threshold = 4 * float(float_info(result.dtype).eps) * _magnitudes(result)[1]
    return any(_magnitudes(operand)[0] < threshold for operand in operands)

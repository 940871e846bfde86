"""Floats in Z3: IEEE 754 for exact rules, and the reals for those that say they are not."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from itertools import permutations

import numpy as np
import z3

from termir import ops
from termir.ir import Op, dtypes

from ...errors import Unmodelled
from ..elements import Literal
from .numbers import FORMATS, MAX_POWER, SMALL_FLOATS, Integers, Numbers, Theories


def _ordered(a: z3.ExprRef, b: z3.ExprRef) -> tuple[z3.ExprRef, z3.ExprRef]:
    """The operands of a commutative operation, in an order that their structure decides."""
    return (a, b) if a.hash() <= b.hash() else (b, a)


class _Fractional(Numbers):
    divide: Callable[..., z3.ExprRef]
    floor: Callable[..., z3.ExprRef]
    sqrt: Callable[..., z3.ExprRef]

    def floor_divide(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self.floor(self.divide(a, b))

    def floor_mod(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self.subtract(a, self.multiply(self.floor_divide(a, b), b))

    def mod(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self.function("mod", a, b)

    def exp(self, a: z3.ExprRef) -> z3.ExprRef:
        return self.function("exp", a)

    def log(self, a: z3.ExprRef) -> z3.ExprRef:
        return self.function("log", a)

    def rsqrt(self, a: z3.ExprRef) -> z3.ExprRef:
        return self.divide(self.literal(1), self.sqrt(a))

    def sigmoid(self, a: z3.ExprRef) -> z3.ExprRef:
        one = self.literal(1)
        return self.divide(one, self.add(one, self.exp(self.negative(a))))


class Floats(_Fractional):
    """Z3 has one NaN and two zeros, so its `==` compares bits with all NaNs equal.

    Signs are moved out of products and quotients, and commutative operands are sorted, since Z3
    cannot see through a 53-bit multiplier. `lemmas.py` states what that relies on.
    """

    def __init__(self, world: Theories, dtype: str) -> None:
        super().__init__(world, dtype)
        self.held = dtype if dtype in FORMATS else "float32"
        self.sort = z3.FPSort(*FORMATS[self.held])

    def literal(self, number: float) -> z3.ExprRef:
        array = np.asarray(number).astype(dtypes.to_numpy(self.dtype))
        array = array.astype(dtypes.to_numpy(self.held))
        bits = z3.BitVecVal(int(array.view(f"u{array.itemsize}")), array.itemsize * 8)
        return z3.simplify(z3.fpBVToFP(bits, self.sort))

    def value(self, found: z3.ExprRef) -> float:
        if found.isNaN():
            return np.nan
        kind = dtypes.to_numpy(self.held)
        bits = np.array(z3.simplify(z3.fpToIEEEBV(found)).as_long(), f"u{kind.itemsize}")
        return float(bits.view(kind))

    def equal(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return z3.fpEQ(a, b)

    def add(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return z3.fpAdd(z3.RNE(), *_ordered(a, b))

    def negative(self, a: z3.ExprRef) -> z3.ExprRef:
        if z3.is_app_of(a, z3.Z3_OP_FPA_NEG):
            return a.arg(0)
        return z3.simplify(-a) if z3.is_fp_value(a) else -a

    def _magnitudes(self, *operands: z3.ExprRef) -> tuple[bool, list[z3.ExprRef]]:
        """Whether an odd number of the operands are negations, and each without its sign."""
        negated = [
            z3.is_app_of(x, z3.Z3_OP_FPA_NEG) or (z3.is_fp_value(x) and x.isNegative())
            for x in operands
        ]
        return sum(negated) % 2 == 1, [
            self.negative(x) if n else x for x, n in zip(operands, negated)
        ]

    def multiply(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        negated, (a, b) = self._magnitudes(a, b)
        product = z3.fpMul(z3.RNE(), *_ordered(a, b))
        return -product if negated else product

    def square(self, a: z3.ExprRef) -> z3.ExprRef:
        _, (a,) = self._magnitudes(a)
        a = a.arg(0) if z3.is_app_of(a, z3.Z3_OP_FPA_ABS) else a
        return self.multiply(a, a)

    def divide(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        negated, (a, b) = self._magnitudes(a, b)
        if z3.is_fp_value(b) and self._has_exact_reciprocal(divisor := float(self.value(b))):
            quotient = self.multiply(a, self.literal(1 / divisor))
        else:
            quotient = z3.fpDiv(z3.RNE(), a, b)
        return -quotient if negated else quotient

    def _has_exact_reciprocal(self, number: float) -> bool:
        fraction, exponent = np.frexp(number)
        return bool(fraction == 0.5 and abs(exponent - 1) < 2 ** (self.sort.ebits() - 1) - 1)

    def power(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a if b.eq(self.literal(1)) else self.function("power", a, b)

    def sqrt(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.fpSqrt(z3.RNE(), a)

    def abs(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.fpAbs(a)

    def sign(self, a: z3.ExprRef) -> z3.ExprRef:
        kept = z3.Or(z3.fpIsNaN(a), z3.And(self.dtype == "bfloat16", z3.fpIsZero(a)))
        return z3.If(kept, a, super().sign(a))

    def exceeds(self, a: z3.ExprRef, b: z3.ExprRef, largest: bool) -> z3.ExprRef:
        """Unlike in Z3's `fpMax`, a NaN wins, and -0.0 is less than 0.0."""
        low, high = (b, a) if largest else (a, b)
        return z3.Or(z3.fpIsNaN(a), low < high, z3.And(low <= high, z3.fpIsNegative(low)))

    def floor(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.fpRoundToIntegral(z3.RTN(), a)

    def ceil(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.fpRoundToIntegral(z3.RTP(), a)

    def round(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.fpRoundToIntegral(z3.RNE(), a)

    def trunc(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.fpRoundToIntegral(z3.RTZ(), a)

    def isnan(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.fpIsNaN(a)

    def isinf(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.fpIsInf(a)

    def converted(self, a: z3.ExprRef, to: Numbers) -> z3.ExprRef:
        if to.dtype in SMALL_FLOATS:
            return self.function(f"to.{to.dtype}", a, sort=to.sort)
        if (self.dtype, to.dtype) == ("float64", "bfloat16"):
            single = self.astype(a, "float32")
            return self.to_bfloat16(a, z3.fpFPToFP(z3.RNE(), single, self.sort) == a, single)
        if type(to) is Floats:
            return z3.fpFPToFP(z3.RNE(), a, to.sort)
        # Out of range, C leaves the result open, and so does Z3.
        return (z3.fpToUBV if to.dtype.startswith("u") else z3.fpToSBV)(z3.RTZ(), a, to.sort)


class SmallFloats(Floats):
    """Floats of 8 bits, held in float32 as the evaluator computes them. Of rounding to them nothing
    is known, so what Z3 proves is true, but what it refutes may be true too."""

    def input(self, name: str) -> z3.ExprRef:
        return self.function("rounded", super().input(name))

    def narrowed(self, result: z3.ExprRef, op: Op, args: list[z3.ExprRef]) -> z3.ExprRef:
        is_an_operand = op in (ops.where, ops.maximum, ops.minimum)
        return result if is_an_operand else self.function("rounded", result)

    def power(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self.function("power", a, b)

    def floor_divide(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self.function("floor_divide", a, b)

    def floor_mod(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self.function("floor_mod", a, b)

    def rsqrt(self, a: z3.ExprRef) -> z3.ExprRef:
        return self.function("rsqrt", a)

    def sigmoid(self, a: z3.ExprRef) -> z3.ExprRef:
        return self.function("sigmoid", a)

    def sign(self, a: z3.ExprRef) -> z3.ExprRef:
        return self.function("sign", a)


class Reals(_Fractional):
    """Floats without rounding, infinities, NaNs or signed zeros."""

    def __init__(self, world: Theories, dtype: str) -> None:
        super().__init__(world, dtype)
        self.sort = z3.RealSort()

    def function(self, name: str, *args: z3.ExprRef, sort: z3.SortRef | None = None) -> z3.ExprRef:
        if self.dtype == "float64":
            return super().function(name, *args, sort=sort)
        return self.world["float64"].function(name, *args, sort=sort)

    def literal(self, number: float) -> z3.ExprRef:
        if not np.isfinite(number := float(number)):
            raise Unmodelled(f"{number} is not a real number")
        return z3.RealVal(str(Fraction(repr(number))))

    def written(self, literal: Literal) -> z3.ExprRef:
        """An infinity is some real number, of which nothing is known."""
        is_finite = np.isfinite(float(literal.number))
        return z3.RealVal(str(Fraction(literal.text))) if is_finite else self.function(literal.text)

    def value(self, found: z3.ExprRef) -> float:
        return float((found.approx(20) if z3.is_algebraic_value(found) else found).as_fraction())

    def divide(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        """A common factor is cancelled here, which keeps the question linear."""
        self.world.needs.append(b != 0)
        for factor, other in permutations(a.children(), 2) if z3.is_mul(a) else ():
            if a.num_args() == 2 and factor.eq(b):
                return z3.If(b != 0, other, self.function("over zero", a))
        return a / b

    def mod(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        """Z3 cannot multiply by an unknown `b` here, and is then told the laws instead."""
        if z3.is_rational_value(b):
            return a - self.trunc(self.divide(a, b)) * b
        result, size = self.function("mod", a, b), self.abs(b)
        self.world.needs.append(b != 0)
        laws = [self.abs(result) < size, z3.If(a < 0, result <= 0, result >= 0)]
        laws.append(z3.Implies(self.abs(a) < size, result == a))
        laws.append(z3.Implies(a >= size, result == self.function("mod", a - size, b)))
        laws.append(z3.Implies(a <= -size, result == self.function("mod", a + size, b)))
        self.world.facts.append(z3.Implies(b != 0, z3.And(laws)))
        return result

    def sqrt(self, a: z3.ExprRef) -> z3.ExprRef:
        root = self.function("sqrt", a)
        self.world.needs.append(a >= 0)
        self.world.facts.append(z3.Implies(a >= 0, z3.And(root >= 0, root * root == a)))
        return root

    def exp(self, a: z3.ExprRef) -> z3.ExprRef:
        result, world = self.function("exp", a), self.world
        world.facts += [result > 0, self.function("log", result) == a, (a == 0) == (result == 1)]
        world.exponentials.append((a, result))
        return result

    def log(self, a: z3.ExprRef) -> z3.ExprRef:
        result = self.function("log", a)
        self.world.needs.append(a > 0)
        self.world.facts.append(z3.Implies(a > 0, self.exp(result) == a))
        return result

    def power(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        exponent = b.as_fraction() if z3.is_rational_value(b) else None
        if exponent is None or (2 * exponent).denominator != 1 or abs(exponent) > MAX_POWER:
            self.world.needs.append(a > 0)
            return self.function("power", a, b)
        base = a if exponent.denominator == 1 else self.sqrt(a)
        result = self.repeated_product(base, abs(exponent.numerator))
        return result if exponent >= 0 else self.divide(self.literal(1), result)

    def floor(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.ToReal(z3.ToInt(a))

    def ceil(self, a: z3.ExprRef) -> z3.ExprRef:
        return -self.floor(-a)

    def trunc(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.If(a < 0, self.ceil(a), self.floor(a))

    def round(self, a: z3.ExprRef) -> z3.ExprRef:
        up = z3.ToInt(a + 0.5)
        return z3.ToReal(z3.If(z3.And(z3.ToReal(up) == a + 0.5, up % 2 == 1), up - 1, up))

    def converted(self, a: z3.ExprRef, to: Numbers) -> z3.ExprRef:
        """Of the integers, only the narrow ones that hold quantised values are within reach."""
        if type(to) is Reals:
            return a
        result = self.function(f"to.{to.dtype}", a, sort=to.sort)
        if isinstance(to, Integers) and to.bits <= 8:
            least = -(2 ** (to.bits - 1)) if to.signed else 0
            fits = z3.And(least <= a, a <= least + 2**to.bits - 1)
            self.world.facts.append(z3.Implies(fits, to.converted(result, self) == self.trunc(a)))
        return result

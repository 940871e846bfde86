"""What the theories of all dtypes share, and those of booleans and integers.

Methods are named as the operators are, and mean what the evaluator does, which is not always
what Z3's function of that name does.
"""

from __future__ import annotations

from functools import reduce
from typing import Protocol

import z3

from termir.ir import Op, dtypes

from ..elements import Literal

FORMATS = {"float16": (5, 11), "bfloat16": (8, 8), "float32": (8, 24), "float64": (11, 53)}
FLOATS = tuple(FORMATS)
INTEGERS = tuple(d for d in dtypes.ORDINARY if dtypes.is_integer(d))
SMALL_FLOATS = tuple(d for d in dtypes.ORDINARY if dtypes.is_float(d) and d not in FLOATS)

MAX_POWER = 16


class Theories(Protocol):
    """What a theory knows of `World`."""

    exact: bool
    facts: list[z3.BoolRef]
    needs: list[z3.BoolRef]
    exponentials: list[tuple[z3.ExprRef, z3.ExprRef]]

    def __getitem__(self, dtype: str) -> Numbers: ...


class Numbers:
    """What all theories share. Each also has `literal`, `add`, `multiply`, `less` and so on."""

    sort: z3.SortRef

    def __init__(self, world: Theories, dtype: str) -> None:
        self.world, self.dtype = world, dtype
        self._rounded: dict[int, tuple[z3.ExprRef, z3.ExprRef]] = {}
        self._extrema: dict[tuple[bool, int], tuple[z3.ExprRef, list[z3.ExprRef]]] = {}

    def function(self, name: str, *args: z3.ExprRef, sort: z3.SortRef | None = None) -> z3.ExprRef:
        """A function of which nothing is known but that equal arguments give equal results."""
        sorts = [*(arg.sort() for arg in args), self.sort if sort is None else sort]
        return z3.Function(f"{name}.{self.dtype}", *sorts)(*args)

    def input(self, name: str) -> z3.ExprRef:
        return self.function(name)

    def written(self, literal: Literal) -> z3.ExprRef:
        return self.literal(literal.value(self.dtype).item())

    def narrowed(self, result: z3.ExprRef, op: Op, args: list[z3.ExprRef]) -> z3.ExprRef:
        """What an operator gives in this dtype, if the theory computes in a wider one."""
        return result

    def copy(self, a: z3.ExprRef) -> z3.ExprRef:
        return a

    def equal(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a == b

    def not_equal(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return z3.Not(self.equal(a, b))

    def less(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a < b

    def less_equal(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a <= b

    def greater(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self.less(b, a)

    def greater_equal(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self.less_equal(b, a)

    def literal(self, number: float) -> z3.ExprRef:
        return self.sort.cast(number)

    def value(self, found: z3.ExprRef) -> float:
        """The Python number that a value in a model stands for."""
        return bool(z3.is_true(found))

    def truth(self, a: z3.ExprRef) -> z3.ExprRef:
        return self.not_equal(a, self.literal(0))

    def of_truth(self, condition: z3.ExprRef) -> z3.ExprRef:
        return z3.If(condition, self.literal(1), self.literal(0))

    def add(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a + b

    def subtract(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self.add(a, self.negative(b))

    def multiply(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a * b

    def negative(self, a: z3.ExprRef) -> z3.ExprRef:
        return -a

    def square(self, a: z3.ExprRef) -> z3.ExprRef:
        return self.multiply(a, a)

    def abs(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.If(self.less(a, self.literal(0)), self.negative(a), a)

    def sign(self, a: z3.ExprRef) -> z3.ExprRef:
        zero, one = self.literal(0), self.literal(1)
        return z3.If(self.less(zero, a), one, z3.If(self.less(a, zero), self.negative(one), zero))

    def exceeds(self, a: z3.ExprRef, b: z3.ExprRef, largest: bool) -> z3.ExprRef:
        """Whether `a` is the one that `maximum`, or else `minimum`, gives."""
        return self.less(b, a) if largest else self.less(a, b)

    def _extremum(self, largest: bool, *operands: z3.ExprRef) -> z3.ExprRef:
        """Nested ones are flattened and sorted, which spares Z3 a proof of associativity."""
        known = self._extrema
        flat = [y for x in operands for y in known.get((largest, x.get_id()), (x, [x]))[1]]
        distinct = sorted({x.get_id(): x for x in flat}.values(), key=lambda x: x.hash())
        result = reduce(lambda a, b: z3.If(self.exceeds(a, b, largest), a, b), distinct)
        known[largest, result.get_id()] = result, distinct
        return result

    def maximum(self, *operands: z3.ExprRef) -> z3.ExprRef:
        return self._extremum(True, *operands)

    def minimum(self, *operands: z3.ExprRef) -> z3.ExprRef:
        return self._extremum(False, *operands)

    def isnan(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.BoolVal(False)

    isinf = isnan

    def isfinite(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.Not(z3.Or(self.isnan(a), self.isinf(a)))

    def astype(self, a: z3.ExprRef, dtype: str) -> z3.ExprRef:
        if dtype in (self.dtype, "bool"):
            return a if dtype == self.dtype else self.truth(a)
        return self.converted(a, self.world[dtype])

    def converted(self, a: z3.ExprRef, to: Numbers) -> z3.ExprRef:
        return to.of_truth(a)

    def to_bfloat16(self, a: z3.ExprRef, fits: z3.ExprRef, single: z3.ExprRef) -> z3.ExprRef:
        """ml_dtypes may round twice, by way of float32. So only what `fits` that is known."""
        sort = self.world["bfloat16"].sort
        # A variable for each operand, since a function would keep Z3 from its SAT solver.
        name = f"rounded{len(self._rounded)}.{self.dtype}"
        _, unknown = self._rounded.setdefault(a.get_id(), (a, z3.Const(name, sort)))
        return z3.If(fits, z3.fpFPToFP(z3.RNE(), single, sort), unknown)

    def repeated_product(self, a: z3.ExprRef, count: int) -> z3.ExprRef:
        result = self.literal(1)
        for _ in range(count):
            result = self.multiply(result, a)
        return result


class Booleans(Numbers):
    """As in the evaluator, arithmetic on them goes through int8: see `meanings.scalars`."""

    def __init__(self, world: Theories, dtype: str) -> None:
        super().__init__(world, dtype)
        self.sort = z3.BoolSort()

    def literal(self, number: float) -> z3.ExprRef:
        return z3.BoolVal(bool(number))

    def truth(self, a: z3.ExprRef) -> z3.ExprRef:
        return a

    def of_truth(self, condition: z3.ExprRef) -> z3.ExprRef:
        return condition

    def add(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return z3.Or(a, b)

    def multiply(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return z3.And(a, b)

    def less(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return z3.And(z3.Not(a), b)

    def bitwise_not(self, a: z3.ExprRef) -> z3.ExprRef:
        return z3.Not(a)


class Integers(Numbers):
    """They wrap, and a quotient or remainder by zero is 0."""

    def __init__(self, world: Theories, dtype: str) -> None:
        super().__init__(world, dtype)
        self.bits = int(dtype.rpartition("t")[2])
        self.signed = dtype.startswith("int")
        self.sort = z3.BitVecSort(self.bits)

    def literal(self, number: float) -> z3.ExprRef:
        return z3.BitVecVal(int(number), self.sort)

    def value(self, found: z3.ExprRef) -> float:
        return int(found.as_signed_long() if self.signed else found.as_long())

    def less(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a < b if self.signed else z3.ULT(a, b)

    def less_equal(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return z3.Not(self.less(b, a))

    def _unless_zero(self, divisor: z3.ExprRef, result: z3.ExprRef) -> z3.ExprRef:
        return z3.If(divisor == 0, self.literal(0), result)

    def divide(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self._unless_zero(b, a / b if self.signed else z3.UDiv(a, b))

    def mod(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self._unless_zero(b, z3.SRem(a, b) if self.signed else z3.URem(a, b))

    def floor_divide(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        if not self.signed:
            return self.divide(a, b)
        inexact = z3.And(self.mod(a, b) != 0, (a < 0) != (b < 0))
        return self.divide(a, b) - self.of_truth(inexact)

    def floor_mod(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return self._unless_zero(b, a % b) if self.signed else self.mod(a, b)

    def power(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        if z3.is_bv_value(b) and 0 <= b.as_long() <= MAX_POWER:
            return self.repeated_product(a, b.as_long())
        return self.function("power", a, b)

    floor = ceil = round = trunc = Numbers.copy

    def bitwise_not(self, a: z3.ExprRef) -> z3.ExprRef:
        return ~a

    def bitwise_and(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a & b

    def bitwise_or(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a | b

    def bitwise_xor(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a ^ b

    def left_shift(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a << b

    def right_shift(self, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
        return a >> b if self.signed else z3.LShR(a, b)

    def converted(self, a: z3.ExprRef, to: Numbers) -> z3.ExprRef:
        if to.dtype in FLOATS and not self.world.exact:
            return z3.ToReal(z3.BV2Int(a, self.signed))
        if to.dtype in SMALL_FLOATS:
            return self.function(f"to.{to.dtype}", a, sort=to.sort)
        if to.dtype == "bfloat16" and self.bits > 16:
            small = z3.Extract(23, 0, a)
            fits = (z3.SignExt if self.signed else z3.ZeroExt)(self.bits - 24, small) == a
            return self.to_bfloat16(a, fits, self.astype(a, "float32"))
        if to.dtype in FLOATS:
            return (z3.fpSignedToFP if self.signed else z3.fpUnsignedToFP)(z3.RNE(), a, to.sort)
        if (bits := to.sort.size()) <= self.bits:
            return z3.Extract(bits - 1, 0, a)
        return (z3.SignExt if self.signed else z3.ZeroExt)(bits - self.bits, a)

"""Python's integers and truth values, as Z3 terms on which Python's operators work.

Python's integers do not overflow, but a result is mostly wrapped into a word. So a number is a
recipe for its low bits, however many are wanted, and the low 32 bits of a product need only those
of its factors. Comparing or dividing needs all the bits, and `bounds` say how many those are.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache, reduce
from itertools import product
from typing import NoReturn

import z3

from termir.language import Boolean, Integer, Sort, Word

from ..errors import Unmodelled
from .branches import Raised, branch

Bounds = tuple[int, int]
_OnBits = Callable[[z3.BitVecRef, z3.BitVecRef], z3.BitVecRef]
_WIDEST = 1024
_SHIFTS = 8, 32, 64, 256
"""A count with no such bound shifts to a number of which only low bits can be had."""


def _infix(name: str, order: int = 1) -> Callable[[Number, object], Number]:
    return lambda a, b: _OPERATIONS[name](*(a, Number.of(b))[::order])


class Number:
    """`whole` is its term among Z3's integers, if it comes from a value of the sort `Integer`."""

    def __init__(
        self,
        low: Callable[[int], z3.BitVecRef],
        bounds: Bounds | None,
        whole: z3.ArithRef | None = None,
    ) -> None:
        self.low = cache(low)
        self.bounds = bounds if bounds and max(map(abs, bounds)) >> _WIDEST == 0 else None
        self.whole = whole

    @staticmethod
    def of(value: object) -> Number:
        if isinstance(value, Number):
            return value
        if not isinstance(value, int):
            raise Unmodelled(f"it computes with {value!r}, which is not an integer")
        number = int(value)
        return Number(lambda n: z3.BitVecVal(number, n), (number, number))

    @staticmethod
    def of_integer(whole: z3.ArithRef) -> Number:
        return Number(lambda n: z3.Int2BV(whole, n), None, whole)

    @staticmethod
    def of_truth(truth: z3.BoolRef) -> Number:
        return Number(lambda n: z3.If(truth, z3.BitVecVal(1, n), z3.BitVecVal(0, n)), (0, 1))

    @staticmethod
    def of_bits(bits: z3.BitVecRef, signed: bool) -> Number:
        size, extend = bits.size(), z3.SignExt if signed else z3.ZeroExt
        least = -(1 << size - 1) if signed else 0

        def low(n: int) -> z3.BitVecRef:
            return extend(n - size, bits) if n > size else z3.Extract(n - 1, 0, bits)

        return Number(lambda n: bits if n == size else low(n), (least, least + (1 << size) - 1))

    @property
    def constant(self) -> int | None:
        return self.bounds[0] if self.bounds and self.bounds[0] == self.bounds[1] else None

    def integer(self) -> z3.ArithRef:
        if self.whole is not None:
            return self.whole
        if self.constant is not None:
            return z3.IntVal(self.constant)
        if self.bounds == (0, 1):
            return z3.If(self.truth(), 1, 0)
        signed, (bits,) = _all_bits(self)
        return z3.BV2Int(bits, signed)

    def truth(self) -> z3.BoolRef:
        return self.whole != 0 if self.whole is not None else _all_bits(self)[1][0] != 0

    def __bool__(self) -> bool:
        return branch().decide(self.truth())

    def __index__(self) -> int:
        """Python needs the very value, so each that it may have is a branch."""
        for value in sorted(range(-4, 66), key=abs) if self.constant is None else [self.constant]:
            if self == value:
                return value
        raise Unmodelled("it needs the very value of a number that may have too many")

    def __hash__(self) -> NoReturn:
        raise Unmodelled("it hashes a number")

    __add__, __radd__ = _infix("+"), _infix("+", -1)
    __sub__, __rsub__ = _infix("-"), _infix("-", -1)
    __mul__, __rmul__ = _infix("*"), _infix("*", -1)
    __floordiv__, __rfloordiv__ = _infix("//"), _infix("//", -1)
    __mod__, __rmod__ = _infix("%"), _infix("%", -1)
    __pow__, __rpow__ = _infix("**"), _infix("**", -1)
    __lshift__, __rlshift__ = _infix("<<"), _infix("<<", -1)
    __rshift__, __rrshift__ = _infix(">>"), _infix(">>", -1)
    __and__ = __rand__ = _infix("&")
    __or__ = __ror__ = _infix("|")
    __xor__ = __rxor__ = _infix("^")
    __lt__, __le__, __gt__, __ge__ = _infix("<"), _infix("<="), _infix(">"), _infix(">=")
    __eq__, __ne__ = _infix("=="), _infix("!=")  # type: ignore[assignment]

    def __neg__(self) -> Number:
        return _subtract(Number.of(0), self)

    def __pos__(self) -> Number:
        return self

    def __invert__(self) -> Number:
        if self.whole is not None:
            return Number.of_integer(-self.whole - 1)
        return Number(lambda n: ~self.low(n), self.bounds and (~self.bounds[1], ~self.bounds[0]))

    def __abs__(self) -> Number:
        return -self if self < 0 else self

    def bit_length(self) -> Number:
        size = (bits := _all_bits(abs(self))[1][0]).size()
        length = z3.BitVecVal(0, width := size.bit_length())
        for place in range(size):
            length = z3.If(
                z3.Extract(place, place, bits) == 1, z3.BitVecVal(place + 1, width), length
            )
        return Number.of_bits(length, signed=False)

    def bit_count(self) -> Number:
        bits = _all_bits(abs(self))[1][0]
        ones = [Number.of_bits(z3.Extract(n, n, bits), signed=False) for n in range(bits.size())]
        return reduce(_add, ones)

    def __getattr__(self, name: str) -> NoReturn:
        raise Unmodelled(f"it uses `{name}` of a number")


def _width(bounds: Bounds, signed: bool) -> int:
    return max(1, *[(~n if n < 0 else n).bit_length() + signed for n in bounds])


def _known(bounds: Bounds | None) -> Bounds:
    if bounds is None:
        raise Unmodelled("it needs all the bits of a number that has no bound")
    return bounds


def _all_bits(*numbers: Number, spare: int = 0) -> tuple[bool, list[z3.BitVecRef]]:
    """Whether they are in two's complement, and the numbers at one width that holds them all."""
    bounds = [_known(number.bounds) for number in numbers]
    signed = any(least < 0 for least, _ in bounds)
    width = max(_width(each, signed) for each in bounds) + spare * signed
    return signed, [number.low(width) for number in numbers]


def _corners(operation: Callable[[int, int], int], a: Number, b: Number) -> Bounds | None:
    if a.bounds is None or b.bounds is None:
        return None
    results = [operation(x, y) for x, y in product(a.bounds, b.bounds)]
    return min(results), max(results)


def _are_whole(a: Number, b: Number) -> bool:
    return a.whole is not None or b.whole is not None


def _ring(operation: _OnBits) -> Callable[[Number, Number], Number]:
    def apply(a: Number, b: Number) -> Number:
        if _are_whole(a, b):
            return Number.of_integer(operation(a.integer(), b.integer()))
        return Number(lambda n: operation(a.low(n), b.low(n)), _corners(operation, a, b))

    return apply


_add, _subtract, _multiply = map(_ring, (operator.add, operator.sub, operator.mul))


def _bitwise(operation: _OnBits) -> Callable[[Number, Number], Number]:
    def apply(a: Number, b: Number) -> Number:
        bounds = None
        masks = [x.bounds[1] for x in (a, b) if x.bounds and x.bounds[0] >= 0]
        if masks and operation is operator.and_:
            bounds = 0, min(masks)
        elif a.bounds and b.bounds:
            signed = len(masks) < 2
            top = 1 << max(_width(a.bounds, signed), _width(b.bounds, signed)) - signed
            bounds = -top * signed, top - 1
        return Number(lambda n: operation(a.low(n), b.low(n)), bounds)

    return apply


def _comparison(
    signed_order: Callable[[z3.ExprRef, z3.ExprRef], z3.BoolRef],
    unsigned_order: Callable[[z3.BitVecRef, z3.BitVecRef], z3.BoolRef],
) -> Callable[[Number, Number], Number]:
    def apply(a: Number, b: Number) -> Number:
        if _are_whole(a, b):
            return Number.of_truth(signed_order(a.integer(), b.integer()))
        signed, bits = _all_bits(a, b)
        return Number.of_truth((signed_order if signed else unsigned_order)(*bits))

    return apply


def _divided(a: Number, b: Number) -> tuple[Number, Number]:
    """The quotient is rounded down, so the remainder has the divisor's sign."""
    if not b:
        raise Raised
    if _are_whole(a, b):
        x, y = a.integer(), b.integer()
        quotient = z3.If(y > 0, x / y, (-x) / (-y))
        return Number.of_integer(quotient), Number.of_integer(x - y * quotient)
    signed, (x, y) = _all_bits(a, b, spare=1)
    results = ((x - x % y) / y, x % y) if signed else (z3.UDiv(x, y), z3.URem(x, y))
    return Number.of_bits(results[0], signed), Number.of_bits(results[1], signed)


def _quotient(a: Number, b: Number) -> Number:
    return _divided(a, b)[0]


def _remainder(a: Number, b: Number) -> Number:
    is_mask = b.constant is not None and b.constant > 0 and b.constant.bit_count() == 1
    return a & (b - 1) if is_mask and a.whole is None else _divided(a, b)[1]


def _count(count: Number, n: int) -> z3.BitVecRef:
    """In `n` bits, a count that shifts `n` bits as this one does."""
    if count.bounds and count.bounds[1] < 1 << n:
        return count.low(n)
    return z3.If((count < n).truth(), count.low(n), z3.BitVecVal(n, n))


def _shifted_left(a: Number, count: Number) -> Number:
    if count < 0:
        raise Raised
    if a.whole is not None:
        return _multiply(a, Number.of(1 << operator.index(count)))
    most = count.bounds[1] if count.bounds and count.bounds[1] <= _SHIFTS[-1] else None
    if most is None and branch().implies((count <= _SHIFTS[-1]).truth()):
        most = next(
            n for n in _SHIFTS if branch().implies((count <= n).truth()) or n == _SHIFTS[-1]
        )
    bounds = None
    if most is not None and a.bounds:
        bounds = min(a.bounds[0] << most, 0), max(a.bounds[1] << most, 0)
    return Number(lambda n: a.low(n) << _count(count, n), bounds)


def _shifted_right(a: Number, count: Number) -> Number:
    if count < 0:
        raise Raised
    if a.whole is not None:
        return _quotient(a, Number.of(1 << operator.index(count)))
    signed, (bits,) = _all_bits(a)
    shift = operator.rshift if signed else z3.LShR
    return Number.of_bits(shift(bits, _count(count, bits.size())), signed)


def _power(base: Number, exponent: Number) -> Number:
    if exponent < 0:
        raise Unmodelled("it raises to a power that may be negative")
    if base.constant == 2:
        return _shifted_left(Number.of(1), exponent)
    if (count := operator.index(exponent)) > _SHIFTS[2]:
        raise Unmodelled("it raises to too high a power")
    return reduce(_multiply, [base] * count, Number.of(1))


_OPERATIONS: dict[str, Callable[[Number, Number], Number]] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "//": _quotient,
    "%": _remainder,
    "**": _power,
    "<<": _shifted_left,
    ">>": _shifted_right,
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "==": _comparison(operator.eq, operator.eq),
    "!=": _comparison(operator.ne, operator.ne),
    "<": _comparison(operator.lt, z3.ULT),
    "<=": _comparison(operator.le, z3.ULE),
    ">": _comparison(operator.gt, z3.UGT),
    ">=": _comparison(operator.ge, z3.UGE),
}


def z3_sort(sort: Sort) -> z3.SortRef:
    if isinstance(sort, Word):
        return z3.BitVecSort(sort.bits)
    if sort not in (Boolean, Integer):
        raise Unmodelled(f"Z3 does not know the sort {sort}")
    return z3.BoolSort() if sort is Boolean else z3.IntSort()


def lifted(value: z3.ExprRef, sort: Sort) -> Number:
    """A value of a sort, as a meaning is given it."""
    if isinstance(sort, Word):
        return Number.of_bits(value, sort.signed)
    return Number.of_truth(value) if sort is Boolean else Number.of_integer(value)


def wrapped(value: object, sort: Sort) -> z3.ExprRef:
    """`sort.wrap(value)`."""
    number = Number.of(value)
    if isinstance(sort, Word):
        return number.low(sort.bits)
    if z3_sort(sort) == z3.IntSort():
        return number.integer()
    if not (number.bounds and number.bounds[0] >= 0) and number < 0:
        raise Unmodelled("a meaning gives a negative number for a truth value")
    return number.truth()


def is_member(number: Number, sort: Sort) -> z3.BoolRef:
    """`number in sort`."""
    if z3_sort(sort) == z3.IntSort():
        return z3.BoolVal(True)
    least, greatest = (sort.least, sort.greatest) if isinstance(sort, Word) else (0, 1)
    return z3.And((number >= least).truth(), (number <= greatest).truth())

"""A normal form for scalars over the reals, and over integers that wrap.

It is a polynomial, with negative powers allowed, in the inputs and in calls that are not expanded.
It knows the laws of `exp`, `log` and `sqrt`, all of which hold where both sides are defined.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from typing import TypeAlias

from termir import ops
from termir.ir import Op, dtypes

from .domains import exponent_of
from .elements import Apply, Element, Literal

_Monomial: TypeAlias = tuple[tuple[int, Fraction], ...]
"""The number of each atom, with its exponent."""
Polynomial: TypeAlias = dict[_Monomial, Fraction]

_ONE: Polynomial = {(): Fraction(1)}
_MOST_TERMS = 4000
_PARITY = {ops.cos: 1} | dict.fromkeys((ops.sin, ops.tan, ops.atan, ops.asinh, ops.erf), -1)
"""What each function's value is multiplied by if its argument changes sign."""


class TooLarge(Exception):
    pass


def forms(
    a: Element, b: Element, is_exact: bool, is_approximate: bool
) -> Iterator[tuple[Algebra, Polynomial, Polynomial]]:
    """The normal forms of two scalars, in each way that there is to treat logarithms."""
    for splits_logs in (False, True):
        algebra = Algebra(is_exact, is_approximate, splits_logs)
        with suppress(TooLarge):
            yield algebra, algebra.form(a), algebra.form(b)
        if all(label != "log" for label, _ in algebra.atoms):
            break


def summed(a: Polynomial, b: Polynomial, scale: Fraction | int = 1) -> Polynomial:
    total = {m: a.get(m, Fraction(0)) + scale * b.get(m, 0) for m in a | b}
    return {monomial: c for monomial, c in total.items() if c}


def scaled(a: Polynomial, scale: Fraction | int) -> Polynomial:
    return summed({}, a, scale)


class Algebra:
    def __init__(self, is_exact: bool, is_approximate: bool, splits_logs: bool) -> None:
        self.is_exact, self.is_approximate = is_exact, is_approximate
        self.atoms: list[tuple[Hashable, Sequence[Polynomial]]] = []
        self._forms: dict[Element, Polynomial] = {}
        self._laws: dict[Op, Callable[..., Polynomial]] = {
            ops.divide: lambda a, b: self.product(a, self.inverse(b)),
            ops.sqrt: self.root,
            ops.rsqrt: lambda a: self.inverse(self.root(a)),
            ops.abs: lambda a: self.root(self.product(a, a)),
            ops.exp: self.exp,
            ops.log: self.log_of_size if splits_logs else self.log,
            ops.log_add_exp: lambda a, b: self.log(summed(self.exp(a), self.exp(b))),
            ops.sinh: lambda a: scaled(
                summed(self.exp(a), self.exp(scaled(a, -1)), -1), Fraction(1, 2)
            ),
            ops.cosh: lambda a: scaled(
                summed(self.exp(a), self.exp(scaled(a, -1))), Fraction(1, 2)
            ),
        }
        if not is_approximate:
            self._laws[ops.sigmoid] = self.sigmoid
            self._laws[ops.tanh] = lambda a: summed(scaled(self.sigmoid(scaled(a, 2)), 2), _ONE, -1)

    def form(self, element: Element) -> Polynomial:
        if element not in self._forms:
            self._forms[element] = self._computed(element)
        return self._forms[element]

    def _computed(self, element: Element) -> Polynomial:
        is_real = dtypes.is_float(element.dtype) and not self.is_exact
        is_ring = is_real or dtypes.is_integer(element.dtype)
        if (
            isinstance(element, Literal)
            and is_ring
            and (not is_real or math.isfinite(element.number))
        ):
            value = Fraction(element.text) if is_real else int(element.value(element.dtype))
            return scaled(_ONE, value)
        if not isinstance(element, Apply):
            return self.atom(element)
        op, args = element.op, [self.form(arg) for arg in element.args]
        exponent = exponent_of(element.args[-1]) if op is ops.power else None
        if exponent is not None and is_ring and not is_real:  # as it is stored: int4 has no 8
            exponent = Fraction(
                int(Literal(element.dtype, str(int(exponent))).value(element.dtype))
            )
        if is_ring and op in (ops.add, ops.subtract):
            return summed(args[0], args[1], 1 if op is ops.add else -1)
        if is_ring and op in (ops.multiply, ops.square):
            return self.product(args[0], args[-1])
        if is_ring and op is ops.negative:
            return scaled(args[0], -1)
        if exponent is not None and (
            is_real or (is_ring and exponent >= 0 and exponent.denominator == 1)
        ):
            return self.power(
                args[0] if exponent.denominator == 1 else self.root(args[0]), exponent.numerator
            )
        if (
            op in (ops.mod, ops.floor_mod)
            and is_ring
            and self._is_remainder(element.args[0], op, args[1])
        ):
            return args[0]
        if is_real and op in self._laws:
            return self._laws[op](*args)
        label = op, tuple(part.dtype for part in (element, *element.args)), element.attrs
        if is_real and op in _PARITY and args[0] and args[0][max(args[0])] < 0:
            return scaled(self.atom(label, scaled(args[0], -1)), _PARITY[op])
        return self.atom(label, *args)

    def _is_remainder(self, element: Element, op: Op, divisor: Polynomial) -> bool:
        """A remainder is its own remainder."""
        if not isinstance(element, Apply) or element.op is not op:
            return False
        return self.are_same(self.form(element.args[1]), divisor)

    def atom(self, label: Hashable, *args: Polynomial) -> Polynomial:
        op = label[0] if isinstance(label, tuple) else None
        orders = (args, args[::-1]) if isinstance(op, Op) and op.commutative else (args,)
        for number, (other, theirs) in enumerate(self.atoms):
            if other == label and any(all(map(self.are_same, order, theirs)) for order in orders):
                return {((number, Fraction(1)),): Fraction(1)}
        self.atoms.append((label, args))
        return {((len(self.atoms) - 1, Fraction(1)),): Fraction(1)}

    def _degree(self, number: int) -> int | None:
        """The power of an atom that is its own argument: of a divisor the first, of a root the
        second."""
        return {"divisor": 1, "root": 2}.get(str(self.atoms[number][0]))

    def product(self, a: Polynomial, b: Polynomial) -> Polynomial:
        if len(a) * len(b) > _MOST_TERMS:
            raise TooLarge
        total: Polynomial = {}
        for left, c in a.items():
            for right, d in b.items():
                powers = dict(left)
                for number, exponent in right:
                    powers[number] = powers.get(number, 0) + exponent
                for monomial, e in self._reduced(powers).items():
                    total[monomial] = total.get(monomial, 0) + c * d * e
        return {monomial: c for monomial, c in total.items() if c}

    def _reduced(self, powers: dict[int, Fraction]) -> Polynomial:
        for number, exponent in powers.items():
            if (degree := self._degree(number)) and exponent >= degree:
                rest = self._reduced(powers | {number: exponent - degree})
                return self.product(rest, self.atoms[number][1][0])
        return {tuple(sorted(pair for pair in powers.items() if pair[1])): Fraction(1)}

    def power(self, a: Polynomial, exponent: int) -> Polynomial:
        return (
            reduce(self.product, [a if exponent > 0 else self.inverse(a)] * abs(exponent), _ONE)
            if exponent
            else _ONE
        )

    def inverse(self, a: Polynomial) -> Polynomial:
        ((monomial, c),) = (a if len(a) == 1 else self.atom("divisor", a)).items()
        return scaled(self._reduced({number: -exponent for number, exponent in monomial}), 1 / c)

    def root(self, a: Polynomial) -> Polynomial:
        if not a:
            return a
        scale = abs(a[max(a)])
        a, whole = scaled(a, 1 / scale), scale.numerator * scale.denominator
        if self.is_approximate or math.isqrt(whole) ** 2 == whole:
            exact = Fraction(math.isqrt(whole), scale.denominator)
            factor = scaled(_ONE, exact if exact**2 == scale else Fraction(math.sqrt(scale)))
        else:
            factor = scaled(self.atom("root", scaled(_ONE, whole)), Fraction(1, scale.denominator))
        base, exponent = self._odd_power(a)
        return (
            factor
            if a == _ONE
            else self.product(factor, self.power(self.atom("root", base), exponent))
        )

    def _odd_power(self, a: Polynomial) -> tuple[Polynomial, int]:
        """A base that has the sign of `a`, and the power of it that `a` is."""
        (monomial, c), *others = a.items()
        if others or c != 1 or len(monomial) != 1 or monomial[0][1] % 2 != 1:
            return a, 1
        return self._reduced({monomial[0][0]: Fraction(1)}), int(monomial[0][1])

    def exp(self, a: Polynomial) -> Polynomial:
        result = _ONE
        for monomial, c in a.items():
            label, args = (
                self.atoms[monomial[0][0]]
                if len(monomial) == 1 and monomial[0][1] == 1
                else (None, ())
            )
            if label == "log" and c.denominator == 1 and abs(c) <= 16:
                factor = self.power(args[0], c.numerator)
            else:
                (((number, _),),) = self.atom("exp", {monomial: Fraction(1)})
                factor = {((number, c),): Fraction(1)}
            result = self.product(result, factor)
        return result

    def sigmoid(self, a: Polynomial) -> Polynomial:
        return self.inverse(summed(_ONE, self.exp(scaled(a, -1))))

    def log(self, a: Polynomial) -> Polynomial:
        total: Polynomial = {}
        if len(a) == 1:
            ((monomial, c),) = a.items()
            for number, exponent in monomial:
                label, args = self.atoms[number]
                total = summed(total, args[0], exponent) if label == "exp" else total
            a = {tuple(pair for pair in monomial if self.atoms[pair[0]][0] != "exp"): c}
        base, power = self._odd_power(a) if a else (a, 1)
        return total if a == _ONE else summed(total, self.atom("log", base), power)

    def log_of_size(self, a: Polynomial) -> Polynomial:
        """The logarithm of the absolute value, which turns any product into a sum."""
        if len(a) != 1:
            return self.atom("log of size", a)
        ((monomial, c),) = a.items()
        total = {} if abs(c) == 1 else self.atom("log of size", scaled(_ONE, abs(c)))
        for number, exponent in monomial:
            (label, args), degree = self.atoms[number], self._degree(number)
            if degree:
                total = summed(total, self.log_of_size(args[0]), exponent / degree)
            else:
                alone: Polynomial = {((number, Fraction(1)),): Fraction(1)}
                own = args[0] if label == "exp" else self.atom("log of size", alone)
                total = summed(total, own, exponent)
        return total

    def are_same(self, a: Polynomial, b: Polynomial) -> bool:
        """Divisors are not zero, so they may be multiplied out."""
        gap = summed(a, b, -1)
        while powers := [
            (n, -e) for monomial in gap for n, e in monomial if e < 0 and self._degree(n)
        ]:
            gap = self.product(gap, {(max(powers),): Fraction(1)})
        return not gap

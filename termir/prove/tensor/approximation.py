"""Whether two scalars are equal, or differ by no more than a rule's `within=` allows.

Close coefficients are not enough, since terms may cancel. So the sides may differ in two ways only:
by one factor near 1, and in the coefficients of the operand `u` of one `erf`, `tanh` or `sigmoid`.
For each of those, `|u f'(u)|` and `u * u * f'(u)` are below 1/2. A relative change `d` of `u` thus
moves `f(u)` and `u f(u)` by less than about `d / 2`, however large `u` is.
"""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction

from termir import ops
from termir.ir import dtypes

from .elements import Element
from .polynomials import Algebra, Polynomial, TooLarge, forms, scaled, summed

_SATURATING = ops.erf, ops.tanh, ops.sigmoid


def are_equal(a: Element, b: Element, is_exact: bool, within: float | None) -> bool:
    for algebra, left, right in forms(a, b, is_exact, within is not None):
        with suppress(TooLarge):
            if algebra.are_same(left, right):
                return True
            error = _error(algebra, left, right) if within and dtypes.is_float(a.dtype) else None
            if within and error is not None and error <= within:
                return True
    return False


def _error(algebra: Algebra, a: Polynomial, b: Polynomial) -> Fraction | None:
    """A bound on `|a - b| / max(1, |a|)`."""
    ours, theirs = ({number for monomial in p for number, _ in monomial} for p in (a, b))
    if ours == theirs:
        ratio = _ratio(b, a)
        return None if ratio is None else abs(ratio - 1)
    if len(ours - theirs) != 1 or len(theirs - ours) != 1:
        return None
    (old,), (new,) = ours - theirs, theirs - ours
    (label, operands), (other, others) = algebra.atoms[old], algebra.atoms[new]
    if label != other or not isinstance(label, tuple) or label[0] not in _SATURATING:
        return None
    factor = {
        tuple(pair for pair in monomial if pair != (new, Fraction(1))): c
        for monomial, c in b.items()
        if new in dict(monomial)
    }
    if any(new in dict(monomial) for monomial in factor):
        return None
    change = summed({((old, Fraction(1)),): Fraction(1)}, {((new, Fraction(1)),): Fraction(1)}, -1)
    moved = _moved(algebra, factor, operands[0], others[0])
    ratio = _ratio(summed(b, algebra.product(factor, change)), a)
    return None if moved is None or ratio is None else moved + abs(ratio - 1)


def _moved(algebra: Algebra, factor: Polynomial, u: Polynomial, v: Polynomial) -> Fraction | None:
    """A bound on `|factor * (f(u) - f(v))|`."""
    is_constant = factor.keys() == {()}
    base = u if is_constant else factor
    old, new = _as_cubic(algebra, u, base), _as_cubic(algebra, v, base)
    if old is None or new is None or any(bool(m) != bool(n) for m, n in zip(old, new)):
        return None
    if (change := max(abs(n / m - 1) for m, n in zip(old, new) if m)) >= 1:
        return None
    size = abs(factor[()]) if is_constant else 1 / abs(old[0])
    return size * change / 2 / (1 - change) ** 2


def _as_cubic(algebra: Algebra, u: Polynomial, s: Polynomial) -> tuple[Fraction, Fraction] | None:
    """`m` and `n`, of one sign, for which `u` is `m * s + n * s ** 3`."""
    cube = algebra.power(s, 3)
    lead = next((monomial for monomial in cube if monomial not in s), None)
    n = Fraction(0) if lead is None else u.get(lead, 0) / cube[lead]
    m = _ratio(summed(u, cube, -n), s)
    return (m, n) if m and m * n >= 0 else None


def _ratio(a: Polynomial, b: Polynomial) -> Fraction | None:
    """The number by which `b` is multiplied to give `a`."""
    if not b or a.keys() != b.keys():
        return None
    ratio = a[max(b)] / b[max(b)]
    return ratio if a == scaled(b, ratio) else None

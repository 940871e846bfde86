"""Integers and conditions that stand for ranks, sizes, indices and attributes.

What is known is a Python `int` or `bool`, so the same code computes with both. Sums and products
are kept as polynomials. A list whose length is not known is a `Vector`, a function of the position.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from math import gcd
from typing import TypeAlias, TypeVar, cast

from .caches import remembered
from .nodes import BY_ORDER, Binder, Node, free_in, replaced, subnodes

T = TypeVar("T")
V = TypeVar("V", bound="Int | Bool")


class Integer(Node):
    """A symbolic integer. Python's arithmetic applies, and `//` rounds down."""

    def __add__(self, other: Int) -> Int:
        return _combined(self, 1, other, 1)

    def __sub__(self, other: Int) -> Int:
        return _combined(self, 1, other, -1)

    def __rsub__(self, other: Int) -> Int:
        return _combined(self, -1, other, 1)

    def __neg__(self) -> Int:
        return _combined(self, -1, 0, 0)

    def __mul__(self, other: Int) -> Int:
        return multiply(self, other)

    def __floordiv__(self, other: Int) -> Int:
        return quotient(self, other)

    def __rfloordiv__(self, other: Int) -> Int:
        return quotient(other, self)

    def __mod__(self, other: Int) -> Int:
        return self - other * quotient(self, other)

    def __rmod__(self, other: Int) -> Int:
        return other - self * quotient(other, self)

    __radd__, __rmul__ = __add__, __mul__


class Condition(Node):
    """A symbolic truth value."""


Int: TypeAlias = int | Integer
Bool: TypeAlias = bool | Condition


class Variable(Integer):
    """An unknown integer or, with arguments, an unknown function of them."""

    name: str
    args: tuple[Int, ...]

    def scope(self, inside: frozenset[str]) -> frozenset[str]:
        return inside | {self.name}


class Pending(Integer):
    """`function(*args)`, which cannot be computed until the lengths of some vectors are known."""

    function: Callable[..., Int]
    args: tuple[Int | Ints, ...]

    def scope(self, inside: frozenset[str]) -> frozenset[str]:
        """Its name counts, so that facts about it are found to be related."""
        return inside | {self.function.__name__}

    def remake(self) -> Callable[..., Int]:
        return lambda function, args: function(*args)


class Linear(Integer):
    constant: int
    terms: tuple[tuple[Integer, int], ...]

    def remake(self) -> Callable[..., Int]:
        return lambda constant, terms: linear([(constant, 1), *terms])


class Product(Integer):
    factors: tuple[Integer, ...]

    def remake(self) -> Callable[..., Int]:
        return lambda factors: multiply(*factors)


class Quotient(Integer):
    dividend: Int
    divisor: Int

    def remake(self) -> Callable[..., Int]:
        return quotient


class Pick(Integer):
    condition: Condition
    then: Int
    otherwise: Int

    def remake(self) -> Callable[..., Int]:
        return pick


class Largest(Integer):
    values: tuple[Int, ...]

    def remake(self) -> Callable[..., Int]:
        return lambda values: larger(*values)


class IsZero(Condition):
    value: Integer

    def remake(self) -> Callable[..., Bool]:
        return lambda value: same(value, 0)


class NotNegative(Condition):
    value: Integer

    def remake(self) -> Callable[..., Bool]:
        return lambda value: at_most(0, value)


class Not(Condition):
    condition: Condition

    def remake(self) -> Callable[..., Bool]:
        return negated


class And(Condition):
    conditions: tuple[Condition, ...]

    def remake(self) -> Callable[..., Bool]:
        return lambda conditions: both(*conditions)


class Every(Condition, Binder):
    length: Integer
    variable: str
    body: Condition

    def scope(self, inside: frozenset[str]) -> frozenset[str]:
        return inside - {self.variable} | self.length.free

    def remake(self) -> Callable[..., Bool]:
        return every

    def at(self, position: Int) -> Bool:
        return substitute(self.body, {self.variable: position})


class Vector(Binder):
    """A list of integers whose length is symbolic."""

    length: Integer
    variable: str
    body: Int

    def scope(self, inside: frozenset[str]) -> frozenset[str]:
        return inside - {self.variable} | self.length.free

    def remake(self) -> Callable[..., Ints]:
        return vector


Ints: TypeAlias = tuple[Int, ...] | Vector
Substitution: TypeAlias = Mapping[str, Int | Callable[..., Int]]
_Pairs: TypeAlias = tuple[tuple[str, Int | Callable[..., Int]], ...]

_NESTING = ContextVar("nesting", default=0)
"""How many binders are being made."""


def variable(name: str, *args: Int) -> Variable:
    return Variable(name, args)


def substitute(value: T, values: Substitution) -> T:
    """The value with integers for variables, and functions for those that have arguments."""
    return cast(T, _in_terms(value, tuple(values.items()), {}))


def _in_terms(part: object, values: _Pairs, done: dict[Node, object]) -> object:
    """How a language's own nodes simplify may depend on the case, so those are not cached."""
    if type(part) is tuple:
        return tuple([_in_terms(each, values, done) for each in part])
    if not isinstance(part, Node) or isinstance(part, (Integer, Condition, Vector)):
        return _visited(part, values)
    if not any(name in part.free for name, _ in values):
        return part
    if part not in done:
        done[part] = part.remake()(*[_in_terms(each, values, done) for each in part.parts])
    return done[part]


def _visited(part: object, values: _Pairs) -> object:
    if type(part) is tuple:
        return tuple([_visited(each, values) for each in part])
    if not isinstance(part, Node):
        return part
    used = tuple([pair for pair in values if pair[0] in part.free])
    return _substituted(part, used) if used else part


@remembered(17)
def _substituted(node: Node, values: _Pairs) -> object:
    if isinstance(node, Variable) and (new := dict(values).get(node.name)) is not None:
        return new(*[_visited(arg, values) for arg in node.args]) if callable(new) else new
    if isinstance(node, (Every, Vector)):
        body, others = node.body, tuple([pair for pair in values if pair[0] != node.variable])
        length = _visited(node.length, values)
        return node.remake()(length, lambda a: _visited(body, (*others, (node.variable, a))))
    return node.remake()(*[_visited(part, values) for part in node.parts])


# Arithmetic


def terms_of(value: Int) -> tuple[int, tuple[tuple[Integer, int], ...]]:
    """The constant of a polynomial, and each other term with its coefficient."""
    if isinstance(value, int):
        return value, ()
    return (value.constant, value.terms) if isinstance(value, Linear) else (0, ((value, 1),))


def linear(parts: Iterable[tuple[Int, int]]) -> Int:
    total, coefficients = 0, dict[Integer, int]()
    for part, scale in parts:
        constant, terms = terms_of(part)
        total += constant * scale
        for term, coefficient in terms:
            coefficients[term] = coefficients.get(term, 0) + coefficient * scale
    kept = sorted([pair for pair in coefficients.items() if pair[1]], key=lambda p: p[0].order)
    if not kept:
        return total
    return kept[0][0] if not total and len(kept) == 1 == kept[0][1] else Linear(total, tuple(kept))


@remembered(16)
def _combined(a: Int, m: int, b: Int, n: int) -> Int:
    return linear([(a, m), (b, n)])


def multiply(*values: Int) -> Int:
    monomials: list[tuple[tuple[Integer, ...], int]] = [((), 1)]
    for value in values:
        constant, terms = terms_of(value)
        each = [(t.factors if isinstance(t, Product) else (t,), c) for t, c in terms]
        monomials = [(m + n, c * d) for m, c in monomials for n, d in [((), constant), *each] if d]
    return linear((_monomial(factors), coefficient) for factors, coefficient in monomials)


def _monomial(factors: tuple[Integer, ...]) -> Int:
    if len(factors) < 2:
        return factors[0] if factors else 1
    return Product(tuple(sorted(factors, key=BY_ORDER)))


def quotient(dividend: Int, divisor: Int) -> Int:
    if not isinstance(divisor, int):
        return 0 if dividend == 0 else _without_multiples(dividend, divisor)
    if divisor <= 0:
        return quotient(-dividend, -divisor) if divisor else 0
    constant, terms = terms_of(dividend)
    whole = linear([(constant // divisor, 1), *[(t, c // divisor) for t, c in terms]])
    rest = dividend - whole * divisor
    return whole if isinstance(rest, int) else whole + Quotient(rest, divisor)


def _without_multiples(dividend: Int, divisor: Integer) -> Int:
    """`(n * d + r) // d` is `n + r // d`. No meaning depends on a quotient by zero."""
    if isinstance(dividend, Pick):
        return pick(
            dividend.condition,
            quotient(dividend.then, divisor),
            quotient(dividend.otherwise, divisor),
        )
    lead, scale = terms_of(divisor)[1][0]
    whole: Int = 0
    for term, coefficient in terms_of(dividend)[1] if scale == 1 else ():
        factors = list(term.factors if isinstance(term, Product) else [term])
        if lead in factors:
            factors.remove(lead)
            whole += multiply(coefficient, *factors)
    rest = dividend - whole * divisor
    if len(terms_of(rest)[1]) >= len(terms_of(dividend)[1]):
        return Quotient(dividend, divisor)
    return whole if rest == 0 else whole + Quotient(rest, divisor)


@remembered(16)
def pick(condition: Bool, then: Int, otherwise: Int) -> Int:
    """One of two integers."""
    if isinstance(condition, bool) or then == otherwise:
        return then if condition is True else otherwise
    if isinstance(condition, Not):
        return pick(condition.condition, otherwise, then)
    then, otherwise = replaced(then, {condition: True}), replaced(otherwise, {condition: False})
    return then if then == otherwise else Pick(condition, then, otherwise)


def larger(*values: Int) -> Int:
    """The greatest. Nested ones are flattened, so that no grouping of broadcasts shows in a
    rank."""
    kept: dict[tuple[tuple[Integer, int], ...], Int] = {}
    for value in [
        v for each in values for v in (each.values if isinstance(each, Largest) else [each])
    ]:
        constant, terms = terms_of(value)
        if terms not in kept or terms_of(kept[terms])[0] < constant:
            kept[terms] = value
    first, *others = sorted(kept.values(), key=lambda v: v.order if isinstance(v, Node) else 0)
    return Largest((first, *others)) if others else first


def smaller(a: Int, b: Int) -> Int:
    return -larger(-a, -b)


def solved(value: Int, name: str, target: Int) -> Int | None:
    """The variable's value at which `value` is `target`, if it is one term with a factor of ±1."""
    for term, coefficient in terms_of(value)[1]:
        if term is variable(name) and abs(coefficient) == 1:
            rest = value - term * coefficient
            return None if name in free_in(rest) else (target - rest) * coefficient
    return None


def branches(value: Int) -> list[Int]:
    """The values that the outermost picks choose among."""
    if isinstance(value, Pick):
        return branches(value.then) + branches(value.otherwise)
    return [value]


# Conditions


@remembered(16)
def same(a: Int, b: Int) -> Bool:
    """The condition that two integers are equal."""
    constant, terms = terms_of(a - b)
    if not terms:
        return constant == 0
    if (found := _by_cases(a - b, lambda gap: gap == 0)) is not None:
        return found
    divisor = gcd(*[c for _, c in terms]) * (1 if terms[0][1] > 0 else -1)
    value = linear([(constant // divisor, 1), *[(t, c // divisor) for t, c in terms]])
    return False if constant % divisor or isinstance(value, int) else IsZero(value)


@remembered(16)
def at_most(a: Int, b: Int) -> Bool:
    gap = b - a
    if isinstance(gap, int):
        return gap >= 0
    if (found := _by_cases(gap, lambda gap: gap >= 0)) is not None:
        return found
    opposite = -1 - gap
    is_plain = isinstance(opposite, int) or terms_of(gap)[1][0][1] > 0
    return NotNegative(gap) if is_plain else negated(at_most(0, opposite))


def _by_cases(value: Int, holds: Callable[[int], bool]) -> Bool | None:
    """A test of an integer that is one of two numbers."""
    match terms_of(value):
        case constant, ((Pick(condition, int(then), int(otherwise)), scale),):
            yes, no = (holds(constant + scale * number) for number in (then, otherwise))
            return either(both(condition, yes), both(negated(condition), no))
    return None


def less(a: Int, b: Int) -> Bool:
    """The condition that one integer is less than another."""
    return at_most(a + 1, b)


def inside(position: Int, size: Int) -> Bool:
    return both(at_most(0, position), less(position, size))


def negated(condition: Bool) -> Bool:
    if isinstance(condition, bool):
        return not condition
    return condition.condition if isinstance(condition, Not) else Not(condition)


def conjuncts(condition: Bool) -> tuple[Bool, ...]:
    if isinstance(condition, And):
        return condition.conditions
    return () if condition is True else (condition,)


def both(*conditions: Bool) -> Bool:
    parts: set[Condition] = set()
    for condition in conditions:
        if isinstance(condition, And):
            parts.update(condition.conditions)
        elif isinstance(condition, Condition):
            parts.add(condition)
        elif not condition:
            return False
    for part in parts:
        if isinstance(part, Not) and part.condition in parts:
            return False
    kept = sorted(parts, key=BY_ORDER)
    return And(tuple(kept)) if len(kept) > 1 else kept[0] if kept else True


def either(*conditions: Bool) -> Bool:
    return negated(both(*map(negated, conditions)))


def implies(premise: Bool, conclusion: Bool) -> Bool:
    return negated(both(premise, negated(conclusion)))


def equivalent(a: Bool, b: Bool) -> Bool:
    return both(implies(a, b), implies(b, a))


# Binders


def _abstracted(length: Integer, body: Callable[[Int], V]) -> tuple[str, V]:
    """A bound variable is named by the depth of its body, so that equal binders are one node."""
    name, token = f"${_NESTING.get()}", _NESTING.set(_NESTING.get() + 1)
    try:
        opened = body(variable(name))
    finally:
        _NESTING.reset(token)
    return cast(tuple[str, V], _closed(opened, name, length))


@remembered(16, typed=True)
def _closed(body: Int | Bool, name: str, length: Integer) -> tuple[str, Int | Bool]:
    """The tests of the position that its range decides are dropped."""
    decided: dict[Node, bool] = {}
    for node in subnodes(body, lambda node: name in node.free and not isinstance(node, Binder)):
        if (
            isinstance(node, (IsZero, NotNegative))
            and (edge := solved(node.value, name, 0)) is not None
        ):
            rises = solved(node.value, name, 1) == edge + 1
            is_before, is_after = less(edge, 0) is True, at_most(length, edge) is True
            if isinstance(node, NotNegative):
                is_before |= rises and edge == 0
                is_after |= not rises and edge == length - 1
            if is_before or is_after:
                decided[node] = isinstance(node, NotNegative) and is_before == rises
    body = replaced(body, decided) if decided else body
    final = f"#{body.depth if isinstance(body, Node) else 0}"
    return final, substitute(body, {name: variable(final)})


def every(length: Int, holds: Callable[[Int], Bool]) -> Bool:
    """The condition that something holds at each position below `length`."""
    if isinstance(length, int):
        return both(*map(holds, range(length)))
    name, body = _abstracted(length, holds)
    if isinstance(body, bool) or name not in body.free:
        return implies(less(0, length), body)
    return Every(length, name, body)


def vector(length: Int, item: Callable[[Int], Int]) -> Ints:
    """The list that has `item(position)` at each position."""
    if isinstance(length, int):
        return tuple(map(item, range(length)))
    return Vector(length, *_abstracted(length, item))

"""Symbolic sizes, and enough arithmetic to compare them.

A size is a Python int, a `SizeExpr`, or None where it is unknown. `SizeOp(...)` keeps an
expression as it was written; Python's operators and the functions here give a normal form, a
polynomial over variables and whatever does not divide out. Variables are never negative.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from itertools import count
from math import gcd
from typing import Any, ClassVar, TypeAlias, TypeGuard, overload

from termir.term import Term, Variable, derived, postorder

from .errors import TypeCheckError

_SERIAL = count()
_MAX_MONOMIALS = 256
_MAX_COMPLEXITY = 64


Known: TypeAlias = "int | SizeExpr"
"""A size that is not unknown."""
_Method: TypeAlias = Callable[["SizeExpr", Known], Known]


def _arithmetic(op: str) -> tuple[_Method, _Method]:
    return (lambda a, b: apply(op, a, b)), (lambda a, b: apply(op, b, a))


class SizeExpr(Term, abstract=True):
    """An integer that is known only at run time."""

    is_open: ClassVar[bool] = True
    order: tuple[int, str, int] = derived()
    """Sorts the factors of a normal form the same way on every run."""
    complexity: int = derived()
    """How many operations other than sums and products it has, when written out as a tree."""
    is_natural: bool = derived()
    """Whether its form shows that it is never negative."""

    __add__, __radd__ = _arithmetic("add")
    __sub__, __rsub__ = _arithmetic("sub")
    __mul__, __rmul__ = _arithmetic("mul")
    __floordiv__, __rfloordiv__ = _arithmetic("floordiv")
    __mod__, __rmod__ = _arithmetic("floormod")

    def __neg__(self) -> Known:
        return apply("sub", 0, self)


Size: TypeAlias = int | SizeExpr | None
"""A number, a symbolic size, or None for one that is not known."""
Shape: TypeAlias = tuple[Size, ...]
"""A size for each axis."""


class SizeVar(Variable, SizeExpr):
    """A size that a function's parameters or a `MatchCast` bind."""

    def _derive(self) -> None:
        self.order = (0, self.name, next(_SERIAL))
        self.complexity, self.is_natural = 0, True


class SizeOp(SizeExpr):
    """An operation named in `FUNCTIONS`; or "value", of a variable of primitive type; or any
    other name, for a function that is only carried."""

    op: str
    args: tuple[Any, ...]

    def _derive(self) -> None:
        self.order = (1, self.op, next(_SERIAL))
        inner = sum(arg.complexity for arg in self.args if isinstance(arg, SizeExpr))
        self.complexity = inner + (self.op not in ("add", "sub", "mul"))
        natural = [
            arg.is_natural if isinstance(arg, SizeExpr) else type(arg) is int and arg >= 0
            for arg in self.args
        ]
        closed = self.op in ("add", "mul", "floordiv", "floormod", "min") and all(natural)
        closed |= self.op in ("select", "if_then_else") and all(natural[1:])
        self.is_natural = closed or self.op == "broadcast" or (self.op == "max" and any(natural))

    def rebuild(self, new: tuple[Any, ...]) -> Any:
        parts = iter(new)
        args = [next(parts) if isinstance(arg, Term) else arg for arg in self.args]
        if self.op == "value":
            return getattr(args[0], "as_size", lambda: None)()
        return apply(self.op, *args)


def _truncdiv(a: int, b: int) -> int:
    return -(-a // b) if (a < 0) != (b < 0) else a // b


FUNCTIONS: dict[str, Callable[..., int]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "floormod": operator.mod,
    "truncdiv": _truncdiv,
    "truncmod": lambda a, b: a - b * _truncdiv(a, b),
    "min": min,
    "max": max,
    "broadcast": lambda a, b: b if a == 1 else a,  # of the sizes of two axes that broadcast
    "and": lambda a, b: a and b,
    "or": lambda a, b: a or b,
    "not": operator.not_,
    **dict.fromkeys(("select", "if_then_else"), lambda condition, a, b: a if condition else b),
}

_Polynomial: TypeAlias = dict[tuple[SizeExpr, ...], int]
"""The coefficient of each product of factors; the empty product holds the constant."""
_Term: TypeAlias = tuple[bool, bool, int, list[tuple[int, str, int]], int, tuple[SizeExpr, ...]]
"""A coefficient and its factors, after the keys by which they sort."""


def _sum(a: _Polynomial, b: _Polynomial, scale: int = 1) -> _Polynomial:
    total = {m: a.get(m, 0) + scale * b.get(m, 0) for m in a | b}
    return {monomial: c for monomial, c in total.items() if c}


def _product(a: _Polynomial, b: _Polynomial) -> _Polynomial:
    total: _Polynomial = {}
    for left, c in a.items():
        row = {tuple(sorted(left + right, key=lambda f: f.order)): d for right, d in b.items()}
        total = _sum(total, row, c)
    return total


def _divide(a: _Polynomial, b: _Polynomial) -> tuple[_Polynomial, _Polynomial]:
    """The part of `a` that `b` divides exactly, divided; and the rest."""
    if a == b:
        return {(): 1}, {}
    if len(b) != 1:
        return {}, a
    ((factors, divisor),) = b.items()
    quotient, rest = {}, {}
    for monomial, c in a.items():
        left = list(monomial)
        for factor in factors:
            if factor in left:
                left.remove(factor)
        if len(left) + len(factors) == len(monomial) and (c % divisor == 0 or not monomial):
            quotient[tuple(left)], c = divmod(c, divisor)
        rest[monomial] = c
    return _sum(quotient, {}), _sum(rest, {})


def _never_negative(polynomial: _Polynomial) -> bool:
    return all(c > 0 and all(f.is_natural for f in m) for m, c in polynomial.items())


def _combine(op: str, parts: list[_Polynomial]) -> _Polynomial:
    if op in ("add", "sub"):
        return _sum(parts[0], parts[1], 1 if op == "add" else -1)
    if op == "mul" and len(parts[0]) * len(parts[1]) <= _MAX_MONOMIALS:
        return _product(*parts)
    if op in FUNCTIONS and all(part.keys() <= {()} for part in parts):
        return _polynomial(int(_compute(op, [part.get((), 0) for part in parts])))
    if op in ("floordiv", "floormod"):
        quotient, rest = _divide(*parts)
        whole = quotient if op == "floordiv" else {}
        if not rest or (rest.keys() | parts[1].keys() == {()}):
            return whole if op == "floordiv" else rest
        return _sum(whole, {(SizeOp(op, (_expression(rest), _expression(parts[1]))),): 1})
    if op == "broadcast":
        return _broadcast(list(map(_expression, parts)))
    if op in ("min", "max"):
        for low, high in (parts, parts[::-1]):
            if _never_negative(_sum(high, low, -1)):
                return low if op == "min" else high
        parts = sorted(parts, key=lambda p: (p.keys() <= {()}, _sorted_terms(p)))
    return {(SizeOp(op, tuple(map(_expression, parts))),): 1}


def _broadcast(operands: list[Known]) -> _Polynomial:
    """It is associative, commutative and idempotent, so its normal form is a sorted set."""
    distinct: dict[SizeExpr, None] = {}
    for size in operands:
        if isinstance(size, SizeOp) and size.op == "broadcast":
            operands += size.args
        elif isinstance(size, SizeExpr):
            distinct[size] = None
        elif size != 1:
            return _polynomial(size)
    for size in list(distinct):
        match size:  # `min(n, 512)` broadcasts with `n` only where they are equal
            case SizeOp("min", (whole, int(limit))) if whole in distinct and limit > 1:
                del distinct[size]
    ordered = sorted(distinct, key=lambda size: _sorted_terms(_polynomial(size)))
    if len(ordered) == 1:
        return _polynomial(ordered[0])
    return {(reduce(lambda a, b: SizeOp("broadcast", (a, b)), ordered),): 1}


def _compute(op: str, args: Iterable[object]) -> int:
    try:
        return FUNCTIONS[op](*args)
    except ZeroDivisionError:
        raise TypeCheckError("a size is divided by zero") from None


def _is_arithmetic(size: object) -> TypeGuard[SizeOp]:
    return (
        type(size) is SizeOp
        and size.op in FUNCTIONS
        and all(isinstance(arg, (int, SizeExpr)) for arg in size.args)
    )


@lru_cache(maxsize=4096)
def _polynomial(size: Known) -> _Polynomial:
    """The result is shared, and must not be changed."""
    if not isinstance(size, Term):
        return {(): int(size)} if size else {}
    done: dict[object, _Polynomial] = {}
    for part in postorder(size, enter=_is_arithmetic):
        if _is_arithmetic(part):
            parts = [done[arg] if arg in done else _polynomial(arg) for arg in part.args]
            done[part] = _combine(part.op, parts)
        elif isinstance(part, SizeExpr):
            done[part] = {(part,): 1}
    return done[size]


def _sorted_terms(polynomial: _Polynomial) -> list[_Term]:
    return sorted(
        (not m, c < 0, -len(m), [f.order for f in m], c, m) for m, c in polynomial.items()
    )


def _expression(polynomial: _Polynomial) -> Known:
    total: Size = None
    for *_, c, monomial in _sorted_terms(polynomial):
        scale = c if total is None else abs(c)
        factors: list[Known] = [*monomial, scale] if scale != 1 or not monomial else [*monomial]
        part = reduce(lambda a, b: SizeOp("mul", (a, b)), factors)
        total = part if total is None else SizeOp("add" if c > 0 else "sub", (total, part))
    return 0 if total is None else total


@overload
def apply(op: str, *args: Known) -> Known: ...
@overload
def apply(op: str, *args: Size) -> Size: ...
def apply(op: str, *args: Size) -> Size:
    """The normal form of an operation on sizes; unknown if any of them is."""
    if any(arg is None for arg in args):
        return None
    if op in FUNCTIONS and not any(isinstance(arg, Term) for arg in args):
        return _compute(op, args)
    return simplify(SizeOp(op, args))


def simplify(size: Size) -> Size:
    """The normal form of a size."""
    return _normal_form(size) if type(size) is SizeOp else size


@lru_cache(maxsize=4096)
def _normal_form(size: SizeOp) -> Known:
    return _expression(_polynomial(size))


def tractable(size: Size) -> Size:
    """The size, or unknown if it is so involved that a chain of operators would slow down on it."""
    return None if isinstance(size, SizeExpr) and size.complexity > _MAX_COMPLEXITY else size


def clamped(size: Size) -> Size:
    """`max(size, 0)`. One `max(max(a, 0) - c, 0)` after another comes to a single `max`."""
    if size is None:
        return None
    polynomial = dict(_polynomial(size))
    less = polynomial.pop((), 0)
    match list(polynomial.items()):
        case [((SizeOp("max", (inner, 0)),), 1)] if less <= 0:
            size = apply("add", inner, less)
    return apply("max", size, 0)


def _fold(op: str, sizes: Iterable[Size], result: Size) -> Size:
    for size in sizes:
        result = apply(op, result, size)
    return result


def total(sizes: Iterable[Size]) -> Size:
    return _fold("add", sizes, 0)


def product(sizes: Iterable[Size]) -> Size:
    return _fold("mul", sizes, 1)


@lru_cache(maxsize=4096)
def factored(size: Known) -> tuple[int, tuple[SizeExpr, ...]]:
    """A number and factors whose product is the size. What its terms do not share is one factor."""
    polynomial = _polynomial(size)
    if polynomial.keys() <= {()}:
        return polynomial.get((), 0), ()
    number, shared = gcd(*polynomial.values()), []
    polynomial, _ = _divide(polynomial, {(): number})
    for factor in next(iter(polynomial)):
        quotient, rest = _divide(polynomial, {(factor,): 1})
        if not rest:
            polynomial = quotient
            shared.append(factor)
    last = _expression(polynomial)
    return (number * last, (*shared,)) if isinstance(last, int) else (number, (*shared, last))


def equal(a: Size, b: Size) -> bool:
    """Whether two sizes are provably equal. An unknown size equals nothing."""
    return a is not None and b is not None and (a == b or _polynomial(a) == _polynomial(b))


@lru_cache(maxsize=4096)
def differ(a: Size, b: Size) -> bool:
    """Whether two sizes are provably different."""
    return a != b and (at_most(apply("add", a, 1), b) or at_most(apply("add", b, 1), a))


def at_most(a: Size, b: Size) -> bool:
    """Whether `a <= b` provably."""
    if a is None or b is None:
        return False
    return _never_negative(_sum(_polynomial(b), _polynomial(a), -1))

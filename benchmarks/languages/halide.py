"""Halide's integers, which do not overflow, and Booleans. A `?` marks a Boolean overload."""

import operator

from termir.language import Boolean, Integer, Language
from termir.term import Kind, Term


class Number(Term):
    value: int


class Truth(Term):
    value: bool


def divide(a, b):
    """Euclidean, and 0 for a divisor of 0."""
    return 0 if b == 0 else a // b if b > 0 else -(a // -b)


def select(condition, a, b):
    return a if condition else b


_ON_INTEGERS, _ON_BOOLEANS = [Integer, Integer], [Boolean, Boolean]
_OPERATORS = {
    "+": (operator.add, _ON_INTEGERS, Integer),
    "-": (operator.sub, _ON_INTEGERS, Integer),
    "negate": (operator.neg, [Integer], Integer),
    "*": (operator.mul, _ON_INTEGERS, Integer),
    "/": (divide, _ON_INTEGERS, Integer),
    "min": (min, _ON_INTEGERS, Integer),
    "max": (max, _ON_INTEGERS, Integer),
    "<": (operator.lt, _ON_INTEGERS, Boolean),
    "<=": (operator.le, _ON_INTEGERS, Boolean),
    "==": (operator.eq, _ON_INTEGERS, Boolean),
    "!=": (operator.ne, _ON_INTEGERS, Boolean),
    "==?": (operator.eq, _ON_BOOLEANS, Boolean),
    "!=?": (operator.ne, _ON_BOOLEANS, Boolean),
    "&&": (operator.and_, _ON_BOOLEANS, Boolean),
    "||": (operator.or_, _ON_BOOLEANS, Boolean),
    "!": (operator.not_, [Boolean], Boolean),
    "select": (select, [Boolean, *_ON_INTEGERS], Integer),
    "select?": (select, [Boolean, *_ON_BOOLEANS], Boolean),
}
_KINDS = {
    name: Kind(name, (Term,), {"__annotations__": dict.fromkeys("abc"[: len(operands)], Term)})
    for name, (_, operands, _) in _OPERATORS.items()
}
language = Language(
    Integer,
    {
        Number: int,
        Truth: (bool, [Boolean], Boolean),
        **{_KINDS[name]: declaration for name, declaration in _OPERATORS.items()},
    },
)
SPELLINGS = {**language.kinds, "-": (_KINDS["-"], _KINDS["negate"])}

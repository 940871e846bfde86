"""A language with two sorts, a partial operator, a tuple of children and a loop."""

import operator

from termir.language import Boolean, Integer, Language
from termir.term import Symbol, Term, binds


class Num(Term):
    value: int


class Total(Term):
    items: tuple[Term, ...]


class Div(Term):
    left: Term
    right: Term


class Less(Term):
    left: Term
    right: Term


class Select(Term):
    condition: Term
    then: Term
    otherwise: Term


class Sum(Term):
    index: Symbol = binds("body")
    count: Term
    body: Term


arithmetic = Language(
    Integer,
    {
        Num: lambda value: value,
        Total: sum,
        Div: operator.floordiv,
        Less: (operator.lt, [Integer, Integer], Boolean),
        Select: (lambda c, a, b: a if c else b, [Boolean, Integer, Integer], Integer),
        Sum: lambda count, body: sum(body(i) for i in range(3) if i < count),
    },
)

"""A rule that is wrong only where an inner binder reuses a name. `termir test` finds such a term.

termir test examples/capture.py
"""

import operator

from termir.language import Integer, Language
from termir.rewrite import rule, wildcards
from termir.term import Symbol, Term, binds, substitute


class Num(Term):
    value: int


class Add(Term, commutative=True):
    left: Term
    right: Term


class Let(Term):
    var: Symbol = binds("body")
    value: Term
    body: Term


language = Language(
    Integer, {Num: lambda value: value, Add: operator.add, Let: lambda value, body: body(value)}
)

v, value, body = wildcards("v value body")


def replace(term, var, value):
    """Substitution as one first writes it. It stops at a shadowing `Let`, but renames none."""
    match term:
        case Add(left, right):
            return Add(replace(left, var, value), replace(right, var, value))
        case Let(inner, bound, rest):
            rest = rest if inner is var else replace(rest, var, value)
            return Let(inner, replace(bound, var, value), rest)
    return value if term is var else term


@rule(Let(v, value, body))
def inline_capturing(v, value, body):
    return replace(body, v, value)


@rule(Let(v, value, body))
def inline(v, value, body):
    return substitute(body, {v: value})

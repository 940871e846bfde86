"""Small languages that know nothing of tensors, for testing the engine."""

from typing import Any

from hypothesis import strategies as st

from termir.term import Symbol, Term, binds


class Num(Term):
    value: int


class Datum(Term):
    value: Any


class Neg(Term):
    operand: Term


class Binary(Term, abstract=True):
    left: Term
    right: Term


class Add(Binary):
    pass


class Mul(Binary):
    pass


class Seq(Term):
    items: tuple[Term, ...]


class Lam(Term):
    param: Symbol = binds("body")
    body: Term


class Let(Term):
    """The variable is visible in the body and not in the value."""

    var: Symbol = binds("body")
    value: Term
    body: Term


class Define(Term):
    var: Symbol = binds(outward=True)
    value: Term


class Program(Term):
    definitions: tuple[Define, ...] = binds("result")
    result: Term


X, Y, Z = SYMBOLS = Symbol("x"), Symbol("y"), Symbol("z")
symbols = st.sampled_from(SYMBOLS)

terms = st.recursive(
    symbols | st.integers(0, 1).map(Num),
    lambda inner: (
        st.tuples(inner, inner).map(lambda parts: Add(*parts))
        | st.tuples(symbols, inner).map(lambda parts: Lam(*parts))
        | st.tuples(symbols, inner, inner).map(lambda parts: Let(*parts))
        | st.tuples(st.lists(st.tuples(symbols, inner), max_size=3), inner).map(
            lambda parts: Program([Define(*pair) for pair in parts[0]], parts[1])
        )
    ),
    max_leaves=8,
)
"""Three variables are reused throughout, so shadowing and capture are common."""


def nameless(term, bound=(), mapping=None):
    """The reference: a tree with de Bruijn indices, in which `mapping` replaces free variables."""
    match term:
        case Symbol() if term in bound:
            return bound[::-1].index(term)
        case Symbol() if mapping and term in mapping:
            return nameless(mapping[term])
        case Add(left, right):
            return "add", nameless(left, bound, mapping), nameless(right, bound, mapping)
        case Lam(param, body):
            return "lam", nameless(body, (*bound, param), mapping)
        case Let(var, value, body):
            return "let", nameless(value, bound, mapping), nameless(body, (*bound, var), mapping)
        case Program(definitions, result):
            values = []
            for definition in definitions:
                values.append(nameless(definition.value, bound, mapping))
                bound = (*bound, definition.var)
            return "program", *values, nameless(result, bound, mapping)
    return term


def tower(build, depth, base):
    for _ in range(depth):
        base = build(base)
    return base

"""A right side captures no variable, whatever names the program reuses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from termir.rewrite import RuleSet, bottom_up, rule, wildcards
from termir.term import Symbol, Term, alpha_equal, free_vars
from tests.support.languages import Define, Let, Program


class Num(Term):
    value: int


class Add(Term):
    left: Term
    right: Term


class Twice(Term):
    of: Term
    plus: Term


X, Y, T = SYMBOLS = Symbol("x"), Symbol("y"), Symbol("t")
v, w, a, b, c, d, rest = wildcards("v w a b c d rest")


def value(term, env):
    match term:
        case Num(number):
            return number
        case Add(left, right):
            return value(left, env) + value(right, env)
        case Twice(of, plus):
            return 2 * value(of, env) + value(plus, env)
        case Let(var, bound, body):
            return value(body, env | {var: value(bound, env)})
        case Program(definitions, body):
            for definition in definitions:
                env = env | {definition.var: value(definition.value, env)}
            return value(body, env)
    return env[term]


symbols = st.sampled_from(SYMBOLS)
terms = st.recursive(
    symbols | st.builds(Num, st.integers(1, 3)),
    lambda inner: (
        st.builds(Add, inner, inner)
        | st.builds(Twice, inner, inner)
        | st.builds(Let, symbols, inner, inner)
        | inner.map(lambda term: Add(term, term))
        | st.builds(
            Program, st.lists(st.builds(Define, symbols, inner), max_size=2).map(tuple), inner
        )
    ),
    max_leaves=12,
)

RULES = [
    rule("float", Add(Let(v, a, b), c), Let(v, a, Add(b, c))),
    rule("computed", Add(Let(v, a, b), c), lambda v, a, b, c: Let(v, a, Add(b, c))),
    rule("both", Add(Let(v, a, b), Let(w, c, d)), Let(v, a, Let(w, c, Add(b, d)))),
    rule("flatten", Let(v, Let(w, a, b), c), Let(w, a, Let(v, b, c))),
    rule("own_binder", Twice(a, b), Let(T, a, Add(Add(T, T), b))),
    rule("block", Add(Program(rest, b), c), Program(rest, Add(b, c))),
    rule("first", Add(c, Program([Define(v, a), *rest], b)), Let(v, a, Add(c, Program(rest, b)))),
]


@pytest.mark.parametrize("order", [RuleSet, bottom_up])
@pytest.mark.parametrize("moving", RULES, ids=lambda r: r.name)
@given(term=terms)
def test_the_value_stays(moving, order, term):
    env = {X: 100, Y: 10_000, T: 1_000_000}
    result = order(moving)(term)
    assert value(result, env) == value(term, env)
    assert set(free_vars(result)) == set(free_vars(term))


def test_a_binder_is_renamed_only_if_it_would_capture():
    rules = RuleSet(RULES[0])
    assert rules(Add(Let(X, Num(1), X), Y)) is Let(X, Num(1), Add(X, Y))
    assert alpha_equal(rules(Add(Let(Y, Num(1), Y), Y)), Let(X, Num(1), Add(X, Y)))


def test_one_scope_that_is_matched_twice():
    shared = Let(X, Y, X)
    result = bottom_up(RULES[2])(Add(shared, shared))
    assert alpha_equal(result, Let(X, Y, Let(T, Y, Add(X, T))))

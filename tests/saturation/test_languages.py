"""Saturation in a user's own language."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from termir import TermirError, rule, saturate, wildcards
from termir.rewrite import ReversedFiring, RuleError, RuleSet
from termir.saturation import Stop
from termir.term import Symbol, Term, binds, free_vars, postorder, substitute, transform
from termir.tools import explain, to_dot


class Num(Term):
    value: int


class Binary(Term, abstract=True):
    left: Term
    right: Term


class Add(Binary): ...


class Mul(Binary): ...


class Div(Binary): ...


class Shl(Binary): ...


class Max(Binary, commutative=True): ...


class Let(Term):
    var: Symbol = binds("body")
    value: Term
    body: Term


X, Y, Z = Symbol("x"), Symbol("y"), Symbol("z")
ZERO, ONE, TWO = map(Num, range(3))
a, b, c, v = wildcards("a b c v")

HALVING = [
    rule("shift", Mul(a, TWO), Shl(a, ONE)),
    rule("regroup", Div(Mul(a, b), c), Mul(a, Div(b, c))),
    rule("cancel", Div(a, a), ONE, when=lambda a: isinstance(a, Num) and a.value != 0),
    rule("times_one", Mul(a, ONE), a),
]
RING = [
    rule("add_commutes", Add(a, b), Add(b, a)),
    rule("mul_commutes", Mul(a, b), Mul(b, a)),
    rule("add_right", Add(Add(a, b), c), Add(a, Add(b, c))),
    rule("mul_right", Mul(Mul(a, b), c), Mul(a, Mul(b, c))),
    rule("distribute", Mul(a, Add(b, c)), Add(Mul(a, b), Mul(a, c))),
    rule("factor", Add(Mul(a, b), Mul(a, c)), Mul(a, Add(b, c))),
    rule("add_zero", Add(a, ZERO), a),
    rule("mul_zero", Mul(a, ZERO), ZERO),
    rule("mul_one", Mul(a, ONE), a),
    rule("add_numbers", Add(Num(a), Num(b)), lambda a, b: Num(a + b)),
    rule("mul_numbers", Mul(Num(a), Num(b)), lambda a, b: Num(a * b)),
    rule("max_same", Max(a, a), a),
    rule("float", Add(Let(v, a, b), c), Let(v, a, Add(b, c))),
    rule("inline", Let(v, a, b), lambda v, a, b: substitute(b, {v: a})),
]


def value(term, env):
    match term:
        case Num(number):
            return number
        case Let(var, bound, body):
            return value(body, env | {var: value(bound, env)})
        case Binary(left, right):
            operation = {Add: int.__add__, Mul: int.__mul__, Max: max}[type(term)]
            return operation(value(left, env), value(right, env))
    return env[term]


symbols = st.sampled_from([X, Y, Z])
terms = st.recursive(
    symbols | st.sampled_from([ZERO, ONE, TWO]),
    lambda inner: st.one_of(
        *[st.builds(kind, inner, inner) for kind in (Add, Mul, Max)],
        st.builds(Let, symbols, inner, inner),
    ),
    max_leaves=8,
)


def test_it_finds_what_a_greedy_order_misses():
    term = Div(Mul(X, TWO), TWO)
    assert RuleSet(*HALVING)(term) is Div(Shl(X, ONE), TWO)
    assert (strategy := saturate(*HALVING))(term) is X
    assert strategy.report.stop is Stop.SATURATED
    assert (strategy.report.cost_before, strategy.report.cost_after) == (4, 1)


@given(terms)
def test_the_value_stays_and_the_size_does_not_grow(term):
    result = saturate(*RING, max_nodes=300)(term)
    env = {X: 7, Y: -1000, Z: 31}
    assert value(result, env) == value(term, env)
    assert len(postorder(result)) <= len(postorder(term))
    assert set(free_vars(result)) <= set(free_vars(term))


@given(terms)
def test_each_step_of_a_derivation_keeps_the_value(term):
    explanation = explain(saturate(*RING, max_nodes=300), term)
    env = {X: 7, Y: -1000, Z: 31}
    for _, before, after in explanation.firings:
        values = dict.fromkeys(free_vars(Add(before, after)), 5) | env
        assert value(before, values) == value(after, values)


def test_the_derivation_leads_from_the_input_to_the_output():
    term = Add(Div(Mul(X, TWO), TWO), Y)
    explanation = explain(saturate(*HALVING), term)
    assert [firing.rule.name for firing in explanation.firings] == [
        "regroup",
        "cancel",
        "times_one",
    ]
    for _, before, after in explanation.firings:
        term = transform(term, lambda part: part, {before: after})
    assert term is explanation.result is Add(X, Y)


def test_a_rule_may_be_used_from_right_to_left():
    rules = rule("double", Shl(a, ONE), Add(a, a)), rule("same", Div(a, a), ONE)
    explanation = explain(
        saturate(*rules, cost=lambda n: 9 * (type(n) is Add)), Max(Add(X, X), Shl(X, ONE))
    )
    assert explanation.result is Max(Shl(X, ONE), Shl(X, ONE))
    assert [type(firing) for firing in explanation.firings] == [ReversedFiring]
    assert "1. double, from right to left" in explanation.report(trace=True)


def test_shared_work_counts_once():
    """As a tree, factoring is smaller. But both products are needed anyway."""
    xy, xz = Mul(X, Y), Mul(X, Z)
    term = Div(Add(xy, xz), Shl(xy, xz))
    assert saturate(*RING)(term) is term
    assert saturate(*RING)(Div(Mul(X, Add(Y, Z)), Shl(xy, xz))) in (
        term,
        Div(Add(xz, xy), Shl(xy, xz)),
    )
    assert len(postorder(saturate(*RING)(Add(xy, xz)))) == 5


def test_a_commutative_kind_is_equal_to_its_mirror_image():
    assert saturate(rule("same", Div(a, a), ONE))(Div(Max(X, Y), Max(Y, X))) is ONE
    rules = RuleSet(rule("least", Max(a, ZERO), a))
    assert rules(Max(ZERO, X)) is rules(Max(X, ZERO)) is X


def long_sum(count):
    term = ZERO
    for index in range(count):
        term = Add(term, Symbol(f"v{index}"))
    return term


@pytest.mark.parametrize(
    ("limit", "stop"),
    [
        ({"max_nodes": 500}, Stop.NODES),
        ({"max_rounds": 2}, Stop.ROUNDS),
        ({"max_seconds": 0.05, "max_nodes": 10**9, "max_rounds": 10**9}, Stop.SECONDS),
    ],
)
def test_a_limit_ends_in_the_best_so_far(limit, stop):
    strategy, term = saturate(*RING, **limit), long_sum(30)
    assert ZERO not in postorder(strategy(term))
    assert strategy.report.stop is stop
    assert stop.value in str(strategy.report)


def test_an_explosive_rule_does_not_starve_a_slow_one():
    countdown = rule("countdown", Shl(a, Num(b)), lambda a, b: Shl(a, Num(b - 1)) if b else a)
    term = Div(long_sum(30), Shl(X, Num(18)))
    assert saturate(*RING, countdown, max_nodes=20_000, max_rounds=20)(term).right is X


def test_a_pattern_may_look_into_many_classes():
    lhs, term = a, X
    for _ in range(45):
        lhs, term = Shl(lhs, ONE), Shl(term, ONE)
    assert saturate(rule("deep", lhs | Div(a, ONE), a))(term) is X


def test_depth_is_no_limit():
    term = X
    for _ in range(5_000):
        term = Div(Mul(term, ONE), Y)
    assert len(postorder(saturate(*HALVING[2:])(term))) == 5_002


def test_it_pickles_and_draws():
    strategy = pickle.loads(pickle.dumps(saturate(HALVING[0], HALVING[3])))
    assert strategy(Mul(Mul(X, ONE), TWO)) is Mul(X, TWO)
    picture = to_dot(strategy.report.graph)
    assert picture.count("subgraph cluster") == 4
    assert "Shl" in picture


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: saturate([*RING]), "takes rules and rule sets"),
        (lambda: saturate(*RING, cost="speed"), 'cost is "size"'),
        (lambda: saturate(*RING, max_nodes=0), "max_nodes is above 0"),
        (lambda: saturate(*RING, cost="flops")(X), "is for tensor programs"),
        (lambda: saturate(*RING, cost=lambda node: -1)(X), "a number from 0 up"),
    ],
)
def test_mistakes(make, message):
    with pytest.raises(TermirError, match=message):
        make()


def test_a_rule_that_raises_is_named():
    with pytest.raises(RuleError, match=r"rule broken, on Add.*ZeroDivisionError"):
        saturate(rule("broken", Add(a, b), lambda: 1 / 0))(Add(X, Y))

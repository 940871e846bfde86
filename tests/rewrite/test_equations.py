"""Compiled first-order equations, with the walker as the reference."""

import pickle
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from termir.rewrite import (
    Equations,
    LoopError,
    Observer,
    RuleError,
    RuleSet,
    bottom_up,
    differs,
    joins,
    rule,
    wildcards,
)
from tests.support.languages import Add, Datum, Lam, Mul, Neg, Num, Seq, X, Y, tower

a, b, c = wildcards("a b c")
ZERO, ONE = Num(0), Num(1)

ALGEBRA = [
    rule("cancel", Neg(Neg(a)), a),
    rule("neg_one", Neg(ONE), Add(Mul(ZERO, ONE), Num(-1))),
    rule("push", Neg(Add(a, b)), Add(Neg(a), Neg(b))),
    rule("add_zero", Add(a, ZERO), a),
    rule("opposite", Add(a, Neg(a)), ZERO),
    rule("associate", Add(Add(a, b), c), Add(a, Add(b, c))),
    rule("same_number", Mul(Num(a), Num(a)), Neg(Num(a))),
    rule("mul_zero", Mul(ZERO, a), ZERO),
    rule("pull_left", Mul(Neg(a), b), Neg(Mul(a, b))),
    rule("distribute", Mul(Add(a, b), c), Add(Mul(a, c), Mul(b, c))),
]
expressions = st.recursive(
    st.sampled_from([ZERO, ONE, Num(True), X, Y]),
    lambda inner: (
        st.tuples(st.sampled_from([Add, Mul]), inner, inner).map(lambda p: p[0](p[1], p[2]))
        | st.tuples(st.sampled_from([Neg, Neg, lambda t: Lam(X, Seq([t]))]), inner).map(
            lambda p: p[0](p[1])
        )
    ),
    max_leaves=10,
)

# Peano arithmetic, with Neg for the successor.
PEANO = (
    rule("add_z", Add(ZERO, b), b),
    rule("add_s", Add(Neg(a), b), Neg(Add(a, b))),
    rule("mul_z", Mul(ZERO, b), ZERO),
    rule("mul_s", Mul(Neg(a), b), Add(b, Mul(a, b))),
)


def peano(number):
    return tower(Neg, number, ZERO)


class Log(Observer):
    def __init__(self):
        self.firings = []

    def fired(self, firing):
        self.firings.append((firing.rule.name, firing.before, firing.after))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(ALGEBRA), unique=True, min_size=3), st.lists(expressions, max_size=4)
)
def test_compiled_rules_agree_with_the_walker(rules, terms):
    walked = RuleSet(*rules)(Seq(terms), Observer())
    assert Equations(*rules)(Seq(terms)) is walked
    assert Equations(*rules)(Seq(terms), Observer()) is walked


def test_a_rule_set_is_compiled_just_if_it_is_first_order():
    assert RuleSet(*PEANO).equations is not None
    assert RuleSet(*PEANO, rule("computed", Num(a), lambda: None)).equations is None
    with pytest.raises(RuleError, match="rule listed is not a first-order equation"):
        Equations(rule("listed", Seq([a]), a))


def test_sub_kinds_still_match():
    class Minus(Neg):
        pass

    assert RuleSet(ALGEBRA[0])(Minus(Neg(X))) is X


def test_recursion_takes_any_depth():
    assert RuleSet(*PEANO)(Add(peano(100_000), peano(1))) is peano(100_001)
    assert RuleSet(*PEANO)(Mul(peano(100_000), peano(1))) is peano(100_000)


def test_conditions_compare_normal_forms():
    square = rule("square", Lam(a, b), ONE, when=joins(Mul(b, b), Add(b, b)) & differs(b, ZERO))
    rules = RuleSet(square, *PEANO)
    terms = [Lam(X, peano(number)) for number in range(4)]
    assert rules(Seq(terms)) is rules(Seq(terms), Log()) is Seq([*terms[:2], ONE, terms[3]])
    with pytest.raises(RuleError, match="compares normal forms"):
        bottom_up(square)(terms[0])
    with pytest.raises(RuleError, match="guard uses 'c'"):
        rule("unbound", Neg(a), a, when=joins(a, c))


def test_an_observer_sees_every_firing():
    Equations(*PEANO)(Add(peano(1), X), log := Log())
    assert log.firings == [
        ("add_s", Add(peano(1), X), Neg(Add(ZERO, X))),
        ("add_z", Add(ZERO, X), X),
    ]


def test_a_cycle_is_reported_without_gaps():
    down = rule("down", Add(Neg(a), b), Add(a, b))
    up = rule("up", Add(ZERO, b), Add(peano(1), b))
    with pytest.raises(LoopError, match="loops through") as caught:
        Equations(down, up)(Add(peano(5), X))
    assert set(caught.value.rules) == {down, up}


def test_a_loop_of_ever_longer_descents_ends():
    down = rule("down", Add(Neg(a), b), Add(a, b))
    again = rule("again", Add(ZERO, b), Add(b, Neg(b)))
    with pytest.raises(LoopError):
        Equations(down, again, max_steps=20_000)(Add(ZERO, ZERO))


def test_a_part_of_the_left_side_that_the_right_side_repeats_is_kept():
    swap = rule("swap", Mul(Add(Neg(a), ONE), b), Add(b, Add(Neg(a), ONE)))
    other = rule("other", Mul(Add(Neg(a), ZERO), b), Add(Neg(b), Add(Neg(a), ONE)))
    assert Equations(swap, other)(Mul(Add(Neg(X), ONE), Y)) is Add(Y, Add(Neg(X), ONE))
    assert Equations(swap, other)(Mul(Add(Neg(X), ZERO), Y)) is Add(Neg(Y), Add(Neg(X), ONE))


def test_a_condition_that_asks_for_itself_is_a_loop():
    with pytest.raises(LoopError, match="loops through ask"):
        Equations(rule("ask", Neg(a), a, when=joins(Neg(a), a)))(Neg(X))


def test_a_run_keeps_nothing_alive():
    equations, leaf = Equations(*PEANO), Datum("only here")
    watch = weakref.ref(leaf)
    equations(Mul(peano(1), Neg(leaf)))
    del leaf
    assert watch() is None


def test_equations_can_be_pickled():
    copy = pickle.loads(pickle.dumps(Equations(*PEANO, max_steps=99)))
    assert (copy(Mul(peano(2), peano(3))), copy.max_steps) == (peano(6), 99)

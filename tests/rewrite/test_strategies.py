import pickle

import pytest

from termir.rewrite import (
    LoopError,
    RuleError,
    RuleSet,
    ShadowedRuleWarning,
    bottom_up,
    choice,
    fixpoint,
    once,
    repeat,
    rule,
    sequence,
    top_down,
    wildcards,
)
from tests.support.languages import Add, Mul, Neg, Num, X, Y, Z, tower

a, b, c = wildcards("a b c")
cancel = rule("cancel", Neg(Neg(a)), a)
push = rule("push", Neg(Add(a, b)), Add(Neg(a), Neg(b)))
fold = rule("fold", Add(Num(a), Num(b)), lambda a, b: Num(a + b))
count_down = rule("count_down", Num(a), lambda a: Num(a - 1) if a else None)
to_mul = rule("to_mul", Add(a, b), Mul(a, b))
to_add = rule("to_add", Mul(a, b), Add(a, b))


@pytest.mark.parametrize(
    ("strategy", "before", "after"),
    [
        (RuleSet(push, cancel), Neg(Add(Neg(X), Add(Y, Z))), Add(X, Add(Neg(Y), Neg(Z)))),
        (bottom_up(push), Neg(Add(X, Add(Y, Z))), Add(Neg(X), Neg(Add(Y, Z)))),
        (top_down(push), Neg(Add(X, Add(Y, Z))), Add(Neg(X), Add(Neg(Y), Neg(Z)))),
        (bottom_up(fold), Add(Add(Num(1), Num(2)), Num(3)), Num(6)),
        (top_down(fold), Add(Add(Num(1), Num(2)), Num(3)), Add(Num(3), Num(3))),
        (top_down(count_down), Add(Num(2), Num(1)), Add(Num(1), Num(0))),
        (top_down(count_down), Add(Num(1), Num(2)), Add(Num(0), Num(1))),
        (bottom_up(count_down), Add(Num(2), Num(1)), Add(Num(1), Num(0))),
        (top_down(rule("wrap", Num(a), Neg(Num(a)))), Num(1), Neg(Num(1))),
        (once(count_down), Add(Num(5), Num(7)), Add(Num(4), Num(7))),
        (repeat(once(count_down), 3), Num(5), Num(2)),
        (fixpoint(once(count_down)), Add(Num(2), Num(7)), Add(Num(0), Num(0))),
        (sequence(to_mul, fold), Add(Num(1), Num(2)), Mul(Num(1), Num(2))),
        (RuleSet(to_add) >> fold >> Neg, Mul(Num(1), Num(2)), Neg(Num(3))),
        (choice(cancel, to_mul, fold), Add(Num(1), Num(2)), Mul(Num(1), Num(2))),
        (choice(cancel, to_mul), X, X),
        (RuleSet(fold) + to_mul, Add(Add(Num(1), Num(2)), X), Mul(Num(3), X)),
    ],
)
def test_strategies(strategy, before, after):
    assert strategy(before) is after


@pytest.mark.parametrize("order", [RuleSet, bottom_up, top_down])
def test_depth_and_sharing_cost_nothing(order):
    assert order(count_down)(tower(Neg, 100_000, Num(1))) is tower(Neg, 100_000, Num(0))
    doubled = [tower(lambda term: Add(term, term), 200, Num(leaf)) for leaf in (1, 0)]
    assert order(count_down)(doubled[0]) is doubled[1]


@pytest.mark.parametrize(
    "strategy",
    [RuleSet(to_mul, to_add), RuleSet(fold, to_mul, to_add), fixpoint(bottom_up(to_mul, to_add))],
)
def test_a_loop_is_reported_as_its_cycle(strategy):
    with pytest.raises(LoopError, match="loops through") as caught:
        strategy(Neg(Add(X, Y)))
    assert set(caught.value.rules) == {to_mul, to_add}
    assert {firing.before for firing in caught.value.firings} == {Add(X, Y), Mul(X, Y)}


@pytest.mark.parametrize(
    ("order", "rhs"),
    [(RuleSet, Neg(Add(Neg(a), b))), (RuleSet, Neg(Add(a, b))), (top_down, Neg(Add(Neg(a), b)))],
)
def test_endless_growth_is_reported(order, rhs):
    with pytest.raises(LoopError, match="grow"):
        order(rule("grow", Add(a, b), rhs))(Add(X, Y))


def test_the_budget_can_be_raised():
    with pytest.raises(LoopError):
        RuleSet(count_down)(Num(20_000))
    assert RuleSet(count_down, max_firings=30_000)(Num(20_000)) is Num(0)


def test_a_rule_that_gives_back_its_input_declines():
    assert RuleSet(rule("swap", Add(a, b), Add(b, a)))(Add(X, X)) is Add(X, X)


def test_a_shadowed_rule_is_an_error_and_in_a_sum_a_warning():
    add_zero = rule("add_zero", Add(a, Num(0)), a)
    with pytest.raises(RuleError, match="add_zero can never fire: to_mul comes first"):
        RuleSet(to_mul, add_zero)
    with pytest.warns(ShadowedRuleWarning):
        RuleSet(to_mul) + RuleSet(add_zero)
    assert len(RuleSet(add_zero, rule("twice", Add(a, a), a), to_mul)) == 3


def test_a_rule_set_that_has_run_can_be_pickled():
    rules = RuleSet(cancel, push)
    result = rules(Neg(Add(Neg(X), Y)))
    assert pickle.loads(pickle.dumps(rules))(Neg(Add(Neg(X), Y))) is result

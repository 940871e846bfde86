"""Termination and critical pairs."""

import pytest

from termir import RuleSet, attributes, ops, rule, wildcards
from termir.ir import OpFamily, Tuple, constant, dtypes
from termir.prove import check_termination, critical_pairs
from termir.rewrite import joins
from termir.term import Term

x, y, z, p, q, inner = wildcards("x y z p q inner")
permute = ops.permute_dims
rounding = OpFamily("f", ops.floor, ops.ceil)

mul_one = rule("mul_one", x * 1, x)
distribute = rule("distribute", x * (y + z), x * y + x * z)
fuse = rule(permute(permute(x, axes=p), axes=q), name="fuse")(
    lambda x, p, q: permute(x, axes=[p[i] for i in q])
)


def test_rules_that_shrink_or_distribute_terminate():
    again = rule("again", rounding(rounding(x).named(inner)), inner)
    report = check_termination(RuleSet(mul_one, distribute, again))
    assert report.terminates and len(report.descending) == 3


@pytest.mark.parametrize(
    "looping",
    [
        rule("swap", x - y, y - x),
        rule("regroup", (x + y) + z, x + (y + z)),  # `+` matches in both orders
        rule("grow", -x, ops.negative(x * 1)),
        rule("copy", ops.where(x, y, z), ops.where(x, z, z) * 1),
        rule("axes", ops.flip(x, axis=0), ops.flip(x, axis=1)),
    ],
    ids=lambda looping: looping.name,
)
def test_a_rule_that_may_loop_is_named(looping):
    report = check_termination(RuleSet(mul_one, looping))
    assert (report.terminates, report.not_descending) == (False, [looping])


def test_of_two_rules_that_undo_each_other_the_later_is_named():
    back = rule("back", x + -y, x - y)
    assert check_termination(RuleSet(rule("forth", x - y, x + -y), back)).not_descending == [back]


def test_computed_attributes_are_within_reach():
    a, b = attributes("a b")
    as_data = rule("as_data", permute(permute(x, axes=a), axes=b), permute(x, axes=a[b]))
    assert check_termination(RuleSet(mul_one, fuse)).terminates
    assert check_termination(RuleSet(mul_one, as_data)).terminates


def test_each_branch_of_a_computed_right_side_must_descend():
    grows = rule("grows", -x, lambda x: x if x.ty.ndim else ops.negative(x * 1))
    assert check_termination(RuleSet(grows)).not_descending == [grows]


def test_a_right_side_that_takes_its_operands_apart_is_out_of_reach():
    report = check_termination(RuleSet(rule("opens", -x, lambda x: -x.args[0])))
    assert not report.terminates and "opens: out of reach" in str(report)


def test_another_language_terminates():
    class Zero(Term):
        pass

    class Next(Term):
        before: Term

    class Plus(Term):
        left: Term
        right: Term

    base = rule("base", Plus(Zero(), y), y)
    step = rule("step", Plus(Next(x), y), Plus(x, Next(y)))
    back = rule("back", Plus(x, Next(y)), Plus(Next(x), y))
    assert check_termination(RuleSet(base, step)).terminates
    assert check_termination(RuleSet(base, step, back)).not_descending == [back]


class Binary(Term, abstract=True):
    left: Term
    right: Term


class Pair(Binary):
    pass


class Tagged(Binary):
    tag: Term


class Leaf(Term):
    pass


class Maybe(Term):
    first: Term
    second: Term = None


class Bag(Term):
    items: tuple[Term, ...]


class Box(Term):
    items: tuple[Term, ...]


class Padded(Term):
    inner: Term

    @staticmethod
    def _prepare(inner):
        return (Pair(inner, inner),)


either = ops.abs(x) | ops.negative(x)
LOOPS = {
    "an abstract kind": [(Binary(x, y), Pair(y, x))],
    "a kind with more fields": [(Binary(x, y), Tagged(y, x, Leaf()))],
    "a child that is left out": [(Maybe(x), Maybe(Leaf(), x))],
    "a rest that is a list": [(Bag([*x]), Box(x)), (Box([*x]), Bag(x))],
    "a list that grows": [(Bag([Pair(x, y), *z]), Bag([Pair(x, y), x, *z]))],
    "a kind that changes its fields": [(Pair(x, x), Padded(x))],
    "a list as an operand": [
        (ops.concat(Tuple(x)), ops.stack(x)),
        (ops.stack(Tuple(x)), ops.concat(x)),
    ],
    "a number as a right side": [(constant(x), ops.ones((), dtype="int8") * 1), (x * 1, 1)],
    "a primitive value": [(ops.tril(x, 1.0), ops.triu(x, 1)), (ops.triu(x, 1.0), ops.tril(x, 1))],
    "one choice in two places": [
        (either - either, ops.where(x, x, x)),
        (ops.where(x, x, x), ops.abs(x) - ops.negative(x)),
    ],
}


@pytest.mark.parametrize("name", LOOPS)
def test_all_that_a_pattern_matches_or_builds_counts(name):
    rules = [rule(f"r{number}", *sides) for number, sides in enumerate(LOOPS[name])]
    assert not check_termination(RuleSet(*rules)).terminates


def test_a_condition_must_descend_too():
    def conditional(side):
        return RuleSet(rule("r", Pair(x, y), x, when=joins(side, y)))

    assert check_termination(conditional(x)).terminates
    assert not check_termination(conditional(Pair(y, x))).terminates


def test_abstract_kinds_and_rests_can_descend():
    first = rule("first", Binary(x, y), x)
    drop = rule("drop", Bag([*x, Leaf(), *y]), Bag([*x, *y]))
    assert check_termination(RuleSet(first, drop)).terminates


def test_a_pair_that_does_not_join_has_an_example():
    (pair,) = critical_pairs(RuleSet(rule("double", x + x, x * 2), distribute)).unjoined
    assert (pair.outer.name, pair.inner.name) == ("distribute", "double")
    assert pair.results[0] is not pair.results[1]


def test_computed_right_sides_are_run():
    assert critical_pairs(RuleSet(fuse)).joined == 1
    away = rule("away", permute(x, axes=[1, 0]), ops.copy(permute(x * 1, axes=[1, 0]) * 1))
    assert critical_pairs(RuleSet(fuse, away, max_firings=50)).unjoined


def test_guards_that_exclude_each_other_make_no_pair():
    def integer(x):
        return dtypes.is_integer(x.ty.dtype)

    first = rule("first", x + x, x * 2, when=integer)
    second = rule("second", x + x, ops.copy(x), when=lambda x: not integer(x))
    report = critical_pairs(RuleSet(first, second))
    assert not report.unjoined
    assert critical_pairs(RuleSet(first, second.unguarded)).unjoined

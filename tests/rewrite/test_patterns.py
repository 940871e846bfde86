import pytest

import termir
from termir.rewrite import Context, Rule, RuleError, RuleSet, rule, wildcards
from termir.term import Symbol, free_vars
from tests.support.languages import Add, Binary, Datum, Lam, Mul, Neg, Num, Seq, X, Y, Z

a, b, xs, ys, _ = wildcards("a b xs ys _")


def matches(pattern, term):
    return list(Rule("probe", pattern, lambda: None).matches(term, Context(term)))


@pytest.mark.parametrize(
    ("pattern", "term", "expected"),
    [
        (Add(a, b), Add(X, Y), [{"a": X, "b": Y}]),
        (Add(a, b), Mul(X, Y), []),
        (Add(a, a), Add(X, X), [{"a": X}]),
        (Add(a, a), Add(X, Y), []),
        (Add(_, _), Add(X, Y), [{}]),
        (Add(a, Num(0)), Add(X, Num(0)), [{"a": X}]),
        (Add(a, Num(0)), Add(X, Num(False)), []),
        (Add(Datum(a), Datum(a)), Add(Datum(1), Datum(1.0)), []),
        (Datum((a, 0.0)), Datum((1, -0.0)), []),
        (Datum((a, (b, 3))), Datum((1, (2, 3))), [{"a": 1, "b": 2}]),
        (Datum((a, b)), Datum("ab"), []),
        (Binary(a, _), Mul(X, Y), [{"a": X}]),
        (Seq([a, *xs]), Seq([X, Y, Z]), [{"a": X, "xs": (Y, Z)}]),
        (Seq([*xs, a]), Seq([]), []),
        (Seq([*_, Neg(a), *_]), Seq([Neg(X), Y, Neg(Z)]), [{"a": X}, {"a": Z}]),
        (Seq([*xs, *xs]), Seq([X, Y, X, Y]), [{"xs": (X, Y)}]),
        (Add(a, _) | Add(_, a), Add(X, Y), [{"a": X}, {"a": Y}]),
        (Neg(a) | Add(a, b), Neg(X), [{"a": X, "b": None}]),
        (Add(a, Neg(a) | a), Add(X, X), [{"a": X}]),
        (Neg(Num(a).named("b")), Neg(Num(1)), [{"a": 1, "b": Num(1)}]),
        (Num(a.where(lambda value: value > 1)), Num(1), []),
        (Neg(a.is_a(Num, Add)), Neg(Num(1)), [{"a": Num(1)}]),
        (Neg(a.is_a(Symbol)), Neg(Num(1)), []),
        (Lam(a, Add(a, b)), Lam(X, Add(X, Y)), [{"a": X, "b": Y}]),
        (Lam(a, Add(a, b)), Lam(X, Add(Y, X)), []),
    ],
    ids=repr,
)
def test_matching(pattern, term, expected):
    assert matches(pattern, term) == expected


def test_a_failed_guard_or_right_side_tries_the_next_alternative():
    either = Add(a, _) | Add(_, a)
    assert RuleSet(rule("guard", either, a, when=lambda a: a is Y))(Add(X, Y)) is Y
    assert RuleSet(rule("decline", either, lambda a: a if a is Y else None))(Add(X, Y)) is Y


def test_lists_are_spliced_on_the_right():
    flatten = RuleSet(rule("flatten", Seq([*xs, Seq([*a]), *ys]), Seq([*xs, *a, *ys])))
    assert flatten(Seq([X, Seq([Y, Seq([Z])]), Seq([])])) is Seq([X, Y, Z])


def test_rules_fire_under_binders():
    unused = rule("unused", Lam(a, b), b, when=lambda a, b: a not in free_vars(b))
    assert RuleSet(unused)(Lam(X, Lam(Y, X))) is Lam(X, X)


def test_single_use_counts_the_parents():
    cancel = RuleSet(rule("cancel", Neg(Neg(a).single_use()), a))
    assert cancel(Add(Neg(Neg(X)), Y)) is Add(X, Y)
    assert cancel(shared := Add(Neg(Neg(X)), Neg(X))) is shared


def test_a_miss_names_the_test_that_failed():
    def positive(b):
        return b > 0

    probe = rule("probe", Add(a, Num(b)), a, when=positive)
    assert probe.miss(Add(X, Y), Context(X))[2:] == ("a Num", Y)
    assert probe.miss(Add(X, Num(0)), Context(X)).source is positive
    assert probe.miss(Add(X, Num(1)), Context(X)) is None


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda: rule("r", Neg(a), b), "right side uses 'b'"),
        (lambda: rule("r", Neg(a), lambda b: b), "right side uses 'b'"),
        (lambda: rule("r", Neg(a), a, when=lambda b: True), "guard uses 'b'"),
        (lambda: rule("r", Neg(a) | Add(a, b), b), "only in some alternatives"),
        (lambda: rule("r", Neg(a), a | X), "cannot be on the right"),
        (lambda: rule("r", 3, X), "expected a pattern"),
        (lambda: Add(a, 3), "takes a term"),
        (lambda: Neg(wildcards("a")), r"found the list \[a\]; one wildcard is made by"),
        (lambda: bool(Neg(a)), "no truth value"),
        (lambda: wildcards("ctx"), "other than 'ctx'"),
    ],
)
def test_mistakes_are_refused_at_definition(define, message):
    with pytest.raises(RuleError, match=message):
        define()


@pytest.mark.parametrize("rhs", [lambda: 1 / 0, lambda: 3])
def test_a_faulty_right_side_is_reported_under_its_rule(rhs):
    with pytest.raises(RuleError, match=r"rule faulty, on Neg\(x\)"):
        RuleSet(rule("faulty", Neg(a), rhs))(Neg(X))


def test_numbers_that_no_rule_names_do_not_hide_those_that_one_does():
    (a,) = termir.wildcards("a")
    rules = termir.RuleSet(
        termir.rule("seven", a * 7, -a), termir.rule("nine", a - termir.const(9.0), a)
    )
    v = termir.var("v")
    assert [rules(v * n) for n in (5, 7, 6)] == [v * 5, -v, v * 6]
    assert [rules(v - n) for n in (5, 9, 7)] == [v - 5, v, v - 7]

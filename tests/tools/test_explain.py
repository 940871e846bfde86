import re

import pytest

import termir
from termir import ops
from termir.formats.relay import parse
from termir.rewrite import RuleSet, rule, wildcards
from termir.term import TermirError
from termir.tools import explain
from tests.support.languages import Add, Mul, Neg, Num, Seq, X, Y

a, b = wildcards("a b")
add_zero = rule("add_zero", Add(a, Num(0)), a)
cancel = rule("cancel", Neg(Neg(a)), a)


def reasons(rules, term, focus):
    return [miss.reason for miss in explain(rules, term, [focus]).records[focus].nearest()]


def is_large(number):
    return number > 9


@pytest.mark.parametrize(
    ("probe", "reason"),
    [
        (rule("r", Add(a, Neg(b)), a), "sub-pattern Neg(b): expected a Neg, found Num(2)"),
        (rule("r", Add(a, a), a), "expected the same value as the first a, found Num(2)"),
        (rule("r", Add(a, Num(b.where(is_large))), a), "the guard is_large is false for 2"),
        (rule("r", Add(a, Num(b)), a, when=lambda b: b < 0), "`b < 0` is false for a = x, b = 2"),
        (rule("r", Add(a, b), lambda: None), "the right side declined for a = x, b = Num(2)"),
        (rule("r", Add(a, b), Add(a, b)), "the right side is the term itself"),
        (rule("r", Add(a, Num(3)) | Mul(a, b), a), "expected Num(3), found Num(2)"),
    ],
)
def test_a_miss_says_what_failed(probe, reason):
    (found,) = reasons(probe, Add(X, Num(2)), probe)
    assert reason in found


def test_the_nearest_misses_come_first():
    probe = rule("probe", Add(Neg(a), Neg(a)), a)
    terms = [Add(X, X), Add(Y, Y), Add(Neg(X), Y), Add(Neg(X), Neg(Y))]
    explanation = explain(probe, Seq(terms))
    assert [miss.term for miss in explanation.records[probe].nearest(2)] == [terms[3], terms[2]]
    assert "and 1 more" in explanation.report()


def test_an_earlier_rule_is_named_when_it_takes_the_term():
    flip = rule("flip", Add(Neg(a), b), Mul(b, a))
    assert reasons(RuleSet(add_zero, flip), Add(Neg(X), Num(0)), flip) == [
        "it matches, but add_zero comes first"
    ]


def test_a_rule_whose_root_never_occurs():
    assert "has the root of this pattern" in explain(cancel, Add(X, Y)).report()


def test_the_trace_and_the_counts():
    rules, term = RuleSet(add_zero, cancel), Neg(Add(Neg(Add(X, Num(0))), Num(0)))
    explanation = explain(rules, term)
    assert explanation.result is rules(term) is X
    report = explanation.report(trace=True, stats=True)
    assert report.startswith("1. add_zero\n  - Add(x, Num(0))\n  + x\n2. add_zero\n")
    assert re.search(r"\nadd_zero +2 +2 +[\d.]+\ncancel +1 +2 ", report)
    assert report.endswith("3 firings; the program is changed")


def test_a_loop_is_shown_as_its_cycle():
    explanation = explain(rule("swap", Add(a, b), Add(b, a)), Add(X, Y))
    report = explanation.report(trace=True)
    assert explanation.result is None
    assert "--swap--> Add(x, y)" in report
    assert "--swap--> Add(y, x)" in report
    assert len(report.splitlines()) < 100


def test_an_unknown_rule_gets_a_suggestion():
    with pytest.raises(TermirError, match=r"no rule 'cancle'.*: cancel$"):
        explain(RuleSet(add_zero, cancel), X, ["cancle"])


def test_a_miss_in_a_module_has_its_place_and_looks_through_bindings():
    module = parse(
        "def @main(%x: float32) {\n let %e = sin(%x);\n let %l = log(%e);\n %l }", "m.rly"
    )
    report = explain(rule("log_exp", ops.log(ops.exp(a)), a), module).report()
    assert "missed at @main, l (m.rly:3:6): log(%e)" in report
    assert "sub-pattern exp(a): expected a call of exp, found sin(%x)" in report


def test_the_nearest_order_of_operands_is_blamed():
    k, s = termir.wildcards("k s")
    scaled = termir.rule("scaled", termir.ops.permute_dims(k) * termir.constant(s), k)
    wrong = termir.ops.reshape(termir.var("b", (6,)), (3, 2))
    for term in (wrong * 0.35, 0.35 * wrong):
        assert "of permute_dims, found reshape(" in explain(scaled, term).report()

"""Proofs in a user's language. No rule here is tested first, so each verdict is Z3's own."""

import operator

import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st

from examples import capture
from examples.peephole import (
    MASK,
    ZERO,
    Add,
    And,
    Binary,
    Const,
    Let,
    Mul,
    Neg,
    Not,
    Shl,
    Shr,
    Sub,
    mul_to_shift,
    peephole,
)
from termir import RuleSet, attributes, rule, wildcards
from termir.language import Integer, Language, Word
from termir.prove import check_termination, critical_pairs, prove, prove_rule
from termir.prove.terms.branches import explore
from termir.prove.terms.integers import Number, lifted
from termir.term import Symbol, Term, free_vars, substitute
from tests.support.outside import needs_corpus
from tests.support.sorted_language import Div, Less, Num, Select, Sum, Total

x, y, z, a, b, v, w = wildcards("x y z a b v w")
(n,) = attributes("n")
T = Symbol("t")
POWERS = {2: 1, 4: 2, 8: 3}


def verdict(lhs, rhs, when=None):
    return prove_rule(rule("r", lhs, rhs, when=when), examples=0).verdict


def test_the_example_is_proved():
    assert {proof.verdict for proof in prove(peephole, examples=0)} == {"proved"}


def test_testing_a_rule_first_leaves_it_as_it_was():
    assert prove_rule(mul_to_shift, examples=5).verdict == "proved"


def log2(number):
    return number.bit_length() - 1


def are_zero(a, b):
    first, *others = a, b
    for number in others:
        if number != 0:
            return False
    return all(n == 0 for n in (first or 0,))


RIGHT = [
    (Add(Add(x, Const(a)), Const(b)), x, are_zero),
    (Mul(x, Const(a)), lambda x, a: Shl(x, Const(log2(a))), lambda a: bin(a).count("1") == 1),
    (Mul(x, Const(a)), lambda x, a: Shl(x, Const(POWERS[a])), lambda a: a in POWERS),
    (Shl(x, Const(a)), lambda x, a: Mul(x, Const(1 << a)), lambda a: 0 <= a < 32),
    (Shr(Const(a), Const(b)), lambda a, b: Const(a >> b), None),
    (Shl(Const(a), Const(b)), lambda a, b: Const((a << b) % 2**32 if b < 32 else 0), None),
    (Sub(x, Const(n)), Add(x, Const(-n)), n > 0),
    (Sub(x, y), ZERO, lambda x, y: x is y),
    (Add(x, y), x, lambda y: y is ZERO),
    (Neg(x), lambda x: Const(-x.value) if isinstance(x, Const) else None, None),
    (Not(x), lambda x: x.operand if type(x) is Not else None, None),
    (Add(Let(v, x, y), z), Let(v, x, Add(y, z)), None),
    (Let(v, Let(w, x, y), z), Let(w, x, Let(v, y, z)), None),
    (Let(v, x, v), x, None),
    (Mul(x, y), Let(T, x, Mul(T, y)), None),
    (Let(v, x, y), lambda v, x, y: substitute(y, {v: x}), None),
    (Let(v, x, Add(y, z)), Add(Let(v, x, y), z), lambda v, z: v not in free_vars(z)),
    (Div(x, x), Num(1), None),
    (Select(Less(x, x), y, z), z, None),
    (Sum(v, x, Total([y, z])), Total([Sum(v, x, y), Sum(v, x, z)]), None),
]
WRONG = [
    (Add(x, Const(a)), x, lambda a: a * 0x9E3779B9 & MASK == 0x12345678),
    (Mul(x, Const(a)), lambda x, a: Shl(x, Const(log2(a))), lambda a: a > 0 and a % 2 == 0),
    (Shl(Shl(x, Const(a)), Const(b)), lambda x, a, b: Shl(x, Const(a + b)), None),
    (Sub(x, y), lambda x, y: x if x is y else None, None),
    (Not(x), lambda x: x.operand if type(x) is Neg else None, None),
    (And(x, Const(a)), lambda x, a: None if 0 // a == 0 else x, None),
    (Binary(x, ZERO), x, None),
    (Div(x, Num(a)), x, lambda a: a in (1, -1)),
    (Select(z, x, y), Select(z, x, Div(y, Div(x, x))), None),
]
WRONG_UNDER_BINDERS = [
    (Let(v, x, y), y, None),
    (Let(v, x, Mul(y, ZERO)), Mul(y, ZERO), None),
    (Let(v, x, Add(y, z)), Add(Let(v, x, y), z), None),
    (Let(v, x, Let(w, y, v)), x, None),
    (Let(v, x, Let(w, y, z)), Let(w, y, Let(v, x, z)), None),
    (Sub(Let(v, x, y), y), ZERO, None),
    (Let(v, x, y), y, lambda v, x: v not in free_vars(x)),
    (Mul(x, y), lambda x, y: Let(T, x, Mul(T, y)), None),
    (Sum(v, x, Total([y])), Total([y]), lambda v, y: v not in free_vars(y)),
    (capture.inline_capturing.lhs, capture.inline_capturing.rhs, None),
]


@pytest.mark.parametrize("sides", RIGHT)
def test_right_rules_are_proved(sides):
    assert verdict(*sides) == "proved"


@pytest.mark.parametrize("sides", WRONG)
def test_wrong_rules_are_refuted(sides):
    assert verdict(*sides) == "refuted"


@pytest.mark.parametrize("sides", WRONG_UNDER_BINDERS)
def test_a_wildcard_may_use_the_variables_around_it(sides):
    assert verdict(*sides) in ("refuted", "unknown")


@pytest.mark.parametrize(
    "when",
    [
        lambda a: isinstance(a, int),
        lambda a: type(a) is int,
        lambda a: str(a) == "123456",
        lambda a: "%s" % a == "123456",  # noqa: UP031
        lambda a: f"{a}" == "123456",
        lambda a: {123456: True}.get(a),
        lambda x: len(x.children()) == 2,
        lambda x: not free_vars(x),
    ],
)
def test_a_guard_that_cannot_be_followed_proves_nothing(when):
    assert verdict(Add(x, Const(a)), x, when) != "proved"


def test_a_kind_is_not_commutative_just_by_saying_so():
    class Minus(Term, commutative=True):
        left: Term
        right: Term

    class Lit(Term):
        value: int

    Language(Word(8), {Minus: operator.sub, Lit: int})
    assert verdict(Minus(x, Lit(0)), x) == "refuted"
    assert verdict(Minus(Lit(a), Lit(a)), lambda a: Lit(a - 1 >> 8)) == "refuted"


OPERATIONS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
OPERATIONS += [operator.lt, operator.le, operator.eq]
ON_BITS = [operator.and_, operator.or_, operator.xor, lambda p, q: ~p * p.bit_length()]
ON_BITS += [lambda p, q: p << abs(q) % 16, lambda p, q: p >> abs(q), lambda p, q: p.bit_count()]


@settings(max_examples=150)
@given(st.data(), st.sampled_from([Word(8), Word(8, signed=True), Integer]))
def test_symbolic_integers_compute_as_python_does(data, sort):
    first, second = (
        data.draw(st.sampled_from(OPERATIONS + ON_BITS * (sort is not Integer))) for _ in "ab"
    )
    p, q, r = (int(sort.wrap(data.draw(st.integers(-130, 130)) or 1)) for _ in "pqr")
    literal = z3.IntVal if sort is Integer else lambda value: z3.BitVecVal(value, 8)
    i, j, k = (lifted(literal(value), sort) for value in (p, q, r))
    ((_, result),) = explore(lambda: Number.of(second(first(i, j), k)))
    assert z3.simplify(result.integer()).as_long() == second(int(first(p, q)), r)


def test_termination_and_critical_pairs():
    rules = RuleSet(
        rule("add_zero", Add(x, ZERO), x),
        rule("add_neg", Add(x, Neg(y)), Sub(x, y)),
        rule("mul_const", Mul(Const(a), Const(1)), Const(a)),
    )
    assert check_termination(rules).terminates
    (pair,) = critical_pairs(rules).unjoined
    assert {pair.outer.name, pair.inner.name} == {"add_zero", "add_neg"}
    assert not critical_pairs(rules + rule("zero_sub", Sub(ZERO, x), Neg(x))).unjoined


def test_termination_follows_computed_right_sides():
    (substituting,) = (report := check_termination(peephole)).out_of_reach
    assert substituting.name == "inline_atom"
    assert not report.not_descending
    counts = rule("counts", Neg(Const(a)), lambda a: Neg(Const(a + 1)))
    grows = rule("grows", Shl(x, Const(a)), lambda x, a: x if a else Shl(Neg(x), Const(a)))
    for endless in (counts, grows):
        assert check_termination(RuleSet(endless)).not_descending == [endless]


def test_a_commutative_kind_can_make_a_rule_loop():
    assert not check_termination(RuleSet(rule("r", Add(Neg(x), y), Add(y, Neg(x))))).terminates
    rotate = rule("r", Add(Neg(x), Not(y)), Add(Not(x), Neg(y)))
    assert not check_termination(RuleSet(rotate)).terminates


def test_critical_pairs_need_no_meaning():
    class F(Term):
        of: Term

    class G(Term):
        of: Term

    assert len(critical_pairs(RuleSet(rule("r", F(F(x)), G(x)))).unjoined) == 1


@needs_corpus
@pytest.mark.parametrize("name", ["bool", "bv32"])
def test_rulers_rules_are_proved_and_their_wrong_mutants_refuted(name):
    from benchmarks import ruler

    lines = ruler.lines(name)
    assert ruler.verdicts(name, lines) == {"proved": len(lines)}
    wrong = [m for line in lines for m in ruler.mutants(name, line) if ruler.is_wrong(name, m)]
    assert ruler.verdicts(name, wrong[::10]) == {"refuted": len(wrong[::10])}

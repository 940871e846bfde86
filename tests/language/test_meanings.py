import operator

import pytest
from hypothesis import given

from examples.peephole import MASK, Add, Const, Let, Mul, Shl, Shr, language
from termir.language import Boolean, Integer, Language, Undefined, Word, evaluate
from termir.term import Symbol, Term, TermirError, free_vars
from termir.testing import terms
from tests.support.sorted_language import Div, Less, Num, Select, Sum, Total, arithmetic

x, y = Symbol("x"), Symbol("y")


@pytest.mark.parametrize(
    ("term", "value"),
    [
        (Add(Const(-1), Const(2)), 1),
        (Shl(Const(1), Const(31)), 2**31),
        (Shl(Const(1), Const(MASK)), 0),
        (Shr(Const(MASK), Const(32)), 0),
        (Let(x, Add(x, x), Mul(x, Let(x, Const(3), x))), 30),
    ],
)
def test_words(term, value):
    assert evaluate(language, term, {x: 5}) == value


def test_binders_may_nest_to_any_depth():
    term = x
    for _ in range(3000):
        term = Let(x, Add(x, Const(1)), term)
    assert evaluate(language, term, {x: 0}) == 3000


def test_a_body_may_be_entered_many_times_at_any_depth():
    term = Sum(y, Num(3), Total([x, y]))  # 3x + 3
    for _ in range(30):
        term = Sum(x, Num(1), term)
    assert evaluate(arithmetic, term) == 3


def test_a_term_may_have_no_value():
    with pytest.raises(Undefined, match="Div"):
        evaluate(arithmetic, Div(Num(1), Num(0)))


@pytest.mark.parametrize("term", [Select(x, x, y), Div(Less(x, y), x), Num(1.5), Const(1)])
def test_ill_sorted_terms_are_refused(term):
    with pytest.raises(TermirError):
        arithmetic.check(term)


def test_variables_get_the_sorts_of_their_places():
    sorts = arithmetic.check(Select(x, y, Num(1)))
    assert (sorts[x], sorts[y]) == (Boolean, Integer)


def test_signed_words_wrap():
    assert [Word(8, signed=True).wrap(n) for n in (127, 128, -129)] == [127, -128, 127]


class Pair(Term):
    left: Term
    right: Term


@pytest.mark.parametrize(
    ("meanings", "words"),
    [
        ({Pair: operator.neg}, r"must take \(left, right\)"),
        ({Pair: (operator.add, [Integer], Integer)}, "each of its 2 fields"),
        ({Pair: 3}, "expected a function"),
        ({Symbol: abs}, "neither abstract nor a variable"),
    ],
)
def test_mistakes_in_a_declaration(meanings, words):
    with pytest.raises(TermirError, match=words):
        Language(Integer, meanings)


@given(terms(arithmetic, Boolean, closed=True))
def test_drawn_terms_are_well_sorted_and_well_scoped(term):
    assert arithmetic.check(term)[term] is Boolean
    assert free_vars(term) == ()

import pytest
from hypothesis import given
from hypothesis import strategies as st

from examples.peephole import Add, Const, Let, Neg, Sub, language
from termir.formats import sexpr
from termir.term import ParseError, Symbol, Term, alpha_equal, free_vars
from termir.testing import terms
from tests.support.sorted_language import arithmetic


@pytest.mark.parametrize("kinds", [language, arithmetic])
@given(data=st.data())
def test_a_printed_term_reads_back(kinds, data):
    term = data.draw(terms(kinds))
    assert alpha_equal(sexpr.parse(sexpr.dumps(term, kinds), kinds, free_vars(term)), term)


def test_files_as_people_save_them():
    x = Symbol("x")
    text = "\ufeff(Let x 0x10 ; sixteen\r\n\t(Add x -1))\r\n"
    assert sexpr.parse(text, language, [x]) is Let(x, Const(16), Add(x, Const(-1)))


def test_variables_stay_apart_whatever_their_names():
    names = ["x", "x", "Add", "true", "1", "a b)", "", "?a", "#1"]
    term = Const(0)
    for name in names:
        term = Sub(term, Symbol(name))
    assert len(free_vars(sexpr.parse(sexpr.dumps(term, language), language))) == len(names)


def test_deep_and_shared_terms_take_linear_text():
    term = Const(1)
    for _ in range(5000):
        term = Sub(term, term)
    assert sexpr.parse(sexpr.dumps(term, language), language) is term


class Note(Term):
    text: str
    weight: float
    tags: tuple[int, ...]
    flag: bool | None


def test_data():
    term = Note('a ") ;\n', float("-inf"), (1, 2), None)
    assert sexpr.parse(sexpr.dumps(term), [Note]) is term


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: expected a term"),
        ("(Add x\n", "2:1: expected the end of the list at <text>:1:1"),
        ("(Add x y))", "1:10: expected one term"),
        ("(Neg (Plus x y))", "1:7: expected one of the kinds"),
        ("(Neg (Add x))", "1:6: Add has 2 fields, found 1"),
        ("(Let 1 2 3)", "1:1: Let.var is a variable"),
        ("(Const x)", "1:1: Const.value takes int"),
        ("(Neg 1.5)", "1:1: expected a term, found 1.5"),
        ('(Neg "x)', "1:6: cannot read the string"),
        ("(Neg #1)", "1:6: there is no label"),
        ("(Neg x]", "1:7: this ] closes nothing"),
        ("9" * 5000, "1:1: cannot read the string or number"),
    ],
)
def test_errors_give_their_place(text, message):
    with pytest.raises(ParseError) as caught:
        sexpr.parse(text, language)
    assert f"<text>:{message}" in str(caught.value)


def test_rules_and_a_spelling_with_two_arities():
    (rule,) = sexpr.parse_rules("(+ ?a (- ?b)) ==> (- ?a ?b)", {"+": Add, "-": (Neg, Sub)})
    x, y = Symbol("x"), Symbol("y")
    assert rule(Add(x, Neg(y))) is Sub(x, y)

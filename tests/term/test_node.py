import copy
import gc
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from termir.term import Symbol, Term, TermirError, binds, derived
from tests.support.languages import Add, Binary, Datum, Lam, Mul, Neg, Num, Seq, X, Y, tower
from tests.support.outside import slow

DIFFERENT = [1, 1.0, True, np.float32(1), np.int64(1), 0, 0.0, -0.0, False, None, "1", b"1", (1,)]
DIFFERENT += [(1.0,), ((1,),), (), 1j, float("nan"), X, (X,)]


def test_equal_structure_is_one_object():
    assert Add(Num(1), X) is Add(left=Num(1), right=X)
    assert Add(X, Y) is not Mul(X, Y)
    assert Seq([X, Y]) is Seq((X, Y)) is Seq(iter([X, Y]))


def test_payloads_intern_by_type_and_bits():
    made = [Datum(value) for value in DIFFERENT]
    assert len(set(made)) == len(DIFFERENT)
    assert [Datum(value) for value in DIFFERENT] == made
    assert Datum(float("nan")) is Datum(float("nan"))
    assert len({Num(1), Num(True), Num(1.0)}) == 3


def test_a_list_cannot_be_changed_through_the_callers_copy():
    values = [1, [2]]
    term = Datum(values)
    values[1].append(3)
    assert term.value == (1, (2,))


def test_a_variable_is_its_identity():
    assert Symbol("x") is not X
    assert X.replace(name="w").name == "w"
    assert copy.deepcopy(Neg(X)) is Neg(X)


def test_terms_are_immutable_and_have_no_truth_value():
    with pytest.raises(AttributeError, match="immutable"):
        Num(1).value = 2
    with pytest.raises(TermirError, match="no truth value"):
        bool(Num(1))


def test_children_include_terms_nested_in_data():
    term = Datum((1, (X, "a"), Y))
    assert term.children() == (X, Y)
    assert term.rebuild((Y, X)) is Datum((1, (Y, "a"), X))


def test_match_statements_take_terms_apart():
    match Add(Num(2), X):
        case Binary(Num(value), right):
            found = value, right
    assert found == (2, X)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Neg(1), "Neg.operand takes one term, found 1"),
        (lambda: Seq([X, "y"]), "Seq.items takes a tuple of terms, found 'y'"),
        (lambda: Datum({}), "cannot hold"),
        (lambda: Binary(X, Y), "abstract"),
        (lambda: Symbol(3), "a name is a string"),
    ],
)
def test_bad_fields_are_refused(make, message):
    with pytest.raises(TermirError, match=message):
        make()


def test_bad_declarations_are_refused():
    with pytest.raises(TermirError, match="'bdoy', which is not a field"):

        class Misspelt(Term):
            param: Symbol = binds("bdoy")
            body: Term

    with pytest.raises(TermirError, match="cannot have a field 'children'"):

        class Reserved(Term):
            children: tuple[Term, ...]


def test_derived_fields_are_computed_once():
    made = []

    class Sized(Term):
        items: tuple[Term, ...]
        size: int = derived()

        def _derive(self):
            made.append(self.items)
            self.size = len(self.items)

    first = Sized([X, Y])
    assert (first.size, Sized([X, Y]).size, made) == (2, 2, [(X, Y)])


def test_dropped_terms_are_freed_without_the_collector():
    gc.disable()
    try:
        leaf = Datum("only here")
        watch = weakref.ref(leaf)
        deep = tower(Neg, 100_000, Lam(X, leaf))
        del leaf, deep
        assert watch() is None
    finally:
        gc.enable()


def test_threads_agree_on_every_node():
    def build(_):
        for _ in range(20):  # nodes die while other threads look them up
            tower(Neg, 100, Datum("threads"))
        return [Add(Datum("threads"), Num(number)) for number in range(3000)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            first, *others = pool.map(build, range(4))
    finally:
        sys.setswitchinterval(interval)
    assert all(other == first for other in others)


def test_pickle_interns_again_and_keeps_variables_apart():
    closed = Add(Num(1), Datum((1.0, Num(2))))
    assert pickle.loads(pickle.dumps(closed)) is closed
    first, second = pickle.loads(pickle.dumps([Add(X, Symbol("x")), Neg(X)]))
    assert first.left is second.operand
    assert len({first.left, first.right, X}) == 3


@slow
def test_pickle_and_repr_take_any_depth_and_keep_sharing():
    deep = tower(Neg, 100_000, Num(0))
    assert pickle.loads(pickle.dumps(deep)) is deep
    assert repr(deep) == "Neg(" * 100_000 + "Num(0)" + ")" * 100_000
    wide = tower(lambda term: Add(term, term), 200, Num(0))
    assert pickle.loads(pickle.dumps(wide)) is wide
    assert len(repr(wide)) < 5000


def test_repr_tells_variables_of_one_name_apart():
    assert repr(Add(X, Symbol("x"))) == "Add(x, x'2)"

import gc

import pytest

from termir.term import collector_paused, find_all, postorder, trampoline, transform, visitor
from tests.support.languages import Add, Binary, Mul, Neg, Num, X, Y, tower


@visitor
def size(term):
    return 1 + sum((yield term.children()))


@size.register(Neg)
def _(term):
    return (yield term.operand)


def test_postorder_gives_each_subterm_once_children_first():
    shared = Add(X, Y)
    assert postorder(Mul(shared, Neg(shared))) == [
        X,
        Y,
        shared,
        Neg(shared),
        Mul(shared, Neg(shared)),
    ]
    assert postorder(Neg(shared), enter=lambda term: term is not shared) == [shared, Neg(shared)]


def test_find_all_takes_abstract_kinds():
    assert find_all(Mul(Add(X, Y), Num(1)), Binary) == [Add(X, Y), Mul(Add(X, Y), Num(1))]


def test_transform_returns_its_input_if_nothing_changes():
    deep = tower(Neg, 100_000, X)
    assert transform(deep, lambda term: term) is deep
    assert transform(deep, lambda term: Y if term is X else term) is tower(Neg, 100_000, Y)


def test_visitors_are_memoised_and_take_any_depth():
    assert size(tower(lambda term: Add(term, term), 100, X)) == 2**101 - 1
    assert size(tower(Neg, 100_000, X)) == 1


def test_exceptions_pass_up_through_tasks():
    def descend(depth):
        if depth == 0:
            raise KeyError("bottom")
        yield descend(depth - 1)

    def catch():
        try:
            yield descend(10_000)
        except KeyError as error:
            return error.args

    assert trampoline(catch()) == ("bottom",)


def test_the_collector_is_restored_after_an_error():
    with pytest.raises(KeyError), collector_paused():
        raise KeyError
    assert gc.isenabled()

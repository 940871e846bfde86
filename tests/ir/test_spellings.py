"""The ways in which a newcomer may write terms and rules."""

import numpy as np
import pytest

import termir
from termir import RuleSet, TermirError, const, ops, rule, var, wildcards
from termir.rewrite import LoopError

x, y, z = wildcards("x y z")
a, b, c = (var(name, (3,)) for name in "abc")


def test_reassociation_ends_though_addition_commutes():
    right = rule("right", (x + y) + z, x + (y + z))
    left = rule("left", x + (y + z), (x + y) + z)
    assert right(((a + b) + c) + a) is a + (b + (c + a))
    assert left(a + (b + (c + a))) is ((a + b) + c) + a
    for looping in (left + right, rule("swap", x + y, y + x)):
        with pytest.raises(LoopError):
            looping((a + b) + c)


def test_other_equations_match_in_both_orders():
    assert rule("spread", x * (y + z), x * y + x * z)((a + b) * c) is c * a + c * b


def test_rules_add():
    first, second = rule("first", abs(abs(x)), abs(x)), rule("second", x * 1, x)
    for rules in (first + second, first + RuleSet(second)):
        assert rules.rules == (first, second)
        assert rules(abs(abs(a) * 1)) is ops.abs(a)


def test_a_number_matches_a_primitive_value_of_any_dtype():
    bounded = rule("bounded", ops.clip(x, 0, 6), ops.nn.relu6(x))
    assert bounded(ops.clip(a, 0.0, 6.0)) is bounded(ops.clip(a, 0, 6)) is ops.nn.relu6(a)
    for other in (ops.clip(a, -0.0, 6.0), ops.clip(a, 0, 6.5)):
        assert bounded(other) is other


def test_sizes_by_name_and_numpy_dtypes():
    p, q = var("p", ("n", 2), np.int8), var("q", ["n", 1], np.dtype("int8"))
    assert (p + q * const(2, np.int8)).ty is p.ty
    with pytest.raises(TermirError, match="name of a size"):
        var("r", ("n + 1",))


def test_an_unknown_entry_function_is_not_blamed_on_a_rule():
    with pytest.raises(TermirError, match=r"^there is no function 'start'"):
        termir.get_pass("dead_code_elimination", entry_functions=["start"])(termir.parse("1"))

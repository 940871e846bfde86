"""Wrong rules whose fault shows only at the ends of a dtype, or where a step is not defined."""

import numpy as np
import pytest

from termir import const, constant, ops, rule, tensor, var, wildcards
from termir.ops.arrays import cast
from termir.prove import prove_rule
from tests.support.proving import assert_wrong_and_unproved

x, y, c, t, s = wildcards("x y c t s")
REALS, F8 = {"exact": False}, "float8_e4m3fn"
v, cache = var("v", (2,)), var("cache", (None,), F8)
flag, flags = var("flag", (), "bool"), var("flags", (2,), "bool")
INTEGERS = {dtype: var(dtype, (2,), dtype) for dtype in ("int32", "int64", "uint64")}
INPUTS = {
    v: np.float32([-1000, -2000]),
    cache: cast([], F8),
    flag: np.asarray(False),
    flags: np.array([True, False]),
    **{each: np.array([3, 4], dtype) for dtype, each in INTEGERS.items()},
}
ROUNDED_TWICE = const(2**60 + 2**36 + 1, "int64")


def vector(term, dtype="float32"):
    return tensor(term, dtype=dtype, ndim=1)


def single(term):
    return ops.astype(term, dtype="float32")


def padded(term, value):
    return ops.nn.pad(term, pad_width=(0, 1), pad_value=value)


def minimum_of_padded(dtype):
    largest = int(np.iinfo(dtype).max)
    return ops.min(vector(x, dtype)), ops.min(padded(x, largest)), {}, ops.min(INTEGERS[dtype])


def either_sum(t, x):
    return ops.where(t, ops.sum(ops.square(ops.sqrt(x))), ops.sum(x))


WRONG = {
    "the largest int64 is no float": minimum_of_padded("int64"),
    "nor is the largest uint64": minimum_of_padded("uint64"),
    "a float does not wrap": (
        ops.concat([vector(x, "int32"), const([-1], "int32")]),
        padded(x, 0xFFFFFFFF),
        {},
        ops.concat([INTEGERS["int32"], const([-1], "int32")]),
    ),
    "an integer is rounded once": (
        ops.full(s, ROUNDED_TWICE, dtype="float32"),
        ops.full(s, const(2.0**60, "float32")),
        {},
        ops.full((1,), ROUNDED_TWICE, dtype="float32"),
    ),
    "a finite maximum of nothing, widened": (
        ops.max(ops.concat([single(vector(x, F8)), y])),
        ops.maximum(single(ops.max(x)), ops.max(y)),
        REALS,
        ops.max(ops.concat([single(cache), v])),
    ),
    "an infinity that the guard asks for": (
        ops.nn.softmax(ops.where(vector(t, "bool"), vector(x), tensor(constant(c), ndim=0))),
        ops.nn.softmax(single(t) * x + (1 - single(t)) * c),
        {"when": c.scalar == -np.inf, **REALS},
        ops.nn.softmax(ops.where(flags, v, -np.inf)),
    ),
    "the sign of a sum that is not taken": (
        either_sum(tensor(t, dtype="bool", ndim=0), vector(x)),
        ops.abs(either_sum(t, x)),
        REALS,
        either_sum(flag, v),
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_it_changes_a_result_and_is_not_proved(name):
    assert_wrong_and_unproved(*WRONG[name], INPUTS)


def test_a_padding_that_a_float_holds_is_proved():
    lhs, rhs, _, _ = minimum_of_padded("int32")
    assert prove_rule(rule("padded", lhs, rhs), examples=0).verdict == "proved"


def test_indices_that_are_typed_as_a_tensor_are_no_number():
    taken = rule("take", ops.take(-x, vector(y, "int32"), axis=0), -ops.take(x, y, axis=0))
    assert prove_rule(taken, examples=0).verdict == "proved"

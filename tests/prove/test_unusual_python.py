"""Wrong rules whose fault only shows if Python's objects and numbers are followed exactly."""

from dataclasses import dataclass, field
from functools import singledispatch
from typing import NamedTuple

import numpy as np
import pytest

from termir import attributes, const, constant, ops, tensor, var, wildcards
from termir.ir import Constant, PrimValue
from tests.support.proving import assert_wrong_and_unproved

x, y, c, t = wildcards("x y c t")
p, q = attributes("p q")
U, V = (tensor(each, dtype="float32", ndim=1) for each in (x, y))
X, Y = (tensor(each, dtype="float32", ndim=2) for each in (x, y))
LONG, SCALAR = (tensor(constant(c), ndim=0, dtype=dtype) for dtype in ("int64", "float32"))
REALS, F8 = {"exact": False}, "float8_e4m3fn"

u, v, m, none = var("u", (None,)), var("v", (2,)), var("m", (2, 2)), var("none", (2, 0))
wide, longs, bytes_ = (
    var("wide", (), "float64"),
    var("longs", (1,), "int64"),
    var("b", (1,), "uint8"),
)
flags, halves = var("flags", (2,), "bool"), var("halves", (1,), "float16")
empty, void, tall = var("empty", (2, "n")), var("void", (2, "k")), var("tall", (2, 12))
INPUTS = {
    u: np.float32([3]),
    v: np.float32([1, 2]),
    m: np.float32([[1, 2], [3, 5]]),
    none: np.zeros((2, 0), "float32"),
    empty: np.zeros((2, 0), "float32"),
    void: np.zeros((2, 0), "float32"),
    tall: np.arange(24, dtype="float32").reshape(2, 12),
    wide: np.float64(0),
    longs: np.int64([2**62]),
    bytes_: np.uint8([0]),
    flags: np.array([False, True]),
    halves: np.float16([1]),
}
TWICE_ROUNDED = const(2**60 + 2**36 + 1, "int64")
MISREAD = const(np.array(0x15AE43FD, "uint32").view("float32"))


class Pair(NamedTuple):
    first: object
    second: object

    @property
    def is_open(self):
        return self.first is None


@dataclass(frozen=True)
class Interval:
    low: int
    high: int

    def __contains__(self, n):
        return isinstance(n, int) and self.low <= n <= self.high


@dataclass
class Plan:
    sizes: list = field(default_factory=list)

    def is_open(self):
        return any(size is None for size in self.sizes)


def is_planned_open(x):
    plan = Plan()
    plan.sizes.append(x.ty.shape[0])
    return plan.is_open()


@singledispatch
def is_number(size):
    return False


is_number.register(int, lambda size: True)


def swapped(test, term, lhs=U - V):
    return lhs, lambda x, y: y - x if test(x, y) else x - y, {}, term


def untransposed(test):
    def rhs(x, p):
        return x if test(p) else ops.permute_dims(x, axes=p)

    return ops.permute_dims(x, axes=p), rhs, {}, ops.permute_dims(m, axes=(1, 0))


def unscaled(test):
    return U * SCALAR, lambda x, c: x if test(c) else x * c, {}, v * 3.0


def padded_take(data, indices, value):
    return ops.take(data, ops.nn.pad(indices, pad_width=(0, 1), pad_value=value), 0, "clip")


def peak(a, b):
    return ops.max(a @ b, axis=1)


def total(a, b):
    return ops.sum(a @ b, axis=1)


def epsilons(dtype):
    return const(np.full((12, 12), np.finfo(dtype).eps), "float64")


def narrow_exp(a):
    return ops.exp(ops.astype(a, dtype=F8))


WRONG = {
    "a list and an array": untransposed(lambda p: len(p) and np.all(p == np.argsort(p))),
    "a list and a named tuple": untransposed(lambda p: p == Pair(1, 0)),
    "a property": swapped(lambda x, y: Pair(x.ty.shape[0], y.ty.shape[0]).is_open, u - v),
    "an operator of a class": swapped(lambda x, y: x.ty.shape[0] in Interval(2, 9), v - u),
    "a list in an object": swapped(lambda x, y: is_planned_open(x), u - v),
    "__class__": swapped(lambda x, y: y.__class__ is Constant, v - const([0.0, 0.0])),
    "singledispatch": swapped(lambda x, y: is_number(x.ty.shape[0]), v - u),
    "a long range": untransposed(lambda p: len(p) == 2 and p[0] == 1 and p[1] in range(2**64)),
    "a slice to None": swapped(
        lambda x, y: y.data[..., : x.ty.shape[0]] is not None and x.ty.shape[0] is None,
        u - const([1.0]),
        U - tensor(constant(y), ndim=1),
    ),
    "a primitive's type": swapped(
        lambda x, y: not hasattr(x.ty, "shape"), ops.subtract(PrimValue(3), longs), x - y
    ),
    "~ of NumPy's bool": unscaled(lambda c: not ~(c.data == 3).all()),
    "~ of Python's bool": (
        U * SCALAR,
        lambda x, c: ops.where(ops.equal(c, 3), x, x * c) if ~(c.data.item() == 3) else None,
        {},
        v * 3.0,
    ),
    "the item of a bool": (
        ops.logical_and(x, tensor(constant(c), ndim=0, dtype="bool")),
        lambda x, c: x if isinstance(c.data.item(), bool) else ops.logical_and(x, c),
        {},
        ops.logical_and(flags, const(False)),
    ),
    "sizes against a fraction": (
        ops.flip(x, axis=0),
        x,
        {"when": (x.shape[0] == 1) | (~(x.shape < 9.5) & ~(x.shape >= 9.5))},
        ops.flip(tall, axis=0),
    ),
    "NumPy compares in floats": (
        ops.minimum(x, LONG),
        lambda x, c: ops.minimum(x, 10**18) if (c.data == 1e18).all() else None,
        {},
        ops.minimum(longs, 10**18 + 1),
    ),
    "Python compares exactly": (
        x + LONG,
        lambda x, c: x + c if float(c.data.item()) == c.data.item() else x,
        {},
        longs + (2**53 + 1),
    ),
    "an integer rounds twice": (
        U * ops.astype(LONG, dtype="float32"),
        lambda x, c: x * c.data.item(),
        {},
        u * ops.astype(TWICE_ROUNDED, dtype="float32"),
    ),
    "a float's text rounds twice": (U * MISREAD, x * 7.038531e-26, {}, v * MISREAD),
    "equal to what rounds to 0": (
        tensor(x, dtype="float16") * constant(c),
        lambda x, c: x * c * c / c if (c.data == 1e-8).all() else None,
        REALS,
        halves * const([0], "float16"),
    ),
    "results that print alike": (
        ops.astype(tensor(x, ndim=0, dtype={"float32", "float64"}), "float64")
        + epsilons("float32"),
        lambda x: ops.astype(x, "float64") + epsilons(x.ty.dtype),
        {},
        ops.astype(wide, "float64") + epsilons("float32"),
    ),
    "a symbolic divisor that is 0": (
        ops.size(tensor(x, shape=(p, q))),
        lambda p, q: ops.size(ops.zeros((p * q // q, q), dtype="int32")),
        {},
        ops.size(ops.concat([empty, void], axis=1)),
    ),
    "an unsigned position": (
        padded_take(U, tensor(y, ndim=1), -1.0),
        padded_take(x, y, 0.0),
        {},
        padded_take(v, bytes_, -1.0),
    ),
    "a shared maximum of nothing": (
        ops.maximum(total(X, Y), peak(x, y)),
        peak(x, y) + ops.nn.relu(total(x, y) - peak(x, y)),
        REALS,
        ops.maximum(total(m, none), peak(m, none)),
    ),
    "a mask through a conversion": (
        ops.where(t, narrow_exp(U), 0),
        narrow_exp(ops.where(t, x, -np.inf)),
        REALS,
        ops.where(flags, narrow_exp(v), 0),
    ),
    "a mask under a sigmoid": (
        ops.sigmoid(ops.where(t, U, -np.inf)) > 0,
        ops.sigmoid(ops.where(t, x, 0.0)) > 0,
        REALS,
        ops.sigmoid(ops.where(flags, v, -np.inf)) > 0,
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_it_changes_or_loses_a_result_and_is_not_proved(name):
    assert_wrong_and_unproved(*WRONG[name], INPUTS)

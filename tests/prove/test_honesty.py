"""Wrong rules that hide in a corner of Python or of arithmetic, each with a program to show it."""

import numpy as np
import pytest

from termir import (
    attributes,
    const,
    constant,
    ops,
    tensor,
    var,
    wildcards,
)
from termir.ir import TensorType, Var
from termir.testing.generate.arrays import cast
from tests.support.proving import assert_wrong_and_unproved

x, y, c, t = wildcards("x y c t")
(p,) = attributes("p")
X, Y = (tensor(each, dtype="float32", ndim=2) for each in (x, y))
BATCH, MASK = tensor(x, dtype="float32", ndim=3), tensor(t, dtype="bool", ndim=2)
U, V = (tensor(each, dtype="float32", ndim=1) for each in (x, y))
REALS, F8, INF = {"exact": False}, "float8_e4m3fn", np.inf

m, n, none = var("m", (2, 2)), var("n", (2, 2)), var("none", (2, 0))
u, v, counts = var("u", (None,)), var("v", (None,)), var("counts", (2,), "int32")
flag, row = var("flag", (), "bool"), var("row", (1, 12))
small, wide, eighths = var("small", (2,), "int8"), var("wide", (), "float64"), var("e", (1,), F8)
halves, nothing = var("halves", (1,), "float16"), var("nothing", (0,), F8)
mask, unranked = var("mask", (2, 2), "bool"), Var("unranked", TensorType(None, "float32"))
INPUTS = {
    small: np.int8([-1, -2]),
    wide: np.float64(3e6),
    eighths: cast([1], F8),
    nothing: cast([], F8),
    halves: np.float16([1]),
    m: np.float32([[1, 2], [3, 5]]),
    n: np.float32([[-1, -2], [-3, -4]]),
    none: np.zeros((2, 0), "float32"),
    u: np.float32([1]),
    v: np.float32([1, 2]),
    counts: np.int32([0, 1]),
    flag: np.asarray(False),
    mask: np.array([[False, False], [True, True]]),
    unranked: np.ones((3, 2, 2), "float32"),
    row: np.ones((1, 12), "float32"),
}
batch, origin = ops.expand_dims(m, axis=0), const(0, "int8")
LARGE = [const(np.full((12, 12), k) + np.eye(12), "float32") for k in (1, 2)]
NEUTRAL = {const(0.0), const(1.0)}


def total(a):
    return ops.sum(a, axis=1)


def difference(a):
    return total(a @ LARGE[0]) - total(a @ LARGE[1])


def padded_maximum(a):
    return ops.max(ops.nn.pad(a, pad_width=(1, 1), pad_value=-INF))


def masked_quotient(kept, a, b):
    return ops.exp(ops.where(kept, a / b, -INF))


def widest(a):
    return ops.astype(ops.max(a), dtype="float32")


def average(a):
    return ops.mean(ops.astype(a, dtype="int32"))


def positive_total(a):
    return total(ops.exp(ops.log(a)))


def attended(a, kept):
    return ops.fused.attention(a, a, a, kept)


def unfused(a, kept):
    scores = a @ ops.permute_dims(a, axes=(0, 2, 1))
    return ops.nn.softmax(ops.where(kept, scores, -INF)) @ a


def peak(kept, a):
    return ops.max(ops.where(kept, a, -INF), axis=1, keepdims=True)


def padded(a):
    return ops.nn.pad(a, pad_width=(0, 0, 0, 0, 1, 1))


def normed(a, weight):
    return a / ops.sqrt(ops.mean(ops.square(a), axis=-1, keepdims=True) + 1e-5) * weight


def summed_halves(a):
    halves = ops.full_like(ops.astype(a, dtype="int64"), const(0.5, "float64"))
    return ops.cumsum(halves, axis=0, dtype="float32")


def shifted_later(x, p):
    shift = 0
    axes = ((axis + shift) % 2 for axis in p)
    shift = 1
    return ops.permute_dims(x, axes=list(axes))


def written_meanwhile(x, p):
    axes, seen = list(p), []
    for position, axis in enumerate(axes):
        seen.append(axis)
        axes[1 - position] = axis
    return -x if seen[0] == seen[1] else ops.permute_dims(x, axes=p)


def returns_before_it_fails(p):
    for axis in p:
        if axis == 1:
            return True
        if 1 // axis:
            continue
    return False


def widened(guard):
    """It takes two sizes that are not known for one."""
    return U * ops.ones_like(V), x, {"when": guard}, u * ops.ones_like(v)


def turned(rhs, **options):
    return ops.permute_dims(X, axes=p), rhs, options, ops.permute_dims(m, axes=(1, 0))


def swapped(test):
    return X - Y, lambda x, y: y - x if test(x) else x - y, {}, m - n


WRONG = {
    "a softmax of nothing": (
        total(ops.nn.softmax(X)),
        ops.ones_like(total(x)),
        REALS,
        total(ops.nn.softmax(none)),
    ),
    "shares of nothing": (
        total(ops.ones_like(X) / ops.sum(ops.ones_like(x), axis=1, keepdims=True)),
        ops.ones_like(total(x)),
        REALS,
        total(ops.ones_like(none) / ops.sum(ops.ones_like(none), axis=1, keepdims=True)),
    ),
    "close terms that cancel": (
        tensor(x, dtype="float64") / 3 - y,
        x * 0.33333333 - y,
        {"within": 1e-4},
        wide / 3 - 1e6,
    ),
    "a step after a close function": (
        ops.tanh(X * 1.0005) > y,
        ops.tanh(x) > y,
        {"within": 1e-3},
        ops.tanh(m * 1.0005) > 0.7617,
    ),
    "minus infinity among integers": (padded_maximum(x), ops.max(x), {}, padded_maximum(small)),
    "a mask in a float without infinity": (
        ops.where(t, ops.exp(x), 0),
        ops.exp(ops.where(t, x, -INF)),
        REALS,
        ops.where(flag, ops.exp(eighths), 0),
    ),
    "a mask that is added to no number": (
        masked_quotient(t, X, y),
        ops.exp(x / y + ops.where(t, const(0.0), const(-INF))),
        REALS,
        masked_quotient(flag, m, n - n),
    ),
    "the maximum of nothing": (
        total(X),
        total(x) + ops.max(x, axis=1) * 0,
        REALS,
        total(none),
    ),
    "a finite maximum of nothing": (
        widest(tensor(x, dtype=F8)),
        ops.max(ops.astype(x, dtype="float32")),
        REALS,
        widest(nothing),
    ),
    "any of no truth values": (
        ops.logical_not(ops.max(ops.ones_like(X, dtype="bool"))),
        const(False),
        {},
        ops.logical_not(ops.max(ops.ones_like(none, dtype="bool"))),
    ),
    "a query that sees no key": (
        attended(BATCH, MASK),
        unfused(x, t),
        REALS,
        attended(batch, mask),
    ),
    "a quotient that saturates": (
        ops.quantize(X, tensor(y, dtype="float32", ndim=0), origin),
        ops.quantize(x * y, y * y, origin),
        REALS,
        ops.quantize(m, const(0.0), origin),
    ),
    "a maximum beneath a mask": (
        ops.where(MASK, ops.exp(X - peak(t, x)), 0.0),
        ops.exp(ops.where(t, x, -INF) - peak(t, x)),
        REALS | {"when": t.shape == x.shape},
        ops.where(mask, ops.exp(m - peak(mask, m)), 0.0),
    ),
    "a maximum in a divisor": (
        ops.where(MASK, ops.exp(X), 0.0),
        ops.where(t, ops.exp(x - peak(t, x)), 0.0) / ops.exp(-peak(t, x)),
        REALS | {"when": t.shape == x.shape},
        ops.where(mask, ops.exp(m), 0.0),
    ),
    "a window of padding": (
        padded(BATCH),
        padded(x) + ops.nn.max_pool1d(x, pool_size=(1,), padding=(1, 1)) * 0.0,
        REALS,
        padded(batch),
    ),
    "an addend that Gemm refuses": (
        X @ Y + tensor(c, dtype="float32"),
        ops.fused.gemm(x, y, c),
        {"when": lambda c: not c.ty.ndim},
        m @ n + unranked,
    ),
    "a weight that widens a norm": (
        normed(X, V),
        ops.nn.rms_norm(x, y),
        REALS | {"when": lambda x, y: y.ty.shape in ((None,), x.ty.shape[1:])},
        normed(ops.reshape(m, (4, 1)), v),
    ),
    "a literal that is converted twice": (
        summed_halves(X),
        ops.cumsum(ops.full_like(x, const(0.5)), axis=0),
        {},
        summed_halves(m),
    ),
    "a comparison as a number": (
        ops.flip(X, axis=p),
        x,
        {"when": (x.shape[p] == 1) | ((p > 0) + (p > 5) == 1)},
        ops.flip(m, axis=1),
    ),
    "a comparison as an index": (
        ops.flip(X, axis=p),
        x,
        {"when": (x.shape[p] == 1) | (x.shape[p == 0] == 1)},
        ops.flip(ops.reshape(m, (4, 1)), axis=0),
    ),
    "a constant as an index": (
        ops.flip(X, axis=0) + ops.astype(tensor(constant(c), ndim=0), dtype="float32"),
        x + ops.astype(c, dtype="float32"),
        {"when": (x.shape[0] == 1) | (x.shape[c.scalar] == 2)},
        ops.flip(m, axis=0) + ops.astype(const(1), dtype="float32"),
    ),
    "a step inside an average": (average(X), average(ops.exp(ops.log(x))), REALS, average(n)),
    "a threshold that rounds to 0": (
        tensor(x, dtype="float16") * constant(c),
        lambda x, c: x * c * c / c if (np.abs(c.data) >= 1e-8).all() else None,
        REALS,
        halves * const([0], "float16"),
    ),
    "large constants that print alike": (difference(X), -difference(x), REALS, difference(row)),
    "a stage that is defined less often": (
        ops.where(t, positive_total(X @ Y), total(x @ y)),
        ops.where(t, total(x @ y), positive_total(x @ y)),
        REALS,
        ops.where(flag, positive_total(m @ n), total(m @ n)),
    ),
    "a call that its expansion refuses": (
        ops.variance(x * 2),
        ops.variance(x) * 4,
        REALS,
        ops.variance(counts * 2),
    ),
    "a scalar of NumPy's": (
        X + tensor(constant(c), ndim=0) * 0.1,
        lambda x, c: x + const(c.data * np.float64(0.1), "float32"),
        {},
        n + ops.multiply(const(9.0), const(0.1)),
    ),
    "a term in a set": (X * constant(c), lambda x, c: x if c in NEUTRAL else x * c, {}, m * 0.0),
    "the largest of one size": widened(lambda x, y: max(x.ty.shape) == max(y.ty.shape)),
    "one size in order": widened(lambda x, y: sorted(x.ty.shape) == sorted(y.ty.shape)),
    "a type that is made": widened(lambda x, y: y.ty == TensorType(x.ty.shape, "float32")),
    "operands by name": widened(lambda x, y: ops.add(x1=x, x2=y).ty.shape == x.ty.shape),
    "a generator that reads a variable late": turned(shifted_later),
    "a list that changes in its loop": turned(written_meanwhile),
    "a loop that ends early": turned(x, when=returns_before_it_fails),
    "a range is no tuple": turned(x, when=lambda x, p: p != range(len(p))[::-1] and p[0] == 1),
    "a range of a known length": swapped(lambda x: range(x.ty.ndim) != (0, 1)),
    "a type's missing attribute": swapped(lambda x: not hasattr(x.ty, "values")),
    "a size's missing attribute": swapped(lambda x: not hasattr(x.ty.shape[0], "value")),
    "no key": swapped(lambda x: sorted([len(x.ty.shape), x.ty.shape[0]], key=None)),
    "the values of a dictionary": swapped(lambda x: sum({0: x, 1: x}.values()) is not None),
    "a number against no size": (
        U - V,
        lambda x, y: y - x if np.ones(1)[0] != x.ty.shape[0] is None else x - y,
        {},
        u - v,
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_it_changes_or_loses_a_result_and_is_not_proved(name):
    assert_wrong_and_unproved(*WRONG[name], INPUTS)

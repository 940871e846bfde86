"""Wrong rules that hide in a corner of Python or of arithmetic, each with a program to show it."""

import numpy as np
import pytest

from termir import (
    attributes,
    const,
    constant,
    function,
    once,
    ops,
    rule,
    run,
    tensor,
    var,
    wildcards,
)
from termir.ir import TensorType
from termir.prove import prove_rule
from termir.testing.generate.arrays import cast

x, y, c, t = wildcards("x y c t")
(p,) = attributes("p")
X, Y = (tensor(each, dtype="float32", ndim=2) for each in (x, y))
U, V = (tensor(each, dtype="float32", ndim=1) for each in (x, y))
REALS, F8, INF = {"exact": False}, "float8_e4m3fn", np.inf

m, n, none = var("m", (2, 2)), var("n", (2, 2)), var("none", (2, 0))
u, v, counts = var("u", (None,)), var("v", (None,)), var("counts", (2,), "int32")
flag, row = var("flag", (), "bool"), var("row", (1, 12))
small, wide, eighths = var("small", (2,), "int8"), var("wide", (), "float64"), var("e", (1,), F8)
halves, nothing = var("halves", (1,), "float16"), var("nothing", (0,), F8)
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
    row: np.ones((1, 12), "float32"),
}
LARGE = [const(np.full((12, 12), k) + np.eye(12), "float32") for k in (1, 2)]
NEUTRAL = {const(0.0), const(1.0)}


def total(a):
    return ops.sum(a, axis=1)


def difference(a):
    return total(a @ LARGE[0]) - total(a @ LARGE[1])


def padded_maximum(a):
    return ops.max(ops.nn.pad(a, pad_width=(1, 1), pad_value=-INF))


def masked_quotient(mask, a, b):
    return ops.exp(ops.where(mask, a / b, -INF))


def widest(a):
    return ops.astype(ops.max(a), dtype="float32")


def average(a):
    return ops.mean(ops.astype(a, dtype="int32"))


def positive_total(a):
    return total(ops.exp(ops.log(a)))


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
def test_it_changes_a_result_and_is_not_proved(name):
    lhs, rhs, options, term = WRONG[name]
    wrong = rule("wrong", lhs, rhs, **options)
    with np.errstate(all="ignore"):
        before, after = (
            run(function(list(INPUTS), each), *INPUTS.values())
            for each in (term, once(wrong)(term))
        )
    assert not np.array_equal(before, after)
    assert prove_rule(wrong, examples=0).verdict != "proved"

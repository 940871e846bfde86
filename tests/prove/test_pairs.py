"""Rules on lists of axes, layouts and whole layers, each beside one that is slightly wrong."""

import numpy as np
import pytest

from termir import attributes, const, constant, ops, rule, tensor, wildcards
from termir.prove import prove_rule
from tests.support.outside import some_slow

x, y, w, k, j, s, t, attrs = wildcards("x y w k j s t attrs")
p, q, rank, layout = attributes("p q rank layout")
X, INTEGERS = tensor(x, dtype="float32", ndim=rank), tensor(x, dtype="int8", ndim=rank)
expand, permute, softmax = ops.expand_dims, ops.permute_dims, ops.nn.softmax
REALS = {"exact": False}


def others(axes, rank):
    return [axis for axis in range(rank) if axis not in axes]


def in_turn(first, second, rank):
    left = others(first, rank)
    return others([left[axis] for axis in others(second, len(left))], rank)


def union(p, q, rank):
    return [axis for axis in range(rank) if axis in p or axis in q]


def scaled_along(letter):
    def into_weights(x, w, k, layout, attrs):
        if not layout.isalpha() or attrs["groups"] != 1:
            return None
        order = [layout.index(each) for each in letter + "IOW".replace(letter, "")]
        column = permute(expand(k, axis=[1, 2]), axes=[order.index(axis) for axis in range(3)])
        return ops.nn.conv1d(x, w * column, attrs=attrs)

    return into_weights


def ends_in(shape, size):
    *_, last = shape
    return last == size


def in_range(j, k):
    return ((k.data >= 0) & (k.data < len(j.data))).all()


def composed(first, second):
    axes = []
    for axis in second:
        axes.append(first[axis])
    return axes


def stays(axes, start):
    for position, axis in enumerate(axes):
        if position < start:
            continue
        if axis != position:
            return False
    return True


def side_by_side(x, first, second):
    return x @ const(np.concatenate([first.data, second.data], axis=1))


def sliced(operand, begin, end):
    return ops.strided_slice(operand, s, begin, end)


MATRIX, OTHER = (tensor(each, dtype="float32", ndim=2) for each in (x, y))
CONVOLVED = ops.nn.conv1d(
    X, w, kernel_layout=layout, data_layout="NWC", out_layout=None, out_dtype=None, attrs=attrs
).named(y) * tensor(k, ndim=1)
HALVES = ops.split(X, indices_or_sections=p, axis=0)
COPIES = ops.reshape(ops.concat([X, x], axis=p), s).named(y)
IS_MERGED = (p == rank - 1) & (y.shape == x.shape[:-2].concat([2 * x.shape[-2]]))
TAKEN = ops.take(ops.take(x, tensor(constant(j), ndim=1), axis=0), constant(k), axis=0)
SCORES = (MATRIX * tensor(k, ndim=0)) @ OTHER + t

PAIRS = {
    "axes that are added in turn": (
        expand(expand(X, axis=p), axis=q),
        lambda x, p, q, rank: expand(x, axis=in_turn(q, p, rank + len(p) + len(q))),
        lambda x, p, q, rank: expand(x, axis=union(p, q, rank + len(p) + len(q))),
        {},
    ),
    "axes that are summed in turn": (
        ops.sum(ops.sum(INTEGERS, axis=p), axis=q),
        lambda x, p, q, rank: ops.sum(x, axis=in_turn(p, q, rank)),
        lambda x, p, q, rank: ops.sum(x, axis=union(p, q, rank)),
        {},
    ),
    "axes that are kept": (
        ops.max(ops.max(INTEGERS, axis=p, keepdims=True), axis=q, keepdims=True),
        lambda x, p, q, rank: ops.max(x, axis=union(p, q, rank), keepdims=True),
        lambda x, p, q, rank: ops.min(x, axis=union(p, q, rank), keepdims=True),
        {},
    ),
    "any layout of a kernel": (
        CONVOLVED,
        scaled_along("O"),
        scaled_along("I"),
        {"when": k.shape[0] == y.shape[-1], **REALS},
    ),
    "any number of pieces": (
        HALVES[0],
        ops.strided_slice(x, [0], [0], [p[0]]),
        ops.strided_slice(x, [0], [0], [p[-1]]),
        {"when": p >= 0},
    ),
    "copies that merge": (
        COPIES,
        ops.repeat(ops.squeeze(x, axis=-1), repeats=2, axis=-1),
        ops.concat([ops.squeeze(x, axis=-1)] * 2, axis=-1),
        {"when": IS_MERGED & (x.shape[-1] == 1)},
    ),
    "positions of any rank": (
        TAKEN,
        ops.take(x, ops.take(j, k, axis=0), axis=0),
        ops.take(x, k, axis=0),
        {"when": in_range},
    ),
    "totals inside totals": (
        softmax(SCORES) @ w,
        softmax(x @ y * k + t) @ w,
        softmax((x @ y + t) * k) @ w,
        REALS,
    ),
    "a stage that may be undefined": (
        ops.where(tensor(t, dtype="float32") > 0, ops.sum(ops.log(MATRIX @ OTHER), axis=0), 0),
        ops.where(t <= 0, 0, ops.sum(ops.log(x @ y), axis=0)),
        ops.astype(t > 0, dtype="float32") * ops.sum(ops.log(x @ y), axis=0),
        REALS,
    ),
    "a loop that fills a list": (
        permute(permute(X, axes=p), axes=q),
        lambda x, p, q: permute(x, axes=composed(p, q)),
        lambda x, p, q: permute(x, axes=composed(q, p)),
        {},
    ),
    "a loop that searches": (
        permute(X, axes=p),
        lambda x, p: x if stays(p, 0) else None,
        lambda x, p: x if stays(p, 2) else None,
        {},
    ),
    "a total over transposed axes": (
        ops.sum(permute(INTEGERS, axes=p), axis=q, keepdims=True),
        permute(ops.sum(x, axis=p[q], keepdims=True), axes=p),
        permute(ops.sum(x, axis=q, keepdims=True), axes=p),
        {},
    ),
    "a softmax that has terms": (
        softmax(MATRIX) @ (OTHER + tensor(k, ndim=0)),
        lambda x, y, k: softmax(x) @ y + k if x.ty.static_shape and x.ty.shape[1] else None,
        softmax(x) @ y + k,
        REALS,
    ),
    "the bounds of slices": (
        sliced(sliced(X, j, t), k, w),
        sliced(x, j.values + k.values, t.values.minimum(j.values + w.values)),
        sliced(x, j.values + k.values, j.values + w.values),
        {"when": (j.values >= 0) & (t.values >= 0) & (k.values >= 0) & (w.values >= 0)},
    ),
    "weights that NumPy joins": (
        ops.concat([MATRIX @ tensor(constant(j), ndim=2), x @ tensor(constant(k), ndim=2)], axis=1),
        lambda x, j, k: side_by_side(x, j, k),
        lambda x, j, k: side_by_side(x, k, j),
        REALS,
    ),
    "weights that NumPy multiplies": (
        MATRIX @ tensor(constant(j), ndim=2) @ tensor(constant(k), ndim=2),
        lambda x, j, k: x @ const(j.data @ k.data),
        lambda x, j, k: x @ const(j.data.transpose(1, 0).copy() @ k.data),
        REALS,
    ),
    "a constant that NumPy transposes": (
        permute(X, axes=p) + constant(k),
        lambda x, p, k: permute(x + const(np.transpose(k.data, np.argsort(p))), axes=p),
        lambda x, p, k: permute(x + const(np.transpose(k.data, p)), axes=p),
        {"when": k.ndim == p.length()},
    ),
    "an average of all": (
        ops.nn.adaptive_avg_pool1d(X, output_size=(1,)),
        ops.mean(x, axis=2, keepdims=True),
        ops.sum(x, axis=2, keepdims=True),
        REALS,
    ),
    "relu and a maximum": (
        ops.nn.max_pool1d(ops.nn.relu(X), pool_size=(2,)),
        ops.nn.relu(ops.nn.max_pool1d(x, pool_size=(2,))),
        ops.abs(ops.nn.max_pool1d(x, pool_size=(2,))),
        REALS,
    ),
    "running totals": (
        ops.cumsum(INTEGERS * 2, axis=-1),
        ops.cumsum(x, axis=-1) * 2,
        ops.cumsum(x, axis=-1, exclusive=True) * 2,
        {},
    ),
    "ONNX's sizes": (
        ops.onnx.reshape(X, ops.onnx.shape(x)),
        x,
        ops.flip(x, axis=0),
        {},
    ),
    "a constant of GELU": (
        X * (ops.erf(x / 1.41421) + 1) * 0.5,
        x * (ops.erf(x * 0.70711) + 1) * 0.50001,
        x * (ops.erf(x * 0.70711) + 1) * 0.501,
        {"within": 1e-4},
    ),
    "a starred target": (
        ops.flip(X, axis=-1),
        lambda x: x if ends_in(x.ty.shape, 1) else None,
        lambda x: x if ends_in(x.ty.shape[::-1], 1) else None,
        {},
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_right_one_is_proved(name):
    lhs, rhs, _, options = PAIRS[name]
    proof = prove_rule(rule("right", lhs, rhs, **options), examples=0)
    assert proof.verdict == "proved", proof


SLOW_TO_REFUTE = [
    "axes that are added in turn",
    "axes that are kept",
    "axes that are summed in turn",
    "totals inside totals",
]


@pytest.mark.parametrize("name", some_slow(PAIRS, *SLOW_TO_REFUTE))
def test_the_wrong_one_is_refuted(name):
    lhs, _, rhs, options = PAIRS[name]
    proof = prove_rule(rule("wrong", lhs, rhs, **options), examples=0)
    assert proof.verdict == "refuted", proof

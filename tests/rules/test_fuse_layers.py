"""Layers as models spell them are fused, near misses are not, and either way the values stay."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import termir
from termir import const, ops, var
from termir.analysis import count_ops
from termir.ir import SizeVar, Var
from termir.term import find_all

fuse_layers = termir.get_pass("fuse_layers")
softmax, LEAST = ops.nn.softmax, float(np.finfo("float32").min)

B, S, T = SizeVar("batch"), SizeVar("length"), SizeVar("past")
SIZES = {B: 2, S: 3, T: 5, None: 2}

x, w, b = var("x", (B, S, 8)), var("w", (8,)), var("b", (8,))
q, k, v = var("q", (B, 4, S, 8)), var("k", (B, 4, T, 8)), var("v", (B, 4, T, 6))
bias, seen = var("bias", (B, 1, S, T)), var("seen", (S, T), "bool")
angles, places = var("angles", (1, S, 4)), var("places", (1, S), "int64")
half = var("half", (B, S, 8), "float16")


def inputs_of(term):
    rng, params = np.random.default_rng(0), find_all(term, Var)
    values = [rng.normal(0, 1.5, [SIZES.get(n, n) for n in p.ty.shape]) for p in params]
    values = [a > 0 if p.ty.dtype == "bool" else a for p, a in zip(params, values)]
    return params, [a.astype(p.ty.dtype) for p, a in zip(params, values)]


def fused(term):
    """The operators of the result, which must compute what the term does."""
    params, values = inputs_of(term)
    module = termir.Module({"main": termir.function(params, term)})
    result = fuse_layers(module)
    before, after = (np.float64(termir.run(m, *values)) for m in (module, result))
    tolerance = 1e-2 if term.ty.dtype == "float16" else 1e-4
    defined = np.isfinite(before)
    assert defined.any()
    np.testing.assert_allclose(after[defined], before[defined], tolerance, tolerance)
    return Counter({name.rpartition(".")[2]: count for name, count in count_ops(result).items()})


def mean(x, axis=-1):
    return ops.mean(x, axis=axis, keepdims=True)


def cut(x, begin, end=2**63 - 1, step=1, axis=-1):
    return ops.strided_slice(x, [axis], [begin], [end], [step])


def rotate_half(x, n=4):
    return ops.concat([-cut(x, n), cut(x, 0, n)], axis=-1)


def interleave(a, b):
    pairs = ops.concat([ops.expand_dims(each, axis=-1) for each in (a, b)], axis=-1)
    return ops.reshape(pairs, (*a.ty.shape[:-1], 2 * a.ty.shape[-1]))


def copies(x, count, axis):
    """`repeat`, as exporters write it."""
    before, size, after = x.ty.shape[:axis], x.ty.shape[axis], x.ty.shape[axis + 1 :]
    wide = ops.broadcast_to(ops.expand_dims(x, axis=axis + 1), (*before, size, count, *after))
    return ops.reshape(wide, (*before, size * count, *after))


def tables(doubled):
    return [ops.expand_dims(f(doubled) * 1.25, axis=1) for f in (ops.cos, ops.sin)]


def llama(x, cos, sin):
    return x * cos + rotate_half(x, x.ty.shape[-1] // 2) * sin


def gptj(x, cos, sin):
    return x * cos + interleave(-cut(x, 1, step=2), cut(x, 0, step=2)) * sin


def flip(k):
    return ops.permute_dims(k, axes=[0, 1, 3, 2])


def merge_heads(x):
    return ops.reshape(x, (B * 4, *x.ty.shape[2:]))


def split_heads(x):
    return ops.reshape(x, (B, 4, *x.ty.shape[1:]))


def guarded(weights):
    return ops.where(ops.isnan(weights), const([0.0]), weights)


def widely(f, x):
    return ops.astype(f(ops.astype(x, dtype="float32")), dtype=x.ty.dtype)


def twice(a):
    return ops.concat([a, a], axis=-1)


centred, root = x - mean(x), math.sqrt(2)
unknown = var("unknown", (None, None, 8))
stored = np.tile(np.random.default_rng(0).normal(size=(40, 4)), 2).astype("float32")
looked_up = [ops.take(const(f(stored)), ops.abs(places), axis=0) for f in (np.cos, np.sin)]
c, s = ops.cos(angles), ops.sin(angles)
pairs = ops.reshape(x, (B, S, 4, 2))
real, imaginary = (ops.take(pairs, const(i, "int64"), axis=-1) for i in (0, 1))
packed = var("packed", (B, 4, S, 24))
few = tables(twice(cut(angles, 0, 2)))
shared_k, shared_v = var("shared_k", (B, 2, T, 8)), var("shared_v", (B, 2, T, 6))
in_batches = ops.permute_dims(ops.reshape(k, (B * 4, T, 8)), axes=[0, 2, 1])
batched = merge_heads(q) @ (in_batches * 0.5)

ALONE = {
    "gelu": [
        x * 0.5 * (1 + ops.erf(x / root)),
        x * (ops.erf(x / 1.41421) + 1) * 0.5,
        x * (0.5 * (1 + ops.erf(x * const([1 / root])))),
        half * (0.5 + 0.5 * ops.erf(half / root)),
    ],
    "gelu_tanh": [
        0.5 * x * (1 + ops.tanh(0.7978845608 * (x + 0.044715 * x**3))),
        0.5 * x * (1 + ops.tanh(x * 0.79788456 * (1 + 0.044715 * x * x))),
        x * (0.5 * (1 + ops.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))),
        0.5 * half * (1 + ops.tanh(0.7978845608 * (half + 0.044715 * (half * (half * half))))),
    ],
    "silu": [ops.sigmoid(x) * x, x / (1 + ops.exp(-x))],
    "rms_norm": [
        w * (x * (1 / ops.sqrt(mean(x**2) + 1e-6))),
        x * ops.rsqrt(mean(ops.square(x)) + const([1e-5])) * w,
        x * (mean(x * x) + 1e-6) ** -0.5 * w,
        w * x / ops.sqrt(mean(x * x) + 1e-6),
        unknown / ops.sqrt(mean(unknown**2) + 1e-6) * const(np.float32(stored[:1, None])),
        widely(lambda x: x * ops.rsqrt(mean(x**2) + 1e-6), half) * var("w", (8,), "float16"),
    ],
    "layer_norm": [
        centred / ops.sqrt(mean(centred**2) + 1e-5) * w + b,
        b + w * (centred * ops.rsqrt(mean(centred * centred) + 1e-12)),
        centred / (ops.variance(x, axis=-1, keepdims=True) + 1e-5) ** 0.5 * w + b,
        centred * ops.rsqrt(mean(x**2) - mean(x) ** 2 + 1e-5) * w + b,
    ],
}

ROTARY = [
    llama(q, *tables(twice(angles))),
    llama(var("any", (None, 4, S, 8)), *tables(twice(angles))),
    llama(x, *looked_up),
    llama(var("fixed", (2, 40, 8)), const(np.cos(stored)), const(np.sin(stored))),
    ops.concat([llama(cut(q, 0, 4), *few), cut(q, 4)], axis=-1),
    ops.concat([llama(cut(cut(packed, 8, 16), 0, 4), *few), cut(cut(packed, 8, 16), 4)], axis=-1),
    llama(var("fixed", (2, 40, 8)), ops.cos(const(stored)), ops.sin(const(stored))),
    gptj(q, *tables(copies(angles, 2, 2))),
    gptj(x, interleave(c, c), interleave(s, s)),
    ops.concat([gptj(cut(x, 0, 4), *(copies(cut(t, 0, 2), 2, 2) for t in (c, s))), cut(x, 4)], -1),
    ops.concat([(a := ops.split(x, 2, axis=-1))[0] * c - a[1] * s, a[1] * c + a[0] * s], axis=-1),
    interleave(real * c - imaginary * s, real * s + imaginary * c),
]

ATTENTION = [
    softmax(q @ flip(k)) @ v,
    softmax(q @ flip(k) / math.sqrt(8) + bias) @ v,
    softmax(q @ flip(k) + bias + var("relative", (4, S, T))) @ v,
    guarded(softmax((q * 0.6) @ (flip(k) * 0.6) + bias)) @ v,
    guarded(softmax(ops.where(seen, q @ flip(k), -math.inf))) @ v,
    softmax(ops.where(seen, q @ flip(k) * 0.3, LEAST) + bias) @ v,
    softmax(ops.where(seen, q @ flip(k) * 0.3 + bias, -2.0)) @ v,
    softmax(ops.tanh(q @ flip(k) * 0.3 / 5.0) * 5.0 + bias) @ v,
    softmax(q @ flip(copies(shared_k, 2, 1)) * 0.3 + bias) @ copies(shared_v, 2, 1),
    softmax(q @ (ops.reshape(in_batches, (B, 4, 8, T)) * 0.3)) @ v,
    split_heads(merge_heads(softmax(split_heads(batched) + bias)) @ merge_heads(v)),
    split_heads(softmax(merge_heads(split_heads(batched * 0.3) + bias)) @ merge_heads(v)),
    softmax(x @ ops.permute_dims(x, axes=[0, 2, 1])) @ x,
    widely(softmax, half @ ops.permute_dims(half, axes=[0, 2, 1]) * 0.125) @ half,
    (e := ops.exp((z := q @ flip(k)) - ops.max(z, -1, True))) / ops.sum(e, -1, True) @ v,
]

square, wider = var("square", (8, 8)), var("wider", (B, S, 12))
thirds = ops.split(wider, 3, axis=-1)
NEAR_MISSES = [
    x * 0.5 * (1 + ops.erf(x / 1.41)),
    x * 0.5 * (1 + ops.erf(b / root)),
    0.5 * x * (1 + ops.tanh(0.7978845608 * (x + 0.045 * x**3))),
    x * ops.sigmoid(1.702 * x),
    x / (ops.sqrt(mean(x * x)) + 1e-6),
    x / ops.sqrt(mean(x * x, axis=1) + 1e-6),
    square / ops.sqrt(ops.mean(square * square, axis=-1) + 1e-6),
    x / ops.sqrt(mean(x * x) + ops.abs(w)),
    llama(x, var("cos", (S, 8)), var("sin", (S, 8))),
    llama(x, ops.concat([c, s], axis=-1), twice(s)),
    llama(x, copies(c, 2, 2), copies(s, 2, 2)),
    gptj(x, twice(c), twice(s)),
    x * twice(c) + ops.concat([cut(x, 4), cut(x, 0, 4)], axis=-1) * twice(s),
    x * twice(c) + ops.concat([-cut(x, 3), cut(x, 0, 3)], axis=-1) * twice(s),
    cut(square, 0, 1, axis=0) * twice(w4 := cut(w, 0, 4)) + rotate_half(square) * twice(-w4),
    cut(wider, 4) * twice(c) + ops.concat([-thirds[1], thirds[0]], axis=-1) * twice(s),
    llama(var("fixed", (2, 40, 8)), const(stored + np.float32(np.eye(40, 8))), const(stored)),
    softmax(q @ flip(k), axis=2) @ v,
    softmax(q @ flip(k) * bias) @ v,
    softmax(q @ flip(k) + var("deeper", (2, 1, 1, S, T))) @ v,
    ops.concat([(p := softmax(q @ flip(k))) @ v, p], axis=-1),
]
LAYERS = {*ALONE, "rotary_embedding", "attention"}


@pytest.mark.parametrize(("name", "term"), [(n, t) for n, terms in ALONE.items() for t in terms])
def test_an_activation_or_a_norm_is_one_call(name, term):
    assert fused(term) == {name: 1}


@pytest.mark.parametrize("term", ROTARY)
def test_rotary_embedding(term):
    counts = fused(term)
    assert counts["rotary_embedding"] == 1
    assert not {"negative", "concat", "repeat", "add", "subtract"} & {*counts}


@pytest.mark.parametrize("term", ATTENTION)
def test_attention_is_one_call(term):
    assert fused(term) == {"attention": 1}


@pytest.mark.parametrize("term", NEAR_MISSES)
def test_a_near_miss_is_not_fused(term):
    assert not LAYERS & {*fused(term)}


def test_a_rotation_of_no_elements_keeps_its_shape():
    empty, cos, sin = var("empty", (0, 1, 2)), var("cos", (2, 1)), var("sin", (1,))
    even, odd = cut(empty, 0, step=2), cut(empty, 1, step=2)
    pairs = ops.stack([even * cos - odd * sin, odd * cos + even * sin], axis=3)
    turned = termir.function([empty, cos, sin], ops.reshape(pairs, termir.ir.ShapeExpr((0, 1, 2))))
    result = fuse_layers(termir.Module({"main": turned}))
    arrays = [np.ones(each.ty.shape, "float32") for each in (empty, cos, sin)]
    assert count_ops(result)["fused.rotary_embedding"] == 1
    assert termir.run(result, *arrays).shape == (0, 1, 2)


def test_a_table_of_zeros_is_not_halved():
    assert fused(ops.take(const(np.zeros_like(stored)), ops.abs(places), axis=0)) == {
        "take": 1,
        "abs": 1,
    }


def test_what_only_looks_like_a_part_of_a_layer_stays_outside_it():
    norm = x / ops.sqrt(mean(x * x) + 1e-6)
    assert fused(norm * var("rows", (S, 1)))["multiply"] == 1
    assert fused((x - mean(x, 1)) / ops.sqrt(mean((x - mean(x, 1)) ** 2) + 1e-6))["rms_norm"] == 1
    tiled = [ops.tile(each, repeats=(1, 2, 1, 1)) for each in (shared_k, shared_v)]
    assert fused(softmax(q @ flip(tiled[0])) @ tiled[1]) == {"attention": 1, "tile": 2}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.permutations(range(4)), st.permutations(range(4)), st.integers(0, 3), st.integers(0, 4))
def test_any_order_of_the_axes_keeps_the_values(first, second, axis, rank):
    cube, mask = var("cube", (2, 2, 2, 2)), var("mask", (2,) * rank)
    scores = ops.permute_dims(cube, axes=first) @ ops.permute_dims(cube, axes=second) * 0.5
    assert fused(softmax(scores + mask, axis=axis) @ cube)["attention"] == (axis == 3)


def decoder_layer():
    """As in Llama: grouped heads, a cache and a mask."""
    rng = np.random.default_rng(0)

    def dense(x, width):
        return x @ const(rng.normal(0, 0.3, (x.ty.shape[-1], width)), "float32")

    def norm(x):
        return x * ops.rsqrt(mean(x**2) + 1e-6) * const(rng.normal(1, 0.1, 8), "float32")

    def heads(x, count):
        return ops.permute_dims(ops.reshape(dense(x, count * 8), (B, S, count, 8)), [0, 2, 1, 3])

    h, turn = norm(x), tables(twice(angles))
    keys = ops.concat([shared_k, llama(heads(h, 2), *turn)], axis=2)
    values = ops.concat([var("past_v", (B, 2, T, 8)), heads(h, 2)], axis=2)
    scores = llama(heads(h, 4), *turn) @ flip(copies(keys, 2, 1)) * 0.35
    mask = ops.where(var("mask", (B, 1, S, T + S), "bool"), 0.0, LEAST)
    mixed = ops.permute_dims(softmax(scores + mask) @ copies(values, 2, 1), [0, 2, 1, 3])
    y = x + dense(ops.reshape(mixed, (B, S, 32)), 8)
    gate = dense(h := norm(y), 16)
    return y + dense(gate * ops.sigmoid(gate) * dense(h, 16), 8)


def test_a_decoder_layer_in_onnxruntime(monkeypatch):
    support = pytest.importorskip("tests.formats.onnx.support")
    from termir.formats.onnx import to_proto

    monkeypatch.setitem(SIZES, T + S, 8)
    params, values = inputs_of(term := decoder_layer())
    module = termir.Module({"main": termir.function(params, term)})
    counts = fused(term)
    assert [counts[name] for name in ("attention", "rotary_embedding", "rms_norm")] == [1, 2, 2]
    plain, saved = to_proto(module), to_proto(fuse_layers(module), opset=23)
    nodes = Counter(support.op_types(saved))
    assert (nodes["Attention"], nodes["RotaryEmbedding"], nodes["Softmax"]) == (1, 2, 0)
    expected, found = (support.run(model, *values)[0] for model in (plain, saved))
    np.testing.assert_allclose(found, expected, 1e-4, 1e-4)


def test_onnxruntime_still_finds_gelu_after_fast_math(tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    gelu = termir.function([x], x * (ops.erf(x / root) + 1) * 0.5)
    termir.save(termir.get_pass("fast_math")(termir.Module({"main": gelu})), tmp_path / "a.onnx")
    options = runtime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "b.onnx")
    runtime.InferenceSession(tmp_path / "a.onnx", options)
    assert [node.op_type for node in onnx.load(tmp_path / "b.onnx").graph.node] == ["Gelu"]

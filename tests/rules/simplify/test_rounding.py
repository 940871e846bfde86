"""`fast_math` on float16, beside what its input computes in float64."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import termir
from termir import const, ops, var
from termir.analysis import count_ops
from termir.ir import Constant, Function
from termir.term import find_all

fast_math = termir.get_pass("fast_math")
x, cube = var("x", (1, 4), "float16"), var("cube", (1, 1, 4), "float16")
gemm = ops.fused.gemm


def half(value):
    return const(value, "float16")


def exactly(term, value):
    """The term's value with every constant, and so every step, in float64."""
    wide = {c: const(c.data, "float64") for c in find_all(term, Constant)}
    wide[x] = var("x", (1, 4), "float64")
    body = termir.passes.Translation(wide)(term)
    return termir.run(Function((wide[x],), body), np.float64(value))


W = np.random.default_rng(0).uniform(0.5, 1, (4, 4))


def normalized(data, gain=1.0, mean=0.0, variance=1.0):
    vectors = [half(np.full(4, value)) for value in (gain, 0.25, mean, variance)]
    return ops.nn.batch_norm(data, *vectors, axis=1, training=False)[0]


@pytest.mark.parametrize(
    "term",
    [
        (x * 300) * 300,
        (x * 1e-3) * 1e-3,
        (x - 1000) + 0.7,
        (x + 60000) + 60000,
        x / 30000 / 30000,
        x * 60000 + ops.abs(x) * 60000,
        ops.sum(x * 1e-3),
        (x * 2.0**-14) @ half(W * 1e-3),
        (x * half([2.0**-14, 1, 1, 1])) @ half(W * 1e-2),
        x @ half(W * 300) * 300,
        x @ half(W * 300) @ half(W * 300),
        x @ half(W * 1e-3) @ half(W * 1e-3),
        gemm(x, half(W * 60000), x @ half(W.T * 60000)),
        gemm(x, half(W * 1e-3), half(3.3)) * 101 - 333.25,
        gemm(x, half(W * 300), half(1)) * 300,
        cube @ half(W * 60000) + cube @ half(W.T * 60000),
        (cube @ half(W * 1e-3) + 3.3) * 101 - 333.25,
        normalized(x @ half(W * 300), gain=300),
        normalized(x @ half(W), mean=60000, variance=0.25),
        normalized(x @ half(W), variance=-1),
        normalized(x, gain=300) * 300,
    ],
)
def test_a_constant_that_would_not_fit_is_not_made(term):
    assert fast_math(term) is term


def test_a_bias_and_a_mean_cancel_before_they_are_scaled():
    term = normalized(x @ half(W * 1e-3) + 3.3, mean=3.3, variance=1e-5)
    result = fast_math(term)
    assert count_ops(result) == {"fused.gemm": 1}
    assert (result.args[2].data == 0.25).all()


def test_weights_are_rounded_once():
    gain, variance = np.float64(np.float16([0.3, 0.7]))
    result = fast_math(normalized(x @ half(W), gain=gain, variance=variance))
    scaled = np.float64(np.float16(W)) * (gain / np.sqrt(variance + 1e-5))
    assert result.args[1] is half(scaled)


@pytest.mark.parametrize(("gain", "fits"), [(0.3, True), (1e-39, False), (3e38, False)])
def test_large_weights_are_checked_and_rounded_as_small_ones_are(gain, fits):
    weights = np.random.default_rng(0).uniform(1, 2, (80, 80)).astype("float32")
    vectors = [const(np.full(80, value, "float32")) for value in (gain, 0.25, 0, 0.7)]
    term = ops.nn.batch_norm(var("x", (1, 80)) @ const(weights), *vectors, axis=1, training=False)[
        0
    ]
    scale = np.float64(np.float32(gain)) / np.sqrt(np.float64(np.float32(0.7)) + 1e-5)
    if fits:
        assert fast_math(term).args[1] is const(weights * scale, "float32")
    else:
        assert fast_math(term) is term


def test_a_few_tiny_weights_do_not_stop_a_fold():
    assert count_ops(fast_math(x @ half(np.where(np.eye(4), 1e-6, W)) * 0.3)) == {"matmul": 1}


magnitudes = st.builds(
    lambda digits, power: digits * 2.0**power, st.floats(1, 1.9), st.integers(-14, 15)
)
STEPS = [
    lambda term, k: term * k,
    lambda term, k: term / k,
    lambda term, k: term + k,
    lambda term, k: term @ half(W * k),
    lambda term, k: normalized(term, gain=k),
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(STEPS), magnitudes), min_size=2, max_size=6))
def test_firings_in_a_row_keep_the_real_function(steps):
    term = x
    for step, k in steps:
        term = step(term, k)
    value = [[0.5, 1, 2, 3]]
    np.testing.assert_allclose(exactly(fast_math(term), value), exactly(term, value), rtol=1e-2)

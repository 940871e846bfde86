"""Laws and corner cases, which need no TVM."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from termir import ops
from termir.eval import EvalError, evaluate
from termir.ir import const

RNG = np.random.default_rng(0)
seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
pairs = st.tuples(st.integers(1, 3), st.integers(1, 3))
paddings = st.tuples(*[st.integers(0, 2)] * 4)


def whole(*shape):
    return RNG.integers(-4, 5, shape).astype("float64")


def value(op, *arrays, **attrs):
    return evaluate(op(*map(const, arrays), **attrs))


@seeded
@given(pairs, pairs, pairs, paddings)
def test_a_transposed_convolution_is_the_adjoint(kernel, strides, dilation, padding):
    attrs = {"strides": strides, "dilation": dilation, "padding": padding, "groups": 2}
    x, w = whole(2, 4, 8, 9), whole(6, 2, *kernel)
    y = value(ops.nn.conv2d, x, w, **attrs)
    g = whole(*y.shape)
    short = ops.nn.conv2d_transpose(const(g), const(w), **attrs).ty.shape
    rest = np.subtract(x.shape, short)[2:].tolist()
    back = value(ops.nn.conv2d_transpose, g, w, output_padding=rest, **attrs)
    assert np.vdot(y, g) == np.vdot(x, back)


@seeded
@given(st.sampled_from(["max", "avg"]), pairs, pairs, pairs, st.booleans(), st.booleans())
def test_a_pool_backward_is_the_adjoint(kind, size, strides, dilation, ceil_mode, counts):
    attrs = {"pool_size": size, "strides": strides, "dilation": dilation, "ceil_mode": ceil_mode}
    attrs |= {"count_include_pad": counts, "padding": (size[0] // 2, size[1] // 2)}
    x = whole(1, 2, 8, 9)
    y = value(getattr(ops.nn, f"{kind}_pool2d"), x, **attrs)
    g = whole(*y.shape)
    back = value(getattr(ops.grad, f"{kind}_pool2d_backward"), g, x, **attrs)
    assert np.vdot(y, g) == pytest.approx(np.vdot(x, back))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_short_floats_are_summed_in_float32(dtype):
    ones = const(np.ones((1, 1, 4096)), dtype)
    assert evaluate(ops.nn.adaptive_avg_pool1d(ones, 1)).item() == 1
    assert evaluate(ops.nn.conv1d(ones, ones)).item() == 4096
    assert evaluate(ops.nn.softmax(ones)).dtype.name == dtype


def test_relu_has_the_bits_of_maximum():
    x = const([-0.0, 0.0, -1.0, np.inf, -np.inf, np.nan])
    assert evaluate(ops.nn.relu(x)).tobytes() == evaluate(ops.maximum(x, 0)).tobytes()


def test_an_empty_batch():
    x = whole(0, 2, 4, 4)
    assert value(ops.nn.conv2d, x, whole(3, 2, 2, 2)).shape == (0, 3, 3, 3)
    assert value(ops.nn.max_pool2d, x, pool_size=2).shape == (0, 2, 3, 3)
    assert value(ops.nn.batch_flatten, x).shape == (0, 32)
    assert value(ops.nn.softmax, x, axis=0).shape == x.shape


@pytest.mark.parametrize("window", [(0.0, -0.0), (-0.0, 0.0), (-0.0, -0.0)])
def test_a_max_pool_takes_zero_over_minus_zero(window):
    result = value(ops.nn.max_pool1d, np.array([[window]]), pool_size=2)
    assert np.signbit(result).item() == np.signbit(window).all()


def test_layer_norm_can_leave_out_its_parameters():
    args = np.array([1.0, 3.0]), np.full(2, 2.0), np.full(2, 10.0)
    assert value(ops.nn.layer_norm, *args, axes=0, epsilon=0.0, center=False).tolist() == [-2, 2]
    assert value(ops.nn.layer_norm, *args, axes=0, epsilon=0.0, scale=False).tolist() == [9, 11]


def test_pixel_shuffle_spreads_channels_row_by_row():
    found = value(ops.nn.pixel_shuffle, np.arange(8).reshape(4, 1, 2), upscale_factor=2)
    assert found.tolist() == [[[0, 2, 1, 3], [4, 6, 5, 7]]]


def test_negative_padding_crops():
    assert value(ops.nn.pad, np.arange(4), pad_width=(-1, 2)).tolist() == [1, 2, 3, 0, 0]


def test_a_target_must_be_a_class_or_ignored():
    x = np.array([[-1.0, -2.0], [-3.0, -np.inf]])
    assert value(ops.nn.nll_loss, x, np.array([1, -100])) == 2
    with pytest.raises(EvalError, match="not one of the 2 classes"):
        value(ops.nn.nll_loss, x, np.array([1, -1]))


def test_attention_in_a_window_of_one_returns_the_values():
    q, k, v = whole(1, 3, 4, 2), whole(1, 3, 2, 2), whole(1, 3, 2, 5)
    found = value(ops.nn.attention, q, k, v, causal_mask="TopLeft", window_size=1)
    np.testing.assert_array_equal(found, v.repeat(2, axis=2))

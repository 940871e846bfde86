"""Types and attributes, where the conformance corpus has nothing to say."""

import pytest

from termir import ops
from termir.ir import SizeVar, TypeCheckError, var
from termir.rewrite import RuleSet, rule, wildcards

IMAGE, FILTERS, CHANNELS = var("x", (1, 4, 8, 8)), var("w", (6, 4, 3, 3)), var("c", (4,))


def test_short_attributes_are_stored_as_tvm_stores_them():
    short = ops.nn.conv2d(IMAGE, FILTERS, 2, (1, 0))
    assert short.attrs["padding"] == (1, 0, 1, 0)
    assert short is ops.nn.conv2d(IMAGE, FILTERS, [2, 2], [1, 0, 1, 0], out_layout="NCHW")
    assert ops.image.resize2d(IMAGE, 5) is ops.image.resize2d(IMAGE, (5, 5), roi=[0, 0, 0, 0])


def test_a_real_attribute_may_be_written_as_an_integer():
    assert ops.nn.softplus(IMAGE, beta=1) is ops.nn.softplus(IMAGE)


def test_patterns_match_other_spellings():
    x, w = wildcards("x w")
    rules = RuleSet(
        rule("conv", ops.nn.conv2d(x, w, padding=1), x),
        rule("rms", ops.nn.rms_norm(x, w, axes=-1), x),
        rule("softmax", ops.nn.softmax(x), x),
    )
    square, row = var("w", (4, 4, 3, 3)), var("g", (8,))
    assert rules(ops.nn.conv2d(IMAGE, square, padding=(1, 1), out_dtype="float32")) is IMAGE
    assert rules(ops.nn.rms_norm(IMAGE, row, axes=[3])) is IMAGE
    assert rules(ops.nn.softmax(IMAGE, axis=3)) is IMAGE
    assert rules(ops.nn.softmax(IMAGE, axis=2)) is not IMAGE


def test_partly_known_shapes_keep_what_is_known():
    n = SizeVar("n")
    x = var("x", (None, 4, n, None))
    assert ops.nn.conv2d(x, FILTERS, padding=1).ty.shape == (None, 6, n, None)
    assert ops.nn.conv2d_transpose(x, var("w", (4, 2, 2, 2)), 2).ty.shape == (None, 2, n * 2, None)
    assert ops.nn.batch_norm(x, *[CHANNELS] * 4, axis=1).ty.fields[0] is x.ty
    assert ops.image.resize2d(x, n).ty.shape == (None, 4, n, n)


def test_ceil_mode_adds_no_window_that_starts_in_the_padding():
    n = SizeVar("n")
    pooled = ops.nn.max_pool1d(var("x", (1, 1, n)), 2, 2, 1, ceil_mode=True)
    assert pooled.ty.shape[2] is n // 2 + 1


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: ops.nn.conv2d(IMAGE, FILTERS, strides=0), "strides must be at least 1"),
        (lambda: ops.nn.conv2d(IMAGE, FILTERS, padding=(1, 1, 1)), "padding must have 4 values"),
        (lambda: ops.nn.conv2d(IMAGE, FILTERS, groups=4), "6 channels do not divide into 4"),
        (lambda: ops.nn.conv2d(IMAGE, var("w", (6, 3, 1, 1))), "takes 3 channels"),
        (lambda: ops.nn.max_pool2d(IMAGE, 12), "window of 12 does not fit"),
        (lambda: ops.nn.max_pool2d(IMAGE, (1.5, 2)), "pool_size must be integral"),
        (lambda: ops.nn.layer_norm(IMAGE, CHANNELS, CHANNELS, -1), "gamma has size 4"),
        (lambda: ops.nn.leakyrelu(IMAGE, "steep"), "expected a number"),
        (lambda: ops.nn.pad(CHANNELS, (1, 1), "mirror"), "pad_mode must be one of"),
        (lambda: ops.image.resize2d(IMAGE, (1, 2, 3)), "shape of 2 values"),
        (lambda: ops.vision.roi_pool(IMAGE, var("r", (3, 4)), 2, 1.0), "4 coordinates"),
    ],
)
def test_errors_name_the_cause(build, cause):
    with pytest.raises(TypeCheckError, match=cause):
        build()

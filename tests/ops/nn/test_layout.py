import numpy as np
import pytest

from termir import ops
from termir.eval import evaluate
from termir.ir import SizeVar, TypeCheckError, const
from termir.ops.nn.layout import convert_array, convert_shape, permutation

X = np.arange(2 * 8 * 3 * 5, dtype="int32").reshape(2, 8, 3, 5) % 7
LAYOUTS = ["NCHW", "NHWC", "NCHW4c", "NHWC2c", "2cNCHW2n"]


def test_a_block_holds_the_remainder_of_its_axis():
    assert convert_array(X, "NCHW", "NCHW4c")[1, 6 // 4, 2, 3, 6 % 4] == X[1, 6, 2, 3]


@pytest.mark.parametrize("source", LAYOUTS)
@pytest.mark.parametrize("target", LAYOUTS)
def test_conversions_compose(source, target):
    given, expected = convert_array(X, "NCHW", source), convert_array(X, "NCHW", target)
    np.testing.assert_array_equal(convert_array(given, source, target), expected, strict=True)
    assert convert_shape(given.shape, source, target) == expected.shape


def test_only_layouts_with_equal_blocks_are_a_permutation_apart():
    assert permutation("NCHW4c", "NHWC4c") == (0, 2, 3, 1, 4)
    assert permutation("NCHW4c", "NCHW2c") is None


def test_symbolic_and_unknown_sizes():
    c = SizeVar("c")
    assert convert_shape((None, c, 3, 5, 4), "NCHW4c", "NHWC") == (None, 3, 5, c * 4)
    assert convert_shape(None, "NCHW", "NCHW4c") == (None,) * 5


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ("NCHW4", "expected a layout"),
        ("NCHW0c", "expected a layout"),
        ("NCHH", "twice"),
        ("NCHW4d", "lacks"),
        ("OIHW", "same axes"),
        ("NCHW3c", "multiple of 3"),
    ],
)
def test_bad_layouts(layout, cause):
    with pytest.raises(TypeCheckError, match=cause):
        convert_shape(X.shape, "NCHW", layout)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_convolution_is_the_same_in_every_layout(layout):
    w = X.reshape(4, 4, 3, 5)
    expected = evaluate(ops.nn.conv2d(const(X), const(w), padding=1, groups=2))
    x, kernel = const(convert_array(X, "NCHW", layout)), const(convert_array(w, "OIHW", "HWIO2i"))
    layouts = {"data_layout": layout, "kernel_layout": "HWIO2i", "out_layout": "NCHW"}
    found = evaluate(ops.nn.conv2d(x, kernel, padding=1, groups=2, **layouts))
    np.testing.assert_array_equal(found, expected, strict=True)

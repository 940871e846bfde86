"""Modules that did not come from ONNX, saved and run by onnxruntime."""

import numpy as np
import pytest

import termir
from termir import const, ops, var
from termir.formats.onnx import from_proto, to_proto
from termir.ir import OPERATORS, Call, SizeVar, TensorType, Tuple, Type, UnsupportedError, operator
from termir.ops import nn
from termir.term import find_all
from tests.formats.onnx.support import floats, leaves, onnx, op_types, run


def assert_runs(module, *inputs):
    saved = to_proto(module)
    onnx.checker.check_model(saved, full_check=True)
    again = to_proto(from_proto(saved))
    assert len(again.graph.node) <= len(saved.graph.node)
    expected = leaves(termir.run(module, *inputs))
    for proto in (saved, again):
        for found, wanted in zip(run(proto, *leaves(inputs)), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4, strict=True)
    return saved


def weights(*shape):
    return const(floats(*shape))


LAYERS = {
    "conv in another layout": lambda x: nn.conv2d(
        x, weights(2, 2, 6, 3), padding=(1, 0, 1, 0), data_layout="NHWC", kernel_layout="HWIO"
    ),
    "transposed conv": lambda x: nn.conv2d_transpose(x, weights(4, 1, 2, 2), groups=2, strides=2),
    "pool": lambda x: nn.avg_pool2d(x, pool_size=2, strides=2, padding=1, ceil_mode=True),
    "adaptive pool": lambda x: nn.adaptive_avg_pool2d(x, output_size=(2, 3)),
    "batch norm": lambda x: nn.batch_norm(x, *[ops.abs(weights(4))] * 4, axis=2),
    "layer norm": lambda x: nn.layer_norm(x, weights(4), weights(4), axes=1),
    "group norm": lambda x: nn.group_norm(
        x, weights(4), weights(4), num_groups=2, channel_axis=1, axes=[2, 3]
    ),
    "rms norm": lambda x: nn.rms_norm(x, weights(6)),
    "attention": lambda x: nn.attention(x, x, x, causal_mask="TopLeft", window_size=2),
    "symbolic reshape": lambda x: ops.reshape(x, (2, x.ty.shape[0] * 2, 24)),
    "symbolic slice": lambda x: ops.strided_slice(x, [3], [1], [x.ty.shape[0] + 1]),
    "symbolic fill": lambda x: ops.full((x.ty.shape[0] // 2 + 1, 2), const(1.5)),
    "negative axes": lambda x: ops.permute_dims(x, axes=[-1, 0, -2, 1]),
    "wrapped take": lambda x: ops.take(x, const([-5, 9]), axis=0, mode="wrap"),
    "uneven split": lambda x: ops.split(x, indices_or_sections=4, axis=3),
    "repeat": lambda x: ops.repeat(x, repeats=2, axis=0),
    "variance": lambda x: ops.std(x, axis=[0, 2]),
}


@pytest.mark.parametrize("name", LAYERS)
def test_an_operator_on_a_dynamic_batch(name):
    x = var("x", (SizeVar("n"), 4, 4, 6))
    module = termir.Module({"main": termir.function([x], LAYERS[name](x))})
    for batch in (1, 3):
        assert_runs(module, floats(batch, 4, 4, 6))


def test_an_operator_is_exported_from_its_own_declaration():
    @operator("test.elu", onnx="Celu", generated=False)
    def celu(x: TensorType, *, alpha: float = 2.0) -> Type:
        return x

    @operator("test.cube", generated=False)
    def cube(x: TensorType) -> Type:
        return x

    celu.meaning(lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x / alpha)))
    cube.def_expansion(lambda x: x * x * x)
    x = var("x", (5,))
    try:
        saved = assert_runs(termir.Module({"main": termir.function([x], cube(celu(x)))}), floats(5))
        assert op_types(saved) == ["Celu", "Mul", "Mul"]
        assert find_all(from_proto(saved)["main"], Call)[0].op is celu
    finally:
        del OPERATORS[celu.name], OPERATORS[cube.name]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
def test_integer_arithmetic_at_the_limits(dtype):
    limits = np.iinfo(dtype)
    edges = [
        limits.min,
        limits.min + 18,
        3,
        100,
        limits.max - 1,
        limits.max,
        -7 if limits.min else 7,
    ]
    a, b = np.meshgrid(np.array(edges, dtype), np.array([n for n in edges if n], dtype))
    x, y = var("x", a.shape, dtype), var("y", a.shape, dtype)
    results = [f(x, y) for f in (ops.floor_divide, ops.floor_mod, ops.divide, ops.mod)]
    results += [f(x, axis=axis) for f in (ops.sum, ops.prod, ops.mean) for axis in (0, 1)]
    module = termir.Module({"main": termir.function([x, y], Tuple((*results, -x)))})
    for found, wanted in zip(run(to_proto(module), a, b), termir.run(module, a, b), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("opset", [9, 13, 14])
def test_a_reshape_to_sizes_that_may_be_zero(opset):
    n, m = SizeVar("n"), SizeVar("m")
    x = var("x", (n, m, 6))
    module = termir.Module({"main": termir.function([x], ops.reshape(x, (m, 2, n, 3)))})
    for shape in ((2, 3, 6), (0, 3, 6), (2, 0, 6)):
        (found,) = run(to_proto(module, opset=opset), floats(*shape))
        np.testing.assert_array_equal(found, termir.run(module, floats(*shape)), strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int16", "uint32"])
@pytest.mark.parametrize("length", [0, 2])
def test_an_extremum_in_a_dtype_that_is_widened(dtype, length):
    x = var("x", (SizeVar("n"),), dtype)
    module = termir.Module({"main": termir.function([x], Tuple((ops.max(x), ops.min(x))))})
    data = np.arange(length).astype(dtype)
    for found, wanted in zip(run(to_proto(module), data), termir.run(module, data), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def test_a_window_that_does_not_fit():
    x = var("x", (1, 1, 1, 1))
    pool = nn.avg_pool2d(x, pool_size=2, strides=2)
    assert_runs(termir.Module({"main": termir.function([x], pool)}), floats(1, 1, 1, 1))


def test_functions_are_inlined_and_tuples_flattened():
    module = termir.parse("""
    def @twice(%f: fn (float32) -> float32, %x: float32) { %f(%f(%x)) }
    def @main(%p: (float32, float32)) {
      let %add = fn (%y: float32) { %y + %p.1 };
      (@twice(%add, %p.0), if (%p.0 < 0f) { %p.0 } else { %p.1 * %p.1 })
    }""")
    saved = assert_runs(module, (np.float32(1), np.float32(2)))
    assert op_types(saved) == ["Add", "Add", "Less", "If"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def @main(%x: float32) -> float32 { @main(%x) }", "no recursion"),
        ("def @main(%x: float32) { let %r = ref(%x); ref_read(%r) }", "ref: ONNX has no"),
        ("def @main(%x: float32) { fn () { %x } }", "cannot return a function"),
        ("type T { A } def @main(%x: T) { 1 }", "no values of type T"),
        ("def @main(%x: Tensor[?, float32]) { %x }", "x must have a known rank"),
        ("def @f(%x: int32) { %x } def @g(%x: int32) { %x }", "needs a function `main`"),
    ],
)
def test_what_onnx_cannot_say_is_named(text, message):
    with pytest.raises(UnsupportedError, match=message):
        to_proto(termir.parse(text))

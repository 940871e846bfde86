"""Generated models compute in onnxruntime what they did, whatever termir does with them."""

import numpy as np
import pytest

import termir
from termir.formats.onnx import from_proto, to_proto
from termir.ir import UnsupportedError
from tests.formats.onnx.random_models import RandomModel
from tests.formats.onnx.support import REFUSALS, assert_close, model, ort, run, seeds, simplified

OPSETS = range(7, 27)
"""Before 7 onnxruntime runs next to nothing."""
NO_KERNEL = ort.capi.onnxruntime_pybind11_state.NotImplemented


def check(seed, opset, tally):
    drawn = RandomModel(seed, opset)
    proto, feeds = drawn.proto(), drawn.values()
    try:
        expected = run(proto, **feeds)
    except REFUSALS:
        return
    tally["models"] += 1
    module = from_proto(proto)
    termir.check(module)
    try:
        assert_close(termir.run(module, *feeds.values()), expected)
    except termir.TermirError as error:
        assert "NOT_IMPLEMENTED" in str(error)  # for float64, some opsets have a definition to run
        tally["not run by termir"] += 1

    saved = to_proto(module)
    assert saved.opset_import == proto.opset_import
    assert len(saved.graph.node) <= len(proto.graph.node)
    for found, wanted in zip(run(saved, **feeds), expected, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)

    saved = to_proto(termir.get_pass("simplify")(module))
    assert saved.opset_import == proto.opset_import
    assert_close(run(saved, **feeds), expected)

    try:
        later = to_proto(module, opset=drawn.dice.randint(opset, OPSETS[-1]))
        assert_close(run(later, **feeds), expected)
        tally["also in a later opset"] += 1
    except (UnsupportedError, NO_KERNEL):
        pass


@pytest.mark.parametrize("opset", OPSETS)
def test_a_generated_model_keeps_its_results(opset, tally):
    for seed in seeds(20):
        try:
            check(seed * 100 + opset, opset, tally)
        except Exception as error:
            error.add_note(f"in RandomModel({seed * 100 + opset}, {opset})")
            raise
    assert tally["models"] >= len(seeds(20)) // 2


POOL = "MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)"
IN_A_FUNCTION = f'<domain: "local", opset_import: ["": 17]> F(x) => (y) {{ y = {POOL} }}'


@pytest.mark.parametrize(
    ("size", "node"),
    [
        (5, POOL),
        (5, "local.F(x)"),
        (1, "AveragePool<kernel_shape=[2,2], strides=[2,2]>(x)"),
        (10, "Resize(x, , scales)"),
        (1, 'Einsum<equation="abij,abij->abij">(x, w)'),
        (1, "PRelu(x, w)"),
        (3, "ConvTranspose<strides=[2,2], output_shape=[6,6]>(x, w)"),
        (3, 'ConvTranspose<strides=[3,3], auto_pad="SAME_UPPER">(x, w)'),
    ],
)
def test_sizes_that_onnx_infers_wrongly(size, node):
    text = f"""net (float[1,1,{size},{size}] x) => (int64[4] s, float[?,?] y)
    <float[4] scales = {{1,1,0.7,0.7}}, float[1,1,2,2] w = {{1,2,3,4}}> {{
        h = {node}  s = Shape(h)  y = Flatten(h)
    }} {IN_A_FUNCTION}"""
    proto, x = model(text, imports=', "local": 1'), np.ones((1, 1, size, size), "float32")
    module = termir.get_pass("simplify")(from_proto(proto))
    assert_close(run(to_proto(module), x), run(proto, x))
    assert_close(termir.run(module, x), run(proto, x))


def test_axes_of_one_name_have_one_size_only_on_request():
    proto = model("""net (float[h,w] x, float[h,w] state) => (float[h,w] y) {
        s = Shape(x)  e = Expand(state, s)  y = Neg(e)
    }""")
    inputs = np.ones((4, 4), "float32"), np.ones((1, 1), "float32")
    assert_close(run(simplified(proto), *inputs), run(proto, *inputs))
    trusted = termir.get_pass("simplify")(from_proto(proto, trust_axis_names=True))
    assert [node.op_type for node in to_proto(trusted).graph.node] == ["Neg"]


def test_a_fixed_size_outlives_a_broadcast_of_dynamic_ones():
    proto = model(
        "net (float[n,4] a, float[n,4] b) => (int64[1] s) { y = Add(a, b)  s = Shape<start=1>(y) }"
    )
    assert not simplified(proto).graph.node


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (9, "l = Less(a, b)  y = Not(l)"),
        (11, "l = Greater(a, b)  y = Not(l)"),
        (7, "d = Sub(a, a)  y = Equal(d, b)"),
        (8, "y = Equal(a, a)"),
    ],
)
def test_simplify_keeps_the_opset(opset, body):
    proto = model(f"net (int32[n] a, int32[n] b) => (bool[n] y) {{ {body} }}", opset)
    saved, inputs = simplified(proto), np.int32([[0, 1, 2], [0, 2, 1]])
    assert saved.opset_import == proto.opset_import
    assert_close(run(saved, *inputs), run(proto, *inputs))


@pytest.mark.parametrize(
    ("opset", "dtype", "node"),
    [
        (11, "float", "Hardmax(x)"),
        (10, "float", 'Pad<mode="wrap", pads=[0,0,1,0,0,0], value=1.0>(x)'),
        (10, "float", "Resize(x, s)"),
    ],
)
def test_a_node_that_onnx_misconverts_is_refused(opset, dtype, node):
    head = f"net ({dtype}[2,2,2] x, float[3] s) => ({dtype}[?,?,?] y)"
    with pytest.raises(UnsupportedError, match=node[:3]):
        to_proto(from_proto(model(f"{head} {{ y = {node} }}", opset)), opset=13)

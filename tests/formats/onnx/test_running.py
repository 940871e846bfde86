"""Models in termir's own evaluator."""

import numpy as np
import pytest

import termir
from termir.cli import main
from termir.formats.onnx import from_proto
from tests.formats.onnx.support import assert_close, floats, model, onnx, run


@pytest.mark.parametrize("op_type", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize(("name", "dtype"), [("float", "float32"), ("int32", "int32")])
def test_an_extremum_of_nothing(op_type, name, dtype):
    proto = model(f"net ({name}[2,n] x) => ({name}[2,1] y) {{ y = {op_type}<axes=[1]>(x) }}")
    x = np.zeros((2, 0), dtype)
    np.testing.assert_array_equal(termir.run(from_proto(proto), x), run(proto, x)[0], strict=True)


BODY = """<body = b(float[2] s, float[2] a) => (float[2] t, float[2] u) {
    t = Add(s, a)  u = Mul(t, a) }"""


@pytest.mark.parametrize(
    ("opset", "text"),
    [
        (
            11,
            """(float[1,2,2] x) => (y) { y = local.F(x) }
            <domain: "local", opset_import: ["": 11]> F(a) => (b) { b = Softmax(a) }""",
        ),
        (
            17,
            """(float[1,1,7] x) => (y) {
                y = MaxPool<kernel_shape=[2], strides=[2], auto_pad="SAME_LOWER">(x) }""",
        ),
        (10, "(float[1,1,1,2] x) => (y) <float[4] s = {1,1,1,2}> { y = Resize(x, s) }"),
        (
            14,
            """(float[2,1,3] x, float[1,8,3] w, float[1,8,2] r) => (h) <int32[1] n = {1}> {
                y, h = LSTM<hidden_size=2>(x, w, r, , n) }""",
        ),
        (
            17,
            """(float[2] x) => (z) <bool t = {1}, int64 n = {0}> {
                y, z = Loop(n, t, x) <body = b(int64 i, bool c, float[2] a)
                    => (bool d, float[2] e, float[2] f) { d = Not(c) e = Abs(a) f = Neg(a) }> }""",
        ),
        (
            17,
            f"""(float[2] x, float[2,3] w) => (z) {{ y, z = Scan(x, w) {BODY}, num_scan_inputs=1,
                scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1]> }}""",
        ),
    ],
)
def test_a_carried_node_gives_what_onnxruntime_does(opset, text):
    proto = model(f"net {text}", opset, imports=', "local": 1')
    module = from_proto(proto)
    inputs = [floats(*param.ty.shape) for param in module["main"].params]
    assert_close([termir.run(module, *inputs)], run(proto, *inputs))


def test_equal_catches_an_optimiser_that_drops_an_epsilon(tmp_path, capsys):
    optimizer = pytest.importorskip("onnxscript.optimizer")
    proto = model("""net (float[n,4] x) => (float[n,4] y) <float epsilon = {1e-8}> {
        safe = Add(x, epsilon)
        y = Div(x, safe)
    }""")
    onnx.save(proto, a := str(tmp_path / "a.onnx"))
    onnx.save(optimised := optimizer.optimize(proto), b := str(tmp_path / "b.onnx"))
    if len(optimised.graph.node) == 2:
        pytest.skip("this version of onnxscript keeps the epsilon")
    assert main(["equal", "--by-running", a, b]) == 1
    assert "they differ" in capsys.readouterr().out

"""Layers are read as operators, run as onnxruntime runs them, and are written as one node again."""

import numpy as np
import pytest

import termir
from termir import analysis, ops
from termir.cli import main
from termir.formats.onnx import from_proto, to_proto
from termir.term import ParseError
from tests.formats.onnx.support import (
    assert_close,
    assert_same,
    floats,
    model,
    onnx,
    op_types,
    run,
    simplified,
)

WEIGHTS = """<float scale = {0.05}, uint8 shift = {3}, float[3] scales = {0.1,0.2,0.3},
    int8[3] shifts = {0,1,-1}, float[4] double = {1,1,2,2}, float[3] fraction = {1,1,0.7},
    int64[4] sizes = {1,2,7,3}, int64[1] two = {2}, float low = {0}>"""
HEADS = "float[2,4,3,8] q, float[2,2,5,8] k, float[2,2,5,8] v"
FLAT = "float[2,3,32] q, float[2,3,16] k, float[2,3,16] v"
CACHE = "float[2,2,4,8] pk, float[2,2,4,8] pv"
CACHED = "float[2,3,32] y, float[2,2,7,8] nk, float[2,2,7,8] nv"
IMAGE = "float[1,2,5,6] x"
ANY_IMAGE = "float[?,?,?,?] y"

LAYERS = [
    ("fused.gemm", "float[4,3] a, float[2,4] b, float[2] c", "float[3,2] y",
     "y = Gemm<alpha=0.5, beta=2.0, transA=1, transB=1>(a, b, c)"),
    ("divide", "float[4] x", "float[4] y", "y = Reciprocal(x)"),
    ("clip", "float[4] x", "float[4] y", "y = Clip(x, low)"),
    ("quantize", "float[2,3] x", "uint8[2,3] y", "y = QuantizeLinear(x, scale)"),
    ("quantize", "float[2,3] x", "int8[2,3] y", "y = QuantizeLinear(x, scales, shifts)"),
    ("dequantize", "uint8[2,3] x", "float[2,3] y", "y = DequantizeLinear(x, scale, shift)"),
    ("dequantize", "int32[3] x", "float[3] y", "y = DequantizeLinear<axis=0>(x, scales)"),
    ("dequantize", "uint8[3] x, float[1] s", "float[3] y", "y = DequantizeLinear(x, s, shift)"),
    ("onnx.dynamic_quantize", "float[2,3] x", "uint8[2,3] y, float s, uint8 z",
     "y, s, z = DynamicQuantizeLinear(x)"),
    ("onnx.matmul_integer", "uint8[2,2,4] a, int8[4,3] b", "int32[2,2,3] y",
     "y = MatMulInteger(a, b, shift, shifts)"),
    ("onnx.matmul_integer", "uint8[2,4] a, int8[4,3] b", "int32[2,3] y",
     "y = MatMulInteger(a, b, , shifts)"),
    ("onnx.conv_integer", "uint8[1,2,5,5] x, uint8[4,1,2,2] w", "int32[?,?,?,?] y",
     "y = ConvInteger<group=2, pads=[1,0,0,1], strides=[2,1]>(x, w, shift, shift)"),
    ("nn.rms_norm", "float[2,8] x, float[8] g", "float[2,8] y", "y = RMSNormalization(x, g)"),
    ("nn.layer_norm", "float[2,8] x, float[8] g", "float[2,8] y", "y = LayerNormalization(x, g)"),
    ("nn.silu", "float[8] x", "float[8] y", "y = Swish(x)"),
    ("onnx.hard_sigmoid", "float[8] x", "float[8] y", "y = HardSigmoid<alpha=0.6>(x)"),
    ("onnx.hard_swish", "float[8] x", "float[8] y", "y = HardSwish(x)"),
    ("fused.attention", HEADS, ANY_IMAGE, "y = Attention<is_causal=1, softcap=2.0>(q, k, v)"),
    ("fused.attention", f"{HEADS}, bool[2,1,3,5] m", ANY_IMAGE, "y = Attention(q, k, v, m)"),
    ("onnx.attention", f"{HEADS}, float[3,5] m", ANY_IMAGE, "y = Attention<scale=0.5>(q, k, v, m)"),
    ("onnx.attention", f"{FLAT}, {CACHE}", CACHED,
     "y, nk, nv = Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(q, k, v, , pk, pv)"),
    ("onnx.attention", f"{FLAT}, bool[3,7] m, {CACHE}", CACHED,
     "y, nk, nv = Attention<q_num_heads=4, kv_num_heads=2>(q, k, v, m, pk, pv)"),
    ("onnx.rotary_embedding", "float[2,4,3,8] x, float[2,3,4] c, float[2,3,4] s", ANY_IMAGE,
     "y = RotaryEmbedding(x, c, s)"),
    ("onnx.rotary_embedding", "float[2,3,16] x, float[9,2] c, float[9,2] s, int64[2,3] at",
     "float[2,3,16] y",
     "y = RotaryEmbedding<num_heads=2, interleaved=1, rotary_embedding_dim=4>(x, c, s, at)"),
    ("image.resize2d", IMAGE, ANY_IMAGE, "y = Resize(x, , double)"),
    ("image.resize2d", IMAGE, ANY_IMAGE, 'y = Resize<mode="cubic">(x, , , sizes)'),
    ("onnx.resize", IMAGE, ANY_IMAGE, "y = Resize(x, , , sizes)"),
    ("onnx.resize", "float[1,2,10] x", "float[1,2,?] y",
     'y = Resize<mode="linear">(x, , fraction)'),
    ("nn.max_pool2d", IMAGE, ANY_IMAGE,
     "y = MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)"),
    ("nn.max_pool2d", "uint8[1,2,5,6] x", "uint8[?,?,?,?] y", "y = MaxPool<kernel_shape=[2,2]>(x)"),
    ("nn.avg_pool2d", IMAGE, ANY_IMAGE,
     "y = AveragePool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1, count_include_pad=1>(x)"),
    ("nn.avg_pool2d", IMAGE, ANY_IMAGE,
     'y = AveragePool<kernel_shape=[3,2], strides=[2,1], auto_pad="SAME_LOWER">(x)'),
    ("max", IMAGE, ANY_IMAGE, "y = GlobalMaxPool(x)"),
    ("topk", "float[2,5] x", "float[2,2] y, int64[2,2] at", "y, at = TopK(x, two)"),
]  # fmt: skip


def layer(inputs, outputs, node, opset=24):
    return model(f"net ({inputs}) => ({outputs}) {WEIGHTS} {{ {node} }}", opset, ir_version=10)


def drawn(proto):
    rng = np.random.default_rng(0)
    types = [param.ty for param in from_proto(proto)["main"].params]
    return [
        (rng.normal(size=t.shape) if "float" in t.dtype else rng.integers(0, 9, t.shape)).astype(
            t.dtype
        )
        for t in types
    ]


def results(module, inputs):
    found = termir.run(module, *inputs)
    return found if isinstance(found, tuple) else [found]


@pytest.mark.parametrize("row", LAYERS, ids=lambda row: row[0])
def test_a_layer_is_one_operator_and_one_node(row):
    name, *text = row
    proto = layer(*text)
    module, inputs = from_proto(proto), drawn(proto)
    assert analysis.count_ops(module) == {name: 1}
    assert analysis.flops(module).unknown == ()
    assert_close(results(module, inputs), run(proto, *inputs))
    for saved in (to_proto(module), to_proto(termir.get_pass("simplify")(module))):
        assert op_types(saved) == op_types(proto) and saved.opset_import == proto.opset_import
        assert_same(proto, saved, *inputs)
    assert_close(run(to_proto(module, opset=19), *inputs), run(proto, *inputs))


@pytest.mark.parametrize("row", [r for r in LAYERS if r[0] != "onnx.resize"], ids=lambda r: r[0])
def test_a_layer_converts_to_tvmscript(row):
    proto = layer(*row[1:])
    again = termir.parse(termir.dumps(from_proto(proto), "tvmscript"), "tvmscript")
    assert_close(results(again, drawn(proto)), run(proto, *drawn(proto)))


def test_relaxs_attention_is_one_node_where_the_opset_has_it():
    q, k = termir.var("q", (1, 5, 4, 8), "float32"), termir.var("k", (1, 6, 2, 8), "float32")
    attended = ops.nn.attention(q, k, k, causal_mask="TopLeft")
    module = termir.Module({"main": termir.function([q, k], attended)})
    saved, inputs = to_proto(module, opset=23), (floats(1, 5, 4, 8), floats(1, 6, 2, 8))
    assert set(op_types(saved)) == {"Attention", "Transpose"}
    assert_close(run(saved, *inputs), results(module, inputs))


def test_quantised_weights_stay_quantised():
    body = "q = QuantizeLinear(scales, scale, shift)  w = DequantizeLinear(q, scale, shift)"
    proto = layer("float[3] x", "float[3] y", f"{body}  y = Mul(x, w)")
    assert op_types(simplified(proto, "fast_math")) == ["DequantizeLinear", "Mul"]


@pytest.mark.parametrize(
    ("inputs", "node", "expected"),
    [
        ("float[64,64] a", "Gemm(a, a)", (2 * 64**3, ())),
        ("int32[64,64] a", "Gemm(a, a)", (2 * 64**3, ())),
        ("uint8[64,64] a", "MatMulInteger(a, a)", (2 * 64**3, ())),
        (
            "float[5,1,3] a, float[1,8,3] w, float[1,8,2] r",
            "LSTM<hidden_size=2>(a, w, r)",
            (400, ()),
        ),
        ("float[4,4] a", "Det(a)", (0, ("the work inside Det",))),
        ("float[4,4] a", "other.Product(a)", (0, ("values of unknown type",))),
    ],
)
def test_flops_counts_a_node_or_says_that_it_cannot(inputs, node, expected):
    text = f"net ({inputs}) => (float[] y) {{ h = {node}  y = Identity(h) }}"
    assert analysis.flops(from_proto(model(text, imports=', "other": 1'))) == expected


def test_mixed_precision_converts_the_matrices_of_a_gemm():
    proto = model("net (float[n,16] x) => (float[n,16] y) { y = Gemm(x, w, b) }")
    for name, weight in (("w", floats(16, 16)), ("b", floats(16))):
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    saved = to_proto(termir.Pipeline("to_mixed_precision,fold_constant")(from_proto(proto)))
    stored = [t.data_type for t in saved.graph.initializer if list(t.dims) == [16, 16]]
    assert stored == [onnx.TensorProto.FLOAT16]
    np.testing.assert_allclose(
        run(saved, floats(2, 16))[0], run(proto, floats(2, 16))[0], atol=0.02
    )


DYNAMIC = """net (float[batch,length,8] x, float[batch,1,8] z) => (float[batch,rows] y) {
    h = Add(x, z)  s = Shape(h)  e = Expand(h, s)  y = Flatten(e)
}"""


def declared(infos):
    return [[dim.dim_param or dim.dim_value for dim in i.type.tensor_type.shape.dim] for i in infos]


@pytest.mark.parametrize(
    ("options", "inputs", "output"),
    [
        ([], [["batch", "length", 8], ["batch", 1, 8]], ["batch", "rows"]),
        (["--shapes", "batch=2"], [[2, "length", 8], [2, 1, 8]], [2, "rows"]),
        (["--shapes", "length=3"], [["batch", 3, 8], ["batch", 1, 8]], ["batch", 24]),
        (["--shapes", "x=2x3x8,batch=1"], [[2, 3, 8], [1, 1, 8]], [2, 24]),
        (
            ["-p", 'bind_symbolic_vars(binding_map={"batch": 2, "length": 3})'],
            [[2, 3, 8], [2, 1, 8]],
            [2, 24],
        ),
    ],
)
def test_fixing_input_shapes_updates_the_outputs(options, inputs, output, tmp_path):
    onnx.save(model(DYNAMIC), source := str(tmp_path / "in.onnx"))
    assert main(["opt", source, *options, "-p", "simplify", "-o", source]) == 0
    graph = onnx.load(source).graph
    assert (declared(graph.input), declared(graph.output)) == (inputs, [output])


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": (2, 3)}, "the input x is a"),
        ({"x": (2, 3, 9)}, "the input x is a"),
        ({"beam": 2}, r"an input \(x, z\) or the size of a dynamic axis \(batch, length\)"),
        ({"batch": -1}, "expected natural numbers"),
        ({"batch": "two"}, "expected natural numbers"),
    ],
)
def test_a_shape_that_does_not_fit_is_refused(shapes, message):
    with pytest.raises(ParseError, match=message):
        from_proto(model(DYNAMIC), shapes=shapes)


def test_the_command_line_sets_the_opset_and_sums_up(tmp_path, capsys):
    source, target = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(model(DYNAMIC), source)
    command = ["opt", str(source), "-p", "simplify", "--opset", "21", "--summary"]
    assert main([*command, "-o", str(target)]) == 0
    assert onnx.load(target).opset_import[0].version == 21
    rows = {name: cells for name, *cells in map(str.split, capsys.readouterr().err.splitlines())}
    assert (rows["Add"], rows["Expand"], rows["total"]) == (
        ["1", "1"],
        ["1", "0", "-1"],
        ["4", "2", "-2"],
    )
    assert rows["bytes"][:2] == [str(path.stat().st_size) for path in (source, target)]
    assert main(command) == 2
    assert "--opset needs an output" in capsys.readouterr().err

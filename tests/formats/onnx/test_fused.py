"""`ops.fused` as ONNX nodes, with onnxruntime as the judge of what they mean."""

import numpy as np
import pytest

import termir
from termir.formats.onnx import to_proto
from termir.ir import SizeVar
from termir.ops import fused
from tests.formats.onnx.support import floats, onnx, op_types, run

LEAST = np.finfo("float32").min
SEEN = np.array([[0, 0, 0, 0, 0], [1, 0, 1, 0, 0], [1, 1, 1, 1, 1]], bool)
Q, K, V = floats(2, 4, 3, 8), floats(2, 4, 5, 8), floats(2, 4, 5, 6)
ANGLES = floats(1, 1, 3, 4)

CASES = {
    "gemm": ("Gemm", fused.gemm, [floats(2, 3), floats(3, 4), floats(4)], {}),
    "transposed gemm": (
        "Gemm",
        fused.gemm,
        [floats(3, 2), floats(4, 3), floats(2, 1)],
        {"alpha": 0.5, "beta": -2.0, "trans_a": True, "trans_b": True},
    ),
    **{
        name: ("Attention", fused.attention, operands, attrs)
        for name, (operands, attrs) in {
            "plain": ([Q, K, V], {}),
            "causal": ([Q, K, V], {"causal": True, "scale": 0.3}),
            "groups": ([floats(2, 8, 3, 8), K, V], {"groups": 2, "softcap": 1.5}),
            "one head of keys": ([Q, K[:, :1], V[:, :1]], {}),
            "one head of queries": ([Q[:, :1], K, V[:, :1]], {}),
            "one batch of keys": ([Q, K[:1], V[:1]], {}),
            "one key": ([Q, K[:, :, :1], V, floats(3, 5)], {}),
            "one query": ([Q[:1, :, :1], K[:1], V[:1], floats(2, 1, 3, 1)], {}),
            "padding": ([Q, K, V, floats(2, 1, 1, 5)], {}),
            "a vector": ([Q, K, V, floats(5)], {}),
            "bools": ([Q, K, V, SEEN], {}),
            "infinities": ([Q, K, V, np.where(SEEN, 0, -np.inf).astype("float32")], {}),
            "the least float": ([Q, K, V, np.where(SEEN, 0, LEAST)], {}),
            "a fill": ([Q, K, V, SEEN], {"fill": -1e9}),
            "two masks": ([Q, K, V, SEEN, floats(4, 3, 5)], {"fill": float(LEAST)}),
            "no heads": ([Q[0], K[0], V[0], floats(4, 1, 5)], {}),
        }.items()
    },
    **{
        name: ("RotaryEmbedding", fused.rotary_embedding, [x, np.cos(a), np.sin(a)], attrs)
        for name, (x, a, attrs) in {
            "halves": (Q, ANGLES, {}),
            "neighbours": (Q, ANGLES[0, 0], {"interleaved": True}),
            "a part": (Q, ANGLES[..., :3], {}),
            "heads last": (floats(2, 3, 4, 8), floats(2, 3, 1, 2), {"interleaved": True}),
            "more angles": (Q[:1, :, :1], floats(2, 1, 3, 4), {}),
            "rank 3": (Q[0], ANGLES[0], {}),
        }.items()
    },
}


def module_of(op, operands, attrs, size):
    """Batches and sequences, which are 2, 3 or 5 long, get their sizes from `size`."""

    def param(x):
        leading = [size(n) if n in (2, 3, 5) else n for n in x.shape[:-1]]
        return termir.var("x", (*leading, x.shape[-1]), x.dtype.name)

    params = list(map(param, operands))
    return termir.Module({"main": termir.function(params, op(*params, **attrs))})


@pytest.mark.parametrize("size", [int, lambda n: SizeVar("n"), lambda n: None], ids=list("1n?"))
@pytest.mark.parametrize("name", CASES)
def test_one_node_or_the_expansion(name, size):
    op_type, op, operands, attrs = CASES[name]
    module = module_of(op, operands, attrs, size)
    expected = termir.run(module, *operands)
    for opset in (18, 23):
        saved = to_proto(module, opset=opset)
        onnx.checker.check_model(saved, full_check=True)
        assert op_types(saved).count(op_type) == (opset == 23 or op_type == "Gemm")
        np.testing.assert_allclose(run(saved, *operands)[0], expected, 1e-4, 1e-5, strict=True)


def test_sizes_that_are_known_to_agree_need_no_other_node():
    batch, length = SizeVar("batch"), SizeVar("length")
    x = termir.var("x", (batch, 4, length, 8))
    mask = termir.var("mask", (batch, 1, length, length), "bool")
    module = termir.Module({"main": termir.function([x, mask], fused.attention(x, x, x, mask))})
    assert op_types(to_proto(module, opset=23)) == ["Attention"]


@pytest.mark.parametrize("attrs", [{"scale": -1.0}, {"scale": 0.0}, {"fill": -3.0}])
def test_what_the_node_cannot_say_is_spelt_out(attrs):
    module = module_of(fused.attention, [Q, K, V, SEEN], attrs, int)
    saved = to_proto(module, opset=23)
    assert "Attention" not in op_types(saved)
    expected = termir.run(module, Q, K, V, SEEN)
    np.testing.assert_allclose(run(saved, Q, K, V, SEEN)[0], expected, 1e-4, 1e-5)

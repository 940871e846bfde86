"""What a model keeps between `load` and `save`."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import termir
from termir import RuleSet, ops, rule, wildcards
from termir.formats.onnx import from_proto, to_proto
from termir.ir import Call, Effect, UnsupportedError
from termir.term import find_all
from tests.formats.onnx.support import (
    assert_same,
    floats,
    model,
    onnx,
    op_types,
    run,
    simplified,
)

x, p, q = wildcards("x p q")

MIXED = """
net (float[batch,3] "in/put:0", float[3] scale) => (float[batch,4] "out put", int64[batch,1] best)
<float[4,3] w = {1,2,3,4,5,6,7,8,9,10,11,12}, float[3] scale = {1,2,3}> {
    a = Mul("in/put:0", scale)
    h = Gemm<transB=1, alpha=0.5>(a, w)
    "out put" = Elu<alpha=2.0>(h)
    k = Constant<value = int64[1] {1}>()
    top, best = TopK("out put", k)
}"""

LOOP = """
net (float[2] x, int64 n, bool c) => (float[2] y, float[N,2] all) {
    step = Relu(x)
    y, all = Loop<body = body(int64 i, bool go, float[2] s) => (bool go2, float[2] t, float[2] u) {
        one = Constant<value = float {1}>()
        same = Mul(s, one)
        t = Add(same, step)
        go2 = Identity(go)
        u = If<
            then_branch = yes() => (float[2] r) { r = Neg(t) },
            else_branch = no() => (float[2] r) { r = Identity(x) }
        >(c)
    }>(n, , x)
}"""

LOCAL = """
net (float[n] x) => (float[n] y) { h = local.Outer<k=3.0>(x)  y = Add(h, h) }
<domain: "local", opset_import: ["": 17]>
Inner<k>(a) => (r) { r = LeakyRelu<alpha: float = @k>(a) }
<domain: "local", opset_import: ["": 17, "local": 1]>
Outer<k>(a) => (r) { s = local.Inner<k: float = @k>(a)  r = Neg(s) }
"""

OLD = """
net (float[n,2,3] x) => (float[n,2,3] y) <int8[3] w = {1, 2, 3}, float s = {0.5}> {
    v = DequantizeLinear(w, s)  h = Mul(x, v)  y = Softmax(h)
}"""

EXAMPLES = {
    "old": (model(OLD, opset=11), [floats(2, 2, 3)]),
    "mixed": (model(MIXED), [floats(5, 3)]),
    "loop": (model(LOOP), [floats(2), np.array(3), np.array(True)]),
    "local": (model(LOCAL, imports=', "local": 1'), [floats(4)]),
}


def calls(module):
    return find_all(module["main"], Call)


def test_users_rules_fire_on_counterparts():
    proto = model("""net (float[n,3,4] x) => (float[4,n,3] y) {
        one = Constant<value = float {1}>()
        a = Mul(one, x)
        b = Transpose<perm=[1,0,2]>(a)
        y = Transpose<perm=[2,1,0]>(b)
    }""")

    @rule(ops.permute_dims(ops.permute_dims(x, axes=p), axes=q))
    def fuse(x, p, q):
        return ops.permute_dims(x, axes=[p[i] for i in q])

    saved = to_proto(RuleSet(rule("mul_one", x * 1, x), fuse)(from_proto(proto)))
    assert op_types(saved) == ["Transpose"]
    assert_same(proto, saved, floats(2, 3, 4))


def test_names_sizes_and_metadata_are_kept():
    proto = model(MIXED)
    proto.doc_string, proto.producer_name, proto.model_version = "Über", "maker", 7
    proto.graph.doc_string = proto.graph.input[0].doc_string = "text"
    proto.graph.node[1].name, proto.graph.node[1].doc_string = "dense", "a layer"
    proto.graph.value_info.append(onnx.helper.make_tensor_value_info("h", 1, ["batch", 4]))
    onnx.helper.set_model_props(proto, {"licence": "none"})
    saved = simplified(proto)
    for field in ("doc_string", "producer_name", "model_version", "metadata_props", "opset_import"):
        assert getattr(saved, field) == getattr(proto, field)
    for field in ("name", "doc_string", "input", "output", "value_info"):
        assert getattr(saved.graph, field) == getattr(proto.graph, field)
    assert saved.graph.node[1].name == "dense" and saved.graph.node[1].doc_string == "a layer"
    assert saved.graph.node[1].input == ["a", "w"]


def test_a_node_keeps_its_name_when_its_first_output_is_unused():
    proto = model("net (float[3] x) => (int64[1] i) <int64[1] k = {1}> { v, i = TopK(x, k) }")
    proto.graph.node[0].name = "best"
    assert [node.name for node in simplified(proto).graph.node] == ["best"]


def test_a_default_can_be_overridden_unless_it_is_frozen():
    proto = model(MIXED)
    assert_same(proto, simplified(proto), floats(2, 3), scale=floats(3))
    frozen = to_proto(from_proto(proto, freeze=True))
    assert [info.name for info in frozen.graph.input] == ["in/put:0"]
    assert_same(proto, frozen, floats(2, 3))


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("through", ["pickle", "json", "relay"])
def test_a_model_survives_our_formats(name, through):
    proto, inputs = EXAMPLES[name]
    module = from_proto(proto)
    if through == "pickle":
        copy = pickle.loads(pickle.dumps(module))
    else:
        copy = termir.parse(termir.dumps(module, through), through)
    saved = to_proto(copy)
    assert (saved.graph.input, saved.graph.output) == (proto.graph.input, proto.graph.output)
    assert len(saved.graph.node) <= len(proto.graph.node)
    assert_same(proto, saved, *inputs)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_evaluator_agrees_with_onnxruntime(name):
    proto, inputs = EXAMPLES[name]
    found = termir.run(from_proto(proto, freeze=True), *inputs)
    for ours, theirs in zip(found if type(found) is tuple else [found], run(proto, *inputs)):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_second_round_changes_nothing(name):
    once = to_proto(from_proto(EXAMPLES[name][0]))
    assert to_proto(from_proto(once)) == once


def test_tvmscript_takes_counterparts_and_names_what_it_lacks():
    proto = model('net (float[n,2] "in:0") => (float[n,2] y) { y = Relu("in:0") }')
    text = termir.dumps(from_proto(proto), "tvmscript")
    saved = to_proto(termir.parse(text, "tvmscript"))
    assert (saved.graph.input, op_types(saved)) == (proto.graph.input, ["Relu"])
    with pytest.raises(UnsupportedError, match=r"no operator onnx\.node"):
        termir.dumps(from_proto(model(MIXED)), "tvmscript")


def test_a_pickle_loads_in_a_process_that_has_read_no_model():
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)['main'].ret_ty)"
    data = pickle.dumps(from_proto(model(MIXED)))
    done = subprocess.run([sys.executable, "-c", script], input=data, capture_output=True)
    assert b"int64" in done.stdout, done.stderr


def test_rules_reach_into_subgraphs():
    proto = model(LOOP)
    saved = simplified(proto)
    assert "Mul" not in [node.op_type for node in saved.graph.node[1].attribute[0].g.node]
    for choice in (True, False):
        assert_same(proto, saved, floats(2), np.array(4), np.array(choice))


def test_a_known_condition_leaves_one_branch():
    proto = model("""net (float[2] x) => (float[2] y) <bool c = {0}> {
        y = If<then_branch = a() => (float[2] r) { r = Neg(x) },
               else_branch = b() => (float[2] r) { r = Abs(x) }>(c)
    }""")
    assert op_types(simplified(proto)) == ["Abs"]


@pytest.mark.parametrize(
    "node", ["RandomNormalLike(x)", "Bernoulli(x)", "Dropout(x, half, yes)", "vendor.Unknown(x)"]
)
def test_what_may_be_random_is_never_merged(node):
    proto = model(
        f"""net (float[3] x) => (float[3] y) <float half = {{0.5}}, bool yes = {{1}}> {{
            a = {node}  b = {node}  unused = {node}  y = Sub(a, b)
        }}""",
        imports=', "vendor": 1',
    )
    assert calls(from_proto(proto))[0].effect is Effect.FRESH
    assert len(simplified(proto).graph.node) == 3


def test_random_nodes_draw_the_same_numbers_on_every_run():
    module = from_proto(
        model("""net (float[3] x) => (float[3] y) {
        a = RandomNormalLike(x)  b = RandomNormalLike(x)  y = Sub(a, b)
    }""")
    )
    first, second = (termir.run(module, floats(3)) for _ in range(2))
    assert first.all() and (first == second).all()


def test_attributes_of_every_kind_are_carried():
    proto = model("net (float[3] x) => (float[3] y) { y = vendor.Op(x) }", imports=', "vendor": 2')
    values = {"i": 1, "f": 1.0, "nan": float("nan"), "s": b"\xff", "class": "text", "opset": [1.5]}
    values["t"] = onnx.numpy_helper.from_array(np.arange(3))
    attributes = [onnx.helper.make_attribute(*item) for item in values.items()]
    attributes.append(onnx.helper.make_attribute("none", [], attr_type=onnx.AttributeProto.INTS))
    proto.graph.node[0].attribute.extend(attributes)
    saved = to_proto(termir.parse(termir.dumps(from_proto(proto))))
    written = {a.SerializeToString() for a in saved.graph.node[0].attribute}
    assert written == {a.SerializeToString() for a in attributes}


def test_quantised_weights_stay_quantised():
    proto = model("""net (float[2] x) => (float[2] y) <int8[2] w = {1, 2}, float s = {0.5}> {
        v = DequantizeLinear(w, s)  y = Add(x, v)
    }""")
    assert op_types(simplified(proto)) == ["DequantizeLinear", "Add"]


def test_outputs_keep_their_names_when_their_values_merge():
    proto = model("""net (float[2] x) => (float[2] a, float[2] b, float[2] c, float d, float e) {
        a = Relu(x)  b = Relu(x)  c = Identity(x)
        d = Constant<value = float {2}>()  e = Constant<value = float {2}>()
    }""")
    saved = simplified(proto)
    assert saved.graph.output == proto.graph.output
    assert_same(proto, saved, floats(2))


def test_a_convolution_keeps_its_bias_and_is_not_repeated():
    head = "net (float[n,1,4] x, float[2,1,1] w, float[2] b) => (float[n,2,4] y, float[n,2,4] z)"
    shared = model(head + "<float[2] c = {1, 2}> { y = Conv(x, w, b)  z = Conv(x, w, c) }")
    assert op_types(simplified(shared)) == ["Conv", "Conv"]
    bare = model(head + "<float[2,1] c = {1, 2}> { y = Conv(x, w)  z = Add(y, c) }")
    assert op_types(simplified(bare)) == ["Conv", "Add"]
    for proto in (shared, bare):
        assert_same(proto, simplified(proto), floats(3, 1, 4), floats(2, 1, 1), floats(2))


def test_nodes_may_come_in_any_order():
    proto = model("net (float[2] x) => (float[2] y) { y = Neg(h)  h = Relu(x) }")
    assert op_types(simplified(proto)) == ["Relu", "Neg"]


def test_an_old_opset_is_carried_whole():
    proto = model(
        "net (float[2,3] x, float[2] b) => (float[2,3] y) { y = Add<broadcast=1, axis=0>(x, b) }",
        opset=6,
        ir_version=3,
    )
    saved = simplified(proto)
    assert saved.opset_import == proto.opset_import
    assert {a.name: a.i for a in saved.graph.node[0].attribute} == {"broadcast": 1, "axis": 0}


def test_a_rule_may_need_a_later_opset():
    proto = model(
        """net (float[2,3,4] x) => (float[2,3,4] y) { h = Softmax<axis=1>(x)  y = Relu(h) }""",
        opset=11,
    )
    module = RuleSet(rule("swap", ops.nn.relu(x), ops.nn.gelu(x)))(from_proto(proto))
    saved = to_proto(module)
    assert saved.opset_import[0].version == 20
    softmax = run(proto, floats(2, 3, 4))[0]
    expected = termir.eval.evaluate(ops.nn.gelu(termir.const(softmax)))
    np.testing.assert_allclose(run(saved, floats(2, 3, 4))[0], expected, rtol=1e-5)
    np.testing.assert_allclose(run(to_proto(module, opset=11), floats(2, 3, 4))[0], expected, 1e-5)
    with pytest.raises(UnsupportedError, match="Trilu needs opset 14"):
        to_proto(RuleSet(rule("swap", ops.nn.gelu(x), ops.tril(x)))(module), opset=11)


def test_strings_and_sparse_weights():
    proto = model("""net (int64[2] i) => (string[2] y, float[2] z) <string[2] w = {"a", "ü"}> {
        y = Gather(w, i)  z = Gather(sparse, i)
    }""")
    values, at = (onnx.numpy_helper.from_array(a, "sparse") for a in (floats(1), np.array([1])))
    proto.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, at, [3]))
    saved = simplified(proto)
    assert op_types(saved) == ["Gather", "Gather"]
    assert_same(proto, saved, np.array([1, 0]))


def test_a_long_chain_needs_no_stack():
    nodes = [onnx.helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in range(20_000)]
    proto = model("net (float[2] v0) => (float[2] v20000) {}")
    proto.graph.node.extend(nodes)
    assert to_proto(from_proto(proto)).graph.node == proto.graph.node

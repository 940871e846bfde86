"""Modules as `print(module)` leaves them: odd names, types in comments, and no constants."""

import json
import pickle

import numpy as np
import pytest

import termir
from termir import ir, ops
from termir.formats.placeholders import is_placeholder
from termir.formats.relay import dumps, parse
from termir.term import ParseError, TermirError, postorder
from tests.support.relay import round_trip

X = "%x: Tensor[(2, 4, 3, 3), float32]"
C0, C1 = "meta[relay.Constant][0]", "meta[relay.Constant][1]"
VECTOR = "/* ty=Tensor[(3), float32] span=fc.bias:0:0 */"


def main(body, params=X):
    return parse(f"def @main({params}) {{ {body} }}")


def placeholder_types(module):
    found = [t for t in postorder(module["main"]) if is_placeholder(t)]
    return {t.attrs["index"]: (t.ty.shape, t.ty.dtype) for t in found}


@pytest.mark.parametrize(
    "name",
    ["input.1", "layer1.0.weight", "onnx::Conv_497", "v/fc/Gemm_output_0", "in:0", "a-1", "a;b/c"],
)
def test_names_of_importers(name):
    module = main(f"let %y.2 = -%{name}; %0 = (%{name}, %y.2); %0.1 - %{name};\n%{name}+%y.2*3",
                  f"%{name}: int32 /* ty=int32 */, %{name}1: int32")  # fmt: skip
    assert [param.name for param in module["main"].params] == [name, f"{name}1"]
    assert termir.run(module, np.int32(5), np.int32(0)) == -10
    round_trip(module)


def test_a_name_with_a_dot_and_a_field():
    module = parse("""
        def @f(%x: int32, %x.1: int32) { %x.1 }
        def @main(%x: (int32, int32)) { @f(%x.0, %x.1) }""")
    assert termir.run(module, (np.int32(1), np.int32(2))) == 2
    with pytest.raises(ParseError, match="a variable and also a field"):
        main("%x.1", "%x: (int32, int32), %x.1: int32")


def test_a_comment_types_every_use_of_a_constant():
    module = main(f"({C0} {VECTOR}, {C0}, {C1})")
    assert module["main"].ret_ty.fields == (*[ir.TensorType((3,), "float32")] * 2, ir.TensorType())
    assert f"{C0} /* ty=Tensor[(3), float32] */" in round_trip(module)


@pytest.mark.parametrize(
    ("body", "shape", "dtype"),
    [
        (f"add(%x, {C0})", None, "float32"),
        (f"take(%x, {C0}, axis=0)", None, None),
        (f"nn.bias_add(%x, {C0})", (4,), "float32"),
        (f"nn.dense(%x, {C0}, units=5)", (5, 3), "float32"),
        (f"nn.layer_norm(%x, {C0}, {C0})", (3,), "float32"),
        (f"nn.batch_norm(%x, {C0}, {C0}, {C0}, {C0}).0", (4,), "float32"),
        (f"nn.conv2d(%x, {C0}, groups=2, channels=6, kernel_size=[1, 2])", (6, 2, 1, 2), "float32"),
        (f'nn.conv2d(%x, {C0}, channels=6, data_layout="NHWC", kernel_layout="HWIO")',
         (None, None, 3, 6), "float32"),
        (f"nn.conv2d_transpose(%x, {C0}, channels=6, kernel_size=[1, 2])", (4, 6, 1, 2), "float32"),
        (f'layout_transform({C0}, src_layout="OI", dst_layout="IO")', (None, None), None),
        (f"fn (%w: Tensor[(7), int8]) {{ %w }}({C0})", (7,), "int8"),
    ],
)  # fmt: skip
def test_a_use_types_a_constant_as_far_as_it_proves(body, shape, dtype):
    module = main(body)
    assert placeholder_types(module) == {0: (shape, dtype)}
    round_trip(module)


@pytest.mark.parametrize("name", ["simplify", "fast_math", "eliminate_common_subexpr"])
def test_passes_rewrite_around_constants_and_keep_them_apart(name):
    module = main(f"(%x * 1f + exp({C0} {VECTOR})) - (%x * 1f + exp({C1} {VECTOR}))")
    after = termir.get_pass(name)(module)
    assert placeholder_types(after) == dict.fromkeys((0, 1), ((3,), "float32"))
    assert dumps(after).count("multiply") < 2
    assert termir.alpha_equal(termir.parse(termir.dumps(after, "json"), "json"), after)


def test_a_constant_that_is_left_out_cannot_be_run_or_exported(tmp_path):
    module = main(f"%x + {C1} {VECTOR}")
    cause = r"meta\[relay.Constant\]\[1\] has no value.*show_meta_data=True"
    with pytest.raises(TermirError, match=cause):
        termir.run(module, np.ones((2, 4, 3, 3), "float32"))
    pytest.importorskip("onnx")
    with pytest.raises(TermirError, match=cause):
        termir.save(module, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_an_unknown_operator_is_carried_under_the_type_in_its_comment():
    module = main(f"acme.log(%x) /* ty=() */; acme.warp(%x, mode=1) {VECTOR}")
    text = round_trip(termir.get_pass("simplify")(module))
    assert "opaque.acme.warp[Tensor[(3), float32]](%x, mode=1)" in text
    assert "opaque_effect.acme.log" in text
    with pytest.raises(ParseError, match="no operator"):
        main("acme.warp(%x) /* ty=a tensor */")


def test_a_deferred_call_expands_once_its_operands_are_known():
    module = main("dyn.tile(%x, %n, reps=None)", "%x: Tensor[(2), int8], %n: Tensor[(1), int32]")
    call = pickle.loads(pickle.dumps(module))["main"].body
    assert call.op is module["main"].body.op
    assert call.op.expand(call) is None
    known = call.replace(args=(call.args[0], ir.const([3])))
    assert known.op.expand(known) is ops.tile(call.args[0], 3)


def test_attributes_in_the_metadata():
    nodes = [{"type_key": ""}, {"keys": ["relay.attrs.ScanopAttrs"], "data": [2]}, {"data": [3]}]
    fields = {"axis": "4", "dtype": "", "exclusive": "0"}
    nodes += [{"attrs": fields}, {"type_key": "runtime.BoxInt", "repr_str": "-1"}]
    text = "def @main(%x: Tensor[(1, 2), int8]) { cumsum(%x, meta[relay.attrs.ScanopAttrs][0]) }"
    module = parse(f"{text}\n#[metadata]\n{json.dumps({'root': 1, 'nodes': nodes})}")
    assert termir.run(module, np.int8([[1, 2]])).tolist() == [[1, 3]]
    with pytest.raises(ParseError, match=r"1:50: .*show_meta_data=True"):
        parse(text)


def test_objects_that_bear_on_no_value():
    device = "VirtualDevice(device_type=1, target=Target(id=5f, kind='llvm', keys={'cpu'}))"
    params = f"%x {{virtual_device={device}}}: Tensor[(meta[tir.SizeVar][0]), int8]"
    module = main("%x", f"{params}, executor=meta[Executor][0]")
    assert module["main"].ret_ty.shape == (None,)
    round_trip(module)

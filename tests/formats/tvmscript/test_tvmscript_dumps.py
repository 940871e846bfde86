"""TVMScript as `print(module)` leaves it, from this version of TVM and from older ones."""

import base64
import json
import struct

import numpy as np
import pytest

import termir
from termir import ir
from termir.formats.placeholders import is_placeholder
from termir.term import TermirError, postorder
from tests.support.outside import CORPUS, needs_corpus

C0, C1 = (f'metadata["relax.expr.Constant"][{index}]' for index in (0, 1))
MATRIX = 'R.Tensor((2, 4), "float32")'


def main(*lines, params=f"x: {MATRIX}"):
    body = "".join(f"    {line}\n" for line in (*lines, "return y"))
    return termir.parse(f"@R.function\ndef main({params}):\n{body}", "tvmscript")


def round_trip(module):
    for format in ("json", "relay", "tvmscript"):
        text = termir.dumps(module, format)
        assert termir.alpha_equal(termir.parse(text, format), module), text
    return text


@pytest.mark.parametrize(
    ("line", "shape", "dtype"),
    [
        (f"y: {MATRIX} = {C0}", (2, 4), "float32"),
        (f"y: {MATRIX} = R.add(x, {C0})", None, "float32"),
        (f"y: {MATRIX} = R.astype({C0}, 'float32')", (2, 4), None),
        (f"y: {MATRIX} = R.permute_dims({C0})", (4, 2), "float32"),
        (f"y: {MATRIX} = R.matmul(x, {C0})", (4, 4), "float32"),
        (f"y = R.full((2,), {C0}, 'float16')", (), None),
        (f"y = R.nn.rms_norm(x, {C0})", (4,), "float32"),
        (f"y = R.call_pure_packed('f', {C0}, ty_args={MATRIX})", None, None),
    ],
)
def test_a_use_types_a_constant_as_far_as_it_proves(line, shape, dtype):
    module = main(line)
    (constant,) = filter(is_placeholder, postorder(module["main"]))
    assert constant.ty is ir.TensorType(shape, dtype)
    assert C0 in round_trip(module)


@pytest.mark.parametrize(("stride", "size", "taps"), [(1, 5, 3), (2, 3, None)])
def test_the_weights_of_a_convolution(stride, size, taps):
    result = f'R.Tensor((1, 6, {size}), "float32")'
    line = f"y: {result} = R.nn.conv1d(x, {C0}, strides={stride}, padding=1, groups=2)"
    module = main(line, params='x: R.Tensor((1, 4, 5), "float32")')
    (constant,) = filter(is_placeholder, postorder(module["main"]))
    assert constant.ty.shape == (6, 2, taps)


def test_constants_are_rewritten_around_and_refuse_to_run():
    module = main(f"y: {MATRIX} = R.add(x * R.const(1.0), {C0}) - R.add(x, {C1})")
    text = round_trip(termir.get_pass("simplify")(module))
    assert f"R.add(x, {C0})" in text and f"R.add(x, {C1})" in text
    with pytest.raises(TermirError, match=r"\[0\] has no value.*show_meta=True"):
        termir.run(module, np.ones((2, 4), "float32"))


def test_new_constants_do_not_take_the_places_of_those_left_out():
    module = main('y = (metadata["ir.GenericConst"][0], R.const([1, 2], "int8"))')
    assert 'new_metadata["ir.GenericConst"][0]' in round_trip(module)


def test_older_metadata():
    array = struct.pack("<24xiBBHqq", 1, 0, 8, 1, 2, 2) + bytes([1, 2])
    nodes = [{}, {"keys": ["relax.expr.Constant"], "data": [2]}, {"data": [3]}]
    nodes.append({"type_key": "relax.expr.Constant", "attrs": {"data": "0"}})
    graph = {"root": 1, "nodes": nodes, "b64ndarrays": [base64.b64encode(array).decode()]}
    text = f"metadata = tvm.ir.load_json({json.dumps(graph)!r})\n@R.function\ndef main():\n"
    assert termir.run(termir.parse(f"{text}    return {C0}", "tvmscript")).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("R.cumsum(x, dtype='void')", "R.cumsum(x)"),
        ("R.nn.pad(x, R.const(2.0), pad_width=[1, 1, 0, 0])",
         "R.nn.pad(x, [1, 1, 0, 0], pad_value=2.0)"),
        ("R.layout_transform(x, lambda i, j: (j, i), axis_separators=[])",
         "R.layout_transform(x, lambda i, j: (j, i))"),
        ("R.hint_on_device(x, R.device(dev_type=2, dev_id=1))", "R.hint_on_device(x, R.cuda(1))"),
    ],
)  # fmt: skip
def test_older_calls(old, new):
    assert termir.alpha_equal(main(f"y = {old}"), main(f"y = {new}"))


@pytest.mark.parametrize("declaration", ["T.var('int64')", "T.int64(is_size_var=True)"])
def test_a_primitive_parameter_binds_a_size(declaration):
    module = main(f"n = {declaration}", "y = R.zeros((n,), 'int8')", params='p: R.Prim(value="n")')
    assert termir.run(module, 3).shape == (3,)


OLDER = """
@I.ir_module
class Module:
    @T.prim_func
    def fill(var_out: T.handle, n: T.int64):
        out = T.match_buffer(var_out, (n * 2,), "int8")
        out[0] = T.int8(1)

    @R.function
    def create() -> R.Tuple(R.Object, R.Object):
        with R.dataflow():
            keys: R.Object = R.call_packed("cache", sinfo_args=(R.Object,))
            values: R.Object = R.call_packed("cache", sinfo_args=(R.Object,))
            gv = keys, values
            R.output(gv)
        return gv

    @R.function
    def main(x: R.Tensor(("n",), "int8")):
        n = T.int64()
        cls = Module
        caches = cls.create()
        with R.dataflow():
            y = R.call_tir(fill, R.tuple(), out_sinfo=R.Tensor((n * 2,), "int8"), tir_vars=R.shape([n]))
            R.output(y)
        return y, caches
"""  # noqa: E501


def test_effects_from_before_purity_was_declared_are_kept():
    module = termir.parse(OLDER, "tvmscript")
    assert not module["create"].pure and not module["main"].pure
    round_trip(module)
    text = round_trip(termir.get_pass("simplify")(module))
    assert text.count('R.call_packed("cache"') == 2
    assert text.count("R.dataflow") == 1 and "tir_vars=R.shape([n])" in text


@needs_corpus
@pytest.mark.parametrize("step", [0, 2])
def test_a_language_model(step):
    module = termir.load(CORPUS / "dumps" / f"mlc_step{step}.tvmscript")
    before, after = (
        termir.dumps(m, "tvmscript") for m in (module, termir.get_pass("simplify")(module))
    )
    assert termir.alpha_equal(termir.parse(before, "tvmscript"), module)
    for part in ("metadata[", "R.call_packed("):
        assert before.count(part) == after.count(part) > 0

"""Reading TVMScript as people write it."""

from textwrap import dedent, indent

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import termir
from termir import TermirError, ops
from termir.formats.tvmscript import dumps, parse
from termir.ir import ANY, DataflowVar, Effect, FuncType, SeqExpr, TensorType, UnsupportedError, Var

X = 'x: R.Tensor(("n", 4), "float32")'
VALUE = np.arange(8, dtype="float32").reshape(2, 4)


def function(body, params=X, options=""):
    return f"@R.function{options}\ndef main({params}):\n{indent(dedent(body).strip(), '    ')}\n"


def same(a, b):
    return termir.alpha_equal(parse(a), parse(b))


@pytest.mark.parametrize(
    "short, long",
    [
        (
            "return R.add(R.exp(x), R.tanh(-x))",
            "a = R.exp(x)\nb = R.negative(x)\nc = R.tanh(b)\nd = R.add(a, c)\nreturn d",
        ),
        ("return x * x + x", "a = R.multiply(x, x)\nb = R.add(a, x)\nreturn b"),
        ("x += x\nreturn x", "y = R.add(x, x)\nreturn y"),
        (
            "a, b = R.split(x, 2, axis=1)\nreturn b",
            "t = R.split(x, indices_or_sections=2, axis=1)\na = t[0]\nb = t[-1]\nreturn b",
        ),
        ("y = 2.0\nreturn y", 'y = R.const(2.0, "float32")\nreturn y'),
        ('return x.astype("int8")', 'return R.astype(x, dtype="int8")'),
        (
            "n = T.int64()\nreturn R.reshape(x, [n * 4 + 0])",
            "return R.reshape(x, R.shape([n * 4]))",
        ),
        ("axes = [1, 0]\nreturn R.permute_dims(x, axes)", "return R.permute_dims(x, axes=[1, 0])"),
        ("return R.linear(x, x)", "return R.matmul(x, R.permute_dims(x))"),
        (
            'return R.call_dps_packed("f", x, R.Tensor((2,), "int8"))',
            'return R.call_dps_packed("f", (x,), out_ty=[R.Tensor((2,), dtype="int8")])',
        ),
    ],
)
def test_spellings_of_one_program(short, long):
    assert same(function(short), function(long))


def test_three_spellings_of_a_symbolic_size():
    body = "    return R.reshape(x, (n * m,))\n"
    strings = '@R.function\ndef main(x: R.Tensor(("n", "m"))):\n' + body
    declared = 'n = TypeVar("n")\nm = TypeVar("m")\n' + strings.replace('"', "")
    parameters = "@R.function\ndef main[n,\n  m: int](x: R.Tensor((n, m))):\n" + body
    assert same(strings, declared) and same(strings, parameters)
    assert [size.name for size in parse(parameters)["main"].sizes] == ["n", "m"]


def test_imports_aliases_and_constants():
    text = """
        '''A model.'''
        import tvm.script
        from tvm.script import relax as Rx, ir_module
        ROWS, DTYPE = 2, "float32"
        Matrix = Rx.Tensor((ROWS, ROWS * 2), DTYPE)

        @ir_module
        class Net:
            @tvm.script.relax.function
            def main(x: Matrix) -> Matrix:
                return Net.double(x)

            @Rx.function(private=True)
            def double(x: Matrix) -> Matrix:
                return x + x

        if __name__ == "__main__":
            Net.show()
    """
    module = parse(dedent(text))
    assert [module.is_public(name) for name in module] == [True, False]
    np.testing.assert_array_equal(termir.run(module, VALUE), VALUE * 2)


def test_a_lone_function_keeps_its_name_and_needs_no_block():
    module = parse("@R.function\ndef same(x: R.Any):\n    return x")
    assert module["same"].attrs["global_symbol"] == "same"
    assert module["same"].body is module["same"].params[0]


def test_only_the_last_definition_of_an_output_leaves_a_dataflow_block():
    body = """
        with R.dataflow():
            y = x + x
            y = y * y
            R.output(y)
        return y
    """
    kinds = [type(binding.var) for binding in parse(function(body))["main"].body.bindings()]
    assert kinds == [DataflowVar, Var]


def test_annotations_are_kept_as_declared():
    (binding,) = parse(function("y: R.Tensor = x + x\nreturn y"))["main"].body.bindings()
    assert binding.var.ty is TensorType() and binding.value.ty.ndim == 2


def test_a_match_cast_binds_only_new_sizes():
    body = "m = T.int64()\ny = R.match_cast(x, R.Tensor((n, m)))\nreturn y"
    main = parse(function(body))["main"]
    assert [size.name for size in next(main.body.bindings()).sizes] == ["m"]
    assert main.ret_ty.shape == (*main.sizes, None)


def test_branches_and_a_recursive_local_function():
    body = """
        @R.function
        def power(k: R.Tensor((), "int32")) -> R.Tensor((), "int32"):
            if k > R.const(0):
                result = x * power(k - R.const(1))
            else:
                result = R.const(1)
            return result
        return power(R.const(5))
    """
    assert termir.run(parse(function(body, 'x: R.Tensor((), "int32")')), np.int32(2)) == 32


def test_a_call_ahead_of_an_unannotated_function_is_relinked():
    text = function("return later(x)") + function("return x").replace("main", "later")
    module = parse(text)
    (binding,) = module["main"].body.bindings()
    assert binding.var.ty is ANY and binding.value.function is module.global_var("later")


def test_a_return_annotation_that_tvm_does_not_check_is_not_believed():
    module = parse("@R.function\ndef f(x: R.Tensor((2,))) -> R.Tensor((3,)):\n    return x")
    assert module["f"].ret_ty is ANY
    assert "-> R.Tensor((3,))" in dumps(module)


def test_an_unknown_operator_is_carried_if_annotated():
    body = 'y: R.Tensor((2,), "int8") = R.acme.warp(x, mode="fast")\nreturn y'
    for options, effect in (("", Effect.PURE), ("(pure=False)", Effect.EFFECTFUL)):
        module = parse(function(body, options=options))
        (binding,) = module["main"].body.bindings()
        assert binding.value.op is ops.opaque_op("acme.warp", effect)
        assert termir.alpha_equal(parse(dumps(module)), module)


LOW_LEVEL = """
from tvm.script import tirx as tir
WIDTH = 4
@I.ir_module
class Net:
    @tir.prim_func(private=True)
    def twice(a: tir.handle, b: tir.handle):
        n = tir.int64()
        A = tir.match_buffer(a, (n, WIDTH), "float32")
        B = tir.match_buffer(b, (n, WIDTH))
        for i, j in tir.grid(n, WIDTH):  # rows first
            B[i, j] = A[i, j] * 2

    @R.function
    def main(x: R.Tensor(("n", 4), "float32")):
        return R.call_tir(Net.twice, (x,), R.Tensor((n, 4), "float32"))
"""


def test_a_low_level_function_is_text_with_a_signature():
    module = parse(LOW_LEVEL)
    twice = module["twice"]
    (n,) = twice.ty.sizes
    rows = TensorType((n, 4), "float32")
    assert twice.ty is FuncType((rows, rows), twice.ty.ret, False, sizes=(n,))
    assert "\n    for i, j in T.grid(n, 4):  # rows first\n" in twice.text
    assert parse(dumps(module))["twice"].text == twice.text
    externs = {"twice": lambda a, b: np.multiply(a, 2, out=b)}
    np.testing.assert_array_equal(termir.run(module, VALUE, externs=externs), VALUE * 2)


def test_a_low_level_function_cannot_refer_to_a_term():
    with pytest.raises(UnsupportedError, match="cannot refer to WIDTH"):
        parse(LOW_LEVEL.replace("WIDTH = 4", "WIDTH = R.const(4)"))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace("(x", "(данные"),
    ],
)
def test_however_the_file_was_saved(saved):
    assert same(saved(LOW_LEVEL), LOW_LEVEL)


@pytest.mark.parametrize(
    "body, place, cause",
    [
        ("return R.add(x, z)", (3, 21), "z is not defined"),
        ("é = x; return R.add(é, z)", (3, 28), "z is not defined"),
        ("return R.ad(x, x)", (3, 12), "no operator R.ad"),
        ("return R.matmul(x, R.const([1.0]))", (3, 12), "matmul"),
        ("y: R.Shape = x\nreturn y", (3, 5), "declared as"),
        ("return (x", (3, 12), "never closed"),
        ("y = x", (3, 5), "must end with a return"),
        ("R.exp(x)\nreturn x", (3, 5), "must be given a name"),
        ("for i in x:\n  pass\nreturn x", (3, 5), "For"),
        ("R.print(x)\nreturn x", (3, 5), "declared pure"),
        ("with R.dataflow():\n  y = x\nreturn y", (5, 12), "y is not defined"),
        ("with R.dataflow():\n  R.output(x)\nreturn x", (4, 16), "this block defines"),
        ("if R.const(True):\n  a = x\nelse:\n  b = x\nreturn x", (3, 5), "one name"),
        ('y: R.Tensor(("n +",)) = x\nreturn y', (3, 8), "in the size"),
        ("y: R.Tensor(ndim=10**9) = x\nreturn y", (3, 8), "expected a rank"),
        ("return R.shape([9**9**9])", (3, 21), "too large"),
        ("return R.shape([1 // 0])", (3, 21), "by zero"),
        ('return R.to_vdevice(x, "cuda")', (3, 12), "no virtual device"),
        ('return tvm.ir.load_json("{}")', (3, 12), "metadata is damaged"),
    ],
)
def test_an_error_has_a_place_and_a_cause(body, place, cause):
    with pytest.raises(TermirError, match=cause) as caught:
        parse(function(body), "model.py")
    assert caught.value.span == ("model.py", *place)


def test_check_can_be_switched_off():
    assert type(parse(function("R.print(x)\nreturn x"), check=False)["main"].body) is SeqExpr


@pytest.mark.parametrize(
    "call", ["open({path}, 'w')", "pathlib.Path({path}).touch()", "R.const.__call__({path})"]
)
def test_nothing_is_executed(call, tmp_path):
    call = call.format(path=repr(str(tmp_path / "made")))
    for text in (call, f"y = {call}", function(f"return {call}"), function("pass", f"x: {call}")):
        with pytest.raises(TermirError):
            parse("import pathlib\n" + text)
    assert not list(tmp_path.iterdir())


def test_a_long_sum_is_read_and_a_deep_text_refused():
    module = parse(function("return x" + " + x" * 1500))
    assert len(list(module["main"].body.bindings())) == 1500
    for deep in ("-" * 1500 + "x", "-" * 100_000 + "x", "(" * 300 + "x" + ")" * 300):
        with pytest.raises(TermirError, match=r"deep|nested"):
            parse(function("return " + deep))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.integers(0, len(LOW_LEVEL)),
    st.integers(0, 12),
    st.sampled_from(["", "\0", "\n", "None", "()", '""', "R", "-1", "R.Any", "[[1]]", "\ud800"]),
)
def test_a_damaged_text_is_read_or_gets_a_located_error(start, length, junk):
    try:
        module = parse(LOW_LEVEL[:start] + junk + LOW_LEVEL[start + length :])
    except TermirError as error:
        assert error.span is not None
    else:
        termir.check(module)

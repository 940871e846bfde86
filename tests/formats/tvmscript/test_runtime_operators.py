"""The operators that are not about tensors' elements, run from TVMScript."""

import pickle

import numpy as np
import pytest

import termir
from termir import TermirError, ops
from termir.formats.tvmscript import parse

X = np.float32([[1, 2, 3], [4, 5, 6]])
MATRIX = 'R.Tensor((n, 3), "float32")'


def run(*lines, **options):
    head = '@R.function(pure=False)\ndef main(x: R.Tensor(("n", 3), "float32")):'
    return termir.run(parse("\n    ".join([head, *lines])), X, **options)


def test_destinations_are_allocated_with_the_sizes_of_the_call():
    def fill(x, rows, negated):
        rows[:], negated[:] = x.sum(axis=1), -x

    call = f'R.call_dps_packed("f", (x,), [R.Tensor((n,), "int8"), {MATRIX}])'
    rows, negated = run(f"return {call}", externs={"f": fill})
    assert rows.tolist() == [6, 15] and rows.dtype == "int8" and (negated == -X).all()


@pytest.mark.parametrize(
    "call",
    [
        f'R.call_inplace_packed("f", y, inplace_indices=0, ty_args={MATRIX})',
        f'R.call_tir_inplace(R.ExternFunc("f"), (y,), [0], {MATRIX})',
    ],
)
def test_a_call_in_place_leaves_other_uses_of_its_argument_alone(call):
    externs = {"f": lambda y: np.negative(y, out=y)}
    after, before = run("y = x + x", f"return {call}, y", externs=externs)
    assert (after == -2 * X).all() and (before == 2 * X).all()


def test_a_closure_passes_what_it_captured_last():
    lines = ['f = R.make_closure("f", (1,))', "return R.invoke_closure(f, (5,), T.int64)"]
    assert run(*lines, externs={"f": lambda a, b: a - b}) == 4


def test_print_writes_a_line_and_is_traced(capsys):
    trace = []
    run('R.print(R.shape_of(x), format="{0.real} is {}")', "return x", trace=trace)
    assert capsys.readouterr().out == "{0.real} is (2, 3)\n" and len(trace) == 1


def test_a_failed_assertion_stops_the_program():
    assert (run("R.assert_op(n > 1)", "return x") == X).all()
    with pytest.raises(TermirError, match="only 2 rows"):
        run('R.assert_op(n > 2, [n], format="only {} rows")', "return x")


def test_shapes_and_tensors_convert_both_ways():
    tensor, shape = run("t = R.shape_to_tensor(R.shape_of(x))", "return t, R.tensor_to_shape(t)")
    assert tensor.tolist() == [2, 3] and shape == (2, 3)


def test_storage_views_and_descriptors():
    assert run('return R.memory.view(x, R.shape([2]), "float32", 8)').tolist() == [3, 4]
    storage = 's = R.memory.alloc_storage(R.shape([16]), 0, "global", "uint8")'
    assert run(storage, 'return R.memory.alloc_tensor(s, 8, (2,), "int32")').tolist() == [0, 0]
    fields = ["dtype_code(x)", "dtype_bits(x)", "ndim(x)", "shape_i(x, 0)", "stride_i(x, 0)"]
    assert run("return " + ", ".join(f"R.inspect.tensor_{f}" for f in fields)) == (2, 32, 2, 2, 3)
    with pytest.raises(TermirError, match="past the end"):
        ops.memory.view(termir.var("x", (2,)), termir.ir.ShapeExpr((3,)))


def test_an_unknown_operator_survives_pickling_and_has_no_meaning():
    one = termir.const(1.0)
    call = ops.opaque_op("acme.warp")(one, ty_args=one.ty, mode=1)
    assert pickle.loads(pickle.dumps(call)) is call
    with pytest.raises(TermirError, match=r"acme\.warp"):
        termir.eval.evaluate(call)

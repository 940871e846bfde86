from itertools import product

import numpy as np
import pytest

import termir
from termir import Data, ops
from termir.eval import ArgumentError, BudgetError, EvalError, evaluate
from termir.eval.values import show_value
from termir.ir import If
from termir.ir.expr import OPERATORS


def run(text, *args, **options):
    return termir.run(termir.parse(text), *args, **options)


def test_tensors_in_and_out():
    text = "def @main(%x: Tensor[(2), float32], %k: int32) { (%x * 2f, (%k + 1,)) }"
    doubled, (following,) = run(text, np.float32([1, 2]), 4)
    assert doubled.tolist() == [2, 4]
    assert (type(following), following.dtype, following) == (np.ndarray, np.int32, 5)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_scalars_give_the_bits_that_vectors_do(dtype):
    is_float = dtype.startswith("float")
    info = np.finfo(dtype) if is_float else np.iinfo(dtype)
    special = [-0.0, 0.1, np.inf, np.nan, info.smallest_subnormal] if is_float else []
    pairs = np.array(list(product([0, 1, -3, info.min, info.max, *special], repeat=2)), dtype)
    quick = [op for op in OPERATORS.values() if op.on_scalars]
    assert ops.add in quick

    def every_operator(shape):
        a, b = termir.var("a", shape, dtype), termir.var("b", shape, dtype)
        return termir.ir.function([a, b], termir.ir.Tuple([op(a, b) for op in quick]))

    on_scalars = every_operator(())
    found = zip(*[termir.run(on_scalars, a, b) for a, b in pairs])
    for scalars, vector in zip(found, termir.run(every_operator((len(pairs),)), *pairs.T)):
        assert {type(scalar) for scalar in scalars} == {np.ndarray}
        assert repr(np.stack(scalars)) == repr(vector)


def test_integer_division_truncates():
    assert run("(-7 / 2, mod(-7, 2))") == (-3, -1)


def test_recursion_is_not_on_pythons_stack():
    text = "def @main(%n: int32) -> int32 { if (%n == 0) { 0 } else { 1 + @main(%n - 1) } }"
    assert run(text, 100_000) == 100_000


def test_tail_calls_with_effects_take_no_stack(monkeypatch):
    monkeypatch.setattr("termir.eval.machine.MAX_DEPTH", 10)
    text = """
    let %total = ref(0);
    let %loop = fn (%n: int32) {
      if (%n == 0) { () } else { ref_write(%total, ref_read(%total) + %n); %loop(%n - 1) }
    };
    %loop(100);
    ref_read(%total)
    """
    assert run(text) == 5050
    with pytest.raises(BudgetError, match="calls deep"):
        run("def @main() -> int32 { 1 + @main() }")


def test_an_endless_loop_exhausts_the_budget():
    with pytest.raises(BudgetError, match="1,000 steps"):
        run("def @main() -> int32 { @main() }", steps=1000)


def test_the_trace_has_each_write_in_order():
    trace = []
    text = "let %a = ref(0); let %b = ref(0); ref_write(%b, 1); ref_write(%a, 2); ref_write(%b, 3)"
    run(text, trace=trace)
    assert [event.values for event in trace] == [(0, 1), (1, 2), (0, 3)]


def test_closures_capture_values():
    text = "let %add = fn (%a: int32) { fn (%b: int32) { %a + %b } }; (%add(1)(2), %add(10)(2))"
    assert run(text) == (3, 12)


def test_data_in_and_out():
    given = Data("Cons", (1, Data("Cons", (2, Data("Nil")))))
    result = run("def @main(%l: List[int32]) { @rev(@map(fn (%x) { %x * 3 }, %l)) }", given)
    assert result == Data("Cons", (6, Data("Cons", (3, Data("Nil")))))
    assert show_value(result) == "Cons(6, Cons(3, Nil))"


def test_a_partial_match_fails_at_its_place():
    text = "def @main(%l: List[int32]) {\n let %h = match? (%l) { Cons(%h, _) => %h };\n %h }"
    with pytest.raises(EvalError, match=r":2:\d+: no clause matches Nil"):
        run(text, Data("Nil"))


def test_a_shared_term_is_computed_once():
    total = termir.const(1.0, "float64")
    for _ in range(1000):
        total = total + total
    assert evaluate(total, steps=2000) == 2.0**1000


SIZED = """
def @main<n>(%x: Tensor[(n, 2), int8], %y: Tensor[(?), int8]) {
  match_cast %z: Tensor[(n * 2), int8] = %y;
  shape(n + 1)
}
"""


def test_sizes_are_bound_by_parameters_and_checked_by_casts():
    assert run(SIZED, np.zeros((3, 2), "int8"), np.zeros(6, "int8")) == (4,)
    with pytest.raises(EvalError, match=r"cast to z: expected Tensor\[\(6\), int8\]"):
        run(SIZED, np.zeros((3, 2), "int8"), np.zeros(5, "int8"))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((3, 3), "int8"), "parameter x: expected"),
        (np.zeros((3, 2), "float32"), "parameter x: expected"),
        ([[1.5, 2]], "value would change"),
        ([[300, 2]], "no tensor of int8"),
        ("text", "not made of numbers"),
    ],
)
def test_arguments_are_checked(x, message):
    with pytest.raises(ArgumentError, match=message):
        run(SIZED, x, [1, 2])


def test_extern_functions_run_their_python_implementation():
    text = 'def @main(%x: int32) { extern[impure fn (int32) -> int32]("halve")(%x) }'
    trace = []
    assert run(text, 8, externs={"halve": lambda x: x // 2}, trace=trace) == 4
    assert [event.kind for event in trace] == ["call"]
    with pytest.raises(EvalError, match="halve has no implementation"):
        run(text, 8)


def test_an_open_expression_has_no_value():
    with pytest.raises(EvalError, match="it uses x"):
        evaluate(ops.exp(termir.var("x")))


def test_a_term_that_branches_share_is_not_unfolded():
    total = termir.const(0)
    for _ in range(100):
        total = If(termir.const(False), total + 1, total + 2)
    assert evaluate(total) == 200


@pytest.mark.parametrize(
    ("make", "value", "message"),
    [
        (termir.ops.tril, np.float32([1, 2]), "rank 2 or more"),
        (termir.ops.exp, np.int32([1]), "float dtype"),
        (lambda a: termir.ops.concat([a, a], axis=None), np.float32([[1]]), "needs vectors"),
    ],
)
def test_a_rank_or_dtype_that_was_not_known_is_checked(make, value, message):
    a = termir.ir.Var("a", termir.ir.TensorType(None, None))
    with pytest.raises(EvalError, match=message):
        termir.run(termir.function([a], make(a)), value)


def test_a_composite_operator_does_not_broadcast_beyond_its_type():
    data, weight = termir.var("data", (2, 1)), termir.var("weight", (None,))
    norm = termir.function([data, weight], termir.ops.nn.rms_norm(data, weight))
    assert termir.run(norm, np.float32([[1], [3]]), np.float32([2])).shape == (2, 1)
    with pytest.raises(EvalError, match="rms_norm"):
        termir.run(norm, np.float32([[1], [3]]), np.float32([2, 3]))


@pytest.mark.parametrize("number", [np.nan, -1.0, 5e9])
def test_a_conversion_out_of_range_gives_one_value_at_every_position(number):
    many = termir.const([number] * 67, "float32")
    assert len(set(evaluate(termir.ops.astype(many, dtype="uint32")).tolist())) == 1

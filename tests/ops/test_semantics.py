"""Corners of the operators' meanings, spellings and types."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import termir
from termir import ops
from termir.eval import EvalError, evaluate
from termir.ir import (
    OPERATORS,
    PrimType,
    PrimValue,
    ShapeType,
    SizeVar,
    TensorType,
    TypeCheckError,
    Var,
    const,
    sizes,
    var,
)
from termir.rewrite import RuleSet, rule, wildcards
from termir.term import substitute

X = var("x", (2, 3, 4))
quick = settings(derandomize=True, deadline=None, max_examples=300, database=None)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (ops.divide, [3, -3, -3, 3, 0]),
        (ops.mod, [1, -1, 1, -1, 0]),
        (ops.floor_divide, [3, -4, -4, 3, 0]),
        (ops.floor_mod, [1, 1, -1, -1, 0]),
        (ops.power, [49, 49, 0, 0, 1]),
    ],
)
def test_integer_arithmetic(op, expected):
    assert evaluate(op(const([7, -7, 7, -7, 7]), const([2, 2, -2, -2, 0]))).tolist() == expected


def test_large_integers_do_not_pass_through_floats():
    big = const(2**62 + 1, "int64")
    for call in (big / 1, ops.floor(big), ops.round(big), ops.mean(big), ops.clip(big, 0, np.inf)):
        assert evaluate(call) == 2**62 + 1


@pytest.mark.parametrize("op", [op for op in OPERATORS.values() if op.commutative], ids=repr)
@pytest.mark.parametrize("dtype", ["float32", "int8", "bool"])
def test_commutative_operators_give_the_same_bits(op, dtype):
    if op.name.startswith("bitwise"):
        dtype = dtype.replace("float", "int")
    values = [0.0, -0.0, 1, -2, 127] + [np.inf, -np.inf, np.nan] * (dtype == "float32")
    result = evaluate(op(const([values], dtype), const([[value] for value in values], dtype)))
    assert repr(result.tolist()) == repr(result.T.tolist())


@pytest.mark.parametrize("zeros", [[0.0, -0.0], [-0.0, 0.0]])
def test_negative_zero_is_the_smaller(zeros):
    a, b = map(const, zeros)
    larger, smaller = (
        (ops.maximum(a, b), ops.max(const(zeros))),
        (ops.minimum(a, b), ops.min(const(zeros))),
    )
    assert [np.signbit(evaluate(call)) for call in larger + smaller] == [False, False, True, True]


def test_primitive_operands():
    two = PrimValue(2, "int32")
    assert ops.add(two, two).ty is PrimType("int32")
    assert evaluate(ops.divide(PrimValue(-7, "int32"), two)) == -3
    assert evaluate(ops.less(two, two)) is False
    assert evaluate(ops.multiply(const([1, 2]), two)).dtype == "int32"


@pytest.mark.parametrize(
    ("short", "full"),
    [
        (ops.reshape(X, (0, -1)), ops.reshape(X, (2, 12))),
        (ops.sum(X, 1), ops.sum(X, axis=[1], keepdims=False)),
        (ops.eye(3), ops.eye(3, 3, 0, "float32")),
        (ops.arange(4), ops.arange(0, 4, 1, dtype="int64")),
        (ops.full((2,), 2**40, "int64"), ops.full((2,), const(2**40, "int64"), "int64")),
        (ops.take(X, [1], 0), ops.take(X, const([1], "int64"), axis=0)),
        (
            ops.layout_transform(X, lambda a, b, c: (c, a, b), 0),
            ops.layout_transform(
                X, (3, (("axis", 2), ("axis", 0), ("axis", 1))), PrimValue(0.0, "float32")
            ),
        ),
    ],
)
def test_python_spellings_build_what_tvm_stores(short, full):
    assert short is full


@pytest.mark.parametrize(
    ("op", "written", "wanted"),
    [
        (ops.permute_dims, {}, {"axes": (2, 1, 0)}),
        (ops.sum, {"axis": (-1, 0)}, {"axis": (0, 2)}),
        (ops.sum, {"axis": -1}, {"axis": 2}),
        (ops.max, {"axis": (0, 1, 2)}, {}),
        (ops.flip, {"axis": -1}, {"axis": 2}),
        (ops.expand_dims, {"axis": -1}, {"axis": 3}),
        (ops.tile, {"repeats": 2}, {"repeats": (1, 1, 2)}),
        (ops.zeros_like, {"dtype": "float32"}, {}),
    ],
)
def test_patterns_see_through_spellings(op, written, wanted):
    (x,) = wildcards("x")
    call = op(X, **written)
    marked = RuleSet(rule("mark", op(x, **wanted), ops.zeros(call.ty.shape, "float32")))(call)
    assert marked.op is ops.zeros


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: X + var("y", (4,), "int32"), "float32 and int32 differ"),
        (lambda: X + var("y", (3,)), "4 and 3 do not broadcast"),
        (lambda: ops.exp(var("n", (), "int32")), "float dtype"),
        (lambda: X @ X, "contracted sizes 4 and 3"),
        (lambda: ops.reshape(X, (5, -1)), "24 and 20 differ"),
        (lambda: ops.reshape(X, (-1, -1)), "only one size"),
        (lambda: ops.zeros((-1,), "int8"), "negative"),
        (lambda: ops.sum(X, (0, -3)), "repeat"),
        (lambda: ops.flip(X, 3), "axis 3 is out of range"),
        (lambda: ops.split(var("v", (5,)), 4), "does not split"),
        (lambda: ops.einsum([X], "ijk->l"), "new or repeats"),
        (lambda: ops.topk(X, 5), "fewer than 5"),
    ],
)
def test_errors_say_what_is_wrong(build, message):
    with pytest.raises(TypeCheckError, match=message):
        build()


@pytest.mark.parametrize(
    "call",
    [
        ops.take(const([1, 2]), 2),
        ops.strided_slice(const([1, 2]), [0], [0], [5], assume_inbound=True),
        ops.scatter_nd(const([1, 2]), const([[2]]), const([0])),
    ],
)
def test_an_index_out_of_range_fails_at_run_time(call):
    with pytest.raises(EvalError, match="out of bounds"):
        evaluate(call)


def test_a_partial_shape_comes_only_from_a_partial_shape():
    m, n = SizeVar("m"), SizeVar("n")
    assert (var("a", (None, 1)) + var("b", (3,))).ty.shape == (None, 3)
    assert (var("a", (None, None)) + var("b", (2, 3))).ty.shape == (None, None)
    assert (var("a", (m, 3)) + var("b", (n, 3))).ty.shape == (None, None)


def test_a_shape_variable_is_named_in_the_type():
    s, t = Var("s", ShapeType((None,))), Var("t", ShapeType((None,)))
    for shape in (s, t):
        filled = ops.ones(shape, "int8")
        assert (filled + filled).ty is TensorType((None,), "int8", shape_var=shape)
    assert (ops.ones(s, "int8") + ops.ones(t, "int8")).ty.shape_var is None


bounds = st.integers(-8, 8) | st.sampled_from([2**63 - 1, -(2**63)])


@quick
@given(st.integers(0, 6), bounds, bounds, st.integers(-3, 3).filter(bool), st.booleans())
def test_a_slice_has_pythons_length(size, begin, end, stride, symbolic_bounds):
    n, b, e = SizeVar("n"), Var("b", PrimType("int64")), Var("e", PrimType("int64"))
    first, last = (b, e) if symbolic_bounds else (begin, end)
    ty = ops.strided_slice(var("x", (n,)), [0], [first], [last], [stride]).ty
    known = substitute(ty, {n: size, b: PrimValue(begin), e: PrimValue(end)})
    assert known.shape == (len(range(size)[begin:end:stride]),)


@pytest.mark.parametrize(
    "bounds", [(1, -1, 1), (0, -1, 2), (-900, 900, 1), (-2, 0, -1), (1, 2000, 1)]
)
def test_a_chain_of_symbolic_slices_keeps_its_sizes_small_and_true(bounds):
    n = SizeVar("n")
    x, expected = termir.var("x", (n,)), range(1000)
    for _ in range(300):
        x, expected = ops.strided_slice(x, [0], *[[b] for b in bounds]), expected[slice(*bounds)]
        assert len(str(x.ty)) < 5000
        if x.ty.shape != (None,):
            assert substitute(x.ty, {n: 1000}).shape == (len(expected),)
    assert bounds != (1, -1, 1) or x.ty.shape == (sizes.apply("max", n - 600, 0),)


def test_updates_that_do_not_fit_their_places_are_an_error():
    x, places = const(np.ones((2, 3), "float32")), const(np.zeros((2, 2, 1), "int64"))
    with pytest.raises(termir.TermirError, match="take_backward"):
        evaluate(ops.grad.take_backward(x, x, places, axis=1))

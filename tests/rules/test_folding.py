"""Folding adds no weights, keeps within its budget, and leaves what a user exempts."""

from inspect import Parameter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import termir
from termir import TermirError, const, get_pass, ops, var
from termir.analysis import count_ops
from termir.eval import evaluate
from termir.ir import Constant, Function, If, Module, Tuple
from termir.passes import pass_names, pass_options
from termir.term import find_all

FOLDING = ["fold_constant", "canonicalize", "simplify", "fast_math", "partial_evaluate"]
N = 72
x = var("x", (N, N))


def weight(seed, dtype="float32", shape=(N, N)):
    return const(np.random.default_rng(seed).uniform(1, 100, shape).astype(dtype))


def main(body):
    return Module({"main": Function((x,), body)})


def stored(module):
    """The bytes of the distinct constants, without scalars and shapes."""
    constants = {c for function in module.values() for c in find_all(function, Constant)}
    return sum(c.data.nbytes for c in constants if c.data.size > 64)


def single(tensor):
    return ops.astype(tensor, dtype="float32")


def normalized(data):
    vectors = [weight(seed, shape=(N,)) for seed in range(4)]
    return ops.nn.batch_norm(data, *vectors, axis=1, training=False)[0]


W, V = weight(0), weight(1)
SOURCES = [
    *(W, V, single(weight(2, "int8")), single(weight(3, "float16"))),
    ops.tile(weight(4, shape=(2, 2)), repeats=[N // 2] * 2),
    ops.broadcast_to(weight(5, shape=(N,)), (N, N)),
    ops.full((N, N), const(3.0)),
    weight(6, shape=(N, 1)) @ weight(7, shape=(1, N)),
]
STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * b,
    lambda a, b: -a * b,
    lambda a, b: a / b,
    lambda a, b: a @ b,
    lambda a, b: a * 2.0,
    lambda a, b: (a + b) * 3.0,
    lambda a, b: a @ b * weight(8, shape=(N,)),
    lambda a, b: ops.permute_dims(a),
    lambda a, b: single(ops.astype(a, dtype="float16")),
    lambda a, b: ops.strided_slice(ops.concat([x, a, b, a]), [0], [1], [3 * N + 1], [3]),
    lambda a, b: normalized(a @ b),
]
DEFAULT = [
    name
    for name in pass_names()
    if all(p.default is not Parameter.empty for p in pass_options(name).parameters.values())
]


@st.composite
def models(draw):
    """Weights with any number of uses, in one function or two, with or without bindings."""

    def function():
        data = var("data", (N, N))
        builder, values = termir.BlockBuilder([data]), []
        emit = builder.emit if draw(st.booleans()) else lambda value: value
        for step in draw(st.lists(st.sampled_from(STEPS), min_size=1, max_size=6)):
            operand = st.sampled_from([data, *values]) | st.sampled_from(SOURCES)
            value = step(draw(operand), draw(operand))
            values.append(emit(termir.term.substitute(value, {x: data})))
        return builder.function(Tuple((values[-1], draw(st.sampled_from([*values, W])))))

    names = ["main", "other"][: draw(st.integers(1, 2))]
    return Module({name: function().with_attrs(global_symbol=name) for name in names})


@settings(max_examples=40, derandomize=True, deadline=None)
@given(models())
def test_no_default_pass_adds_to_the_stored_weights(module):
    for name in DEFAULT:
        try:
            result = get_pass(name)(module)
        except TermirError:
            assert name not in FOLDING
        else:
            assert stored(result) <= max(stored(module), 4096), name


@pytest.mark.parametrize("name", FOLDING)
@pytest.mark.parametrize(
    "value",
    [
        ops.permute_dims(W * 2.0) + V,
        ops.astype(single(weight(0, "float16")) * 2.0, dtype="float16"),
        W / ops.sqrt(ops.sum(W * W, axis=0)),
        ops.concat([ops.strided_slice(W, [0], [9], [N]), ops.strided_slice(W, [0], [0], [9])]),
        ops.sum(ops.ones((100, 100), dtype="float32")),
        ops.tile(const([1, 2]), repeats=[300]),
    ],
)
def test_what_takes_no_more_room_is_folded(name, value):
    assert get_pass(name)(main(value))["main"].body is const(evaluate(value))


@pytest.mark.parametrize("name", FOLDING)
@pytest.mark.parametrize(
    "body",
    [
        (x + W) @ ops.permute_dims(W),
        Tuple((x @ W * 2.0, (x + 1.0) @ W * 3.0)),
        x @ (SOURCES[2] * 0.5),
        x + SOURCES[4],
    ],
)
def test_what_would_take_more_stays(name, body):
    assert get_pass(name)(main(body)) == main(body)


def test_a_call_that_would_fail_stays():
    failing = ops.take(const([1, 2]), const([5]), axis=0)
    assert get_pass("fold_constant")(failing) is failing


def test_a_weight_of_another_function_is_shared():
    first, second = (main(body)["main"] for body in (x @ ops.permute_dims(W), x + W))
    fold = get_pass("fold_constant")
    assert count_ops(fold(Module({"main": first}))) == {"matmul": 1}
    assert fold(both := Module({"main": first, "other": second})) is both


@pytest.mark.parametrize("name", FOLDING)
def test_doubling_stops(name):
    value = const([1.0, 2.0])
    for _ in range(60):
        value = ops.concat([value, value])
    assert stored(get_pass(name)(main(ops.sum(value) * x))) <= 4096


@pytest.mark.parametrize("name", FOLDING)
def test_a_dear_condition_is_not_run(name):
    dear = ops.einsum([ops.ones((32, 32), dtype="float32")] * 5, subscripts="ab,cd,ef,gh,ij->")
    assert count_ops(get_pass(name)(main(If(dear > 0.0, x, -x))))["einsum"] == 1


def test_the_budget_is_for_the_whole_run():
    sums = main(Tuple(tuple(ops.sum(ops.full((1000, 100), const(float(i)))) for i in range(10))))
    assert count_ops(get_pass("fold_constant")(sums)) == {}
    assert count_ops(get_pass("fold_constant", max_bytes=1_300_000)(sums))["sum"] == 7
    assert 0 < count_ops(get_pass("simplify", max_work=1_000_000)(sums))["sum"] < 10


def test_growth_can_be_allowed():
    module = main(x + SOURCES[4])
    for option in ("max_stored=30000", "max_elements=6000"):
        assert count_ops(termir.Pipeline(f"canonicalize({option})")(module)) == {"add": 1}
    small = ops.zeros((10,), dtype="float32")
    assert get_pass("fold_constant", max_elements=4)(small) is small


KEPT = (
    "def @main(%x: int32) { let %k = 5; let %a = 2 * 3; let %b = abs(-7 + 1); %x + %a + (%b - %k) }"
)


@pytest.mark.parametrize("name", FOLDING[:4])
@pytest.mark.parametrize(
    ("keep", "left"),
    [
        ("a", {"multiply"}),
        ("k", {"subtract"}),
        (["multiply", "b"], {"multiply", "abs", "subtract"}),
        (ops.abs, {"abs", "subtract"}),
        (lambda call: len(call.args) == 1, {"abs", "subtract"}),
    ],
)
def test_exempt_nodes_stay(name, keep, left):
    result = get_pass(name, keep=keep)(termir.parse(KEPT))
    termir.check(result)
    assert set(count_ops(result)) == {"add", *left}
    assert termir.run(result, 1) == 8


def test_a_mistaken_exemption_is_refused():
    with pytest.raises(TermirError, match="no binding and no operator is named 'c'"):
        termir.Pipeline('simplify(keep=["c"])')(termir.parse(KEPT))
    with pytest.raises(TermirError, match="keep is a list of names"):
        get_pass("simplify", keep=[3])


@pytest.mark.parametrize(("keep", "left"), [("first", ["Neg"]), ("Neg", ["Neg", "Neg"])])
def test_onnx_nodes_are_exempt_by_name_and_by_type(keep, left):
    onnx = pytest.importorskip("onnx")
    from termir.formats.onnx import from_proto, to_proto

    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
    g (float[2] x) => (float[2] y) <float[2] a = {1, 2}, float[2] b = {3, 4}> {
        [first] c = Neg(a)  d = Neg(b)  e = Max(x, c)  y = Min(e, d) }""")
    result = to_proto(get_pass("simplify", keep=keep)(from_proto(model)))
    assert [node.op_type for node in result.graph.node if node.op_type == "Neg"] == left

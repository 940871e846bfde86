import numpy as np
import pytest

import termir
from termir import TermirError, const, ops
from termir.analysis import count_ops
from termir.eval import Data
from termir.ir import (
    OPERATORS,
    BlockBuilder,
    Function,
    If,
    Module,
    TensorType,
    UnsupportedError,
    function,
    operator,
)
from termir.ops.gradients import Composite
from termir.term import find_all
from termir.testing import Dice, Generator, Options
from termir.testing.generate.statements import FEATURES
from tests.conformance.cases import compare_values
from tests.support.compiled import compiled_by_tvm
from tests.support.gradients import check_gradient, floats_in, with_loss
from tests.support.outside import needs_tvm

X, Y = np.array(0.7), np.array(-1.3)
TWO = "(%x: float64, %y: float64)"

LEFT_OUT = ("grad.", "onnx.", "to_", "hint", "asin", "acos", "atanh", "log", "sqrt", "rsqrt", "pow")
"""Markers, and functions with a domain: outside it even a gradient of zero becomes NaN."""

PROGRAMS = {
    "branch": "if (%x > %y) { let %z = exp(%x); %z * %y } else { %y }",
    "annotated": "let %a: Any = %x * %y; match_cast %b: float64 = %a; %b",
    "closure": "let %f = fn (%a: float64) { sin(%a * %x) }; %f(%f(%y))",
    "returned": "let %k = fn (%a: float64) { fn (%b: float64) { %a * %b } }; %k(%x)(%k(%y)(%x))",
    "chosen": "let %f = if (%x > %y) { fn (%a: float64) { %a * %x } } else { @id }; %f(%y)",
    "recursive": """
        let %f = fn (%n: int32, %a: float64) {
          if (%n == 0) { %a } else { tanh(%f(%n - 1, %a * %x)) + %f(%n - 1, %y) }
        };
        %f(3, %y)""",
    "iterated": "@iterate(@compose(fn (%a: float64) { %a * %x }, fn (%a) { cos(%a) }), 4)(%y)",
    "fold": """
        let %l = @map(fn (%a) { %a * %x }, Cons(%x, Cons(%y, Nil)));
        @foldl(fn (%a, %b) { %a * sin(%b) }, %y, @concat(%l, @rev(%l)))""",
    "functions_in_a_list": """
        let %fs = Cons(fn (%a: float64) { %a * %y }, Cons(fn (%a: float64) { %a + %x }, Nil));
        @foldr(fn (%f, %a) { %f(%a) }, %x, %fs)""",
    "nested_patterns": """
        match ((Cons((%x, 1), Cons((%y, 2), Nil)), Some(%x * %y))) {
          (Cons(_, Cons((%a, _), _)), Some(%b)) => %a * %b,
          _ => %x
        }""",
    "a_cell_of_counts": """
        let %r = ref(1);
        let %f = fn (%a: float64) { ref_write(%r, ref_read(%r) + 1); %a * %a };
        let %z = %f(%f(%x));
        %z * %y * cast(ref_read(%r), dtype="float64")""",
}


def parsed(body, params=TWO, before=""):
    return termir.parse(f"{before}\ndef @main{params} {{ {body} }}")


def adjoint(module, *inputs, **options):
    result = termir.get_pass("gradient", **options)(module)
    termir.check(result)
    return termir.run(result, *inputs, entry="main_adjoint")


@pytest.mark.parametrize("body", PROGRAMS.values(), ids=PROGRAMS)
def test_control_flow_closures_and_data(body):
    assert check_gradient(parsed(body), X, Y)
    assert check_gradient(parsed(body), Y, X)


def test_the_adjoint_reads_back_from_text():
    result = termir.get_pass("gradient")(parsed(PROGRAMS["functions_in_a_list"]))
    again = termir.parse(termir.dumps(result))
    assert termir.run(again, X, Y, entry="main_adjoint")[1] == (Y + Y, X + X)


def test_a_data_type_that_holds_functions_keeps_its_definition():
    before = (
        "type Layer { Scale(fn(float64) -> float64), Both(Layer, Layer) } type Net { N(Layer) }"
    )
    before += """
        def @apply(%l: Layer, %a: float64) -> float64 {
          match (%l) { Scale(%f) => %f(%a), Both(%p, %q) => @apply(%q, @apply(%p, %a)) }
        }"""
    body = (
        "let %s = Scale(fn (%a) { %a * %x }); match (N(Both(%s, %s))) { N(%l) => @apply(%l, %y) }"
    )
    assert check_gradient(parsed(body, before=before), X, Y)


def test_the_gradient_of_a_data_value_has_its_structure():
    module = parsed(
        "match (%t) { Rose(%a, %l) => %a * match (@nth(%l, 1)) { Rose(%b, _) => %b } }",
        "(%t: Tree[float64])",
    )

    def rose(label, *children):
        chain = Data("Nil")
        for child in children[::-1]:
            chain = Data("Cons", (child, chain))
        return Data("Rose", (np.array(float(label)), chain))

    _, (found,) = adjoint(module, rose(2, rose(3, rose(4)), rose(5)))
    assert found == rose(5, rose(0, rose(0)), rose(2))


def test_a_long_recursion_is_undone_in_linear_time():
    loop = "def @f(%n: int32, %a: float64) { if (%n == 0) { %a } else { @f(%n - 1, %a) + %a } }"
    result = termir.get_pass("gradient")(parsed("@f(3000, %x)", before=loop))
    assert termir.run(result, X, Y, entry="main_adjoint", steps=200_000)[1] == (3001, 0)


def test_deep_branches_need_no_python_stack():
    x = termir.var("x", (), "float64")
    body = x * x
    for depth in range(1100):
        body = If(x > -depth, body, x)
    assert adjoint(Module({"main": function([x], body)}), X)[1] == (X + X,)


@pytest.mark.parametrize("features", [("tuples", "dataflow", "symbolic", "match_cast"), FEATURES])
def test_generated_programs_agree_with_finite_differences(features):
    operators = [op for op in OPERATORS.values() if "gradient" in op.facets]
    operators = [op for op in operators if not op.name.startswith(LEFT_OUT)]
    dtypes = ("float64", "float64", "float64", "int32")
    options = Options(features, ["references"], operators, dtypes, size=12, hostile=False)
    generator, dice, telling = Generator(options), Dice(0), 0
    for _ in range(60):
        case = generator.case(dice)
        if any(array.dtype != "float64" for array in floats_in(case.inputs)):
            continue
        try:
            telling += check_gradient(with_loss(case.module), *case.inputs)
        except UnsupportedError as error:
            assert "cannot differentiate" in str(error)
    assert telling > 20


def test_require_grads_and_target_index():
    module = parsed("let %p = %x * %y; (%x, %p * %p)")
    p = X * Y
    assert adjoint(module, X, Y) == ((X, p * p), (1, 0))
    for wanted in ("y", ["y"], module["main"].params[1]):
        assert adjoint(module, X, Y, require_grads=wanted, target_index=1)[1] == (2 * p * X,)
    assert adjoint(module, X, Y, require_grads=["p", "x"], target_index=1)[1] == (2 * p, 2 * p * Y)


def test_a_variable_is_not_confused_with_a_new_one_of_its_name():
    module = parsed("let %lv = %x * %y; sin(%x) + %lv * %lv")
    assert adjoint(module, X, Y, require_grads="lv")[1] == (2 * X * Y,)


def test_a_mean_in_half_precision_may_count_beyond_it():
    module = parsed("mean(%x)", "(%x: Tensor[(131072,), float16])")
    _, (found,) = adjoint(module, np.zeros(131072, "float16"))
    assert (found == 2.0**-17).all()


def test_what_is_not_asked_for_needs_no_derivative():
    module = parsed('%x * call_pure_packed[float64](extern("f"), %y)')
    result = termir.get_pass("gradient", require_grads="x")(module)
    found = termir.run(result, X, Y, entry="main_adjoint", externs={"f": lambda y: -y})
    assert found[1] == (-Y,)
    with pytest.raises(UnsupportedError, match="cannot differentiate call_pure_packed"):
        termir.get_pass("gradient")(module)


def test_no_grad_stops_the_gradient_and_integers_get_zeros():
    module = parsed("%x * grad.no_grad(%x)", "(%x: float64, %n: int32)")
    assert adjoint(module, X, np.int32(3))[1] == (X, 0)


def test_an_adjoint_can_be_differentiated():
    inner = f"def @f{TWO} {{ {PROGRAMS['recursive']} }}"
    first = termir.get_pass("gradient", func_name="f")(parsed("%x", before=inner))
    x, y = first["main"].params
    module = first.updated({"main": function([x, y], first.global_var("f_adjoint")(x, y)[1][0])})
    assert check_gradient(module, X, Y)


@pytest.mark.parametrize(("inner", "repeated"), [("exp(exp(%s))", "exp"), ("@f(@f(%s))", None)])
def test_a_checkpoint_computes_its_inside_again(inner, repeated):
    body = (
        f"let %s = grad.start_checkpoint(%x); let %e = {inner}; sin(grad.end_checkpoint(%e)) * %y"
    )
    module = parsed(body, before="def @f(%a: float64) { exp(%a) }")
    assert check_gradient(module, X, Y)
    result = termir.get_pass("gradient")(module)
    names = [binding.var.name for binding in result["main_adjoint"].body.bindings()]
    assert sum(name.endswith("_cp") for name in names) == 1
    assert not any(name.startswith("grad.") for name in count_ops(result["main_adjoint"]))


def test_the_result_is_simplified():
    result = termir.get_pass("gradient")(parsed("%x * %y + %x"))["main_adjoint"]
    assert count_ops(result) == {"multiply": 1, "add": 2}
    assert not find_all(result.body, Function)


@pytest.mark.parametrize("is_composite", [False, True])
def test_an_operator_of_ones_own(is_composite):
    @operator("test.cube")
    def cube(x: TensorType):
        return x

    try:
        cube.meaning(lambda x: x**3)
        x = termir.var("x", (), "float64")
        module = Module({"main": function([x], cube(x))})
        with pytest.raises(UnsupportedError, match=r'test\.cube: .* no "gradient" facet'):
            adjoint(module, X)
        cube.define("gradient")(lambda grad, result, x: (const([1.0, 2.0], "float64"),))
        with pytest.raises(UnsupportedError, match=r"test\.cube: expected a gradient like"):
            adjoint(module, X)
        slope = Composite(lambda x: x * x * x) if is_composite else lambda g, y, x: (g * x * x * 3,)
        cube.define("gradient")(slope)
        assert check_gradient(module, X)
    finally:
        del OPERATORS["test.cube"]


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("let %r = ref(%x); ref_read(%r)", {}, "cannot differentiate ref: it may store"),
        ("let %r = ref(0f64); ref_write(%r, %x); ref_read(%r)", {}, "differentiate ref_write"),
        ("let %r = ref(fn () { %x }); ref_read(%r)()", {}, "cannot differentiate ref"),
        ("match_cast %b: float64 = @vague(%x); %b", {}, "has the type Any"),
        ("%x", {"func_name": "f"}, "no function 'f'"),
        ("%x", {"target_index": 1}, "target_index is 1"),
        ("%x", {"target_index": "0"}, "is an integer"),
        ("%x > %y", {}, "must be a float scalar"),
        ("%x", {"require_grads": ["z"]}, "has no variable 'z'"),
        ("%x", {"require_grads": [3]}, "expected a variable or its name"),
        ("%x", {"require_grads": ["x", "x"]}, "has x twice"),
        ("let %n = 1; %x", {"require_grads": ["n"]}, "which has no gradient"),
    ],
)
def test_refusals(body, options, message):
    module = parsed(body, before="def @vague(%a: float64) -> Any { %a }")
    with pytest.raises(TermirError, match=message):
        termir.get_pass("gradient", **options)(module)


def test_an_adjoint_is_not_overwritten():
    gradient = termir.get_pass("gradient")
    with pytest.raises(TermirError, match="already has a function @main_adjoint"):
        gradient(gradient(parsed("%x")))


def network():
    image, kernel = termir.var("x", (2, 1, 6, 6)), termir.var("k", (3, 1, 3, 3))
    weight, labels = termir.var("w", (12, 4)), termir.var("labels", (2,), "int64")
    b = BlockBuilder([image, kernel, weight, labels])
    with b.dataflow():
        hidden = ops.nn.max_pool2d(ops.nn.relu(ops.nn.conv2d(image, kernel)), 2, 2)
        scores = ops.nn.log_softmax(ops.reshape(hidden, (2, 12)) @ weight)
        loss = b.output(ops.nn.nll_loss(scores, labels))
    return Module({"main": b.function(loss, global_symbol="main")})


RECURSIVE = """
@I.ir_module
class Module:
    @R.function(private=True)
    def f(n: R.Tensor((), "int64"), a: R.Tensor((3,), "float32")) -> R.Tensor((3,), "float32"):
        if R.equal(n, R.const(0, "int64")):
            out = a
        else:
            out = R.multiply(R.sin(Module.f(R.subtract(n, R.const(1, "int64")), a)), a)
        return out

    @R.function
    def main(x: R.Tensor((3,), "float32")):
        return R.sum(Module.f(R.const(3, "int64"), x))
"""


@needs_tvm
@pytest.mark.parametrize("make", [network, lambda: termir.parse(RECURSIVE, "tvmscript")])
def test_tvm_compiles_the_adjoint(make):
    module, random = termir.get_pass("gradient")(make()), np.random.default_rng(0)
    inputs = [random.uniform(-1, 2, p.ty.shape).astype(p.ty.dtype) for p in module["main"].params]
    termir.check(termir.parse(termir.dumps(module, "tvmscript"), "tvmscript"))
    found = compiled_by_tvm(module)(*inputs, entry="main_adjoint")
    compare_values(found, termir.run(module, *inputs, entry="main_adjoint"))


@needs_tvm
@pytest.mark.parametrize("pool", [ops.nn.max_pool2d, ops.nn.avg_pool2d])
@pytest.mark.parametrize(
    "attrs",
    [{"dilation": (2, 1), "layout": "NHWC"}, {"ceil_mode": True, "count_include_pad": True}],
)
def test_tvm_computes_the_gradients_of_uncommon_pools(pool, attrs):
    x, image = termir.var("x", (2, 6, 7, 6)), np.random.default_rng(0).normal(size=(2, 6, 7, 6))
    pooled = pool(x, pool_size=(3, 2), strides=(2, 3), padding=(1, 0, 2, 1), **attrs)
    module = Module({"main": function([x], ops.sum(ops.sin(pooled)), global_symbol="main")})
    module, image = termir.get_pass("gradient")(module), image.astype("float32")
    _, (found,) = compiled_by_tvm(module)(image, entry="main_adjoint")
    _, (expected,) = termir.run(module, image, entry="main_adjoint")
    np.testing.assert_allclose(found, expected, atol=1e-5)


UNUSED = """
def @first(%a: float64, %b: float64) { if (%b < 9f64) { %a * 2f64 } else { %a } }
def @both(%a: float64) { (%a * 2f64, sqrt(%a)) }
def @head(%t: (float64, float64)) { %t.0 * 2f64 }
def @even(%n: int32, %a: float64, %b: float64, %c: float64) -> float64 {
  if (%n == 0) { %a } else { @odd(%n - 1, %b, %a, %c) }
}
def @odd(%n: int32, %a: float64, %b: float64, %c: float64) -> float64 { @even(%n, %a, %b, %c) }
"""


@pytest.mark.parametrize(
    "body",
    [
        "@first(%x, %s)",
        "@both(%x).0",
        "@head((%x, %s))",
        "@even(1, %x, %x * 2f64, %s)",
        "let %f = @id(fn (%a: float64, %b: float64) { %a * 2f64 }); %f(%x, %s)",
        "if (%x < 1f64) { where(%s > 1f64, %x, %x * 2f64) } else { %x }",
        "if (%x < 1f64) { %x * 2f64 + grad.no_grad(%s) } else { %x }",
        "let %t = if (%x < 1f64) { (%x * 2f64, %s) } else { (%x, %x) }; %t.0",
        "match (Some(%x)) { Some(%a) => @first(%a, %s), None => %x }",
    ],
)
def test_the_infinite_slope_of_what_is_unused_does_no_harm(body):
    module = termir.parse(f"{UNUSED} def @main(%x: float64) {{ let %s = sqrt(%x); {body} }}")
    module = termir.get_pass("gradient")(module)
    assert termir.run(module, np.array(0.0), entry="main_adjoint") == (0, (2,))

"""Every module has a text that reads back as it, in linear size."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from termir import ir, ops
from termir.formats.relay import dumps, parse, show_term
from termir.term import postorder
from termir.testing import modules
from tests.support.relay import round_trip

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
INT = ir.TensorType((), "int32")

EVERYTHING = """\
#[version = "0.0.5"]
// termir text format 2
#[attrs(note="a\\nb", table={deep=[1, -0f, None, True], ty=type(int32), w=expr(1f16)})]
#[global_infos(vdevice=[{target="llvm"}])]

extern type Handle[A]

type $"int32"[A] {
  $"if"(A, impure fn (A) -> Ref[A]),
  $"Handle",
}

def @outside = extern("my.symbol");

def @"low level" = primfunc[fn <n>(Tensor[(n), float32]) -> ()]("T.evaluate(0)", private=True);

private def @main<n, m>(%x: Tensor[(n, m), float32], %any: Any, %p: Prim[int64]) -> Any {
  dataflow {
    let %a = add(%x, %x);
    match_cast<k> %b: Tensor[(k, (n * 2)), ?] = %any;
    output %c = reshape(%a, shape((m * n)));
  }
  let %s: Shape[(floordiv(n, 2), %p)] = shape(floordiv(n, 2), %p);
  block {
    match_cast %d: Tensor[?, float32, vdevice="llvm:0:global", shape_var=%s] = %any;
  }
  block {
  }
  let %e = (prim((n + 1)), prim[float32](1.5f), "text", dtype("int8"));
  let %g = (&@id, &Handle[Any], Handle[Shape[?]], extern[fn ? -> Any]("f"));
  let %h = @id as fn [A](Any) -> A;
  let %i = mixed if (True) {
    seq;
    1
  } else {
    ()
  };
  relax.shape_of(%c)
}

def @id[A](%"a b": A, Primitive=1) -> A {
  %"a b"
}
"""


def test_every_kind_of_node():
    assert round_trip(parse(EVERYTHING)) == EVERYTHING


def module_of(params, body):
    return ir.Module({"f": ir.function(params, body)})


DTYPES = [
    "bool",
    "int8",
    "int32",
    "int64",
    "uint8",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
]


@quick
@given(st.sampled_from(DTYPES), st.sampled_from([(), (), (0, 2), (2, 2), (70,)]), st.data())
def test_constants_keep_their_bits(dtype, shape, data):
    size = ir.dtypes.to_numpy(dtype).itemsize * int(np.prod(shape))
    raw = data.draw(st.binary(min_size=size, max_size=size))
    round_trip(module_of([], ir.Constant(raw, ir.TensorType(shape, dtype))))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_special_floats(dtype):
    limits = np.finfo(dtype)
    values = [-0.0, np.nan, -np.nan, -np.inf, limits.max, limits.min, limits.smallest_subnormal]
    constants = [ir.const(x, dtype) for x in (*values, values)]
    assert '("' not in round_trip(module_of([], ir.Tuple(tuple(constants))))


names = st.text(max_size=4) | st.sampled_from(
    ["0", "_", "a.0", "add", "let", "inff", "Any", "None"]
)


@quick
@given(names, names)
def test_any_name(a, b):
    size, param = ir.SizeVar(a), ir.TypeVar(b)
    data = ir.TypeDef.of(a, {b: (param,)}, (param,))
    x, y = ir.Var(a, ir.TensorType((size,), "int32")), ir.Var(a, INT)
    body = ir.Instantiate(data.constructors[0], (x.ty,))((x + y) * (x + y) + x)
    function = ir.function([x, y], body).replace(attrs=ir.Attrs.of({a: b}))
    round_trip(ir.Module({b: function}, [data]))


def test_a_variable_bound_in_two_places():
    x = ir.Var("x", INT)
    shared = (x + 1) * (x + 2)
    pair = ir.Tuple((ir.function([x], shared), ir.function([x], -shared)))
    assert round_trip(module_of([], pair)).count("multiply") == 1


def test_equal_effects_stay_apart():
    a, b = (ir.Var(name, ir.RefType(INT)) for name in "ab")
    cell = ops.ref(ir.const(0), ty_args=INT)
    body = ir.let([(a, cell), (b, cell)], ir.Tuple((a, b)))
    assert round_trip(module_of([], body)).count("ref(0)") == 2


def test_shared_branches_with_effects_are_written_once():
    c, cell = ir.var("c", (), "bool"), ir.Var("r", ir.RefType(INT))
    body = ir.let([], ops.ref_read(cell))
    for _ in range(8):
        result = ir.Var("v", INT)
        body = ir.let([(result, ir.If(c, body, body))], result)
    assert round_trip(module_of([c, cell], body)).count("ref_read") == 1


def test_relax_operators_that_relay_reads_otherwise():
    x = ir.var("x", (2, 3))
    calls = ops.argmax(x, axis=1), ops.split(x, 1), ops.take(x, ir.const(0), axis=0), ops.ref(x)
    round_trip(module_of([x], ir.let([(ir.Var("v", call.ty), call) for call in calls], x)))


def test_terms_on_their_own():
    x, y = ir.var("x"), ir.var("y")
    binding = ir.VarBinding(y, x + 1.0)
    assert show_term(x + 1.0) == "add(%x, 1f)"
    assert show_term(ir.Tuple((x, ir.var("x")))) == "(%x, %x_1)"
    assert show_term(binding) == "let %y = add(%x, 1f);"
    assert show_term(ir.DataflowBlock((binding,))) == "dataflow {\n  output %y = add(%x, 1f);\n}"
    assert show_term(ir.Clause(ir.TuplePattern((x, ir.WildcardPattern())), x)) == "(%x, _) => %x"
    assert show_term(ir.TensorType((ir.SizeVar("n") + 1, None))) == "Tensor[((n + 1), ?), ?]"


N = 1500  # past the recursion limit


@pytest.mark.parametrize(
    "body",
    [
        "let %x = %x + %x; " * N + "%x",
        "%0 = %x; " + "".join(f"%{n + 1} = %{n} + %{n}; " for n in range(N)) + f"%{N}",
        "%0 = %x; " + "".join(f"%{n + 1} = (%{n}, %{n}); " for n in range(N)) + f"%{N}",
        "negative(" * N + "%x" + ")" * N,
        "if (True) { %x } else { " * N + "%x" + "}" * N,
        "let %y = (" * N + "%x" + "); %y" * N,
        "fn () { " * N + "%x" + "}" * N,
        "Cons(%x, " * N + "Nil" + ")" * N,
        "match (" + "(" * N + "%x" + ",)" * N + ") {" + "(" * N + "%y" + ",)" * N + " => %y }",
    ],
    ids=["lets", "dag", "dag of types", "calls", "ifs", "blocks", "lambdas", "list", "pattern"],
)
@pytest.mark.parametrize("param", ["%x: int32", "%x"], ids=["annotated", "inferred"])
def test_size_is_linear(body, param):
    module = parse(f"def @f({param}) {{ {body} }} def @main() {{ @f(1) }}")
    text = dumps(module)
    assert len(text) < 300 * len(postorder(module["f"]))
    assert dumps(parse(text)) == text


@quick
@given(modules())
def test_generated_programs(module):
    round_trip(module)

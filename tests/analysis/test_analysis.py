import pytest

from termir import analysis, ops
from termir.formats import tvmscript
from termir.formats.relay import parse
from termir.ir import BlockBuilder, Module, SizeVar, function, var
from termir.rewrite import rule, wildcards
from termir.term import TermirError
from tests.support.languages import Add, Mul, X, Y

a, b = wildcards("a b")

BINDINGS = parse("""
def @main(%x: float32, %c: bool, %idle: float32) {
  let %p = exp(%x);
  let %q = exp(%x);
  let %r = if (%c) { let %s = log(%p); %s } else { %q };
  let %t = log(%q) + %r;
  %t
}
""")

CALLS = parse("""
def @main(%n: int32) -> int32 { @even(%n) + @spin(%n) }
def @even(%n: int32) -> int32 { if (%n == 0) { @one() } else { @odd(%n - 1) } }
def @odd(%n: int32) -> int32 { if (%n == 0) { 0 } else { @even(%n - 1) } }
def @spin(%n: int32) -> int32 { @spin(%n) }
def @one() -> int32 { 1 }
def @bump(%r: ref(int32)) { let %old = ref_read(%r); let %new = %old + 1; ref_write(%r, %new) }
""")


def names(variables):
    return [variable.name for variable in variables]


def test_free_and_bound_variables():
    assert analysis.free_vars(BINDINGS) == ()
    assert names(analysis.free_vars(BINDINGS["main"].body)) == ["x", "c"]
    assert names(analysis.bound_vars(BINDINGS)) == ["s", "p", "q", "r", "t", "x", "c", "idle"]


def test_each_variable_has_its_value():
    values = analysis.var_to_value(BINDINGS)
    assert names(values) == ["p", "q", "s", "r", "t"]
    assert next(iter(values.values())) is ops.exp(BINDINGS["main"].params[0])


def test_a_use_belongs_to_the_innermost_binding_or_result():
    found = {
        used.name: [user.var.name if user.is_declaration else "result" for user in users]
        for used, users in analysis.def_use(BINDINGS).items()
    }
    assert found == {
        **{"x": ["p", "q"], "c": ["r"], "idle": [], "p": ["s"], "q": ["r", "t"]},
        **{"s": ["result"], "r": ["t"], "t": ["result"]},
    }


def test_operators_count_once_a_binding():
    assert analysis.count_ops(BINDINGS) == {"exp": 2, "log": 2, "add": 1}
    shared = ops.exp(var("x"))
    assert analysis.count_ops(shared * shared) == {"exp": 1, "multiply": 1}


def test_the_call_graph_and_its_cycles():
    assert analysis.call_graph(CALLS)["even"] == ("one", "odd")
    assert analysis.recursive_groups(CALLS) == [("even", "odd"), ("spin",)]
    assert analysis.reachable(CALLS, "odd") == ["one", "odd", "even"]
    with pytest.raises(TermirError, match="no function 'absent'"):
        analysis.reachable(CALLS, "absent")


def test_a_long_chain_of_calls():
    x = var("x")
    module = Module({"f0": function([x], -x)})
    ty = module.global_var("f0")
    callers = {f"f{n + 1}": function([x], ty.replace(name=f"f{n}")(x)) for n in range(3000)}
    module = module.updated(callers)
    assert analysis.reachable(module, "f3000") == list(module)
    assert analysis.flops(module, "f3000") == (1, ())


def test_purity():
    assert analysis.is_pure(CALLS["main"])
    assert not analysis.is_pure(CALLS["bump"])
    assert not analysis.is_pure(CALLS)
    assert [e.value.op.name for e in analysis.effects(CALLS)] == ["ref_read", "ref_write"]


def test_search_sees_through_bindings():
    found = analysis.find(ops.log(ops.exp(a)), BINDINGS)
    assert [(f.place.function, f.place.var.name) for f in found] == [("main", "s"), ("main", "t")]
    assert found[0].wildcards == {"a": BINDINGS["main"].params[0]}
    assert names(f.place.var for f in analysis.find(ops.exp(a), BINDINGS)) == ["p", "q"]


def test_search_takes_guards_rules_and_any_language():
    term = Mul(Add(X, Y), Add(Y, X))
    assert [f.term for f in analysis.find(Add(a, b), term)] == [Add(X, Y), Add(Y, X)]
    assert [f.term for f in analysis.find(Add(a, b), term, lambda a: a is Y)] == [Add(Y, X)]
    assert [f.term for f in analysis.find(rule("r", Mul(a, b), a), term)] == [term]


def tensors(*shapes):
    return [var("t", shape) for shape in shapes]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (ops.matmul(*tensors((7, 2, 3), (3, 5))), 2 * 7 * 2 * 3 * 5),
        (ops.add(*tensors((2, 1), (3,))), 6),
        (ops.reshape(*tensors((2, 3)), (6,)), 0),
        (ops.nn.conv2d(*tensors((1, 4, 8, 8), (6, 2, 3, 3)), groups=2), 2 * 6**3 * 2 * 9),
        (ops.nn.conv2d_transpose(*tensors((1, 4, 8, 8), (4, 5, 3, 3))), 2 * 4 * 64 * 5 * 9),
        (ops.nn.max_pool2d(*tensors((1, 2, 4, 4)), pool_size=(2, 2), strides=(2, 2)), 32),
        (ops.nn.attention(*tensors((1, 5, 2, 4), (1, 7, 2, 4), (1, 7, 2, 3))), 2 * 70 * (4 + 3)),
        (ops.einsum(tensors((7, 2, 3), (3, 5)), "...ij,jk->...ik"), 2 * 7 * 2 * 3 * 5),
        (ops.sum(*tensors((4, 5))), 20),
    ],
    ids=lambda value: getattr(value, "op", value),
)
def test_the_arithmetic_of_one_call(call, expected):
    assert analysis.flops(call) == (expected, ())


def test_costs_follow_calls_at_the_callers_sizes():
    y, x = var("y", (SizeVar("m"), 4)), var("x", (SizeVar("n"), 4))
    module = Module({"layer": function([y], ops.exp(-y))})
    layer = module.global_var("layer")
    module = module.add("main", function([x], layer(layer(x))))
    assert analysis.flops(module, sizes={"n": 10}) == (4 * 40, ())
    assert analysis.peak_memory(module, sizes={"n": 10}) == (3 * 160, ())
    assert "the size n" in analysis.flops(module).unknown
    with pytest.raises(TermirError, match="no size 'k'; there are: "):
        analysis.flops(module, sizes={"k": 1})


def test_a_choice_costs_its_dearest_branch_and_recursion_is_owned_up_to():
    assert analysis.flops(BINDINGS) == (5, ())
    assert analysis.flops(CALLS).unknown == ("recursive calls of @even", "recursive calls of @spin")


@pytest.mark.parametrize(("result", "tensors_alive"), [("%c", 2), ("%c + %a", 3), ("(%t, %c)", 3)])
def test_a_tensor_lives_until_its_last_use(result, tensors_alive):
    body = f"let %a = exp(%x); let %t = (%a,); let %b = exp(%a); let %c = exp(%b); {result}"
    module = parse(f"def @main(%x: Tensor[(100), float32]) {{ {body} }}")
    assert analysis.peak_memory(module) == (400 * tensors_alive, ())


def test_long_blocks():
    builder = BlockBuilder([value := var("x", (2,))])
    for _ in range(10_000):
        value = builder.emit(-value)
    main = builder.function(value)
    assert analysis.flops(main).amount == 20_000
    assert analysis.peak_memory(main).amount == 16
    assert len(analysis.def_use(main)) == 10_001
    assert len(analysis.find(-(-a), main)) == 9_999  # noqa: B002


def positions(pattern, module):
    return [found.place.span[1:] for found in analysis.find(pattern, module)]


def test_each_occurrence_has_its_line_and_column():
    text = """def @main(%s: float32) {
      let %t = log(%s) + sqrt(%s);
      %0 = sqrt(%s);
      %1 = sqrt(%t);
      (%0, %0, if (%t > 0f) { sqrt(%s) } else { %t })
    }"""
    module = parse(text, "t.rly")
    assert positions(ops.sqrt(a), module) == [(2, 26), (3, 12), (5, 31)]
    assert str(analysis.find(ops.sqrt(a), module)[0].place) == "@main, t (t.rly:2:26)"


def test_positions_belong_to_a_reading_and_not_to_its_terms():
    first, second = parse("sqrt(2f)"), parse("\n sqrt(2f)")
    assert first["main"] is second["main"]
    assert (positions(ops.sqrt(a), first), positions(ops.sqrt(a), second)) == ([(1, 1)], [(2, 2)])
    (found,) = analysis.find(ops.sqrt(a), first.add("main", parse("-sqrt(2f)")["main"]))
    assert found.place.span is None


def test_the_parts_of_an_expansion_are_where_the_call_is():
    module = parse("fn (%x: Tensor[(2), int8]) {\n(argmax(%x),\n argmax(%x)) }")
    assert positions(ops.argmax(a), module) == [(2, 2), (3, 2)]


def test_positions_in_tvmscript():
    text = """@R.function
def main(s: R.Tensor((), "float32")):
    t = R.add(R.sqrt(s), R.sqrt(s))
    u: R.Tensor((), "float32") = R.sqrt(s)
    return (t, u, R.sqrt(s))
"""
    assert positions(ops.sqrt(a), tvmscript.parse(text)) == [(3, 15), (3, 26), (4, 34), (5, 19)]

import numpy as np
import pytest

import termir
from termir.ir import FuncType, UnsupportedError, Var
from termir.term import find_all
from termir.testing import same_value

defunctionalize = termir.get_pass("defunctionalize")

PROGRAMS = {
    "returned": "let %add = fn (%a) { fn (%b) { %a + %b } }; %add(%x)(2)",
    "chosen": "let %f = if (%x > 0) { fn (%y) { %y + 1 } } else { @id }; %f(%x)",
    "in_a_tuple": "let %t = (fn (%y: int32) { %y * %x }, @id[int32]); %t.0(%t.1(3))",
    "in_a_list": "@foldl(fn (%a, %f) { %f(%a) }, %x, Cons(@id, Cons(fn (%y) { %y * 2 }, Nil)))",
    "in_a_cell": """
        let %r = ref(fn (%y: int32) { %y });
        let %old = ref_read(%r);
        ref_write(%r, fn (%y) { %old(%y) + %x });
        ref_read(%r)(1)""",
    "recursive": "let %f = fn (%n) { if (%n == 0) { %x } else { %f(%n - 1) + 1 } }; %f(4)",
    "effectful": """
        let %r = ref(0);
        let %bump = fn (%y: int32) { ref_write(%r, ref_read(%r) + %y); %y };
        let %either = if (%x > 0) { %bump } else { fn (%y: int32) { %y } };
        (%either(2), %bump(3), ref_read(%r))""",
    "constructor": "@length(@map(Some, Cons(%x, Nil)))",
    "polymorphic_local": "let %k = fn [A](%a: A) { fn () { (%a, %x) } }; (%k(1)(), %k(True)())",
    "recursive_at_other_types": """
        let %f = fn [A, B](%a: A, %b: B, %n: int32) -> int32 {
          if (%n == 0) { %x } else { %f(%b, %a, %n - 1) + 1 }
        };
        %f(%x, 1f, 3)""",
    "composed": "@iterate(@compose(fn (%y) { %y + %x }, @id), 3)(1)",
}


def keeps_meaning(module, *args):
    result = defunctionalize(module)
    termir.check(result)
    assert defunctionalize.contract(result)
    assert not defunctionalize.contract(module)
    assert not any(type(v.ty) is FuncType for f in result.values() for v in find_all(f, Var))
    traces = [], []
    before, after = (termir.run(m, *args, trace=t) for m, t in zip((module, result), traces))
    assert same_value(before, after)
    assert len(traces[0]) == len(traces[1])
    assert termir.alpha_equal(termir.parse(termir.dumps(result)), result)


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_function_value_is_left(name):
    keeps_meaning(termir.parse(f"def @main(%x: int32) {{ {PROGRAMS[name]} }}"), 5)


def test_a_polymorphic_field():
    text = """
    type Endo[A] { Endo(fn (A) -> A) }
    def @use[A](%e: Endo[A], %a: A) -> A { match (%e) { Endo(%f) => %f(%a) } }
    def @main(%x: int32) { (@use(Endo(fn (%y) { %y + %x }), 1), @use(Endo(@id), True)) }
    """
    keeps_meaning(termir.parse(text), 5)


@pytest.mark.parametrize("use", ["%h(%x)", "@iterate(%h, 2)(%x)"])
def test_a_lifted_polymorphic_closure_that_another_captures(use):
    text = """def @main(%x: int32) {
      let %pair = fn [A](%a: A) { (%a, %x) };
      let %g = fn (%y: int32) { (%pair(%y), %pair(True)) };
      let %h = fn (%y: int32) { %g(%y).0.0 + %pair(1f).1 };
    """
    keeps_meaning(termir.get_pass("lambda_lift")(termir.parse(text + use + "}")), 5)


def test_sizes_are_captured():
    text = """
    def @main<n>(%x: Tensor[(n), int8]) {
      @hd(@map(fn (%y: Tensor[(n), int8]) { (%x + %y, shape(n * 2)) }, Cons(%x, Nil)))
    }
    """
    keeps_meaning(termir.parse(text), np.int8([1, 2, 3]))


def test_closures_whose_sizes_can_never_agree():
    text = """
    def @main<n>(%x: Tensor[(n), int8]) {
      let %square = fn (%m: Tensor[(n, n), int8]) { 1 };
      let %wide = fn (%m: Tensor[(1, 2), int8]) { 2 };
      %wide(const[Tensor[(1, 2), int8]]([[1, 2]]))
    }
    """
    keeps_meaning(termir.parse(text), np.int8([1, 2, 3]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "def @f[A](%a: A, %n: int32) -> int32 {"
            "  if (%n == 0) { 0 } else { @f((%a, %a), %n - 1) } }"
            "def @main() { @f(1, 3) }",
            "polymorphic recursion: @f",
        ),
        ("def @main(%f: fn (int32) -> int32) { %f(1) }", "entry point @main: its parameter f"),
        ("def @main() { Some(fn () { 1 }) }", "entry point @main: its result"),
        (
            "def @main(%x: int32) { invoke_pure_closure[int32](fn () { %x }, ()) }",
            "in @main: invoke_pure_closure takes a function",
        ),
    ],
)
def test_named_errors(text, message):
    with pytest.raises(UnsupportedError, match=message):
        defunctionalize(termir.parse(text))


def test_the_signature_of_a_low_level_function_is_no_function_value():
    module = termir.parse("""
    def @kernel = primfunc[impure fn (int32, int32) -> ()]("def kernel(a, b): pass");
    def @main(%x: int32) { call_tir[int32](@kernel, (%x,)) }
    """)
    assert defunctionalize.contract(module)
    assert defunctionalize(module) is module


@pytest.mark.parametrize(("depth", "argument"), [(4, "(%a, {})"), (4, "{}"), (30, "{}")])
def test_local_functions_that_each_use_the_last_at_two_types(depth, argument):
    calls = " + ".join(f"%f({argument.format(number)})" for number in ("1", "1f"))
    steps = f"let %g = fn [A](%a: A) {{ {calls} }}; let %f = &%g;" * depth
    first = "let %f = fn [A](%a: A) { let %r = ref(%a); 1 };"
    module = termir.parse(f"def @main(%x: int32) {{ {first} {steps} %f(%x) }}")
    result = termir.get_pass("defunctionalize")(module)
    assert len(result) < 20 * depth
    assert depth > 4 or termir.run(result, 0) == 2**depth

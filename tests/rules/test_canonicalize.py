import pytest
from hypothesis import given, settings

import termir
from termir.testing import modules
from tests.support.passes import rewrites


def main(body):
    return f"def @main(%x: int32, %c: bool) {{ {body} }}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("let %a = %x; let %b = %a; %b", "%x"),
        ("let %t = (%x, 1 + 2); %t.0 * %t.1", "%x * 3"),
        ("if (1 < 2) { %x } else { 0 }", "%x"),
        ("let %a = abs(%x); let %b = abs(%x); (%a, %b)", "let %a = abs(%x); (%a, %a)"),
        ("(fn (%y) { %y * %y })(abs(%x))", "let %y = abs(%x); %y * %y"),
        ("let %f = fn (%y) { %y + %x }; (%f(1), %f(2))", "(1 + %x, 2 + %x)"),
        ("let %id = fn [A](%y: A) { %y }; (%id(%x), %id(%c))", "(%x, %c)"),
        ("let %t = (fn (%y) { %y + 1 }, 2); %t.0(%t.1)", "3"),
        ("let %add = fn (%a) { fn (%b) { %a + %b } }; %add(%x)(1)", "%x + 1"),
        ("let %r = ref(%x); let %v = ref_read(%r); %x", None),
    ],
)
def test_examples(before, after):
    expected = main(after) if after else "impure " + main("%x")
    rewrites("canonicalize", main(before), expected)


def test_a_known_match_is_taken():
    types = "type T { A(int32, T), B }"
    before = "match (A(%x, A(2, B))) { B => 0, A(_, B) => 1, A(%p, A(%q, _)) => %p * %q }"
    rewrites("canonicalize", types + main(before), types + main("%x * 2"))


def test_unused_definitions_go():
    rewrites(
        "canonicalize", main("%x") + "def @f() { @g() } def @g() -> int32 { @f() }", main("%x")
    )


@pytest.mark.parametrize(
    "body",
    [
        "let %a = ref(0); let %b = ref(0); ref_write(%a, 1); ref_read(%b)",
        "let %r = ref(0); let %a = ref_read(%r); ref_write(%r, 1); (%a, ref_read(%r))",
        "let %a = if (%c) { abs(%x) } else { 0 }; (%a, abs(%x))",
        "let %f = fn (%y: int32, Primitive=1) { %y + 1 }; %f(%x)",
    ],
)
def test_what_must_stay(body):
    rewrites("canonicalize", main(body))


def test_an_unused_call_that_writes_stays():
    bump = "def @bump(%r: Ref[int32]) { ref_write(%r, 1); 7 }"
    rewrites("canonicalize", bump + main("let %r = ref(0); let %u = @bump(%r); ref_read(%r)"))


def test_a_loop_in_a_branch_is_not_run():
    loop = "def @loop(%n: int32) -> int32 { @loop(%n + 1) }"
    rewrites("canonicalize", loop + main("if (%c) { @loop(0) } else { %x }"))
    rewrites("canonicalize", loop + main("if (False) { @loop(0) } else { %x }"), main("%x"))


def test_self_application_through_a_data_type_ends():
    text = """
    type Fix { Roll(fn (Fix) -> int32) }
    def @main() {
      %0 = fn (%s: Fix) -> int32 { match (%s) { Roll(%g) => %g(%s) } };
      %0(Roll(%0))
    }
    """
    with pytest.raises(termir.eval.BudgetError):
        termir.run(termir.get_pass("canonicalize")(termir.parse(text)), steps=1000)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(modules())
def test_it_is_idempotent(module):
    canonicalize = termir.get_pass("canonicalize")
    result = canonicalize(module)
    assert canonicalize(result) is result


def test_a_call_that_two_branches_share_is_not_a_single_call():
    step = "let %f = fn (%a: int32) { if (%c) { %g(%a) * 2 } else { %g(%a) + 3 } }; let %g = %f;"
    module = termir.parse(main("let %g = fn (%a: int32) { @id(%a) };" + step * 30 + "%g(%x)"))
    result = termir.get_pass("canonicalize")(module)
    assert len(termir.dumps(result)) <= len(termir.dumps(module))
    assert termir.run(result, 1, False) == 91


@pytest.mark.parametrize("bounds", ["()", "(prim(0),)"])
def test_a_literal_operand_stays_though_a_variable_holds_it(bounds):
    body = f"let %u = {bounds}; (%u, relax.strided_slice(%x, {bounds}, {bounds}, {bounds}))"
    module = termir.parse(f"def @main(%x: Tensor[(3), float32]) {{ {body} }}")
    assert termir.get_pass("canonicalize")(module) is module

"""What Relay text means."""

import base64
import json
import struct

import numpy as np
import pytest

from termir.eval import Data, run
from termir.formats.relay import parse, show_term
from termir.term import ParseError, TermirError, alpha_equal
from tests.support.relay import round_trip


def value(text, *args):
    module = parse(text)
    round_trip(module)
    return plain(run(module, *args))


def plain(result):
    if isinstance(result, Data):
        fields = plain(tuple(result.fields))
        return [fields[0], *fields[1]] if len(fields) == 2 else list(fields)
    return tuple(map(plain, result)) if isinstance(result, tuple) else result.tolist()


def signature(text, name="main"):
    module = parse(text)
    round_trip(module)
    return show_term(module[name].ty)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 - 4 - 1", 2),
        ("1 -1", 0),
        ("---3", -3),
        ("let %x = 2; -%x * 3", -6),
        ("(-7 / 2, mod(-7, 2), floor_mod(-7, 2))", (-3, -1, 1)),
        ("/* a /* nested */ comment */ 1 // and a line", 1),
        ("((1, (2, 3)),).0.1.0", 2),
        ("if (1 > 2) { 1 } else if (1 != 1) { 2 } else { 3 }", 3),
        ("let %x = 1; let %x = %x + 1; %x", 2),
        ("let %f = fn (%n) { if (%n == 0) { 1 } else { %n * %f(%n - 1) } }; %f(5)", 120),
        ("let %id = fn [A](%x: A) { %x }; (%id(1), %id(True))", (1, True)),
        ("let %id = @id; (%id(1), %id(2f))", (1, 2.0)),
        ("(fn (%p) { %p.1 + %p.0 })((1, 2))", 3),
        ("match (Some((1, 2))) { None => 0, Some((_, %b)) => %b }", 2),
        ("let %größe = 1; let %नाम = %größe; %नाम", 1),
        ('\ufeff#[version = "0.0.5"]\r\n\t1 // one\r\n+ 1', 2),
        ("const[Tensor[(2, 2), int8]]([[1, 2], [3, -4]])", [[1, 2], [3, -4]]),
        (
            """def @even(%n) { if (%n == 0) { True } else { @odd(%n - 1) } }
               def @odd(%n) { if (%n == 0) { False } else { @even(%n - 1) } }
               def @main() { @even(10) }""",
            True,
        ),
    ],
)
def test_value(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        *[("1", "int32"), ("1i64", "int64"), ("2147483648", "int64"), ("255u8", "uint8")],
        *[("3f16", "float16"), ("1.5", "float32"), ("-inff", "float32"), ("1e300f64", "float64")],
    ],
)
def test_literal(text, dtype):
    assert signature(text) == f"fn () -> {dtype}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("%0 = ref(0); ref_write(%0, 5); ref_read(%0)", 5),
        ("let %a = ref(0); let %b = ref(0); ref_write(%a, 5); ref_read(%b)", 0),
        ("%0 = ref(1); (ref_read(%0), ref_write(%0, 2), ref_read(%0))", (1, (), 2)),
        (
            "%0 = ref(0); let %f = fn () { ref_write(%0, ref_read(%0) + 1) };"
            "%f(); %f(); ref_read(%0)",
            2,
        ),
        ("let %r = ref(0); if (False) { ref_write(%r, 1) } else { () }; ref_read(%r)", 0),
        ("if (True) { %0 = ref(3); %1 = (%0,); ref_write(%0, 4) } else { () }; ref_read(%1.0)", 4),
        ("if (False) { %0 = 1 + 2; %0 } else { %0 * %0 }", 9),
        ("let %r = ref(1); (let %x = ref_read(%r); ref_write(%r, 7); %x) + ref_read(%r)", 8),
    ],
)
def test_effects_happen_once_and_in_order(text, expected):
    assert value(text) == expected


def test_purity_is_the_least_that_fits():
    text = """
        def @inc(%x: int32) { %x + 1 }
        def @calm(%f) { %f(1) }
        def @wild(%f) { %f(1) }
        def @loop(%n: int32) -> int32 { @loop(%n) }
        def @main() {
          let %r = ref(0);
          (@calm(@inc), @wild(@inc), @wild(fn (%x) { ref_write(%r, %x); %x }))
        }"""
    assert signature(text, "inc") == signature(text, "loop") == "fn (int32) -> int32"
    assert signature(text, "calm") == "fn (fn (int32) -> int32) -> int32"
    assert signature(text, "wild") == "impure fn (impure fn (int32) -> int32) -> int32"


@pytest.mark.parametrize(
    "text",
    [
        "let %c = ref(fn () { 0 }); ref_write(%c, fn () { ref_read(%r) }); ref_read(%c)()",
        "@hd(@tl(Cons(fn () { 0 }, Cons(fn () { ref_read(%r) }, Nil))))()",
        "(if (False) { fn () { 0 } } else { fn () { ref_read(%r) } })()",
        "@compose(fn (%x) { %x + ref_read(%r) }, @id)(0)",
        "match (Box(fn () { ref_read(%r) })) { Box(%f) => %f() }",
        "let %p = (1, fn () { ref_read(%r) }); let %get = fn (%q) { %q.1 }; %get(%p)()",
    ],
)
def test_impure_functions_go_anywhere(text):
    assert (
        value(f"type Box {{ Box(fn () -> int32) }} def @main() {{ let %r = ref(7); {text} }}") == 7
    )


def test_what_nothing_determines_is_general():
    assert signature("fn (%x) { %x }") == "fn (Any) -> Any"
    assert signature("fn (%x) { %x + 1f }") == "fn (Tensor[?, float32]) -> Tensor[?, float32]"


def test_an_unannotated_result_may_be_polymorphic():
    text = "def @main() { (@twin(1), @twin(1f)) } def @twin[A](%x: A) { (%x, %x) }"
    assert signature(text) == "fn () -> ((int32, int32), (float32, float32))"


def test_sizes_are_bound_by_first_use():
    text = """def @f(%x: Tensor[(n), int32]) { concatenate((%x, %x)) }
              def @main(%y: Tensor[(3), int32]) { (fn (%z) { %z })(@f(%y)) }"""
    assert signature(text) == "fn (Tensor[(3), int32]) -> Tensor[(6), int32]"


def test_lone_expression():
    main = parse("free_var %x: int32; free_var %y: int32; %x - %y")["main"]
    assert [param.name for param in main.params] == ["x", "y"]
    assert main.attrs["global_symbol"] == "main"
    assert not parse("private def @main() { 1 }").is_public("main")


XS = "Cons(1, Cons(2, Cons(3, Nil)))"
DOWN = "fn (%n) { if (%n == 0) { None } else { Some((%n - 1, %n)) } }"
TREE = "Rose(1, Cons(Rose(2, Nil), Cons(Rose(3, Nil), Nil)))"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"(@hd({XS}), @tl({XS}), @nth({XS}, 2), @length({XS}), @sum({XS}))", (1, [2, 3], 3, 3, 6)),
        (f"@concat(@rev({XS}), @update({XS}, 1, 9))", [3, 2, 1, 1, 9, 3]),
        (f"@zip({XS}, @map(fn (%x) {{ %x > 2 }}, @tl({XS})))", [(1, False), (2, True)]),
        (f"@filter(fn (%x) {{ %x != 2 }}, {XS})", [1, 3]),
        (
            f"let %f = fn (%a, %b) {{ %a - %b }}; (@foldl(%f, 0, {XS}), @foldr(%f, 9, {XS}))",
            (-6, -7),
        ),
        (f"@foldr1(@flip(fn (%a, %b) {{ %a - %b }}), {XS})", 0),
        (f"@map_accuml(fn (%s, %x) {{ (%s + %x, %s) }}, 0, {XS})", (6, [0, 1, 3])),
        (f"@map_accumr(fn (%s, %x) {{ (%s + %x, %s) }}, 0, {XS})", (6, [5, 3, 0])),
        (f"(@unfoldr({DOWN}, 3), @unfoldl({DOWN}, 3))", ([3, 2, 1], [1, 2, 3])),
        ("@iterate(fn (%x) { %x * 2 }, 5)(1)", 32),
        (f"@size(@tmap(fn (%x) {{ (%x,) }}, {TREE}))", 3),
    ],
)
def test_prelude(text, expected):
    assert value(text) == expected


def test_only_what_is_used_and_undefined_is_linked():
    module = parse("def @rev(%x: int32) { %x } def @main() { @rev(@length(Cons(1, Nil))) }")
    assert list(module) == ["rev", "main", "length"]
    assert [data.name for data in module.types] == ["List"]


def test_meta_table():
    text = "meta[relay.Constant][1] + 1f"
    assert run(parse(text, meta={"relay.Constant": [0, np.float32(2)]})) == 3
    with pytest.raises(ParseError, match=r"1:1: .* has 1 entries"):
        parse(text, meta={"relay.Constant": [0]})
    with pytest.raises(TermirError, match="without a meta table"):
        run(parse(text))


def test_metadata_section():
    array = struct.pack("<24xiBBHqq", 1, 2, 32, 1, 2, 8) + np.float32([1, 2]).tobytes()
    nodes = [{}, {"keys": ["relay.Constant"], "data": [2]}, {"data": [3]}, {"attrs": {"data": "0"}}]
    graph = {"root": 1, "nodes": nodes, "b64ndarrays": [base64.b64encode(array).decode()]}
    assert value(f"meta[relay.Constant][0]\n#[metadata]\n{json.dumps(graph)}") == [1, 2]


def test_base_module():
    base = parse("type T[A] { C(A) } def @f[A](%x: A) { C(%x) }")
    module = parse("match (@f(4)) { C(%x) => %x }", base=base)
    assert run(module) == 4
    assert module["f"] is base["f"]


def test_unknown_operator_with_a_type_is_carried():
    module = parse("fn (%x: int32) { let %y: float32 = acme.warp(%x, mode=1); %y }")
    assert "opaque.acme.warp[float32](%x, mode=1)" in round_trip(module)


X = np.arange(24, dtype="float32").reshape(1, 4, 2, 3)


def test_reshape_of_unknown_sizes():
    text = "fn (%x: Tensor[(?, 4, 2, 3), float32]) { reshape(%x, newshape=[0, -1]) }"
    assert value(text, X) == X.reshape(1, -1).tolist()


def test_spellings_agree():
    texts = "fn (%x: int) { (%x + 1) * (%x + 1) }", "fn (%y: int32) { %0 = add(%y, 1); %0 * %0 }"
    assert alpha_equal(*(parse(text)["main"] for text in texts))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: expected a definition or an expression"),
        ("1 +\n  %y", "2:3: the variable %y is not bound"),
        ("(1, 2", "1:6: expected `,` or `\\)`, found the end"),
        ("1 /* /* */", "1:3: this comment is never closed"),
        ('f("abc)', "1:3: this string is not closed"),
        ("128i8", "1:1: 128i8 is out of range for int8"),
        ("1x", "1:1: `1x` is not a number"),
        ('#[version = "9"] 1', "1:13: expected version 0.0.5"),
        ("fn (%x, %x) { 1 }", "1:9: %x is bound twice"),
        ("@mian()", "1:1: the function @mian is not defined"),
        ("fn (%x: Lisp[int]) { 1 }", "1:9: the type Lisp is not defined"),
        ("fn (%x: List[int, int]) { 1 }", "List takes 1 type arguments"),
        ("fn () -> int32 { ad(1, 2) }", "1:18: .* named ad; did you mean add"),
        ("if (1) { 1 } else { 2 }", "1:1: expected a condition of dtype bool"),
        ("1 + 1f", "1:3: add.*dtypes"),
        ("add(1, 2, 3)", "1:1: add takes at most 2"),
        ("cast(1, type=2)", "1:1: .*no attribute 'type'"),
        ("let %x: int8 = (); 1", "1:5: .*x is declared as"),
        ("\nif (True) { 1 } else { () }", "2:1: one branch gives"),
        ("fn (%x) { %x(%x) }", "1:11: .*contains itself"),
        ("let %f = fn (%x) { %x }; (%f(1), %f(()))", "1:34: argument 1"),
        ("\n match (Some(1)) { None => 0 }", "2:2: .*no clause for Some"),
        ("match (1) { Nil => 0 }", "1:13: the pattern"),
        ("pure fn () { ref(0) }", "declared pure"),
        ("1\n#[metadata]\n{", "2:12: the metadata section is damaged"),
        ("add(1, a=" + "[" * 99, "nests more than"),
    ],
)
def test_error(text, message):
    with pytest.raises(TermirError, match=message) as caught:
        parse(text)
    assert caught.value.span


def test_any_is_an_unknown_size_unless_it_is_quoted():
    module = parse('def @main(%x: Tensor[(Any, Any, $"Any"), int8]) { %x }')
    rows, columns, depth = module["main"].params[0].ty.shape
    assert (rows, columns, depth.name) == (None, None, "Any")
    round_trip(module)


def test_quantifiers_sizes_and_fast_functions():
    module = parse("""def @main(%x: Tensor[(2, 2), float32]) {
      (all(%x > 0f, axis=[1]), any(%x > 1f, axis=[1]), ndarray_size(%x), fast_exp(%x * 0f))
    }""")
    found = [part.tolist() for part in run(module, [[0, 1], [2, 3]])]
    assert found == [[False, True], [False, True], 4, [[1, 1], [1, 1]]]


@pytest.mark.parametrize("argument", ["fn [B](%x: B) -> B { %x }", "@id", "&@id"])
def test_an_argument_stays_polymorphic_if_its_parameter_is(argument):
    both = "def @both(%f: fn [A](A) -> A) { (%f(1), %f(True)) }"
    assert value(f"{both} def @main() {{ @both({argument}) }}") == (1, True)

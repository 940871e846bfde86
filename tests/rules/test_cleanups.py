import pytest

import termir
from termir import TermirError, get_pass
from termir.ir import TensorType
from termir.testing import check_pass
from tests.support.outside import slow
from tests.support.passes import rewrites


def main(body):
    return f"def @main(%x: Tensor[(2), int8]) {{ {body} }}"


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "canonicalize_bindings",
            "dataflow { let %a = abs(%x); let %b = %a; output %c = %b; } %c",
            "dataflow { output %c = abs(%x); } %c",
        ),
        (
            "canonicalize_bindings",
            "match_cast<n> %y: Tensor[(n), int8] = %x; let %s = shape(n + 1); %y",
            "let %s = shape(3); %x",
        ),
        (
            "eliminate_common_subexpr",
            "let %a = abs(%x); let %b = abs(%x); (%a, %b)",
            "let %a = abs(%x); let %b = %a; (%a, %a)",
        ),
        ("dead_code_elimination", "let %a = abs(%x); let %b = abs(%a); %x", "%x"),
        ("dead_code_elimination", "match_cast<n> %y: Tensor[(n), int8] = %x; shape(n)", None),
        ("fold_constant", "let %a = 2i8 * 3i8; %x + %a", "%x + 6i8"),
        ("fold_constant", 'relax.zeros(shape(1000, 1000), dtype="int8")', None),
        ("normalize", "abs(%x + %x)", "let %a = %x + %x; let %b = abs(%a); %b"),
        (
            "to_non_dataflow",
            "dataflow { let %a = abs(%x); output %b = abs(%a); } %b",
            "let %a = abs(%x); let %b = abs(%a); %b",
        ),
        (
            "convert_to_dataflow",
            "let %a = abs(%x); let %b = abs(%a); %b",
            "dataflow { let %a = abs(%x); output %b = abs(%a); } %b",
        ),
        (
            "topological_sort",
            "dataflow { let %a = abs(%x); let %b = %x * %x; let %c = abs(%a); } %x",
            "dataflow { let %a = abs(%x); let %c = abs(%a); let %b = %x * %x; } %x",
        ),
    ],
)
def test_examples(name, before, after):
    rewrites(name, main(before), after and main(after))


def test_update_param_type_infers_the_rest():
    body = "dataflow { let %a = abs(%x); output %b = %a + %a; } %b"
    update = get_pass("update_param_type", ty_func={"x": TensorType((5, 1), "float32")})
    rewrites(update, main(body), f"def @main(%x: Tensor[(5, 1), float32]) {{ {body} }}")


def test_update_param_type_reports_what_no_longer_checks():
    update = get_pass("update_param_type", ty_func={"x": TensorType((2,), "float32")})
    with pytest.raises(TermirError, match="add"):
        update(termir.parse(main("%x + 1i8")))


@slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dead_code_elimination", {"inline_once": True}),
        ("eliminate_common_subexpr", {"call_only": True}),
        ("convert_to_dataflow", {"min_size": 1}),
        ("topological_sort", {"order": "breadth-first"}),
        ("topological_sort", {"direction": "from-outputs"}),
        ("topological_sort", {"order": "breadth-first", "direction": "from-outputs"}),
    ],
)
def test_options_keep_meaning(name, options):
    assert check_pass(name, examples=100, **options).changed


def test_convert_to_dataflow_enters_a_block_that_is_a_value():
    module = termir.parse("def @main(%x: int32) { let %v = { let %t = (%x, %x); %t.1 }; %v }")
    result = termir.get_pass("convert_to_dataflow", min_size=1)(module)
    termir.check(result)
    assert termir.run(result, 3) == 3


def test_a_literal_that_is_an_argument_and_a_part_of_the_next_is_normalized():
    unary = "fn (int8) -> int8"
    header = f"def @main(%x: int8, %g: fn ({unary}, ({unary}, int8)) -> int8)"
    rewrites(
        "normalize",
        header + "{ %0 = fn (%p: int8) { %p - %x * %x }; %g(%0, (%0, %x)) }",
        header
        + """{
          let %f = fn (%p: int8) { let %a = %x * %x; let %b = %p - %a; %b };
          let %y = %g(%f, (%f, %x));
          %y
        }""",
    )

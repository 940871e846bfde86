import numpy as np
import pytest

import termir
from termir.eval import Data, Ref
from termir.testing import Case, Tolerance, compare_by_running, difference, same_value


def f32(*numbers):
    return np.array(numbers, np.float32)


def test_any_nan_stands_for_a_nan():
    assert same_value(f32(np.nan), -f32(np.nan))


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        (f32(1, 0), f32(1, -0.0), "at [1] should be 0.0, but is -0.0"),
        (f32(1), np.array([1.0]), "dtype float32"),
        (f32(1), f32(1, 1), "shape (1,)"),
        ((f32(1), f32(2)), (f32(1), f32(3)), "the result[1] at [0]"),
        ((1, 2), (1, 2, 3), "should be (1, 2)"),
        (Data("Nil"), Data("Cons", (f32(1),)), "should be Nil"),
        (Ref(f32(1)), Ref(f32(2)), "should be 1.0"),
        (f32(1), (f32(1),), "should be [1.]"),
        (1, True, "should be 1"),
    ],
)
def test_differences(a, b, words):
    assert words in difference(a, b)


def test_a_long_list_needs_no_stack():
    lists = [Data("Nil"), Data("Nil")]
    for _ in range(20_000):
        lists = [Data("Cons", (1, tail)) for tail in lists]
    assert same_value(*lists)


def test_tolerance():
    assert same_value(f32(100, np.inf), f32(100.001, 3), Tolerance())
    assert not same_value(f32(100), f32(101), Tolerance())
    assert not same_value(f32(1), f32(np.nan), Tolerance())
    assert not same_value(np.array(10**6), np.array(10**6 + 1), Tolerance())


def program(body, params="%x: Tensor[(4), float32], %y: Tensor[(4), float32]"):
    return termir.parse(f"def @main({params}) {{ {body} }}")


def test_a_dropped_epsilon_is_found_in_either_order():
    safe, unsafe = program("%x / (%x + 1e-8f)"), program("%x / %x")
    assert compare_by_running(safe, unsafe).kind == "value"
    assert compare_by_running(unsafe, safe).kind == "value"


def test_rounding_is_a_difference_only_if_exact():
    a, b = program("(%x + %y) * 3f"), program("%x * 3f + %y * 3f")
    assert compare_by_running(a, b) is None
    assert compare_by_running(a, b, exact=True).kind == "value"


def test_inputs_go_by_name():
    swapped = program("%x - %y", "%y: Tensor[(4), float32], %x: Tensor[(4), float32]")
    assert compare_by_running(program("%x - %y"), swapped, exact=True) is None


def test_other_parameters_are_a_difference():
    assert compare_by_running(program("%x"), program("%x", "%x: float32")).kind == "type"


def test_a_program_that_never_runs_is_not_called_equal():
    failing = program('take(%x, 7, axis=0, mode="fast")')
    with pytest.raises(termir.TermirError, match="ran on no input"):
        compare_by_running(failing, failing)


@pytest.mark.parametrize(
    "term", ["power(%y - 9f, %two)", "0f * (%y * 0f + 3.4028234663852886e38f)"]
)
def test_a_square_or_the_largest_float_excuses_nothing(term):
    a, b = (program(f"let %two = 2f; {f}(%x) + {term}") for f in ("tanh", "sin"))
    assert compare_by_running(a, b).kind == "value"


def test_an_unstable_program_is_not_called_equal_to_any_other():
    noise = program("(%x + 1000f) - 1000.0001f + 0.0001f - %x")
    assert compare_by_running(noise, program("%y + 77f")).kind == "value"
    with pytest.raises(termir.TermirError, match="cannot tell"):
        compare_by_running(
            *(program(f"{f}((%x * %x + 1f) * 1e9f)") for f in ("sin", "cos")), runs=15
        )


def test_an_overflow_on_ordinary_inputs_is_not_called_rounding():
    with pytest.raises(termir.TermirError, match="cannot tell"):
        compare_by_running(program("%x * 1e30f * 1e30f * 1e-30f * 1e-30f"), program("%x"), runs=15)


HUGE = "const[Tensor[(1), float32]]([1e12])"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("(%x / 3f * 3f - %x, %y)", "(%x / 3f * 3f - %x, %y * 1.001f)"),
        (f"concat(({HUGE}, %x))", f"concat(({HUGE}, abs(%x)))"),
        ("(%x, %y * 1e-9f)", "(%x, %y * 2e-9f)"),
        ("minimum(%x, 40000f)", "%x"),
        ("where(equal(%x, 123.25f), %y, %x)", "%x"),
        ("where(greater(%x, 0.1f), %y, %x)", "where(greater_equal(%x, 0.1f), %y, %x)"),
        ("relax.round(%x)", "floor(%x + 0.5f)"),
    ],
)
def test_each_element_is_judged_on_inputs_of_every_size(a, b):
    assert compare_by_running(program(a), program(b)).kind == "value"
    assert compare_by_running(program(b), program(a)).kind == "value"


def test_integers_are_drawn_from_their_whole_range():
    params = "%i: Tensor[(4), int64]"
    narrowed = 'astype(astype(%i, dtype="int32"), dtype="int64")'
    assert compare_by_running(program("%i", params), program(narrowed, params)).kind == "value"


def test_open_sizes_are_drawn_around_the_constants():
    x = termir.var("x", (None,))
    whole, start = (
        termir.ops.sum(part) for part in (x, termir.ops.strided_slice(x, [0], [0], [99]))
    )
    a, b = (termir.Module({"main": termir.function([x], body)}) for body in (whole, start))
    assert compare_by_running(a, b).kind == "value"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("nn.softmax(%x)", "exp(%x) / sum(exp(%x))"),
        ("%x * 0.1f * 10f - %x", "%x - %x"),
        ("1f - tanh(%x) * tanh(%x)", "1f / (cosh(%x) * cosh(%x))"),
        ("floor(%x / 3f * 3f)", "floor(%x)"),
        ("(%x + %y) - %y", "%x"),
        ("%x + 1000.3f + 0.001f", "%x + 1000.301f"),
        ("%x / sqrt(mean(%x * %x) + 1e-6f)", "%x * rsqrt(1e-6f + sum(%x * (%x / 4f)))"),
    ],
)
def test_cancellation_ties_and_overflow_at_the_extremes_are_rounding(a, b):
    assert compare_by_running(program(a), program(b)) is None


def test_inputs_are_shown_under_the_names_in_the_text():
    a, b = termir.var("x"), termir.var("x")
    case = Case(termir.Module({"main": termir.function([a, b], a - b)}), (f32(1), f32(2)))
    assert "%x_1" in repr(case)
    assert case.shown_inputs() == ["x = [1.]", "x_1 = [2.]"]


def test_an_attention_mask_excuses_nothing():
    params = "%x: Tensor[(4), float32], %mask: Tensor[(4), bool]"
    bias = '(1f - astype(%mask, dtype="float32")) * -1e30f'
    a, b = (program(f"nn.softmax({f}(%x) + {bias})", params) for f in ("tanh", "sin"))
    assert compare_by_running(a, b, runs=5).kind == "value"

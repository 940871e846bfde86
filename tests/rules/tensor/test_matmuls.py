import numpy as np
import pytest

import termir
from termir import get_pass, ops
from termir.testing import check_pass, check_rule
from tests.support.compiled import compiled_by_tvm
from tests.support.networks import calls_of
from tests.support.outside import needs_tvm, slow
from tests.support.passes import rewrites

PASSES = ["combine_parallel_matmul", "adjust_matmul_order", "expand_matmul_of_sum"]


def main(body, attrs="", **shapes):
    params = ", ".join(f"%{name}: Tensor[{shape}, float32]" for name, shape in shapes.items())
    return f"def @main({params}{attrs}) {{ {body} }}"


HEADS = {"x": (4, 3), "v": (3, 2), "w": (3, 5), "a": (2,), "b": (5,)}
LOW_RANK = {"x": (1, 8), "a": (8, 2), "b": (2, 8), "w": (8, 8)}


def test_products_biases_and_activations_are_combined():
    rewrites(
        "combine_parallel_matmul",
        main("(nn.relu(add(matmul(%x, %v), %a)), nn.relu(add(matmul(%x, %w), %b)))", **HEADS),
        main(
            """%0 = matmul(%x, concat((%v, %w), axis=1), out_dtype="float32");
            %1 = split(nn.relu(add(%0, concat((%a, %b)))), indices_or_sections=[2], axis=1);
            (%1.0, %1.1)""",
            **HEADS,
        ),
    )


def test_a_product_that_is_used_twice_keeps_its_bias():
    text = main("let %p = matmul(%x, %v); (add(%p, %a), add(matmul(%x, %w), %b), %p)", **HEADS)
    result = get_pass("combine_parallel_matmul")(termir.parse(text))
    assert (len(calls_of(result, ops.matmul)), len(calls_of(result, ops.add))) == (1, 2)


def test_check_can_refuse():
    refusing = get_pass("combine_parallel_matmul", check=lambda x, weights, *_: len(weights) > 2)
    rewrites(refusing, main("(matmul(%x, %v), matmul(%x, %w))", **HEADS))


def test_the_cheaper_order_is_taken_unless_weights_are_together():
    product = "matmul(%x, matmul(%a, %b))"
    cheaper = "matmul(matmul(%x, %a), %b)"
    rewrites("adjust_matmul_order", main(product, **LOW_RANK), main(cheaper, **LOW_RANK))
    lifted = ", num_input=1"
    rewrites(
        "adjust_matmul_order", main(cheaper, lifted, **LOW_RANK), main(product, lifted, **LOW_RANK)
    )


def test_a_shared_product_and_a_batch_next_to_a_vector_stay():
    rewrites("adjust_matmul_order", main("%0 = matmul(%a, %b); (matmul(%x, %0), %0)", **LOW_RANK))
    shapes = {"x": (8,), "a": (3, 8, 2), "b": (2, 8)}
    rewrites("adjust_matmul_order", main("matmul(%x, matmul(%a, %b))", **shapes))


def test_a_long_chain_turns_around_to_start_from_its_vector():
    a, v = termir.var("a", (4, 4)), termir.var("v", (4,))
    left, right = a, a @ v
    for _ in range(500):
        left, right = left @ a, a @ right
    assert get_pass("adjust_matmul_order")(left @ v) is right


def test_expanding_layer_after_layer_adds_one_product_each():
    y = w = termir.var("w", (2, 2))
    for _ in range(40):
        y = w @ (y + ops.exp(w))
    assert len(calls_of({"main": get_pass("expand_matmul_of_sum")(y)}, ops.matmul)) <= 80


@pytest.mark.parametrize(("bound", "changes"), [(2, True), (500, False)])
def test_stated_bounds_decide_symbolic_costs(bound, changes):
    n = termir.ir.SizeVar("n")
    x, a, b = termir.var("x", (n, 16)), termir.var("a", (16, 16)), termir.var("b", (16, 16))
    function = termir.function([x, a, b], x @ (a @ b), tir_var_upper_bound={"n": bound})
    assert (get_pass("adjust_matmul_order")(function) is not function) == changes


def test_a_sum_is_expanded_unless_it_broadcasts_or_is_of_weights():
    update = "matmul(%x, add(%w, matmul(%a, %b)))"
    rewrites(
        "expand_matmul_of_sum",
        main(update, **LOW_RANK),
        main("add(matmul(%x, %w), matmul(%x, matmul(%a, %b)))", **LOW_RANK),
    )
    rewrites("expand_matmul_of_sum", main(update, ", num_input=1", **LOW_RANK))
    rewrites("expand_matmul_of_sum", main("matmul(%x, add(%w, %x))", **LOW_RANK))


@slow
@pytest.mark.parametrize("name", PASSES)
def test_random_programs_keep_their_values(name):
    assert check_pass(name, examples=30).changed
    check_rule(get_pass(name), examples=15)


@needs_tvm
def test_tvm_compiles_the_results():
    body = "(matmul(%x, add(%w, matmul(%a, %b))), matmul(%x, %w))"
    module = result = termir.parse(main(body, **LOW_RANK))
    for name in reversed(PASSES):
        result, before = get_pass(name)(result), result
        assert result is not before
    inputs = [np.random.default_rng(0).random(shape, "float32") for shape in LOW_RANK.values()]
    np.testing.assert_allclose(
        compiled_by_tvm(result)(*inputs), termir.run(module, *inputs), rtol=1e-5
    )


def test_weights_whose_product_overflows_are_not_joined():
    x, adjust = termir.var("x", (2, 2), "float16"), termir.get_pass("adjust_matmul_order")
    large, small = (termir.const([[n, n], [n, n]], "float16") for n in (300, 3))
    assert adjust(x @ large @ small) is x @ (large @ small)
    assert adjust(x @ large @ large) is x @ large @ large


def test_biases_of_parts_that_overlap_are_not_combined():
    body = """%0 = split(matmul(%x, concat((%v, %w))), indices_or_sections=[2, 0]);
        (%0.0 + %a, %0.1 + %b, %0.2 + %c)"""
    shapes = {"x": (1, 4), "v": (3,), "w": (1,), "a": (1,), "b": (0,), "c": (1,)}
    rewrites("combine_parallel_matmul", main(body, **shapes))

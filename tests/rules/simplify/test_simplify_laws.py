"""Every rule against the evaluator, and what the two passes promise as a whole."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

import termir
from termir import const, ops, var
from termir.analysis import count_ops
from termir.ir import Call, Function, Module, SizeVar, dtypes
from termir.passes import load_rules
from termir.term import find_all
from termir.testing import check_pass, check_rule, difference
from termir_rules.simplify import EXACT, INEXACT
from termir_rules.simplify.guards import FLOATS, INTEGERS

simplify, fast_math = termir.get_pass("simplify"), termir.get_pass("fast_math")
DTYPES = ("bool", *INTEGERS, *FLOATS)


def run(term, x, value):
    return termir.run(Module({"main": Function((x,), term)}), value)


def edges(dtype):
    if dtype in FLOATS:
        numbers = [0.0, 1.0, 0.1, 2.5, 255.5, 65519.0, 3e9, 1e19, 1e39, 1e-7, 1e-40, np.inf, np.nan]
        values = np.array([*numbers, *np.negative(numbers)])
    else:  # the last would round differently if it were rounded twice
        numbers = [2**bits + step for bits in (0, 7, 8, 11, 15, 24, 31, 53) for step in (-1, 0, 1)]
        numbers += [2**63 - 1, 2**30 + 2**22 + 1]
        values = np.array([*numbers, *np.negative(numbers), -(2**63)])
    with np.errstate(all="ignore"):
        return values.astype(dtypes.to_numpy(dtype))


def test_the_sets_are_marked():
    assert all(rule.exact for rule in simplify)
    assert not any(rule.exact for rule in INEXACT)
    assert len({rule.name for rule in fast_math}) == len(fast_math)


@pytest.mark.parametrize("rule", [*EXACT, *INEXACT], ids=lambda rule: rule.name)
def test_rule(rule):
    (report,) = check_rule(rule, examples=8)
    assert report.firings


@pytest.mark.parametrize("the_pass", [simplify, fast_math], ids=["simplify", "fast_math"])
def test_pass_keeps_meaning_and_is_idempotent(the_pass):
    def again(module):
        result = the_pass(module)
        assert termir.RuleSet(the_pass)(result) is result  # a new set has no cached results
        return result

    assert check_pass(the_pass, examples=30).changed
    assert check_pass(again, examples=20, exact=the_pass is simplify).changed


def test_the_example_file():
    rules = load_rules(Path(__file__).parents[3] / "examples" / "my_rules.py")
    assert len(check_rule(rules, examples=20)) == 3


@pytest.mark.parametrize("source", DTYPES)
def test_every_chain_of_two_casts(source):
    values = edges(source)
    x = var("x", values.shape, source)
    for via, to in product(DTYPES, DTYPES):
        chain = ops.astype(ops.astype(x, dtype=via), dtype=to)
        assert difference(run(chain, x, values), run(simplify(chain), x, values)) is None, chain


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_operator_with_every_special_constant(dtype):
    values = edges(dtype)
    x = var("x", values.shape, dtype)
    names = "add subtract multiply divide floor_divide mod floor_mod power maximum minimum"
    names += " equal not_equal less logical_and logical_or logical_xor"
    with np.errstate(all="ignore"):
        special = np.array([0.0, -0.0, 1.0, -1.0, 2.0, 1e-8, np.inf, -np.inf]).astype(values.dtype)
    constants = [const(np.full(shape, k)) for k in special for shape in ((), (1,), (2, 1))]
    for name, other in product(names.split(), [x, *constants]):
        for term in (getattr(ops, name)(x, other), getattr(ops, name)(other, x)):
            if (result := simplify(term)) is not term:
                assert difference(run(term, x, values), run(result, x, values)) is None, term


def test_a_symbolic_size_may_be_one():
    x = var("x", (SizeVar("n"),))
    assert simplify(x * const([1.0])) is x
    assert simplify(widened := x * const([1.0, 1.0, 1.0])) is widened


def test_symbolic_sizes():
    n, m = SizeVar("n"), SizeVar("m")
    x = var("x", (n, m, 4))
    assert simplify(ops.reshape(ops.reshape(x, (n * m, 4)), (n, m, 4))) is x
    assert simplify(ops.reshape(ops.flatten(x), (n * m, 4))) is ops.reshape(x, (n * m, 4))
    assert simplify(ops.strided_slice(x, [0, 1], [0, 0], [n, 2**63 - 1])) is x
    assert simplify(ops.split(ops.concat([x, -x]), 2)[1]) is -x
    assert simplify(x * ops.ones((n, 1, 4), dtype="float32")) is x


def test_complex_numbers_are_left_alone():
    term = var("z", (2,), "complex64") * const(1, "complex64")
    assert fast_math(term) is term


def test_pieces_that_overlap_are_not_the_whole():
    pieces = ops.split(var("x", (4,)), [3, 1])
    term = ops.concat(pieces)
    assert simplify(term) is term


def test_a_long_chain_of_appends_stays_narrow():
    term = x = var("x", (1,))
    for _ in range(1000):
        term = ops.concat([term, x])
    result = simplify(term)
    assert result.ty is term.ty
    assert 1000 / 64 <= count_ops(result)["concat"] <= 1000 / 32


def weights(*shape, dtype="float32"):
    return const(np.random.default_rng(shape).uniform(0.5, 1.5, shape), dtype)


def normalized(data, training=False, **attrs):
    parameters = [weights(4, i, dtype=data.ty.dtype).data[:, -1] for i in range(1, 5)]
    return ops.nn.batch_norm(data, *parameters, axis=1, training=training, **attrs)[0]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("flags", [{}, {"scale": False}, {"center": False}])
def test_a_block_folds_into_one_convolution(dtype, flags):
    x = var("x", (None, 2, 5, 5), dtype)
    channel = weights(4, 1, 1, dtype=dtype)
    layer = ops.nn.conv2d(x / 2, weights(4, 1, 3, 3, dtype=dtype), groups=2) + channel
    term = normalized(layer, **flags) * channel - channel
    result = fast_math(term)
    assert count_ops(result) == {"nn.conv2d": 1, "add": 1}
    value = weights(3, 2, 5, 5, dtype=dtype).data
    np.testing.assert_allclose(run(result, x, value), run(term, x, value), rtol=1e-2)


def test_what_is_not_folded_into_weights():
    x = var("x", (1, 4, 4, 4))
    layer = ops.nn.conv2d(x, weights(4, 4, 1, 1))
    for term in (
        layer * weights(4),  # along the width, not the channels
        layer * weights(2, 4, 1, 1),
        normalized(layer, training=True),
        normalized(layer) + layer,
        ops.nn.conv2d(x + weights(4, 1, 1), weights(4, 4, 3, 3), padding=1),
        (x @ weights(4, 1)) @ weights(1, 4),
    ):
        assert fast_math(term) is term


@pytest.mark.parametrize("layout", ["IOHW", "HWOI"])
def test_a_batch_norm_folds_into_a_grouped_transposed_convolution(layout):
    x = var("x", (1, 6, 3, 3))
    kernel = weights(*[{"I": 6, "O": 2, "H": 2, "W": 3}[axis] for axis in layout])
    term = normalized(ops.nn.conv2d_transpose(x, kernel, groups=2, kernel_layout=layout))
    result = fast_math(term)
    assert count_ops(result) == {"nn.conv2d_transpose": 1, "add": 1}
    value = weights(1, 6, 3, 3).data
    np.testing.assert_allclose(run(result, x, value), run(term, x, value), rtol=1e-5)


def test_a_dense_layer_is_one_gemm():
    x, gemm = var("x", (None, 4)), ops.fused.gemm
    value = weights(3, 4).data
    for term in (
        (weights(4) + x @ weights(4, 4)) * weights(1, 4) + weights(4) * 2,
        normalized(gemm(x * 3, weights(4, 4), weights(4), alpha=0.5, trans_b=True)) - 1,
        (x @ ops.permute_dims(x * 2) + 1) * 0.25,
    ):
        result = fast_math(term)
        assert count_ops(result) == {"fused.gemm": 1}
        np.testing.assert_allclose(run(result, x, value), run(term, x, value), 1e-5, 1e-5)


def test_an_addend_that_may_enlarge_the_product_stays_outside():
    product = var("x", (SizeVar("n"), 4)) @ weights(4, 4)
    for addend in (var("c", (SizeVar("m"), 4)), weights(3, 4), weights(1, 1, 4)):
        assert fast_math(product + addend) is product + addend


@pytest.mark.parametrize("name", ["to_mixed_precision", "quantize"])
def test_the_product_in_a_gemm_can_still_be_narrowed(name):
    x = var("x", (3, 4))
    module = fast_math(Module({"main": Function((x,), x @ weights(4, 4) + weights(4))}))
    options = {"calibration": [[weights(3, 4).data]]} if name == "quantize" else {}
    (product,) = [
        call
        for call in find_all(termir.get_pass(name, **options)(module)["main"], Call)
        if call.op is ops.matmul
    ]
    assert product.args[0].ty.dtype == ("int8" if name == "quantize" else "float16")

import numpy as np
import pytest

import termir
from termir import Module, TermirError, get_pass, ops
from termir.testing import Case, check_pass, check_rule
from termir_rules.tensor.inference import decompose_tensor_to_shape
from tests.support.compiled import compiled_by_tvm
from tests.support.networks import assert_close, calls_of
from tests.support.outside import needs_tvm, slow

DECOMPOSE = get_pass("decompose_ops_for_inference")


def normalizing(shape, axis, **attrs):
    x = termir.var("x", shape)
    size = shape[axis] if shape else 2
    params = [x, *[termir.var(name, (size,)) for name in ("gamma", "beta", "mean", "var")]]
    body = ops.nn.batch_norm(*params, axis=axis, **{"training": False, **attrs})
    return Module({"main": termir.function(params, body, global_symbol="main")})


def inputs_of(module):
    numbers = np.random.default_rng(0)
    return tuple(numbers.random(p.ty.shape, "float32") for p in module["main"].params)


@pytest.mark.parametrize("shape", [(3,), (2, 3), (2, 3, 4, 5)])
def test_batch_norm_keeps_its_values(shape):
    modules = [
        normalizing(shape, axis, center=center, scale=scale)
        for axis in range(-1, len(shape))
        for center in (False, True)
        for scale in (False, True)
    ]
    for module in modules:
        result = DECOMPOSE(module)
        assert not calls_of(result, ops.nn.batch_norm)
        assert_close(
            termir.run(result, *inputs_of(module)), termir.run(module, *inputs_of(module)), 1e-6
        )


def test_training_is_taken_as_inference():
    results = [DECOMPOSE(normalizing((2, 3), 1, training=flag)) for flag in (False, True)]
    assert termir.alpha_equal(*results)


def reshaped_by_a_tensor():
    x, shape = termir.var("x", (6,)), termir.var("shape", (2,), "int64")
    module = Module(
        {"main": termir.function([x, shape], ops.reshape(x, ops.tensor_to_shape(shape)))}
    )
    return Case(module, (np.arange(6, dtype="float32"), np.array([3, 2])))


def test_tensor_to_shape_keeps_its_value():
    assert check_pass(DECOMPOSE, programs=[reshaped_by_a_tensor()], examples=0).changed


@slow
def test_so_does_its_rule_alone():
    check_rule(decompose_tensor_to_shape, examples=10, programs=[reshaped_by_a_tensor()])


def test_only_the_named_function_changes():
    module = normalizing((2, 3), 1)
    module = module.updated({"other": normalizing((3,), 0)["main"]})
    result = get_pass("decompose_ops_for_inference", func_name="other")(module)
    assert (result["main"] is module["main"], result["other"] is module["other"]) == (True, False)
    with pytest.raises(TermirError, match="no function 'absent'"):
        get_pass("decompose_ops_for_inference", func_name="absent")(module)


def test_an_unknown_rank_is_refused():
    with pytest.raises(TermirError, match=r"nn\.batch_norm.*rank"):
        DECOMPOSE(normalizing(None, 1))


@needs_tvm
def test_tvm_compiles_the_result():
    module = normalizing((2, 3, 4), 1)
    inputs = inputs_of(module)
    assert_close(compiled_by_tvm(DECOMPOSE(module))(*inputs), termir.run(module, *inputs), 1e-5)


def test_half_precision_is_normalized_in_single():
    x, ones = termir.var("x", (1, 2), "float16"), np.ones(2, "float16")
    norm = termir.ops.nn.batch_norm(x, ones, 0 * ones, 0 * ones, 0 * ones, axis=1, epsilon=1e-8)
    result = termir.get_pass("decompose_ops_for_inference")(termir.function([x], norm[0]))
    assert termir.run(result, [[0, 0.5]]).tolist() == [[0, 5000]]

"""What proofs take for granted of the operators' NumPy meanings."""

import numpy as np
import pytest

from termir import function, once, ops, rule, run, tensor, var, wildcards
from termir.eval import EvalError, evaluate
from termir.ir import TypeCheckError, const, dtypes

REAL = ops.exp, ops.sigmoid, ops.sin, ops.cos, ops.tan, ops.cosh, ops.asin, ops.atan, ops.asinh


def test_a_first_power_changes_nothing():
    every = np.arange(0x3F800000, 0x40000000, dtype="uint32").view("float32")
    assert np.array_equal(ops.power.compute(every, np.ones((), "float32")), every)


@pytest.mark.parametrize("op", REAL, ids=lambda op: op.name)
def test_a_lone_element_rounds_as_one_of_many(op):
    halves = np.arange(0x0400, 0x6000, dtype="uint16").view("float16")
    with np.errstate(all="ignore"):
        lone = [op.compute(np.asarray(half)) for half in halves]
        np.testing.assert_array_equal(lone, op.compute(halves))


@pytest.mark.parametrize("dtype", [d for d in dtypes.ORDINARY if d != "bool"])
def test_every_ordinary_dtype_is_computed(dtype):
    x = const([[1, 2], [0, 1]], dtype)
    assert evaluate(ops.einsum([x, x], subscripts="ij,jk->ik")).tolist() == [[1, 4], [0, 1]]
    assert evaluate(ops.clip(x, 1, 300)).tolist() == [[1, 2], [1, 1]]
    pooled = ops.nn.max_pool1d(ops.expand_dims(x, axis=0), pool_size=2)
    assert evaluate(pooled).tolist() == [[[2], [1]]]


def test_a_diagonal_may_be_far_off():
    assert evaluate(ops.triu(const([[1, 2], [3, 4]]), -(2**63))).tolist() == [[1, 2], [3, 4]]


def test_the_type_of_an_empty_range_is_true():
    x = var("x", ("n",))
    counts = ops.arange(5, x.ty.shape[0])
    assert run(function([x], ops.zeros(counts.ty.shape, dtype="int8")), np.ones(3, "f")).size == 0


def test_an_open_dtype_is_an_ordinary_one():
    x = var("x", (1,), None)
    assert run(function([x], ops.copy(x)), np.float16([2])).tolist() == [2]
    with pytest.raises(EvalError, match="complex64"):
        run(function([x], ops.abs(x)), np.complex64([1j]))


def test_no_number_is_rounded_to_suit_an_open_dtype():
    x, (a,) = var("x", (), None), wildcards("a")
    assert run(function([x], ops.full_like(x, 0.1)), np.float64(1)) == 0.1
    zero = rule("zero", ops.bitwise_xor(tensor(a, ndim=0), a), 0)
    assert once(zero)(ops.bitwise_xor(x, x)) is ops.bitwise_xor(x, x)
    with pytest.raises(TypeCheckError, match="dtype must be given"):
        ops.eye(2, dtype=x.ty.dtype)

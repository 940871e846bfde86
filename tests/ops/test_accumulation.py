"""Whatever accumulates does so in a wide dtype, and rounds once."""

import numpy as np
import pytest

from termir import ops
from termir.eval import evaluate
from termir.ir import const

N = 4096
ROWS = const(np.zeros((N, 2), "int64"))
TOTALS = {
    "sum": lambda x: ops.sum(x, axis=0),
    "cumsum": lambda x: ops.take(ops.cumsum(x, axis=0), N - 1, axis=0),
    "collapse_sum_to": lambda x: ops.collapse_sum_to(x, (2,)),
    "matmul": lambda x: ops.permute_dims(x) @ x,
    "einsum": lambda x: ops.einsum([x, x], subscripts="ij,ij->j"),
    "mean": lambda x: ops.mean(x, axis=0) * N,
    "scatter": lambda x: ops.scatter_elements(ops.zeros((1, 2), x.ty.dtype), ROWS, x, 0, "add"),
    "take_backward": lambda x: ops.grad.take_backward(
        x, ops.zeros((1, 2), x.ty.dtype), const(np.zeros(N, "int64")), axis=0
    ),
    "conv": lambda x: ops.nn.conv1d(*[ops.reshape(x, (2, 1, N))] * 2),
    "avg_pool": lambda x: ops.nn.avg_pool1d(ops.reshape(x, (1, 2, N)), pool_size=N) * N,
    "softmax": lambda x: 1 / ops.nn.softmax(x, axis=0),
    "rms_norm": lambda x: ops.nn.rms_norm(x * 512, ops.ones((N,), x.ty.dtype), axes=0) * N,
}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", TOTALS)
def test_narrow_ones_add_up(name, dtype):
    total = evaluate(TOTALS[name](const(np.ones((N, 2)), dtype)))
    assert total.dtype.name == dtype
    assert (total.astype(float) == N).all()


def test_partial_results_may_exceed_the_dtype():
    def of(*values):
        return const([[value] * 2 for value in values], "float16")

    assert evaluate(ops.sum(of(60000, 60000, -60000), axis=0)).tolist() == [60000] * 2
    assert evaluate(ops.prod(of(1024, 1024, 2**-12), axis=0)).tolist() == [256] * 2
    assert evaluate(ops.std(of(-1000, 1000), axis=0)).tolist() == [1000] * 2


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_an_average_of_integers_is_exact(dtype):
    for top in (np.iinfo(dtype).max, np.iinfo(dtype).min + 2):
        x = const([top, top - 2], dtype)
        image = ops.reshape(x, (1, 1, 2))
        for average in (
            ops.mean(x),
            ops.nn.avg_pool1d(image, 2),
            ops.nn.adaptive_avg_pool1d(image, 1),
        ):
            assert evaluate(average).item() == top - 1
        assert evaluate(ops.variance(x)).item() == 1
    half = np.iinfo(dtype).max // 2
    assert evaluate(ops.std(const([0, 2 * half], dtype))).item() == half


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_an_average_of_integers_truncates(dtype):
    assert evaluate(ops.mean(const(-3, dtype))).item() == -3
    assert evaluate(ops.mean(const([-3, 0], dtype))).item() == -1
    assert evaluate(ops.variance(const(-3, dtype))) == evaluate(ops.std(const(-3, dtype))) == 0
    assert evaluate(ops.mean(ops.zeros((0,), dtype))).item() == 0

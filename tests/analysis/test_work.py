"""`work` sees what makes a call dear, even if its operands and its result are small."""

import pytest

from termir import analysis, ops, var

ONE, SQUARE = var("one", (1, 1, 1, 1)), var("square", (32, 32))
N = 10**5
LONG = var("long", (1, N, 1, 1))
ROW, COLUMN = var("row", (N,), "int64"), var("column", (N, 1), "int64")


@pytest.mark.parametrize(
    ("call", "least"),
    [
        (ops.einsum([SQUARE] * 5, subscripts="ab,cd,ef,gh,ij->"), 32**10),
        (ops.nn.conv2d(ONE, ONE, padding=N, strides=2 * N), 4 * N**2),
        (ops.nn.max_pool2d(ONE, padding=N, strides=2 * N), 4 * N**2),
        (ops.nn.pad(ONE, pad_width=[0, 0, 0, 0, N, -N, N, -N]), N**2),
        (ops.nn.attention(LONG, LONG, LONG), N**2),
        (ops.image.resize2d(var("x", (1, 1, 1, N)), (N, 1)), N**2),
        (ops.index_put(SQUARE, [ROW, COLUMN], 1.0), N**2),
        (ops.ones((N, N), "int8"), N**2),
        (ops.sort(ROW), 16 * N),
    ],
)
def test_hidden_work_is_counted(call, least):
    assert least <= analysis.work(call) <= 16 * least


def test_plain_work():
    assert analysis.work(SQUARE + SQUARE) == 4 * 32**2
    assert analysis.work(ops.nonzero(SQUARE)) is None

"""A call that is written as an earlier one was is the call that it would have been anyway."""

import pytest

from termir import TermirError, const, ops, var


def test_each_call_gets_its_own_operands():
    x, y = var("x", (2, 3)), var("y", (2, 3))
    assert ops.nn.layer_norm(x, x, x, axes=[0, 1]).args == (x, x, x)
    assert ops.nn.layer_norm(y, x, y, axes=[0, 1]).args == (y, x, y)
    assert [(2 - z).args for z in (x, y)] == [(const(2.0), x), (const(2.0), y)]


def test_numbers_are_told_apart_by_type_and_bits():
    x = var("x")
    assert x + 0.0 is not x + -0.0
    assert x + 1 is x + 1.0
    with pytest.raises(TermirError, match="bool"):
        x + True


def test_what_depends_on_an_operand_s_type_is_worked_out_for_each_type():
    assert [(var("x", (), dtype) + 1).args[1].ty.dtype for dtype in ("int8", "float16")] == [
        "int8",
        "float16",
    ]
    assert [ops.reshape(var("x", (n, 2)), (-1,)).ty.shape for n in (2, 3)] == [(4,), (6,)]


def test_a_list_that_is_changed_between_calls_is_read_again():
    x, axes = var("x", (2, 3)), [0, 1]
    first = ops.permute_dims(x, axes=axes)
    axes.reverse()
    assert (first.ty.shape, ops.permute_dims(x, axes=axes).ty.shape) == ((2, 3), (3, 2))

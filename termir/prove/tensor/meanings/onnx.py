"""ONNX's operators that take sizes from tensors, and the carried nodes that have an expansion."""

from __future__ import annotations

from termir import ops
from termir.ir import Expr

from ...symbolic.logic import Int, Ints, at_most, less, multiply, same, vector
from ...symbolic.paths import path
from ...symbolic.vectors import at, each, product, sliced
from ..elements import counted
from ..tensors import Result, Tensor, any_rank, items
from .creation import full
from .reshapes import reshape
from .selection import as_integer, strided_slice


def _sizes(out: Result, x: Tensor) -> Ints:
    (count,) = out.exactly(1, x.shape)
    out.require_dtype(x.dtype, lambda dtype: dtype == "int64")
    return vector(count, lambda position: as_integer(x[position,]))


@any_rank(ops.onnx.shape)
def _(out: Result, x: Tensor, *, start: Int, end: Int | None) -> Tensor:
    first, count = sliced(x.rank, start, end)
    return Tensor((count,), "int64", lambda index: counted("int64", at(x.shape, first + index[0])))


@any_rank(ops.onnx.reshape)
def _(out: Result, x: Tensor, target: Tensor, *, allowzero: bool) -> Tensor:
    shape: list[Int] = []
    for axis, size in enumerate(items(_sizes(out, target))):
        is_copied = not allowzero and path().decide(same(size, 0))
        out.require(at_most(-1, size), not is_copied or less(axis, x.rank))
        shape.append(at(x.shape, axis) if is_copied else size)
    open_axes = [axis for axis, size in enumerate(shape) if path().decide(same(size, -1))]
    for axis in open_axes:
        others = multiply(*shape[:axis], *shape[axis + 1 :])
        out.require(len(open_axes) == 1, less(0, others))
        shape[axis] = product(x.shape) // others
    return reshape(out, x, tuple(shape))


@any_rank(ops.onnx.expand)
def _(out: Result, x: Tensor, target: Tensor) -> Tensor:
    shape = _sizes(out, target)
    out.require(each(lambda size: at_most(0, size), shape))
    return Tensor(out.broadcast(x.shape, shape), x.dtype, x.broadcast)


@any_rank(ops.onnx.full)
def _(out: Result, target: Tensor, value: Tensor) -> Tensor:
    return full(out, _sizes(out, target), value, dtype=None)


@any_rank(ops.onnx.slice)
def _(out: Result, x: Tensor, starts: Tensor, ends: Tensor, *, axes: Ints, steps: Ints) -> Tensor:
    out.require(each(lambda step: less(0, step), steps))
    begin, end = _sizes(out, starts), _sizes(out, ends)
    return strided_slice(out, x, axes, begin, end, steps, assume_inbound=False)


def gemm(
    a: Expr,
    b: Expr,
    c: Expr | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    **_: object,
) -> Expr:
    """ONNX's Gemm, over the reals. The bias is broadcast to the product, and never widens it."""
    left = ops.permute_dims(a, axes=(1, 0) if transA else (0, 1))
    result = left @ ops.permute_dims(b, axes=(1, 0) if transB else (0, 1)) * alpha
    return result if c is None else result + ops.broadcast_to(c, ops.shape_of(result)) * beta


CARRIED = {"Gemm": gemm}
"""By `op_type`."""

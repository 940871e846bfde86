"""ONNX's operators that take sizes from tensors, and the carried nodes that have an expansion."""

from __future__ import annotations

from functools import partial

from termir import ops
from termir.ir import Expr
from termir.ops.onnx.sized import PAD_MODES, PadMode

from ...errors import Unmodelled
from ...symbolic.facts import settled_items
from ...symbolic.logic import (
    Int,
    Ints,
    Vector,
    at_most,
    both,
    every,
    implies,
    less,
    multiply,
    pick,
    same,
    vector,
)
from ...symbolic.paths import path
from ...symbolic.vectors import at, each, length, part, product, sliced
from ..elements import literal
from ..tensors import Result, Tensor, any_rank, items
from .creation import arange, full, listed
from .movement import tile
from .reshapes import reshape
from .selection import as_integer, pad, strided_slice


def _sizes(out: Result, x: Tensor) -> Ints:
    (count,) = out.exactly(1, x.shape)
    out.require_dtype(x.dtype, lambda dtype: dtype == "int64")
    return vector(count, lambda position: as_integer(x[position,]))


@any_rank(ops.onnx.shape)
def _(out: Result, x: Tensor, *, start: Int, end: Int | None) -> Tensor:
    first, count = sliced(x.rank, start, end)
    return listed(part(x.shape, first, first + count))


@any_rank(ops.onnx.sizes, values=tuple[int, ...])
def _(out: Result, values: Ints, *, shape: Ints) -> Tensor:
    return reshape(out, listed(values), shape)


@any_rank(ops.onnx.reshape)
def _(out: Result, x: Tensor, target: Tensor, *, allowzero: bool) -> Tensor:
    sizes = _sizes(out, target)
    if isinstance(sizes, Vector) and path().follows(each(partial(at_most, 0), sizes)):
        return reshape(out, x, sizes if allowzero else _with_copies(out, sizes, x.shape))
    shape: list[Int] = []
    for axis, size in enumerate(items(sizes)):
        is_copied = not allowzero and path().decide(same(size, 0))
        out.require(at_most(-1, size), not is_copied or less(axis, x.rank))
        shape.append(at(x.shape, axis) if is_copied else size)
    open_axes = [axis for axis, size in enumerate(shape) if path().decide(same(size, -1))]
    for axis in open_axes:
        others = multiply(*shape[:axis], *shape[axis + 1 :])
        out.require(len(open_axes) == 1, less(0, others))
        shape[axis] = product(x.shape) // others
    return reshape(out, x, tuple(shape))


def _with_copies(out: Result, sizes: Vector, old: Ints) -> Ints:
    """A 0 stands for the old size of that axis."""
    count = sizes.length
    out.require(every(count, lambda a: implies(same(at(sizes, a), 0), less(a, length(old)))))
    shape = vector(count, lambda a: pick(same(at(sizes, a), 0), at(old, a), at(sizes, a)))
    return settled_items(shape, path().state.facts)


@any_rank(ops.onnx.expand)
def _(out: Result, x: Tensor, target: Tensor) -> Tensor:
    shape = _sizes(out, target)
    out.require(each(lambda size: at_most(0, size), shape))
    return Tensor(out.broadcast(x.shape, shape), x.dtype, x.broadcast)


@any_rank(ops.onnx.full)
def _(out: Result, target: Tensor, value: Tensor) -> Tensor:
    return full(out, _sizes(out, target), value, dtype=None)


@any_rank(ops.onnx.tile)
def _(out: Result, x: Tensor, repeats: Tensor) -> Tensor:
    counts = _sizes(out, repeats)
    out.require(same(length(counts), x.rank))
    return tile(out, x, repeats=counts)


@any_rank(ops.onnx.pad)
def _(
    out: Result, x: Tensor, pads: Tensor, value: Tensor | None = None, *, mode: PadMode
) -> Tensor:
    amounts = _sizes(out, pads)
    out.require(same(length(amounts), 2 * x.rank))
    is_single = value is None or each(partial(same, 1), value.shape)
    if not path().decide(both(is_single, each(partial(at_most, 0), amounts))):
        raise Unmodelled("onnx.pad is modelled only with one value, and where it does not crop")
    fill = literal(0, x.dtype) if value is None else value[vector(value.rank, lambda _: 0)]
    widths = vector(2 * x.rank, lambda k: at(amounts, k // 2 + k % 2 * x.rank))
    return pad(out, x, pad_width=widths, pad_mode=PAD_MODES[mode], pad_value=fill)


@any_rank(ops.onnx.range)
def _(out: Result, *bounds: Tensor) -> Tensor:
    dtype = out.shared_dtype(*bounds)
    out.require_dtype(dtype, ("int16", "int32", "int64").__contains__)
    out.require(*[each(partial(same, 1), bound.shape) for bound in bounds])
    start, limit, step = (as_integer(x[vector(x.rank, lambda _: 0)]) for x in bounds)
    return arange(out, start, limit, step, dtype=dtype)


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

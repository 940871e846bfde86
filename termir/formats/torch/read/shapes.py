"""Readers of the operators that make, move, pick and replace elements."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Literal

from termir import ops
from termir.ir import Expr, Size, TensorType, TupleType, Type, dtypes, sizes
from termir.ops.common import static
from termir.ops.manipulate import permuted, reshaped, swapped
from termir.ops.operands import axes_of, need, rank, shape_in
from termir.ops.unary import as_dtype

from .common import Fields, Operand, filled, reads, shaped, size, table, tensor

_END = 2**63 - 1
_REDUCTIONS = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}


def _spread(ty: Type, x: Expr, *_: object) -> Expr:
    return x if x.ty.shape == ty.shape else ops.broadcast_to(x, shape_in(ty))


def _bounds(start: Size, end: Size) -> tuple[Size, Size]:
    return 0 if start is None else start, _END if end is None else end


@reads("slice.Tensor")
def _slice(ty: Type, x: Expr, dim: int, start: Size, end: Size, step: Size = 1) -> Expr:
    """Where PyTorch knows that the bounds need no clamping, the size stays as simple as its own."""
    if x.ty.shape == ty.shape:
        return x
    (axis,), (start, end) = axes_of(x, dim), _bounds(start, end)
    plain = ops.strided_slice(x, [axis], [start], [end], [step])
    if plain.ty.shape != ty.shape and step == 1:
        length = shape_in(ty)[axis]
        end = size(x, axis) if end == _END else end
        if sizes.at_most(0, start) and sizes.equal(sizes.total((start, length)), end):
            return ops.strided_slice(x, [axis], [start], [end], [1], assume_inbound=True)
    return plain


@reads("split_with_sizes split.Tensor chunk")
def _(ty: TupleType, x: Expr, how: object, dim: int) -> Expr | Fields:
    (axis,) = axes_of(x, dim)
    lengths = [shape_in(piece)[axis] for piece in ty.fields]
    ends = list(accumulate(lengths, partial(sizes.apply, "add")))
    if len(ends) > 1 and all(isinstance(end, int) for end in ends):
        return ops.split(x, list(map(static, ends[:-1])), axis)
    return [_slice(piece, x, axis, *span) for piece, *span in zip(ty.fields, [0, *ends], ends)]


@reads("select.int")
def _select(ty: Type, x: Expr, dim: int, index: Operand) -> Expr:
    return ops.take(x, tensor(index, "int64"), axes_of(x, dim)[0])


@reads("cat")
def _(ty: Type, parts: Sequence[Expr], dim: int) -> Expr:
    """An empty vector may be joined with anything."""
    parts = [as_dtype(x, ty.dtype) for x in parts if x.ty.shape != (0,)] or [filled(ty, 0)]
    return parts[0] if len(parts) == 1 else ops.concat(parts, dim)


@reads("repeat")
def _(ty: Type, x: Expr, times: Sequence[Size]) -> Expr:
    """Only an axis of size 1 may be repeated a symbolic number of times."""
    tiled = ops.tile(x, [n if isinstance(n, int) else 1 for n in times])
    sized = zip(times, shape_in(tiled.ty))
    need(all(isinstance(n, int) or length == 1 for n, length in sized), "it needs numbers")
    return _spread(ty, tiled)


@reads("as_strided")
def _(
    ty: Type, x: Expr, shape: Sequence[Size], strides: Sequence[Operand], offset: Operand
) -> Expr:
    places = tensor(0 if offset is None else offset, "int64")
    for length, stride in zip(shape, strides):
        places = ops.expand_dims(places, -1) + ops.arange(0, length) * tensor(stride, "int64")
    return ops.take(ops.flatten(x), places, 0)


@reads("diagonal")
def _(ty: Type, x: Expr, offset: int, first: int, second: int) -> Expr:
    axes = axes_of(x, (first, second))
    steps = ops.arange(0, shape_in(ty)[-1])
    front = permuted(x, [*axes, *[axis for axis in range(rank(x)) if axis not in axes]])
    taken = ops.index_tensor(front, [steps + max(-offset, 0), steps + max(offset, 0)])
    return permuted(taken, [*range(1, rank(taken)), 0])


def _positions(indices: Sequence[Expr | None]) -> dict[int, Expr]:
    found = {axis: index for axis, index in enumerate(indices) if index is not None}
    need(all(index.ty.dtype in ("int32", "int64") for index in found.values()), "it has a mask")
    return found


@reads("index.Tensor")
def _(ty: Type, x: Expr, indices: Sequence[Expr | None]) -> Expr:
    """The axes of indices that are side by side stay in their place. Otherwise they come first."""
    given = _positions(indices)
    first = min(given)
    if len(given) == 1:
        return ops.take(x, given[first], first)
    others = [axis for axis in range(rank(x)) if axis not in given]
    taken = ops.index_tensor(permuted(x, [*given, *others]), list(given.values()))
    if max(given) - first >= len(given):
        return taken
    new, axes = rank(taken) - len(others), range(rank(taken))
    return permuted(taken, [*axes[new : new + first], *axes[:new], *axes[new + first :]])


@reads("index_put")
def _(ty: Type, x: Expr, indices: Sequence[Expr | None], values: Expr, adds: bool) -> Expr:
    given = _positions(indices)
    need(len(given) == len(indices), "it needs indices for the leading axes")
    need(rank(values) <= rank(ops.index_tensor(x, list(given.values()))), "it needs fewer axes")
    return ops.index_put(x, list(given.values()), values, adds)


def _scatter(how: str, ty: Type, x: Expr, dim: int, index: Expr, source: Operand) -> Expr:
    """The source may be a number, or larger than the indices."""
    part = TensorType(index.ty.shape, ty.dtype)
    if not isinstance(source, Expr):
        source = filled(part, source)
    elif source.ty.shape != part.shape:
        need(rank(source) == rank(index), "it needs a source of the same rank")
        axes = list(range(rank(index)))
        source = ops.strided_slice(source, axes, [0] * len(axes), shape_in(part))
    return ops.scatter_elements(x, index, source, dim, how)


@reads("scatter_reduce.two")
def _(ty: Type, x: Expr, dim: int, index: Expr, source: Expr, how: str, with_self: bool) -> Expr:
    need(with_self and how in _REDUCTIONS, "there is no such reduction")
    return _scatter(_REDUCTIONS[how], ty, x, dim, index, source)


@reads("slice_scatter")
def _put_slice(ty: Type, x: Expr, part: Expr, dim: int, start: Size, end: Size, step: Size) -> Expr:
    return ops.slice_scatter(x, as_dtype(part, ty.dtype), *_bounds(start, end), step, axis=dim)


@reads("select_scatter")
def _(ty: Type, x: Expr, part: Expr, dim: int, index: Size) -> Expr:
    (axis,), start = axes_of(x, dim), static(index)
    return _put_slice(ty, x, ops.expand_dims(part, axis), axis, start, start + 1 or None, 1)


def _pad(
    mode: Literal["constant", "reflect", "replicate"],
    ty: Type,
    x: Expr,
    amounts: Sequence[Size],
    value: float = 0,
) -> Expr:
    """PyTorch lists the last axis first, and crops before it pads."""
    pairs = [list(map(static, amounts[i : i + 2])) for i in range(0, len(amounts), 2)]
    widths = [0] * (2 * rank(x) - len(amounts)) + [width for pair in pairs[::-1] for width in pair]
    need(mode == "constant" or min(widths) >= 0, "it needs margins that are not negative")
    need(isinstance(value, float) or abs(static(value)) <= 2**53, "a float must hold the value")
    return ops.nn.pad(x, pad_width=widths, pad_mode=mode, pad_value=float(value))


@reads("nonzero")
def _(ty: Type, x: Expr) -> Expr:
    need(rank(x), "it needs an axis")
    return swapped(ops.nonzero(x), 0, 1)


@reads("arange.start_step")
def _arange(ty: Type, start: Operand, end: Operand, step: Operand, *_: object) -> Expr:
    is_whole = not any(isinstance(bound, float) for bound in (start, end, step))
    need(is_whole or dtypes.is_float(ty.dtype), "PyTorch rounds the bounds first")
    return ops.arange(start, end, step, dtype=ty.dtype)


table(
    {
        "view reshape _unsafe_view view_as reshape_as unsqueeze squeeze squeeze.dim squeeze.dims "
        "flatten.using_ints unflatten.int": shaped,
        "expand expand_as": _spread,
        "copy": lambda ty, x, source, _: _spread(ty, as_dtype(source, ty.dtype)),
        "permute": lambda ty, x, dims: permuted(x, axes_of(x, dims)),
        "transpose.int": lambda ty, x, a, b: swapped(x, a, b) if rank(x) else x,
        "t": lambda ty, x: permuted(x, range(rank(x))[::-1]),
        "flip": lambda ty, x, dims: reduce(lambda y, dim: ops.flip(y, axis=dim), dims, x),
        "stack": lambda ty, parts, dim: ops.stack([as_dtype(x, ty.dtype) for x in parts], dim),
        "unbind.int": lambda ty, x, dim: [_select(t, x, dim, i) for i, t in enumerate(ty.fields)],
        "tril": lambda ty, x, k: ops.tril(x, k),
        "triu": lambda ty, x, k: ops.triu(x, k),
        "embedding": lambda ty, weight, index, *_: ops.take(weight, index, 0),
        "index_select": lambda ty, x, dim, index: ops.take(
            x, index if rank(index) else reshaped(index, (1,)), dim
        ),
        "gather": lambda ty, x, dim, index, _: ops.gather_elements(x, index, dim),
        "scatter.src scatter.value": partial(_scatter, "update"),
        "scatter_add": partial(_scatter, "add"),
        "constant_pad_nd": partial(_pad, "constant"),
        "reflection_pad1d reflection_pad2d reflection_pad3d": partial(_pad, "reflect"),
        "replication_pad1d replication_pad2d replication_pad3d": partial(_pad, "replicate"),
        "arange": lambda ty, end, *_: _arange(ty, 0, end, 1),
        "arange.start": lambda ty, start, end, *_: _arange(ty, start, end, 1),
        "full full_like fill.Scalar": lambda ty, shape, value, *_: filled(ty, value),
        "scalar_tensor": lambda ty, value, *_: tensor(value, ty.dtype),
        "zeros zeros_like new_zeros empty.memory_format empty_strided": lambda ty, *_: ops.zeros(
            shape_in(ty), dtype=ty.dtype
        ),
        "ones ones_like new_ones": lambda ty, *_: ops.ones(shape_in(ty), dtype=ty.dtype),
    }
)

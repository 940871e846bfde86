"""Operators that pick, place or pad elements."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from termir import ops
from termir.ir import Constant, Expr, ShapeExpr, const
from termir.ops.manipulate import aligned, permuted, reshaped, swapped
from termir.ops.operands import dims, fields

from .table import (
    Ints,
    as_ints,
    cast,
    expands,
    extent,
    literal,
    named_size,
    rank,
    relax,
    same_rank,
    tensor,
    types,
    unchanged_type,
)
from .tensors import reshape

_NO_END = 2**63 - 1

expands("gather")(lambda x, indices, *, axis=0: ops.gather_elements(x, indices, axis=axis))
expands("adv_index")(lambda xs: ops.index_tensor(fields(xs)[0], fields(xs)[1:]))
expands("invert_permutation")(lambda x: cast(ops.argsort(x), tensor(x).dtype))
types("trilu", "matrix_set_diag", "sequence_mask", "strided_set")(unchanged_type)
types("slice_like", "nn.mirror_pad", "nn.dilate")(same_rank)


@expands("strided_slice")
def _strided_slice(
    x: Expr,
    *,
    begin: Ints,
    end: Ints,
    strides: Ints | None = None,
    slice_mode: str = "end",
    axes: Ints | None = None,
) -> Expr:
    """Short lists are filled up. A backward slice ends at 0 by default, as in `StridedSliceRel`."""
    strides = strides or ()
    count = len(axes) if axes else max(len(begin), len(end), len(strides[: tensor(x).ndim]))
    steps = (*strides, *[1] * count)[:count]
    begin = (*begin, *[0 if step > 0 else _NO_END for step in steps[len(begin) :]])
    if slice_mode == "size":
        end = tuple(_NO_END if size < 0 else first + size for first, size in zip(begin, end))
        steps = (1,) * count
    end = (*end, *[_NO_END if step > 0 else 0 for step in steps[len(end) :]])
    return ops.strided_slice(x, axes or tuple(range(count)), begin, end, steps)


@expands("argwhere")
def _argwhere(x: Expr) -> Expr:
    return reshape(cast(ops.permute_dims(ops.nonzero(x)), "int32"), newshape=(0, rank(x)))


@expands("slice_like")
def _slice_like(x: Expr, like: Expr, *, axes: Ints | None = None) -> Expr:
    cut = [range(rank(x))[n] for n in axes] if axes else [*range(min(rank(x), rank(like)))]
    return ops.strided_slice(x, cut, [0] * len(cut), [named_size(like, n) for n in cut])


@expands("strided_set")
def _strided_set(x: Expr, values: Expr, *bounds: Expr) -> Expr:
    starts, ends, steps = (literal(bound).tolist() + [None] * rank(x) for bound in bounds)
    places = [np.arange(extent(x, n))[starts[n] : ends[n] : steps[n]] for n in range(rank(x))]
    values = ops.strided_slice(values, [*range(rank(x))], [0] * rank(x), [*map(len, places)])
    return ops.index_put(x, [const(place) for place in np.ix_(*places)], values)


@expands("take")
def _take(
    x: Expr, indices: Expr, *, axis: int | None = None, batch_dims: int = 0, mode: str = "clip"
) -> Expr:
    if axis is None:
        x, axis, batch_dims = reshape(x, newshape=(-1,)), 0, 0
    if not batch_dims:
        return relax("take", x, indices, axis=axis, mode=mode)
    axis, batch = range(rank(x))[axis], range(rank(indices) + 1)[batch_dims - (batch_dims < 0)]
    places = relax("take", ops.arange(0, named_size(x, axis)), indices, axis=0, mode=mode)
    x = permuted(x, [*range(batch), axis, *range(batch, axis), *range(axis + 1, rank(x))])
    taken = ops.gather_nd(x, ops.expand_dims(places, axis=-1), batch_dims=batch)
    picked, passed = rank(indices), rank(indices) + axis - batch
    order = [*range(batch), *range(picked, passed), *range(batch, picked)]
    return permuted(taken, [*order, *range(passed, rank(taken))])


def _coordinates_last(indices: Expr) -> Expr:
    """Relay has the coordinates on the first axis."""
    if rank(indices) == 1:
        return indices
    return relax("permute_dims", indices, axes=[*range(1, rank(indices)), 0])


@expands("gather_nd")
def _gather_nd(x: Expr, indices: Expr, *, batch_dims: int = 0, index_rank: object = None) -> Expr:
    return ops.gather_nd(x, _coordinates_last(indices), batch_dims=batch_dims)


@expands("scatter_nd")
def _scatter_nd(x: Expr, indices: Expr, updates: Expr, *, mode: str = "update") -> Expr:
    return relax("scatter_nd", x, _coordinates_last(indices), updates, reduction=mode)


@expands("scatter", "scatter_add")
def _scatter(name: str, x: Expr, indices: Expr, updates: Expr, *, axis: int = 0) -> Expr:
    """What `scatter_elements` was before TVM 0.12."""
    reduction = "update" if name == "scatter" else "add"
    return ops.scatter_elements(x, indices, updates, axis=axis, reduction=reduction)


@expands("sparse_to_dense")
def _sparse_to_dense(indices: Expr, values: Expr, default: Expr, *, output_shape: Ints) -> Expr:
    indices = indices if rank(indices) == 2 else reshape(indices, newshape=(-1, 1))
    values = ops.broadcast_to(values, dims(indices)[:1])
    return ops.scatter_nd(ops.full(ShapeExpr(output_shape), default), indices, values)


@expands("unravel_index")
def _unravel_index(indices: Expr, shape: Expr) -> Expr:
    shape = cast(shape, tensor(indices).dtype)
    shape = ops.expand_dims(shape, axis=1) if rank(indices) else shape
    strides = ops.flip(ops.cumprod(ops.flip(shape, axis=0), axis=0, exclusive=True), axis=0)
    return ops.floor_mod(ops.floor_divide(indices, strides), shape)


@expands("trilu")
def _trilu(x: Expr, diagonal: Expr, *, upper: bool = True) -> Expr:
    return relax("triu" if upper else "tril", x, literal(diagonal).item())


@expands("matrix_set_diag")
def _matrix_set_diag(
    x: Expr,
    diagonals: Expr,
    *,
    k1: int = 0,
    k2: int = 0,
    super_diag_right_align: bool = True,
    sub_diag_right_align: bool = False,
) -> Expr:
    """`diagonals` has a row for each from `k2` down to `k1`, in which a short one is aligned."""
    height, width, longest = extent(x, -2), extent(x, -1), extent(diagonals, -1)
    row, column = np.indices((height, width))
    k, places = column - row, np.minimum(row, column)
    if k1 != k2:
        is_right = np.where(k >= 0, super_diag_right_align, sub_diag_right_align)
        length = np.minimum(height + np.minimum(k, 0), width - np.maximum(k, 0))
        places += (k2 - k) * longest + np.where(is_right, longest - length, 0)
        diagonals = reshape(diagonals, newshape=(*[0] * (rank(x) - 2), -1))
    band = ops.take(diagonals, const(places), axis=-1, mode="clip")
    return ops.where(const((k1 <= k) & (k <= k2)), band, x)


@expands("sequence_mask")
def _sequence_mask(x: Expr, lengths: Expr, *, mask_value: float = 0, axis: int = 0) -> Expr:
    steps = aligned(cast(ops.arange(0, named_size(x, axis)), tensor(lengths).dtype), [axis], x)
    return ops.where(steps >= aligned(lengths, [1 - axis], x), const(mask_value, x.ty.dtype), x)


@expands("sliding_window")
def _sliding_window(x: Expr, *, axis: int, window_shape: Ints, strides: Ints) -> Expr:
    for n, (taps, stride) in enumerate(zip(window_shape, strides, strict=True)):
        starts = np.arange(0, extent(x, axis + 2 * n) - taps + 1, stride)
        x = ops.take(x, const(starts[:, None] + np.arange(taps)), axis=axis + 2 * n)
    return permuted(x, [*range(axis), *range(axis, rank(x), 2), *range(axis + 1, rank(x), 2)])


@expands("nn.fifo_buffer")
def _fifo_buffer(x: Expr, buffer: Expr, *, axis: int = 0) -> Expr:
    kept = ops.strided_slice(buffer, [axis], [named_size(x, axis)], [_NO_END])
    return ops.concat([kept, x], axis=axis)


@expands("nn.pad")
def _pad(
    x: Expr,
    value: Expr | None = None,
    *,
    pad_width: Sequence[Ints],
    pad_mode: str = "constant",
    pad_value: float = 0.0,
) -> Expr:
    widths = [width for pair in pad_width for width in as_ints(pair)]
    mode = "replicate" if pad_mode == "edge" else pad_mode
    if isinstance(value, Constant):
        pad_value = float(value.data.item())
    elif value is not None and mode == "constant":
        is_inside = ops.nn.pad(ops.ones_like(x, dtype="bool"), widths)
        return ops.where(is_inside, ops.nn.pad(x, widths), cast(value, tensor(x).dtype))
    return relax("nn.pad", x, pad_width=widths, pad_mode=mode, pad_value=pad_value)


@expands("nn.mirror_pad")
def _mirror_pad(x: Expr, *, pad_width: Sequence[Ints], mode: str = "SYMMETRIC") -> Expr:
    if mode == "REFLECT":
        return _pad(x, pad_width=pad_width, pad_mode="reflect")
    for axis, (before, after) in enumerate(pad_width):
        if before or after:
            places = np.pad(np.arange(extent(x, axis)), (before, after), "symmetric")
            x = ops.take(x, const(places), axis=axis)
    return x


@expands("nn.dilate")
def _dilate(x: Expr, *, strides: Ints = (1, 1), dilation_value: float = 0.0) -> Expr:
    """Along each axis every element is padded, and the padding of the last is cut off."""
    for axis, stride in enumerate(strides):
        if stride != 1:
            *outer, size = dims(x := swapped(x, axis, -1))
            widths = [*[0, 0] * rank(x), 0, stride - 1]
            x = ops.nn.pad(ops.expand_dims(x, axis=-1), widths, pad_value=dilation_value)
            x = ops.strided_slice(reshaped(x, [*outer, size * stride]), [-1], [0], [1 - stride])
            x = swapped(x, axis, -1)
    return x

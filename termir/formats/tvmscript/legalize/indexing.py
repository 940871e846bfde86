"""Indices, bounds and axes. Here they count from the end if negative, and bounds are clamped;
most of TVM's kernels use them as they come.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from termir import ops
from termir.ir import (
    Call,
    Constant,
    Expr,
    PrimValue,
    ShapeExpr,
    Tuple,
    TupleType,
    UnsupportedError,
    as_expr,
    const,
    sizes,
    static_value,
)

from .table import Extent, dtype, rewrite, shape, with_attrs, zeros

_REPEATING_PADS: dict[str, Literal["reflect", "wrap"]] = {"reflect": "reflect", "circular": "wrap"}
_Reduction: TypeAlias = Literal["update", "add", "mul", "min", "max"]
_ENDLESS = 2**62
"""A bound of this magnitude lies beyond every axis, and may overflow in arithmetic."""


def _vector(extents: Sequence[Extent]) -> Expr:
    if all(type(extent) is int for extent in extents):
        return const(np.array(extents, np.int64))
    return ops.shape_to_tensor(ShapeExpr(tuple(extents)))


def _range(size: Extent) -> Expr:
    return ops.arange(as_expr(size))


def _int64(indices: Expr) -> Expr:
    if type(indices) is Constant:
        return const(indices.data.astype(np.int64))
    return indices if dtype(indices) == "int64" else ops.astype(indices, dtype="int64")


def _fields(tensors: Expr) -> Sequence[Expr]:
    if type(tensors) is Tuple:
        return tensors.fields
    return (
        [tensors[i] for i in range(len(tensors.ty.fields))] if type(tensors.ty) is TupleType else []
    )


def _has_shape(x: Expr, extents: Sequence[Extent]) -> bool:
    return len(shape(x)) == len(extents) and all(map(sizes.equal, shape(x), extents))


def _spread(x: Expr, extents: Sequence[Extent]) -> Expr:
    return x if _has_shape(x, extents) else ops.broadcast_to(x, ShapeExpr(tuple(extents)))


def _reshaped(x: Expr, extents: Sequence[Extent]) -> Expr:
    return x if _has_shape(x, extents) else ops.reshape(x, ShapeExpr(tuple(extents)))


def _along(vector: Expr, axis: int, extents: Sequence[Extent]) -> Expr:
    """The tensor whose element at each position is the vector's at the position on this axis."""
    return _spread(_reshaped(vector, (extents[axis], *[1] * len(extents[axis + 1 :]))), extents)


@rewrite(ops.nn.batch_norm, ops.grad.take_backward, ops.one_hot, foreign_only=True)
def positive_axis(call: Call) -> Expr | None:
    axis = call.attrs["axis"]
    tensor = call.args[0] if call.op is ops.nn.batch_norm else call
    return None if axis is None else with_attrs(call, axis=axis % len(shape(tensor)))


# Gathers and scatters


def _is_never_negative(indices: Expr) -> bool:
    match indices:
        case Constant():
            return bool((indices.data >= 0).all())
        case PrimValue(value):
            return sizes.at_most(0, value)
        case Call(ops.floor_mod, (_, operand)) | Call(ops.maximum, (operand, _)):
            return _is_never_negative(operand)
        case Call(ops.reshape | ops.broadcast_to | ops.expand_dims, (operand, *_)):
            return _is_never_negative(operand)
        case Call(ops.stack, (Tuple(fields),)):
            return all(map(_is_never_negative, fields))
        case Call(ops.arange, (start, _, step)):
            return _is_never_negative(start) and _is_never_negative(step)
    return isinstance(indices, Call) and indices.op is ops.shape_to_tensor


def _from_the_front(indices: Expr, extents: Sequence[Extent]) -> Expr:
    """Indices into one axis, or with a last axis of coordinates, none of which is negative."""
    if _is_never_negative(indices):
        return indices
    limits = _vector(extents)
    if type(indices) is Constant and type(limits) is Constant:
        return const((indices.data.astype(np.int64) % limits.data).reshape(indices.data.shape))
    return ops.floor_mod(_int64(indices), _reshaped(limits, ()) if len(extents) == 1 else limits)


@rewrite(ops.take, ops.gather_elements, ops.gather_nd, ops.scatter_nd, foreign_only=True)
def negative_indices(call: Call) -> Expr | None:
    x, indices, *rest = call.args
    if call.attrs.get("mode", "fast") != "fast" or _is_never_negative(indices):
        return None
    if call.op is ops.take and not (type(indices) is Constant and x.ty.static_shape):
        return with_attrs(call, mode="wrap")
    if "axis" in call.attrs:
        extents = [shape(x)[call.attrs["axis"] or 0]]
    elif type(depth := shape(indices)[-1]) is int:
        extents = list(shape(x)[call.attrs.get("batch_dims", 0) :][:depth])
    else:
        return None
    return with_attrs(call, x, _from_the_front(indices, extents), *rest)


@rewrite(ops.take, ops.gather_elements, ops.gather_nd, ops.scatter_nd)
def negative_literal_indices(call: Call) -> Expr | None:
    return negative_indices(call) if type(call.args[1]) in (Constant, PrimValue) else None


@rewrite(ops.gather_nd)
def narrow_coordinates(call: Call) -> Expr:
    return with_attrs(call, call.args[0], _int64(call.args[1]))


@rewrite(ops.index_tensor, foreign_only=True)
def negative_index_tensors(call: Call) -> Expr:
    x, indices = call.args
    wrapped = [_from_the_front(i, [size]) for i, size in zip(_fields(indices), shape(x))]
    return with_attrs(call, x, Tuple(tuple(wrapped)))


@rewrite(ops.index_tensor)
def negative_literal_index_tensors(call: Call) -> Expr | None:
    parts = _fields(call.args[1])
    is_negative = any(type(i) is Constant and not _is_never_negative(i) for i in parts)
    return negative_index_tensors(call) if is_negative else None


@rewrite(ops.grad.take_backward, foreign_only=True)
def take_backward(call: Call) -> Expr:
    """TVM takes a vector of indices, and does not broadcast the gradient."""
    grad, x, indices = call.args
    axis = call.attrs["axis"]
    extents = (math.prod(shape(x)),) if axis is None else shape(x)
    before, (size, *after) = extents[: axis or 0], extents[axis or 0 :]
    count = math.prod(shape(indices))
    grad = _reshaped(_spread(grad, (*before, *shape(indices), *after)), (*before, count, *after))
    indices = _reshaped(indices, (count,))
    return with_attrs(call, grad, x, _from_the_front(indices, [size]))


def _scatter(x: Expr, coordinates: Sequence[Expr], updates: Expr, reduction: _Reduction) -> Expr:
    stacked = ops.stack([_int64(part) for part in coordinates], axis=len(shape(coordinates[0])))
    indices = _from_the_front(stacked, shape(x)[: len(coordinates)])
    return ops.scatter_nd(x, indices, updates, reduction=reduction)


@rewrite(ops.scatter_elements)
def partial_scatter(call: Call) -> Expr | None:
    """TVM takes the indices to be as long as the data on each axis but the first and `axis`."""
    x, indices, updates = call.args
    extents, reduction = shape(indices), call.attrs["reduction"]
    axis = call.attrs["axis"] % len(extents)
    if all(sizes.equal(extents[i], shape(x)[i]) for i in range(1, len(extents)) if i != axis):
        return None
    if reduction == "mean":
        raise UnsupportedError("TVM has no scatter_elements by mean into a part of its operand")
    grids = [_along(_range(size), i, extents) for i, size in enumerate(extents)]
    grids[axis] = indices
    return _scatter(x, grids, _reshaped(updates, extents), reduction)


@rewrite(ops.index_put, foreign_only=True)
def index_put(call: Call) -> Expr:
    """TVM's needs an index for each axis, does not broadcast values, and writes in parallel."""
    x, indices, values = call.args
    taken = shape(ops.index_tensor(x, indices))
    front = taken[: len(taken) - len(shape(x)) + len(_fields(indices))]
    coordinates = [_spread(index, front) for index in _fields(indices)]
    reduction: _Reduction = "add" if call.attrs["accumulate"] else "update"
    return _scatter(x, coordinates, _spread(values, taken), reduction)


@rewrite(ops.index_put)
def broadcasting_index_put(call: Call) -> Expr | None:
    x, indices, values = call.args
    count = sizes.product(shape(ops.index_tensor(x, indices)))
    return None if sizes.equal(count, sizes.product(shape(values))) else index_put(call)


# Slices


class _Cut(NamedTuple):
    axis: int
    begin: Extent
    end: Extent
    stride: Extent


def _cuts(call: Call) -> Iterator[_Cut]:
    ndim, (axes, begin, end, *strides) = len(shape(call.args[0])), map(static_value, call.args[1:])
    steps = strides[0] if strides else [1] * len(axes)
    return map(_Cut, [axis % ndim for axis in axes], begin or (), end or (), steps or ())


def _clamped(bound: Extent, size: Extent, low: int) -> Extent:
    """A bound counted from the front, and kept within `low` and `size + low`."""
    if type(bound) is int and abs(bound) >= _ENDLESS:
        return size + low if bound > 0 else low
    if not sizes.at_most(0, bound):
        wrapped: Extent = sizes.apply("max", bound + size, low)
        is_negative = sizes.apply("lt", bound, 0)
        bound = sizes.apply("if_then_else", is_negative, wrapped, bound)
        if is_negative == 1:
            return wrapped
    clamped: Extent = sizes.apply("min", bound, size + low)
    return clamped


def _is_plain(cut: _Cut, call: Call, trusted: bool) -> bool:
    """TVM clamps `begin` only where all sizes are static, and takes no end before it."""
    (axis, begin, end, stride), static = cut, call.args[0].ty.static_shape
    if call.attrs["assume_inbound"]:
        return not any(type(part) is int and part < 0 for part in (begin, end, stride))
    if static and type(begin) is int and type(end) is int and type(stride) is int:
        first, last, _ = slice(begin, end, stride).indices(static[axis])
        return (last - first) * stride >= 0
    if trusted:
        return not any(type(part) is int and part < 0 for part in (begin, stride))
    ordered = begin == 0 or (sizes.at_most(0, begin) and sizes.at_most(begin, end))
    return ordered and sizes.at_most(0, stride)


def _forward(cut: _Cut, size: Extent) -> _Cut:
    """The cut with ordered bounds within the axis, which is to be flipped if it went backward."""
    if sizes.at_most(0, cut.stride):
        begin, end, stride = _clamped(cut.begin, size, 0), _clamped(cut.end, size, 0), cut.stride
    elif type(cut.stride) is int:
        begin, end = (size - 1 - _clamped(bound, size, -1) for bound in (cut.begin, cut.end))
        stride = -cut.stride
    else:
        raise UnsupportedError("TVM has no strided_slice by a stride of unknown sign")
    end = end if begin == 0 or end is size else sizes.apply("max", begin, end)
    return _Cut(cut.axis, begin, end, stride)


def _strided_slice(call: Call, trusted: bool) -> Expr | None:
    """Unless `trusted`, symbolic bounds may have any values."""
    x, cuts = call.args[0], list(_cuts(call))
    axes = tuple(cut.axis for cut in cuts)
    if len(axes) != len(static_value(call.args[1])) or any(None in cut for cut in cuts):
        return None  # TVM refuses bounds that are not written out
    if all(_is_plain(cut, call, trusted) for cut in cuts):
        if trusted and x.ty.static_shape:
            return None
        return with_attrs(call, x, as_expr(axes), *call.args[2:]) if axes else x
    forward = [_forward(cut, shape(x)[cut.axis]) for cut in cuts]
    for cut in cuts:
        x = x if sizes.at_most(0, cut.stride) else ops.flip(x, axis=cut.axis)
    return with_attrs(call, x, *map(as_expr, zip(*forward)), assume_inbound=True)


rewrite(ops.strided_slice, foreign_only=True)(partial(_strided_slice, trusted=False))
rewrite(ops.strided_slice)(partial(_strided_slice, trusted=True))


@rewrite(ops.dynamic_strided_slice, foreign_only=True)
def dynamic_strided_slice(call: Call) -> Expr | None:
    """TVM starts at `begin` as it is, and takes no end before it."""
    x = call.args[0]
    begin, end, strides = map(_int64, call.args[1:])
    if type(begin) is Call and begin.op is ops.maximum and _is_never_negative(begin):
        return None
    size, zero = _vector(shape(x)), const(0, "int64")
    low = ops.minimum(zero, ops.sign(strides))
    first, last = (
        ops.minimum(ops.maximum(ops.where(bound < zero, bound + size, bound), low), size + low)
        for bound in (begin, end)
    )
    begin, is_empty = ops.maximum(zero, first), (last - first) * ops.sign(strides) <= zero
    return with_attrs(call, x, begin, ops.where(is_empty, begin, end), strides)


@rewrite(ops.dynamic_strided_slice)
def literal_strided_slice(call: Call) -> Expr | None:
    is_negative = type(call.args[1]) is Constant and not _is_never_negative(call.args[1])
    return dynamic_strided_slice(call) if is_negative else None


@rewrite(ops.slice_scatter)
def slice_scatter(call: Call) -> Expr | None:
    x, source = call.args[:2]
    axis: int = call.attrs["axis"] % len(shape(x))
    size, (start, end, step) = shape(x)[axis], map(static_value, call.args[2:])
    if all(type(n) is int for n in (*shape(x), start, end, step)) and 0 <= start < end and step > 0:
        return None
    positions = ops.strided_slice(_range(size), *map(as_expr, zip((0, start, end, step))))
    indices = _along(positions, axis, shape(source))
    return ops.scatter_elements(x, indices, source, axis=axis)


def _split(call: Call, trusted: bool) -> Expr | None:
    """TVM's indices must increase, and are not clamped."""
    x, cuts, axis = call.args[0], call.attrs["indices_or_sections"], call.attrs["axis"]
    size = shape(x)[axis]
    if type(call.ty) is not TupleType:
        return x
    if type(cuts) is int:
        return Tuple((x,) * cuts) if size == 0 else None
    marks = [0, *[max(cut, 0) for cut in cuts]]
    fits = sizes.at_most(marks[-1], size) or (type(size) is not int and trusted)
    if trusted and list(cuts) != sorted(cuts):
        return None  # TVM refuses it, as it did the text
    if fits and all(a < b for a, b in pairwise(marks)):
        return None
    bounds = pairwise([*marks, size])
    return Tuple(tuple(ops.strided_slice(x, [axis], [a], [b]) for a, b in bounds))


rewrite(ops.split, foreign_only=True)(partial(_split, trusted=False))
rewrite(ops.split)(partial(_split, trusted=True))


@rewrite(ops.reshape, ops.arange, foreign_only=True)
def no_elements(call: Call) -> Expr | None:
    """To TVM a size of 0 in a reshape is the operand's, and an empty range has a negative size."""
    return zeros(call) if 0 in shape(call) else None


@rewrite(ops.arange, foreign_only=True)
def falling_range(call: Call) -> Expr | None:
    """TVM miscounts it."""
    start, _, step = map(static_value, call.args)
    if type(step) is not int or step > 0 or isinstance(start, float):
        return None
    rising = start + (shape(call)[0] - 1) * step, start + 1, -step
    return ops.flip(with_attrs(call, *map(as_expr, rising)), axis=0)


@rewrite(ops.nn.pad)
def pad_beyond_the_axis(call: Call) -> Expr | None:
    """TVM reflects or wraps around only once."""
    x, widths = call.args[0], call.attrs["pad_width"]
    mode = _REPEATING_PADS.get(call.attrs["pad_mode"])
    if mode is None:
        return None
    for axis, size in enumerate(shape(x)):
        before, after = widths[2 * axis : 2 * axis + 2]
        if type(size) is int and size > 0 and max(before, after) >= size + (mode == "wrap"):
            places = np.pad(np.arange(size), (max(before, 0), max(after, 0)), mode)
            kept = places[max(-before, 0) : len(places) + min(after, 0)]
            others = [0 if i // 2 == axis else width for i, width in enumerate(widths)]
            return with_attrs(call, ops.take(x, const(kept), axis=axis), pad_width=others)
    return None


@rewrite(ops.median)
def median_over_several_axes(call: Call) -> Expr | None:
    """TVM takes the first axis listed, and keeps one axis of a tensor that it has flattened."""
    (x,), listed = call.args, call.attrs["axis"]
    if type(call.ty) is TupleType or (listed is None and not call.attrs["keepdims"]):
        return None
    extents = shape(x)
    gone = sorted(range(len(extents)) if listed is None else [a % len(extents) for a in listed])
    kept = [axis for axis in range(len(extents)) if axis not in gone]
    rows = [math.prod([extents[axis] for axis in axes]) for axes in (kept, gone)]
    matrix = _reshaped(ops.permute_dims(x, axes=kept + gone) if gone else x, rows)
    return _reshaped(ops.median(matrix, axis=[1])[0], shape(call))


@rewrite(ops.unique)
def unique_of_a_matrix(call: Call) -> Expr | None:
    """TVM gives the inverse indices the operand's shape, though their type is a vector."""
    x, _, _, wants_inverse, _, *axis = call.args
    flattens = static_value(wants_inverse) and not axis and len(shape(x)) != 1
    return with_attrs(call, ops.flatten(x), *call.args[1:]) if flattens else None


@rewrite(ops.topk, foreign_only=True)
def top_all(call: Call) -> Expr | None:
    size = shape(call.args[0])[call.attrs["axis"]]
    return with_attrs(call, k=size) if call.attrs["k"] < 1 and type(size) is int else None


@rewrite(ops.reshape, ops.broadcast_to, ops.collapse_sum_to, foreign_only=True)
def literal_shape(call: Call) -> Expr:
    """TVM does not look at the type of a variable that holds the shape."""
    return with_attrs(call, call.args[0], ShapeExpr(shape(call)))

"""Operators that read part of a tensor: slices and gathers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from termir.ir import (
    AxisLabels,
    Call,
    Expr,
    OpKind,
    PrimType,
    Size,
    Static,
    Tensors,
    TensorType,
    Type,
    TypeCheckError,
    as_expr,
    const,
    dtypes,
    operator,
    sizes,
    static_value,
)
from termir.ir import domains as dom
from termir.ir.interpretations import Relaid, Relayout
from termir.ir.signature import Argument

from .arrays import element_index
from .common import (
    Array,
    Axes,
    along_axis,
    bound_in,
    broadcast_shape,
    ceil_divide,
    check_axis,
    derived_type,
    indices_of,
    position_in,
    positive_axes,
    positive_axis,
    rank_only,
    require,
    require_integer,
    require_rank,
    same_shape,
    unknown,
    with_size,
)
from .operands import shape_in
from .placement import labels_except, moved_axis, order_of, remade, reordering, stored_at

_INT64_MAX = 2**63 - 1
STEP = dom.one_of(1) | dom.Ints(1) | dom.Ints(high=-1)


def _position(index: Size, size: Size, low: int | None) -> Size:
    """An index counted from the front and, unless `low` is None, kept in `low..size + low`."""
    apply = sizes.apply
    if type(index) is int and abs(index) >= _INT64_MAX and low is not None:
        return apply("add", size, low) if index > 0 else low
    ahead = sizes.at_most(0, index)
    if not ahead:
        wrapped = apply("add", index, size)
        index = (
            wrapped
            if type(index) is int
            else apply("if_then_else", apply("lt", index, 0), wrapped, index)
        )
    if low is None:
        return index
    return apply("min", index if ahead else apply("max", index, low), apply("add", size, low))


def slice_length(size: Size, begin: Size, end: Size, stride: Size, inbound: bool = False) -> Size:
    require(stride != 0, "a stride must not be zero")
    if type(stride) is not int:
        forward = inbound and sizes.at_most(0, begin) and sizes.at_most(begin, end)
        return ceil_divide(sizes.apply("sub", end, begin), stride) if forward else None
    if not inbound and stride > 0 and sizes.at_most(0, begin) and sizes.at_most(end, -1):
        return ceil_divide(
            sizes.clamped(sizes.apply("sub", sizes.total((size, end)), begin)), stride
        )
    low = None if inbound else -(stride < 0)
    first, last = (_position(i, size, low) for i in (begin, end)[:: 1 if stride > 0 else -1])
    span = sizes.apply("sub", last, first)
    ordered = stride > 0 and sizes.at_most(0, begin) and sizes.at_most(begin, end)
    if type(span) is int or not (inbound or ordered or first == 0):
        span = sizes.apply("max", span, 0)
    return ceil_divide(span, abs(stride))


@operator("strided_slice", kind=OpKind.INJECTIVE, precision="follows")
def strided_slice(
    x: TensorType,
    axes: Static,
    begin: Static,
    end: Static,
    strides: Expr | None = None,
    *,
    assume_inbound: bool = False,
) -> Type:
    """Python's `begin:end:stride` along each of `axes`.

    `assume_inbound` promises that no bound needs clamping, which keeps symbolic sizes simple.
    """
    require(type(axes) is tuple, "the axes must be a tuple of integers")
    steps = (1,) * len(axes) if strides is None else static_value(strides)
    bounds = [(None,) * len(axes) if part is None else part for part in (begin, end, steps)]
    require({len(part) for part in bounds} == {len(axes)}, "expected one bound for each axis")
    if x.shape is None:
        return TensorType(None, x.dtype)
    shape = list(x.shape)
    for axis, first, last, step in zip(positive_axes(axes, len(shape)), *bounds):
        shape[axis] = slice_length(shape[axis], first, last, step, assume_inbound)
    return derived_type(tuple(shape), x.dtype, x)


def _bounds(x: TensorType, axes: Sequence[int]) -> dom.Domain:
    return dom.Each([bound_in(shape_in(x)[axis]) for axis in axes])


strided_slice.def_domains(
    axes=lambda x: dom.AxisLists(x.ndim),
    begin=lambda x, axes: dom.Each([dom.Ints(0, 1)] * len(axes)) | _bounds(x, axes),
    end=_bounds,
    strides=lambda axes: dom.Each([STEP] * len(axes)),
)


@strided_slice.meaning
def _(
    x: Array, axes: Axes, begin: Axes, end: Axes, strides: Axes = (), *, assume_inbound: bool
) -> Array:
    slices = [slice(None)] * x.ndim
    steps = strides or (1,) * len(axes)
    for axis, first, last, step in zip(axes, begin, end, steps, strict=True):
        slices[axis] = slice(first, last, step)
        if assume_inbound:
            found = len(range(x.shape[axis])[slices[axis]])
            promised = slice_length(x.shape[axis], first, last, step, inbound=True)
            require(found == promised, f"the slice of axis {axis} is out of bounds")
    return x[tuple(slices)]


@strided_slice.def_axes
def _(call: Call) -> AxisLabels:
    labels = labels_except(call.ty, static_value(call.args[1]))
    return AxisLabels([labels], [labels])


@strided_slice.def_layout
def _(call: Call, layout: str, laid: Relayout) -> Relaid:
    if not layout.isalpha():
        return None
    x, axes = call.args[:2]
    moved = as_expr(stored_at(static_value(axes), order_of(layout)))
    return remade(call, [laid(x, layout), moved], laid), layout


@operator("dynamic_strided_slice")
def dynamic_strided_slice(
    x: TensorType, begin: TensorType, end: TensorType, strides: TensorType
) -> Type:
    """A slice of every axis, whose bounds are vectors computed at run time."""
    for name, bound in (("begin", begin), ("end", end), ("strides", strides)):
        require_integer(bound, name)
        same_shape(bound.shape, (x.ndim,), f"{name} and the list of axes")
    return TensorType(unknown(x.ndim), x.dtype)


dynamic_strided_slice.def_domains(
    begin=lambda x: indices_of(
        dom.each(x.ndim), dom.Each([dom.Ints(0, 1)] * x.ndim) | _bounds(x, range(x.ndim))
    ),
    end=lambda x: indices_of(dom.each(x.ndim), _bounds(x, range(x.ndim))),
    strides=lambda x: indices_of(dom.each(x.ndim), STEP),
)
dynamic_strided_slice.meaning(
    lambda x, begin, end, strides: x[tuple(map(slice, begin, end, strides))]
)


@along_axis
@operator("take", kind=OpKind.INJECTIVE, precision="follows")
def take(
    x: TensorType,
    indices: Type,
    *,
    axis: int | None = None,
    mode: Literal["fast", "clip", "wrap", "nan"] = "fast",
) -> Type:
    """The slices at `indices` along an axis; None is for a vector.

    `mode` says what an index out of range gives: an error ("fast"), "clip", "wrap" or "nan".
    """
    if type(indices) is PrimType:
        indices = TensorType((), indices.dtype)
    if type(indices) is not TensorType:
        raise TypeCheckError("the indices must be a tensor or an integer")
    require_integer(indices)
    require(axis is not None or x.ndim == 1, "axis=None needs a vector")
    if x.shape is None or indices.shape is None:
        return TensorType(None, x.dtype)
    shape = with_size(x.shape, axis or 0, *indices.shape)
    return derived_type(unknown(len(shape)) if rank_only(x.shape) else shape, x.dtype, x, indices)


@take.normalize
def _(indices: Argument, **_: Argument) -> dict[str, Expr]:
    return {"indices": const(indices, "int64")} if isinstance(indices, (list, tuple)) else {}


def _taken(x: TensorType, axis: int | None, mode: str) -> dom.Domain:
    size, shapes = shape_in(x)[axis or 0], dom.Lists(dom.Ints(1, 3), 0, 2) | dom.SHAPE
    if mode == "fast":
        return indices_of(shapes, position_in(size))
    return indices_of(shapes, bound_in(size)) | dom.TensorOf(shapes, dom.INTEGER)


take.def_domains(
    x=dom.ranked(1),
    indices=_taken,
    axis=lambda x: dom.axis(x.ndim) | dom.NONE if x.ndim == 1 else dom.axis(x.ndim),
)


@take.meaning
def _(x: Array, indices: Array | int, *, axis: int | None, mode: str) -> Array:
    along, at = positive_axis(axis or 0, x.ndim), np.asarray(indices)
    size = x.shape[along]
    if at.dtype == np.uint64:  # the largest would turn negative as int64
        at = at % size if mode == "wrap" else np.minimum(at, size)
    at = at.astype(np.int64)
    if mode == "fast":
        return np.take(x, at, along)
    taken = np.take(x, at % size if mode == "wrap" else at.clip(0, size - 1), along)
    if mode != "nan":
        return taken
    require(dtypes.is_float(x.dtype.name), 'mode "nan" needs a float tensor')
    inside = ((at >= 0) & (at < size)).reshape(at.shape + (1,) * (x.ndim - along - 1))
    return np.where(inside, taken, x.dtype.type("nan"))


@along_axis
@operator("gather_elements", kind=OpKind.INJECTIVE)
def gather_elements(data: TensorType, indices: TensorType, *, axis: int = 0) -> Type:
    """`result[i, j] = data[indices[i, j], j]`, for axis 0."""
    require_integer(indices)
    if data.ndim is None:
        return TensorType(None, data.dtype)
    require_rank(indices, data.ndim, "the indices")
    check_axis(data, axis)
    return indices.replace(dtype=data.dtype)


def element_indices(data: TensorType, axis: int) -> dom.Domain:
    """They may be longer than the data along the axis, and shorter along the others."""
    shape = shape_in(data)
    parts: list[dom.Domain] = [
        dom.one_of(n) | dom.Ints(0, n) if type(n) is int else dom.one_of(n) for n in shape
    ]
    parts[axis] = dom.SIZE
    return indices_of(dom.each(*shape) | dom.Each(parts), position_in(shape[axis]))


gather_elements.def_layout(reordering(moved_axis, operands=2))
gather_elements.def_domains(data=dom.ranked(1), indices=element_indices)
gather_elements.meaning(lambda data, indices, *, axis: data[element_index(indices, axis)])


@operator("gather_nd", kind=OpKind.INJECTIVE)
def gather_nd(data: TensorType, indices: TensorType, *, batch_dims: int = 0) -> Type:
    """The slices at the coordinates in the last axis of `indices`, within each batch."""
    require_integer(indices)
    require(batch_dims >= 0, "batch_dims must not be negative")
    if data.shape is None or indices.shape is None:
        return TensorType(None, data.dtype)
    require(batch_dims < len(indices.shape), "the indices need an axis of coordinates")
    *positions, depth = indices.shape
    if type(depth) is not int:
        return TensorType(None, data.dtype)
    require(batch_dims + depth <= len(data.shape), "there are more coordinates than axes")
    same_shape(data.shape[:batch_dims], indices.shape[:batch_dims], "the batches")
    return derived_type((*positions, *data.shape[batch_dims + depth :]), data.dtype, data, indices)


def coordinates(data: TensorType, batch_dims: int = 0) -> dom.Domain:
    batch, rest = shape_in(data)[:batch_dims], shape_in(data)[batch_dims:]

    def of_depth(depth: int) -> dom.Domain:
        shapes = dom.Either(
            [dom.each(*batch, *[dom.SIZE] * more, depth) for more in (1, 0, 2, 3, 4, 5)]
        )
        return indices_of(shapes, dom.Each([position_in(size) for size in rest[:depth]]))

    return dom.Either([of_depth(depth) for depth in (*range(1, len(rest) + 1), 0)])


gather_nd.def_domains(
    data=dom.ranked(1),
    indices=lambda data, batch_dims: coordinates(data, batch_dims),
    batch_dims=lambda data: dom.Ints(0, data.ndim),
)


@gather_nd.meaning
def _(data: Array, indices: Array, *, batch_dims: int) -> Array:
    batches = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    shape = indices.shape[:-1] + data.shape[batch_dims + indices.shape[-1] :]
    return np.broadcast_to(data[*batches, *np.moveaxis(indices, -1, 0)], shape)


@operator("index_tensor")
def index_tensor(data: TensorType, indices: Tensors) -> Type:
    """NumPy's `data[i, j, ...]`, for integer tensors that broadcast together."""
    require(indices, "expected at least one tensor of indices")
    for index in indices:
        require_integer(index)
    front = broadcast_shape(*[index.shape for index in indices])
    if data.shape is None or front is None:
        return TensorType(None, data.dtype)
    require(len(indices) <= len(data.shape), "there are more indices than axes")
    return derived_type(front + data.shape[len(indices) :], data.dtype, data, *indices)


def index_tensors(data: TensorType) -> dom.Domain:
    """One for each of some leading axes. They broadcast together, and mostly are pairs."""
    shapes = dom.each(2) | dom.narrower((2,)) | dom.SHAPE
    tensors = [indices_of(shapes, position_in(size)) for size in shape_in(data)]
    return dom.Either([dom.Each(tensors[:count]) for count in range(len(tensors), 0, -1)])


index_tensor.def_domains(data=dom.ranked(1), indices=index_tensors)
index_tensor.meaning(lambda data, indices: data[indices])

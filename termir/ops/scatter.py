"""Operators that give a copy of a tensor with some of its elements replaced."""

from __future__ import annotations

from math import prod

import numpy as np

from termir.ir import Call, Expr, Size, Static, Tensors, TensorType, Type, as_expr, operator
from termir.ir import domains as dom
from termir.ir.interpretations import Shapes

from .arrays import element_index, rounded, wide
from .common import (
    Array,
    along_axis,
    bound_in,
    check_axis,
    common_dtype,
    positive_axis,
    require,
    require_integer,
    require_rank,
    same_shape,
)
from .create import zeros_for
from .index import (
    STEP,
    coordinates,
    element_indices,
    gather_nd,
    index_tensor,
    index_tensors,
    strided_slice,
)
from .operands import shape_in
from .placement import moved_axis, reordering

_COMBINE = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
_REDUCTIONS = dom.one_of("update", *_COMBINE, "mean")
"""As in TVM, a call with another has a type, and fails only when it is run."""


def scatter(data: Array, index: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    """Updates apply in row-major order, so of several to one place the last wins."""
    require(reduction in _REDUCTIONS, f"reduction must be one of {_REDUCTIONS.values}")
    if reduction == "update":
        result = data.copy()
        result[index] = updates
        return result
    # `ufunc.at` can crash on updates that do not fit, where `broadcast_to` raises.
    result, updates = wide(data).copy(), np.broadcast_to(wide(updates), data[index].shape)
    if reduction == "mean":  # TVM averages each update with what is there by then
        places = np.arange(data.size).reshape(data.shape)[index]
        for place, update in np.broadcast(places, updates):
            result.flat[place] = (result.flat[place] + update) / 2
    else:
        _COMBINE[reduction].at(result, index, updates)
    return rounded(result, data)


@along_axis
@operator("scatter_elements")
def scatter_elements(
    data: TensorType,
    indices: TensorType,
    updates: TensorType,
    *,
    axis: int = 0,
    reduction: str = "update",
) -> Type:
    """`result[indices[i, j], j] = updates[i, j]`, for axis 0, or combined by `reduction`."""
    require_integer(indices)
    common_dtype(data, updates)
    same_shape(indices.shape, updates.shape, "the indices and the updates")
    if data.ndim is not None:
        require_rank(indices, data.ndim, "the indices")
        check_axis(data, axis)
    return data


scatter_elements.def_layout(reordering(moved_axis, operands=3))
scatter_elements.def_domains(
    reduction=_REDUCTIONS,
    data=dom.ranked(1),
    indices=element_indices,
    updates=lambda data, indices: dom.like(data, *indices.shape),
)


@scatter_elements.meaning
def _(data: Array, indices: Array, updates: Array, *, axis: int, reduction: str) -> Array:
    return scatter(data, element_index(indices, axis), updates, reduction)


def scattered(g: Expr, x: Expr, places: Expr, axis: int) -> Expr:
    """The gradient of `x`, from that of its elements at `places` along an axis."""
    return scatter_elements(zeros_for(x), places, g, axis=axis, reduction="add")


@operator("scatter_nd")
def scatter_nd(
    data: TensorType, indices: TensorType, updates: TensorType, *, reduction: str = "update"
) -> Type:
    """Write to the slices that `gather_nd` would read, or combine with them by `reduction`."""
    common_dtype(data, updates)
    slices = gather_nd.infer(data, indices)
    same_shape(slices.shape, updates.shape, "the slices and the updates")
    return data


scatter_nd.def_domains(
    reduction=_REDUCTIONS,
    data=dom.ranked(1),
    indices=coordinates,
    updates=lambda data, indices: dom.like(data, *shape_in(gather_nd.infer(data, indices))),
)


@scatter_nd.meaning
def _(data: Array, indices: Array, updates: Array, *, reduction: str) -> Array:
    return scatter(data, tuple(np.moveaxis(indices, -1, 0)), updates, reduction)


@operator("index_put")
def index_put(
    data: TensorType, indices: Tensors, values: TensorType, *, accumulate: bool = False
) -> Type:
    """Write to the elements that `index_tensor` would read, or add to them."""
    common_dtype(data, values)
    index_tensor.infer(data, indices)
    return data


index_put.def_domains(
    data=dom.ranked(1),
    indices=index_tensors,
    values=lambda data, indices: dom.TensorOf(
        dom.narrower(shape_in(index_tensor.infer(data, indices))), dom.one_of(data.dtype)
    ),
)


@index_put.def_flops
def _(call: Call, operands: Shapes, results: Shapes) -> int:
    """The indices and the values broadcast, to what may be far more than any of them."""
    data, *indices, _ = operands
    return prod(np.broadcast_shapes(*indices)) * prod(data[len(indices) :])


@index_put.meaning
def _(data: Array, indices: tuple[Array, ...], values: Array, *, accumulate: bool) -> Array:
    return scatter(data, indices, values, "add" if accumulate else "update")


@along_axis
@operator("slice_scatter")
def slice_scatter(
    input_tensor: TensorType,
    src: TensorType,
    start: Static,
    end: Static,
    step: Static,
    *,
    axis: int = 0,
) -> Type:
    """Write `src` to the slice `start:end:step` of an axis."""
    common_dtype(input_tensor, src)
    require(None not in (start, end, step), "the bounds must be integers")
    part = strided_slice.infer(input_tensor, (axis,), (start,), (end,), as_expr((step,)))
    same_shape(part.shape, src.shape, "the slice and the source")
    return input_tensor


def _any_part(x: TensorType, axis: int) -> list[dom.Domain | Size]:
    parts: list[dom.Domain | Size] = list(shape_in(x))
    parts[axis] = dom.one_of(1) | dom.SIZE
    return parts


slice_scatter.def_domains(
    input_tensor=dom.ranked(1),
    src=lambda input_tensor, axis: dom.like(input_tensor, *_any_part(input_tensor, axis)),
    start=lambda input_tensor, axis: dom.one_of(0) | bound_in(input_tensor.shape[axis]),
    end=lambda input_tensor, src, start, axis: (
        dom.one_of(start + src.shape[axis]) | bound_in(input_tensor.shape[axis])
    ),
    step=STEP,
)


@slice_scatter.meaning
def _(x: Array, src: Array, start: int, end: int, step: int, *, axis: int) -> Array:
    result = x.copy()
    result[*[slice(None)] * positive_axis(axis, x.ndim), start:end:step] = src
    return result

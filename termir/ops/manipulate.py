"""Operators that rearrange the elements of one tensor."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from string import ascii_uppercase

import numpy as np

from termir.ir import (
    AxisLabels,
    Call,
    Expr,
    Op,
    OpKind,
    Shape,
    ShapeExpr,
    ShapeType,
    Size,
    TensorType,
    Type,
    operator,
    sizes,
)
from termir.ir import domains as dom
from termir.ir.interpretations import Shares

from .common import (
    Array,
    Axes,
    View,
    as_tuple,
    check_axis,
    checked_sizes,
    derived_type,
    indices_of,
    positive_axes,
    positive_axis,
    require,
    require_integer,
    require_rank,
    same_size,
    shaped_by,
    tupled,
    with_size,
)
from .operands import axes_of, known_shape, rank, shape_in
from .placement import Order, Reordered, reordering, reshape_labels, rowwise, stored_at
from .runtime import shape_value


def reshaping(op: Op) -> Op:
    """Decorate an operator that gives its first operand's elements in order, in another shape."""
    op.precision = "follows"
    op.def_axes(reshape_labels)
    op.def_gradient(lambda g, y, x, *rest, **_: (reshape(g, shape_value(x)), *[None] * len(rest)))
    return op


def self_adjoint(op: Op) -> Op:
    """Decorate an operator whose gradient is what it makes of the result's."""
    op.def_gradient(lambda g, y, x, *rest, **attrs: (op(g, *rest, **attrs), *[None] * len(rest)))
    return op


@reshaping
@shaped_by(1, only_unknown=True)
@operator("reshape", kind=OpKind.INJECTIVE)
def reshape(x: TensorType, shape: ShapeType) -> Type:
    """The same elements in another shape. In a Python sequence, 0 stands for the size that `x`
    has there and -1 for what is left over."""
    if x.shape is not None and shape.values is not None:
        same_size(sizes.product(x.shape), sizes.product(shape.values), "numbers of elements")
    return TensorType(checked_sizes(shape), x.dtype)


@reshape.normalize
def _(x: Expr, shape: Expr | Sequence[Size]) -> dict[str, Shape]:
    if not isinstance(shape, (tuple, list)) or not (0 in shape or -1 in shape):
        return {}
    old = x.ty.shape or ()
    require(known_shape(x) is not None, "0 and -1 need an operand of known shape")
    new = [old[axis] if size == 0 else size for axis, size in enumerate(shape)]
    require(new.count(-1) <= 1, "only one size may be -1")
    if -1 in new:
        rest = sizes.product(size for size in new if size != -1)
        new[new.index(-1)] = sizes.apply("floordiv", sizes.product(old), rest)
    return {"shape": tuple(new)}


reshape.meaning(lambda x, shape: x.reshape(shape))
reshape.def_domains(shape=lambda x: dom.Reshapes(x.shape))


def reshaped(x: Expr, shape: Sequence[Size]) -> Expr:
    """`reshape` to just these sizes: here a 0 is a 0."""
    return reshape(x, ShapeExpr(tuple(shape)))


@operator("permute_dims", kind=OpKind.INJECTIVE, precision="follows")
def permute_dims(x: TensorType, *, axes: Axes | None = None) -> Type:
    """Axis `i` of the result is axis `axes[i]` of `x`. None reverses the axes."""
    if axes is None:
        return TensorType(x.shape and x.shape[::-1], x.dtype)
    shape = (None,) * len(axes) if x.shape is None else x.shape
    require(len(axes) == len(shape), f"expected {len(shape)} axes")
    return TensorType(tuple(shape[axis] for axis in positive_axes(axes, len(shape))), x.dtype)


@permute_dims.canonical
def _(x: TensorType, *, axes: Axes | None) -> View:
    if axes is not None:
        return {"axes": positive_axes(axes, len(axes))}
    return None if x.ndim is None else {"axes": range(x.ndim)[::-1]}


permute_dims.meaning(lambda x, *, axes: np.transpose(x, axes))
permute_dims.def_domains(axes=lambda x: dom.AxisLists(x.ndim, least=x.ndim).rarely(dom.NONE))


@permute_dims.def_gradient
def _(g: Expr, y: Expr, x: Expr, *, axes: Axes | None) -> Shares:
    return (permute_dims(g) if axes is None else permuted(g, _inverse(axes_of(g, axes))),)


@permute_dims.def_axes
def _(call: Call) -> AxisLabels:
    return AxisLabels([range(rank(call))], [_permutation(call)])


@permute_dims.def_layout
@reordering
def _(call: Call, order: Order) -> Reordered:
    return {"axes": stored_at(_permutation(call), order)}, sorted(order)


def _permutation(call: Call) -> Axes:
    return axes_of(call, call.attrs["axes"] or range(rank(call))[::-1])


def _inverse(axes: Sequence[int]) -> list[int]:
    return sorted(range(len(axes)), key=axes.__getitem__)


def permuted(x: Expr, axes: Sequence[int]) -> Expr:
    """`permute_dims`, unless that would change nothing."""
    return x if list(axes) == sorted(axes) else permute_dims(x, axes=tuple(axes))


def swapped(x: Expr, a: int, b: int) -> Expr:
    axes = list(range(rank(x)))
    axes[a], axes[b] = axes[b], axes[a]
    return permuted(x, axes)


def _count(x: TensorType) -> Size:
    return None if x.shape is None else sizes.product(x.shape)


@operator("size")
def size(x: TensorType) -> Type:
    """The number of elements, as an int64 scalar."""
    return TensorType((), "int64")


size.meaning(lambda x: np.int64(x.size))


@reshaping
@operator("flatten", kind=OpKind.INJECTIVE)
def flatten(x: TensorType) -> Type:
    """The elements as a vector, in row-major order."""
    return x if x.ndim == 1 else TensorType((_count(x),), x.dtype)


flatten.meaning(lambda x: x.ravel())


@reshaping
@tupled("axis")
@operator("expand_dims", kind=OpKind.INJECTIVE)
def expand_dims(x: TensorType, *, axis: Axes) -> Type:
    """The tensor with new axes of size 1, at these positions of the result."""
    if x.shape is None or not axis:
        return x if not axis else TensorType(None, x.dtype)
    ndim = len(x.shape) + len(axis)
    new, old = positive_axes(axis, ndim), iter(x.shape)
    return derived_type(tuple(1 if i in new else next(old) for i in range(ndim)), x.dtype, x)


@expand_dims.canonical
def _(x: TensorType, *, axis: Axes) -> View:
    axes = as_tuple(axis)
    return None if x.ndim is None else {"axis": sorted(positive_axes(axes, x.ndim + len(axes)))}


def _new_axes(x: TensorType) -> dom.Domain:
    rank = len(shape_in(x))
    lists = [dom.AxisLists(rank + count, count, count) for count in (1, 2, 3, 0)]
    return dom.Either(lists).rarely(dom.Lists(dom.Ints(), 4))


expand_dims.def_domains(axis=_new_axes)
expand_dims.meaning(lambda x, *, axis: np.expand_dims(x, axis))


@expand_dims.def_layout
@reordering
def _(call: Call, order: Order) -> Reordered:
    new, axes = axes_of(call, call.attrs["axis"]), range(rank(call))
    old = [axis for axis in axes if axis not in new]
    stored = (old[axis] for axis in order)
    result = [axis if axis in new else next(stored) for axis in axes]
    return ({}, result) if len(result) <= len(ascii_uppercase) else None


def aligned(values: Expr, axes: Sequence[int], x: Expr) -> Expr:
    """Values over some axes of `x`, shaped to broadcast with it."""
    places = axes_of(x, axes)
    first = min(places, default=rank(x))
    others = [axis - first for axis in range(first, rank(x)) if axis not in places]
    if list(places) != sorted(places):
        values = permute_dims(values, axes=_inverse(places))
    return expand_dims(values, axis=others) if others else values


def _squeezed_axes(shape: Shape | None, axis: Axes | None) -> list[int] | None:
    if shape is None or (axis is None and any(type(size) is not int for size in shape)):
        return None
    listed = sorted(positive_axes(axis, len(shape)))
    return [i for i in listed if shape[i] == 1 or type(shape[i]) is not int]


@reshaping
@tupled("axis")
@operator("squeeze", kind=OpKind.INJECTIVE)
def squeeze(x: TensorType, *, axis: Axes | None = None) -> Type:
    """The tensor without those of these axes that have size 1, as a symbolic size must."""
    gone = _squeezed_axes(x.shape, axis)
    if x.shape is None or gone is None:
        return TensorType(None, x.dtype)
    return TensorType(tuple(size for i, size in enumerate(x.shape) if i not in gone), x.dtype)


@squeeze.canonical
def _(x: TensorType, *, axis: Axes | None) -> View:
    gone = _squeezed_axes(x.shape, axis)
    return None if gone is None else {"axis": gone}


def _unit_axes(x: TensorType) -> dom.Domain:
    units = [(axis,) for axis, size in enumerate(shape_in(x)) if size == 1]
    return dom.OneOf([*units, None]) | dom.AxisLists(len(shape_in(x)))


squeeze.def_domains(axis=_unit_axes)


@squeeze.meaning
def _(x: Array, *, axis: Axes | None, ty: TensorType) -> Array:
    result = x.squeeze(tuple(_squeezed_axes(x.shape, axis) or ()))
    require(ty.ndim in (None, result.ndim), f"the axes {axis} of {x.shape} do not all have size 1")
    return result


@squeeze.def_layout
@reordering
def _(call: Call, order: Order) -> Reordered:
    gone = _squeezed_axes(call.args[0].ty.shape, call.attrs["axis"])
    if gone is None:
        return None
    return {"axis": sorted(stored_at(gone, order))}, [axis for axis in order if axis not in gone]


@rowwise
@operator("repeat", kind=OpKind.INJECTIVE, precision="follows")
def repeat(data: TensorType, *, repeats: int, axis: int | None = None) -> Type:
    """Each element `repeats` times in a row, along an axis or in the flattened tensor."""
    require(repeats >= 0, "repeats must not be negative")
    shape = (_count(data),) if axis is None else data.shape
    if shape is not None:
        along = positive_axis(axis or 0, len(shape))
        shape = with_size(shape, along, sizes.product((shape[along], repeats)))
    return TensorType(shape, data.dtype)


repeat.meaning(lambda data, *, repeats, axis: np.repeat(data, repeats, axis))
repeat.def_domains(repeats=dom.NATURAL)


@tupled("repeats")
@operator("tile", kind=OpKind.INJECTIVE, precision="follows")
def tile(data: TensorType, *, repeats: Axes) -> Type:
    """The whole tensor repeated along its last axes, or along new ones."""
    require(min(repeats, default=0) >= 0, "repeats must not be negative")
    if data.shape is None:
        return TensorType(None, data.dtype)
    pairs = zip_longest(data.shape[::-1], repeats[::-1], fillvalue=1)
    return derived_type(tuple(map(sizes.product, pairs))[::-1], data.dtype, data)


@tile.canonical
def _(data: TensorType, *, repeats: Axes) -> View:
    given = as_tuple(repeats)
    return None if data.ndim is None else {"repeats": (*[1] * (data.ndim - len(given)), *given)}


tile.meaning(lambda data, *, repeats: np.tile(data, repeats))
tile.def_domains(
    repeats=lambda data: dom.each(*[dom.Ints(1, 2)] * data.ndim) | dom.Lists(dom.NATURAL)
)


@tile.def_layout
@reordering
def _(call: Call, order: Order) -> Reordered:
    given = call.attrs["repeats"]
    repeats = (1,) * (len(order) - len(given)) + given
    return None if len(given) > len(order) else ({"repeats": [repeats[a] for a in order]}, order)


@self_adjoint
@rowwise
@operator("flip", kind=OpKind.INJECTIVE, precision="follows")
def flip(data: TensorType, *, axis: int) -> Type:
    """The tensor reversed along an axis."""
    check_axis(data, axis)
    return data


flip.meaning(lambda data, *, axis: np.flip(data, axis))
flip.def_domains(data=dom.ranked(1))


@self_adjoint
@operator("reverse_sequence", kind=OpKind.INJECTIVE)
def reverse_sequence(
    data: TensorType, seq_lengths: TensorType, *, seq_axis: int = 1, batch_axis: int = 0
) -> Type:
    """The tensor with the first `seq_lengths[b]` steps of each sequence `b` reversed."""
    require_integer(seq_lengths, "the lengths")
    require_rank(seq_lengths, 1, "the lengths")
    if data.shape is not None:
        _, batch = positive_axes((seq_axis, batch_axis), len(data.shape))
        same_size(data.shape[batch], _count(seq_lengths), "numbers of sequences")
    return data


reverse_sequence.def_domains(
    data=dom.ranked(2),
    seq_lengths=lambda data, batch_axis: indices_of(dom.each(data.shape[batch_axis]), dom.Ints()),
    seq_axis=lambda data: dom.axis(data.ndim),
    batch_axis=lambda data: dom.axis(data.ndim),
)


@reverse_sequence.meaning
def _(data: Array, seq_lengths: Array, *, seq_axis: int, batch_axis: int) -> Array:
    result = data.copy()
    source, target = (np.moveaxis(x, (batch_axis, seq_axis), (0, 1)) for x in (data, result))
    for old, new, length in zip(source, target, seq_lengths.clip(0), strict=True):
        new[:length] = old[:length][::-1]
    return result

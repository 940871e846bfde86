"""Operators that rearrange the elements of one tensor."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

import numpy as np

from termir.ir import OpKind, Shape, ShapeType, Size, TensorType, Type, operator, sizes
from termir.ir.domains import (
    NATURAL,
    NONE,
    SHAPE,
    AxisLists,
    Domain,
    Either,
    Ints,
    Lists,
    OneOf,
    Reshapes,
    TensorOf,
    each,
    narrower,
    ranked,
    wider,
)
from termir.ir.domains import axis as any_axis

from .common import (
    Array,
    Axes,
    View,
    along_axis,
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
    rounded,
    same_size,
    shape_in,
    shaped_by,
    tupled,
    wide,
    with_size,
)


@shaped_by(1, only_unknown=True)
@operator("reshape", kind=OpKind.INJECTIVE)
def reshape(x: TensorType, shape: ShapeType) -> Type:
    """The same elements in another shape. In a Python sequence, 0 stands for the size that `x`
    has there and -1 for what is left over."""
    if x.shape is not None and shape.values is not None:
        same_size(sizes.product(x.shape), sizes.product(shape.values), "numbers of elements")
    return TensorType(checked_sizes(shape), x.dtype)


@reshape.normalize
def _(x: Any, shape: Any) -> dict[str, Any]:
    if not isinstance(shape, (tuple, list)) or not (0 in shape or -1 in shape):
        return {}
    old = x.ty.shape
    require(old is not None and None not in old, "0 and -1 need an operand of known shape")
    new = [old[axis] if size == 0 else size for axis, size in enumerate(shape)]
    require(new.count(-1) <= 1, "only one size may be -1")
    rest = sizes.product(size for size in new if size != -1)
    return {
        "shape": [
            sizes.apply("floordiv", sizes.product(old), rest) if size == -1 else size
            for size in new
        ]
    }


reshape.meaning(lambda x, shape: x.reshape(shape))
reshape.def_domains(shape=lambda x: Reshapes(x.shape))


@operator("permute_dims", kind=OpKind.INJECTIVE)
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
permute_dims.def_domains(axes=lambda x: AxisLists(x.ndim, least=x.ndim).rarely(NONE))


def _count(x: TensorType) -> Size:
    return None if x.shape is None else sizes.product(x.shape)


@operator("size")
def size(x: TensorType) -> Type:
    """The number of elements, as an int64 scalar."""
    return TensorType((), "int64")


size.meaning(lambda x: np.int64(x.size))


@operator("flatten", kind=OpKind.INJECTIVE)
def flatten(x: TensorType) -> Type:
    """The elements as a vector, in row-major order."""
    return x if x.ndim == 1 else TensorType((_count(x),), x.dtype)


flatten.meaning(lambda x: x.ravel())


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


def _new_axes(x: TensorType) -> Domain:
    rank = len(shape_in(x))
    lists = [AxisLists(rank + count, count, count) for count in (1, 2, 3, 0)]
    return Either(lists).rarely(Lists(Ints(), 4))


expand_dims.def_domains(axis=_new_axes)
expand_dims.meaning(lambda x, *, axis: np.expand_dims(x, axis))


def _squeezed_axes(shape: Shape | None, axis: Axes | None) -> list[int] | None:
    if shape is None or (axis is None and any(type(size) is not int for size in shape)):
        return None
    listed = sorted(positive_axes(axis, len(shape)))
    return [i for i in listed if shape[i] == 1 or type(shape[i]) is not int]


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


def _unit_axes(x: TensorType) -> Domain:
    units = [(axis,) for axis, size in enumerate(shape_in(x)) if size == 1]
    return OneOf([*units, None]) | AxisLists(len(shape_in(x)))


squeeze.def_domains(axis=_unit_axes)


@squeeze.meaning
def _(x: Array, *, axis: Axes | None, ty: TensorType) -> Array:
    result = x.squeeze(tuple(_squeezed_axes(x.shape, axis) or ()))
    require(ty.ndim in (None, result.ndim), f"the axes {axis} of {x.shape} do not all have size 1")
    return result


def _check_broadcast(small: Shape | None, large: Shape | None) -> None:
    if small is not None and large is not None:
        clash = any(
            type(a) is int and a != 1 and sizes.differ(a, b)
            for a, b in zip(small[::-1], large[::-1])
        )
        require(len(small) <= len(large) and not clash, f"{small} does not broadcast to {large}")


@shaped_by(1)
@operator("broadcast_to", kind=OpKind.BROADCAST)
def broadcast_to(x: TensorType, shape: ShapeType) -> Type:
    """The tensor repeated along new leading axes and axes of size 1."""
    _check_broadcast(x.shape, shape.values)
    return TensorType(checked_sizes(shape), x.dtype)


broadcast_to.meaning(lambda x, shape: np.broadcast_to(x, shape))
broadcast_to.def_domains(shape=lambda x: wider(x.shape))


def _check_collapse(data: Shape | None, target: Shape | None) -> None:
    """As in TVM, an axis is summed or kept, and the types must tell which."""
    if data is not None and target is not None and None not in (*data, *target):
        for size, kept in zip(data[::-1], target[::-1]):
            require(kept == 1 or sizes.equal(size, kept), f"{data} does not collapse to {target}")


@shaped_by(1)
@operator("collapse_sum_to", kind=OpKind.REDUCTION)
def collapse_sum_to(data: TensorType, shape: ShapeType) -> Type:
    """The sum over the axes along which `shape` would be broadcast to that of `data`."""
    _check_collapse(data.shape, shape.values)
    return TensorType(checked_sizes(shape), data.dtype)


@operator("collapse_sum_like", kind=OpKind.REDUCTION)
def collapse_sum_like(data: TensorType, collapse_target: TensorType) -> Type:
    """`collapse_sum_to` the shape of another tensor."""
    _check_collapse(data.shape, collapse_target.shape)
    return collapse_target.replace(dtype=data.dtype)


@collapse_sum_to.meaning
def _collapse(data: Array, shape: tuple[int, ...]) -> Any:
    _check_collapse(data.shape, shape)
    aligned = ((1,) * data.ndim + shape)[len(shape) :]
    axes = tuple(i for i, size in enumerate(aligned) if size != data.shape[i])
    return (rounded(wide(data).sum(axes), data) if axes else data).reshape(shape)


collapse_sum_like.meaning(lambda data, target: _collapse(data, target.shape))
collapse_sum_to.def_domains(shape=lambda data: narrower(data.shape).rarely(SHAPE))
collapse_sum_like.def_domains(
    collapse_target=lambda data: TensorOf(narrower(data.shape).rarely(SHAPE))
)


@along_axis
@operator("repeat", kind=OpKind.INJECTIVE)
def repeat(data: TensorType, *, repeats: int, axis: int | None = None) -> Type:
    """Each element `repeats` times in a row, along an axis or in the flattened tensor."""
    require(repeats >= 0, "repeats must not be negative")
    shape = (_count(data),) if axis is None else data.shape
    if shape is not None:
        along = positive_axis(axis or 0, len(shape))
        shape = with_size(shape, along, sizes.product((shape[along], repeats)))
    return TensorType(shape, data.dtype)


repeat.meaning(lambda data, *, repeats, axis: np.repeat(data, repeats, axis))
repeat.def_domains(repeats=NATURAL)


@tupled("repeats")
@operator("tile", kind=OpKind.INJECTIVE)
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
    return None if data.ndim is None else {"repeats": (1,) * (data.ndim - len(given)) + given}


tile.meaning(lambda data, *, repeats: np.tile(data, repeats))
tile.def_domains(repeats=lambda data: each(*[Ints(1, 2)] * data.ndim) | Lists(NATURAL))


@along_axis
@operator("flip", kind=OpKind.INJECTIVE)
def flip(data: TensorType, *, axis: int) -> Type:
    """The tensor reversed along an axis."""
    check_axis(data, axis)
    return data


flip.meaning(lambda data, *, axis: np.flip(data, axis))
flip.def_domains(data=ranked(1))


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
    data=ranked(2),
    seq_lengths=lambda data, batch_axis: indices_of(each(data.shape[batch_axis]), Ints()),
    seq_axis=lambda data: any_axis(data.ndim),
    batch_axis=lambda data: any_axis(data.ndim),
)


@reverse_sequence.meaning
def _(data: Array, seq_lengths: Array, *, seq_axis: int, batch_axis: int) -> Array:
    result = data.copy()
    source, target = (np.moveaxis(x, (batch_axis, seq_axis), (0, 1)) for x in (data, result))
    for old, new, length in zip(source, target, seq_lengths.clip(0), strict=True):
        new[:length] = old[:length][::-1]
    return result

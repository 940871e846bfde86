"""Slices and splits. Bounds are Python's here; TVM mostly uses them as they come."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from termir import ops
from termir.ir import (
    Call,
    Constant,
    Expr,
    Tuple,
    TupleType,
    UnsupportedError,
    as_expr,
    const,
    sizes,
    static_value,
)

from .building import (
    Extent,
    along,
    int64,
    positions,
    shape,
    vector,
    with_attrs,
)
from .indexing import is_never_negative
from .table import rewrite

_ENDLESS = 2**62
"""A bound of this magnitude lies beyond every axis, and may overflow in arithmetic."""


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
    if any(type(bound) is int and not -(2**63) <= bound < 2**63 for bound in (begin, end)):
        return False
    if call.attrs["assume_inbound"]:
        if sizes.at_most(end + 1, begin):
            return False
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
    begin, end, strides = map(int64, call.args[1:])
    if type(begin) is Call and begin.op is ops.maximum and is_never_negative(begin):
        return None
    size, zero = vector(shape(x)), const(0, "int64")
    low = ops.minimum(zero, ops.sign(strides))
    first, last = (
        ops.minimum(ops.maximum(ops.where(bound < zero, bound + size, bound), low), size + low)
        for bound in (begin, end)
    )
    begin, is_empty = ops.maximum(zero, first), (last - first) * ops.sign(strides) <= zero
    return with_attrs(call, x, begin, ops.where(is_empty, begin, end), strides)


@rewrite(ops.dynamic_strided_slice)
def literal_strided_slice(call: Call) -> Expr | None:
    is_negative = type(call.args[1]) is Constant and not is_never_negative(call.args[1])
    return dynamic_strided_slice(call) if is_negative else None


@rewrite(ops.slice_scatter)
def slice_scatter(call: Call) -> Expr | None:
    x, source = call.args[:2]
    axis: int = call.attrs["axis"] % len(shape(x))
    size, (start, end, step) = shape(x)[axis], map(static_value, call.args[2:])
    if all(type(n) is int for n in (*shape(x), start, end, step)) and (
        0 <= start < end <= size and step > 0
    ):
        return None
    written = ops.strided_slice(positions(size), *map(as_expr, zip((0, start, end, step))))
    indices = along(written, axis, shape(source))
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

"""Axes and shapes that TVM does not take, or for which its result has another shape."""

from __future__ import annotations

import math
from functools import partial

from termir import ops
from termir.ir import (
    Call,
    Expr,
    ShapeExpr,
    TupleType,
    UnsupportedError,
    as_expr,
    const,
    sizes,
    static_value,
)

from .building import (
    positions,
    reshaped,
    shape,
    vector,
    with_attrs,
    zeros,
)
from .table import rewrite


@rewrite(ops.concat, foreign_only=True)
def first_axis(call: Call) -> Expr:
    return with_attrs(call, axis=call.attrs["axis"] or 0)


@rewrite(ops.nn.batch_norm, ops.grad.take_backward, ops.one_hot, foreign_only=True)
def positive_axis(call: Call) -> Expr | None:
    axis = call.attrs["axis"]
    tensor = call.args[0] if call.op is ops.nn.batch_norm else call
    return None if axis is None else with_attrs(call, axis=axis % len(shape(tensor)))


@rewrite(ops.reshape, ops.arange, ops.repeat, ops.tile, foreign_only=True)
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


def _pad(call: Call, trusted: bool) -> Expr | None:
    """TVM reflects or wraps around only once. Unless `trusted`, a symbolic axis may be short."""
    x, widths, mode = call.args[0], call.attrs["pad_width"], call.attrs["pad_mode"]
    for axis, size in enumerate(shape(x) if mode in ("reflect", "circular") else ()):
        before, after = widths[2 * axis : 2 * axis + 2]
        needed = max(before, after) + (mode == "reflect")
        if max(before, after) <= 0 or (needed <= size if type(size) is int else trusted):
            continue
        period = size if mode == "circular" else sizes.apply("max", 2 * size - 2, 1)
        turn = reshaped(vector([period]), ())
        places = ops.floor_mod(positions(shape(call)[axis]) - const(before, "int64"), turn)
        places = places if mode == "circular" else ops.minimum(places, turn - places)
        others = [0 if i // 2 == axis else width for i, width in enumerate(widths)]
        return with_attrs(call, ops.take(x, places, axis=axis, mode="clip"), pad_width=others)
    return None


rewrite(ops.nn.pad, foreign_only=True)(partial(_pad, trusted=False))
rewrite(ops.nn.pad)(partial(_pad, trusted=True))


@rewrite(ops.image.resize3d)
def crop_of_a_volume(call: Call) -> None:
    """TVM swaps the depth and the width of the region, and forgets to extrapolate in depth."""
    if call.attrs["coordinate_transformation_mode"] == "tf_crop_and_resize":
        depth, _, width = zip(call.attrs["roi"][:3], call.attrs["roi"][3:])
        if depth != width or not all(0 <= edge <= 1 for edge in depth):
            raise UnsupportedError("TVM has no image.resize3d that crops to this region")


@rewrite(ops.image.resize3d)
def cubic_volume_without_its_border(call: Call) -> None:
    """TVM gives the depth the weights of the width."""
    if call.attrs["method"] == "cubic" and call.attrs["cubic_exclude"]:
        raise UnsupportedError("TVM has no cubic image.resize3d with cubic_exclude")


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
    matrix = reshaped(ops.permute_dims(x, axes=kept + gone) if gone else x, rows)
    return reshaped(ops.median(matrix, axis=[1])[0], shape(call))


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

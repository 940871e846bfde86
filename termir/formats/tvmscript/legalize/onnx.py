"""ONNX's operators whose sizes are tensors, and broadcasts of sizes that may differ.

A reader of ONNX has put their shapes into the types, and that is where TVM wants them.
"""

from __future__ import annotations

from termir import ops
from termir.ir import (
    Call,
    Constant,
    Expr,
    OpKind,
    ShapeExpr,
    TensorType,
    Tuple,
    Type,
    const,
    is_subtype,
    sizes,
    static_value,
)
from termir.ops import onnx
from termir.ops.onnx.resizing import as_image

from .building import Extent, UnknownTypeError, dtype, fields, positions, reshaped, shape, vector
from .table import rewrite


@rewrite(onnx.shape)
def axes(call: Call) -> Expr:
    return vector(shape(call.args[0])[call.attrs["start"] : call.attrs["end"]])


@rewrite(onnx.sizes)
def tensor_of_sizes(call: Call) -> Expr:
    """A shape of TVM's holds no negative number, so those are joined to it as tensors."""
    values = static_value(call.args[0])
    if any(isinstance(size, int) and size < 0 for size in values):
        return reshaped(ops.concat([vector([size]) for size in values]), shape(call))
    return reshaped(vector(values), shape(call))


@rewrite(*onnx.STATING)
def static_sizes(call: Call) -> Expr | None:
    return onnx.with_static_sizes(call)


@rewrite(onnx.reshape)
def reshaped_as_stated(call: Call) -> Expr:
    return reshaped(call.args[0], shape(call))


@rewrite(onnx.range)
def counted(call: Call) -> Expr:
    start, _, step = call.args
    counts = positions(shape(call)[0])
    return start + step * (counts if dtype(call) == "int64" else ops.astype(counts, dtype(call)))


@rewrite(onnx.tile)
def tiled(call: Call) -> Expr:
    x = call.args[0]
    for axis, (old, new) in enumerate(zip(shape(x), shape(call))):
        x = x if sizes.equal(old, new) else ops.take(x, positions(new), axis=axis, mode="wrap")
    return x


@rewrite(onnx.slice)
def sliced(call: Call) -> Expr:
    """The type says how many elements there are, so only the start is read."""
    x, starts, _ = call.args
    for at, (axis, step) in enumerate(zip(call.attrs["axes"], call.attrs["steps"])):
        start = ops.take(starts, const([at], "int64"), axis=0)
        first = ops.where(start < 0, ops.maximum(start + vector([shape(x)[axis]]), 0), start)
        x = ops.take(x, first + positions(shape(call)[axis]) * step, axis=axis)
    return x


@rewrite(onnx.resize)
def resized_as_an_image(call: Call) -> Expr | None:
    """A sequence is an image of one row."""
    x, target = call.args
    if len(shape(x)) != 3 or not isinstance(target, Constant):
        return None
    batch, channels, length = target.data.tolist()
    lifted = const([batch, channels, 1, length], dtype(target))
    image = as_image(onnx.resize(ops.expand_dims(x, axis=2), lifted, attrs=call.attrs))
    return None if image is None else ops.squeeze(image, axis=2)


def _stretched(x: Expr, extents: tuple[Extent, ...], skipped: int = 0) -> Expr:
    """`x` broadcast along each symbolic axis, but for its last `skipped`, that may have size 1."""
    for axis in range(-len(shape(x)), -skipped):
        if not isinstance(size := shape(x)[axis], int) and not sizes.equal(size, extents[axis]):
            x = ops.take(x, positions(extents[axis]), axis=len(shape(x)) + axis, mode="clip")
    return x


@rewrite(ops.broadcast_to, foreign_only=True)
def stretched(call: Call) -> Expr | None:
    """TVM takes it that a symbolic size is not broadcast."""
    x = _stretched(call.args[0], shape(call))
    return None if x is call.args[0] else ops.broadcast_to(x, ShapeExpr(shape(call)))


def as_declared(call: Call, ty: Type) -> Call:
    """The call on operands from which TVM infers a type that is declared for it.

    It gives `(n, 4) + (m, 4)` only a rank, and then cannot compile it.
    """
    if not isinstance(ty, TensorType) or is_subtype(call.ty, ty) or None in (ty.shape or [None]):
        return call
    extents = tuple([size for size in ty.shape or () if size is not None])
    try:
        if call.op is ops.concat:
            axis = call.attrs["axis"] or 0
            parts = [
                reshaped(x, (*extents[:axis], shape(x)[axis], *extents[axis:][1:]))
                for x in fields(call.args[0])
            ]
            return call.rebuild((Tuple(tuple(parts)),))
        if call.op is ops.matmul and all(len(shape(x)) > 1 for x in call.args):
            return call.rebuild(tuple([_stretched(x, extents, 2) for x in call.args]))
        if call.op.kind is OpKind.BROADCAST:
            return call.rebuild(tuple([_stretched(x, extents) for x in call.args]))
    except UnknownTypeError:
        pass
    return call

"""The nodes for operators that make, move and index tensors. For writers, see `arithmetic`."""

from __future__ import annotations

from typing import Any

import numpy as np

from termir import ops
from termir.ir import (
    Call,
    Constant,
    PrimValue,
    ShapeExpr,
    Tuple,
    const,
    sizes,
    static_value,
)
from termir.ops import relay
from termir.ops.onnx import protos

from .. import counterparts as table
from .arithmetic import cast, need, rank_of, spell_out, writes
from .emitter import Emitter

_END = 2**63 - 1


def _unit_axes(short: Any, long: Any) -> list[int] | None:
    """The axes of size 1 that make the long shape of the short one, if that is all it takes."""
    axes, rest = [], list(short)
    for axis, size in enumerate(long):
        if rest and sizes.equal(size, rest[0]):
            del rest[0]
        elif size == 1:
            axes.append(axis)
        else:
            return None
    return None if rest else axes


@writes(ops.reshape)
def _(g: Emitter, call: Any, x: Any, shape: Any) -> Any:
    old, new = x.ty.shape, call.ty.shape
    if new is not None and (target := ops.onnx.constant_target(old, new)) is not None:
        return g.node("Reshape", x, shape=target)
    if old is not None and new is not None:
        if axes := _unit_axes(old, new):
            return g.node("Unsqueeze", x, axes=axes)
        if axes := _unit_axes(new, old):
            return g.node("Squeeze", x, axes=axes)
        for axis in range(len(old) + 1) if len(new) == 2 else ():
            if all(map(sizes.equal, new, map(sizes.product, (old[:axis], old[axis:])))):
                return g.node("Flatten", x, axis=axis)
    return g.node("Reshape", x, shape, allowzero=1)


@writes(ops.permute_dims)
def _(g: Emitter, call: Call, x: Any, *, axes: Any) -> Any:
    return g.node("Transpose", x, perm=[i % len(axes) for i in axes] if axes else None)


spell_out({ops.flip: lambda x, axis: ops.strided_slice(x, [axis], [-1], [-_END], [-1])})


@writes(ops.reverse_sequence)
def _(g: Emitter, call: Call, x: Any, lengths: Any, *, seq_axis: int, batch_axis: int) -> Any:
    need({seq_axis, batch_axis} == {0, 1}, "for the first two axes")
    lengths = ops.maximum(cast(lengths, "int64"), 0)
    return g.node("ReverseSequence", x, lengths, batch_axis=batch_axis, time_axis=seq_axis)


@writes(relay.reshape)
def _(g: Emitter, call: Call, x: Any, *, newshape: Any) -> Any:
    need(min(newshape, default=0) >= -1, "without the codes below -1")
    return g.node("Reshape", x, shape=newshape)


@writes(ops.onnx.reshape)
def _(g: Emitter, call: Call, x: Any, target: Any, *, allowzero: bool) -> Any:
    return g.node("Reshape", x, target, allowzero=1 if allowzero else None)


@writes(ops.onnx.expand)
def _(g: Emitter, call: Call, x: Any, target: Any) -> Any:
    return g.node("Expand", x, target)


@writes(ops.broadcast_to)
def _(g: Emitter, call: Any, x: Any, shape: Any) -> Any:
    if type(shape) is ShapeExpr and x.ty.shape is not None:
        old = (None,) * (len(shape.values) - x.ty.ndim) + x.ty.shape
        kept = [type(b) is not int and sizes.equal(a, b) for a, b in zip(old, shape.values)]
        shape = g.vector([1 if same else size for same, size in zip(kept, shape.values)])
    return g.node("Expand", x, shape)


@writes(ops.full, ops.onnx.full)
def _(g: Emitter, call: Any, shape: Any, fill: Any, **_: Any) -> Any:
    dtype = call.ty.dtype
    if type(fill) is not Constant or dtype not in protos.PLAIN_DTYPES:
        return g.node("Expand", cast(fill, dtype), shape)
    with np.errstate(all="ignore"):
        return g.node("ConstantOfShape", shape, value=const(fill.data.reshape(1).astype(dtype)))


@writes(ops.arange)
def _(g: Emitter, call: Any, *bounds: Any, dtype: Any) -> Any:
    numbers = list(map(static_value, bounds))
    if any(type(number) is float for number in numbers):
        need(call.ty.static_shape is not None, "for constant bounds, if they are floats")
        return const(call.op.compute(*numbers, dtype=call.ty.dtype))
    return g.node("Cast", g.node("Range", *bounds), to=protos.dtype_code(call.ty.dtype))


@writes(ops.eye, ops.eye_like)
def _(g: Emitter, call: Any, *args: Any, dtype: Any) -> Any:
    is_like = call.op is ops.eye_like
    k = static_value(args[-1]) if len(args) == 3 - is_like else 0
    need(type(k) is int, "for a constant diagonal")
    like = args[0] if is_like else ops.zeros(ShapeExpr(call.ty.shape), dtype="float32")
    ones = g.node("EyeLike", like, k=k, dtype=protos.dtype_code("float32"))
    return g.node("Cast", ones, to=protos.dtype_code(call.ty.dtype))


@writes(ops.tril, ops.triu)
def _(g: Emitter, call: Call, x: Any, k: Any = None) -> Any:
    return g.node("Trilu", x, k, upper=int(call.op is ops.triu))


@writes(ops.one_hot)
def _(g: Emitter, call: Any, indices: Any, on: Any, off: Any, *, depth: int, axis: int) -> Any:
    need(type(on) is type(off) is PrimValue, "for constant values")
    axis %= rank_of(call)
    steps = np.arange(depth).reshape(-1, *[1] * (call.ty.ndim - axis - 1))
    hot = ops.equal(ops.expand_dims(cast(indices, "int64"), axis=axis), const(steps, "int64"))
    return ops.where(hot, *[const(value.value, call.ty.dtype) for value in (on, off)])


def front(g: Emitter, axes: Any, x: Any) -> Any:
    """Axes as the opset takes them: negative ones came with opset 11."""
    return axes if g.opset >= 11 or min(axes) >= 0 else [axis % rank_of(x) for axis in axes]


@writes(ops.expand_dims)
def _(g: Emitter, call: Call, x: Any, *, axis: Any) -> Any:
    return g.node("Unsqueeze", x, axes=front(g, axis, call)) if axis else x


@writes(ops.squeeze)
def _(g: Emitter, call: Any, x: Any, *, axis: Any) -> Any:
    if axis is None:
        return g.node("Squeeze", x)
    need(x.ty.shape is not None and call.ty.shape is not None, "for a known shape")
    axes = [i for i in axis if not sizes.differ(x.ty.shape[i], 1)]
    need(len(axes) == x.ty.ndim - call.ty.ndim, "for axes that are known to be 1")
    return g.node("Squeeze", x, axes=front(g, axes, x)) if axes else x


@writes(ops.concat)
def _(g: Emitter, call: Call, parts: Any, *, axis: int | None) -> Any:
    return g.node("Concat", *g.fields(parts), axis=front(g, [axis or 0], call)[0])


@writes(ops.stack)
def _(g: Emitter, call: Call, parts: Any, *, axis: int | None) -> Any:
    slices = [ops.expand_dims(part, axis=axis or 0) for part in g.fields(parts)]
    return ops.concat(slices, axis=axis or 0)


@writes(ops.split)
def _(g: Emitter, call: Any, x: Any, *, indices_or_sections: Any, axis: int) -> Any:
    if not hasattr(call.ty, "fields"):
        return x
    need(
        all(part.shape and part.shape[axis] is not None for part in call.ty.fields),
        "for known sizes",
    )
    lengths = [part.shape[axis] for part in call.ty.fields]
    if type(indices_or_sections) is not int and sorted(indices_or_sections) != [
        *indices_or_sections
    ]:
        bounds = zip([0, *indices_or_sections], [*indices_or_sections, _END])
        return Tuple(
            tuple(ops.strided_slice(x, [axis], [max(a, 0)], [max(b, 0)]) for a, b in bounds)
        )
    return g.node("Split", x, outputs=len(lengths), split=g.sizes(lengths), axis=axis)


@writes(ops.strided_slice)
def _(g: Emitter, call: Call, x: Any, *bounds: Any, assume_inbound: bool) -> Any:
    axes, starts, ends, *given = parts = list(map(static_value, bounds))
    need(all(part is not None and None not in part for part in parts), "for bounds that are sizes")
    steps = given[0] if given and any(step != 1 for step in given[0]) else None
    if not axes:
        return x
    for axis, start, end, step in zip(axes, starts, ends, steps or ()):
        if not sizes.at_most(0, step):
            size = x.ty.shape[axis] if x.ty.shape else None
            inside = sizes.at_most(-1, start) or sizes.at_most(-start, size) or assume_inbound
            need(inside and end not in (_END, 2**31 - 1), "for a backward slice that starts inside")
    where = {"starts": g.sizes(starts), "ends": g.sizes(ends), "axes": front(g, axes, x)}
    return g.node("Slice", x, **where, steps=steps and g.sizes(steps))


@writes(ops.onnx.slice)
def _(g: Emitter, call: Call, x: Any, starts: Any, ends: Any, *, axes: Any, steps: Any) -> Any:
    steps = steps if any(step != 1 for step in steps) else None
    return g.node("Slice", x, starts=g.value(starts), ends=g.value(ends), axes=axes, steps=steps)


@writes(ops.take)
def _(g: Emitter, call: Call, x: Any, indices: Any, *, axis: int | None, mode: str) -> Any:
    need(mode != "nan", "without the mode nan")
    if hasattr(indices.ty, "shape") and (mode != "fast" or indices.ty.dtype != "int32"):
        indices = cast(indices, "int64")
    if mode != "fast":
        size = ops.take(ops.onnx.shape(x), const((axis or 0) % rank_of(x), "int64"))
        clipped = ops.maximum(ops.minimum(indices, size - 1), 0)
        indices = clipped if mode == "clip" else ops.floor_mod(indices, size)
    return g.node("Gather", x, indices, axis=front(g, [axis], x)[0] if axis else None)


@writes(ops.scatter_nd, ops.scatter_elements)
def _(
    g: Emitter, call: Call, x: Any, at: Any, new: Any, *, reduction: str, axis: Any = None
) -> Any:
    names = {ours: theirs for theirs, ours in table.SCATTERS.items()}
    need(reduction in names, f"without the reduction {reduction}")
    if reduction in ("max", "min"):
        g.at_least(18, "Scatter")
    how = None if reduction == "update" else names[reduction]
    if axis is None:
        return g.node("ScatterND", x, cast(at, "int64"), new, reduction=how)
    return g.node("ScatterElements", x, at, new, axis=axis, reduction=how)


@writes(ops.gather_nd)
def _(g: Emitter, call: Call, x: Any, indices: Any, *, batch_dims: int) -> Any:
    return g.node("GatherND", x, cast(indices, "int64"), batch_dims=batch_dims or None)


@writes(ops.tile)
def _(g: Emitter, call: Call, x: Any, *, repeats: Any) -> Any:
    missing = len(repeats) - rank_of(x)
    x = ops.expand_dims(x, axis=list(range(missing))) if missing > 0 else x
    return g.node("Tile", x, repeats=[1] * -missing + list(repeats))


@writes(ops.repeat)
def _(g: Emitter, call: Any, x: Any, *, repeats: int, axis: int | None) -> Any:
    x, axis = (ops.flatten(x), 0) if axis is None else (x, axis % rank_of(x))
    need(call.ty.shape is not None and None not in call.ty.shape, "for a known shape")
    counts = [repeats if i == axis + 1 else 1 for i in range(rank_of(x) + 1)]
    return ops.reshape(
        ops.tile(ops.expand_dims(x, axis=axis + 1), repeats=counts), ShapeExpr(call.ty.shape)
    )


@writes(ops.meshgrid)
def _(g: Emitter, call: Any, vectors: Any, *, indexing: str) -> Any:
    parts = g.fields(vectors)
    axes = list(range(len(parts)))
    order = [*axes[:2][::-1], *axes[2:]] if indexing == "xy" else axes
    flat = [ops.flatten(part) for part in parts]
    shape = ops.concat([ops.onnx.shape(flat[i]) for i in order])
    lines = [ops.expand_dims(x, axis=[i for i in axes if i != at]) for x, at in zip(flat, order)]
    return Tuple(tuple(ops.onnx.expand(line, shape) for line in lines))

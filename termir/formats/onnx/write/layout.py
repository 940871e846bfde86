"""The nodes for operators that make, move and index tensors."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from termir import ops
from termir.eval import evaluate
from termir.ir import (
    Call,
    Constant,
    Expr,
    PrimValue,
    Shape,
    ShapeExpr,
    TensorType,
    Tuple,
    TupleType,
    const,
    sizes,
    static_value,
)
from termir.ops import relay
from termir.ops.common import Axes
from termir.ops.onnx import protos

from .. import counterparts as table
from .common import Written, cast, fields, need, rank_of, shape_of, size_of, spell_out, writes
from .emitter import Emitter

_END = 2**63 - 1


def _unit_axes(short: Shape, long: Shape) -> list[int] | None:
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
def _(g: Emitter, call: Call, x: Expr, shape: Expr) -> Written:
    old, new = x.ty.shape, call.ty.shape
    if new is not None and (target := ops.onnx.constant_target(old, new, g.facts)) is not None:
        return g.node("Reshape", x, shape=target)
    if old is not None and new is not None:
        if axes := _unit_axes(old, new):
            return g.node("Unsqueeze", x, axes=axes)
        if axes := _unit_axes(new, old):
            return g.node("Squeeze", x, axes=axes)
        for axis in range(len(old) + 1) if len(new) == 2 else ():
            if all(map(sizes.equal, new, map(sizes.product, (old[:axis], old[axis:])))):
                return g.node("Flatten", x, axis=axis)
        # Axes of size 1 may bring the symbolic sizes to the places where a 0 copies them.
        for axis, count in product(range(len(old)), range(1, len(new))):
            if target := ops.onnx.constant_target(old[:axis] + (1,) * count + old[axis:], new):
                padded = g.node("Unsqueeze", x, axes=list(range(axis, axis + count)))
                return g.node("Reshape", padded, shape=target)
    if g.opset >= 14:
        return g.node("Reshape", x, shape, allowzero=1)
    if g.originals and new is not None:
        (facts := g.facts.copy()).note_axes(new)
        if facts.reshaped(old, new, allowzero=False) == new:
            return g.node("Reshape", x, shape)
    # Here a 0 copies the size of its axis. So an empty `x` is first made empty along every axis.
    column = g.node("Reshape", x, shape=[-1] + [1] * (rank_of(call) - 1))
    repeats = const([1] * (rank_of(call) or 1), "int64") * cast(cast(ops.size(x), "bool"), "int64")
    return g.node("Reshape", g.node("Tile", column, repeats), shape)


@writes(ops.permute_dims)
def _(g: Emitter, call: Call, x: Expr, *, axes: Axes | None) -> Written:
    return g.node("Transpose", x, perm=[i % len(axes) for i in axes] if axes else None)


spell_out(
    {
        ops.flip: lambda x, axis: ops.strided_slice(x, [axis], [-1], [-_END], [-1]),
        ops.flatten: lambda x: ops.onnx.reshape(x, const([-1], "int64")),
        ops.zeros: lambda shape, dtype: ops.full(shape, const(0, dtype)),
        ops.ones: lambda shape, dtype: ops.full(shape, const(1, dtype)),
        ops.zeros_like: lambda x, dtype: ops.zeros(ops.shape_of(x), dtype=dtype or x.ty.dtype),
        ops.ones_like: lambda x, dtype: ops.ones(ops.shape_of(x), dtype=dtype or x.ty.dtype),
        ops.full_like: lambda x, fill, dtype: ops.full(
            ops.shape_of(x), fill, dtype=dtype or x.ty.dtype
        ),
    }
)


@writes(ops.reverse_sequence)
def _(g: Emitter, call: Call, x: Expr, lengths: Expr, *, seq_axis: int, batch_axis: int) -> Written:
    need({seq_axis, batch_axis} == {0, 1}, "for the first two axes")
    lengths = ops.minimum(ops.maximum(cast(lengths, "int64"), 0), size_of(x, seq_axis))
    return g.node("ReverseSequence", x, lengths, batch_axis=batch_axis, time_axis=seq_axis)


@writes(relay.reshape)
def _(g: Emitter, call: Call, x: Expr, *, newshape: Axes) -> Written:
    need(min(newshape, default=0) >= -1, "without the codes below -1")
    return g.node("Reshape", x, shape=newshape)


@writes(ops.onnx.reshape)
def _(g: Emitter, call: Call, x: Expr, target: Expr, *, allowzero: bool) -> Written:
    return g.node("Reshape", x, target, allowzero=1 if allowzero else None)


@writes(ops.onnx.sizes)
def _(g: Emitter, call: Call, values: Expr, *, shape: Axes) -> Written:
    if not shape:
        return g.scalar(static_value(values)[0])
    vector = g.vector(static_value(values))
    return vector if len(shape) == 1 else g.node("Reshape", vector, shape=shape)


@writes(ops.onnx.tile)
def _(g: Emitter, call: Call, x: Expr, repeats: Expr) -> Written:
    return g.node("Tile", x, repeats)


@writes(ops.onnx.expand)
def _(g: Emitter, call: Call, x: Expr, target: Expr) -> Written:
    return g.node("Expand", x, target)


@writes(ops.broadcast_to)
def _(g: Emitter, call: Call, x: Expr, shape: Expr) -> Written:
    if g.opset < 8 and x.ty.dtype in table.FLOATS | {"int32", "int64"}:
        return x * ops.ones(shape, dtype=x.ty.dtype)
    if isinstance(shape, ShapeExpr) and x.ty.shape is not None:
        old = (None,) * (len(shape.values) - rank_of(x)) + x.ty.shape
        kept = [type(b) is not int and sizes.equal(a, b) for a, b in zip(old, shape.values)]
        target = [1 if same else size for same, size in zip(kept, shape.values)]
        return g.node("Expand", x, g.vector(target))
    return g.node("Expand", x, shape)


@writes(ops.full, ops.onnx.full)
def _(g: Emitter, call: Call, shape: Expr, fill: Expr, **_: object) -> Written:
    dtype = call.ty.dtype
    if g.opset < 9 and call.ty.ndim is not None:
        one = cast(ops.reshape(fill, (1,) * rank_of(call)), dtype)
        return g.node("Tile", one, shape) if call.ty.ndim else one
    if not isinstance(fill, Constant) or dtype not in protos.PLAIN_DTYPES:
        return g.node("Expand", cast(fill, dtype), shape)
    with np.errstate(all="ignore"):
        return g.node("ConstantOfShape", shape, value=const(fill.data.reshape(1).astype(dtype)))


@writes(ops.arange)
def _(g: Emitter, call: Call, *bounds: Expr, dtype: str | None) -> Written:
    numbers = list(map(static_value, bounds))
    if any(type(number) is float for number in numbers):
        need(call.ty.static_shape is not None, "for constant bounds, if they are floats")
        return const(evaluate(call))
    steps = g.node("Range", *bounds)
    return steps if call.ty.dtype == bounds[0].ty.dtype else g.cast(steps, call.ty.dtype)


@writes(ops.eye, ops.eye_like)
def _(g: Emitter, call: Call, *args: Expr, dtype: str | None) -> Written:
    is_like = call.op is ops.eye_like
    k = static_value(args[-1]) if len(args) == 3 - is_like else 0
    need(type(k) is int, "for a constant diagonal")
    shape = ops.shape_of(args[0]) if is_like else ShapeExpr(shape_of(call))
    return g.cast(g.node("EyeLike", ops.zeros(shape, dtype="float32"), k=k), call.ty.dtype)


@writes(ops.tril, ops.triu)
def _(g: Emitter, call: Call, x: Expr, k: Expr | None = None) -> Written:
    return g.node("Trilu", x, k, upper=int(call.op is ops.triu))


@writes(ops.one_hot)
def _(
    g: Emitter, call: Call, indices: Expr, on: Expr, off: Expr, *, depth: int, axis: int
) -> Written:
    need(type(on) is type(off) is PrimValue, "for constant values")
    axis %= rank_of(call)
    steps = np.arange(depth).reshape(-1, *[1] * (rank_of(call) - axis - 1))
    hot = ops.equal(ops.expand_dims(cast(indices, "int64"), axis=axis), const(steps, "int64"))
    return ops.where(hot, *[const(static_value(value), call.ty.dtype) for value in (on, off)])


def front(g: Emitter, axes: Sequence[int], x: Expr) -> Sequence[int]:
    """Axes as the opset takes them: negative ones came with opset 11, though models had them."""
    if g.opset >= 11 or min(axes) >= 0 or (x.ty.ndim is None and g.originals):
        return axes
    return [axis % rank_of(x) for axis in axes]


@writes(ops.expand_dims)
def _(g: Emitter, call: Call, x: Expr, *, axis: Axes | None) -> Written:
    return g.node("Unsqueeze", x, axes=front(g, axis, call)) if axis else x


@writes(ops.squeeze)
def _(g: Emitter, call: Call, x: Expr, *, axis: Axes | None) -> Written:
    if axis is None:
        return g.node("Squeeze", x)
    axes = [i for i in axis if not sizes.differ(shape_of(x)[i], 1)]
    need(len(axes) == rank_of(x) - rank_of(call), "for axes that are known to be 1")
    return g.node("Squeeze", x, axes=front(g, axes, x)) if axes else x


@writes(ops.concat)
def _(g: Emitter, call: Call, parts: Expr, *, axis: int | None) -> Written:
    return g.node("Concat", *fields(parts), axis=front(g, [axis or 0], call)[0])


@writes(ops.stack)
def _(g: Emitter, call: Call, parts: Expr, *, axis: int | None) -> Written:
    slices = [ops.expand_dims(part, axis=axis or 0) for part in fields(parts)]
    return ops.concat(slices, axis=axis or 0)


@writes(ops.split)
def _(g: Emitter, call: Call, x: Expr, *, indices_or_sections: int | Axes, axis: int) -> Written:
    if not isinstance(call.ty, TupleType):
        return x
    lengths = [part.shape[axis] if part.shape else None for part in call.ty.fields]
    cuts = [] if isinstance(indices_or_sections, int) else list(indices_or_sections)
    if cuts and (None in lengths or sorted(cuts) != cuts):
        bounds = zip([0, *cuts], [*cuts, _END])
        return Tuple(
            tuple(ops.strided_slice(x, [axis], [max(a, 0)], [max(b, 0)]) for a, b in bounds)
        )
    return g.outputs(len(lengths), "Split", x, split=g.sizes(lengths), axis=axis)


@writes(ops.strided_slice)
def _(g: Emitter, call: Call, x: Expr, *bounds: Expr, assume_inbound: bool) -> Written:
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
def _(
    g: Emitter, call: Call, x: Expr, starts: Expr, ends: Expr, *, axes: Axes, steps: Axes
) -> Written:
    given = steps if any(step != 1 for step in steps) else None
    return g.node("Slice", x, starts=g.value(starts), ends=g.value(ends), axes=axes, steps=given)


@writes(ops.take)
def _(g: Emitter, call: Call, x: Expr, indices: Expr, *, axis: int | None, mode: str) -> Written:
    need(mode != "nan", "without the mode nan")
    if isinstance(indices.ty, TensorType) and (mode != "fast" or indices.ty.dtype != "int32"):
        indices = cast(indices, "int64")
    if mode != "fast":
        size = size_of(x, axis or 0)
        clipped = ops.maximum(ops.minimum(indices, size - 1), 0)
        indices = clipped if mode == "clip" else ops.floor_mod(indices, size)
    return g.node("Gather", x, indices, axis=front(g, [axis], x)[0] if axis else None)


@writes(ops.scatter_nd, ops.scatter_elements)
def _(
    g: Emitter, call: Call, x: Expr, at: Expr, new: Expr, *, reduction: str, axis: int | None = None
) -> Written:
    names: dict[str, str] = {ours: theirs for theirs, ours in table.SCATTERS.items()}
    need(reduction in names, f"without the reduction {reduction}")
    if reduction in ("max", "min"):
        g.at_least(18, "Scatter")
    how = None if reduction == "update" else names[reduction]
    op_type = "ScatterND" if axis is None else "ScatterElements"
    if how and not g.is_original(op_type, x.ty.dtype):
        need(x.ty.dtype not in ("float16", "bool"), f"without a reduction, for {x.ty.dtype}")
    if axis is None:
        return g.node(op_type, x, cast(at, "int64"), new, reduction=how)
    return g.node(op_type, x, at, new, axis=axis, reduction=how)


@writes(ops.gather_nd)
def _(g: Emitter, call: Call, x: Expr, indices: Expr, *, batch_dims: int) -> Written:
    return g.node("GatherND", x, cast(indices, "int64"), batch_dims=batch_dims or None)


@writes(ops.tile)
def _(g: Emitter, call: Call, x: Expr, *, repeats: Axes) -> Written:
    missing = len(repeats) - rank_of(x)
    x = ops.expand_dims(x, axis=list(range(missing))) if missing > 0 else x
    return g.node("Tile", x, repeats=[1] * -missing + list(repeats))


@writes(ops.repeat)
def _(g: Emitter, call: Call, x: Expr, *, repeats: int, axis: int | None) -> Written:
    x, axis = (ops.flatten(x), 0) if axis is None else (x, axis % rank_of(x))
    if None in shape_of(x) and isinstance(size := shape_of(x)[axis], int):
        return ops.take(x, const(np.arange(size).repeat(repeats), "int64"), axis=axis)
    counts = [repeats if i == axis + 1 else 1 for i in range(rank_of(x) + 1)]
    return ops.reshape(
        ops.tile(ops.expand_dims(x, axis=axis + 1), repeats=counts), ShapeExpr(shape_of(call))
    )


@writes(ops.meshgrid)
def _(g: Emitter, call: Call, vectors: Expr, *, indexing: str) -> Written:
    parts = fields(vectors)
    axes = list(range(len(parts)))
    order = [*axes[:2][::-1], *axes[2:]] if indexing == "xy" else axes
    flat = [ops.flatten(part) for part in parts]
    shape = ops.concat([ops.onnx.shape(flat[i]) for i in order])
    lines = [ops.expand_dims(x, axis=[i for i in axes if i != at]) for x, at in zip(flat, order)]
    return Tuple(tuple(ops.onnx.expand(line, shape) for line in lines))

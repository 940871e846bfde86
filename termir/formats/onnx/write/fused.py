"""The nodes for `ops.fused`.

Those operators broadcast, and ONNX's mostly do not. So an operand is expanded unless the types show
that it has the sizes that onnxruntime asks for.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce
from itertools import dropwhile
from typing import TypeAlias

import numpy as np

from termir import ops
from termir.ir import Call, Constant, Expr, ShapeExpr, Size, const
from termir.ops import fused
from termir.ops.common import broadcast_exactly, static

from .common import Written, rank_of, shape_of, writes
from .emitter import Emitter

FUSED_OPSET = 23
"""The first that has `Attention` and `RotaryEmbedding`. In earlier ones they are spelt out."""

_IN_ONNXRUNTIME = ("float16", "float32")
_OUT_OF_REACH = -1e9
"""A score so low that beside any other it gets no weight."""
_ABSORBING = -1e30
"""A float32 so low that adding a score to it changes nothing."""

_Axis: TypeAlias = tuple[Expr, int]
_Extent: TypeAlias = Size | Call


def _is_float32(*numbers: float) -> bool:
    """Whether an attribute, which has 32 bits, holds each with all those digits."""
    limits = np.finfo(np.float32)
    return all(not number or limits.tiny <= abs(number) <= limits.max for number in numbers)


@writes(fused.gemm)
def _(
    g: Emitter, call: Call, *args: Expr, alpha: float, beta: float, trans_a: bool, trans_b: bool
) -> Written:
    is_rounded = any(float(np.float32(k)) != k for k in (alpha, beta) if _is_float32(k))
    if not _is_float32(alpha, beta) or (is_rounded and call.ty.dtype == "float64"):
        return None
    if len(args) == 2 and g.opset < 11:
        return None
    factors = {name: float(k) for name, k in (("alpha", alpha), ("beta", beta)) if k != 1}
    return g.node(
        "Gemm", *args, transA=int(trans_a) or None, transB=int(trans_b) or None, **factors
    )


def _extent(*axes: _Axis) -> _Extent:
    """The size that these axes broadcast to, or a vector that computes it."""
    (size,) = broadcast_exactly(*[(shape_of(x)[axis],) for x, axis in axes])
    if size is not None:
        return size
    lengths = [_length(x, axis) for x, axis in axes if shape_of(x)[axis] != 1]
    return reduce(ops.maximum, dict.fromkeys(lengths))


def _length(x: Expr, axis: int) -> Call:
    start = axis % rank_of(x)
    return ops.onnx.shape(x, start=start, end=start + 1)


def _vector(extents: Sequence[_Extent]) -> Expr:
    known = [extent for extent in extents if not isinstance(extent, Call)]
    if len(known) == len(extents):
        return ops.shape_to_tensor(ShapeExpr(tuple(known)))
    parts = [extent if isinstance(extent, Call) else _vector([extent]) for extent in extents]
    return ops.concat(parts) if parts[1:] else parts[0]


def _expanded(x: Expr, *extents: _Extent) -> Expr:
    """`x` with these sizes on its last axes. It keeps its own where one is 1."""
    wanted = [
        1 if extent == 1 or extent == _extent((x, axis)) else extent
        for axis, extent in enumerate(extents, -len(extents))
    ]
    wanted = list(dropwhile(lambda extent: extent == 1, wanted))
    return ops.onnx.expand(x, _vector(wanted)) if wanted else x


def _lifted(x: Expr, rank: int) -> Expr:
    missing = list(range(rank - rank_of(x)))
    return ops.expand_dims(x, axis=missing) if missing else x


def _bias(masks: Sequence[Expr], fill: float, dtype: str) -> Expr | None:
    """One mask for all; None if adding `fill` to a score would not have the effect of taking it."""
    are_bools = [mask.ty.dtype == "bool" for mask in masks]
    if are_bools == [True] and fill == -math.inf:
        return masks[0]
    if are_bools == [True] and fill <= _OUT_OF_REACH and dtype == "float32":
        return ops.where(masks[0], const(0, dtype), const(2 * _ABSORBING, dtype))
    if any(are_bools) and fill > _ABSORBING:
        return None
    total: Expr = const(0, dtype) if are_bools[0] else masks[0]
    for mask in masks[not are_bools[0] :]:
        total = ops.where(mask, total, fill) if mask.ty.dtype == "bool" else total + mask
    # onnxruntime takes the least float for -inf, and so gives zeros for a row that has no other.
    least = np.finfo(dtype).min
    if isinstance(total, Constant) and least not in total.data:
        return total
    return ops.where(ops.equal(total, const(least)), const(np.nextafter(least, -least)), total)


@writes(fused.attention)
def _(
    g: Emitter,
    call: Call,
    q: Expr,
    k: Expr,
    v: Expr,
    *masks: Expr,
    scale: float,
    groups: int,
    softcap: float,
    fill: float,
    causal: bool,
) -> Written:
    rank, dtype = call.ty.ndim, call.ty.dtype or ""
    if g.opset < FUSED_OPSET or rank is None or dtype not in _IN_ONNXRUNTIME:
        return None
    bias = _bias(masks, fill, dtype) if masks else None
    if scale <= 0 or not _is_float32(scale, softcap) or (masks and bias is None):
        return None

    def across(axis: int, *operands: Expr) -> _Extent:
        return _extent(*[(x, axis) for x in operands if rank_of(x) >= -axis])

    batch, rows, keys = across(-rank, q, k, v, *masks), across(-2, q, *masks), across(-2, v)
    heads: list[_Extent] = []
    shared: list[_Extent] = []
    if rank == 4:
        count = across(-3, q, k, v, *masks) if groups == 1 else shape_of(call)[1]
        if count is None:
            return None
        heads, shared = [count], [across(-3, k, v)]
    inputs = [
        _expanded(q, batch, *heads, rows, 1),
        *[_expanded(x, batch, *shared, keys, 1) for x in (k, v)],
    ]
    if bias is not None:
        bias = _lifted(bias, 2)
        bias = ops.expand_dims(bias, axis=1) if rank_of(bias) == rank == 3 else bias
        inputs.append(_expanded(bias, rows, keys))
    one_head = {"q_num_heads": 1, "kv_num_heads": 1} if rank == 3 else {}
    options = {"softcap": abs(float(softcap)) or None, "is_causal": int(causal) or None}
    return g.node("Attention", *inputs, scale=float(scale), **options, **one_head)


@writes(fused.rotary_embedding)
def _(g: Emitter, call: Call, x: Expr, cos: Expr, sin: Expr, *, interleaved: bool) -> Written:
    """ONNX has tables of `(batch, sequence, pairs)`, and heads before or after the sequence."""
    rank = call.ty.ndim
    if g.opset < FUSED_OPSET or call.ty.dtype not in _IN_ONNXRUNTIME:
        return None
    if rank not in (3, 4) or rank != x.ty.ndim:
        return None
    pairs, features = shape_of(cos)[-1], shape_of(x)[-1]
    if not (isinstance(pairs, int) and isinstance(features, int) and pairs and features % 2 == 0):
        return None
    tables, shape = [_lifted(table, rank_of(x)) for table in (cos, sin)], shape_of(x)
    head_axes = [axis for axis in (1, 2) if all(shape_of(t)[axis] == 1 for t in tables)]
    head_axis = 0 if rank == 3 else head_axes[0] if head_axes else None
    if head_axis is None or (head_axis == 2 and not isinstance(shape[2], int)):
        return None

    axes = (0, 2 if head_axis == 1 else 1)
    batch, length = (_extent(*[(each, axis) for each in (x, *tables)]) for axis in axes)
    tables = [ops.squeeze(table, axis=head_axis) if head_axis else table for table in tables]
    tables = [_expanded(table, batch, length, 1) for table in tables]
    x = _expanded(x, batch, *([1, length] if head_axis == 1 else [length, 1][: rank_of(x) - 2]), 1)
    turn = partial(
        g.node,
        "RotaryEmbedding",
        interleaved=int(interleaved) or None,
        rotary_embedding_dim=None if 2 * pairs == features else 2 * pairs,
    )
    if head_axis != 2:
        return turn(x, *tables, num_heads=None if head_axis else 1)
    heads = static(shape[2])
    flat = turn(g.node("Reshape", x, shape=[0, 0, heads * features]), *tables, num_heads=heads)
    return g.node("Reshape", flat, shape=[0, 0, heads, features])

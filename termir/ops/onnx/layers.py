"""ONNX's layers that are more than one call of another operator. Each is its expansion."""

from __future__ import annotations

import math

import numpy as np

from termir.ir import (
    Call,
    Expr,
    OpKind,
    TensorType,
    Tuple,
    TupleType,
    Type,
    const,
    operator,
    sizes,
)
from termir.ir import domains as dom
from termir.ir.interpretations import Shapes

from .. import fused
from ..binary import clip, equal, where
from ..combine import concat
from ..common import FLOATS, require, require_float, static
from ..create import arange
from ..index import take
from ..manipulate import expand_dims, reshaped, swapped
from ..nn.checks import shape_of_rank
from ..operands import dims, need, shape_in


@operator("onnx.hard_sigmoid", kind=OpKind.ELEMENTWISE, generated=False, onnx="HardSigmoid")
def hard_sigmoid(x: TensorType, *, alpha: float = 0.2, beta: float = 0.5) -> Type:
    """`alpha * x + beta`, kept between 0 and 1."""
    require_float(x)
    return x


@operator("onnx.hard_swish", kind=OpKind.ELEMENTWISE, generated=False, onnx="HardSwish")
def hard_swish(x: TensorType) -> Type:
    """`x * hard_sigmoid(x, alpha=1 / 6)`."""
    require_float(x)
    return x


hard_sigmoid.def_expansion(lambda x, *, alpha, beta: clip(x * alpha + beta, 0, 1))
hard_swish.def_expansion(lambda x: x * hard_sigmoid(x, alpha=1 / 6))
for _op in (hard_sigmoid, hard_swish):
    _op.def_domains(x=FLOATS)


def _by_head(x: TensorType, heads: int) -> tuple[sizes.Size, ...]:
    """Its shape as `(batch, heads, sequence, features)`. Rank 3 has the heads side by side."""
    if not heads:
        return shape_of_rank(x, 4, "without a number of heads, an operand")
    batch, length, width = shape_of_rank(x, 3, "with a number of heads, an operand")
    require(not sizes.differ(sizes.apply("floormod", width, heads), 0), "the heads are uneven")
    return batch, heads, length, sizes.apply("floordiv", width, heads)


def _split_heads(x: Expr, heads: int) -> Expr:
    if not heads:
        return x
    batch, length, width = dims(x)
    return swapped(reshaped(x, (batch, length, heads, width // heads)), 1, 2)


def _joined_heads(x: Expr, heads: int) -> Expr:
    if not heads:
        return x
    batch, _, length, features = dims(x)
    return reshaped(swapped(x, 1, 2), (batch, length, heads * features))


@operator("onnx.attention", generated=False)
def attention(
    query: TensorType,
    key: TensorType,
    value: TensorType,
    *others: TensorType,
    scale: float | None = None,
    softcap: float = 0.0,
    is_causal: int = 0,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
) -> Type:
    """ONNX's `Attention`. `others` are a mask, or a cache of keys and one of values, or all three.

    With a cache it gives a tuple: the result, and the cache with the new keys and values.
    """
    require_float(query)
    require(len(others) <= 3, "expected at most a mask and two caches")
    require(bool(q_num_heads) == bool(kv_num_heads), "expected both numbers of heads, or neither")
    batch, heads, rows, _ = _by_head(query, q_num_heads)
    k, v = (_by_head(x, kv_num_heads) for x in (key, value))
    shape = (
        (batch, rows, sizes.product([heads, v[3]])) if q_num_heads else (batch, heads, rows, v[3])
    )
    result = TensorType(shape, query.dtype)
    if len(others) < 2:
        return result
    caches = [
        TensorType((*new[:2], sizes.total([_by_head(old, 0)[2], new[2]]), new[3]), old.dtype)
        for old, new in zip(others[-2:], (k, v))
    ]
    return TupleType((result, *caches))


@attention.def_expansion
def _(
    query: Expr,
    key: Expr,
    value: Expr,
    *others: Expr,
    scale: float | None,
    softcap: float,
    is_causal: int,
    q_num_heads: int,
    kv_num_heads: int,
) -> Expr:
    masks, cache = list(others[: len(others) % 2]), others[len(others) % 2 :]
    q, new = _split_heads(query, q_num_heads), [_split_heads(x, kv_num_heads) for x in (key, value)]
    k, v = [concat(pair, axis=2) for pair in zip(cache, new)] or new
    heads, shared, features = (shape_in(x.ty)[axis] for x, axis in ((q, 1), (new[0], 1), (q, 3)))
    need(type(heads) is type(shared) is type(features) is int, "it needs the sizes of the heads")
    if masks and masks[0].ty.dtype != "bool":  # onnxruntime takes the least float for -inf
        least = const(np.finfo(np.dtype(masks[0].ty.dtype)).min)
        masks = [where(equal(masks[0], least), -math.inf, masks[0])]
    if is_causal and cache:
        past, rows, keys = (dims(x)[2] for x in (cache[0], q, new[0]))
        masks.append(expand_dims(arange(past, past + rows), axis=1) >= arange(past + keys))
    result: Expr = fused.attention(
        *(q, k, v, *masks),
        scale=static(features) ** -0.5 if scale is None else scale,
        groups=static(heads) // static(shared),
        softcap=softcap,
        causal=bool(is_causal and not cache),
    )
    result = _joined_heads(result, q_num_heads)
    return Tuple((result, k, v)) if cache else result


@attention.def_flops
def _(call: Call, operands: Shapes, results: Shapes) -> int:
    """The two products. The keys' sequence is their last axis but one, in either rank."""
    keys = (results[1:] or operands[1:])[0][-2]
    return 2 * keys * (math.prod(operands[0]) + math.prod(results[0]))


attention.def_domains(
    query=dom.ranked(4, 4, dom.FLOAT),
    key=lambda query: dom.like(query, *query.shape[:2], dom.SIZE, query.shape[3]),
    value=lambda key: dom.like(key, *key.shape[:3], dom.SIZE),
    others=lambda query, key: dom.like(query, query.shape[2], key.shape[2]),
    **dict.fromkeys(("q_num_heads", "kv_num_heads"), dom.one_of(0).rarely(dom.POSITIVE)),
)


@operator("onnx.rotary_embedding", kind=OpKind.INJECTIVE, generated=False)
def rotary_embedding(
    x: TensorType,
    cos: TensorType,
    sin: TensorType,
    positions: TensorType | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
) -> Type:
    """ONNX's `RotaryEmbedding`. The tables have a row of angles for each place in each sequence of
    the batch, or else `positions` says which of their rows that is."""
    require_float(x)
    _by_head(x, num_heads)
    for table in (cos, sin):
        shape_of_rank(table, 3 if positions is None else 2, "a table")
    return x


@rotary_embedding.def_expansion
def _(
    x: Expr,
    cos: Expr,
    sin: Expr,
    positions: Expr | None = None,
    *,
    interleaved: int,
    num_heads: int,
) -> Expr:
    rows = (cos, sin) if positions is None else [take(t, positions, axis=0) for t in (cos, sin)]
    cos, sin = (expand_dims(table, axis=1) for table in rows)
    turned = fused.rotary_embedding(_split_heads(x, num_heads), cos, sin, bool(interleaved))
    return _joined_heads(turned, num_heads)


rotary_embedding.def_domains(
    x=dom.TensorOf(dom.each(dom.SIZE, dom.SIZE, dom.SIZE, dom.one_of(2, 4)), dom.FLOAT),
    cos=lambda x: dom.like(x, x.shape[0], x.shape[2], x.shape[3] // 2),
    sin=lambda cos: dom.like(cos, *cos.shape),
    num_heads=dom.one_of(0).rarely(dom.POSITIVE),
)

"""Scaled dot-product attention, on operands shaped `(batch, sequence, heads, features)`."""

from __future__ import annotations

import math
from typing import Literal

from termir.ir import Call, Expr, Op, TensorType, Type, operator, sizes
from termir.ir import domains as dom
from termir.ir.interpretations import Shapes

from ..binary import logical_and, maximum, where
from ..common import broadcast_shape, common_dtype, require_float, same_size, static
from ..create import arange, element_count, ones_like
from ..manipulate import aligned, permute_dims, repeat, swapped
from ..operands import need, shape_in
from ..statistical import cumsum
from ..unary import as_dtype, in_wide_floats, sqrt
from .activation import softmax
from .checks import check_groups, check_integers, common_shape, divisors_of, shape_of_rank
from .spelling import as_float


def positions(x: Expr, axis: int) -> Expr:
    """0, 1, 2, ... along an axis, as a tensor that broadcasts with `x`."""
    size = shape_in(x.ty)[axis]
    if size is None:
        return cumsum(ones_like(x, dtype="int64"), axis=axis, exclusive=True)
    return aligned(arange(0, size, 1, dtype="int64"), (axis,), x)


@in_wide_floats
def _attend(
    query: Expr,
    key: Expr,
    value: Expr,
    *,
    bias: Expr | None,
    scale: float | None,
    causal_mask: str | None,
    window_size: int | None,
) -> Expr:
    need(query.ty.ndim == key.ty.ndim == value.ty.ndim == 4, "it needs every rank")
    heads, shared = shape_in(query.ty)[2], shape_in(key.ty)[2]
    if not sizes.equal(heads, shared):
        need(type(heads) is type(shared) is int, "it needs the numbers of heads")
        key, value = (repeat(x, static(heads) // static(shared), axis=2) for x in (key, value))
    scores = swapped(query, 1, 2) @ permute_dims(key, axes=(0, 2, 3, 1))
    scores = (
        scores / sqrt(element_count(swapped(query, 1, 2), (3,), query.ty.dtype))
        if scale is None
        else scores * scale
    )
    if bias is not None:
        scores = scores + as_dtype(bias, scores.ty.dtype)
    if causal_mask is not None:
        age = positions(scores, 2) - positions(scores, 3)
        if causal_mask == "BottomRight":
            rows, columns = (element_count(scores, (axis,), "int64") for axis in (2, 3))
            age = age + maximum(columns - rows, rows - columns)
        seen = logical_and(age >= 0, age < window_size) if window_size else age >= 0
        scores = where(seen, scores, -math.inf)
    return swapped(softmax(scores) @ swapped(value, 1, 2), 1, 2)


def _flops(call: Call, operands: Shapes, results: Shapes) -> int:
    """The two products, as is usual; the softmax between them is small beside those."""
    query, key, value = operands[:3]
    return 2 * math.prod(query[:-1]) * key[1] * (query[-1] + value[-1])


def _keys(query: TensorType) -> dom.Domain:
    batch, _, heads, depth = shape_in(query)
    return dom.like(query, batch, dom.SIZE, dom.one_of(heads) | divisors_of(heads), depth)


def _biases(query: TensorType, key: TensorType) -> dom.Domain:
    batch, rows, heads, _ = shape_in(query)
    shapes = dom.narrower((batch, heads, rows, shape_in(key)[1]))
    return dom.TensorOf(shapes, dom.one_of(query.dtype)).rarely(dom.TensorOf(shapes))


def _attention(name: str) -> Op:
    @operator(name)
    def op(
        query: TensorType,
        key: TensorType,
        value: TensorType,
        bias: TensorType | None = None,
        *,
        scale: float | None = None,
        causal_mask: Literal[None, "TopLeft", "BottomRight"] = None,
        window_size: int | None = None,
    ) -> Type:
        """`softmax(scale * query @ key.T + bias) @ value`; heads may share keys and values.

        Under a causal mask a query sees no later key, and only the last `window_size` others.
        """
        require_float(query)
        if window_size is not None:
            check_integers("window_size", (window_size,), 1, 1)
        q, k, v = (shape_of_rank(x, 4, "every operand") for x in (query, key, value))
        common_shape(k[:3], v[:3], "keys and values")
        same_size(q[0], k[0], "batch sizes")
        same_size(q[3], k[3], "features of queries and keys")
        if type(k[2]) is int:
            check_groups(q[2], k[2])
        if bias is not None:
            scores = (q[0], q[2], q[1], k[1])
            common_shape(broadcast_shape(bias.shape, scores), scores, "the bias and the scores")
        return TensorType((*q[:3], v[3]), common_dtype(query, key, value))

    op.normalize(lambda scale, **_: {} if scale is None else {"scale": as_float(scale)})
    op.def_expansion(lambda q, k, v, bias=None, **attrs: _attend(q, k, v, bias=bias, **attrs))
    op.def_flops(_flops)
    op.def_scratch(lambda call, shapes, _: 4 * math.prod(shapes[0][:-1]) * shapes[1][1])
    op.def_domains(
        query=dom.ranked(4, 4, dom.FLOAT),
        key=_keys,
        value=lambda key: dom.like(key, *key.shape[:3], dom.SIZE),
        bias=_biases,
        window_size=dom.POSITIVE | dom.NONE,
    )
    return op


# TVM prints a call that has a bias under the second name.
attention, attention_bias = _attention("nn.attention"), _attention("nn.attention_bias")

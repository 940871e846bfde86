"""Scaled dot-product attention, on operands shaped `(batch, sequence, heads, features)`."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from termir.ir import Call, Op, TensorType, Type, operator
from termir.ir.domains import (
    FLOAT,
    NONE,
    POSITIVE,
    SIZE,
    Domain,
    TensorOf,
    like,
    narrower,
    one_of,
    ranked,
)
from termir.ir.interpretations import Shapes

from ..common import (
    Array,
    broadcast_shape,
    common_dtype,
    require_float,
    same_size,
    shape_in,
    widened,
)
from .activation import softmax
from .checks import check_groups, check_integers, common_shape, divisors_of, shape_of_rank
from .spelling import as_float

_softmax: Any = softmax.compute


@widened
def _attend(
    query: Array,
    key: Array,
    value: Array,
    bias: Array | None = None,
    *,
    scale: float | None,
    causal_mask: str | None,
    window_size: int | None,
) -> Any:
    (_, rows, heads, depth), columns = query.shape, key.shape[1]
    key, value = (np.repeat(x, heads // x.shape[2], 2).swapaxes(1, 2) for x in (key, value))
    scores = query.swapaxes(1, 2) @ key.swapaxes(2, 3)
    scores = scores / math.sqrt(depth) if scale is None else scores * scale
    if bias is not None:
        scores = scores + bias
    if causal_mask is not None:
        offset = abs(columns - rows) if causal_mask == "BottomRight" else 0
        age = np.arange(rows)[:, None] + offset - np.arange(columns)
        scores = np.where((age >= 0) & (age < (window_size or math.inf)), scores, -np.inf)
    return (_softmax(scores, axis=-1) @ value).swapaxes(1, 2)


def _flops(call: Call, operands: Shapes, results: Shapes) -> int:
    """The two products, as is usual; the softmax between them is small beside those."""
    query, key, value = operands[:3]
    return 2 * math.prod(query[:-1]) * key[1] * (query[-1] + value[-1])


def _keys(query: TensorType) -> Domain:
    batch, _, heads, depth = shape_in(query)
    return like(query, batch, SIZE, one_of(heads) | divisors_of(heads), depth)


def _biases(query: TensorType, key: TensorType) -> Domain:
    batch, rows, heads, _ = shape_in(query)
    shapes = narrower((batch, heads, rows, shape_in(key)[1]))
    return TensorOf(shapes, one_of(query.dtype)).rarely(TensorOf(shapes))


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
    op.meaning(_attend)
    op.def_flops(_flops)
    op.def_scratch(lambda call, shapes, _: 4 * math.prod(shapes[0][:-1]) * shapes[1][1])
    op.def_domains(
        query=ranked(4, 4, FLOAT),
        key=_keys,
        value=lambda key: like(key, *key.shape[:3], SIZE),
        bias=_biases,
        window_size=POSITIVE | NONE,
    )
    return op


# TVM prints a call that has a bias under the second name.
attention, attention_bias = _attention("nn.attention"), _attention("nn.attention_bias")

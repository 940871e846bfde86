"""Rules that put together again the layers that PyTorch has as one operator and we as several.

x @ permute_dims(w) + b    =>    ops.aten.node(x, w, b, target="aten.linear.default")
"""

from __future__ import annotations

import math

from termir import ops
from termir.ir import Expr, dtypes, sizes
from termir.rewrite import RuleSet, rule, wildcards

x, w, b, q, k, v, y, mask, scale, last = wildcards("x w b q k v y mask scale last")


def _call(name: str, like: Expr, *operands: Expr, **attrs: object) -> Expr | None:
    if not dtypes.is_float(like.ty.dtype) or like.ty.shape is None or None in like.ty.shape:
        return None
    call: Expr = ops.aten.node(
        *operands, target=f"aten.{name}.default", attrs=attrs, ty_args=like.ty
    )
    return call


def _is_bias(b: Expr, product: Expr) -> bool:
    return b.ty.ndim == 1 and bool(product.ty.ndim) and b.ty.shape == (product.ty.shape or ())[-1:]


_transposed = ops.permute_dims(w, axes=(1, 0))


@rule((x @ _transposed).named("y").single_use() + b)
def linear_with_bias(x: Expr, w: Expr, b: Expr, y: Expr) -> Expr | None:
    return _call("linear", y, x, w, b) if _is_bias(b, y) else None


@rule((x @ w).named("y").single_use() + b)
def addmm(x: Expr, w: Expr, b: Expr, y: Expr) -> Expr | None:
    return _call("addmm", y, b, x, w) if x.ty.ndim == w.ty.ndim == 2 and _is_bias(b, y) else None


@rule((x @ _transposed).named("y"))
def linear(x: Expr, w: Expr, y: Expr) -> Expr | None:
    return _call("linear", y, x, w)


def _heads(pattern: Expr) -> Expr:
    return ops.permute_dims(pattern, axes=(0, 2, 1, 3))


_attention = ops.nn.attention(_heads(q), _heads(k), _heads(v), mask, scale=scale)
_unattended = ops.equal(ops.max(mask, axis=last, keepdims=True), -math.inf)


@rule(ops.where(_unattended, 0, _heads(_attention)).named("y"))
def masked_attention(
    q: Expr, k: Expr, v: Expr, mask: Expr, scale: float | None, last: tuple[int], y: Expr
) -> Expr | None:
    if q.ty.shape is None or k.ty.shape is None or mask.ty.dtype != y.ty.dtype:
        return None
    if last[0] + 1 != mask.ty.ndim or not last[0]:
        return None
    is_grouped = not sizes.equal(q.ty.shape[1], k.ty.shape[1])
    name = "scaled_dot_product_attention"
    return _call(name, y, q, k, v, mask, scale=scale, enable_gqa=is_grouped)


WHOLE_LAYERS = RuleSet(linear_with_bias, addmm, masked_attention) >> RuleSet(linear)

"""The readers of dense, quantised and attention layers."""

from __future__ import annotations

import numpy as np

from termir import ops
from termir.ir import Expr, const, sizes
from termir.ops.common import require
from termir.ops.onnx.protos import DTYPES, Attribute

from ..counterparts import are_alike
from .common import Site, fixed, reads, shape_of


@reads("Gemm")
def _(
    site: Site,
    a: Expr,
    b: Expr,
    c: Expr | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    **flags: int,
) -> Expr | None:
    require(c is None or beta != 0, "onnxruntime then ignores an infinite addend")
    trans_a, trans_b = (bool(flags.pop(name, 0)) for name in ("transA", "transB"))
    require(not flags, "an unknown attribute")
    return ops.fused.gemm(a, b, c, alpha=alpha, beta=beta, trans_a=trans_a, trans_b=trans_b)


def _zero_point(site: Site, scale: Expr, given: Expr | None, dtype: str | None) -> Expr:
    require(scale.ty.dtype == "float32", "another precision")
    require(site.opset >= 13 or scale.ty.shape in ((), (1,)), "saving would raise the opset")
    zero = const(np.zeros([*map(fixed, shape_of(scale))], dtype)) if given is None else given
    require(are_alike(scale, zero), "one is for each channel, and the other for all")
    return zero


@reads("QuantizeLinear")
def _(
    site: Site,
    x: Expr,
    scale: Expr,
    zero: Expr | None = None,
    *,
    axis: int = 1,
    saturate: int = 1,
    output_dtype: int = 0,
    block_size: int = 0,
) -> Expr | None:
    require(x.ty.dtype == "float32" and not block_size, "another precision, or blocks")
    zero = _zero_point(site, scale, zero, DTYPES.get(output_dtype, "uint8"))
    return ops.quantize(x, scale, zero, axis=axis, out_dtype=zero.ty.dtype or "")


@reads("DequantizeLinear")
def _(
    site: Site,
    x: Expr,
    scale: Expr,
    zero: Expr | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
) -> Expr | None:
    zero = _zero_point(site, scale, zero, x.ty.dtype)
    require(zero.ty.dtype == x.ty.dtype and not block_size, "invalid, or in blocks")
    return ops.dequantize(x, scale, zero, axis=axis)


@reads("DynamicQuantizeLinear")
def _(site: Site, x: Expr) -> Expr | None:
    return ops.onnx.dynamic_quantize(x) if site.outputs == 3 else None


def _zero_points(x: Expr, first: Expr | None = None, *second: Expr) -> list[Expr]:
    """Ours are left out only from the end."""
    if first is None:
        return [const(0, x.ty.dtype), *second] if second else []
    return [first, *second]


@reads("MatMulInteger")
def _(site: Site, a: Expr, b: Expr, *zeros: Expr) -> Expr | None:
    return ops.onnx.matmul_integer(a, b, *_zero_points(a, *zeros))


@reads("ConvInteger")
def _(
    site: Site, x: Expr, w: Expr, *zeros: Expr, auto_pad: str = "NOTSET", **attributes: Attribute
) -> Expr | None:
    taps = shape_of(w)[2:]
    require(attributes.pop("kernel_shape", taps) == taps and auto_pad == "NOTSET", "it is padded")
    plain = {"strides": (1,) * len(taps), "dilations": (1,) * len(taps), "pads": (0, 0) * len(taps)}
    return ops.onnx.conv_integer(x, w, *_zero_points(x, *zeros), attrs={**plain, **attributes})


@reads("Attention")
def _(
    site: Site,
    q: Expr,
    k: Expr,
    v: Expr,
    mask: Expr | None = None,
    *,
    scale: float | None = None,
    softcap: float = 0.0,
    is_causal: int = 0,
    qk_matmul_output_mode: int = 0,
) -> Expr | None:
    """The plain case, in which it makes no difference that ours broadcasts."""
    batch, heads, rows, features = shape_of(q)
    its_batch, shared, keys, _ = shape_of(k)
    require(site.outputs == 1 and None not in (batch, rows, keys), "a cache, or unknown sizes")
    require((batch, shared, keys) == shape_of(v)[:3] and batch == its_batch, "sizes may differ")
    masks = [] if mask is None else [mask]
    for each in masks:
        leading = zip(shape_of(each)[-3::-1], (heads, batch))
        require(each.ty.dtype == "bool" and shape_of(each)[-2:] == (rows, keys), "another mask")
        require(all(size in (1, whole) for size, whole in leading), "sizes may differ")
    scale = fixed(features) ** -0.5 if scale is None else scale
    require(scale > 0 and softcap >= 0 and q.ty.dtype != "float64", "it would be spelt out")
    groups = fixed(heads) // fixed(shared)
    require(fixed(heads) == groups * fixed(shared), "the heads are uneven")
    return ops.fused.attention(
        q, k, v, *masks, scale=scale, groups=groups, softcap=softcap, causal=bool(is_causal)
    )


@reads("Attention")
def _(
    site: Site,
    q: Expr,
    k: Expr,
    v: Expr,
    mask: Expr | None = None,
    *cache: Expr,
    qk_matmul_output_mode: int = 0,
    **attributes: Attribute,
) -> Expr | None:
    require((len(cache), site.outputs) in ((0, 1), (2, 3)), "other inputs or outputs")
    masks = [] if mask is None else [mask]
    keys = sizes.total([shape_of(x)[-2] for x in (k, *cache[:1])])
    require(not any(sizes.differ(shape_of(x)[-1], keys) for x in masks), "the mask is padded")
    require(all(x.ty.dtype in ("bool", q.ty.dtype) for x in masks), "the mask is converted")
    return ops.onnx.attention(q, k, v, *masks, *cache, attrs=attributes)


@reads("RotaryEmbedding")
def _(
    site: Site,
    x: Expr,
    *tables: Expr,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Expr | None:
    heads = num_heads if x.ty.ndim == 3 else 0
    turned = rotary_embedding_dim or fixed(shape_of(x)[-1]) // (heads or 1)
    require(turned == 2 * fixed(shape_of(tables[0])[-1]), "the tables have other angles too")
    return ops.onnx.rotary_embedding(x, *tables, interleaved=interleaved, num_heads=heads)

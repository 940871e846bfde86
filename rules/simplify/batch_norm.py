"""At inference a batch norm is a scale and a shift, which go into the layer before it.

    batch_norm(conv2d(%x, W), gain, b, mean, var).0   ==>   conv2d(%x, W * s) + (b - mean * s)

where s = gain / sqrt(var + epsilon). The new constants are computed in float64 and rounded once.
The rule declines if one would not fit its dtype, or if the old weights would be stored as well.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from termir import OpFamily, RuleSet, const, ops, rule, wildcards
from termir.eval import precomputed
from termir.ir import Attrs, Constant, Expr, Op, constant, tensor
from termir.passes import Site
from termir.rewrite import Pattern, pattern_of

from ..cleanup.budget import is_replaceable
from .guards import fits, real
from .layers import along, channels, convolution, examples, gemm, lies_along, product
from .reals import NUMPY, additive
from .rounding import Reals, are_normal, are_sound_weights, rounded, wide, widened

x, k, b, n, dtype, axis, attrs, _ = wildcards("x k b n dtype axis attrs _")
gamma, beta, mean, variance = wildcards("gamma beta mean variance")

X, B = real(x), constant(b)
_PARAMETERS = [
    tensor(constant(each), shape=[n], dtype=dtype) for each in (gamma, beta, mean, variance)
]


def _normalized(data: Pattern) -> Pattern:
    norm = ops.nn.batch_norm(
        tensor(data, dtype=dtype), *_PARAMETERS, axis=axis, training=False, attrs=attrs
    )
    return pattern_of(norm.single_use()[0])


W = constant(_)
_layer = real(product(_, W, attrs=_) | convolution(_, W, attrs=_)).named(x).single_use()
_biased = additive(_layer, B).single_use() | gemm(_, W, B, attrs=_).named(x).single_use()


@rule(_normalized(_biased | _layer), exact=False, examples=examples)
def fold_batch_norm(
    x: Expr,
    gamma: Constant,
    beta: Constant,
    mean: Constant,
    variance: Constant,
    n: int,
    dtype: str,
    axis: int,
    attrs: Attrs,
    ctx: Site,
    f: Op | None = None,
    b: Constant | None = None,
) -> Expr | None:
    """norm(layer(x, w) + b) = layer(x, w * s) + ((b - mean) * s + beta)"""
    found, shape = channels(x, "O", ctx), x.ty.shape
    if not found or not shape or found.axis + len(shape) != axis or shape[axis] != n:
        return None
    layer, old = found.layer, found.weights
    if len(layer.args) == 3 and layer.attrs["beta"] != 1:
        return None
    if b is not None and not (fits(b, x) and _has_room_for_channels(b, x, axis, ctx)):
        return None
    if not found.is_affordable(ctx):
        return None

    def lined_up(vector: Expr) -> Expr:
        return ops.reshape(vector, along(axis, len(shape)))

    gain = widened(gamma) if attrs["scale"] else const(1, "float64")
    scale = gain / ops.sqrt(widened(variance) + attrs["epsilon"])
    offset = const(0, "float64") if b is None else -widened(b) if f is ops.subtract else widened(b)
    shift = (offset - lined_up(widened(mean))) * lined_up(scale)
    shift = shift + lined_up(widened(beta)) if attrs["center"] else shift

    scaled = widened(old) * found.spread(scale)
    bias = precomputed(shift, dtype, partial(_stay_finite, like=old))
    weights = precomputed(scaled, dtype, partial(are_sound_weights, like=old))
    if bias is None or weights is None:
        return None
    return layer.replace(args=(layer.args[0], weights)) + bias


def _stay_finite(values: Reals, like: Constant) -> bool:
    return bool(np.isfinite(rounded(values, like)).all())


def _has_room_for_channels(b: Constant, x: Expr, axis: int, ctx: Site) -> bool:
    """Whether a bias with an entry for each channel is a vector, or takes the place of `b`."""
    ndim = x.ty.ndim or 0
    sizes = (1,) * (ndim - b.data.ndim) + b.data.shape
    return lies_along(b, x, axis - ndim) or (sizes[axis] != 1 and is_replaceable(b, ctx))


def _can_combine(f: Op, a: Constant, k: Constant, ctx: Site) -> bool:
    combined = wide(lambda a, k: NUMPY[f](a, k.ravel()), a, k)
    return a.ty.dtype == k.ty.dtype and is_replaceable(a, ctx) and are_normal(combined, a)


def _is_affine(x: Expr, k: Constant, axis: int, attrs: Attrs) -> bool:
    return attrs["scale"] and attrs["center"] and lies_along(k, x, axis - (x.ty.ndim or 0))


@rule(
    OpFamily("f", ops.multiply, ops.add)(_normalized(X).single_use(), constant(k)),
    when=_is_affine,
    exact=False,
    examples=examples,
)
def affine_into_batch_norm(
    f: Op,
    x: Expr,
    k: Constant,
    gamma: Constant,
    beta: Constant,
    mean: Constant,
    variance: Constant,
    attrs: Attrs,
    ctx: Site,
) -> Expr | None:
    changed = (gamma, beta) if f is ops.multiply else (beta,)
    if not all(_can_combine(f, each, k, ctx) for each in changed):
        return None
    vector = ops.flatten(k)
    gain = gamma * vector if f is ops.multiply else gamma
    return ops.nn.batch_norm(x, gain, f(beta, vector), mean, variance, attrs=attrs)[0]


BATCH_NORM = RuleSet(fold_batch_norm, affine_into_batch_norm)

"""Constant scales and shifts go into the constant weights of the layer beside them.

    batch_norm(conv2d(%x, W), gain, b, mean, var).0   ==>   conv2d(%x, W * s) + (b - mean * s)

where s = gain / sqrt(var + epsilon). Each new constant is rounded once: it is one call, which is
then folded, or is computed here in float64. A rule declines if the constant would not fit its
dtype, or if the old weights would have to be stored as well.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from termir import OpFamily, RuleSet, const, ops, rule, wildcards
from termir.ir import Attrs, Call, Constant, Expr, Op, constant, tensor
from termir.passes import Site
from termir.rewrite import Pattern, pattern_of

from ..cleanup.budget import Budget, is_replaceable
from .guards import call_of, can_merge, fits, is_variable, real, same_sizes
from .layers import Channels, along, channels, convolution, examples, lies_along
from .reals import NUMPY, additive, can_multiply
from .rounding import (
    Reals,
    are_normal,
    are_sound_weights,
    is_negligible,
    largest,
    matmul_is_normal,
    products_are_normal,
    rounded,
    wide,
)

x, w, v, k, a, b, axis, layer, attrs = wildcards("x w v k a b axis layer attrs")
gamma, beta, mean, variance = wildcards("gamma beta mean variance")

inexact = partial(rule, exact=False, examples=examples)
X, W, V, K, A, B = real(x), constant(w), constant(v), constant(k), constant(a), constant(b)

# Scales


def _can_scale(found: Channels, operand: Expr, k: Constant) -> bool:
    if not lies_along(k, operand, found.axis):
        return False
    if products_are_normal(found.weights, k):
        return True
    return are_sound_weights(wide(lambda w, k: w * k.reshape(found.shape), found.weights, k), k)


def _scaled(found: Channels, k: Constant) -> Call:
    return found.with_weights(found.weights * ops.reshape(k, k.data.reshape(found.shape).shape))


def _scale_result(layer: Expr, k: Constant, ctx: Site) -> Expr | None:
    """layer(x, w) * k = layer(x, w * k)"""
    found = channels(layer, "O", ctx)
    return _scaled(found, k) if found and _can_scale(found, layer, k) else None


def _scale_data(layer: Call, x: Expr, k: Constant, ctx: Site) -> Expr | None:
    """layer(x * k, w) = layer(x, w * k)"""
    found = channels(layer, "I", ctx)
    if found is None or not _can_scale(found, x, k):
        return None
    return layer.replace(args=(x, _scaled(found, k).args[1]))


# Biases


def _outputs(term: Expr, ctx: Site) -> Channels | None:
    """The output channels of a layer that has no other use."""
    found = channels(term, "O", ctx)
    return found if found and ctx.uses(term) == 1 else None


def _is_sound_bias(bias: Reals | None, gain: Reals | float, like: Constant) -> bool:
    """A later shift may cancel a bias, so its rounding must be small beside what it is added to."""
    if bias is None or not are_normal(np.abs(bias).max(initial=0), like):
        return False
    return is_negligible(rounded(bias, like) - bias, gain, like)


def _absorbing_factor(term: Expr, k: Constant, ctx: Site) -> Constant | None:
    """The weights or the constant factor of a term, if `term * k` would only change that."""
    if found := _outputs(term, ctx):
        return found.weights if _can_scale(found, term, k) else None
    if (value := call_of(term, ctx, ops.multiply)) is not None and ctx.uses(term) == 1:
        for other, factor in (value.args, value.args[::-1]):
            if isinstance(known := ctx.value(factor), Constant):
                return known if can_multiply(other, known, k, ctx) else None
    return None


@rule(additive(X, B).single_use() * K, exact=False, examples=examples)
def scale_before_bias(f: Op, x: Expr, b: Constant, k: Constant, ctx: Site) -> Expr | None:
    """(x + b) * k = x * k + b * k, where `x * k` is then free."""
    factor = _absorbing_factor(x, k, ctx) if can_merge(x, b, k, ctx) else None
    if factor is None:
        return None
    gain = largest(factor) * k.data.astype(np.float64)
    return f(x * k, b * k) if _is_sound_bias(wide(np.multiply, b, k), gain, b) else None


@rule(OpFamily("h", *additive.ops)(additive(X, A), B), exact=False, examples=examples)
def merge_biases(f: Op, h: Op, x: Expr, a: Constant, b: Constant, ctx: Site) -> Expr | None:
    """(x + a) + b = x + (a + b). A layer's result is rounded anyway, so a tiny `b` may go."""
    found = channels(x, "O", ctx)
    if found is None or not can_merge(x, a, b, ctx):
        return None
    merge = ops.add if f is h else ops.subtract
    is_sound = _is_sound_bias(wide(NUMPY[merge], a, b), largest(found.weights), a)
    return f(x, merge(a, b)) if is_sound else None


# Batch normalisation, which at inference is a scale and a shift

_PARAMETERS = [constant(parameter) for parameter in (gamma, beta, mean, variance)]


def _normalized(data: Pattern) -> Pattern:
    norm = ops.nn.batch_norm(data, *_PARAMETERS, axis=axis, training=False, attrs=attrs)
    return pattern_of(norm.single_use()[0])


@rule(_normalized(additive(X, B).single_use() | X), exact=False, examples=examples)
def fold_batch_norm(
    x: Expr,
    gamma: Constant,
    beta: Constant,
    mean: Constant,
    variance: Constant,
    axis: int,
    attrs: Attrs,
    ctx: Site,
    f: Op | None = None,
    b: Constant | None = None,
) -> Expr | None:
    """norm(layer(x, w) + b) = layer(x, w * s) + ((b - mean) * s + beta)"""
    found, shape = _outputs(x, ctx), x.ty.shape
    if not found or not shape or found.axis % len(shape) != axis or shape[axis] != len(mean.data):
        return None
    if b is not None and not (fits(b, x) and _has_room_for_channels(b, x, axis, ctx)):
        return None
    old, vector = found.weights, along(axis, len(shape))
    gain = gamma if attrs["scale"] else np.ones(())
    scale = wide(lambda gain, variance: gain / np.sqrt(variance + attrs["epsilon"]), gain, variance)
    if scale is None or not Budget().may_compute(len(old.raw), old.data.size, ctx):
        return None

    def shift(b: Reals, mean: Reals, beta: Reals) -> Reals:
        centred = (-b if f is ops.subtract else b) - mean.reshape(vector)
        return centred * scale.reshape(vector) + beta.reshape(vector)

    zero = np.zeros(())
    weights = wide(np.multiply, old, scale.reshape(found.shape))
    bias = wide(shift, zero if b is None else b, mean, beta if attrs["center"] else zero)
    if bias is None or not np.isfinite(rounded(bias, old)).all():
        return None
    if not are_sound_weights(weights, old):
        return None
    return found.with_weights(const(weights, old.ty.dtype)) + const(bias, old.ty.dtype)


def _has_room_for_channels(b: Constant, x: Expr, axis: int, ctx: Site) -> bool:
    """Whether a bias with an entry for each channel is a vector, or takes the place of `b`."""
    ndim = x.ty.ndim or 0
    sizes = (1,) * (ndim - b.data.ndim) + b.data.shape
    return lies_along(b, x, axis) or (sizes[axis] != 1 and is_replaceable(b, ctx))


def _can_combine(f: Op, a: Constant, k: Constant, ctx: Site) -> bool:
    combined = wide(lambda a, k: NUMPY[f](a, k.ravel()), a, k)
    return a.ty.dtype == k.ty.dtype and is_replaceable(a, ctx) and are_normal(combined, a)


@rule(
    OpFamily("f", ops.multiply, ops.add)(_normalized(X).single_use(), K),
    when=lambda x, k, axis, attrs: attrs["scale"] and attrs["center"] and lies_along(k, x, axis),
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
    vector = ops.reshape(k, (k.data.size,))
    gain = gamma * vector if f is ops.multiply else gamma
    return ops.nn.batch_norm(x, gain, f(beta, vector), mean, variance, attrs=attrs)[0]


# Two products


def _can_multiply_weights(x: Expr, w: Constant, v: Constant, ctx: Site) -> bool:
    """Two thin matrices are often there because their product would be large."""
    (rows, middle), (_, columns) = w.data.shape, v.data.shape
    if not is_variable(x, ctx) or rows * columns > middle * (rows + columns):
        return False
    return is_replaceable(w, ctx) and is_replaceable(v, ctx) and matmul_is_normal(w, v)


def _can_add_weights(f: Op, w: Constant, v: Constant, ctx: Site) -> bool:
    has_room = same_sizes(w.ty.shape, v.ty.shape) and any(is_replaceable(c, ctx) for c in (w, v))
    return has_room and are_sound_weights(wide(NUMPY[f], w, v), w)


_scaled_data = (X * K).single_use()
_convolved = convolution(X, W, attrs=attrs)

WEIGHTS = RuleSet(
    inexact("scale_convolution", _convolved.single_use().named(layer) * K, _scale_result),
    inexact("scale_matmul", (X @ W).single_use().named(layer) * K, _scale_result),
    inexact("convolve_scaled", convolution(_scaled_data, W, attrs=attrs).named(layer), _scale_data),
    inexact("matmul_scaled", (_scaled_data @ W).named(layer), _scale_data),
    scale_before_bias,
    merge_biases,
    fold_batch_norm,
    affine_into_batch_norm,
    inexact(
        "merge_matmuls",
        (X @ tensor(W, ndim=2)).single_use() @ tensor(V, ndim=2),
        x @ (w @ v),
        when=_can_multiply_weights,
    ),
    inexact(
        "add_matmuls",
        additive((X @ W).single_use(), (x @ V).single_use()),
        x @ additive(w, v),
        when=_can_add_weights,
    ),
)

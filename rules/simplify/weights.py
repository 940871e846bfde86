"""Constant scales and shifts go into the constant weights of the layer beside them.

    (conv2d(%x, W) + B) * K   ==>   conv2d(%x, W * K) + B * K

Each new constant is rounded once. A rule declines if the constant
would not fit its dtype, or if the old weights would have to be stored as well.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from termir import OpFamily, RuleSet, ops, rule, wildcards
from termir.eval import precomputed
from termir.ir import Attrs, Call, Constant, Expr, Op, constant, tensor
from termir.passes import Site

from ..cleanup.budget import is_replaceable
from .guards import call_of, can_merge, fits, is_variable, real, same_sizes
from .layers import (
    Channels,
    channels,
    convolution,
    examples,
    gemm,
    lies_along,
    product,
    sole_outputs,
)
from .reals import NUMPY, additive, can_multiply
from .rounding import (
    Reals,
    are_normal,
    are_sound_weights,
    is_negligible,
    largest,
    matmul_is_normal,
    rounded,
    wide,
    widened,
)

x, w, v, k, a, b, cs, layer, attrs = wildcards("x w v k a b cs layer attrs")

inexact = partial(rule, exact=False, examples=examples)
X, W, V, K, A, B = real(x), constant(w), constant(v), constant(k), constant(a), constant(b)
_W2 = tensor(W, ndim=2)
_A2, _B2, _K2 = (tensor(each, ndim={0, 1, 2}) for each in (A, B, K))
"""Around a `gemm`, no constant has more axes than a matrix."""

# Scales


def _scaled(found: Channels, operand: Expr, k: Constant, ctx: Site) -> Constant | None:
    """The weights that do the work of `operand * k`, which is the layer's data or its result."""
    old = found.weights
    if not lies_along(k, operand, found.axis) or not found.is_affordable(ctx):
        return None
    exact = widened(old) * found.spread(widened(k))
    return precomputed(exact, old.ty.dtype, partial(are_sound_weights, like=old))


def _scale_result(layer: Expr, k: Constant, ctx: Site) -> Expr | None:
    """layer(x, w) * k = layer(x, w * k)"""
    found = channels(layer, "O", ctx)
    weights = found and _scaled(found, layer, k, ctx)
    return None if found is None or weights is None else found.with_weights(weights)


def _scale_data(layer: Call, x: Expr, k: Constant, ctx: Site) -> Expr | None:
    """layer(x * k, w) = layer(x, w * k)"""
    found = channels(layer, "I", ctx)
    weights = found and _scaled(found, x, k, ctx)
    return None if weights is None else layer.replace(args=(x, weights, *layer.args[2:]))


# Biases


def _is_sound_bias(bias: Reals | None, gain: Reals | float, like: Constant) -> bool:
    """A later shift may cancel a bias, so its rounding must be small beside what it is added to."""
    if bias is None or not are_normal(np.abs(bias).max(initial=0), like):
        return False
    return is_negligible(rounded(bias, like) - bias, gain, like)


def _can_scale_bias(b: Constant, k: Constant, factor: Constant) -> bool:
    return _is_sound_bias(wide(np.multiply, b, k), largest(factor) * k.data.astype(np.float64), b)


def _absorbing_factor(term: Expr, k: Constant, ctx: Site) -> Constant | None:
    """The weights or the constant factor of a term, if `term * k` would only change that."""
    if found := sole_outputs(term, ctx):
        return None if _scaled(found, term, k, ctx) is None else found.weights
    if (value := call_of(term, ctx, ops.multiply)) is not None and ctx.uses(term) == 1:
        for other, factor in (value.args, value.args[::-1]):
            if isinstance(known := ctx.value(factor), Constant):
                return known if can_multiply(other, known, k, ctx) else None
    return None


@rule(additive(X, B).single_use() * K, exact=False, examples=examples)
def scale_before_bias(f: Op, x: Expr, b: Constant, k: Constant, ctx: Site) -> Expr | None:
    """(x + b) * k = x * k + b * k, where `x * k` is then free."""
    factor = _absorbing_factor(x, k, ctx) if can_merge(x, b, k, ctx) else None
    return f(x * k, b * k) if factor is not None and _can_scale_bias(b, k, factor) else None


@rule(OpFamily("h", *additive.ops)(additive(X, A), B), exact=False, examples=examples)
def merge_biases(f: Op, h: Op, x: Expr, a: Constant, b: Constant, ctx: Site) -> Expr | None:
    """(x + a) + b = x + (a + b). A layer's result is rounded anyway, so a tiny `b` may go."""
    found = channels(x, "O", ctx)
    if found is None or not can_merge(x, a, b, ctx):
        return None
    merge = ops.add if f is h else ops.subtract
    is_sound = _is_sound_bias(wide(NUMPY[merge], a, b), largest(found.weights), a)
    return f(x, merge(a, b)) if is_sound else None


@rule(
    gemm(X, _W2, _B2, attrs=attrs).single_use().named(layer) * _K2,
    exact=False,
    examples=examples,
)
def scale_gemm(
    layer: Expr, x: Expr, b: Constant, k: Constant, attrs: Attrs, ctx: Site
) -> Expr | None:
    """gemm(x, w, b) * k = gemm(x, w * k, b * k)"""
    found = channels(layer, "O", ctx)
    if not found or not can_merge(layer, b, k, ctx) or not _can_scale_bias(b, k, found.weights):
        return None
    weights = _scaled(found, layer, k, ctx)
    return None if weights is None else gemm(x, weights, b * k, attrs=attrs)


@rule(
    additive(gemm(X, _W2, _A2, beta=1.0, attrs=attrs).single_use().named(layer), _B2),
    exact=False,
    examples=examples,
)
def shift_gemm(
    f: Op, layer: Expr, x: Expr, w: Constant, a: Constant, b: Constant, attrs: Attrs, ctx: Site
) -> Expr | None:
    """gemm(x, w, a) + b = gemm(x, w, a + b)"""
    if not fits(b, layer) or not can_merge(layer, a, b, ctx):
        return None
    is_sound = _is_sound_bias(wide(NUMPY[f], a, b), largest(w), a)
    return gemm(x, w, f(a, b), attrs=attrs) if is_sound else None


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
_convolved, _multiplied = convolution(X, W, attrs=attrs), product(X, W, attrs=attrs)

WEIGHTS = RuleSet(
    inexact("scale_convolution", _convolved.single_use().named(layer) * K, _scale_result),
    inexact("scale_matmul", _multiplied.single_use().named(layer) * K, _scale_result),
    inexact("convolve_scaled", convolution(_scaled_data, W, attrs=attrs).named(layer), _scale_data),
    inexact("matmul_scaled", ops.matmul(_scaled_data, W, attrs=attrs).named(layer), _scale_data),
    inexact(
        "gemm_scaled", gemm((X * _K2).single_use(), _W2, *cs, attrs=attrs).named(layer), _scale_data
    ),
    scale_before_bias,
    merge_biases,
    scale_gemm,
    shift_gemm,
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

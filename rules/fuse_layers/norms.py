"""RMS norm over the last axis, and layer norm as that of what is left without the mean.

    %x / sqrt(mean(%x * %x) + e)          ==>   rms_norm(%x, ones)
    rms_norm(%x - mean(%x), %w)           ==>   layer_norm(%x, %w, zeros)

The ones and zeros then give way to the weight and the bias that follow.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from termir import RuleSet, attributes, ops, rule, var, wildcards
from termir.ir import Expr, Op, SizeVar, uniform
from termir.rewrite import Formula, Pattern

from ..simplify.guards import real, scalar
from .spellings import HALVES

x, w, e, g, b, _ = wildcards("x w e g b _")
epsilon, dtype, wide = attributes("epsilon dtype wide")

X, rms_norm, layer_norm = real(x), ops.nn.rms_norm, ops.nn.layer_norm
_NORMS: tuple[Op, Op] = rms_norm, layer_norm

ONES = (uniform(1) | ops.ones(_, attrs=_)).named(g)
ZEROS = (uniform(0) | ops.zeros(_, attrs=_)).named(b)

_ones, _zeros = (fill(x.shape[-1:], dtype=x.dtype) for fill in (ops.ones, ops.zeros))
_rms_norm, _layer_norm = (partial(op, axes=[-1], epsilon=epsilon) for op in _NORMS)

_g_fits, _b_fits = ((k.shape == x.shape[-1:]) & (k.dtype == x.dtype) for k in (g, b))
_w_fits = _g_fits & (w.shape == x.shape[-1:])


def _mean(of: Pattern) -> Pattern:
    return ops.mean(of, axis=[-1], keepdims=True)


def _root(of: Pattern) -> Pattern:
    return ops.sqrt(ops.add(of, scalar(e))).single_use()


def _examples() -> Iterator[Expr]:
    for shape in ((SizeVar("n"), 4), (2, 3, 2)):
        x, half = var("x", shape), var("half", shape, "float16")
        w, b = var("w", shape[-1:]), var("b", shape[-1:])
        ones, zeros = (fill(shape[-1:], dtype="float32") for fill in (ops.ones, ops.zeros))
        centred = x - ops.mean(x, axis=-1, keepdims=True)
        root = ops.sqrt(ops.mean(x * x, axis=-1, keepdims=True) + 1e-5)
        yield from (x / root, x * w / root, x * (w / root))
        yield centred / ops.sqrt(ops.variance(x, axis=-1, keepdims=True) + 0.01)
        yield from (rms_norm(centred, w), rms_norm(x, ones) * b)
        yield from (layer_norm(x, ones, zeros, axes=-1) * w, layer_norm(x, w, zeros, axes=-1) + b)
        single = ops.astype(half, dtype="float32")
        for norm in (rms_norm(single, ones), layer_norm(single, ones, zeros, axes=-1)):
            yield ops.astype(norm, dtype="float16")


def _fusion(name: str, lhs: Expr, rhs: Expr, when: Formula | None = None) -> RuleSet:
    return RuleSet(rule(name, lhs, rhs, when=when, exact=False, examples=_examples))


_rms = _root(_mean(x * x))
_bare = rms_norm(x, _ones, axes=[-1], epsilon=e.scalar)
_widened = real(ops.astype(X, dtype=wide))
_narrows_again = (
    (g.shape == x.shape[-1:]) & (x.dtype == dtype) & dtype.is_in(HALVES) & ~wide.is_in(HALVES)
)

NORMS = RuleSet(
    _fusion("rms_norm", X / _rms, _bare),
    _fusion("rms_norm_weight_first", (X * w).single_use() / _rms | X * (w / _rms), _bare * w),
    _fusion("layer_norm", _rms_norm(X - _mean(x), g), _layer_norm(x, g, _zeros), _g_fits),
    _fusion(
        "layer_norm_of_variance",
        (X - _mean(x)) / _root(ops.variance(x, axis=[-1], keepdims=True)),
        layer_norm(x, _ones, _zeros, axes=[-1], epsilon=e.scalar),
    ),
    _fusion(
        "rms_norm_weight",
        _rms_norm(X, ONES).single_use() * w,
        _rms_norm(x, w),
        _w_fits,
    ),
    _fusion(
        "layer_norm_weight",
        _layer_norm(X, ONES, ZEROS).single_use() * w,
        _layer_norm(x, w, b),
        _w_fits & _b_fits,
    ),
    _fusion(
        "layer_norm_bias",
        _layer_norm(X, g, ZEROS).single_use() + w,
        _layer_norm(x, g, w),
        _w_fits & _b_fits,
    ),
    # Both compute in float32 anyway.
    _fusion(
        "rms_norm_widened",
        ops.astype(_rms_norm(_widened, ONES).single_use(), dtype=dtype),
        _rms_norm(x, _ones),
        _narrows_again,
    ),
    _fusion(
        "layer_norm_widened",
        ops.astype(_layer_norm(_widened, ONES, ZEROS).single_use(), dtype=dtype),
        _layer_norm(x, _ones, _zeros),
        _narrows_again & (b.shape == g.shape),
    ),
)

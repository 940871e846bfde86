"""Attention: a product, a softmax along the keys, and another product.

    softmax(%q @ permute_dims(%k) * 0.125 + %mask) @ %v   ==>   attention(%q, %k, %v, %mask)

Other rules then draw in the factors of the queries and keys, and the copies of grouped heads.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import inf, isfinite

from termir import RuleSet, attributes, ops, rule, tensor, var, wildcards
from termir.ir import Constant, Expr, SizeVar
from termir.rewrite import Pattern, pattern_of

from ..simplify.guards import boolean, real, scalar

q, k, v, p, factor, cap, masks, attrs = wildcards("q k v p factor cap masks attrs")
rank, axis, scale, groups = attributes("rank axis scale groups")

attention, softmax = ops.fused.attention, ops.nn.softmax


def _examples() -> Iterator[Expr]:
    """For `termir test`, which would seldom make the sizes agree."""
    for batch, heads in ((2, (2,)), (SizeVar("n"), (2,)), (1, ())):
        q, k = var("q", (batch, *heads, 3, 2)), var("k", (batch, *heads, 2, 4))
        v, bias, seen = var("v", (batch, *heads, 4, 2)), var("bias", (4,)), var("m", (3, 4), "bool")
        weights = softmax(q @ k + ops.where(seen, 0.0, -inf))
        yield ops.where(ops.isnan(weights), 0.0, weights) @ v
        for scores in (q @ k, q @ k * 0.5, ops.tanh(q @ k * 0.25) * 3.0):
            yield softmax(scores) @ v
            yield softmax(ops.where(seen, scores, -5.0) + bias) @ v
            yield softmax(ops.where(seen, -1e9, scores + bias)) @ v
        yield attention(q * 0.5, v * 0.25, v, bias, scale=2.0)
        copies = ops.repeat(var("shared", (batch, 2, 4, 2)), repeats=3, axis=1)
        yield attention(var("wide", (batch, 6, 3, 2)), copies, copies, seen)


def _masked(scores: Pattern, step: str) -> Pattern:
    """The scores with a bias added, or with a fill where they are not `seen`, or are `hidden`."""
    bias, seen, hidden, fill = wildcards(f"{step}_bias {step}_seen {step}_hidden {step}_fill")
    filled = ops.where(boolean(seen), scores, scalar(fill))
    return (
        ops.add(scores, bias) | filled | ops.where(boolean(hidden), scalar(fill), scores)
    ).single_use()


def _mask(bias: Expr | None, seen: Expr | None, hidden: Expr | None) -> list[Expr]:
    if hidden is not None:
        return [ops.logical_not(hidden)]
    return [mask for mask in (bias, seen) if mask is not None]


_product = (
    real(tensor(q, ndim=(pattern_of(3) | 4).named(rank))) @ tensor(k, ndim=rank)
).single_use()
_scaled = (_product * scalar(factor)).single_use() | _product
_scores = (ops.tanh(_scaled).single_use() * scalar(cap)).single_use() | _scaled
_once = _masked(_scores, "first")
_weights = softmax(tensor(_masked(_once, "second") | _once | _scores, ndim=rank), axis=axis)

# PyTorch gives zeros for a query that sees no key.
_guarded = ops.where(ops.isnan(_weights.named(p)), 0, p)


@rule(
    (_guarded | _weights).single_use() @ tensor(v, ndim=rank),
    name="attention",
    when=axis == rank - 1,
    exact=False,
    examples=_examples,
)
def fuse_attention(
    q: Expr,
    k: Expr,
    v: Expr,
    rank: int,
    factor: Constant | None,
    cap: Constant | None,
    first_bias: Expr | None,
    first_seen: Expr | None,
    first_hidden: Expr | None,
    first_fill: Constant | None,
    second_bias: Expr | None,
    second_seen: Expr | None,
    second_hidden: Expr | None,
    second_fill: Constant | None,
) -> Expr | None:
    masks = _mask(first_bias, first_seen, first_hidden)
    masks += _mask(second_bias, second_seen, second_hidden)
    fill = second_fill if first_fill is None else first_fill
    if second_fill is not None and second_fill is not fill:
        return None
    softcap = 0.0 if cap is None else cap.data.item()
    scale = (1.0 if factor is None else factor.data.item()) * (1.0 if cap is None else softcap)
    if not isfinite(scale) or not scale:
        return None
    keys = ops.permute_dims(k, axes=[*range(rank - 2), rank - 1, rank - 2])
    unseen = -inf if fill is None else fill.data.item()
    return attention(q, keys, v, *masks, scale=scale, softcap=softcap, fill=unseen)


_scale = scale * factor.scalar
_is_usual = (_scale >= 1e-8) & (_scale <= 1e8)
"""Others might overflow where the operands did not, and ONNX has no negative one."""


def _copies(x: Pattern) -> Pattern:
    return ops.repeat(tensor(x, ndim=4), repeats=groups, axis=1)


ATTENTION = RuleSet(
    fuse_attention,
    *[
        rule(
            f"attention_of_scaled_{name}",
            attention(queries, keys, v, *masks, scale=scale, attrs=attrs),
            attention(q, k, v, *masks, scale=_scale, attrs=attrs),
            when=_is_usual,
            exact=False,
            examples=_examples,
        )
        for name, queries, keys in (
            ("queries", q * scalar(factor), k),
            ("keys", q, k * scalar(factor)),
        )
    ],
    rule(
        "attention_of_grouped_heads",
        attention(q, _copies(k), _copies(v), *masks, groups=1, attrs=attrs),
        attention(q, k, v, *masks, groups=groups, attrs=attrs),
        when=groups >= 1,
        examples=_examples,
    ),
)

"""Heads get their own axis back, where a model merges it with the batch only for the products.

    reshape(reshape(%q, [b * h, s, d]) @ %k, [b, h, s, t])   ==>   %q @ reshape(%k, [b, h, d, t])

The reshapes move away from the softmax, and mostly cancel against those that are there.
"""

from __future__ import annotations

from collections.abc import Iterator

from termir import RuleSet, ops, rule, tensor, var, wildcards
from termir.ir import Call, Expr, ShapeExpr, SizeVar, sizes

from ..simplify.guards import real, same_sizes, scalar

x, y, k, s, rows, call, _ = wildcards("x y k s rows call _")

reshape, softmax = ops.reshape, ops.nn.softmax


def _examples() -> Iterator[Expr]:
    """For `termir test`, which would seldom make the sizes agree."""
    for n in (2, SizeVar("n")):
        merged, other = reshape(var("x", (n, 2, 3, 4)), (n * 2, 3, 4)), var("y", (n * 2, 4, 2))
        yield from (reshape(merged @ other, (n, 2, 3, 2)), softmax(merged))
        yield reshape(softmax(var("scores", (n, 2, 3, 4))), (n * 2, 3, 4)) @ other


def _has_same_matrices(a: Expr, b: Expr) -> bool:
    return same_sizes((a.ty.shape or ())[-2:], (b.ty.shape or ())[-2:])


def _have_one_batch(a: Expr, b: Expr) -> bool:
    return bool(a.ty.shape and b.ty.shape and sizes.equal(a.ty.shape[0], b.ty.shape[0]))


def _in_heads(matrices: Expr, like: Expr) -> Expr | None:
    (batch, heads, *_), (merged, *matrix) = (
        like.ty.shape or (None, None),
        matrices.ty.shape or (None,),
    )
    if batch is None or heads is None or None in matrix:
        return None
    if not sizes.equal(merged, batch * heads):  # the number of elements does not tell, if it is 0
        return None
    return reshape(matrices, ShapeExpr((batch, heads, *matrix)))


_merged = tensor(reshape(real(tensor(x, ndim=4)), s), ndim=3).named(rows)
_product = ops.matmul(_merged, tensor(y, ndim=3)).single_use().named(k)


@rule(tensor(reshape(_product, _), ndim=4).named(call), exact=False, examples=_examples)
def split_heads_of_scores(rows: Expr, y: Expr, k: Expr, call: Call) -> Expr | None:
    if not _have_one_batch(rows, y) or not _has_same_matrices(k, call):
        return None
    left, right = _in_heads(rows, call), _in_heads(y, call)
    return None if left is None or right is None else left @ right


_weights = tensor(softmax(real(_), axis=3), ndim=4).single_use().named(x)


@rule(
    ops.matmul(tensor(reshape(_weights, _), ndim=3).named(rows), tensor(y, ndim=3)).named(call),
    exact=False,
    examples=_examples,
)
def split_heads_of_values(x: Expr, rows: Expr, y: Expr, call: Call) -> Expr | None:
    if not _have_one_batch(rows, y) or not _has_same_matrices(x, rows):
        return None
    values, shape = _in_heads(y, x), call.ty.shape
    if values is None or shape is None or None in shape:
        return None
    return reshape(x @ values, ShapeExpr(shape))


HEADS = RuleSet(
    split_heads_of_scores,
    split_heads_of_values,
    rule(
        "split_heads_of_softmax",
        softmax(_merged.single_use(), axis=2),
        reshape(softmax(x), s),
        when=x.shape[-1] == rows.shape[-1],
        exact=False,
        examples=_examples,
    ),
    rule("reshape_scaled", reshape((real(x) * scalar(k)).single_use(), s), reshape(x, s) * k),
)

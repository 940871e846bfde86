"""Chains of operators that only renumber elements: reshapes and permutations.

permute_dims(permute_dims(reshape(flatten(%x), [2, 3])))   ==>   reshape(%x, [2, 3])
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from termir import RuleSet, attributes, ops, rule, var, wildcards
from termir.ir import (
    Call,
    Expr,
    OpFamily,
    ShapeExpr,
    SizeVar,
    tensor,
)
from termir.passes import Site
from termir.rewrite import Pattern

from .guards import call_of, in_place_of, keeps_shape, one_fits, same_sizes, scalar

x, y, k, s, inner, call, attrs, _ = wildcards("x y k s inner call attrs _")
p, q, rank = attributes("p q rank")

Axes = tuple[int, ...]

_REGROUPINGS = ops.flatten, ops.expand_dims, ops.squeeze, ops.nn.batch_flatten
BINARY = (
    *(ops.add, ops.subtract, ops.multiply, ops.divide, ops.maximum, ops.minimum),
    *(ops.equal, ops.not_equal, ops.less, ops.less_equal, ops.greater, ops.greater_equal),
    *(ops.logical_and, ops.logical_or),
)

binary = OpFamily("f", *BINARY)
unary = OpFamily(
    "f", ops.negative, ops.abs, ops.astype, ops.nn.relu, ops.sqrt, ops.exp, ops.tanh, ops.sigmoid
)
reshape, permute, expand, squeeze = ops.reshape, ops.permute_dims, ops.expand_dims, ops.squeeze


def _keeps_order(term: Expr, ctx: Site) -> bool:
    """False for a permutation, unless it moves only axes of size 1."""
    if (call := call_of(term, ctx, permute)) is None:
        return True
    shape = call.ty.shape or ()
    view = permute.canonical_attrs(call, call.attrs) if 1 in shape else None
    if view is None:
        return False
    moved = [axis for axis, size in zip(view["axes"], shape) if size != 1]
    return moved == sorted(moved)


def reshaping(operand: Pattern, name: str) -> Pattern:
    """Any call that keeps the elements of its operand in their order."""
    rest, its_attrs = wildcards(f"{name}_rest {name}_attrs")
    family = OpFamily(f"{name}_op", reshape, permute, *_REGROUPINGS)
    return family(operand, *rest, attrs=its_attrs).where(_keeps_order).named(name)


def _examples() -> Iterator[Expr]:
    """For `termir test`, which would seldom make the sizes agree."""
    for n in (2, SizeVar("n")):
        matrices = reshape(var("keys", (n, 2, 3, 4)), (n * 2, 3, 4))
        yield reshape(permute(matrices, axes=[0, 2, 1]), (n, 2, 4, 3))


def others(axes: Sequence[int], rank: int) -> list[int]:
    return [axis for axis in range(rank) if axis not in axes]


def in_turn(first: Axes, second: Axes, rank: int) -> list[int]:
    """The axes that are gone once `first` go, and then `second` of those that are left."""
    left = others(first, rank)
    return others([left[axis] for axis in others(second, len(left))], rank)


@rule(ops.flatten(reshaping(x, "inner")).named(call))
def flatten_reshaped(x: Expr, call: Call) -> Expr | None:
    return in_place_of(call, ops.flatten(x))


@rule(reshaping(reshaping(x, "inner"), "call"))
def merge_static_reshapes(x: Expr, call: Call) -> Expr | None:
    shape = call.ty.static_shape
    return None if shape is None else reshape(x, ShapeExpr(shape))


@rule(expand(expand(tensor(x, ndim=rank), axis=p), axis=q))
def expand_expanded(x: Expr, p: Axes, q: Axes, rank: int) -> Expr:
    return expand(x, axis=in_turn(q, p, rank + len(p) + len(q)))


@rule(squeeze(squeeze(tensor(x, ndim=rank), axis=p), axis=q))
def squeeze_squeezed(x: Expr, p: Axes, q: Axes, rank: int) -> Expr:
    return squeeze(x, axis=in_turn(p, q, rank))


@rule(squeeze(tensor(expand(x, axis=p), ndim=rank), axis=q))
def squeeze_expanded(x: Expr, p: Axes, q: Axes, rank: int) -> Expr | None:
    """Axes that are added and then removed cancel, where that leaves a single call."""
    old, new = others(p, rank), others(q, rank)
    if p == q:
        return x
    if all(axis not in q for axis in old):
        return expand(x, axis=others([new.index(axis) for axis in old], len(new)))
    if all(axis not in p for axis in new):
        return squeeze(x, axis=others([old.index(axis) for axis in new], len(old)))
    return None


@rule(expand(squeeze(x, axis=p), axis=p).named(call))
def expand_squeezed(x: Expr, call: Call) -> Expr | None:
    return in_place_of(call, x)


@rule(
    reshape(permute(reshape(x, _).single_use(), axes=p).single_use().named(inner), _).named(call),
    examples=_examples,
)
def transpose_in_batches(x: Expr, p: Axes, inner: Expr, call: Call) -> Expr | None:
    """A transposition of the last two axes does not care how those before them are grouped."""
    old, new = inner.ty.shape or (), call.ty.shape or ()
    if len(p) < 2 or list(p) != _swapping_last(len(p)) or not same_sizes(old[-2:], new[-2:]):
        return None
    regrouped = reshape(x, ShapeExpr((*new[:-2], new[-1], new[-2])))
    return permute(regrouped, axes=_swapping_last(len(new)))


def _swapping_last(rank: int) -> list[int]:
    return [*range(rank - 2), rank - 1, rank - 2]


RESHAPES = RuleSet(
    rule("reshape_same", reshaping(x, "call"), x, when=keeps_shape),
    rule("flatten_vector", ops.flatten(tensor(x, ndim=1)), x),
    rule("squeeze_nothing", squeeze(x, axis=p), x, when=p.length() == 0),
    rule("permute_nothing", permute(x, axes=p), x, when=p == p.length().range()),
    flatten_reshaped,
    rule("reshape_reshaped", reshape(reshaping(x, "inner"), s), reshape(x, s)),
    expand_expanded,
    squeeze_squeezed,
    squeeze_expanded,
    expand_squeezed,
    rule("permute_permuted", permute(permute(x, axes=p), axes=q), permute(x, axes=p[q])),
    merge_static_reshapes,
    transpose_in_batches,
    rule(
        "permute_across_unary",
        permute(unary(permute(x, axes=p).single_use(), attrs=attrs).single_use(), axes=q),
        unary(permute(x, axes=p[q]), attrs=attrs),
    ),
    rule(
        "permute_across_scalar",
        permute(binary(permute(x, axes=p).single_use(), scalar(k)).single_use(), axes=q),
        binary(permute(x, axes=p[q]), k),
    ),
    rule(
        "permute_operands",
        binary(permute(x, axes=p).single_use(), permute(y, axes=p).single_use()),
        permute(binary(x, y), axes=p),
        when=one_fits,
    ),
    rule("flip_flip", ops.flip(ops.flip(x, axis=p), axis=p), x),
)

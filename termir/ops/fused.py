"""Layers that runtimes have one kernel for, and Relax no operator. Each is its expansion.

They broadcast as freely as their expansions do, so that a rule may fuse where sizes are unknown.
"""

from __future__ import annotations

import math

from termir.ir import Call, Expr, OpKind, Size, TensorType, Type, const, operator, sizes
from termir.ir import domains as dom
from termir.ir.interpretations import Shapes

from .binary import where
from .combine import concat, stack
from .common import (
    broadcast_exactly,
    broadcast_shape,
    common_dtype,
    require,
    require_float,
    same_shape,
    same_size,
)
from .index import strided_slice, take
from .manipulate import repeat, reshaped, swapped
from .nn.activation import softmax
from .nn.attention import positions
from .nn.checks import check_integers, common_shape, shape_of_rank
from .operands import dims, need, need_alike, rank, shape_in
from .unary import as_dtype, in_wide_floats, isnan, tanh


def scaled(x: Expr, factor: float) -> Expr:
    return x if factor == 1 else x * factor


@operator("fused.gemm", kind=OpKind.CONTRACTION)
def gemm(
    a: TensorType,
    b: TensorType,
    c: TensorType | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Type:
    """`alpha * (a @ b) + beta * c`, of matrices that are first transposed if `trans_` says so."""
    require_float(a)
    rows, depth = shape_of_rank(a, 2, "a")[:: -1 if trans_a else 1]
    its_depth, columns = shape_of_rank(b, 2, "b")[:: -1 if trans_b else 1]
    same_size(depth, its_depth, "contracted sizes")
    if c is not None:
        common_shape(broadcast_shape(c.shape, (rows, columns)), (rows, columns), "c and a @ b")
    return TensorType((rows, columns), common_dtype(a, b, a if c is None else c))


@gemm.def_expansion
def _(*operands: Expr, alpha: float, beta: float, trans_a: bool, trans_b: bool) -> Expr:
    @in_wide_floats
    def multiply(a: Expr, b: Expr, *addends: Expr) -> Expr:
        left, right = swapped(a, 0, 1) if trans_a else a, swapped(b, 0, 1) if trans_b else b
        product = scaled(left @ right, alpha)
        result = product + scaled(addends[0], beta) if addends else product
        same_shape(result.ty.shape, product.ty.shape, "c and a @ b")
        return result

    need(operands[0].ty.ndim == operands[1].ty.ndim == 2, "it needs the ranks of its matrices")
    return multiply(*operands)


def _right_matrices(a: TensorType, trans_a: bool, trans_b: bool) -> dom.Domain:
    depth = shape_in(a)[not trans_a]
    return dom.like(a, dom.SIZE, depth) if trans_b else dom.like(a, depth, dom.SIZE)


def _addends(a: TensorType, b: TensorType, trans_a: bool, trans_b: bool) -> dom.Domain:
    shape = shape_in(a)[trans_a], shape_in(b)[not trans_b]
    return dom.TensorOf(dom.narrower(shape), dom.one_of(a.dtype))


gemm.def_domains(
    a=dom.ranked(2, 2, dom.FLOAT),
    b=_right_matrices,
    c=_addends,
    alpha=dom.Reals((1.0,)),
    beta=dom.Reals((1.0,)),
)


@operator("fused.attention")
def attention(
    query: TensorType,
    key: TensorType,
    value: TensorType,
    mask: TensorType | None = None,
    second_mask: TensorType | None = None,
    *,
    scale: float = 1.0,
    groups: int = 1,
    softcap: float = 0.0,
    fill: float = -math.inf,
    causal: bool = False,
) -> Type:
    """`softmax(scale * query @ key.T) @ value`, on `(batch, heads, sequence, features)`.

    Each head of the keys and values serves `groups` neighbouring heads of the queries. A `softcap`
    bounds the scores by a `tanh`. Then each mask is applied to them: one of floats is added, and
    where one of bools is false, `fill` takes their place. If `causal`, query `i` sees only the keys
    up to `i`. A query that sees none gets zeros. Operands of rank 3 have no axis of heads.
    """
    require_float(query)
    check_integers("groups", (groups,), 1, 1)
    masks = [each for each in (mask, second_mask) if each is not None]
    dtype = common_dtype(query, key, value, *[each for each in masks if each.dtype != "bool"])
    ndim = query.ndim
    if ndim is None or any(each.ndim is None for each in masks):
        return TensorType(None, dtype)
    require(ndim == 4 or (ndim == 3 and groups == 1), "the rank must be 4, or 3 without groups")
    q, k, v = (shape_of_rank(x, ndim, "every operand") for x in (query, key, value))
    if groups != 1:
        k, v = ((x[0], sizes.apply("mul", x[1], groups), *x[2:]) for x in (k, v))
    same_size(q[-1], k[-1], "features of queries and keys")
    scores = broadcast_exactly((*q[:-1], 1), (*k[:-2], 1, k[-2]), *map(shape_in, masks))
    require(len(scores) == ndim, "a mask has more axes than the scores")
    same_size(scores[-1], v[-2], "numbers of keys and values")
    return TensorType((*broadcast_exactly(scores[:-2], v[:-2]), scores[-2], v[-1]), dtype)


@attention.def_expansion
def _(
    query: Expr,
    key: Expr,
    value: Expr,
    *masks: Expr,
    scale: float,
    groups: int,
    softcap: float,
    fill: float,
    causal: bool,
) -> Expr:
    @in_wide_floats
    def attend(query: Expr, key: Expr, value: Expr) -> Expr:
        if groups != 1:
            key, value = repeat(key, groups, axis=1), repeat(value, groups, axis=1)
        scores = scaled(query @ swapped(key, -1, -2), scale)
        if softcap:
            scores = tanh(scores / softcap) * softcap
        for mask in masks:
            is_bool = mask.ty.dtype == "bool"
            scores = (
                where(mask, scores, fill) if is_bool else scores + as_dtype(mask, query.ty.dtype)
            )
        if causal:
            scores = where(positions(scores, -2) >= positions(scores, -1), scores, -math.inf)
        weights = softmax(scores)
        return (where(isnan(weights), 0, weights) if masks else weights) @ value

    need_alike([query, key, value, *[mask for mask in masks if mask.ty.dtype != "bool"]])
    need(query.ty.ndim == key.ty.ndim == value.ty.ndim in (3, 4), "it needs every rank")
    need(groups == 1 or rank(query) == 4, "only heads have groups")
    need(all(rank(mask) <= rank(query) for mask in masks), "a mask has too many axes")
    return attend(query, key, value)


@attention.def_flops
def _(call: Call, operands: Shapes, results: Shapes) -> int:
    """The two products, as is usual; the softmax between them is small beside those."""
    query, _, value = operands[:3]
    return 2 * math.prod(results[0][:-1]) * value[-2] * (query[-1] + value[-1])


def _keys(query: TensorType, groups: int) -> dom.Domain:
    batch, *heads, _, depth = shape_in(query)
    shared = [dom.one_of(sizes.apply("floordiv", each, groups), 1) for each in heads]
    return dom.like(query, dom.one_of(batch).rarely(dom.one_of(1)), *shared, dom.SIZE, depth)


def _masks(query: TensorType, key: TensorType) -> dom.Domain:
    shapes = dom.narrower((*shape_in(query)[:-1], shape_in(key)[-2]))
    return dom.TensorOf(shapes, dom.one_of(query.dtype, "bool"))


attention.def_scratch(lambda call, shapes, results: 4 * math.prod(results[0][:-1]) * shapes[2][-2])
attention.def_domains(
    query=dom.ranked(4, 4, dom.FLOAT) | dom.ranked(3, 3, dom.FLOAT),
    key=_keys,
    value=lambda key: dom.like(key, *key.shape[:-1], dom.SIZE),
    mask=_masks,
    second_mask=_masks,
    scale=dom.Reals((1.0, 0.125)),
    groups=dom.one_of(1, 2) | dom.POSITIVE,
    softcap=dom.one_of(0.0) | dom.Reals((50.0,)),
    fill=dom.one_of(-math.inf, -1e9) | dom.Reals(),
)


@operator("fused.rotary_embedding", kind=OpKind.INJECTIVE)
def rotary_embedding(
    x: TensorType, cos: TensorType, sin: TensorType, *, interleaved: bool = False
) -> Type:
    """Turn pairs of features of `x` by angles, of which the last axis of `cos` and `sin` has `n`.

    The pairs are the features `i` and `n + i`, or `2 * i` and `2 * i + 1` if `interleaved`. Those
    from `2 * n` on stay as they are. The other axes broadcast.
    """
    require_float(x)
    dtype = common_dtype(x, cos, sin)
    if x.shape is None or cos.shape is None or sin.shape is None:
        return TensorType(None, dtype)
    require(x.shape and cos.shape and sin.shape, "a scalar has no features")
    pairs = same_size(cos.shape[-1], sin.shape[-1], "numbers of cosines and sines")
    turned, features = sizes.apply("mul", pairs, 2), x.shape[-1]
    require(not sizes.at_most(sizes.apply("add", features, 1), turned), "there are too many angles")
    leading = broadcast_exactly(x.shape[:-1], cos.shape[:-1], sin.shape[:-1])
    if sizes.differ(turned, features):
        common_shape(leading, x.shape[:-1], "the features that turn and those that stay")
    return TensorType((*leading, features), dtype)


def _interleaved(a: Expr, b: Expr, n: Size) -> Expr:
    if None in shape_in(a.ty) and isinstance(n, int):  # a reshape would need all the sizes
        order = [i + side * n for i in range(n) for side in (0, 1)]
        return take(concat([a, b], axis=-1), const(order, "int64"), axis=-1)
    *batch, pairs = dims(a)
    return reshaped(stack([a, b], axis=-1), (*batch, 2 * pairs))


@rotary_embedding.def_expansion
@in_wide_floats
def _(x: Expr, cos: Expr, sin: Expr, *, interleaved: bool) -> Expr:
    (n,), (features,) = dims(cos, -1), dims(x, -1)
    is_whole = sizes.equal(2 * n, features)
    is_part = sizes.at_most(2 * n + 1, features)
    need(is_whole or is_part, "it needs to know whether all features turn")
    a = strided_slice(x, [-1], [0], [2 * n if interleaved else n], [1 + interleaved])
    b = strided_slice(x, [-1], [1 if interleaved else n], [2 * n], [1 + interleaved])
    first, second = a * cos - b * sin, b * cos + a * sin
    turned = _interleaved(first, second, n) if interleaved else concat([first, second], axis=-1)
    return turned if is_whole else concat([turned, strided_slice(x, [-1], [2 * n], [features])], -1)


def _angles(x: TensorType) -> dom.Domain:
    *leading, features = shape_in(x)
    pairs = dom.Ints(0, features // 2) if isinstance(features, int) else dom.SIZE
    parts = [dom.one_of(size, 1) for size in leading]
    shapes = [dom.each(*parts[start:], pairs) for start in range(len(parts) + 1)]
    return dom.TensorOf(dom.Either(shapes), dom.one_of(x.dtype))


rotary_embedding.def_domains(
    x=dom.ranked(1, dtype=dom.FLOAT), cos=_angles, sin=lambda cos: dom.like(cos, *cos.shape)
)

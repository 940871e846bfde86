"""Passes that regroup matrix products. They change the order of sums, and so the rounding.

combine_parallel_matmul   x @ a, x @ b   ==>   split(x @ concat(a, b))
adjust_matmul_order       x @ (a @ b)    <=>   (x @ a) @ b, whichever takes fewer products
expand_matmul_of_sum      x @ (a + b)    ==>   x @ a + x @ b
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, product
from types import MappingProxyType, NoneType

from termir import OpFamily, RuleSet, ops, rule, several, tensor, wildcards
from termir.ir import (
    Attrs,
    Call,
    Constant,
    Expr,
    Function,
    Op,
    Size,
    SizeExpr,
    TensorType,
    TupleGetItem,
    TupleType,
    Type,
    sizes,
)
from termir.passes import Site, operands, require_option
from termir.rewrite import pattern_of
from termir.term import Task, free_vars, substitute, trampoline

from ..simplify.guards import call_of, same_sizes
from ..simplify.rounding import FORMATS, matmul_is_normal

x, y, w, a, b, c, i, parts = wildcards("x y w a b c i parts")
rank, dtype, attrs, _ = wildcards("rank dtype attrs _")

_MAX_BOUNDED = 6
"""How many sizes' stated bounds a comparison of costs takes into account."""
_MAX_LOOK = 8

# Parallel products

activation = OpFamily("activation", ops.nn.relu, ops.nn.gelu, ops.nn.gelu_tanh, ops.nn.silu)

_joined = ops.matmul(_, ops.concat(_, attrs=_), attrs=_)
_split = ops.split((_joined | _joined + ops.concat(_)).named(y), attrs=_).named(parts)
_part = pattern_of(TupleGetItem(_split, i)).single_use()
"""One of the products that were combined, with its bias if those were too."""


def _combining(check: Callable[..., bool] | None) -> RuleSet:
    branch = ops.matmul(x, tensor(w, ndim=rank, dtype=dtype), out_dtype=c)

    @rule(several(branch, sharing=[x, rank, dtype, c]), exact=False)
    def combine_matmuls(
        x: Expr, w: Sequence[Expr], rank: int, c: str | None, ctx: Site
    ) -> list[Expr | None] | None:
        """The last part of a split may have any width, so one symbolic weight can go there."""
        shapes = [each.ty.shape or () for each in w]
        if (
            rank < 2
            or x.ty.ndim is None
            or not all(same_sizes(s[:-1], shapes[0][:-1]) for s in shapes)
        ):
            return None
        widths = {
            n: width for n, (*_, width) in enumerate(shapes) if isinstance(width, int) and width
        }
        symbolic = [n for n, shape in enumerate(shapes) if isinstance(shape[-1], SizeExpr)]
        chosen = [*widths, *symbolic[:1]]
        weights = [w[n] for n in chosen]
        devices = {each.ty.vdevice for each in weights if isinstance(each.ty, TensorType)}
        if len(chosen) < 2 or len(devices) > 1:
            return None
        if check is not None and not check(x, weights, [], MappingProxyType(ctx.definitions)):
            return None
        whole = ops.matmul(x, ops.concat(weights, axis=rank - 1), out_dtype=c or x.ty.dtype)
        cuts = list(accumulate(widths[n] for n in chosen[:-1]))
        split = ops.split(whole, cuts, axis=(whole.ty.ndim or 0) - 1)
        results = {n: split[position] for position, n in enumerate(chosen)}
        return [results.get(n) for n in range(len(w))]

    return RuleSet(combine_matmuls, combine_biases, combine_activations)


def _width(ty: Type) -> Size:
    return ty.shape[-1] if ty.shape else None


def _parts(split: Expr) -> tuple[Type, ...]:
    return split.ty.fields if isinstance(split.ty, TupleType) else ()


def _split_again(whole: Expr, split: Expr, indices: Sequence[int]) -> list[Expr] | None:
    """Another tensor cut as `split` cuts its own, if the roots take each part just once."""
    if sorted(indices) != list(range(len(_parts(split)))):
        return None
    parts = split.replace(args=(whole,))
    return [parts[index] for index in indices]


@rule(several(_part + tensor(b, ndim=1), sharing=[parts, y]), exact=False)
def combine_biases(
    parts: Expr, y: Expr, i: Sequence[int], b: Sequence[Expr], ctx: Site
) -> list[Expr] | None:
    split, rank = ctx.value(parts), y.ty.ndim
    if not isinstance(split, Call) or not rank or split.attrs["axis"] % rank != rank - 1:
        return None
    biases = list(dict(sorted(zip(i, b), key=lambda pair: pair[0])).values())
    if not same_sizes(tuple(_width(b.ty) for b in biases), tuple(map(_width, _parts(split)))):
        return None
    cuts = split.attrs["indices_or_sections"]
    if isinstance(cuts, tuple) and list(cuts) != sorted(cuts):  # the parts overlap
        return None
    return _split_again(y + ops.concat(biases, axis=0), split, i)


@rule(several(activation(_part), sharing=[activation.wildcard, parts, y]), exact=False)
def combine_activations(
    activation: Op, parts: Expr, y: Expr, i: Sequence[int], ctx: Site
) -> list[Expr] | None:
    return _split_again(activation(y), ctx.value(parts), i)


_COMBINE = _combining(None)


def combine_parallel_matmul(check: Callable[..., bool] | None = None) -> RuleSet:
    """Make one product of those with one left operand, and of their biases and activations."""
    if not callable(check):
        require_option("check", check, NoneType, "a function")
    return _COMBINE if check is None else _combining(check)


# What regrouping must know of its operands


def _weights(root: Expr) -> dict[Expr, bool]:
    if not isinstance(root, Function) or "num_input" not in root.attrs:
        return {}
    return dict.fromkeys(root.params[root.attrs["num_input"] :], True)


def are_weights(ctx: Site, *values: Expr) -> bool:
    """Whether they are computed from constants, and from the parameters after `num_input`."""
    known = ctx.fact(_weights)

    def visit(term: Expr) -> Task[bool]:
        if term not in known:
            value = ctx.value(term)
            result = bool(operands(value)) or known.get(value, False) or not free_vars(value)
            for part in operands(value):
                result = result and (yield visit(part))
            known[term] = result
        return known[term]

    return all(trampoline(visit(value)) for value in values)


# The order of two products


def _cost(products: Sequence[Call]) -> Size:
    return sizes.total(sizes.product((*(p.ty.shape or ()), _width(p.args[0].ty))) for p in products)


def _is_less(new: Size, old: Size, ctx: Site) -> bool:
    """Whether `new < old` at each corner of the ranges that the function states for its sizes."""
    saved = sizes.apply("sub", old, new)
    given = ctx.functions[0].attrs if ctx.functions else Attrs()
    low, high = (given.get(f"tir_var_{end}_bound", {}) for end in ("lower", "upper"))
    if not isinstance(saved, SizeExpr):
        return sizes.at_most(1, saved)
    bounded = [n for n in free_vars(saved) if n.name in high]
    corners = product(*[(low.get(n.name, 0), high[n.name]) for n in bounded[:_MAX_BOUNDED]])
    values = (substitute(saved, dict(zip(bounded, at))) if at else saved for at in corners)
    return all(sizes.at_most(1, value) for value in values)


def _better(a: Expr, b: Expr, c: Expr, is_left: bool, ctx: Site) -> Expr | None:
    """`a @ b @ c` grouped the other way, if that joins two weights or takes fewer products."""
    ranks = [each.ty.ndim or 0 for each in (a, b, c)]
    if 0 in ranks or ranks[1] < 2 or (1 in ranks and ranks[1] > 2):
        return None  # next to a vector, a batch of `b` would be taken for rows
    pairs = [(a, b), (b, c)][:: 1 if is_left else -1]
    if are_weights(ctx, *pairs[0]):
        return None
    left, right = ops.matmul(a, b), ops.matmul(b, c)
    old, new = [(left, ops.matmul(left, c)), (right, ops.matmul(a, right))][:: 1 if is_left else -1]
    if are_weights(ctx, *pairs[1]):
        return new[1] if _stays_in_range(*map(ctx.value, pairs[1])) else None
    return new[1] if _is_less(_cost(new), _cost(old), ctx) else None


def _stays_in_range(w: Expr, v: Expr) -> bool:
    """False for two constants whose product, which folding will store, would not fit its dtype."""
    if isinstance(w, Constant) and isinstance(v, Constant) and w.ty.dtype in FORMATS:
        return not _are_matrices(w, v) or matmul_is_normal(w, v)
    return True


def _are_matrices(a: Expr, b: Expr) -> bool:
    return bool(a.ty.ndim == b.ty.ndim == 2)


_transposed = ops.permute_dims((a @ b).single_use()).single_use()
_flip = ops.permute_dims

ORDER = RuleSet(
    rule(
        "multiply_right_first",
        (a @ b).single_use() @ c,
        lambda a, b, c, ctx: _better(a, b, c, True, ctx),
        exact=False,
    ),
    rule(
        "multiply_left_first",
        a @ (b @ c).single_use(),
        lambda a, b, c, ctx: _better(a, b, c, False, ctx),
        exact=False,
    ),
    rule(
        "transposed_right_first",
        _transposed @ c,
        lambda a, b, c, ctx: _better(_flip(b), _flip(a), c, True, ctx),
        when=_are_matrices,
        exact=False,
    ),
    rule(
        "transposed_left_first",
        c @ _transposed,
        lambda a, b, c, ctx: _better(c, _flip(b), _flip(a), False, ctx),
        when=_are_matrices,
        exact=False,
    ),
)


def adjust_matmul_order() -> RuleSet:
    """Regroup chains of matrix products where that provably takes less work at run time."""
    return ORDER


# Products of sums


def _left_factor(term: Expr, ctx: Site) -> Expr | None:
    """The left operand of a product, or of the product that a sum ends in."""
    for _ in range(_MAX_LOOK):
        if (total := call_of(term, ctx, ops.add)) is None:
            break
        term = total.args[1]
    found = call_of(term, ctx, ops.matmul)
    return None if found is None else found.args[0]


def _expands(y: Expr, a: Expr, b: Expr, ctx: Site) -> bool:
    """A sum of weights is better computed once, and one that broadcasts has no parts to multiply.

    Expanding a long sum for each of its users, or one that expanding made, would square the size.
    """
    if not same_sizes(a.ty.shape, b.ty.shape) or are_weights(ctx, a, b):
        return False
    if (factor := _left_factor(a, ctx)) is not None and factor is _left_factor(b, ctx):
        return False
    return ops.add not in (ctx.value(a).head, ctx.value(b).head) or ctx.uses(y) == 1


_sum = (a + b).named(y)

EXPAND = RuleSet(
    rule("expand_sum", x @ _sum, x @ a + x @ b, when=_expands, exact=False),
    rule(
        "expand_transposed_sum",
        x @ _flip(_sum, attrs=attrs),
        x @ _flip(a, attrs=attrs) + x @ _flip(b, attrs=attrs),
        when=_expands,
        exact=False,
    ),
)


def expand_matmul_of_sum() -> RuleSet:
    """Distribute a product over a sum on its right, as a low-rank update of a weight is."""
    return EXPAND

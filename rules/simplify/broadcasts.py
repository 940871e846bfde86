"""Tensors that repeat their elements are not made where broadcasting does as well.

%x * broadcast_to(%row, [2, 3]) + full_like(%x, 2.0)   ==>   %x * %row + 2.0
"""

from __future__ import annotations

from math import prod

from termir import RuleSet, attributes, const, ops, rule, wildcards
from termir.ir import Call, Expr, Op, OpFamily, ShapeExpr
from termir.passes import Site

from .guards import call_of, fits, in_place_of, keeps_shape, ordered
from .reshapes import BINARY

x, s, t, xs, call, attrs = wildcards("x s t xs call attrs")
(n,) = attributes("n")
before, wide, after = wildcards("before wide after")

_UNIFORM: dict[Op, int] = {ops.zeros: 0, ops.zeros_like: 0, ops.ones: 1, ops.ones_like: 1}
_SHAPED: dict[Op, Op] = {
    ops.zeros_like: ops.zeros,
    ops.ones_like: ops.ones,
    ops.full_like: ops.full,
}

elementwise = OpFamily("f", *BINARY, ops.power, ops.where)
like = OpFamily("f", *_SHAPED)
repeating = OpFamily("g", ops.broadcast_to, *_UNIFORM, ops.full, ops.full_like)


def _repeated(wide: Call, dtype: str | None) -> Expr | None:
    """The smallest tensor that broadcasts to the result of a `repeating` call, if it is at hand."""
    if wide.op in _UNIFORM:
        return const(_UNIFORM[wide.op], dtype)
    source = wide.args[0 if wide.op is ops.broadcast_to else 1]
    return source if source.ty.dtype == dtype else None


@rule(elementwise(*before, ordered(repeating(*xs, attrs=attrs)).named(wide), *after).named(call))
def implicit_broadcast(
    call: Call, before: tuple[Expr, ...], wide: Expr, after: tuple[Expr, ...], ctx: Site
) -> Expr | None:
    """An operand need not be expanded if another gives the result its shape anyway."""
    if (value := call_of(wide, ctx, *repeating.ops)) is None:
        return None
    shaped = value.args[0] if value.op in _SHAPED else wide
    if not any(fits(shaped, other) for other in (*before, *after) if other is not wide):
        return None
    narrow = _repeated(value, wide.ty.dtype)
    return None if narrow is None else in_place_of(call, call.op(*before, narrow, *after))


@rule(like(ordered(x), *xs, attrs=attrs).named(call))
def like_static(f: Op, xs: tuple[Expr, ...], call: Call) -> Expr | None:
    """A tensor that only lends its shape need not be computed, if the shape is known."""
    ty = call.ty
    if ty.static_shape is None or ty.dtype is None:
        return None
    return in_place_of(call, _SHAPED[f](ShapeExpr(ty.static_shape), *xs, dtype=ty.dtype))


@rule(ops.size(x))
def static_size(x: Expr) -> Expr | None:
    shape = x.ty.static_shape
    return None if shape is None else const(prod(shape), "int64")


@rule(ops.shape_of(x))
def known_shape(x: Expr) -> Expr | None:
    shape = getattr(x.ty, "shape", None)
    return None if shape is None or None in shape else ShapeExpr(shape)


BROADCASTS = RuleSet(
    rule("broadcast_same", ops.broadcast_to(x, s).named(call), x, when=keeps_shape),
    rule("broadcast_again", ops.broadcast_to(ops.broadcast_to(x, s), t), ops.broadcast_to(x, t)),
    rule("tile_once", ops.tile(x, repeats=n), x, when=(n == 1) & (n.length() == x.ndim)),
    rule("repeat_once", ops.repeat(x, repeats=1, axis=n), x, when=n >= 0),
    implicit_broadcast,
    like_static,
    static_size,
    known_shape,
)

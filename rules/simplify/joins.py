"""Tensors that are joined only to be taken apart, and the other way round.

let %parts = split(%x, 2); concat((%parts.0, %parts.1))   ==>   %x
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, groupby

import numpy as np

from termir import RuleSet, const, ops, rule, var, wildcards
from termir.ir import Call, Constant, Expr, Size, SizeVar, Tuple, constant, sizes, tensor
from termir.passes import Site
from termir.rewrite import pattern_of

from ..cleanup.budget import SMALL, is_unshared
from .guards import call_of, in_place_of
from .slices import forward, slice_of, sliced, window

x, xs, k, n, axis, call = wildcards("x xs k n axis call")

_WIDEST = 64
"""Without a limit, a chain of appends would copy ever longer lists of operands."""

joined = ops.concat(pattern_of(Tuple(xs)), axis=axis)


def _examples() -> Iterator[Expr]:
    """For `termir test`, which would seldom make the sizes agree."""
    for rows in (2, SizeVar("n")):
        a, b, empty = (var(name, (rows, size)) for name, size in (("a", 3), ("b", 4), ("e", 0)))
        both, pieces = ops.concat([a, b], axis=1), ops.split(b, [1, 3], axis=-1)
        yield ops.concat([a, empty, both], axis=-1)
        yield ops.concat(pieces, axis=1)
        yield ops.split(both, [3], axis=1)
        yield ops.strided_slice(both, [1], [3], [7])
        yield ops.strided_slice(both, [1, 0], [0, 1], [3, 2], [2, 1])
        yield ops.concat([slice_of(b, {1: (0, 1, 1)}), slice_of(b, {1: (1, 3, 1)})], axis=1)
        yield ops.take(ops.stack([a, -a], axis=1), const(-1, "int64"), axis=1)
    yield ops.concat([var("v", (2,)), const([1.0]), const([2.0, 3.0])])


def _length(operand: Expr, axis: int) -> Size:
    return operand.ty.shape[axis] if operand.ty.shape else None


@rule(joined.named(call), examples=_examples)
def concat_empty(xs: tuple[Expr, ...], axis: int, call: Call) -> Expr | None:
    kept = [part for part in xs if _length(part, axis) != 0]
    return in_place_of(call, ops.concat(kept, axis=axis)) if 0 < len(kept) < len(xs) else None


def _pieces(part: Expr, axis: int, ctx: Site) -> tuple[Expr, ...]:
    """What an operand joins along this axis, if nothing else needs it joined."""
    value = call_of(part, ctx, ops.concat)
    if value is not None and isinstance(fields := ctx.value(value.args[0]), Tuple):
        view = ops.concat.canonical_attrs(value, value.attrs)
        if view is not None and view["axis"] == axis and ctx.uses(part) == 1:
            return fields.fields
    return (part,)


@rule(joined.named(call), examples=_examples)
def concat_nested(xs: tuple[Expr, ...], axis: int, call: Call, ctx: Site) -> Expr | None:
    flat = tuple([piece for part in xs for piece in _pieces(part, axis, ctx)])
    if flat == xs or len(flat) > _WIDEST:
        return None
    return in_place_of(call, ops.concat(flat, axis=axis))


def _may_join(parts: list[Constant], call: Call, ctx: Site) -> bool:
    if sum(part.data.size for part in parts) <= SMALL:
        return True
    return ctx.uses(call.args[0]) == 1 and all(is_unshared(part, ctx) for part in parts)


@rule(joined.named(call), examples=_examples)
def concat_constants(xs: tuple[Expr, ...], axis: int, call: Call, ctx: Site) -> Expr | None:
    """Neighbouring constants become one, unless the parts would be stored as well."""
    merged: list[Expr] = []
    for _, group in groupby(xs, lambda part: isinstance(ctx.value(part), Constant)):
        run = list(group)
        known = [value for value in map(ctx.value, run) if isinstance(value, Constant)]
        if len(known) > 1 and _may_join(known, call, ctx):
            run = [const(np.concatenate([part.data for part in known], axis))]
        merged += run
    return in_place_of(call, ops.concat(merged, axis=axis)) if len(merged) < len(xs) else None


@rule(
    ops.concat(ops.split(x, indices_or_sections=n, axis=axis), axis=axis).named(call),
    examples=_examples,
)
def concat_split(x: Expr, n: int | tuple[int, ...], call: Call) -> Expr | None:
    """Indices that go backward give pieces that overlap."""
    return in_place_of(call, x) if isinstance(n, int) or list(n) == sorted(n) else None


@rule(
    ops.concat([sliced(x, "left"), sliced(x, "right"), *xs], axis=axis).named(call),
    examples=_examples,
)
def concat_slices(
    x: Expr, left: Expr, right: Expr, xs: tuple[Expr, ...], axis: int, call: Call, ctx: Site
) -> Expr | None:
    """x[a:b] ++ x[b:c] = x[a:c]"""
    first, second = window(left, ctx) or {}, window(right, ctx) or {}
    one, other = forward(first.pop(axis, None)), forward(second.pop(axis, None))
    if not one or not other or first != second:
        return None
    (a, b, s), (c, d, t) = one, other
    if not (a <= b == c <= d and s == t == 1 and ctx.uses(left) == ctx.uses(right) == 1):
        return None
    whole = slice_of(x, first | {axis: (a, d, 1)})
    return in_place_of(call, ops.concat([whole, *xs], axis=axis) if xs else whole)


@rule(ops.split(joined, indices_or_sections=n, axis=axis).named(call), examples=_examples)
def split_concat(xs: tuple[Expr, ...], axis: int, call: Call) -> Expr | None:
    pieces = getattr(call.ty, "fields", ())
    if len(pieces) != len(xs) or any(piece.shape is None for piece in pieces):
        return None
    agree = all(sizes.equal(_length(a, axis), b.shape[axis]) for a, b in zip(xs, pieces))
    return in_place_of(call, Tuple(xs)) if agree else None


@rule(sliced(joined, "call"), examples=_examples)
def slice_concat(xs: tuple[Expr, ...], axis: int, call: Call, ctx: Site) -> Expr | None:
    """A slice that lies within one of the joined tensors is a slice of that one."""
    cuts = window(call, ctx) or {}
    lengths = [n for part in xs if isinstance(n := _length(part, axis), int)]
    if not (known := forward(cuts.get(axis))) or len(lengths) < len(xs):
        return None
    begin, end, stride = known
    for part, start, length in zip(xs, accumulate(lengths, initial=0), lengths):
        if start <= begin <= end <= start + length:
            cut = begin - start, end - start, stride
            return in_place_of(call, slice_of(part, cuts | {axis: cut}))
    return None


@rule(
    ops.take(ops.stack(Tuple(xs), axis=axis), tensor(constant(k), ndim=0), axis=axis).named(call),
    examples=_examples,
)
def take_stacked(xs: tuple[Expr, ...], k: Constant, call: Call) -> Expr | None:
    index = k.data.item()
    return in_place_of(call, xs[index]) if -len(xs) <= index < len(xs) else None


JOINS = RuleSet(
    rule("concat_one", ops.concat([x], axis=axis), x),
    rule("stack_one", ops.stack([x], axis=axis), ops.expand_dims(x, axis=axis)),
    concat_empty,
    concat_nested,
    concat_constants,
    concat_split,
    concat_slices,
    split_concat,
    slice_concat,
    take_stacked,
)

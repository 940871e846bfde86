"""Rotary embedding, which turns each pair of features `(a, b)` by an angle.

    %x * cos + concat((-b, a)) * sin   ==>   rotary_embedding(%x, cos, sin)

The pairs are the two halves of the last axis, as in Llama, or neighbours, as in GPT-J. On the left
the tables hold each angle twice; that they do is what makes it a rotation (see `tables`).

No guard asks along which axis a part of `x` was cut: only a cut of the last can shorten that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from termir import RuleSet, attributes, const, constant, ops, rule, var, wildcards
from termir.ir import Expr, SizeVar, sizes
from termir.passes import Site
from termir.rewrite import Formula, Pattern

from ..simplify.guards import call_of, real
from .tables import IN_HALVES, IN_PAIRS, Doubling

x, y, a, b, c, s, joined, attrs, _ = wildcards("x y a b c s joined attrs _")
start, cut, stop, target = wildcards("start cut stop target")
axis, last, sections, split_axis = attributes("axis last sections split_axis")

rotary = ops.fused.rotary_embedding

Layout = Callable[[Pattern, Pattern], Pattern]
"""Makes a pattern of those for the first and the second feature of each pair."""


def _features(begin: Pattern | int, end: Pattern) -> Pattern:
    """`x[..., begin:end]`"""
    bounds = [_], [begin], [end]
    return ops.strided_slice(x, *bounds, attrs=_) | ops.strided_slice(x, *bounds, [1], attrs=_)


def _has_fewer_features(part: Expr, ctx: Site) -> bool:
    call = call_of(part, ctx, ops.strided_slice)
    if call is None or not call.ty.shape or not (whole := call.args[0].ty.shape):
        return False
    return sizes.differ(call.ty.shape[-1], whole[-1])


def _in_halves(first: Pattern, second: Pattern) -> Pattern:
    return ops.concat([first, second], axis=axis)


def _in_pairs(first: Pattern, second: Pattern) -> Pattern:
    columns = [ops.expand_dims(each, axis=[axis]) for each in (first, second)]
    pairs = ops.stack([first, second], axis=axis) | ops.concat(columns, axis=axis)
    return ops.reshape(pairs, target).named(joined)


def _examples(doubling: Doubling) -> Iterator[Expr]:
    """For `termir test`, which would seldom make the sizes agree."""
    for length, size in ((2, 4), (SizeVar("n"), 6)):
        x, c, s = var("x", (2, length, size)), var("c", (length, 2)), var("s", (length, 2))
        y = x if size == 4 else ops.strided_slice(x, [2], [0], [4])
        bounds = [(0, 4, 2), (1, 4, 2)] if doubling.is_interleaved else [(0, 2, 1), (2, 4, 1)]
        a, b = (ops.strided_slice(x, [2], [i], [j], [step]) for i, j, step in bounds)

        def join(*parts: Expr, like: Expr = y) -> Expr:
            if doubling.is_interleaved:
                return ops.reshape(ops.stack(parts, axis=3), like.ty.shape or ())
            return ops.concat(parts, axis=2)

        stored = const([0.6, 0.6, -0.8, -0.8] if doubling.is_interleaved else [0.6, -0.8] * 2)
        yield y * doubling.of(c, 1) + join(-b, a) * doubling.of(s, 1)
        yield y * stored + join(-b, a) * stored
        yield join(a * c - b * s, b * c + a * s)
        if y is not x:
            turned = rotary(y, c, s, interleaved=doubling.is_interleaved)
            yield ops.concat([turned, ops.strided_slice(x, [2], [4], [size])], axis=2)


def _sliced(doubling: Doubling, use: Layout, begin: Pattern | int) -> Pattern:
    """`use` of the pairs `(a, b)` among the features of `x` from `begin` on."""
    if doubling.is_interleaved:
        even, odd = (ops.strided_slice(x, [_], [first], [_], [2], attrs=_) for first in (0, 1))
        return use(even.named(a), odd.named(b))
    return use(_features(begin, cut).named(a), _features(cut, _).named(b))


def _split(use: Layout) -> Pattern:
    """`use` of the first two pieces of `x`."""
    pieces = ops.split(x, indices_or_sections=sections, axis=split_axis)
    return use(pieces[0].named(a), pieces[1].named(b))


def _rotations(doubling: Doubling, join: Layout) -> RuleSet:
    n, is_interleaved = a.shape[-1], doubling.is_interleaved
    turn = partial(rotary, interleaved=is_interleaved)
    fusion = partial(rule, exact=False, examples=partial(_examples, doubling))

    are_parts = (n >= 1) & (b.shape[-1] == n) & (x.shape[-1] >= 2 * n)
    is_joined = axis == (x.ndim if is_interleaved else x.ndim - 1)

    def has_angles(count: Formula) -> Formula:
        holds: Formula = are_parts & is_joined & (c.shape[-1] == count) & (s.shape[-1] == count)
        return holds

    def rotation(table: Callable[[Pattern], Expr]) -> Pattern:
        def from_feature(begin: Pattern | int, swapped: Pattern) -> Pattern:
            features = real(x | _features(begin, _).where(_has_fewer_features)).named(y)
            turned, kept = ops.multiply(swapped, table(s)), ops.multiply(features, table(c))
            return ops.add(turned.single_use(), kept.single_use())

        if is_interleaved:
            return from_feature(0, _sliced(doubling, swap, 0))
        return from_feature(start, _sliced(doubling, swap, start)) | from_feature(0, _split(swap))

    def swap(a: Pattern, b: Pattern) -> Pattern:
        return join(-b, a)

    def apart(a: Pattern, b: Pattern) -> Pattern:
        return join(real(a) * c - b * s, b * c + a * s)

    turned = turn(ops.strided_slice(x, [-1], [0], [2 * n]), c, s)
    sliced, is_all = _sliced(doubling, apart, 0), y.shape[-1] == 2 * n
    if is_interleaved:
        is_all &= joined.shape == x.shape[:-1].concat([2 * n])
    return RuleSet(
        fusion(
            f"rotate_{doubling.name}",
            rotation(lambda half: doubling.of(half, last)),
            turn(y, c, s),
            when=has_angles(n) & is_all & (last == c.ndim - 1) & (last == s.ndim - 1),
        ),
        fusion(
            f"rotate_{doubling.name}_by_constants",
            rotation(lambda table: constant(table).where(doubling.holds)),
            turn(y, doubling.half(c, 2 * n), doubling.half(s, 2 * n)),
            when=has_angles(2 * n) & is_all,
        ),
        fusion(
            f"rotate_{doubling.name}_apart",
            sliced if is_interleaved else sliced | _split(apart),
            ops.reshape(turned, target) if is_interleaved else turned,
            when=has_angles(n) & (c.ndim <= x.ndim) & (s.ndim <= x.ndim),
        ),
    )


ROTARY = RuleSet(
    _rotations(IN_HALVES, _in_halves),
    _rotations(IN_PAIRS, _in_pairs),
    rule(
        "rotate_a_part",
        _in_halves(
            rotary(_features(start, cut).named(a), c, s, attrs=attrs).single_use(),
            _features(cut, stop).named(b),
        ),
        rotary(ops.strided_slice(x, [-1], [start], [stop]), c, s, attrs=attrs),
        when=(axis == x.ndim - 1)
        & (a.shape[-1] >= 1)
        & (b.shape[-1] >= 1)
        & (a.shape[-1] + b.shape[-1] <= x.shape[-1]),
        examples=partial(_examples, IN_HALVES),
    ),
)

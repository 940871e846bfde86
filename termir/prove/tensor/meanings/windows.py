"""Convolutions and pools, of any size, stride, dilation, padding, grouping and layout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from operator import add, sub
from typing import NamedTuple

from termir import ops
from termir.ir import dtypes

from ...errors import Unmodelled
from ...symbolic.logic import (
    Bool,
    Int,
    Ints,
    Pending,
    Pick,
    Variable,
    Vector,
    at_most,
    both,
    inside,
    larger,
    less,
    multiply,
    pick,
    quotient,
    same,
    smaller,
    substitute,
    variable,
    vector,
)
from ...symbolic.nodes import Node, digest_of, free_in, replaced, subnodes
from ...symbolic.paths import path
from ...symbolic.vectors import at, each, mapped, position_of, same_items
from ...tracing.standins import places_in
from ..elements import (
    Element,
    Literal,
    Read,
    Total,
    apply,
    choose,
    converted,
    counted,
    literal,
    number_for,
)
from ..tensors import Result, Tensor, any_rank, element_count, items, ranging
from .totals import averaged

_FEW_LAYOUTS = 4


def laid_out(layout: int, what: int, values: Ints, axis: Int) -> Int:
    """What a layout that is not known makes of a shape or an index."""
    return Pending(laid_out, (layout, what, values, axis))


def _places(layout: str) -> Mapping[str, Int]:
    """The axis that each letter names. Of a layout that may be blocked, nothing is assumed."""
    options = path().options(layout)
    are_plain = list(map(str.isalpha, options))
    if len(options) == 1 or (len(options) <= _FEW_LAYOUTS and any(are_plain)):
        unknown, chosen = places_in(layout), path().split(layout, lambda option: option)
        if not chosen.isalpha():
            raise Unmodelled("blocked layouts are not modelled")
        path().assume(both(*[same(place, chosen.index(c)) for c, place in unknown.items()]))
    elif all(are_plain):
        path().examine(layout)
    return places_in(layout) if all(map(str.isalpha, path().options(layout))) else {}


def _relaid(out: Result, x: Tensor, layout: str, plain: str, is_result: bool = False) -> Tensor:
    """An operand in the plain layout, or a result in its own."""
    if known := _places(layout):
        out.require(sorted(known) == sorted(plain))
        out.require(same(x.rank, len(plain)))
        places = tuple([known[letter] for letter in plain])
        letters = tuple([position_of(places, axis) for axis in range(len(plain))])
        new_order, old_order = (letters, places) if is_result else (places, letters)
        shape = mapped(partial(at, x.shape), new_order)
        relaid = Tensor(shape, x.dtype, lambda index: x[mapped(partial(at, index), old_order)])
        return relaid if is_result or not free_in(places) else _plainly(relaid, old_order)
    name = number_for(f"{path().leader(layout)} {plain} {is_result}")
    rank = laid_out(name, 0, (), 0) if is_result else len(plain)
    new = vector(rank, partial(laid_out, name, 1, x.shape))
    path().assume(both(at_most(0, rank), each(lambda size: at_most(0, size), new)))
    out.require(same(laid_out(name, 2, x.shape, 0), 1))

    def element(index: Ints) -> Element:
        return x[vector(x.rank, partial(laid_out, name, 3, index))]

    return Tensor(new, x.dtype, element)


def _plainly(x: Tensor, letters: tuple[Int, ...]) -> Tensor:
    """An operand whose reads do not show the layout, so that a total over it stays simple.

    An input in that layout is as good as another input, and a bias moves with one letter only.
    """
    index = tuple([variable(f"plain {axis}") for axis in range(len(letters))])
    element, changes = x[index], dict[Node, Element]()
    for read in [node for node in subnodes(element) if isinstance(node, Read)]:
        if read.index == mapped(partial(at, index), letters):
            changes[read] = type(read)(read.dtype, f"{read.source} as {digest_of(letters)}", index)
        elif isinstance(read.index, Vector):
            changes[read] = type(read)(read.dtype, read.source, _along_one(read.index, index))
    element, names = replaced(element, changes), [position.name for position in index]
    return Tensor(x.shape, x.dtype, lambda place: substitute(element, dict(zip(names, place))))


def _along_one(index: Vector, positions: Sequence[Variable]) -> Ints:
    """The index of a tensor that is broadcast, with one position wherever it is not stretched."""

    def with_position(position: Int, axis: Int) -> Int:
        item = at(index, axis)
        return pick(item.condition, item.then, position) if isinstance(item, Pick) else item

    guesses = [
        vector(index.length, partial(with_position, k)) for k in positions if k.name in index.free
    ]
    return next((guess for guess in guesses if path().follows(same_items(index, guess))), index)


class _Window(NamedTuple):
    """How a window moves along one axis."""

    size: Int
    taps: Int
    stride: Int
    dilation: Int
    before: Int
    after: Int

    @property
    def span(self) -> Int:
        return (self.taps - 1) * self.dilation + 1

    def positions(self, ceil_mode: bool = False) -> Int:
        slack = self.after - self.span
        if ceil_mode:
            slack = larger(slack - 1, smaller(slack + self.stride - 1, -1))
        return (self.size + self.before + slack) // self.stride + 1

    def seen(self, position: Int, tap: Int) -> Int:
        return position * self.stride + tap * self.dilation - self.before


def _windows(
    out: Result, x: Tensor, taps: Ints, strides: Ints, dilation: Ints, padding: Ints
) -> list[_Window]:
    sizes = items(x.shape)[2:]
    rank = len(sizes)
    steps, gaps = out.exactly(rank, strides), out.exactly(rank, dilation)
    margins = out.exactly(2 * rank, padding)
    out.require(*[less(0, n) for n in steps + gaps], *[at_most(0, n) for n in margins])
    parts = zip(sizes, out.exactly(rank, taps), steps, gaps, margins[:rank], margins[rank:])
    return [_Window(*part) for part in parts]


def _within(windows: Sequence[_Window], place: Sequence[Int]) -> Bool:
    return both(*[inside(position, window.size) for position, window in zip(place, windows)])


def _convolution(
    rank: int,
    out: Result,
    data: Tensor,
    weight: Tensor,
    *,
    groups: Int,
    data_layout: str,
    kernel_layout: str,
    out_layout: str | None,
    out_dtype: str | None,
    output_padding: Ints | None = None,
    **steps: Ints,
) -> Tensor:
    """It is transposed if it has `output_padding`."""
    spatial, dtype = "DHW"[-rank:], out_dtype or out.shared_dtype(data, weight)
    x = _relaid(out, data, data_layout, "NC" + spatial)
    w = _relaid(out, weight, kernel_layout, ("OI" if output_padding is None else "IO") + spatial)
    (batch, channels, *_), (grouped, each_group, *taps) = items(x.shape), items(w.shape)
    windows = _windows(out, x, tuple(taps), **steps)
    out.require(less(0, groups), same(grouped % groups, 0))
    if output_padding is None:
        depth, width, outputs = each_group, grouped // groups, grouped
        out.require(same(channels, depth * groups))
        sizes = [window.positions() for window in windows]
    else:
        depth, width, outputs = grouped // groups, each_group, each_group * groups
        extra = out.exactly(rank, output_padding)
        out.require(same(channels, grouped), *map(inside, extra, [a.stride for a in windows]))
        sizes = [a.seen(a.size - 1, a.taps - 1) + 1 - a.after + n for a, n in zip(windows, extra)]
    out.require(*[at_most(0, size) for size in sizes])
    shape, zero = (batch, outputs, *sizes), literal(0, dtype)

    has_one_group = path().follows(same(groups, 1))

    def element(index: tuple[Int, ...]) -> Element:
        image, output, *place = index
        group = 0 if has_one_group else quotient(output, width)

        def forward(inner: Ints) -> list[Element]:
            channel, *tap = items(inner)
            seen = list(map(_Window.seen, windows, place, tap))
            read = x[image, group * depth + channel, *seen]
            # This is so anyway, but Z3 would have to multiply to see it.
            is_there = both(inside(image, batch), inside(group * depth + channel, channels))
            value = choose(
                both(is_there, _within(windows, seen)), lambda: converted(read, dtype), lambda: zero
            )
            return [value, converted(w[output, channel, *tap], dtype)]

        def transposed(inner: Ints) -> list[Element]:
            channel, *rest = items(inner)
            tap, source, own = rest[:rank], rest[rank:], group * depth + channel
            lands = both(*map(same, map(_Window.seen, windows, source, tap), place))
            pair = x[image, own, *source], w[own, output - group * width, *tap]
            return [choose(lands, partial(converted, part, dtype), lambda: zero) for part in pair]

        layout: list[Ints] = [shape, w.shape, (groups,), index]
        if output_padding is None:
            return out.total(ops.add, dtype, (depth, *taps), forward, layout)
        extents = (depth, *taps, *[window.size for window in windows])
        return out.total(ops.add, dtype, extents, transposed, [*layout, *map(tuple, windows)])

    return _relaid(
        out, Tensor(shape, dtype, element), out_layout or data_layout, "NC" + spatial, True
    )


def _pool(
    rank: int,
    is_average: bool,
    out: Result,
    data: Tensor,
    *,
    pool_size: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    layout: str,
    out_layout: str | None,
    **steps: Ints,
) -> Tensor:
    plain = "NC" + "DHW"[-rank:]
    x = _relaid(out, data, layout, plain)
    windows = _windows(out, x, pool_size, **steps)
    taps, sizes = tuple(a.taps for a in windows), [a.positions(ceil_mode) for a in windows]
    out.require(*[less(0, n) for n in taps], *[at_most(0, size) for size in sizes])
    shape, dtype = (*items(x.shape)[:2], *sizes), x.dtype
    path().test(dtype, dtypes.is_float)
    fill = Literal(dtype, "0" if is_average else "lowest")

    def count(place: Sequence[Int]) -> Element:
        if count_include_pad and not ceil_mode:
            return counted(dtype, multiply(*taps))
        bound, tap, guard = ranging("tap@", taps)
        seen = list(map(_Window.seen, windows, place, items(tap)))
        padded = both(*[less(position, a.size + a.after) for position, a in zip(seen, windows)])
        counts = both(guard, padded if count_include_pad else _within(windows, seen))
        one = literal(1, dtype)
        return apply(ops.maximum, Total(dtype, ops.add, bound, counts, one), one)

    def element(index: tuple[Int, ...]) -> Element:
        def terms(tap: Ints) -> list[Element]:
            seen = list(map(_Window.seen, windows, index[2:], items(tap)))
            return [choose(_within(windows, seen), lambda: x[*index[:2], *seen], lambda: fill)]

        if not is_average:
            return out.total(ops.maximum, dtype, taps, terms, None)
        total = out.total(ops.add, dtype, taps, terms, [shape[2:], index[2:], *map(tuple, windows)])
        return averaged(total, count(index[2:]), f"average{count_include_pad}")

    return _relaid(out, Tensor(shape, dtype, element), out_layout or layout, plain, True)


def _adaptive_average(
    rank: int,
    out: Result,
    data: Tensor,
    *,
    output_size: Ints | None,
    layout: str,
    out_layout: str | None,
) -> Tensor:
    plain = "NC" + "DHW"[-rank:]
    x = _relaid(out, data, layout, plain)
    if output_size is None:
        return _relaid(out, x, out_layout or layout, plain, True)
    sizes, cells = items(x.shape)[2:], out.exactly(rank, output_size)
    out.require(*[less(0, count) for count in cells])
    path().test(x.dtype, dtypes.is_float)

    def element(index: tuple[Int, ...]) -> Element:
        place = [0 if count == 1 else k for k, count in zip(index[2:], cells)]
        starts = [k * size // count for k, size, count in zip(place, sizes, cells)]
        stops = [-(-(k + 1) * size // count) for k, size, count in zip(place, sizes, cells)]
        taps = tuple(map(sub, stops, starts))

        def terms(tap: Ints) -> list[Element]:
            return [x[*index[:2], *map(add, starts, items(tap))]]

        total = out.total(ops.add, x.dtype, taps, terms, [data.shape, cells, index])
        return averaged(total, counted(x.dtype, element_count(taps)), f"adaptive {layout}")

    result = Tensor((*items(x.shape)[:2], *cells), x.dtype, element)
    return _relaid(out, result, out_layout or layout, plain, True)


_nn = ops.nn
for _rank, (_forward, _transposed, _maximum, _average) in enumerate(
    (
        (_nn.conv1d, _nn.conv1d_transpose, _nn.max_pool1d, _nn.avg_pool1d),
        (_nn.conv2d, _nn.conv2d_transpose, _nn.max_pool2d, _nn.avg_pool2d),
        (_nn.conv3d, _nn.conv3d_transpose, _nn.max_pool3d, _nn.avg_pool3d),
    ),
    1,
):
    any_rank(_forward, _transposed)(partial(_convolution, _rank))
    any_rank(_maximum)(partial(_pool, _rank, False))
    any_rank(_average)(partial(_pool, _rank, True))
    any_rank(getattr(_nn, f"adaptive_avg_pool{_rank}d"))(partial(_adaptive_average, _rank))

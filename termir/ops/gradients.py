"""The derivatives of gathers, scatters, joins and slices, which are one another's adjoints.

Each gradient goes back where its element came from. Other operators' derivatives are beside them.
`Composite`, `summed_to` and `zeros_for` are here for writing your own: see docs/operators.md.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

from termir.ir import Composite, Expr, Op, Size, Tuple, TupleType, sizes, static_value
from termir.ir.interpretations import Shares
from termir.ir.signature import Argument

from .broadcast import broadcast_to, sum, summed_to
from .combine import concat, split, stack
from .common import Axes
from .create import arange, ones_like, zeros, zeros_for
from .index import (
    dynamic_strided_slice,
    gather_elements,
    gather_nd,
    index_tensor,
    strided_slice,
    take,
)
from .layout import layout_transform
from .manipulate import aligned, flatten, repeat, reshape, reshaped, squeeze, tile
from .nn.reshaping import pad, pixel_shuffle
from .operands import axes_of, dims, fields, known_shape, need, rank, shape_in
from .runtime import shape_value
from .scatter import index_put, scatter_elements, scatter_nd, scattered, slice_scatter
from .statistical import cumsum

__all__ = ["Composite", "gathered", "summed_to", "zeros_for"]


def _numbered(flat: Expr) -> Expr:
    """1, 2, 3, ... for each element of a vector."""
    if shape := known_shape(flat):
        return arange(1, sizes.total((shape[0], 1)), 1, dtype="int64")
    return cumsum(ones_like(flat, dtype="int64"), axis=0)


def _routed(g: Expr, sources: Sequence[Expr], move: Callable[..., Expr]) -> tuple[Expr, ...]:
    """The gradients of tensors whose elements `move` rearranges, whatever way it does.

    Moving the elements' numbers instead tells where each came from. Number 0 is no element.
    """
    flats = [flatten(x) for x in sources]
    counts = accumulate(sum(ones_like(flat, dtype="int64")) for flat in flats)
    numbers = [
        _numbered(flats[0]),
        *[_numbered(f) + before for f, before in zip(flats[1:], counts)],
    ]
    origins = flatten(move(*(reshape(n, shape_value(x)) for n, x in zip(numbers, sources))))
    slots = concat([zeros((1,), dtype=g.ty.dtype), *map(zeros_for, flats)])
    totals = scatter_elements(slots, origins, flatten(g), reduction="add")
    return tuple(reshape(take(totals, n, axis=0), shape_value(x)) for n, x in zip(numbers, sources))


def gathered(op: Op, g: Expr, y: Expr, x: Expr, *rest: Expr, **attrs: Argument) -> Shares:
    """The gradient of any operator that only picks elements of its first operand."""
    return *_routed(g, [x], lambda labels: op(labels, *rest, **attrs)), *[None] * len(rest)


for _op in (dynamic_strided_slice, gather_nd, index_tensor, repeat, tile, pixel_shuffle):
    _op.def_gradient(partial(gathered, _op))


def _slice(x: Expr, axis: int, start: Size, stop: Size) -> Expr:
    return strided_slice(x, (axis,), (start,), (stop,), assume_inbound=True)


@concat.def_gradient
def _(g: Expr, y: Expr, tensors: Expr, *, axis: int | None) -> Shares:
    parts, along = fields(tensors), axis or 0
    lengths = [shape_in(part.ty)[along] for part in parts]
    if None in lengths:
        return (Tuple(_routed(g, parts, lambda *labels: concat(labels, axis=along))),)
    ends = [0, *accumulate(lengths, lambda a, b: sizes.total((a, b)))]
    return (Tuple(tuple(_slice(g, along, *pair) for pair in pairwise(ends))),)


@stack.def_gradient
def _(g: Expr, y: Expr, tensors: Expr, *, axis: int) -> Shares:
    parts = (_slice(g, axis, i, i + 1) for i in range(len(fields(tensors))))
    return (Tuple(tuple(squeeze(part, axis=axis) for part in parts)),)


@split.def_gradient
def _(g: Expr, y: Expr, x: Expr, *, indices_or_sections: int | Axes, axis: int) -> Shares:
    if not isinstance(y.ty, TupleType):
        return (g,)
    cuts = [] if isinstance(indices_or_sections, int) else list(indices_or_sections)
    joined = concat(g, axis=axis)
    if cuts == sorted(cuts) and min(cuts, default=0) >= 0:
        return (joined,)
    return _routed(joined, [x], lambda i: concat(split(i, cuts, axis), axis=axis))


@layout_transform.def_gradient
def _(g: Expr, y: Expr, x: Expr, *, index_map: Argument, pad_value: Expr | None) -> Shares:
    padding = None if pad_value is None else 0
    return gathered(layout_transform, g, y, x, index_map=index_map, pad_value=padding)


@strided_slice.def_gradient
def _(g: Expr, y: Expr, x: Expr, *bounds: Expr, assume_inbound: bool) -> Shares:
    """A static slice without gaps is undone by padding."""
    axes, begin, end, *steps = map(static_value, bounds)
    shape = x.ty.shape or ()
    numbers = [*begin, *end, *(shape[axis] for axis in axes)] if shape and begin and end else [None]
    if any(type(n) is not int for n in numbers) or any(set(s or [0]) != {1} for s in steps):
        return gathered(strided_slice, g, y, x, *bounds, assume_inbound=assume_inbound)
    widths = [(0, 0)] * len(shape)
    for axis, first, last, size in zip(axes, begin, end, numbers[2 * len(axes) :]):
        kept = range(size or 0)[first:last]
        widths[axis] = kept.start, (size or 0) - kept.start - len(kept)
    return pad(g, pad_width=[n for pair in widths for n in pair]), *[None] * len(bounds)


@pad.def_gradient
def _(g: Expr, y: Expr, x: Expr, *, pad_width: Axes, pad_mode: str, pad_value: float) -> Shares:
    if pad_mode != "constant" or min(pad_width, default=-1) < 0 or known_shape(x) is None:
        return gathered(pad, g, y, x, pad_width=pad_width, pad_mode=pad_mode)
    ends = [sizes.total(pair) for pair in zip(pad_width[::2], dims(x))]
    return (strided_slice(g, list(range(rank(x))), pad_width[::2], ends, assume_inbound=True),)


@take.def_gradient
def _(g: Expr, y: Expr, x: Expr, indices: Expr, *, axis: int | None, mode: str) -> Shares:
    """Rows go back whole, so that an embedding's gradient costs no more than the look-up."""
    need(mode != "nan", 'it has none in the mode "nan"')
    (at,), shape = axes_of(x, axis or 0), known_shape(x)
    if shape is None or known_shape(g) is None:
        return gathered(take, g, y, x, indices, axis=axis, mode=mode)
    rows = take(arange(0, shape[at], 1, dtype="int64"), indices, axis=0, mode=mode)
    taken = (*shape[:at], sizes.product(dims(rows)), *shape[at + 1 :])
    places = broadcast_to(aligned(flatten(rows), (at,), x), taken)
    return scattered(reshaped(g, taken), x, places, at), None


gather_elements.def_gradient(lambda g, y, x, indices, axis: (scattered(g, x, indices, axis), None))


def _written(
    op: Op, read: Op, g: Expr, y: Expr, x: Expr, at: Expr, new: Expr, **attrs: Argument
) -> Shares:
    """Of several updates to one place only the last is seen, unless they are added."""
    how = attrs.get("reduction", "add" if attrs.get("accumulate") else "update")
    need(how in ("add", "update"), f"it has none with the reduction {how!r}")
    if how == "add":
        where = {"axis": attrs["axis"]} if "axis" in attrs else {}
        return g, None, lambda: summed_to(read(g, at, **where), new)
    kept, updates = _routed(g, [x, new], lambda a, b: op(a, at, b, **attrs))
    return kept, None, updates


scatter_elements.def_gradient(partial(_written, scatter_elements, gather_elements))
scatter_nd.def_gradient(partial(_written, scatter_nd, gather_nd))
index_put.def_gradient(partial(_written, index_put, index_tensor))


@slice_scatter.def_gradient
def _(g: Expr, y: Expr, x: Expr, new: Expr, *bounds: Expr, axis: int) -> Shares:
    kept = slice_scatter(g, zeros_for(new), *bounds, axis=axis)
    return kept, strided_slice(g, (axis,), *((bound,) for bound in bounds)), None, None, None

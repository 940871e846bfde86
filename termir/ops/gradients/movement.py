"""Derivatives of the operators that move elements: each gradient goes back where it came from."""

from __future__ import annotations

from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from termir import ops
from termir.ir import Op, Tuple, sizes, static_value

from .common import (
    along,
    axes_of,
    composite,
    dims,
    fields,
    gradient,
    is_known,
    permuted,
    rank,
    require,
    shape_of,
    spread_to,
    summed_to,
    zeros_for,
)

nn = ops.nn


def _first_only(grad: Any, others: tuple[Any, ...]) -> Any:
    return grad, *[None] * len(others)


@gradient(ops.reshape, ops.flatten, ops.expand_dims, ops.squeeze, nn.batch_flatten)
@gradient(ops.onnx.reshape)
def _reshape(g: Any, y: Any, x: Any, *rest: Any, **attrs: Any) -> Any:
    return _first_only(ops.reshape(g, shape_of(x)), rest)


@gradient(ops.broadcast_to, ops.onnx.expand)
def _broadcast(g: Any, y: Any, x: Any, shape: Any) -> Any:
    return summed_to(g, x), None


@gradient(ops.collapse_sum_to, ops.collapse_sum_like)
def _collapse(g: Any, y: Any, x: Any, target: Any) -> Any:
    extra = range(rank(g) - rank(x))
    return spread_to(ops.squeeze(g, axis=list(extra)) if extra else g, x), None


@gradient(ops.permute_dims)
def _permute(g: Any, y: Any, x: Any, *, axes: Any) -> Any:
    if axes is None:
        return (ops.permute_dims(g),)
    return (permuted(g, sorted(range(len(axes)), key=lambda i: axes[i] % len(axes))),)


def _own_adjoint(op: Op, g: Any, y: Any, x: Any, *rest: Any, **attrs: Any) -> Any:
    return _first_only(op(g, *rest, **attrs), rest)


for _op in (ops.flip, ops.tril, ops.triu, ops.reverse_sequence):
    gradient(_op)(partial(_own_adjoint, _op))


def _slice(x: Any, axis: int, start: Any, stop: Any) -> Any:
    return ops.strided_slice(x, (axis,), (start,), (stop,), assume_inbound=True)


@gradient(ops.concat)
def _concat(g: Any, y: Any, tensors: Any, *, axis: int | None) -> Any:
    parts, axis = fields(tensors), axis or 0
    lengths = [part.ty.shape[axis] if rank(part) else None for part in parts]
    if None in lengths:
        return (_routed(g, parts, lambda *labels: ops.concat(labels, axis=axis)),)
    ends = [0, *accumulate(lengths, lambda a, b: sizes.total((a, b)))]
    return (Tuple(tuple(_slice(g, axis, *pair) for pair in pairwise(ends))),)


@gradient(ops.stack)
def _stack(g: Any, y: Any, tensors: Any, *, axis: int | None) -> Any:
    parts = (_slice(g, axis or 0, i, i + 1) for i in range(len(fields(tensors))))
    return (Tuple(tuple(ops.squeeze(part, axis=[axis or 0]) for part in parts)),)


@gradient(ops.split)
def _split(g: Any, y: Any, x: Any, *, indices_or_sections: Any, axis: int) -> Any:
    if not hasattr(y.ty, "fields"):
        return (g,)
    cuts = [] if type(indices_or_sections) is int else list(indices_or_sections)
    if cuts == sorted(cuts) and min(cuts, default=0) >= 0:
        return (ops.concat(g, axis=axis),)
    split = partial(ops.split, indices_or_sections=indices_or_sections, axis=axis)
    return _routed(ops.concat(g, axis=axis), [x], lambda i: ops.concat(split(i), axis=axis)).fields


@composite(ops.meshgrid)
def _meshgrid(tensors: Any, *, indexing: str) -> Any:
    vectors = fields(tensors)
    axes = list(range(len(vectors)))
    axes[:2] = axes[:2][:: -1 if indexing == "xy" else 1]
    shape = [sizes.product(dims(vectors[axis])) for axis in axes]
    lines = [[shape[axis] if i == axis else 1 for i in range(len(axes))] for axis in axes]
    return Tuple(tuple(ops.broadcast_to(ops.reshape(*pair), shape) for pair in zip(vectors, lines)))


def _numbered(flat: Any) -> Any:
    """1, 2, 3, ... for each element of a vector."""
    if is_known(flat.ty.shape):
        return ops.arange(1, sizes.total((flat.ty.shape[0], 1)), 1, dtype="int64")
    return ops.cumsum(ops.ones_like(flat, dtype="int64"), axis=0)


def _routed(g: Any, sources: Any, move: Any) -> Tuple:
    """The gradients of tensors whose elements `move` rearranges, whatever way it does.

    Moving the elements' numbers instead tells where each came from. Number 0 is no element.
    """
    flats = [ops.flatten(x) for x in sources]
    numbers, last = [], None
    for flat in flats:
        numbers.append(_numbered(flat) if last is None else _numbered(flat) + last)
        size = ops.sum(ops.ones_like(flat, dtype="int64"))
        last = size if last is None else last + size
    origins = ops.flatten(move(*(ops.reshape(n, shape_of(x)) for n, x in zip(numbers, sources))))
    slots = ops.concat([ops.zeros((1,), dtype=g.ty.dtype), *map(zeros_for, flats)])
    totals = ops.scatter_elements(slots, origins, ops.flatten(g), reduction="add")
    parts = (ops.take(totals, n, axis=0) for n in numbers)
    return Tuple(tuple(ops.reshape(part, shape_of(x)) for part, x in zip(parts, sources)))


def _gathered(op: Op, g: Any, y: Any, x: Any, *rest: Any, **attrs: Any) -> Any:
    return _first_only(_routed(g, [x], lambda labels: op(labels, *rest, **attrs)).fields[0], rest)


for _op in (
    *(ops.dynamic_strided_slice, ops.gather_nd, ops.index_tensor, ops.onnx.slice),
    *(ops.repeat, ops.tile, nn.pixel_shuffle),
):
    gradient(_op)(partial(_gathered, _op))


@gradient(ops.layout_transform)
def _layout_transform(g: Any, y: Any, x: Any, *, index_map: Any, pad_value: Any) -> Any:
    padding = None if pad_value is None else 0
    return _gathered(ops.layout_transform, g, y, x, index_map=index_map, pad_value=padding)


@gradient(ops.strided_slice)
def _strided_slice(g: Any, y: Any, x: Any, *bounds: Any, **attrs: Any) -> Any:
    """A static slice without gaps is undone by padding."""
    axes, begin, end, *steps = map(static_value, bounds)
    shape = x.ty.shape
    numbers = [*begin, *end, *(shape[axis] for axis in axes)] if shape and begin and end else [None]
    if any(type(n) is not int for n in numbers) or any(set(s or [0]) != {1} for s in steps):
        return _gathered(ops.strided_slice, g, y, x, *bounds, **attrs)
    widths = [(0, 0)] * len(shape)
    for axis, first, last in zip(axes, begin, end):
        kept = range(shape[axis])[first:last]
        widths[axis] = kept.start, shape[axis] - kept.start - len(kept)
    return _first_only(nn.pad(g, pad_width=[n for pair in widths for n in pair]), bounds)


@gradient(nn.pad)
def _pad(g: Any, y: Any, x: Any, *, pad_width: Any, pad_mode: str, pad_value: float) -> Any:
    if pad_mode != "constant" or min(pad_width, default=-1) < 0 or not is_known(x.ty.shape):
        return _gathered(nn.pad, g, y, x, pad_width=pad_width, pad_mode=pad_mode)
    ends = [sizes.total(pair) for pair in zip(pad_width[::2], x.ty.shape)]
    return (ops.strided_slice(g, list(range(rank(x))), pad_width[::2], ends, assume_inbound=True),)


@gradient(ops.take)
def _take(g: Any, y: Any, x: Any, indices: Any, *, axis: int | None, mode: str) -> Any:
    """Rows go back whole, so that an embedding's gradient costs no more than the look-up."""
    require(mode != "nan", 'it has none in the mode "nan"')
    (at,) = axes_of(x, axis or 0)
    if not (is_known(x.ty.shape) and is_known(g.ty.shape)):
        return _gathered(ops.take, g, y, x, indices, axis=axis, mode=mode)
    shape = x.ty.shape
    rows = ops.take(ops.arange(0, shape[at], 1, dtype="int64"), indices, axis=0, mode=mode)
    taken = (*shape[:at], sizes.product(dims(rows)), *shape[at + 1 :])
    places = ops.broadcast_to(along(ops.flatten(rows), (at,), x), taken)
    return _scattered(ops.reshape(g, taken), x, places, at), None


def _scattered(g: Any, x: Any, places: Any, axis: int) -> Any:
    return ops.scatter_elements(zeros_for(x), places, g, axis=axis, reduction="add")


@gradient(ops.gather_elements)
def _gather_elements(g: Any, y: Any, x: Any, indices: Any, *, axis: int) -> Any:
    return _scattered(g, x, indices, axis), None


@gradient(ops.sort)
def _sort(g: Any, y: Any, x: Any, **attrs: Any) -> Any:
    return (_scattered(g, x, ops.argsort(x, **attrs), attrs["axis"]),)


@gradient(ops.topk)
def _topk(g: Any, y: Any, x: Any, *, ret_type: str, **attrs: Any) -> Any:
    if ret_type == "indices":
        return (None,)
    places = ops.topk(x, ret_type="indices", **attrs | {"dtype": "int64"})
    return (_scattered(g[0] if ret_type == "both" else g, x, places, attrs["axis"]),)


def _written(op: Op, read: Any, g: Any, y: Any, x: Any, at: Any, new: Any, **attrs: Any) -> Any:
    """Of several updates to one place only the last is seen, unless they are added."""
    how = attrs.get("reduction", "add" if attrs.get("accumulate") else "update")
    require(how in ("add", "update"), f"it has none with the reduction {how!r}")
    if how == "add":
        where = {"axis": attrs["axis"]} if "axis" in attrs else {}
        return g, None, lambda: summed_to(read(g, at, **where), new)
    kept, updates = _routed(g, [x, new], lambda a, b: op(a, at, b, **attrs)).fields
    return kept, None, updates


gradient(ops.scatter_elements)(partial(_written, ops.scatter_elements, ops.gather_elements))
gradient(ops.scatter_nd)(partial(_written, ops.scatter_nd, ops.gather_nd))
gradient(ops.index_put)(partial(_written, ops.index_put, ops.index_tensor))


@gradient(ops.slice_scatter)
def _slice_scatter(g: Any, y: Any, x: Any, new: Any, *bounds: Any, axis: int) -> Any:
    kept = ops.slice_scatter(g, zeros_for(new), *bounds, axis=axis)
    return kept, ops.strided_slice(g, (axis,), *((bound,) for bound in bounds)), None, None, None

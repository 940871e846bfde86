"""Operators that move elements. Each says which index of its operands an index comes from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

from termir.ir import sizes

from ..tensors import (
    Element,
    Index,
    Literal,
    Result,
    Tensor,
    Unmodelled,
    choose,
    either,
    is_static,
    known_shape,
    less,
    pick,
    ravel,
    replaced,
    same,
    unravel,
)
from .scalars import converted


def _long(shape: Index) -> list[Any]:
    return [size for size in shape if size != 1]


def reshaped(x: Tensor, shape: Index) -> Tensor:
    """A chain of reshapes is one. Adding or dropping axes of size 1 takes no division."""
    base = x.base or x
    is_plain = _long(base.shape) == _long(shape)

    def at(index: Index) -> Element:
        if not is_plain:
            return base[unravel(ravel(index, shape), base.shape)]
        long = (position for position, size in zip(index, shape) if size != 1)
        return base[tuple([0 if size == 1 else next(long) for size in base.shape])]

    return Tensor(shape, x.dtype, at, base)


def _reshape(out: Result, x: Tensor, *_: Any, **__: Any) -> Tensor:
    if _long(x.shape) != _long(out.shape):
        out.require(same(sizes.product(x.shape), sizes.product(out.shape)))
    return reshaped(x, out.shape)


def _squeeze(out: Result, x: Tensor, *, axis: Any) -> Tensor:
    shape = out.shape
    gone = [a % len(x.shape) for a in axis or () if not is_static([x.shape[a]])]
    for a in gone:
        out.require(same(x.shape[a], 1))
    if gone:
        x = Tensor(
            tuple(1 if a in gone else s for a, s in enumerate(x.shape)), x.dtype, x.__getitem__
        )
    return reshaped(x, shape)


def _permute(out: Result, x: Tensor, *, axes: Any) -> Tensor:
    rank = len(x.shape)
    order = list(range(rank))[::-1] if axes is None else [axis % rank for axis in axes]
    places = [order.index(axis) for axis in range(rank)]
    return out.tensor(lambda index: x[tuple([index[place] for place in places])])


def _broadcast_to(out: Result, x: Tensor, shape: Index) -> Tensor:
    for small, large in zip(x.shape[::-1], shape[::-1]):
        out.require(either(same(small, large), same(small, 1)))
    return out.tensor(x.broadcast)


def _moved(out: Result, x: Tensor, axis: int, source: Callable[[Any], Any]) -> Tensor:
    axis %= len(x.shape)
    return out.tensor(lambda index: x[replaced(index, axis, source(index[axis]))])


def _flip(out: Result, x: Tensor, *, axis: int) -> Tensor:
    return _moved(out, x, axis, lambda i: x.shape[axis] - 1 - i)


def _repeat(out: Result, x: Tensor, *, repeats: int, axis: int | None) -> Tensor:
    x = reshaped(x, (sizes.product(x.shape),)) if axis is None else x
    return _moved(out, x, axis or 0, lambda i: i // repeats)


def _tile(out: Result, x: Tensor, *, repeats: Any) -> Tensor:
    def at(index: Index) -> Element:
        triples = zip(index[::-1], x.shape[::-1], out.shape[::-1])
        return x[tuple([i if old == new else i % old for i, old, new in triples])[::-1]]

    return out.tensor(at)


def _concat(out: Result, parts: Sequence[Tensor], *, axis: int | None) -> Tensor:
    first = parts[0]
    along = (axis or 0) % len(first.shape)
    for part in parts[1:]:
        for a, b in zip(replaced(first.shape, along), replaced(part.shape, along)):
            out.require(same(a, b))

    def at(index: Index, number: int = 0) -> Element:
        part = parts[number]
        position, size = index[along], part.shape[along]
        return choose(
            number + 1 == len(parts) or less(position, size),
            lambda: part[index],
            lambda: at(replaced(index, along, position - size), number + 1),
        )

    length = sizes.total(part.shape[along] for part in parts)
    return Tensor(replaced(first.shape, along, length), first.dtype, at)


def _stack(out: Result, parts: Sequence[Tensor], *, axis: int) -> Tensor:
    axis %= len(parts[0].shape) + 1
    slabs = [reshaped(part, (*part.shape[:axis], 1, *part.shape[axis:])) for part in parts]
    return _concat(out, slabs, axis=axis)


def _split(out: Result, x: Tensor, *, indices_or_sections: Any, axis: int) -> Any:
    if not hasattr(out.ty, "fields"):
        return x
    axis %= len(x.shape)
    shapes = [known_shape(field) for field in out.ty.fields]
    if type(indices_or_sections) is int:
        out.require(less(-1, shapes[-1][axis]))
        starts = [shapes[0][axis] * number for number in range(len(shapes))]
    else:
        starts = [0, *(max(cut, 0) for cut in indices_or_sections)]

    def at(start: Any, index: Index) -> Element:
        return x[replaced(index, axis, index[axis] + start)]

    return tuple(Tensor(shape, x.dtype, partial(at, n)) for shape, n in zip(shapes, starts))


def _clamped(position: Any, low: Any, high: Any) -> Any:
    return sizes.apply("min", sizes.apply("max", position, low), high)


def _slice(
    out: Result, x: Tensor, axes: Any, begin: Any, end: Any, strides: Any = None, **promise: bool
) -> Tensor:
    strides = strides or (1,) * len(axes)
    if not is_static(strides) or (promise["assume_inbound"] and not is_static(x.shape)):
        raise Unmodelled("a slice has symbolic strides, or assumes that symbolic bounds hold")
    cuts = {}
    for axis, first, last, stride in zip(axes, begin, end, strides):
        size, low = x.shape[axis], -(stride < 0)
        if promise["assume_inbound"]:
            out.require(len(range(size)[first:last:stride]) == out.shape[axis])
        start = _clamped(pick(less(first, 0), first + size, first), low, size + low)
        cuts[axis % len(x.shape)] = start, stride

    def at(index: Index) -> Element:
        return x[
            tuple([cuts[a][0] + cuts[a][1] * i if a in cuts else i for a, i in enumerate(index)])
        ]

    return out.tensor(at)


def _take(out: Result, x: Tensor, indices: Any, *, axis: int | None, mode: str) -> Tensor:
    if type(indices) is int:
        literal = Literal.of(indices, "int64")
        indices = Tensor((), "int64", lambda _: literal)
    if type(indices) is not Tensor or not is_static(indices.shape) or mode == "nan":
        raise Unmodelled('take is modelled for constant indices, and not in the mode "nan"')
    along, rank = (axis or 0) % len(x.shape), len(indices.shape)
    size, sources = x.shape[along], {}
    for place in product(*map(range, indices.shape)):
        if type(element := indices[place]) is not Literal:
            raise Unmodelled("take is modelled for constant indices only")
        k = int(element.number)
        out.require(less(max(k, -k - 1) if mode == "fast" else 0, size))
        sources[place] = _clamped(k, 0, size - 1) if mode == "clip" else k % size

    def at(index: Index) -> Element:
        place = index[along : along + rank]
        if not is_static(place):
            raise Unmodelled("the indices of take are read at a symbolic place")
        return x[(*index[:along], sources[place], *index[along + rank :])]

    return out.tensor(at)


def _reflected(position: Any, size: Any) -> Any:
    period = sizes.apply("max", 2 * size - 2, 1)
    return sizes.apply("min", position % period, period - position % period)


_EDGES: dict[str, Callable[[Any, Any], Any]] = {
    "replicate": lambda position, size: _clamped(position, 0, size - 1),
    "circular": lambda position, size: position % size,
    "reflect": _reflected,
}


def _pad(out: Result, x: Tensor, *, pad_width: Any, pad_mode: str, pad_value: float) -> Tensor:
    befores, afters = pad_width[::2], pad_width[1::2]
    grown = [axis for axis, widths in enumerate(zip(befores, afters)) if max(widths) > 0]
    fill = Literal.of(pad_value, x.dtype)
    for size in out.shape if min(pad_width, default=0) < 0 else ():
        out.require(less(-1, size))
    for axis in grown if pad_mode != "constant" else ():
        out.require(less(0, x.shape[axis]))

    def at(index: Index) -> Element:
        source = [position - before for position, before in zip(index, befores)]
        outside = False
        for axis in grown:
            position, size = source[axis], x.shape[axis]
            if pad_mode == "constant":
                outside = either(outside, either(less(position, 0), less(size - 1, position)))
            else:
                source[axis] = _EDGES[pad_mode](position, size)
        return choose(outside, lambda: fill, lambda: x[tuple(source)])

    return out.tensor(at)


def _triangle(lower: bool, out: Result, x: Tensor, k: Any) -> Tensor:
    zero = Literal.of(0, x.dtype)

    def at(index: Index) -> Element:
        *_, row, column = index
        outside = less(row + k, column) if lower else less(column, row + k)
        return choose(outside, lambda: zero, lambda: x[index])

    return out.tensor(at)


def _uniform(value: int, out: Result, shape: Index, *, dtype: str) -> Tensor:
    return out.tensor(lambda _: Literal.of(value, dtype))


def _size(out: Result, x: Tensor) -> Tensor:
    if not is_static(x.shape):
        raise Unmodelled("a symbolic size is used as an element")
    return out.tensor(lambda _: Literal.of(sizes.product(x.shape), "int64"))


FACETS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("reshape", "flatten", "expand_dims", "nn.batch_flatten"), _reshape),
    "squeeze": _squeeze,
    "permute_dims": _permute,
    "broadcast_to": _broadcast_to,
    "flip": _flip,
    "repeat": _repeat,
    "tile": _tile,
    "concat": _concat,
    "stack": _stack,
    "split": _split,
    "strided_slice": _slice,
    "take": _take,
    "nn.pad": _pad,
    "tril": partial(_triangle, True),
    "triu": partial(_triangle, False),
    "zeros": partial(_uniform, 0),
    "ones": partial(_uniform, 1),
    "full": lambda out, _, value, dtype: out.tensor(lambda _: converted(value[()], out.ty.dtype)),
    "size": _size,
    "shape_of": lambda out, x: x.shape,
    "nn.dropout": lambda out, x, rate: (
        x,
        Tensor(x.shape, x.dtype, lambda _: Literal.of(1, x.dtype)),
    ),
}

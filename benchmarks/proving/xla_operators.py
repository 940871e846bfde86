"""The operators of XLA that termir has no one spelling of, with their NumPy and SMT meanings."""

from __future__ import annotations

import numpy as np

from termir.ir import OpKind, ShapeType, TensorType, operator, sizes
from termir.ir import domains as dom
from termir.ops.common import require
from termir.prove.symbolic.logic import at_most, both, inside, larger, less, pick, same, vector
from termir.prove.symbolic.vectors import at, each, is_listed, length, mapped
from termir.prove.tensor.elements import choose, counted
from termir.prove.tensor.tensors import Tensor, any_rank


def _moving(name):
    return operator(f"xla.{name}", kind=OpKind.INJECTIVE, generated=False)


def _per_axis(low, high):
    return lambda x: dom.Each([dom.Ints(low, high)] * x.ndim)


def _one_each(out, x, *lists):
    out.require(*[same(length(values), x.rank) for values in lists])


@_moving("slice")
def cut(x: TensorType, *, start: tuple[int, ...], end: tuple[int, ...], step: tuple[int, ...]):
    """A slice of every axis, which must lie within the tensor."""
    columns = list(zip(x.shape, start, end, step, strict=True))
    require(all(0 <= a <= b and s > 0 for _, a, b, s in columns), "the bounds are out of order")
    require(not any(sizes.at_most(n, b - 1) for n, _, b, _ in columns), "the slice is too long")
    return TensorType(tuple(-((a - b) // s) for _, a, b, s in columns), x.dtype)


@cut.meaning
def _(x, *, start, end, step):
    require(all(b <= n for b, n in zip(end, x.shape)), "the slice is too long")
    return x[tuple(map(slice, start, end, step))]


cut.def_domains(start=_per_axis(0, 1), end=_per_axis(1, 2), step=_per_axis(1, 2))


@any_rank(cut)
def _(out, x, *, start, end, step):
    _one_each(out, x, start, end, step)
    fit = each(
        lambda n, a, b: both(at_most(0, a), at_most(a, b), at_most(b, n)), x.shape, start, end
    )
    out.require(fit, each(lambda s: less(0, s), step))
    shape = mapped(lambda a, b, s: pick(same(s, 1), b - a, (b - a + s - 1) // s), start, end, step)

    def source(index):
        return mapped(lambda i, a, s: a + i * s, index, start, step)

    return Tensor(shape, x.dtype, lambda index: x[source(index)])


@_moving("dynamic_slice")
def window(x: TensorType, *, start: tuple[int, ...], size: tuple[int, ...]):
    """The box of a size at a position, which must lie within the tensor."""
    return cut.infer(x, start=start, end=np.add(start, size).tolist(), step=(1,) * len(size))


window.meaning(
    lambda x, *, start, size: cut.compute(
        x, start=start, end=np.add(start, size).tolist(), step=(1,) * len(size)
    )
)
window.def_domains(start=_per_axis(0, 1), size=_per_axis(0, 2))


def _lies_in(shape, start, size):
    return each(
        lambda n, a, m: both(at_most(0, a), at_most(0, m), at_most(a + m, n)), shape, start, size
    )


@any_rank(window)
def _(out, x, *, start, size):
    _one_each(out, x, start, size)
    out.require(_lies_in(x.shape, start, size))
    return Tensor(size, x.dtype, lambda index: x[mapped(lambda i, a: i + a, index, start)])


@_moving("dynamic_update_slice")
def update(x: TensorType, part: TensorType, *, start: tuple[int, ...]):
    """The tensor with a box of it replaced."""
    require(x.dtype == part.dtype and x.ndim == part.ndim == len(start), "the operands differ")
    return x


@update.meaning
def _(x, part, *, start):
    result = x.copy()
    window.compute(result[None], start=(0, *start), size=(1, *part.shape))[...] = part
    require(min(start, default=0) >= 0, "the box starts too early")
    return result


update.def_domains(start=_per_axis(0, 1))


@any_rank(update)
def _(out, x, part, *, start):
    _one_each(out, x, start, part.shape)
    out.require(_lies_in(x.shape, start, part.shape))

    def element(index):
        own = mapped(lambda i, a: i - a, index, start)
        return choose(each(inside, own, part.shape), lambda: part[own], lambda: x[index])

    return Tensor(x.shape, out.shared_dtype(x, part), element)


@_moving("pad")
def border(
    x: TensorType,
    value: TensorType,
    *,
    low: tuple[int, ...],
    high: tuple[int, ...],
    gap: tuple[int, ...],
):
    """Padding at both ends, which may be negative, and between the elements."""
    require(
        value.shape == () and value.dtype == x.dtype and min(gap, default=0) >= 0, "bad padding"
    )
    columns = zip(x.shape, low, high, gap, strict=True)
    shape = tuple(n + a + b + sizes.apply("max", n - 1, 0) * g for n, a, b, g in columns)
    require(not any(sizes.at_most(n, -1) for n in shape), "it crops more than there is")
    return TensorType(shape, x.dtype)


@border.meaning
def _(x, value, *, low, high, gap):
    shape = [n + a + b + max(n - 1, 0) * g for n, a, b, g in zip(x.shape, low, high, gap)]
    result = np.full(shape, value)
    places = [a + np.arange(n) * (g + 1) for n, a, g in zip(x.shape, low, gap)]
    kept = [(place >= 0) & (place < n) for place, n in zip(places, shape)]
    result[np.ix_(*[place[keep] for place, keep in zip(places, kept)])] = x[np.ix_(*kept)]
    return result


border.def_domains(
    value=lambda x: dom.like(x), low=_per_axis(-1, 2), high=_per_axis(-1, 2), gap=_per_axis(0, 2)
)


@any_rank(border)
def _(out, x, value, *, low, high, gap):
    _one_each(out, x, low, high, gap)

    def size(n, a, b, g):
        return n + a + b + pick(same(g, 0), 0, larger(n - 1, 0) * g)

    shape = mapped(size, x.shape, low, high, gap)
    out.require(
        same(value.rank, 0), each(lambda g, n: both(at_most(0, g), at_most(0, n)), gap, shape)
    )

    def source(i, a, g):
        return pick(same(g, 0), i - a, pick(same((i - a) % (g + 1), 0), (i - a) // (g + 1), -1))

    def element(index):
        own = mapped(source, index, low, gap)
        return choose(each(inside, own, x.shape), lambda: x[own], lambda: value[()])

    return Tensor(shape, out.shared_dtype(x, value), element)


@_moving("reverse")
def reverse(x: TensorType, *, axes: tuple[int, ...]):
    require(axes in dom.AxisLists(x.ndim), "the axes repeat or are out of range")
    return x


reverse.meaning(lambda x, *, axes: np.flip(x, axes))


@any_rank(reverse)
def _(out, x, *, axes):
    listed = out.axes(axes, x.rank)

    def position(index, a):
        return pick(is_listed(listed, a), at(x.shape, a) - 1 - at(index, a), at(index, a))

    return Tensor(x.shape, x.dtype, lambda i: x[vector(x.rank, lambda a: position(i, a))])


@_moving("iota")
def iota(shape: ShapeType, *, back: int):
    """Each element is its position on the axis that has `back` others after it."""
    require(0 <= back < shape.ndim, "the axis is out of range")
    return TensorType(shape.values, "int64")


iota.meaning(lambda shape, *, back: np.indices(shape, np.int64)[-1 - back])
iota.def_domains(back=dom.Ints(0, 2))


@any_rank(iota)
def _(out, shape, *, back):
    rank = length(shape)
    out.require(inside(back, rank), each(lambda n: at_most(0, n), shape))
    return Tensor(shape, "int64", lambda index: counted("int64", at(index, rank - 1 - back)))

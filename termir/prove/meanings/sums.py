"""Operators that combine many elements. The sizes that they sum over must be numbers.

NumPy does not say in which order it adds floats. So an exact float total is an uninterpreted
function of its terms, and a different one for each layout of the problem and each place in it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import product
from math import prod
from typing import Any

from termir.ir import Attrs

from ..tensors import (
    Element,
    Index,
    Literal,
    Read,
    Result,
    Step,
    Tensor,
    Unmodelled,
    is_static,
    replaced,
    same,
)
from ..theories import Floats, Reals
from .layouts import reshaped
from .scalars import MEANINGS, converted, step

_MAX_TERMS = 256


def _places(shape: Sequence[Any]) -> Iterator[Index]:
    if not is_static(shape):
        raise Unmodelled("a total is taken over a symbolic size")
    if prod(shape) > _MAX_TERMS:
        raise Unmodelled("a total has too many terms")
    return product(*map(range, shape))


def _total(t: Any, *terms: Any, kind: str, layout: Any) -> Any:
    if type(t) is Floats or (kind == "mean" and type(t) is not Reals):
        return t.function(f"{kind}{layout}", *terms)
    if kind == "dot":
        terms = tuple(map(t.multiply, terms[::2], terms[1::2]))
    if kind == "softmax":
        return t.divide(t.exp(terms[0]), reduce(t.add, map(t.exp, terms[1:])))
    result = reduce(t.multiply if kind == "prod" else t.add, terms)
    return t.divide(result, t.literal(len(terms))) if kind == "mean" else result


def total(kind: str, terms: Sequence[Element], dtype: str, *layout: Any) -> Element:
    """`layout` is all that the order of a float total may depend on. "dot" takes pairs."""
    if not terms:
        unit = Literal.of(kind == "prod", dtype)
        return step("divide", unit, unit) if kind == "mean" else unit
    if not all(is_static(part) for part in layout):
        raise Unmodelled("a total is taken in a tensor of symbolic size")
    return Step(_total, dtype, tuple(terms), Attrs.of(kind=kind, layout=layout))


def without_layout(element: Step) -> Step:
    """The step as it is for integers and reals, whose totals have no order."""
    if element.meaning is not _total or element.attrs["kind"] == "mean":
        return element
    return element._replace(attrs=Attrs.of(element.attrs, layout=()))


def _extremum(kind: str, terms: Sequence[Element]) -> Element:
    """One flat step, in the order of the inputs: no grouping or order changes the result."""
    flat: list[Any] = []
    for term in terms:
        flat += term.args if isinstance(term, Step) and term.meaning is MEANINGS[kind] else [term]
    flat.sort(key=lambda e: e.at if isinstance(e, Read) and is_static(e.at) else ())
    return step(kind, *flat) if flat[1:] else flat[0]


def _reduction(kind: str, out: Result, x: Tensor, *, axis: Any, keepdims: bool) -> Tensor:
    rank = len(x.shape)
    axes = tuple(range(rank) if axis is None else sorted(a % rank for a in axis))
    places = list(_places([x.shape[a] for a in axes]))
    out.require(places or kind not in ("maximum", "minimum"))

    def at(index: Index) -> Element:
        moves = [dict(zip(axes, place)) for place in places]
        terms = [x[tuple([move.get(a, i) for a, i in enumerate(index)])] for move in moves]
        if kind in ("maximum", "minimum"):
            return _extremum(kind, terms)
        return total(kind, terms, x.dtype, x.shape, axes, index)

    kept = tuple(1 if a in axes else size for a, size in enumerate(x.shape))
    return reshaped(Tensor(kept, x.dtype, at), out.shape)


def _softmax(out: Result, x: Tensor, *, axis: int) -> Tensor:
    axis %= len(x.shape)

    def at(index: Index) -> Element:
        row = [x[replaced(index, axis, *k)] for k in _places([x.shape[axis]])]
        return total("softmax", [x[index], *row], x.dtype, x.shape, (axis,), index)

    return out.tensor(at)


def _matmul(out: Result, x1: Tensor, x2: Tensor, *, out_dtype: str | None) -> Tensor:
    a = x1 if len(x1.shape) > 1 else reshaped(x1, (1, *x1.shape))
    b = x2 if len(x2.shape) > 1 else reshaped(x2, (*x2.shape, 1))
    out.require(same(a.shape[-1], b.shape[-2]))
    dtype, inner = out.ty.dtype, list(_places(a.shape[-1:]))

    def at(index: Index) -> Element:
        *batch, row, column = index
        pairs = [
            (a.broadcast((*batch, row, k)), b.broadcast((*batch, k, column))) for (k,) in inner
        ]
        terms = [converted(term, dtype) for pair in pairs for term in pair]
        return total("dot", terms, dtype, x1.shape, x2.shape, index)

    shape = (*out.broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    return reshaped(Tensor(shape, dtype, at), out.shape)


def _in_layout(x: Tensor, source: str, target: str) -> Tensor:
    if not (source + target).isalpha():
        raise Unmodelled("blocked layouts are not modelled")
    shape = tuple(x.shape[source.index(letter)] for letter in target)
    places = [target.index(letter) for letter in source]
    return Tensor(shape, x.dtype, lambda index: x[tuple([index[place] for place in places])])


def _convolution(transposed: bool, out: Result, data: Tensor, weight: Tensor, **attrs: Any) -> Any:
    rank, dtype, groups = len(data.shape) - 2, out.ty.dtype, attrs["groups"]
    spatial, written = "DHW"[-rank:], attrs["out_layout"] or attrs["data_layout"]
    if not is_static(data.shape + weight.shape):
        raise Unmodelled("a convolution has symbolic sizes")
    x = _in_layout(data, attrs["data_layout"], "NC" + spatial)
    w = _in_layout(weight, attrs["kernel_layout"], "OI" + spatial)
    shape = _in_layout(out.tensor(x.__getitem__), written, "NC" + spatial).shape
    depth, width, zero = x.shape[1] // groups, shape[1] // groups, Literal.of(0, dtype)
    windows = list(zip(attrs["strides"], attrs["dilation"], attrs["padding"], x.shape[2:]))

    def source(position: int, tap: int, window: Any) -> int | None:
        stride, dilation, before, size = window
        at, rest = position * stride + tap * dilation - before, 0
        if transposed:
            at, rest = divmod(position + before - tap * dilation, stride)
        return at if 0 <= at < size and not rest else None

    def at(index: Index) -> Element:
        if not is_static(index):
            raise Unmodelled("a convolution is too large")
        (n, o), terms = index[:2], []
        for c, *taps in _places((depth, *w.shape[2:])):
            channel, place = o // width * depth + c, list(map(source, index[2:], taps, windows))
            factor = w[(o % width, channel, *taps) if transposed else (o, c, *taps)]
            if None not in place or not transposed:
                seen = zero if None in place else converted(x[n, channel, *place], dtype)
                terms += [seen, converted(factor, dtype)]
        overlaps = (*x.shape, *[n for window in windows for n in window]) if transposed else ()
        return total("dot", terms, dtype, shape, w.shape, (groups,), overlaps, index)

    return _in_layout(Tensor(shape, dtype, at), "NC" + spatial, written)


def _batch_norm(out: Result, x: Tensor, *vectors: Tensor, axis: int, **attrs: Any) -> Any:
    if attrs["training"]:
        raise Unmodelled("batch_norm is modelled at inference only")
    for vector in vectors:
        out.require(same(vector.shape[0], x.shape[axis]))
    wide = "float64" if x.dtype == "float64" else "float32"
    epsilon = Literal.of(attrs["epsilon"], wide)

    def at(index: Index) -> Element:
        gamma, beta, mean, variance = (converted(v[(index[axis],)], wide) for v in vectors)
        centred = step("subtract", converted(x[index], wide), mean)
        y = step("divide", centred, step("sqrt", step("add", variance, epsilon)))
        y = step("multiply", y, gamma) if attrs["scale"] else y
        return converted(step("add", y, beta) if attrs["center"] else y, x.dtype)

    return Tensor(x.shape, x.dtype, at), *vectors[2:]


def _layer_norm(
    out: Result, x: Tensor, gamma: Tensor, beta: Tensor, *, axes: Any, **attrs: Any
) -> Tensor:
    axes = tuple(axis % len(x.shape) for axis in axes)
    for weights in (gamma, beta):
        for size, axis in zip(weights.shape, axes):
            out.require(same(size, x.shape[axis]))
    wide = "float64" if x.dtype == "float64" else "float32"
    moves = [dict(zip(axes, place)) for place in _places([x.shape[axis] for axis in axes])]
    count, epsilon = Literal.of(len(moves), wide), Literal.of(attrs["epsilon"], wide)

    def at(index: Index) -> Element:
        places = [tuple([move.get(axis, i) for axis, i in enumerate(index)]) for move in moves]

        def average(terms: list[Element]) -> Element:
            # The empty part tells this total from one of `sum`, whose order may be another.
            layout = (x.shape, axes, *places[:1], ())
            return step("divide", total("sum", terms, wide, *layout), count)

        row = [converted(x[place], wide) for place in places]
        mean = average(row)
        centred = [step("subtract", term, mean) for term in row]
        variance = average([step("multiply", term, term) for term in centred])
        y = step("subtract", converted(x[index], wide), mean)
        y = step("divide", y, step("sqrt", step("add", variance, epsilon)))
        within = tuple(index[axis] for axis in axes)
        y = step("multiply", y, converted(gamma[within], wide)) if attrs["scale"] else y
        y = step("add", y, converted(beta[within], wide)) if attrs["center"] else y
        return converted(y, x.dtype)

    return out.tensor(at)


FACETS: dict[str, Callable[..., Any]] = {
    **{name: partial(_reduction, name) for name in ("sum", "prod", "mean")},
    "max": partial(_reduction, "maximum"),
    "min": partial(_reduction, "minimum"),
    "matmul": _matmul,
    "nn.softmax": _softmax,
    "nn.batch_norm": _batch_norm,
    "nn.layer_norm": _layer_norm,
    **{f"nn.conv{rank}d": partial(_convolution, False) for rank in (1, 2, 3)},
    **{f"nn.conv{rank}d_transpose": partial(_convolution, True) for rank in (1, 2, 3)},
}

"""Operators that join tensors, or take one apart."""

from __future__ import annotations

from functools import reduce
from itertools import pairwise
from typing import Literal

import numpy as np

from termir.ir import (
    Expr,
    OpKind,
    Shape,
    Size,
    Tensors,
    TensorType,
    Tuple,
    TupleType,
    Type,
    operator,
    sizes,
)
from termir.ir import domains as dom

from .broadcast import broadcast_to
from .common import (
    Array,
    Axes,
    View,
    bound_in,
    ceil_divide,
    common_dtype,
    derived_type,
    positive_axis,
    require,
    require_rank,
    same_size,
    static,
    unknown,
    with_size,
)
from .manipulate import reshaped
from .operands import dims, fields
from .placement import rowwise

_MAX_SECTIONS = 100_000


def _shapes(tensors: Tensors) -> list[Shape]:
    """The shape of each tensor, given that they share a rank; none if that is unknown."""
    require(tensors, "expected at least one tensor")
    ranks = {x.ndim for x in tensors} - {None}
    require(len(ranks) <= 1, "the tensors differ in rank")
    return [x.shape or unknown(ndim) or () for ndim in ranks for x in tensors]


def _shared(column: tuple[Size, ...]) -> Size:
    """The size of an axis on which all the tensors agree."""
    size = reduce(same_size, column)
    return size if all(s is None or sizes.equal(s, size) for s in column) else None


@rowwise
@operator("concat", kind=OpKind.INJECTIVE, precision="follows")
def concat(tensors: Tensors, *, axis: int | None = 0) -> Type:
    """The tensors joined along an axis that they have. None is for vectors."""
    shapes, dtype = _shapes(tensors), common_dtype(*tensors)
    if not shapes:
        return TensorType(None, dtype)
    require(axis is not None or len(shapes[0]) == 1, "axis=None needs vectors")
    along = positive_axis(axis or 0, len(shapes[0]))
    columns = enumerate(zip(*shapes))
    shape = tuple(sizes.total(column) if i == along else _shared(column) for i, column in columns)
    return derived_type(shape, dtype, *tensors)


@concat.canonical
def _(tensors: Tensors, *, axis: int | None) -> View:
    shapes = _shapes(tensors)
    return {"axis": positive_axis(axis or 0, len(shapes[0]))} if shapes else None


def _joining_axes(tensors: Tensors) -> dom.Domain:
    """Those on which the sizes differ, if there are any, and else all."""
    columns = list(zip(*_shapes(tensors)))
    uneven = [
        i for i, column in enumerate(columns) if any(sizes.differ(column[0], n) for n in column)
    ]
    if uneven:
        return dom.one_of(
            uneven[0], uneven[0] - len(columns), *([None] if len(columns) == 1 else [])
        )
    return dom.axis(len(columns)) | dom.NONE


concat.def_domains(
    tensors=lambda axis=None: dom.Joinable(
        dom.ranked(1), dom.Ints(0, 2) if axis is None else dom.one_of(axis)
    ),
    axis=_joining_axes,
)
concat.meaning(lambda tensors, *, axis: np.concatenate(tensors, axis, casting="no"))


@operator("stack", kind=OpKind.INJECTIVE, precision="follows")
def stack(tensors: Tensors, *, axis: int = 0) -> Type:
    """The tensors joined along a new axis."""
    shapes, dtype = _shapes(tensors), common_dtype(*tensors)
    if not shapes:
        return TensorType(None, dtype)
    shape = list(map(_shared, zip(*shapes)))
    shape.insert(positive_axis(axis, len(shape) + 1), len(tensors))
    return derived_type(tuple(shape), dtype, *tensors)


@stack.canonical
def _(tensors: Tensors, *, axis: int) -> View:
    shapes = _shapes(tensors)
    return {"axis": positive_axis(axis, len(shapes[0]) + 1)} if shapes else None


stack.meaning(lambda tensors, *, axis: np.stack(tensors, axis, casting="no"))
stack.def_domains(axis=lambda tensors: dom.axis(tensors[0].ndim + 1))


def _pieces(size: Size, cuts: int | Axes) -> list[tuple[Size, Size]]:
    """The start and the length of each piece of an axis."""
    if isinstance(cuts, int):
        require(0 < cuts <= _MAX_SECTIONS, f"expected 1 to {_MAX_SECTIONS} sections")
        step = ceil_divide(size, cuts)
        starts = [sizes.product((step, i)) for i in range(cuts)]
        last = sizes.apply("sub", size, starts[-1])
        require(type(last) is not int or last >= 0, f"{size} does not split into {cuts} sections")
        return list(zip(starts, [*[step] * (cuts - 1), last]))
    marks = [0, *[sizes.apply("min", max(cut, 0), size) for cut in cuts], size]
    return [(a, sizes.apply("max", sizes.apply("sub", b, a), 0)) for a, b in pairwise(marks)]


@rowwise
@operator("split", kind=OpKind.INJECTIVE, precision="follows")
def split(x: TensorType, *, indices_or_sections: int | Axes, axis: int = 0) -> Type:
    """The pieces between indices, or so many sections, of which the last may be shorter.

    As in TVM, a single piece is a tensor and not a tuple.
    """
    size = None if x.shape is None else x.shape[positive_axis(axis, len(x.shape))]
    lengths = [length for _, length in _pieces(size, indices_or_sections)]
    if len(lengths) == 1:
        return x
    shapes = [x.shape and with_size(x.shape, axis, length) for length in lengths]
    return TupleType(tuple(TensorType(shape, x.dtype) for shape in shapes))


split.def_domains(
    x=dom.ranked(1),
    indices_or_sections=lambda x, axis: (
        dom.POSITIVE | dom.Lists(bound_in(x.shape[axis]), 0, 3) | dom.Lists(dom.Ints())
    ),
)


@split.meaning
def _(x: Array, *, indices_or_sections: int | Axes, axis: int) -> Array | tuple[Array, ...]:
    lead = (slice(None),) * positive_axis(axis, x.ndim)
    pieces = [(static(a), static(n)) for a, n in _pieces(x.shape[axis], indices_or_sections)]
    return x if len(pieces) == 1 else tuple(x[*lead, a : a + length] for a, length in pieces)


@operator("meshgrid", kind=OpKind.INJECTIVE)
def meshgrid(tensors: Tensors, *, indexing: Literal["ij", "xy", None] = "ij") -> Type:
    """Each vector broadcast over the grid of all. With "xy" the first two axes are swapped."""
    require(tensors, "expected at least one tensor")
    for x in tensors:
        require_rank(x, 1, "each tensor")
    shape = [x.shape[0] if x.shape else None for x in tensors]
    if indexing == "xy":
        shape[:2] = shape[:2][::-1]
    grid = derived_type(tuple(shape), common_dtype(*tensors), *tensors)
    return TupleType((grid,) * len(tensors))


@meshgrid.def_expansion
def _(tensors: Expr, *, indexing: str | None) -> Expr:
    vectors = fields(tensors)
    axes = list(range(len(vectors)))
    axes[:2] = axes[:2][:: -1 if indexing == "xy" else 1]
    shape = [sizes.product(dims(vectors[axis])) for axis in axes]
    lines = [[shape[axis] if i == axis else 1 for i in range(len(axes))] for axis in axes]
    return Tuple(tuple(broadcast_to(reshaped(*pair), shape) for pair in zip(vectors, lines)))


meshgrid.def_domains(tensors=dom.Joinable(dom.ranked(1, 1), dom.one_of(0)))

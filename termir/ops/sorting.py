"""Sorting, searching, sets and sampling. Sorts are stable in both directions."""

from __future__ import annotations

from typing import Literal

import numpy as np

from termir.ir import (
    Expr,
    OpKind,
    Static,
    TensorType,
    TupleType,
    Type,
    dtypes,
    operator,
    sizes,
    static_value,
)
from termir.ir import domains as dom
from termir.ir.interpretations import Shares

from .arrays import cast, wide
from .common import (
    Array,
    along_axis,
    check_axis,
    comparisons,
    derived_type,
    indices_of,
    position_in,
    positive_axis,
    rank_only,
    require,
    require_float,
    require_integer,
    require_rank,
    same_shape,
    unknown,
    with_size,
)
from .placement import rowwise
from .scatter import scattered


def _order(x: Array, axis: int, descending: bool) -> Array:
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return np.asarray(x.shape[axis] - 1 - np.flip(_order(np.flip(x, axis), axis, False), axis))


@rowwise
@operator("sort")
def sort(x: TensorType, *, axis: int = -1, descending: bool = False) -> Type:
    """The elements in order along an axis. NaN counts as the largest."""
    check_axis(x, axis)
    return x


sort.def_domains(x=dom.ranked(1))
sort.meaning(
    lambda x, *, axis, descending: np.take_along_axis(x, _order(x, axis, descending), axis)
)


@rowwise
@operator("argsort")
def argsort(
    data: TensorType, *, axis: int = -1, descending: bool = False, dtype: str = "int32"
) -> Type:
    """The positions from which `sort` takes its elements."""
    check_axis(data, axis)
    return data.replace(dtype=dtype)


sort.def_gradient(lambda g, y, x, **attrs: (scattered(g, x, argsort(x, **attrs), attrs["axis"]),))
argsort.def_domains(data=dom.ranked(1), dtype=dom.INTEGER.rarely(dom.DTYPE))
argsort.meaning(
    lambda data, *, axis, descending, dtype: cast(_order(data, axis, descending), dtype)
)


@along_axis
@operator("topk")
def topk(
    data: TensorType,
    *,
    k: int = 1,
    axis: int = -1,
    ret_type: Literal["both", "values", "indices"] = "both",
    largest: bool = True,
    dtype: str = "int32",
) -> Type:
    """The `k` largest or smallest elements along an axis, in order; all of them if `k < 1`."""
    shape = data.shape
    if shape is not None:
        size = shape[positive_axis(axis, len(shape))]
        require(k < 1 or not sizes.at_most(size, k - 1), f"the axis has fewer than {k} elements")
        shape = with_size(shape, axis, k if k > 0 else size)
    if data.shape is not None and rank_only(data.shape):
        shape = data.shape
    values = derived_type(shape, data.dtype, data)
    indices = values.replace(dtype=dtype)
    return {"values": values, "indices": indices, "both": TupleType((values, indices))}[ret_type]


topk.def_domains(data=dom.ranked(1), dtype=dom.INTEGER.rarely(dom.DTYPE))


@topk.meaning
def _(
    data: Array, *, k: int, axis: int, ret_type: str, largest: bool, dtype: str
) -> Array | tuple[Array, Array]:
    order = _order(data, axis, largest)
    top = order.take(range(k), axis) if k > 0 else order
    both = np.take_along_axis(data, top, axis), cast(top, dtype)
    return both if ret_type == "both" else both[ret_type == "indices"]


@topk.def_gradient
def _(
    g: Expr, y: Expr, x: Expr, *, k: int, axis: int, ret_type: str, largest: bool, dtype: str
) -> Shares:
    if ret_type == "indices":
        return (None,)
    places = topk(x, k, axis, "indices", largest, "int64")
    return (scattered(g[0] if ret_type == "both" else g, x, places, axis),)


@operator("bucketize", kind=OpKind.INJECTIVE)
def bucketize(
    input_tensor: TensorType,
    boundaries: TensorType,
    *,
    out_int32: bool = False,
    right: bool = False,
) -> Type:
    """For each element, how many of the sorted boundaries are less, or with `right` no greater."""
    require_rank(boundaries, 1, "the boundaries")
    return input_tensor.replace(dtype="int32" if out_int32 else "int64")


_SORTED = dom.Like([(0, 1, 2), (0, 0, 3), (1, 2, 7)])
bucketize.def_domains(
    boundaries=lambda input_tensor: dom.TensorOf(
        dom.each(dom.Like((3, 2, 1, 0))), dom.one_of(input_tensor.dtype), _SORTED
    )
)


@bucketize.meaning
def _(x: Array, boundaries: Array, *, out_int32: bool, right: bool) -> Array:
    found = np.searchsorted(boundaries, x, "right" if right else "left")
    return cast(found, "int32" if out_int32 else "int64")


@operator("nonzero")
def nonzero(x: TensorType) -> Type:
    """The coordinates of the elements that are not zero, one row for each axis."""
    return TensorType(unknown(2), "int64")


nonzero.meaning(lambda x: cast(np.stack(np.atleast_1d(x).nonzero()), "int64"))


@operator("unique")
def unique(
    x: TensorType,
    sorted: Static = True,
    return_index: Static = False,
    return_inverse: Static = False,
    return_counts: Static = False,
    axis: Expr | None = None,
) -> Type:
    """The distinct elements, or slices along `axis`, sorted or in order of appearance.

    A tuple adds, as asked: where each first occurs, which one each of `x` is, and their counts.
    """
    extras = return_index, return_inverse, return_counts
    require(all(isinstance(flag, int) for flag in extras), "the flags must be literals")
    vector = (1,) if x.ndim == 0 else (None,)
    if axis is not None:
        check_axis(x, static_value(axis))
    values = TensorType(vector if axis is None else unknown(x.ndim), x.dtype)
    more = [TensorType(vector, "int64") for flag in extras if flag]
    return TupleType((values, *more)) if more else values


unique.def_domains(
    **dict.fromkeys(("sorted", "return_index", "return_inverse", "return_counts"), dom.BOOL),
    axis=lambda x: dom.axis(x.ndim),
)


@unique.meaning
def _(
    x: Array, ordered: bool, index: bool, inverse: bool, counts: bool, axis: int | None = None
) -> Array | tuple[Array, ...]:
    _, first, which, tally = np.unique(x, True, True, True, axis)
    order = np.arange(len(first)) if ordered else np.argsort(first)
    extras = (
        (index, first[order]),
        (inverse, np.argsort(order)[which.ravel()]),
        (counts, tally[order]),
    )
    values = np.take(x, first[order], axis)
    more = [cast(extra, "int64") for wanted, extra in extras if wanted]
    return (values, *more) if more else values


@operator("multinomial_from_uniform")
def multinomial_from_uniform(
    prob: TensorType,
    uniform_sample: TensorType,
    sample_indices: TensorType,
    *,
    dtype: str = "int64",
) -> Type:
    """For each sample in [0, 1), the class that it falls in, in the row of `prob` that it names."""
    require_float(prob, "the probabilities")
    require_float(uniform_sample, "the samples")
    require_integer(sample_indices)
    require(dtypes.is_integer(dtype), "the dtype must be an integer")
    require_rank(prob, 2, "the probabilities")
    same_shape(uniform_sample.shape, (None, 1), "the samples and a column")
    same_shape(uniform_sample.shape, sample_indices.shape, "the samples and the indices")
    return uniform_sample.replace(dtype=dtype)


multinomial_from_uniform.def_domains(
    prob=dom.TensorOf(dom.each(dom.SIZE, dom.SIZE), dom.FLOAT, dom.Like((0.25, 0.5, 0.125, 0.0))),
    uniform_sample=lambda prob: dom.TensorOf(
        dom.each(dom.SIZE, 1), dom.one_of(prob.dtype), dom.Like((0.3, 0.0, 0.5, 0.9))
    ),
    sample_indices=lambda prob, uniform_sample: indices_of(
        dom.each(*uniform_sample.shape), position_in(prob.shape[0])
    ),
    dtype=dom.INTEGER,
)


@multinomial_from_uniform.meaning
def _(prob: Array, sample: Array, rows: Array, *, dtype: str) -> Array:
    bounds = wide(prob).cumsum(1)[rows[:, 0], :-1]
    return cast((bounds <= sample).sum(1, keepdims=True), dtype)


for _op in (sort, argsort, topk, unique, bucketize):
    _op.def_flops(comparisons)
multinomial_from_uniform.def_flops(
    lambda call, shapes, _: (shapes[0][0] + shapes[1][0]) * shapes[0][1]
)

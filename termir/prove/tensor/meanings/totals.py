"""Reductions and products, over any number of terms."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from termir import ops
from termir.ir import Op, dtypes

from ...errors import Unmodelled
from ...symbolic import vectors
from ...symbolic.logic import Int, Ints, Vector, at_most, pick, same, vector
from ...symbolic.paths import path
from ...symbolic.vectors import at, is_listed, joined, last, part
from ..elements import Element, Kernel, Rounded, apply, converted, counted
from ..tensors import Result, Tensor, any_rank, element_count, items, stretched
from .movement import is_ascending, spread, without


def averaged(total: Element, count: Element, name: str) -> Element:
    """A total that is divided before it is rounded. An integer average does not wrap."""
    if not isinstance(total, Rounded) or not isinstance(kernel := total.computed, Kernel):
        raise Unmodelled("only a sum has an average")
    computed = Kernel(kernel.dtype, name, kernel.bound, kernel.guard, kernel.terms, kernel.layout)
    if not all(map(dtypes.is_float, path().options(total.dtype))):
        return computed
    return Rounded(total.dtype, computed, apply(ops.divide, total.ideal, count))


def _reduction(
    op: Op | None, out: Result, x: Tensor, *, axis: Int | Ints | None, keepdims: bool
) -> Tensor:
    """The total by an operator, or for None the mean."""
    axes = out.axes(axis, x.rank)
    if isinstance(x.rank, int):
        axes = tuple(sorted(map(path().fix, items(axes))))
    if op is None:
        path().test(x.dtype, dtypes.is_float)
    kept = vector(x.rank, lambda a: pick(is_listed(axes, a), 1, at(x.shape, a)))
    if isinstance(axes, Vector):
        extents = vector(x.rank, lambda a: pick(is_listed(axes, a), at(x.shape, a), 1))
    else:
        extents = vectors.mapped(lambda a: at(x.shape, a), axes)
    count = element_count(extents) if op is None else 0
    marks = vector(x.rank, lambda a: pick(is_listed(axes, a), 1, 0))

    def element(index: Ints) -> Element:
        outer = index if keepdims else spread(index, axes, lambda _: 0)

        def terms(inner: Ints) -> list[Element]:
            def position(a: Int) -> Int:
                own = a if isinstance(axes, Vector) else vectors.position_of(axes, a)
                return pick(is_listed(axes, a), at(inner, own), at(outer, a))

            return [x[vector(x.rank, position)]]

        has_order = op not in (ops.maximum, ops.minimum)
        layout = [x.shape, marks, outer] if has_order else None
        total = out.total(op or ops.add, x.dtype, extents, terms, layout)
        if op is not None:
            return total
        return averaged(total, counted(x.dtype, count), "mean")

    return Tensor(kept if keepdims else without(x.shape, axes), x.dtype, element)


for _op, _combine in (
    (ops.sum, ops.add),
    (ops.prod, ops.multiply),
    (ops.max, ops.maximum),
    (ops.min, ops.minimum),
    (ops.mean, None),
):
    any_rank(_op, canonical=lambda x, axis, keepdims: is_ascending(axis))(
        partial(_reduction, _combine)
    )


@any_rank(ops.matmul)
def _(out: Result, x1: Tensor, x2: Tensor, *, out_dtype: str | None) -> Tensor:
    out.require(at_most(1, x1.rank), at_most(1, x2.rank))
    dtype = out_dtype or out.shared_dtype(x1, x2)
    has_rows, has_columns = (int(path().decide(at_most(2, x.rank))) for x in (x1, x2))
    depth = last(x1.shape)
    out.require(same(depth, last(x2.shape, has_columns)))
    batches = [
        part(x.shape, 0, x.rank - 2) if has else ()
        for x, has in ((x1, has_rows), (x2, has_columns))
    ]
    batch = out.broadcast(*batches)
    matrix = (last(x1.shape, 1),) * has_rows + (last(x2.shape),) * has_columns

    def element(index: Ints) -> Element:
        outer = part(index, 0, vectors.length(batch))
        first, second = (outer if own == batch else stretched(outer, own) for own in batches)
        row, column = (last(index, has_columns),) * has_rows, (last(index),) * has_columns

        def terms(inner: Ints) -> list[Element]:
            k = at(inner, 0)
            pair = x1[joined(first, (*row, k))], x2[joined(second, (k, *column))]
            return [converted(factor, dtype) for factor in pair]

        return out.total(ops.add, dtype, (depth,), terms, [x1.shape, x2.shape, index])

    return Tensor(joined(batch, matrix), dtype, element)


@any_rank(ops.einsum)
def _(out: Result, operands: Sequence[Tensor], *, subscripts: str) -> Tensor:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms, dtype = left.split(","), out.shared_dtype(*operands)
    out.require(len(terms) == len(operands))
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    axes, extents = [], dict[str, Int]()
    for term, x in zip(terms, operands):
        named = len(term.replace("...", ""))
        out.require(at_most(named, x.rank))
        labels = _labels(term, path().fix(x.rank - named) if "..." in term else 0)
        own: dict[str, Int] = {}
        for label, size in zip(labels, out.exactly(len(labels), x.shape)):
            out.require(same(own.setdefault(label, size), size))
        for label, size in own.items():
            extents[label] = at(out.broadcast((extents.get(label, size),), (size,)), 0)
        axes.append(labels)
    spare = sum(label.isdigit() for label in extents)
    kept = _labels(right, spare)
    out.require("..." in right or not spare, len(extents.keys() & kept) == len(kept))
    summed = [label for label in extents if label not in kept]

    def element(index: tuple[Int, ...]) -> Element:
        def factors(inner: Ints) -> list[Element]:
            places = dict(zip(kept + summed, index + items(inner)))
            return [x.broadcast(tuple(places[a] for a in own)) for x, own in zip(operands, axes)]

        layout = [tuple(subscripts.encode()), *[x.shape for x in operands], index]
        return out.total(ops.add, dtype, tuple(extents[a] for a in summed), factors, layout)

    return Tensor(tuple(extents[label] for label in kept), dtype, element)


def _labels(term: str, spare: int) -> list[str]:
    """The axes under `...` are numbered from the back, so that they broadcast."""
    before, dots, after = term.partition("...")
    return [*before, *map(str, range(spare if dots else 0, 0, -1)), *after]

"""Reductions and products, over any number of terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from termir import ops
from termir.ir import Op, dtypes

from ...errors import Unmodelled
from ...symbolic import vectors
from ...symbolic.logic import Bool, Int, Ints, at_most, both, pick, same, vector
from ...symbolic.paths import path
from ...symbolic.selections import all_but
from ...symbolic.vectors import at, joined, last, part
from ..broadcasting import stretched
from ..elements import Element, Kernel, Rounded, apply, converted, counted
from ..tensors import Result, Tensor, any_rank, element_count, items
from .movement import is_axis_set, picked, spread
from .reshapes import flatten


def averaged(total: Element, count: Element, name: str) -> Element:
    """A total that is divided before it is rounded. An integer average does not wrap."""
    if not isinstance(total, Rounded) or not isinstance(kernel := total.computed, Kernel):
        raise Unmodelled("only a sum has an average")
    computed = Kernel(kernel.dtype, name, kernel.bound, kernel.guard, kernel.terms, kernel.layout)
    if not all(map(dtypes.is_float, path().options(total.dtype))):
        return computed
    return Rounded(total.dtype, computed, apply(ops.divide, total.ideal, count))


class _Reduction(NamedTuple):
    """A total of `x` by `op`, or for None its mean, over any number of axes."""

    op: Op | None
    x: Tensor
    is_kept: Callable[[Int], Bool]
    start: Callable[[Ints], Ints]
    """From an index in the result to that of its first term."""
    axis_of: Callable[[Int], Int]
    """The axis that each kept one has become."""

    @property
    def extents(self) -> Ints:
        return vector(self.x.rank, lambda a: pick(self.is_kept(a), 1, at(self.x.shape, a)))

    def then(self, outer: _Reduction) -> _Reduction:
        """One reduction over the axes of both."""
        return self._replace(
            is_kept=lambda a: both(self.is_kept(a), outer.is_kept(self.axis_of(a))),
            start=lambda index: self.start(outer.start(index)),
            axis_of=lambda a: outer.axis_of(self.axis_of(a)),
        )

    def element(self, out: Result, axes: tuple[Int, ...] | None, index: Ints) -> Element:
        """With `axes`, if it is known how many they are, each has a variable of its own."""
        op, x, first = self.op, self.x, self.start(index)
        extents = self.extents if axes is None else vectors.mapped(partial(at, x.shape), axes)

        def terms(inner: Ints) -> list[Element]:
            def position(a: Int) -> Int:
                own = a if axes is None else vectors.position_of(axes, a)
                return pick(self.is_kept(a), at(first, a), at(inner, own))

            return [x[vector(x.rank, position)]]

        marks = vector(x.rank, lambda a: pick(self.is_kept(a), 0, 1))
        layout = None if op in (ops.maximum, ops.minimum) else [x.shape, marks, first]
        total = out.total(op or ops.add, x.dtype, extents, terms, layout)
        return total if op else averaged(total, counted(x.dtype, element_count(extents)), "mean")


class _Reduced(Tensor):
    def __init__(self, shape: Ints, element: Callable[[Ints], Element], by: _Reduction) -> None:
        super().__init__(shape, by.x.dtype, element)
        self.by = by


def _reduced(
    op: Op | None, out: Result, x: Tensor, *, axis: Int | Ints | None, keepdims: bool
) -> Tensor:
    kept = out.other_axes(axis, x.rank)
    axes: tuple[Int, ...] | None = None
    if isinstance(x.rank, int):
        axes = tuple(sorted(map(path().fix, items(out.axes(axis, x.rank)))))
        kept = all_but(axes, x.rank)
    elif isinstance(x.rank - kept.length, int):
        axes = items(out.axes(axis, x.rank))
    is_average_of_integers = op is None and not path().test(x.dtype, dtypes.is_float)
    if keepdims:
        shape = vector(x.rank, lambda a: pick(kept.has(a), at(x.shape, a), 1))
        own = _Reduction(op, x, kept.has, lambda index: index, lambda a: a)
    else:
        shape = picked(x.shape, kept)
        own = _Reduction(op, x, kept.has, lambda i: spread(i, kept, x.rank, 0), kept.position)
    if axes is not None or is_average_of_integers:
        return Tensor(shape, x.dtype, partial(own.element, out, axes))
    if not isinstance(x, _Reduced) or x.by.op is not op:
        return _Reduced(shape, partial(own.element, out, None), own)
    merged = x.by.then(own)

    def element(index: Ints) -> Element:
        """Only ideal totals can be merged. Floats are still rounded after each."""
        apart, together = own.element(out, None, index), merged.element(out, None, index)
        if isinstance(apart, Rounded) and isinstance(together, Rounded):
            return Rounded(x.dtype, apart.computed, together.ideal)
        return together

    return _Reduced(shape, element, merged)


for _op, _combine in (
    (ops.sum, ops.add),
    (ops.prod, ops.multiply),
    (ops.max, ops.maximum),
    (ops.min, ops.minimum),
    (ops.mean, None),
):
    any_rank(_op, canonical=lambda x, axis, keepdims: is_axis_set(axis))(
        partial(_reduced, _combine)
    )


def _scanned(
    op: Op, out: Result, x: Tensor, *, axis: Int | None, dtype: str | None, exclusive: bool
) -> Tensor:
    x, along = (flatten(out, x), 0) if axis is None else (x, out.axis(axis, x.rank))
    result = dtype or x.dtype

    def element(index: Ints) -> Element:
        def terms(inner: Ints) -> list[Element]:
            return [converted(x[vectors.updated(index, along, at(inner, 0))], result)]

        count = at(index, along) + (not exclusive)
        return out.total(op, result, (count,), terms, [(count,)])

    return Tensor(x.shape, result, element)


any_rank(ops.cumsum)(partial(_scanned, ops.add))
any_rank(ops.cumprod)(partial(_scanned, ops.multiply))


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

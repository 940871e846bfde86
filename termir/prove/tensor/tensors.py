"""Tensors as functions from indices to elements: the vocabulary of an operator's SMT meaning."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import product
from typing import TypeAlias, TypeVar

import numpy as np
import z3

from termir import ops
from termir.eval import EvalError, compute
from termir.ir import Op, TensorType, TypeCheckError, Var, dtypes

from ..errors import Unmodelled
from ..symbolic import vectors
from ..symbolic.facts import proves, settled, settled_items
from ..symbolic.logic import (
    Bool,
    Int,
    Ints,
    Vector,
    at_most,
    both,
    either,
    equivalent,
    every,
    implies,
    inside,
    larger,
    less,
    pick,
    same,
    variable,
    vector,
)
from ..symbolic.nodes import Node
from ..symbolic.paths import path
from ..symbolic.vectors import at, each, from_back, length, mapped
from .elements import Attributes, Bound, Element, Kernel, Rounded, Total, apply

F = TypeVar("F", bound=Callable[..., "Value"])


class Undefined(Exception):
    """The evaluator may fail on a term, in the case that is being explored."""


class Tensor:
    """`tensor[index]` is an element. `base` is the tensor that this one is a reshape of."""

    def __init__(
        self, shape: Ints, dtype: str, element: Callable[..., Element], base: Tensor | None = None
    ) -> None:
        self.shape, self.dtype, self.base = shape, path().leader(dtype), base
        self._element = element
        self._known: dict[Hashable, Element] = {}

    @property
    def rank(self) -> Int:
        return length(self.shape)

    def __getitem__(self, index: Ints) -> Element:
        if (key := (index, path().state.options, path().state.facts)) not in self._known:
            self._known[key] = self._element(vector(self.rank, lambda a: at(index, a)))
        return self._known[key]

    def broadcast(self, index: Ints) -> Element:
        """The element that broadcasting puts at an index of a larger tensor."""
        return self[stretched(index, self.shape)]


def stretched(index: Ints, shape: Ints) -> Ints:
    """The index in a tensor of this shape that broadcasting takes to an index of a larger one."""
    skipped = length(index) - length(shape)
    return vector(length(shape), lambda a: pick(same(at(shape, a), 1), 0, at(index, a + skipped)))


Value: TypeAlias = "Tensor | Element | Int | Vector | tuple[Value, ...]"
"""What a term computes. A Python float is an element of dtype float64."""


def items(values: Ints) -> tuple[Int, ...]:
    """The items of a list, with a case for each length that it may have."""
    return tuple([at(values, position) for position in range(path().fix(length(values)))])


def element_count(shape: Ints) -> Int:
    """The product of a shape, of which at an unknown rank it is known when it is 0 and when 1."""
    count = vectors.product(shape)
    if isinstance(shape, Vector):
        are_sizes, is_one = each(partial(at_most, 0), shape), each(partial(same, 1), shape)
        is_positive = each(partial(less, 0), shape)
        laws = both(equivalent(less(0, count), is_positive), equivalent(same(count, 1), is_one))
        path().assume(implies(are_sizes, both(at_most(0, count), laws)))
    return count


class Result:
    """What a meaning is told of the call whose value it is to give."""

    def __init__(self, call: Node, is_given: bool, ty: tuple[Ints, str] | None) -> None:
        self._name, self.is_given, self._ty = f"k{call.order}", is_given, ty

    def tensor(self, element: Callable[[tuple[Int, ...]], Element]) -> Tensor:
        """The tensor of the call's type that has `element(index)` at each index."""
        if self._ty is None:
            raise Unmodelled("the type of a call cannot be found for symbolic sizes")
        return Tensor(items(self._ty[0]), self._ty[1], element)

    def require(self, *conditions: Bool) -> None:
        """State conditions without which the evaluator fails."""
        if self.is_given or proves(both(*conditions), path().state.facts):
            path().assume(both(*conditions))
        elif not path().decide(both(*conditions)):
            raise Undefined

    def may_fail(self) -> None:
        """State that the evaluator may fail here, or may not."""
        self.require(self.is_given)

    def require_dtype(self, dtype: str, holds: Callable[[str], bool]) -> None:
        self.require(path().test(dtype, holds))

    def shared_dtype(self, first: Tensor, *others: Tensor) -> str:
        for other in others:
            if self.is_given:
                path().unify(first.dtype, other.dtype)
            self.require(path().are_same(first.dtype, other.dtype))
        return path().leader(first.dtype)

    def exactly(self, count: int, values: Ints) -> tuple[Int, ...]:
        """The items of a list that must have this length."""
        self.require(same(length(values), count))
        return tuple([at(values, position) for position in range(count)])

    def broadcast(self, shape: Ints, *others: Ints) -> Ints:
        """The shape that these broadcast to, as they are required to."""
        for other in others:
            shape = shape if other in ((), shape) else self._widened(shape, other)
        return shape

    def _widened(self, a: Ints, b: Ints) -> Ints:
        if a == ():
            return b
        rank = settled(larger(length(a), length(b)), path().state.facts)

        def agree(distance: Int) -> Bool:
            m, n = from_back(a, distance), from_back(b, distance)
            return either(same(m, n), same(m, 1), same(n, 1))

        def size(distance: Int) -> Int:
            m, n = from_back(a, distance), from_back(b, distance)
            return m if n == 1 else pick(same(m, 1), n, m)

        self.require(every(rank, agree))
        for large, small in ((a, b), (b, a)):
            if rank == length(large) and path().follows(broadcasts_to(small, large)):
                return large
        return vectors.padded(rank, size)

    def axis(self, axis: Int, rank: Int) -> Int:
        """An axis, counted from the front."""
        self.require(at_most(-rank, axis), less(axis, rank))
        return axis + rank if path().decide(less(axis, 0)) else axis

    def axes(self, axes: Int | Ints | None, rank: Int) -> Ints:
        """Distinct axes, counted from the front. None is all of them."""
        if axes is None:
            axes = vector(rank, lambda a: a)
        listed = axes if isinstance(axes, (tuple, Vector)) else (axes,)
        listed = settled_items(listed, path().state.facts) if isinstance(listed, Vector) else listed
        self.require(each(lambda a: both(at_most(-rank, a), less(a, rank)), listed))
        if not path().follows(each(lambda a: at_most(0, a), listed)):
            listed = mapped(lambda a: pick(less(a, 0), a + rank, a), listed)
        count = length(listed)
        if isinstance(listed, Vector):
            path().assume(_positions(listed, rank))
        self.require(every(count, lambda j: same(vectors.position_of(listed, at(listed, j)), j)))
        if isinstance(listed, Vector) or not isinstance(rank, int):
            path().assume(at_most(count, rank))
        if isinstance(listed, Vector):
            path().assume(_all_listed(listed) if count == rank else _counts(listed, rank))
        return listed

    def total(
        self,
        op: Op,
        dtype: str,
        extents: Ints,
        terms: Callable[[Ints], Sequence[Element]],
        layout: Sequence[Ints] | None,
    ) -> Element:
        """The total, over each index below `extents`, of the product of its terms.

        `layout` is all that the order of a float total may depend on, or None if that is no matter.
        """
        bound, index, guard = ranging(self._name, extents)
        factors = tuple(terms(index))
        term = factors[0]
        for factor in factors[1:]:
            term = apply(ops.multiply, term, factor)
        ideal = Total(dtype, op, bound, guard, term)
        if layout is None:
            return ideal
        return Rounded(dtype, Kernel(dtype, op.name, bound, guard, factors, tuple(layout)), ideal)


def broadcasts_to(small: Ints, large: Ints) -> Bool:
    """The condition that one shape broadcasts to another."""

    def is_stretched(distance: Int) -> Bool:
        size = vectors.last(small, distance)
        return either(same(size, 1), same(size, vectors.last(large, distance)))

    return both(at_most(length(small), length(large)), every(length(small), is_stretched))


def ranging(name: str, extents: Ints) -> tuple[tuple[Bound, ...], Ints, Bool]:
    """Variables, the index that they make, and the condition that it lies below `extents`."""
    if isinstance(extents, Vector):
        bound: tuple[Bound, ...] = (Bound(name, extents),)
        index = vector(extents.length, lambda a: variable(name, extents.length - 1 - a))
    else:
        bound = tuple([Bound(f"{name}.{axis}", extent) for axis, extent in enumerate(extents)])
        index = tuple([variable(each.name) for each in bound])
    return bound, index, each(inside, index, extents)


def _positions(axes: Vector, rank: Int) -> Bool:
    """What `position_of` means, for any list of axes."""

    def is_found(axis: Int) -> Bool:
        position = vectors.position_of(axes, axis)
        return both(inside(position, axes.length), same(at(axes, position), axis))

    absent = every(rank, lambda a: either(same(vectors.position_of(axes, a), -1), is_found(a)))
    return both(absent, each(is_found, axes))


def _all_listed(axes: Vector) -> Bool:
    """As many distinct axes as there are leave none out."""
    return every(axes.length, partial(vectors.is_listed, axes))


def _counts(axes: Vector, rank: Int) -> Bool:
    """The axes that a list of distinct ones lacks are numbered one to one."""
    others = rank - axes.length

    def is_numbered(axis: Int) -> Bool:
        number = vectors.unlisted_below(axes, axis)
        is_kept = both(inside(number, others), same(vectors.unlisted(axes, number), axis))
        return either(vectors.is_listed(axes, axis), is_kept)

    def is_unlisted(number: Int) -> Bool:
        axis = vectors.unlisted(axes, number)
        lacked = same(vectors.position_of(axes, axis), -1)
        between = both(at_most(number, axis), at_most(axis, number + axes.length))
        return both(between, lacked, same(vectors.unlisted_below(axes, axis), number))

    def steps(axis: Int) -> Bool:
        step = vectors.unlisted_below(axes, axis + 1) - vectors.unlisted_below(axes, axis)
        return implies(inside(axis, rank), same(step, pick(vectors.is_listed(axes, axis), 0, 1)))

    first, last = (vectors.unlisted_below(axes, end) for end in (0, rank))
    ends = both(same(first, 0), same(last, others), steps(0), steps(rank - 1))
    return both(every(rank, is_numbered), every(others, is_unlisted), ends)


@dataclass(frozen=True)
class AnyRank:
    """A meaning that takes shapes, indices and lists of any length: see `any_rank`."""

    function: Callable[..., Value]
    sorts: Mapping[str, object] = field(default_factory=dict)
    """For operands that are no tensors, an annotation such as an attribute would have."""
    canonical: Callable[..., Bool] | None = None
    """Takes the operands and attributes, and says what holds of those that a pattern sees."""

    def __call__(self, out: Result, /, *operands: Value, **attrs: object) -> Value:
        return self.function(out, *operands, **attrs)


def any_rank(
    *operators: Op, canonical: Callable[..., Bool] | None = None, **sorts: object
) -> Callable[[F], F]:
    """Decorate the SMT meaning of some operators, which does not need their ranks to be known."""

    def define(function: F) -> F:
        for op in operators:
            op.def_smt(AnyRank(function, sorts, canonical))
        return function

    return define


@dataclass(frozen=True)
class Elementwise:
    """See `elementwise`."""

    meaning: Callable[..., z3.ExprRef]

    def __call__(
        self, op: Op, out: Result, operands: Sequence[Tensor], attrs: Attributes
    ) -> Tensor:
        """An attribute `dtype` may be unknown. The others are Python's values."""
        target = dict(attrs).get("dtype")
        others = tuple(pair for pair in attrs if pair[0] != "dtype" or target is None)
        dtype = target if isinstance(target, str) else _result_dtype(op, out, operands, attrs)
        shape = out.broadcast(*[x.shape for x in operands])

        def element(index: Ints) -> Element:
            args = [x[index] if x.shape == shape else x.broadcast(index) for x in operands]
            return apply(op, *args, dtype=dtype, attrs=others)

        return Tensor(shape, dtype, element)


def elementwise(meaning: Callable[..., z3.ExprRef]) -> Elementwise:
    """The SMT meaning of an operator that broadcasts, from its meaning for single elements.

    `meaning(numbers, *elements, **attributes)` gets Z3 values, and their theory: see `Numbers`.
    """
    return Elementwise(meaning)


def _result_dtype(op: Op, out: Result, operands: Sequence[Tensor], attrs: Attributes) -> str:
    """The operator itself is asked which dtypes it takes, and which it gives."""
    free = _free_operands(op, attrs, len(operands))
    given = {i: path().split(operands[i].dtype, lambda dtype: dtype) for i in free}
    shared = out.shared_dtype(*[x for i, x in enumerate(operands) if i not in free])

    def outcome(dtype: str) -> str | None:
        found = _probe(op, attrs, tuple([given.get(i, dtype) for i in range(len(operands))]))
        return shared if found == dtype else found

    keeps = all(outcome(dtype) in (shared, None) for dtype in path().options(shared))
    if not keeps and all(
        outcome(d) in ("bool", None) for d in path().options(shared) if d != "bool"
    ):
        out.require_dtype(shared, lambda dtype: outcome(dtype) is not None)
        return "bool"
    result = outcome(path().split(shared, outcome))
    out.require(result is not None)
    return result or shared


@lru_cache(maxsize=1024)
def _free_operands(op: Op, attrs: Attributes, count: int) -> tuple[int, ...]:
    """The operands whose dtype need not be that of the last."""
    tried = product(("float32", "float16", "int32", "int64", "bool"), repeat=count)
    taken = [each for each in tried if count < 4 and _probe(op, attrs, each)]
    return tuple(i for i in range(count) if count > 3 or any(e[i] != e[-1] for e in taken))[
        : count - 1
    ]


@lru_cache(maxsize=1 << 14)
def _probe(op: Op, attrs: Attributes, operands: tuple[str, ...]) -> str | None:
    """The dtype of a result. Type functions accept some that the meaning refuses."""
    try:
        call = op(*[Var("_", TensorType((), dtype)) for dtype in operands], **dict(attrs))
        with np.errstate(all="ignore"):
            compute(call, [np.ones((), dtypes.to_numpy(dtype)) for dtype in operands])
    except (TypeCheckError, EvalError):
        return None
    return str(call.ty.dtype)

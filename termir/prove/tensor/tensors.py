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
from ..symbolic.caches import remembered
from ..symbolic.facts import proves, settled_items
from ..symbolic.logic import (
    Bool,
    Int,
    Ints,
    Pending,
    Product,
    Vector,
    at_most,
    both,
    equivalent,
    every,
    implies,
    inside,
    less,
    pick,
    same,
    variable,
    vector,
)
from ..symbolic.paths import path
from ..symbolic.selections import Selection, all_but, left_by, positions
from ..symbolic.vectors import at, each, length, mapped
from .broadcasting import broadcast, can_broadcast, stretched, widest, with_one_last_size
from .elements import Attributes, Bound, Element, Kernel, Rounded, Total, apply

F = TypeVar("F", bound=Callable[..., "Value | Pieces"])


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
        if (key := (index, path().state.options, path().state.facts)) in self._known:
            return self._known[key]
        asked = path().questions_asked
        element = self._element(vector(self.rank, lambda a: at(index, a)))
        if path().questions_asked == asked:  # otherwise the next run must ask them again
            self._known[key] = element
        return element

    def broadcast(self, index: Ints) -> Element:
        """The element that broadcasting puts at an index of a larger tensor."""
        return self[stretched(index, self.shape)]


Value: TypeAlias = "Tensor | Element | Int | Vector | tuple[Value, ...]"
"""What a term computes. A Python float is an element of dtype float64."""


@dataclass(frozen=True)
class Pieces:
    """A tuple of tensors, of which it is not known how many there are."""

    length: Int
    at: Callable[[int], Tensor]


def items(values: Ints) -> tuple[Int, ...]:
    """The items of a list, with a case for each length that it may have."""
    return tuple([at(values, position) for position in range(path().fix(length(values)))])


def element_count(shape: Ints) -> Int:
    """The product of a shape. That it is 0, or 1, can be told without multiplying."""
    count = vectors.product(shape)
    if isinstance(count, (Pending, Product)):
        are_sizes, is_one = each(partial(at_most, 0), shape), each(partial(same, 1), shape)
        is_positive = each(partial(less, 0), shape)
        laws = both(equivalent(less(0, count), is_positive), equivalent(same(count, 1), is_one))
        path().assume(implies(are_sizes, both(at_most(0, count), laws)))
    return count


class Result:
    """What a meaning is told of the call whose value it is to give."""

    def __init__(self, name: str, is_given: bool, ty: tuple[Ints, str] | None) -> None:
        """`name` is for the variables of its totals, and is not that of any inside them."""
        self._name, self.is_given, self._ty = name, is_given, ty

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

    def broadcast(self, *shapes: Ints) -> Ints:
        """The shape that these broadcast to, as they are required to."""
        wide = widest(shapes)
        if (parts := with_one_last_size(wide)) is not None:
            return vectors.joined(self.broadcast(*parts[0]), (parts[1],))
        self.require(can_broadcast(wide))
        return broadcast(wide)

    def axis(self, axis: Int, rank: Int) -> Int:
        """An axis, counted from the front."""
        self.require(at_most(-rank, axis), less(axis, rank))
        return _plainly(axis + rank if path().decide(less(axis, 0)) else axis, rank)

    def axes(self, axes: Int | Ints | None, rank: Int) -> Ints:
        """Distinct axes, counted from the front. None is all of them."""
        if axes is None:
            axes = vector(rank, lambda a: a)
        listed = axes if isinstance(axes, (tuple, Vector)) else (axes,)
        listed = settled_items(listed, path().state.facts) if isinstance(listed, Vector) else listed
        self.require(each(lambda a: both(at_most(-rank, a), less(a, rank)), listed))
        if not path().follows(each(lambda a: at_most(0, a), listed)):
            listed = mapped(lambda a: pick(less(a, 0), a + rank, a), listed)
        if isinstance(listed, tuple):
            listed = tuple([_plainly(axis, rank) for axis in listed])
        count = length(listed)
        if isinstance(listed, Vector):
            path().assume(positions(listed, rank))
        self.require(every(count, lambda j: same(vectors.position_of(listed, at(listed, j)), j)))
        if isinstance(listed, Vector) or not isinstance(rank, int):
            path().assume(at_most(count, rank))
        if isinstance(listed, Vector) and count == rank:  # so many leave none out
            path().assume(every(rank, partial(vectors.is_listed, listed)))
        return listed

    def other_axes(self, axes: Int | Ints | None, rank: Int) -> Selection:
        """Those that some distinct axes leave."""
        if axes is None:
            return Selection(0, lambda _: 0, lambda _: False, lambda _: 0)
        found = left_by(axes, rank) if isinstance(axes, Vector) else None
        return found or all_but(self.axes(axes, rank), rank)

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


def _plainly(axis: Int, rank: Int) -> Int:
    """The last axis is written in one way, however it was found to be the last."""
    is_last = not is_plain(axis, rank) and path().follows(same(axis, rank - 1))
    return rank - 1 if is_last else axis


def is_plain(axis: Int, rank: Int) -> bool:
    """Whether an axis is a known distance from one end."""
    return isinstance(axis, int) or isinstance(rank - axis, int)


def ranging(name: str, extents: Ints) -> tuple[tuple[Bound, ...], Ints, Bool]:
    """Variables, the index that they make, and the condition that it lies below `extents`."""
    if isinstance(extents, Vector):
        bound: tuple[Bound, ...] = (Bound(name, extents),)
        index = vector(extents.length, lambda a: variable(name, extents.length - 1 - a))
    else:
        bound = tuple([Bound(f"{name}.{axis}", extent) for axis, extent in enumerate(extents)])
        index = tuple([variable(each.name) for each in bound])
    return bound, index, each(inside, index, extents)


@dataclass(frozen=True)
class AnyRank:
    """A meaning that takes shapes, indices and lists of any length: see `any_rank`."""

    function: Callable[..., Value | Pieces]
    sorts: Mapping[str, object] = field(default_factory=dict)
    """For operands that are no tensors, an annotation such as an attribute would have."""
    canonical: Callable[..., Bool] | None = None
    """Takes the operands and attributes, and says what holds of those that a pattern sees."""

    def __call__(self, out: Result, /, *operands: Value, **attrs: object) -> Value | Pieces:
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

        return _Mapped(shape, dtype, partial(apply, op, dtype=dtype, attrs=others), operands)


class _Mapped(Tensor):
    """It leaves broadcasting to its operands, so that an index is stretched only once."""

    def __init__(
        self, shape: Ints, dtype: str, function: Callable[..., Element], operands: Sequence[Tensor]
    ) -> None:
        def element(index: Ints) -> Element:
            return function(
                *[x[index] if x.shape == shape else x.broadcast(index) for x in operands]
            )

        super().__init__(shape, dtype, element)
        self._function, self._operands = function, operands

    def broadcast(self, index: Ints) -> Element:
        return self._function(*[x.broadcast(index) for x in self._operands])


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


@remembered(14)
def _probe(op: Op, attrs: Attributes, operands: tuple[str, ...]) -> str | None:
    """The dtype of a result. Type functions accept some that the meaning refuses."""
    try:
        call = op(*[Var("_", TensorType((), dtype)) for dtype in operands], **dict(attrs))
        with np.errstate(all="ignore"):
            compute(call, [np.ones((), dtypes.to_numpy(dtype)) for dtype in operands])
    except (TypeCheckError, EvalError):
        return None
    return str(call.ty.dtype)

"""Tensors as functions from indices to elements, which is what an "smt" facet works on.

Sizes and indices are Python ints or the IR's symbolic sizes. An element is a small tree that
says where it comes from. Only the trees that differ between a rule's two sides go to Z3.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from termir.ir import NO_ATTRS, Attrs, dtypes, sizes
from termir.term import TermirError

Index: TypeAlias = tuple[Any, ...]


class Unmodelled(TermirError):
    """The prover has no meaning for something, so it can say nothing about it."""


class Undefined(TermirError):
    """The evaluator would fail on this term, whatever its inputs."""


class Read(NamedTuple):
    """An element of an input."""

    source: Any
    dtype: str
    at: Index


class Literal(NamedTuple):
    raw: bytes
    dtype: str

    @staticmethod
    def of(number: Any, dtype: str) -> Literal:
        with np.errstate(all="ignore"):
            return Literal(np.asarray(number).astype(dtypes.to_numpy(dtype)).tobytes(), dtype)

    @property
    def number(self) -> Any:
        return np.frombuffer(self.raw, dtypes.to_numpy(self.dtype))[0]


class Step(NamedTuple):
    """`meaning(numbers, *args, **attrs)`, where `numbers` is the theory of the last operand."""

    meaning: Callable[..., Any]
    dtype: str
    args: tuple[Element, ...]
    attrs: Attrs = NO_ATTRS


class Choice(NamedTuple):
    """One of two elements, by a condition on sizes and indices."""

    condition: Any
    dtype: str
    then: Element
    otherwise: Element


Element: TypeAlias = Read | Literal | Step | Choice


class Tensor:
    """`tensor[index]` is an element. `base` is the tensor that this one is a reshape of."""

    def __init__(
        self, shape: Index, dtype: str, at: Callable[[Index], Element], base: Tensor | None = None
    ) -> None:
        self.shape, self.dtype, self.base = shape, dtype, base
        self._at = at
        self._known: dict[Index, Element] = {}

    def __getitem__(self, index: Index) -> Element:
        if index not in self._known:
            self._known[index] = self._at(index)
        return self._known[index]

    def broadcast(self, index: Index) -> Element:
        """The element that broadcasting puts at an index of a larger tensor."""
        own = index[len(index) - len(self.shape) :]
        return self[tuple(map(_stretched, own, self.shape))]


def _stretched(position: Any, size: Any) -> Any:
    if type(size) is int or position == 0:
        return 0 if size == 1 else position
    return pick(same(size, 1), 0, position)


class Result:
    """What a facet is told of the call whose value it is to give."""

    def __init__(self, ty: Any, needs: list[Any]) -> None:
        self.ty, self._needs = ty, needs

    @property
    def shape(self) -> Index:
        return known_shape(self.ty)

    def tensor(self, at: Callable[[Index], Element]) -> Tensor:
        """The tensor of the call's type that has `at(index)` at each index."""
        return Tensor(self.shape, self.ty.dtype, at)

    def require(self, condition: Any) -> None:
        """State a condition on sizes without which the evaluator fails."""
        if isinstance(condition, sizes.SizeExpr):
            self._needs.append(condition)
        elif not condition:
            raise Undefined("the sizes do not agree")

    def broadcast(self, *shapes: Index) -> Index:
        """The shape that these broadcast to, as they are required to."""
        result = shapes[0]
        for shape in shapes[1:]:
            if shape != result:
                pairs = zip_longest(result[::-1], shape[::-1], fillvalue=1)
                result = tuple([self._larger(a, b) for a, b in pairs])[::-1]
        return result

    def _larger(self, a: Any, b: Any) -> Any:
        if a == 1 or b == 1 or same(a, b) is True:
            return b if a == 1 else a
        self.require(either(same(a, b), either(same(a, 1), same(b, 1))))
        return a if type(a) is int else b if type(b) is int else pick(same(a, 1), b, a)


def known_shape(ty: Any) -> Index:
    if ty.shape is None or None in ty.shape:
        raise Unmodelled("the sizes of a tensor are not known")
    return ty.shape  # type: ignore[no-any-return]


def is_static(shape: Sequence[Any]) -> bool:
    return all(type(size) is int for size in shape)


@lru_cache(maxsize=1 << 14)
def same(a: Any, b: Any) -> Any:
    """The condition that two sizes are equal."""
    return True if sizes.equal(a, b) else sizes.apply("eq", a, b)


def less(a: Any, b: Any) -> Any:
    return sizes.apply("lt", a, b)


def either(a: Any, b: Any) -> Any:
    return pick(a, True, b)


def pick(condition: Any, a: Any, b: Any) -> Any:
    """One of two sizes or conditions."""
    if isinstance(condition, sizes.SizeExpr):
        return sizes.SizeOp("if_then_else", (condition, a, b))
    return a if condition else b


def choose(
    condition: Any, then: Callable[[], Element], otherwise: Callable[[], Element]
) -> Element:
    """One of two elements. If the condition is settled, the other is not asked for."""
    if isinstance(condition, sizes.SizeExpr):
        first, second = then(), otherwise()
        return first if first == second else Choice(condition, first.dtype, first, second)
    return then() if condition else otherwise()


def replaced(index: Index, axis: int, *new: Any) -> Index:
    return (*index[:axis], *new, *index[axis + 1 :])


def ravel(index: Index, shape: Index) -> Any:
    position = 0
    for at, size in zip(index, shape):
        position = position * size + at
    return position


def unravel(position: Any, shape: Index) -> Index:
    index = []
    for size in shape[:0:-1]:
        index.append(position % size)
        position //= size
    return (position, *index[::-1]) if shape else ()


class Elementwise:
    """See `elementwise`."""

    def __init__(self, meaning: Callable[..., Any]) -> None:
        self.meaning = meaning

    def __call__(self, out: Result, /, *operands: Any, **attrs: Any) -> Tensor:
        if not all(type(x) is Tensor for x in operands):
            raise Unmodelled("an operand of an elementwise operator is not a tensor")
        given = Attrs.of(attrs) if attrs else NO_ATTRS
        dtype, shape = out.ty.dtype, out.broadcast(*[x.shape for x in operands])

        def at(index: Index) -> Element:
            args = [x[index] if x.shape == shape else x.broadcast(index) for x in operands]
            return Step(self.meaning, dtype, tuple(args), given)

        return Tensor(shape, dtype, at)


def elementwise(meaning: Callable[..., Any]) -> Elementwise:
    """The "smt" facet of an operator that broadcasts, from its meaning for single elements.

    `meaning(numbers, *elements, **attributes)` gets Z3 values, and their theory: see `Numbers`.
    """
    return Elementwise(meaning)

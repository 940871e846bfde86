"""Domains: the values that an operand or attribute may take, as data.

The generator samples a domain, and the prover enumerates it or quantifies over it. A domain has
every valid value, in the spelling that terms keep. It may have others, which the type function or
the meaning refuses. Where values are listed, the plainer ones come first.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, permutations, product
from math import inf

from . import dtypes, sizes
from .sizes import Shape, Size, SizeExpr
from .types import TensorType

MAX_RANK = 6
"""Domains list no higher rank than this, though they contain all."""


class Domain(ABC):
    """A set of values. `a | b` is the union."""

    @abstractmethod
    def __contains__(self, value: object) -> bool: ...

    @property
    def is_finite(self) -> bool:
        """Whether `cases` gives every value."""
        return False

    def cases(self) -> Iterator[object]:
        """Every value of a finite domain, and the edges of another. Tensors are not listed."""
        return iter(())

    def __or__(self, other: Domain) -> Either:
        return Either((*self.options, other) if isinstance(self, Either) else (self, other))

    def rarely(self, other: Domain) -> Either:
        """The union with a domain that is there for completeness, and is seldom worth drawing."""
        return Either((self, other), decay=0.1)


@dataclass(eq=False)
class OneOf(Domain):
    """Just these values."""

    values: Sequence[object]

    def __contains__(self, value: object) -> bool:
        return value in self.values

    @property
    def is_finite(self) -> bool:
        return True

    def cases(self) -> Iterator[object]:
        return iter(self.values)


@dataclass(eq=False)
class Like(Domain):
    """A set that only the type function can describe, known here by some of its members."""

    examples: Sequence[object]

    def __contains__(self, value: object) -> bool:
        return True

    def cases(self) -> Iterator[object]:
        return iter(self.examples)


@dataclass(eq=False)
class Ints(Domain):
    """The integers from `low` to `high`. At `edges` the operator changes its behaviour."""

    low: int | None = None
    high: int | None = None
    edges: Sequence[int] = ()

    def __contains__(self, value: object) -> bool:
        low, high = -inf if self.low is None else self.low, inf if self.high is None else self.high
        return isinstance(value, int) and low <= value <= high

    @property
    def is_finite(self) -> bool:
        return self.low is not None and self.high is not None

    def cases(self) -> Iterator[int]:
        if self.low is not None and self.high is not None:
            return iter(sorted(range(self.low, self.high + 1), key=lambda n: (n < 0, abs(n))))
        marks = [n for n in (0, 1, self.low, self.high, *self.edges) if n is not None]
        return iter({n + step: None for step in (0, 1, -1) for n in marks if n + step in self})


@dataclass(eq=False)
class Reals(Domain):
    """Every float. At `edges` the operator changes its behaviour, or is commonly used."""

    edges: Sequence[float] = ()

    def __contains__(self, value: object) -> bool:
        return isinstance(value, (int, float))

    def cases(self) -> Iterator[float]:
        return iter((*self.edges, 1.0, 0.5, 2.0, 0.0, -1.0, -0.0, -0.5, 1e-8, 1e4))


@dataclass(eq=False)
class Dtypes(Domain):
    """The dtypes of some classes, out of "float", "integer" and "bool"."""

    classes: Sequence[str] = ("float", "integer", "bool")

    def __contains__(self, value: object) -> bool:
        if not isinstance(value, str):
            return False
        whole = "integer" if dtypes.is_integer(value) else "bool"
        return ("float" if dtypes.is_float(value) else whole) in self.classes

    def cases(self) -> Iterator[str]:
        integers = [f"{sign}int{bits}" for bits in (32, 64, 8, 16) for sign in ("", "u")]
        every = ("float32", "float16", "float64", "bfloat16", *integers, "bool")
        return (dtype for dtype in every if dtype in self)


class Sizes(Domain):
    """The size of an axis: a natural number or a symbol."""

    def __contains__(self, value: object) -> bool:
        return isinstance(value, SizeExpr) or (isinstance(value, int) and value >= 0)

    def cases(self) -> Iterator[int]:
        return iter((2, 1, 3, 0))


@dataclass(eq=False)
class Each(Domain):
    """The tuples that have one value from each of `parts`."""

    parts: Sequence[Domain]

    def __contains__(self, value: object) -> bool:
        if not isinstance(value, tuple) or len(value) != len(self.parts):
            return False
        return all(item in part for item, part in zip(value, self.parts))

    @property
    def is_finite(self) -> bool:
        return all(part.is_finite for part in self.parts)

    def cases(self) -> Iterator[tuple[object, ...]]:
        return product(*[part.cases() for part in self.parts])


@dataclass(eq=False)
class Either(Domain):
    """The values of any of `options`."""

    options: Sequence[Domain]
    decay: float = 0.5
    """The chance that a draw passes over an option, to those after it."""

    def __contains__(self, value: object) -> bool:
        return any(value in option for option in self.options)

    @property
    def is_finite(self) -> bool:
        return all(option.is_finite for option in self.options)

    def cases(self) -> Iterator[object]:
        return chain.from_iterable(option.cases() for option in self.options)


@dataclass(eq=False)
class Lists(Domain):
    """The tuples of `least` to `most` values of one domain. A shape is a list of sizes."""

    item: Domain
    least: int = 0
    most: int | None = None

    def __contains__(self, value: object) -> bool:
        if not isinstance(value, tuple) or len(value) not in Ints(self.least, self.most):
            return False
        return all(item in self.item for item in value)

    @property
    def is_finite(self) -> bool:
        return self.most is not None and self.item.is_finite

    def cases(self) -> Iterator[tuple[object, ...]]:
        for length in range(self.least, 1 + (MAX_RANK if self.most is None else self.most)):
            yield from product(self.item.cases(), repeat=length)


@dataclass(eq=False)
class AxisLists(Domain):
    """The tuples of `least` to `most` distinct axes of a rank, counted from either end."""

    rank: int
    least: int = 0
    most: int | None = None

    def __contains__(self, value: object) -> bool:
        if not isinstance(value, tuple) or value not in Lists(
            axis(self.rank), self.least, self.most
        ):
            return False
        return len({each % self.rank for each in value}) == len(value)

    @property
    def is_finite(self) -> bool:
        return True

    def cases(self) -> Iterator[tuple[int, ...]]:
        lengths = range(self.least, 1 + (self.rank if self.most is None else self.most))
        lists = [axes for length in lengths for axes in permutations(range(self.rank), length)]
        yield from lists
        for axes in lists:
            _, *from_the_end = product(*[(each, each - self.rank) for each in axes])
            yield from from_the_end


@dataclass(eq=False)
class Reshapes(Domain):
    """The shapes that have as many elements as `shape`."""

    shape: Shape

    def __contains__(self, value: object) -> bool:
        count = sizes.product(self.shape)
        return isinstance(value, tuple) and not sizes.differ(sizes.product(value), count)

    def cases(self) -> Iterator[Shape]:
        shape = self.shape
        return iter((shape, (sizes.product(shape),), shape[::-1], (1, *shape), (*shape, 1)))


SIZE = Sizes()
SHAPE = Lists(SIZE)
DTYPE, FLOAT, INTEGER = Dtypes(), Dtypes(("float",)), Dtypes(("integer",))
NONE, BOOL = OneOf((None,)), OneOf((False, True))
NATURAL, POSITIVE = Ints(0), Ints(1)


@dataclass(eq=False)
class TensorOf(Domain):
    """Tensor types. `elements` is given where the operator fails on others, as on indices. If its
    values are tuples, they are the rows along the last axis."""

    shape: Domain = SHAPE
    dtype: Domain = DTYPE
    elements: Domain | None = None

    def __contains__(self, value: object) -> bool:
        return type(value) is TensorType and value.shape in self.shape and value.dtype in self.dtype


@dataclass(eq=False)
class Joinable(Domain):
    """Tuples of tensors that are all one member of `tensor`, but for their sizes on one axis."""

    tensor: TensorOf
    axis: Domain
    """Has None if no size may differ."""

    def __contains__(self, value: object) -> bool:
        return value in Lists(self.tensor, 1)


@dataclass(eq=False)
class Labelled(Domain):
    """Tuples of tensors of one dtype, whose axes have equal sizes where they have equal labels."""

    labels: Sequence[Sequence[Hashable]]

    def __contains__(self, value: object) -> bool:
        return value in Lists(TensorOf(), len(self.labels), len(self.labels))


def one_of(*values: object) -> OneOf:
    return OneOf(values)


def each(*parts: Domain | Size) -> Each:
    """Tuples with these parts, where a size stands for itself."""
    return Each([part if isinstance(part, Domain) else one_of(part) for part in parts])


def axis(rank: int) -> Ints:
    """An axis of a tensor of this rank, counted from either end."""
    return Ints(-rank, rank - 1)


def ranked(least: int, most: int | None = None, dtype: Domain = DTYPE) -> TensorOf:
    """Tensors whose rank is in a range."""
    return TensorOf(Lists(SIZE, least, most), dtype)


def like(x: TensorType, *shape: Domain | Size) -> TensorOf:
    """Tensors of this shape, with the dtype of `x`."""
    return TensorOf(each(*shape), one_of(x.dtype))


def narrower(shape: Shape) -> Either:
    """The shapes that broadcast to this one."""
    parts = [one_of(size, 1) for size in shape]
    return Either([Each(parts[start:]) for start in range(len(shape) + 1)])


def wider(shape: Shape) -> Either:
    """The shapes that this one broadcasts to."""
    return _extended([SIZE if size == 1 else one_of(size) for size in shape])


def compatible(shape: Shape) -> Either:
    """The shapes that broadcast together with this one."""
    parts = [one_of(1) | SIZE if size == 1 else one_of(size, 1) for size in shape]
    shorter = Either([Each(parts[start:]) for start in range(len(shape) + 1)])
    return each(*shape) | each() | shorter | _extended(parts)


def _extended(parts: Sequence[Domain]) -> Either:
    spare = max(MAX_RANK - len(parts), 0)
    return Either([Each([*[SIZE] * more, *parts]) for more in range(spare + 1)])

"""What the type functions and domains of all families share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import zip_longest
from math import prod
from operator import index
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from termir.ir import (
    Call,
    Expr,
    Op,
    PrimType,
    Shape,
    ShapeType,
    Size,
    TensorType,
    Type,
    TypeCheckError,
    Var,
    dtypes,
    sizes,
)
from termir.ir import domains as dom
from termir.ir.interpretations import Shapes

T = TypeVar("T")
Array: TypeAlias = NDArray[Any]
Axes: TypeAlias = tuple[int, ...]
View: TypeAlias = dict[str, object] | None

FLOATS = dom.TensorOf(dtype=dom.FLOAT)


class Machine(Protocol):
    """What meanings ask of the evaluator's run, which they get by naming a parameter `machine`."""

    def record(self, kind: str, *values: object) -> None: ...
    def write(self, cell: object, value: object) -> None: ...
    def call(self, function: object, *args: object) -> object: ...
    def partial(self, function: object, last: tuple[object, ...]) -> object: ...


def require(condition: object, message: str) -> None:
    if not condition:
        raise TypeCheckError(message)


def require_float(x: TensorType, name: str = "the operand") -> None:
    """Like every check here, it refuses only what is known to be wrong."""
    require(x.dtype is None or dtypes.is_float(x.dtype), f"{name} must have a float dtype")


def require_integer(x: TensorType, name: str = "the indices") -> None:
    require(x.dtype is None or dtypes.is_integer(x.dtype), f"{name} must have an integer dtype")


def require_rank(x: TensorType, ndim: int, name: str = "the operand") -> None:
    require(x.ndim in (None, ndim), f"{name} must have rank {ndim}")


def common_dtype(*operands: TensorType | PrimType) -> str | None:
    """The dtype that the operands share; nothing is promoted."""
    found = dict.fromkeys(operand.dtype for operand in operands)
    known = [dtype for dtype in found if dtype is not None]
    require(len(known) <= 1, f"the dtypes {' and '.join(known)} differ")
    return None if None in found else known[0]


def unknown(ndim: int | None) -> Shape | None:
    """The shape of which only the rank is known, if that."""
    return None if ndim is None else (None,) * ndim


def rank_only(shape: Shape) -> bool:
    """Whether it has axes but no known size, as `R.Tensor(ndim=2)` has."""
    return bool(shape) and all(size is None for size in shape)


def derived_type(shape: Shape | None, dtype: str | None, *operands: TensorType) -> TensorType:
    """A result's type. Relax knows all of a shape or only its rank, so a shape stays partly
    known, as Relay's `(?, 3)` is, only if that of an operand was."""
    if shape is not None and None in shape:
        shapes = [x.shape for x in operands if x.shape is not None]
        if not any(None in given and not rank_only(given) for given in shapes):
            shape = unknown(len(shape))
    return TensorType(shape, dtype)


def same_shape(a: Shape | None, b: Shape | None, what: str) -> None:
    if a is not None and b is not None:
        require(len(a) == len(b), f"{what} differ in rank")
        require(not any(map(sizes.differ, a, b)), f"{what} differ in shape")


def ceil_divide(a: Size, b: Size) -> Size:
    return sizes.apply("floordiv", sizes.total((a, b, -1)), b)


def same_size(a: Size, b: Size, what: str = "sizes") -> Size:
    """The better known of two sizes that must be equal at run time."""
    if sizes.differ(a, b):
        raise TypeCheckError(f"the {what} {a} and {b} differ")
    return b if a is None else a


def broadcast_size(a: Size, b: Size) -> Size:
    if a == 1 or b == 1:
        return b if a == 1 else a
    if sizes.equal(a, b):
        return a
    if type(a) is int and type(b) is int:
        raise TypeCheckError(f"the sizes {a} and {b} do not broadcast")
    other = b if a is None else a if b is None else None
    return other if type(other) is int else None


def broadcast_shape(*shapes: Shape | None) -> Shape | None:
    """NumPy's broadcasting. As in Relax, an operand known only by rank makes the result so."""
    result: Shape = ()
    vague = False
    for shape in shapes:
        if shape is None:
            return None
        vague |= rank_only(shape)
        pairs = zip_longest(result[::-1], shape[::-1], fillvalue=1)
        result = tuple([broadcast_size(a, b) for a, b in pairs])[::-1]
    return unknown(len(result)) if vague else result


def broadcast_exactly(*shapes: Shape) -> Shape:
    """NumPy's broadcasting, where symbolic sizes that may differ give a symbolic size too."""

    def both(a: Size, b: Size) -> Size:
        size = broadcast_size(a, b)
        return sizes.tractable(sizes.apply("broadcast", a, b)) if size is None else size

    columns = zip_longest(*[shape[::-1] for shape in shapes], fillvalue=1)
    return tuple([reduce(both, column) for column in columns])[::-1]


def broadcast_type(dtype: str | None, *operands: TensorType) -> TensorType:
    """The type of an elementwise result."""
    first = operands[0]
    if all(x.shape == first.shape and x.shape_var is first.shape_var for x in operands):
        return first.replace(dtype=dtype)
    return derived_type(broadcast_shape(*[x.shape for x in operands]), dtype, *operands)


def positive_axis(axis: int, ndim: int) -> int:
    """An axis counted from the front."""
    if not -ndim <= index(axis) < ndim:
        raise TypeCheckError(f"axis {axis} is out of range for rank {ndim}")
    return axis % ndim


def check_axis(x: TensorType, axis: int) -> None:
    if x.ndim is not None:
        positive_axis(axis, x.ndim)


def checked_sizes(shape: ShapeType) -> Shape | None:
    """The sizes of a shape operand, as those of a tensor."""
    negative = [size for size in shape.values or () if type(size) is int and size < 0]
    require(not negative, "a size must not be negative")
    return shape.values


def as_tuple(value: int | Sequence[T]) -> Sequence[T | int]:
    """A lone integer as a tuple of one; anything else as it is."""
    return (value,) if isinstance(value, (int, np.integer)) else value


def positive_axes(axes: int | Sequence[int] | None, ndim: int) -> Axes:
    """Distinct axes counted from the front, in the order given. None means all."""
    if axes is None:
        return tuple(range(ndim))
    found = tuple([positive_axis(axis, ndim) for axis in as_tuple(axes)])
    if len(set(found)) != len(found):
        raise TypeCheckError(f"the axes {axes} repeat")
    return found


def with_size(shape: Shape, axis: int, *new: Size) -> Shape:
    """The shape with one axis replaced by any number of others."""
    axis = positive_axis(axis, len(shape))
    return (*shape[:axis], *new, *shape[axis + 1 :])


def along_axis(op: Op) -> Op:
    """Decorate an operator whose `axis` is one of its first operand's: patterns see it positive."""

    def view(x: TensorType, *_: object, axis: int | None, **__: object) -> View:
        if axis is None or axis >= 0:
            return {}
        return None if x.ndim is None else {"axis": positive_axis(axis, x.ndim)}

    op.canonical(view)
    return op


def tupled(name: str) -> Callable[[Op], Op]:
    """Decorate an operator whose attribute `name` is a tuple, so that it takes an integer too."""

    def decorate(op: Op) -> Op:
        op.normalize(lambda **given: {name: as_tuple(given[name])})
        return op

    return decorate


def shaped_by(position: int, *, only_unknown: bool = False) -> Callable[[Op], Op]:
    """Decorate an operator whose result has the shape that an operand holds. Where that operand
    is a variable, the type names it: `R.Tensor(s)`."""

    def refine(ty: Type, args: tuple[Expr, ...]) -> Type:
        known = ty.shape is not None and None not in ty.shape
        if isinstance(args[position], Var) and not (only_unknown and known):
            return ty.replace(shape_var=args[position])
        return ty

    def decorate(op: Op) -> Op:
        op.refine = refine
        return op

    return decorate


def position_in(size: Size) -> dom.Ints:
    """The domain of an index along an axis, which may count from the end."""
    return dom.Ints(-size, size - 1) if isinstance(size, int) else dom.Ints()


def bound_in(size: Size) -> dom.Ints:
    """The domain of the start or the end of a slice, which may lie outside the axis."""
    return dom.Ints(edges=(size, -size, 2**63 - 1) if isinstance(size, int) else (2**63 - 1,))


def indices_of(shape: dom.Domain, positions: dom.Domain) -> dom.TensorOf:
    return dom.TensorOf(shape, dom.INTEGER, positions)


def static(size: Size) -> int:
    """A size that was computed from those of arrays, and so is a number."""
    if not isinstance(size, int):
        raise TypeCheckError(f"expected a number for a size, found {size}")
    return size


def comparisons(call: Call, operands: Shapes, results: Shapes) -> int:
    """Those of sorting the first operand, or of searching the last for each of its elements."""
    return prod(operands[0]) * prod(operands[-1]).bit_length()

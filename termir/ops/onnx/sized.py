"""ONNX's operators that take sizes from int64 tensors, where Relax's take shapes and attributes.

Once those tensors are constant, `with_static_sizes` gives the call of Relax that means the same.
Until then, a `ShapeType` in `ty_args` may state what they hold, which the result's type says.
"""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from termir.ir import (
    Call,
    Constant,
    Expr,
    OpKind,
    Shape,
    ShapeExpr,
    ShapeType,
    Size,
    TensorType,
    Type,
    const,
    operator,
    sizes,
)
from termir.ir import domains as dom

from .. import create, index, manipulate
from ..broadcast import broadcast_to
from ..common import (
    Array,
    Axes,
    bound_in,
    broadcast_size,
    common_dtype,
    positive_axes,
    require,
    unknown,
)
from ..gradients import gathered
from ..operands import shape_in
from .operands import Known, reading_constants

_MAX_RANK = 64
_Annotation: TypeAlias = tuple[ShapeType, ...]


def _length(vector: Type) -> int | None:
    require(isinstance(vector, TensorType), "sizes must be given as a tensor")
    is_vector = vector.ndim in (None, 1) and vector.dtype in (None, "int64")
    require(is_vector, "sizes must be given as a vector of int64")
    length = vector.shape[0] if vector.shape else None
    require(not sizes.at_most(_MAX_RANK + 1, length), f"a tensor has at most {_MAX_RANK} axes")
    return length if isinstance(length, int) else None


def _requested(target: Known, ty_args: _Annotation) -> Shape | None:
    """The sizes in a vector, as far as it or the call's type argument tells."""
    length = _length(target.ty)
    if target.constant is not None:
        return tuple(target.constant.data.tolist())
    stated = ty_args[0].values if ty_args else None
    require(stated is None or length in (None, len(stated)), f"expected {length} sizes")
    return unknown(length) if stated is None else stated


def _agreed(found: list[int], ty_args: _Annotation) -> list[int]:
    stated = ty_args[0].values if ty_args else None
    if stated is not None and any(k not in (None, n) for k, n in zip(stated, found, strict=True)):
        raise ValueError(f"expected the sizes {stated}, found {found}")
    return found


@operator("onnx.shape", generated=False)
def shape(x: TensorType, *, start: int = 0, end: int | None = None) -> Type:
    """The sizes of the axes from `start` to `end`, as a vector."""
    return TensorType((None if x.shape is None else len(x.shape[start:end]),), "int64")


shape.meaning(lambda x, *, start, end: np.array(x.shape[start:end], np.int64))


def _reshaped(old: Shape | None, target: Sequence[Size], allowzero: bool) -> Shape:
    require(not any(isinstance(size, int) and size < -1 for size in target), "a size is negative")
    require(target.count(-1) <= 1, "only one size may be -1")
    new = list(target)
    for axis, size in enumerate(target):
        copies = not allowzero and (old is None or axis < len(old))
        copied = old[axis] if copies and old else None
        if size == 0 and not allowzero:
            require(copies, f"there is no size to copy at axis {axis}")
            new[axis] = copied
        elif not isinstance(size, int) and not sizes.at_most(int(copies and size != copied), size):
            new[axis] = None  # it may turn out to be 0 or -1
    if -1 in new:
        rest = sizes.product(size for size in new if size != -1)
        whole = None if old is None else sizes.product(old)
        new[new.index(-1)] = None if rest == 0 else sizes.apply("floordiv", whole, rest)
    return tuple(new)


@reading_constants("onnx.reshape", kind=OpKind.INJECTIVE)
def reshape(
    x: TensorType, target: Known, *, allowzero: bool = False, ty_args: _Annotation = ()
) -> Type:
    """The same elements in another shape, in which -1 stands for what is left over and, unless
    `allowzero`, 0 for the size that `x` has there."""
    numbers = _requested(target, ty_args)
    return TensorType(None if numbers is None else _reshaped(x.shape, numbers, allowzero), x.dtype)


@reshape.meaning
def _(x: Array, target: Array, *, allowzero: bool, ty_args: _Annotation) -> Array:
    new = _reshaped(x.shape, _agreed(target.tolist(), ty_args), allowzero)
    return x.reshape(np.array(new, np.int64))


def _expanded(old: Shape, target: Shape) -> Shape:
    require(not any(isinstance(size, int) and size < 0 for size in target), "a size is negative")
    old, target = ((1,) * (max(len(old), len(target)) - len(s)) + s for s in (old, target))
    return tuple(
        [b if isinstance(b, int) and not isinstance(a, int) and b != 1 else broadcast_size(a, b)
         for a, b in zip(old, target)]
    )  # fmt: skip


@reading_constants("onnx.expand", kind=OpKind.BROADCAST)
def expand(x: TensorType, target: Known, *, ty_args: _Annotation = ()) -> Type:
    """`x` broadcast against a tensor of shape `target`."""
    numbers = _requested(target, ty_args)
    new = None if x.shape is None or numbers is None else _expanded(x.shape, numbers)
    return TensorType(new, x.dtype)


@expand.meaning
def _(x: Array, target: Array, *, ty_args: _Annotation) -> Array:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, _agreed(target.tolist(), ty_args)))


@reading_constants("onnx.full")
def full(target: Known, value: TensorType, *, ty_args: _Annotation = ()) -> Type:
    """A tensor of shape `target`, filled with a scalar."""
    require(value.ndim in (None, 0), "the value must be a scalar")
    numbers = _requested(target, ty_args)
    return TensorType(None if numbers is None else _expanded((), numbers), value.dtype)


full.meaning(lambda target, value, *, ty_args: np.full(_agreed(target.tolist(), ty_args), value))


@operator("onnx.slice", kind=OpKind.INJECTIVE, generated=False)
def slice(x: TensorType, starts: TensorType, ends: TensorType, *, axes: Axes, steps: Axes) -> Type:
    """Python's slices, with positive steps, along some axes."""
    require({_length(starts), _length(ends), len(steps)} <= {None, len(axes)}, "the lengths differ")
    require(all(step > 0 for step in steps), "the steps must be positive")
    if x.shape is None:
        return TensorType(None, x.dtype)
    cut = positive_axes(axes, len(x.shape))
    return TensorType(tuple(None if i in cut else size for i, size in enumerate(x.shape)), x.dtype)


@slice.meaning
def _(x: Array, starts: Array, ends: Array, *, axes: Axes, steps: Axes) -> Array:
    parts = [builtins.slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts.tolist(), ends.tolist(), steps, strict=True):
        parts[axis] = builtins.slice(*bounds)
    return x[tuple(parts)]


def _count(start: int, limit: int, step: int) -> int:
    require(step != 0, "the step is zero")
    return max(0, -((start - limit) // step))


@reading_constants("onnx.range")
def range(start: Known, limit: Known, step: Known, *, ty_args: _Annotation = ()) -> Type:
    """The integers from `start` up to but without `limit`. `ty_args` may state how many."""
    bounds = (start, limit, step)
    require(all(isinstance(b.ty, TensorType) for b in bounds), "the bounds must be tensors")
    require(all(math.prod(b.ty.static_shape or ()) == 1 for b in bounds), "expected scalars")
    dtype = common_dtype(*[TensorType(dtype=bound.ty.dtype) for bound in bounds])
    require(dtype in (None, "int16", "int32", "int64"), "the bounds must be signed integers")
    numbers = [bound.constant.data.item() for bound in bounds if bound.constant is not None]
    if len(numbers) == 3:
        return TensorType((_count(*numbers),), dtype)
    return TensorType(_requested(Known(TensorType((1,)), None), ty_args), dtype)


@range.meaning
def _(start: Array, limit: Array, step: Array, *, ty_args: _Annotation) -> Array:
    (count,) = _agreed([_count(start.item(), limit.item(), step.item())], ty_args)
    numbers: Array = start.item() + step.item() * np.arange(count)
    return numbers.astype(start.dtype)


reshape.gradient, expand.gradient = manipulate.reshape.gradient, broadcast_to.gradient
full.gradient, slice.gradient = create.full.gradient, partial(gathered, slice)


def _holding(*vectors: Sequence[object]) -> dom.Domain:
    """Operands that are constant vectors, with such elements."""
    known = [v for v in vectors if all(isinstance(size, int) for size in v)]
    return dom.Like([const(vector, "int64") for vector in known])


def _ends(x: TensorType, axes: Axes) -> dom.Domain:
    ends = dom.Each([bound_in(shape_in(x)[axis]) for axis in axes])
    return dom.TensorOf(dom.each(len(axes)), dom.one_of("int64"), ends)


reshape.def_domains(target=lambda x: _holding(*dom.Reshapes(x.shape).cases(), (0, -1), (-1,)))
expand.def_domains(target=lambda x: _holding(x.shape, (2, *x.shape), (1,), (2, 1), (3,), ()))
full.def_domains(target=lambda: _holding((2,), (2, 3), (), (0, 1)), value=dom.ranked(0, 0))
slice.def_domains(starts=_ends, ends=_ends, steps=lambda axes: dom.Each([dom.POSITIVE] * len(axes)))


def with_static_sizes(call: Call) -> Expr | None:
    """Relax's spelling of a reshape, expansion, fill or slice whose sizes are constant, if any."""
    op, new = call.op, call.ty.shape
    match call.args:
        case x, Constant(data=starts), Constant(data=ends) if op is slice:
            axes, steps = call.attrs["axes"], call.attrs["steps"]
            sliced: Expr = index.strided_slice(x, axes, starts.tolist(), ends.tolist(), steps)
            return sliced
        case _ if new is None or None in new:
            return None
        case Constant(), value if op is full:
            return create.full(ShapeExpr(new), value)
        case x, Constant() if op is expand:
            return broadcast_to(x, ShapeExpr(new))
        case x, Constant() if op is reshape and constant_target(x.ty.shape, new) is not None:
            return manipulate.reshape(x, ShapeExpr(new))
    return None


def constant_target(old: Sequence[object] | None, new: Sequence[object]) -> list[int] | None:
    """The numbers with which `onnx.reshape` turns one shape into another, if there are any.

    A size is a number, or anything that is equal only where the sizes are. -1 is written only
    beside positive numbers, since beside an empty axis it would be ambiguous.
    """
    numbers = []
    for axis, size in enumerate(new):
        copied = old is not None and axis < len(old) and size is not None and size == old[axis]
        numbers.append(size if isinstance(size, int) and size else 0 if copied else -1)
    return numbers if -1 not in numbers or (numbers.count(-1) == 1 and 0 not in numbers) else None

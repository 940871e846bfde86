"""ONNX's operators that take sizes from int64 tensors, where Relax's take shapes and attributes.

A tensor type in `ty_args` states the result's shape, for an analysis that has followed those
tensors.
"""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from termir.ir import (
    Op,
    OpKind,
    Shape,
    Size,
    Static,
    TensorType,
    Type,
    conflicts,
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
    broadcast_exactly,
    ceil_divide,
    common_dtype,
    positive_axes,
    require,
    static,
)
from ..gradients import gathered
from ..operands import shape_in
from .facts import Facts
from .operands import Known, reading_constants

_MAX_RANK = 64
Statement: TypeAlias = tuple[Type, ...]


def requested(vector: Known) -> Shape | None:
    """The sizes in a vector, as far as they are known; None if not even their number is."""
    ty = vector.ty
    require(isinstance(ty, TensorType), "sizes must be given as a tensor")
    require(ty.ndim in (None, 1) and ty.dtype in (None, "int64"), "expected a vector of int64")
    length = ty.shape[0] if ty.shape else None
    require(not sizes.at_most(_MAX_RANK + 1, length), f"a tensor has at most {_MAX_RANK} axes")
    return vector.elements if isinstance(length, int) else None


def stated(shape: Shape | None, dtype: str | None, ty_args: Statement) -> TensorType:
    """The result's type, with the sizes that the call states where they are not numbers."""
    told = ty_args[0].shape if ty_args and isinstance(ty_args[0], TensorType) else None
    if shape is not None and told is not None:
        require(len(shape) == len(told), f"the result has rank {len(shape)}")
        told = tuple([a if isinstance(a, int) or b is None else b for a, b in zip(shape, told)])
    return TensorType(shape if told is None else told, dtype)


def as_stated(op: Op) -> Callable[[Callable[..., Array]], None]:
    """Decorate a meaning, whose result is then checked against what the call states."""

    def register(compute: Callable[..., Array]) -> None:
        @op.meaning
        def _(*operands: Array, ty_args: Statement = (), **attrs: object) -> Array:
            result = compute(*operands, **attrs)
            told = stated(None, None, ty_args)
            if conflicts(TensorType(result.shape), told):
                raise ValueError(f"expected the shape {told.shape}, found {result.shape}")
            return result

    return register


@operator("onnx.shape", generated=False)
def shape(x: TensorType, *, start: int = 0, end: int | None = None) -> Type:
    """The sizes of the axes from `start` to `end`, as a vector."""
    return TensorType((None if x.shape is None else len(x.shape[start:end]),), "int64")


shape.meaning(lambda x, *, start, end: np.array(x.shape[start:end], np.int64))


@operator("onnx.sizes", generated=False)
def sizes_tensor(values: Static, *, shape: Axes) -> Type:
    """A tensor of int64 that holds these numbers and symbolic sizes, in row-major order."""
    require(type(values) is tuple and None not in values, "expected a tuple of sizes")
    require(len(values) == math.prod(shape), f"expected {math.prod(shape)} sizes")
    return TensorType(shape, "int64")


sizes_tensor.meaning(lambda values, *, shape: np.array(values, np.int64).reshape(shape))


@reading_constants("onnx.reshape", kind=OpKind.INJECTIVE, precision="follows")
def reshape(
    x: TensorType, target: Known, *, allowzero: bool = False, ty_args: Statement = ()
) -> Type:
    """The same elements in another shape, in which -1 stands for what is left over and, unless
    `allowzero`, 0 for the size that `x` has there."""
    numbers = requested(target)
    return stated(numbers and Facts().reshaped(x.shape, numbers, allowzero), x.dtype, ty_args)


@as_stated(reshape)
def _(x: Array, target: Array, *, allowzero: bool) -> Array:
    return x.reshape(np.array(Facts().reshaped(x.shape, (*target.tolist(),), allowzero), np.int64))


def _naturals(vector: Known) -> Shape | None:
    numbers = requested(vector)
    require(not any(isinstance(n, int) and n < 0 for n in numbers or ()), "a size is negative")
    return numbers


@reading_constants("onnx.expand", kind=OpKind.BROADCAST, precision="follows")
def expand(x: TensorType, target: Known, *, ty_args: Statement = ()) -> Type:
    """`x` broadcast against a tensor of shape `target`."""
    numbers = _naturals(target)
    new = None if x.shape is None or numbers is None else broadcast_exactly(x.shape, numbers)
    return stated(new, x.dtype, ty_args)


@as_stated(expand)
def _(x: Array, target: Array) -> Array:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, target.tolist()))


@reading_constants("onnx.full")
def full(target: Known, value: TensorType, *, ty_args: Statement = ()) -> Type:
    """A tensor of shape `target`, filled with a scalar."""
    require(value.ndim in (None, 0), "the value must be a scalar")
    return stated(_naturals(target), value.dtype, ty_args)


as_stated(full)(lambda target, value: np.full(target.tolist(), value))


@reading_constants("onnx.tile", kind=OpKind.INJECTIVE, precision="follows")
def tile(x: TensorType, repeats: Known, *, ty_args: Statement = ()) -> Type:
    """The whole of `x` repeated along each axis."""
    counts = _naturals(repeats)
    if counts is None:
        return stated(x.shape and (None,) * len(x.shape), x.dtype, ty_args)
    require(x.ndim in (None, len(counts)), "expected one count for each axis")
    pairs = zip(x.shape or (None,) * len(counts), counts)
    return stated(tuple(map(sizes.product, pairs)), x.dtype, ty_args)


@as_stated(tile)
def _(x: Array, repeats: Array) -> Array:
    require(repeats.shape == (x.ndim,), "expected one count for each axis")
    return np.tile(x, repeats.tolist())


@reading_constants("onnx.slice", kind=OpKind.INJECTIVE, precision="follows")
def slice(
    x: TensorType, starts: Known, ends: Known, *, axes: Axes, steps: Axes, ty_args: Statement = ()
) -> Type:
    """Python's slices, with positive steps, along some axes."""
    first, last = (requested(bound) or (None,) * len(axes) for bound in (starts, ends))
    require(len(first) == len(last) == len(steps) == len(axes), "the lengths differ")
    require(all(step > 0 for step in steps), "the steps must be positive")
    new = list(x.shape or ())
    for axis, a, b, step in zip(positive_axes(axes, len(new)) if new else (), first, last, steps):
        new[axis] = index.slice_length(new[axis], a, b, step)
    return stated(x.shape and tuple(new), x.dtype, ty_args)


@as_stated(slice)
def _(x: Array, starts: Array, ends: Array, *, axes: Axes, steps: Axes) -> Array:
    parts = [builtins.slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts.tolist(), ends.tolist(), steps, strict=True):
        parts[axis] = builtins.slice(*bounds)
    return x[tuple(parts)]


PadMode = Literal["constant", "reflect", "edge", "wrap"]
PAD_MODES: dict[PadMode, Literal["constant", "reflect", "replicate", "circular"]] = {
    "constant": "constant",
    "reflect": "reflect",
    "edge": "replicate",
    "wrap": "circular",
}
"""Relax's name for each."""


@reading_constants("onnx.pad", kind=OpKind.INJECTIVE)
def pad(
    x: TensorType,
    pads: Known,
    value: Known | None = None,
    *,
    mode: PadMode = "constant",
    ty_args: Statement = (),
) -> Type:
    """`pads` has the amount before each axis, then that after each. Negative ones crop first."""
    amounts = requested(pads)
    if amounts is None:
        return stated(x.shape and (None,) * len(x.shape), x.dtype, ty_args)
    half = len(amounts) // 2
    columns = zip(x.shape or (None,) * half, amounts[:half], amounts[half:], strict=True)
    return stated(tuple(map(sizes.total, columns)), x.dtype, ty_args)


@as_stated(pad)
def _(x: Array, pads: Array, value: Array | int = 0, *, mode: PadMode) -> Array:
    pairs = pads.reshape(2, x.ndim).T
    kept = [builtins.slice(-min(a, 0), n + min(b, 0)) for n, (a, b) in zip(x.shape, pairs.tolist())]
    if mode == "constant" and x.ndim:
        return np.pad(x[tuple(kept)], pairs.clip(0), constant_values=np.ravel(value))
    return np.pad(x[tuple(kept)], pairs.clip(0), mode) if x.ndim else x


def _count(start: Size, limit: Size, step: Size) -> Size:
    require(step != 0, "the step is zero")
    if not isinstance(step, int):
        return None
    span = sizes.apply("sub", *((limit, start) if step > 0 else (start, limit)))
    return ceil_divide(sizes.clamped(span), abs(step))


@reading_constants("onnx.range")
def range(start: Known, limit: Known, step: Known, *, ty_args: Statement = ()) -> Type:
    """The integers from `start` up to but without `limit`."""
    bounds = (start, limit, step)
    require(all(isinstance(b.ty, TensorType) for b in bounds), "the bounds must be tensors")
    require(all(math.prod(b.ty.static_shape or ()) == 1 for b in bounds), "expected scalars")
    dtype = common_dtype(*[TensorType(dtype=bound.ty.dtype) for bound in bounds])
    require(dtype in (None, "int16", "int32", "int64"), "the bounds must be signed integers")
    return stated((_count(*[bound.elements[0] for bound in bounds]),), dtype, ty_args)


@as_stated(range)
def _(start: Array, limit: Array, step: Array) -> Array:
    count = static(_count(start.item(), limit.item(), step.item()))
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
pad.def_domains(
    pads=lambda x: _holding((1, 0) * x.ndim, (0, 2) * x.ndim), value=lambda x: dom.like(x)
)
tile.def_domains(repeats=lambda x: _holding((2,) * x.ndim, (1,) * x.ndim, (0, 3)[: x.ndim]))
slice.def_domains(starts=_ends, ends=_ends, steps=lambda axes: dom.Each([dom.POSITIVE] * len(axes)))


def scaled(size: Size, scale: float) -> Size:
    """10 times 0.7 is 7 in the float32 of runtimes, and 6.99... in the float64 of `onnx`."""
    require(0 < scale < np.inf, "a scale must be positive")
    if isinstance(size, int):
        return int(np.float32(size) * np.float32(scale))
    above, below = scale.as_integer_ratio()
    is_exact = below == 1 or max(above, below) <= 16
    return sizes.apply("floordiv", sizes.apply("mul", size, above), below) if is_exact else None

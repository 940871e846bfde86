"""Operators that make a tensor from a shape and a few numbers, or mask one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from termir.ir import (
    Expr,
    Op,
    OpKind,
    PrimType,
    ShapeType,
    Static,
    TensorType,
    Type,
    as_expr,
    const,
    dtypes,
    operator,
    sizes,
)
from termir.ir.domains import (
    BOOL,
    FLOAT,
    INTEGER,
    POSITIVE,
    SIZE,
    Ints,
    Reals,
    TensorOf,
    like,
    ranked,
)
from termir.ir.domains import axis as any_axis

from .binary import where
from .common import (
    Array,
    cast,
    ceil_divide,
    checked_sizes,
    common_dtype,
    derived_type,
    positive_axis,
    require,
    require_integer,
    require_rank,
    shaped_by,
)


def _filled(shape: tuple[int, ...], value: Any, dtype: str | None) -> Array:
    return np.full(shape, cast(value, dtype))


@shaped_by(0)
@operator("full", kind=OpKind.ELEMENTWISE)
def full(shape: ShapeType, fill_value: TensorType, *, dtype: str | None = None) -> Type:
    """A scalar at every position. The dtype defaults to the scalar's."""
    require(fill_value.ndim == 0, "the fill value must be a scalar")
    return TensorType(checked_sizes(shape), dtype or fill_value.dtype)


@operator("full_like", kind=OpKind.ELEMENTWISE)
def full_like(x: TensorType, fill_value: TensorType, *, dtype: str | None = None) -> Type:
    """A scalar at every position of `x`. The dtype defaults to that of `x`."""
    require(fill_value.ndim == 0, "the fill value must be a scalar")
    return x.replace(dtype=dtype or x.dtype)


@full.normalize
@full_like.normalize
def _(fill_value: Any, dtype: str | None, **_: Any) -> dict[str, Any]:
    return (
        {"fill_value": const(fill_value, dtype)}
        if dtype and isinstance(fill_value, (int, float))
        else {}
    )


full.meaning(lambda shape, value, *, dtype: _filled(shape, value, dtype))
full_like.meaning(lambda x, value, *, dtype: _filled(x.shape, value, dtype or x.dtype.name))
full.def_domains(fill_value=ranked(0, 0))
full_like.def_domains(fill_value=lambda x: like(x) | ranked(0, 0))


def _uniform(name: str, value: int) -> Op:
    def infer(shape: ShapeType, *, dtype: str) -> Type:
        require(dtype is not None, "the dtype must be given")
        return TensorType(checked_sizes(shape), dtype)

    op = shaped_by(0)(operator(name, kind=OpKind.ELEMENTWISE)(infer))
    op.meaning(lambda shape, *, dtype: _filled(shape, value, dtype))
    return op


def _uniform_like(name: str, value: int) -> Op:
    def infer(x: TensorType, *, dtype: str | None = None) -> Type:
        return x.replace(dtype=dtype or x.dtype)

    op = operator(name, kind=OpKind.ELEMENTWISE)(infer)
    op.meaning(lambda x, *, dtype: _filled(x.shape, value, dtype or x.dtype.name))
    op.canonical(lambda x, *, dtype: {"dtype": dtype or x.dtype})
    return op


zeros = _uniform("zeros", 0)
ones = _uniform("ones", 1)
zeros_like = _uniform_like("zeros_like", 0)
ones_like = _uniform_like("ones_like", 1)


def masked_fill(x: Any, mask: Any, value: Any) -> Any:
    """`value` where the mask holds and `x` elsewhere, spelt with `where` and `full_like`."""
    dtype = getattr(value.ty, "dtype", None) if isinstance(value, Expr) else None
    return where(mask, full_like(x, value, dtype), x)


def _require_numbers(*types: Type) -> None:
    require(all(type(ty) is PrimType for ty in types), "expected a number of primitive type")


@operator("eye", kind=OpKind.INJECTIVE)
def eye(n: Static, m: Static = None, k: Static = 0, *, dtype: str = "float32") -> Type:
    """The `n` by `m` matrix with ones on diagonal `k`; `m` defaults to `n`."""
    require(None not in (n, m, k), "n, m and k must be integers")
    return TensorType(checked_sizes(ShapeType((n, m))), dtype)


eye.normalize(lambda n, m, **_: {"m": n if m is None else m})
eye.meaning(lambda n, m, k, *, dtype: cast(np.eye(n, m, k, bool), dtype))
eye.def_domains(n=SIZE, m=SIZE)


@operator("eye_like", kind=OpKind.INJECTIVE)
def eye_like(x: TensorType, k: Static = 0, *, dtype: str | None = None) -> Type:
    """`eye` in the shape of a matrix."""
    require_rank(x, 2)
    require(k is not None, "k must be an integer")
    return x.replace(dtype=dtype or x.dtype)


eye_like.def_domains(x=ranked(2, 2))
eye_like.meaning(
    lambda x, k, *, dtype: cast(np.eye(x.shape[0], x.shape[1], k, bool), dtype or x.dtype.name)
)


def _steps(start: Any, end: Any, step: Any) -> Any:
    bounds = start, end, step
    require(step != 0, "the step must not be zero")
    if any(isinstance(bound, float) for bound in bounds):
        known = all(isinstance(bound, (int, float)) for bound in bounds)
        return max(math.ceil((end - start) / step), 0) if known else None
    if type(step) is int and step < 0:
        start, end, step = end, start, -step
    count = ceil_divide(sizes.apply("sub", end, start), step)
    return max(count, 0) if type(count) is int else count


@operator("arange", kind=OpKind.INJECTIVE)
def arange(
    start: Static, end: Static = None, step: Static = 1, *, dtype: str | None = None
) -> Type:
    """`start + i * step`, short of `end`. The dtype defaults to int64, or float32 for floats."""
    return TensorType((_steps(start, end, step),), dtype)


@arange.normalize
def _(start: Any, end: Any, step: Any, dtype: str | None) -> dict[str, Any]:
    bounds = [as_expr(b) for b in ((0, start, step) if end is None else (start, end, step))]
    _require_numbers(*[bound.ty for bound in bounds])
    whole = all(dtypes.is_integer(getattr(bound.ty, "dtype", None)) for bound in bounds)
    return dict(
        zip(("start", "end", "step"), bounds), dtype=dtype or ("int64" if whole else "float32")
    )


arange.def_domains(start=Ints() | Reals(), end=Ints() | SIZE | Reals(), step=Ints() | Reals())


@arange.meaning
def _(start: Any, end: Any, step: Any, *, dtype: str) -> Array:
    return cast(start + np.arange(_steps(start, end, step)) * step, dtype)


@operator("hamming_window", kind=OpKind.INJECTIVE)
def hamming_window(
    window_size: Static, periodic: Type, alpha: Type, beta: Type, *, dtype: str
) -> Type:
    """`alpha - beta * cos(2 pi i / (n - 1))`; a periodic window is cut from one a step longer."""
    _require_numbers(periodic, alpha, beta)
    require(dtypes.is_float(dtype), "the dtype must be a float")
    require(not sizes.at_most(window_size, 0), "the window must not be empty")
    return TensorType((window_size,), dtype)


hamming_window.def_domains(
    window_size=POSITIVE, periodic=BOOL, alpha=Reals((0.54,)), beta=Reals((0.46,)), dtype=FLOAT
)


@hamming_window.meaning
def _(size: int, periodic: bool, alpha: float, beta: float, *, dtype: str) -> Array:
    if size == 1:
        return _filled((1,), 1, dtype)
    return cast(alpha - beta * np.cos(2 * np.pi * np.arange(size) / (size - 1 + periodic)), dtype)


def _triangle(name: str, kernel: Callable[[Array, int], Array]) -> Op:
    def infer(x: TensorType, k: Static = 0) -> Type:
        require(x.ndim is None or x.ndim >= 2, "the operand must have rank 2 or more")
        require(isinstance(k, (int, sizes.SizeExpr)), "k must be an integer")
        return x

    op = operator(name, kind=OpKind.INJECTIVE)(infer)
    op.meaning(lambda x, k: kernel(x, k))
    op.def_domains(x=ranked(2))
    return op


tril = _triangle("tril", np.tril)
triu = _triangle("triu", np.triu)


@operator("one_hot", kind=OpKind.INJECTIVE)
def one_hot(
    indices: TensorType, on_value: PrimType, off_value: PrimType, *, depth: int, axis: int = -1
) -> Type:
    """Along a new axis of size `depth`, `on_value` at each index and `off_value` elsewhere."""
    require_integer(indices)
    _require_numbers(on_value, off_value)
    require(depth > 0, "the depth must be positive")
    dtype = common_dtype(on_value, off_value)
    if indices.shape is None:
        return TensorType(None, dtype)
    shape = list(indices.shape)
    shape.insert(positive_axis(axis, len(shape) + 1), depth)
    return derived_type(tuple(shape), dtype, indices)


one_hot.def_domains(
    indices=TensorOf(dtype=INTEGER),
    on_value=Reals() | Ints(),
    off_value=lambda on_value: Reals() if dtypes.is_float(on_value.dtype) else Ints(),
    depth=POSITIVE,
    axis=lambda indices: any_axis(indices.ndim + 1),
)


@one_hot.meaning
def _(indices: Array, on: Any, off: Any, *, depth: int, axis: int, ty: TensorType) -> Array:
    hot = np.moveaxis(indices[..., None] == np.arange(depth), -1, axis)
    return np.where(hot, cast(on, ty.dtype), cast(off, ty.dtype))

"""Operators that make a tensor from a shape and a few numbers, or mask one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from termir.ir import (
    Expr,
    Op,
    OpKind,
    PrimType,
    ShapeType,
    Size,
    Static,
    TensorType,
    Type,
    as_expr,
    const,
    dtypes,
    operator,
    sizes,
)
from termir.ir import domains as dom
from termir.ir.interpretations import Shares
from termir.ir.signature import Argument

from .arrays import cast
from .binary import where
from .broadcast import pointwise, sum, summed_to
from .common import (
    Array,
    ceil_divide,
    checked_sizes,
    common_dtype,
    derived_type,
    positive_axis,
    require,
    require_integer,
    require_rank,
    shaped_by,
    static,
)
from .manipulate import self_adjoint
from .operands import flat, known_shape, shape_in
from .unary import as_dtype


def _filled(shape: tuple[int, ...], value: ArrayLike, dtype: str | None) -> Array:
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
def _(
    fill_value: Argument, dtype: str | None, x: Argument = None, **_: Argument
) -> dict[str, Expr]:
    """A number keeps all its digits until the dtype is known."""
    if not isinstance(fill_value, (int, float)):
        return {}
    if dtype is None and isinstance(x, Expr) and x.ty.dtype is None:
        dtype = "float64" if isinstance(fill_value, float) else "int64"
    return {"fill_value": const(fill_value, dtype)} if dtype else {}


full.meaning(lambda shape, value, *, dtype: _filled(shape, value, dtype))
full_like.meaning(lambda x, value, *, dtype: _filled(x.shape, value, dtype or x.dtype.name))
full.def_domains(fill_value=dom.ranked(0, 0))
full_like.def_domains(fill_value=lambda x: dom.like(x) | dom.ranked(0, 0))


@full.def_gradient
@full_like.def_gradient
def _(g: Expr, y: Expr, shape: Expr, value: Expr, **attrs: Argument) -> Shares:
    return None, lambda: as_dtype(summed_to(g, value), value.ty.dtype)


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
    op.def_gradient(flat)
    return pointwise(op)


zeros = _uniform("zeros", 0)
ones = _uniform("ones", 1)
zeros_like = _uniform_like("zeros_like", 0)
ones_like = _uniform_like("ones_like", 1)


def masked_fill(x: Argument, mask: Argument, value: Argument) -> Expr:
    """`value` where the mask holds and `x` elsewhere, spelt with `where` and `full_like`."""
    dtype = value.ty.dtype if isinstance(value, Expr) else None
    return where(mask, full_like(x, value, dtype), x)


def zeros_for(x: Expr) -> Expr:
    """Zeros of a tensor's type, which need the tensor itself only if the type says too little."""
    shape, dtype = known_shape(x), x.ty.dtype
    is_plain = shape is not None and dtype and x.ty is TensorType(shape, dtype)
    return zeros(shape, dtype=dtype) if is_plain else zeros_like(x)


def element_count(x: Expr, axes: Sequence[int], dtype: str | None) -> Expr:
    """The product of some sizes, as a tensor that broadcasts with `x`."""
    size = sizes.product(shape_in(x.ty)[axis] for axis in axes)
    if isinstance(size, int):
        return const(size, dtype)
    if size is None:
        return as_dtype(sum(ones_like(x, dtype="int64"), axis=axes, keepdims=True), dtype)
    return as_dtype(sum(ones((size,), dtype="int64")), dtype)


def per_element(grad: Expr, x: Expr, axes: Sequence[int]) -> Expr:
    """The gradient divided by `element_count`, which may be more than half precision can hold."""
    dtype = "float64" if grad.ty.dtype == "float64" else "float32"
    return as_dtype(as_dtype(grad, dtype) / element_count(x, axes, dtype), grad.ty.dtype)


def _require_numbers(*types: Type) -> None:
    require(all(type(ty) is PrimType for ty in types), "expected a number of primitive type")


@operator("eye", kind=OpKind.INJECTIVE)
def eye(n: Static, m: Static = None, k: Static = 0, *, dtype: str = "float32") -> Type:
    """The `n` by `m` matrix with ones on diagonal `k`; `m` defaults to `n`."""
    require(None not in (n, m, k), "n, m and k must be integers")
    require(dtype is not None, "the dtype must be given")
    return TensorType(checked_sizes(ShapeType((n, m))), dtype)


eye.normalize(lambda n, m, **_: {"m": n if m is None else m})
eye.meaning(lambda n, m, k, *, dtype: cast(np.eye(n, m, k, bool), dtype))
eye.def_domains(n=dom.SIZE, m=dom.SIZE)


@operator("eye_like", kind=OpKind.INJECTIVE)
def eye_like(x: TensorType, k: Static = 0, *, dtype: str | None = None) -> Type:
    """`eye` in the shape of a matrix."""
    require_rank(x, 2)
    require(k is not None, "k must be an integer")
    return x.replace(dtype=dtype or x.dtype)


eye_like.def_domains(x=dom.ranked(2, 2))
eye_like.def_gradient(flat)
eye_like.meaning(
    lambda x, k, *, dtype: cast(np.eye(x.shape[0], x.shape[1], k, bool), dtype or x.dtype.name)
)


def _steps(start: Static, end: Static, step: Static) -> Size:
    bounds = start, end, step
    require(step != 0, "the step must not be zero")
    if any(isinstance(bound, float) for bound in bounds):
        known = all(isinstance(bound, (int, float)) for bound in bounds)
        return max(math.ceil((end - start) / step), 0) if known else None
    if type(step) is int and step < 0:
        start, end, step = end, start, -step
    count = ceil_divide(sizes.apply("sub", end, start), step)
    return count if sizes.at_most(0, count) else sizes.apply("max", count, 0)


@operator("arange", kind=OpKind.INJECTIVE)
def arange(
    start: Static, end: Static = None, step: Static = 1, *, dtype: str | None = None
) -> Type:
    """`start + i * step`, short of `end`. The dtype defaults to int64, or float32 for floats."""
    return TensorType((_steps(start, end, step),), dtype)


@arange.normalize
def _(start: Argument, end: Argument, step: Argument, dtype: str | None) -> dict[str, Argument]:
    bounds = [as_expr(b) for b in ((0, start, step) if end is None else (start, end, step))]
    _require_numbers(*[bound.ty for bound in bounds])
    whole = all(dtypes.is_integer(bound.ty.dtype) for bound in bounds)
    return dict(
        zip(("start", "end", "step"), bounds), dtype=dtype or ("int64" if whole else "float32")
    )


arange.def_domains(
    start=dom.Ints() | dom.Reals(),
    end=dom.Ints() | dom.SIZE | dom.Reals(),
    step=dom.Ints() | dom.Reals(),
)


@arange.meaning
def _(start: float, end: float, step: float, *, dtype: str) -> Array:
    return cast(start + np.arange(static(_steps(start, end, step))) * step, dtype)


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
    window_size=dom.POSITIVE,
    periodic=dom.BOOL,
    alpha=dom.Reals((0.54,)),
    beta=dom.Reals((0.46,)),
    dtype=dom.FLOAT,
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
    op.meaning(lambda x, k: kernel(x, min(max(k, -x.shape[-2]), x.shape[-1])))
    op.def_domains(x=dom.ranked(2))
    return self_adjoint(op)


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
    indices=dom.TensorOf(dtype=dom.INTEGER),
    on_value=dom.Reals() | dom.Ints(),
    off_value=lambda on_value: dom.Reals() if dtypes.is_float(on_value.dtype) else dom.Ints(),
    depth=dom.POSITIVE,
    axis=lambda indices: dom.axis(indices.ndim + 1),
)


@one_hot.meaning
def _(indices: Array, on: float, off: float, *, depth: int, axis: int, ty: TensorType) -> Array:
    hot = np.moveaxis(indices[..., None] == np.arange(depth), -1, axis)
    return np.where(hot, cast(on, ty.dtype), cast(off, ty.dtype))

"""Reductions, sorting and searching, and Fourier transforms."""

from __future__ import annotations

from functools import partial

import numpy as np

from termir import ir, ops
from termir.ir import Expr
from termir.ops import relay

from .table import (
    Ints,
    as_ints,
    cast,
    expands,
    literal,
    rank,
    relax,
    shape_of,
    tensor,
    types,
)
from .tensors import reshape


def _reduced_axes(x: Expr, axis: int | Ints | None, exclude: bool) -> Ints | None:
    """An empty list means every axis, as None does."""
    if axis is None or axis == ():
        return None
    listed = as_ints(axis)
    if not exclude:
        return listed
    return tuple(n for n in range(rank(x)) if n not in listed and n - rank(x) not in listed)


@expands("sum", "mean", "prod", "max", "min")
def _reduce(
    name: str, x: Expr, *, axis: Ints | None = None, keepdims: bool = False, exclude: bool = False
) -> Expr:
    return relax(name, x, axis=_reduced_axes(x, axis, exclude), keepdims=bool(keepdims))


@expands("all", "any")
def _quantify(
    name: str, x: Expr, *, axis: Ints | None = None, keepdims: bool = False, exclude: bool = False
) -> Expr:
    """By a count of the elements that decide it, which is 0 if there are no elements."""
    deciding = ops.astype(ops.logical_not(x) if name == "all" else x, dtype="int64")
    count = _reduce("sum", deciding, axis=axis, keepdims=keepdims, exclude=exclude)
    return relax("equal" if name == "all" else "not_equal", count, 0)


@expands("variance")
def _variance(
    x: Expr,
    mean: Expr,
    *,
    axis: Ints | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    unbiased: bool = False,
) -> Expr:
    """Around the mean that it is given. TVM adds float16 up in float32."""
    dtype, over = tensor(x).dtype, partial(_reduce, axis=axis, keepdims=keepdims, exclude=exclude)
    squares = cast((x - mean) * (x - mean), "float32" if dtype == "float16" else dtype)
    if not unbiased:
        return cast(over("mean", squares), dtype)
    return cast(over("sum", squares) / (over("sum", ops.ones_like(squares)) - 1), dtype)


@expands("argmax", "argmin")
def _arg_reduce(
    name: str,
    x: Expr,
    *,
    axis: Ints | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    select_last_index: bool = False,
) -> Expr:
    """An int32, which counts through all the reduced axes in row-major order."""
    axes = _reduced_axes(x, axis, exclude)
    if not select_last_index and (axes is None or len(axes) == 1):
        return cast(relax(name, x, axis=axes and axes[0], keepdims=bool(keepdims)), "int32")
    every = range(rank(x))
    reduced = list(every) if axes is None else sorted(every[n] for n in axes)
    kept = [n for n in every if n not in reduced]
    rows = reshape(ops.permute_dims(x, axes=kept + reduced), newshape=(*[0] * len(kept), -1))
    if select_last_index:
        last = relax("take", relay.shape_of(rows), ir.const(len(kept)), axis=0) - 1
        found = last - cast(relax(name, ops.flip(rows, axis=-1), axis=-1), "int32")
    else:
        found = cast(relax(name, rows, axis=-1), "int32")
    return ops.expand_dims(found, axis=reduced) if keepdims else found


@expands("sort", "argsort")
def _sort(name: str, x: Expr, *, axis: int = -1, is_ascend: bool = True, dtype: str = "") -> Expr:
    if name == "sort":
        return ops.sort(x, axis=axis, descending=not is_ascend)
    return ops.argsort(x, axis=axis, descending=not is_ascend, dtype=dtype or "int32")


@expands("topk")
def _topk(x: Expr, *, is_ascend: bool = False, **attrs: object) -> Expr:
    return relax("topk", x, **{"largest": not is_ascend, **attrs})


@expands("searchsorted")
def _searchsorted(rows: Expr, values: Expr, *, right: bool = False, dtype: str = "int32") -> Expr:
    if rank(rows) == 1:
        return cast(ops.bucketize(values, rows, right=bool(right)), dtype)
    rows, values = ops.expand_dims(rows, axis=-2), ops.expand_dims(values, axis=-1)
    return ops.sum(cast(rows <= values if right else rows < values, dtype), axis=-1)


@expands("unique")
def _unique(x: Expr, *, sorted: bool = True, return_counts: bool = False) -> Expr:
    """Values, first places, the inverse, their number and counts. Vectors are filled up with 0."""
    values, first, inverse, counts = np.unique(literal(x), True, True, True, equal_nan=False)
    order = np.arange(len(values)) if sorted else np.argsort(first)
    spare = (0, len(inverse) - len(values))
    numbers = [np.pad(first[order], spare), np.argsort(order)[inverse], np.array([len(values)])]
    if return_counts:
        numbers.append(np.pad(counts[order], spare))
    parts = [np.pad(values[order], spare), *[part.astype(np.int32) for part in numbers]]
    return ir.Tuple(tuple(map(ir.const, parts)))


@types("unique")
def _(x: Expr, *, sorted: bool = True, return_counts: bool = False) -> ir.Type:
    places = tensor(x).replace(dtype="int32")
    fields = (x.ty, places, places, ir.TensorType((1,), "int32"), places)
    return ir.TupleType(fields if return_counts else fields[:-1])


# Fourier transforms, which NumPy computes once the operands are known


@expands("dft")
def _dft(real: Expr, imaginary: Expr, *, inverse: bool = False) -> Expr:
    transform = np.fft.ifft if inverse else np.fft.fft
    found = transform(literal(real) + 1j * literal(imaginary).astype(np.float64))
    return ir.Tuple(tuple([ir.const(part, real.ty.dtype) for part in (found.real, found.imag)]))


types("dft")(lambda real, imaginary, **_: ir.TupleType((real.ty, imaginary.ty)))


@expands("stft")
def _stft(
    x: Expr,
    window: Expr,
    *,
    n_fft: int,
    hop_length: int,
    win_length: int = -1,
    normalized: bool = False,
    onesided: bool = True,
) -> Expr:
    spare = n_fft - len(weights := literal(window).astype(np.float64))
    frames = np.lib.stride_tricks.sliding_window_view(literal(x), n_fft, -1)[..., ::hop_length, :]
    frames = frames * np.pad(weights, (spare // 2, spare - spare // 2))
    transform = np.fft.rfft if onesided else np.fft.fft
    found = transform(frames, norm="ortho" if normalized else None).swapaxes(-1, -2)
    return ir.const(np.stack([found.real, found.imag], -1), x.ty.dtype)


@types("stft")
def _(
    x: Expr, _: Expr, *, n_fft: int, hop_length: int, onesided: bool = True, **__: int
) -> ir.Type:
    *batch, length = shape_of(x)
    frames = None if length is None else (length - n_fft) // hop_length + 1
    return tensor(x).replace(shape=(*batch, n_fft // 2 + 1 if onesided else n_fft, frames, 2))

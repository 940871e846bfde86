"""Products of tensors."""

from __future__ import annotations

import numpy as np

from termir.ir import OpKind, TensorType, Type, operator

from .common import (
    Array,
    View,
    broadcast_shape,
    cast,
    common_dtype,
    contiguous,
    rank_only,
    require,
    same_size,
    unknown,
)


@operator("matmul", kind=OpKind.CONTRACTION)
def matmul(x1: TensorType, x2: TensorType, *, out_dtype: str | None = None) -> Type:
    """NumPy's matrix product. With `out_dtype`, the operands are converted to it first."""
    dtype = out_dtype or common_dtype(x1, x2)
    a, b = x1.shape, x2.shape
    if a is None or b is None:
        return TensorType(None, dtype)
    require(a and b, "a scalar has no matrix product")
    same_size(a[-1], b[-2:][0], "contracted sizes")
    shape = (*(broadcast_shape(a[:-2], b[:-2]) or ()), *a[-2:-1], *b[1:][-1:])
    return TensorType(unknown(len(shape)) if rank_only(a) or rank_only(b) else shape, dtype)


@matmul.meaning
def _(x1: Array, x2: Array, *, out_dtype: str | None) -> Array:
    a, b = contiguous(cast(x1, out_dtype)), contiguous(cast(x2, out_dtype))
    if np.may_share_memory(a, b):  # NumPy has another kernel for a matrix times its own transpose
        b = b.copy()
    return np.asarray(np.matmul(a, b)).astype(a.dtype, copy=False)


@matmul.canonical
def _(x1: TensorType, x2: TensorType, *, out_dtype: str | None) -> View:
    return {"out_dtype": None} if out_dtype == x1.dtype == x2.dtype else {}

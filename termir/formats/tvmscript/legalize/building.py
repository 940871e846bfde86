"""What rewrites ask of their operands, and the small terms that they build."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from termir import ops
from termir.ir import (
    Call,
    Constant,
    Expr,
    ShapeExpr,
    SizeExpr,
    TensorType,
    Tuple,
    TupleType,
    as_expr,
    const,
    sizes,
)

Extent: TypeAlias = int | SizeExpr


class UnknownTypeError(Exception):
    """TVM compiles no operator on a tensor of unknown shape or dtype, so none can go wrong."""


def shape(tensor: Expr) -> tuple[Extent, ...]:
    """The shape of an operand. If that is unknown, the rewrite that asks is given up."""
    known = tensor.ty.shape if type(tensor.ty) is TensorType else None
    if known is None or None in known:
        raise UnknownTypeError
    return tuple(size for size in known if size is not None)


def dtype(tensor: Expr) -> str:
    """The dtype of an operand. If that is unknown, the rewrite that asks is given up."""
    if type(tensor.ty) is not TensorType or tensor.ty.dtype is None:
        raise UnknownTypeError
    return tensor.ty.dtype


def zeros(like: Expr) -> Expr:
    return ops.zeros(ShapeExpr(shape(like)), dtype=dtype(like))


def with_attrs(call: Call, *operands: Expr, **changed: object) -> Expr:
    """The call with some attributes changed, and on other operands if any are given."""
    new: Expr = call.op(*(operands or call.args), attrs=call.attrs, **changed)
    return new


def vector(extents: Sequence[Extent]) -> Expr:
    if all(type(extent) is int for extent in extents):
        return const(np.array(extents, np.int64))
    return ops.shape_to_tensor(ShapeExpr(tuple(extents)))


def positions(size: Extent) -> Expr:
    return ops.arange(as_expr(size))


def int64(indices: Expr) -> Expr:
    if type(indices) is Constant:
        return const(indices.data.astype(np.int64))
    return indices if dtype(indices) == "int64" else ops.astype(indices, dtype="int64")


def fields(tensors: Expr) -> Sequence[Expr]:
    if type(tensors) is Tuple:
        return tensors.fields
    return (
        [tensors[i] for i in range(len(tensors.ty.fields))] if type(tensors.ty) is TupleType else []
    )


def _has_shape(x: Expr, extents: Sequence[Extent]) -> bool:
    return len(shape(x)) == len(extents) and all(map(sizes.equal, shape(x), extents))


def spread(x: Expr, extents: Sequence[Extent]) -> Expr:
    return x if _has_shape(x, extents) else ops.broadcast_to(x, ShapeExpr(tuple(extents)))


def reshaped(x: Expr, extents: Sequence[Extent]) -> Expr:
    return x if _has_shape(x, extents) else ops.reshape(x, ShapeExpr(tuple(extents)))


def along(entries: Expr, axis: int, extents: Sequence[Extent]) -> Expr:
    """The tensor whose element at each position is the vector's at the position on this axis."""
    return spread(reshaped(entries, (extents[axis], *[1] * len(extents[axis + 1 :]))), extents)

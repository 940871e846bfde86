"""Operators that rearrange the elements of one tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from termir.ir import OpKind, ShapeType, TensorType, Type, operator, sizes

from .common import Axes, View, positive_axes, require, same_size


@operator("reshape", kind=OpKind.INJECTIVE)
def reshape(x: TensorType, shape: ShapeType) -> Type:
    """The same elements in another shape. In a Python sequence, 0 stands for the size that `x`
    has there and -1 for what is left over."""
    if x.shape is not None and shape.values is not None:
        same_size(sizes.product(x.shape), sizes.product(shape.values), "numbers of elements")
    return TensorType(shape.values, x.dtype)


@reshape.normalize
def _(x: Any, shape: Any) -> dict[str, Any]:
    if not isinstance(shape, (tuple, list)) or not (0 in shape or -1 in shape):
        return {}
    old = x.ty.shape
    require(old is not None and None not in old, "0 and -1 need an operand of known shape")
    new = [old[axis] if size == 0 else size for axis, size in enumerate(shape)]
    require(new.count(-1) <= 1, "only one size may be -1")
    rest = sizes.product(size for size in new if size != -1)
    return {
        "shape": [
            sizes.apply("floordiv", sizes.product(old), rest) if size == -1 else size
            for size in new
        ]
    }


reshape.meaning(lambda x, shape: x.reshape(shape))


@operator("permute_dims", kind=OpKind.INJECTIVE)
def permute_dims(x: TensorType, *, axes: Axes | None = None) -> Type:
    """Axis `i` of the result is axis `axes[i]` of `x`. None reverses the axes."""
    if axes is None:
        return TensorType(x.shape and x.shape[::-1], x.dtype)
    shape = (None,) * len(axes) if x.shape is None else x.shape
    require(len(axes) == len(shape), f"expected {len(shape)} axes")
    return TensorType(tuple(shape[axis] for axis in positive_axes(axes, len(shape))), x.dtype)


@permute_dims.canonical
def _(x: TensorType, *, axes: Axes | None) -> View:
    if axes is not None:
        return {"axes": positive_axes(axes, len(axes))}
    return None if x.ndim is None else {"axes": range(x.ndim)[::-1]}


permute_dims.meaning(lambda x, *, axes: np.transpose(x, axes))

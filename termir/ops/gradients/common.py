"""What derivatives are written with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from termir import ops
from termir.ir import Composite, Op, ShapeExpr, Tuple, UnsupportedError, const, sizes

from ..common import positive_axes
from ..nn.layout import permutation

F = TypeVar("F", bound=Callable[..., Any])


def gradient(*operators: Op) -> Callable[[F], F]:
    """As `op.define("gradient")`, but a user's earlier definition stays."""

    def define(facet: F) -> F:
        for op in operators:
            op.facets.setdefault("gradient", facet)
        return facet

    return define


def composite(*operators: Op) -> Callable[[Callable[..., Any]], Composite]:
    return lambda expansion: gradient(*operators)(Composite(expansion))  # type: ignore[type-var]


def require(condition: object, message: str) -> None:
    if not condition:
        raise UnsupportedError(message)


def rank(x: Any) -> int:
    require(x.ty.shape is not None, "it needs the rank of its operands")
    return len(x.ty.shape)


def is_known(shape: Any) -> bool:
    return shape is not None and None not in shape


def dims(x: Any, start: int = 0) -> tuple[Any, ...]:
    """The sizes from an axis on, as numbers or symbols."""
    shape = x.ty.shape and x.ty.shape[start:]
    require(is_known(shape), "it needs a number or a name for each size of its operands")
    return shape  # type: ignore[no-any-return]


def shape_of(x: Any) -> Any:
    return ShapeExpr(x.ty.shape) if is_known(x.ty.shape) else ops.shape_of(x)


def axes_of(x: Any, axis: Any) -> tuple[int, ...]:
    return positive_axes(axis, rank(x))


def scalar(value: float, like: Any) -> Any:
    return const(value, like.ty.dtype)


def as_dtype_of(value: Any, like: Any) -> Any:
    same = value.ty.dtype == like.ty.dtype
    return value if same else ops.astype(value, dtype=like.ty.dtype)


def zeros_for(x: Any) -> Any:
    """Zeros of a tensor's type, which need the tensor itself only if the type says too little."""
    ty = x.ty
    is_plain = is_known(ty.shape) and ty.dtype and not ty.vdevice and not ty.sharding
    return ops.zeros(ty.shape, dtype=ty.dtype) if is_plain else ops.zeros_like(x)


def _same_shape(a: Any, b: Any) -> bool:
    left, right = a.ty.shape, b.ty.shape
    if left is None or right is None or len(left) != len(right):
        return False
    return all(map(sizes.equal, left, right))


def summed_to(grad: Any, x: Any) -> Any:
    """The gradient of `x`, from that of `x` broadcast to the shape of `grad`."""
    if _same_shape(grad, x):
        return grad
    if x.ty.shape == ():
        return ops.sum(grad)
    if is_known(shape := x.ty.shape):
        # Sizes that only a run shows to be equal are spelled as the gradient has them.
        own = (*shape, *grad.ty.shape)[-len(shape) :] if is_known(grad.ty.shape) else shape
        return ops.collapse_sum_to(grad, [1 if a == 1 else b for a, b in zip(shape, own)])
    return ops.collapse_sum_like(grad, x)


def spread_to(value: Any, x: Any) -> Any:
    return value if _same_shape(value, x) else ops.broadcast_to(value, shape_of(x))


def masked(condition: Any, value: Any) -> Any:
    """Zero where the condition fails, even if the value there is infinite or NaN."""
    return ops.where(condition, value, scalar(0, value))


def count(x: Any, axes: Sequence[int], dtype: str) -> Any:
    """The product of some sizes, as a tensor that broadcasts with `x`."""
    size: Any = sizes.product(x.ty.shape[axis] for axis in axes)
    if type(size) is int:
        return const(size, dtype)
    total = ops.sum(ops.ones_like(x, dtype="int64"), axis=tuple(axes), keepdims=True)
    if size is not None:
        total = ops.sum(ops.ones((size,), dtype="int64"))
    return ops.astype(total, dtype=dtype)


def per_element(grad: Any, x: Any, axes: Sequence[int]) -> Any:
    """The gradient divided by `count`, which may be more than half precision can hold."""
    wide = "float64" if grad.ty.dtype == "float64" else "float32"
    divisor = count(x, axes, wide)
    return as_dtype_of(as_dtype_of(grad, divisor) / divisor, grad)


def along(values: Any, axes: Sequence[int], x: Any) -> Any:
    """Values over some axes of `x`, shaped to broadcast with it."""
    places = axes_of(x, axes)
    values = permuted(values, sorted(range(len(places)), key=places.__getitem__))
    others = [axis for axis in range(min(places, default=rank(x)), rank(x)) if axis not in places]
    first = min(places, default=0)
    return ops.expand_dims(values, axis=[axis - first for axis in others]) if others else values


def permuted(x: Any, axes: Sequence[int]) -> Any:
    return x if list(axes) == sorted(axes) else ops.permute_dims(x, axes=tuple(axes))


def swapped(x: Any, a: int, b: int) -> Any:
    axes = list(range(rank(x)))
    axes[a], axes[b] = axes[b], axes[a]
    return permuted(x, axes)


def relaid(x: Any, source: str, target: str) -> Any:
    axes: Any = permutation(source, target)
    require(axes is not None, f"the layouts {source} and {target} have different blocks")
    return permuted(x, axes)


def fields(value: Any) -> tuple[Any, ...]:
    if type(value) is Tuple:
        return value.fields
    return tuple(value[index] for index in range(len(value.ty.fields)))

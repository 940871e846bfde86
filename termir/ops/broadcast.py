"""Broadcasting and summation, which are each other's adjoints."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from termir.ir import (
    Call,
    Constant,
    Expr,
    Op,
    OpKind,
    Shape,
    ShapeType,
    TensorType,
    Type,
    operator,
    sizes,
)
from termir.ir import domains as dom
from termir.ir.interpretations import Precision, Relaid, Relayout, Shares

from .arrays import rounded, wide
from .common import (
    Array,
    Axes,
    View,
    checked_sizes,
    derived_type,
    positive_axes,
    require,
    shaped_by,
    tupled,
)
from .manipulate import expand_dims, squeeze
from .operands import axes_of, known_shape, rank
from .placement import moved_reduction, pointwise_labels, reduction_labels, remade, reordering
from .runtime import shape_value

Kernel = Callable[[Array, Axes], Array]
"""Reduces an array, and keeps the reduced axes at size 1."""


def pointwise(op: Op) -> Op:
    """Decorate an operator whose elements come from those at their index, after broadcasting."""
    op.def_axes(pointwise_labels)
    op.def_layout(_in_any_layout)
    return op


def _in_any_layout(call: Call, layout: str, laid: Relayout) -> Relaid:
    """An operand of lower rank follows only if that is cheap: a constant, or a bias."""
    ndim = len([letter for letter in layout if letter.isupper()])
    args = []
    for arg in call.args:
        ty = arg.ty
        if not isinstance(ty, TensorType) or ty.shape == ():
            args.append(laid(arg, None))
        elif ty.shape is None or len(ty.shape) > ndim:
            return None
        elif len(ty.shape) == ndim:
            args.append(laid(arg, layout))
        elif isinstance(arg, Constant) or len(ty.shape) - ty.shape.count(1) <= 1:
            full = expand_dims(laid(arg, None), axis=tuple(range(ndim - len(ty.shape))))
            args.append(laid(full, layout))
        else:
            return None
    return remade(call, args, laid), layout


@shaped_by(1)
@operator("broadcast_to", kind=OpKind.BROADCAST, precision="follows")
def broadcast_to(x: TensorType, shape: ShapeType) -> Type:
    """The tensor repeated along new leading axes and axes of size 1."""
    small, large = x.shape, shape.values
    if small is not None and large is not None:
        pairs = zip(small[::-1], large[::-1])
        clash = any(type(a) is int and a != 1 and sizes.differ(a, b) for a, b in pairs)
        require(len(small) <= len(large) and not clash, f"{small} does not broadcast to {large}")
    return TensorType(checked_sizes(shape), x.dtype)


broadcast_to.meaning(lambda x, shape: np.broadcast_to(x, shape))
broadcast_to.def_domains(shape=lambda x: dom.wider(x.shape))
broadcast_to.def_gradient(lambda g, y, x, shape: (summed_to(g, x), None))
broadcast_to.def_axes(pointwise_labels)


def _check_collapse(data: Shape | None, target: Shape | None) -> None:
    """As in TVM, an axis is summed or kept, and the types must tell which."""
    if data is not None and target is not None and None not in (*data, *target):
        for size, kept in zip(data[::-1], target[::-1]):
            require(kept == 1 or sizes.equal(size, kept), f"{data} does not collapse to {target}")


@shaped_by(1)
@operator("collapse_sum_to", kind=OpKind.REDUCTION)
def collapse_sum_to(data: TensorType, shape: ShapeType) -> Type:
    """The sum over the axes along which `shape` would be broadcast to that of `data`."""
    _check_collapse(data.shape, shape.values)
    return TensorType(checked_sizes(shape), data.dtype)


@operator("collapse_sum_like", kind=OpKind.REDUCTION)
def collapse_sum_like(data: TensorType, collapse_target: TensorType) -> Type:
    """`collapse_sum_to` the shape of another tensor."""
    _check_collapse(data.shape, collapse_target.shape)
    return collapse_target.replace(dtype=data.dtype)


@collapse_sum_to.meaning
def _collapse(data: Array, shape: tuple[int, ...]) -> Array:
    _check_collapse(data.shape, shape)
    aligned = ((1,) * data.ndim + shape)[len(shape) :]
    axes = tuple(i for i, size in enumerate(aligned) if size != data.shape[i])
    return (rounded(wide(data).sum(axes), data) if axes else data).reshape(shape)


collapse_sum_like.meaning(lambda data, target: _collapse(data, target.shape))
collapse_sum_to.def_domains(shape=lambda data: dom.narrower(data.shape).rarely(dom.SHAPE))
collapse_sum_like.def_domains(
    collapse_target=lambda data: dom.TensorOf(dom.narrower(data.shape).rarely(dom.SHAPE))
)


@collapse_sum_to.def_gradient
@collapse_sum_like.def_gradient
def _(g: Expr, y: Expr, x: Expr, target: Expr) -> Shares:
    extra = range(rank(g) - rank(x))
    return spread_to(squeeze(g, axis=extra) if extra else g, x), None


def reduced_type(
    x: TensorType, axis: Axes | int | None, keepdims: bool, dtype: str | None
) -> TensorType:
    if x.shape is None:
        return TensorType(() if axis is None and not keepdims else None, dtype)
    gone = positive_axes(axis, len(x.shape))
    shape = [1 if i in gone else s for i, s in enumerate(x.shape) if keepdims or i not in gone]
    return derived_type(tuple(shape), dtype, x)


def _sorted_axes(x: TensorType, *, axis: Axes | None, keepdims: bool) -> View:
    return None if x.ndim is None else {"axis": sorted(positive_axes(axis, x.ndim))}


def reduction(
    name: str, kernel: Kernel, *, splits: bool = True, precision: Precision | None = None
) -> Op:
    """A reduction that keeps the dtype. If it `splits`, it can be put together from parts."""

    @tupled("axis")
    @operator(name, kind=OpKind.REDUCTION, precision=precision)
    def op(x: TensorType, *, axis: Axes | None = None, keepdims: bool = False) -> Type:
        """Reduces these axes, or all. With `keepdims` they stay, at size 1."""
        return reduced_type(x, axis, keepdims, x.dtype)

    @op.meaning
    def _(x: Array, *, axis: Axes | None, keepdims: bool) -> Array:
        axes = positive_axes(axis, x.ndim)
        result = rounded(kernel(x, axes), x)
        return result if keepdims else result.squeeze(axes)

    op.canonical(_sorted_axes)
    op.def_layout(reordering(moved_reduction))
    op.axes = reduction_labels if splits else None
    return op


def accumulated(combine: np.ufunc, x: Array, axes: Axes) -> Array:
    terms = wide(x)
    return np.asarray(combine.reduce(terms, axes, terms.dtype, keepdims=True))


sum = reduction("sum", partial(accumulated, np.add))
sum.def_gradient(lambda g, y, x, **attrs: (spread_to(unreduced(g, x, **attrs), x),))


def unreduced(value: Expr, x: Expr, axis: Axes | None, keepdims: bool) -> Expr:
    """A value of the shape of a reduction of `x`, made to broadcast with `x`."""
    if keepdims or not axis or value.ty.shape == ():
        return value
    return expand_dims(value, axis=sorted(axes_of(x, axis)))


def _same_shape(a: Expr, b: Expr) -> bool:
    left, right = a.ty.shape, b.ty.shape
    if left is None or right is None or len(left) != len(right):
        return False
    return all(map(sizes.equal, left, right))


def spread_to(value: Expr, x: Expr) -> Expr:
    """The value broadcast to the shape of `x`."""
    return value if _same_shape(value, x) else broadcast_to(value, shape_value(x))


def summed_to(grad: Expr, x: Expr) -> Expr:
    """The gradient of `x`, from that of `x` broadcast to the shape of `grad`."""
    shape = known_shape(x)
    if _same_shape(grad, x):
        return grad
    if shape is None:
        return collapse_sum_like(grad, x)
    if not shape:
        return sum(grad)
    # Sizes that only a run shows to be equal are spelled as the gradient has them.
    own = (*shape, *(known_shape(grad) or ()))[-len(shape) :]
    return collapse_sum_to(grad, [1 if a == 1 else b for a, b in zip(shape, own)])

"""Operators that automatic differentiation emits or reads."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

import numpy as np

from termir.ir import Expr, Op, TensorType, Type, operator
from termir.ir import domains as dom
from termir.ir.interpretations import Gradient, Shares
from termir.ir.signature import Argument

from .arrays import cast, limits, quotient, wide
from .broadcast import sum, summed_to
from .common import Array, Axes, check_axis, indices_of, position_in, static
from .create import ones_like
from .nn.layout import convert_array
from .nn.loss import Reduction, chosen_classes, nll_loss, targets_for, weights_for
from .nn.pool import avg_pool2d, divisors, max_pool2d, pool_flops, pool_windows
from .nn.spelling import spatial
from .nn.window import Window, canvas_size, overlap_add, patches, positions
from .operands import flat, need, rank, unchanged
from .scatter import scatter


def _marker(name: str, doc: str, gradient: Gradient = unchanged) -> Op:
    def infer(input: Type) -> Type:
        return input

    infer.__doc__ = doc
    op = operator(f"grad.{name}")(infer)
    op.meaning(lambda value: value)
    op.def_gradient(gradient)
    return op


no_grad = _marker("no_grad", "The operand, through which no gradient flows.", flat)
start_checkpoint = _marker("start_checkpoint", "The operand, where recomputation starts.")
end_checkpoint = _marker("end_checkpoint", "The operand, where recomputation ends.")


@operator("grad.nll_loss_backward")
def nll_loss_backward(
    output_grad: TensorType,
    predictions: TensorType,
    targets: TensorType,
    weights: TensorType | None = None,
    *,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
) -> Type:
    """The gradient of `nn.nll_loss` with respect to the predictions."""
    return predictions


nll_loss_backward.def_domains(
    output_grad=dom.ranked(0, 0).rarely(dom.TensorOf()),
    predictions=lambda output_grad: dom.ranked(1, dtype=dom.one_of(output_grad.dtype)),
    targets=targets_for,
    weights=weights_for,
)


@nll_loss_backward.meaning
def _(
    grad: Array,
    x: Array,
    targets: Array,
    weights: Array | None = None,
    *,
    reduction: str,
    ignore_index: int,
) -> Array:
    index, counted, weight = chosen_classes(x, targets, weights, ignore_index)
    share = quotient(wide(grad), weight.sum()) if reduction == "mean" else wide(grad)
    result = np.zeros_like(x)
    result[index] = np.where(counted, -weight * share, 0)
    return result


@nll_loss.def_gradient
def _(g: Expr, y: Expr, x: Expr, targets: Expr, *weights: Expr, **attrs: Argument) -> Shares:
    def toward_weights() -> Expr:
        """Each loss is its prediction times its weight; a mean is divided by the weights too."""
        summed = attrs | {"reduction": "none" if attrs["reduction"] == "none" else "sum"}
        slopes: Expr = nll_loss_backward(g, x, targets, **summed)
        if attrs["reduction"] == "mean":
            slopes = slopes * (x + y) / -nll_loss(ones_like(x), targets, *weights, **summed)
        else:
            slopes = slopes * x
        return sum(slopes, axis=[i for i in range(rank(x)) if i != 1]) if rank(x) > 1 else slopes

    toward_x = nll_loss_backward(g, x, targets, *weights, **attrs)
    return toward_x, None, *[toward_weights] * len(weights)


@nll_loss_backward.def_gradient
def _(g: Expr, y: Expr, seed: Expr, x: Expr, *rest: Expr, **attrs: Argument) -> Shares:
    """It is linear in the gradient that it is given, and the adjoint of the loss."""
    need(len(rest) == 1, "it has none with weights")
    return summed_to(nll_loss(g, *rest, **attrs), seed), None, None


def _to_maximum(grad: Array, x: Array, axes: list[Window], count_include_pad: bool) -> Array:
    """Of equal elements in a window, the first gets the gradient."""
    seen = patches(x, axes, limits(x.dtype)[0])
    parts = np.zeros(seen.shape, grad.dtype)
    np.put_along_axis(parts, seen.argmax(2, keepdims=True), grad[:, :, None], 2)
    return parts


def _to_all(grad: Array, x: Array, axes: list[Window], count_include_pad: bool) -> Array:
    share = quotient(grad, divisors(x.shape, axes, count_include_pad))
    return np.repeat(share[:, :, None], prod(static(axis.taps) for axis in axes), 2)


def _pool_backward(name: str, shares: Callable[..., Array]) -> Op:
    @operator(f"grad.{name}_pool2d_backward")
    def op(
        output_grad: TensorType,
        data: TensorType,
        *,
        pool_size: tuple[int, ...] = (1, 1),
        strides: tuple[int, ...] = (1, 1),
        padding: tuple[int, ...] = (0, 0, 0, 0),
        dilation: tuple[int, ...] = (1, 1),
        ceil_mode: bool = False,
        count_include_pad: bool = False,
        layout: str = "NCHW",
        out_layout: str | None = None,
    ) -> Type:
        """The gradient of the pool that has these attributes, with respect to its data."""
        pool_windows(2, pool_size, strides, padding, dilation)
        return data

    @op.meaning
    def _(
        grad: Array,
        data: Array,
        *,
        count_include_pad: bool,
        layout: str,
        out_layout: str | None,
        ceil_mode: bool,
        **window: Axes,
    ) -> Array:
        x, axes = (
            convert_array(data, layout, "NCHW"),
            pool_windows(2, ceil_mode=ceil_mode, **window),
        )
        grad = wide(convert_array(grad, out_layout or layout, "NCHW"))
        grad = np.broadcast_to(grad, (*x.shape[:2], *map(static, positions(axes, x.shape))))
        total = overlap_add(shares(grad, x, axes, count_include_pad), axes, x.shape[2:])
        return convert_array(cast(total, x.dtype.name), "NCHW", layout)

    op.def_flops(pool_flops)
    op.def_scratch(lambda call, operands, results: canvas_size(call, results, operands))
    spatial(op, 2).def_domains(
        output_grad=dom.ranked(4, 4),
        data=lambda output_grad: dom.like(output_grad, *output_grad.shape).rarely(dom.ranked(4)),
    )
    return op


max_pool2d_backward = _pool_backward("max", _to_maximum)
avg_pool2d_backward = _pool_backward("avg", _to_all)
max_pool2d.def_gradient(lambda g, y, x, **attrs: (max_pool2d_backward(g, x, **attrs),))
avg_pool2d.def_gradient(lambda g, y, x, **attrs: (avg_pool2d_backward(g, x, **attrs),))
avg_pool2d_backward.def_gradient(
    lambda g, y, seed, x, **attrs: (summed_to(avg_pool2d(g, **attrs), seed), None)
)


@operator("grad.take_backward")
def take_backward(
    output_grad: TensorType, x: TensorType, indices: TensorType, *, axis: int | None = None
) -> Type:
    """The gradient of `take` with respect to `x`."""
    if axis is not None:
        check_axis(x, axis)
    return x


take_backward.def_domains(
    x=lambda output_grad: dom.like(output_grad, *output_grad.shape).rarely(dom.TensorOf()),
    indices=lambda x, axis: indices_of(
        dom.each(x.shape[axis or 0]).rarely(dom.SHAPE), position_in(x.shape[axis or 0])
    ),
    axis=lambda x: dom.axis(x.ndim).rarely(dom.NONE),
)


@take_backward.meaning
def _(grad: Array, x: Array, indices: Array, *, axis: int | None) -> Array:
    total, at = np.zeros(x.size if axis is None else x.shape, x.dtype), axis or 0
    places = np.take(np.arange(x.size).reshape(total.shape), indices, at)
    return scatter(total.ravel(), (places,), grad, "add").reshape(x.shape)

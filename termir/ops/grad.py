"""Operators that automatic differentiation emits or reads."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from termir.ir import Op, TensorType, Type, operator
from termir.ir.domains import NONE, SHAPE, TensorOf, each, like, one_of, ranked
from termir.ir.domains import axis as any_axis

from .common import (
    Array,
    cast,
    check_axis,
    indices_of,
    position_in,
    quotient,
    rounded,
    wide,
)
from .nn.kernels import lowest
from .nn.layout import convert_array
from .nn.loss import Reduction, chosen_classes, targets_for, weights_for
from .nn.pool import divisors, pool_flops, pool_windows
from .nn.spelling import spatial
from .nn.window import Window, canvas_size, overlap_add, patches, positions


def _marker(name: str, doc: str) -> Op:
    def infer(input: Type) -> Type:
        return input

    infer.__doc__ = doc
    op = operator(f"grad.{name}")(infer)
    op.meaning(lambda value: value)
    return op


no_grad = _marker("no_grad", "The operand, through which no gradient flows.")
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
    output_grad=ranked(0, 0).rarely(TensorOf()),
    predictions=lambda output_grad: ranked(1, dtype=one_of(output_grad.dtype)),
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


def _to_maximum(grad: Array, x: Array, axes: list[Window], count_include_pad: bool) -> Array:
    """Of equal elements in a window, the first gets the gradient."""
    seen = patches(x, axes, lowest(x.dtype))
    parts = np.zeros(seen.shape, grad.dtype)
    np.put_along_axis(parts, seen.argmax(2, keepdims=True), grad[:, :, None], 2)
    return parts


def _to_all(grad: Array, x: Array, axes: list[Window], count_include_pad: bool) -> Array:
    share = quotient(grad, divisors(x.shape, axes, count_include_pad))
    return np.repeat(share[:, :, None], prod(axis.taps for axis in axes), 2)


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
        **window: Any,
    ) -> Array:
        x, axes = convert_array(data, layout, "NCHW"), pool_windows(2, **window)
        grad = wide(convert_array(grad, out_layout or layout, "NCHW"))
        grad = np.broadcast_to(grad, (*x.shape[:2], *positions(axes, x.shape)))
        total = overlap_add(shares(grad, x, axes, count_include_pad), axes, x.shape[2:])
        return convert_array(cast(total, x.dtype.name), "NCHW", layout)

    op.def_flops(pool_flops)
    op.def_scratch(lambda call, operands, results: canvas_size(call, results, operands))
    spatial(op, 2).def_domains(
        output_grad=ranked(4, 4),
        data=lambda output_grad: like(output_grad, *output_grad.shape).rarely(ranked(4)),
    )
    return op


max_pool2d_backward = _pool_backward("max", _to_maximum)
avg_pool2d_backward = _pool_backward("avg", _to_all)


@operator("grad.take_backward")
def take_backward(
    output_grad: TensorType, x: TensorType, indices: TensorType, *, axis: int | None = None
) -> Type:
    """The gradient of `take` with respect to `x`."""
    if axis is not None:
        check_axis(x, axis)
    return x


take_backward.def_domains(
    x=lambda output_grad: like(output_grad, *output_grad.shape).rarely(TensorOf()),
    indices=lambda x, axis: indices_of(
        each(x.shape[axis or 0]).rarely(SHAPE), position_in(x.shape[axis or 0])
    ),
    axis=lambda x: any_axis(x.ndim).rarely(NONE),
)


@take_backward.meaning
def _(grad: Array, x: Array, indices: Array, *, axis: int | None) -> Array:
    total = np.zeros(x.size if axis is None else x.shape, wide(x).dtype)
    index: Any = (slice(None),) * ((axis or 0) % total.ndim) + (indices,)
    np.add.at(total, index, wide(grad))
    return rounded(total, x).reshape(x.shape)

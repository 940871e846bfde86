"""Layers with constant weights: matrix products and convolutions, and where their channels lie."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from termir import OpFamily, const, ops, var
from termir.ir import Call, Constant, Expr, ShapeExpr
from termir.passes import Site

from ..cleanup.budget import Budget, is_replaceable
from .guards import call_of, fits

nn, gemm = ops.nn, ops.fused.gemm
_FORWARD = nn.conv1d, nn.conv2d, nn.conv3d
_TRANSPOSED = nn.conv1d_transpose, nn.conv2d_transpose, nn.conv3d_transpose

convolution = OpFamily("g", *_FORWARD, *_TRANSPOSED)
product = OpFamily("g", ops.matmul, gemm)


class Channels(NamedTuple):
    """The input or output channels of a layer whose weights may be replaced."""

    layer: Call
    weights: Constant
    axis: int
    """Of the data or the result, counted from the back."""
    weight_axes: tuple[int, ...]
    """The last axes of the weights: that along which the groups take turns, that which has the
    channels of one group, and then any others."""
    groups: int = 1

    def spread(self, factors: Expr) -> Expr:
        """One factor, or one for each channel, laid out so that each meets its own weights."""
        axes, table = self.weight_axes, ops.expand_dims(ops.flatten(factors), axis=0)
        if self.groups != 1 and any(size != 1 for size in factors.ty.shape or ()):
            turns, width = (self.weights.data.shape[axis] for axis in axes[:2])
            rows = ops.reshape(factors, ShapeExpr((self.groups, width)))
            table = ops.repeat(rows, repeats=turns // self.groups, axis=0)
        table = ops.expand_dims(table, axis=range(2, len(axes)))
        return ops.permute_dims(table, axes=[axes.index(axis) for axis in range(len(axes))])

    def is_affordable(self, ctx: Site) -> bool:
        """Whether the budget of folding has room to compute new weights."""
        return Budget().may_compute(len(self.weights.raw), self.weights.data.size, ctx)

    def with_weights(self, weights: Expr) -> Call:
        return self.layer.replace(args=(self.layer.args[0], weights, *self.layer.args[2:]))


def along(axis: int, ndim: int) -> tuple[int, ...]:
    """The target of a reshape that lays a vector along an axis."""
    return tuple([-1 if each == axis % ndim else 1 for each in range(ndim)])


def lies_along(k: Constant, operand: Expr, axis: int) -> bool:
    """Whether a constant varies along one axis from the back at most, and fits an operand."""
    if not operand.ty.ndim or not fits(k, operand):
        return False
    return all(size == 1 for at, size in enumerate(k.data.shape, -k.data.ndim) if at != axis)


def channels(term: Expr, side: Literal["I", "O"], ctx: Site) -> Channels | None:
    """None unless it is a layer whose weights are a constant that nothing else needs.

    Those of the result are the product's: the addend of a `gemm` is the caller's to mind.
    """
    layer = call_of(term, ctx, ops.matmul, gemm, *convolution.ops)
    if layer is None:
        return None
    data, weights, attrs = layer.args[0], ctx.value(layer.args[1]), layer.attrs
    if not isinstance(weights, Constant) or not layer.ty.dtype == weights.ty.dtype == data.ty.dtype:
        return None
    if not is_replaceable(weights, ctx) or weights.data.ndim < 2 or not weights.data.size:
        return None
    sides = "IO" if side == "O" else "OI"
    if layer.op is ops.matmul:
        return Channels(layer, weights, -1, tuple(map("IO".index, sides)))
    if layer.op is gemm:
        axis = -2 if side == "I" and attrs["trans_a"] else -1
        return Channels(
            layer, weights, axis, tuple(map(("OI" if attrs["trans_b"] else "IO").index, sides))
        )
    layout = (side == "O" and attrs["out_layout"]) or attrs["data_layout"]
    kernel = attrs["kernel_layout"]
    if not (layout.isalpha() and kernel.isalpha()):
        return None
    letters = sides + "DHW"[2 - weights.data.ndim :]
    has_all = (side == "O") == (layer.op in _FORWARD)
    axes = tuple([kernel.index(letter) for letter in letters])
    return Channels(
        layer, weights, layout.index("C") - len(layout), axes, 1 if has_all else attrs["groups"]
    )


def sole_outputs(term: Expr, ctx: Site) -> Channels | None:
    """The output channels of a layer that has no addend, and no other use."""
    found = channels(term, "O", ctx)
    return found if found and len(found.layer.args) == 2 and ctx.uses(term) == 1 else None


def _numbers(*shape: int) -> Constant:
    return const(np.arange(1, np.prod(shape) + 1).reshape(shape) % 5 + 1, "float32")


def _normalized(data: Expr, axis: int) -> Expr:
    gamma, beta, mean, variance = (const([1 + i, 4 - i], "float32") for i in range(4))
    return nn.batch_norm(data, gamma, beta, mean, variance, axis=axis, training=False)[0]


def examples() -> Iterator[Expr]:
    """Layers as exporters write them, for `termir test`."""
    image, rows, scale = var("image", (1, 2, 3, 2)), var("rows", (2, 3)), _numbers(2, 1, 1)
    filters, dense = _numbers(2, 2, 2, 1), rows @ _numbers(3, 2)
    last = nn.conv2d(image, _numbers(1, 2, 2, 2), data_layout="NHWC", kernel_layout="HWIO")
    for result, axis, vector in (
        (nn.conv2d(image, filters, padding=1), 1, scale),
        (nn.conv2d(image, _numbers(2, 1, 1, 2), groups=2), 1, scale),
        (last, 3, _numbers(2)),
        (nn.conv2d_transpose(image, filters), 1, scale),
        (nn.conv2d_transpose(image, _numbers(2, 1, 2, 1), groups=2), 1, scale),
        (dense, 1, _numbers(2)),
        (gemm(rows, _numbers(2, 3), _numbers(2), alpha=0.5, trans_b=True), 1, _numbers(2)),
        (gemm(rows, _numbers(2, 2), trans_a=True), 1, _numbers(2)),
    ):
        yield from (result * vector, (result + vector) * vector, (result - vector) + 0.5)
        yield from (_normalized(result, axis), _normalized(result - vector, axis))
    yield from (_normalized(image, 1) * scale, _normalized(image, 1) + scale)
    yield nn.conv2d(image * scale, filters, padding=1)
    yield nn.conv2d(image * scale, _numbers(4, 1, 1, 2), groups=2)
    yield gemm(rows * _numbers(3), _numbers(3, 2), _numbers(2))
    yield from ((rows * _numbers(3)) @ _numbers(3, 2), dense @ _numbers(2, 2))
    yield from (dense + rows @ const(np.ones((3, 2), "float32")), (rows * 2.0 + 1.0) * 3.0)

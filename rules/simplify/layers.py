"""Layers with constant weights: matrix products and convolutions, and where their channels lie."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from termir import OpFamily, const, ops, var
from termir.ir import Call, Constant, Expr
from termir.passes import Site

from ..cleanup.budget import is_replaceable
from .guards import fits

nn = ops.nn
_FORWARD = nn.conv1d, nn.conv2d, nn.conv3d
_TRANSPOSED = nn.conv1d_transpose, nn.conv2d_transpose, nn.conv3d_transpose

convolution = OpFamily("g", *_FORWARD, *_TRANSPOSED)


class Channels(NamedTuple):
    """The input or output channels of a layer whose weights may be replaced."""

    layer: Call
    weights: Constant
    axis: int
    """Of the data or the result."""
    weight_axis: int

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a vector that lies along these channels of the weights."""
        return along(self.weight_axis, self.weights.data.ndim)

    def with_weights(self, weights: Expr) -> Call:
        return self.layer.replace(args=(self.layer.args[0], weights))


def along(axis: int, ndim: int) -> tuple[int, ...]:
    """The target of a reshape that lays a vector along an axis."""
    return tuple([-1 if each == axis % ndim else 1 for each in range(ndim)])


def lies_along(k: Constant, operand: Expr, axis: int) -> bool:
    """Whether a constant varies along this axis of an operand at most, and does not enlarge it."""
    ndim = operand.ty.ndim
    if not ndim or not fits(k, operand):
        return False
    sizes = enumerate(k.data.shape, ndim - k.data.ndim)
    return all(size == 1 for at, size in sizes if at != axis % ndim)


def channels(term: Expr, side: Literal["I", "O"], ctx: Site) -> Channels | None:
    """None unless it is a layer whose weights are a constant that nothing else needs."""
    layer = ctx.value(term)
    if not isinstance(layer, Call) or (
        layer.op is not ops.matmul and layer.op not in convolution.ops
    ):
        return None
    data, weights = layer.args[0], ctx.value(layer.args[1])
    if not isinstance(weights, Constant) or not layer.ty.dtype == weights.ty.dtype == data.ty.dtype:
        return None
    if layer.op is ops.matmul:
        axes = (-1, "IO".index(side) - 2) if weights.data.ndim >= 2 else None
    else:
        layout = (side == "O" and layer.attrs["out_layout"]) or layer.attrs["data_layout"]
        kernel = layer.attrs["kernel_layout"]
        is_whole = layer.attrs["groups"] == 1 or (side == "O") == (layer.op in _FORWARD)
        is_plain = is_whole and (layout + kernel).isalpha()
        axes = (layout.index("C"), kernel.index(side)) if is_plain else None
    return Channels(layer, weights, *axes) if axes and is_replaceable(weights, ctx) else None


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
        (dense, 1, _numbers(2)),
    ):
        yield from (result * vector, (result + vector) * vector, (result - vector) + 0.5)
        yield from (_normalized(result, axis), _normalized(result - vector, axis))
    yield from (_normalized(image, 1) * scale, _normalized(image, 1) + scale)
    yield nn.conv2d(image * scale, filters, padding=1)
    yield from ((rows * _numbers(3)) @ _numbers(3, 2), dense @ _numbers(2, 2))
    yield from (dense + rows @ const(np.ones((3, 2), "float32")), (rows * 2.0 + 1.0) * 3.0)

"""Maximum, average and adaptive average pools, of any rank and layout."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from termir.ir import Call, Composite, Expr, Op, OpKind, TensorType, Type, operator, sizes
from termir.ir.interpretations import Shapes

from ..arrays import cast, limits, quotient, rounded, unbounded, wide
from ..common import Array, Axes, static
from ..manipulate import reshaped
from ..operands import dims
from ..statistical import greatest, mean
from .checks import check_integers
from .kernels import along, as_products, resampling_size
from .layout import (
    channels_first,
    convert_array,
    convert_shape,
    laid_out,
    parse_layout,
    relaid,
    told_its_layouts,
)
from .spelling import spatial
from .window import Window, canvas_size, patches, positions, window_labels, windows


def pool_windows(
    rank: int,
    pool_size: Axes,
    strides: Axes,
    padding: Axes,
    dilation: Axes,
    ceil_mode: bool = False,
) -> list[Window]:
    check_integers("pool_size", pool_size, rank, 1)
    return windows(pool_size, strides, padding, dilation, ceil_mode)


def divisors(shape: tuple[int, ...], axes: list[Window], count_include_pad: bool) -> Array:
    """How many elements each window averages. What `ceil_mode` adds is never counted."""
    total = np.ones((), np.int64)
    for axis, size in zip(axes, shape[2:]):
        starts = np.arange(static(axis.positions(size)))[:, None] * axis.stride - axis.before
        seen = starts + np.arange(static(axis.taps)) * axis.dilation
        inside = seen < size + axis.after if count_include_pad else (seen >= 0) & (seen < size)
        total = np.multiply.outer(total, inside.sum(1))
    return np.maximum(total, 1)


def pool_flops(call: Call, operands: Shapes, results: Shapes) -> int:
    return prod(results[0]) * prod(call.attrs["pool_size"])


def _maximum(x: Array, axes: list[Window], count_include_pad: bool) -> Array:
    return rounded(greatest(patches(wide(x), axes, limits(x.dtype)[0]), (2,))[:, :, 0], x)


def _average(x: Array, axes: list[Window], count_include_pad: bool) -> Array:
    total = patches(unbounded(x), axes).sum(2)
    return cast(quotient(total, divisors(x.shape, axes, count_include_pad)), x.dtype.name)


def _pool(name: str, rank: int, kernel: Callable[..., Array], counts_padding: bool = False) -> Op:
    plain, ones = channels_first(rank), (1,) * rank

    def infer(
        data: TensorType,
        *,
        pool_size: tuple[int, ...] = ones,
        strides: tuple[int, ...] = ones,
        padding: tuple[int, ...] = (0, 0) * rank,
        dilation: tuple[int, ...] = ones,
        ceil_mode: bool = False,
        count_include_pad: bool = counts_padding,
        layout: str = plain,
        out_layout: str | None = None,
    ) -> Type:
        """The maximum or the average of each window of each channel."""
        x = convert_shape(data.shape, layout, plain)
        axes = pool_windows(rank, pool_size, strides, padding, dilation, ceil_mode)
        return laid_out((*x[:2], *positions(axes, x)), out_layout or layout, data.dtype, data)

    def compute(
        x: Array,
        *,
        count_include_pad: bool,
        layout: str,
        out_layout: str | None,
        ceil_mode: bool,
        **window: Axes,
    ) -> Array:
        axes = pool_windows(rank, ceil_mode=ceil_mode, **window)
        result = kernel(convert_array(x, layout, plain), axes, count_include_pad)
        return convert_array(result, plain, out_layout or layout)

    op = operator(f"nn.{name}_pool{rank}d", kind=OpKind.CONTRACTION, precision="follows")(infer)
    op.meaning(compute)
    op.def_flops(pool_flops)
    op.def_scratch(canvas_size)
    op.def_axes(window_labels)
    told_its_layouts(op, "layout", blocks=True)
    return spatial(op, rank)


def _adaptive_average(
    plain: str, x: Array, *, output_size: Axes | None, layout: str, out_layout: str | None
) -> Array:
    total, counts = unbounded(convert_array(x, layout, plain)), np.ones((), np.int64)
    for axis, cells in enumerate(output_size or (), 2):
        size, index = total.shape[axis], np.arange(cells)
        starts, stops = index * size // cells, -(-(index + 1) * size // cells)
        sums = [total.take(range(*ends), axis).sum(axis) for ends in zip(starts, stops)]
        total = np.stack(sums, axis)
        counts = counts * along(stops - starts, (axis,), len(plain))
    return convert_array(cast(quotient(total, counts), x.dtype.name), plain, out_layout or layout)


def _adaptive_products(
    x: Expr, *, output_size: Axes | None, layout: str, out_layout: str | None
) -> Expr:
    if output_size is None or set(output_size) == {1}:
        space = [i for i, (letter, _) in enumerate(parse_layout(layout)) if letter.upper() in "DHW"]
        return relaid(mean(x, space, True) if output_size else x, layout, out_layout or layout)

    def pool(image: Array, size: Axes) -> Array:
        return _adaptive_average("NCHW", image, output_size=size, layout="NCHW", out_layout=None)

    return as_products(x, layout, out_layout or layout, output_size, pool)


def _adaptive_pool(rank: int) -> Op:
    plain = channels_first(rank)

    @operator(f"nn.adaptive_avg_pool{rank}d", kind=OpKind.CONTRACTION, precision="follows")
    def op(
        data: TensorType,
        *,
        output_size: tuple[int, ...] | None = None,
        layout: str = plain,
        out_layout: str | None = None,
    ) -> Type:
        """Averages over a grid of `output_size` cells, which by default is the data's size."""
        x = convert_shape(data.shape, layout, plain)
        if output_size is not None:
            check_integers("output_size", output_size, rank, 1)
        return laid_out((*x[:2], *(output_size or x[2:])), out_layout or layout, data.dtype, data)

    op.meaning(partial(_adaptive_average, plain))
    op.def_scratch(resampling_size)
    op.def_gradient(Composite(_adaptive_products))
    op.def_axes(window_labels)
    told_its_layouts(op, "layout", blocks=True)
    return spatial(op, rank)


max_pool1d, max_pool2d, max_pool3d = (_pool("max", rank, _maximum) for rank in (1, 2, 3))
# TVM's default for `count_include_pad` is False in two dimensions and True otherwise.
avg_pool1d, avg_pool2d, avg_pool3d = (_pool("avg", rank, _average, rank != 2) for rank in (1, 2, 3))
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = map(_adaptive_pool, (1, 2, 3))


def _by_axis(
    pool2d: Op,
    x: Expr,
    *,
    pool_size: Axes,
    strides: Axes,
    padding: Axes,
    dilation: Axes,
    layout: str,
    out_layout: str | None,
    **flags: bool,
) -> Expr:
    """Pooling is separable, so each axis in turn is pooled as the height of an image."""
    x = relaid(x, layout, plain := channels_first(len(pool_size)))
    for i, axis in enumerate(windows(pool_size, strides, padding, dilation)):
        before, (size, *after) = dims(x)[: 2 + i], dims(x)[2 + i :]
        image = reshaped(x, (1, sizes.product(before), size, sizes.product(after)))
        margins = axis.before, 0, axis.after, 0
        pooled = pool2d(
            image, (axis.taps, 1), (axis.stride, 1), margins, (axis.dilation, 1), **flags
        )
        x = reshaped(pooled, (*before, dims(pooled)[2], *after))
    return relaid(x, plain, out_layout or layout)


# Those in two dimensions have operators of their own for their gradients, in `ops.grad`.
max_pool1d.gradient = max_pool3d.gradient = Composite(partial(_by_axis, max_pool2d))
avg_pool1d.gradient = avg_pool3d.gradient = Composite(partial(_by_axis, avg_pool2d))

"""Maximum, average and adaptive average pools, of any rank and layout."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from termir.ir import Call, Op, OpKind, TensorType, Type, operator
from termir.ir.interpretations import Shapes

from ..common import (
    Array,
    cast,
    quotient,
    unbounded,
)
from .checks import check_integers
from .kernels import along, lowest, resampling_size
from .layout import channels_first, convert_array, convert_shape, laid_out
from .spelling import spatial
from .window import Window, canvas_size, patches, positions, windows


def pool_windows(rank: int, pool_size: Any, *window: Any, **named: Any) -> list[Window]:
    check_integers("pool_size", pool_size, rank, 1)
    return windows(pool_size, *window, **named)


def divisors(shape: tuple[int, ...], axes: list[Window], count_include_pad: bool) -> Array:
    """How many elements each window averages. What `ceil_mode` adds is never counted."""
    total = np.ones((), np.int64)
    for axis, size in zip(axes, shape[2:]):
        starts = np.arange(axis.positions(size))[:, None] * axis.stride - axis.before
        seen = starts + np.arange(axis.taps) * axis.dilation
        inside = seen < size + axis.after if count_include_pad else (seen >= 0) & (seen < size)
        total = np.multiply.outer(total, inside.sum(1))
    return np.maximum(total, 1)


def pool_flops(call: Call, operands: Shapes, results: Shapes) -> int:
    return prod(results[0]) * prod(call.attrs["pool_size"])


def _maximum(x: Array, axes: list[Window], count_include_pad: bool) -> Any:
    return patches(x, axes, lowest(x.dtype)).max(2)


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
        x: Array, *, count_include_pad: bool, layout: str, out_layout: str | None, **window: Any
    ) -> Array:
        axes = pool_windows(rank, **window)
        result = kernel(convert_array(x, layout, plain), axes, count_include_pad)
        return convert_array(result, plain, out_layout or layout)

    op = operator(f"nn.{name}_pool{rank}d", kind=OpKind.CONTRACTION)(infer)
    op.meaning(compute)
    op.def_flops(pool_flops)
    op.def_scratch(canvas_size)
    return spatial(op, rank)


def _adaptive_average(
    plain: str, x: Array, *, output_size: Any, layout: str, out_layout: str | None
) -> Array:
    total, counts = unbounded(convert_array(x, layout, plain)), np.ones((), np.int64)
    for axis, cells in enumerate(output_size or (), 2):
        size, index = total.shape[axis], np.arange(cells)
        starts, stops = index * size // cells, -(-(index + 1) * size // cells)
        sums = [total.take(range(*ends), axis).sum(axis) for ends in zip(starts, stops)]
        total = np.stack(sums, axis)
        counts = counts * along(stops - starts, (axis,), len(plain))
    return convert_array(cast(quotient(total, counts), x.dtype.name), plain, out_layout or layout)


def _adaptive_pool(rank: int) -> Op:
    plain = channels_first(rank)

    @operator(f"nn.adaptive_avg_pool{rank}d", kind=OpKind.CONTRACTION)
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
    return spatial(op, rank)


max_pool1d, max_pool2d, max_pool3d = (_pool("max", rank, _maximum) for rank in (1, 2, 3))
# TVM's default for `count_include_pad` is False in two dimensions and True otherwise.
avg_pool1d, avg_pool2d, avg_pool3d = (_pool("avg", rank, _average, rank != 2) for rank in (1, 2, 3))
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = map(_adaptive_pool, (1, 2, 3))

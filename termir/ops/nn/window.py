"""Sliding windows, which convolutions, pools and their gradients share."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from termir.ir import AxisLabels, Call, Shape, Size, TypeCheckError, sizes
from termir.ir.interpretations import Shapes

from ..common import Array, Axes, static
from .checks import check_integers
from .layout import channels_first, convert_shape


class Window(NamedTuple):
    """How a window moves along one axis, which is padded by `before` and `after`."""

    taps: Size
    stride: int
    dilation: int
    before: int
    after: int
    ceil_mode: bool = False
    """A last, partial window counts too, unless it would start beyond the data."""

    @property
    def span(self) -> Size:
        return None if self.taps is None else (self.taps - 1) * self.dilation + 1

    def positions(self, size: Size) -> Size:
        """How many places the window takes on an axis of this size."""
        if size is None or self.span is None:
            return None
        slack = self.after - self.span
        if self.ceil_mode:
            slack = max(static(slack) - 1, min(static(slack) + self.stride - 1, -1))
        count = (size + self.before + slack) // self.stride + 1
        if sizes.at_most(count, -1):
            raise TypeCheckError(f"a window of {self.span} does not fit an axis of {size}")
        return count

    def extent(self, positions: Size) -> Size:
        """The size of the shortest axis, without its padding, that has this many places."""
        if positions is None or self.span is None:
            return None
        return (positions - 1) * self.stride + self.span - self.before - self.after


def windows(
    taps: Sequence[Size], strides: Axes, padding: Axes, dilation: Axes, ceil_mode: bool = False
) -> list[Window]:
    """One window an axis. `padding` has every leading amount, then every trailing one."""
    rank = len(taps)
    check_integers("strides", strides, rank, 1)
    check_integers("dilation", dilation, rank, 1)
    check_integers("padding", padding, 2 * rank, 0)
    parts = zip(taps, strides, dilation, padding[:rank], padding[rank:])
    return [Window(*part, ceil_mode) for part in parts]


def positions(axes: Sequence[Window], shape: Sequence[Size]) -> Shape:
    """The spatial shape of the result for data of `shape`, which has channels first."""
    return tuple([axis.positions(size) for axis, size in zip(axes, shape[2:])])


def _padded(
    shape: Sequence[int],
    axes: Sequence[Window],
    counts: Sequence[int],
    fill: float,
    dtype: DTypeLike,
) -> tuple[Array, Array]:
    """A canvas that holds every window, and the part of it where data of `shape` lies."""
    spatial = [
        axis.before + max(size, static(axis.extent(max(count, 1))) + axis.after)
        for axis, size, count in zip(axes, shape[2:], counts)
    ]
    canvas = np.full((*shape[:2], *spatial), fill, dtype)
    inside = [slice(axis.before, axis.before + size) for axis, size in zip(axes, shape[2:])]
    return canvas, canvas[:, :, *inside]


def _views(canvas: Array, axes: Sequence[Window], counts: Sequence[int]) -> Array:
    """A view of the canvas with the axes `(N, C, *taps, *positions)`."""
    rank, spatial = len(axes), tuple(range(2, canvas.ndim))
    view = sliding_window_view(canvas, [static(a.span) for a in axes], spatial, writeable=True)
    places = [slice(0, count * axis.stride, axis.stride) for axis, count in zip(axes, counts)]
    view = view[:, :, *places, *[slice(None, None, axis.dilation) for axis in axes]]
    return view.transpose(0, 1, *[axis + rank for axis in spatial], *spatial)


def patches(x: Array, axes: Sequence[Window], fill: float = 0) -> Array:
    """What each tap sees at each position, as an array `(N, C, taps, *positions)`."""
    counts = [static(count) for count in positions(axes, x.shape)]
    canvas, inside = _padded(x.shape, axes, counts, fill, x.dtype)
    inside[...] = x
    seen = np.ascontiguousarray(_views(canvas, axes, counts))
    return seen.reshape(*x.shape[:2], prod(static(axis.taps) for axis in axes), *counts)


def overlap_add(parts: Array, axes: Sequence[Window], size: Sequence[int]) -> Array:
    """The transpose of `patches`: each part is added at the place that its tap sees."""
    counts = parts.shape[3:]
    canvas, inside = _padded((*parts.shape[:2], *size), axes, counts, 0, parts.dtype)
    view = _views(canvas, axes, counts)
    for number, tap in enumerate(np.ndindex(*[static(axis.taps) for axis in axes])):
        view[:, :, *tap] += parts[:, :, number]
    return inside


def canvas_size(call: Call, operands: Shapes, results: Shapes) -> int:
    """A bound on the padded data, which strides may leave far larger than the result."""
    layout = call.attrs.get("data_layout") or call.attrs["layout"]
    padding, strides = call.attrs["padding"], call.attrs["strides"]
    rank = len(strides)
    shape = convert_shape(operands[0], layout, channels_first(rank))
    margins = [0, 0, *map(sum, zip(padding[:rank], padding[rank:], strides))]
    return prod(size + more for size, more in zip(shape, margins) if isinstance(size, int))


def window_labels(call: Call) -> AxisLabels | None:
    """Windows overlap, so space is whole; and so are channels that are in groups."""
    attrs = call.attrs
    data = attrs[call.op.layout_attrs[0]]
    layouts = [data, attrs.get("kernel_layout", ""), attrs["out_layout"] or data]
    if not "".join(layouts).isalpha():
        return None
    taken, given = ("C", "C") if len(call.args) == 1 else ("I", "O")
    if attrs.get("groups", 1) > 1:
        taken = given = ""
    names = [{"N": "N", "C": taken}, {"I": taken, "O": given}, {"N": "N", "C": given}]
    *operands, result = [
        [known.get(letter) or None for letter in layout] for known, layout in zip(names, layouts)
    ]
    return AxisLabels(operands[: len(call.args)], [result])

"""Convolutions and transposed convolutions, of any rank and layout."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from termir.ir import (
    Call,
    Op,
    OpKind,
    Shape,
    Size,
    TensorType,
    Type,
    TypeCheckError,
    operator,
    sizes,
)
from termir.ir.domains import SIZE, Domain, Ints, TensorOf, one_of
from termir.ir.interpretations import Shapes

from ..common import (
    Array,
    cast,
    common_dtype,
    wide,
)
from .checks import check_groups, check_integers, divisors_of
from .layout import channels_first, convert_array, convert_shape, laid_out, layouts_of, shapes_in
from .spelling import spatial
from .window import Window, canvas_size, overlap_add, patches, positions, windows


def _windows(w: Shape, groups: int, strides: Any, padding: Any, dilation: Any) -> list[Window]:
    check_groups(w[0], groups)
    return windows(w[2:], strides, padding, dilation)


def _check_channels(found: Size, expected: Size) -> None:
    if sizes.differ(found, expected):
        raise TypeCheckError(f"the weight takes {expected} channels, but the data has {found}")


def _forward_shape(x: Shape, w: Shape, axes: list[Window], groups: int) -> Shape:
    _check_channels(x[1], sizes.apply("mul", w[1], groups))
    return (x[0], w[0], *positions(axes, x))


def _transposed_shape(x: Shape, w: Shape, axes: list[Window], groups: int, extra: Any) -> Shape:
    _check_channels(x[1], w[0])
    check_integers("output_padding", extra, len(axes), 0)
    if any(more >= axis.stride for more, axis in zip(extra, axes)):
        raise TypeCheckError("output_padding must be less than the stride")
    size = [sizes.apply("add", a.extent(n), more) for a, n, more in zip(axes, x[2:], extra)]
    if any(sizes.at_most(n, -1) for n in size):
        raise TypeCheckError("the padding is larger than the result")
    return (x[0], sizes.apply("mul", w[1], groups), *size)


def _forward(x: Array, w: Array, axes: list[Window], groups: int) -> Any:
    shape: Any = _forward_shape(x.shape, w.shape, axes, groups)
    depth = prod(w.shape[1:])
    columns = patches(x, axes).reshape(len(x), groups, depth, prod(shape[2:]))
    return np.matmul(w.reshape(groups, len(w) // groups, depth), columns).reshape(shape)


def _transposed(x: Array, w: Array, axes: list[Window], groups: int, extra: Any) -> Any:
    shape: Any = _transposed_shape(x.shape, w.shape, axes, groups, extra)
    depth = len(w) // groups
    rows = w.reshape(groups, depth, prod(w.shape[1:])).swapaxes(1, 2)
    parts = np.matmul(rows, x.reshape(len(x), groups, depth, prod(x.shape[2:])))
    return overlap_add(parts.reshape(*shape[:2], prod(w.shape[2:]), *x.shape[2:]), axes, shape[2:])


def _type(
    shape_of: Callable[..., Shape],
    plain_kernel: str,
    operands: tuple[TensorType, TensorType],
    layouts: tuple[str, str, str | None],
    out_dtype: str | None,
    groups: int,
    *window: Any,
) -> Type:
    data, weight = operands
    x = convert_shape(data.shape, layouts[0], "NC" + plain_kernel[2:])
    w = convert_shape(weight.shape, layouts[1], plain_kernel)
    shape = shape_of(x, w, _windows(w, groups, *window), groups)
    dtype = out_dtype or common_dtype(data, weight)
    return laid_out(shape, layouts[2] or layouts[0], dtype, data, weight)


def _compute(
    kernel: Callable[..., Array],
    plain_kernel: str,
    x: Array,
    w: Array,
    *,
    groups: int,
    data_layout: str,
    kernel_layout: str,
    out_layout: str | None,
    out_dtype: str | None,
    output_padding: Any = None,
    **window: Any,
) -> Array:
    plain, dtype = "NC" + plain_kernel[2:], out_dtype or x.dtype.name
    x = wide(convert_array(x, data_layout, plain), dtype)
    w = wide(convert_array(w, kernel_layout, plain_kernel), dtype)
    extra = () if output_padding is None else (output_padding,)
    result = kernel(x, w, _windows(w.shape, groups, **window), groups, *extra)
    return convert_array(cast(result, dtype), plain, out_layout or data_layout)


def _flops(plain_kernel: str, call: Call, operands: Shapes, results: Shapes) -> int:
    """Each result (or, transposed, each input) meets the weights of one of its channels."""
    elements = prod(results[0] if plain_kernel[0] == "O" else operands[0])
    letters = filter(str.isalpha, call.attrs["kernel_layout"].upper())
    return 2 * elements * prod(n for n, at in zip(operands[1], letters) if at != plain_kernel[0])


def _group_counts(data: TensorType, data_layout: str) -> Domain:
    rank = sum(map(str.isupper, data_layout)) - 2
    return divisors_of(convert_shape(data.shape, data_layout, channels_first(rank))[1])


def _weights(
    plain_kernel: str, data: TensorType, data_layout: str, kernel_layout: str, groups: int
) -> Domain:
    """With `out_dtype` the weight may have a dtype of its own."""
    _, channels, *space = convert_shape(data.shape, data_layout, "NC" + plain_kernel[2:])
    parts: dict[str, Domain | Size] = {"I": channels}
    if plain_kernel[0] == "O":
        parts["I"] = sizes.apply("floordiv", channels, groups)
        parts["O"] = SIZE if groups == 1 else one_of(groups, 2 * groups).rarely(SIZE)
    for letter, size in zip(plain_kernel[2:], space):
        parts[letter] = Ints(1, min(max(size, 1), 3) if isinstance(size, int) else 1).rarely(SIZE)
    shapes = shapes_in(kernel_layout, **parts)
    return TensorOf(shapes, one_of(data.dtype)).rarely(TensorOf(shapes))


def _convolutions(rank: int) -> tuple[Op, Op]:
    plain = channels_first(rank)
    outputs_first, inputs_first = "OI" + plain[2:], "IO" + plain[2:]
    ones, zeros = (1,) * rank, (0,) * rank

    @operator(f"nn.conv{rank}d", kind=OpKind.CONTRACTION)
    def forward(
        data: TensorType,
        weight: TensorType,
        *,
        strides: tuple[int, ...] = ones,
        padding: tuple[int, ...] = zeros * 2,
        dilation: tuple[int, ...] = ones,
        groups: int = 1,
        data_layout: str = plain,
        kernel_layout: str = outputs_first,
        out_layout: str | None = None,
        out_dtype: str | None = None,
    ) -> Type:
        """The cross-correlation of each group of channels with its filters."""
        layouts, window = (data_layout, kernel_layout, out_layout), (strides, padding, dilation)
        operands = data, weight
        return _type(_forward_shape, outputs_first, operands, layouts, out_dtype, groups, *window)

    @operator(f"nn.conv{rank}d_transpose", kind=OpKind.CONTRACTION)
    def transposed(
        data: TensorType,
        weight: TensorType,
        *,
        strides: tuple[int, ...] = ones,
        padding: tuple[int, ...] = zeros * 2,
        output_padding: tuple[int, ...] = zeros,
        dilation: tuple[int, ...] = ones,
        groups: int = 1,
        data_layout: str = plain,
        kernel_layout: str = inputs_first,
        out_layout: str | None = None,
        out_dtype: str | None = None,
    ) -> Type:
        """The gradient of a convolution with respect to its data."""
        layouts, window = (data_layout, kernel_layout, out_layout), (strides, padding, dilation)
        shape_of = partial(_transposed_shape, extra=output_padding)
        return _type(shape_of, inputs_first, (data, weight), layouts, out_dtype, groups, *window)

    forward.meaning(partial(_compute, _forward, outputs_first))
    transposed.meaning(partial(_compute, _transposed, inputs_first))
    for op, kernel in ((forward, outputs_first), (transposed, inputs_first)):
        op.def_flops(partial(_flops, kernel))
        op.def_scratch(canvas_size)
        op.def_domains(
            data=lambda data_layout: TensorOf(shapes_in(data_layout)),
            weight=partial(_weights, kernel),
            groups=_group_counts,
            kernel_layout=layouts_of(kernel),
        )
    return spatial(forward, rank), spatial(transposed, rank)


conv1d, conv1d_transpose = _convolutions(1)
conv2d, conv2d_transpose = _convolutions(2)
conv3d, conv3d_transpose = _convolutions(3)

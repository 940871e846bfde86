"""Convolutions and transposed convolutions, of any rank and layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np

from termir.ir import (
    Call,
    Expr,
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
from termir.ir import domains as dom
from termir.ir.interpretations import Shapes, Shares
from termir.ir.signature import Argument

from ..arrays import cast, wide
from ..common import Array, Axes, common_dtype, static
from ..index import strided_slice
from ..manipulate import reshaped, swapped
from ..operands import dims, need, rank
from ..unary import as_dtype
from .checks import check_groups, check_integers, divisors_of
from .layout import (
    channels_first,
    convert_array,
    convert_shape,
    laid_out,
    layouts_of,
    parse_layout,
    relaid,
    shapes_in,
    told_its_layouts,
)
from .spelling import spatial
from .window import Window, canvas_size, overlap_add, patches, positions, window_labels, windows


def _windows(w: Shape, groups: int, strides: Axes, padding: Axes, dilation: Axes) -> list[Window]:
    check_groups(w[0], groups)
    return windows(w[2:], strides, padding, dilation)


def _check_channels(found: Size, expected: Size) -> None:
    if sizes.differ(found, expected):
        raise TypeCheckError(f"the weight takes {expected} channels, but the data has {found}")


def _forward_shape(x: Shape, w: Shape, axes: list[Window], groups: int) -> Shape:
    _check_channels(x[1], sizes.apply("mul", w[1], groups))
    return (x[0], w[0], *positions(axes, x))


def _transposed_shape(x: Shape, w: Shape, axes: list[Window], groups: int, extra: Axes) -> Shape:
    _check_channels(x[1], w[0])
    check_integers("output_padding", extra, len(axes), 0)
    if any(more >= axis.stride for more, axis in zip(extra, axes)):
        raise TypeCheckError("output_padding must be less than the stride")
    size = [sizes.apply("add", a.extent(n), more) for a, n, more in zip(axes, x[2:], extra)]
    if any(sizes.at_most(n, -1) for n in size):
        raise TypeCheckError("the padding is larger than the result")
    return (x[0], sizes.apply("mul", w[1], groups), *size)


def _forward(x: Array, w: Array, axes: list[Window], groups: int) -> Array:
    shape = [static(size) for size in _forward_shape(x.shape, w.shape, axes, groups)]
    depth = prod(w.shape[1:])
    columns = patches(x, axes).reshape(len(x), groups, depth, prod(shape[2:]))
    return np.reshape(w.reshape(groups, len(w) // groups, depth) @ columns, shape)


def _transposed(x: Array, w: Array, axes: list[Window], groups: int, extra: Axes) -> Array:
    shape = [static(size) for size in _transposed_shape(x.shape, w.shape, axes, groups, extra)]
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
    *window: Axes,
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
    output_padding: Axes | None = None,
    **window: Axes,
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


def _channels(call: Call) -> tuple[int, int] | None:
    """In a grouped transposed convolution, one filter index serves a channel of every group."""
    kernel, out = call.attrs["kernel_layout"], call.attrs["out_layout"] or call.attrs["data_layout"]
    if not (kernel + out).isalpha() or (
        "output_padding" in call.attrs and call.attrs["groups"] > 1
    ):
        return None
    return kernel.index("O"), out.index("C")


def _depth(call: Call, weight: tuple[int, ...]) -> int:
    axes = parse_layout(call.attrs["kernel_layout"])
    return prod(size for size, (letter, _) in zip(weight, axes) if letter.upper() != "O")


def _cropped(x: Expr, wanted: Sequence[Size]) -> Expr:
    """The leading part of each spatial axis."""
    if all(map(sizes.equal, dims(x, 2), wanted)):
        return x
    axes = list(range(2, rank(x)))
    return strided_slice(x, axes, [0] * len(axes), wanted, assume_inbound=True)


def _gradient(
    forward: Op,
    transposed: Op,
    plain_kernel: str,
    g: Expr,
    y: Expr,
    x: Expr,
    w: Expr,
    *,
    strides: Axes,
    padding: Axes,
    dilation: Axes,
    groups: int,
    data_layout: str,
    kernel_layout: str,
    out_layout: str | None,
    **_: Argument,
) -> Shares:
    """A transposed convolution is the adjoint of the convolution that has the same weight."""
    need((data_layout + kernel_layout).isalpha(), "it needs layouts without blocks")
    plain, is_transposed = "NC" + plain_kernel[2:], plain_kernel[0] == "I"
    g = relaid(g, out_layout or data_layout, plain)
    data = relaid(as_dtype(x, g.ty.dtype), data_layout, plain)
    weight = relaid(as_dtype(w, g.ty.dtype), kernel_layout, plain_kernel)

    def toward_data() -> Expr:
        """Where the stride skipped the end of an axis, `output_padding` puts it back."""
        if is_transposed:
            return forward(g, weight, strides, padding, dilation, groups)
        axes, extra = windows(dims(weight, 2), strides, padding, dilation), []
        for axis, size, places in zip(axes, dims(data, 2), dims(g, 2)):
            missing = sizes.apply("sub", size, axis.extent(places))
            extra.append(missing if type(missing) is int else axis.stride - 1)
        return _cropped(
            transposed(g, weight, strides, padding, extra, dilation, groups), dims(data, 2)
        )

    def toward_weight() -> Expr:
        """The data, convolved over its batch with `g`. Stride and dilation change places."""
        image, filters = (g, data) if is_transposed else (data, g)
        if groups > 1:
            (batch, _, *space), depth = dims(image), dims(weight, 1)[0]
            image = swapped(reshaped(image, (batch, groups, depth, *space)), 0, 2)
            image = reshaped(image, (depth, groups * batch, *space))
        else:
            image = swapped(image, 0, 1)
        total = forward(image, swapped(filters, 0, 1), dilation, padding, strides, groups)
        return swapped(_cropped(total, dims(weight, 2)), 0, 1)

    return (
        lambda: as_dtype(relaid(toward_data(), plain, data_layout), x.ty.dtype),
        lambda: as_dtype(relaid(toward_weight(), plain_kernel, kernel_layout), w.ty.dtype),
    )


def _group_counts(data: TensorType, data_layout: str) -> dom.Domain:
    plain = channels_first(sum(map(str.isupper, data_layout)) - 2)
    return divisors_of(convert_shape(data.shape, data_layout, plain)[1])


def _weights(
    plain_kernel: str, data: TensorType, data_layout: str, kernel_layout: str, groups: int
) -> dom.Domain:
    """With `out_dtype` the weight may have a dtype of its own."""
    _, channels, *space = convert_shape(data.shape, data_layout, "NC" + plain_kernel[2:])
    parts: dict[str, dom.Domain | Size] = {"I": channels}
    if plain_kernel[0] == "O":
        parts["I"] = sizes.apply("floordiv", channels, groups)
        parts["O"] = dom.SIZE if groups == 1 else dom.one_of(groups, 2 * groups).rarely(dom.SIZE)
    for letter, size in zip(plain_kernel[2:], space):
        parts[letter] = dom.Ints(1, min(max(size, 1), 3) if isinstance(size, int) else 1).rarely(
            dom.SIZE
        )
    shapes = shapes_in(kernel_layout, **parts)
    return dom.TensorOf(shapes, dom.one_of(data.dtype)).rarely(dom.TensorOf(shapes))


def _convolutions(ndim: int) -> tuple[Op, Op]:
    plain = channels_first(ndim)
    outputs_first, inputs_first = "OI" + plain[2:], "IO" + plain[2:]
    ones, zeros = (1,) * ndim, (0,) * ndim

    @operator(f"nn.conv{ndim}d", kind=OpKind.CONTRACTION, precision="accumulates")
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

    @operator(f"nn.conv{ndim}d_transpose", kind=OpKind.CONTRACTION, precision="accumulates")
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
        op.def_gradient(partial(_gradient, forward, transposed, kernel))
        op.def_axes(window_labels)
        op.def_channels(_channels)
        op.def_depth(_depth)
        told_its_layouts(op, "data_layout", "kernel_layout")
        op.def_domains(
            data=lambda data_layout: dom.TensorOf(shapes_in(data_layout)),
            weight=partial(_weights, kernel),
            groups=_group_counts,
            kernel_layout=layouts_of(kernel),
        )
    return spatial(forward, ndim), spatial(transposed, ndim)


conv1d, conv1d_transpose = _convolutions(1)
conv2d, conv2d_transpose = _convolutions(2)
conv3d, conv3d_transpose = _convolutions(3)

"""Layers: products, convolutions, pools and normalisations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from termir import ops
from termir.formats.placeholders import with_shape
from termir.ir import Call, Expr, Size, TypeCheckError, const, get_op, sizes
from termir.ops.manipulate import permuted, reshaped
from termir.ops.nn.layout import channels_first
from termir.ops.operands import dims

from .images import spatial_axes
from .table import (
    Ints,
    as_ints,
    expands,
    extent,
    named_size,
    rank,
    relax,
    same_rank,
    tensor,
    types,
    unchanged_type,
)
from .tensors import expand_dims


def _each_rank(*patterns: str) -> list[str]:
    return [pattern.format(n) for pattern in patterns for n in (1, 2, 3)]


def _size(x: Expr, axis: int) -> Size:
    shape = tensor(x).shape
    return shape[axis] if shape and -len(shape) <= axis < len(shape) else None


expands("nn.leaky_relu")(lambda x, *, alpha=0.25: ops.nn.leakyrelu(x, alpha=alpha))
expands("nn.cross_entropy")(lambda x, y: ops.nn.cross_entropy_with_logits(ops.log(x), y))
types("nn.bias_add", "nn.group_norm", "nn.instance_norm")(unchanged_type)


# Products


@expands("nn.matmul", "nn.batch_matmul")
def _matmul(
    name: str,
    a: Expr,
    b: Expr,
    *,
    units: int | None = None,
    out_dtype: str | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Expr:
    ndim = 2 if name == "nn.matmul" else 3
    a, b = with_shape(a, (None,) * ndim, b), with_shape(b, (None,) * ndim, a)
    a, b = _transposed(a, ndim) if transpose_a else a, _transposed(b, ndim) if transpose_b else b
    return ops.matmul(a, b, out_dtype=out_dtype)


def _transposed(x: Expr, usual_rank: int = 2) -> Expr:
    *batch, rows, columns = range(tensor(x).ndim or usual_rank)
    return ops.permute_dims(x, axes=(*batch, columns, rows) if batch else None)


@expands("nn.dense")
def _dense(
    x: Expr, weight: Expr, *, units: int | None = None, out_dtype: str | None = None
) -> Expr:
    weight = with_shape(weight, (units, _size(x, -1)), x)
    return ops.matmul(x, _transposed(weight), out_dtype=out_dtype)


@expands("nn.bias_add")
def _bias_add(x: Expr, bias: Expr, *, axis: int = 1) -> Expr:
    bias = with_shape(bias, (_size(x, axis),), x)
    after = -axis - 1 if axis < 0 else rank(x) - axis - 1
    if not 0 <= after < (tensor(x).ndim or 64) or tensor(bias).ndim not in (1, None):
        raise TypeCheckError(f"nn.bias_add needs a vector, and an operand with an axis {axis}")
    return x + (expand_dims(bias, axis=1, num_newaxis=after) if after else bias)


@expands(*_each_rank("nn.conv{}d", "nn.conv{}d_transpose"))
def _convolution(
    name: str,
    x: Expr,
    weight: Expr,
    *,
    channels: int | None = None,
    kernel_size: Ints | None = None,
    groups: int = 1,
    **attrs: object,
) -> Expr:
    attrs = {**get_op(name).defaults, **attrs, "groups": groups}
    data, kernel = str(attrs["data_layout"]), str(attrs["kernel_layout"])
    inputs, is_transposed = _size(x, data.index("C")), name.endswith("_transpose")
    may_multiply = not is_transposed and inputs in (None, groups) and 1 < groups != channels
    if (data + kernel).isalpha():
        taps: dict[str, Size] = dict(zip("WHD", as_ints(kernel_size or ())[::-1]))
        if not may_multiply:
            taps |= {"O": channels, "I": inputs}
            shared = "O" if is_transposed else "I"
            taps[shared] = sizes.apply("floordiv", taps[shared], groups)
        weight = with_shape(weight, tuple(map(taps.get, kernel)), x)
    if may_multiply and channels is not None:
        weight = _one_filter_a_channel(weight, groups, kernel)
    margins = np.ravel(np.array(attrs["padding"]))
    if not is_transposed or (margins >= 0).all():
        return relax(name, x, weight, **attrs)
    # Padding crops the result, so ONNX's importer asks for a larger one by negative padding.
    result = relax(name, x, weight, **attrs | {"padding": margins.clip(0).tolist()})
    axes = spatial_axes(str(attrs["out_layout"] or data))
    return _padded(result, axes, np.resize((-margins).clip(0), 2 * len(axes)).tolist())


def _padded(x: Expr, axes: Sequence[int], padding: Sequence[int]) -> Expr:
    """With zeros. `padding` has all that lead, and then all that trail."""
    widths = np.zeros((rank(x), 2), int)
    widths[list(axes)] = np.reshape(padding, (2, -1)).T
    return ops.nn.pad(x, pad_width=widths.ravel().tolist())


def _one_filter_a_channel(weight: Expr, groups: int, layout: str) -> Expr:
    """Relay's depthwise weights may have `(groups, multiplier)` for their outputs and inputs."""
    outputs, inputs = layout.find("O"), layout.find("I")
    if named_size(weight, outputs) != groups:
        return weight
    order = [axis for axis in range(rank(weight)) if axis != inputs]
    order.insert(at := order.index(outputs) + 1, inputs)
    paired = permuted(weight, order)
    new = list(dims(paired))
    merged = reshaped(paired, [*new[: at - 1], new[at - 1] * new[at], 1, *new[at + 1 :]])
    return permuted(merged, np.argsort(order).tolist())


# Pools. Relay gives each result the layout of its operand, whatever `out_layout` says.


@expands("nn.global_avg_pool2d", "nn.global_max_pool2d")
def _global_pool(name: str, x: Expr, *, layout: str = "NCHW", out_layout: str = "") -> Expr:
    return relax("mean" if "avg" in name else "max", x, axis=spatial_axes(layout), keepdims=True)


@expands(*_each_rank("nn.adaptive_avg_pool{}d"))
def _adaptive_pool(
    name: str, x: Expr, *, output_size: Ints | None = None, out_layout: str = "", **attrs: object
) -> Expr:
    return relax(name, x, output_size=output_size or None, **attrs)


@expands(*_each_rank("nn.adaptive_max_pool{}d"))
def _adaptive_max_pool(
    name: str, x: Expr, *, output_size: Ints | None = None, layout: str = "", out_layout: str = ""
) -> Expr:
    """An axis at a time. A window that is shorter than the others repeats its last element."""
    for axis, cells in _cells(name, layout, output_size):
        if cells == 1:
            x = ops.max(x, axis=axis, keepdims=True)
            continue
        edges = np.arange(cells + 1) * extent(x, axis)
        first, last = edges[:-1] // cells, (edges[1:] - 1) // cells
        windows = np.minimum(first[:, None] + np.arange(max(last - first) + 1), last[:, None])
        x = ops.max(ops.take(x, const(windows), axis=axis), axis=axis + 1)
    return x


def _cells(name: str, layout: str, output_size: Ints | None) -> list[tuple[int, int]]:
    axes = spatial_axes(layout or channels_first(int(name[-2])))
    counts = as_ints(output_size or ())
    return list(zip(axes, counts * len(axes) if len(counts) == 1 else counts))


types(*_each_rank("nn.adaptive_max_pool{}d"))(same_rank)


@expands(*_each_rank("nn.max_pool{}d", "nn.avg_pool{}d"))
def _pool(name: str, x: Expr, *, out_layout: str = "", **attrs: object) -> Expr:
    pool = relax(name, x, **attrs)
    assert isinstance(pool, Call)
    if any(pool.attrs["padding"]) and "count_include_pad" not in attrs:
        pool = pool.replace(attrs=pool.attrs.of(pool.attrs, count_include_pad=False))
    return _with_every_window(pool) if pool.attrs["ceil_mode"] else pool


def _with_every_window(pool: Call) -> Expr:
    """With `ceil_mode`, Relax drops a last window that starts beyond the data. Relay keeps it."""
    (x,), name, attrs = pool.args, pool.op.name, dict(pool.attrs.items())
    count, strides = len(attrs["strides"]), attrs["strides"]
    before, after = attrs["padding"][:count], attrs["padding"][count:]
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(attrs["pool_size"], attrs["dilation"])]
    if all(pad + stride <= span for pad, stride, span in zip(after, strides, spans)):
        return pool
    if attrs["count_include_pad"] and "avg" in name:  # the padding counts, but not what is added
        x = _padded(x, spatial_axes(attrs["layout"]), attrs["padding"])
        before = after = (0,) * count
    padding = (*before, *[pad + stride - 1 for pad, stride in zip(after, strides)])
    attrs |= {"padding": padding, "ceil_mode": False, "count_include_pad": False}
    every = relax(name, x, **attrs)
    shape, dtype = tensor(every).shape, tensor(every).dtype
    if every.ty is pool.ty and shape is not None and None not in shape:
        return pool
    if "max" in name and dtype in ("float16", "float32", "float64"):  # of a window with no data
        return ops.maximum(every, float(np.finfo(str(dtype)).min))
    return every


# Normalisations, as `SimplifyInference` defines them


@expands("nn.batch_norm")
def _batch_norm(
    x: Expr, *vectors: Expr, axis: int = 1, training: bool = False, **attrs: object
) -> Expr:
    return relax("nn.batch_norm", x, *vectors, axis=axis, training=training, **attrs)


@expands("nn.layer_norm")
def _layer_norm(*args: Expr, axis: int = -1, **attrs: object) -> Expr:
    return relax("nn.layer_norm", *args, **{"axes": (axis,), **attrs})


@expands("nn.group_norm", "nn.instance_norm")
def _channel_norm(name: str, x: Expr, *vectors: Expr, axis: int = 1, **attrs: object) -> Expr:
    if "axes" in attrs:
        return relax(name, x, *vectors, **attrs)
    channel = range(rank(x))[axis]
    first = channel if name == "nn.group_norm" else 1
    axes = [n for n in range(first, rank(x)) if n != channel]
    return relax(name, x, *vectors, channel_axis=channel, axes=axes, **attrs)


@expands("nn.lrn")
def _lrn(
    x: Expr,
    *,
    size: int = 5,
    axis: int = 1,
    bias: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
) -> Expr:
    """The mean square of the neighbours is a pool, to which the axis is one of three in space."""
    window, padding, place = [1] * 3, [0] * 6, range(4)[axis] - 1
    window[place], padding[place], padding[place + 3] = size, size // 2, (size - 1) // 2
    squares = ops.expand_dims(x * x, axis=1)
    means = ops.nn.avg_pool3d(squares, pool_size=window, padding=padding, count_include_pad=True)
    return x / ops.power(ops.squeeze(means, axis=1) * alpha + bias, beta)


@expands("nn.l2_normalize")
def _l2_normalize(x: Expr, *, eps: float, axis: Ints | None = None) -> Expr:
    return x / ops.sqrt(ops.maximum(ops.sum(x * x, axis=axis or None, keepdims=True), eps))

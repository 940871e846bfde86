"""The operators under `nn.` and `image.`."""

from __future__ import annotations

import re

import numpy as np

from termir import ops
from termir.ir import Call, Constant, Expr, TypeCheckError, UnsupportedError, sizes

from .table import Ints, as_ints, expands, rank, relax, shape_of, tensor, with_shape
from .tensors import expand_dims


def _each_rank(*patterns: str) -> list[str]:
    return [pattern.format(n) for pattern in patterns for n in (1, 2, 3)]


def _spatial_axes(layout: str) -> list[int]:
    letters = re.sub(r"\d", "", layout)
    return [letters.index(axis) for axis in "DHW" if axis in letters]


expands("nn.leaky_relu")(lambda x, *, alpha=0.25: ops.nn.leakyrelu(x, alpha=alpha))
expands("image.affine_grid")(lambda x, *, target_shape: ops.image.affine_grid(x, target_shape))


@expands("image.grid_sample")
def _grid_sample(x: Expr, grid: Expr, *, align_corners: bool = True, **attrs: object) -> Expr:
    return relax("image.grid_sample", x, grid, align_corners=align_corners, **attrs)


# Products


@expands("nn.matmul", "nn.batch_matmul")
def _matmul(
    _: str,
    a: Expr,
    b: Expr,
    *,
    units: int | None = None,
    out_dtype: str | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Expr:
    a, b = _transposed(a) if transpose_a else a, _transposed(b) if transpose_b else b
    return ops.matmul(a, b, out_dtype=out_dtype)


def _transposed(x: Expr) -> Expr:
    *batch, rows, columns = range(tensor(x).ndim or 2)
    return ops.permute_dims(x, axes=(*batch, columns, rows) if batch else None)


@expands("nn.dense")
def _dense(
    x: Expr, weight: Expr, *, units: int | None = None, out_dtype: str | None = None
) -> Expr:
    shape = tensor(x).shape
    weight = with_shape(weight, (units, shape[-1] if shape else None), x)
    return ops.matmul(x, _transposed(weight), out_dtype=out_dtype)


@expands("nn.bias_add")
def _bias_add(x: Expr, bias: Expr, *, axis: int = 1) -> Expr:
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
    shape = tensor(x).shape
    if shape and kernel_size and not name.endswith("_transpose"):
        if not {"data_layout", "kernel_layout"} & attrs.keys():
            inputs = sizes.apply("floordiv", shape[1], groups)
            weight = with_shape(weight, (channels, inputs, *as_ints(kernel_size)), x)
        if groups > 1 and channels not in (None, groups):
            weight = _one_filter_a_channel(weight, groups, str(attrs.get("kernel_layout", "OI")))
    return relax(name, x, weight, groups=groups, **attrs)


def _one_filter_a_channel(weight: Expr, groups: int, layout: str) -> Expr:
    """Relay's depthwise weights may have `(groups, multiplier)` for their outputs and inputs."""
    shape, outputs, inputs = list(tensor(weight).shape or ()), layout.find("O"), layout.find("I")
    if not shape or shape[outputs] != groups:
        return weight
    if inputs != outputs + 1:
        raise UnsupportedError(f"a depthwise multiplier in the layout {layout} is not supported")
    shape[outputs : inputs + 1] = sizes.product(shape[outputs : inputs + 1]), 1
    return ops.reshape(weight, shape)


# Pools. Relay gives each result the layout of its operand, whatever `out_layout` says.


@expands("nn.global_avg_pool2d", "nn.global_max_pool2d")
def _global_pool(name: str, x: Expr, *, layout: str = "NCHW", out_layout: str = "") -> Expr:
    return relax("mean" if "avg" in name else "max", x, axis=_spatial_axes(layout), keepdims=True)


@expands(*_each_rank("nn.adaptive_avg_pool{}d"))
def _adaptive_pool(
    name: str, x: Expr, *, output_size: Ints | None = None, out_layout: str = "", **attrs: object
) -> Expr:
    return relax(name, x, output_size=output_size or None, **attrs)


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
        widths = np.zeros((rank(x), 2), int)
        widths[_spatial_axes(attrs["layout"])] = list(zip(before, after))
        x, before, after = ops.nn.pad(x, pad_width=widths.ravel().tolist()), *[(0,) * count] * 2
    padding = (*before, *[pad + stride - 1 for pad, stride in zip(after, strides)])
    attrs |= {"padding": padding, "ceil_mode": False, "count_include_pad": False}
    every = relax(name, x, **attrs)
    shape, dtype = tensor(every).shape, tensor(every).dtype
    if every.ty is pool.ty and shape is not None and None not in shape:
        return pool
    if "max" in name and dtype in ("float16", "float32", "float64"):  # of a window with no data
        return ops.maximum(every, float(np.finfo(str(dtype)).min))
    return every


@expands("nn.pad")
def _pad(
    x: Expr,
    value: Expr | None = None,
    *,
    pad_width: tuple[Ints, ...],
    pad_mode: str = "constant",
    pad_value: float = 0.0,
) -> Expr:
    if isinstance(value, Constant):
        pad_value = float(value.data.item())
    elif value is not None:
        raise UnsupportedError("nn.pad needs a literal as its value")
    widths = [width for pair in pad_width for width in as_ints(pair)]
    mode = "replicate" if pad_mode == "edge" else pad_mode
    return relax("nn.pad", x, pad_width=widths, pad_mode=mode, pad_value=pad_value)


# Normalisations, as `SimplifyInference` defines them


@expands("nn.batch_norm")
def _batch_norm(
    x: Expr, *vectors: Expr, axis: int = 1, training: bool = False, **attrs: object
) -> Expr:
    shape = tensor(x).shape
    typed = [with_shape(vector, (shape[axis] if shape else None,), x) for vector in vectors]
    return relax("nn.batch_norm", x, *typed, axis=axis, training=training, **attrs)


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


@expands("image.resize2d", "image.resize3d")
def _resize(
    name: str,
    x: Expr,
    *,
    size: Ints,
    rounding_method: str = "round",
    cubic_alpha: float = -0.5,
    **attrs: object,
) -> Expr:
    def resized(x: Expr, size: tuple[object, ...], rounding: str) -> Expr:
        return relax(name, x, size, rounding_method=rounding, cubic_alpha=cubic_alpha, **attrs)

    mode = attrs.get("coordinate_transformation_mode")
    rounding = rounding_method or ("round" if mode == "align_corners" else "floor")
    rounding = "round_prefer_ceil" if rounding == "round" else rounding
    if (name, attrs.get("method"), mode) != ("image.resize2d", "nearest_neighbor", "asymmetric"):
        return resized(x, size, rounding)
    # TOPI divides integers along an axis that grows by a whole factor, whatever the rounding.
    height, width = (shape_of(x)[n] for n in _spatial_axes(str(attrs.get("layout", "NCHW"))))
    down, across = (
        "floor" if isinstance(old, int) and old and new % old == 0 else rounding
        for old, new in zip((height, width), size, strict=True)
    )
    if down == across:
        return resized(x, size, down)
    if down == "floor":
        return resized(resized(x, (height, size[1]), across), size, down)
    return resized(resized(x, (size[0], width), down), size, across)

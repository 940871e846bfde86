"""The readers of convolutions, pools and normalisations."""

from __future__ import annotations

from functools import partial
from typing import TypeAlias

import numpy as np

from termir import ops
from termir.ir import (
    Call,
    Constant,
    Expr,
    Op,
    Shape,
    const,
)
from termir.ops import nn
from termir.ops.common import positive_axis, require

from .. import counterparts as table
from ..counterparts import FLOATS
from .common import Site, fixed, reads, shape_of

_Window: TypeAlias = int | tuple[int, ...]


def _window(
    op_type: str, x: Expr, taps: Shape, auto_pad: str, attributes: dict[str, _Window]
) -> tuple[Op, dict[str, _Window]]:
    """Our operator and its attributes, with automatic padding made explicit."""
    rank = len(taps)
    is_usable = x.ty.dtype in FLOATS or op_type == "MaxPool"
    require(1 <= rank <= 3 and is_usable, "we have none of this rank and dtype")
    require(auto_pad == "NOTSET" or "pads" not in attributes, "the padding is given twice")
    if auto_pad in ("SAME_UPPER", "SAME_LOWER") and op_type != "ConvTranspose":
        strides = np.broadcast_to(attributes.get("strides", 1), rank).tolist()
        require(np.max(attributes.get("dilations", 1)) == 1 and 0 not in strides, "dilated")
        totals = [
            k - (1 if step == 1 else fixed(size) % step or step)
            for size, k, step in zip(shape_of(x)[2:], map(fixed, taps), strides)
        ]
        require(op_type == "Conv" or min(totals) >= 0, "onnxruntime crops the data")
        totals = [max(total, 0) for total in totals]
        halves = [total // 2 for total in totals], [total - total // 2 for total in totals]
        before, after = halves if auto_pad == "SAME_UPPER" else halves[::-1]
        attributes["pads"] = (*before, *after)
    else:
        require(auto_pad in ("NOTSET", "VALID"), "automatic padding")
    for name, count in (("strides", rank), ("dilations", rank), ("pads", 2 * rank)):
        require(name not in attributes or np.shape(attributes[name]) == (count,), "a wrong length")
    ours = {table.WINDOW[name]: value for name, value in attributes.items()}
    return table.SPATIAL[op_type][rank - 1], ours


def _with_windows(call: Call) -> Call:
    """Where a window is larger than the data, onnxruntime may give one result and we none."""
    require(0 not in shape_of(call)[2:], "no window fits")
    return call


def _convolution(
    op_type: str,
    site: Site,
    x: Expr,
    w: Expr,
    bias: Expr | None = None,
    *,
    auto_pad: str = "NOTSET",
    **attributes: _Window,
) -> Expr | None:
    taps = shape_of(w)[2:]
    require(attributes.pop("kernel_shape", taps) == taps, "the kernel has another shape")
    op, attrs = _window(op_type, x, taps, auto_pad, attributes)
    result = _with_windows(op(x, w, **attrs))
    if bias is None:
        return result
    channels = fixed(shape_of(bias)[0])
    require(bias.ty.ndim == 1 and table.channels(result) == channels, "a wrong bias")
    shape = (1, channels, *[1] * len(taps))
    if isinstance(bias, Constant):
        return result + const(bias.data.reshape(shape))
    return result + ops.reshape(bias, shape)


def _pool(
    op_type: str,
    site: Site,
    x: Expr,
    *,
    kernel_shape: tuple[int, ...],
    auto_pad: str = "NOTSET",
    storage_order: int = 0,
    **attributes: _Window,
) -> Expr | None:
    attributes["ceil_mode"] = bool(attributes.get("ceil_mode"))
    require(auto_pad == "NOTSET" or not attributes["ceil_mode"], "runtimes differ on these two")
    if op_type == "AveragePool":
        attributes["count_include_pad"] = counts = bool(attributes.get("count_include_pad"))
        is_dilated = np.max(attributes.get("dilations", 1)) > 1
        require(not (counts and is_dilated and attributes["ceil_mode"]), "runtimes differ on these")
    op, attrs = _window(op_type, x, kernel_shape, auto_pad, attributes)
    return _with_windows(op(x, pool_size=kernel_shape, **attrs))


for _name in ("Conv", "ConvTranspose"):
    reads(_name)(partial(_convolution, _name))
for _name in ("MaxPool", "AveragePool"):
    reads(_name)(partial(_pool, _name))


@reads("GlobalAveragePool")
def _(site: Site, x: Expr) -> Expr | None:
    op, _ = _window("GlobalAveragePool", x, shape_of(x)[2:], "NOTSET", {})
    return op(x, output_size=(1,) * len(shape_of(x)[2:]))


@reads("GlobalMaxPool")
def _(site: Site, x: Expr) -> Expr | None:
    shape = shape_of(x)
    require(len(shape) > 2 and 0 not in shape and x.ty.dtype in FLOATS, "invalid")
    return ops.max(x, axis=list(range(2, len(shape))), keepdims=True)


@reads("BatchNormalization")
def _(
    site: Site,
    *inputs: Expr,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Expr | None:
    require(len(inputs) == 5 and spatial and not training_mode, "not for inference")
    return nn.batch_norm(*inputs, axis=1, epsilon=epsilon, training=False)[0]


@reads("InstanceNormalization")
def _(site: Site, x: Expr, gamma: Expr, beta: Expr, *, epsilon: float = 1e-5) -> Expr | None:
    axes = list(range(2, len(shape_of(x))))
    return nn.instance_norm(x, gamma, beta, channel_axis=1, axes=axes, epsilon=epsilon)


@reads("LayerNormalization")
def _(
    site: Site, *inputs: Expr, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Expr | None:
    x, gamma, *shift = inputs
    (beta,) = shift or [gamma]  # it is not read
    rank = len(shape_of(x))
    axes = list(range(positive_axis(axis, rank) - rank, 0))
    require(stash_type == 1 and x.ty.dtype != "float64", "another precision")
    require(gamma.ty.shape == beta.ty.shape and 1 not in map(fixed, shape_of(gamma)), "broadcasts")
    return nn.layer_norm(x, gamma, beta, axes=axes, epsilon=epsilon, center=bool(shift))


@reads("RMSNormalization")
def _(
    site: Site, x: Expr, scale: Expr, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Expr | None:
    axes = list(range(positive_axis(axis, rank := len(shape_of(x))) - rank, 0))
    require(stash_type == 1 and x.ty.dtype == scale.ty.dtype != "float64", "another precision")
    require(1 not in map(fixed, shape_of(scale)), "broadcasts")
    return nn.rms_norm(x, scale, axes=axes, epsilon=epsilon)


@reads("Swish")
def _(site: Site, x: Expr, *, alpha: float = 1.0) -> Expr | None:
    return nn.silu(x) if alpha == 1 else None

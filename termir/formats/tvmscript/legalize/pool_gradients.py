"""The gradients of pools that TVM's `pool_grad` cannot compile, or gets wrong."""

from __future__ import annotations

import numpy as np

from termir import ops
from termir.ir import Call, Expr, ShapeExpr, UnsupportedError, const, dtypes, sizes
from termir.ops.common import ceil_divide
from termir.ops.nn.layout import relaid
from termir.ops.nn.pool import divisors, pool_windows
from termir.ops.nn.window import patches

from .building import dtype, reshaped, shape, spread
from .table import rewrite

_WINDOW = ("pool_size", "strides", "padding", "dilation", "ceil_mode")


@rewrite(ops.grad.max_pool2d_backward, ops.grad.avg_pool2d_backward, foreign_only=True)
def pool_gradient_as_scatter(call: Call) -> Expr | None:
    """It lacks dilation and `out_layout`, and with `ceil_mode` it counts other windows.

    Each tap of each window adds its share to the element that it sees. The padding is one more
    element after the last, which is then cut off.
    """
    layout, out_layout = call.attrs["layout"], call.attrs["out_layout"] or call.attrs["layout"]
    is_plain = set(call.attrs["dilation"]) == {1} and not call.attrs["ceil_mode"]
    if (is_plain and out_layout == layout) or not dtypes.is_float(dtype(call)):
        return None
    gradient, x = relaid(call.args[0], out_layout, "NCHW"), relaid(call.args[1], layout, "NCHW")
    batch, channels, height, width = shape(x)
    if not (isinstance(height, int) and isinstance(width, int)):
        raise UnsupportedError(f"TVM can compute this {call.op.name} only for a known image size")
    area, windows = height * width, pool_windows(2, *[call.attrs[name] for name in _WINDOW])
    seen = patches(np.arange(area).reshape(1, 1, height, width), windows, area)
    shares: Expr
    if call.op is ops.grad.avg_pool2d_backward:
        counts = divisors((1, 1, height, width), windows, call.attrs["count_include_pad"])
        shares = ops.expand_dims(gradient / const(counts, dtype(x)), axis=2)
    else:
        flat = reshaped(x, (batch, channels, area))
        padded = ops.nn.pad(flat, pad_width=(0, 0, 0, 0, 0, 1), pad_value=-np.inf)
        best = ops.argmax(ops.take(padded, const(seen[0, 0]), axis=2), axis=2, keepdims=True)
        is_best = ops.equal(best, const(np.arange(seen.shape[2]).reshape(-1, 1, 1)))
        shares = ops.where(is_best, ops.expand_dims(gradient, axis=2), const(0, dtype(x)))
    rows = (batch, channels, seen.size)
    shares = reshaped(spread(shares, (batch, channels, *seen.shape[2:])), rows)
    total = ops.zeros(ShapeExpr((batch, channels, area + 1)), dtype=dtype(x))
    places = spread(const(seen.ravel()), rows)
    total = ops.scatter_elements(total, places, shares, axis=2, reduction="add")
    return relaid(reshaped(ops.strided_slice(total, [2], [0], [area]), shape(x)), "NCHW", layout)


@rewrite(ops.grad.max_pool2d_backward, ops.grad.avg_pool2d_backward)
def miscounted_windows(call: Call) -> Expr | None:
    """TVM has `ceil_mode` right if the last window starts in the data, and counts only that."""
    attrs = call.attrs
    if set(attrs["dilation"]) == {1} and attrs["out_layout"] in (None, attrs["layout"]):
        image = shape(relaid(call.args[1], attrs["layout"], "NCHW"))[2:]
        windows = pool_windows(2, *[attrs[name] for name in _WINDOW])
        agree = all(
            w.positions(size)
            == ceil_divide(
                sizes.total([size, w.before, w.after, w.stride, sizes.product([w.taps, -1])]),
                w.stride,
            )
            for size, w in zip(image, windows)
        )
        if agree and not attrs["count_include_pad"]:
            return None
    return pool_gradient_as_scatter(call)

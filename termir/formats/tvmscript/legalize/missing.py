"""Calls for which TVM has no kernel, spelled with those that it has.

A function that was written for TVM keeps them: its author may have a backend that takes them.
"""

from __future__ import annotations

import numpy as np

from termir import ops
from termir.ir import Call, Constant, Expr, TypeCheckError, const, dtypes
from termir.ops.nn.layout import relaid
from termir.ops.unary import as_dtype

from .arithmetic import computed_in, in_plain_layout
from .building import dtype, shape, spread, with_attrs
from .table import rewrite

_MAX_POOLS = (ops.nn.max_pool1d, ops.nn.max_pool2d, ops.nn.max_pool3d)
_ADAPTIVE = (ops.nn.adaptive_avg_pool1d, ops.nn.adaptive_avg_pool2d, ops.nn.adaptive_avg_pool3d)
_POOLS = (*_MAX_POOLS, *_ADAPTIVE, ops.nn.avg_pool1d, ops.nn.avg_pool2d, ops.nn.avg_pool3d)
_CONVOLUTIONS = (ops.nn.conv1d, ops.nn.conv2d, ops.nn.conv3d)
_TRANSPOSED = (ops.nn.conv1d_transpose, ops.nn.conv2d_transpose, ops.nn.conv3d_transpose)
_QUANTIZED = ("int8", "uint8", "int16", "uint16")


@rewrite(ops.power, foreign_only=True)
def power_of_integers(call: Call) -> Expr | None:
    """By squaring: `x ** n` is the product of `x ** 2 ** i` over the bits of `n` that are set."""
    if dtypes.is_float(kind := dtype(call)):
        return None
    if kind == "bool":
        return computed_in("int32", call)
    (x, n), zero, one = call.args, const(0, kind), const(1, kind)
    largest = n.data.max(initial=0) if isinstance(n, Constant) else np.iinfo(kind).max
    result, square = spread(one, shape(call)), x
    for bit in range(max(int(largest).bit_length(), 1)):
        is_clear = ops.equal(ops.bitwise_and(n, const(1 << bit, kind)), zero)
        result = ops.where(is_clear, result, result * square)
        square = square * square
    if kind.startswith("uint") or (isinstance(n, Constant) and (n.data >= 0).all()):
        return result
    # A negative power truncates to 0, but for those of 1 and -1, which the lowest bit decides.
    return ops.where(ops.logical_or(n >= zero, ops.equal(ops.abs(x), one)), result, zero)


@rewrite(*_MAX_POOLS, ops.left_shift, ops.right_shift, ops.layout_transform, foreign_only=True)
def on_booleans(call: Call) -> Expr | None:
    return computed_in("int32", call) if dtype(call.args[0]) == "bool" else None


@rewrite(ops.log_add_exp, foreign_only=True)
def logarithm_of_integers(call: Call) -> Expr | None:
    return None if dtypes.is_float(dtype(call)) else computed_in("float64", call)


@rewrite(*_ADAPTIVE, foreign_only=True)
def adaptive_pool_without_a_size(call: Call) -> Expr | None:
    """Each window is one element."""
    layout = call.attrs["layout"]
    if call.attrs["output_size"] is not None or call.attrs["out_layout"] not in (None, layout):
        return None
    return call.args[0]


@rewrite(*_POOLS, ops.image.resize2d, ops.image.resize3d, ops.image.grid_sample, foreign_only=True)
def in_another_layout(call: Call) -> Expr | None:
    """TVM pools in one layout, resizes in two, and samples only with the channels first."""
    (x, *others), layout = call.args, call.attrs["layout"]
    out = call.attrs.get("out_layout") or layout
    plain = "NC" + "".join(axis for axis in "DHW" if axis in layout)
    has_kernel = [plain] if call.op is ops.image.grid_sample else [plain, f"N{plain[2:]}C"]
    if out == layout and (call.op in _POOLS or layout in has_kernel):
        return None
    layouts = {name: plain for name in ("layout", "out_layout") if name in call.attrs}
    try:
        return relaid(with_attrs(call, relaid(x, layout, plain), *others, **layouts), plain, out)
    except TypeCheckError:  # the blocks do not divide the axis, or it is symbolic
        return None


@rewrite(*_CONVOLUTIONS, *_TRANSPOSED, foreign_only=True)
def convolution_in_another_layout(call: Call) -> Expr | None:
    """TVM has no blocks and no second layout for the result, and transposes only in NCHW."""
    data, kernel = call.attrs["data_layout"], call.attrs["kernel_layout"]
    has_kernel = call.op in _CONVOLUTIONS and (data + kernel).isupper()
    if has_kernel and call.attrs["out_layout"] in (None, data):
        return None
    try:
        return in_plain_layout(call)
    except TypeCheckError:
        return None


@rewrite(ops.quantize, ops.dequantize, foreign_only=True)
def quantization_of_other_dtypes(call: Call) -> Expr | None:
    x, scale, zero = call.args
    real, stored = (x, call) if call.op is ops.quantize else (call, x)
    has_floats = {dtype(real), dtype(scale)} <= {"float16", "float32"}
    has_integers = dtype(stored) in _QUANTIZED and dtype(zero) in _QUANTIZED
    return None if has_floats and has_integers else call.op.expand(call)


@rewrite(ops.nn.attention, ops.nn.attention_bias, foreign_only=True)
def attention_with_a_broadcast_bias(call: Call) -> Expr | None:
    is_broadcast = len(call.args) == 4 and len(shape(call.args[3])) != 4
    return call.op.expand(call) if is_broadcast else None


@rewrite(ops.scatter_elements, ops.scatter_nd, foreign_only=True)
def scatter_of_nothing(call: Call) -> Expr | None:
    return call.args[0] if 0 in shape(call.args[2]) else None


@rewrite(ops.multinomial_from_uniform, foreign_only=True)
def samples_of_unsigned_indices(call: Call) -> Expr | None:
    probabilities, uniform, rows = call.args
    if not (dtype(rows).startswith("uint") or dtype(call).startswith("uint")):
        return None
    drawn = with_attrs(call, probabilities, uniform, as_dtype(rows, "int64"), dtype="int64")
    return as_dtype(drawn, dtype(call))

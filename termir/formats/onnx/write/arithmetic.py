"""The nodes for elementwise operators, products and reductions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from termir import ops
from termir.ir import Call, Constant, Expr, Op, const, dtypes, sizes, static_value
from termir.ops import nn, relay
from termir.ops.common import Axes, positive_axes
from termir.ops.onnx import protos

from .. import counterparts as table
from .common import Written, cast, fields, need, rank_of, shape_of, size_of, spell_out, writes
from .emitter import Emitter, NeedsOpset

_DISCRETE = table.INTEGERS | table.BOOL
_ON_BOOLS: dict[Op, Op] = {
    ops.bitwise_and: ops.logical_and,
    ops.bitwise_or: ops.logical_or,
    ops.bitwise_xor: ops.logical_xor,
    ops.bitwise_not: ops.logical_not,
}
_IN_OLD_OPSETS: dict[Op, Callable[..., Expr]] = {
    ops.greater_equal: lambda a, b: ops.logical_not(ops.less(a, b)),
    ops.less_equal: lambda a, b: ops.logical_not(ops.greater(a, b)),
    ops.maximum: lambda a, b: ops.where(ops.less(a, b), b, a),
    ops.minimum: lambda a, b: ops.where(ops.less(b, a), b, a),
}
"""For integers. Rules bring these into models whose opset does not have them yet."""


def write_counterpart(
    row: table.Counterpart, g: Emitter, call: Call, *args: Expr, **attrs: protos.Attribute
) -> Written:
    op, dtype = row.op, protos.as_tensor(args[-1].ty).dtype if args else None
    if dtype in protos.PLAIN_DTYPES and dtype not in row.dtypes:
        return _in_another_dtype(row, call, dtype)
    settings = {
        theirs: attrs[ours]
        for theirs, ours in row.renamed.items()
        if attrs[ours]
        != protos.defaults_of(row.op_type, g.opset).get(theirs, op.defaults.get(ours))
    }
    try:
        return g.node(row.op_type, *args, **settings, **row.fixed)
    except NeedsOpset:
        if op not in _IN_OLD_OPSETS or dtype not in table.INTEGERS:
            raise
        return _IN_OLD_OPSETS[op](*args)


def _in_another_dtype(row: table.Counterpart, call: Call, dtype: str | None) -> Expr:
    op, args = row.op, call.args
    if dtype == "bool" and op in _ON_BOOLS:
        return _ON_BOOLS[op](*args)
    if dtype == "bool" or row.dtypes is table.BOOL:
        through = "int32" if dtype == "bool" else "bool"
        return cast(call.rebuild(tuple(cast(x, through) for x in args)), call.ty.dtype)
    if op in (ops.ceil, ops.floor, ops.round):
        return args[0]
    if op in (ops.isnan, ops.isinf):
        return ops.zeros_like(args[0], dtype="bool")
    need(op is ops.floor_mod, f"for other dtypes than {dtype}")
    return args[0] - ops.floor(args[0] / args[1]) * args[1]


for _row in reversed(table.COUNTERPARTS):
    _row.op.def_onnx(partial(write_counterpart, _row))


_DIVIDE = table.Counterpart("Div", ops.divide, table.NUMBERS)


@writes(ops.divide)
def _(g: Emitter, call: Call, a: Expr, b: Expr) -> Written:
    is_one = isinstance(a, Constant) and a.ty.shape == () and a.data == 1
    if is_one and g.is_original("Reciprocal", b.ty.dtype):
        return g.node("Reciprocal", b)
    return write_counterpart(_DIVIDE, g, call, a, b)


_MULTIPLY = table.Counterpart("Mul", ops.multiply, table.NUMBERS)


@writes(ops.multiply)
def _(g: Emitter, call: Call, a: Expr, b: Expr) -> Written:
    """onnxruntime computes a square by `Pow` as this product, and finds norms only by that node."""
    dtype = protos.as_tensor(a.ty).dtype
    if a is b and dtype == "float32" and g.is_original("Pow", dtype):
        return g.node("Pow", a, const(2, dtype))
    return write_counterpart(_MULTIPLY, g, call, a, b)


def _floor_divide(a: Expr, b: Expr) -> Expr:
    """`Div` truncates, so an inexact negative quotient is one too large. No step overflows."""
    if a.ty.dtype not in table.INTEGERS - table.UNSIGNED:
        return ops.floor(a / b)
    negative = ops.logical_xor(ops.less(a, 0), ops.less(b, 0))
    return a / b - cast(ops.logical_and(negative, ops.not_equal(a / b * b, a)), a.ty.dtype)


def _log_add_exp(a: Expr, b: Expr) -> Expr:
    distance = ops.where(ops.equal(a, b), 0, ops.abs(a - b))  # inf - inf is NaN
    return ops.maximum(a, b) + ops.log(1 + ops.exp(-distance))


spell_out(
    {
        ops.square: lambda x: x * x,
        ops.rsqrt: lambda x: ops.divide(1, ops.sqrt(x)),
        ops.trunc: lambda x: (
            ops.where(x < 0, ops.ceil(x), ops.floor(x)) if dtypes.is_float(x.ty.dtype) else x
        ),
        ops.isfinite: lambda x: ops.logical_not(ops.logical_or(ops.isnan(x), ops.isinf(x))),
        ops.not_equal: lambda a, b: ops.logical_not(ops.equal(a, b)),
        ops.log_add_exp: _log_add_exp,
        ops.floor_divide: _floor_divide,
        ops.wrap_param: cast,
        ops.collapse_sum_like: lambda x, like: ops.collapse_sum_to(x, ops.shape_of(like)),
        relay.shape_of: lambda x, dtype: cast(ops.onnx.shape(x), dtype),
        ops.tensor_to_shape: lambda x: cast(x, "int64"),
    }
)


@writes(ops.copy, ops.shape_to_tensor, ops.memory.ensure_zero_offset, ops.builtin.stop_lift_params)
@writes(relay.on_device, relay.device_copy, ops.to_vdevice, ops.hint_on_device)
@writes(ops.grad.no_grad, ops.grad.start_checkpoint, ops.grad.end_checkpoint)
def _(g: Emitter, call: Call, x: Expr, **_: object) -> Written:
    return x


@writes(ops.astype)
def _(g: Emitter, call: Call, x: Expr, *, dtype: str) -> Written:
    if dtype not in protos.PLAIN_DTYPES:
        need(dtype == "bfloat16", "with other rounding, for this dtype")
        g.at_least(13, "Cast")
    return g.cast(x, dtype)


def sums_bytes(call: Call) -> bool:
    """Whether it is a quantized product, for which ONNX has operators of their own."""
    return call.ty.dtype == "int32" and {x.ty.dtype for x in call.args} in ({"int8"}, {"uint8"})


@writes(ops.matmul)
def _(g: Emitter, call: Call, a: Expr, b: Expr, *, out_dtype: str | None) -> Written:
    if sums_bytes(call) and a.ty.ndim != 1 != b.ty.ndim:
        return g.node("MatMulInteger", a, b)
    return g.node("MatMul", cast(a, out_dtype), cast(b, out_dtype))


@writes(ops.einsum)
def _(g: Emitter, call: Call, operands: Expr, *, subscripts: str) -> Written:
    return g.node("Einsum", *fields(operands), equation=subscripts)


@writes(ops.clip)
def _(g: Emitter, call: Call, x: Expr, *bounds: Expr) -> Written:
    low, high = map(static_value, bounds)
    need(isinstance(low, (int, float)) and isinstance(high, (int, float)), "for constant bounds")
    dtype = np.dtype(x.ty.dtype)
    if dtypes.is_integer(x.ty.dtype):
        limits = np.iinfo(dtype.name)
        low, high = (min(max(bound, limits.min), limits.max) for bound in (low, high))
    with np.errstate(over="ignore"):
        low, high = (np.asarray(bound).astype(dtype) for bound in (low, max(low, high)))
    return g.node("Clip", x, min=low, max=high)


@writes(ops.shape_of)
def _(g: Emitter, call: Call, x: Expr) -> Written:
    return g.node("Shape", x) if x.ty.static_shape is None else g.vector(x.ty.static_shape)


@writes(ops.size)
def _(g: Emitter, call: Call, x: Expr) -> Written:
    return g.node("Size", x)


def _reduction(
    op_type: str, g: Emitter, call: Call, x: Expr, *, axis: Axes | None, keepdims: bool
) -> Written:
    if axis == ():
        return x
    dtype, is_extremum = x.ty.dtype or "", call.op in (ops.max, ops.min)
    is_pool = call.op is ops.max and keepdims and axis == tuple(range(2, x.ty.ndim or 0))
    if is_pool and g.is_original("GlobalMaxPool", dtype):
        return g.node("GlobalMaxPool", x)
    lacking = ("bool", "int16", "uint16", "uint32", "uint64") if is_extremum else _DISCRETE
    if dtype not in lacking or g.is_original(op_type, dtype):
        return g.node(op_type, x, axes=axis, keepdims=None if keepdims else 0)
    if is_extremum:  # of no elements it is the limit of the wide dtype, which must become ours
        need(dtype != "uint64", "for other dtypes than uint64")
        limits = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return cast(ops.clip(call.rebuild((cast(x, "int64"),)), *limits), dtype)
    # onnxruntime reduces integers in float64, and saturates. Its running totals are exact.
    axes = positive_axes(range(rank_of(x)) if axis is None else axis, rank_of(x))
    if call.op is ops.mean:
        total = _integer_mean(cast(x, "uint64" if x.ty.dtype == "uint64" else "int64"), axes)
    else:
        total = cast(x, "int64")
        for each in axes:
            total = _last_total(total, each, call.op is ops.prod)
    total = cast(total, x.ty.dtype)
    return total if keepdims else ops.squeeze(total, axis=axes)


def _last_total(x: Expr, axis: int, multiplies: bool) -> Expr:
    """A neutral element goes in front, since the axis may be empty."""
    widths = [int(at == 2 * axis) for at in range(2 * rank_of(x))]
    padded = nn.pad(x, pad_width=widths, pad_value=float(multiplies))
    totals = (ops.cumprod if multiplies else ops.cumsum)(padded, axis=axis)
    return ops.take(totals, const([-1], "int64"), axis=axis)


def _integer_mean(x: Expr, axes: Axes) -> Expr:
    """Quotients and remainders are summed apart, so that no sum overflows."""
    count: Expr = const(1, x.ty.dtype)
    for axis in axes:
        count = count * cast(size_of(x, axis), x.ty.dtype)
    count = ops.maximum(count, 1)
    parts = ops.floor_divide(x, count), ops.floor_mod(x, count)
    whole, rest = (ops.sum(part, axis=axes, keepdims=True) for part in parts)
    floor = whole + rest / count
    below = ops.logical_and(ops.less(floor, 0), ops.greater(ops.floor_mod(rest, count), 0))
    return floor + cast(below, x.ty.dtype)


def _search(
    op_type: str, g: Emitter, call: Call, x: Expr, *, axis: int | None, keepdims: bool
) -> Written:
    if axis is not None:
        return g.node(op_type, x, axis=axis, keepdims=int(keepdims))
    found = call.op(ops.flatten(x), axis=0)
    return ops.reshape(found, (1,) * rank_of(x)) if keepdims else found


for _name, (_op, _dtypes) in table.REDUCTIONS.items():
    _op.def_onnx(partial(_reduction, _name))
for _name, _op in table.SEARCHES.items():
    _op.def_onnx(partial(_search, _name))


@writes(ops.cumsum, ops.cumprod)
def _(
    g: Emitter, call: Call, x: Expr, *, axis: int | None, dtype: str | None, exclusive: bool
) -> Written:
    x = cast(ops.flatten(x) if axis is None else x, dtype)
    op_type = "CumSum" if call.op is ops.cumsum else "CumProd"
    return g.node(op_type, x, axis=axis or 0, exclusive=1 if exclusive else None)


@writes(ops.collapse_sum_to)
def _(g: Emitter, call: Call, x: Expr, shape: Expr) -> Written:
    extra = rank_of(x) - rank_of(call)
    if extra < 0:
        return ops.collapse_sum_to(ops.expand_dims(x, axis=list(range(-extra))), shape)
    pairs = list(zip(shape_of(x)[extra:], shape_of(call)))
    need(all(new == 1 or sizes.equal(old, new) for old, new in pairs), "for known shapes")
    ones = [axis for axis, (old, new) in enumerate(pairs) if new == 1 and old != 1]
    return ops.sum(ops.sum(x, axis=list(range(extra))), axis=ones, keepdims=True)


@writes(ops.topk)
def _(
    g: Emitter, call: Call, x: Expr, *, k: int, axis: int, largest: bool, dtype: str, ret_type: str
) -> Written:
    count = [k] if g.opset >= 10 else k
    setting = count if k > 0 else g.value(ops.expand_dims(size_of(x, axis), axis=0))
    values, at = g.outputs(2, "TopK", x, k=setting, axis=axis, largest=None if largest else 0)
    at = at if dtype == "int64" else g.cast(at, dtype)
    return values if ret_type == "values" else at if ret_type == "indices" else (values, at)


spell_out(
    {
        ops.sort: lambda x, axis, descending: ops.topk(
            x, k=0, axis=axis, largest=descending, ret_type="values"
        ),
        ops.argsort: lambda x, axis, descending, dtype: ops.topk(
            x, k=0, axis=axis, largest=descending, ret_type="indices", dtype=dtype
        ),
    }
)


@writes(ops.nonzero)
def _(g: Emitter, call: Call, x: Expr) -> Written:
    x = x if rank_of(x) else ops.flatten(x)
    return g.node("NonZero", x if g.is_original("NonZero", x.ty.dtype) else cast(x, "bool"))

"""The nodes for Relax's elementwise operators, products and reductions.

A writer takes an `Emitter`, the call, its operands and its attributes. It returns what the emitter
gave it, or an expression of other operators that means the same.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from termir import ops
from termir.ir import (
    Call,
    Op,
    UnsupportedError,
    const,
    dtypes,
    sizes,
    static_value,
)
from termir.ops import relay
from termir.ops.onnx import protos

from .. import counterparts as table
from .emitter import Emitter

F = TypeVar("F", bound=Callable[..., Any])
WRITERS: dict[Op, Callable[..., Any]] = {}


def writes(*operators: Op) -> Callable[[F], F]:
    def register(writer: F) -> F:
        WRITERS.update(dict.fromkeys(operators, writer))
        return writer

    return register


def need(condition: object, what: str) -> None:
    if not condition:
        raise UnsupportedError(f"ONNX has it only {what}")


def rank_of(x: Any) -> int:
    need(x.ty.ndim is not None, "for a known rank")
    return x.ty.ndim  # type: ignore[no-any-return]


def cast(x: Any, dtype: str | None) -> Any:
    return x if dtype in (None, x.ty.dtype) else ops.astype(x, dtype=dtype)


def _counterpart(row: table.Counterpart, g: Emitter, call: Call, *args: Any, **attrs: Any) -> Any:
    settings = {
        theirs: attrs[ours]
        for theirs, ours in row.renamed.items()
        if attrs[ours] != row.op.defaults[ours]
    }
    dtype = args[-1].ty.dtype
    if dtype in protos.PLAIN_DTYPES and dtype not in row.dtypes:
        return _in_another_dtype(g, row, call, dtype)
    return g.node(row.op_type, *args, **settings, **row.fixed)


_ON_BOOLS = {
    ops.bitwise_and: ops.logical_and,
    ops.bitwise_or: ops.logical_or,
    ops.bitwise_xor: ops.logical_xor,
    ops.bitwise_not: ops.logical_not,
}


def _in_another_dtype(g: Emitter, row: table.Counterpart, call: Any, dtype: str) -> Any:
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
    if op is ops.floor_mod:
        return args[0] - ops.floor(args[0] / args[1]) * args[1]
    raise UnsupportedError(f"ONNX has it only for other dtypes than {dtype}")


for _row in reversed(table.COUNTERPARTS):
    WRITERS[_row.op] = partial(_counterpart, _row)

_SPELLED_OUT: dict[Op, Callable[..., Any]] = {
    ops.square: lambda x: x * x,
    ops.rsqrt: lambda x: 1 / ops.sqrt(x),
    ops.trunc: lambda x: (
        ops.where(x < 0, ops.ceil(x), ops.floor(x)) if dtypes.is_float(x.ty.dtype) else x
    ),
    ops.isfinite: lambda x: ops.logical_not(ops.logical_or(ops.isnan(x), ops.isinf(x))),
    ops.not_equal: lambda a, b: ops.logical_not(ops.equal(a, b)),
    ops.log_add_exp: lambda a, b: (
        ops.maximum(a, b) + ops.log(1 + ops.exp(ops.where(ops.equal(a, b), 0, -ops.abs(a - b))))
    ),
    ops.outer: lambda a, b: ops.expand_dims(a, axis=1) * b,
    ops.ewise_fma: lambda a, b, c: a * b + c,
    ops.floor_divide: lambda a, b: (
        ops.floor(a / b) if dtypes.is_float(a.ty.dtype) else (a - ops.floor_mod(a, b)) / b
    ),
    ops.flatten: lambda x: ops.onnx.reshape(x, const([-1], "int64")),
    ops.wrap_param: lambda x, dtype: cast(x, dtype),
    ops.std: lambda x, **attrs: ops.sqrt(ops.variance(x, **attrs)),
    ops.variance: lambda x, axis, keepdims: ops.mean(
        ops.square(x - ops.mean(x, axis=axis, keepdims=True)), axis=axis, keepdims=keepdims
    ),
    ops.zeros: lambda shape, dtype: ops.full(shape, const(0, dtype)),
    ops.ones: lambda shape, dtype: ops.full(shape, const(1, dtype)),
    ops.zeros_like: lambda x, dtype: ops.full_like(x, const(0, dtype or x.ty.dtype), dtype=dtype),
    ops.ones_like: lambda x, dtype: ops.full_like(x, const(1, dtype or x.ty.dtype), dtype=dtype),
    ops.full_like: lambda x, fill, dtype: ops.full(
        ops.shape_of(x), fill, dtype=dtype or x.ty.dtype
    ),
    ops.collapse_sum_like: lambda x, like: ops.collapse_sum_to(x, ops.shape_of(like)),
    ops.memory.ensure_zero_offset: lambda x: x,
    relay.on_device: lambda x, **_: x,
    relay.device_copy: lambda x, **_: x,
    relay.shape_of: lambda x, dtype: cast(ops.onnx.shape(x), dtype),
    ops.copy: lambda x: x,
    ops.to_vdevice: lambda x, **_: x,
    ops.hint_on_device: lambda x, **_: x,
    ops.shape_to_tensor: lambda x: x,
    ops.tensor_to_shape: lambda x: cast(x, "int64"),
    ops.builtin.stop_lift_params: lambda x: x,
    ops.grad.no_grad: lambda x: x,
    ops.grad.start_checkpoint: lambda x: x,
    ops.grad.end_checkpoint: lambda x: x,
}


def spell_out(definitions: dict[Op, Callable[..., Any]]) -> None:
    """Write these operators as the expressions that define them."""
    for op in definitions:
        WRITERS[op] = lambda g, call, *args, **attrs: definitions[call.op](*args, **attrs)


spell_out(_SPELLED_OUT)


@writes(ops.astype)
def _(g: Emitter, call: Call, x: Any, *, dtype: str) -> Any:
    if dtype not in protos.PLAIN_DTYPES:
        need(dtype == "bfloat16", "with other rounding, for this dtype")
        g.at_least(13, "Cast")
    return g.node("Cast", x, to=protos.dtype_code(dtype))


def sums_bytes(call: Any) -> bool:
    """Whether it is a quantized product, for which ONNX has operators of their own."""
    return call.ty.dtype == "int32" and {x.ty.dtype for x in call.args} in ({"int8"}, {"uint8"})


@writes(ops.matmul)
def _(g: Emitter, call: Call, a: Any, b: Any, *, out_dtype: str | None) -> Any:
    if sums_bytes(call) and a.ty.ndim != 1 != b.ty.ndim:
        return g.node("MatMulInteger", a, b)
    return g.node("MatMul", cast(a, out_dtype), cast(b, out_dtype))


@writes(ops.einsum)
def _(g: Emitter, call: Call, operands: Any, *, subscripts: str) -> Any:
    return g.node("Einsum", *g.fields(operands), equation=subscripts)


@writes(ops.clip)
def _(g: Emitter, call: Call, x: Any, *bounds: Any) -> Any:
    low, high = map(static_value, bounds)
    need(isinstance(low, (int, float)) and isinstance(high, (int, float)), "for constant bounds")
    dtype = dtypes.to_numpy(x.ty.dtype)
    if dtypes.is_integer(x.ty.dtype):
        limits = np.iinfo(dtype)
        low, high = (min(max(bound, limits.min), limits.max) for bound in (low, high))
    with np.errstate(over="ignore"):
        low, high = (np.asarray(bound).astype(dtype) for bound in (low, max(low, high)))
    return g.node("Clip", x, min=low, max=high)


@writes(ops.shape_of)
def _(g: Emitter, call: Call, x: Any) -> Any:
    return g.node("Shape", x) if x.ty.static_shape is None else g.vector(x.ty.shape)


@writes(ops.size)
def _(g: Emitter, call: Call, x: Any) -> Any:
    return g.node("Size", x)


def _reduction(op_type: str, g: Emitter, call: Call, x: Any, *, axis: Any, keepdims: bool) -> Any:
    if axis == ():
        return x
    if x.ty.dtype == "bool":
        return cast(call.rebuild((cast(x, "int32"),)), "bool")
    return g.node(op_type, x, axes=axis, keepdims=None if keepdims else 0)


def _search(op_type: str, g: Emitter, call: Any, x: Any, *, axis: Any, keepdims: bool) -> Any:
    if axis is not None:
        return g.node(op_type, x, axis=axis, keepdims=int(keepdims))
    found = call.op(ops.flatten(x), axis=0)
    return ops.reshape(found, (1,) * rank_of(x)) if keepdims else found


WRITERS |= {op: partial(_reduction, name) for name, (op, _) in table.REDUCTIONS.items()}
WRITERS |= {op: partial(_search, name) for name, op in table.SEARCHES.items()}


@writes(ops.cumsum, ops.cumprod)
def _(g: Emitter, call: Call, x: Any, *, axis: Any, dtype: Any, exclusive: bool) -> Any:
    x = cast(ops.flatten(x) if axis is None else x, dtype)
    op_type = "CumSum" if call.op is ops.cumsum else "CumProd"
    return g.node(op_type, x, axis=axis or 0, exclusive=1 if exclusive else None)


@writes(ops.collapse_sum_to)
def _(g: Emitter, call: Any, x: Any, shape: Any) -> Any:
    need(call.ty.shape is not None and x.ty.shape is not None, "for known shapes")
    extra = x.ty.ndim - call.ty.ndim
    if extra < 0:
        return ops.collapse_sum_to(ops.expand_dims(x, axis=list(range(-extra))), shape)
    pairs = list(zip(x.ty.shape[extra:], call.ty.shape))
    need(all(new == 1 or sizes.equal(old, new) for old, new in pairs), "for known shapes")
    ones = [axis for axis, (old, new) in enumerate(pairs) if new == 1 and old != 1]
    return ops.sum(ops.sum(x, axis=list(range(extra))), axis=ones, keepdims=True)


@writes(ops.topk)
def _(g: Emitter, call: Call, x: Any, *, k: int, axis: int, **attrs: Any) -> Any:
    need(k > 0, "for a positive k")
    size = x.ty.shape[axis] if x.ty.shape else None
    count = [min(k, size) if type(size) is int else k]
    largest = None if attrs["largest"] else 0
    values, at = g.node("TopK", x, outputs=2, k=g.vector(count), axis=axis, largest=largest)
    at = g.node("Cast", at, to=protos.dtype_code(attrs["dtype"]))
    return {"both": (values, at), "values": values, "indices": at}[attrs["ret_type"]]


@writes(ops.sort, ops.argsort)
def _(g: Emitter, call: Call, x: Any, *, axis: int, descending: bool, dtype: Any = None) -> Any:
    count = g.node("Gather", g.value(ops.shape_of(x)), g.vector([axis % rank_of(x)]))
    values, at = g.node("TopK", x, outputs=2, k=count, axis=axis, largest=int(descending))
    return values if dtype is None else g.node("Cast", at, to=protos.dtype_code(dtype))


@writes(ops.nonzero)
def _(g: Emitter, call: Call, x: Any) -> Any:
    return g.node("NonZero", x if rank_of(x) else ops.flatten(x))

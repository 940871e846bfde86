"""Arithmetic, and operators that make tensors or reshape them."""

from __future__ import annotations

import math
import re
from collections.abc import Container
from functools import partial

from termir import ir, ops
from termir.formats.placeholders import with_shape
from termir.ir import Constant, Expr, ShapeExpr, TypeCheckError, dtypes, sizes
from termir.ops import relay
from termir.ops.manipulate import reshaped
from termir.ops.operands import dims, need

from .table import (
    EXPANSIONS,
    Ints,
    as_ints,
    cast,
    expands,
    literal,
    rank,
    relax,
    shape_of,
    tensor,
    types,
)

_RENAMED = {
    "cast": "astype",
    "transpose": "permute_dims",
    "concatenate": "concat",
    "reverse": "flip",
    "fast_exp": "exp",
    "fast_tanh": "tanh",
    "fast_erf": "erf",
    "nn.fast_softmax": "nn.softmax",
    "shape_of": "relay.shape_of",
    "vm.shape_of": "relay.shape_of",
}
EXPANSIONS.update({old: partial(relax, new) for old, new in _RENAMED.items()})

expands("clip")(lambda x, *, a_min, a_max: ops.clip(x, a_min, a_max))
expands("tile")(lambda x, *, reps: ops.tile(x, repeats=reps))
expands("einsum")(lambda operands, *, equation: ops.einsum(operands, subscripts=equation))
expands("cast_like")(lambda x, like: relax("astype", x, dtype=tensor(like).dtype))
expands("ndarray_size")(lambda x, *, dtype="int32": ops.astype(ops.size(x), dtype=dtype))
expands("zeros", "ones")(lambda name, *, shape, dtype: relax(name, ShapeExpr(shape), dtype=dtype))
expands("full")(lambda x, *, shape, dtype=None: ops.full(ShapeExpr(shape), x, dtype=dtype))
expands("broadcast_to")(lambda x, *, shape, dtype=None: ops.broadcast_to(x, shape))
expands("broadcast_to_like")(lambda x, like: ops.broadcast_to(x, _shape_value(like)))
expands("collapse_sum_to")(lambda x, _, *, shape, dtype=None: ops.collapse_sum_to(x, shape))

# Notes to TVM's own passes, which say nothing of values.
_NOTES = "stop_fusion cast_hint checkpoint compiler_begin compiler_end bitpack_start bitpack_end"
expands(*[f"annotation.{note}" for note in _NOTES.split()])(lambda _, x, **note: x)


def _shape_value(x: Expr) -> Expr:
    shape = tensor(x).shape
    return ops.shape_of(x) if shape is None or None in shape else ShapeExpr(shape)


def _is_integer(x: Expr) -> bool:
    return dtypes.is_integer(tensor(x).dtype)


# Elementwise


@expands("log", "exp", "sqrt")
def _real(name: str, x: Expr) -> Expr:
    """Relay lets these take integers, and truncates the result."""
    if _is_integer(x):
        return cast(relax(name, cast(x, "float64")), tensor(x).dtype)
    return relax(name, x)


@expands("round")
def _round(x: Expr) -> Expr:
    """Halves go away from zero, where Relax's go to the even neighbour."""
    if _is_integer(x):
        return ops.round(x)
    whole = ops.trunc(x)
    return ops.where(ops.greater_equal(ops.abs(x - whole), 0.5), whole + ops.sign(x), whole)


@expands("sign")
def _sign(x: Expr) -> Expr:
    """That of NaN is 0."""
    if _is_integer(x):
        return ops.sign(x)
    zeros = ops.zeros_like(x)
    return ops.where(ops.abs(x) > zeros, ops.sign(x), zeros)


@expands("log2", "log10")
def _logarithm(name: str, x: Expr) -> Expr:
    """In float64, so that a power of the base gives a whole number once it is rounded."""
    need(tensor(x).dtype, "it needs the dtype of its operand")
    return cast(ops.log(cast(x, "float64")) / math.log(int(name[3:])), tensor(x).dtype)


@expands("reinterpret")
def _reinterpret(x: Expr, *, dtype: str) -> Expr:
    return ir.const(literal(x).view(dtypes.to_numpy(dtype)))


types("reinterpret")(lambda x, *, dtype: tensor(x).replace(dtype=dtype))


@expands("trunc_divide")
def _trunc_divide(a: Expr, b: Expr) -> Expr:
    return ops.divide(a, b) if _is_integer(a) else ops.trunc(a / b)


@expands("trunc_mod")
def _trunc_mod(a: Expr, b: Expr) -> Expr:
    return ops.mod(a, b) if _is_integer(a) else a - ops.trunc(a / b) * b


@expands("where")
def _where(condition: Expr, a: Expr, b: Expr) -> Expr:
    is_bool = tensor(condition).dtype in (None, "bool")
    return ops.where(condition if is_bool else ops.not_equal(condition, 0), a, b)


# Making and reshaping


@expands("arange")
def _arange(*bounds: Expr, start: object, stop: object, step: object, dtype: str) -> Expr:
    """The attributes repeat the operands."""
    numbers = [bound.data.item() for bound in bounds if isinstance(bound, Constant)]
    if len(numbers) == 3:
        return relax("arange", *numbers, dtype=dtype)
    first, last, stride = (reshape(x, newshape=()) if rank(x) else x for x in bounds)
    if all(map(_is_integer, bounds)):
        return cast(relax("onnx.range", *[cast(x, "int64") for x in (first, last, stride)]), dtype)
    span = cast(last, "float64") - cast(first, "float64")
    count = cast(ops.ceil(span / cast(stride, "float64")), "int64")
    steps = relax("onnx.range", ir.const(0, "int64"), count, ir.const(1, "int64"))
    return cast(first, dtype) + cast(stride, dtype) * cast(steps, dtype)


@expands("one_hot")
def _one_hot(
    indices: Expr, on: Expr, off: Expr, *, depth: int = 1, axis: int = -1, dtype: str | None = None
) -> Expr:
    if isinstance(on.ty, ir.PrimType):
        return ops.one_hot(indices, on, off, depth=depth, axis=axis)
    if dtypes.is_float(tensor(indices).dtype):
        indices = cast(ops.where(ops.equal(indices, ops.trunc(indices)), indices, -1), "int64")
    is_hot = ops.equal(ops.one_hot(indices, 1, 0, depth=depth, axis=axis), 1)
    return ops.where(is_hot, cast(on, dtype), cast(off, dtype))


@expands("reshape")
def reshape(x: Expr, *, newshape: Ints, allowzero: bool = False) -> Expr:
    if allowzero and 0 in as_ints(newshape):
        return ops.reshape(x, ShapeExpr(newshape))
    general: Expr = relay.reshape(x, newshape=as_ints(newshape))
    new = tensor(general).shape
    return general if new is None or None in new else ops.reshape(x, ShapeExpr(new))


expands("vm.reshape_tensor")(lambda x, _, *, newshape: reshape(x, newshape=newshape))
expands("nn.batch_flatten")(lambda x: reshape(x, newshape=(0, -1)))


@expands("contrib_reverse_reshape")
def _reverse_reshape(x: Expr, *, newshape: Ints, allowzero: bool = False) -> Expr:
    """The codes are read from the right."""
    mirrored = relay.reshape(ops.permute_dims(x), newshape=as_ints(newshape)[::-1])
    return reshaped(x, dims(mirrored)[::-1])


@expands("reshape_like")
def _reshape_like(
    x: Expr,
    like: Expr,
    *,
    lhs_begin: int = 0,
    lhs_end: int | None = None,
    rhs_begin: int = 0,
    rhs_end: int | None = None,
) -> Expr:
    if (lhs_begin, lhs_end, rhs_begin, rhs_end) == (0, None, 0, None):
        return ops.reshape(x, _shape_value(like))
    shape = list(shape_of(x))
    shape[lhs_begin:lhs_end] = shape_of(like)[rhs_begin:rhs_end]
    need(None not in shape, "it needs the sizes of its operands")
    return ops.reshape(x, ShapeExpr(tuple(shape)))


@expands("split")
def _split(x: Expr, *, indices_or_sections: int | Ints, axis: int = 0) -> Expr:
    """In Relay even one piece is a tuple."""
    pieces = ops.split(x, indices_or_sections=indices_or_sections, axis=axis)
    return ir.Tuple((pieces,)) if isinstance(pieces.ty, ir.TensorType) else pieces


@expands("expand_dims")
def expand_dims(x: Expr, *, axis: int | Ints, num_newaxis: int = 1) -> Expr:
    if isinstance(axis, int):
        if not 0 <= num_newaxis <= 64:
            raise TypeCheckError(f"expand_dims cannot add {num_newaxis} axes")
        axis = tuple(axis + n if axis >= 0 else axis - n for n in range(num_newaxis))
    return ops.expand_dims(x, axis=axis)


@expands("layout_transform")
def _layout_transform(x: Expr, *, src_layout: str, dst_layout: str) -> Expr:
    """Between layouts such as NCHW and NCHW4c, where `4c` is the inner part of the axis `C`."""
    old, new = (re.findall(r"(\d*)([A-Za-z])", layout) for layout in (src_layout, dst_layout))
    x = with_shape(x, (None,) * len(old))
    if sorted(old) == sorted(new):
        return ops.permute_dims(x, axes=[old.index(axis) for axis in new])
    extents = dict(zip([axis for _, axis in old], dims(x), strict=True))
    whole = [axis for _, axis in old if axis.isupper()]
    factors = {axis: int(factor) for factor, axis in new if factor}

    def paired(present: Container[str]) -> list[str]:
        return [part for axis in whole for part in (axis, axis.lower()) if part in present]

    split: dict[str, ir.Size] = dict(factors)
    for axis in whole:
        size = sizes.product([extents[axis], extents.get(axis.lower(), 1)])
        split[axis] = sizes.apply("floordiv", size, factors.get(axis.lower(), 1))
    x = ops.permute_dims(x, axes=[list(extents).index(axis) for axis in paired(extents)])
    x = ops.reshape(x, [split[axis] for axis in paired(split)])
    return ops.permute_dims(x, axes=[paired(split).index(axis) for _, axis in new])

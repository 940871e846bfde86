"""Symbolic evaluation of the small tensors in which ONNX models compute sizes.

    concat([take(onnx.shape(x), [0]) * 2, [-1]])    holds (2 * batch, -1), if x is (batch, 8)

The reader follows these to type what they shape, and a rule puts them in place of the calls.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np

from termir.ir import (
    Call,
    Constant,
    Expr,
    Op,
    Shape,
    Size,
    SizeExpr,
    SizeOp,
    TensorType,
    TupleType,
    Type,
    TypeCheckError,
    const,
    sizes,
    static_value,
)
from termir.term import postorder

from .. import binary, create, index, manipulate
from ..broadcast import broadcast_to
from ..combine import concat
from ..common import Array
from ..operands import fields
from ..statistical import prod
from ..unary import astype, logical_not, negative
from . import sized
from .facts import Facts
from .operands import Known

Lookup: TypeAlias = Callable[[Expr], Shape | None]
"""Gives the elements of a variable in row-major order, with 0 and 1 for bools, if any is known."""
_Transfer: TypeAlias = Callable[[Call, Lookup, Facts], Sequence[Size] | None]

_LONGEST = 64


@lru_cache(maxsize=1024)
def small_shape(ty: Type) -> tuple[int, ...] | None:
    """The shape of a small tensor of int64 or bool; None for any other type."""
    is_counted = isinstance(ty, TensorType) and ty.dtype in ("int64", "bool")
    shape = ty.static_shape if is_counted else None
    return shape if shape is not None and math.prod(shape) <= _LONGEST else None


def contents(call: Call, lookup: Lookup, facts: Facts) -> Shape | None:
    """The elements of the call's result, with None for each unknown one; or None for all."""
    if (transfer := TRANSFERS.get(call.op)) is None or (shape := small_shape(call.ty)) is None:
        return None
    try:
        found = transfer(call, lookup, facts)
    except (TypeCheckError, ValueError, IndexError):  # it fails when it is run
        return None
    return tuple(found) if found is not None and len(found) == math.prod(shape) else None


def known(operands: Sequence[Expr], lookup: Lookup) -> tuple[Known, ...]:
    """What is known of each. One whose elements are all numbers counts as a constant."""
    return tuple([_known(x.ty, found) if (found := lookup(x)) else Known.of(x) for x in operands])


def _known(ty: Type, found: Shape) -> Known:
    is_constant = all(isinstance(size, int) for size in found)
    return Known(ty, holding(ty, found)) if is_constant else Known(ty, None, found)


@lru_cache(maxsize=1024)
def holding(ty: Type, numbers: Shape) -> Constant:
    """The small tensor of this type with these elements."""
    return const(np.reshape(np.array(numbers), small_shape(ty) or ()), ty.dtype)


def elements(operand: Expr, lookup: Lookup) -> Shape:
    """Those of a small tensor."""
    if (shape := small_shape(operand.ty)) is None:
        raise ValueError("the tensor is not followed")
    if isinstance(operand, Constant):
        return _numbers(operand)
    found = lookup(operand)
    return (None,) * math.prod(shape) if found is None else found


@lru_cache(maxsize=1024)
def _numbers(constant: Constant) -> Shape:
    return tuple(map(int, constant.data.flat))


def _array(operand: Expr, lookup: Lookup) -> Array:
    return np.array(elements(operand, lookup), object).reshape(small_shape(operand.ty) or ())


def _axes(call: Call, lookup: Lookup, facts: Facts) -> Shape | None:
    shape = call.args[0].ty.shape
    read = shape and shape[call.attrs["start"] : call.attrs["end"]]
    facts.note_axes(read or ())
    return read


def _unchanged(call: Call, lookup: Lookup, facts: Facts) -> Shape | None:
    narrows = call.ty.dtype == "bool" != call.args[0].ty.dtype
    return None if narrows else elements(call.args[0], lookup)


def _spread(operand: Expr, call: Call, lookup: Lookup) -> Sequence[Size]:
    """Its elements, broadcast to the shape of the call."""
    found, shape = elements(operand, lookup), small_shape(call.ty) or ()
    if len(found) in (1, count := math.prod(shape)):
        return found if len(found) == count else found * count
    return list(np.broadcast_to(_array(operand, lookup), shape).flat)


def _moved(call: Call, lookup: Lookup, facts: Facts) -> Sequence[Size] | None:
    """The operator's own meaning, on an array of sizes."""
    first, *rest = call.args
    data: Array | tuple[Array, ...]
    if not isinstance(first.ty, TupleType):
        data = _array(first, lookup)
    elif call.ty.ndim == 1:
        return [size for part in fields(first) for size in elements(part, lookup)]
    else:
        data = tuple([_array(part, lookup) for part in fields(first)])
    settings = [
        _array(x, lookup) if small_shape(x.ty) is not None else static_value(x) for x in rest
    ]
    if call.op.compute is None or not all(type(n) is int for x in settings for n in _flat(x)):
        return None
    return _flat(call.op.compute(data, *settings, **call.attrs))


def _flat(value: object) -> list[Size]:
    return list(np.asarray(value, object).flat)


def _pointwise(
    function: Callable[..., Size], call: Call, lookup: Lookup, facts: Facts
) -> Sequence[Size]:
    return list(map(partial(function, facts), *[_spread(x, call, lookup) for x in call.args]))


def _arithmetic(op: str, facts: Facts, a: Size, b: Size) -> Size:
    is_natural = op != "sub" and facts.is_natural(a) and facts.is_natural(b)
    floored = op.replace("trunc", "floor") if is_natural else op
    size = _without_overflow(floored, a, b)
    if is_natural and size is not None:
        facts.natural.add(size)
    return size


@lru_cache(maxsize=1024)
def _without_overflow(op: str, a: Size, b: Size) -> Size:
    """None if the result is so long, or has such large numbers, that int64 might overflow."""
    size = sizes.apply(op, a, b)
    parts = postorder(size) if isinstance(size, SizeExpr) else []
    steps = [part for part in parts if isinstance(part, SizeOp)]
    operands = [size, *(arg for step in steps for arg in step.args)]
    large = any(isinstance(each, int) and abs(each) >= 1 << 24 for each in operands)
    products = sum(step.op == "mul" for step in steps)
    return None if large or products > 8 or len(parts) > 48 else size


def _less(facts: Facts, a: Size, b: Size) -> Size:
    if (isinstance(a, int) and a < 0 and facts.is_natural(b)) or sizes.at_most(a, _before(b)):
        return 1
    return 0 if sizes.at_most(b, a) or (b == 0 and facts.is_natural(a)) else None


def _before(size: Size) -> Size:
    return sizes.apply("sub", size, 1)


def _equal(facts: Facts, a: Size, b: Size) -> Size:
    if sizes.equal(a, b):
        return 1
    return 0 if _less(facts, a, b) or _less(facts, b, a) else None


def _not(truth: Size) -> Size:
    return None if truth is None else int(not truth)


def _product(call: Call, lookup: Lookup, facts: Facts) -> Shape | None:
    total: Size = 1
    for size in elements(call.args[0], lookup):
        total = _arithmetic("mul", facts, total, size)
    return (total,)


_ARITHMETIC: dict[Op, str] = {
    binary.add: "add",
    binary.subtract: "sub",
    binary.multiply: "mul",
    binary.divide: "truncdiv",
    binary.mod: "truncmod",
    binary.floor_mod: "floormod",
    binary.minimum: "min",
    binary.maximum: "max",
}
_POINTWISE: dict[Op, Callable[..., Size]] = {
    **{op: partial(_arithmetic, name) for op, name in _ARITHMETIC.items()},
    negative: lambda facts, a: _arithmetic("sub", facts, 0, a),
    binary.equal: _equal,
    binary.not_equal: lambda facts, a, b: _not(_equal(facts, a, b)),
    binary.less: _less,
    binary.greater: lambda facts, a, b: _less(facts, b, a),
    binary.less_equal: lambda facts, a, b: _not(_less(facts, b, a)),
    binary.greater_equal: lambda facts, a, b: _not(_less(facts, a, b)),
    logical_not: lambda facts, a: _not(a) if isinstance(a, int) else None,
    binary.where: lambda facts, condition, a, b: {1: a, 0: b}.get(condition),
}
_RESHAPES = manipulate.expand_dims, manipulate.squeeze, manipulate.reshape, manipulate.flatten
_MOVES = index.take, index.strided_slice, manipulate.permute_dims, manipulate.flip, concat

TRANSFERS: dict[Op, _Transfer] = {
    sized.shape: _axes,
    sized.sizes_tensor: lambda call, lookup, facts: static_value(call.args[0]),
    manipulate.size: lambda call, *_: (sizes.product(call.args[0].ty.shape or [None]),),
    prod: _product,
    **dict.fromkeys((*_RESHAPES, sized.reshape, astype), _unchanged),
    **dict.fromkeys((*_MOVES, sized.slice), _moved),
    **{op: partial(_pointwise, function) for op, function in _POINTWISE.items()},
    **dict.fromkeys(
        (broadcast_to, sized.expand), lambda call, lookup, _: _spread(call.args[0], call, lookup)
    ),
    **dict.fromkeys(
        (create.full, sized.full), lambda call, lookup, _: _spread(call.args[1], call, lookup)
    ),
}

"""An analysis: where each element of a small integer tensor comes from, and what size it is.

It is an abstract interpretation, with one transfer function for each family of operators.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from termir import ops
from termir.eval import EvalError, compute
from termir.ir import (
    Call,
    Constant,
    DataflowVar,
    Expr,
    Op,
    OpKind,
    Size,
    SizeExpr,
    SizeOp,
    TensorType,
    Tuple,
    Type,
    sizes,
    static_value,
)
from termir.ops import onnx
from termir.passes import Site
from termir.term import postorder

_LONGEST = 64
_DEEPEST = 10
"""Rules flatten these chains as they go, so a short look back finds what a long one would."""

_ARITHMETIC: dict[Op, str] = {
    ops.add: "add",
    ops.subtract: "sub",
    ops.multiply: "mul",
    ops.divide: "floordiv",
}
_RESHAPES = (ops.expand_dims, ops.squeeze, ops.reshape, ops.flatten)
MOVES = (*_RESHAPES, ops.take, ops.strided_slice, ops.permute_dims, ops.concat, ops.where)
"""The operators whose results hold only elements of their operands."""


class Unknown(NamedTuple):
    """An element of a tensor, or the size of an axis, that is known to equal only itself."""

    tensor: Expr
    position: int
    is_axis: bool = False


Number: TypeAlias = int | SizeExpr | Unknown


class Element(NamedTuple):
    value: Number
    source: Expr | None = None
    position: int = 0
    """It is this element of `source`, a tensor that is not just moved from others."""
    is_size: bool = False
    """Whether it is the size of an axis, and so not negative."""
    alone: Expr | None = None
    """A vector that holds it and nothing else."""

    @property
    def size(self) -> Size:
        return None if isinstance(self.value, Unknown) else self.value


Elements: TypeAlias = list[Element] | None


@lru_cache(maxsize=1024)
def small_shape(ty: Type) -> tuple[int, ...] | None:
    """The shape of a small tensor of int64; None for any other type."""
    shape = ty.static_shape if isinstance(ty, TensorType) and ty.dtype == "int64" else None
    return shape if shape is not None and math.prod(shape) <= _LONGEST else None


_FOUND: WeakKeyDictionary[Site, dict[Expr, list[Element]]] = WeakKeyDictionary()
"""For each sweep, the elements of dataflow variables, which are the same wherever they are seen."""


class Analysis:
    """Of the definitions that are in scope at one place."""

    def __init__(self, ctx: Site) -> None:
        self.ctx = ctx
        self._here: dict[Expr, list[Element]] = {}
        self._in_block = _FOUND.get(ctx) or _FOUND.setdefault(ctx, {})

    def elements(self, term: Expr, depth: int = _DEEPEST) -> Elements:
        """In row-major order, if the tensor is a small one of int64."""
        known = self._in_block if isinstance(term, DataflowVar) else self._here
        if term in known or (shape := small_shape(term.ty)) is None:
            return known.get(term)
        value, count, found = self.ctx.value(term), math.prod(shape), None
        if isinstance(value, Constant):
            found = list(map(Element, value.data.ravel().tolist()))
        elif isinstance(value, Call) and value.op in _TRANSFER and depth > 1:
            found = _TRANSFER[value.op](self, term, value, depth - 1)
        if found is None or len(found) != count:
            found = [Element(Unknown(term, at), term, at) for at in range(count)]
        known[term] = [Element(*found[0][:-1], term)] if shape == (1,) else found
        return known[term]

    def shape(self, tensor: Expr, depth: int = _DEEPEST) -> list[Number] | None:
        """The size of each axis, if the rank is known."""
        if (shape := tensor.ty.shape) is None:
            return None
        inner = self._inherited_shape(tensor, depth - 1) if None in shape and depth > 0 else None
        if inner is None or len(inner) != len(shape):
            inner = [Unknown(tensor, axis, True) for axis in range(len(shape))]
        return [other if size is None else size for size, other in zip(shape, inner)]

    def _inherited_shape(self, tensor: Expr, depth: int) -> list[Number] | None:
        """A fill has the shape that it is given, and an elementwise result that of its operand."""
        call = self.ctx.value(tensor)
        if not isinstance(call, Call) or call.op in (onnx.expand, ops.broadcast_to):
            return None
        if call.op is onnx.full:
            return [element.value for element in self.elements(call.args[0], depth) or ()]
        shaped = [x for x in call.args if isinstance(x.ty, TensorType) and x.ty.shape != ()]
        elementwise = call.op.kind <= OpKind.BROADCAST and len(shaped) == 1
        return self.shape(shaped[0], depth) if elementwise else None


def _sizes(analysis: Analysis, term: Expr, call: Call, depth: int) -> Elements:
    if (shape := analysis.shape(call.args[0], depth)) is None:
        return None
    part = shape[call.attrs["start"] : call.attrs["end"]]
    return [Element(size, term, at, True) for at, size in enumerate(part)]


def _unchanged(analysis: Analysis, term: Expr, call: Call, depth: int) -> Elements:
    return analysis.elements(call.args[0], depth)


def _computed(analysis: Analysis, term: Expr, call: Call, depth: int) -> Elements:
    if math.prod(small_shape(term.ty) or ()) != 1:
        return None
    a, b = (analysis.elements(arg, depth) for arg in call.args)
    size = _arithmetic(_ARITHMETIC[call.op], a[0].size, b[0].size) if a and b else None
    return None if size is None else [Element(size, term)]


@lru_cache(maxsize=1024)
def _arithmetic(op: str, a: Size, b: Size) -> Size:
    """None if the result is so long, or has such large numbers, that int64 might overflow."""
    if op == "floordiv" and not (sizes.at_most(0, a) and sizes.at_most(1, b)):
        return None
    size: Size = sizes.apply(op, a, b)
    parts = postorder(size) if isinstance(size, SizeExpr) else []
    steps = [part for part in parts if isinstance(part, SizeOp)]
    operands = [size, *(arg for step in steps for arg in step.args)]
    large = any(isinstance(each, int) and abs(each) >= 1 << 24 for each in operands)
    products = sum(step.op == "mul" for step in steps)
    return None if large or products > 4 or len(parts) > 24 else size


def _moved(analysis: Analysis, term: Expr, call: Call, depth: int) -> Elements:
    """The operator's own meaning, run on the positions of its operands' elements in one list."""
    pool: list[Element] = []

    def positions(operand: Expr) -> object:
        if (found := analysis.elements(operand, depth)) is None:
            return None
        pool.extend(found)
        return np.arange(len(pool) - len(found), len(pool)).reshape(small_shape(operand.ty) or ())

    first, *rest = map(analysis.ctx.value, call.args)
    if isinstance(first, Tuple):
        operands = [positions(field) for field in first.fields]
    elif call.op is ops.where:
        operands = [_literal(first), *map(positions, call.args[1:])]
    else:
        operands = [positions(call.args[0]), *map(_literal, rest)]
    if any(operand is None for operand in operands):
        return None
    if call.op is ops.concat and call.ty.ndim == 1:
        return pool
    try:
        chosen = compute(call, [tuple(operands)] if call.op is ops.concat else operands)
    except EvalError:
        return None
    return [pool[position] for position in np.ravel(chosen).tolist()]


def _literal(operand: Expr) -> object:
    if isinstance(operand, Constant):
        return operand.data
    value = static_value(operand)
    return value if isinstance(value, tuple) and all(isinstance(n, int) for n in value) else None


_TRANSFER: dict[Op, Callable[[Analysis, Expr, Call, int], Elements]] = {
    onnx.shape: _sizes,
    **dict.fromkeys(MOVES, _moved),
    **dict.fromkeys((*_RESHAPES, ops.astype), _unchanged),
    **dict.fromkeys(_ARITHMETIC, _computed),
}

"""An analysis: where each element of a small integer tensor comes from, and what size it is."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from termir import ops
from termir.eval import EvalError, compute
from termir.ir import (
    Call,
    Constant,
    DataflowVar,
    OpKind,
    Size,
    SizeExpr,
    TensorType,
    Tuple,
    sizes,
    static_value,
)
from termir.ops import onnx
from termir.term import postorder

_LONGEST = 64
_DEEPEST = 10
"""Rules flatten these chains as they go, so a short look back finds what a long one would."""

_ARITHMETIC = {ops.add: "add", ops.subtract: "sub", ops.multiply: "mul", ops.divide: "floordiv"}
_RESHAPES = (ops.expand_dims, ops.squeeze, ops.reshape, ops.flatten)
MOVES = (*_RESHAPES, ops.take, ops.strided_slice, ops.concat, ops.where, ops.permute_dims)
"""The operators whose results hold only elements of their operands."""


class Entry(NamedTuple):
    """One element of a tensor."""

    value: Any
    """An integer or a size; otherwise a key that is equal only where the elements are."""
    source: Any = None
    position: int = 0
    """It is this element of `source`, a tensor that is not just moved from others."""
    is_size: bool = False
    """Whether it is the size of an axis, and so not negative."""
    alone: Any = None
    """A vector that holds it and nothing else."""

    @property
    def size(self) -> Size:
        return self.value if isinstance(self.value, (int, SizeExpr)) else None


@lru_cache(maxsize=1024)
def is_small(ty: Any) -> bool:
    shape = ty.static_shape if type(ty) is TensorType and ty.dtype == "int64" else None
    return shape is not None and math.prod(shape) <= _LONGEST


@lru_cache(maxsize=1024)
def _arithmetic(op: str, a: Size, b: Size) -> Size:
    """None if the result is so long, or has such large numbers, that int64 might overflow."""
    if op == "floordiv" and not (sizes.at_most(0, a) and sizes.at_most(1, b)):
        return None
    size: Size = sizes.apply(op, a, b)
    parts = postorder(size) if isinstance(size, SizeExpr) else []
    leaves = [size, *(arg for part in parts for arg in getattr(part, "args", ()))]
    large = any(type(leaf) is int and abs(leaf) >= 1 << 24 for leaf in leaves)
    products = sum(getattr(part, "op", None) == "mul" for part in parts)
    return None if large or products > 4 or len(parts) > 24 else size


_SWEEPS: WeakKeyDictionary[Any, dict[Any, list[Entry]]] = WeakKeyDictionary()
"""What each sweep has found for dataflow variables, which look the same wherever they are seen."""


class Look:
    """One look back through the definitions in scope."""

    def __init__(self, ctx: Any) -> None:
        self.ctx = ctx
        self.here: dict[Any, list[Entry]] = {}
        self.in_block = _SWEEPS.get(ctx) or _SWEEPS.setdefault(ctx, {})

    def entries(self, term: Any, depth: int = _DEEPEST) -> list[Entry] | None:
        """The elements of a small tensor of int64, in row-major order; None for any other."""
        known = self.in_block if type(term) is DataflowVar else self.here
        found = known.get(term)
        if found is None and is_small(term.ty):
            found = self._elements(term, depth - 1)
            if term.ty.shape == (1,):
                found = [Entry(*found[0][:-1], term)]
            known[term] = found
        return found

    def _elements(self, term: Any, depth: int) -> list[Entry]:
        value, found = self.ctx.value(term), None
        if type(value) is Constant:
            return list(map(Entry, value.data.ravel().tolist()))
        op = value.head if depth > 0 else None
        if op is onnx.shape and (shape := self.shape(value.args[0], depth)) is not None:
            part = shape[value.attrs["start"] : value.attrs["end"]]
            found = [Entry(size, term, at, True) for at, size in enumerate(part)]
        elif op in _RESHAPES or op is ops.astype:
            found = self.entries(value.args[0], depth)
        elif op in MOVES:
            found = self._moved(value, depth)
        elif op in _ARITHMETIC and math.prod(term.ty.shape) == 1:
            a, b = (self.entries(arg, depth) for arg in value.args)
            size = _arithmetic(_ARITHMETIC[op], a[0].size, b[0].size) if a and b else None
            found = None if size is None else [Entry(size, term)]
        count = math.prod(term.ty.shape)
        if found is None or len(found) != count:
            return [Entry((term, at), term, at) for at in range(count)]
        return found

    def _moved(self, call: Any, depth: int) -> list[Entry] | None:
        """The operator's own meaning, run on the numbers of its operands' elements."""
        op, literals = call.op, list(map(self.ctx.value, call.args))
        data: Any
        if op is ops.concat:
            data = literals[0].fields if type(literals[0]) is Tuple else ()
        else:
            data = call.args[1:] if op is ops.where else call.args[:1]
        table: list[Entry] = []
        starts = []
        for operand in data:
            if (found := self.entries(operand, depth)) is None:
                return None
            starts.append(len(table))
            table += found
        if op is ops.concat and (not data or call.ty.ndim == 1):
            return table
        numbers = [
            np.arange(start, end).reshape(operand.ty.shape)
            for operand, start, end in zip(data, starts, [*starts[1:], len(table)])
        ]
        fixed = list(map(_literal, literals[:1] if op is ops.where else literals[1:]))
        if any(value is None for value in fixed):
            return None
        args = [*fixed, *numbers] if op is ops.where else [*numbers, *fixed]
        try:
            chosen = compute(call, [tuple(numbers)] if op is ops.concat else args)
        except EvalError:
            return None
        return [table[number] for number in chosen.ravel().tolist()]

    def shape(self, tensor: Any, depth: int = _DEEPEST) -> list[Any] | None:
        """For each axis its size, or else a key that is equal only where the sizes are."""
        shape = tensor.ty.shape
        if shape is None or None not in shape:
            return None if shape is None else list(shape)
        value, inner = self.ctx.value(tensor), None
        if depth > 0 and value.head is onnx.full:
            inner = [entry.value for entry in self.entries(value.args[0], depth - 1) or ()]
        elif depth > 0 and type(value) is Call and value.op.kind <= OpKind.BROADCAST:
            shaped = [arg for arg in value.args if getattr(arg.ty, "shape", ()) != ()]
            if len(shaped) == 1 and value.op not in (onnx.expand, ops.broadcast_to):
                inner = self.shape(shaped[0], depth - 1)
        if inner is None or len(inner) != len(shape):
            inner = [(tensor, "axis", axis) for axis in range(len(shape))]
        return [other if size is None else size for size, other in zip(shape, inner)]


def _literal(operand: Any) -> Any:
    if type(operand) is Constant:
        return operand.data
    value = static_value(operand)
    return value if type(value) is tuple and all(type(part) is int for part in value) else None

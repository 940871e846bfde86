"""Partial evaluation of the small integer tensors in which ONNX models compute shapes.

    s = onnx.shape(x)                                   # x: (batch, length, 384)
    n = expand_dims(take(s, 0), axis=0)
    t = expand_dims(take(s, 1), axis=0)
    y = onnx.reshape(x, concat([n, t, [12], [32]]))     =>     y = reshape(x, (batch, length, 12, 32))

One analysis, `entries`, says where each element of such a tensor comes from. Each rule then puts at
most one call in the place of one, so that no model grows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from termir import ops
from termir.eval import EvalError, compute
from termir.ir import (
    Call,
    Constant,
    Expr,
    OpFamily,
    OpKind,
    SizeVar,
    TensorType,
    Tuple,
    const,
    constant,
    static_value,
    var,
)
from termir.ops import onnx
from termir.rewrite import RuleSet, rule, wildcards

from .carried import CARRIED

x, xs, s, k, attrs = wildcards("x xs s k attrs")

_LONGEST = 64
_DEEPEST = 10
"""Rules flatten these chains as they go, so a short look back finds what a long one would."""

_MOVES = (
    *(ops.take, ops.strided_slice, ops.concat, ops.where),
    *(ops.expand_dims, ops.squeeze, ops.reshape, ops.permute_dims, ops.flatten),
)


class Entry(NamedTuple):
    """One element of a tensor."""

    value: Any
    """An integer or a size; otherwise a key that is equal only where the elements are."""
    source: Any = None
    position: int = 0
    """It is this element of `source`, a vector or scalar that is not just moved from others."""
    alone: Any = None
    """A vector that holds it and nothing else."""
    is_size: bool = False


def _is_small(ty: Any) -> bool:
    shape = ty.static_shape if type(ty) is TensorType and ty.dtype == "int64" else None
    return shape is not None and 0 <= math.prod(shape) <= _LONGEST


class _Look:
    """One look back through the definitions in scope."""

    def __init__(self, ctx: Any) -> None:
        self.ctx = ctx
        self.known: dict[Any, list[Entry] | None] = {}

    def entries(self, term: Any, depth: int = _DEEPEST) -> list[Entry] | None:
        """The elements of a small tensor of int64, in row-major order; None for any other."""
        if term not in self.known:
            found = self._elements(term, depth) if _is_small(term.ty) else None
            if found and term.ty.shape == (1,):
                found = [found[0]._replace(alone=term)]
            self.known[term] = found
        return self.known[term]

    def _elements(self, term: Any, depth: int) -> list[Entry]:
        value = self.ctx.value(term)
        if type(value) is Constant:
            return list(map(Entry, value.data.ravel().tolist()))
        if value.head is onnx.shape:
            (tensor,) = value.args
            if (shape := self.shape(tensor, depth - 1)) is not None:
                part = shape[value.attrs["start"] : value.attrs["end"]]
                return [Entry(size, term, at, is_size=True) for at, size in enumerate(part)]
        if depth > 0 and value.head in _MOVES and (moved := self._moved(value, depth)) is not None:
            return moved
        return [Entry((term, at), term, at) for at in range(math.prod(term.ty.shape))]

    def _moved(self, value: Call, depth: int) -> list[Entry] | None:
        """The operator's own meaning, run on the numbers of its operands' elements."""
        table: list[Entry] = []

        def numbered(operand: Any) -> Any:
            found = self.entries(operand, depth - 1)
            if found is None:
                raise LookupError
            table.extend(found)
            return np.arange(len(table) - len(found), len(table)).reshape(operand.ty.shape)

        first, *others = map(self.ctx.value, value.args)
        try:
            if value.op is ops.concat:
                args = [tuple(map(numbered, first.fields))]
            elif value.op is ops.where:
                args = [first.data, *map(numbered, value.args[1:])]
            else:
                args = [numbered(value.args[0]), *map(_literal, others)]
            numbers = compute(value, args)
        except (
            LookupError,
            AttributeError,
            EvalError,
        ):  # an operand is not known, or an index out of range
            return None
        return [table[number] for number in np.ravel(numbers).tolist()]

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
    if type(value) is not tuple or not all(type(part) is int for part in value):
        raise LookupError
    return value


def _numbers(entries: list[Entry]) -> tuple[int | None, ...]:
    return tuple([entry.value if type(entry.value) is int else None for entry in entries])


def _examples() -> Iterator[Any]:
    """Shape computations as exporters write them, for `termir test`."""

    def vector(*numbers: int) -> Expr:
        return const(numbers, "int64")

    n, m = SizeVar("n"), SizeVar("m")
    data, mask = var("data", (n, m, 6)), var("mask", (n, m), "bool")
    for tensor in (
        data,
        ops.onnx.slice(data, vector(1), onnx.shape(data, end=1), axes=[1], steps=[1]),
    ):
        shape = onnx.shape(tensor)
        a, b, c = (ops.expand_dims(ops.take(shape, const(i, "int64")), axis=0) for i in range(3))
        for parts in ([a, b, vector(2, 3)], [b, a, c], [a * b, c], [vector(2), a, vector(3), b]):
            yield onnx.reshape(tensor, ops.concat(parts))
        target = ops.where(ops.equal(shape, vector(-1, -1, -1)), vector(1, 1, 1), shape)
        yield onnx.expand(onnx.full(shape, const(2.0)), target)
        yield onnx.expand(ops.expand_dims(mask, axis=2), ops.concat([vector(1, 1), c]))
        yield onnx.expand(const(1.0), ops.concat([a, c]))
        yield onnx.full(ops.concat([a, c]), const(1.0))
        pairs = ops.reshape(ops.concat([vector(0), b - 1, vector(0, 2)]), (2, 2))
        yield ops.reshape(ops.permute_dims(ops.flip(pairs, axis=0)), (4,))
        yield ops.reshape(ops.permute_dims(pairs), (4,))
        yield onnx.slice(tensor, vector(1), vector(3), axes=[2], steps=[1])


_moves = OpFamily("op", onnx.shape, *_MOVES)(*xs, attrs=attrs)


@rule(_moves.named("call"), examples=_examples)
def gather_sizes(call: Any, ctx: Any) -> Any:
    """A tensor whose elements are known, or are all at hand, is made in one step."""
    if (found := _Look(ctx).entries(call)) is None:
        return None
    numbers, shape = _numbers(found), call.ty.shape
    if None not in numbers:
        return const(np.reshape(numbers, shape), "int64")
    source = found[0].source
    if source is call:
        return None
    if source is not None and all(entry.source is source for entry in found):
        positions = [entry.position for entry in found]
        if source.ty.shape == shape and positions == list(range(len(found))):
            return source
        if source.ty.ndim == 1 and call.args[0] is not source:
            return ops.take(source, const(np.reshape(positions, shape), "int64"), axis=0)
    if len(shape) == 1 and call.op is not ops.concat and len(found) > 1:
        return _joined(found)
    return found[0].alone if shape == (1,) and found[0].alone is not call else None


def _joined(entries: list[Entry]) -> Expr | None:
    parts = []
    for is_number, run in groupby(entries, lambda entry: type(entry.value) is int):
        if is_number:
            parts.append(const([entry.value for entry in run], "int64"))
        else:
            parts += [entry.alone for entry in run]
    return None if any(part is None for part in parts) else ops.concat(Tuple(tuple(parts)))


@rule(ops.equal(s, constant(k)), examples=_examples)
def size_is_not_negative(s: Any, k: Any, ctx: Any) -> Any:
    """Exporters test a shape for -1, which stands for "keep" in PyTorch's `expand`."""
    found = _Look(ctx).entries(s) if _is_small(k.ty) and k.ty.shape in ((), s.ty.shape) else None
    if found is None:
        return None
    pairs = list(zip(found, np.broadcast_to(k.data, s.ty.shape).ravel().tolist()))
    if all(type(entry.value) is int or (entry.is_size and n < 0) for entry, n in pairs):
        return const(np.reshape([entry.value == n for entry, n in pairs], s.ty.shape), "bool")
    return None


_sized = OpFamily("op", onnx.reshape, onnx.expand, onnx.full, onnx.slice)


@rule(_sized(*xs, attrs=attrs).named("call"), examples=_examples)
def settle_sizes(call: Any) -> Any:
    """Constant sizes become part of Relax's own operator."""
    return onnx.settled(call)


@rule(onnx.reshape(x, s, attrs=attrs), examples=_examples)
def constant_reshape(x: Any, s: Any, attrs: Any, ctx: Any) -> Any:
    """0 stands for a size that is kept, and -1 for one that follows from the others."""
    look = _Look(ctx)
    found = None if type(s) is Constant else look.entries(s)
    if found is None:
        return None
    old, new = look.shape(x), [entry.value for entry in found]
    if 0 in new and attrs["allowzero"]:
        return None
    kept = [
        size if type(size) is int else 0 if old and old[axis : axis + 1] == [size] else None
        for axis, size in enumerate(new)
    ]
    if None in kept and not {0, -1} & {*new}:
        kept = onnx.constant_target(old, new) or kept
    return None if None in kept else onnx.reshape(x, const(kept, "int64"))


@rule(onnx.expand(x, s, attrs=attrs), examples=_examples)
def constant_expand(x: Any, s: Any, ctx: Any) -> Any:
    """1 stands for a size that is kept; if all are, nothing is expanded."""
    look = _Look(ctx)
    found, old = look.entries(s), look.shape(x)
    if found is None or old is None:
        return None
    padded = [1] * len(found) + list(old)
    new = [
        1 if entry.value == size else entry.value
        for entry, size in zip(found, padded[len(padded) - len(found) :])
    ]
    if len(new) <= len(old) and all(size == 1 for size in new):
        return x
    if type(s) is not Constant and all(type(size) is int for size in new):
        return onnx.expand(x, const(new, "int64"))
    return None


_filled = OpFamily("op", onnx.reshape, onnx.expand, onnx.full)


@rule(_filled(*xs, attrs=attrs).named("call"), examples=_examples)
def note_known_sizes(call: Any, ctx: Any) -> Any:
    """The numbers among the sizes go into the result's type, for the rules that follow."""
    target = call.args[call.op is not onnx.full]
    found = None if type(target) is Constant else _Look(ctx).entries(target)
    known = _numbers(found or [])
    if call.attrs["known"] is not None or all(size is None for size in known):
        return None
    return call.op(*call.args, attrs=call.attrs, known=known)


SHAPE_TENSORS = RuleSet(
    gather_sizes,
    size_is_not_negative,
    settle_sizes,
    constant_reshape,
    constant_expand,
    note_known_sizes,
    CARRIED,
)

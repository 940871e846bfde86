"""Partial evaluation of the small integer tensors in which ONNX models compute shapes.

    s = onnx.shape(x)                                   # x: (batch, length, 384)
    n = expand_dims(take(s, 0), axis=0)
    t = expand_dims(take(s, 1), axis=0)
    y = onnx.reshape(x, concat([n, t, [12], [32]]))
    ==>   y = reshape(x, (batch, length, 12, 32))

One analysis, `Look.entries`, says where each element of such a tensor comes from. Each rule then
puts at most one call in the place of one, so that no model grows.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from termir import ops
from termir.ir import (
    Call,
    Constant,
    Expr,
    OpFamily,
    ShapeType,
    SizeVar,
    Tuple,
    TypeCheckError,
    const,
    constant,
    is_subtype,
    sizes,
    var,
)
from termir.ops import onnx
from termir.rewrite import RuleSet, rule, wildcards

from .carried import CARRIED
from .shape_entries import MOVES, Entry, Look, is_small

x, xs, s, k, attrs = wildcards("x xs s k attrs")


def _numbers(entries: list[Entry]) -> tuple[Any, ...]:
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
        yield onnx.range(const(1, "int64"), ops.squeeze(a * 2 + b), const(1, "int64"))
        yield onnx.full(ops.concat([a, c]), const(1.0))
        pairs = ops.reshape(ops.concat([vector(0), b - 1, vector(0, 2)]), (2, 2))
        yield ops.reshape(ops.permute_dims(ops.flip(pairs, axis=0)), (4,))
        yield ops.reshape(ops.permute_dims(pairs), (4,))
        yield onnx.slice(tensor, vector(1), vector(3), axes=[2], steps=[1])


_moves = OpFamily("op", onnx.shape, *MOVES)(*xs, attrs=attrs)


@rule(_moves.named("call"), examples=_examples)
def gather_sizes(call: Any, ctx: Any) -> Any:
    """A tensor whose elements are known, or are all at hand, is made in one step."""
    found = Look(ctx).entries(call) if is_small(call.ty) else None
    if found is None:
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
    found = Look(ctx).entries(s) if is_small(k.ty) and k.ty.shape in ((), s.ty.shape) else None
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
    return onnx.with_static_sizes(call)


@rule(onnx.reshape(x, s, attrs=attrs).named("call"), examples=_examples)
def constant_reshape(call: Any, x: Any, s: Any, attrs: Any, ctx: Any) -> Any:
    """0 stands for a size that is kept, and -1 for one that follows from the others."""
    look = Look(ctx)
    found = None if type(s) is Constant else look.entries(s)
    if found is None:
        return None
    old, new = look.shape(x), [entry.value for entry in found]
    if 0 in new and attrs["allowzero"]:
        return None
    kept: list[Any] = [
        size if type(size) is int else 0 if old and old[axis : axis + 1] == [size] else None
        for axis, size in enumerate(new)
    ]
    if None in kept and not {0, -1} & {*new}:
        kept = onnx.constant_target(old, new) or kept
    return None if None in kept else _refining(call, x, const(kept, "int64"))


@rule(onnx.expand(x, s).named("call"), examples=_examples)
def constant_expand(call: Any, x: Any, s: Any, ctx: Any) -> Any:
    """1 stands for a size that is kept; if all are, nothing is expanded."""
    look = Look(ctx)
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
        return _refining(call, x, const(new, "int64"))
    return None


_filled = OpFamily("op", onnx.reshape, onnx.expand, onnx.full)


def _refining(call: Call, *args: Expr, **named: Any) -> Any:
    """The operator on these operands, if that says more. A call that must fail is left to."""
    try:
        result = call.op(*args, **named)
    except TypeCheckError:
        return None
    return result if is_subtype(result.ty, call.ty) else None


def _noted(call: Call, shape: tuple[Any, ...]) -> Any:
    noted = (ShapeType(shape),)
    if noted == call.ty_args or all(size is None for size in shape):
        return None
    result = _refining(call, *call.args, attrs=call.attrs, ty_args=noted)
    return None if result is None or result.ty is call.ty else result


@rule(_filled(*xs, attrs=attrs).named("call"), examples=_examples)
def note_sizes(call: Any, ctx: Any) -> Any:
    """What is known of the sizes goes into the result's type, for the rules that follow."""
    target = call.args[call.op is not onnx.full]
    found = None if type(target) is Constant else Look(ctx).entries(target)
    return _noted(call, tuple([entry.size for entry in found])) if found else None


@rule(onnx.range(x, s, constant(k)).named("call"), examples=_examples)
def note_length(call: Any, x: Any, s: Any, k: Any, ctx: Any) -> Any:
    look = Look(ctx)
    start, limit = (look.entries(bound) for bound in (x, s))
    if not start or not limit or k.data.item() != 1:
        return None
    length = sizes.apply("sub", limit[0].size, start[0].size)
    return _noted(call, (sizes.apply("max", length, 0),))


SHAPE_TENSORS = RuleSet(
    gather_sizes,
    size_is_not_negative,
    settle_sizes,
    constant_reshape,
    constant_expand,
    note_sizes,
    note_length,
    CARRIED,
)

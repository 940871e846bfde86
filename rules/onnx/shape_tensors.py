"""Partial evaluation of the small integer tensors in which ONNX models compute shapes.

    s = onnx.shape(x)                                   # x: (batch, length, 384)
    n = expand_dims(take(s, 0), axis=0)
    t = expand_dims(take(s, 1), axis=0)
    y = onnx.reshape(x, concat([n, t, [12], [32]]))
    ==>   y = reshape(x, (batch, length, 12, 32))

Such a tensor becomes an `onnx.sizes`, which is to symbolic sizes what a constant is to numbers. The
ONNX writer computes those that are still used from the nearest axes that have them.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from termir import ops
from termir.ir import (
    Call,
    Constant,
    Expr,
    OpFamily,
    Shape,
    SizeExpr,
    SizeVar,
    TypeCheckError,
    const,
    is_subtype,
    var,
)
from termir.ops import onnx
from termir.passes import Site
from termir.rewrite import RuleSet, rule, wildcards

from .carried import CARRIED

_DEEPEST = 6
"""Only a tensor with an unknown element is left as a chain of calls, so a short look back does."""

_ARITHMETIC = ops.add, ops.subtract, ops.multiply, ops.divide, ops.minimum, ops.maximum
"""On several sizes at once it is left as it is, since it would be written out size by size."""

_DIVISIONS = ops.divide, ops.mod, ops.floor_mod
"""On tensors they give 0 for a divisor of 0, where the arithmetic of sizes makes 1 of `n / n`."""

xs, attrs = wildcards("xs attrs")


def _examples() -> Iterator[Expr]:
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
        yield onnx.slice(tensor, vector(1), vector(3), axes=[2], steps=[1])
        yield onnx.tile(ops.expand_dims(tensor, axis=0), ops.concat([b, vector(1, 1, 1)]))


def _elements(ctx: Site, tensor: Expr, depth: int = _DEEPEST) -> Shape | None:
    """In row-major order, with None for each unknown one, if the tensor is a small one."""
    if onnx.small_shape(tensor.ty) is None or not depth:
        return None
    value = ctx.value(tensor)
    if isinstance(value, Constant):
        return tuple(map(int, value.data.flat))
    if not isinstance(value, Call):
        return None
    lookup, facts = partial(_elements, ctx, depth=depth - 1), onnx.Facts()
    if value.op in _DIVISIONS and not all(map(facts.is_nonzero, lookup(value.args[1]) or ())):
        return None
    found = onnx.contents(value, lookup, facts)
    is_vectorized = (
        value.op in _ARITHMETIC and sum(isinstance(n, SizeExpr) for n in found or ()) > 1
    )
    return None if is_vectorized else found


_computing = OpFamily("op", *[op for op in onnx.TRANSFERS if op is not onnx.sizes])


@rule(_computing(*xs, attrs=attrs).named("call"), examples=_examples)
def fold_sizes(call: Call, ctx: Site) -> Expr | None:
    """A tensor whose elements are all numbers or symbolic sizes is written as just that."""
    shape = onnx.small_shape(call.ty)
    if shape is None or (found := _elements(ctx, call)) is None or None in found:
        return None
    if all(isinstance(size, int) for size in found):
        return onnx.holding(call.ty, found)
    if call.ty.dtype != "int64" or call.op is ops.size:  # one node, and as a product many
        return None
    return onnx.sizes(found, shape=shape)


@rule(OpFamily("op", *onnx.STATING)(*xs, attrs=attrs).named("call"), examples=_examples)
def static_sizes(call: Call, ctx: Site) -> Expr | None:
    """Known sizes become part of Relax's own operator, or else of the result's type."""
    operands = onnx.known(call.args, partial(_elements, ctx))
    stating = onnx.with_stated_shape(call, operands, onnx.Facts())
    if not is_subtype(stating.ty, call.ty):
        stating = call
    try:
        found = onnx.with_static_sizes(stating, operands)
    except TypeCheckError:  # the call must fail
        return None
    if found is not None and is_subtype(found.ty, call.ty):
        return found
    return None if stating.ty is call.ty else stating


SHAPE_TENSORS = RuleSet(fold_sizes, static_sizes, CARRIED)

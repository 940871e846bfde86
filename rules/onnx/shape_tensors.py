"""Partial evaluation of the small integer tensors in which ONNX models compute shapes.

    s = onnx.shape(x)                                   # x: (batch, length, 384)
    n = expand_dims(take(s, 0), axis=0)
    t = expand_dims(take(s, 1), axis=0)
    y = onnx.reshape(x, concat([n, t, [12], [32]]))
    ==>   y = reshape(x, (batch, length, 12, 32))

The analysis in `elements` says where each element of such a tensor comes from. Each rule then
puts at most one call in the place of one, so that no model grows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from termir import ops
from termir.ir import (
    Call,
    Constant,
    Expr,
    OpFamily,
    Shape,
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
from termir.passes import Site
from termir.rewrite import Named, RuleSet, rule, wildcards

from .carried import CARRIED
from .elements import MOVES, Analysis, Element, small_shape

x, xs, s, k, attrs, call = wildcards("x xs s k attrs call")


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
        yield ops.reshape(ops.permute_dims(pairs), (4,))
        yield onnx.slice(tensor, vector(1), vector(3), axes=[2], steps=[1])


_moves = OpFamily("op", onnx.shape, *MOVES)(*xs, attrs=attrs)


def _integers(elements: list[Element]) -> list[int] | None:
    numbers = [element.value for element in elements if isinstance(element.value, int)]
    return numbers if len(numbers) == len(elements) else None


@rule(_moves.named("call"), examples=_examples)
def gather_sizes(call: Call, ctx: Site) -> Expr | None:
    """A tensor whose elements are known, or are all at hand, is made in one step."""
    shape = small_shape(call.ty)
    if shape is None or (found := Analysis(ctx).elements(call)) is None:
        return None
    if (numbers := _integers(found)) is not None:
        return const(np.reshape(numbers, shape), "int64")
    source = found[0].source
    if source is call:
        return None
    if source is not None and all(element.source is source for element in found):
        positions = [element.position for element in found]
        if source.ty.shape == shape and positions == list(range(len(found))):
            return source
        if source.ty.ndim == 1 and call.args[0] is not source:
            return ops.take(source, const(np.reshape(positions, shape), "int64"), axis=0)
    if len(shape) == 1 and call.op is not ops.concat and len(found) > 1:
        return _joined(found)
    return found[0].alone if shape == (1,) and found[0].alone is not call else None


def _joined(elements: list[Element]) -> Expr | None:
    parts: list[Expr | None] = []
    for is_number, run in groupby(elements, lambda element: isinstance(element.value, int)):
        if is_number:
            parts.append(const([element.value for element in run], "int64"))
        else:
            parts += [element.alone for element in run]
    vectors = tuple([part for part in parts if part is not None])
    return ops.concat(Tuple(vectors)) if len(vectors) == len(parts) else None


@rule(ops.equal(s, constant(k)), examples=_examples)
def size_is_not_negative(s: Expr, k: Constant, ctx: Site) -> Expr | None:
    """Exporters test a shape for -1, which stands for "keep" in PyTorch's `expand`."""
    shape = small_shape(s.ty)
    if shape is None or small_shape(k.ty) not in ((), shape):
        return None
    numbers = np.broadcast_to(k.data, shape).ravel().tolist()
    pairs = list(zip(Analysis(ctx).elements(s) or (), numbers))
    if all(isinstance(each.value, int) or (each.is_size and n < 0) for each, n in pairs):
        return const(np.reshape([each.value == n for each, n in pairs], shape), "bool")
    return None


_sized = OpFamily("op", onnx.reshape, onnx.expand, onnx.full, onnx.slice)


@rule(_sized(*xs, attrs=attrs).named("call"), examples=_examples)
def static_sizes(call: Call) -> Expr | None:
    """Constant sizes become part of Relax's own operator."""
    return onnx.with_static_sizes(call)


@rule(Named(onnx.reshape(x, s, attrs=attrs), call), examples=_examples)
def constant_reshape(call: Call, x: Expr, s: Expr, ctx: Site) -> Expr | None:
    """0 stands for a size that is kept, and -1 for one that follows from the others."""
    analysis = Analysis(ctx)
    if isinstance(s, Constant) or (found := analysis.elements(s)) is None:
        return None
    old, new = analysis.shape(x), [element.value for element in found]
    if 0 in new and call.attrs["allowzero"]:
        return None
    kept: Sequence[int | None] = [
        size if isinstance(size, int) else 0 if old and old[axis : axis + 1] == [size] else None
        for axis, size in enumerate(new)
    ]
    if None in kept and not {0, -1} & {*new}:
        kept = onnx.constant_target(old, new) or kept
    return None if None in kept else _refined(call, x, const(kept, "int64"))


@rule(Named(onnx.expand(x, s), call), examples=_examples)
def constant_expand(call: Call, x: Expr, s: Expr, ctx: Site) -> Expr | None:
    """1 stands for a size that is kept; if all are, nothing is expanded."""
    analysis = Analysis(ctx)
    found, old = analysis.elements(s), analysis.shape(x)
    if found is None or old is None:
        return None
    padded = [*[1] * len(found), *old][len(old) :]
    new = [1 if each.value == size else each.value for each, size in zip(found, padded)]
    if len(new) <= len(old) and all(size == 1 for size in new):
        return x
    if not isinstance(s, Constant) and all(isinstance(size, int) for size in new):
        return _refined(call, x, const(new, "int64"))
    return None


def _refined(call: Call, *args: Expr, **named: object) -> Expr | None:
    """The operator on these operands, unless its type says less or the call must fail."""
    try:
        result: Expr = call.op(*args, **named)
    except TypeCheckError:
        return None
    return result if is_subtype(result.ty, call.ty) else None


def _annotated(call: Call, shape: Shape) -> Expr | None:
    annotation = (ShapeType(shape),)
    if annotation == call.ty_args or all(size is None for size in shape):
        return None
    result = _refined(call, *call.args, attrs=call.attrs, ty_args=annotation)
    return None if result is None or result.ty is call.ty else result


_shaped = OpFamily("op", onnx.reshape, onnx.expand, onnx.full)


@rule(_shaped(*xs, attrs=attrs).named("call"), examples=_examples)
def annotate_sizes(call: Call, ctx: Site) -> Expr | None:
    """What is known of the sizes goes into the result's type, for the rules that follow."""
    target = call.args[0 if call.op is onnx.full else 1]
    found = None if isinstance(target, Constant) else Analysis(ctx).elements(target)
    return _annotated(call, tuple([element.size for element in found])) if found else None


@rule(Named(onnx.range(x, s, constant(k)), call), examples=_examples)
def annotate_length(call: Call, x: Expr, s: Expr, k: Constant, ctx: Site) -> Expr | None:
    start, limit = map(Analysis(ctx).elements, (x, s))
    if not start or not limit or k.data.item() != 1:
        return None
    length = sizes.apply("sub", limit[0].size, start[0].size)
    return _annotated(call, (sizes.apply("max", length, 0),))


SHAPE_TENSORS = RuleSet(
    gather_sizes,
    size_is_not_negative,
    static_sizes,
    constant_reshape,
    constant_expand,
    annotate_sizes,
    annotate_length,
    CARRIED,
)

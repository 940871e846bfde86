"""How many operator calls a program has, and how much arithmetic one of them is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import prod

from termir.ir import (
    Attrs,
    Binding,
    Call,
    Op,
    OpKind,
    TensorType,
    UnsupportedError,
    Var,
    tensors_in,
)
from termir.term import find_all, postorder

from .variables import Subject, roots

Shapes = Sequence[tuple[int, ...]]


def count_ops(subject: Subject) -> Counter[str]:
    """Calls by operator name: one for each binding, and one for each distinct nested call."""
    counts: Counter[str] = Counter()
    for root in roots(subject):
        nested = {root: None}
        for term in postorder(root):
            if not isinstance(term, Binding):
                nested.update(dict.fromkeys(term.children()))
            elif type(term.value) is Call:
                counts[term.value.op.name] += 1
        counts.update(term.op.name for term in nested if type(term) is Call)
    return counts


def call_flops(call: Call, operands: Shapes, results: Shapes) -> int:
    """The arithmetic in one call, given the shapes of its tensors. A multiply-add is two.

    It is what the operator says, or else that of its expansion, or else one for each element.
    An operator that cannot tell raises `UnsupportedError`, which says what is left out.
    """
    op = call.op
    if op.flops is not None:
        return int(op.flops(call, operands, results))
    if steps := _expanded(call, operands):
        return sum(call_flops(step, *_shapes(step)) for step in steps)
    if op.kind is OpKind.INJECTIVE or not operands:
        return 0
    return max(map(prod, (*operands, *results)))


def work(call: Call) -> int | None:
    """The steps that the evaluator takes over a call: its arithmetic, and one for each element that
    is read, written or held meanwhile. None if the types do not tell."""
    if any(ty.static_shape is None for e in (call, *call.args) for ty in tensors_in(e.ty)):
        return None
    op, (operands, results) = call.op, _shapes(call)
    elements = sum(map(prod, (*operands, *results)))
    if op.flops is None and (steps := _expanded(call, operands)):
        return elements + sum(work(step) or 0 for step in steps)
    scratch = op.scratch(call, operands, results) if op.scratch else 0
    try:
        return elements + scratch + call_flops(call, operands, results)
    except UnsupportedError:
        return None


def _shapes(call: Call) -> tuple[Shapes, Shapes]:
    operands, results = tensors_in(*[arg.ty for arg in call.args]), tensors_in(call.ty)
    return [ty.static_shape or () for ty in operands], [ty.static_shape or () for ty in results]


def _expanded(call: Call, operands: Shapes) -> list[Call]:
    """The calls that this one expands to, at these shapes of its operands."""
    if call.op.expansion is None or not all(isinstance(a.ty, TensorType) for a in call.args):
        return []
    types = [TensorType(shape, arg.ty.dtype) for arg, shape in zip(call.args, operands)]
    return _steps(call.op, call.attrs, *types)


@lru_cache(maxsize=1024)
def _steps(op: Op, attrs: Attrs, *types: TensorType) -> list[Call]:
    expansion = op.expand(Call(op, tuple([Var("x", ty) for ty in types]), attrs))
    return [] if expansion is None else list(find_all(expansion, Call))

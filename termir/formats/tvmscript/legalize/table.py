"""The rewrites of each operator's calls, and which of them a function gets."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from termir import ops
from termir.ir import Call, Expr, Function, Op, ShapeExpr, SizeExpr, TensorType
from termir.term import Span

Rewrite: TypeAlias = Callable[[Call], Expr | None]
"""Gives an equal expression that it does not apply to again, or None if TVM has the call right."""
Extent: TypeAlias = int | SizeExpr

_REWRITES: dict[Op, list[tuple[Rewrite, bool]]] = {}


class ScriptSpan(Span):
    """The place of a parameter in TVMScript. It tells that the function was written for TVM."""

    __slots__ = ()


def is_from_script(function: Function) -> bool:
    return any(isinstance(param.span, ScriptSpan) for param in function.params)


def rewrite(*operators: Op, foreign_only: bool = False) -> Callable[[Rewrite], Rewrite]:
    """Register a rewrite.

    One that is `foreign_only` spares a function that was written for TVM: its author keeps run-time
    values within what TVM defines, and has a backend for the operators in it.
    """

    def register(function: Rewrite) -> Rewrite:
        for op in operators:
            _REWRITES.setdefault(op, []).append((function, foreign_only))
        return function

    return register


class _UnknownTypeError(Exception):
    """TVM compiles no operator on a tensor of unknown shape or dtype, so none can go wrong."""


def shape(tensor: Expr) -> tuple[Extent, ...]:
    """The shape of an operand. If that is unknown, the rewrite that asks is given up."""
    sizes = tensor.ty.shape if type(tensor.ty) is TensorType else None
    if sizes is None or None in sizes:
        raise _UnknownTypeError
    return tuple(size for size in sizes if size is not None)


def dtype(tensor: Expr) -> str:
    """The dtype of an operand. If that is unknown, the rewrite that asks is given up."""
    if type(tensor.ty) is not TensorType or tensor.ty.dtype is None:
        raise _UnknownTypeError
    return tensor.ty.dtype


def zeros(like: Expr) -> Expr:
    return ops.zeros(ShapeExpr(shape(like)), dtype=dtype(like))


def with_attrs(call: Call, *operands: Expr, **changed: object) -> Expr:
    """The call with some attributes changed, and on other operands if any are given."""
    new: Expr = call.op(*(operands or call.args), attrs=call.attrs, **changed)
    return new


def legalized(call: Call, from_script: bool) -> Expr:
    """What to write for the call. Calls nested in the result are yet to be legalized."""
    rewrites = _REWRITES.get(call.op, ())
    if call.op.expansion is not None and not call.op.infer.__module__.startswith("termir."):
        rewrites = [(call.op.expand, False)]  # TVM knows no operator that a user registers
    for function, foreign_only in rewrites:
        try:
            new = None if foreign_only and from_script else function(call)
        except _UnknownTypeError:
            continue
        if new is not None and new is not call:
            return legalized(new, from_script) if type(new) is Call else new
    return call

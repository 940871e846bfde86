"""What the writers of operators share.

A writer is the `onnx` field of its operator. It takes an `Emitter`, the call, its operands and its
attributes, and returns what the emitter gave it, an expression that means the same, or None to have
the operator's expansion written.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias, TypeVar

from termir import ops
from termir.ir import Call, Expr, Op, Shape, Tuple, TupleType, UnsupportedError, const

from .emitter import Emitter
from .graph import Value

Written: TypeAlias = Expr | Value | tuple[Value, ...] | None
F = TypeVar("F", bound=Callable[..., Written])


def writes(*operators: Op) -> Callable[[F], F]:
    def register(writer: F) -> F:
        for op in operators:
            op.def_onnx(writer)
        return writer

    return register


def spell_out(definitions: Mapping[Op, Callable[..., Expr]]) -> None:
    """Write these operators as expressions of others."""

    def write(
        definition: Callable[..., Expr], g: Emitter, call: Call, *args: Expr, **attrs: object
    ) -> Expr:
        return definition(*args, **attrs)

    for op, definition in definitions.items():
        op.def_onnx(partial(write, definition))


def need(condition: object, what: str) -> None:
    if not condition:
        raise UnsupportedError(f"ONNX has it only {what}")


def shape_of(x: Expr) -> Shape:
    need(x.ty.shape is not None, "for a known rank")
    return x.ty.shape or ()


def rank_of(x: Expr) -> int:
    return len(shape_of(x))


def size_of(x: Expr, axis: int) -> Expr:
    """The size of an axis, as a scalar of int64."""
    size = x.ty.shape[axis] if x.ty.shape else None
    if isinstance(size, int):
        return const(size, "int64")
    return ops.take(ops.onnx.shape(x), const(axis, "int64"))


def cast(x: Expr, dtype: str | None) -> Expr:
    return x if dtype is None or dtype == x.ty.dtype else ops.astype(x, dtype=dtype)


def fields(x: Expr) -> tuple[Expr, ...]:
    if isinstance(x, Tuple):
        return x.fields
    return tuple([x[i] for i in range(len(x.ty.fields))]) if isinstance(x.ty, TupleType) else ()

"""What expansions and derivatives ask of their operands, which are terms."""

from __future__ import annotations

from collections.abc import Sequence

from termir.ir import Expr, Shape, SizeExpr, Tuple, Type, UnsupportedError
from termir.ir.interpretations import Shares

from .common import Axes, positive_axes


def need(condition: object, message: str) -> None:
    """Refuse a valid call whose types say too little, or whose attributes are not provided for."""
    if not condition:
        raise UnsupportedError(message)


def shape_in(ty: Type) -> Shape:
    need(ty.shape is not None, "it needs the rank of its operands")
    return ty.shape or ()


def rank(x: Expr) -> int:
    return len(shape_in(x.ty))


def axes_of(x: Expr, axis: int | Sequence[int] | None) -> Axes:
    return positive_axes(axis, rank(x))


def known_shape(x: Expr) -> Shape | None:
    """The shape, if it has a number or a symbol for each size."""
    return None if x.ty.shape is None or None in x.ty.shape else x.ty.shape


def dims(x: Expr, start: int = 0) -> tuple[int | SizeExpr, ...]:
    """The sizes from an axis on, as numbers or symbols."""
    shape = shape_in(x.ty)[start:]
    need(None not in shape, "it needs a number or a name for each size of its operands")
    return tuple([size for size in shape if size is not None])


def dtype_of(x: Expr) -> str:
    need(x.ty.dtype, "it needs the dtype of its operands")
    return x.ty.dtype or ""


def need_alike(operands: Sequence[Expr]) -> None:
    """Widening would hide that dtypes differ, which only a type that leaves one out allows."""
    need(all(x.ty.dtype == operands[0].ty.dtype for x in operands), "it needs every dtype")


def fields(value: Expr) -> tuple[Expr, ...]:
    if isinstance(value, Tuple):
        return value.fields
    return tuple(value[index] for index, _ in enumerate(value.ty.children()))


def unchanged(g: Expr, y: Expr, x: Expr, **attrs: object) -> Shares:
    """The gradient of an operator that only marks its operand."""
    return (g,)


def flat(g: Expr, y: Expr, *operands: Expr, **attrs: object) -> Shares:
    """The gradient of an operator whose result does not vary smoothly with any operand."""
    return [None] * len(operands)

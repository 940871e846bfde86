"""The table of expansions, and what they ask of their operands."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias, TypeVar

from termir import ops
from termir.formats.placeholders import admissible
from termir.ir import (
    Constant,
    Expr,
    Shape,
    SizeExpr,
    TensorType,
    Type,
    TypeCheckError,
    UnsupportedError,
    get_op,
)
from termir.ops.common import Array
from termir.ops.operands import shape_in
from termir.term import brief

F = TypeVar("F", bound=Callable[..., Expr])
G = TypeVar("G", bound=Callable[..., Type])
Ints: TypeAlias = tuple[int, ...]

EXPANSIONS: dict[str, Callable[..., Expr]] = {}
"""One raises `UnsupportedError` if it needs more of its operands than is known before the run."""
RESULT_TYPES: dict[str, Callable[..., Type]] = {}
"""The type of a call that cannot be expanded, from the same arguments."""


def expands(*names: str) -> Callable[[F], F]:
    """Register an expansion. One that serves several operators is first given the name."""

    def register(expand: F) -> F:
        for name in names:
            EXPANSIONS[name] = partial(expand, name) if len(names) > 1 else expand
        return expand

    return register


def types(*names: str) -> Callable[[G], G]:
    """Register the type of calls that cannot be expanded."""

    def register(result_type: G) -> G:
        RESULT_TYPES.update(dict.fromkeys(names, result_type))
        return result_type

    return register


def unchanged_type(x: Expr, *others: Expr, **attrs: object) -> Type:
    return tensor(x)


def same_rank(x: Expr, *others: Expr, **attrs: object) -> TensorType:
    return of_rank(tensor(x).ndim, tensor(x).dtype)


def of_rank(ndim: int | None, dtype: str | None) -> TensorType:
    return TensorType(None if ndim is None else (None,) * ndim, dtype)


def relax(name: str, /, *args: object, **attrs: object) -> Expr:
    op = get_op(name)
    if args:
        op.operand(len(args) - 1)  # a surplus operand must not pass for an attribute
    call: Expr = op(*admissible(op, args), **attrs)
    return call


def tensor(x: Expr) -> TensorType:
    if not isinstance(x.ty, TensorType):
        raise TypeCheckError(f"expected a tensor, found {brief(x.ty)}")
    return x.ty


def shape_of(x: Expr) -> Shape:
    return shape_in(tensor(x))


def rank(x: Expr) -> int:
    return len(shape_of(x))


def named_size(x: Expr, axis: int) -> int | SizeExpr:
    if (size := shape_of(x)[axis]) is None:
        raise UnsupportedError("it needs the sizes of its operands")
    return size


def extent(x: Expr, axis: int) -> int:
    if not isinstance(size := shape_of(x)[axis], int):
        raise UnsupportedError("it needs the sizes of its operands")
    return size


def literal(x: Expr) -> Array:
    if not isinstance(x, Constant):
        raise UnsupportedError("it needs the value of an operand")
    return x.data


def as_ints(value: int | Ints) -> Ints:
    return (value,) if isinstance(value, int) else value


def cast(x: Expr, dtype: str | None) -> Expr:
    return x if dtype is None or dtype == tensor(x).dtype else ops.astype(x, dtype=dtype)

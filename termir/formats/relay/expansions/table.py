"""The table of expansions, and what they ask of their operands."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias, TypeVar

from termir.ir import Call, Expr, Shape, TensorType, TypeCheckError, UnsupportedError, get_op
from termir.ops.relay import missing_constant
from termir.term import brief

F = TypeVar("F", bound=Callable[..., Expr])
Ints: TypeAlias = tuple[int, ...]

EXPANSIONS: dict[str, Callable[..., Expr]] = {}


def expands(*names: str) -> Callable[[F], F]:
    """Register an expansion. One that serves several operators is first given the name."""

    def register(expand: F) -> F:
        for name in names:
            EXPANSIONS[name] = partial(expand, name) if len(names) > 1 else expand
        return expand

    return register


def relax(name: str, /, *args: object, **attrs: object) -> Expr:
    op = get_op(name)
    if args:
        op.operand(len(args) - 1)  # a surplus operand must not pass for an attribute
    call: Expr = op(*args, **attrs)
    return call


def tensor(x: Expr) -> TensorType:
    if not isinstance(x.ty, TensorType):
        raise TypeCheckError(f"expected a tensor, found {brief(x.ty)}")
    return x.ty


def shape_of(x: Expr) -> Shape:
    if (shape := tensor(x).shape) is None:
        raise TypeCheckError("the rank of an operand must be known here")
    return shape


def rank(x: Expr) -> int:
    return len(shape_of(x))


def as_ints(value: int | Ints) -> Ints:
    return (value,) if isinstance(value, int) else value


def is_missing(x: Expr) -> bool:
    return isinstance(x, Call) and x.op is missing_constant


def with_shape(x: Expr, shape: Shape, like: Expr) -> Expr:
    """A stand-in for a constant gets the type that its use implies."""
    untyped = is_missing(x) and x.ty is TensorType()
    return x.replace(ty_args=(TensorType(shape, tensor(like).dtype),)) if untyped else x


@expands("unique", "vision.multibox_transform_loc")
def _unsupported(name: str, *args: Expr, **attrs: object) -> Expr:
    if len(args) != (1 if name == "unique" else 3):
        return relax(name, *args, **attrs)
    raise UnsupportedError(f"Relay's {name} is not supported; relax.{name} has other results")

"""What an expression of TVMScript evaluates to."""

from __future__ import annotations

from types import EllipsisType
from typing import NamedTuple, TypeAlias

from termir.ir import Expr, Type
from termir.term import Term


class Name(str):
    """A dotted name such as `R.nn.relu`, with imports and aliases resolved."""

    __slots__ = ()


class Declaration(NamedTuple):
    """`T.int64()` or `TypeVar("n")`: the name that it is assigned to is a size."""


class Cast(NamedTuple):
    """`R.match_cast(value, ty)`, which means something only once it is assigned."""

    value: Expr
    ty: Type


class Omitted(NamedTuple):
    """`metadata[key]` in a text that does not define `metadata`."""

    key: str


class Device(NamedTuple):
    kind: int
    number: int


Value: TypeAlias = (
    "Term | Declaration | Cast | Omitted | Device | str | bytes | complex | EllipsisType"
    " | tuple[Value, ...] | list[Value] | dict[Value, Value] | None"
)

"""What the readers of nodes share.

A reader takes the node's inputs by position and its attributes by name, so one parameter serves
for what is an attribute in one opset and an input in the next. It declines by returning None or by
failing: on an attribute that it has no parameter for, say, or on a shape that is not known.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import index
from typing import NamedTuple, TypeAlias

import numpy as np

from termir.ir import (
    Constant,
    Expr,
    Shape,
    Size,
    TypeCheckError,
    const,
)
from termir.ops.common import Array, require
from termir.ops.onnx.protos import Attribute

Reader: TypeAlias = Callable[..., Expr | None]
Given: TypeAlias = Expr | Sequence[int]
"""Integers that are an input in some opsets, and an attribute in others."""
READERS: defaultdict[str, list[Reader]] = defaultdict(list)


class Site(NamedTuple):
    """What a reader may ask about its node."""

    opset: int
    outputs: int


def reads(*op_types: str) -> Callable[[Reader], Reader]:
    def register(reader: Reader) -> Reader:
        for op_type in op_types:
            READERS[op_type].append(reader)
        return reader

    return register


def _constant(value: Expr | Attribute) -> Array:
    """The numbers in an attribute or a constant input."""
    require(not isinstance(value, Expr) or isinstance(value, Constant), "not a constant")
    return value.data if isinstance(value, Constant) else np.array(value)


def integers(value: Given) -> list[int]:
    return list(map(index, _constant(value).tolist()))


def number(value: Expr | float) -> float:
    item: float = _constant(value).item()
    return item


def vector(value: Given) -> Expr:
    return value if isinstance(value, Expr) else const(value, "int64")


def shape_of(x: Expr) -> Shape:
    require(x.ty.shape is not None, "the rank is not known")
    return x.ty.shape or ()


def fixed(size: Size) -> int:
    if not isinstance(size, int):
        raise TypeCheckError("the size is not a number")
    return size

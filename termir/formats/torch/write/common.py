"""The tables of the operators that PyTorch has, in one way or another.

A writer is eager PyTorch code, which is traced. It takes the operands' values and the attributes,
as a meaning does, and its result is converted to the call's dtype. It returns `NotImplemented` to
have the operator's expansion written.

A lowering comes first. It gives an expression that means the same and that the writers can take,
or None if the call is one already.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

import torch

from termir.ir import Call, Expr, Op

aten = torch.ops.aten

Tensor: TypeAlias = torch.Tensor
Writer: TypeAlias = Callable[..., object]
F = TypeVar("F", bound=Writer)

WRITERS: dict[Op, Writer] = {}
LOWERINGS: dict[Op, Callable[[Call], Expr | None]] = {}
ON_NUMBERS: set[Op] = set()
"""These take a tensor of bool as one of 0s and 1s, as our meanings do."""
TAKES_SCALAR: set[Op] = set()
"""The second operand of these may be a Python number."""


def writes(*operators: Op) -> Callable[[F], F]:
    def enter(writer: F) -> F:
        WRITERS.update(dict.fromkeys(operators, writer))
        return writer

    return enter


def arithmetic(writers: Mapping[Op, Writer]) -> None:
    WRITERS.update(writers)
    ON_NUMBERS.update(writers)


def least(x: Tensor) -> float:
    """The value of a dtype that loses every maximum."""
    return -math.inf if x.is_floating_point() else int(torch.iinfo(x.dtype).min)


def greatest(x: Tensor) -> float:
    return math.inf if x.is_floating_point() else int(torch.iinfo(x.dtype).max)


def wide(x: Tensor) -> Tensor:
    """Ready to be summed: narrow floats as float32, and integers as int64."""
    if not x.is_floating_point():
        return x.long()
    return x.float() if x.element_size() < 4 else x


def number(value: float, dtype: torch.dtype) -> Tensor:
    """A scalar, converted as `astype` would: PyTorch's constructors refuse one that overflows."""
    exact = torch.float64 if isinstance(value, (float, torch.SymFloat)) else torch.int64
    return torch.scalar_tensor(value, dtype=exact).to(dtype)

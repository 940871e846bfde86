"""Operators whose type depends on the values of their small constant operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, Unpack

from termir.ir import OPERATORS, Constant, Expr, Op, Shape, TensorType, Type
from termir.ir.operator import Traits

_LARGEST_READ = 1024
"""In bytes: enough for any shape, list of axes or scales, and far less than a weight."""


class Known(NamedTuple):
    """What is known of an operand before it is run."""

    ty: Type
    constant: Constant | None
    contents: Shape | None = None
    """Its elements, if it is a small tensor of sizes that an analysis has followed."""

    @staticmethod
    def of(operand: Expr) -> Known:
        if isinstance(operand, Constant) and len(operand.raw) <= _LARGEST_READ:
            return Known(operand.ty, operand)
        return Known(operand.ty, None)

    @property
    def elements(self) -> Shape:
        """Of a small tensor of integers, in row-major order, with None for each unknown one."""
        if self.constant is not None:
            return tuple(self.constant.data.ravel().tolist())
        count = math.prod(self.ty.static_shape or ()) if isinstance(self.ty, TensorType) else 1
        return (None,) * count if self.contents is None else self.contents


class _ReadsConstants(Op):
    def _read_signature(self, infer: Callable[..., Type]) -> None:
        super()._read_signature(infer)
        self._reads_operands = True

    def _operand_key(self, position: int, arg: Expr) -> object:
        return Known.of(arg) if self.operand(position).sort == "Known" else arg.ty

    def _seen(self, position: int, arg: Expr) -> object:
        if self.operand(position).sort == "Known":
            return Known.of(arg)
        return super()._seen(position, arg)


def reading_constants(name: str, **traits: Unpack[Traits]) -> Callable[[Callable[..., Type]], Op]:
    """As `operator`, for a type function with operands annotated as `Known`."""
    traits["generated"] = False
    return lambda infer: OPERATORS.setdefault(name, _ReadsConstants(name, infer, **traits))

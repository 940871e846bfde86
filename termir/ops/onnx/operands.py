"""Operators whose type depends on the values of their small constant operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from termir.ir import OPERATORS, Constant, Effect, Expr, Op, OpKind, Type

_LARGEST_READ = 1024
"""In bytes: enough for any shape, list of axes or scales, and far less than a weight."""


class Known(NamedTuple):
    """What is known of an operand before it is run."""

    ty: Type
    constant: Constant | None

    @staticmethod
    def of(operand: Expr) -> Known:
        if isinstance(operand, Constant) and len(operand.raw) <= _LARGEST_READ:
            return Known(operand.ty, operand)
        return Known(operand.ty, None)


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


def reading_constants(
    name: str, kind: OpKind = OpKind.OPAQUE, effect: Effect = Effect.PURE
) -> Callable[[Callable[..., Type]], Op]:
    """As `operator`, for a type function with operands annotated as `Known`."""
    return lambda infer: OPERATORS.setdefault(
        name, _ReadsConstants(name, infer, kind=kind, effect=effect, generated=False)
    )

"""Operators whose type depends on the values of their small constant operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from termir.ir import OPERATORS, Constant, Expr, Op, Type

_LARGEST_READ = 1024
"""In bytes: enough for any shape, list of axes or scales, and far less than a weight."""


class Known(NamedTuple):
    """What is known of an operand before it is run."""

    ty: Any
    constant: Constant | None

    @staticmethod
    def of(operand: Expr) -> Known:
        small = type(operand) is Constant and len(operand.raw) <= _LARGEST_READ
        return Known(operand.ty, operand if small else None)  # type: ignore[arg-type]


class _ReadsConstants(Op):
    def _read_signature(self, infer: Any) -> None:
        super()._read_signature(infer)
        self._reads_operands = True

    def _operand_key(self, position: int, arg: Expr) -> Any:
        return Known.of(arg) if self.operand(position).sort == "Known" else arg.ty

    def _seen(self, position: int, arg: Expr) -> Any:
        if self.operand(position).sort == "Known":
            return Known.of(arg)
        return super()._seen(position, arg)


def reading_constants(name: str, **traits: Any) -> Callable[[Callable[..., Type]], Op]:
    """As `operator`, for a type function with operands annotated as `Known`."""
    return lambda infer: OPERATORS.setdefault(
        name, _ReadsConstants(name, infer, generated=False, **traits)
    )

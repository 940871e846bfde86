"""The families of operators that several facets treat alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from termir import ops
from termir.ir import OPERATORS, Op, OpKind, get_op

F = TypeVar("F")


def named(names: str) -> list[Op]:
    return [get_op(name) for name in names.split()]


def facet(name: str, operators: Iterable[Op]) -> Callable[[F], F]:
    """As `op.define(name)` for each operator, but a user's earlier definition stays."""

    def define(value: F) -> F:
        for op in operators:
            setattr(op, name, getattr(op, name) or value)
        return value

    return define


def listed(axis: Any, rank: int) -> list[int]:
    """The positive axes that an attribute names; None names them all."""
    given = range(rank) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    return [each % rank for each in given]


_IRREGULAR = named("full full_like zeros ones broadcast_to outer quantize dequantize wrap_param")

POINTWISE = [
    op
    for op in OPERATORS.values()
    if op.kind <= OpKind.BROADCAST
    and op not in _IRREGULAR
    and not op.name.startswith(("onnx.", "grad."))
]
"""Each element comes from those at its own index, after broadcasting."""
REDUCTIONS = named("sum prod max min mean variance std argmax argmin")
CONVOLUTIONS = [get_op(f"nn.conv{n}d{how}") for how in ("", "_transpose") for n in (1, 2, 3)]
POOLS = [get_op(f"nn.{how}_pool{n}d") for how in ("max", "avg", "adaptive_avg") for n in (1, 2, 3)]
RESIZES = [ops.image.resize2d, ops.image.resize3d]

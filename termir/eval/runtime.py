"""The extern functions to which TVM lowers some operators. Each means what its operator does."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from termir import ops
from termir.ir import Op
from termir.ops.common import Machine


def _apply(op: Op, *operands: object, **attrs: object) -> object:
    assert op.compute is not None
    return op.compute(*operands, **attrs)


def _print(machine: Machine, format: str, *values: object) -> object:
    return _apply(ops.print, *values, format=format, machine=machine)


def _assert(machine: Machine, condition: object, format: str, *values: object) -> object:
    return _apply(ops.assert_op, condition, *values, format=format)


def _plain(op: Op) -> Callable[..., object]:
    return lambda machine, *operands: _apply(op, *operands)


RUNTIME: Mapping[str, Callable[..., object]] = {
    "relax.run.print": _print,
    "relax.run.assert_op": _assert,
    "relax.run.unique": _plain(ops.unique),
    "relax.run.nonzero": _plain(ops.nonzero),
    "relax.run.shape_to_tensor": _plain(ops.shape_to_tensor),
    "vm.builtin.tensor_to_shape": _plain(ops.tensor_to_shape),
}
"""By symbol. Each takes the machine first."""

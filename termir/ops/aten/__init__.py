"""Any PyTorch operator, carried as it is, typed by PyTorch's fake tensors and run by PyTorch.

    ops.aten.node(x, target="aten.polygamma.default", n=2)

Attributes are the target's arguments by name; a dtype, layout, device or memory format is a string.
Operands are its other arguments, in order. A list is a tuple, in which `null_value()` is None.
`ty_args` may state the result's type, and then PyTorch is imported only to run the call.
"""

from __future__ import annotations

from importlib.util import find_spec

from termir.ir import Attrs, Call, Effect, Expr, Op, Type, UnsupportedError, operator

from ..common import Machine

__all__ = ["effectful_node", "node"]


def require_torch() -> None:
    if find_spec("torch") is None:
        raise UnsupportedError("this needs the torch package: install termir's extra `torch`")


def _carrier(name: str, effect: Effect, doc: str) -> Op:
    def infer(*inputs: Expr, target: str, ty_args: tuple[Type, ...] = (), **others: object) -> Type:
        if ty_args:
            return ty_args[0]
        require_torch()
        from .runtime import result_type

        return result_type(target, inputs, Attrs.of(others))

    def compute(*inputs: object, target: str, machine: Machine, **others: object) -> object:
        require_torch()
        from .runtime import evaluate

        return evaluate(target, inputs, Attrs.of(others), machine)

    infer.__doc__ = doc
    op = operator(name, effect=effect, generated=False)(infer)
    op.meaning(compute)
    op.def_foldable(_foldable)
    return op


def _foldable(call: Call) -> bool:
    """A custom operator is a user's code, and a loop may never end."""
    return call.attrs["target"].startswith("aten.") and find_spec("torch") is not None


node = _carrier("aten.node", Effect.PURE, "A PyTorch operator that always gives the same result.")
effectful_node = _carrier(
    "aten.effectful_node",
    Effect.EFFECTFUL,
    "An assertion, or a draw from PyTorch's generator, on which later draws depend.",
)

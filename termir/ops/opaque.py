"""Operators that a file names and termir does not know. They are carried, and have no meaning."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from termir.ir import Effect, Op, Type, TypeCheckError


def _declared(*operands: Type, ty_args: tuple[Type, ...] = (), **attrs: object) -> Type:
    """An unknown operator. Its type is the one that the call declares in `ty_args`."""
    if len(ty_args) != 1:
        raise TypeCheckError("an unknown operator needs its result type in ty_args")
    return ty_args[0]


class OpaqueOp(Op):
    """An operator known only by name. It is not registered, so `get_op` does not find it."""

    def __reduce__(self) -> tuple[Callable[..., Op], tuple[object, ...]]:
        return opaque_op, (self.name, self.effect)


@cache
def _made(name: str, effect: Effect) -> OpaqueOp:
    return OpaqueOp(name, _declared, effect=effect, places=True)


def opaque_op(name: str, effect: Effect = Effect.PURE) -> OpaqueOp:
    """The unknown operator of this name: `opaque_op("acme.warp")(x, y, ty_args=ty, mode=1)`."""
    return _made(name, Effect(effect))

"""Calls of an operator that are written alike, so that their arguments are sorted out once."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from termir.term import payload_key, postorder

from .attrs import Attrs
from .expr import Call, DataflowVar, Expr, ShapeExpr, TupleGetItem, Var
from .types import TensorType

COMPUTED: frozenset[type] = frozenset({Var, DataflowVar, Call, TupleGetItem})
"""The operands of which nothing but the type is known."""
_AS_THEY_ARE = frozenset({int, str, type(None), ShapeExpr})


class _NotPlain(Exception):
    pass


def _plain(value: object) -> Hashable:
    if type(value) in _AS_THEY_ARE:
        return value
    if type(value) is list or type(value) is tuple:
        for item in value:
            if type(item) is not int:
                return type(value), *map(_plain, value)
        return type(value), *value
    if type(value) is float or type(value) is bool:
        return payload_key(value)
    raise _NotPlain


def spelling(
    args: tuple[object, ...], named: dict[str, object], typed: frozenset[type]
) -> Hashable:
    """Equal for calls that differ only in tensors of the kinds `typed`, whose types are the same.

    None if another argument is more than plain data.
    """
    key: list[Hashable] = []
    try:
        for arg in args:
            if type(arg) in typed and type(ty := getattr(arg, "ty", None)) is TensorType:
                key.append(ty)
            else:
                key.append(_plain(arg))
        for name, value in named.items():
            key.append((name, value if type(value) is int else _plain(value)))
    except _NotPlain:
        return None
    return tuple(key)


class Template(NamedTuple):
    """What all calls of one spelling come to."""

    operands: tuple[Expr | int, ...] | None
    """Each operand, or its position among the arguments; None if they are the arguments."""
    attrs: Attrs


def template(call: Call, args: tuple[object, ...], typed: frozenset[type]) -> Template | None:
    """None unless the arguments of the kinds `typed` are in their places, and only there."""
    given = {index: arg for index, arg in enumerate(args) if type(arg) in typed}
    others = [operand for index, operand in enumerate(call.args) if index not in given]
    in_place = all(call.args[index : index + 1] == (arg,) for index, arg in given.items())
    if call.ty_args or not in_place or not set(given.values()).isdisjoint(postorder(*others)):
        return None
    if len(given) == len(args) == len(call.args):
        return Template(None, call.attrs)
    return Template(tuple(i if i in given else e for i, e in enumerate(call.args)), call.attrs)

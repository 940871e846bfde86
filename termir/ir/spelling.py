"""Calls of an operator that are written alike, so that their arguments are sorted out once."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

from termir.term import payload_key, postorder

from .attrs import Attrs
from .expr import Call, DataflowVar, Expr, ShapeExpr, TupleGetItem, Var
from .types import TensorType

COMPUTED: frozenset[type] = frozenset({Var, DataflowVar, Call, TupleGetItem})
"""The operands of which nothing but the type is known."""


class _NotPlain(Exception):
    pass


def _plain(value: Any) -> Hashable:
    kind = type(value)
    if kind is int or kind is str or value is None or kind is ShapeExpr:
        return value  # type: ignore[no-any-return]
    if kind is list or kind is tuple:
        return kind, *[item if type(item) is int else _plain(item) for item in value]
    if kind is float or kind is bool:
        return payload_key(value)  # type: ignore[no-any-return]
    raise _NotPlain


def spelling(args: tuple[Any, ...], named: dict[str, Any], typed: frozenset[type]) -> Hashable:
    """Equal for calls that differ only in tensors of the kinds `typed`, whose types are the same.

    None if another argument is more than plain data.
    """
    key: list[Any] = []
    try:
        for arg in args:
            if type(arg) in typed and type(arg.ty) is TensorType:
                key.append(arg.ty)
            else:
                key.append(arg if type(arg) is int else _plain(arg))
        for name in named:
            key.append((name, _plain(named[name])))
    except _NotPlain:
        return None
    return tuple(key)


class Template(NamedTuple):
    """What all calls of one spelling come to."""

    operands: tuple[Expr | int, ...] | None
    """Each operand, or its position among the arguments; None if they are the arguments."""
    attrs: Attrs


def template(call: Call, args: tuple[Any, ...], typed: frozenset[type]) -> Template | None:
    """None unless the arguments of the kinds `typed` are in their places, and only there."""
    given = {index: arg for index, arg in enumerate(args) if type(arg) in typed}
    others = [operand for index, operand in enumerate(call.args) if index not in given]
    in_place = all(call.args[index : index + 1] == (arg,) for index, arg in given.items())
    if call.ty_args or not in_place or not set(given.values()).isdisjoint(postorder(*others)):
        return None
    if len(given) == len(args) == len(call.args):
        return Template(None, call.attrs)
    return Template(tuple(i if i in given else e for i, e in enumerate(call.args)), call.attrs)

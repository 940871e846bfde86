"""The data in a node that is not a child: how it interns, and the terms nested in it."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

_pack = struct.Struct("d").pack
_CHILD = object()


class Node:
    """What `Term` is to this module, which `Term` itself depends on."""

    __slots__ = ("__weakref__",)
    _is_term = True


class Hole:
    """A stand-in for part of a term. A constructor that is given one returns a pattern."""

    __slots__ = ()

    def enclose(self, kind: Any, fields: tuple[Any, ...]) -> Any:
        """The pattern for a node of `kind` with these fields, one of which holds `self`."""
        raise TypeError(f"{type(self).__name__} cannot be part of a {kind.__name__}")


def find_hole(value: object) -> Hole | None:
    """The first hole in a value or in the tuples and lists that it is made of."""
    if isinstance(value, Hole):
        return value
    if isinstance(value, (tuple, list)):
        for item in value:
            if not hasattr(item, "_is_term") and (hole := find_hole(item)) is not None:
                return hole
    return None


def freeze(value: Any) -> Any:
    """The value with every list turned into a tuple."""
    if type(value) is list or type(value) is tuple:
        return tuple([item if type(item) is int else freeze(item) for item in value])
    return value


def payload_key(value: Any) -> Any:
    """A key that is equal just for values of the same type and bits: 1, 1.0 and True differ."""
    kind = type(value)
    if kind is int or kind is str or value is None or kind is bytes or isinstance(value, Node):
        return value
    if kind is tuple:
        return tuple([item if type(item) is int else payload_key(item) for item in value])
    if kind is bool:
        return kind, value
    if isinstance(value, float):
        return kind, _pack(value)
    if isinstance(value, complex):
        return kind, _pack(value.real), _pack(value.imag)
    if isinstance(value, Hole):
        raise TypeError("a pattern is not data")
    if kind.__hash__ is not None and hasattr(value, "tobytes"):  # a NumPy scalar
        return kind, value.tobytes()
    return kind, value


def terms_in(value: Any) -> tuple[Any, ...]:
    """The terms in a value, left to right."""
    if type(value) is tuple:
        return tuple([term for item in value if type(item) is not int for term in terms_in(item)])
    return (value,) if isinstance(value, Node) else ()


def refill(value: Any, terms: Iterator[Any]) -> Any:
    """The value with its terms replaced, in order, by those that `terms` yields."""
    if type(value) is tuple:
        return tuple([refill(item, terms) for item in value])
    return next(terms) if isinstance(value, Node) else value


def skeleton(value: Any) -> Any:
    """The key of a value with its terms blanked out."""
    if type(value) is tuple:
        return tuple([skeleton(item) for item in value])
    return _CHILD if isinstance(value, Node) else payload_key(value)

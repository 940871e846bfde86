"""The data in a node that is not a child: how it interns, and the terms nested in it."""

from __future__ import annotations

import struct
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any

from .borrowed import Borrowed

_pack = struct.Struct("d").pack
_CHILD = object()

if TYPE_CHECKING:
    _FitsEveryField = Any
else:
    _FitsEveryField = object


class Node:
    """What `Term` is to this module, which `Term` itself depends on."""

    __slots__ = ("__weakref__",)
    _is_term = True


class Hole(_FitsEveryField):  # type: ignore[misc]
    """A stand-in for part of a term. A constructor that is given one returns a pattern.

    Type checkers accept a hole wherever a field is expected, whatever the field's type.
    """

    __slots__ = ()

    def enclose(self, kind: type, fields: tuple[object, ...]) -> Hole:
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


def freeze(value: object) -> object:
    """The value with every list turned into a tuple."""
    if type(value) is list or type(value) is tuple:
        return tuple([item if type(item) is int else freeze(item) for item in value])
    return value


def payload_key(value: object) -> object:
    """A key that is equal just for values of the same type and bits: 1, 1.0 and True differ."""
    kind = type(value)
    if kind is int or kind is str or value is None or kind is bytes or isinstance(value, Node):
        return value
    if type(value) is tuple:
        return tuple([item if type(item) is int else payload_key(item) for item in value])
    if kind is bool:
        return kind, value
    if isinstance(value, float):
        return kind, _pack(value)
    if isinstance(value, complex):
        return kind, _pack(value.real), _pack(value.imag)
    if isinstance(value, Borrowed):
        return value
    if isinstance(value, Hole):
        raise TypeError("a pattern is not data")
    if isinstance(value, Hashable) and hasattr(value, "tobytes"):  # a NumPy scalar
        return kind, value.tobytes()
    return kind, value


def terms_in(value: object) -> tuple[Node, ...]:
    """The terms in a value, left to right."""
    if type(value) is tuple:
        return tuple([term for item in value if type(item) is not int for term in terms_in(item)])
    return (value,) if isinstance(value, Node) else ()


def refill(value: object, terms: Iterator[object]) -> object:
    """The value with its terms replaced, in order, by those that `terms` yields."""
    if type(value) is tuple:
        return tuple([refill(item, terms) for item in value])
    return next(terms) if isinstance(value, Node) else value


def skeleton(value: object) -> object:
    """The key of a value with its terms blanked out."""
    if type(value) is tuple:
        return tuple([skeleton(item) for item in value])
    return _CHILD if isinstance(value, Node) else payload_key(value)

"""What a node kind says about each of its fields."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal, NamedTuple

from .errors import TermirError
from .payload import Node

REQUIRED = object()


class Role(Enum):
    """What a field holds."""

    CHILD = "one term"
    CHILDREN = "a tuple of terms"
    DATA = "immutable data, in which terms may be nested"
    OPAQUE = "an object that is compared by identity and never entered"
    HINT = "a note that takes no part in equality"
    DERIVED = "a fact that `_derive` computes from the other fields"


class Field(NamedTuple):
    """One field of a node kind, as `Kind.parameters` lists them."""

    name: str = ""
    role: Role | None = None
    default: object = REQUIRED
    plain: str | None = None
    """The built-in type that a data field declares, if it can hold no term."""
    over: tuple[str, ...] | None = None
    """For a binder, the fields in which its variables are visible."""
    outward: bool = False

    @property
    def may_nest_terms(self) -> bool:
        return self.role is Role.DATA and not self.plain


# As with `dataclasses.field`, a marker stands where a value of the field's own type would.


def binds(*over: str, outward: bool = False, default: object = REQUIRED) -> Any:
    """Mark a field whose variables are bound in the fields named `over`.

    The field holds variables, or terms that bind `outward`: those hand their variables to the
    node around them, as a binding does to its block. In a tuple, each is visible to the next.
    """
    return Field(default=default, over=over, outward=outward)


def derived(*, init: Literal[False] = False) -> Any:
    """Mark a context-free fact, which the kind's `_derive` method sets once."""
    return Field(role=Role.DERIVED)


def opaque(*, default: object = REQUIRED) -> Any:
    """Mark a field that is compared by identity, and that no traversal enters."""
    return Field(role=Role.OPAQUE, default=default)


def hint(*, default: object = REQUIRED) -> Any:
    """Mark a field of a variable that alpha-equality ignores."""
    return Field(role=Role.HINT, default=default)


_PLAIN = ("int", "str", "bytes", "bool", "float")
_TUPLE = re.compile(r"tuple\[(.+), \.\.\.\]")


def declare(name: str, annotation: object, value: object, scope: Mapping[str, object]) -> Field:
    """The field that `name: annotation = value` declares, in a module with globals `scope`."""
    field = (value if isinstance(value, Field) else Field(default=value))._replace(name=name)
    if field.role is not None:
        return field
    if isinstance(annotation, type):
        scope = {annotation.__name__: annotation}
        annotation = annotation.__name__
    text = re.sub(r"['\"]|(\w+\.|<locals>\.)+(?=\w)", "", _spelling(annotation))
    many = _TUPLE.fullmatch(text)
    if all(_names_a_kind(part, scope) for part in (many[1] if many else text).split(" | ")):
        return field._replace(role=Role.CHILDREN if many else Role.CHILD)
    return field._replace(role=Role.DATA, plain=text if text in _PLAIN else None)


def _spelling(annotation: object) -> str:
    return str(getattr(annotation, "__forward_arg__", annotation))


def _names_a_kind(name: str, scope: Mapping[str, object]) -> bool:
    """A capitalised name that is not defined yet is taken for a kind declared further down."""
    if name in scope:
        return isinstance(named := scope[name], type) and issubclass(named, Node)
    return name.isidentifier() and name[0].isupper() and name not in ("None", "Any")


def scope_order(kind: str, fields: tuple[Field, ...]) -> tuple[Field, ...]:
    """The fields in an order in which every binder is visible in all that follow it."""
    binders = [field for field in fields if field.over is not None]
    names = {field.name for field in fields}
    for binder in binders:
        for name in set(binder.over or ()) - names:
            raise TermirError(f"{kind}.{binder.name} binds over {name!r}, which is not a field")

    def seen_by(field: Field) -> list[Field]:
        return [binder for binder in binders if field.name in (binder.over or ())]

    order = sorted(fields, key=lambda field: (len(seen_by(field)), field.over is not None))
    for index, field in enumerate(order):
        if set(seen_by(field)) != {before for before in order[:index] if before in binders}:
            raise TermirError(
                f"the scopes of {kind} do not nest at {field.name!r}: "
                "give each separate scope a node kind of its own"
            )
    return tuple(order)

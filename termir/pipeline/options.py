"""Checks for the options of a pass, so that a wrong one is refused by name before any rule runs."""

from __future__ import annotations

from types import UnionType

from termir.ir import GlobalVar
from termir.term import TermirError, brief


def require_option(
    name: str, value: object, kinds: type | UnionType | tuple[type, ...], expected: str
) -> None:
    """Refuse a value that is no instance of `kinds`. `expected` says in words what would do."""
    if not isinstance(value, kinds):
        raise TermirError(f"{name} is {expected}, found {brief(value)}")


def names_option(name: str, value: object) -> tuple[str, ...]:
    """The names in an option that is None, one name or several. A global stands for its name."""
    given = sorted(value, key=str) if isinstance(value, (set, frozenset)) else value
    if not isinstance(given, (list, tuple)):
        given = [] if given is None else [given]
    if not all(isinstance(item, (str, GlobalVar)) for item in given):
        raise TermirError(f"{name} is a list of names, found {brief(value)}")
    return tuple(
        dict.fromkeys(item.name if isinstance(item, GlobalVar) else str(item) for item in given)
    )

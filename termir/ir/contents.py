"""What a function holds, found in one walk. A pass that has no use for any of it need not look."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from termir.term import Term, postorder

from .binding import PrimFunc
from .expr import Call, GlobalVar
from .operator import Op


class _Inventory(NamedTuple):
    contents: frozenset[type[Term] | Op]
    globals_used: tuple[str, ...]


_INVENTORIES: WeakKeyDictionary[Term, _Inventory] = WeakKeyDictionary()


def _inventory(term: Term) -> _Inventory:
    """The answer is kept while the term lives."""
    known = _INVENTORIES.get(term)
    if known is None:
        inside = postorder(*term.children())
        found = frozenset({part.op for part in inside if type(part) is Call} | {*map(type, inside)})
        used = {part.name: None for part in inside if type(part) is GlobalVar}
        known = _INVENTORIES[term] = _Inventory(found, tuple(used))
    return known


def contents(term: Term) -> frozenset[type[Term] | Op]:
    """The kinds and operators strictly inside a term."""
    return _inventory(term).contents


def globals_used(definition: Term) -> tuple[str, ...]:
    """The names of the functions that a definition mentions, in order of first use."""
    if type(definition) is PrimFunc:
        return tuple(definition.attrs.get("tir.calls", ()))
    return _inventory(definition).globals_used


def holds(subject: Mapping[str, Term] | Term, *wanted: type[Term] | Op) -> bool:
    """Whether one of these very kinds or operators is inside a term, or a module's definitions."""
    roots = [subject] if isinstance(subject, Term) else subject.values()
    return any(not contents(root).isdisjoint(wanted) for root in roots)

"""Attributes of calls, functions and modules."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from termir.term import Term, derived


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return Attrs.of(value)
    if isinstance(value, (np.generic, np.ndarray)):
        return _plain(value.tolist())
    if isinstance(value, (list, tuple, range)):
        return tuple([item if type(item) is int else _plain(item) for item in value])
    return value


class Attrs(Term):
    """An interned mapping from names to numbers, strings, None, tuples and closed terms.

    What type a value has depends on its name and on the operator, so the reader states it.
    """

    entries: tuple[tuple[str, object], ...] = ()
    mapping: Mapping[str, Any] = derived()

    def _derive(self) -> None:
        self.mapping = MappingProxyType(dict(self.entries))

    @staticmethod
    def of(values: Mapping[str, object] | Attrs = MappingProxyType({}), /, **more: object) -> Attrs:
        """Lists become tuples, and nested mappings become `Attrs`."""
        merged = {**values, **more}
        return Attrs(tuple([(name, _plain(merged[name])) for name in sorted(merged)]))

    def without(self, *names: str) -> Attrs:
        return Attrs(tuple(entry for entry in self.entries if entry[0] not in names))

    def get(self, name: str, default: object = None) -> Any:
        return self.mapping.get(name, default)

    def keys(self) -> KeysView[str]:
        return self.mapping.keys()

    def items(self) -> ItemsView[str, Any]:
        return self.mapping.items()

    def __getitem__(self, name: str) -> Any:
        return self.mapping[name]

    def __contains__(self, name: object) -> bool:
        return name in self.mapping

    def __iter__(self) -> Iterator[str]:
        return iter(self.mapping)

    def __repr__(self) -> str:
        return repr(dict(self.entries))


NO_ATTRS = Attrs()
"""The empty `Attrs`."""

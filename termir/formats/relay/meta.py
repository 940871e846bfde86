"""What `meta[Key][i]` refers to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from termir.formats.object_graph import load_tables
from termir.formats.placeholders import RELAY_KEY, placeholder
from termir.ir import const
from termir.term import ParseError, Term

from .lexer import Source
from .syntax import Attribute

MetaTable: TypeAlias = Mapping[str, Sequence[object]]

_NOTES = frozenset(
    {"VirtualDevice", "Target", "Executor", "Runtime", "GlobalVar", "Map", "DictAttrs"}
    | {"relay.Call", "relay.Var", "relay.TupleGetItem"}  # `arange` repeats its operands
)
"""Attributes of these kinds bear on no value, so the reference itself can stand for one."""


def entry(table: MetaTable, key: str, index: int) -> Attribute:
    """The table's entry as a term or an attribute, or a placeholder if it lacks the key."""
    spelling = f"meta[{key}][{index}]"
    if key not in table:
        if key != RELAY_KEY and key not in _NOTES:
            raise ParseError(
                f"{spelling} needs a meta table with the key {key}: "
                "print the module with astext(show_meta_data=True)"
            )
        return placeholder(key, index) if key == RELAY_KEY else spelling
    if index >= len(table[key]):
        raise ParseError(f"{spelling} is beyond the table, which has {len(table[key])} entries")
    value = table[key][index]
    if isinstance(value, Term):
        return value
    if key == RELAY_KEY or isinstance(value, (np.ndarray, np.generic)):
        return const(value)
    return value if isinstance(value, (str, int, float, tuple, dict)) and value != key else spelling


def embedded_table(source: Source) -> MetaTable:
    """The `#[metadata]` section."""
    if source.metadata is None:
        return {}
    try:
        return load_tables(source.text[source.metadata :])
    except ParseError as error:
        raise error.at(source.span_of_offset(source.metadata)) from None

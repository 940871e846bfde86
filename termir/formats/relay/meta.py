"""What `meta[Key][i]` refers to."""

from __future__ import annotations

import base64
import json
import struct
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from termir.ir import Constant, TensorType, const
from termir.ops.relay import missing_constant
from termir.term import ParseError, Term

from .lexer import Source

MetaTable: TypeAlias = Mapping[str, Sequence[object]]

_CONSTANT = "relay.Constant"
_ARRAY_HEADER = struct.Struct("<24xiBB2x")  # rank, kind of element, bits
_ELEMENT_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}


def entry(table: MetaTable, key: str, index: int) -> Term | str | float:
    """The table's entry as a term or an attribute, or a stand-in if it lacks the key."""
    spelling = f"meta[{key}][{index}]"
    if key not in table:
        if key not in (_CONSTANT, "VirtualDevice"):
            raise ParseError(f"{spelling} needs a meta table with the key {key}")
        return missing_constant(index=index) if key == _CONSTANT else spelling
    if index >= len(table[key]):
        raise ParseError(f"{spelling} is beyond the table, which has {len(table[key])} entries")
    value = table[key][index]
    if isinstance(value, Term):
        return value
    if key == _CONSTANT or isinstance(value, (np.ndarray, np.generic)):
        return const(value)
    return value if isinstance(value, (str, int, float)) else spelling


def embedded_table(source: Source) -> MetaTable:
    """The constants in the `#[metadata]` section, which is TVM's JSON of a graph of objects."""
    if source.metadata is None:
        return {}
    try:
        graph = json.loads(source.text[source.metadata :])
        nodes = graph["nodes"]
        root = nodes[graph["root"]]
        lists = dict(zip(root.get("keys", ()), root.get("data", ())))
        if _CONSTANT not in lists:
            return {}
        numbers = [int(nodes[n]["attrs"]["data"]) for n in nodes[lists[_CONSTANT]]["data"]]
        return {_CONSTANT: [_array(base64.b64decode(graph["b64ndarrays"][n])) for n in numbers]}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error) as e:
        span = source.span_of_offset(source.metadata)
        raise ParseError(f"the metadata section is damaged: {e!r}", span) from None


def _array(raw: bytes) -> Constant:
    rank, kind, bits = _ARRAY_HEADER.unpack_from(raw)
    *shape, _ = struct.unpack_from(f"<{rank + 1}q", raw, _ARRAY_HEADER.size)
    dtype = "bool" if bits == 1 else f"{_ELEMENT_KINDS[kind]}{bits}"
    return Constant(raw[_ARRAY_HEADER.size + 8 * (rank + 1) :], TensorType(tuple(shape), dtype))

"""The JSON in which TVM kept objects up to v0.20: Relay's `#[metadata]`, and older TVMScript's.

Each object is a node. A field that holds an object has that node's number, and every field is
written as a string, so only its name tells such a number from a plain one.
"""

from __future__ import annotations

import base64
import json
import struct
from collections.abc import Mapping
from typing import TypeAlias, TypedDict

from termir.ir import Constant, TensorType
from termir.term import ParseError

Entry: TypeAlias = "float | str | Constant | tuple[Entry, ...] | dict[str, Entry] | None"
"""The attributes of a call are a dictionary. An object of no use to us is its type's name."""

_ARRAY_HEADER = struct.Struct("<24xiBB2x")  # rank, kind of element, bits
_ELEMENT_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
_MAX_DEPTH = 4
_OBJECT_FIELDS = """
    assert_shape axes batch_axis batch_dims begin block_shape channels const_shape crop_size
    crops data_layout dilation dilations end equation exclusive index_rank indices_or_sections
    inverse k kernel_layout layout lhs_end method mode newshape num_samples offsets out_layout
    out_shape output_padding output_shape output_size pad_mode pad_width padding padding_mode
    paddings pool_size pooled_size ratios reduction repeats reps rhs_end roi scales seq_axis shape
    sizes slice_mode start step steps stop stride strides target_shape units variances
    weight_layout window_shape
"""
_OBJECT_FIELDS_OF = {
    "axis": "ScatterElements Scatter ScatterAdd Gather Take Stack Repeat Reverse Squeeze Scanop "
    "Cumsum Reduce ArgReduce Variance L2Normalize",
    "kernel_size": "Conv1D Conv2D Conv3D Conv1DTranspose Conv2DTranspose Conv3DTranspose "
    "DeformableConv2D",
    "size": "Resize Resize1D Resize2D Resize3D",
    "score_threshold": "GetValidCounts",
}
"""Fields that hold an object in the attributes of these classes, and a number in others."""
_SCHEDULING_FIELDS = ("auto_scheduler_rewritten_layout", "meta_schedule_original_shape")


class _Node(TypedDict, total=False):
    type_key: str
    attrs: dict[str, str]
    keys: list[str]
    data: list[int]
    repr_str: str


def load_tables(text: str) -> dict[str, list[Entry]]:
    """The lists that the root of a graph has, by key."""
    try:
        document = json.loads(text)
        graph = _Graph(document["nodes"], document.get("b64ndarrays", []))
        root = graph.nodes[document["root"]]
        return {
            key: [graph.entry(item, key) for item in graph.nodes[table]["data"]]
            for key, table in zip(root.get("keys", ()), root.get("data", ()))
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error) as e:
        raise ParseError(f"the metadata section is damaged: {e!r}") from None


class _Graph:
    def __init__(self, nodes: list[_Node], arrays: list[str]) -> None:
        self.nodes, self.arrays = nodes, arrays
        self.lists: dict[tuple[int, int], Entry] = {}

    def entry(self, number: int, kind: str = "", depth: int = 0) -> Entry:
        node = self.nodes[number]
        kind, fields = node.get("type_key", kind), node.get("attrs", {})
        if depth > _MAX_DEPTH:
            raise ValueError("its lists nest too deeply")
        if kind.endswith(".Constant"):
            return _constant(base64.b64decode(self.arrays[int(fields["data"])]))
        if kind.endswith("Attrs") and kind.startswith("relay."):
            return self.attributes(kind.rpartition(".")[2].removesuffix("Attrs"), fields, depth)
        if kind in ("IntImm", "FloatImm"):
            return _plain(fields["value"])
        if kind.startswith("runtime.Box"):
            return _plain(node["repr_str"].replace("true", "1").replace("false", "0"))
        if kind == "runtime.String":
            return node.get("repr_str", "")
        if kind == "Array":
            if (number, depth) not in self.lists:
                items = [self.entry(item, "", depth + 1) for item in node.get("data", ())]
                self.lists[number, depth] = tuple(items)
            return self.lists[number, depth]
        return None if kind in ("", "tir.Any") else kind

    def attributes(self, owner: str, fields: Mapping[str, str], depth: int) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        for name, text in fields.items():
            is_object = (
                name in _OBJECT_FIELDS.split() or owner in _OBJECT_FIELDS_OF.get(name, "").split()
            )
            if is_object and text.isdigit():
                found[name] = self.entry(int(text), "", depth + 1)
            else:
                found[name] = _plain(text)
        return {name: value for name, value in found.items() if name not in _SCHEDULING_FIELDS}


def _plain(text: str) -> float | str:
    try:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        return text


def _constant(raw: bytes) -> Constant:
    rank, kind, bits = _ARRAY_HEADER.unpack_from(raw)
    *shape, _ = struct.unpack_from(f"<{rank + 1}q", raw, _ARRAY_HEADER.size)
    dtype = "bool" if bits == 1 else f"{_ELEMENT_KINDS[kind]}{bits}"
    return Constant(raw[_ARRAY_HEADER.size + 8 * (rank + 1) :], TensorType(tuple(shape), dtype))

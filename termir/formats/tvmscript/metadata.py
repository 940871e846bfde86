"""Tensor constants, in the JSON object graph that TVM keeps them in."""

from __future__ import annotations

import base64
import json
import math
import struct
from collections.abc import Sequence

from termir.formats.object_graph import load_tables
from termir.ir import Constant, TensorType, dtypes
from termir.term import ParseError

KEY = "ir.GenericConst"

_MAGIC = 0xDD5E40F096B4A13F
_CPU = 1
_HEADER = struct.Struct("<QQiiiBBH")
"""Magic, reserved, device type, device index, rank, type code, bits, lanes."""


def load_constants(text: str) -> dict[str, list[Constant]]:
    """The tables of constants in a graph, by key."""
    try:
        graph = json.loads(text)
        if "root" in graph:
            tables = load_tables(text).items()
            return {key: [c for c in table if isinstance(c, Constant)] for key, table in tables}
        data = [node.get("data") for node in graph["nodes"]]

        def constant(fields: dict[str, int]) -> Constant:
            return _constant(data[fields["value"]], data[data[fields["ty"]]["dtype"]]["dtype"])

        root = data[graph["root_index"]]
        return {
            data[key]: [constant(data[index]) for index in data[table]]
            for key, table in zip(root[::2], root[1::2])
            if data[key] == KEY
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error) as e:
        raise ParseError(f"the metadata is damaged ({type(e).__name__}: {e})") from None


def _constant(encoded: str, dtype: str) -> Constant:
    blob = base64.b64decode(encoded, validate=True)
    magic, _, _, _, rank, code, bits, lanes = _HEADER.unpack_from(blob)
    sizes = struct.Struct(f"<{rank + 1}q")
    *shape, length = sizes.unpack_from(blob, _HEADER.size)
    raw = blob[_HEADER.size + sizes.size :]
    if (magic, code, bits, lanes) != (_MAGIC, *dtypes.dlpack(dtype), 1):
        raise ValueError(f"a tensor's header is not that of a tensor of {dtype}")
    if min(shape, default=0) < 0 or not length == len(raw) == math.prod(shape) * bits // 8:
        raise ValueError(f"{len(raw)} bytes are not a tensor of shape {shape}")
    return Constant(raw, TensorType(tuple(shape), dtype))


def dump_constants(constants: Sequence[Constant]) -> str:
    """The graph of one table of constants. It holds no backslash and no run of quotes."""
    nodes: list[dict[str, object]] = [{"type": "None"}]

    def add(kind: str, data: object) -> int:
        nodes.append({"type": kind, "data": data})
        return len(nodes) - 1

    def record(kind: str, **fields: int | str) -> int:
        return add(kind, {"span": 0, **fields})

    int64 = record("ir.PrimType", dtype="int64")
    table = []
    for constant in constants:
        shape, dtype = constant.data.shape, constant.data.dtype.name
        sizes = [record("ir.IntImm", ty=int64, value=add("int", size)) for size in shape]
        values, rank = add("ffi.Array", sizes), len(shape)
        shape_ty = record("relax.ShapeType", values=values, ndim=rank)
        ty = record(
            "relax.TensorType",
            shape=record("relax.expr.ShapeExpr", ty=shape_ty, values=values),
            dtype=record("ir.PrimType", dtype=dtype),
            vdevice=0,
            ndim=rank,
        )
        header = _HEADER.pack(_MAGIC, 0, _CPU, 0, rank, *dtypes.dlpack(dtype), 1)
        blob = header + struct.pack(f"<{rank + 1}q", *shape, len(constant.raw)) + constant.raw
        table.append(record(KEY, ty=ty, value=add("ffi.Tensor", base64.b64encode(blob).decode())))
    root = add("ffi.Map", [add("ffi.String", KEY), add("ffi.Array", table)])
    lines = ",\n".join(map(json.dumps, nodes))
    return f'{{"root_index": {root}, "nodes": [\n{lines}\n]}}'

"""Which bindings came from which nodes of the model that a module was read from."""

from __future__ import annotations

from collections import defaultdict

from termir.ir import Module


def bindings_by_node(module: Module) -> dict[str, list[str]]:
    """For each name of a node and each operator type, the names of those nodes' bindings."""
    if "onnx.names" not in module.attrs:
        return {}
    from onnx import GraphProto

    from termir.ops.onnx import protos

    found: dict[str, list[str]] = defaultdict(list)
    for stub in protos.unpack(GraphProto, module.attrs, "onnx.names").node:
        for key in filter(None, (stub.name, stub.op_type)):
            found[key] += [name + part for name in stub.output for part in ("", "_part")]
    return dict(found)

"""What a model's opsets and local functions say of a node that is carried as it is."""

from __future__ import annotations

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import onnx
from onnx import AttributeProto, NodeProto

from termir.ir import Attrs, Expr, UnsupportedError
from termir.ops.onnx import inference, protos
from termir.ops.onnx.conventions import FIRST_OPSET, MICROSOFT, RANDOM

from .. import envelope
from .weights import Weights


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


class Definitions:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.opsets = {_domain(entry.domain): entry.version for entry in model.opset_import}
        self.functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    def is_standard(self, node: NodeProto) -> bool:
        if _domain(node.domain) or "" not in self.opsets:
            return False
        return (
            not self.functions or (node.domain, node.op_type, node.overload) not in self.functions
        )

    def schema(self, node: NodeProto) -> onnx.defs.OpSchema | None:
        if (node.domain, node.op_type, node.overload) in self.functions:
            return None
        domain = _domain(node.domain)
        return protos.schema_of(node.op_type, self.opsets[domain], domain)

    def needed_functions(self, node: NodeProto) -> list[onnx.FunctionProto]:
        """The local functions that a node calls, directly or not, callees first."""
        keys, calls = [(node.domain, node.op_type, node.overload)], {}
        for key in keys:
            if key in self.functions and key not in calls:
                inside = protos.nodes_within(self.functions[key].node)
                calls[key] = [(n.domain, n.op_type, n.overload) for n in inside]
                keys += calls[key]
        try:
            order = list(TopologicalSorter(calls).static_order())
        except CycleError:
            raise ValueError("its local function calls itself") from None
        return [self.functions[key] for key in order if key in calls]

    def _is_pure(self, node: NodeProto) -> bool:
        """An operator that `onnx` does not know may be random."""
        domain = _domain(node.domain)
        if (node.domain, node.op_type, node.overload) in self.functions:
            return True
        if domain == MICROSOFT:
            return node.op_type in inference.MICROSOFTS
        if not domain and node.op_type in RANDOM:
            return node.op_type == "Dropout" and len(node.input) < 3 and self.opsets[""] >= 7
        return protos.schema_of(node.op_type, self.opsets.get(domain, 1 << 20), domain) is not None

    def is_pure(self, node: NodeProto) -> bool:
        inside = protos.nodes_within(n for f in self.needed_functions(node) for n in f.node)
        return all(map(self._is_pure, [node, *inside]))

    def attributes(
        self, node: NodeProto, inputs: Sequence[Expr | None], outputs: list[str], weights: Weights
    ) -> Attrs:
        """Those of the node's call."""
        domain = _domain(node.domain)
        if domain not in self.opsets or not node.op_type:
            raise ValueError(f"the model imports no opset that has {node.domain}.{node.op_type}")
        if any(attribute.graphs for attribute in node.attribute):
            raise UnsupportedError("an attribute that is a list of graphs cannot be read")
        functions = self.needed_functions(node)
        schema = self.schema(node)
        graphs = {a.name: a.g for a in node.attribute if a.type == AttributeProto.GRAPH}
        plain = envelope.without(node, "input", "output").attribute if not graphs else [
            attribute for attribute in node.attribute if attribute.name not in graphs
        ]  # fmt: skip
        weights.embed(plain if not graphs else ())
        optional = {
            "outputs": len(outputs) if len(outputs) != 1 else None,
            "absent": [i for i, value in enumerate(inputs) if value is None] or None,
            "skipped": [i for i, name in enumerate(outputs) if not name] or None,
            "graphs": list(graphs) or None,
            "functions": list(map(protos.encode, functions)) or None,
            "overload": node.overload or None,
        }
        return Attrs.of(
            {name: value for name, value in optional.items() if value is not None},
            **protos.read_attributes(plain),
            op_type=node.op_type,
            domain=domain,
            opset=min(self.opsets[domain], max(schema.since_version, FIRST_OPSET))
            if schema
            else self.opsets[domain],
        )


def validate(node: NodeProto, schema: onnx.defs.OpSchema) -> None:
    if not schema.min_input <= len(node.input) <= schema.max_input:
        raise ValueError(f"it cannot have {len(node.input)} inputs")
    given = {attribute.name for attribute in node.attribute}
    for name, attribute in schema.attributes.items():
        if attribute.required and name not in given:
            raise ValueError(f"it needs the attribute {name}")

"""The node of a carried call, converted if the graph is in another opset than it came in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx
import onnx.version_converter

from termir.ir import Attrs, Call, UnsupportedError
from termir.ops.onnx import inference, protos
from termir.ops.onnx.operands import Known

from .emitter import Emitter
from .graph import Graph, Node, Value


def same_definition(op_type: str, first: int, second: int) -> bool:
    """Whether two opsets define a standard operator alike."""
    schemas = [protos.schema_of(op_type, opset) for opset in (first, second)]
    return None in schemas or schemas[0].since_version == schemas[1].since_version


def write_carried(g: Emitter, call: Call, inputs: list[Value], graphs: Sequence[Graph]) -> Any:
    attrs: Attrs = call.attrs
    op_type = attrs["op_type"]
    if not attrs["domain"] and "functions" not in attrs:
        schema = protos.schema_of(op_type, attrs["opset"])
        g.at_least(schema.since_version if schema else attrs["opset"], op_type)
        only_types_changed = op_type == "Constant" or (graphs and attrs["opset"] > 8)
        if not only_types_changed and not same_definition(op_type, attrs["opset"], g.opset):
            return _converted(g, call, inputs)
        if op_type == "Constant" and (tensor := protos.attributes_of(attrs)[0].t).data_type:
            return Value(tensor.name or None, weight=tensor)
    node = Node(
        op_type,
        protos.with_gaps(inputs, attrs.get("absent", ()), None),
        attributes=protos.attributes_of(attrs),
        domain=attrs["domain"],
        overload=attrs.get("overload"),
        graphs=list(zip(attrs.get("graphs", ()), graphs)),
    )
    return g.add(node, protos.output_count(attrs), attrs.get("skipped", ()))


def _converted(g: Emitter, call: Call, inputs: list[Value]) -> Any:
    model = inference.model_of(
        call.attrs, [Known(arg.ty, None) for arg in call.args[: len(inputs)]]
    )
    try:
        graph = onnx.version_converter.convert_version(model, g.opset).graph
    except (
        RuntimeError,
        onnx.version_converter.ConvertError,
        onnx.shape_inference.InferenceError,
    ) as error:
        raise UnsupportedError(f"onnx cannot convert it to opset {g.opset}: {error}") from None
    values: dict[str, Any] = {"": None} | {
        info.name: x for info, x in zip(model.graph.input, inputs)
    }
    values |= {tensor.name: g.constant(protos.read_tensor(tensor)) for tensor in graph.initializer}
    for proto in graph.node:
        if proto.op_type == "Constant":
            values[proto.output[0]] = g.constant(protos.read_tensor(proto.attribute[0].t))
            continue
        node = Node(proto.op_type, [values[name] for name in proto.input], (), proto.attribute)
        skipped = [position for position, name in enumerate(proto.output) if not name]
        g.add(node, len(proto.output) - len(skipped), skipped)
        values |= zip(proto.output, node.outputs)
    results = tuple([values[info.name] for info in graph.output])
    return results[0] if len(results) == 1 else results

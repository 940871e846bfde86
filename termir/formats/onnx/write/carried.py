"""The node of a carried call, converted if the graph is in another opset than it came in."""

from __future__ import annotations

from collections.abc import Sequence

import onnx
import onnx.version_converter

from termir.ir import Call, UnsupportedError
from termir.ops.onnx import inference, protos
from termir.ops.onnx.operands import Known

from .emitter import Emitter
from .graph import Graph, Node, Value

_MISCONVERTED = {"Hardmax": 13, "Resize": 11, "Upsample": 10, "GroupNormalization": 21}
"""From these opsets on an operator means something else, and `onnx`'s converter overlooks that."""


def same_definition(op_type: str, first: int, second: int) -> bool:
    """Whether two opsets define a standard operator alike."""
    a, b = protos.schema_of(op_type, first), protos.schema_of(op_type, second)
    return a is None or b is None or a.since_version == b.since_version


def write_carried(
    g: Emitter, call: Call, inputs: list[Value], graphs: Sequence[Graph]
) -> tuple[Value, ...]:
    attrs, op_type = call.attrs, call.attrs["op_type"]
    if not attrs["domain"] and "functions" not in attrs:
        schema = protos.schema_of(op_type, attrs["opset"])
        g.at_least(schema.since_version if schema else attrs["opset"], op_type)
        only_types_changed = op_type == "Constant" or (graphs and attrs["opset"] > 8)
        if not only_types_changed and not same_definition(op_type, attrs["opset"], g.opset):
            return _converted(g, call, inputs)
        if op_type == "Constant" and (tensor := protos.attributes_of(attrs)[0].t).data_type:
            return (Value(tensor.name or None, weight=tensor),)
    node = Node(
        op_type,
        protos.with_gaps(inputs, attrs.get("absent", ()), None),
        attributes=protos.attributes_of(attrs),
        domain=attrs["domain"],
        overload=attrs.get("overload"),
        graphs=list(zip(attrs.get("graphs", ()), graphs)),
    )
    return g.add(node, protos.output_count(attrs), attrs.get("skipped", ()))


def _converted(g: Emitter, call: Call, inputs: list[Value]) -> tuple[Value, ...]:
    model = protos.model_of(call.attrs, [Known(x.ty, None) for x in call.args[: len(inputs)]])
    try:
        if call.attrs["opset"] < _MISCONVERTED.get(call.attrs["op_type"], 0) <= g.opset:
            raise RuntimeError("its meaning has changed")
        converted = onnx.version_converter.convert_version(model, g.opset)
        context = onnx.checker.C.CheckerContext()
        context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": g.opset}
        for proto in converted.graph.node:
            onnx.checker.check_node(proto, context)
        onnx.shape_inference.infer_shapes(converted, check_type=True, strict_mode=True)
    except (RuntimeError, onnx.version_converter.ConvertError, *inference.OBJECTIONS) as error:
        raise UnsupportedError(f"onnx cannot convert it to opset {g.opset}: {error}") from None
    graph = converted.graph
    values = {info.name: x for info, x in zip(model.graph.input, inputs)}
    values |= {tensor.name: g.constant(protos.read_tensor(tensor)) for tensor in graph.initializer}
    for proto in graph.node:
        if proto.op_type == "Constant":
            values[proto.output[0]] = g.constant(protos.read_tensor(proto.attribute[0].t))
            continue
        node = Node(proto.op_type, list(map(values.get, proto.input)), (), proto.attribute)
        named = list(filter(None, proto.output))
        skipped = [position for position, name in enumerate(proto.output) if not name]
        values |= zip(named, g.add(node, len(named), skipped))
    return tuple([values[info.name] for info in graph.output])

"""An ONNX graph under construction, whose values get their names only once it is complete."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import onnx

from termir.ir import ANY, Constant, Size, Type, conflicts
from termir.ops.onnx import protos
from termir.term import NameSupply

from .. import envelope

SMALL = 1024
"""In bytes. Smaller weights stay beside their nodes, even if the others are external."""


@dataclass(eq=False, slots=True)
class Value:
    """An input, a weight, or an output of a node."""

    hint: str | None = None
    ty: Type = ANY
    weight: Constant | onnx.TensorProto | None = None
    node: Node | None = None
    name: str | None = None


@dataclass(eq=False, slots=True)
class Node:
    op_type: str
    inputs: Sequence[Value | None]
    outputs: Sequence[Value | None] = ()
    attributes: Sequence[onnx.AttributeProto] = ()
    domain: str | None = None
    overload: str | None = None
    graphs: Sequence[tuple[str, Graph]] = ()
    channels: Size = None
    """Of a convolution that has no bias yet."""
    unfused: Node | None = None
    """The node to write instead if its first input is computed anyway."""


@dataclass(eq=False, slots=True)
class Graph:
    signature: onnx.GraphProto
    """The name, documentation, inputs and outputs that it will have."""
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)

    def nested(self) -> Iterator[Graph]:
        """This graph and those within it, each before its subgraphs."""
        graphs = [self]
        for graph in graphs:
            yield graph
            graphs += [inner for node in graph.nodes for _, inner in node.graphs]


def _live(root: Graph) -> dict[Value, None]:
    live: dict[Value, None] = {}
    stack: list[Value | None] = list(root.outputs)
    while stack:
        value = stack.pop()
        if value is not None and value not in live:
            live[value] = None
            if value.node is not None:
                stack += value.node.inputs
                for _, graph in value.node.graphs:
                    stack += graph.outputs
    return live


def _prune(root: Graph) -> None:
    """Drop the nodes that no output needs, and undo the fusions that would repeat work."""
    live = _live(root)
    fused = [(n, n.unfused) for graph in root.nested() for n in graph.nodes if n.unfused]
    undone = [(node, plain) for node, plain in fused if plain.inputs[0] in live]
    for node, plain in undone:
        node.op_type, node.inputs, node.attributes = plain.op_type, plain.inputs, ()
    live = _live(root) if undone else live
    needed = {value.node for value in live}
    for graph in root.nested():
        graph.nodes = [node for node in graph.nodes if node in needed]


class Naming:
    """Names every value of a finished graph, and writes its nodes."""

    def __init__(self, root: Graph, hints: onnx.GraphProto) -> None:
        self.root = root
        self.stubs = {name: stub for stub in hints.node for name in stub.output}
        self.declared = {info.name: info for info in hints.value_info}
        self.node_names = NameSupply([""])
        boundary = *root.signature.input, *root.signature.output
        self.names = NameSupply(["", *[info.name for info in boundary]])
        self.local: dict[Graph, list[Value]] = {}
        _prune(root)
        for graph in root.nested():
            self._name_boundary(graph)
        for graph in root.nested():
            for node in graph.nodes:
                for value in node.outputs:
                    if value is not None and value.name is None:
                        value.name = self.names.fresh(value.hint or node.op_type.lower())
        self._place_weights(hints)

    def _place_weights(self, hints: onnx.GraphProto) -> None:
        """A small weight that one graph uses goes in that graph, and any other in the outermost."""
        root = self.root
        homes: dict[Value, Graph] = {}
        for graph in root.nested():
            for node in graph.nodes:
                for value in node.inputs:
                    if value is not None and value.name is None:
                        homes[value] = graph if homes.get(value, graph) is graph else root
        old_names = {stub.doc_string: stub.name for stub in reversed(hints.initializer)}
        for value, home in homes.items():
            old, large = None, False
            if isinstance(value.weight, Constant):
                old = old_names.get(envelope.fingerprint(value.weight))
                large = len(value.weight.raw) >= SMALL
            value.name = self.names.fresh(old or value.hint or "constant")
            self.local[root if large else home].append(value)
        self.weights = [v for v in root.inputs if v.weight is not None] + self.local.pop(root)

    def _name_boundary(self, graph: Graph) -> None:
        """An output must be a value of its own, made in that graph or passed straight through."""
        names: dict[str, str] = {}
        for info in (*graph.signature.input, *graph.signature.output):
            if info.name not in names:
                names[info.name] = info.name if graph is self.root else self.names.fresh(info.name)
            info.name = names[info.name]
        for value, info in zip(graph.inputs, graph.signature.input):
            value.name = info.name
        own, self.local[graph] = set(graph.nodes), []
        defined = {value.name: value for value in graph.inputs}
        for value, info in zip(graph.outputs, graph.signature.output):
            if defined.get(info.name) is value:
                continue
            if info.name in defined:
                info.name = self.names.fresh(info.name)
            defined[info.name] = value
            if value.name is None and value.node in own:
                value.name = info.name
            elif value.name is None and value.weight is not None and graph is self.root:
                value.name = info.name
                self.local[graph].append(value)
            elif value.weight is not None and value not in self.root.inputs:
                self.local[graph].append(Value(weight=value.weight, name=info.name))
            else:
                graph.nodes.append(Node("Identity", [value], [Value(name=info.name)]))

    def write(self, graph: Graph, proto: onnx.GraphProto) -> None:
        """Fill in a graph, but for the weights of the outermost, which are `self.weights`."""
        proto.CopyFrom(graph.signature)
        proto.initializer.extend(map(tensor_of, self.local.get(graph, ())))
        outputs = {info.name for info in proto.output}
        for node in graph.nodes:
            names = [value.name if value else "" for value in node.outputs]
            written = proto.node.add(
                op_type=node.op_type,
                domain=node.domain or None,
                overload=node.overload,
                input=[value.name if value else "" for value in node.inputs],
                output=names,
                attribute=node.attributes or None,
            )
            for value in filter(None, node.outputs):
                if (stub := self.stubs.get(value.hint or "")) and stub.name and not written.name:
                    written.name = self.node_names.fresh(stub.name)
                    if stub.doc_string or stub.metadata_props:
                        written.MergeFrom(envelope.without(stub, "name", "op_type", "output"))
                info = self.declared.get(value.hint or "")
                if info and value.name not in outputs and describes(info, value.ty):
                    proto.value_info.add().CopyFrom(info)
                    proto.value_info[-1].name = value.name or ""
            for name, inner in node.graphs:
                attribute = written.attribute.add(name=name, type=onnx.AttributeProto.GRAPH)
                self.write(inner, attribute.g)


def describes(info: onnx.ValueInfoProto, ty: Type) -> bool:
    """Whether what a model declared of a value may still be said of one of this type."""
    return not conflicts(protos.read_type(info.type), ty)


def tensor_of(value: Value) -> onnx.TensorProto:
    """A weight, with its data."""
    if type(value.weight) is Constant:
        return protos.write_tensor(value.weight, value.name or "")
    tensor = onnx.TensorProto()
    tensor.CopyFrom(value.weight)
    tensor.name = value.name or ""
    return tensor

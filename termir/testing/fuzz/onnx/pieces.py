"""Pieces of a model, as baits."""

from __future__ import annotations

from math import prod

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper

from ...generate.dice import Dice
from .bait_parser import Bait, Fixed, Leaf, Output, Part, Step
from .builder import MAX_ELEMENTS
from .draft import DTYPES, RECIPES, Hole
from .graphs import cropped, graphs_in, inferred_types, subgraphs

_SMALL = 8


class Pieces:
    """The groups of connected nodes in a model."""

    def __init__(self, model: ModelProto) -> None:
        self.types = inferred_types(model)
        self.constants: dict[str, TensorProto] = {}
        self.nodes: list[NodeProto] = []
        for graph in graphs_in(model.graph):
            self._add(graph)

    def _add(self, graph: GraphProto) -> None:
        self.constants |= {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute:
                value = helper.get_attribute_value(node.attribute[0])
                if isinstance(value, (int, float, list)):
                    value = numpy_helper.from_array(np.array(value))
                if isinstance(value, TensorProto):
                    self.constants[node.output[0]] = value
            elif node.op_type in RECIPES and node.domain in ("", "ai.onnx"):
                self.nodes.append(node)

    def draw(self, dice: Dice, size: int) -> Bait:
        """Up to this many connected nodes. If a tensor is large, all large sizes are made small."""
        nodes = self._neighbours(dice, size) if self.nodes else []
        names = [name for node in nodes for name in node.input]
        is_large = any(prod(self._shape(name) or ()) > MAX_ELEMENTS // 4 for name in names)
        parts: dict[str, Part] = {"": Fixed(None)}
        steps = []
        for node in nodes:
            for name in node.input:
                if name not in parts:
                    parts[name] = self._leaf(name, is_large)
            steps.append(_step(node, [parts[name] for name in node.input]))
            parts |= {name: Output(steps[-1], n) for n, name in enumerate(node.output) if name}
        return steps

    def _neighbours(self, dice: Dice, size: int) -> list[NodeProto]:
        chosen = {dice.below(len(self.nodes))}
        for _ in range(size - 1):
            made = {name for n in chosen for name in self.nodes[n].output if name}
            read = {name for n in chosen for name in self.nodes[n].input if name}
            near = [
                n
                for n, node in enumerate(self.nodes)
                if n not in chosen
                if not made.isdisjoint(node.input) or not read.isdisjoint(node.output)
            ]
            chosen.update([dice.pick(near)] if near else [])
        return [self.nodes[n] for n in sorted(chosen)]

    def _shape(self, name: str) -> list[int] | None:
        if name in self.constants:
            return list(self.constants[name].dims)
        tensor = self.types.get(name, TypeProto()).tensor_type
        sizes = [dim.dim_value if dim.HasField("dim_value") else 2 for dim in tensor.shape.dim]
        return sizes if tensor.HasField("shape") else None

    def _leaf(self, name: str, is_large: bool) -> Part:
        shape, constant = self._shape(name), self.constants.get(name)
        if shape is None:
            return Leaf()
        sizes = [4 + 2 * (n % 3) if is_large and n > _SMALL else n for n in shape]
        element = constant.data_type if constant else self.types[name].tensor_type.elem_type
        dtype = helper.tensor_dtype_to_np_dtype(element or TensorProto.FLOAT).name
        if constant and constant.data_location != TensorProto.EXTERNAL:
            array = cropped(numpy_helper.to_array(constant), sizes)
            return Fixed(array) if dtype in DTYPES else Hole.CONSTANT
        if dtype == "int64" and len(sizes) < 2:  # sizes or indices, which only a recipe gets right
            return Hole.ANY
        return Leaf(sizes, dtype if dtype in DTYPES else None, constant is not None)


def _step(node: NodeProto, operands: list[Part]) -> Step:
    if subgraphs(node):
        return Step([node.op_type])
    named: dict[str, Part] = {"outputs": Fixed(len(node.output))}
    for attribute in node.attribute:
        value = helper.get_attribute_value(attribute)
        if attribute.strings:
            value = [word.decode() for word in value]
        named[attribute.name.lower()] = Fixed(value.decode() if isinstance(value, bytes) else value)
    return Step([node.op_type], operands, named, is_complete=True)

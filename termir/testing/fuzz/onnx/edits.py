"""The edits that may make a model smaller or plainer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial

import numpy as np
import onnx.inliner
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper

from .draft import RECIPES
from .graphs import (
    USUAL_OPSET,
    Data,
    Refused,
    cropped,
    drop_dead_nodes,
    drop_unused,
    fits,
    graphs_in,
    nodes_in,
    subgraphs,
    tensor_type,
    tensors_of,
    type_of,
    typed,
    values_in,
)
from .models import OnnxCase

PLAINEST = ("Neg", "Add")
"""Each stands for its family, so that a fault that any of them shows has one form."""


def constants_in(model: ModelProto) -> list[tuple[str, TensorProto]]:
    found = [(t.name, t) for graph in graphs_in(model.graph) for t in graph.initializer]
    nodes = [node for node in nodes_in(model) if node.op_type == "Constant"]
    return found + [(n.output[0], a.t) for n in nodes for a in n.attribute if a.name == "value"]


class Copy:
    """A case to edit. `values` are those of the original's run."""

    def __init__(self, case: OnnxCase, values: dict[str, Data]) -> None:
        self.model, self.feed, self.values = deepcopy(case.model), dict(case.feeds[0]), values
        self.graph = self.model.graph
        self.value_info = bool(self.graph.value_info)

    def case(self, prunes: bool = True) -> OnnxCase:
        """Raises `Refused` if the edits have left no valid model."""
        for graph in reversed(graphs_in(self.graph)) if prunes else ():
            drop_dead_nodes(graph)
            drop_unused(graph, inputs=graph is self.graph)
        feed = {v.name: self.feed[v.name] for v in self.graph.input if v.name in self.feed}
        model = typed(self.model, feed, self.value_info)
        if loops := [node for node in self.graph.node if node.op_type == "Loop"]:
            values = values_in(model, feed)  # neither onnx nor onnxruntime checks this
            pairs = [p for n in loops for p in zip(n.input[2:], subgraphs(n)[0].input[2:])]
            if not all(fits(values[name], parameter.type) for name, parameter in pairs):
                raise Refused("a loop's state is not of its declared type")
        return OnnxCase(model, [feed])

    def set_outputs(self, names: Sequence[str]) -> None:
        del self.graph.output[:]
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names))

    def define(self, name: str, data: Data, is_constant: bool) -> None:
        if not isinstance(data, np.ndarray):
            raise Refused("only a tensor is made an input")
        if is_constant:
            self.graph.initializer.append(numpy_helper.from_array(data, name))
        else:
            self.graph.input.append(helper.make_value_info(name, type_of(data)))
            self.feed[name] = data

    def cut(self, indices: Collection[int], is_constant: bool = False) -> None:
        """Inputs or initializers for the results of these nodes. Their operands become outputs."""
        outputs = [each.name for each in self.graph.output]
        made = {name for node in self.graph.node for name in node.output}
        for index in sorted(indices, reverse=True):
            node = self.graph.node.pop(index)
            if set(node.output) & set(outputs):
                outputs = [name for name in outputs if name not in node.output]
                outputs += [name for name in node.input if name in made]
            for name in filter(None, node.output):
                with suppress(Refused):
                    self.define(name, self.values[name], is_constant)
        self.set_outputs(outputs or self._any_value())

    def remove(self, place: int, field: str, index: int) -> None:
        del getattr(graphs_in(self.graph)[place], field)[index]

    def _any_value(self) -> list[str]:
        return [each.name for each in self.graph.input[:1]]

    def rename(self, graph: GraphProto, names: dict[str, str]) -> None:
        for each in graphs_in(graph):
            for node in each.node:
                node.input[:] = [names.get(name, name) for name in node.input]
                node.output[:] = [names.get(name, name) for name in node.output]
            for value in (*each.input, *each.output, *each.value_info):
                value.name = names.get(value.name, value.name)
            for tensor in each.initializer:
                tensor.name = names.get(tensor.name, tensor.name)

    def bypass(self, place: int, index: int, operand: str) -> None:
        graph = graphs_in(self.graph)[place]
        result = graph.node.pop(index).output[0]
        if place and result in [each.name for each in graph.output]:
            graph.node.insert(index, helper.make_node("Identity", [operand], [result]))
        else:
            self.rename(graph, {result: operand})

    def hoist(self, index: int, which: int) -> None:
        """The first run of a subgraph, in place of its node and of all that follows."""
        node = deepcopy(self.graph.node[index])
        body = subgraphs(node)[which]
        arguments = [self.values.get(name, np.array(True)) for name in node.input]
        own = [name for each in body.node for name in each.output]
        own += [each.name for each in body.input] + [each.name for each in body.initializer]
        self.rename(body, {name: f"{node.output[0]}_{name}" for name in own})
        del self.graph.node[index:]
        for value, argument in zip(body.input, arguments):
            array = next(iter(tensors_of(argument)), np.zeros(0))
            is_item = node.op_type == "Scan" and value == body.input[-1] and len(array)
            self.define(value.name, np.asarray(array[0] if is_item else array), False)
        self.graph.node.extend(body.node)
        self.graph.initializer.extend(body.initializer)
        self.set_outputs([each.name for each in body.output])

    def map_arrays(self, change: Callable[[np.ndarray], np.ndarray], only: str = "") -> None:
        """Change the inputs and constants, or one of them, and the inputs' types to match."""
        for name, tensor in constants_in(self.model):
            if only in ("", name):
                array = np.asarray(change(numpy_helper.to_array(tensor)))
                tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
                for value in [each for each in self.graph.input if each.name == name]:
                    value.type.CopyFrom(type_of(array))
        for value in self.graph.input:
            if only in ("", value.name) and isinstance(
                old := self.feed.get(value.name), np.ndarray
            ):
                self.feed[value.name] = new = np.asarray(change(old))
                dims = list(value.type.tensor_type.shape.dim)[old.ndim - new.ndim :]
                value.type.CopyFrom(type_of(new))
                for dim, was in zip(value.type.tensor_type.shape.dim, dims):
                    if not was.HasField("dim_value"):
                        dim.CopyFrom(was)

    def node(self, place: int, index: int) -> NodeProto:
        return list[NodeProto](graphs_in(self.graph)[place].node)[index]


Edit = Callable[[Copy], object]
Edits = Callable[[ModelProto], Iterable[Edit]]


def _fewer_nodes(model: ModelProto) -> Iterator[Edit]:
    graph = model.graph
    outputs = [each.name for each in graph.output]
    made = [name for node in graph.node if node.op_type != "Constant" for name in node.output]
    for name in dict.fromkeys([*outputs, *made] if len(outputs) > 1 else made):
        if name and [name] != outputs:
            yield partial(Copy.set_outputs, names=[name])
    for name in outputs if len(outputs) > 2 else ():
        yield partial(Copy.set_outputs, names=[other for other in outputs if other != name])
    for index, node in reversed(list(enumerate(graph.node))):
        yield partial(Copy.cut, indices=[index], is_constant=True)
        yield partial(Copy.cut, indices=[index])
        for which in range(len(subgraphs(node))):
            yield partial(Copy.hoist, index=index, which=which)
    for place, each in enumerate(graphs_in(graph)):
        for field in ("node", "initializer"):
            for index in reversed(range(len(getattr(each, field)))):
                yield partial(Copy.remove, place=place, field=field, index=index)
        for index, node in enumerate(each.node):
            for operand in filter(None, node.input[:3]):
                yield partial(Copy.bypass, place=place, index=index, operand=operand)


def body_types(graph: GraphProto) -> list[TypeProto.Tensor]:
    bodies = graphs_in(graph)[1:]
    return [tensor_type(value.type) for body in bodies for value in (*body.input, *body.output)]


def _plainer_declarations(model: ModelProto) -> Iterator[Edit]:
    def inline(copy: Copy) -> None:
        copy.model.CopyFrom(onnx.inliner.inline_local_functions(copy.model))
        copy.graph = copy.model.graph
        del copy.model.opset_import[1:], copy.model.functions[:]

    def fix_defaults(copy: Copy) -> None:
        for tensor in copy.graph.initializer:
            for value in [each for each in copy.graph.input if each.name == tensor.name]:
                copy.graph.input.remove(value)

    def fix_size(copy: Copy, index: int, axis: int) -> None:
        value = copy.graph.input[index]
        size = tensors_of(copy.values[value.name])[0].shape[axis]
        value.type.tensor_type.shape.dim[axis].dim_value = size

    def drop_names(copy: Copy) -> None:
        for node in nodes_in(copy.model):
            node.ClearField("name")

    def free_bodies(copy: Copy) -> None:
        for declared in body_types(copy.graph):
            if declared.shape.dim:
                declared.ClearField("shape")

    def usual_opset(copy: Copy) -> None:
        for owner in (copy.model, *copy.model.functions):
            owner.opset_import[0].version = USUAL_OPSET

    yield from (inline, fix_defaults, drop_names, free_bodies, usual_opset)
    yield lambda copy: drop_unused(copy.graph, inputs=True)
    yield lambda copy: setattr(copy, "value_info", False)
    for index, value in enumerate(model.graph.input):
        for axis in range(len(value.type.tensor_type.shape.dim)):
            yield partial(fix_size, index=index, axis=axis)


def _plainer_nodes(model: ModelProto) -> Iterator[Edit]:
    def drop(copy: Copy, place: int, index: int, field: str, position: int) -> None:
        del getattr(copy.node(place, index), field)[position]

    def become(copy: Copy, place: int, index: int, op: str) -> None:
        copy.node(place, index).op_type = op
        del copy.node(place, index).attribute[:]

    def drop_result(copy: Copy, place: int, index: int, position: int) -> None:
        node = copy.node(place, index)
        del node.output[position]
        for body in subgraphs(node):
            del body.output[position + (node.op_type == "Loop")]

    for place, graph in enumerate(graphs_in(model.graph)):
        for index, node in enumerate(graph.node):
            for field in ("attribute", "input"):
                for position in reversed(range(len(getattr(node, field)))):
                    yield partial(drop, place=place, index=index, field=field, position=position)
            for position in range(len(node.output)) if len(node.output) > 1 else ():
                yield partial(drop_result, place=place, index=index, position=position)
            for op in PLAINEST:
                if node.op_type in RECIPES[op].family and node.op_type != "Identity":
                    yield partial(become, place=place, index=index, op=op)


def _resized(array: np.ndarray, old: int, new: int) -> np.ndarray:
    array = cropped(array, [new if size == old else size for size in array.shape])
    return np.where(array == old, new, array) if array.dtype == "int64" else array


def _first(array: np.ndarray) -> np.ndarray:
    return np.asarray(array[0], array.dtype) if array.ndim and len(array) else array


def _counting(array: np.ndarray) -> np.ndarray:
    numbers = np.arange(1, array.size + 1).reshape(array.shape)
    return numbers.astype(array.dtype) if array.dtype.kind == "f" else array


def rounded(array: np.ndarray, digits: int) -> np.ndarray:
    return np.asarray(array.round(digits) + 0) if array.dtype.kind == "f" else array


def _plainer_arrays(model: ModelProto) -> Iterator[Edit]:
    def changing(change: Callable[[np.ndarray], np.ndarray], only: str = "") -> Edit:
        return partial(Copy.map_arrays, change=change, only=only)

    def retype(copy: Copy, dtype: str) -> None:
        copy.map_arrays(lambda array: array.astype("float32") if array.dtype == dtype else array)
        for declared in body_types(copy.graph):
            if declared.elem_type == helper.np_dtype_to_tensor_dtype(np.dtype(dtype)):
                declared.elem_type = TensorProto.FLOAT

    def lower_ranks(copy: Copy) -> None:
        copy.map_arrays(_first)
        for declared in body_types(copy.graph):
            del declared.shape.dim[:1]

    graph = model.graph
    sizes = {d.dim_value for v in graph.input for d in v.type.tensor_type.shape.dim}
    sizes |= {size for _, tensor in constants_in(model) for size in tensor.dims}
    for old in sorted(sizes, reverse=True):
        for new in sorted({1, 2, 8, old // 2} & set(range(1, old))):
            yield changing(partial(_resized, old=old, new=new))
    for dtype in ("float16", "float64", "int32", "int8", "uint8"):
        yield partial(retype, dtype=dtype)
    yield lower_ranks
    names = [each.name for each in graph.input] + [name for name, _ in constants_in(model)]
    for name in ("", *names):
        yield changing(_first, name)
        yield changing(lambda array: array[1:] if array.ndim and len(array) > 1 else array, name)
        yield changing(lambda array: array[..., 0] if array.ndim and array.size else array, name)
        yield changing(lambda array: array[:1] if array.ndim > 1 else array, name)
        yield changing(lambda array: array[..., :1] if array.ndim > 1 else array, name)
    for name in ("", *names):
        for change in (_counting, partial(rounded, digits=0), partial(rounded, digits=1)):
            yield changing(change, name)


EDITS = (_fewer_nodes, _plainer_declarations, _plainer_nodes, _plainer_arrays)

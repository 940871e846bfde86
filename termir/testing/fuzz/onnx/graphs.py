"""Walking, typing and running ONNX models."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import TypeAlias

import numpy as np
import onnx
import onnxruntime
from onnx import GraphProto, ModelProto, NodeProto, TypeProto, ValueInfoProto, helper

Data: TypeAlias = np.ndarray | list[np.ndarray]
"""A tensor, or a sequence of them."""
Feed: TypeAlias = Mapping[str, Data]

USUAL_OPSET = 18
"""One that every tool knows well."""


class Refused(Exception):
    """onnx or onnxruntime does not take a model. They have many error classes, with no base."""


_before_run: ContextVar[Callable[[ModelProto, Feed], object] | None] = ContextVar(
    "before_run", default=None
)


@contextmanager
def before_each_run(callback: Callable[[ModelProto, Feed], object]) -> Iterator[None]:
    token = _before_run.set(callback)
    try:
        yield
    finally:
        _before_run.reset(token)


def run(
    model: ModelProto, feed: Feed, level: str = "DISABLE_ALL", disabled: Sequence[str] = ()
) -> list[Data]:
    """The outputs by onnxruntime. Inputs that the model no longer has are left out."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    inputs = {each.name: feed[each.name] for each in model.graph.input if each.name in feed}
    if callback := _before_run.get():
        callback(model, inputs)
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=set(disabled),
            enable_fallback=False,
        )
        outputs: list[Data] = session.run(None, inputs)
    except Exception as error:
        raise Refused(str(error)) from error
    return outputs


def check(model: ModelProto) -> None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:
        raise Refused(str(error)) from error


def make_model(graph: GraphProto, opset: int) -> ModelProto:
    imports = [helper.make_opsetid("", opset)]
    version = max(helper.find_min_ir_version_for(imports), 9)
    return helper.make_model(graph, opset_imports=imports, ir_version=version)


def opset_of(model: ModelProto) -> int:
    versions = (each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    return next(versions, USUAL_OPSET)


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [each.g for each in node.attribute if each.HasField("g")]


def graphs_in(graph: GraphProto) -> list[GraphProto]:
    """The graph and those within it, outer ones first."""
    graphs = [graph]
    for each in graphs:
        graphs += [inner for node in each.node for inner in subgraphs(node)]
    return graphs


def nodes_in(model: ModelProto) -> list[NodeProto]:
    nodes = [node for graph in graphs_in(model.graph) for node in graph.node]
    return nodes + [node for function in model.functions for node in function.node]


def reads(node: NodeProto) -> list[str]:
    """Its operands, and the names that its subgraphs take from outside."""
    graphs = [graph for inner in subgraphs(node) for graph in graphs_in(inner)]
    nodes = [each for graph in graphs for each in graph.node]
    own = {name for each in nodes for name in each.output}
    own |= {each.name for graph in graphs for each in graph.input}
    own |= {each.name for graph in graphs for each in graph.initializer}
    names = [name for each in (node, *nodes) for name in each.input]
    return [name for name in dict.fromkeys(names) if name and name not in own]


def tensors_of(data: Data | None) -> list[np.ndarray]:
    return [] if data is None else data if isinstance(data, list) else [data]


def cropped(array: np.ndarray, shape: Iterable[int]) -> np.ndarray:
    return np.asarray(array[tuple(map(slice, shape))], array.dtype)


def type_of(array: np.ndarray, is_static: bool = True) -> TypeProto:
    shape = array.shape if is_static else [None] * array.ndim
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def tensor_type(ty: TypeProto) -> TypeProto.Tensor:
    """That of a tensor, or of what a sequence or an optional holds."""
    while ty.HasField("sequence_type") or ty.HasField("optional_type"):
        ty = (ty.sequence_type if ty.HasField("sequence_type") else ty.optional_type).elem_type
    return ty.tensor_type


def fits(data: Data | None, ty: TypeProto) -> bool:
    """Whether a value has the dtype, rank and fixed sizes of a type."""
    declared = tensor_type(ty)
    dims = declared.shape.dim
    for array in tensors_of(data):
        if helper.np_dtype_to_tensor_dtype(array.dtype) != declared.elem_type:
            return False
        if declared.HasField("shape") and len(dims) != array.ndim:
            return False
        if any(d.HasField("dim_value") and d.dim_value != n for d, n in zip(dims, array.shape)):
            return False
    return True


def with_outputs(model: ModelProto, names: Iterable[str]) -> ModelProto:
    """A copy with these outputs, which are not typed yet."""
    outputs = [ValueInfoProto(name=name) for name in names]
    model = deepcopy(model)
    del model.graph.output[:], model.graph.value_info[:]
    model.graph.output.extend(outputs)
    return model


def values_in(model: ModelProto, feed: Feed) -> dict[str, Data]:
    """Every value of the main graph in one run."""
    names = [name for node in model.graph.node for name in node.output if name]
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    results = run(with_outputs(model, names), feed) if names else []
    return {**constants, **feed, **dict(zip(names, results))}


def inferred_types(model: ModelProto) -> dict[str, TypeProto]:
    """Those of the main graph's values. Sizes that inference had to name are left unnamed."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {t.name: helper.make_tensor_type_proto(t.data_type, t.dims) for t in graph.initializer}
    for each in (*graph.output, *graph.value_info, *graph.input):
        for dim in tensor_type(each.type).shape.dim:
            if dim.dim_param.startswith("unk__"):
                dim.ClearField("dim_param")
        if each.type.WhichOneof("value"):
            types[each.name] = each.type
    return types


def typed(model: ModelProto, feed: Feed, value_info: bool) -> ModelProto:
    """A copy whose outputs have the types that onnx infers, and at least the ranks of a run."""
    model = with_outputs(model, [each.name for each in model.graph.output])
    results, types = run(model, feed), inferred_types(model)
    for output, result in zip(model.graph.output, results):
        output.type.CopyFrom(types.get(output.name, TypeProto()))
        if isinstance(result, np.ndarray) and not tensor_type(output.type).HasField("shape"):
            output.type.CopyFrom(type_of(result, is_static=False))
        if not fits(result, output.type):
            raise Refused("onnx infers another type than onnxruntime computes")
        types.pop(output.name, None)
    names = [name for node in model.graph.node for name in node.output if name in types]
    if value_info:
        model.graph.value_info.extend(helper.make_value_info(name, types[name]) for name in names)
    check(model)
    return model


def drop_dead_nodes(graph: GraphProto) -> None:
    """Remove the nodes that no output needs."""
    needed = {each.name for each in graph.output}
    for index, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[index]
        else:
            needed.update(reads(node))


def drop_unused(graph: GraphProto, inputs: bool) -> None:
    """Remove the initializers that nothing reads, and perhaps the inputs."""
    used = {name for node in graph.node for name in reads(node)} | {o.name for o in graph.output}
    for tensor in [each for each in graph.initializer if each.name not in used]:
        graph.initializer.remove(tensor)
    for value in [each for each in graph.input if inputs and each.name not in used]:
        graph.input.remove(value)

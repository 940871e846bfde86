"""Typing and evaluating a carried call, as a model of that one node."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper

from termir.ir import ANY, Attrs, FuncType, TensorType, TupleType, Type

from . import protos
from .carried import RANDOM
from .operands import Known

_DOMAIN = "termir"
"""Of the node that stands for the whole of a subgraph."""


def _names(prefix: str, number: int) -> list[str]:
    return [f"{prefix}{position}" for position in range(number)]


def model_of(
    attrs: Attrs, operands: Sequence[Known], size_name: Callable[[Any], str | None] = lambda _: None
) -> onnx.ModelProto:
    """The node with inputs `x0`, `x1`, ... and outputs `y0`, `y1`, ..., without its subgraphs."""
    inputs, outputs = _names("x", len(operands)), _names("y", protos.output_count(attrs))
    model = onnx.ModelProto(ir_version=onnx.IR_VERSION, functions=protos.functions_of(attrs))
    graph = model.graph
    graph.node.add(
        op_type=attrs["op_type"],
        domain=attrs["domain"],
        overload=attrs.get("overload"),
        input=protos.with_gaps(inputs, attrs.get("absent", ()), ""),
        output=protos.with_gaps(outputs, attrs.get("skipped", ()), ""),
        attribute=protos.attributes_of(attrs),
    )
    for name, (ty, constant) in zip(inputs, operands):
        graph.input.append(protos.value_info(name, ty, size_name))
        if constant is not None:
            graph.initializer.append(protos.write_tensor(constant, name))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    opsets = {entry.domain: entry.version for f in model.functions for entry in f.opset_import}
    for domain, version in (opsets | {attrs["domain"]: attrs["opset"]}).items():
        model.opset_import.add(domain=domain, version=version)
    return model


def _with_subgraphs(
    attrs: Attrs, operands: Sequence[Known], size_name: Callable[[Any], str | None]
) -> onnx.ModelProto:
    """As `model_of`, with one opaque node in the place of each function operand."""
    graphs = attrs.get("graphs", ())
    split = len(operands) - len(graphs)
    model = model_of(attrs, operands[:split], size_name)
    for number, (name, (ty, _)) in enumerate(zip(graphs, operands[split:], strict=True)):
        if type(ty) is not FuncType or ty.params is None or type(ty.ret) is not TupleType:
            raise ValueError(f"the subgraph {name} must be a function that returns a tuple")
        inputs, outputs = _names("a", len(ty.params)), _names("r", len(ty.ret.fields))
        body = helper.make_node("Body", inputs, outputs, domain=_DOMAIN, number=number)
        results = [
            protos.value_info(output, TensorType(None, getattr(field, "dtype", None)), size_name)
            for output, field in zip(outputs, ty.ret.fields)
        ]
        graph = helper.make_graph(
            [body], name, [onnx.ValueInfoProto(name=a) for a in inputs], results
        )
        model.graph.node[0].attribute.append(helper.make_attribute(name, graph))
    if graphs:
        model.opset_import.add(domain=_DOMAIN, version=1)
    return model


@lru_cache(maxsize=4096)
def infer(attrs: Attrs, operands: tuple[Known, ...]) -> tuple[tuple[Type, ...], str | None]:
    """The type of each output, and what `onnx` has against the node.

    A node that it refuses still has a type, since a branch that is never taken may hold one.
    """
    names: dict[Any, str] = {}
    model = _with_subgraphs(attrs, operands, lambda size: names.setdefault(size, f"s{len(names)}"))
    try:
        model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        return (ANY,) * len(model.graph.output), str(error)
    named = {name: size for size, name in names.items()}
    return tuple([protos.read_type(out.type, named.get) for out in model.graph.output]), None


def evaluate(attrs: Attrs, values: Sequence[Any], machine: Any) -> Any:
    """The node's output, or a tuple of them. Sequences are lists, and strings arrays of objects."""
    graphs = attrs.get("graphs", ())
    inputs, bodies = values[: len(values) - len(graphs)], values[len(values) - len(graphs) :]
    calls = [partial(machine.call, body) for body in bodies]
    op_type = None if attrs["domain"] or "functions" in attrs else attrs["op_type"]
    if op_type in RANDOM and "seed" not in attrs and (op_type != "Dropout" or len(inputs) > 2):
        attrs = Attrs.of(attrs, seed=int(machine.rng.integers(1 << 24)))
    if op_type == "DequantizeLinear":  # later opsets only extend it, and only those are evaluated
        attrs = Attrs.of(attrs, opset=max(attrs["opset"], 19))
    if op_type in ("Softmax", "LogSoftmax", "Hardmax") and attrs["opset"] < 13:
        (x,), axis = inputs, attrs.get("axis", 1)  # it ran over this axis and all that follow
        rows = x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
        return evaluate(Attrs.of(attrs, axis=1, opset=13), [rows], machine).reshape(x.shape)
    if op_type == "Loop":
        inputs = protos.with_gaps(inputs, attrs.get("absent", ()), None)
        results = _loop(calls[0], protos.output_count(attrs), *inputs)
    else:
        known = [Known(_type_of(value), None) for value in inputs]
        known += [Known(getattr(body, "function", body).ty, None) for body in bodies]
        results = _run(_with_subgraphs(attrs, known, str), inputs, calls)
    results = list(map(_operand, results))
    return results[0] if len(results) == 1 else tuple(results)


def _type_of(value: Any) -> Type:
    numeric = isinstance(value, np.ndarray) and value.dtype.name in protos.DTYPES.values()
    return TensorType(value.shape, value.dtype.name) if numeric else ANY


def _run(model: onnx.ModelProto, inputs: Sequence[Any], calls: list[Any]) -> list[Any]:
    from onnx.inliner import inline_local_functions
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.op_run import OpRun

    class Body(OpRun):
        op_domain = _DOMAIN

        def _run(self, *args: Any, number: int) -> Any:
            return calls[number](*map(_operand, args))

    op_type = model.graph.node[0].op_type
    feeds = dict(zip(_names("x", len(inputs)), inputs))
    try:
        with warnings.catch_warnings(action="ignore"):
            model = inline_local_functions(model) if model.functions else model
            return list(ReferenceEvaluator(model, new_ops=[Body]).run(None, feeds))
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"onnx cannot evaluate {op_type}: {error}") from error


def _operand(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, np.generic) else value


def _loop(body: Any, outputs: int, limit: Any = None, going: Any = None, *state: Any) -> list[Any]:
    """The reference evaluator skips a loop without a condition, and misshapes what it collects."""
    collected: list[list[Any]] = [[] for _ in range(outputs - len(state))]
    condition = np.array(True) if going is None else going
    for turn in count() if limit is None else range(limit.item()):
        if not condition.item():
            break
        condition, *results = body(np.array(turn, np.int64), condition, *state)
        state = tuple(results[: len(state)])
        for items, item in zip(collected, results[len(state) :]):
            items.append(item)
    return [*state, *map(np.stack, collected)]

"""Shrinking a model and its inputs while it stays valid and still shows a fault."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from itertools import count

import onnx.inliner
from onnx import NodeProto, numpy_helper

from ..target import Sandboxed
from .edits import (
    EDITS,
    PLAINEST,
    Copy,
    Edit,
    Edits,
    body_types,
    constants_in,
    rounded,
)
from .graphs import (
    USUAL_OPSET,
    Refused,
    graphs_in,
    nodes_in,
    subgraphs,
    tensors_of,
    values_in,
)
from .models import OnnxCase


def _weight(case: OnnxCase) -> tuple[int, ...]:
    """What reduction lowers, in this order."""
    model, graphs = case.model, graphs_in(case.model.graph)
    nodes = nodes_in(model)
    arrays = [numpy_helper.to_array(tensor) for _, tensor in constants_in(model)]
    arrays += [array for data in case.feeds[0].values() for array in tensors_of(data)]
    dims = [dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim]
    floats = [array for array in arrays if array.dtype.kind == "f"]
    odd = [
        *(node.op_type not in PLAINEST for node in nodes),
        *(bool(node.name) for node in nodes),
        *(not dim.HasField("dim_value") for dim in dims),
        *(array.dtype != "float32" for array in arrays),
        model.opset_import[0].version != USUAL_OPSET,
        bool(model.graph.value_info),
        *(len(declared.shape.dim) for declared in body_types(model.graph)),
    ]
    return (
        len(graphs),
        len(nodes),
        sum(node.op_type != "Identity" for node in nodes),
        len(model.graph.output),
        sum(len(node.input) + len(node.output) + len(node.attribute) for node in nodes),
        len(model.graph.input) + sum(odd),
        sum(array.size + array.ndim for array in arrays),
        sum(bool((array != rounded(array, n)).any()) for array in floats for n in (0, 1)),
    )


def _rename(copy: Copy) -> None:
    """Inputs are x0, x1..., constants c0..., and the rest follow from their operators."""
    graph, numbers = copy.graph, count()
    names = {value.name: f"x{n}" for n, value in enumerate(graph.input)}
    names = {tensor.name: f"c{n}" for n, tensor in enumerate(graph.initializer)} | names
    names |= {name: f"y{next(numbers)}" for node in graph.node for name in node.output if name}
    copy.rename(graph, names)
    copy.feed = {names[name]: data for name, data in copy.feed.items()}


def _keep(copy: Copy) -> None:
    """No edit, so that only dead code goes."""


def _apply_nth(edits: Edits, position: int, copy: Copy) -> None:
    """Unlike the edit itself, which may be a closure, this pickles."""
    list(edits(copy.model))[position](copy)


def without(case: OnnxCase, operators: Collection[str]) -> OnnxCase | None:
    """The case with inputs for the results of these operators, and of subgraphs that hold them."""

    def holds(node: NodeProto) -> bool:
        inner = [n for body in subgraphs(node) for graph in graphs_in(body) for n in graph.node]
        return any(each.op_type in operators for each in (node, *inner))

    with suppress(Refused):
        copy = Copy(case, values_in(case.model, case.feeds[0]))
        if indices := [index for index, node in enumerate(copy.graph.node) if holds(node)]:
            copy.cut(indices)
            return copy.case()
    return None


def _edited(case: OnnxCase, edit: Edit, prunes: bool, must_shrink: bool) -> OnnxCase | None:
    copy = Copy(case, values_in(case.model, case.feeds[0]))
    try:
        edit(copy)
        candidate = copy.case(prunes)
    except (Refused, IndexError, onnx.shape_inference.InferenceError):
        return None
    return candidate if not must_shrink or _weight(candidate) < _weight(case) else None


def reduce(
    case: OnnxCase,
    still_fails: Callable[[OnnxCase], bool],
    deadline: float,
    sandboxed: Sandboxed[OnnxCase] = lambda work: work(),
) -> OnnxCase:
    """Each candidate is run to give it types, which may crash, so it is made in the sandbox."""
    singles = [OnnxCase(case.model, [feed]) for feed in case.feeds]
    best = case if len(singles) == 1 else next(filter(still_fails, singles), case)

    def improves(edit: Edit, prunes: bool, must_shrink: bool = True) -> bool:
        nonlocal best
        candidate = sandboxed(partial(_edited, best, edit, prunes, must_shrink))
        if candidate is None or not still_fails(candidate):
            return False
        best = candidate
        return True

    prunes = improves(_keep, prunes=True, must_shrink=False)  # a fault may need dead code
    before = None
    while before is not best:
        before = best
        for edits in EDITS:
            position = 0
            while position < len(list(edits(best.model))) and time.monotonic() < deadline:
                if not improves(partial(_apply_nth, edits, position), prunes):
                    position += 1
    improves(_rename, prunes, must_shrink=False)
    return best

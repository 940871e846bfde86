"""Rewrites a graph of `torch.compile`, and keeps what PyTorch assumes of its outputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch._subclasses import FakeTensorMode
from torch.fx import GraphModule, Interpreter, Node
from torch.fx.experimental.symbolic_shapes import optimization_hint, statically_known_true

from termir.ir import Module
from termir.ops.aten.tensors import from_constant, torch_dtype
from termir.term import reach

from .read.graph import read_graph
from .read.sizes import Symbols
from .write.graph import storage, trace, weights_of
from .write.interpreter import Value, fresh


def _roots(graph: GraphModule) -> list[Node]:
    """The nodes that we compute. The outputs are these, or views of them or of inputs.

    PyTorch counts on which outputs share memory, so the views that do stay as they are.
    """
    outputs = [x for x in graph.graph.output_node().args[0] if isinstance(x, Node)]
    tensors = [x for x in outputs if isinstance(x.meta.get("val"), torch.Tensor)]
    inputs = [x.meta["val"] for x in graph.graph.find_nodes(op="placeholder")]
    users = Counter(storage(x) for x in inputs if isinstance(x, torch.Tensor))
    users.update(storage(x.meta["val"]) for x in set(tensors))
    makers: dict[object, Node] = {}
    for node in graph.graph.nodes:
        if isinstance(fake := node.meta.get("val"), torch.Tensor):
            makers.setdefault(storage(fake), node)

    def root(node: Node) -> Node:
        fake = node.meta.get("val")
        if not isinstance(fake, torch.Tensor):
            return node
        is_dense = is_non_overlapping_and_dense_or_false(fake)
        is_alone = users[storage(fake)] == 1 and statically_known_true(fake.storage_offset() == 0)
        return node if is_dense and is_alone else makers[storage(fake)]

    return [node for node in dict.fromkeys(map(root, outputs)) if node.op != "placeholder"]


def _laid_out_as(fake: torch.Tensor, x: Value, taken: set[object]) -> Value:
    """A result with the strides that PyTorch expects, and with memory of its own."""
    if not isinstance(x, torch.Tensor):
        return x
    pairs = zip((x.storage_offset(), *x.stride()), (0, *fake.stride()))
    if storage(x) in taken or not all(statically_known_true(a == b) for a, b in pairs):
        order = sorted(range(x.ndim), key=lambda axis: -optimization_hint(fake.stride(axis)))
        x = fresh(x.permute(order)).permute(sorted(range(x.ndim), key=order.__getitem__))
    taken.add(storage(x))
    return x


def rewritten(
    graph: GraphModule, transform: Callable[[Module], Module], mode: FakeTensorMode
) -> GraphModule:
    """`mode` is that of the graph's fake tensors."""
    placeholders, roots = list(graph.graph.find_nodes(op="placeholder")), _roots(graph)
    module = Module({"main": read_graph(graph, placeholders, roots, {}, Symbols())})
    if (result := transform(module)) is module:
        return graph

    def finish(results: Sequence[Value], inputs: Sequence[Value]) -> list[Value]:
        taken: set[object] = {storage(x) for x in inputs if isinstance(x, torch.Tensor)}
        views = Interpreter(graph)
        views.env = dict(zip(placeholders, inputs[len(weights) :]))
        views.env |= {n: _laid_out_as(n.meta["val"], x, taken) for n, x in zip(roots, results)}
        output = graph.graph.output_node()
        needed = set(reach([output], lambda n: () if n in views.env else n.all_input_nodes))
        for node in graph.graph.nodes:
            if node in needed and node not in views.env:
                views.env[node] = views.run_node(node)
        return list(views.env[output])

    weights, fakes = weights_of(result), [node.meta["val"] for node in placeholders]
    devices = [x.device for x in fakes if isinstance(x, torch.Tensor) and x.ndim]
    with mode, torch.device(device := devices[0] if devices else "cpu"):
        lifted = [torch.empty(c.data.shape, dtype=torch_dtype(c.ty.dtype)) for c in weights]
        written = trace(result, weights, [*lifted, *fakes], finish)
    for weight, node in zip(weights, written.graph.find_nodes(op="placeholder")):
        written.register_buffer(node.name, from_constant(weight).to(device))
        with written.graph.inserting_before(
            next(n for n in written.graph.nodes if n.op != "placeholder")
        ):
            node.replace_all_uses_with(written.graph.get_attr(node.name), propagate_meta=True)
        written.graph.erase_node(node)
    return GraphModule(written, written.graph)

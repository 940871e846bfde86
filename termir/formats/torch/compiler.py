"""The backend of `torch.compile`.

PyTorch differentiates first, and hands over functional graphs. Rules rewrite the forward and the
backward one alike, so none can change what a gradient means.
"""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import NamedTuple

import torch
from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._guards import TracingContext, detect_fake_mode, tracing
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch._subclasses import FakeTensorMode
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule, Interpreter, Node
from torch.fx.experimental.symbolic_shapes import optimization_hint, statically_known_true

from termir.ir import Module, UnsupportedError
from termir.ops.aten.tensors import from_constant, torch_dtype
from termir.passes import Pipeline, load_rules
from termir.rewrite import Rule, RuleSet, Strategy
from termir.term import TermirError, reach

from .read.common import READERS
from .read.graph import read_graph
from .read.sizes import Symbols
from .write.graph import storage, trace, weights_of
from .write.interpreter import Value, fresh


class Options(NamedTuple):
    rules: Rule | Sequence[Rule] | Strategy | str | PathLike[str] | None = None
    """Your own, or the path of a file of them. They run first."""
    passes: str | Strategy | None = None
    """As `Pipeline` takes them. The default is `simplify` if there are no rules, and else none."""
    then: str | Callable[..., object] | None = None
    """The backend that compiles the result, such as "inductor". By default it runs eagerly."""
    observe: Callable[[Module], object] | None = None
    """Is given each graph before it is rewritten, to `explain`, `draw` or `save` it."""

    def pipeline(self) -> Pipeline:
        rules = self.rules
        if isinstance(rules, (str, PathLike)):
            rules = load_rules(rules)
        elif isinstance(rules, (Rule, list, tuple)):
            rules = RuleSet(rules) if isinstance(rules, Rule) else RuleSet(*rules)
        steps = [step for step in (rules, self.passes) if step is not None]
        return Pipeline(*steps or ["simplify"])


def compile_graph(
    graph: GraphModule, inputs: Sequence[object], given: Mapping[str, object]
) -> Callable[..., object]:
    for name in given.keys() - set(Options._fields):
        raise TermirError(f"there is no option {name!r}; there are: {', '.join(Options._fields)}")
    options = Options(**given)  # type: ignore[arg-type]
    table = {op: each for op, each in core_aten_decompositions().items() if op not in READERS}
    compiler = partial(_compile, options, options.pipeline())
    compiled: Callable[..., object] = aot_autograd(fw_compiler=compiler, decompositions=table)(
        graph, inputs
    )
    return compiled


def _compile(
    options: Options, pipeline: Pipeline, graph: GraphModule, inputs: Sequence[object]
) -> Callable[..., object]:
    fakes = [node.meta["val"] for node in graph.graph.find_nodes(op="placeholder")]
    mode = detect_fake_mode(fakes) or FakeTensorMode()
    try:
        with unset_fake_temporarily():
            graph = _rewritten(graph, options, pipeline, mode)
    except UnsupportedError as error:
        warnings.warn(f"termir leaves a graph as it is: {error}", stacklevel=1)
    run = graph.forward
    if options.then is not None:
        with tracing(TracingContext(mode)), torch.no_grad():
            run = torch._dynamo.lookup_backend(options.then)(graph, fakes)
    boxed: Callable[..., object] = make_boxed_func(run)
    return boxed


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


def _laid_out_as(fake: Value, x: Value, taken: set[object]) -> Value:
    """A result with the strides that PyTorch expects, and with memory of its own."""
    if not isinstance(x, torch.Tensor):
        return x
    pairs = zip((x.storage_offset(), *x.stride()), (0, *fake.stride()))
    if storage(x) in taken or not all(statically_known_true(a == b) for a, b in pairs):
        order = sorted(range(x.ndim), key=lambda axis: -optimization_hint(fake.stride(axis)))
        x = fresh(x.permute(order)).permute(sorted(range(x.ndim), key=order.__getitem__))
    taken.add(storage(x))
    return x


def _rewritten(
    graph: GraphModule, options: Options, pipeline: Pipeline, mode: FakeTensorMode
) -> GraphModule:
    placeholders, roots = list(graph.graph.find_nodes(op="placeholder")), _roots(graph)
    module = Module({"main": read_graph(graph, placeholders, roots, {}, Symbols())})
    if options.observe is not None:
        options.observe(module)
    if (result := pipeline(module)) is module:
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

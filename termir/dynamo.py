"""The backend of `torch.compile(model, backend="termir")`. See docs/pytorch.md.

PyTorch differentiates first, and hands over functional graphs. Rules rewrite the forward and the
backward one alike, so none can change what a gradient means.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from typing import TypedDict

import torch
from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._guards import TracingContext, detect_fake_mode, tracing
from torch._subclasses import FakeTensorMode
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule

from .formats.torch.compiled import rewritten
from .formats.torch.read.common import READERS
from .ir import Module, UnsupportedError
from .passes import Pipeline, load_rules
from .rewrite import Rule, RuleSet, Strategy
from .term import TermirError

Compiled = Callable[..., object]


class Options(TypedDict, total=False):
    rules: Rule | Sequence[Rule] | Strategy | str | PathLike[str]
    """Your own, or the path of a file of them. They run first."""
    verify: bool
    """Whether each firing of those is checked, as it is by default."""
    passes: str | Strategy
    """As `Pipeline` takes them. The default is `simplify` if there are no rules, and else none."""
    then: str | Callable[..., Compiled]
    """The backend that compiles the result, such as "inductor". By default it runs eagerly."""
    observe: Callable[[Module], object]
    """Is given each graph before it is rewritten, to `explain`, `draw` or `save` it."""


def _pipeline(options: Options) -> Pipeline:
    if "rules" not in options:
        return Pipeline(options.get("passes", "simplify"))
    given = options["rules"]
    if isinstance(given, (str, PathLike)):
        given = load_rules(given)
    if isinstance(given, Sequence):
        given = RuleSet(*given)
    rules = given if isinstance(given, Strategy) else RuleSet(given)
    if options.get("verify", True):
        from .testing import verified

        return Pipeline(verified(rules), options.get("passes", ""))
    return Pipeline(rules, options.get("passes", ""))


def _compile(
    options: Options, pipeline: Pipeline, graph: GraphModule, inputs: Sequence[object]
) -> Compiled:
    def transform(module: Module) -> Module:
        if "observe" in options:
            options["observe"](module)
        return pipeline(module)

    fakes = [node.meta["val"] for node in graph.graph.find_nodes(op="placeholder")]
    mode = detect_fake_mode(fakes) or FakeTensorMode()
    try:
        with unset_fake_temporarily():  # constants are real, and so is the checking of firings
            graph = rewritten(graph, transform, mode)
    except UnsupportedError as error:
        warnings.warn(f"termir leaves a graph as it is: {error}", stacklevel=1)
    run = graph.forward
    if "then" in options:
        with tracing(TracingContext(mode)), torch.no_grad():
            run = torch._dynamo.lookup_backend(options["then"])(graph, fakes)
    boxed: Compiled = make_boxed_func(run)
    return boxed


def backend(
    graph: GraphModule, inputs: Sequence[object], options: Options | None = None
) -> Compiled:
    options = options or {}
    for name in options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise TermirError(f"there is no option {name!r}; there are: {known}")
    table = {op: each for op, each in core_aten_decompositions().items() if op not in READERS}
    compiler = partial(_compile, options, _pipeline(options))
    compiled: Compiled = aot_autograd(fw_compiler=compiler, decompositions=table)(graph, inputs)
    return compiled

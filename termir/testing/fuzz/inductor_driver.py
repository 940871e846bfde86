"""Runs a program through as much of `torch.compile` as is asked, and writes it as plain PyTorch.

Compiling C++ takes most of the time. So without `codegen`, the graph that inductor's FX passes
leave is run eagerly.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch._functorch.aot_autograd import make_boxed_func
from torch._inductor import compile_fx, config, pattern_matcher
from torch._subclasses import FakeTensorMode
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext

from termir.formats.torch.write.graph import storage, trace, unshared, weights_of
from termir.formats.torch.write.interpreter import Value

from ..case import Case, parameters
from . import standalone
from .report import Report
from .standalone import dies, raises, results_differ

Runner = Callable[..., Sequence[torch.Tensor]]

REFUSALS = (RuntimeError, IndexError, ValueError)
"""What eager PyTorch raises for operands that it does not take."""

_ENTRIES = (
    pattern_matcher.GraphPatternEntry,
    pattern_matcher.LoweringPatternEntry,
    pattern_matcher.ReplacementPatternEntry,
)
_SETUP = """\
from math import inf, nan

import torch
from torch import device


{function}


def run(function):
    calls = [
{calls}
    ]
    for inputs in calls:
        values = [*inputs, *function(*inputs)]
    places = [x.untyped_storage().data_ptr() for x in values if x.numel()]
    return [*values, dict(owners_of_memory=[places.index(place) for place in places])]


compiled = torch.compile(forward, backend={backend!r}, dynamic={dynamic})
expected = run(forward)
"""
_CLOSE = "torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4, equal_nan=True)"


class Run(NamedTuple):
    results: tuple[np.ndarray, ...]
    side_effect: str | None
    """In words, if the call wrote to an input or returned memory that is not a result's own."""


class Program:
    """A graph of ATen operators, and the inputs of each call. Only the last call is judged.

    With `dynamic`, one with longer symbolic axes comes first, so that a missing guard shows.
    """

    def __init__(self, case: Case, dynamic: bool, strided: bool) -> None:
        weights, params = weights_of(case.module), parameters(case.module, case.entry)
        shapes = [x.ty.shape or () for x in (*weights, *params)]
        symbolic = [[i for i, n in enumerate(shape) if not isinstance(n, int)] for shape in shapes]
        inputs = [*[weight.data for weight in weights], *map(np.asarray, case.inputs)]
        mode = FakeTensorMode(shape_env=ShapeEnv())
        fakes = [_fake(mode, array, axes) for array, axes in zip(inputs, symbolic)]
        with mode:
            self.graph = trace(case.module, weights, fakes, _tensors_alone)
        self.dynamic, self.strided = dynamic, strided
        self.calls = [inputs]
        if dynamic and any(symbolic):
            longer = [
                np.tile(array, [1 + (axis in axes) for axis in range(array.ndim)])
                for array, axes in zip(inputs, symbolic)
            ]
            with suppress(*REFUSALS):
                self._call(self.graph, longer)
                self.calls.insert(0, longer)

    def run(self, function: Runner) -> Run:
        return [self._call(function, arrays) for arrays in self.calls][-1]

    def _call(self, function: Runner, arrays: Sequence[np.ndarray]) -> Run:
        copies = [array.copy("F" if self.strided else "C") for array in arrays]
        results = function(*(inputs := list(map(torch.from_numpy, copies))))
        places = [storage(x) for x in (*inputs, *results) if x.numel()]
        side_effect = None
        if any(a.tobytes() != b.tobytes() for a, b in zip(arrays, copies)):
            side_effect = "an input is overwritten"
        elif len(set(places)) < len(places):
            side_effect = "a result shares its memory with an input or another result"
        return Run(tuple(x.numpy() for x in results), side_effect)

    def compiled(self, backend: str, codegen: bool) -> Runner:
        torch.compiler.reset()
        without_code = partial(compile_fx.compile_fx, inner_compile=_after_fx_passes)
        chosen = backend if codegen or backend != "inductor" else without_code
        function: Runner = torch.compile(self.graph, backend=chosen, dynamic=self.dynamic)
        return function

    def script(self, backend: str, report: Report) -> str:
        code = re.sub(r";  [\w =]+ = None$", "", self.graph.code.strip(), flags=re.MULTILINE)
        calls = [f"        [{', '.join(map(self._literal, arrays))}]," for arrays in self.calls]
        setup = _SETUP.format(
            function=re.sub(r"\(self(, )?", "(", code, count=1),
            calls="\n".join(calls),
            backend=backend,
            dynamic=self.dynamic,
        )
        match report.verdict.kind:
            case "crash" | "hang":
                check = dies("run(compiled)", report)
            case "raises":
                check = raises("run(compiled)", report)
            case _:
                check = results_differ("run(compiled)", _CLOSE)
        return standalone.script(report, "torch.compile", "eager PyTorch", setup, check)

    def _literal(self, array: np.ndarray) -> str:
        stored = array.T if self.strided else array
        text = f"torch.tensor({stored.ravel().tolist()}, dtype=torch.{array.dtype})"
        back = f".permute({[*range(array.ndim)][::-1]})" if self.strided else ""
        return f"{text}.view({stored.shape}){back}"


def _fake(mode: FakeTensorMode, array: np.ndarray, symbolic: Collection[int]) -> torch.Tensor:
    """Symbols get the array's sizes as their examples, so what tracing assumes holds for it."""
    sizes = [DimDynamic.DUCK if i in symbolic else DimDynamic.STATIC for i in range(array.ndim)]
    real = torch.from_numpy(array.copy())
    return mode.from_tensor(real, symbolic_context=StatelessSymbolicContext(sizes))


def _tensors_alone(results: Sequence[Value], inputs: Sequence[Value]) -> list[Value]:
    return [x for x in unshared(results, inputs) if isinstance(x, torch.Tensor)]


def _after_fx_passes(graph: GraphModule, inputs: Sequence[object], **options: object) -> Runner:
    """In place of inductor's inner compiler, whose first steps these are."""
    compile_fx.view_to_reshape(graph)
    with torch.no_grad(), compile_fx.V.set_fake_mode(compile_fx.fake_tensor_prop(graph, inputs)):
        compile_fx._recursive_post_grad_passes(graph, is_inference=True)
    if any(hasattr(node.target, "_inductor_lowering_function") for node in graph.graph.nodes):
        compiled: Runner = compile_fx.compile_fx_inner(graph, inputs, **options)
    else:
        compiled = make_boxed_func(graph)
    return compiled


@contextmanager
def fx_passes(passes: Collection[str], skipped: str = "") -> Iterator[list[str]]:
    """Turns the other FX passes and one pattern off, and gives the patterns that match.

    Numbered patterns, such as those of attention, have one name.
    """
    matched: list[str] = []

    def noting(apply: Callable[..., None]) -> Callable[..., None]:
        def note(entry: pattern_matcher.PatternEntry, match: object, g: Graph, n: Node) -> None:
            name = getattr(entry, "pattern_name", None) or getattr(entry, "handler", apply).__name__
            matched.append(re.sub(r"_\d.*", "", name))
            if matched[-1] != skipped:
                apply(entry, match, g, n)

        return note

    named = [
        name for name in ("remove_noop_ops", "reinplace_inplaceable_ops") if name not in passes
    ]
    options = {
        "disabled_passes": ",".join(named),
        "joint_graph_constant_folding": "constant_fold_uniform_value" in passes,
        "pattern_matcher": "pattern_matcher" in passes,
        "fx_graph_cache": False,
        "compile_threads": 1,
    }
    with ExitStack() as stack:
        stack.enter_context(config.patch(options))
        stack.enter_context(torch._functorch.config.patch(enable_autograd_cache=False))
        for kind in _ENTRIES:
            stack.enter_context(patch.object(kind, "apply", noting(kind.apply)))
        yield matched


def warm_up(passes: Collection[str]) -> None:
    """The first compilation traces inductor's patterns and probes the C++ compiler."""
    with fx_passes(passes):
        torch.compile(torch.relu)(torch.ones(1))

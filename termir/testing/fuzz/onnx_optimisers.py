"""The targets that rewrite ONNX models. onnxruntime runs each as it is, before and after."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from inspect import getsource
from typing import TYPE_CHECKING

from termir.formats.onnx import to_proto

from ..case import Case
from .onnx_runtime import BAITS, OnnxRuntimeTarget

if TYPE_CHECKING:
    import onnx

    Optimiser = Callable[[onnx.ModelProto], onnx.ModelProto]

_SCRIPT = '''\
"""Exits with 1 while the optimiser fails on model.onnx, or changes its results on inputs.npz."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime


{source}

def run(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {{each.name: inputs[each.name] for each in session.get_inputs()}})


folder = Path(__file__).parent
model = onnx.load(folder / "model.onnx")
arrays = np.load(folder / "inputs.npz").values()
inputs = {{each.name: array for each, array in zip(model.graph.input, arrays)}}
for expected, actual in zip(run(model), run({name}(model)), strict=True):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, strict=True)
'''


class OnnxOptimiser(OnnxRuntimeTarget):
    """The target that is a function from a model to a model."""

    passes = ("optimise",)
    baits = dict.fromkeys(passes, BAITS)

    def __init__(self, optimise: Optimiser) -> None:
        self.optimise = optimise

    def run(self, case: Case, passes: Sequence[str]) -> object:
        model = to_proto(case.module)
        inputs = self.named_inputs(model, case)
        return self.results(self.optimise(model) if passes else model, inputs, "ORT_DISABLE_ALL")


class _Installed(OnnxOptimiser):
    """One whose function imports all that it needs, so that a script can hold its source."""

    def __init__(self, optimise: Optimiser, module: str) -> None:
        super().__init__(optimise)
        self.module, self.package = module, module.partition(".")[0]

    def start(self) -> None:
        super().start()
        import_module(self.module)

    def files(self, case: Case, passes: Sequence[str]) -> Mapping[str, str | bytes]:
        script = _SCRIPT.format(source=getsource(self.optimise), name=self.optimise.__name__)
        return {**super().files(case, passes), f"with_{self.package}_alone.py": script}


def optimize(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxscript import optimizer

    result: onnx.ModelProto = optimizer.optimize(model)
    return result


def simplify(model: onnx.ModelProto) -> onnx.ModelProto:
    import onnxsim

    result: onnx.ModelProto = onnxsim.simplify(model)[0]
    return result


def slim(model: onnx.ModelProto) -> onnx.ModelProto:
    import onnxslim

    result: onnx.ModelProto = onnxslim.slim(model)
    return result


def onnxscript_target() -> OnnxOptimiser:
    return _Installed(optimize, "onnxscript.optimizer")


def onnxsim_target() -> OnnxOptimiser:
    return _Installed(simplify, "onnxsim")


def onnxslim_target() -> OnnxOptimiser:
    return _Installed(slim, "onnxslim")

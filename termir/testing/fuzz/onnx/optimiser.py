"""A user's own optimiser as a target."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path

from onnx import ModelProto

from termir.ir import UnsupportedError
from termir.term import TermirError

from .bait_parser import parse_bait
from .baits import BAITS
from .script import Call
from .target import OnnxTarget

_LOADER = """\

path = {path!r}
sys.path.insert(0, os.path.dirname(path))
function = runpy.run_path(path)[{name!r}]


def optimise(model):
    return function(model) or model

"""


class OnnxOptimiser(OnnxTarget):
    """The target that is a function from an ONNX model to a model, or that edits one in place.

    `baits` are more patterns to put into the models, such as `"Relu(Conv(_, c) + c)"`.
    `sources` are the Python files and folders whose coverage steers: by default the function's
    file, and the modules beside it that it uses.
    """

    package = "onnx"
    passes: Sequence[str] = ("optimise",)

    def __init__(
        self,
        optimise: Callable[[ModelProto], ModelProto | None],
        baits: Sequence[str] = (),
        sources: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        for bait in baits:
            parse_bait(bait)
        self.optimise = optimise
        self.baits = (*BAITS, *list(baits) * (len(BAITS) // max(len(baits), 1) + 1))
        self.sources = [*map(os.path.abspath, sources)] or _sources_of(optimise)
        try:
            inspect.signature(optimise).bind(ModelProto())
        except TypeError as error:
            raise TermirError(f"an optimiser is called with a model alone: {error}") from None

    def optimised(self, model: ModelProto, skipped: Sequence[str]) -> ModelProto:
        result = self.optimise(copy := deepcopy(model))
        if not isinstance(result, ModelProto | None):
            raise UnsupportedError(f"the optimiser gave a {type(result).__name__}, not a model")
        return result or copy

    def call(self, passes: Sequence[str]) -> Call | None:
        function = inspect.unwrap(self.optimise)
        if not inspect.isfunction(function) or function.__name__ not in function.__globals__:
            return None
        path = os.path.abspath(function.__code__.co_filename)
        loader = _LOADER.format(path=path, name=function.__name__)
        return Call(Path(path).stem, loader, "optimise(model)", modules=("os", "runpy"))


def _sources_of(optimise: Callable[[ModelProto], object]) -> list[str]:
    if not inspect.isfunction(function := inspect.unwrap(optimise)):
        return []
    file = Path(function.__code__.co_filename)
    modules = filter(None, map(inspect.getmodule, function.__globals__.values()))
    names = {module.__name__.partition(".")[0] for module in modules} - {"termir"}
    beside = [file.absolute().with_name(name + end) for name in names for end in ("", ".py")]
    return [str(file), *sorted(str(path) for path in beside if path.exists())]

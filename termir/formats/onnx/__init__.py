"""ONNX models, through the `onnx` package, which is imported on first use. See docs/onnx.md."""

from __future__ import annotations

from collections import Counter
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from termir.ir import Call, Expr, Module
from termir.ops.onnx.conventions import require_onnx

if TYPE_CHECKING:
    from onnx import ModelProto

    from .read.inputs import Shapes

__all__ = ["count_nodes", "data_files", "from_proto", "load", "recognize", "save", "to_proto"]


def load(
    path: str | PathLike[str],
    *,
    freeze: bool = False,
    trust_axis_names: bool = False,
    shapes: Shapes | None = None,
) -> Module:
    """The model in a file, as the function `main`.

    An input that has a default is a parameter; with `freeze` it is that constant. Each dynamic axis
    of an input has a size of its own, unless the graph forces it to equal another; with
    `trust_axis_names`, axes of one name share one. `shapes` fixes the shapes of inputs and the
    sizes of axes by their names, as in `{"image": (1, 3, 224, 224), "batch": 1}`.
    """
    require_onnx()
    from . import files
    from .read.graph import Options

    return files.load(path, Options(freeze, trust_axis_names, shapes))


def from_proto(
    model: ModelProto,
    folder: str | PathLike[str] | None = None,
    *,
    freeze: bool = False,
    trust_axis_names: bool = False,
    shapes: Shapes | None = None,
) -> Module:
    """As `load`. External weights are read from within `folder`."""
    require_onnx()
    from .read.graph import Options, read

    return read(model, "<model>", folder, Options(freeze, trust_axis_names, shapes))


def save(
    module: Module,
    path: str | PathLike[str],
    *,
    opset: int | None = None,
    external_data: bool | None = None,
) -> None:
    """Write `main`, or the only function, with the functions that it calls inlined.

    The opset is the model's own unless an operator needs a later one. Weights go to a new file
    beside `path` if they were external or exceed what one file can hold.
    """
    require_onnx()
    from . import files

    files.save(module, path, opset, external_data)


def to_proto(module: Module, *, opset: int | None = None) -> ModelProto:
    """The model that `save` writes, with its weights inside."""
    require_onnx()
    from . import files

    return files.to_proto(module, opset)


def data_files(path: str | PathLike[str]) -> set[Path]:
    """The files that hold the external weights of the model in a file."""
    require_onnx()
    from . import files

    return files.data_files(path)


def count_nodes(path: str | PathLike[str]) -> Counter[str]:
    """The nodes of the model in a file by their operators, with those of subgraphs."""
    require_onnx()
    from . import files

    return files.count_nodes(path)


def recognize(call: Call) -> Expr | None:
    """Our own operators for a carried node, if some now mean exactly the same."""
    from .read import nodes

    return nodes.recognize(call)

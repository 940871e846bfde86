"""ONNX models, through the `onnx` package, which is imported on first use. See docs/onnx.md."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from termir.ir import Module
from termir.ops.onnx.carried import needing_onnx

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["from_proto", "load", "save", "to_proto"]


def load(path: str | PathLike[str], *, freeze: bool = False) -> Module:
    """The model in a file, as the function `main`.

    An input that has a default is a parameter; with `freeze` it is that constant.
    """
    module: Module = needing_onnx(f"{__name__}.files").load(path, freeze)
    return module


def from_proto(
    model: ModelProto, folder: str | PathLike[str] | None = None, *, freeze: bool = False
) -> Module:
    """As `load`. External weights are read from within `folder`."""
    module: Module = needing_onnx(f"{__name__}.reader").read(model, "<model>", folder, freeze)
    return module


def save(
    module: Module,
    path: str | PathLike[str],
    *,
    opset: int | None = None,
    external_data: bool | None = None,
) -> None:
    """Write `main`, or the only function, with the functions that it calls inlined.

    The opset is the model's own unless an operator needs a later one. Weights go to a second file,
    `path` + ".data", if they were external or exceed what one file can hold.
    """
    needing_onnx(f"{__name__}.files").save(module, path, opset, external_data)


def to_proto(module: Module, *, opset: int | None = None) -> ModelProto:
    """The model that `save` writes, with its weights inside."""
    model: ModelProto = needing_onnx(f"{__name__}.files").to_proto(module, opset)
    return model

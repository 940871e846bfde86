"""What a model says besides its computation, kept in the attributes of a module or function."""

from __future__ import annotations

import zlib
from collections.abc import Container, Iterator
from typing import TypeVar

import onnx

from termir.ir import Constant, Function, Size, SizeVar, UnsupportedError
from termir.ops.onnx import protos

M = TypeVar("M", onnx.ModelProto, onnx.GraphProto, onnx.NodeProto)

MODEL = "onnx.model"
"""The model without its nodes and weights: metadata, opsets, inputs, outputs, local functions."""
NAMES = "onnx.names"
"""A graph of stubs: each node's name and type by its outputs, each weight's by its `fingerprint`.
Its metadata lists the operators that the model had, each with the dtypes that it was given."""
DEFAULTS = "onnx.defaults"
"""The name and the constant of each input that has a default."""
NONEMPTY = "onnx.nonempty"
"""The name of an input and an axis of it, for each size on which the model fails if it is 0."""
EXTERNAL = "onnx.external_data"

_MAX_NESTING = 30
"""Protocol buffers nest 100 deep, and each subgraph takes three levels."""


def check_nesting(depth: int) -> None:
    """Refuse a subgraph within this many others."""
    if depth >= _MAX_NESTING:
        raise UnsupportedError(f"ONNX's subgraphs nest at most {_MAX_NESTING} deep")


def without(message: M, *names: str) -> M:
    """A copy of a message that leaves out some fields, and never copies those."""
    kept = {f.name: v for f, v in message.ListFields() if f.name not in names}
    return type(message)(**kept)


def signature(graph: onnx.GraphProto) -> onnx.GraphProto:
    return without(graph, "node", "initializer", "sparse_initializer", "value_info")


def fingerprint(constant: Constant) -> str:
    """Recognises a weight that is unchanged. A collision costs only a name."""
    raw = constant.raw
    sample = raw[:: max(1, len(raw) >> 8) | 1] + repr(constant.ty.shape).encode()
    return f"{zlib.crc32(sample):x}"


def axes_with(function: Function, sizes: Container[Size]) -> list[tuple[str, int]]:
    """The name of an input and one of its axes, for each of these sizes that the inputs have."""
    return list({size: place for place, size in input_axes(function) if size in sizes}.values())


def input_axes(function: Function) -> Iterator[tuple[tuple[str, int], SizeVar]]:
    for param in function.params:
        for axis, size in enumerate(protos.as_tensor(param.ty).shape or ()):
            if isinstance(size, SizeVar):
                yield (param.name, axis), size

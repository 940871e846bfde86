"""What a model says besides its computation, kept in the attributes of a module or function."""

from __future__ import annotations

import zlib
from typing import TypeVar

import onnx

from termir.ir import Constant, UnsupportedError

M = TypeVar("M", onnx.ModelProto, onnx.GraphProto, onnx.NodeProto)

MODEL = "onnx.model"
"""The model without its nodes and weights: metadata, opsets, inputs, outputs, local functions."""
NAMES = "onnx.names"
"""A graph of stubs: each node's name by its outputs, each weight's by its `fingerprint`.
Its metadata lists the operators that the model had, each with the dtypes that it was given."""
DEFAULTS = "onnx.defaults"
"""The name and the constant of each input that has a default."""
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

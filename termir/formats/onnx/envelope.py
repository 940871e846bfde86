"""What a model says besides its computation, kept in the attributes of a module or function."""

from __future__ import annotations

import base64
import zlib
from typing import Any, TypeVar

import onnx
from google.protobuf.message import DecodeError

from termir.ir import Attrs, Constant
from termir.term import TermirError

M = TypeVar("M", onnx.ModelProto, onnx.GraphProto, onnx.NodeProto)

MODEL = "onnx.model"
"""The model without its nodes and weights: metadata, opsets, inputs, outputs, local functions."""
NAMES = "onnx.names"
"""A graph of stubs: each node's name by its first output, each weight's by its `fingerprint`."""
DEFAULTS = "onnx.defaults"
"""The name and the constant of each input that has a default."""
EXTERNAL = "onnx.external_data"
SIGNATURE = "onnx.signature"
"""Of a function that was a subgraph: that graph without its nodes and weights."""

_LARGEST = 1 << 30


def pack(message: M) -> str:
    return base64.b64encode(zlib.compress(message.SerializeToString(), 1)).decode()


def unpack(kind: type[M], attrs: Attrs, key: str) -> M:
    """The message under this key, which is empty if there is none."""
    try:
        packed = base64.b64decode(attrs.get(key, ""))
        message: M = kind.FromString(zlib.decompressobj().decompress(packed, _LARGEST))
        return message
    except (DecodeError, zlib.error, TypeError, ValueError) as error:
        raise TermirError(f"the attribute {key} is damaged: {error}") from None


def without(message: M, *names: str) -> M:
    """A copy of a message that leaves out some fields, and never copies those."""
    kept: dict[str, Any] = {f.name: v for f, v in message.ListFields() if f.name not in names}
    return type(message)(**kept)


def signature(graph: onnx.GraphProto) -> onnx.GraphProto:
    return without(graph, "node", "initializer", "sparse_initializer", "value_info")


def fingerprint(constant: Constant) -> str:
    """Recognises a weight that is unchanged. A collision costs only a name."""
    raw = constant.raw
    sample = raw[:: max(1, len(raw) >> 8) | 1] + repr(constant.ty.shape).encode()
    return f"{zlib.crc32(sample):x}"

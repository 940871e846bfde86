"""Model files. Weights go from their constants to the disk without passing through a message."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import onnx
from google.protobuf.message import DecodeError, EncodeError

from termir.ir import Constant, Module, UnsupportedError
from termir.ops.onnx import protos
from termir.term import ParseError, TermirError

from ..files import replacing
from . import envelope, wire
from .graph import SMALL, Value, tensor_of
from .model import build
from .reader import read

_LARGEST_FILE = 2**31 - 1
_ALIGNMENT = 4096
"""Of large external weights, so that runtimes can map them into memory."""


def load(path: Any, freeze: bool) -> Module:
    try:
        with Path(path).open("rb") as file:
            model, data = wire.read_model(file)
    except OSError as error:
        raise TermirError(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise ParseError(f"{path}: this is not an ONNX model, or it is cut short") from None
    return read(model, str(path), Path(path).parent, freeze, data)


def to_proto(module: Module, opset: int | None) -> onnx.ModelProto:
    model, weights = build(module, opset)
    for weight in weights:
        model.graph.initializer.add().CopyFrom(tensor_of(weight))
    return model


def _split(weight: Value) -> tuple[onnx.TensorProto, bytes]:
    """A weight without its raw data, and that."""
    constant = weight.weight
    if type(constant) is Constant and constant.ty.dtype in protos.RAW_DTYPES:
        code = protos.dtype_code(constant.ty.dtype)
        return onnx.TensorProto(
            name=weight.name, data_type=code, dims=constant.data.shape
        ), constant.raw
    tensor = tensor_of(weight)
    return envelope.without(tensor, "raw_data"), tensor.raw_data


def _store(tensor: onnx.TensorProto, raw: bytes, file: BinaryIO, location: str) -> None:
    if len(raw) > _ALIGNMENT * 256:
        file.write(bytes(-file.tell() % _ALIGNMENT))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", file.tell()), ("length", len(raw))):
        tensor.external_data.add(key=key, value=str(value))
    file.write(raw)


def save(module: Module, path: Any, opset: int | None, external: bool | None) -> None:
    model, weights = build(module, opset)
    parts = list(map(_split, weights))
    try:
        graph = [model.graph.SerializeToString()]
    except (EncodeError, ValueError) as error:
        raise UnsupportedError(f"the graph is too large for an ONNX file: {error}") from None
    if external is None:
        size = len(graph[0]) + sum(len(raw) + tensor.ByteSize() + 32 for tensor, raw in parts)
        external = envelope.EXTERNAL in module.attrs or size > _LARGEST_FILE - (1 << 24)
    external = external and any(len(raw) >= SMALL for _, raw in parts)
    beside = Path(f"{path}.data")
    with ExitStack() as files:  # neither file is replaced until both are written
        drafts = [files.enter_context(replacing(p)) for p in (path, beside)[: 1 + external]]
        file, *data = [files.enter_context(draft.open("wb")) for draft in drafts]
        for tensor, raw in parts:
            chunks = wire.field(wire.RAW_DATA, [raw]) if not tensor.string_data else []
            if data and len(raw) >= SMALL:
                _store(tensor, raw, data[0], beside.name)
                chunks = []
            graph += wire.field(wire.INITIALIZER, [tensor.SerializeToString(), *chunks])
        chunks = [
            envelope.without(model, "graph").SerializeToString(),
            *wire.field(wire.GRAPH, graph),
        ]
        if sum(map(len, chunks)) > _LARGEST_FILE:
            raise UnsupportedError("a model of more than 2 GB needs external data")
        file.writelines(chunks)

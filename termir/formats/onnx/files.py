"""Model files. Weights go from their constants to the disk without passing through a message."""

from __future__ import annotations

from collections import Counter
from contextlib import nullcontext
from itertools import chain
from os import PathLike, fspath
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, EncodeError

from termir.ir import Constant, Module, UnsupportedError
from termir.ops.onnx import protos
from termir.term import ParseError, TermirError

from ..files import adding, replacing
from . import envelope, wire
from .read.graph import Options, read
from .read.weights import tensors_in
from .write.graph import SMALL, Value, tensor_of
from .write.model import build

_LARGEST_FILE = 2**31 - 1
_ALIGNMENT = 4096
"""Of large external weights, so that runtimes can map them into memory."""


def _read(path: str | PathLike[str]) -> tuple[onnx.ModelProto, list[bytes | None]]:
    try:
        with Path(path).open("rb") as file:
            return wire.read_model(file)
    except OSError as error:
        raise TermirError(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise ParseError(f"{path}: this is not an ONNX model, or it is cut short") from None


def load(path: str | PathLike[str], options: Options) -> Module:
    model, data = _read(path)
    return read(model, str(path), Path(path).parent, options, data)


def data_files(path: str | PathLike[str]) -> set[Path]:
    model, _ = _read(path)
    nodes = chain(model.graph.node, *[function.node for function in model.functions])
    attributes = [a for node in protos.nodes_within(nodes) for a in node.attribute]
    tensors = chain(model.graph.initializer, *map(tensors_in, attributes))
    entries = [entry for tensor in tensors for entry in tensor.external_data]
    return {Path(path).parent / entry.value for entry in entries if entry.key == "location"}


def count_nodes(path: str | PathLike[str]) -> Counter[str]:
    nodes = protos.nodes_within(_read(path)[0].graph.node)
    return Counter(f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes)


def to_proto(module: Module, opset: int | None) -> onnx.ModelProto:
    model, weights = build(module, opset)
    for weight in weights:
        model.graph.initializer.add().CopyFrom(tensor_of(weight))
    return model


def _split(weight: Value) -> tuple[onnx.TensorProto, bytes]:
    """A weight without its raw data, and that."""
    constant = weight.weight
    if isinstance(constant, Constant) and constant.ty.dtype in protos.RAW_DTYPES:
        code = protos.dtype_code(constant.ty.dtype)
        return onnx.TensorProto(
            name=weight.name, data_type=code, dims=constant.data.shape
        ), constant.raw
    tensor = tensor_of(weight)
    return envelope.without(tensor, "raw_data"), tensor.raw_data


def _moved_out(parts: list[tuple[onnx.TensorProto, bytes]]) -> list[bytes]:
    """The content of a data file for these weights, each of which learns its place in it."""
    chunks: list[bytes] = []
    end = 0
    for tensor, raw in parts:
        gap = -end % _ALIGNMENT if len(raw) > _ALIGNMENT * 256 else 0
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in (("location", ""), ("offset", end + gap), ("length", len(raw))):
            tensor.external_data.add(key=key, value=str(value))
        chunks += bytes(gap), raw
        end += gap + len(raw)
    return chunks


def save(
    module: Module, path: str | PathLike[str], opset: int | None, external: bool | None
) -> None:
    model, weights = build(module, opset)
    parts = list(map(_split, weights))
    try:
        graph = [model.graph.SerializeToString()]
    except (EncodeError, ValueError) as error:
        raise UnsupportedError(f"the graph is too large for an ONNX file: {error}") from None
    if external is None:
        size = len(graph[0]) + sum(len(raw) + tensor.ByteSize() + 32 for tensor, raw in parts)
        external = envelope.EXTERNAL in module.attrs or size > _LARGEST_FILE - (1 << 24)
    data = _moved_out([part for part in parts if external and len(part[1]) >= SMALL])
    # A renamed or copied model may still use an old data file, so that is never replaced.
    data_file = adding(Path(f"{fspath(path)}.data"), data) if data else nullcontext(Path())
    with data_file as beside, replacing(path) as draft, draft.open("wb") as file:
        for tensor, raw in parts:
            inside = [] if tensor.string_data else wire.field(wire.RAW_DATA, [raw])
            if tensor.external_data:
                tensor.external_data[0].value, inside = beside.name, []
            graph += wire.field(wire.INITIALIZER, [tensor.SerializeToString(), *inside])
        shell = envelope.without(model, "graph").SerializeToString()
        chunks = [shell, *wire.field(wire.GRAPH, graph)]
        if sum(map(len, chunks)) > _LARGEST_FILE:
            raise UnsupportedError("a model of more than 2 GB needs external data")
        file.writelines(chunks)

"""Enough of the protocol buffer encoding to move weights between files and constants directly.

A message would copy each weight once on the way in and once on the way out.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

import onnx
from google.protobuf.message import DecodeError

GRAPH = onnx.ModelProto.GRAPH_FIELD_NUMBER
INITIALIZER = onnx.GraphProto.INITIALIZER_FIELD_NUMBER
RAW_DATA = onnx.TensorProto.RAW_DATA_FIELD_NUMBER

_VARINT, _SIZED = 0, 2
_FIXED = {1: 8, 5: 4}


def field(number: int, chunks: list[bytes]) -> list[bytes]:
    """The field whose content is these chunks: a tag and a length go first."""
    header = bytearray()
    for value in (number << 3 | _SIZED, sum(map(len, chunks))):
        while value > 0x7F:
            header.append(value & 0x7F | 0x80)
            value >>= 7
        header.append(value)
    return [bytes(header), *chunks]


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise DecodeError


def _contents(file: BinaryIO, end: int, number: int, rest: list[bytes]) -> Iterator[int]:
    """Stop at the content of each field of this number, and give its end. Others go to `rest`."""
    kept = position = file.tell()
    while position < end:
        tag = _varint(file)
        kind = tag & 7
        if kind not in (_VARINT, _SIZED, *_FIXED):
            raise DecodeError
        value = _FIXED.get(kind) or _varint(file)
        content = file.tell()
        start, position = position, content if kind == _VARINT else content + value
        if position > end:
            raise DecodeError
        if tag == number << 3 | _SIZED:
            file.seek(kept)
            rest.append(file.read(start - kept))
            file.seek(content)
            yield position
            kept = position
        file.seek(position)
    file.seek(kept)
    rest.append(file.read(end - kept))


def read_model(file: BinaryIO) -> tuple[onnx.ModelProto, list[bytes | None]]:
    """The model, and for each weight of its graph the raw data, if that was left out of it."""
    size = file.seek(0, 2)
    file.seek(0)
    model: list[bytes] = []
    data: list[bytes | None] = []
    for graph_end in _contents(file, size, GRAPH, model):
        graph: list[bytes] = []
        for tensor_end in _contents(file, graph_end, INITIALIZER, graph):
            tensor: list[bytes] = []
            raw = None
            for raw_end in _contents(file, tensor_end, RAW_DATA, tensor):
                raw = file.read(raw_end - file.tell())
            data.append(raw)
            graph += field(INITIALIZER, tensor)
        model += field(GRAPH, graph)
    return onnx.ModelProto.FromString(b"".join(model)), data

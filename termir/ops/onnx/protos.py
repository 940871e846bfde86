"""Types, constants and carried nodes as ONNX's messages, and back."""

from __future__ import annotations

import base64
import keyword
import math
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from termir.ir import ANY, Attrs, Constant, Size, TensorType, Type, UnsupportedError, const
from termir.term import TermirError

from .carried import RESERVED

M = TypeVar("M", onnx.AttributeProto, onnx.FunctionProto, onnx.GraphProto, onnx.ModelProto)

SIGNATURE = "onnx.signature"
"""Of a function that was a subgraph: that graph without its nodes and weights."""
_LARGEST = 1 << 30

DTYPES: dict[int, str] = {
    code: helper.tensor_dtype_to_np_dtype(code).name
    for code in helper.get_all_tensor_dtypes()
    if code != TensorProto.STRING
}
_CODES = {dtype: code for code, dtype in DTYPES.items()}

PLAIN_DTYPES = frozenset(
    {"bool", "float16", "float32", "float64"}
    | {f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
)
"""Those that NumPy computes with by itself."""
RAW_DTYPES = PLAIN_DTYPES if sys.byteorder == "little" else frozenset()
"""Those whose bytes are the same in a constant and in a file."""


def dtype_code(dtype: str | None) -> int:
    if dtype not in _CODES:
        raise UnsupportedError(f"ONNX has no tensors of dtype {dtype or 'unknown'}")
    return _CODES[dtype]


def read_type(proto: onnx.TypeProto, size_named: Callable[[str], Size] = lambda _: None) -> Type:
    """Strings, sequences, maps and optional values have the type of every value."""
    tensor = proto.tensor_type
    if tensor.elem_type not in DTYPES:
        return ANY
    shape = [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else size_named(dim.dim_param)
        for dim in tensor.shape.dim
    ]
    return TensorType(tuple(shape) if tensor.HasField("shape") else None, DTYPES[tensor.elem_type])


def value_info(
    name: str, ty: Type, size_name: Callable[[Size], str | None] = lambda _: None
) -> onnx.ValueInfoProto:
    """A name with its type, or alone if ONNX cannot say the type."""
    if type(ty) is not TensorType or ty.dtype is None:
        return onnx.ValueInfoProto(name=name)
    sizes = [s if s is None or type(s) is int else size_name(s) for s in ty.shape or ()]
    shape = None if ty.shape is None else sizes
    return helper.make_tensor_value_info(name, dtype_code(ty.dtype), shape)


def write_tensor(constant: Constant, name: str = "") -> TensorProto:
    dtype_code(constant.ty.dtype)
    return numpy_helper.from_array(constant.data, name)


def read_tensor(
    tensor: TensorProto, folder: str | None = None, raw: bytes | None = None
) -> Constant:
    """External data must lie within `folder`. `raw` is the raw data, if that was read apart."""
    if tensor.data_type not in DTYPES or min(tensor.dims, default=0) < 0:
        raise ValueError(f"no tensor has data type {tensor.data_type} and shape {tensor.dims}")
    if tensor.data_location == TensorProto.EXTERNAL and folder is None:
        raise ValueError("its data is in another file, and no folder is given")
    if raw is not None and tensor.data_location != TensorProto.EXTERNAL:
        if DTYPES[tensor.data_type] in RAW_DTYPES:
            return Constant(raw, TensorType(tuple(tensor.dims), DTYPES[tensor.data_type]))
        tensor.raw_data = raw
    return const(numpy_helper.to_array(tensor, folder or ""))


def encode(message: M) -> str:
    return base64.b64encode(message.SerializeToString()).decode()


def decode(kind: type[M], text: str) -> M:
    message: M = kind.FromString(base64.b64decode(text))
    return message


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


@lru_cache(maxsize=4096)
def schema_of(op_type: str, opset: int, domain: str = "") -> Any:
    """The definition of an operator at a version of its domain; None if `onnx` has none."""
    try:
        return onnx.defs.get_schema(op_type, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def _is_plain(value: Any) -> bool:
    """Whether every text format keeps this value, and its type tells the attribute's."""
    if type(value) is list:
        return bool(value) and all(map(_is_plain, value))
    if type(value) is bytes:
        return value.isascii() and value.decode().isprintable()
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _text(value: Any) -> Any:
    if type(value) is list:
        return list(map(_text, value))
    return value.decode() if type(value) is bytes else value


def read_attributes(attributes: Iterable[AttributeProto]) -> dict[str, Any]:
    """A node's attributes as those of a carried call."""
    found: dict[str, Any] = {}
    for attribute in attributes:
        name, value = attribute.name, helper.get_attribute_value(attribute)
        usable = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        if usable and name not in RESERVED and _is_plain(value):
            found[name] = _text(value)
        else:
            found.setdefault("encoded", []).append(encode(attribute))
    return found


def write_attribute(name: str, value: Any, schema: Any) -> AttributeProto:
    """The schema, if there is one, settles whether `1` is an integer and what `()` is empty of."""
    kind = int(schema.attributes[name].type) if schema and name in schema.attributes else None
    if kind in (AttributeProto.FLOAT, AttributeProto.FLOATS):
        value = float(value) if kind == AttributeProto.FLOAT else list(map(float, value))
    if type(value) is Constant:
        value = write_tensor(value)
    return helper.make_attribute(name, value, attr_type=kind)


@lru_cache(maxsize=1024)
def attributes_of(attrs: Attrs) -> list[AttributeProto]:
    """The attributes of a carried call's node, but for its subgraphs."""
    schema = schema_of(attrs["op_type"], attrs["opset"], attrs["domain"])
    plain = [write_attribute(k, v, schema) for k, v in attrs.items() if k not in RESERVED]
    return plain + [decode(AttributeProto, text) for text in attrs.get("encoded", ())]


def functions_of(attrs: Attrs) -> list[onnx.FunctionProto]:
    return [decode(onnx.FunctionProto, text) for text in attrs.get("functions", ())]


def output_count(attrs: Attrs) -> int:
    """How many results a carried call has."""
    count: int = attrs.get("outputs", 1) - len(attrs.get("skipped", ()))
    if not 0 <= count <= 1 << 20:
        raise ValueError(f"a node cannot have {count} outputs")
    return count


def with_gaps(items: Sequence[Any], gaps: Sequence[int], filler: Any) -> list[Any]:
    """The items, with `filler` put in at these positions."""
    result = list(items)
    for position in gaps:
        result.insert(position, filler)
    return result


def nodes_within(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those of their subgraphs."""
    stack = list(nodes)
    while stack:
        yield (node := stack.pop())
        for attribute in node.attribute:
            stack += attribute.g.node

"""Types, constants and carried nodes as ONNX's messages, and back."""

from __future__ import annotations

import base64
import keyword
import math
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias, TypeVar

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from termir.ir import (
    ANY,
    Attrs,
    Constant,
    Expr,
    PrimType,
    ShapeType,
    Size,
    TensorType,
    Type,
    UnsupportedError,
    const,
)
from termir.term import TermirError

from .conventions import RESERVED
from .operands import Known

Attribute: TypeAlias = "float | str | Sequence[float | str] | Constant | TensorProto"
T = TypeVar("T")
U = TypeVar("U")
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


def as_tensor(ty: Type) -> TensorType:
    """What is known of the tensor that holds a value: a shape is a vector, a number a scalar."""
    if isinstance(ty, TensorType):
        return ty
    if isinstance(ty, ShapeType):
        return TensorType((ty.ndim,), "int64")
    return TensorType((), ty.dtype) if isinstance(ty, PrimType) else TensorType()


def value_info(
    name: str, ty: Type, size_name: Callable[[Size], str | None] = lambda _: None
) -> onnx.ValueInfoProto:
    """A name with its type, or alone if ONNX cannot say the type."""
    if not isinstance(ty, TensorType) or ty.dtype is None:
        return onnx.ValueInfoProto(name=name)
    sizes = [s if s is None or isinstance(s, int) else size_name(s) for s in ty.shape or ()]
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
def schema_of(op_type: str, opset: int, domain: str = "") -> onnx.defs.OpSchema | None:
    """The definition of an operator at a version of its domain; None if `onnx` has none."""
    try:
        return onnx.defs.get_schema(op_type, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def shared_dtypes(op_type: str, opset: int, inputs: Sequence[Expr | None]) -> list[str | None]:
    """For each input of a standard node, the dtype of one that its schema makes it share."""
    schema = schema_of(op_type, opset)
    formals = [f.type_str if f.is_homogeneous else None for f in (schema.inputs if schema else ())]
    variables = [*formals, *(formals[-1:] or [None]) * len(inputs)][: len(inputs)]
    types = [(name, as_tensor(x.ty)) for name, x in zip(variables, inputs) if x is not None]
    return [next((t.dtype for n, t in types if n and n == v and t.dtype), None) for v in variables]


@lru_cache(maxsize=1024)
def defaults_of(op_type: str, opset: int) -> Mapping[str, Attribute | None]:
    """Each attribute of a standard operator, with None if it has no default."""
    schema = schema_of(op_type, opset)
    formal = schema.attributes if schema else {}
    return {name: value_of(attribute.default_value) for name, attribute in formal.items()}


def value_of(attribute: AttributeProto) -> Attribute | None:
    """Lists become tuples, and bytes text."""
    value: Attribute | None = helper.get_attribute_value(attribute)
    if isinstance(value, list):
        return tuple([_text(item) for item in value])
    return _text(value)


def _text(value: T) -> T | str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _is_plain(value: object) -> bool:
    """Whether every text format keeps this value, and its type tells the attribute's."""
    if isinstance(value, tuple):
        return bool(value) and all(map(_is_plain, value))
    if isinstance(value, str):
        return value.isascii() and value.isprintable()
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def read_attributes(attributes: Iterable[AttributeProto]) -> dict[str, Attribute | None]:
    """A node's attributes as those of a carried call."""
    found, encoded = {}, []
    for attribute in attributes:
        name, value = attribute.name, value_of(attribute)
        usable = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        if usable and name not in RESERVED and _is_plain(value):
            found[name] = value
        else:
            encoded.append(encode(attribute))
    return found | {"encoded": encoded} if encoded else found


def write_attribute(
    name: str, value: Attribute, schema: onnx.defs.OpSchema | None
) -> AttributeProto:
    """The schema, if there is one, tells whether `1` is an integer and what `()` is empty of."""
    formal = schema.attributes.get(name) if schema else None
    kind = None if formal is None else int(formal.type)  # type: ignore[call-overload]
    if isinstance(value, Constant):
        value = write_tensor(value)
    elif kind in (AttributeProto.FLOAT, AttributeProto.FLOATS):
        value = np.asarray(value, float).tolist()
    return helper.make_attribute(name, value, attr_type=kind)


@lru_cache(maxsize=1024)
def attributes_of(attrs: Attrs) -> list[AttributeProto]:
    """The attributes of a carried call's node, but for its subgraphs."""
    schema = schema_of(attrs["op_type"], attrs["opset"], attrs["domain"])
    own = {name: v for name, v in attrs.items() if name not in RESERVED and v is not None}
    plain = [write_attribute(name, value, schema) for name, value in own.items()]
    return plain + [decode(AttributeProto, text) for text in attrs.get("encoded", ())]


def effective_attributes(attrs: Attrs) -> dict[str, object]:
    """The numbers and text that a carried call's node has as attributes, defaults included."""
    schema = schema_of(attrs["op_type"], attrs["opset"], attrs["domain"])
    formal = schema.attributes if schema and "functions" not in attrs else {}
    given = {attribute.name: attribute for attribute in attributes_of(attrs)}
    protos = {name: given.get(name, each.default_value) for name, each in formal.items()}
    values = {name: value_of(proto) for name, proto in protos.items() if name not in RESERVED}
    return {name: v for name, v in values.items() if isinstance(v, (int, float, str, tuple))}


def functions_of(attrs: Attrs) -> list[onnx.FunctionProto]:
    return [decode(onnx.FunctionProto, text) for text in attrs.get("functions", ())]


def output_count(attrs: Attrs) -> int:
    """How many results a carried call has."""
    count: int = attrs.get("outputs", 1) - len(attrs.get("skipped", ()))
    if not 0 <= count <= 1 << 20:
        raise ValueError(f"a node cannot have {count} outputs")
    return count


def with_gaps(items: Sequence[T], gaps: Sequence[int], filler: U) -> list[T | U]:
    """The items, with `filler` put in at these positions."""
    result: list[T | U] = list(items)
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


SizeName = Callable[[Size], str | None]


def numbered(prefix: str, number: int) -> list[str]:
    return [f"{prefix}{position}" for position in range(number)]


def model_of(
    attrs: Attrs, operands: Sequence[Known], size_name: SizeName = lambda _: None
) -> onnx.ModelProto:
    """The node with inputs `x0`, `x1`, ... and outputs `y0`, `y1`, ..., without its subgraphs."""
    inputs, outputs = numbered("x", len(operands)), numbered("y", output_count(attrs))
    model = onnx.ModelProto(ir_version=onnx.IR_VERSION, functions=functions_of(attrs))
    graph = model.graph
    graph.node.add(
        op_type=attrs["op_type"],
        domain=attrs["domain"],
        overload=attrs.get("overload"),
        input=with_gaps(inputs, attrs.get("absent", ()), ""),
        output=with_gaps(outputs, attrs.get("skipped", ()), ""),
        attribute=attributes_of(attrs),
    )
    for name, (ty, constant, _) in zip(inputs, operands):
        graph.input.append(value_info(name, ty, size_name))
        if constant is not None:
            graph.initializer.append(write_tensor(constant, name))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    opsets = {entry.domain: entry.version for f in model.functions for entry in f.opset_import}
    for domain, version in (opsets | {attrs["domain"]: attrs["opset"]}).items():
        model.opset_import.add(domain=domain, version=version)
    return model

"""Adds nodes to a graph, in the spelling of one opset and on dtypes that onnxruntime takes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
import onnx
from onnx.defs import OpSchema

from termir.ir import ANY, Constant, Expr, Size, Type, UnsupportedError, Var, const
from termir.ops.common import Array
from termir.ops.onnx import Facts, protos
from termir.ops.onnx.conventions import FIRST_OPSET

from .graph import SMALL, Graph, Node, Value

Setting: TypeAlias = "protos.Attribute | Array | Value | None"

_SHORT = ("int16", "uint16")
_LONG_UNSIGNED = ("uint32", "uint64")
_NARROW = ("bool", "int8", "uint8", *_SHORT)
_NO_KERNEL = {
    **dict.fromkeys(("Clip", "Max", "Min", "Pad"), _SHORT),
    **dict.fromkeys(("ArgMax", "ArgMin", "TopK"), ("bool", *_SHORT, *_LONG_UNSIGNED)),
    **dict.fromkeys(("CumProd", "CumSum"), (*_NARROW, *_LONG_UNSIGNED)),
    "Einsum": (*_NARROW, "int32", *_LONG_UNSIGNED),
    "MatMul": _NARROW,
    "Neg": ("uint8", "uint16", *_LONG_UNSIGNED),
    "Resize": ("bool", *_SHORT),
    "Trilu": (*_NARROW[1:], *_LONG_UNSIGNED),
    "Where": ("bool", *_SHORT, "uint64"),
}
"""What ONNX or onnxruntime lacks, but computes exactly in a wider dtype that is then cast back."""
_ORDERING = ("ArgMax", "ArgMin", "TopK")


class NeedsOpset(Exception):
    """The graph must be written again, in a later opset."""

    def __init__(self, opset: int, op_type: str) -> None:
        self.opset, self.op_type = opset, op_type


@lru_cache(maxsize=4096)
def _first_schema(
    op_type: str, lowest: int, dtypes: tuple[str | None, ...], *settings: tuple[str, bool]
) -> OpSchema:
    """The first definition that takes these inputs, and settings that may be computed."""
    for opset in range(lowest, onnx.defs.onnx_opset_version() + 1):
        if (schema := protos.schema_of(op_type, opset)) is None:
            continue
        inputs = _input_positions(schema)
        typed = all(
            dtype is None or _type_name(dtype) in _formal(schema.inputs, position).types
            for position, dtype in enumerate(dtypes)
        )
        if typed and all(
            name in inputs or (name in schema.attributes and not computed)
            for name, computed in settings
        ):
            return schema
    found = ", ".join(filter(None, dtypes))
    raise UnsupportedError(f"no opset from {lowest} has such a {op_type} of {found}")


def _formal(parameters: Sequence[OpSchema.FormalParameter], at: int) -> OpSchema.FormalParameter:
    return parameters[min(at, len(parameters) - 1)]


def _type_name(dtype: str) -> str:
    return f"tensor({onnx.TensorProto.DataType.Name(protos.dtype_code(dtype)).lower()})"


@lru_cache(maxsize=4096)
def _input_positions(schema: OpSchema) -> dict[str, int]:
    return {parameter.name.lower(): position for position, parameter in enumerate(schema.inputs)}


@lru_cache(maxsize=4096)
def _attribute(
    schema: OpSchema, name: str, spelling: str, value: protos.Attribute
) -> onnx.AttributeProto:
    """`spelling` keeps 0.0 and -0.0 apart in the cache."""
    return protos.write_attribute(name, value, schema)


class Origin(NamedTuple):
    """What is known of the model that a module was read from, if any."""

    nodes: Collection[tuple[str, str]]
    """Its operators, each with the dtypes that it was given."""
    facts: Facts


class Emitter(ABC):
    """What the function that writes an operator is given."""

    def __init__(self, graph: Graph, opset: int, origin: Origin) -> None:
        self.graph, self.opset = graph, opset
        self.originals, self.facts = origin
        self._definitions: dict[Hashable, tuple[OpSchema, str | None, str | None]] = {}
        self._constants: dict[tuple[Constant, Graph | None], Value] = {}

    @abstractmethod
    def value(self, expr: Expr) -> Value:
        """The `Value` of an operand, or of a new expression over operands."""

    @abstractmethod
    def vector(self, shape: Sequence[Size]) -> Value:
        """Sizes, as a vector of int64."""

    @abstractmethod
    def scalar(self, size: Size) -> Value:
        """A size, as a scalar of int64."""

    @abstractmethod
    def variable(self, value: Value, ty: Type) -> Var:
        """An operand that stands for a value, for use in new expressions."""

    def is_original(self, op_type: str, dtype: str | None) -> bool:
        """Whether the model was read with such a node. Then it means whatever that node does."""
        return (op_type, dtype) in self.originals

    def constant(self, constant: Constant) -> Value:
        """Each graph has its own small constants, since shape inference sees no others."""
        key = constant, self.graph if len(constant.raw) < SMALL else None
        if key not in self._constants:
            protos.dtype_code(constant.ty.dtype)
            self._constants[key] = Value(ty=constant.ty, weight=constant)
        return self._constants[key]

    def add(self, node: Node, outputs: int = 1, skipped: Sequence[int] = ()) -> tuple[Value, ...]:
        """Append a node, and return its outputs."""
        values = tuple([Value(node=node) for _ in range(outputs)])
        node.outputs = protos.with_gaps(values, skipped, None) if skipped else values
        self.graph.nodes.append(node)
        return values

    def at_least(self, opset: int, op_type: str) -> None:
        """Ask for the opset from which an operator means what is wanted of it."""
        if self.opset < opset:
            raise NeedsOpset(opset, op_type)

    def node(self, op_type: str, *inputs: Expr | Value | None, **settings: Setting) -> Value:
        """A node of the standard domain, on expressions and values.

        Each setting that is not None becomes an attribute or an input, as the opset has it.
        """
        return self.outputs(1, op_type, *inputs, **settings)[0]

    def cast(self, x: Expr | Value, dtype: str | None) -> Value:
        return self.node("Cast", x, to=protos.dtype_code(dtype))

    def outputs(
        self, count: int, op_type: str, *inputs: Expr | Value | None, **settings: Setting
    ) -> tuple[Value, ...]:
        """As `node`, for one with several outputs."""
        given = settings and {name: value for name, value in settings.items() if value is not None}
        kinds = [(name, isinstance(value, Value)) for name, value in given.items()] if given else ()
        types = tuple([ANY if x is None else x.ty for x in inputs])
        if (known := self._definitions.get(key := (op_type, types, *kinds))) is None:
            known = self._definitions[key] = self._definition(op_type, types, *kinds)
        schema, narrow, wide = known
        values = [self.value(x) if isinstance(x, Expr) else x for x in inputs]
        attributes = []
        for name, value in given.items():
            if (position := _input_positions(schema).get(name)) is not None:
                values += [None] * (position + 1 - len(values))
                values[position] = self._input(value)
            elif not isinstance(value, Value):
                plain = value.tolist() if isinstance(value, np.ndarray) else value
                plain = tuple(plain) if isinstance(plain, list) else plain
                spelling = "" if isinstance(plain, Constant) else repr(plain)
                attributes.append(_attribute(schema, name, spelling, plain))
        if not wide:
            return self.add(Node(op_type, values, attributes=attributes), count)

        variable = schema.inputs[op_type == "Where"].type_str
        values = [
            self.cast(x, wide) if x and _formal(schema.inputs, at).type_str == variable else x
            for at, x in enumerate(values)
        ]
        results = zip(self.add(Node(op_type, values, attributes=attributes), count), schema.outputs)
        return tuple([self.cast(y, narrow) if f.type_str == variable else y for y, f in results])

    def _definition(
        self, op_type: str, types: tuple[Type, ...], *settings: tuple[str, bool]
    ) -> tuple[OpSchema, str | None, str | None]:
        """The schema, the dtype of the data, and a wider one to compute in if that is needed."""
        dtypes = [protos.as_tensor(ty).dtype for ty in types]
        data = int(op_type == "Where")
        narrow, wide = dtypes[data] if dtypes else None, None
        if narrow in _NO_KERNEL.get(op_type, ()) and not self.is_original(op_type, narrow):
            if narrow == "uint64" and op_type in _ORDERING:
                raise UnsupportedError(f"onnxruntime has no {op_type} of uint64")
            wide = "int64" if narrow in _LONG_UNSIGNED or op_type == "Einsum" else "int32"
            dtypes[data:] = [wide if dtype == narrow else dtype for dtype in dtypes[data:]]
        schema = _first_schema(op_type, max(self.opset, FIRST_OPSET), tuple(dtypes), *settings)
        self.at_least(max(schema.since_version, FIRST_OPSET), op_type)
        return schema, narrow, wide

    def _input(self, value: Setting) -> Value:
        if isinstance(value, Value):
            return value
        return self.constant(const(value, None if isinstance(value, np.ndarray) else "int64"))

    def sizes(self, shape: Sequence[Size]) -> Setting:
        """Sizes as a setting: the numbers themselves, unless some must be computed."""
        numbers = [size for size in shape if isinstance(size, int)]
        return numbers if len(numbers) == len(shape) else self.vector(shape)

"""Adds nodes to a graph, in the spelling of one opset."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import onnx

from termir.ir import Constant, Expr, Size, UnsupportedError, const
from termir.ops.onnx import protos
from termir.ops.onnx.carried import FIRST_OPSET

from .graph import SMALL, Graph, Node, Value


class NeedsOpset(Exception):
    """The graph must be written again, in a later opset."""

    def __init__(self, opset: int, op_type: str) -> None:
        self.opset, self.op_type = opset, op_type


@lru_cache(maxsize=4096)
def _first_opset(
    op_type: str, lowest: int, dtypes: tuple[Any, ...], settings: tuple[tuple[str, bool], ...]
) -> int | None:
    """The first opset whose operator takes these inputs, and settings that may be computed."""
    for opset in range(lowest, onnx.defs.onnx_opset_version() + 1):
        if (schema := protos.schema_of(op_type, opset)) is None:
            continue
        formal = schema.inputs
        named = {parameter.name.lower() for parameter in formal}
        typed = all(
            dtype is None or _type_name(dtype) in formal[min(position, len(formal) - 1)].types
            for position, dtype in enumerate(dtypes)
        )
        if typed and all(
            name in named or (name in schema.attributes and not computed)
            for name, computed in settings
        ):
            return opset
    return None


def _type_name(dtype: str) -> str:
    return f"tensor({onnx.TensorProto.DataType.Name(protos.dtype_code(dtype)).lower()})"


@lru_cache(maxsize=4096)
def _input_positions(schema: Any) -> dict[str, int]:
    return {parameter.name.lower(): position for position, parameter in enumerate(schema.inputs)}


@lru_cache(maxsize=4096)
def _attribute(schema: Any, name: str, spelling: str, value: Any) -> onnx.AttributeProto:
    """`spelling` keeps 0.0 and -0.0 apart in the cache."""
    return protos.write_attribute(name, value, schema)


class Emitter(ABC):
    """What the function that writes an operator is given."""

    def __init__(self, graph: Graph, opset: int) -> None:
        self.graph, self.opset = graph, opset
        self._constants: dict[tuple[Constant, Graph | None], Value] = {}

    @abstractmethod
    def value(self, expr: Expr) -> Any:
        """The `Value` of an operand, or of a new expression over operands; a tuple for a tuple."""

    @abstractmethod
    def fields(self, expr: Expr) -> list[Expr]:
        """The fields of an operand that is a tuple."""

    @abstractmethod
    def scalar(self, size: Size) -> Value:
        """A size, as a scalar of int64."""

    @abstractmethod
    def vector(self, shape: Sequence[Size]) -> Value:
        """Sizes, as a vector of int64."""

    def constant(self, constant: Constant) -> Value:
        """Each graph has its own small constants, since shape inference sees no others."""
        key = constant, self.graph if len(constant.raw) < SMALL else None
        if key not in self._constants:
            protos.dtype_code(constant.ty.dtype)
            self._constants[key] = Value(ty=constant.ty, weight=constant)
        return self._constants[key]

    def add(self, node: Node, outputs: int = 1, skipped: Sequence[int] = ()) -> Any:
        """Append a node, and return its output or a tuple of them."""
        values = tuple([Value(node=node) for _ in range(outputs)])
        node.outputs = protos.with_gaps(values, skipped, None) if skipped else values
        self.graph.nodes.append(node)
        return values[0] if outputs == 1 else values

    def at_least(self, opset: int, op_type: str) -> None:
        """Ask for the opset from which an operator means what is wanted of it."""
        if self.opset < opset:
            raise NeedsOpset(opset, op_type)

    def node(self, op_type: str, *inputs: Any, outputs: int = 1, **settings: Any) -> Any:
        """A node of the standard domain, on expressions and values.

        Each setting that is not None becomes an attribute or an input, as the opset has it.
        """
        given = {name: value for name, value in settings.items() if value is not None}
        dtypes = tuple([getattr(x.ty, "dtype", None) if x is not None else None for x in inputs])
        kinds = tuple([(name, type(value) is Value) for name, value in given.items()])
        opset = _first_opset(op_type, max(self.opset, FIRST_OPSET), dtypes, kinds)
        if opset is None:
            found = ", ".join(filter(None, dtypes))
            raise UnsupportedError(f"no opset from {self.opset} has such a {op_type} of {found}")
        self.at_least(opset, op_type)
        schema = protos.schema_of(op_type, opset)
        values = [x if x is None or type(x) is Value else self.value(x) for x in inputs]
        attributes = []
        for name, value in given.items():
            position = _input_positions(schema).get(name)
            if position is not None:
                values += [None] * (position + 1 - len(values))
                values[position] = self._input(value)
            elif type(value) is Constant:
                attributes.append(protos.write_attribute(name, value, schema))
            else:
                plain = value.tolist() if isinstance(value, np.ndarray) else value
                plain = tuple(plain) if isinstance(plain, (list, range)) else plain
                attributes.append(_attribute(schema, name, repr(plain), plain))
        return self.add(Node(op_type, values, attributes=attributes), outputs)

    def _input(self, value: Any) -> Value:
        if type(value) is Value:
            return value
        return self.constant(
            const(value) if isinstance(value, np.ndarray) else const(value, "int64")
        )

    def sizes(self, shape: Sequence[Size]) -> Any:
        """Sizes as a setting: the numbers themselves, unless some must be computed."""
        return list(shape) if all(type(size) is int for size in shape) else self.vector(shape)

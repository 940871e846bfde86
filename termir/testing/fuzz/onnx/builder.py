"""A graph that grows node by node. Each node is checked and run, so every value is known."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from math import prod
from typing import TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import GraphProto, NodeProto, TensorProto, TypeProto, ValueInfoProto, helper, numpy_helper

from ...generate.arrays import TAME, Flavour, draw_array
from ...generate.dice import Dice
from .graphs import Data, Refused, fits, make_model, reads, run, tensors_of, type_of

Attribute: TypeAlias = (
    int | float | str | Sequence[int] | Sequence[float] | Sequence[str] | TensorProto | GraphProto
)
Shape: TypeAlias = tuple[int, ...]

MAX_ELEMENTS = 20_000
_MAX_MAGNITUDE = 1e6
_WORDS = np.array(["a", "B", "a b", "", "12"], object)


@dataclass(eq=False)
class Value:
    name: str
    data: Data
    """What it holds for the model's first inputs."""
    type: TypeProto
    is_constant: bool = False

    @property
    def is_tensor(self) -> bool:
        return bool(self.type.HasField("tensor_type"))

    @property
    def array(self) -> np.ndarray:
        """The tensor, or the first of a sequence."""
        return next(iter(tensors_of(self.data)), np.zeros(0, "float32"))

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def rank(self) -> int:
        return self.array.ndim

    @property
    def dtype(self) -> str:
        return self.array.dtype.name


@dataclass
class Settings:
    """What the parts of one model share. With few sizes, shapes often fit by chance."""

    opset: int
    dtype: str
    sizes: Sequence[int]
    is_static: bool
    names: Iterator[int] = field(default_factory=count)


@cache
def has_operator(op: str, opset: int) -> bool:
    return onnx.defs.has(op, opset, "") and not onnx.defs.get_schema(op, opset).deprecated


@cache
def schema_of(op: str, opset: int) -> onnx.defs.OpSchema:
    if not has_operator(op, opset):
        raise Refused(f"opset {opset} has no {op}")
    return onnx.defs.get_schema(op, opset)


class Builder:
    """The main graph, or a subgraph of `outer`."""

    def __init__(self, dice: Dice, settings: Settings, outer: Builder | None = None) -> None:
        self.dice, self.settings = dice, settings
        self.root: Builder = outer.root if outer else self
        self.depth: int = outer.depth + 1 if outer else 0
        self.outer = outer
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.inputs: list[Value] = []
        self.values: list[Value] = []
        self.pool: list[Value] = []
        """The values that are worth applying more operators to."""
        # Exporters often give the values of sibling subgraphs the same names.
        self._numbers = count() if outer and dice.chance(0.4) else settings.names

    def scopes(self) -> list[Builder]:
        return [*(self.outer.scopes() if self.outer else ()), self]

    def visible(self) -> list[Value]:
        return [value for scope in self.scopes() for value in scope.pool]

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Take back what was added if the block is refused."""
        parts = [
            p for b in self.scopes() for p in (b.nodes, b.initializers, b.inputs, b.values, b.pool)
        ]
        lengths = list(map(len, parts))
        try:
            yield
        except Refused:
            for part, length in zip(parts, lengths):
                del part[length:]

    def _value(self, data: Data, ty: TypeProto, is_constant: bool = False) -> Value:
        name = f"{'vstu'[self.depth]}{next(self._numbers)}"
        self.values.append(Value(name, data, ty, is_constant))
        return self.values[-1]

    def size(self) -> int:
        return self.dice.pick(self.settings.sizes)

    def shape(self, rank: int) -> Shape:
        return tuple(self.size() for _ in range(rank))

    def array(self, shape: Sequence[int], dtype: str, flavour: Flavour | None = None) -> np.ndarray:
        if prod(shape) > MAX_ELEMENTS or min(shape, default=0) < 0:
            raise Refused("no such tensor is drawn")
        if dtype == "object":
            return np.asarray(_WORDS[draw_array(self.dice, shape, "uint8") % len(_WORDS)], object)
        return np.asarray(draw_array(self.dice, shape, dtype, flavour or self.dice.pick(TAME)))

    def parameter(self, array: np.ndarray) -> Value:
        """An input of this very graph."""
        self.inputs.append(self._value(array, type_of(array)))
        return self.inputs[-1]

    def input(self, array: np.ndarray) -> Value:
        self.root.pool.append(self.root.parameter(array))
        return self.root.pool[-1]

    def constant(self, data: ArrayLike) -> Value:
        """An initializer, a Constant node, or an equal constant that is already there."""
        array, dice = np.asarray(data), self.dice
        home = dice.pick(self.scopes())
        for old in reversed(home.values):
            is_same = old.is_constant and old.dtype == array.dtype.name
            if is_same and np.array_equal(old.array, array) and dice.chance(0.5):
                return old
        value = home._value(array, type_of(array), is_constant=True)
        short = {"int64": "value_int", "float32": "value_float"}.get(value.dtype)
        if not dice.chance(0.2) or self.settings.opset < 9:
            home.initializers.append(numpy_helper.from_array(array, value.name))
            return value
        attributes: dict[str, Attribute] = {"value": numpy_helper.from_array(array)}
        if (
            short
            and self.settings.opset > 11
            and array.ndim < 2
            and array.size
            and dice.chance(0.5)
        ):
            attributes = {short + "s" * array.ndim: array.tolist()}
        home.nodes.append(_node("Constant", [], [value.name], attributes))
        return value

    def apply(
        self,
        op: str,
        operands: Sequence[Value | None],
        attributes: Mapping[str, Attribute] = {},
        outputs: int = 1,
    ) -> list[Value]:
        """Add a node. Raises `Refused` unless it is valid, runs, and gives modest values."""
        names = [value.name if value else "" for value in operands]
        node = _node(op, names, [f"y{n}" for n in range(outputs)], attributes)
        known = {value.name: value for scope in self.scopes() for value in scope.values}
        used = [known[name] for name in reads(node)]
        types = _inferred(node, used, self.settings.opset)
        if any(prod(d.dim_value for d in ty.tensor_type.shape.dim) > MAX_ELEMENTS for ty in types):
            raise Refused("the result would be too large")
        inputs = [helper.make_value_info(value.name, value.type) for value in used]
        graph = helper.make_graph([node], op, inputs, [ValueInfoProto(name=y) for y in node.output])
        results = run(make_model(graph, self.settings.opset), {v.name: v.data for v in used})
        values = []
        for ty, result in zip(types, results):
            if result is None or not fits(result, ty) or not is_modest(result):
                raise Refused("the result is not one to build on")
            values.append(self._value(result, _exact(ty, result)))
        node.output[:] = [value.name for value in values]
        self.nodes.append(node)
        return values

    def graph(self, outputs: Sequence[Value]) -> GraphProto:
        """A subgraph's outputs must be its own nodes', and may change shape from run to run."""
        made = {name for node in self.nodes for name in node.output}
        results = []
        for value in outputs:
            if self.outer and value.name not in made:
                (value,) = self.apply("Identity", [value])
            made.discard(value.name)
            results.append(value)
        inputs, declared = (
            [self._declared(v) for v in values] for values in (self.inputs, results)
        )
        name = "body" if self.outer else "main"
        return helper.make_graph(self.nodes, name, inputs, declared, self.initializers)

    def _declared(self, value: Value) -> ValueInfoProto:
        if self.outer and value.is_tensor:
            is_static = self.settings.is_static and value in self.inputs
            return helper.make_value_info(value.name, type_of(value.array, is_static))
        return helper.make_value_info(value.name, value.type)


def is_modest(data: Data) -> bool:
    for array in tensors_of(data):
        if array.size > MAX_ELEMENTS or array.ndim > 6:
            return False
        if array.dtype.kind in "fiu" and not (abs(array.astype(float)) < _MAX_MAGNITUDE).all():
            return False
    return True


def _node(
    op: str, inputs: Sequence[str], outputs: Sequence[str], attributes: Mapping[str, Attribute]
) -> NodeProto:
    node = helper.make_node(op, inputs, outputs)
    for name, value in attributes.items():
        is_empty = isinstance(value, (list, tuple)) and not value
        sort = onnx.AttributeProto.INTS if is_empty else None
        node.attribute.append(helper.make_attribute(name, value, attr_type=sort))
    return node


def _inferred(node: NodeProto, used: Sequence[Value], opset: int) -> list[TypeProto]:
    """The types of a node's outputs. onnx checks the node against its schema on the way."""
    small = [v for v in used if v.is_tensor and v.rank < 2 and v.array.size <= 12]
    data = {value.name: numpy_helper.from_array(value.array, value.name) for value in small}
    imports = [helper.make_opsetid("", opset)]
    schema = schema_of(node.op_type, opset)
    try:
        types = onnx.shape_inference.infer_node_outputs(
            schema, node, {value.name: value.type for value in used}, data, opset_imports=imports
        )
        return [types[name] for name in node.output]
    except Exception as error:
        raise Refused(str(error)) from error


def _exact(inferred: TypeProto, data: Data) -> TypeProto:
    is_tensor = isinstance(data, np.ndarray) and inferred.HasField("tensor_type")
    return type_of(tensors_of(data)[0]) if is_tensor else inferred

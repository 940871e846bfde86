"""The nodes that compute symbolic sizes, from the axes that have them."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple, TypeVar

from termir import ops
from termir.ir import (
    Expr,
    Shape,
    Size,
    SizeExpr,
    SizeOp,
    TensorType,
    UnsupportedError,
    const,
)
from termir.term import Term, brief, postorder

from .common import cast
from .emitter import Emitter
from .graph import Value

K = TypeVar("K")
V = TypeVar("V")

_ARITHMETIC: dict[str, Callable[..., Expr]] = {
    "add": ops.add,
    "sub": ops.subtract,
    "mul": ops.multiply,
    "floordiv": ops.floor_divide,
    "floormod": ops.floor_mod,
    "truncdiv": ops.divide,
    "truncmod": ops.mod,
    "min": ops.minimum,
    "max": ops.maximum,
    "broadcast": lambda a, b: ops.where(ops.equal(a, 1), b, a),
    "eq": ops.equal,
    "ne": ops.not_equal,
    "lt": ops.less,
    "le": ops.less_equal,
    "gt": ops.greater,
    "ge": ops.greater_equal,
    "and": ops.logical_and,
    "or": ops.logical_or,
    "not": ops.logical_not,
    **dict.fromkeys(
        ("select", "if_then_else"), lambda condition, a, b: ops.where(cast(condition, "bool"), a, b)
    ),
}
_ON_NATURALS = {"floordiv": "truncdiv"}
"""It gives the same in one node."""


class Table(dict[K, V]):
    """`find` also looks in the tables of the scopes around."""

    def __init__(self, outer: Table[K, V] | None) -> None:
        self.outer = outer

    def find(self, key: K) -> V | None:
        table: Table[K, V] | None = self
        while table is not None and key not in table:
            table = table.outer
        return None if table is None else table[key]


class Axis(NamedTuple):
    """Where a size is found: in the shape of a tensor, or in a vector of sizes."""

    holder: Value
    axis: int
    is_tensor: bool = True


class Sizes:
    """Those that are at hand in one scope, and the values that have been computed for them."""

    def __init__(self, g: Emitter, outer: Sizes | None = None) -> None:
        self.g = g
        self.axes: Table[Size, Axis] = Table(outer.axes if outer else None)
        self.tensors: Table[Shape, Value] = Table(outer.tensors if outer else None)
        """The latest tensor of each shape."""
        self.computed: Table[Size | Shape | Value, Value] = Table(outer.computed if outer else None)
        """The scalar for a size, the vector for a shape, and the `Shape` of a tensor."""

    def offer(self, tensor: Value, shape: Shape) -> None:
        """Reading an axis takes fewer nodes than doing arithmetic. A variable keeps its place."""
        self.tensors[shape] = tensor
        for axis, size in enumerate(shape):
            if type(size) is SizeOp:
                self.axes[size] = Axis(tensor, axis)

    def scalar(self, size: Size) -> Value:
        return self._number(size, 0)

    def vector(self, shape: Shape) -> Value:
        if all(isinstance(size, int) for size in shape):
            return self.g.constant(const(list(shape), "int64"))
        if (found := self.computed.find(shape)) is None:
            found = self.computed[shape] = self._vector(shape)
        return found

    def _vector(self, shape: Shape) -> Value:
        if None not in shape and (tensor := self.tensors.find(shape)) is not None:
            return self._shape(tensor)
        if len(shape) == 1:
            return self._number(shape[0], 1)
        if (selected := self._selected(shape)) is not None:
            return selected
        parts: list[Value] = []
        for is_number, group in groupby(shape, lambda size: isinstance(size, int)):
            run = tuple(group)
            is_apart = all(self.computed.find((size,)) for size in run)
            if is_number or (len(run) < len(shape) and not is_apart and self._holder(run)):
                parts.append(self.vector(run))
            else:
                parts += [self.vector((size,)) for size in run]
        return self.g.node("Concat", *parts, axis=0)

    def _holder(self, shape: Shape) -> list[Axis] | None:
        """The axes with these sizes, if one value has them all."""
        places = [place for size in shape if (place := self.axes.find(size)) is not None]
        is_one = len(places) == len(shape) and len({place[::2] for place in places}) == 1
        return places if is_one else None

    def _selected(self, shape: Shape, rank: int = 1) -> Value | None:
        if (places := self._holder(shape)) is None:
            return None
        (holder, start, is_tensor), axes = places[0], [place.axis for place in places]
        is_range = rank and is_tensor and axes == list(range(start, start + len(axes)))
        if is_range and self.g.opset >= 15:
            return self.g.node("Shape", holder, start=start or None, end=start + len(axes))
        vector = self._shape(holder) if is_tensor else holder
        return self.g.node("Gather", vector, const(axes if rank else start, "int64"))

    def _shape(self, tensor: Value) -> Value:
        if (found := self.computed.find(tensor)) is None:
            found = self.computed[tensor] = self.g.node("Shape", tensor)
        return found

    def _number(self, size: Size, rank: int) -> Value:
        """A size as a scalar, or as a vector of one."""
        if size is None:
            raise UnsupportedError("a size is not known")
        if isinstance(size, int):
            return self.g.constant(const([int(size)] if rank else int(size), "int64"))

        for part in postorder(size, enter=self._needs_arithmetic):
            if isinstance(part, SizeExpr):
                key = (part,) if rank else part
                if (found := self.computed.find(key)) is None:
                    found = self.computed[key] = self._step(part, rank)
                    found.ty = TensorType((1,) * rank, "int64")
        assert found is not None
        return found

    def _needs_arithmetic(self, size: Term) -> bool:
        if not isinstance(size, SizeOp) or size.op == "value":
            return False
        return not (self.axes.find(size) or self.computed.find(size) or self.computed.find((size,)))

    def _step(self, size: SizeExpr, rank: int) -> Value:
        """The parts of the size have been computed, if it is not at hand itself."""
        g = self.g
        if (other := self.computed.find(size if rank else (size,))) is not None:
            return g.node("Unsqueeze" if rank else "Squeeze", other, axes=[0])
        if (selected := self._selected((size,), rank)) is not None:
            return selected
        if isinstance(size, SizeOp) and size.op in _ARITHMETIC:
            name = _ON_NATURALS.get(size.op, size.op) if size.is_natural else size.op
            ty = TensorType((1,) * rank, "int64")
            parts = [g.variable(self._number(part, rank), ty) for part in size.args]
            return g.value(cast(_ARITHMETIC[name](*parts), "int64"))
        if isinstance(size, SizeOp) and size.op == "value":
            value = g.cast(g.value(size.args[0]), "int64")
            return g.node("Unsqueeze", value, axes=[0]) if rank else value
        raise UnsupportedError(f"ONNX cannot compute the size {brief(size)}")

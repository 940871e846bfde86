"""One node, drawn from its schema and from a recipe for what the schema does not say.

A recipe gives parameters by name. The schema of the model's opset decides whether each is an
attribute, an operand or absent, so one recipe serves every version of an operator.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np
from onnx import GraphProto, TensorProto, helper
from onnx.defs import OpSchema

from ...generate.arrays import Flavour
from .builder import Attribute, Builder, Shape, Value, schema_of
from .graphs import Refused, tensor_type


class Like(NamedTuple):
    """Any operand of this shape."""

    shape: Sequence[int]
    flavour: Flavour | None = None


class Hole(Enum):
    """An operand that is left to the recipe."""

    ANY = auto()
    CONSTANT = auto()


Operands: TypeAlias = list[Value | Like]
"""Those of a variadic parameter."""
Param: TypeAlias = Attribute | Value | Like | np.ndarray | Operands | None
Params: TypeAlias = Mapping[str, Param]
"""By the schema's names, in lower case. `outputs` is how many results there are."""


class Recipe(NamedTuple):
    draw: Callable[[Draft, Value], Params]
    """It is given the first operand."""
    ranks: Sequence[int]
    family: Sequence[str]
    draws_first: bool
    """Whether the recipe draws the first operand itself, and takes the given one as a hint."""


RECIPES: dict[str, Recipe] = {}
ANY_RANK = (2, 1, 3, 4, 2, 3, 4, 0, 1, 5)
_Draw: TypeAlias = Callable[["Draft", Value], Params]

DTYPES = ("float32", "int64", "int32", "float64", "bool", "uint8", "int8", "float16", "object")
_SPELLINGS = {"float32": "float", "float64": "double", "object": "string"}
_UNDRAWN = frozenset({
    *("seed", "stash_type", "group", "layout", "training_mode", "spatial", "dtype", "saturate"),
    *("output_dtype", "block_size", "precision", "output_datatype", "sorted", "broadcast"),
})  # fmt: skip
_EITHER = ("Add", "Equal", "And", "Sum", "Concat", "MatMul", "Where")
"""The families whose first operand may be drawn to fit the second."""
_WITHIN_ONE = ("Asin", "Acos", "Atanh", "Bernoulli")
_SORT, _OPTION = OpSchema.AttrType, OpSchema.FormalParameterOption
_WORDS = {
    "approximate": ("none", "tanh"),
    "direction": ("LEFT", "RIGHT"),
    "padding_mode": ("zeros", "border", "reflection"),
    "nearest_mode": ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    "case_change_action": ("LOWER", "UPPER", "NONE"),
}


def recipe(
    ops: str, ranks: Sequence[int] = ANY_RANK, draws_first: bool = False
) -> Callable[[_Draw], _Draw]:
    def register(draw: _Draw) -> _Draw:
        RECIPES.update(dict.fromkeys(ops.split(), Recipe(draw, ranks, ops.split(), draws_first)))
        return draw

    return register


def _spelling(value: Value) -> str:
    """Its type as schemas write it."""
    element = TensorProto.DataType.Name(tensor_type(value.type).elem_type).lower()
    wrapper = {"sequence_type": "seq({})", "optional_type": "optional({})"}
    return wrapper.get(value.type.WhichOneof("value") or "", "{}").format(f"tensor({element})")


def _dtypes(formal: OpSchema.FormalParameter) -> list[str]:
    allowed = formal.types
    return [d for d in (*DTYPES, "uint32") if f"tensor({_SPELLINGS.get(d, d)})" in allowed]


@dataclass
class Draft:
    graph: Builder
    op: str
    given: Sequence[Param | Hole] = ()
    """The first operands, if a pattern has a say in them."""
    named: Params = field(default_factory=dict)
    ranks: Collection[int] = ()
    """Those that the nodes after this one would like."""
    grow: Callable[[Builder], object] = lambda graph: None
    """Adds some nodes to a subgraph."""

    def __post_init__(self) -> None:
        self.dice, self.opset = self.graph.dice, self.graph.settings.opset
        self.schema = schema_of(self.op, self.opset)
        self.operands: list[Value | None] = []
        self.params: dict[str, Param] = {}
        self._bound: dict[str, str] = {}

    # For recipes

    def fixed(self, position: int) -> Value | None:
        value = self.given[position] if position < len(self.given) else None
        return value if isinstance(value, Value) else None

    def maybe(self, param: Param, probability: float = 0.5, always: bool = False) -> Param:
        return param if self.dice.chance(probability) or always else None

    def spelt(self, axis: int, rank: int) -> int:
        """The axis, at times counted from the end."""
        return axis - rank if self.opset >= 11 and self.dice.chance(0.3) else axis

    def axis(self, rank: int) -> int:
        axis = self.named.get("axis")
        return axis if isinstance(axis, int) else self.spelt(self.dice.below(rank), rank)

    def axes(self, rank: int, among: Sequence[int] | None = None, count: int = 0) -> list[int]:
        axes = self.dice.shuffled(range(rank) if among is None else among)
        axes = axes[: count or self.dice.pick((1, 1, 2, rank))]
        return [self.spelt(a, rank) for a in (axes if self.dice.chance(0.3) else sorted(axes))]

    def broadcastable(self, shape: Sequence[int], may_grow: bool = True) -> Shape:
        """A shape that broadcasts with this one; unless it may grow, to this one."""
        dice, shape = self.dice, tuple(shape)
        tail = shape[dice.below(len(shape) + 1) :]
        lone = dice.below(len(shape))
        options = [shape, shape, (), (), tail, shape[-1:], (1,) * len(tail)]
        options += [tuple(n if dice.chance(0.5) else 1 for n in tail)]
        options += [tuple(n if a == lone else 1 for a, n in enumerate(shape))]
        if may_grow:
            options += [(1,) * (len(shape) + 1), (self.graph.size(), *shape)]
            options += [tuple(self.graph.size() if n == 1 else n for n in shape)]
        return dice.pick(options)

    def integers(self, shape: Sequence[int], low: int, high: int) -> np.ndarray:
        """From `low` up to, but not including, `high`."""
        numbers = [low + self.dice.below(high - low) for _ in range(int(np.prod(shape)))]
        return np.array(numbers, "int64").reshape(shape)

    def element_type(self) -> int:
        return helper.np_dtype_to_tensor_dtype(np.dtype(self.dice.pick(("float32", *DTYPES[:-1]))))

    # From parameters to a node

    def build(self) -> list[Value]:
        draw, ranks, _, draws_first = RECIPES[self.op]
        first = self._first(ranks, draws_first)
        self.params = {**self._free_attributes(first), **draw(self, first), **self.named}
        for position, (formal, param) in enumerate(self._slots(first, draws_first)):
            given = self.given[position] if position < len(self.given) else Hole.ANY
            if given is Hole.CONSTANT and param is None and position:
                raise Refused("the recipe has left out an operand that is asked for")
            param = param if isinstance(given, Hole) else given
            self.operands.append(self._operand(formal, param, given is Hole.CONSTANT))
        while self.operands and self.operands[-1] is None and not self.dice.chance(0.03):
            self.operands.pop()
        least, most = self.schema.min_output, min(self.schema.max_output, 4)
        drawn = self.dice.pick((least, self.dice.between(least, most)))
        outputs = self.params.get("outputs") or drawn
        assert isinstance(outputs, int)
        return self.graph.apply(self.op, self.operands, self._attributes(), outputs)

    def _slots(
        self, first: Value, draws_first: bool
    ) -> list[tuple[OpSchema.FormalParameter, Param]]:
        """A parameter for each operand. The values among them bind the schema's type variables."""
        slots: list[tuple[OpSchema.FormalParameter, Param]] = []
        for formal in self.schema.inputs:
            is_required = formal.option != _OPTION.Optional
            default = Like(self.broadcastable(first.shape)) if is_required else None
            is_first = not slots and not draws_first and first is not self.fixed(1)
            param = self.params.get(formal.name.lower(), first if is_first else default)
            if formal.option != _OPTION.Variadic:
                slots.append((formal, param))
                continue
            items: list[Param] = list(param) if isinstance(param, list) else [param]
            more = len(self.given) - len(slots) - len(items)
            slots += [(formal, item) for item in (*items, *items[-1:] * more)]
            if len(self.given) > 1:
                del slots[len(self.given) :]
        for position, (formal, param) in enumerate(slots):
            if isinstance(value := self.fixed(position) or param, Value):
                self._bound.setdefault(formal.type_str, value.dtype)
        return slots

    def _first(self, ranks: Sequence[int], draws_first: bool) -> Value:
        """The first operand that is given, or one from the graph, or a new input."""
        graph, dice = self.graph, self.dice
        formal = None if draws_first or not self.schema.inputs else self.schema.inputs[0]
        second = self.fixed(1) if RECIPES[self.op].family[0] in _EITHER else None
        if value := self.fixed(0) or second:
            if value.rank not in ranks and formal:
                raise Refused("the operand has a rank that the recipe does not take")
            return value
        ranks = [rank for rank in ranks if rank in self.ranks] or ranks
        allowed = formal.types if formal else ()
        dtypes = _dtypes(formal) if formal else DTYPES
        values = [v for v in graph.visible() if v.rank in ranks and v.is_tensor == bool(dtypes)]
        values = [v for v in values if not formal or _spelling(v) in allowed]
        is_constant = any(given is Hole.CONSTANT for given in self.given[:1])
        if values and not is_constant and dice.chance(0.6 if self.given else 0.85):
            return dice.recent(values)
        if not dtypes:
            return Draft(graph, "SequenceConstruct", ranks=ranks).build()[0]
        dtype = graph.settings.dtype if graph.settings.dtype in dtypes else dice.pick(dtypes[:2])
        array = graph.array(graph.shape(dice.pick(ranks)), dtype)
        if self.op in _WITHIN_ONE:
            array = np.asarray(array / 8).astype(dtype)
        return graph.constant(array) if is_constant or dice.chance(0.12) else graph.input(array)

    def _operand(
        self, formal: OpSchema.FormalParameter, param: Param, is_constant: bool
    ) -> Value | None:
        if param is None or isinstance(param, Value):
            return param
        graph, dice = self.graph, self.dice
        assert not isinstance(param, (TensorProto, GraphProto))
        own = graph.settings.dtype if isinstance(param, Like) else np.asarray(param).dtype.name
        own = "float32" if own == "float64" and not isinstance(param, Like) else own
        dtypes = _dtypes(formal) or [own]
        redraws = own not in dtypes or (own == "int64" and "int32" in dtypes and dice.chance(0.15))
        dtype = dice.pick(dtypes[:2]) if redraws else own
        dtype = self._bound.setdefault(formal.type_str, dtype) if formal.is_homogeneous else dtype
        if not isinstance(param, Like):
            array = np.asarray(param).astype(str if dtype == "object" else dtype).astype(dtype)
            if is_constant or not dice.chance(0.2):
                return graph.constant(array)
            return self._computed(array)
        shape = tuple(param.shape)
        values = [
            v for v in graph.visible() if (v.shape, v.dtype, v.is_tensor) == (shape, dtype, True)
        ]
        if values and not is_constant and not param.flavour and dice.chance(0.3):
            return dice.recent(values)
        array = graph.array(shape, dtype, param.flavour)
        if not is_constant and dice.chance(0.3):
            return graph.input(array)
        if dtype != "object" and not param.flavour and dice.chance(0.15):
            array = np.full_like(array, dice.pick((0, 1)))
        return graph.constant(array)

    def _computed(self, array: np.ndarray) -> Value:
        """Sizes as exporters write them, taken from the shapes of tensors; or else an input."""
        graph, dice = self.graph, self.dice
        sources = [v for v in (*graph.visible(), *self.operands) if v and v.is_tensor and v.rank]
        if array.dtype != "int64" or array.ndim > 1 or not array.size or dice.chance(0.1):
            return graph.root.parameter(array) if dice.chance(0.4) else graph.constant(array)
        if whole := [v for v in sources if list(v.shape) == array.tolist() and dice.chance(0.7)]:
            return graph.apply("Shape", [dice.recent(whole)])[0]
        parts = []
        for size in array.reshape(-1):
            places = [(v, a) for v in sources for a, n in enumerate(v.shape) if n == size]
            if places and dice.chance(0.7):
                source, axis = dice.recent(places)
                index = graph.constant(np.full((1,) * array.ndim, self.spelt(axis, source.rank)))
                shape = graph.apply("Shape", [source])
                parts += graph.apply("Gather", [*shape, index], dice.pick(({}, {"axis": 0})))
            else:
                parts.append(graph.constant(np.full((1,) * array.ndim, size)))
        return graph.apply("Concat", parts, {"axis": 0})[0] if len(parts) > 1 else parts[0]

    def _free_attributes(self, first: Value) -> Params:
        """Flags, coefficients and the like, which fit whatever the operands are."""
        dice, params = self.dice, dict[str, Param]()
        for name, attribute in sorted(self.schema.attributes.items()):
            share = 0.75 if name == "axis" else 0.45
            if name in _UNDRAWN or not (attribute.required or dice.chance(share)):
                continue
            if name == "axis":
                params[name] = self.axis(first.rank)
            elif name == "epsilon":
                params[name] = dice.pick((1e-5, 1e-2, 0.5))
            elif name in _WORDS:
                params[name] = dice.pick(_WORDS[name])
            elif attribute.type == _SORT.FLOAT:
                params[name] = dice.pick((0.5, 2.0, 1.0, 0.25, 0.0, -0.5))
            elif attribute.type == _SORT.INT and attribute.default_value.HasField("i"):
                params[name.lower()] = dice.below(2)
        return params

    def _attributes(self) -> dict[str, Attribute]:
        attributes: dict[str, Attribute] = {}
        for name, attribute in sorted(self.schema.attributes.items()):
            param = self.params.get(name.lower())
            if isinstance(param, (TensorProto, GraphProto, str)):
                attributes[name] = param
            elif param is not None and (array := self._array(param)).size + attribute.required:
                if attribute.type in (_SORT.FLOAT, _SORT.FLOATS):
                    array = array.astype(float)
                is_list = attribute.type in (_SORT.INTS, _SORT.FLOATS, _SORT.STRINGS)
                attributes[name] = (array.reshape(-1) if is_list else array).tolist()
        return attributes

    def _array(self, param: Param) -> np.ndarray:
        """What a later opset would take as an operand."""
        if isinstance(param, Like):
            param = self.graph.array(param.shape, "float32")
        array = param.array if isinstance(param, Value) else np.asarray(param)
        if array.dtype == object or array.ndim > 1:
            raise Refused("an attribute cannot hold that")
        return array

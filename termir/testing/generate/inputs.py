"""Run-time values of any first-order type."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import prod

import numpy as np

from termir.eval import Data, Ref, Value
from termir.ir import (
    AnyType,
    Constructor,
    DataType,
    Module,
    PrimType,
    RefType,
    Shape,
    ShapeType,
    Size,
    SizeVar,
    TensorType,
    TupleType,
    Type,
    TypeVar,
    UnsupportedError,
    field_types,
    sizes,
)
from termir.term import Variable, brief, find_all, free_vars, substitute

from ..case import map_tensors, parameters, tensors_in
from .arrays import Flavour, draw_array
from .dice import Dice
from .literals import sizes_around

_SIZES = (2, 3, 1, 4, 5)
_MAX_DEPTH = 40
_MAX_ELEMENTS = 1 << 14
"""How large a long axis may make an input."""


@dataclass
class Values:
    """Draws values that agree on their symbolic sizes."""

    dice: Dice
    flavour: Flavour
    module: Module
    known: dict[Variable, int]
    """The symbolic sizes, which are chosen as they are met."""
    literals: Sequence[float] = ()
    independent: bool = False
    """Unless this is set, unknown sizes are equal, and so are symbols of one name."""
    long_axes: list[int] = field(default_factory=list)
    """Sizes to use up, each on some axis whose size is open."""
    sizes: Sequence[int] = _SIZES
    """What the other open sizes are drawn from."""
    _by_name: dict[str, int] = field(default_factory=dict)

    def of(self, ty: Type, depth: int = 0) -> Value:
        match ty:
            case TensorType(shape, dtype):
                return self._array(self._shape(shape), dtype or "float32")
            case ShapeType(values):
                return self._shape(values)
            case PrimType(dtype):
                number: float = draw_array(self.dice, (), dtype, "positive").item()
                return number
            case AnyType() | TypeVar():
                return self._array((2,), "float32")
            case TupleType(fields) if depth < _MAX_DEPTH:
                return self.of_each(fields, depth + 1)
            case RefType(content) if depth < _MAX_DEPTH:
                return Ref(self.of(content, depth + 1))
            case DataType(name) if depth < _MAX_DEPTH:
                data = self.module.type_def(name)
                options = [] if data is None else list(data.constructors)
                options.sort(key=nesting)
                if depth > self.dice.below(12):
                    del options[1:]
                options += options[-1:] * 2
                if options:
                    chosen = self.dice.pick(options)
                    return Data(chosen.name, self.of_each(field_types(chosen, ty), depth + 1))
        raise UnsupportedError(f"cannot make up a value of type {brief(ty)}")

    def of_each(self, types: Sequence[Type], depth: int = 0) -> tuple[Value, ...]:
        return tuple([self.of(ty, depth) for ty in types])

    def arguments(self, entry: str = "main") -> tuple[object, ...]:
        return self.of_each([param.ty for param in parameters(self.module, entry)])

    def _array(self, shape: tuple[int, ...], dtype: str) -> np.ndarray:
        return draw_array(self.dice, shape, dtype, self.flavour, self.literals)

    def _shape(self, shape: Shape | None) -> tuple[int, ...]:
        return tuple(map(self._size, (None,) * self.dice.below(3) if shape is None else shape))

    def _size(self, size: Size) -> int:
        if size is None or isinstance(size, int):
            return self._open_size("?") if size is None else size
        for symbol in free_vars(size):
            if symbol not in self.known:
                self.known[symbol] = self._open_size(symbol.name)
        found = sizes.simplify(substitute(size, self.known))
        return max(found, 0) if isinstance(found, int) else self._open_size("?")

    def _open_size(self, name: str) -> int:
        if name not in self._by_name:
            is_long = self.long_axes and self.dice.chance(0.6)
            self._by_name[name] = self.long_axes.pop() if is_long else self.dice.pick(self.sizes)
        elif self.independent and self.dice.chance(0.5):
            return self.dice.pick((1, 1, *_SIZES))
        return self._by_name[name]


def nesting(constructor: Constructor) -> int:
    """It is least for a constructor that is not recursive."""
    return len(find_all(TupleType(constructor.ty.params or ()), DataType))


def draw_inputs(
    dice: Dice,
    module: Module,
    flavour: Flavour,
    known: Mapping[SizeVar, int] | None = None,
    entry: str = "main",
) -> tuple[object, ...]:
    """Arguments for a function of the module. `known` fixes some of its symbolic sizes."""
    return Values(dice, flavour, module, dict((known or {}).items())).arguments(entry)


def redraw(
    dice: Dice,
    inputs: Sequence[object],
    flavours: Sequence[Flavour],
    literals: Sequence[float] = (),
) -> tuple[object, ...]:
    """Inputs of the same shapes and dtypes. Each tensor has one of the flavours."""

    def another(old: np.ndarray) -> np.ndarray:
        return draw_array(dice, old.shape, old.dtype.name, dice.pick(flavours), literals)

    return map_tensors(inputs, another)


def ever_safer_inputs(
    dice: Dice, module: Module, entry: str, flavour: Flavour, literals: Sequence[float], bold: bool
) -> Iterator[tuple[object, ...]]:
    """Inputs of a flavour, then others for a program that fails on those.

    If `bold`, open sizes may be unequal, or lie around the literals.
    """
    if bold and dice.chance(0.5):
        longest = min([_longest_axis(param.ty) for param in parameters(module, entry)], default=0)
        long_axes = [dice.pick([0, *sizes_around((16, 129, *literals), longest)])]
        independent = dice.chance(0.5)
        yield Values(dice, flavour, module, {}, literals, independent, long_axes).arguments(entry)
    for options in (_SIZES, (2,), (1,)):  # a program may need sizes to be equal, and not say so
        inputs = Values(dice, flavour, module, {}, literals, sizes=options).arguments(entry)
        yield inputs
        if any(array.dtype.kind in "iu" for array in tensors_in(inputs)):
            for limit in (1000, 127, 2):  # integers are often indices or masks
                yield map_tensors(inputs, partial(_below, limit))


def _longest_axis(ty: Type) -> float:
    """Axes of one name grow together."""
    shape = ty.shape or () if isinstance(ty, TensorType) else ()
    static = [size for size in shape if isinstance(size, int)]
    names = Counter(getattr(size, "name", None) for size in shape if not isinstance(size, int))
    if not names:
        return _MAX_ELEMENTS
    return float((_MAX_ELEMENTS / max(prod(static), 1)) ** (1 / max(names.values())))


def _below(limit: int, array: np.ndarray) -> np.ndarray:
    return np.asarray(array.astype(int) % limit, array.dtype) if array.dtype.kind in "iu" else array

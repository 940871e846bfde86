"""Run-time values of any first-order type."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from termir.eval import Data, Ref
from termir.ir import (
    AnyType,
    DataType,
    Module,
    PrimType,
    RefType,
    ShapeType,
    TensorType,
    TupleType,
    Type,
    TypeVar,
    UnsupportedError,
    field_types,
    sizes,
)
from termir.term import brief, find_all, free_vars, substitute

from .arrays import Flavour, draw_array
from .dice import Dice

_SIZES = (2, 3, 1, 4, 5)
_MAX_DEPTH = 40


@dataclass
class Values:
    """Draws values that agree on their symbolic sizes."""

    dice: Dice
    flavour: Flavour
    module: Module
    known: dict[Any, Any]
    """The symbolic sizes, which are chosen as they are met."""
    suspects: Sequence[float] = ()

    def of(self, ty: Type, depth: int = 0) -> Any:
        match ty:
            case TensorType(shape, dtype):
                return self._array(self._shape(shape), dtype or "float32")
            case ShapeType(values):
                return self._shape(values)
            case PrimType(dtype):
                return draw_array(self.dice, (), dtype, "positive").item()
            case AnyType() | TypeVar():
                return self._array((2,), "float32")
            case TupleType(fields) if depth < _MAX_DEPTH:
                return tuple([self.of(field, depth + 1) for field in fields])
            case RefType(content) if depth < _MAX_DEPTH:
                return Ref(self.of(content, depth + 1))
            case DataType(name) if depth < _MAX_DEPTH:
                options = list(getattr(self.module.type_def(name), "constructors", ()))
                if depth > self.dice.below(5):
                    options.sort(key=lambda c: len(find_all(TupleType(c.ty.params), DataType)))
                    del options[1:]
                if options:
                    chosen = self.dice.pick(options)
                    return Data(chosen.name, self.of(TupleType(field_types(chosen, ty)), depth))
        raise UnsupportedError(f"cannot make up a value of type {brief(ty)}")

    def _array(self, shape: tuple[int, ...], dtype: str) -> Any:
        return draw_array(self.dice, shape, dtype, self.flavour, self.suspects)

    def _shape(self, shape: tuple[Any, ...] | None) -> tuple[int, ...]:
        return tuple(map(self._size, (None,) * self.dice.below(3) if shape is None else shape))

    def _size(self, size: Any) -> int:
        if size is None:  # the unknown sizes of one call are often meant to be equal
            size = self.known.setdefault(None, self.dice.pick(_SIZES))
        if type(size) is int:
            return size
        mapping = {v: self.known.setdefault(v, self.dice.pick(_SIZES)) for v in free_vars(size)}
        found = sizes.simplify(substitute(size, mapping))
        return max(found, 0) if type(found) is int else self._size(None)


def draw_inputs(
    dice: Dice,
    module: Module,
    flavour: Flavour,
    known: Mapping[Any, Any] | None = None,
    entry: str = "main",
    suspects: Sequence[float] = (),
) -> tuple[Any, ...]:
    """Arguments for a function of the module. `known` fixes some of its symbolic sizes."""
    values = Values(dice, flavour, module, dict(known or {}), suspects)
    return tuple([values.of(param.ty) for param in getattr(module[entry], "params", ())])


def redraw(dice: Dice, value: Any, flavour: Flavour, suspects: Sequence[float] = ()) -> Any:
    """Inputs of the same shapes and dtypes, with other elements."""
    if isinstance(value, np.ndarray):
        return draw_array(dice, value.shape, value.dtype.name, flavour, suspects)
    if type(value) is tuple:
        return tuple([redraw(dice, part, flavour, suspects) for part in value])
    return value

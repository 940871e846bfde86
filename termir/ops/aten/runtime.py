"""Types and runs carried calls."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch._dynamo.source import ConstantSource
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.utils._pytree import tree_map_only

from termir.ir import (
    UNIT,
    AnyType,
    Attrs,
    Expr,
    PrimType,
    Size,
    TensorType,
    TupleType,
    Type,
    TypeCheckError,
    UnsupportedError,
    static_value,
)
from termir.term import TermirError, brief

from ..common import Machine, unknown
from .targets import LOOPS, apply
from .tensors import dtype_name, from_array, to_array, torch_dtype

EXAMPLE_SIZE = 48
"""What a symbolic size is traced at, if nothing is given: windows fit, and groups divide."""
_NUMBERS = {
    "bool": (bool, torch.SymBool),
    "int64": (int, torch.SymInt),
    "float64": (float, torch.SymFloat),
}


def number_type(value: object) -> PrimType:
    for dtype, kinds in _NUMBERS.items():
        if isinstance(value, kinds):
            return PrimType(dtype)
    raise UnsupportedError(f"there is no counterpart of a {type(value).__name__}")


def first_line(error: Exception) -> str:
    """PyTorch's errors go on for pages."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


class _Fakes:
    """Tensors without data. If an operator assumes anything of a symbol, its sizes are unknown."""

    def __init__(self) -> None:
        self.env = ShapeEnv()
        self.mode = FakeTensorMode(shape_env=self.env)
        self.symbols: dict[Size, torch.SymInt] = {}

    def size(self, size: Size) -> int | torch.SymInt:
        if isinstance(size, int):
            return size
        if size is None or size not in self.symbols:
            source = ConstantSource(f"size{len(self.env.var_to_range)}")
            symbol = self.env.create_symbol(EXAMPLE_SIZE, source, DimDynamic.DYNAMIC)
            self.symbols[size] = self.env.create_symintnode(symbol, hint=EXAMPLE_SIZE)
        return self.symbols[size]

    def value(self, ty: Type, literal: object) -> object:
        match ty:
            case TensorType(shape, dtype) if shape is not None:
                return torch.empty(list(map(self.size, shape)), dtype=torch_dtype(dtype))
            case TupleType(fields):
                literals = literal if isinstance(literal, tuple) else [None] * len(fields)
                return list(map(self.value, fields, literals))
            case PrimType() if isinstance(literal, (int, float)):
                return literal
            case PrimType("int64"):
                return self.env.create_unbacked_symint()
            case AnyType():
                return None
        raise TypeCheckError(f"with an operand of type {brief(ty)}, ty_args must give the result's")

    def type(self, value: object) -> Type:
        if isinstance(value, torch.Tensor):
            known = {str(symbol): size for size, symbol in self.symbols.items()}
            shape = [n if isinstance(n, int) else known.get(str(n)) for n in value.shape]
            sizes = unknown(len(shape)) if self.env.guards else tuple(shape)
            return TensorType(sizes, dtype_name(value.dtype))
        if isinstance(value, (tuple, list)):
            return TupleType(tuple(map(self.type, value)))
        return UNIT if value is None else number_type(value)


def result_type(target: str, operands: Sequence[Expr], attrs: Attrs) -> Type:
    fakes = _Fakes()
    with fakes.mode:
        values = [fakes.value(x.ty, static_value(x)) for x in operands]
        try:
            return fakes.type(apply(target, values, attrs))
        except TermirError:
            raise
        except Exception as error:  # each operator has its own ways to refuse
            raise TypeCheckError(first_line(error)) from error


def _theirs(value: object) -> object:
    return tree_map_only(np.ndarray, from_array, value)


def _ours(value: object) -> object:
    if isinstance(value, (tuple, list)):
        return tuple(map(_ours, value))
    return to_array(value) if isinstance(value, torch.Tensor) else () if value is None else value


def evaluate(target: str, operands: Sequence[object], attrs: Attrs, machine: Machine) -> object:
    def body(function: object) -> object:
        return lambda *args: _theirs(machine.call(function, *map(_ours, args)))

    values = [body(x) if target in LOOPS and type(x) is not tuple else _theirs(x) for x in operands]
    try:
        with torch.inference_mode():
            return _ours(apply(target, values, attrs))
    except NotImplementedError as error:
        raise UnsupportedError(first_line(error)) from error

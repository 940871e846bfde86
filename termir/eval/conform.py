"""Values against types: the checks of casts and parameters, and the arguments of a run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from termir.ir import (
    DataType,
    Module,
    PrimType,
    PrimValue,
    RefType,
    ShapeExpr,
    ShapeType,
    SizeVar,
    TensorType,
    TupleType,
    Type,
    dtypes,
    field_types,
)
from termir.term import Task, brief, substitute

from .values import Data, EvalError, Ref

_CLASSES: dict[type, Any] = {DataType: Data, RefType: Ref, PrimType: (int, float)}


def concrete(term: Any, variables: Iterable[Any], values: Iterable[Any]) -> Any:
    """A type or size with these sizes, primitive variables and shape variables filled in."""
    known: dict[Any, Any] = {}
    for var, value in zip(variables, values):
        if type(var) is SizeVar:
            known[var] = value
        else:
            known[var] = ShapeExpr(value) if type(value) is tuple else PrimValue(value)
    return substitute(term, known)


def _pairs(ty: Type, value: Any) -> list[tuple[Any, Any]]:
    """The parts of a type and a value that correspond, below tuples of the same length."""
    leaves = []
    stack = [(ty, value)]
    while stack:
        ty, value = stack.pop()
        if type(ty) is TupleType and type(value) is tuple and len(value) == len(ty.fields):
            stack += zip(ty.fields[::-1], value[::-1])
        else:
            leaves.append((ty, value))
    return leaves


def _shapes(ty: Type, value: Any) -> tuple[Any, Any]:
    """The sizes that a type states and those that a value has; None where there are none."""
    if type(ty) is TensorType:
        return ty.shape, value.shape if isinstance(value, np.ndarray) else None
    if type(ty) is ShapeType:
        is_shape = type(value) is tuple and all(isinstance(size, int) for size in value)
        return ty.values, value if is_shape else None
    return None, None


def read_sizes(sizes: Sequence[SizeVar], ty: Type, value: Any) -> list[int | None]:
    """What each size is at its first place in the type. It is None if the value does not fit."""
    found: dict[Any, int] = {}
    for pair in _pairs(ty, value):
        stated, actual = _shapes(*pair)
        if stated is not None and actual is not None and len(stated) == len(actual):
            for size, number in zip(stated, actual):
                found.setdefault(size, number)
    return [found.get(size) for size in sizes]


def _fits(ty: Any, value: Any) -> bool:
    kind = type(ty)
    if kind is not TensorType and kind is not ShapeType:
        return kind is not TupleType and isinstance(value, _CLASSES.get(kind, object))
    stated, actual = _shapes(ty, value)
    if actual is None:
        return False
    if kind is TensorType and ty.dtype and value.dtype != dtypes.to_numpy(ty.dtype):
        return False
    if stated is None or stated == actual:
        return True
    known = [(size, number) for size, number in zip(stated, actual) if type(size) is int]
    return len(stated) == len(actual) and all(size == number for size, number in known)


def require(ty: Type, value: Any, what: str) -> None:
    """Raise unless the value has the type, as far as its outermost data type."""
    for part, found in _pairs(ty, value) if type(ty) is TupleType else ((ty, value),):
        if not _fits(part, found):
            is_tensor = isinstance(found, np.ndarray)
            shown = TensorType(found.shape, found.dtype.name) if is_tensor else found
            raise EvalError(f"{what}: expected {brief(part)}, found {brief(shown)}")


def argument(value: Any, ty: Type, what: str, module: Module) -> Task[Any]:
    """A caller's value as one of this type. Python's numbers and lists take the type's dtype."""
    fields: Sequence[Type]
    if type(ty) is TensorType:
        return _array(value, ty.dtype, what)
    if type(ty) is ShapeType and isinstance(value, (tuple, list, np.ndarray)):
        return tuple(np.asarray(value).tolist())
    if type(ty) is PrimType and isinstance(value, (np.ndarray, np.generic)) and value.size == 1:
        return value.item()
    if type(ty) is TupleType and isinstance(value, (tuple, list)):
        fields, items = ty.fields, value
    elif type(ty) is DataType and type(value) is Data:
        constructor = module.constructors.get(value.constructor)
        if constructor is None or getattr(constructor.ty.ret, "name", None) != ty.name:
            raise EvalError(f"{what}: {ty.name} has no constructor {value.constructor}")
        fields, items = field_types(constructor, ty), value.fields
    else:
        return np.asarray(value) if isinstance(value, np.generic) else value
    if len(fields) != len(items):
        raise EvalError(f"{what}: expected {len(fields)} fields in a {ty}, found {len(items)}")
    converted = []
    for item, field in zip(items, fields):
        converted.append((yield argument(item, field, what, module)))
        require(field, converted[-1], what)
    return Data(value.constructor, converted) if type(value) is Data else tuple(converted)


def _array(value: Any, dtype: str | None, what: str) -> Any:
    try:
        natural = np.asarray(value)
        if natural.dtype.kind in "OSU" or not dtypes.is_dtype(natural.dtype.name):
            raise ValueError("it is not made of numbers")
        if not natural.dtype.isnative:
            natural = natural.astype(natural.dtype.newbyteorder("="))
        if dtype is None or isinstance(value, (np.ndarray, np.generic)):
            return natural
        array = np.asarray(value, dtypes.to_numpy(dtype))
        if not dtypes.is_float(dtype) and not np.array_equal(array, natural):
            raise ValueError("its value would change")
    except (OverflowError, TypeError, ValueError) as error:
        raise EvalError(f"{what}: {brief(value)} is no tensor of {dtype}: {error}") from None
    return array

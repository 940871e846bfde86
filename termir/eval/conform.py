"""Values against types: the checks of casts and parameters, and the arguments of a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from multipledispatch import Dispatcher
from numpy.typing import ArrayLike

from termir.ir import (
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
    dtypes,
    field_types,
)
from termir.term import Task, TermirError, brief

from .values import Array, Data, EvalError, Ref, Value

Layout: TypeAlias = tuple[tuple[int, ...], np.dtype[np.generic]]

# Whether a value has a type


def _has_sizes(stated: Shape | None, actual: tuple[int, ...]) -> bool:
    if stated is None or stated == actual:
        return True
    known = [(size, number) for size, number in zip(stated, actual) if isinstance(size, int)]
    return len(stated) == len(actual) and all(size == number for size, number in known)


def _is_tensor(ty: TensorType, value: Array) -> bool:
    has_dtype = not ty.dtype or value.dtype == dtypes.to_numpy(ty.dtype)
    return has_dtype and _has_sizes(ty.shape, value.shape)


def _is_shape(ty: ShapeType, value: tuple[int, ...]) -> bool:
    return all(isinstance(size, int) for size in value) and _has_sizes(ty.values, value)


_conforms = Dispatcher("conforms")
_conforms.add((Type, object), lambda ty, value: True)
for _kind in (TensorType, ShapeType, TupleType, DataType, RefType, PrimType):
    _conforms.add((_kind, object), lambda ty, value: False)
for _pair in ((DataType, Data), (RefType, Ref), (PrimType, (int, float))):
    _conforms.add(_pair, lambda ty, value: True)
_conforms.add((TensorType, np.ndarray), _is_tensor)
_conforms.add((ShapeType, tuple), _is_shape)

_shapes = Dispatcher("shapes", doc="The sizes that a type states, and those that a value has.")
_shapes.add((Type, object), lambda ty, value: (None, ()))
_shapes.add((TensorType, np.ndarray), lambda ty, value: (ty.shape, value.shape))
_shapes.add(
    (ShapeType, tuple),
    lambda ty, value: (ty.values, value if _is_shape(ShapeType(), value) else ()),
)


def _leaves(ty: Type, value: Value) -> Iterator[tuple[Type, Value]]:
    """The parts of a type and a value that correspond, below tuples of the same length."""
    stack = [(ty, value)]
    while stack:
        ty, value = stack.pop()
        if type(ty) is TupleType and type(value) is tuple and len(value) == len(ty.fields):
            stack += zip(ty.fields[::-1], value[::-1])
        else:
            yield ty, value


def read_sizes(sizes: Sequence[SizeVar], ty: Type, value: Value) -> tuple[int | None, ...]:
    """What each size is at its first place in the type. It is None if the value does not fit."""
    found: dict[Size, int] = {}
    for pair in _leaves(ty, value):
        stated, actual = _shapes(*pair)
        if stated is not None and len(stated) == len(actual):
            for size, number in zip(stated, actual):
                found.setdefault(size, number)
    return tuple([found.get(size) for size in sizes])


def require(ty: Type, value: Value) -> None:
    """Raise unless the value has the type, as far as its outermost data type."""
    for part, found in _leaves(ty, value) if type(ty) is TupleType else ((ty, value),):
        if not _conforms(part, found):
            shown = (
                TensorType(found.shape, found.dtype.name)
                if isinstance(found, np.ndarray)
                else found
            )
            raise EvalError(f"expected {brief(part)}, found {brief(shown)}")


def exact_layout(ty: Type) -> Layout | None:
    """The shape and dtype that all values of a type have, if they are arrays of one kind."""
    if not isinstance(ty, TensorType) or ty.is_open or ty.static_shape is None or not ty.dtype:
        return None
    try:
        return ty.static_shape, dtypes.to_numpy(ty.dtype)
    except TermirError:
        return None


# What a caller's value stands for


def _array(ty: TensorType, value: ArrayLike) -> Array:
    dtype = ty.dtype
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
        raise EvalError(f"{brief(value)} is no tensor of {dtype}: {error}") from None
    return array


_converted = Dispatcher("converted")
_converted.add((Type, object), lambda ty, x: np.asarray(x) if isinstance(x, np.generic) else x)
_converted.add((TensorType, object), _array)
_converted.add((ShapeType, (tuple, list, np.ndarray)), lambda ty, x: tuple(np.asarray(x).tolist()))
_converted.add((PrimType, (np.ndarray, np.generic)), lambda ty, x: x.item() if x.size == 1 else x)


def argument(value: object, ty: Type, module: Module) -> Task[Value]:
    """A caller's value as one of this type. Python's numbers and lists take the type's dtype."""
    match ty, value:
        case TupleType(), tuple() | list():
            return (yield from _fields(value, ty.fields, ty, module))
        case DataType(), Data():
            constructor = module.constructors.get(value.constructor)
            if constructor is None or getattr(constructor.ty.ret, "name", None) != ty.name:
                raise EvalError(f"{ty.name} has no constructor {value.constructor}")
            types = field_types(constructor, ty)
            return Data(value.constructor, (yield from _fields(value.fields, types, ty, module)))
    converted: Value = _converted(ty, value)
    return converted


def _fields(
    items: Sequence[object], types: Sequence[Type], whole: Type, module: Module
) -> Task[tuple[Value, ...]]:
    if len(types) != len(items):
        raise EvalError(f"expected {len(types)} fields in a {whole}, found {len(items)}")
    values = []
    for item, ty in zip(items, types):
        values.append((yield argument(item, ty, module)))
        require(ty, values[-1])
    return tuple(values)

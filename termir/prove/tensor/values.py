"""From Python's values to symbolic ones, and back."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from termir.ir import (
    Expr,
    Size,
    SizeOp,
    SizeVar,
    TensorType,
    TypeCheckError,
    Var,
    const,
    dtypes,
)

from ..errors import Unmodelled
from ..symbolic import logic, vectors
from ..symbolic.logic import (
    Condition,
    Int,
    Integer,
    Vector,
    at_most,
    both,
    variable,
)
from ..symbolic.paths import path
from ..tracing import builtins, sequences, standins
from ..tracing.sequences import Items
from ..tracing.standins import Name, Number, Raised, StandIn, Truth, Unknown, number
from .arrays import Array, Positions
from .elements import Element, converted, counted, literal
from .graph import Data, Filled, Input, Symbolic


def as_data(value: object) -> object:
    """An attribute, or an operand that is no tensor."""
    if isinstance(value, Number):
        return None if path().decide(value.is_none) else value.value
    if isinstance(value, Positions):
        return value.values_
    if isinstance(value, Items):
        numbers, kinds = builtins.numbers_in(sequences.completed(value, tuple))
        path().insist(vectors.each(lambda kind: at_most(0, kind), kinds))
        return numbers
    if isinstance(value, (tuple, list, range)):
        return tuple(map(as_data, value))
    if isinstance(value, (np.ndarray, np.generic)):
        return as_data(value.tolist())
    if isinstance(value, Array) and value.is_python_:
        return value.tensor_[()] if value.tensor_.dtype == "float64" else value.integer_()
    if isinstance(value, float):
        return literal(value, "float64")
    if isinstance(value, (Name, Truth)):
        return value.name if isinstance(value, Name) else bool(value)
    if isinstance(value, (SizeVar, SizeOp)):
        return size_of(value)
    if isinstance(value, (StandIn, Expr)):
        raise Unmodelled((value if isinstance(value, Unknown) else Unknown()).reason_)
    return value


def as_python(name: str, value: object) -> object:
    """An attribute as Python sees it."""
    if isinstance(value, Integer):
        return number(value)
    if isinstance(value, Condition):
        return Truth(value)
    if isinstance(value, Vector):
        return sequences.of_integers(value)
    if isinstance(value, tuple):
        return tuple([as_python(name, part) for part in value])
    if isinstance(value, Element):
        return Array.of_float(value)
    return standins.name(value, name.endswith("layout")) if isinstance(value, str) else value


def size_of(size: Size) -> Int:
    """A size of the IR."""
    if isinstance(size, SizeVar):
        path().assume(at_most(0, found := variable(f"sizes:{size.order}")))
        return found
    if isinstance(size, SizeOp) and size.op in SIZE_OPERATIONS:
        return SIZE_OPERATIONS[size.op](*map(size_of, size.args))
    if not isinstance(size, int):
        raise Unmodelled(f"the size {size} is not modelled")
    return size


SIZE_OPERATIONS: dict[str, Callable[..., Int]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv")},
    **{"floormod": operator.mod, "min": logic.smaller, "max": logic.larger},
}


def data_of(value: object, is_shape: bool) -> Data:
    data = as_data(value)
    if isinstance(data, tuple) and all(isinstance(item, (int, Integer)) for item in data):
        return Data(data, is_shape)
    if isinstance(data, (int, Integer, Vector, Element)):
        return Data(data, is_shape)
    raise Unmodelled("an operand is neither a tensor nor made of numbers")


def is_scalar(value: object) -> bool:
    """Whether it is one of Python's numbers, which takes the dtype of its neighbour."""
    if isinstance(value, Array):
        return value.is_python_
    return isinstance(value, (int, float, Number)) and not isinstance(value, np.generic)


def scalar(value: object, dtype: str | None) -> Symbolic:
    """What `const` makes of one of Python's numbers."""
    if isinstance(value, (int, float)):
        dtype = dtype or const(value).ty.dtype or ""
        if not path().test(dtype, partial(_holds, value)):
            raise Raised
        return Filled(literal(value, dtype), ())
    if isinstance(value, Number):
        return Filled(counted(dtype or "int32", value.integer()), ())
    if not isinstance(value, Array):
        raise Unmodelled("a constant is made in a way that is not followed")
    element = value.tensor_[()]
    dtype = dtype or ("float32" if element.dtype == "float64" else "int32")
    if element.dtype != "float64" and path().test(dtype, dtypes.is_float):
        element = converted(element, "float64")  # as Python's integers go
    return Filled(converted(element, dtype), ())


def _holds(value: float, dtype: str) -> bool:
    try:
        const(value, dtype)
    except TypeCheckError:
        return False
    return True


def input_for(var: Var, number: int) -> Input:
    """A variable of the IR. Where its type says nothing of a size, that may be any."""
    ty, name = var.ty, f"{var.name}.{number}"
    if not isinstance(ty, TensorType) or ty.shape is None or ty.dtype is None:
        raise Unmodelled(f"a variable of type {ty} is not modelled")
    shape = [
        variable(f"sizes:{name}", a) if s is None else size_of(s) for a, s in enumerate(ty.shape)
    ]
    path().assume(both(*[at_most(0, size) for size in shape]))
    return Input(name, ty.dtype, tuple(shape), False)

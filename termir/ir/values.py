"""Variables and constants from Python values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import copysign
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from termir.term import brief

from . import dtypes
from .errors import TypeCheckError
from .expr import Constant, DataTypeImm, Expr, PrimValue, ShapeExpr, StringImm, Tuple, Var
from .sizes import Size, SizeExpr, SizeVar
from .types import PrimType, TensorType

DType: TypeAlias = str | np.dtype[np.generic] | type[np.generic] | None

_NUMBERS = (np.int32, np.int64, np.float32, np.float64)
_NAMED_SIZES: WeakValueDictionary[str, SizeVar] = WeakValueDictionary()


def var(name: str, shape: Sequence[Size | str] | None = (), dtype: DType = "float32") -> Var:
    """A new tensor variable. A string in the shape names a size, the same one in every call."""
    if type(shape) is tuple and type(dtype) is str and set(map(type, shape)) <= {int}:
        return Var(name, _tensor_type(shape, dtype))
    sizes = tuple(map(_size, shape)) if isinstance(shape, Sequence) else shape
    return Var(name, TensorType(sizes, _dtype_name(dtype)))


def _size(size: Size | str) -> Size:
    if isinstance(size, str):
        if not size.isidentifier():
            raise TypeCheckError(f"expected the name of a size, found {size!r}")
        return _NAMED_SIZES.setdefault(size, SizeVar(size))
    return size


def _dtype_name(dtype: DType) -> str | None:
    if dtype is None or isinstance(dtype, str):
        return dtype
    if isinstance(dtype, np.dtype) or (isinstance(dtype, type) and issubclass(dtype, np.generic)):
        return np.dtype(dtype).name
    raise TypeCheckError(f'expected a dtype such as "float32", found {dtype!r}')


def const(value: object, dtype: DType = None) -> Constant:
    """A constant that holds a copy of `value`.

    Arrays keep their dtype; Python's floats become float32 and its ints int32, as in TVM.
    """
    if type(value) is int:
        return _scalar(value, _dtype_name(dtype))
    if type(value) is float or isinstance(value, _NUMBERS):
        return _scalar(value, _dtype_name(dtype), copysign(1, value))  # 0.0 == -0.0 in a cache
    return _constant(value, dtype)


@np.errstate(all="ignore")
def _constant(value: object, dtype: DType) -> Constant:
    try:
        if dtype is None and not isinstance(value, (np.ndarray, np.generic)):
            natural = np.asarray(value).dtype.name
            dtype = {"float64": "float32", "int64": "int32"}.get(natural, natural)
        name = _dtype_name(dtype)
        array = np.asarray(value, None if name is None else dtypes.to_numpy(name))
    except (OverflowError, TypeError, ValueError) as error:
        raise TypeCheckError(f"cannot make a constant of {brief(value)}: {error}") from None
    ty = _tensor_type(array.shape, dtypes.from_numpy(array.dtype))
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return Constant(_bytes_of(array), ty)


@lru_cache(maxsize=4096, typed=True)
def _scalar(value: object, dtype: str | None, sign: float = 1) -> Constant:
    return _constant(value, dtype)


_tensor_type = lru_cache(maxsize=4096)(TensorType)


def _bytes_of(array: NDArray[np.generic]) -> bytes:
    """A view of the whole of a `bytes` object, such as a reshaped constant, needs no copy."""
    base: object = array
    while isinstance(base, np.ndarray):
        base = base.base
    if type(base) is bytes and len(base) == array.nbytes and array.flags.c_contiguous:
        return base
    return array.tobytes()


def as_expr(value: object) -> Expr:
    """A Python value as the literal that TVMScript would make of it."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, (tuple, list)):
        return Tuple(tuple(map(as_expr, value)))
    if isinstance(value, np.ndarray):
        return const(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return StringImm(value)
    if isinstance(value, (int, float, SizeExpr)):
        kinds: dict[type, str] = {bool: "bool", float: "float64"}
        return PrimValue(value, kinds.get(type(value), "int64"))
    raise TypeCheckError(f"expected an expression, found {brief(value)}")


def static_value(expr: Expr) -> Any:
    """The Python value that a literal spells, with None for each part that is not one."""
    if isinstance(expr, (PrimValue, StringImm, DataTypeImm)):
        return expr.value
    if isinstance(expr, ShapeExpr):
        return expr.values
    if isinstance(expr, Tuple):
        return tuple(map(static_value, expr.fields))
    if isinstance(expr, Var) and type(expr.ty) is PrimType and dtypes.is_integer(expr.ty.dtype):
        return expr.as_size()
    return None

"""Elementwise operators of one tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from termir.ir import Op, OpKind, PrimType, TensorType, Type, dtypes, operator
from termir.ir.domains import Ints, Reals

from .common import FLOATS, Array, cast, contiguous, require, require_float


def _unary(
    name: str, kernel: Callable[[Any], Any], *, floats: bool = False, dtype: str | None = None
) -> Op:
    def infer(x: TensorType) -> Type:
        if floats:
            require_float(x)
        return x.replace(dtype=dtype or x.dtype)

    def compute(x: Array) -> Array:
        number = x.view(np.int8) if x.dtype == bool and kernel is not np.invert else x
        return np.asarray(kernel(contiguous(number))).astype(dtype or x.dtype, copy=False)

    op = operator(name, kind=OpKind.ELEMENTWISE)(infer)
    op.meaning(compute)
    if floats:
        op.def_domains(x=FLOATS)
    return op


def _rounding(kernel: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """An integer is left alone: a float could not hold every one."""
    return lambda x: x if x.dtype.kind in "iu" else kernel(x)


def _erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.ravel().tolist()), float, x.size).reshape(x.shape)


abs = _unary("abs", np.abs)
negative = _unary("negative", np.negative)
sign = _unary("sign", np.sign)
square = _unary("square", np.square)
copy = _unary("copy", lambda x: x)
bitwise_not = _unary("bitwise_not", np.invert)
logical_not = _unary("logical_not", np.logical_not)

ceil = _unary("ceil", _rounding(np.ceil))
floor = _unary("floor", _rounding(np.floor))
round = _unary("round", _rounding(np.rint))
trunc = _unary("trunc", _rounding(np.trunc))

isfinite = _unary("isfinite", np.isfinite, dtype="bool")
isinf = _unary("isinf", np.isinf, dtype="bool")
isnan = _unary("isnan", np.isnan, dtype="bool")

acos = _unary("acos", np.arccos, floats=True)
acosh = _unary("acosh", np.arccosh, floats=True)
asin = _unary("asin", np.arcsin, floats=True)
asinh = _unary("asinh", np.arcsinh, floats=True)
atan = _unary("atan", np.arctan, floats=True)
atanh = _unary("atanh", np.arctanh, floats=True)
cos = _unary("cos", np.cos, floats=True)
cosh = _unary("cosh", np.cosh, floats=True)
erf = _unary("erf", _erf, floats=True)
exp = _unary("exp", np.exp, floats=True)
log = _unary("log", np.log, floats=True)
rsqrt = _unary("rsqrt", lambda x: 1 / np.sqrt(x), floats=True)
sigmoid = _unary("sigmoid", lambda x: 1 / (1 + np.exp(-x)), floats=True)
sin = _unary("sin", np.sin, floats=True)
sinh = _unary("sinh", np.sinh, floats=True)
sqrt = _unary("sqrt", np.sqrt, floats=True)
tan = _unary("tan", np.tan, floats=True)
tanh = _unary("tanh", np.tanh, floats=True)


@operator("clip", kind=OpKind.ELEMENTWISE)
def clip(x: TensorType, min: Type, max: Type) -> Type:
    """Each element limited to a range. Where the bounds cross, `min` wins, as in TVM."""
    require(type(min) is type(max) is PrimType, "the bounds must be numbers, not tensors")
    return x


clip.def_domains(min=Ints(edges=(-2,)) | Reals(), max=Ints(edges=(6,)) | Reals((6.0,)))


@clip.meaning
def _(x: Array, low: Any, high: Any) -> Any:
    if dtypes.is_integer(x.dtype.name):
        limits = np.iinfo(x.dtype)
        low, high = (min(max(bound, limits.min), limits.max) for bound in (low, high))
    low, high = (np.asarray(bound).astype(x.dtype) for bound in (low, high))
    capped = np.where(x > high, high, x)
    return np.where(capped < low, low, capped)


def _converted(x: TensorType, dtype: str) -> Type:
    require(dtype is not None, "the dtype must be given")
    return x.replace(dtype=dtype)


@operator("astype", kind=OpKind.ELEMENTWISE)
def astype(x: TensorType, *, dtype: str) -> Type:
    """Each element converted; a float becomes an integer by truncation."""
    return _converted(x, dtype)


@operator("wrap_param", kind=OpKind.ELEMENTWISE)
def wrap_param(data: TensorType, *, dtype: str = "float32") -> Type:
    """A model's parameter, converted to the dtype that the model was written for."""
    return _converted(data, dtype)


astype.meaning(cast)
wrap_param.meaning(cast)

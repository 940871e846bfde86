"""Elementwise operators of one tensor.

A derivative takes the result's gradient `g`, the result `y` and the operand `x`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from termir.ir import Expr, Op, OpKind, TensorType, Tuple, Type, dtypes, operator
from termir.ir.interpretations import Precision
from termir.ir.signature import Argument

from .arrays import cast, contiguous
from .broadcast import pointwise
from .common import FLOATS, Array, require, require_float
from .operands import dtype_of, need_alike

_Kernel: TypeAlias = Callable[[Array], ArrayLike]
_Derivative: TypeAlias = Callable[[Expr, Expr, Expr], Expr | None]


def _unary(
    name: str,
    kernel: _Kernel,
    derivative: _Derivative | None = None,
    *,
    floats: bool = False,
    dtype: str | None = None,
    precision: Precision | None = None,
) -> Op:
    @pointwise
    @operator(name, kind=OpKind.ELEMENTWISE, precision=precision)
    def op(x: TensorType) -> Type:
        if floats:
            require_float(x)
        return x.replace(dtype=dtype or x.dtype)

    @op.meaning
    def _(x: Array) -> Array:
        number = x.view(np.int8) if x.dtype == bool and kernel is not np.invert else x
        return np.asarray(kernel(contiguous(number))).astype(dtype or x.dtype, copy=False)

    if floats:
        op.def_domains(x=FLOATS)
    if derivative is not None:
        op.def_gradient(lambda g, y, x: (derivative(g, y, x),))
    return op


def _real(
    name: str, kernel: _Kernel, derivative: _Derivative, precision: Precision | None = None
) -> Op:
    def on_a_vector(x: Array) -> ArrayLike:
        """NumPy has other code for a lone element, which may round differently."""
        return np.reshape(kernel(x.flatten()), x.shape) if x.size == 1 else kernel(x)

    return _unary(name, on_a_vector, derivative, floats=True, precision=precision)


def _rounding(name: str, kernel: _Kernel) -> Op:
    """An integer is left alone: a float could not hold every one."""
    return _unary(name, lambda x: x if x.dtype.kind in "iu" else kernel(x), lambda g, y, x: None)


def _erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.ravel().tolist()), float, x.size).reshape(x.shape)


abs: Op = _unary("abs", np.abs, lambda g, y, x: g * sign(x), precision="follows")
negative = _unary("negative", np.negative, lambda g, y, x: -g, precision="follows")
sign: Op = _unary("sign", np.sign, lambda g, y, x: None)
square = _unary("square", np.square, lambda g, y, x: g * (x + x))
copy = _unary("copy", lambda x: x, lambda g, y, x: g, precision="follows")
bitwise_not = _unary("bitwise_not", np.invert)
logical_not = _unary("logical_not", np.logical_not)

ceil = _rounding("ceil", np.ceil)
floor = _rounding("floor", np.floor)
round = _rounding("round", np.rint)
trunc = _rounding("trunc", np.trunc)

isfinite = _unary("isfinite", np.isfinite, dtype="bool")
isinf = _unary("isinf", np.isinf, dtype="bool")
isnan = _unary("isnan", np.isnan, dtype="bool")

exp = _real("exp", np.exp, lambda g, y, x: g * y)
log = _real("log", np.log, lambda g, y, x: g / x)
sqrt = _real("sqrt", np.sqrt, lambda g, y, x: g / (y + y))
rsqrt = _real("rsqrt", lambda x: 1 / np.sqrt(x), lambda g, y, x: g * y / (x * -2))
sigmoid = _real(
    "sigmoid", lambda x: 1 / (1 + np.exp(-x)), lambda g, y, x: g * (y * (1 - y)), "follows"
)
erf = _real("erf", _erf, lambda g, y, x: g * exp(-(x * x)) * (2 / math.sqrt(math.pi)))
sin: Op = _real("sin", np.sin, lambda g, y, x: g * cos(x))
cos: Op = _real("cos", np.cos, lambda g, y, x: -(g * sin(x)))
tan = _real("tan", np.tan, lambda g, y, x: g * (1 + y * y))
sinh: Op = _real("sinh", np.sinh, lambda g, y, x: g * cosh(x))
cosh: Op = _real("cosh", np.cosh, lambda g, y, x: g * sinh(x))
tanh = _real("tanh", np.tanh, lambda g, y, x: g * (1 - y * y), "follows")
asin = _real("asin", np.arcsin, lambda g, y, x: g / sqrt(1 - x * x))
acos = _real("acos", np.arccos, lambda g, y, x: -g / sqrt(1 - x * x))
atan = _real("atan", np.arctan, lambda g, y, x: g / (1 + x * x))
asinh = _real("asinh", np.arcsinh, lambda g, y, x: g / sqrt(x * x + 1))
acosh = _real("acosh", np.arccosh, lambda g, y, x: g / sqrt(x * x - 1))
atanh = _real("atanh", np.arctanh, lambda g, y, x: g / (1 - x * x))


def _converted(x: TensorType, dtype: str) -> Type:
    require(dtype is not None, "the dtype must be given")
    return x.replace(dtype=dtype)


@pointwise
@operator("astype", kind=OpKind.ELEMENTWISE)
def astype(x: TensorType, *, dtype: str) -> Type:
    """Each element converted; a float becomes an integer by truncation."""
    return _converted(x, dtype)


@operator("wrap_param", kind=OpKind.ELEMENTWISE)
def wrap_param(data: TensorType, *, dtype: str = "float32") -> Type:
    """A model's parameter, converted to the dtype that the model was written for."""
    return _converted(data, dtype)


for _op in (astype, wrap_param):
    _op.meaning(cast)
    _op.def_gradient(lambda g, y, x, dtype: (as_dtype(g, x.ty.dtype),))


def as_dtype(x: Expr, dtype: str | None) -> Expr:
    return x if x.ty.dtype == dtype else astype(x, dtype=dtype)


def in_wide_floats(expansion: Callable[..., Expr]) -> Callable[..., Expr]:
    """Decorate an expansion, so that on narrower floats it computes in float32 and rounds once."""
    return partial(widely, expansion)


def widely(expansion: Callable[..., Expr], *operands: Expr, **attrs: Argument) -> Expr:
    need_alike(operands)
    dtype = dtype_of(operands[0])
    if not dtypes.is_float(dtype) or dtype in ("float32", "float64"):
        return expansion(*operands, **attrs)
    result = expansion(*[as_dtype(x, "float32") for x in operands], **attrs)
    if isinstance(result, Tuple):
        return Tuple(tuple([as_dtype(field, dtype) for field in result.fields]))
    return as_dtype(result, dtype)

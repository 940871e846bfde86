"""Elementwise operators of several tensors, which broadcast and share a dtype."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from termir.ir import Op, OpKind, TensorType, Type, operator
from termir.ir.domains import TensorOf, compatible, like, one_of

from .common import (
    Array,
    broadcast_type,
    cast,
    common_dtype,
    require,
    same_shape,
    shape_in,
    unknown,
)

_Kernel = Callable[[Any, Any], Any]
_NUMBERS = (bool, int, float)
"""What the values of a `PrimType` are."""


def _binary(
    name: str, kernel: _Kernel, *, commutative: bool = False, dtype: str | None = None
) -> Op:
    def infer(x1: TensorType, x2: TensorType) -> Type:
        shared = common_dtype(x1, x2)
        tensors = [x for x in (x1, x2) if type(x) is TensorType]
        return (
            broadcast_type(dtype or shared, *tensors)
            if tensors
            else x1.replace(dtype=dtype or shared)
        )

    def compute(x1: Any, x2: Any, *, ty: Any = None) -> Any:
        if type(x1) in _NUMBERS or type(x2) in _NUMBERS:
            arrays = [x for x in (x1, x2) if type(x) not in _NUMBERS]
            shared = arrays[0].dtype.name if arrays else None if dtype else ty.dtype
            result = compute(cast(x1, shared), cast(x2, shared))
            return result if arrays else result.item()
        given = x1.dtype
        if given != x2.dtype:
            raise TypeError(f"the dtypes {given} and {x2.dtype} differ")
        if given.kind == "b":
            x1, x2 = x1.view(np.int8), x2.view(np.int8)
        return np.asarray(kernel(x1, x2)).astype(dtype or given, copy=False)

    op = operator(name, kind=OpKind.BROADCAST, commutative=commutative, primitives=True)(infer)
    op.meaning(compute)
    return op


def _is_integral(x: Array) -> bool:
    return x.dtype.kind in "iu"


def _divide(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b if _is_integral(a) else a / b


def _floor_divide(a: Array, b: Array) -> Any:
    return a // b if _is_integral(a) else np.floor(a / b)


def _floor_mod(a: Array, b: Array) -> Any:
    return a % b if _is_integral(a) else a - np.floor(a / b) * b


def _power(a: Array, b: Array) -> Any:
    if not _is_integral(a):
        return np.power(a, b)
    # A negative power truncates to 0, unless the base is 1 or -1.
    return np.where(b < 0, np.where(np.abs(a) == 1, a ** (b % 2), 0), a ** np.maximum(b, 0))


def _spread(kernel: _Kernel) -> _Kernel:
    """NumPy takes shortcuts for a broadcast operand, which round differently."""

    def run(a: Array, b: Array) -> Any:
        a, b = np.broadcast_arrays(a, b)
        return kernel(a.flatten(), b.flatten()).reshape(a.shape)

    return run


def _extremum(kernel: _Kernel, first_wins: Callable[[Array], Any]) -> _Kernel:
    """IEEE 754's `maximum` or `minimum`, for which -0.0 is less than 0.0 in either order."""

    def run(a: Array, b: Array) -> Any:
        result = kernel(a, b)
        if _is_integral(a) or not (tied := a == b).any():
            return result
        return np.where(tied, np.where(first_wins(a), a, b), result)

    return run


add = _binary("add", np.add, commutative=True)
subtract = _binary("subtract", np.subtract)
multiply = _binary("multiply", np.multiply, commutative=True)
divide = _binary("divide", _divide)
mod = _binary("mod", np.fmod)
floor_divide = _binary("floor_divide", _floor_divide)
floor_mod = _binary("floor_mod", _floor_mod)
power = _binary("power", _spread(_power))
atan2 = _binary("atan2", _spread(np.arctan2))
log_add_exp = _binary("log_add_exp", np.logaddexp)
maximum = _binary("maximum", _extremum(np.maximum, lambda a: ~np.signbit(a)), commutative=True)
minimum = _binary("minimum", _extremum(np.minimum, np.signbit), commutative=True)

equal = _binary("equal", np.equal, commutative=True, dtype="bool")
not_equal = _binary("not_equal", np.not_equal, commutative=True, dtype="bool")
greater = _binary("greater", np.greater, dtype="bool")
greater_equal = _binary("greater_equal", np.greater_equal, dtype="bool")
less = _binary("less", np.less, dtype="bool")
less_equal = _binary("less_equal", np.less_equal, dtype="bool")

logical_and = _binary("logical_and", np.logical_and, commutative=True)
logical_or = _binary("logical_or", np.logical_or, commutative=True)
logical_xor = _binary("logical_xor", np.logical_xor, commutative=True)
bitwise_and = _binary("bitwise_and", np.bitwise_and, commutative=True)
bitwise_or = _binary("bitwise_or", np.bitwise_or, commutative=True)
bitwise_xor = _binary("bitwise_xor", np.bitwise_xor, commutative=True)
left_shift = _binary("left_shift", np.left_shift)
right_shift = _binary("right_shift", np.right_shift)


@operator("where", kind=OpKind.BROADCAST)
def where(condition: TensorType, x1: TensorType, x2: TensorType) -> Type:
    """`x1` where the condition holds, and `x2` elsewhere."""
    require(condition.dtype in (None, "bool"), "the condition must have dtype bool")
    return broadcast_type(common_dtype(x1, x2), condition, x1, x2)


where.meaning(lambda condition, x1, x2: np.where(condition, x1, x2))
where.def_domains(
    condition=TensorOf(dtype=one_of("bool")),
    x1=lambda condition: TensorOf(compatible(shape_in(condition))),
)


@operator("ewise_fma", kind=OpKind.ELEMENTWISE)
def ewise_fma(x1: TensorType, x2: TensorType, x3: TensorType) -> Type:
    """`x1 * x2 + x3`, rounded twice, of tensors of one shape."""
    operands = x1, x2, x3
    for a, b in combinations(operands, 2):
        same_shape(a.shape, b.shape, "the operands")
    ty = broadcast_type(common_dtype(*operands), *operands)
    ndim = next((x.ndim for x in operands if x.ndim is not None), None)
    return ty.replace(shape=unknown(ndim)) if ty.shape is None else ty


ewise_fma.meaning(lambda x1, x2, x3: x1 * x2 + x3)
ewise_fma.def_domains(x2=lambda x1: like(x1, *x1.shape), x3=lambda x1: like(x1, *x1.shape))

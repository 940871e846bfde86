"""Elementwise operators of several operands, which broadcast and share a dtype.

There is a derivative for each operand. It takes the result's gradient `g`, the result `y` and the
operands, and its value is summed to the shape of its own operand.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import combinations
from operator import __add__, __eq__, __ge__, __gt__, __le__, __lt__, __mul__, __ne__, __sub__
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from termir.ir import Expr, Op, OpKind, PrimType, TensorType, Type, const, dtypes, operator
from termir.ir import domains as dom
from termir.ir.interpretations import Gradient, Precision, Shares

from .arrays import cast, finite_limits
from .broadcast import pointwise, summed_to
from .common import Array, broadcast_type, common_dtype, require, same_shape, unknown
from .placement import pointwise_labels
from .unary import exp, log, round

_Kernel: TypeAlias = Callable[[Array, Array], ArrayLike]
_Derivative: TypeAlias = Callable[..., Expr] | None

_ON_SCALARS: dict[_Kernel, Callable[..., object]] = {
    np.add: __add__,
    np.subtract: __sub__,
    np.multiply: __mul__,
    np.equal: __eq__,
    np.not_equal: __ne__,
    np.greater: __gt__,
    np.greater_equal: __ge__,
    np.less: __lt__,
    np.less_equal: __le__,
}


def _broadcast(*derivatives: _Derivative) -> Gradient:
    def gradient(g: Expr, y: Expr, *operands: Expr) -> Shares:
        def toward(derivative: Callable[..., Expr], x: Expr) -> Expr:
            return summed_to(derivative(g, y, *operands), x)

        return [partial(toward, d, x) if d else None for d, x in zip(derivatives, operands)]

    return gradient


def _binary(
    name: str,
    kernel: _Kernel,
    *derivatives: _Derivative,
    commutative: bool = False,
    dtype: str | None = None,
    precision: Precision | None = None,
) -> Op:
    @pointwise
    @operator(
        name, kind=OpKind.BROADCAST, commutative=commutative, primitives=True, precision=precision
    )
    def op(x1: TensorType, x2: TensorType) -> Type:
        shared = common_dtype(x1, x2)
        tensors = [x for x in (x1, x2) if type(x) is TensorType]
        return (
            broadcast_type(dtype or shared, *tensors)
            if tensors
            else x1.replace(dtype=dtype or shared)
        )

    def on_arrays(x1: Array, x2: Array) -> Array:
        given = x1.dtype
        if given != x2.dtype:
            raise TypeError(f"the dtypes {given} and {x2.dtype} differ")
        if given.kind == "b":
            x1, x2 = x1.view(np.int8), x2.view(np.int8)
        return np.asarray(kernel(x1, x2)).astype(dtype or given, copy=False)

    @op.meaning
    def _(x1: Array | float, x2: Array | float, *, ty: Type | None = None) -> Array | float:
        """The values of a `PrimType` are Python's numbers."""
        if isinstance(x1, np.ndarray) and isinstance(x2, np.ndarray):
            return on_arrays(x1, x2)
        arrays = [x for x in (x1, x2) if isinstance(x, (np.ndarray, np.generic))]
        shared = arrays[0].dtype.name if arrays else None if dtype or ty is None else ty.dtype
        result = on_arrays(cast(x1, shared), cast(x2, shared))
        return result if arrays else result.item()

    op.on_scalars = _ON_SCALARS.get(kernel)
    op.gradient = _broadcast(*derivatives) if derivatives else None
    return op


def _is_integral(x: Array) -> bool:
    return x.dtype.kind in "iu"


def _divide(a: Array, b: Array) -> ArrayLike:
    return (a - np.fmod(a, b)) // b if _is_integral(a) else a / b


def _floor_divide(a: Array, b: Array) -> ArrayLike:
    return a // b if _is_integral(a) else np.floor(a / b)


def _floor_mod(a: Array, b: Array) -> ArrayLike:
    return a % b if _is_integral(a) else a - np.floor(a / b) * b


def _power(a: Array, b: Array) -> ArrayLike:
    if not _is_integral(a):
        return np.where(b == 1, a, np.power(a, b))  # NumPy's vector code may round even that
    # A negative power truncates to 0, unless the base is 1 or -1.
    return np.where(b < 0, np.where(np.abs(a) == 1, a ** (b % 2), 0), a ** np.maximum(b, 0))


def _spread(kernel: _Kernel) -> _Kernel:
    """NumPy takes shortcuts for a broadcast operand, which round differently."""

    def run(a: Array, b: Array) -> ArrayLike:
        a, b = np.broadcast_arrays(a, b)
        return np.reshape(kernel(a.flatten(), b.flatten()), a.shape)

    return run


def _extremum(name: str, kernel: _Kernel, *derivatives: _Derivative, zero: float) -> Op:
    """IEEE 754's `maximum` or `minimum`: -0.0 is less than 0.0, and `zero` is the one that wins."""

    def run(a: Array, b: Array) -> ArrayLike:
        result = kernel(a, b)
        if _is_integral(a) or not (tied := a == b).any():
            return result
        return np.where(tied, np.where(np.signbit(a) == np.signbit(zero), a, b), result)

    return _binary(name, run, *derivatives, commutative=True, precision="follows")


@pointwise
@operator("where", kind=OpKind.BROADCAST, precision="follows")
def where(condition: TensorType, x1: TensorType, x2: TensorType) -> Type:
    """`x1` where the condition holds, and `x2` elsewhere."""
    require(condition.dtype in (None, "bool"), "the condition must have dtype bool")
    return broadcast_type(common_dtype(x1, x2), condition, x1, x2)


where.meaning(lambda condition, x1, x2: np.where(condition, x1, x2))
where.def_domains(
    condition=dom.TensorOf(dtype=dom.one_of("bool")),
    x1=lambda condition: dom.TensorOf(dom.compatible(condition.shape)),
)
where.def_gradient(
    _broadcast(None, lambda g, y, c, a, b: masked(c, g), lambda g, y, c, a, b: where(c, 0, g))
)


def masked(condition: Expr, value: Expr) -> Expr:
    """Zero where the condition fails, even if the value there is infinite or NaN."""
    return where(condition, value, const(0, value.ty.dtype))


def _whole(g: Expr, *_: Expr) -> Expr:
    return g


def _modulus(g: Expr, y: Expr, a: Expr, b: Expr) -> Expr:
    return g * round((y - a) / b)


def _at_least(g: Expr, y: Expr, a: Expr, b: Expr) -> Expr:
    """At a tie one operand gets it all, as in TVM."""
    return masked(a >= b, g)


def _below(g: Expr, y: Expr, a: Expr, b: Expr) -> Expr:
    return masked(a < b, g)


add = _binary("add", np.add, _whole, _whole, commutative=True, precision="follows")
subtract = _binary("subtract", np.subtract, _whole, lambda g, y, a, b: -g, precision="follows")
multiply = _binary(
    "multiply",
    np.multiply,
    lambda g, y, a, b: g * b,
    lambda g, y, a, b: g * a,
    commutative=True,
    precision="follows",
)
divide = _binary(
    "divide",
    _divide,
    lambda g, y, a, b: g / b,
    lambda g, y, a, b: -(g / b * y),
    precision="follows",
)
mod = _binary("mod", np.fmod, _whole, _modulus)
floor_divide = _binary("floor_divide", _floor_divide, None, None)
floor_mod = _binary("floor_mod", _floor_mod, _whole, _modulus)
power = _binary(
    "power",
    _spread(_power),
    # `a ** 0` is flat, also at 0, where `0 * a ** -1` would be NaN.
    lambda g, y, a, b: g * b * a ** where(equal(b, 0), b, b - 1),
    lambda g, y, a, b: masked(not_equal(a, 0), g * y * log(a)),
)
atan2 = _binary(
    "atan2",
    _spread(np.arctan2),
    lambda g, y, a, b: g * b / (a * a + b * b),
    lambda g, y, a, b: -(g * a) / (a * a + b * b),
)
log_add_exp = _binary(
    "log_add_exp",
    np.logaddexp,
    lambda g, y, a, b: g * exp(a - y),
    lambda g, y, a, b: g * exp(b - y),
)
maximum = _extremum("maximum", np.maximum, _at_least, _below, zero=0.0)
minimum = _extremum("minimum", np.minimum, _below, _at_least, zero=-0.0)

equal: Op = _binary("equal", np.equal, commutative=True, dtype="bool")
not_equal: Op = _binary("not_equal", np.not_equal, commutative=True, dtype="bool")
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


@pointwise
@operator("clip", kind=OpKind.ELEMENTWISE)
def clip(x: TensorType, min: Type, max: Type) -> Type:
    """Each element limited to a range. Where the bounds cross, `min` wins, as in TVM."""
    require(type(min) is type(max) is PrimType, "the bounds must be numbers, not tensors")
    return x


@clip.meaning
def _(x: Array, low: float, high: float) -> Array:
    if dtypes.is_integer(x.dtype.name):
        least, greatest = finite_limits(x.dtype)
        low, high = (min(max(bound, least), greatest) for bound in (low, high))
    floor, ceiling = (np.asarray(bound).astype(x.dtype) for bound in (low, high))
    capped = np.where(x > ceiling, ceiling, x)
    return np.where(capped < floor, floor, capped)


clip.def_domains(min=dom.Ints() | dom.Reals(), max=dom.Ints(edges=(6,)) | dom.Reals((6.0,)))
clip.def_gradient(lambda g, y, x, low, high: (masked(equal(x, y), g), None, None))


@operator("ewise_fma", kind=OpKind.ELEMENTWISE, precision="follows")
def ewise_fma(x1: TensorType, x2: TensorType, x3: TensorType) -> Type:
    """`x1 * x2 + x3`, rounded twice, of tensors of one shape."""
    operands = x1, x2, x3
    for a, b in combinations(operands, 2):
        same_shape(a.shape, b.shape, "the operands")
    ty = broadcast_type(common_dtype(*operands), *operands)
    ndim = next((x.ndim for x in operands if x.ndim is not None), None)
    return ty.replace(shape=unknown(ndim)) if ty.shape is None else ty


ewise_fma.def_expansion(lambda x1, x2, x3: x1 * x2 + x3)
ewise_fma.def_domains(x2=lambda x1: dom.like(x1, *x1.shape), x3=lambda x1: dom.like(x1, *x1.shape))
ewise_fma.def_axes(pointwise_labels)

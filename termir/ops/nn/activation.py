"""Activation functions."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from termir.ir import Expr, Op, OpKind, TensorType, TupleType, Type, TypeCheckError, operator, sizes
from termir.ir import domains as dom
from termir.ir.interpretations import Precision

from ..arrays import widened
from ..binary import clip, log_add_exp, masked, minimum, where
from ..broadcast import pointwise, sum
from ..common import FLOATS, Array, check_axis, common_dtype, positive_axis, require_float
from ..manipulate import aligned
from ..placement import channelwise, rowwise
from ..statistical import max
from ..unary import erf, exp, in_wide_floats, log, sigmoid, tanh
from .checks import shape_of_rank

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@pointwise
@operator("nn.relu", kind=OpKind.ELEMENTWISE, precision="follows")
def relu(data: TensorType) -> Type:
    """The larger of each element and zero."""
    return data


# The sum turns -0.0 into 0.0, as `maximum` orders them.
relu.meaning(lambda x: np.asarray(np.maximum(x, x.dtype.type(0)) + x.dtype.type(0), x.dtype))
relu.def_gradient(lambda g, y, x: (masked(x > 0, g),))


def relu6(data: Expr) -> Expr:
    """Short for `clip(data, 0, 6)`, as in TVM."""
    return clip(data, 0, 6)


def _activation(
    name: str, doc: str, expansion: Callable[[Expr], Expr], precision: Precision | None = "follows"
) -> Op:
    @pointwise
    @operator(name, kind=OpKind.ELEMENTWISE, precision=precision)
    def op(data: TensorType) -> Type:
        require_float(data)
        return data

    op.__doc__ = doc
    op.def_expansion(in_wide_floats(expansion))
    op.def_domains(data=FLOATS)
    return op


gelu = _activation(
    "nn.gelu",
    "`x` times the probability that a standard normal variable is below `x`.",
    lambda x: x * (0.5 + 0.5 * erf(x * math.sqrt(0.5))),
)
gelu_tanh = _activation(
    "nn.gelu_tanh",
    "The approximation of `gelu` by a hyperbolic tangent.",
    lambda x: 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x))),
)
silu = _activation("nn.silu", "`x * sigmoid(x)`.", lambda x: x * sigmoid(x))
selu = _activation(
    "nn.selu",
    "The scaled exponential linear unit.",
    # Without the `minimum`, the branch that is not taken could overflow and spoil the gradient.
    lambda x: SELU_SCALE * where(x > 0, x, SELU_ALPHA * (exp(minimum(0, x)) - 1)),
    precision=None,
)
selu.meaning(widened(lambda x: SELU_SCALE * np.where(x > 0, x, SELU_ALPHA * np.expm1(x))))


@pointwise
@operator("nn.leakyrelu", kind=OpKind.ELEMENTWISE, precision="follows")
def leakyrelu(data: TensorType, *, alpha: float = 0.01) -> Type:
    """Negative elements are multiplied by `alpha`."""
    require_float(data)
    return data


leakyrelu.def_expansion(lambda x, *, alpha: where(x > 0, x, x * alpha))
leakyrelu.def_domains(data=FLOATS)


@pointwise
@operator("nn.softplus", kind=OpKind.ELEMENTWISE)
def softplus(data: TensorType, *, beta: float = 1.0, threshold: float = 20.0) -> Type:
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` exceeds the threshold."""
    require_float(data)
    return data


@softplus.meaning
@widened
def _(x: Array, *, beta: float, threshold: float) -> Array:
    return np.where(beta * x > threshold, x, np.log1p(np.exp(beta * x)) / beta)


@softplus.def_expansion
@in_wide_floats
def _(x: Expr, *, beta: float, threshold: float) -> Expr:
    return where(beta * x > threshold, x, log_add_exp(beta * x, 0) / beta)


softplus.def_domains(data=FLOATS)
softplus.def_gradient(
    lambda g, y, x, beta, threshold: (where(x * beta > threshold, g, g * sigmoid(x * beta)),)
)


@channelwise
@operator("nn.prelu", kind=OpKind.INJECTIVE)
def prelu(data: TensorType, alpha: TensorType, *, axis: int = 1) -> Type:
    """Negative elements are multiplied by their channel's `alpha`, or by the only one."""
    require_float(data)
    common_dtype(data, alpha)
    (slopes,) = shape_of_rank(alpha, 1, "alpha")
    if data.shape is not None:
        channels = data.shape[positive_axis(axis, len(data.shape))]
        if sizes.differ(slopes, channels) and sizes.differ(slopes, 1):
            raise TypeCheckError(f"alpha has {slopes} values for {channels} channels")
    return data


prelu.def_expansion(lambda x, alpha, *, axis: where(x > 0, x, x * aligned(alpha, (axis,), x)))
prelu.def_domains(
    data=dom.ranked(1, dtype=dom.FLOAT),
    alpha=lambda data, axis: dom.like(data, dom.one_of(data.shape[axis], 1)),
)


def _over_axis(name: str, doc: str, expansion: Callable[[Expr, int], Expr]) -> Op:
    """`expansion` is given data shifted so that no exponential overflows."""

    @rowwise
    @operator(name, kind=OpKind.CONTRACTION)
    def op(data: TensorType, *, axis: int = -1) -> Type:
        require_float(data)
        check_axis(data, axis)
        return data

    op.__doc__ = doc
    op.def_expansion(in_wide_floats(lambda x, axis: expansion(x - max(x, axis, True), axis)))
    op.def_domains(data=dom.ranked(1, dtype=dom.FLOAT))
    return op


softmax = _over_axis(
    "nn.softmax",
    "Exponentials, scaled to sum to one along an axis.",
    lambda x, axis: exp(x) / sum(exp(x), axis, True),
)
log_softmax = _over_axis(
    "nn.log_softmax",
    "The logarithm of `softmax`.",
    lambda x, axis: x - log(sum(exp(x), axis, True)),
)
# These need only the result, where the expansions' would go back through the maximum.
softmax.def_gradient(lambda g, y, x, axis: ((g - sum(g * y, axis, True)) * y,))
log_softmax.def_gradient(lambda g, y, x, axis: (g - sum(g, axis, True) * exp(y),))


@log_softmax.meaning
@widened
def _(data: Array, *, axis: int) -> Array:
    """The largest term is 1, and is left to `log1p` so that it does not swallow the others."""
    x: Array = data - data.max(axis, keepdims=True, initial=-np.inf)
    others = np.where(x == 0, 0, np.exp(x)).sum(axis, keepdims=True)
    ties = (x == 0).sum(axis, keepdims=True, dtype=x.dtype)
    return np.asarray(x - np.log1p(others + (ties - 1)))


@operator("nn.dropout")
def dropout(data: TensorType, *, rate: float = 0.5) -> Type:
    """Dropout at inference: the data unchanged, and a mask of ones."""
    return TupleType((data, data))


dropout.meaning(lambda x, *, rate: (x, np.ones_like(x)))
dropout.def_gradient(lambda g, y, x, rate: (g[0] * y[1],))

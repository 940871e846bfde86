"""Activation functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from termir.ir import Op, OpKind, TensorType, TupleType, Type, TypeCheckError, operator, sizes
from termir.ir.domains import FLOAT, like, one_of, ranked

from ..common import (
    FLOATS,
    Array,
    along_axis,
    check_axis,
    common_dtype,
    positive_axis,
    require_float,
    widened,
)
from ..unary import clip, erf
from .checks import shape_of_rank
from .kernels import along

_erf: Any = erf.compute
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@operator("nn.relu", kind=OpKind.ELEMENTWISE)
def relu(data: TensorType) -> Type:
    """The larger of each element and zero."""
    return data


@relu.meaning
def _(x: Array) -> Any:
    zero = x.dtype.type(0)
    return np.maximum(x, zero) + zero  # the sum turns -0.0 into 0.0, as `maximum` orders them


def relu6(data: Any) -> Any:
    """Short for `clip(data, 0, 6)`, as in TVM."""
    return clip(data, 0, 6)


def _activation(name: str, doc: str, function: Callable[[Array], Array]) -> Op:
    def infer(data: TensorType) -> Type:
        require_float(data)
        return data

    infer.__doc__ = doc
    op = operator(name, kind=OpKind.ELEMENTWISE)(infer)
    op.meaning(widened(function))
    op.def_domains(data=FLOATS)
    return op


gelu = _activation(
    "nn.gelu",
    "`x` times the probability that a standard normal variable is below `x`.",
    lambda x: x * (0.5 + 0.5 * _erf(x * math.sqrt(0.5))),
)
gelu_tanh = _activation(
    "nn.gelu_tanh",
    "The approximation of `gelu` by a hyperbolic tangent.",
    lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x))),
)
selu = _activation(
    "nn.selu",
    "The scaled exponential linear unit.",
    lambda x: SELU_SCALE * np.where(x > 0, x, SELU_ALPHA * np.expm1(x)),
)
silu = _activation("nn.silu", "`x * sigmoid(x)`.", lambda x: x * (1 / (1 + np.exp(-x))))


@operator("nn.leakyrelu", kind=OpKind.ELEMENTWISE)
def leakyrelu(data: TensorType, *, alpha: float = 0.01) -> Type:
    """Negative elements are multiplied by `alpha`."""
    require_float(data)
    return data


leakyrelu.def_domains(data=FLOATS)
leakyrelu.meaning(lambda x, *, alpha: np.where(x > 0, x, x * x.dtype.type(alpha)))


@operator("nn.softplus", kind=OpKind.ELEMENTWISE)
def softplus(data: TensorType, *, beta: float = 1.0, threshold: float = 20.0) -> Type:
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` exceeds the threshold."""
    require_float(data)
    return data


softplus.def_domains(data=FLOATS)


@softplus.meaning
@widened
def _(x: Array, *, beta: float, threshold: float) -> Any:
    return np.where(beta * x > threshold, x, np.log1p(np.exp(beta * x)) / beta)


@along_axis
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


prelu.def_domains(
    data=ranked(1, dtype=FLOAT), alpha=lambda data, axis: like(data, one_of(data.shape[axis], 1))
)
prelu.meaning(lambda x, alpha, *, axis: np.where(x > 0, x, x * along(alpha, (axis,), x.ndim)))


def _over_axis(name: str, doc: str, function: Callable[[Array, int], Array]) -> Op:
    """`function` is given data shifted so that no exponential overflows."""

    def infer(data: TensorType, *, axis: int = -1) -> Type:
        require_float(data)
        check_axis(data, axis)
        return data

    def compute(x: Array, *, axis: int) -> Array:
        return function(x - x.max(axis, keepdims=True, initial=-np.inf), axis)

    infer.__doc__ = doc
    op = operator(name, kind=OpKind.CONTRACTION)(infer)
    op.meaning(widened(compute))
    op.def_domains(data=ranked(1, dtype=FLOAT))
    return along_axis(op)


def _normalized(x: Array, axis: int) -> Any:
    return x / x.sum(axis, keepdims=True)


softmax = _over_axis(
    "nn.softmax",
    "Exponentials, scaled to sum to one along an axis.",
    lambda x, axis: _normalized(np.exp(x), axis),
)


def _log_normalized(x: Array, axis: int) -> Any:
    """The largest term is 1, and is left to `log1p` so that it does not swallow the others."""
    others = np.where(x == 0, 0, np.exp(x)).sum(axis, keepdims=True)
    ties = (x == 0).sum(axis, keepdims=True, dtype=x.dtype)
    return x - np.log1p(others + (ties - 1))


log_softmax = _over_axis(
    "nn.log_softmax",
    "The logarithm of `softmax`.",
    _log_normalized,
)


@operator("nn.dropout")
def dropout(data: TensorType, *, rate: float = 0.5) -> Type:
    """Dropout at inference: the data unchanged, and a mask of ones."""
    return TupleType((data, data))


dropout.meaning(lambda x, *, rate: (x, np.ones_like(x)))

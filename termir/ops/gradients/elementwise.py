"""Derivatives of the operators that work element by element."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from termir import ops
from termir.ir import Op

from ..nn.activation import SELU_ALPHA, SELU_SCALE
from .common import (
    along,
    as_dtype_of,
    composite,
    gradient,
    masked,
    require,
    scalar,
    summed_to,
)

nn = ops.nn


def _gelu(g: Any, y: Any, x: Any) -> Any:
    below = 0.5 + 0.5 * ops.erf(x * math.sqrt(0.5))
    return g * (below + x * ops.exp(x * x * -0.5) / math.sqrt(2 * math.pi))


def _silu(g: Any, y: Any, x: Any) -> Any:
    return g * (y + ops.sigmoid(x) * (1 - y))


def _softplus(g: Any, y: Any, x: Any, *, beta: float, threshold: float) -> Any:
    return ops.where(x * beta > threshold, g, g * ops.sigmoid(x * beta))


_UNARY: dict[Op, Callable[..., Any]] = {
    ops.abs: lambda g, y, x: g * ops.sign(x),
    ops.negative: lambda g, y, x: -g,
    ops.square: lambda g, y, x: g * (x + x),
    ops.sqrt: lambda g, y, x: g / (y + y),
    ops.rsqrt: lambda g, y, x: g * y / (x * -2),
    ops.exp: lambda g, y, x: g * y,
    ops.log: lambda g, y, x: g / x,
    ops.sin: lambda g, y, x: g * ops.cos(x),
    ops.cos: lambda g, y, x: -(g * ops.sin(x)),
    ops.tan: lambda g, y, x: g * (1 + y * y),
    ops.sinh: lambda g, y, x: g * ops.cosh(x),
    ops.cosh: lambda g, y, x: g * ops.sinh(x),
    ops.tanh: lambda g, y, x: g * (1 - y * y),
    ops.asin: lambda g, y, x: g / ops.sqrt(1 - x * x),
    ops.acos: lambda g, y, x: -g / ops.sqrt(1 - x * x),
    ops.atan: lambda g, y, x: g / (1 + x * x),
    ops.asinh: lambda g, y, x: g / ops.sqrt(x * x + 1),
    ops.acosh: lambda g, y, x: g / ops.sqrt(x * x - 1),
    ops.atanh: lambda g, y, x: g / (1 - x * x),
    ops.erf: lambda g, y, x: g * ops.exp(-(x * x)) * (2 / math.sqrt(math.pi)),
    ops.sigmoid: lambda g, y, x: g * (y * (1 - y)),
    ops.astype: lambda g, y, x, dtype: as_dtype_of(g, x),
    ops.wrap_param: lambda g, y, x, dtype: as_dtype_of(g, x),
    ops.to_vdevice: lambda g, y, x, **_: ops.to_vdevice(g, dst_vdevice=_device(x)),
    nn.relu: lambda g, y, x: masked(x > 0, g),
    nn.leakyrelu: lambda g, y, x, alpha: ops.where(x > 0, g, g * alpha),
    nn.selu: lambda g, y, x: ops.where(x > 0, g * SELU_SCALE, g * (y + SELU_SCALE * SELU_ALPHA)),
    nn.gelu: _gelu,
    nn.silu: _silu,
    nn.softplus: _softplus,
}


def _device(x: Any) -> str:
    require(x.ty.vdevice, "it needs to know the device of its operand")
    return x.ty.vdevice  # type: ignore[no-any-return]


def _power_base(g: Any, y: Any, a: Any, b: Any) -> Any:
    """`a ** 0` is flat, also at 0, where `0 * a ** -1` would be NaN."""
    return g * b * a ** ops.where(ops.equal(b, 0), b, b - 1)


def _power_exponent(g: Any, y: Any, a: Any, b: Any) -> Any:
    return masked(ops.not_equal(a, 0), g * y * ops.log(a))


def _same(g: Any, *values: Any) -> Any:
    return g


_BROADCAST: dict[Op, tuple[Callable[..., Any] | None, ...]] = {
    ops.add: (_same, _same),
    ops.subtract: (_same, lambda g, y, a, b: -g),
    ops.multiply: (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    ops.divide: (lambda g, y, a, b: g / b, lambda g, y, a, b: -(g / b * y)),
    ops.power: (_power_base, _power_exponent),
    ops.mod: (_same, lambda g, y, a, b: g * ops.round((y - a) / b)),
    ops.floor_mod: (_same, lambda g, y, a, b: g * ops.round((y - a) / b)),
    ops.atan2: (
        lambda g, y, a, b: g * b / (a * a + b * b),
        lambda g, y, a, b: -(g * a) / (a * a + b * b),
    ),
    ops.log_add_exp: (lambda g, y, a, b: g * ops.exp(a - y), lambda g, y, a, b: g * ops.exp(b - y)),
    # At a tie one operand gets it all, as in TVM.
    ops.maximum: (lambda g, y, a, b: masked(a >= b, g), lambda g, y, a, b: masked(a < b, g)),
    ops.minimum: (lambda g, y, a, b: masked(a < b, g), lambda g, y, a, b: masked(a >= b, g)),
    ops.where: (
        None,
        lambda g, y, c, a, b: masked(c, g),
        lambda g, y, c, a, b: ops.where(c, scalar(0, g), g),
    ),
    ops.ewise_fma: (lambda g, y, a, b, c: g * b, lambda g, y, a, b, c: g * a, _same),
}


def _unary(slope: Callable[..., Any], /, *values: Any, **attrs: Any) -> Any:
    return (slope(*values, **attrs),)


def _broadcast(slopes: Any, g: Any, y: Any, *operands: Any) -> Any:
    def toward(slope: Any, x: Any) -> Any:
        return summed_to(slope(g, y, *operands), x)

    return [slope and partial(toward, slope, x) for slope, x in zip(slopes, operands)]


for _op, _slope in _UNARY.items():
    gradient(_op)(partial(_unary, _slope))
for _op, _slopes in _BROADCAST.items():
    gradient(_op)(partial(_broadcast, _slopes))


@gradient(ops.copy, ops.hint_on_device, ops.builtin.stop_lift_params)
@gradient(ops.grad.start_checkpoint, ops.grad.end_checkpoint)
def _identity(g: Any, y: Any, x: Any, **attrs: Any) -> Any:
    return (g,)


@gradient(ops.ceil, ops.floor, ops.round, ops.trunc, ops.sign, ops.floor_divide, ops.grad.no_grad)
@gradient(ops.zeros_like, ops.ones_like, ops.eye_like)
def _flat(g: Any, y: Any, *operands: Any, **attrs: Any) -> Any:
    return [None] * len(operands)


@gradient(ops.clip)
def _clip(g: Any, y: Any, x: Any, low: Any, high: Any) -> Any:
    return masked(ops.equal(x, y), g), None, None


@gradient(ops.full, ops.full_like, ops.onnx.full)
def _full(g: Any, y: Any, shape: Any, value: Any, **attrs: Any) -> Any:
    return None, lambda: as_dtype_of(summed_to(g, value), value)


@composite(nn.gelu_tanh)
def _gelu_tanh(x: Any) -> Any:
    return x * 0.5 * (1 + ops.tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)))


@composite(nn.prelu)
def _prelu(x: Any, alpha: Any, *, axis: int) -> Any:
    return ops.where(x > 0, x, x * along(alpha, (axis,), x))


@gradient(nn.dropout)
def _dropout(g: Any, y: Any, x: Any, *, rate: float) -> Any:
    return (g[0] * y[1],)

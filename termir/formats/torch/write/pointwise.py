"""Writers of elementwise operators, reductions and sorts."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import torch

from termir import ops
from termir.ir import Op, get_op
from termir.ops.aten.tensors import torch_dtype
from termir.ops.common import Axes, positive_axes
from termir.ops.operands import need

from .common import TAKES_SCALAR, WRITERS, Tensor, Writer, arithmetic, greatest, least, wide, writes

_SAME_NAME = """abs acos acosh asin asinh atan atanh ceil cos cosh erf exp floor log round rsqrt
    sigmoid sin sinh sqrt tan tanh trunc square add maximum minimum"""
_ON_BOOL = """isfinite isinf isnan bitwise_not bitwise_and bitwise_or bitwise_xor logical_not
    logical_and logical_or logical_xor where"""


def _on_integers(divide: Callable[..., Tensor], by_minus_one: int, a: Tensor, b: Tensor) -> Tensor:
    """Division by 0 gives 0, where PyTorch raises; and the least integer by -1 must not trap."""
    if isinstance(b, int):
        return a * (by_minus_one if b else 0) if b in (0, -1) else divide(a, b)
    flips = b == -1 if a.is_signed() else torch.zeros_like(b, dtype=torch.bool)
    result = divide(a, torch.where((b == 0) | flips, 1, b))
    return torch.where(b == 0, 0, torch.where(flips, result * by_minus_one, result))


def _division(floats: Callable[..., Tensor], integers: Callable[..., Tensor], sign: int) -> Writer:
    return lambda a, b: (
        floats(a, b) if a.is_floating_point() else _on_integers(integers, sign, a, b)
    )


def _fmod(a: Tensor, b: Tensor) -> Tensor:
    """PyTorch's vectorised one overflows on a large quotient, which float64 keeps far off."""
    return torch.fmod(a.double(), b)


def _power(a: Tensor, b: Tensor) -> Tensor:
    """Given a number, PyTorch takes roots for some powers, and refuses some of integers."""
    if isinstance(b, torch.Tensor) or b in (2, 3):
        return torch.pow(a, b)
    return torch.pow(a, torch.scalar_tensor(b, dtype=a.dtype))


def _of_floats(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def write(a: Tensor, b: Tensor) -> Tensor:
        need(a.is_floating_point(), "PyTorch has it only for floats")
        return function(a, b)

    return write


@writes(ops.clip)
def _(x: Tensor, low: float, high: float) -> Tensor:
    if x.dtype == torch.bool:
        return (x & bool(high)) | bool(low)
    if x.is_floating_point():
        limit = torch.finfo(x.dtype).max
        low, high = (b if abs(b) <= limit else math.copysign(math.inf, b) for b in (low, high))
    else:
        low, high = (int(min(max(bound, least(x)), greatest(x))) for bound in (low, high))
    return torch.clamp(x, low, max(low, high))


arithmetic({get_op(name): getattr(torch, name) for name in _SAME_NAME.split()})
arithmetic(
    {
        **{ops.negative: torch.neg, ops.subtract: torch.sub, ops.multiply: torch.mul},
        **{ops.equal: torch.eq, ops.less: torch.lt, ops.greater: torch.gt},
        **{ops.not_equal: torch.ne, ops.less_equal: torch.le, ops.greater_equal: torch.ge},
        ops.divide: _division(torch.div, partial(torch.div, rounding_mode="trunc"), -1),
        ops.mod: _division(_fmod, torch.fmod, 0),
        ops.floor_divide: _division(lambda a, b: (a / b).floor(), torch.floor_divide, -1),
        ops.floor_mod: _division(lambda a, b: a - (a / b).floor() * b, torch.remainder, 0),
        ops.power: _power,
        ops.atan2: _of_floats(torch.atan2),
        ops.log_add_exp: _of_floats(torch.logaddexp),
        ops.left_shift: torch.bitwise_left_shift,
        ops.right_shift: torch.bitwise_right_shift,
        ops.sign: lambda x: torch.where(x != x, x, x.sign()) if x.is_floating_point() else x.sign(),
        ops.nn.relu: torch.relu,
    }
)
WRITERS.update({get_op(name): getattr(torch, name) for name in _ON_BOOL.split()})
TAKES_SCALAR.update(
    (ops.add, ops.subtract, ops.multiply, ops.divide, ops.mod, ops.floor_divide, ops.floor_mod),
    (ops.power, ops.equal, ops.not_equal, ops.less, ops.less_equal, ops.greater, ops.greater_equal),
)


@writes(ops.astype, ops.wrap_param, ops.copy, ops.builtin.stop_lift_params, ops.hint_on_device)
@writes(ops.grad.start_checkpoint, ops.grad.end_checkpoint)
def _(x: Tensor, **attrs: object) -> Tensor:
    return x


@writes(ops.grad.no_grad)
def _(x: object) -> object:
    return x.detach() if isinstance(x, torch.Tensor) else x


# Reductions


def _reduction(
    reduce: Callable[..., Tensor], x: Tensor, *, axis: Axes | None, keepdims: bool
) -> Tensor:
    """To PyTorch no axes are all axes, so there a new one of size 1 is reduced."""
    axes = positive_axes(axis, x.ndim)
    if not axes:
        return reduce(x[None], (0,), keepdim=False)
    return reduce(x, axes, keepdim=keepdims)


def _extremum(
    reduce: Callable[..., Tensor],
    loser: Callable[[Tensor], float],
    x: Tensor,
    axes: Axes,
    keepdim: bool,
) -> Tensor:
    if any(isinstance(x.shape[axis], int) and not x.shape[axis] for axis in axes):
        return torch.full_like(x.sum(axes, keepdim), loser(x))
    return reduce(x, axes, keepdim)


def _product(x: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    x = wide(x)
    for axis in sorted(axes, reverse=True):
        x = x.prod(axis, keepdim)
    return x


def _mean(x: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    if x.is_floating_point():
        return x.mean(axes, keepdim)
    need(x.element_size() < 8, "PyTorch's sum of int64 may overflow")
    count = torch.sym_max(math.prod(x.shape[axis] for axis in axes), 1)
    return torch.div(x.sum(axes, keepdim), count, rounding_mode="trunc")


def _variance(x: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    need(x.is_floating_point(), "PyTorch has it only for floats")
    return x.var(axes, correction=0, keepdim=keepdim)


def _scan(
    scan: Callable[[Tensor, int], Tensor],
    identity: int,
    x: Tensor,
    *,
    axis: int | None,
    dtype: str | None,
    exclusive: bool,
) -> Tensor:
    x = x.reshape(x.numel()) if axis is None else x
    along, x = axis or 0, wide(x.to(torch_dtype(dtype)) if dtype else x)
    totals = scan(x, along)
    if exclusive:
        first = torch.full_like(x.narrow(along, 0, torch.sym_min(1, x.shape[along])), identity)
        totals = torch.cat([first, totals], along).narrow(along, 0, x.shape[along])
    return totals


def _topk(x: Tensor, *, k: int, axis: int, ret_type: str, largest: bool, dtype: str) -> object:
    """PyTorch's own breaks ties as it likes."""
    both = x.sort(dim=axis, descending=largest, stable=True)
    values, indices = (part.narrow(axis, 0, k) if k > 0 else part for part in both)
    return {"both": (values, indices), "values": values, "indices": indices}[ret_type]


def _collapse(x: Tensor, shape: Axes) -> Tensor:
    return wide(x).sum_to_size(shape[max(len(shape) - x.ndim, 0) :]).reshape(shape)


def _median(x: Tensor, *, axis: Axes | None, keepdims: bool) -> object:
    axes = positive_axes(axis, x.ndim)
    rows = (
        x.movedim(axes, tuple(range(-len(axes), 0))).flatten(-len(axes)) if axes else x[..., None]
    )
    both = [part.select(-1, (rows.shape[-1] - 1) // 2) for part in rows.sort(stable=True)]
    for kept in sorted(axes) if keepdims else ():
        both = [part.unsqueeze(kept) for part in both]
    return tuple(both) if axis is not None and len(axis) == 1 else both[0]


_REDUCTIONS: dict[Op, Callable[..., Tensor]] = {
    ops.sum: torch.sum,
    ops.prod: _product,
    ops.max: partial(_extremum, torch.amax, least),
    ops.min: partial(_extremum, torch.amin, greatest),
    ops.mean: _mean,
    ops.variance: _variance,
}
arithmetic({op: partial(_reduction, reduce) for op, reduce in _REDUCTIONS.items()})
arithmetic(
    {
        ops.argmax: lambda x, axis, keepdims: x.argmax(axis, keepdims),
        ops.argmin: lambda x, axis, keepdims: x.argmin(axis, keepdims),
        ops.cumsum: partial(_scan, torch.cumsum, 0),
        ops.cumprod: partial(_scan, torch.cumprod, 1),
        ops.sort: lambda x, axis, descending: x.sort(dim=axis, descending=descending, stable=True)[
            0
        ],
        ops.argsort: lambda x, axis, descending, dtype: x.sort(
            dim=axis, descending=descending, stable=True
        )[1],
        ops.topk: _topk,
        ops.median: _median,
        ops.collapse_sum_to: lambda x, shape: _collapse(x, shape),
        ops.collapse_sum_like: lambda x, like: _collapse(x, like.shape),
    }
)

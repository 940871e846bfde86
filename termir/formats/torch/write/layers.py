"""Writers of products, convolutions, pools, norms and attention."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

import torch
from torch._prims_common import is_expandable_to
from torch.nn import functional

from termir import ops
from termir.ir import Call, Expr, get_op
from termir.ops.aten.tensors import torch_dtype
from termir.ops.common import Axes, positive_axes
from termir.ops.nn.layout import channels_first, relaid
from termir.ops.nn.window import Window, windows
from termir.ops.operands import need

from .common import LOWERINGS, WRITERS, Tensor, arithmetic, aten, least, wide, writes


def _in_plain_layout(count: int, kernel: str, call: Call) -> Expr | None:
    """PyTorch's layers have their channels first."""
    plain, attrs = channels_first(count), call.attrs
    wanted = dict(zip(call.op.layout_attrs, (plain, kernel + plain[2:])))
    target = attrs.get("out_layout") or attrs[call.op.layout_attrs[0]]
    if target == plain and all(attrs[name] == layout for name, layout in wanted.items()):
        return None
    operands = [relaid(x, attrs[name], wanted[name]) for x, name in zip(call.args, wanted)]
    wanted |= {"out_layout": plain} if "out_layout" in attrs else {}
    result = call.op(*operands, *call.args[len(operands) :], attrs={**attrs, **wanted})
    return relaid(result, plain, target)


def _converted(dtype: str | None, *operands: Tensor) -> list[Tensor]:
    """Operands of a sum of products. PyTorch has all of those for floats and for int64."""
    converted = [x.to(torch_dtype(dtype)) if dtype else x for x in operands]
    return [x if x.is_floating_point() else x.long() for x in converted]


def _padded(x: Tensor, before: Sequence[int], after: Sequence[int], value: float = 0) -> Tensor:
    widths = [width for pair in [*zip(before, after)][::-1] for width in pair]
    return functional.pad(x, widths, value=value)


def _convolution(
    x: Tensor,
    weight: Tensor,
    *,
    strides: Axes,
    padding: Axes,
    dilation: Axes,
    groups: int,
    out_dtype: str | None,
    output_padding: Axes | None = None,
    **layouts: str | None,
) -> Tensor:
    """PyTorch pads both ends alike. What is uneven is padded before, or cropped after."""
    x, weight = _converted(out_dtype, x, weight)
    need(x.is_floating_point(), "PyTorch has it only for floats")
    count = len(strides)
    before, after, none = padding[:count], padding[count:], (0,) * count
    if output_padding is None:
        x, before = (x, before) if before == after else (_padded(x, before, after), none)
        return aten.convolution(x, weight, None, strides, before, dilation, False, none, groups)
    y = aten.convolution(x, weight, None, strides, none, dilation, True, none, groups)
    y = _padded(y, none, output_padding) if any(output_padding) else y
    return _padded(y, [-n for n in before], [-n for n in after]) if any(padding) else y


def _slide(
    x: Tensor,
    axes: Sequence[Window],
    fill: float,
    combine: Callable[..., Tensor],
    has_padding: bool = False,
) -> Tensor:
    """Any pool, one axis at a time. The padding has room for a last, partial window."""
    for axis, window in enumerate(axes, 2):
        assert isinstance(window.span, int)
        slack = window.after - window.span
        if window.ceil_mode:
            slack = max(slack - 1, min(slack + window.stride - 1, -1))
        ends = (
            [0, slack + window.span - window.after]
            if has_padding
            else [window.before, slack + window.span]
        )
        ends = [0] * (2 * (x.ndim - axis - 1)) + ends
        seen = functional.pad(x, ends, value=fill).unfold(axis, window.span, window.stride)
        x = combine(seen[..., :: window.dilation], -1)
    return x


def _pool(
    kind: str,
    x: Tensor,
    *,
    pool_size: Axes,
    strides: Axes,
    padding: Axes,
    dilation: Axes,
    ceil_mode: bool,
    count_include_pad: bool,
    **layouts: str | None,
) -> Tensor:
    count, axes = len(pool_size), windows(pool_size, strides, padding, dilation, ceil_mode)
    before, after = padding[:count], padding[count:]
    is_plain = before == after and all(2 * n <= k for n, k in zip(before, pool_size))
    if is_plain and x.is_floating_point() and set(dilation) == {1}:
        pool = getattr(functional, f"{kind}_pool{count}d")
        if kind == "max":
            return pool(x, pool_size, strides, before, ceil_mode=ceil_mode)
        if count < 3:  # in three dimensions it refuses data that is smaller than the window
            return pool(x, pool_size, strides, before, ceil_mode, count_include_pad)
    if kind == "max":
        need(x.is_floating_point() or x.element_size() < 8, "PyTorch pads with a float")
        return _slide(x, axes, least(x), torch.amax)
    need(x.is_floating_point(), "PyTorch has it only for floats")
    counted = torch.ones_like(wide(x[:1, :1]))
    if count_include_pad:  # but not what `ceil_mode` adds
        counted = _padded(counted, before, after, 1)
        counts = _slide(counted, axes, 0, torch.sum, has_padding=True)
    else:
        counts = _slide(counted, axes, 0, torch.sum)
    return _slide(wide(x), axes, 0, torch.sum) / counts.clamp(min=1)


def _adaptive_pool(x: Tensor, *, output_size: Axes | None, **layouts: str | None) -> Tensor:
    need(x.is_floating_point(), "PyTorch has it only for floats")
    pool = getattr(functional, f"adaptive_avg_pool{x.ndim - 2}d")
    return x if output_size is None else pool(x, output_size)


@writes(ops.image.resize2d)
def _(
    x: Tensor,
    size: Axes,
    *,
    method: str,
    coordinate_transformation_mode: str,
    rounding_method: str,
    **others: object,
) -> Tensor:
    how = method, coordinate_transformation_mode
    if how == ("nearest_neighbor", "asymmetric") and rounding_method in ("floor", ""):
        for axis, new in enumerate(size, 2):
            x = x.index_select(axis, torch.arange(new) * x.shape[axis] // new)
        return x
    is_bilinear = how in (("linear", "half_pixel"), ("linear", "align_corners"))
    need(is_bilinear and x.is_floating_point(), f"PyTorch has no {method} sampling of this kind")
    return aten.upsample_bilinear2d.vec(wide(x), size, how[1] == "align_corners", None)


for _count in (1, 2, 3):
    for _name, _kernel, _writer in (
        ("conv{}d", "OI", _convolution),
        ("conv{}d_transpose", "IO", _convolution),
        ("max_pool{}d", "", partial(_pool, "max")),
        ("avg_pool{}d", "", partial(_pool, "avg")),
        ("adaptive_avg_pool{}d", "", _adaptive_pool),
    ):
        arithmetic({(_op := get_op("nn." + _name.format(_count))): _writer})
        LOWERINGS[_op] = partial(_in_plain_layout, _count, _kernel)
LOWERINGS[ops.image.resize2d] = partial(_in_plain_layout, 2, "")


# Norms and attention stay whole where PyTorch has them, and are expanded elsewhere.


def _are_last(axes: Axes, x: Tensor) -> bool:
    return bool(axes) and positive_axes(axes, x.ndim) == tuple(range(x.ndim - len(axes), x.ndim))


@writes(ops.nn.layer_norm)
def _(
    x: Tensor, gamma: Tensor, beta: Tensor, *, axes: Axes, epsilon: float, **flags: bool
) -> object:
    if not _are_last(axes, x):
        return NotImplemented
    affine = gamma if flags["scale"] else None, beta if flags["center"] else None
    return aten.layer_norm(x, gamma.shape, *affine, epsilon)


@writes(ops.nn.rms_norm)
def _(x: Tensor, weight: Tensor, *, axes: Axes, epsilon: float) -> object:
    return aten.rms_norm(x, weight.shape, weight, epsilon) if _are_last(axes, x) else NotImplemented


@writes(ops.nn.group_norm)
def _(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    num_groups: int,
    channel_axis: int,
    axes: Axes,
    epsilon: float,
    **flags: bool,
) -> object:
    is_plain = channel_axis == 1 and len(axes) == x.ndim - 2 and _are_last(axes, x)
    if not is_plain or not all(flags.values()):
        return NotImplemented
    return aten.group_norm(x, num_groups, gamma, beta, epsilon)


@writes(ops.nn.batch_norm)
def _(
    x: Tensor, *vectors: Tensor, axis: int, epsilon: float, momentum: float, **flags: bool
) -> object:
    if axis != 1 or flags != {"center": True, "scale": True, "training": False}:
        return NotImplemented
    return aten._native_batch_norm_legit_no_training(x, *vectors, 0.0, epsilon)[0], *vectors[2:]


@writes(ops.nn.attention, ops.nn.attention_bias)
def _(
    *operands: Tensor, scale: float | None, causal_mask: str | None, window_size: int | None
) -> object:
    """Where a bias hides every key PyTorch gives 0, and we NaN."""
    (query, key, value), biases = (x.transpose(1, 2) for x in operands[:3]), operands[3:]
    is_causal = causal_mask is not None
    if is_causal and (biases or window_size or causal_mask != "TopLeft" or (scale or 0) < 0):
        return NotImplemented
    if (is_causal and scale == 0) or any(x.dtype != query.dtype or x.ndim < 2 for x in biases):
        return NotImplemented
    y = attend(query, key, value, *biases, is_causal=is_causal, scale=scale)
    for bias in biases:
        y = torch.where(bias.amax(-1, True) == -torch.inf, torch.nan, y)
    return y.transpose(1, 2)


@writes(ops.fused.attention)
def _(
    *operands: Tensor, scale: float, groups: int, softcap: float, fill: float, causal: bool
) -> object:
    """Its masks become one bias. PyTorch's operands broadcast less freely than ours."""
    query, key, value, *masks = operands
    scores = (*query.shape[:-1], key.shape[-2])
    heads = [(x.shape[0], x.shape[1] * groups) for x in (key, value)]
    is_plain = query.ndim == 4 and not softcap and scale > 0 and heads == [scores[:2]] * 2
    hides = fill == -torch.inf or all(mask.dtype != torch.bool for mask in masks)
    if not (is_plain and hides and all(is_expandable_to(mask.shape, scores) for mask in masks)):
        return NotImplemented
    if not masks:
        return attend(query, key, value, is_causal=causal, scale=scale)
    masks += [torch.ones(scores[2:], dtype=torch.bool).tril()] if causal else []
    if len(masks) > 1:
        zero = query.new_zeros(())
        masks = [torch.where(m, zero, -torch.inf) if m.dtype == torch.bool else m for m in masks]
    return attend(query, key, value, torch.atleast_2d(reduce(torch.add, masks)), scale=scale)


@writes(ops.fused.gemm)
def _(
    a: Tensor, b: Tensor, *addend: Tensor, alpha: float, beta: float, trans_a: bool, trans_b: bool
) -> object:
    if not addend or not alpha or not beta:  # PyTorch would not read what it multiplies by 0
        return NotImplemented
    a, b = a.t() if trans_a else a, b.t() if trans_b else b
    return torch.addmm(*addend, a, b, alpha=alpha, beta=beta)


def attend(query: Tensor, key: Tensor, *others: Tensor, **options: float | None) -> Tensor:
    is_grouped = bool(query.shape[1] != key.shape[1])
    return aten.scaled_dot_product_attention(query, key, *others, **options, enable_gqa=is_grouped)


WRITERS.update(
    {
        ops.matmul: lambda a, b, out_dtype: torch.matmul(*_converted(out_dtype, a, b)),
        ops.nn.softmax: lambda x, axis: x.softmax(axis),
        ops.nn.log_softmax: lambda x, axis: x.log_softmax(axis),
        ops.nn.gelu: functional.gelu,
        ops.nn.gelu_tanh: partial(functional.gelu, approximate="tanh"),
        ops.nn.silu: functional.silu,
        ops.nn.selu: functional.selu,
        ops.nn.softplus: functional.softplus,
        ops.nn.leakyrelu: lambda x, alpha: functional.leaky_relu(x, alpha),
        ops.nn.dropout: lambda x, rate: (x, torch.ones_like(x)),
        ops.einsum: lambda parts, subscripts: torch.einsum(subscripts, *_converted(None, *parts)),
    }
)

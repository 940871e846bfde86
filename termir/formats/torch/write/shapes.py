"""Writers of the operators that make, move, pick and replace elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch.nn import functional

from termir import ops
from termir.ir import Call, Expr
from termir.ops.arrays import cast
from termir.ops.aten.tensors import dtype_name, torch_dtype
from termir.ops.common import Axes, positive_axes
from termir.ops.manipulate import reshaped
from termir.ops.operands import dims, need

from .common import LOWERINGS, WRITERS, Tensor, aten, number, wide, writes

Sizes = Sequence[int]

_COMBINE = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}
_LONG = 2**63 - 1


def _position(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """An index that counts from the front."""
    return torch.where(index < 0, index.long() + x.shape[axis], index.long())


def _forward(x: Tensor, axis: int, start: int, end: int, step: int) -> tuple[Tensor, int, int, int]:
    """PyTorch's slices run only forward, so one that runs backward is of the flipped tensor."""
    need(isinstance(step, int), "PyTorch needs a number for a stride")
    if step < 0:
        x, start, end = x.flip(axis), -1 - start, -1 - end
    start, end = (max(min(b, _LONG), -_LONG) if isinstance(b, int) else b for b in (start, end))
    return x, start, end, abs(step)


@writes(ops.strided_slice)
def _(x: Tensor, axes: Axes, begin: Sizes, end: Sizes, steps: Sizes = (), **_: bool) -> Tensor:
    for axis, *bounds in zip(axes, begin, end, steps or [1] * len(axes)):
        x, *bounds = _forward(x, axis, *bounds)
        x = aten.slice.Tensor(x, axis, *bounds)
    return x


@writes(ops.slice_scatter)
def _(x: Tensor, part: Tensor, start: int, end: int, step: int, *, axis: int) -> Tensor:
    x, *bounds = _forward(x, axis, start, end, step)
    x = torch.slice_scatter(x.contiguous(), part, axis, *bounds)
    return x.flip(axis) if step < 0 else x


@writes(ops.split)
def _(x: Tensor, *, indices_or_sections: int | Axes, axis: int) -> object:
    given, size = indices_or_sections, x.shape[axis]
    cuts = (
        [(size + given - 1) // given * i for i in range(1, given)]
        if isinstance(given, int)
        else given
    )
    marks = [0, *[min(max(cut, 0), _LONG) if isinstance(cut, int) else cut for cut in cuts], size]
    if all(isinstance(mark, int) for mark in marks) and marks == sorted(marks):
        pieces = x.split([end - start for start, end in pairwise(marks)], axis)
    else:
        pieces = [aten.slice.Tensor(x, axis, *bounds) for bounds in pairwise(marks)]
    return tuple(pieces) if cuts else x


@writes(ops.squeeze)
def _(x: Tensor, *, axis: Axes | None) -> Tensor:
    is_static = [isinstance(size, int) for size in x.shape]
    need(axis is not None or all(is_static), "PyTorch needs to know which axes go")
    gone = [i for i in positive_axes(axis, x.ndim) if not is_static[i] or x.shape[i] == 1]
    return x.reshape([size for i, size in enumerate(x.shape) if i not in gone])


@writes(ops.expand_dims)
def _(x: Tensor, *, axis: Axes) -> Tensor:
    for new in sorted(positive_axes(axis, x.ndim + len(axis))):
        x = x.unsqueeze(new)
    return x


@writes(ops.take)
def _(x: Tensor, index: Tensor | int, *, axis: int | None, mode: str) -> Tensor:
    (along,) = positive_axes(axis or 0, x.ndim)
    if not isinstance(index, torch.Tensor) and mode == "fast":
        return x.select(along, index)
    given = index.long() if isinstance(index, torch.Tensor) else number(index, torch.int64)
    last = x.shape[along] - 1
    at = given if mode == "fast" else given % (last + 1) if mode == "wrap" else given.clamp(0, last)
    taken = aten.index.Tensor(x, [*[None] * along, at])
    if mode != "nan":
        return taken
    inside = (at == given).reshape(*at.shape, *[1] * (x.ndim - along - 1))
    return torch.where(inside, taken, torch.nan)


@writes(ops.grad.take_backward)
def _(grad: Tensor, x: Tensor, index: Tensor, *, axis: int | None) -> Tensor:
    need(axis is not None or x.ndim == 1, "PyTorch needs an axis")
    (along,) = positive_axes(axis or 0, x.ndim)
    indices, grad = [*[None] * along, index.long()], wide(grad)
    return aten.index_put.default(grad.new_zeros(x.shape), indices, grad, True)


@writes(ops.gather_nd)
def _(x: Tensor, index: Tensor, *, batch_dims: int) -> Tensor:
    need(isinstance(index.shape[-1], int) and index.shape[-1], "PyTorch needs some coordinates")
    batches = [
        torch.arange(x.shape[axis]).reshape(-1, *[1] * (index.ndim - axis - 2))
        for axis in range(batch_dims)
    ]
    return aten.index.Tensor(x, [*batches, *index.long().unbind(-1)])


@writes(ops.scatter_elements)
def _(x: Tensor, index: Tensor, updates: Tensor, *, axis: int, reduction: str) -> Tensor:
    index = _position(x, axis, index)
    if reduction == "update":
        return x.scatter(axis, index, updates)
    need(reduction in _COMBINE, f"PyTorch has no reduction {reduction!r}")
    return wide(x).scatter_reduce(axis, index, wide(updates), _COMBINE[reduction])


@writes(ops.index_put)
def _index_put(x: Tensor, indices: Sequence[Tensor], values: Tensor, *, accumulate: bool) -> Tensor:
    x, values = (wide(x), wide(values)) if accumulate else (x, values)
    return aten.index_put.default(x, [index.long() for index in indices], values, accumulate)


@writes(ops.scatter_nd)
def _(x: Tensor, index: Tensor, updates: Tensor, *, reduction: str) -> Tensor:
    need(reduction in ("update", "add"), f"PyTorch has no reduction {reduction!r}")
    need(isinstance(index.shape[-1], int) and index.shape[-1], "PyTorch needs some coordinates")
    return _index_put(x, index.unbind(-1), updates, accumulate=reduction == "add")


def _source(mode: str, size: int, before: int, after: int) -> Tensor:
    """The element that each place of a padded axis shows."""
    places = torch.arange(-before, size + after)
    if mode == "replicate":
        return places.clamp(0, size - 1)
    if mode == "circular":
        return places % size
    return size - 1 - (places % torch.sym_max(2 * size - 2, 1) - (size - 1)).abs()


@writes(ops.nn.pad)
def _(x: Tensor, *, pad_width: Axes, pad_mode: str, pad_value: float) -> Tensor:
    pairs = list(zip(pad_width[::2], pad_width[1::2]))
    if pad_mode != "constant":
        for axis, pair in enumerate(pairs):
            x = x.index_select(axis, _source(pad_mode, x.shape[axis], *pair)) if any(pair) else x
        return x
    widths = [width for pair in pairs[::-1] for width in pair]
    x = functional.pad(x, [max(width, 0) for width in widths], value=_fill(pad_value, x.dtype))
    return functional.pad(x, [min(width, 0) for width in widths]) if min([0, *widths]) else x


def _fill(value: float, dtype: torch.dtype) -> float:
    """The number that `astype` makes of a fill value."""
    converted: float = cast(value, dtype_name(dtype)).item()
    return converted


@writes(ops.arange)
def _(start: float, end: float, step: float, *, dtype: str) -> Tensor:
    if any(isinstance(bound, float) for bound in (start, end, step)):
        need(all(isinstance(b, (int, float)) for b in (start, end, step)), "it needs numbers")
        count = max(math.ceil((end - start) / step), 0)
        return torch.arange(count, dtype=torch.float64) * step + start
    need(isinstance(step, int), "PyTorch needs a number for a step")
    return torch.arange(start, (torch.sym_max if step > 0 else torch.sym_min)(start, end), step)


def _eye(rows: int, columns: int, k: int, **_: str | None) -> Tensor:
    return torch.arange(rows)[:, None] + k == torch.arange(columns)


def _one_hot(index: Tensor, on: float, off: float, *, depth: int, axis: int) -> Tensor:
    hot = (index.long()[..., None] == torch.arange(depth)).movedim(-1, axis)
    exact = torch.float64 if isinstance(on, float) else torch.int64
    return torch.where(hot, number(on, exact), number(off, exact))


def _full(shape: Sizes, value: Tensor, dtype: str | None) -> Tensor:
    return (value.to(torch_dtype(dtype)) if dtype else value).expand(shape)


def _uniform(value: int, shape: Sizes, dtype: str) -> Tensor:
    return torch.full(shape, value, dtype=torch_dtype(dtype))


def _vector(sizes: Sizes) -> Tensor:
    parts = [number(size, torch.int64) for size in sizes]
    return torch.stack(parts) if parts else torch.zeros(0, dtype=torch.int64)


WRITERS.update(
    {
        ops.reshape: torch.reshape,
        ops.flatten: lambda x: x.reshape(x.numel()),
        ops.nn.batch_flatten: lambda x: x.flatten(1),
        ops.permute_dims: lambda x, axes: x.permute(
            [*range(x.ndim)][::-1] if axes is None else axes
        ),
        ops.broadcast_to: lambda x, shape: x.expand(shape),
        ops.concat: lambda parts, axis: torch.cat(parts, axis or 0),
        ops.stack: lambda parts, axis: torch.stack(parts, axis),
        ops.repeat: lambda x, repeats, axis: x.repeat_interleave(repeats, axis),
        ops.tile: lambda x, repeats: x.tile(repeats),
        ops.flip: lambda x, axis: x.flip(axis),
        ops.nn.pixel_shuffle: lambda x, upscale_factor: torch.pixel_shuffle(x, upscale_factor),
        ops.tril: torch.tril,
        ops.triu: torch.triu,
        ops.gather_elements: lambda x, index, axis: x.gather(axis, _position(x, axis, index)),
        ops.index_tensor: lambda x, indices: aten.index.Tensor(x, [i.long() for i in indices]),
        ops.nonzero: lambda x: torch.atleast_1d(x).nonzero().t(),
        ops.full: _full,
        ops.full_like: lambda x, value, dtype: _full(x.shape, value, dtype),
        ops.zeros: partial(_uniform, 0),
        ops.ones: partial(_uniform, 1),
        ops.zeros_like: lambda x, dtype: torch.zeros_like(x),
        ops.ones_like: lambda x, dtype: torch.ones_like(x),
        ops.eye: _eye,
        ops.eye_like: lambda x, k, dtype: _eye(x.shape[0], x.shape[1], k),
        ops.one_hot: _one_hot,
        ops.size: lambda x: number(x.numel(), torch.int64),
        ops.shape_of: lambda x: tuple(x.shape),
        ops.shape_to_tensor: _vector,
        ops.onnx.shape: lambda x, start, end: _vector(x.shape[start:end]),
        ops.null_value: lambda: None,
    }
)


def _to_its_shape(call: Call) -> Expr:
    """ONNX's operators take their sizes from tensors, but their types may tell those."""
    x = call.args[call.op is ops.onnx.full]
    return (
        reshaped(x, dims(call)) if call.op is ops.onnx.reshape else ops.broadcast_to(x, dims(call))
    )


LOWERINGS.update(dict.fromkeys((ops.onnx.reshape, ops.onnx.expand, ops.onnx.full), _to_its_shape))
LOWERINGS[ops.onnx.slice] = ops.onnx.with_static_sizes

"""Gathers and scatters. A negative index counts from the end here, but not in most of TVM."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from termir import ops
from termir.ir import (
    Call,
    Constant,
    Expr,
    PrimValue,
    Tuple,
    UnsupportedError,
    const,
    sizes,
)

from .building import (
    Extent,
    along,
    dtype,
    fields,
    int64,
    positions,
    reshaped,
    shape,
    spread,
    vector,
    with_attrs,
)
from .table import rewrite

_Reduction: TypeAlias = Literal["update", "add", "mul", "min", "max"]


def is_never_negative(indices: Expr) -> bool:
    match indices:
        case Constant():
            return bool((indices.data >= 0).all())
        case PrimValue(value):
            return sizes.at_most(0, value)
        case Call(ops.floor_mod, (_, operand)) | Call(ops.maximum, (operand, _)):
            return is_never_negative(operand)
        case Call(ops.reshape | ops.broadcast_to | ops.expand_dims, (operand, *_)):
            return is_never_negative(operand)
        case Call(ops.stack, (Tuple(parts),)):
            return all(map(is_never_negative, parts))
        case Call(ops.arange, (start, _, step)):
            return is_never_negative(start) and is_never_negative(step)
    return isinstance(indices, Call) and indices.op is ops.shape_to_tensor


def _from_the_front(indices: Expr, extents: Sequence[Extent]) -> Expr:
    """Indices into one axis, or with a last axis of coordinates, none of which is negative."""
    if is_never_negative(indices):
        return indices
    limits = vector(extents)
    if type(indices) is Constant and type(limits) is Constant:
        return const((indices.data.astype(np.int64) % limits.data).reshape(indices.data.shape))
    return ops.floor_mod(int64(indices), reshaped(limits, ()) if len(extents) == 1 else limits)


@rewrite(ops.take, ops.gather_elements, ops.gather_nd, ops.scatter_nd, foreign_only=True)
def negative_indices(call: Call) -> Expr | None:
    x, indices, *rest = call.args
    if call.attrs.get("mode", "fast") != "fast" or is_never_negative(indices):
        return None
    if call.op is ops.take and not (type(indices) is Constant and x.ty.static_shape):
        return with_attrs(call, mode="wrap")
    if "axis" in call.attrs:
        extents = [shape(x)[call.attrs["axis"] or 0]]
    elif type(depth := shape(indices)[-1]) is int:
        extents = list(shape(x)[call.attrs.get("batch_dims", 0) :][:depth])
    else:
        return None
    return with_attrs(call, x, _from_the_front(indices, extents), *rest)


@rewrite(ops.take, ops.gather_elements, ops.gather_nd, ops.scatter_nd)
def negative_literal_indices(call: Call) -> Expr | None:
    return negative_indices(call) if type(call.args[1]) in (Constant, PrimValue) else None


@rewrite(ops.gather_elements, ops.reverse_sequence, foreign_only=True)
@rewrite(ops.gather_nd)
def narrow_indices(call: Call) -> Expr | None:
    x, indices = call.args
    is_taken = dtype(indices) == "int32" and call.op is not ops.gather_nd
    return None if is_taken else with_attrs(call, x, int64(indices))


@rewrite(ops.index_tensor, foreign_only=True)
def negative_index_tensors(call: Call) -> Expr:
    x, indices = call.args
    wrapped = [_from_the_front(int64(i), [size]) for i, size in zip(fields(indices), shape(x))]
    return with_attrs(call, x, Tuple(tuple(wrapped)))


@rewrite(ops.index_tensor)
def negative_literal_index_tensors(call: Call) -> Expr | None:
    parts = fields(call.args[1])
    is_negative = any(type(i) is Constant and not is_never_negative(i) for i in parts)
    return negative_index_tensors(call) if is_negative else None


@rewrite(ops.multinomial_from_uniform, foreign_only=True)
def negative_rows(call: Call) -> Expr:
    probabilities, samples, rows = call.args
    return with_attrs(call, probabilities, samples, _from_the_front(rows, shape(probabilities)[:1]))


@rewrite(ops.grad.take_backward, foreign_only=True)
def take_backward(call: Call) -> Expr:
    """TVM takes a vector of indices, and does not broadcast the gradient."""
    grad, x, indices = call.args
    axis = call.attrs["axis"]
    extents = (math.prod(shape(x)),) if axis is None else shape(x)
    before, (size, *after) = extents[: axis or 0], extents[axis or 0 :]
    count = math.prod(shape(indices))
    grad = reshaped(spread(grad, (*before, *shape(indices), *after)), (*before, count, *after))
    indices = reshaped(indices, (count,))
    return with_attrs(call, grad, x, _from_the_front(indices, [size]))


def _scatter(x: Expr, coordinates: Sequence[Expr], updates: Expr, reduction: _Reduction) -> Expr:
    stacked = ops.stack([int64(part) for part in coordinates], axis=len(shape(coordinates[0])))
    indices = _from_the_front(stacked, shape(x)[: len(coordinates)])
    return ops.scatter_nd(x, indices, updates, reduction=reduction)


@rewrite(ops.scatter_elements)
def partial_scatter(call: Call) -> Expr | None:
    """TVM takes the indices to be as long as the data on each axis but the first and `axis`."""
    x, indices, updates = call.args
    extents, reduction = shape(indices), call.attrs["reduction"]
    axis = call.attrs["axis"] % len(extents)
    if all(sizes.equal(extents[i], shape(x)[i]) for i in range(1, len(extents)) if i != axis):
        return None
    if reduction == "mean":
        raise UnsupportedError("TVM has no scatter_elements by mean into a part of its operand")
    grids = [along(positions(size), i, extents) for i, size in enumerate(extents)]
    grids[axis] = indices
    return _scatter(x, grids, reshaped(updates, extents), reduction)


@rewrite(ops.index_put, foreign_only=True)
def index_put(call: Call) -> Expr:
    """TVM's needs an index for each axis, does not broadcast values, and writes in parallel."""
    x, indices, values = call.args
    taken = shape(ops.index_tensor(x, indices))
    front = taken[: len(taken) - len(shape(x)) + len(fields(indices))]
    coordinates = [spread(index, front) for index in fields(indices)]
    reduction: _Reduction = "add" if call.attrs["accumulate"] else "update"
    return _scatter(x, coordinates, spread(values, taken), reduction)


@rewrite(ops.index_put)
def broadcasting_index_put(call: Call) -> Expr | None:
    x, indices, values = call.args
    count = sizes.product(shape(ops.index_tensor(x, indices)))
    return None if sizes.equal(count, sizes.product(shape(values))) else index_put(call)

"""Arithmetic, reductions, and operators that make or move elements."""

from __future__ import annotations

import re
from collections.abc import Container
from functools import partial

from termir import ir, ops
from termir.ir import Constant, Expr, ShapeExpr, TypeCheckError, UnsupportedError, dtypes, sizes
from termir.ops import relay

from .table import EXPANSIONS, Ints, as_ints, expands, rank, relax, shape_of, tensor

_NO_END = 2**63 - 1
_RENAMED = {
    "cast": "astype",
    "transpose": "permute_dims",
    "concatenate": "concat",
    "reverse": "flip",
    "fast_exp": "exp",
    "fast_tanh": "tanh",
    "fast_erf": "erf",
    "nn.fast_softmax": "nn.softmax",
    "shape_of": "relay.shape_of",
    "vm.shape_of": "relay.shape_of",
}
EXPANSIONS.update({old: partial(relax, new) for old, new in _RENAMED.items()})

expands("clip")(lambda x, *, a_min, a_max: ops.clip(x, a_min, a_max))
expands("tile")(lambda x, *, reps: ops.tile(x, repeats=reps))
expands("einsum")(lambda operands, *, equation: ops.einsum(operands, subscripts=equation))
expands("cast_like")(lambda x, like: relax("astype", x, dtype=tensor(like).dtype))
expands("ndarray_size")(lambda x, *, dtype="int32": ops.astype(ops.size(x), dtype=dtype))
expands("zeros", "ones")(lambda name, *, shape, dtype: relax(name, ShapeExpr(shape), dtype=dtype))
expands("full")(lambda x, *, shape, dtype=None: ops.full(ShapeExpr(shape), x, dtype=dtype))
expands("broadcast_to")(lambda x, *, shape, dtype=None: ops.broadcast_to(x, shape))
expands("broadcast_to_like")(lambda x, like: ops.broadcast_to(x, _shape_value(like)))
expands("collapse_sum_to")(lambda x, _, *, shape, dtype=None: ops.collapse_sum_to(x, shape))


def _shape_value(x: Expr) -> Expr:
    shape = tensor(x).shape
    return ops.shape_of(x) if shape is None or None in shape else ShapeExpr(shape)


def _as_dtype(x: Expr, dtype: str | None) -> Expr:
    return x if dtype is None or dtype == tensor(x).dtype else ops.astype(x, dtype=dtype)


def _is_integer(x: Expr) -> bool:
    return dtypes.is_integer(tensor(x).dtype)


# Elementwise


@expands("log", "exp", "sqrt")
def _real(name: str, x: Expr) -> Expr:
    """Relay lets these take integers, and truncates the result."""
    if _is_integer(x):
        return _as_dtype(relax(name, _as_dtype(x, "float64")), tensor(x).dtype)
    return relax(name, x)


@expands("round")
def _round(x: Expr) -> Expr:
    """Halves go away from zero, where Relax's go to the even neighbour."""
    if _is_integer(x):
        return ops.round(x)
    whole = ops.trunc(x)
    return ops.where(ops.greater_equal(ops.abs(x - whole), 0.5), whole + ops.sign(x), whole)


@expands("trunc_divide")
def _trunc_divide(a: Expr, b: Expr) -> Expr:
    return ops.divide(a, b) if _is_integer(a) else ops.trunc(a / b)


@expands("trunc_mod")
def _trunc_mod(a: Expr, b: Expr) -> Expr:
    return ops.mod(a, b) if _is_integer(a) else a - ops.trunc(a / b) * b


@expands("where")
def _where(condition: Expr, a: Expr, b: Expr) -> Expr:
    is_bool = tensor(condition).dtype in (None, "bool")
    return ops.where(condition if is_bool else ops.not_equal(condition, 0), a, b)


# Reductions


def _reduced_axes(x: Expr, axis: int | Ints | None, exclude: bool) -> Ints | None:
    """An empty list means every axis, as None does."""
    if axis is None or axis == ():
        return None
    listed = as_ints(axis)
    if not exclude:
        return listed
    return tuple(n for n in range(rank(x)) if n not in listed and n - rank(x) not in listed)


@expands("sum", "mean", "prod", "max", "min")
def _reduce(
    name: str, x: Expr, *, axis: Ints | None = None, keepdims: bool = False, exclude: bool = False
) -> Expr:
    return relax(name, x, axis=_reduced_axes(x, axis, exclude), keepdims=bool(keepdims))


@expands("all", "any")
def _quantify(
    name: str, x: Expr, *, axis: Ints | None = None, keepdims: bool = False, exclude: bool = False
) -> Expr:
    """By a count of the elements that decide it, which is 0 if there are no elements."""
    deciding = ops.astype(ops.logical_not(x) if name == "all" else x, dtype="int64")
    count = _reduce("sum", deciding, axis=axis, keepdims=keepdims, exclude=exclude)
    return relax("equal" if name == "all" else "not_equal", count, 0)


@expands("variance")
def _variance(
    x: Expr,
    mean: Expr,
    *,
    axis: Ints | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    unbiased: bool = False,
) -> Expr:
    """Around the mean that it is given. TVM adds float16 up in float32."""
    dtype, over = tensor(x).dtype, partial(_reduce, axis=axis, keepdims=keepdims, exclude=exclude)
    squares = _as_dtype((x - mean) * (x - mean), "float32" if dtype == "float16" else dtype)
    if not unbiased:
        return _as_dtype(over("mean", squares), dtype)
    return _as_dtype(over("sum", squares) / (over("sum", ops.ones_like(squares)) - 1), dtype)


@expands("argmax", "argmin")
def _arg_reduce(
    name: str,
    x: Expr,
    *,
    axis: Ints | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    select_last_index: bool = False,
) -> Expr:
    """An int32, which counts through all the reduced axes in row-major order."""
    axes = _reduced_axes(x, axis, exclude)
    if not select_last_index and (axes is None or len(axes) == 1):
        return _as_dtype(relax(name, x, axis=axes and axes[0], keepdims=bool(keepdims)), "int32")
    every = range(rank(x))
    reduced = list(every) if axes is None else sorted(every[n] for n in axes)
    kept = [n for n in every if n not in reduced]
    rows = reshape(ops.permute_dims(x, axes=kept + reduced), newshape=(*[0] * len(kept), -1))
    if select_last_index:
        last = relax("take", relay.shape_of(rows), ir.const(len(kept)), axis=0) - 1
        found = last - _as_dtype(relax(name, ops.flip(rows, axis=-1), axis=-1), "int32")
    else:
        found = _as_dtype(relax(name, rows, axis=-1), "int32")
    return ops.expand_dims(found, axis=reduced) if keepdims else found


@expands("sort", "argsort")
def _sort(name: str, x: Expr, *, axis: int = -1, is_ascend: bool = True, dtype: str = "") -> Expr:
    if name == "sort":
        return ops.sort(x, axis=axis, descending=not is_ascend)
    return ops.argsort(x, axis=axis, descending=not is_ascend, dtype=dtype or "int32")


@expands("topk")
def _topk(x: Expr, *, is_ascend: bool = False, **attrs: object) -> Expr:
    return relax("topk", x, **{"largest": not is_ascend, **attrs})


# Making and moving


@expands("arange")
def _arange(*bounds: Expr, start: object, stop: object, step: object, dtype: str) -> Expr:
    """The attributes repeat the operands."""
    numbers = [bound.data.item() for bound in bounds if isinstance(bound, Constant)]
    if len(numbers) != 3:
        raise UnsupportedError("arange needs three literals as its operands")
    return relax("arange", *numbers, dtype=dtype)


@expands("one_hot")
def _one_hot(
    indices: Expr, on: Expr, off: Expr, *, depth: int = 1, axis: int = -1, dtype: str | None = None
) -> Expr:
    if isinstance(on.ty, ir.PrimType):
        return ops.one_hot(indices, on, off, depth=depth, axis=axis)
    is_hot = ops.equal(ops.one_hot(indices, 1, 0, depth=depth, axis=axis), 1)
    return ops.where(is_hot, _as_dtype(on, dtype), _as_dtype(off, dtype))


@expands("reshape")
def reshape(x: Expr, *, newshape: Ints, allowzero: bool = False) -> Expr:
    if allowzero and 0 in as_ints(newshape):
        return ops.reshape(x, ShapeExpr(newshape))
    general: Expr = relay.reshape(x, newshape=as_ints(newshape))
    new = tensor(general).shape
    return general if new is None or None in new else ops.reshape(x, ShapeExpr(new))


expands("vm.reshape_tensor")(lambda x, _, *, newshape: reshape(x, newshape=newshape))
expands("nn.batch_flatten")(lambda x: reshape(x, newshape=(0, -1)))


@expands("reshape_like")
def _reshape_like(
    x: Expr,
    like: Expr,
    *,
    lhs_begin: int = 0,
    lhs_end: int | None = None,
    rhs_begin: int = 0,
    rhs_end: int | None = None,
) -> Expr:
    if (lhs_begin, lhs_end, rhs_begin, rhs_end) == (0, None, 0, None):
        return ops.reshape(x, _shape_value(like))
    shape = list(shape_of(x))
    shape[lhs_begin:lhs_end] = shape_of(like)[rhs_begin:rhs_end]
    if None in shape:
        raise UnsupportedError("reshape_like of a part of a shape needs known sizes")
    return ops.reshape(x, ShapeExpr(tuple(shape)))


@expands("split")
def _split(x: Expr, *, indices_or_sections: int | Ints, axis: int = 0) -> Expr:
    """In Relay even one piece is a tuple."""
    pieces = ops.split(x, indices_or_sections=indices_or_sections, axis=axis)
    return ir.Tuple((pieces,)) if isinstance(pieces.ty, ir.TensorType) else pieces


@expands("expand_dims")
def expand_dims(x: Expr, *, axis: int | Ints, num_newaxis: int = 1) -> Expr:
    if isinstance(axis, int):
        if not 0 <= num_newaxis <= 64:
            raise TypeCheckError(f"expand_dims cannot add {num_newaxis} axes")
        axis = tuple(axis + n if axis >= 0 else axis - n for n in range(num_newaxis))
    return ops.expand_dims(x, axis=axis)


@expands("strided_slice")
def _strided_slice(
    x: Expr,
    *,
    begin: Ints,
    end: Ints,
    strides: Ints | None = None,
    slice_mode: str = "end",
    axes: Ints | None = None,
) -> Expr:
    """Short lists are filled up. A backward slice ends at 0 by default, as in `StridedSliceRel`."""
    strides = strides or ()
    count = len(axes) if axes else max(len(begin), len(end), len(strides[: tensor(x).ndim]))
    steps = (*strides, *[1] * count)[:count]
    begin = (*begin, *[0 if step > 0 else _NO_END for step in steps[len(begin) :]])
    if slice_mode == "size":
        end = tuple(_NO_END if size < 0 else first + size for first, size in zip(begin, end))
        steps = (1,) * count
    end = (*end, *[_NO_END if step > 0 else 0 for step in steps[len(end) :]])
    return ops.strided_slice(x, axes or tuple(range(count)), begin, end, steps)


@expands("take")
def _take(
    x: Expr, indices: Expr, *, axis: int | None = None, batch_dims: int = 0, mode: str = "clip"
) -> Expr:
    if batch_dims:
        raise UnsupportedError("take with batch_dims is not supported")
    if axis is None:
        x, axis = reshape(x, newshape=(-1,)), 0
    return relax("take", x, indices, axis=axis, mode=mode)


def _coordinates_last(indices: Expr) -> Expr:
    """Relay has the coordinates on the first axis."""
    if rank(indices) == 1:
        return indices
    return relax("permute_dims", indices, axes=[*range(1, rank(indices)), 0])


@expands("gather_nd")
def _gather_nd(x: Expr, indices: Expr, *, batch_dims: int = 0, index_rank: object = None) -> Expr:
    return ops.gather_nd(x, _coordinates_last(indices), batch_dims=batch_dims)


@expands("scatter_nd")
def _scatter_nd(x: Expr, indices: Expr, updates: Expr, *, mode: str = "update") -> Expr:
    return relax("scatter_nd", x, _coordinates_last(indices), updates, reduction=mode)


@expands("layout_transform")
def _layout_transform(x: Expr, *, src_layout: str, dst_layout: str) -> Expr:
    """Between layouts such as NCHW and NCHW4c, where `4c` is the inner part of the axis `C`."""
    old, new = (re.findall(r"(\d*)([A-Za-z])", layout) for layout in (src_layout, dst_layout))
    extents = dict(zip([axis for _, axis in old], shape_of(x), strict=True))
    whole = [axis for _, axis in old if axis.isupper()]
    factors = {axis: int(factor) for factor, axis in new if factor}

    def paired(present: Container[str]) -> list[str]:
        return [part for axis in whole for part in (axis, axis.lower()) if part in present]

    split: dict[str, ir.Size] = dict(factors)
    for axis in whole:
        size = sizes.product([extents[axis], extents.get(axis.lower(), 1)])
        split[axis] = sizes.apply("floordiv", size, factors.get(axis.lower(), 1))
    x = ops.permute_dims(x, axes=[list(extents).index(axis) for axis in paired(extents)])
    x = ops.reshape(x, [split[axis] for axis in paired(split)])
    return ops.permute_dims(x, axes=[paired(split).index(axis) for _, axis in new])

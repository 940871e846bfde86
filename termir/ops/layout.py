"""`layout_transform`, and the index maps that it takes.

An index map is plain data: `lambda i, j: (j, i // 4)` is

    (2, (("axis", 1), ("floordiv", ("axis", 0), 4)))
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice, permutations
from typing import TypeAlias, TypeVar

import numpy as np

from termir.ir import (
    Expr,
    OpKind,
    PrimValue,
    Shape,
    Size,
    SizeExpr,
    SizeOp,
    SizeVar,
    TensorType,
    Type,
    dtypes,
    operator,
    sizes,
)
from termir.ir import domains as dom
from termir.ir.sizes import Known

from .common import Array, ceil_divide, derived_type, require, require_rank, static
from .operands import shape_in

T = TypeVar("T")
Index: TypeAlias = "int | tuple[str, *tuple[Index, ...]]"
IndexMap: TypeAlias = tuple[int, tuple[Index, ...]]
_Interval: TypeAlias = tuple[Size, Size]

_ARITHMETIC = ("add", "sub", "mul", "floordiv", "floormod")
_MAX_DEPTH = 32


def index_map_of(params: Sequence[SizeVar], indices: Sequence[Size]) -> IndexMap:
    """The map from the variables `params` to sizes that are written over them."""

    def plain(size: Size, depth: int) -> Index:
        require(depth < _MAX_DEPTH, f"an index map nests at most {_MAX_DEPTH} deep")
        if type(size) is SizeOp:
            return (size.op, *[plain(arg, depth + 1) for arg in size.args])
        require(type(size) is int or size in params, f"{size} is not an index of the map")
        return size if type(size) is int else ("axis", params.index(size))

    return len(params), tuple(plain(index, 0) for index in indices)


def _fold(index: Index, axes: Sequence[T], apply: Callable[..., T], depth: int = 0) -> T | int:
    if isinstance(index, int):
        return index
    name, *args = index
    if name == "axis" and isinstance(args[0], int):
        return axes[args[0]]
    require(name in _ARITHMETIC, f"an index map cannot use {name!r}")
    require(depth < _MAX_DEPTH, f"an index map nests at most {_MAX_DEPTH} deep")
    return apply(name, *[_fold(arg, axes, apply, depth + 1) for arg in args])


def index_map_at(index_map: IndexMap, params: Sequence[SizeExpr]) -> tuple[Known, ...]:
    """The map's results, as they were written, over these variables."""
    return tuple(_fold(i, params, lambda op, *args: SizeOp(op, args)) for i in index_map[1])


def _range(op: str, *parts: int | _Interval) -> _Interval:
    """Interval arithmetic, on pairs of the least value and one past the greatest."""
    (low, stop), (low2, stop2) = [
        (part, part + 1) if isinstance(part, int) else part for part in parts
    ]
    apply, high, high2 = sizes.apply, sizes.total((stop, -1)), sizes.total((stop2, -1))
    if op == "floormod":
        return 0, high2
    if op == "floordiv":
        return apply(op, low, high2), ceil_divide(stop, low2)
    if op == "sub":
        return apply(op, low, high2), apply(op, stop, low2)
    ends = apply(op, low, low2), apply(op, high, high2)
    negated = op == "mul" and (sizes.at_most(stop, 0) or sizes.at_most(stop2, 0))
    return ends[negated], sizes.total((ends[not negated], 1))


def _mapped_shape(shape: Shape, index_map: IndexMap) -> Shape:
    axes: list[_Interval] = [(0, size) for size in shape]
    ranges = [_fold(index, axes, _range) for index in index_map[1]]
    return tuple(found + 1 if isinstance(found, int) else found[1] for found in ranges)


@operator("layout_transform", kind=OpKind.INJECTIVE)
def layout_transform(
    x: TensorType, *, index_map: IndexMap, pad_value: PrimValue | None = None
) -> Type:
    """`result[index_map(i)] = x[i]`, with `pad_value`, or else 0, where nothing lands.

    The map may be given as a Python function of the indices.
    """
    require_rank(x, index_map[0])
    if pad_value is not None:
        require(x.dtype in (None, pad_value.dtype), "the padding must have the tensor's dtype")
    return derived_type(_mapped_shape(x.shape or (None,) * index_map[0], index_map), x.dtype, x)


@layout_transform.normalize
def _(
    x: Expr,
    index_map: IndexMap | Callable[..., Known | Sequence[Known]],
    pad_value: PrimValue | float | None,
) -> dict[str, object]:
    if callable(index_map):
        code = index_map.__code__
        params = [SizeVar(name) for name in code.co_varnames[: code.co_argcount]]
        indices = index_map(*params)
        index_map = index_map_of(params, indices if isinstance(indices, Sequence) else [indices])
    if isinstance(pad_value, (int, float)):
        dtype = x.ty.dtype
        require(
            dtypes.is_float(dtype) or type(pad_value) is not float,
            "the padding must have the tensor's dtype",
        )
        pad_value = PrimValue(
            float(pad_value) if dtypes.is_float(dtype) else pad_value, dtype or "int64"
        )
    return {"index_map": index_map, "pad_value": pad_value}


@layout_transform.meaning
def _(x: Array, *, index_map: IndexMap, pad_value: PrimValue | None) -> Array:
    shape = [static(size) for size in _mapped_shape(x.shape, index_map)]
    result = np.full(shape, 0 if pad_value is None else pad_value.value, x.dtype)
    grid = np.indices(x.shape, sparse=True)
    places = [_fold(i, grid, lambda op, a, b: sizes.FUNCTIONS[op](a, b)) for i in index_map[1]]
    result[tuple(np.broadcast_to(place, x.shape) for place in places)] = x
    return result


def _index_maps(x: TensorType) -> dom.Domain:
    """Permutations, and each axis split into blocks of 2, which may need padding."""
    axes = [("axis", i) for i in range(len(shape_in(x)))]
    maps: list[Sequence[object]] = [*islice(permutations(axes[::-1]), 24)]
    for i, axis in enumerate(axes):
        maps.append([*axes[:i], ("floordiv", axis, 2), *axes[i + 1 :], ("floormod", axis, 2)])
    return dom.Like([(len(axes), tuple(indices)) for indices in maps])


layout_transform.def_domains(index_map=_index_maps, pad_value=dom.Like((None, 0, 1)))

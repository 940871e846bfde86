"""Resampling of images and volumes."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from termir.ir import (
    Expr,
    Op,
    OpKind,
    PrimValue,
    Shape,
    ShapeExpr,
    ShapeType,
    SizeExpr,
    TensorType,
    Type,
    TypeCheckError,
    operator,
)

from .common import Array, cast, rank_only, require, require_choice, same_size, unknown
from .nn.checks import shape_of_rank
from .nn.kernels import along, wide
from .nn.layout import channels_first, convert_array, convert_shape, laid_out
from .nn.spelling import per_axis

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round": np.rint,
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    # The margin keeps a whole coordinate whole, whichever way its computation was rounded.
    "floor": lambda at: np.floor(at + 1e-5),
    "ceil": lambda at: np.ceil(at - 1e-5),
}

# Where sample `i` of `new` lies among `old` pixels, given a region of interest from `a` to `b`.
_COORDINATES: dict[str, Callable[..., Any]] = {
    "half_pixel": lambda i, old, new, a, b: (i + 0.5) * (old / new) - 0.5,
    "pytorch_half_pixel": lambda i, old, new, a, b: ((i + 0.5) * (old / new) - 0.5) * (new > 1),
    "tf_half_pixel_for_nn": lambda i, old, new, a, b: (i + 0.5) * (old / new),
    "asymmetric": lambda i, old, new, a, b: i * old / new,
    "align_corners": lambda i, old, new, a, b: i * (old - 1) / max(new - 1, 1),
    "tf_crop_and_resize": lambda i, old, new, a, b: (
        (old - 1) * (a + (b - a) * (i / (new - 1) if new > 1 else i + 0.5))
    ),
}


def _size_operand(size: Any, rank: int) -> Any:
    values = per_axis((size,) if isinstance(size, SizeExpr) else size, rank)
    return values if isinstance(values, Expr) else ShapeExpr(tuple(values))


def _target(size: Expr, *ranks: int) -> Shape:
    """The sizes that an operand asks for. As in TVM, only a literal shape tells them."""
    if type(size.ty) is not ShapeType or size.ty.ndim not in ranks:
        raise TypeCheckError(f"size must be a shape of {' or '.join(map(str, ranks))} values")
    return size.values if isinstance(size, ShapeExpr) else (None,) * len(size.ty.values or ())


def _cubic(distance: Array, alpha: float) -> Array:
    """Keys' kernel, for distances up to 2."""
    near = ((alpha + 2) * distance - (alpha + 3)) * distance**2 + 1
    return np.where(distance <= 1, near, alpha * (distance - 1) * (distance - 2) ** 2)


def _taps(at: Array, size: int, method: str, alpha: float, exclude: int) -> tuple[Array, Array]:
    """The pixels that each sample blends and their weights, one row a tap."""
    pixels = np.floor(at) + np.array([[0], [1]] if method == "linear" else [[-1], [0], [1], [2]])
    if method == "linear":
        return pixels, 1 - np.abs(pixels - at)
    weights = _cubic(np.abs(pixels - at), alpha)
    if exclude:
        weights = weights * ((pixels >= 0) & (pixels < size))
        weights = weights / weights.sum(0)
    return pixels, weights


def _pixels(x: Array, index: Array, axis: int) -> Array:
    return x.take(index.astype(np.intp), axis, mode="clip")


def _resized(
    data: Array,
    size: tuple[int, ...],
    *,
    roi: tuple[float, ...],
    layout: str,
    method: str,
    coordinate_transformation_mode: str,
    rounding_method: str,
    cubic_alpha: float,
    cubic_exclude: int,
    extrapolation_value: float,
    out_dtype: str | None,
) -> Array:
    """Every method is separable, so the axes are resized one after another."""
    rank, mode = len(size), coordinate_transformation_mode
    x, outside = convert_array(data, layout, channels_first(rank)), np.False_
    rounding = rounding_method or ("round" if mode == "align_corners" else "floor")
    if method != "nearest_neighbor":
        x = cast(x, "float64" if x.itemsize > 4 else "float32")
    for axis, new in enumerate(size, 2):
        old = x.shape[axis]
        at = _COORDINATES[mode](np.arange(new), old, max(new, 1), *roi[axis - 2 :: rank])
        if method == "nearest_neighbor":
            x = _pixels(x, _ROUNDINGS[rounding](at), axis)
        else:
            pixels, weights = _taps(at, old, method, cubic_alpha, cubic_exclude)
            taps = zip(pixels, weights.astype(x.dtype))
            x = reduce(np.add, (_pixels(x, i, axis) * along(w, (axis,), x.ndim) for i, w in taps))
        outside = outside | along((at < 0) | (at > old - 1), (axis,), x.ndim)
    if mode == "tf_crop_and_resize":
        x = np.where(outside, extrapolation_value, x)
    return convert_array(cast(x, out_dtype or data.dtype.name), channels_first(rank), layout)


def _resize(rank: int, default_rounding: str) -> Op:
    plain, whole = channels_first(rank), (0.0, 0.0) * rank

    @operator(f"image.resize{rank}d", kind=OpKind.INJECTIVE)
    def op(
        data: TensorType,
        size: Expr,
        *,
        roi: Any = whole,
        layout: str = plain,
        method: str = "linear",
        coordinate_transformation_mode: str = "half_pixel",
        rounding_method: str = default_rounding,
        cubic_alpha: float = -0.75,
        cubic_exclude: int = 0,
        extrapolation_value: float = 0.0,
        out_dtype: str | None = None,
    ) -> Type:
        """The data sampled at `size` places along its spatial axes."""
        require_choice("method", method, "nearest_neighbor", "linear", "cubic")
        mode = coordinate_transformation_mode
        require_choice("coordinate_transformation_mode", mode, *_COORDINATES)
        require_choice("rounding_method", rounding_method, "", *_ROUNDINGS)
        require(len(roi) == 2 * rank, f"roi must have {2 * rank} values")
        x, target = convert_shape(data.shape, layout, plain), _target(size, rank)
        return laid_out((*x[:2], *target), layout, out_dtype or data.dtype, x, target)

    @op.normalize
    def _(size: Any, roi: Any, **_: Any) -> dict[str, Any]:
        ends = (roi or 0.0,) * 2 * rank if roi is None or isinstance(roi, (int, float)) else roi
        floats = [float(end.value if isinstance(end, PrimValue) else end) for end in ends]
        return {"size": _size_operand(size, rank), "roi": floats}

    op.meaning(_resized)
    return op


resize2d, resize3d = _resize(2, "round"), _resize(3, "")


@operator("image.affine_grid", kind=OpKind.INJECTIVE)
def affine_grid(data: TensorType, size: Expr, *, align_corners: bool = True) -> Type:
    """Each matrix of a batch applied to a grid over [-1, 1]: `(batch, coordinate, *size)`."""
    x, target = shape_of_rank(data, 3, "the data"), _target(size, 2, 3)
    same_size(x[1], len(target), "rows and spatial axes")
    same_size(x[2], len(target) + 1, "columns and homogeneous coordinates")
    shape = (x[0], len(target), *target)
    return TensorType(
        unknown(len(shape)) if rank_only(x) or rank_only(target) else shape, data.dtype
    )


affine_grid.normalize(lambda size, **_: {"size": _size_operand(size, 2)})


@affine_grid.meaning
def _(data: Array, size: tuple[int, ...], *, align_corners: bool) -> Array:
    x, ndim = wide(data), len(size) + 2
    total = along(x[:, :, -1], (0, 1), ndim)
    for axis, count in enumerate(size, 2):
        edge = 1 if align_corners else 1 - 1 / max(count, 1)
        ticks = along(np.linspace(-edge, edge, count, dtype=x.dtype), (axis,), ndim)
        total = total + along(x[:, :, ndim - 1 - axis], (0, 1), ndim) * ticks
    return cast(total, data.dtype.name)

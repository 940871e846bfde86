"""Resampling of images and volumes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from itertools import product
from typing import Literal

import numpy as np

from termir.ir import (
    Composite,
    Expr,
    Op,
    OpKind,
    Shape,
    ShapeExpr,
    ShapeType,
    Size,
    TensorType,
    Type,
    TypeCheckError,
    operator,
)
from termir.ir import domains as dom

from .arrays import cast, wide
from .common import Array, derived_type, require, same_size
from .nn.checks import common_shape, shape_of_rank
from .nn.kernels import along, as_products, resampling_size
from .nn.layout import (
    channels_first,
    convert_array,
    convert_shape,
    laid_out,
    layouts_of,
    shapes_in,
    told_its_layouts,
)
from .nn.spelling import as_float
from .operands import need
from .unary import astype

Rounding = Literal["round", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", ""]
Coordinates = Literal[
    "half_pixel",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "asymmetric",
    "align_corners",
    "tf_crop_and_resize",
]

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round": np.rint,
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    # The margin keeps a whole coordinate whole, whichever way its computation was rounded.
    "floor": lambda at: np.floor(at + 1e-5),
    "ceil": lambda at: np.ceil(at - 1e-5),
}
_SAMPLINGS = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}

# Where sample `i` of `new` lies among `old` pixels, given a region of interest from `a` to `b`.
_COORDINATES: dict[str, Callable[..., Array]] = {
    "half_pixel": lambda i, old, new, a, b: (i + 0.5) * (old / new) - 0.5,
    "pytorch_half_pixel": lambda i, old, new, a, b: ((i + 0.5) * (old / new) - 0.5) * (new > 1),
    "tf_half_pixel_for_nn": lambda i, old, new, a, b: (i + 0.5) * (old / new),
    "asymmetric": lambda i, old, new, a, b: i * old / new,
    "align_corners": lambda i, old, new, a, b: i * (old - 1) / max(new - 1, 1),
    "tf_crop_and_resize": lambda i, old, new, a, b: (
        (old - 1) * (a + (b - a) * (i / (new - 1) if new > 1 else i + 0.5))
    ),
}


def _size_operand(size: Expr | Size | Sequence[Size], rank: int) -> Expr:
    if isinstance(size, Expr):
        return size
    values = tuple(size) if isinstance(size, (Sequence, np.ndarray)) else (size,)
    return ShapeExpr(values * rank if len(values) == 1 else values)


def _target(size: Expr, *ranks: int) -> Shape:
    """The sizes that an operand asks for. As in TVM, only a literal shape tells them."""
    if type(size.ty) is not ShapeType or size.ty.ndim not in ranks:
        raise TypeCheckError(f"size must be a shape of {' or '.join(map(str, ranks))} values")
    return size.values if isinstance(size, ShapeExpr) else (None,) * len(size.ty.values or ())


def _cubic(distance: Array, alpha: float) -> Array:
    """Keys' kernel, for distances up to 2."""
    near = ((alpha + 2) * distance - (alpha + 3)) * distance**2 + 1
    far = alpha * (distance - 1) * (distance - 2) ** 2
    return np.asarray(np.where(distance <= 1, near, far))


def _taps(at: Array, size: int, method: str, alpha: float, exclude: int) -> tuple[Array, Array]:
    """The pixels that each sample blends and their weights, one row a tap."""
    if method == "nearest":
        return np.rint(at)[None], np.ones_like(at)[None]
    pixels = np.add.outer((0, 1) if method == "linear" else (-1, 0, 1, 2), np.floor(at))
    if method == "linear":
        return pixels, 1 - np.abs(pixels - at)
    weights = _cubic(np.abs(pixels - at), alpha)
    if exclude:
        weights = weights * ((pixels >= 0) & (pixels < size))
        weights = weights / weights.sum(0)
    return pixels, weights


def _pixels(x: Array, index: Array, axis: int) -> Array:
    return np.take(x, index.astype(np.intp), axis, mode="clip")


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
    x, outside = convert_array(data, layout, channels_first(rank)), np.zeros((), bool)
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


@cache
def _target_sizes(rank: int) -> dom.Domain:
    return dom.Like([ShapeExpr(size) for size in product((2, 3, 1, 5, 4), repeat=rank)])


def _resize(rank: int, default_rounding: Rounding) -> Op:
    plain, whole = channels_first(rank), (0.0, 0.0) * rank

    @operator(f"image.resize{rank}d", kind=OpKind.INJECTIVE, precision="follows")
    def op(
        data: TensorType,
        size: Expr,
        *,
        roi: tuple[float, ...] = whole,
        layout: str = plain,
        method: Literal["linear", "nearest_neighbor", "cubic"] = "linear",
        coordinate_transformation_mode: Coordinates = "half_pixel",
        rounding_method: Rounding = default_rounding,
        cubic_alpha: float = -0.75,
        cubic_exclude: int = 0,
        extrapolation_value: float = 0.0,
        out_dtype: str | None = None,
    ) -> Type:
        """The data sampled at `size` places along its spatial axes."""
        require(len(roi) == 2 * rank, f"roi must have {2 * rank} values")
        x, target = convert_shape(data.shape, layout, plain), _target(size, rank)
        return laid_out((*x[:2], *target), layout, out_dtype or data.dtype, data)

    @op.normalize
    def _(
        size: Expr | Shape, roi: float | Sequence[float] | None, **_: object
    ) -> dict[str, object]:
        ends = (roi or 0.0,) * 2 * rank if roi is None or isinstance(roi, (int, float)) else roi
        return {"size": _size_operand(size, rank), "roi": tuple(map(as_float, ends))}

    op.meaning(_resized)
    op.def_scratch(resampling_size)
    told_its_layouts(op, "layout")
    op.def_domains(
        data=lambda layout: dom.TensorOf(shapes_in(layout)),
        size=lambda: _target_sizes(rank),
        roi=dom.Each([dom.Reals((0.0, 0.25, 0.75))] * 2 * rank),
        layout=layouts_of(plain),
    )
    return op


resize2d, resize3d = _resize(2, "round"), _resize(3, "")


def _resize_by_products(
    x: Expr, size: Expr, *, layout: str, out_dtype: str | None, **attrs: object
) -> Expr:
    mode = attrs["coordinate_transformation_mode"]
    need(mode != "tf_crop_and_resize", f"it has none in the mode {mode!r}")
    target = size.ty.values if isinstance(size.ty, ShapeType) else None
    meaning: Callable[..., Array] = _resized
    resize = partial(meaning, layout="NCHW", out_dtype=None, **attrs)
    resized = as_products(x, layout, layout, target or (None, None), resize)
    return astype(resized, dtype=out_dtype or x.ty.dtype)


resize2d.def_gradient(Composite(_resize_by_products))


@operator("image.affine_grid", kind=OpKind.INJECTIVE)
def affine_grid(data: TensorType, size: Expr, *, align_corners: bool = True) -> Type:
    """Each matrix of a batch applied to a grid over [-1, 1]: `(batch, coordinate, *size)`."""
    x, target = shape_of_rank(data, 3, "the data"), _target(size, 2, 3)
    same_size(x[1], len(target), "rows and spatial axes")
    same_size(x[2], len(target) + 1, "columns and homogeneous coordinates")
    return derived_type((x[0], len(target), *target), data.dtype, data)


affine_grid.normalize(lambda size, **_: {"size": _size_operand(size, 2)})
affine_grid.def_domains(
    data=dom.TensorOf(dom.each(dom.SIZE, 2, 3) | dom.each(dom.SIZE, 3, 4)),
    size=lambda data: _target_sizes(3 if data.shape[1] == 3 else 2),
)


@affine_grid.meaning
def _(data: Array, size: tuple[int, ...], *, align_corners: bool) -> Array:
    x, ndim = wide(data), len(size) + 2
    x = x if x.dtype.kind == "f" else x.astype(np.float64)  # the ticks are fractions
    total = along(x[:, :, -1], (0, 1), ndim)
    for axis, count in enumerate(size, 2):
        edge = 1 if align_corners else 1 - 1 / max(count, 1)
        ticks = along(np.linspace(-edge, edge, count, dtype=x.dtype), (axis,), ndim)
        total = total + along(x[:, :, ndim - 1 - axis], (0, 1), ndim) * ticks
    return cast(total, data.dtype.name)


@operator("image.grid_sample")
def grid_sample(
    data: TensorType,
    grid: TensorType,
    *,
    method: Literal["bilinear", "nearest", "bicubic"] = "bilinear",
    layout: str = "NCHW",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = False,
) -> Type:
    """The data read at the places of a grid that is laid out as `affine_grid` gives it."""
    rank = 3 if "D" in layout else 2
    x = convert_shape(data.shape, layout, channels_first(rank))
    places = shape_of_rank(grid, rank + 2, "the grid")
    common_shape(places[:2], (x[0], rank), "the grid and the data")
    return laid_out((*x[:2], *places[2:]), layout, data.dtype, data, grid)


def _grids(data: TensorType, layout: str) -> dom.Domain:
    rank = 3 if "D" in layout else 2
    batch, *_ = convert_shape(data.shape, layout, channels_first(rank))
    return dom.like(data, batch, rank, *[dom.SIZE] * rank)


grid_sample.def_domains(
    data=lambda layout: dom.TensorOf(shapes_in(layout)),
    grid=_grids,
    layout=lambda: layouts_of("NCHW") | layouts_of("NCDHW"),
)


def _brought_inside(at: Array, size: int, padding_mode: str, align_corners: bool) -> Array:
    if padding_mode == "reflection":
        edge, width = (0, max(size - 1, 1)) if align_corners else (-0.5, size)
        at = edge + width - np.abs((at - edge) % (2 * width) - width)
    return at if padding_mode == "zeros" else np.clip(at, 0, size - 1)


@grid_sample.meaning
def _(
    data: Array, grid: Array, *, method: str, layout: str, padding_mode: str, align_corners: bool
) -> Array:
    plain = channels_first(grid.ndim - 2)
    x, taps = wide(convert_array(data, layout, plain)), []
    for size, place in zip(x.shape[2:], wide(grid).swapaxes(0, 1)[::-1]):
        at = (place + 1) * (size - 1) / 2 if align_corners else ((place + 1) * size - 1) / 2
        if method != "bicubic":
            at = _brought_inside(at, size, padding_mode, align_corners)
        pixels, weights = _taps(at, size, _SAMPLINGS[method], -0.75, 0)
        pixels = _brought_inside(pixels, size, padding_mode, align_corners)
        index = pixels.astype(np.intp).clip(0, size - 1)
        taps.append(list(zip(index, weights * (index == pixels))))
    batch, total = along(np.arange(len(x)), (0,), grid.ndim - 1), np.zeros(())
    channels_last = np.moveaxis(x, 1, -1)
    for corner in product(*taps):
        where, shares = zip(*corner)
        total = total + channels_last[batch, *where] * np.prod(shares, 0)[..., None]
    return convert_array(cast(np.moveaxis(total, -1, 1), data.dtype.name), plain, layout)

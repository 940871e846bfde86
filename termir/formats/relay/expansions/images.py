"""Resampling, and trading space for depth or batch."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from termir import ops
from termir.ir import Expr, Size, TensorType, Type, sizes
from termir.ops.manipulate import permuted, reshaped
from termir.ops.nn.layout import convert_shape, relaid
from termir.ops.operands import dims

from .table import (
    EXPANSIONS,
    Ints,
    as_ints,
    expands,
    extent,
    literal,
    relax,
    shape_of,
    tensor,
    types,
)


def spatial_axes(layout: str) -> list[int]:
    letters = re.sub(r"\d", "", layout)
    return [letters.index(axis) for axis in "DHW" if axis in letters]


def resized_type(x: Expr, *others: Expr, layout: str = "", **attrs: object) -> Type:
    """That of `x` with spatial sizes that are not known."""
    shape, dtype = tensor(x).shape, str(attrs.get("out_dtype", "")) or tensor(x).dtype
    if shape is None:
        return TensorType(None, dtype)
    axes = spatial_axes(layout) if layout else range(2, len(shape))
    return TensorType(tuple([None if n in axes else size for n, size in enumerate(shape)]), dtype)


expands("image.affine_grid")(lambda x, *, target_shape: ops.image.affine_grid(x, target_shape))


@expands("image.grid_sample")
def _grid_sample(x: Expr, grid: Expr, *, align_corners: bool = True, **attrs: object) -> Expr:
    return relax("image.grid_sample", x, grid, align_corners=align_corners, **attrs)


def _resampled(
    name: str,
    x: Expr,
    *,
    size: Sequence[Size],
    rounding_method: str = "round",
    cubic_alpha: float = -0.5,
    **attrs: object,
) -> Expr:
    rounding = _rounding(rounding_method, attrs)
    return relax(name, x, tuple(size), rounding_method=rounding, cubic_alpha=cubic_alpha, **attrs)


def _rounding(method: str, attrs: Mapping[str, object]) -> str:
    is_aligned = attrs.get("coordinate_transformation_mode") == "align_corners"
    method = method or ("round" if is_aligned else "floor")
    return "round_prefer_ceil" if method == "round" else method


resample2d: Callable[..., Expr] = partial(_resampled, "image.resize2d")
EXPANSIONS["image.resize3d"] = partial(_resampled, "image.resize3d")


@expands("image.resize2d")
def _resize2d(
    x: Expr, *, size: Sequence[Size], rounding_method: str = "round", **attrs: object
) -> Expr:
    """TOPI divides integers along an axis that grows by a whole factor, whatever the rounding."""

    def resized(x: Expr, size: Sequence[Size], rounding: str) -> Expr:
        return resample2d(x, size=size, rounding_method=rounding, **attrs)

    rounding = _rounding(rounding_method, attrs)
    mode = attrs.get("method"), attrs.get("coordinate_transformation_mode")
    if rounding == "floor" or mode != ("nearest_neighbor", "asymmetric"):
        return resized(x, size, rounding)
    height, width = (shape_of(x)[n] for n in spatial_axes(str(attrs.get("layout", "NCHW"))))
    down, across = (
        "floor"
        if isinstance(old, int) and old and sizes.apply("floormod", new, old) == 0
        else rounding
        for old, new in zip((height, width), size, strict=True)
    )
    if down == across:
        return resized(x, size, down)
    if down == "floor":
        return resized(resized(x, (height, size[1]), across), size, down)
    return resized(resized(x, (size[0], width), down), size, across)


EXPANSIONS["image.resize"] = EXPANSIONS["image.resize2d"]  # its name before TVM 0.8


@expands("image.resize1d")
def _resize1d(
    x: Expr, *, size: Ints, roi: Sequence[float] = (0, 0), layout: str = "NCW", **attrs: object
) -> Expr:
    """As an image of one row."""
    row, (width,), (left, right) = layout.index("W"), as_ints(size), roi
    attrs |= {"size": (1, width), "roi": (0, left, 0, right), "layout": layout.replace("W", "HW")}
    return ops.squeeze(resample2d(ops.expand_dims(x, axis=row), **attrs), row)


def _upsampled(x: Expr, scales: Sequence[float], layout: str, method: str, mode: str) -> Expr:
    def scaled(axis: int, scale: float) -> Size:
        if scale == int(scale) and shape_of(x)[axis] is not None:
            return sizes.product([shape_of(x)[axis], int(scale)])
        return round(np.float32(extent(x, axis)) * np.float32(scale))

    return EXPANSIONS[f"image.resize{len(scales)}d"](
        x,
        size=tuple(map(scaled, spatial_axes(layout), scales)),
        layout=layout,
        method=method.removeprefix("bi").removeprefix("tri"),
        coordinate_transformation_mode=mode,
        rounding_method="",
    )


@expands("nn.upsampling")
def _upsampling(
    x: Expr,
    *,
    scale_h: float,
    scale_w: float,
    layout: str = "NCHW",
    method: str = "nearest_neighbor",
    align_corners: bool = False,
) -> Expr:
    mode = "align_corners" if align_corners else "asymmetric"
    return _upsampled(x, (scale_h, scale_w), layout, method, mode)


@expands("nn.upsampling3d")
def _upsampling3d(
    x: Expr,
    *,
    scale_d: float,
    scale_h: float,
    scale_w: float,
    layout: str = "NCDHW",
    method: str = "nearest_neighbor",
    coordinate_transformation_mode: str = "half_pixel",
) -> Expr:
    scales = (scale_d, scale_h, scale_w)
    return _upsampled(x, scales, layout, method, coordinate_transformation_mode)


types("nn.upsampling", "nn.upsampling3d")(resized_type)


@expands("image.crop_and_resize")
def _crop_and_resize(
    x: Expr,
    boxes: Expr,
    images: Expr,
    *,
    crop_size: Ints,
    method: str = "bilinear",
    **attrs: object,
) -> Expr:
    attrs |= {"size": crop_size, "coordinate_transformation_mode": "tf_crop_and_resize"}
    attrs |= {"method": method.removeprefix("bi"), "rounding_method": ""}
    crops = [
        resample2d(ops.strided_slice(x, [0], [n], [n + 1]), roi=box, **attrs)
        for box, n in zip(literal(boxes).tolist(), literal(images).tolist(), strict=True)
    ]
    none = resample2d(ops.strided_slice(x, [0], [0], [0]), **attrs)
    return ops.concat(crops) if crops else none


@types("image.crop_and_resize")
def _(
    x: Expr, boxes: Expr, images: Expr, *, crop_size: Ints, layout: str = "NCHW", **attrs: object
) -> Type:
    channels = convert_shape(tensor(x).shape, layout, "NCHW")[1]
    shape = convert_shape((shape_of(images)[0], channels, *crop_size), "NCHW", layout)
    return TensorType(shape, str(attrs.get("out_dtype", "")) or tensor(x).dtype)


def _shuffled(x: Expr, split: Sequence[Size], axes: Sequence[int], new: Sequence[Size]) -> Expr:
    return reshaped(permuted(reshaped(x, split), axes), new)


@expands("nn.depth_to_space")
def _depth_to_space(
    x: Expr, *, block_size: int = 1, layout: str = "NCHW", mode: str = "DCR"
) -> Expr:
    n, c, h, w = dims(x := relaid(x, layout, "NCHW"))
    if mode == "DCR":
        b, c = block_size, c // block_size**2
        x = _shuffled(x, (n, b, b, c, h, w), (0, 3, 4, 1, 5, 2), (n, c, h * b, w * b))
    else:
        x = ops.nn.pixel_shuffle(x, upscale_factor=block_size)
    return relaid(x, "NCHW", layout)


@expands("nn.space_to_depth")
def _space_to_depth(
    x: Expr, *, block_size: int = 1, layout: str = "NCHW", mode: str = "DCR"
) -> Expr:
    n, c, h, w = dims(x := relaid(x, layout, "NCHW"))
    b, h, w = block_size, h // block_size, w // block_size
    x = _shuffled(x, (n, c, h, b, w, b), (0, 3, 5, 1, 2, 4), (n, c * b * b, h, w))
    return relaid(x, "NCHW", layout)


@expands("nn.space_to_batch_nd")
def _space_to_batch(
    x: Expr, *, block_shape: Ints = (1, 1), paddings: Sequence[Ints], pad_value: float = 0.0
) -> Expr:
    count, rest = len(block_shape), dims(x, 1 + len(block_shape))
    widths = [0, 0, *[width for pair in paddings for width in pair], *[0, 0] * len(rest)]
    batch, *space = dims(x := ops.nn.pad(x, widths, pad_value=pad_value))
    cells = [size // block for size, block in zip(space, block_shape)]
    split = [batch, *[size for pair in zip(cells, block_shape) for size in pair], *rest]
    end = 2 * count + 1
    axes = [*range(2, end, 2), 0, *range(1, end, 2), *range(end, len(split))]
    return _shuffled(x, split, axes, [batch * math.prod(block_shape), *cells, *rest])


@expands("nn.batch_to_space_nd")
def _batch_to_space(x: Expr, *, block_shape: Ints = (1, 1), crops: Sequence[Ints]) -> Expr:
    count, (batch, *cells) = len(block_shape), dims(x)
    batch //= math.prod(block_shape)
    split, rest = [*block_shape, batch, *cells], cells[count:]
    pairs = [axis for n in range(count) for axis in (count + 1 + n, n)]
    axes = [count, *pairs, *range(2 * count + 1, len(split))]
    space = [size * block for size, block in zip(cells, block_shape)]
    x = _shuffled(x, split, axes, [batch, *space, *rest])
    ends = [size - after for size, (_, after) in zip(space, crops, strict=True)]
    return ops.strided_slice(x, [*range(1, count + 1)], [before for before, _ in crops], ends)

"""Operators of object detection. They are typed and carried, but have no meaning to run."""

from __future__ import annotations

from typing import Literal

from termir.ir import Shape, Size, TensorType, TupleType, Type, operator, sizes

from .common import common_dtype, derived_type, require
from .nn.checks import check_integers, common_shape, shape_of_rank
from .nn.layout import convert_shape, laid_out
from .nn.spelling import spatial


def _results(source: TensorType, *parts: tuple[Shape, str | None]) -> TupleType:
    return TupleType(tuple(derived_type(shape, dtype, source) for shape, dtype in parts))


def _check_columns(width: Size, score_index: int, id_index: int) -> None:
    """A box is a row of `width` numbers; it has no class if `id_index` is -1."""
    for name, column, least in (("score_index", score_index, 0), ("id_index", id_index, -1)):
        require(column >= least and not sizes.at_most(width, column), f"{name} is out of range")


@operator("vision.get_valid_counts")
def get_valid_counts(
    data: TensorType, *, score_threshold: float = 0.0, id_index: int = 0, score_index: int = 1
) -> Type:
    """How many boxes pass the threshold, the boxes with those first, and their old indices."""
    x = shape_of_rank(data, 3, "the data")
    _check_columns(x[2], score_index, id_index)
    return _results(data, (x[:1], "int32"), (x, data.dtype), (x[:2], "int32"))


@operator("vision.non_max_suppression")
def non_max_suppression(
    data: TensorType,
    valid_count: TensorType,
    indices: TensorType,
    *,
    max_output_size: int = -1,
    iou_threshold: float = 0.5,
    force_suppress: bool = False,
    top_k: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = 0,
    return_indices: bool = True,
    invalid_to_bottom: bool = False,
    soft_nms_sigma: float = 0.0,
    score_threshold: float = 0.0,
) -> Type:
    """The boxes that no better one overlaps, or their indices and number."""
    x = shape_of_rank(data, 3, "the data")
    for name, ty, rank in (("valid_count", valid_count, 1), ("indices", indices, 2)):
        require(ty.dtype in (None, "int32"), f"{name} must have dtype int32")
        common_shape(shape_of_rank(ty, rank, name), x[:rank], f"{name} and the data")
    _check_columns(x[2], score_index, id_index)
    fits = coord_start >= 0 and not sizes.at_most(x[2], coord_start + 3)
    require(fits, "coord_start must leave room for four coordinates")
    if not return_indices:
        return TensorType(x, data.dtype)
    rescored = [(x, data.dtype)] if soft_nms_sigma > 0 else []
    return _results(data, *rescored, (x[:2], "int32"), ((x[0], 1), "int32"))


@operator("vision.all_class_non_max_suppression")
def all_class_non_max_suppression(
    boxes: TensorType,
    scores: TensorType,
    max_output_boxes_per_class: TensorType,
    iou_threshold: TensorType,
    score_threshold: TensorType,
    *,
    output_format: Literal["onnx", "tensorflow"] = "onnx",
) -> Type:
    """Suppression within each class, with results as ONNX or TensorFlow has them."""
    batch, count, _ = shape_of_rank(boxes, 3, "boxes")
    each = sizes.product((shape_of_rank(scores, 3, "scores")[1], count))
    if output_format == "onnx":
        return _results(boxes, ((sizes.product((batch, each)), 3), "int64"), ((1,), "int64"))
    chosen = (batch, each)
    return _results(boxes, ((*chosen, 2), "int64"), (chosen, "float32"), ((batch,), "int64"))


@operator("vision.multibox_transform_loc")
def multibox_transform_loc(
    cls_pred: TensorType,
    loc_pred: TensorType,
    anchor: TensorType,
    *,
    clip: bool = False,
    threshold: float = 0.0,
    variances: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0),
    keep_background: bool = True,
    apply_softmax: bool = True,
) -> Type:
    """Boxes decoded from offsets to their anchors, and the score of each class for each box."""
    require(len(variances) == 4, "variances must have 4 values")
    batch, _, count = scores = shape_of_rank(cls_pred, 3, "cls_pred")
    common_shape(loc_pred.shape, (batch, sizes.product((count, 4))), "loc_pred and the boxes")
    common_shape(anchor.shape, (1, count, 4), "anchor and the boxes")
    common_dtype(cls_pred, loc_pred, anchor)
    return _results(cls_pred, ((batch, count, 4), cls_pred.dtype), (scores, cls_pred.dtype))


def _regions(data: TensorType, rois: TensorType, pooled_size: tuple[int, ...], layout: str) -> Type:
    check_integers("pooled_size", pooled_size, 2, 1)
    x, regions = convert_shape(data.shape, layout, "NCHW"), shape_of_rank(rois, 2, "rois")
    require(not sizes.differ(regions[1], 5), "a region must be a batch index and 4 coordinates")
    return laid_out((regions[0], x[1], *pooled_size), layout, data.dtype, data, rois)


@operator("vision.roi_align")
def roi_align(
    data: TensorType,
    rois: TensorType,
    *,
    pooled_size: tuple[int, ...],
    spatial_scale: float,
    sample_ratio: int = -1,
    aligned: bool = False,
    layout: Literal["NCHW", "NHWC"] = "NCHW",
    mode: Literal["avg", "max"] = "avg",
) -> Type:
    """Each region of interest, interpolated and pooled to one size."""
    return _regions(data, rois, pooled_size, layout)


@operator("vision.roi_pool")
def roi_pool(
    data: TensorType,
    rois: TensorType,
    *,
    pooled_size: tuple[int, ...],
    spatial_scale: float,
    layout: Literal["NCHW"] = "NCHW",
) -> Type:
    """Each region of interest, max-pooled to one size."""
    return _regions(data, rois, pooled_size, layout)


spatial(roi_align, 2)
spatial(roi_pool, 2)

"""Operators that are only typed. They are rewritten around and printed, and cannot be run."""

from __future__ import annotations

from termir import ops
from termir.ir import Expr, Shape, Size, TensorType, TupleType, Type, sizes

from .table import EXPANSIONS, Ints, rank, shape_of, tensor, types, unchanged_type

_KEY = TensorType((10,), "uint64")


def _tuple(*parts: tuple[Shape, str | None]) -> Type:
    return TupleType(tuple([TensorType(shape, dtype) for shape, dtype in parts]))


types("nn.sparse_add", "qnn.simulated_quantize", "qnn.simulated_dequantize")(unchanged_type)
types("relay.op.annotation.simulated_quantize")(unchanged_type)


# Windows


@types("nn.deformable_conv2d")
def _(x: Expr, _: Expr, weight: Expr, *, deformable_groups: int = 1, **attrs: object) -> Type:
    return EXPANSIONS["nn.conv2d"](x, weight, **attrs).ty


@types("image.dilation2d")
def _(
    x: Expr,
    weight: Expr,
    *,
    dilations: Ints = (1, 1),
    data_layout: str = "NCHW",
    kernel_layout: str = "IHW",
    out_dtype: str | None = None,
    **attrs: object,
) -> Type:
    taps = [shape_of(weight)[kernel_layout.index(axis)] for axis in "HW"]
    attrs |= {"pool_size": taps, "dilation": dilations, "layout": data_layout}
    return tensor(EXPANSIONS["nn.max_pool2d"](x, **attrs)).replace(dtype=out_dtype or x.ty.dtype)


@types("nn.correlation")
def _(
    x: Expr,
    _: Expr,
    *,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    padding: Ints = (0, 0),
    **__: object,
) -> Type:
    span = 2 * (max_displacement + (kernel_size - 1) // 2) + 1
    batch, _channels, *space = shape_of(ops.nn.max_pool2d(x, span, stride1, padding))
    return tensor(x).replace(shape=(batch, (max_displacement // stride2 * 2 + 1) ** 2, *space))


# Detection


@types("vision.get_valid_counts")
def _(boxes: Expr, threshold: Expr, **attrs: object) -> Type:
    shape = shape_of(boxes)
    return _tuple((shape[:1], "int32"), (shape, boxes.ty.dtype), (shape[:2], "int32"))


@types("vision.non_max_suppression")
def _(
    boxes: Expr,
    valid: Expr,
    indices: Expr,
    most: Expr,
    iou: Expr,
    return_indices: bool = True,
    **_: object,
) -> Type:
    batch, count, _width = shape_of(boxes)
    return _tuple(((batch, count), "int32"), ((batch, 1), "int32")) if return_indices else boxes.ty


@types("vision.regular_non_max_suppression")
def _(boxes: Expr, scores: Expr, *, max_detections: int, **attrs: object) -> Type:
    kept = (shape_of(boxes)[0], max_detections)
    found = [(shape, "float32") for shape in ((*kept, 4), kept, kept)]
    return _tuple(*found, (kept[:1], "int32"))


@types("vision.multibox_prior")
def _(x: Expr, *, ratios: tuple[float, ...] = (1,), **attrs: tuple[float, ...]) -> Type:
    count = sizes.product([*shape_of(x)[2:], len(attrs.get("sizes", (1,))) + len(ratios) - 1])
    return TensorType((1, count, 4), x.ty.dtype)


@types("vision.multibox_transform_loc")
def _(
    scores: Expr,
    offsets: Expr,
    anchors: Expr,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    variances: object = None,
    keep_background: bool = False,
) -> Type:
    batch = shape_of(scores)[0]
    return _tuple(((batch, shape_of(anchors)[1], 6), scores.ty.dtype), ((batch,), "int32"))


@types("vision.proposal")
def _(scores: Expr, *_: Expr, rpn_post_nms_top_n: int = 300, **attrs: object) -> Type:
    count = sizes.product([shape_of(scores)[0], rpn_post_nms_top_n])
    return TensorType((count, 5), scores.ty.dtype)


@types("vision.yolo_reorg")
def _(x: Expr, *, stride: int = 1) -> Type:
    return EXPANSIONS["nn.space_to_depth"](x, block_size=stride).ty


# Sparse tensors


@types("nn.sparse_dense")
def _(x: Expr, blocks: Expr, _: Expr, starts: Expr, *, sparse_lhs: bool = False) -> Type:
    height: Size = shape_of(blocks)[1] if rank(blocks) == 3 else 1
    rows = sizes.product([sizes.apply("sub", shape_of(starts)[0], 1), height])
    return tensor(x).replace(shape=(rows, shape_of(x)[0]) if sparse_lhs else (shape_of(x)[0], rows))


types("nn.sparse_transpose")(lambda *parts: TupleType(tuple([part.ty for part in parts])))


@types("sparse_fill_empty_rows")
def _(indices: Expr, *others: Expr) -> Type:
    return _tuple(((None, shape_of(indices)[1]), "int64"), *[((None,), "int64")] * 2)


@types("sparse_reshape")
def _(indices: Expr, old: Expr, new: Expr) -> Type:
    return TupleType((tensor(indices).replace(shape=shape_of(indices)[:1] + shape_of(new)), new.ty))


# Random numbers, each with the next key

types("random.threefry_split")(lambda key: TupleType((_KEY, _KEY)))


@types("random.threefry_generate", "random.uniform", "random.normal")
def _(key: Expr, *bounds: Expr, out_shape: Ints, out_dtype: str = "uint64") -> Type:
    return TupleType((_KEY, TensorType(out_shape, out_dtype)))


@types("random.multinomial")
def _(key: Expr, weights: Expr, *, num_samples: int = 1) -> Type:
    return TupleType((_KEY, TensorType((*shape_of(weights)[:-1], num_samples), "int32")))

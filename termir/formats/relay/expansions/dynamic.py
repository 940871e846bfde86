"""The operators under `dyn.`, which take as operands what their static twins take as attributes.

Those that only take a shape are ONNX's, which `simplify` makes static once the shape is known.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from termir import ops
from termir.ir import Constant, Expr, TensorType, TupleType, Type, const
from termir.ops.common import positive_axis, with_size
from termir.ops.operands import need

from .images import resample2d, resized_type, spatial_axes
from .table import (
    EXPANSIONS,
    cast,
    expands,
    extent,
    literal,
    of_rank,
    rank,
    relax,
    same_rank,
    shape_of,
    tensor,
    types,
)

_SCALARS = ("k", "depth", "axis", "scale_d", "scale_h", "scale_w")
_REALS = ("scale_d", "scale_h", "scale_w")


def _attribute(name: str, x: Expr) -> object:
    """Importers pass sizes as floats too, which TVM truncates."""
    values = literal(x) if name in _REALS else literal(x).astype("int64")
    return values.item() if name in _SCALARS else tuple(values.tolist())


def _static(name: str, *moved: str) -> Callable[..., Expr]:
    """The expansion in which the last operands become these attributes of the static operator."""

    def expand(*args: Expr, **attrs: object) -> Expr:
        values = map(_attribute, moved, args[-len(moved) :])
        return EXPANSIONS[name](*args[: -len(moved)], **attrs | dict(zip(moved, values)))

    return expand


EXPANSIONS.update(
    {
        "dyn.tile": _static("tile", "reps"),
        "dyn.topk": _static("topk", "k"),
        "dyn.one_hot": _static("one_hot", "depth"),
        "dyn.expand_dims": _static("expand_dims", "axis"),
        "dyn.sparse_to_dense": _static("sparse_to_dense", "output_shape"),
        "dyn.strided_slice": _static("strided_slice", "begin", "end", "strides"),
        "dyn.nn.upsampling": _static("nn.upsampling", "scale_h", "scale_w"),
        "dyn.nn.upsampling3d": _static("nn.upsampling3d", "scale_d", "scale_h", "scale_w"),
    }
)
expands("dyn.squeeze")(lambda x, axes, axis=None: ops.squeeze(x, literal(axes).tolist()))


@expands("dyn.image.resize2d")
def _resize(x: Expr, sizes: Expr, region: Expr, **attrs: object) -> Expr:
    """A size with a fraction sets the scale, and its whole part the number of samples."""
    exact = literal(sizes).astype(np.float64)
    whole, axes = exact.astype(int), spatial_axes(str(attrs.get("layout", "NCHW")))
    attrs |= {"size": whole.tolist(), "roi": literal(region).tolist()}
    if (whole == exact).all():
        return resample2d(x, **attrs)
    mode = attrs.get("coordinate_transformation_mode", "half_pixel")
    need(mode in ("half_pixel", "asymmetric", "align_corners"), f"{mode} needs whole sizes")
    old = np.array([extent(x, axis) for axis in axes])
    step = (old - 1) / (exact - 1) if mode == "align_corners" else old / exact
    first = (step - 1) / 2 if mode == "half_pixel" else 0 * step
    # The samples span a region of interest. A margin keeps it inside, where nothing is filled in.
    margin = 0 if attrs.get("cubic_exclude") else 1
    need(margin or (step >= 1).all(), "cubic_exclude needs whole sizes to enlarge an image")
    widths = [margin * (axis in axes) for axis in range(rank(x)) for _ in "<>"]
    ends = (np.array([first, first + step * (whole - 1)]) + margin) / (old + 2 * margin - 1)
    if mode == "align_corners" and attrs.get("rounding_method") == "":
        attrs["rounding_method"] = "round"
    attrs |= {"roi": ends.ravel().tolist(), "coordinate_transformation_mode": "tf_crop_and_resize"}
    return resample2d(ops.nn.pad(x, widths, pad_mode="replicate"), **attrs)


@expands("dyn.nn.pad")
def _pad(x: Expr, widths: Expr, value: Expr, **attrs: object) -> Expr:
    return EXPANSIONS["nn.pad"](x, value, **attrs | {"pad_width": literal(widths).tolist()})


@expands("dyn.reshape")
def _reshape(x: Expr, shape: Expr, *, newshape: object = None, allowzero: bool = False) -> Expr:
    if isinstance(shape, Constant):
        return EXPANSIONS["reshape"](x, newshape=_attribute("newshape", shape), allowzero=allowzero)
    return relax("onnx.reshape", x, cast(shape, "int64"), allowzero=bool(allowzero))


@expands("dyn.broadcast_to")
def _broadcast_to(x: Expr, sizes: Expr, *, shape: object = None, dtype: str = "") -> Expr:
    return relax("onnx.expand", x, cast(sizes, "int64"))


@expands("dyn.full")
def _full(value: Expr, sizes: Expr, *, shape: object = None, dtype: str | None = None) -> Expr:
    return relax("onnx.full", cast(sizes, "int64"), cast(value, dtype))


@expands("dyn.zeros", "dyn.ones")
def _filled(name: str, sizes: Expr, *, shape: object = None, dtype: str) -> Expr:
    return _full(const(int(name == "dyn.ones"), dtype), sizes)


# Their types, while the operands are not known

types("dyn.nn.pad", "dyn.strided_slice")(same_rank)
types("dyn.image.resize2d", "dyn.nn.upsampling", "dyn.nn.upsampling3d")(resized_type)
types("dyn.tile")(lambda x, by, **_: of_rank(max(rank(x), extent(by, 0)), x.ty.dtype))
types("dyn.squeeze")(lambda x, axes, **_: of_rank(rank(x) - extent(axes, 0), x.ty.dtype))
types("dyn.expand_dims")(lambda x, _, num_newaxis=1: of_rank(rank(x) + num_newaxis, x.ty.dtype))
types("dyn.sparse_to_dense")(lambda _, x, __, sizes, **___: of_rank(extent(sizes, 0), x.ty.dtype))


@types("dyn.one_hot")
def _(indices: Expr, on: Expr, *_: Expr, axis: int = -1, dtype: str = "", **__: object) -> Type:
    shape = list(shape_of(indices))
    shape.insert(range(len(shape) + 1)[axis], None)
    return TensorType(tuple(shape), dtype or tensor(on).dtype)


@types("dyn.topk")
def _(
    x: Expr, _: Expr, *, axis: int = -1, ret_type: str = "both", dtype: str = "int32", **__: object
) -> Type:
    shape = tensor(x).shape
    shape = shape and with_size(shape, positive_axis(axis, len(shape)), None)
    values, indices = TensorType(shape, x.ty.dtype), TensorType(shape, dtype)
    return {"values": values, "indices": indices, "both": TupleType((values, indices))}[ret_type]

"""ONNX's `Resize`, which takes any rank, and scales or sizes for every axis."""

from __future__ import annotations

from math import prod
from typing import Literal

import numpy as np

from termir.ir import (
    Call,
    Expr,
    OpKind,
    Shape,
    ShapeExpr,
    Size,
    TensorType,
    Type,
    dtypes,
    sizes,
)
from termir.ir import domains as dom

from .. import image
from ..common import Array, require
from .carried import run_node
from .operands import Known, reading_constants
from .sized import Statement, as_stated, requested, scaled, stated

Coordinates = Literal[
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "align_corners"
]


@reading_constants("onnx.resize", kind=OpKind.INJECTIVE, precision="follows")
def resize(
    x: TensorType,
    target: Known,
    *,
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    coordinate_transformation_mode: Coordinates = "half_pixel",
    nearest_mode: Literal[
        "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
    ] = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    antialias: int = 0,
    ty_args: Statement = (),
) -> Type:
    """`x` sampled anew. `target` has a scale of float32, or a size of int64, for each axis."""
    shape: Shape | None = x.shape and (None,) * len(x.shape)
    if target.ty.dtype != "float32":
        shape = requested(target) or shape
    elif target.constant is not None:
        scales = target.constant.data.tolist()
        shape = tuple(map(scaled, x.shape or (None,) * len(scales), scales))
    count = target.ty.static_shape
    require(
        count is None or x.ndim is None or count == (x.ndim,), "expected a target for each axis"
    )
    return stated(shape, x.dtype, ty_args)


@as_stated(resize)
def _(x: Array, target: Array, **attrs: object) -> Array:
    absent = (1,) if target.dtype == "float32" else (1, 2)
    node = {"op_type": "Resize", "opset": 19, "absent": absent, **attrs}
    return np.asarray(run_node(x, target, machine=None, **node))


_TAPS = {"nearest": 0, "linear": 2, "cubic": 4}
resize.def_flops(
    lambda call, operands, results: (
        2
        * prod(results[0])
        * sum(_TAPS[call.attrs["mode"]] for a, b in zip(operands[0], results[0]) if a != b)
    )
)
resize.def_domains(
    x=dom.ranked(4, 4, dom.one_of("float32")),
    target=lambda: dom.TensorOf(dom.each(4), dom.one_of("float32"), dom.one_of(1.0, 2.0, 0.5)),
    exclude_outside=dom.one_of(0),
    antialias=dom.one_of(0),
)


def whole_ratio(new: Size, old: Size) -> int | None:
    """How many times larger an axis becomes, if that is a known whole number."""
    if new is None or old is None or old == 0:
        return None
    ratio, rest = divmod(sizes.factored(new)[0], sizes.factored(old)[0])
    return ratio if ratio > 0 and not rest and sizes.equal(new, old * ratio) else None


def as_image(call: Call) -> Expr | None:
    """Relax's operator, where only the spatial axes change and it samples at the same places."""
    (x, target), attrs = call.args, call.attrs
    old, new = x.ty.shape or (), call.ty.shape or ()
    if len(old) not in (4, 5) or None in new or 0 in old or old[:2] != new[:2]:
        return None
    mode, how = attrs["mode"], attrs["coordinate_transformation_mode"]
    if attrs["antialias"] or how == "half_pixel_symmetric" or not dtypes.is_float(x.ty.dtype):
        return None
    ratios = list(map(whole_ratio, new, old))
    # A fraction is rounded to float32 by runtimes, which may move the nearest pixel.
    if None in ratios and (mode == "nearest" or target.ty.dtype == "float32"):
        return None
    if target.ty.dtype == "float32" and list(Known.of(target).elements) != ratios:
        return None
    if attrs["exclude_outside"] and mode != "cubic":
        return None
    resized: Expr = (image.resize2d if len(old) == 4 else image.resize3d)(
        x,
        ShapeExpr(new[2:]),
        method="nearest_neighbor" if mode == "nearest" else mode,
        coordinate_transformation_mode=how,
        rounding_method=attrs["nearest_mode"],
        cubic_alpha=attrs["cubic_coeff_a"],
        cubic_exclude=attrs["exclude_outside"],
    )
    return resized

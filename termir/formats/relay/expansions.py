"""Relay's operators in terms of Relax's, where their names, attributes or meanings differ."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from termir import ir
from termir.ir import Expr, TensorType, TypeCheckError, dtypes
from termir.ops import relay
from termir.term import brief

ALLOCATION = "memory.alloc_storage"
"""This gives a value of the prelude's type `Storage`."""

EXPANSIONS: dict[str, Callable[..., Expr]] = {}


def relax(name: str, /, *args: Any, **attrs: Any) -> Expr:
    op = ir.get_op(name)
    if args:
        op.operand(len(args) - 1)  # a surplus operand must not pass for an attribute
    return op(*args, **attrs)  # type: ignore[no-any-return]


def _expands(*names: str) -> Callable[[Any], Any]:
    def register(expand: Any) -> Any:
        EXPANSIONS.update(dict.fromkeys(names, expand))
        return expand

    return register


def _tensor(x: Expr) -> TensorType:
    if type(x.ty) is not TensorType:
        raise TypeCheckError(f"expected a tensor, found {brief(x.ty)}")
    return x.ty


def _rank(x: Expr) -> int:
    if (ndim := _tensor(x).ndim) is None:
        raise TypeCheckError("the rank of an operand must be known here")
    return ndim


def _shape(x: Expr) -> Expr:
    shape = _tensor(x).shape
    return relax("shape_of", x) if shape is None or None in shape else ir.ShapeExpr(shape)


def _is_missing(x: Expr) -> bool:
    return type(x) is ir.Call and x.op is relay.missing_constant


def _sized(x: Expr, shape: ir.Shape, like: Expr) -> Expr:
    """A stand-in for a constant gets what its use tells of its type."""
    untyped = _is_missing(x) and x.ty is TensorType()
    return x.replace(ty_args=(TensorType(shape, _tensor(like).dtype),)) if untyped else x


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, int) else value


def _renamed(target: str, renames: dict[str, str | None], /, *args: Expr, **attrs: Any) -> Expr:
    """Attributes renamed, or dropped where they only repeat the types. Empty ones are defaults."""
    given = {renames.get(key, key): value for key, value in attrs.items() if value != ""}
    return relax(target, *args, **{key: value for key, value in given.items() if key})


_FILTER: dict[str, str | None] = {"channels": None, "kernel_size": None}
_RENAMED: dict[str, tuple[str, dict[str, str | None]]] = {
    "cast": ("astype", {}),
    "transpose": ("permute_dims", {}),
    "concatenate": ("concat", {}),
    "trunc_divide": ("divide", {}),
    "trunc_mod": ("mod", {}),
    "clip": ("clip", {"a_min": "min", "a_max": "max"}),
    "tile": ("tile", {"reps": "repeats"}),
    "reverse": ("flip", {}),
    **{f"fast_{name}": (name, {}) for name in ("exp", "tanh", "erf")},
    "nn.leaky_relu": ("nn.leakyrelu", {}),
    "nn.fast_softmax": ("nn.softmax", {}),
    "shape_of": ("relay.shape_of", {}),
    "vm.shape_of": ("relay.shape_of", {}),
    "broadcast_to": ("broadcast_to", {}),
    **{f"nn.conv{n}d_transpose": (f"nn.conv{n}d_transpose", _FILTER) for n in "123"},
    **{
        f"nn.{kind}_pool{n}d": (f"nn.{kind}_pool{n}d", {}) for kind in ("max", "avg") for n in "123"
    },
}
EXPANSIONS |= {name: partial(_renamed, *how) for name, how in _RENAMED.items()}


def _convolution(rank: int, x: Expr, weight: Expr, /, **attrs: Any) -> Expr:
    shape, window = _tensor(x).shape, attrs.get("kernel_size")
    if shape and window and not {"data_layout", "kernel_layout"} & attrs.keys():
        inputs = ir.sizes.apply("floordiv", shape[1], attrs.get("groups", 1))
        weight = _sized(weight, (attrs.get("channels"), inputs, *_listed(window)), x)
    return _renamed(f"nn.conv{rank}d", _FILTER, x, weight, **attrs)


EXPANSIONS |= {f"nn.conv{rank}d": partial(_convolution, rank) for rank in (1, 2, 3)}


def _real(name: str, x: Expr) -> Expr:
    """Relay lets these take integers, and truncates the result."""
    dtype = _tensor(x).dtype
    if not dtypes.is_integer(dtype):
        return relax(name, x)
    return relax("astype", relax(name, relax("astype", x, dtype="float64")), dtype=dtype)


EXPANSIONS |= {name: partial(_real, name) for name in ("log", "exp", "sqrt")}


def _reduction(
    name: str, x: Expr, *, axis: Any = None, keepdims: Any = False, exclude: Any = False
) -> Expr:
    axis = _listed(axis)
    if exclude and axis is not None:
        axis = [n for n in range(_rank(x)) if n not in axis and n - _rank(x) not in axis]
    return relax(name, x, axis=axis, keepdims=bool(keepdims))


EXPANSIONS |= {name: partial(_reduction, name) for name in ("sum", "mean", "prod", "max", "min")}


def _quantifier(name: str, x: Expr, /, **attrs: Any) -> Expr:
    """A count of the elements that decide it, which is 0 if there are no elements."""
    deciding = relax("logical_not", x) if name == "all" else x
    count = _reduction("sum", relax("astype", deciding, dtype="int64"), **attrs)
    return relax("equal" if name == "all" else "not_equal", count, 0)


EXPANSIONS |= {name: partial(_quantifier, name) for name in ("all", "any")}


def _position(name: str, x: Expr, *, axis: Any = None, keepdims: Any = False) -> Expr:
    """Relay lists the axis, and gives int32."""
    if isinstance(axis, tuple):
        (axis,) = axis
    return relax("astype", relax(name, x, axis=axis, keepdims=bool(keepdims)), dtype="int32")


EXPANSIONS |= {name: partial(_position, name) for name in ("argmax", "argmin")}


@_expands("ref")
def _ref(value: Expr) -> Expr:
    return relax("ref", value, ty_args=value.ty)


@_expands("reshape")
def _reshape(x: Expr, *shape: Expr, newshape: Any = None, allowzero: Any = False) -> Expr:
    if newshape is None or allowzero:
        return relax("reshape", x, *(shape or [newshape]))
    general: Expr = relay.reshape(x, newshape=_listed(newshape))
    new = _tensor(general).shape
    return general if new is None or None in new else relax("reshape", x, new)


_expands("vm.reshape_tensor")(lambda x, shape, *, newshape: _reshape(x, newshape=newshape))
_expands("nn.batch_flatten")(lambda x: _reshape(x, newshape=(0, -1)))
_expands("reshape_like")(lambda x, like: relax("reshape", x, _shape(like)))
_expands("broadcast_to_like")(lambda x, like: relax("broadcast_to", x, _shape(like)))
_expands("ndarray_size")(lambda x, dtype="int32": relax("astype", relax("size", x), dtype=dtype))
_expands("cast_like")(lambda x, like: relax("astype", x, dtype=_tensor(like).dtype))


@_expands("full")
def _full(*args: Expr, shape: Any = None, **attrs: Any) -> Expr:
    return _renamed("full", {}, *([] if shape is None else [ir.ShapeExpr(shape)]), *args, **attrs)


@_expands("split")
def _split(x: Expr, **attrs: Any) -> Expr:
    """In Relay even one piece is a tuple."""
    pieces = relax("split", x, **attrs)
    return ir.Tuple((pieces,)) if type(pieces.ty) is TensorType else pieces


@_expands("expand_dims")
def _expand_dims(x: Expr, *, axis: Any, num_newaxis: int = 1) -> Expr:
    if isinstance(axis, int):
        if not 0 <= num_newaxis <= 64:
            raise TypeCheckError(f"expand_dims cannot add {num_newaxis} axes")
        axis = [axis + n if axis >= 0 else axis - n for n in range(num_newaxis)]
    return relax("expand_dims", x, axis=axis)


@_expands("strided_slice")
def _strided_slice(x: Expr, *bounds: Expr, slice_mode: str = "end", **attrs: Any) -> Expr:
    if bounds:
        return relax("strided_slice", x, *bounds, **attrs)
    begin, end, strides = attrs.pop("begin"), attrs.pop("end"), attrs.pop("strides", None)
    axes = attrs.pop("axes", None) or tuple(range(len(begin)))
    strides = (*(strides or ()), *(1,) * len(axes))[: len(axes)]
    if slice_mode == "size":
        end, strides = [2**63 - 1 if n < 0 else b + n for b, n in zip(begin, end)], [1] * len(axes)
    return relax("strided_slice", x, axes, begin, end, strides, **attrs)


@_expands("take")
def _take(
    x: Expr, indices: Expr, *, axis: Any = None, batch_dims: int = 0, mode: str = "clip"
) -> Expr:
    if batch_dims:
        raise ir.UnsupportedError("take with batch_dims is not supported")
    if axis is None:
        x, axis = _reshape(x, newshape=-1), 0
    return relax("take", x, indices, axis=axis, mode=mode)


@_expands("layout_transform")
def _layout_transform(x: Expr, **attrs: Any) -> Expr:
    """Between layouts such as NCHW and NCHW4c, where `4c` is the inner part of the axis `C`."""
    if "src_layout" not in attrs:
        return relax("layout_transform", x, **attrs)
    old, new = (re.findall(r"(\d*)([A-Za-z])", attrs[key]) for key in ("src_layout", "dst_layout"))
    sizes = dict(zip([axis for _, axis in old], _tensor(x).shape or (), strict=True))
    whole = [axis for _, axis in old if axis.isupper()]
    factors = {axis: int(factor) for factor, axis in new if factor}

    def paired(present: Any) -> list[str]:
        return [part for axis in whole for part in (axis, axis.lower()) if part in present]

    split = dict(factors)
    for axis in whole:
        size = ir.sizes.product([sizes[axis], sizes.get(axis.lower(), 1)])
        split[axis] = ir.sizes.apply("floordiv", size, factors.get(axis.lower(), 1))
    x = relax("permute_dims", x, axes=[list(sizes).index(axis) for axis in paired(sizes)])
    x = relax("reshape", x, [split[axis] for axis in paired(split)])
    return relax("permute_dims", x, axes=[paired(split).index(axis) for _, axis in new])


def _product(a: Expr, b: Expr, flips: tuple[Any, Any], axes: Any, out_dtype: str) -> Expr:
    a, b = (relax("permute_dims", x, axes=axes) if flip else x for x, flip in zip((a, b), flips))
    return relax("matmul", a, b, out_dtype=out_dtype or None)


@_expands("nn.dense")
def _dense(x: Expr, weight: Expr, *, units: Any = None, out_dtype: str = "") -> Expr:
    shape = _tensor(x).shape
    weight = _sized(weight, (units, shape[-1] if shape else None), x)
    return _product(x, weight, (False, True), None, out_dtype)


@_expands("nn.matmul")
def _matmul(
    a: Expr,
    b: Expr,
    *,
    units: Any = None,
    out_dtype: str = "",
    transpose_a: Any = False,
    transpose_b: Any = False,
) -> Expr:
    return _product(a, b, (transpose_a, transpose_b), None, out_dtype)


@_expands("nn.batch_matmul")
def _batch_matmul(
    a: Expr, b: Expr, *, out_dtype: str = "", transpose_a: Any = False, transpose_b: Any = False
) -> Expr:
    return _product(a, b, (transpose_a, transpose_b), (0, 2, 1), out_dtype)


@_expands("nn.bias_add")
def _bias_add(x: Expr, bias: Expr, *, axis: int = 1) -> Expr:
    after = -axis - 1 if axis < 0 else _rank(x) - axis - 1
    if not 0 <= after < (_tensor(x).ndim or 64) or _tensor(bias).ndim not in (1, None):
        raise TypeCheckError(f"nn.bias_add needs a vector, and an operand with an axis {axis}")
    return x + (_expand_dims(bias, axis=1, num_newaxis=after) if after else bias)


@_expands("nn.pad")
def _pad(x: Expr, *value: Expr, pad_width: Any, **attrs: Any) -> Expr:
    for given in value:
        if type(given) is not ir.Constant:
            raise ir.UnsupportedError("nn.pad needs a literal as its value")
        attrs["pad_value"] = float(given.data.item())
    widths = [width for pair in pad_width for width in _listed(pair)]
    if attrs.get("pad_mode") == "edge":
        attrs["pad_mode"] = "replicate"
    return relax("nn.pad", x, pad_width=widths, **attrs)


@_expands("nn.batch_norm")
def _batch_norm(x: Expr, *rest: Expr, axis: int = 1, training: Any = False, **attrs: Any) -> Expr:
    shape = _tensor(x).shape
    vectors = [_sized(vector, (shape[axis] if shape else None,), x) for vector in rest]
    return relax("nn.batch_norm", x, *vectors, axis=axis, training=training, **attrs)


@_expands("nn.layer_norm")
def _layer_norm(*args: Expr, axis: int = -1, **attrs: Any) -> Expr:
    return relax("nn.layer_norm", *args, **{"axes": (axis,), **attrs})


def _global_pool(name: str, x: Expr, *, layout: str = "NCHW", out_layout: str = "") -> Expr:
    return relax(name, x, axis=(layout.index("H"), layout.index("W")), keepdims=True)


_expands("nn.global_avg_pool2d")(partial(_global_pool, "mean"))
_expands("nn.global_max_pool2d")(partial(_global_pool, "max"))


@_expands(ALLOCATION)
def _alloc_storage(size: Expr, *layout: Expr, **attrs: Any) -> Expr:
    """The layout is only a hint, so it can do without a constant that the text lacks."""
    return relax("relay.alloc_storage", size, *[x for x in layout if not _is_missing(x)], **attrs)


@_expands("memory.alloc_tensor")
def _alloc_tensor(
    *args: Expr, const_shape: Any = None, assert_shape: Any = None, dtype: str = "float32"
) -> Expr:
    known = type(const_shape) is ir.Constant
    shape = const_shape.data.ravel().tolist() if known else assert_shape or None
    return relay.alloc_tensor(*args, dtype=dtype, static_shape=shape)  # type: ignore[no-any-return]


@_expands("call_lowered")
def _call_lowered(function: Expr, args: Expr, **metadata: Any) -> Expr:
    count = len(args.ty.fields)  # type: ignore[attr-defined]
    return function(*(args.fields if type(args) is ir.Tuple else [args[n] for n in range(count)]))

"""The nodes for each of Relax's neural-network operators. See `arithmetic` for what a writer is."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from termir import ops
from termir.ir import Call, Constant, ShapeExpr, Tuple, const, dtypes, sizes
from termir.ops import nn
from termir.ops.common import positive_axes
from termir.ops.nn.layout import channels_first, permutation

from .. import counterparts as table
from .arithmetic import WRITERS, cast, need, rank_of, spell_out, sums_bytes, writes
from .emitter import Emitter
from .graph import Node, Value


def _along(parameter: Any, axes: Any, x: Any) -> Any:
    """A parameter with one axis for each of `axes`, shaped to broadcast against `x`."""
    axes = positive_axes(axes, rank_of(x))
    order = sorted(range(len(axes)), key=axes.__getitem__)
    parameter = parameter if order == sorted(order) else ops.permute_dims(parameter, axes=order)
    return ops.expand_dims(parameter, axis=[i for i in range(x.ty.ndim) if i not in axes])


def _affine(x: Any, gamma: Any, beta: Any, axes: Any, center: bool, scale: bool) -> Any:
    x = x * _along(gamma, axes, x) if scale else x
    return x + _along(beta, axes, x) if center else x


def _standardized(x: Any, axes: Any, epsilon: float) -> Any:
    centered = x - ops.mean(x, axis=axes, keepdims=True)
    return centered / ops.sqrt(ops.mean(centered * centered, axis=axes, keepdims=True) + epsilon)


def _widened(function: Any) -> Any:
    """Statistics of narrow floats are computed in float32, as our meanings do."""

    def run(*args: Any, **attrs: Any) -> Any:
        dtype = args[0].ty.dtype
        need(dtypes.is_float(dtype), "for floats")
        wide = "float64" if dtype == "float64" else "float32"
        return cast(function(*[cast(x, wide) for x in args], **attrs), dtype)

    return run


@_widened
def _layer_norm(x: Any, gamma: Any, beta: Any, *, axes: Any, epsilon: float, **flags: bool) -> Any:
    return _affine(_standardized(x, axes, epsilon), gamma, beta, axes, **flags)


@_widened
def _rms_norm(x: Any, weight: Any, *, axes: Any, epsilon: float) -> Any:
    root = ops.sqrt(ops.mean(x * x, axis=axes, keepdims=True) + epsilon)
    return x / root * _along(weight, axes, x)


@_widened
def _group_norm(
    x: Any, gamma: Any, beta: Any, *, channel_axis: int, axes: Any, **attrs: Any
) -> Any:
    at, epsilon = channel_axis % rank_of(x), attrs.pop("epsilon")
    if (groups := attrs.pop("num_groups", None)) is None:
        return _affine(_standardized(x, axes, epsilon), gamma, beta, [at], **attrs)
    shape = x.ty.shape
    need(None not in shape, "for a known shape")
    parts = ops.reshape(x, ShapeExpr((*shape[:at], groups, shape[at] // groups, *shape[at + 1 :])))
    over = [at + 1, *[axis + (axis > at) for axis in positive_axes(axes, len(shape))]]
    whole = ops.reshape(_standardized(parts, over, epsilon), ShapeExpr(shape))
    return _affine(whole, gamma, beta, [at], **attrs)


def _size(x: Any, axis: int) -> Any:
    size = x.ty.shape and x.ty.shape[axis]
    return (
        const(size, "int64")
        if type(size) is int
        else ops.take(ops.onnx.shape(x), const(axis, "int64"))
    )


@_widened
def _attention(query: Any, key: Any, value: Any, *bias: Any, scale: Any, **mask: Any) -> Any:
    heads, shared = query.ty.shape[2], key.ty.shape[2]
    if not sizes.equal(heads, shared):
        need(type(heads) is type(shared) is int, "for known numbers of heads")
        groups = const(np.arange(heads) // (heads // shared), "int64")
        key, value = (ops.take(x, groups, axis=2) for x in (key, value))
    scores = ops.permute_dims(query, axes=[0, 2, 1, 3]) @ ops.permute_dims(key, axes=[0, 2, 3, 1])
    depth = cast(_size(query, 3), query.ty.dtype)
    scores = sum(bias, scores / ops.sqrt(depth) if scale is None else scores * scale)
    if mask["causal_mask"] is not None:
        counts, (zero, one) = (_size(query, 1), _size(key, 1)), (const(i, "int64") for i in (0, 1))
        rows, columns = (ops.onnx.range(zero, count, one) for count in counts)
        offset = ops.abs(counts[1] - counts[0]) if mask["causal_mask"] == "BottomRight" else zero
        age = ops.expand_dims(rows + offset, axis=1) - columns
        seen = ops.logical_and(age >= 0, age < (mask["window_size"] or 2**62))
        scores = ops.where(seen, scores, -np.inf)
    result = nn.softmax(scores) @ ops.permute_dims(value, axes=[0, 2, 1, 3])
    return ops.permute_dims(result, axes=[0, 2, 1, 3])


@_widened
def _cross_entropy(x: Any, labels: Any) -> Any:
    total = -ops.sum(x * labels)
    return total / cast(_size(x, 0), x.ty.dtype) if rank_of(x) > 1 else total


spell_out(
    {
        nn.silu: lambda x: x * ops.sigmoid(x),
        nn.dropout: lambda x, rate: Tuple((x, ops.ones_like(x))),
        nn.attention: _attention,
        nn.attention_bias: _attention,
        nn.cross_entropy_with_logits: _cross_entropy,
        nn.rms_norm: _rms_norm,
        nn.group_norm: _group_norm,
    }
)


@writes(nn.prelu)
def _(g: Emitter, call: Call, x: Any, alpha: Any, *, axis: int) -> Any:
    return g.node("PRelu", x, _along(alpha, [axis], x))


@writes(nn.nll_loss)
def _(g: Emitter, call: Call, x: Any, targets: Any, *weights: Any, **attrs: Any) -> Any:
    need(rank_of(x) > 1, "for a batch")
    return g.node("NegativeLogLikelihoodLoss", x, cast(targets, "int64"), *weights, **attrs)


@writes(nn.batch_flatten)
def _(g: Emitter, call: Call, x: Any) -> Any:
    return g.node("Flatten", x)


@writes(nn.softplus)
def _(g: Emitter, call: Call, x: Any, *, beta: float, threshold: float) -> Any:
    if beta == 1 and threshold == 20 and x.ty.dtype != "float64":  # past it, the two round alike
        return g.node("Softplus", x)
    return ops.where(x * beta > threshold, x, ops.log(1 + ops.exp(x * beta)) / beta)


def _softmax(op_type: str, g: Emitter, call: Call, x: Any, *, axis: int) -> Any:
    if axis != -1 and axis + 1 != x.ty.ndim:
        g.at_least(13, op_type)
    return g.node(op_type, x, axis=axis)


WRITERS |= {op: partial(_softmax, name) for name, op in table.SOFTMAXES.items()}


@writes(nn.layer_norm)
def _(g: Emitter, call: Call, *args: Any, axes: Any, epsilon: float, **flags: bool) -> Any:
    rank = rank_of(args[0])
    last = positive_axes(axes, rank) == tuple(range(rank - len(axes), rank))
    if axes and last and all(flags.values()) and args[0].ty.dtype != "float64":
        return g.node("LayerNormalization", *args, axis=-len(axes), epsilon=epsilon)
    return _layer_norm(*args, axes=axes, epsilon=epsilon, **flags)


@writes(nn.instance_norm)
def _(g: Emitter, call: Call, *args: Any, **attrs: Any) -> Any:
    rank = rank_of(args[0])
    axes = (attrs["channel_axis"] % rank, *sorted(positive_axes(attrs["axes"], rank)))
    if axes == tuple(range(1, rank)) and attrs["center"] and attrs["scale"]:
        return g.node("InstanceNormalization", *args, epsilon=attrs["epsilon"])
    return _group_norm(*args, **attrs)


@writes(nn.batch_norm)
def _(g: Emitter, call: Call, *args: Any, axis: int, epsilon: float, **attrs: Any) -> Any:
    x, gamma, beta, *moving = args
    flags = attrs["center"], attrs["scale"]
    if attrs["training"]:
        others, momentum = (
            [i for i in range(rank_of(x)) if i != axis % x.ty.ndim],
            attrs["momentum"],
        )
        batch = ops.mean(x, axis=others), ops.variance(x, axis=others)
        moved = [(1 - momentum) * old + momentum * new for old, new in zip(moving, batch)]
        return Tuple(
            (_affine(_standardized(x, others, epsilon), gamma, beta, [axis], *flags), *moved)
        )
    if all(flags) and (axis == 1 or axis + rank_of(x) == 1):
        return g.node("BatchNormalization", *args, epsilon=epsilon), *map(g.value, moving)
    mean, variance = (_along(part, [axis], x) for part in moving)
    return Tuple(
        (_affine((x - mean) / ops.sqrt(variance + epsilon), gamma, beta, [axis], *flags), *moving)
    )


@writes(nn.pad)
def _(g: Emitter, call: Call, x: Any, *, pad_width: Any, pad_mode: str, pad_value: float) -> Any:
    mode = next(theirs for theirs, ours in table.PAD_MODES.items() if ours == pad_mode)
    need(mode == b"constant" or min(pad_width, default=0) >= 0, "without cropping, in this mode")
    if mode == b"wrap":
        g.at_least(19, "Pad")
    fill = (
        np.asarray(pad_value).astype(dtypes.to_numpy(x.ty.dtype)) if mode == b"constant" else None
    )
    value: dict[str, Any] = {"value" if g.opset < 11 else "constant_value": fill}
    return g.node("Pad", x, pads=pad_width[::2] + pad_width[1::2], mode=mode, **value)


@writes(nn.pixel_shuffle)
def _(g: Emitter, call: Call, x: Any, *, upscale_factor: int) -> Any:
    need(x.ty.ndim == 4, "for rank 4")
    return g.node("DepthToSpace", x, blocksize=upscale_factor, mode="CRD")


def _moved(x: Any, source: str, target: str) -> Any:
    axes = permutation(source, target)
    need(axes is not None, "for layouts without blocks")
    return x if source == target else ops.permute_dims(x, axes=axes)


def _spatial(op_type: str, rank: int, g: Emitter, call: Any, x: Any, *w: Any, **attrs: Any) -> Any:
    plain = channels_first(rank)
    key = "data_layout" if w else "layout"
    layouts = {name: call.op.defaults[name] for name in attrs if name.endswith("layout")}
    out = attrs["out_layout"] or attrs[key]
    args = [_moved(x, attrs[key], plain)]
    args += [_moved(weight, attrs["kernel_layout"], layouts["kernel_layout"]) for weight in w]
    in_bytes = op_type == "Conv" and sums_bytes(call)
    args = args if in_bytes else [cast(arg, attrs.get("out_dtype")) for arg in args]
    if out != plain or args != [x, *w]:
        return _moved(call.op(*args, **{**attrs, **layouts}), plain, out)
    need(in_bytes or dtypes.is_float(x.ty.dtype), "for floats")
    if op_type == "GlobalAveragePool":
        return _adaptive(g, x, rank, attrs["output_size"])
    settings = {theirs: attrs[ours] for theirs, ours in table.WINDOW.items() if ours in attrs}
    if not w:
        settings["ceil_mode"] = 1 if attrs["ceil_mode"] else None
        counts = op_type == "AveragePool" and attrs["count_include_pad"]
        settings["count_include_pad"] = 1 if counts else None
        settings["dilations"] = attrs["dilation"] if max(attrs["dilation"]) > 1 else None
        if attrs["ceil_mode"]:
            g.at_least(22, op_type)  # until then a last window could start in the padding
    elif w[0].ty.static_shape:
        settings["kernel_shape"] = w[0].ty.shape[2:]
    if in_bytes:
        return g.node("ConvInteger", x, *w, **settings)
    result = g.node(op_type, x, *w, **settings)
    result.node.channels = table.channels(call) if w else None
    return result


def _adaptive(g: Emitter, x: Any, rank: int, cells: Any) -> Any:
    if cells is None or cells == (1,) * rank:
        return x if cells is None else g.node("GlobalAveragePool", x)
    pairs = list(zip((x.ty.shape or (None,) * (rank + 2))[2:], cells))
    need(all(type(n) is int and n % k == 0 for n, k in pairs), "for cells that divide the data")
    window = [size // count for size, count in pairs]
    return g.node("AveragePool", x, kernel_shape=window, strides=window)


for _name, _family in table.SPATIAL.items():
    WRITERS |= {op: partial(_spatial, _name, rank) for rank, op in enumerate(_family, 1)}

_plain_add = WRITERS[ops.add]


@writes(ops.add)
def _(g: Emitter, call: Any, a: Any, b: Any) -> Any:
    """A convolution takes its bias as a third input."""
    for product, term in ((a, b), (b, a)):
        value = g.value(product)
        node = value.node
        if node and node.channels and (bias := _bias(g, term, node.channels, product.ty.ndim)):
            plain = Node("Add", [value, g.value(term)])
            return g.add(
                Node(node.op_type, [*node.inputs, bias], (), node.attributes, unfused=plain)
            )
    return _plain_add(g, call, a, b)


def _bias(g: Emitter, term: Any, channels: Any, rank: int) -> Value | None:
    """The vector of which `term` is a reshaping, if it adds one number to each channel."""
    shape = (channels, *[1] * (rank - 2))
    if term.ty.shape not in (shape, (1, *shape)):
        return None
    value = g.value(term)
    if type(value.weight) is Constant and value.hint is None:
        return g.constant(const(value.weight.data.reshape(-1)))
    source = value.node
    if source and source.op_type in ("Reshape", "Unsqueeze") and not source.domain:
        vector = source.inputs[0]
        return vector if getattr(vector.ty, "shape", None) == (channels,) else None
    return None


@writes(ops.quantize, ops.dequantize)
def _(g: Emitter, call: Call, x: Any, scale: Any, zero: Any, *, axis: int, out_dtype: str) -> Any:
    per_axis = {"axis": axis} if rank_of(scale) else {}
    need(scale.ty.shape == zero.ty.shape and scale.ty.dtype == "float32", "for float32 scales")
    if call.op is ops.dequantize:
        if type(zero) is Constant and not zero.data.any():
            zero = const(zero.data.astype(dtypes.to_numpy(x.ty.dtype)))
        need(zero.ty.dtype == x.ty.dtype, "with a zero point of the data's dtype")
        need(out_dtype == "float32", "for float32 results")
        return g.node("DequantizeLinear", x, scale, zero, **per_axis)
    need(zero.ty.dtype == out_dtype, "with a zero point of the result's dtype")
    return g.node("QuantizeLinear", x, scale, zero, **per_axis)


@writes(ops.image.resize2d, ops.image.resize3d)
def _(g: Emitter, call: Any, x: Any, size: Any, *, layout: str, method: str, **attrs: Any) -> Any:
    how = attrs["coordinate_transformation_mode"]
    shape = call.ty.shape
    need(shape is not None and None not in shape and layout.isupper(), "for a known, plain shape")
    need(how != "tf_crop_and_resize" and call.ty.dtype == x.ty.dtype, "without cropping or casts")
    g.at_least(13, "Resize")
    settings = {"sizes": g.sizes(shape), "coordinate_transformation_mode": how}
    if method == "nearest_neighbor":
        rounding = attrs["rounding_method"] or ("round" if how == "align_corners" else "floor")
        need(rounding != "round", "with another rounding method than round")
        return g.node("Resize", x, mode="nearest", nearest_mode=rounding, **settings)
    need(method == "linear" and dtypes.is_float(x.ty.dtype), "for nearest and linear")
    return g.node("Resize", x, mode="linear", **settings)

"""The nodes for neural-network operators."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from termir import ops
from termir.ir import Call, Constant, Expr, Size, Tuple, const, dtypes, sizes
from termir.ops import nn
from termir.ops.common import Axes, positive_axes, static
from termir.ops.manipulate import swapped
from termir.ops.nn.layout import channels_first, permutation
from termir.ops.onnx import protos
from termir.ops.onnx.resizing import whole_ratio
from termir.ops.onnx.sized import PAD_MODES

from .. import counterparts as table
from .arithmetic import sums_bytes, write_counterpart
from .common import Written, cast, need, rank_of, shape_of, spell_out, writes
from .emitter import Emitter, Setting
from .graph import Node, Value

spell_out({nn.dropout: lambda x, rate: Tuple((x, ops.ones_like(x)))})


@writes(nn.relu)
def _(g: Emitter, call: Call, x: Expr) -> Written:
    """onnxruntime has `Relu` for few integers."""
    if x.ty.dtype == "bool":
        return x
    lacking = x.ty.dtype in table.INTEGERS and not g.is_original("Relu", x.ty.dtype)
    return ops.maximum(x, 0) if lacking else g.node("Relu", x)


@writes(nn.prelu)
def _(g: Emitter, call: Call, x: Expr, alpha: Expr, *, axis: int) -> Written:
    need(dtypes.is_float(x.ty.dtype), "for floats")
    following = range(1, rank_of(x) - axis % rank_of(x))
    return g.node("PRelu", x, ops.expand_dims(alpha, axis=list(following)))


@writes(nn.nll_loss)
def _(
    g: Emitter, call: Call, x: Expr, targets: Expr, *weights: Expr, **attrs: int | str
) -> Written:
    need(rank_of(x) > 1, "for a batch")
    return g.node("NegativeLogLikelihoodLoss", x, cast(targets, "int64"), *weights, **attrs)


@writes(nn.batch_flatten)
def _(g: Emitter, call: Call, x: Expr) -> Written:
    return g.node("Flatten", x)


@writes(nn.softplus)
def _(g: Emitter, call: Call, x: Expr, *, beta: float, threshold: float) -> Written:
    plain = beta == 1 and threshold == 20 and x.ty.dtype != "float64"  # past 20, both round alike
    return g.node("Softplus", x) if plain else None


def _softmax(op_type: str, g: Emitter, call: Call, x: Expr, *, axis: int) -> Written:
    if axis != -1 and axis + 1 != x.ty.ndim:
        g.at_least(13, op_type)
    return g.node(op_type, x, axis=axis)


for _name, _op in table.SOFTMAXES.items():
    _op.def_onnx(partial(_softmax, _name))


@writes(nn.layer_norm)
def _(g: Emitter, call: Call, *args: Expr, axes: Axes, epsilon: float, **flags: bool) -> Written:
    rank = rank_of(args[0])
    last = positive_axes(axes, rank) == tuple(range(rank - len(axes), rank))
    if axes and last and flags["scale"] and args[0].ty.dtype != "float64":
        return g.node(
            "LayerNormalization", *args[: 2 + flags["center"]], axis=-len(axes), epsilon=epsilon
        )
    return None


@writes(nn.rms_norm)
def _(g: Emitter, call: Call, x: Expr, weight: Expr, *, axes: Axes, epsilon: float) -> Written:
    rank = rank_of(x)
    last = positive_axes(axes, rank) == tuple(range(rank - len(axes), rank))
    if g.opset >= 23 and axes and last and x.ty.dtype == weight.ty.dtype != "float64":
        return g.node("RMSNormalization", x, weight, axis=-len(axes), epsilon=epsilon)
    return None


@writes(nn.attention, nn.attention_bias)
def _(
    g: Emitter,
    call: Call,
    *args: Expr,
    scale: float | None,
    causal_mask: str | None,
    window_size: int | None,
) -> Written:
    """With the heads before the sequence, it is `fused.attention`. That would give zeros
    where a bias hides every key."""
    if g.opset < 23 or len(args) > 3 or causal_mask == "BottomRight" or window_size:
        return None
    (_, _, heads, features), (_, _, shared, _) = map(shape_of, args[:2])
    if not (isinstance(heads, int) and isinstance(shared, int) and isinstance(features, int)):
        return None
    attended = ops.fused.attention(
        *[swapped(x, 1, 2) for x in args],
        scale=max(features, 1) ** -0.5 if scale is None else scale,
        groups=max(heads // max(shared, 1), 1),
        causal=causal_mask is not None,
    )
    return swapped(attended, 1, 2)


@writes(nn.silu)
def _(g: Emitter, call: Call, x: Expr) -> Written:
    return g.node("Swish", x) if g.opset >= 24 else None


@writes(nn.instance_norm)
def _(
    g: Emitter,
    call: Call,
    *args: Expr,
    channel_axis: int,
    axes: Axes,
    epsilon: float,
    **flags: bool,
) -> Written:
    rank = rank_of(args[0])
    order = (channel_axis % rank, *sorted(positive_axes(axes, rank)))
    if rank > 2 and order == tuple(range(1, rank)) and all(flags.values()):
        return g.node("InstanceNormalization", *args, epsilon=epsilon)
    return None


@writes(nn.batch_norm)
def _(g: Emitter, call: Call, *args: Expr, axis: int, epsilon: float, **attrs: float) -> Written:
    plain = attrs["center"] and attrs["scale"] and not attrs["training"]
    if plain and (axis == 1 or axis + rank_of(args[0]) == 1):
        return g.node("BatchNormalization", *args, epsilon=epsilon), *map(g.value, args[3:])
    return None


@writes(nn.pad)
def _(
    g: Emitter, call: Call, x: Expr, *, pad_width: Axes, pad_mode: str, pad_value: float
) -> Written:
    if not pad_width:
        return x
    mode = next(theirs for theirs, ours in PAD_MODES.items() if ours == pad_mode)
    need(mode == "constant" or min(pad_width) >= 0, "without cropping, in this mode")
    if mode == "reflect" and not g.is_original("Pad", x.ty.dtype):
        widths = zip(x.ty.shape or (), map(max, pad_width[::2], pad_width[1::2]))
        need(not any(w and sizes.at_most(size, w) for size, w in widths), "for one reflection")
    if mode == "wrap":
        g.at_least(19, "Pad")
    fill = np.asarray(pad_value).astype(dtypes.to_numpy(x.ty.dtype)) if mode == "constant" else None
    value = {"value" if g.opset < 11 else "constant_value": fill}
    return g.node("Pad", x, pads=pad_width[::2] + pad_width[1::2], mode=mode, **value)


@writes(nn.pixel_shuffle)
def _(g: Emitter, call: Call, x: Expr, *, upscale_factor: int) -> Written:
    need(x.ty.ndim == 4 and dtypes.is_float(x.ty.dtype), "for floats of rank 4")
    return g.node("DepthToSpace", x, blocksize=upscale_factor, mode="CRD")


def _moved(x: Expr, source: str, target: str) -> Expr:
    axes = permutation(source, target)
    need(axes is not None, "for layouts without blocks")
    return x if source == target else ops.permute_dims(x, axes=axes)


def _spatial(
    op_type: str, rank: int, g: Emitter, call: Call, x: Expr, *w: Expr, **_: object
) -> Written:
    plain, attrs = channels_first(rank), call.attrs
    key = "data_layout" if w else "layout"
    layouts = {name: call.op.defaults[name] for name in attrs if name.endswith("layout")}
    out = attrs["out_layout"] or attrs[key]
    args = [_moved(x, attrs[key], plain)]
    args += [_moved(weight, attrs["kernel_layout"], layouts["kernel_layout"]) for weight in w]
    in_bytes = op_type == "Conv" and sums_bytes(call)
    args = args if in_bytes else [cast(arg, attrs.get("out_dtype")) for arg in args]
    if out != plain or args != [x, *w]:
        return _moved(call.op(*args, **{**attrs, **layouts}), plain, out)
    original = g.is_original(op_type, x.ty.dtype)
    need(original or in_bytes or dtypes.is_float(x.ty.dtype), "for floats")
    need(
        original or all(0 not in (arg.ty.shape or ()) for arg in args), "for operands with elements"
    )
    if op_type == "GlobalAveragePool":
        return _adaptive(g, x, rank, attrs["output_size"])
    settings: dict[str, Setting] = {
        theirs: attrs[ours] for theirs, ours in table.WINDOW.items() if ours in attrs
    }
    if not w:
        fit = all(pad < taps for pad, taps in zip(attrs["padding"], attrs["pool_size"] * 2))
        need(original or fit, "with padding that is smaller than the window")
        settings["ceil_mode"] = 1 if attrs["ceil_mode"] else None
        counts = op_type == "AveragePool" and attrs["count_include_pad"]
        settings["count_include_pad"] = 1 if counts else None
        settings["dilations"] = attrs["dilation"] if max(attrs["dilation"]) > 1 else None
        if attrs["ceil_mode"] and not original:
            g.at_least(22, op_type)  # until then a last window could start in the padding
    elif kernel := w[0].ty.static_shape:
        settings["kernel_shape"] = kernel[2:]
    result = g.node("ConvInteger" if in_bytes else op_type, x, *w, **settings)
    if result.node and w and not in_bytes:
        result.node.channels = table.channels(call)
    return result


def _adaptive(g: Emitter, x: Expr, rank: int, cells: Axes | None) -> Written:
    if cells is None or cells == (1,) * rank:
        return x if cells is None else g.node("GlobalAveragePool", x)
    pairs = zip(shape_of(x)[2:], cells)
    window = [n // k for n, k in pairs if isinstance(n, int) and n % k == 0]
    need(len(window) == rank, "for cells that divide the data")
    return g.node("AveragePool", x, kernel_shape=window, strides=window)


for _name, _family in table.SPATIAL.items():
    for _rank, _op in enumerate(_family, 1):
        _op.def_onnx(partial(_spatial, _name, _rank))

_ADD = table.Counterpart("Add", ops.add, table.NUMBERS)


@writes(ops.add)
def _(g: Emitter, call: Call, a: Expr, b: Expr) -> Written:
    """A convolution takes its bias as a third input."""
    for product, term in ((a, b), (b, a)):
        value = g.value(product)
        node = value.node
        if node is None or node.channels is None:
            continue
        if bias := _bias(g, term, node.channels, rank_of(product)):
            plain = Node("Add", [value, g.value(term)])
            fused = Node(node.op_type, [*node.inputs, bias], (), node.attributes, unfused=plain)
            return g.add(fused)[0]
    return write_counterpart(_ADD, g, call, a, b)


def _bias(g: Emitter, term: Expr, channels: Size, rank: int) -> Value | None:
    """The vector of which `term` is a reshaping, if it adds one number to each channel."""
    shape = (channels, *[1] * (rank - 2))
    if protos.as_tensor(term.ty).shape not in (shape, (1, *shape)):
        return None
    value = g.value(term)
    if isinstance(value.weight, Constant) and value.hint is None:
        return g.constant(const(value.weight.data.reshape(-1)))
    source = value.node
    if source and source.op_type in ("Reshape", "Unsqueeze") and not source.domain:
        vector = source.inputs[0]
        return vector if vector and protos.as_tensor(vector.ty).shape == (channels,) else None
    return None


@writes(ops.quantize, ops.dequantize)
def _(
    g: Emitter, call: Call, x: Expr, scale: Expr, zero: Expr, *, axis: int, out_dtype: str
) -> Written:
    per_axis = {"axis": axis} if shape_of(scale) not in ((), (1,)) else {}
    need(table.are_alike(scale, zero) and scale.ty.dtype == "float32", "for float32 scales")
    if call.op is ops.dequantize:
        if isinstance(zero, Constant) and not zero.data.any():
            zero = const(zero.data.astype(dtypes.to_numpy(x.ty.dtype)))
        need(zero.ty.dtype == x.ty.dtype, "with a zero point of the data's dtype")
        need(out_dtype == "float32", "for float32 results")
        return g.node("DequantizeLinear", x, scale, zero, **per_axis)
    need(zero.ty.dtype == out_dtype, "with a zero point of the result's dtype")
    return g.node("QuantizeLinear", x, scale, zero, **per_axis)


@writes(ops.image.resize2d, ops.image.resize3d)
def _(
    g: Emitter, call: Call, x: Expr, size: Expr, *, layout: str, method: str, **_: object
) -> Written:
    plain = channels_first(2 if call.op is ops.image.resize2d else 3)
    if layout not in (plain, "NHWC"):
        attrs = {**call.attrs, "layout": plain}
        return _moved(call.op(_moved(x, layout, plain), size, **attrs), plain, layout)
    how = call.attrs["coordinate_transformation_mode"]
    shape = shape_of(call)
    need(None not in shape, "for a known shape")
    need(not how.startswith("tf_"), f"without the mode {how}")
    need(call.ty.dtype == x.ty.dtype, "without a cast")
    need(0 not in shape_of(x) and x.ty.dtype not in ("int64", "uint32", "uint64"), "for other data")
    need(method == "nearest_neighbor" or dtypes.is_float(x.ty.dtype), "for floats, if it blends")
    settings: dict[str, Setting] = {"mode": method, "coordinate_transformation_mode": how}
    if method == "nearest_neighbor":
        rounding = call.attrs["rounding_method"] or ("round" if how == "align_corners" else "floor")
        need(rounding != "round", "with another rounding method than round")
        settings |= {"mode": "nearest", "nearest_mode": rounding}
    elif method == "cubic":
        need(layout == "NCHW" and x.ty.dtype == "float32", "for images of float32, if cubic")
        settings["cubic_coeff_a"] = call.attrs["cubic_alpha"]
        settings["exclude_outside"] = 1 if call.attrs["cubic_exclude"] else None
    ratios = list(map(whole_ratio, shape, shape_of(x)))
    if None in ratios:
        return _resize(g, x, g.vector(shape), "int64", settings)
    return _resize(g, x, g.value(const(ratios, "float32")), "float32", settings)


@writes(ops.onnx.resize)
def _(g: Emitter, call: Call, x: Expr, target: Expr, **attrs: Setting) -> Written:
    if attrs["coordinate_transformation_mode"] == "half_pixel_symmetric":
        g.at_least(19, "Resize")
    return _resize(g, x, g.value(target), target.ty.dtype, _unusual(call))


def _resize(
    g: Emitter, x: Expr, target: Value, dtype: str | None, settings: Mapping[str, Setting]
) -> Value:
    g.at_least(11, "Resize")
    unused = const([], "float32") if g.opset < 13 else None
    inputs = (unused, target) if dtype == "float32" else (unused, unused, target)
    return g.node("Resize", x, *inputs, **settings)


def _unusual(call: Call) -> dict[str, Setting]:
    """The attributes that are not at their defaults, for an operator that has ONNX's own."""
    return {name: value for name, value in call.attrs.items() if value != call.op.defaults[name]}


@writes(ops.onnx.matmul_integer)
def _(g: Emitter, call: Call, *args: Expr) -> Written:
    return g.node("MatMulInteger", *args)


@writes(ops.onnx.conv_integer)
def _(g: Emitter, call: Call, *args: Expr, **attrs: Setting) -> Written:
    kernel = args[1].ty.static_shape
    return g.node("ConvInteger", *args, kernel_shape=kernel and kernel[2:], **attrs)


@writes(ops.onnx.pad)
def _(g: Emitter, call: Call, x: Expr, pads: Expr, *value: Expr, mode: str) -> Written:
    g.at_least(19 if mode == "wrap" else 11, "Pad")
    return g.node("Pad", x, pads, *value, mode=mode)


@writes(ops.onnx.dynamic_quantize)
def _(g: Emitter, call: Call, x: Expr) -> Written:
    return g.outputs(3, "DynamicQuantizeLinear", x)


@writes(ops.onnx.attention)
def _(g: Emitter, call: Call, *args: Expr, **_: object) -> Written:
    inputs = protos.with_gaps(args, [3] if len(args) == 5 else [], None)
    if len(args) < 5:
        return g.node("Attention", *inputs, **_unusual(call))
    return g.outputs(3, "Attention", *inputs, **_unusual(call))


@writes(ops.onnx.rotary_embedding)
def _(g: Emitter, call: Call, x: Expr, *tables: Expr, interleaved: int, num_heads: int) -> Written:
    turned, features = static(shape_of(tables[0])[-1]) * 2, shape_of(x)[-1]
    part = None if features == turned * (num_heads or 1) else turned
    return g.node("RotaryEmbedding", x, *tables, rotary_embedding_dim=part, **_unusual(call))

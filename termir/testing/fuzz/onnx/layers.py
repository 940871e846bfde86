"""Recipes for the operators of networks: products, windows, norms, quantisation and signals."""

from __future__ import annotations

import numpy as np

from .builder import Value
from .draft import Draft, Like, Operands, Params, recipe
from .recipes import NOT_SCALAR

IMAGE = (4, 4, 4, 3, 3, 5)


def _scales(d: Draft, *operands: str) -> Params:
    """Those that a quantised operator has, and its zero points."""
    scales = {f"{name}_scale": d.dice.pick((0.5, 0.125, 0.1)) for name in operands}
    return {**scales, **{f"{name}_zero_point": Like(()) for name in operands}}


@recipe("MatMul MatMulInteger QLinearMatMul", NOT_SCALAR)
def matmul(d: Draft, x: Value) -> Params:
    batch, size = d.dice.pick(((), (), d.broadcastable(x.shape[:-2]))), d.graph.size()
    if x is d.fixed(1) and not d.fixed(0):
        return {"a": Like((*batch, size, x.shape[-2:][0]))}
    other = x.shape[-1:] if d.dice.chance(0.1) else (*batch, x.shape[-1], size)
    return {"b": Like(other), **_scales(d, "a", "b", "y")}


@recipe("Gemm", (2,))
def gemm(d: Draft, x: Value) -> Params:
    flip_a, flip_b, columns = d.dice.chance(0.3), d.dice.chance(0.4), d.graph.size()
    rows, inner = x.shape[::-1] if flip_a else x.shape
    bias = Like(d.dice.pick(((columns,), d.broadcastable((rows, columns), may_grow=False))))
    return {
        "transa": int(flip_a) or None,
        "transb": int(flip_b) or None,
        "b": Like((columns, inner) if flip_b else (inner, columns)),
        "c": d.maybe(bias, 0.6, always=d.opset < 11),
    }


@recipe("Einsum", (2, 1, 3))
def einsum(d: Draft, x: Value) -> Params:
    dice, sizes = d.dice, dict(zip("ijk", x.shape)) | {"z": d.graph.size()}
    terms = ["ijk"[: x.rank], "".join(dice.shuffled(sizes)[:2])][: dice.between(1, 2)]
    result = "".join(dice.shuffled(dice.subset(sorted(set("".join(terms))), 0.7)))
    others = [Like([sizes[letter] for letter in term]) for term in terms[1:]]
    equation = ",".join(terms) + dice.pick((f"->{result}", f"->{result}", ""))
    return {"equation": equation, "inputs": Operands([x, *others])}


@recipe("Det", draws_first=True)
def det(d: Draft, x: Value) -> Params:
    return {"x": Like(x.shape[:1] + (d.graph.size(),) * 2)}


def _window(d: Draft, x: Value) -> tuple[list[int], Params]:
    dice, spatial = d.dice, x.rank - 2
    kernel = [dice.between(1, min(max(size, 1), 3)) for size in x.shape[2:]]
    auto = d.maybe(dice.pick(("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")), 0.25)
    pads = [dice.below(size) for size in kernel * 2]
    return kernel, {
        "kernel_shape": kernel,
        "auto_pad": auto,
        "pads": d.maybe(pads) if auto in (None, "NOTSET") else None,
        "strides": d.maybe(d.integers([spatial], 1, 3), 0.4),
        "dilations": d.maybe(d.integers([spatial], 1, 3), 0.15),
    }


@recipe("Conv ConvTranspose ConvInteger QLinearConv", IMAGE)
def conv(d: Draft, x: Value) -> Params:
    (kernel, window), channels = _window(d, x), x.shape[1]
    group = d.dice.pick([1, 1, 1, *(n for n in (2, channels) if n and channels % n == 0)])
    each = d.graph.size()
    lead = (channels, each) if d.op == "ConvTranspose" else (each * group, channels // group)
    return {
        **window,
        **_scales(d, "x", "w", "y"),
        "kernel_shape": d.maybe(kernel),
        "group": group if group > 1 else d.maybe(1),
        "w": Like((*lead, *kernel)),
        "b": d.maybe(Like([each * group])),
    }


@recipe("MaxPool AveragePool LpPool", IMAGE)
def pool(d: Draft, x: Value) -> Params:
    return {**_window(d, x)[1], "p": d.maybe(d.dice.between(1, 3))}


@recipe("MaxUnpool", IMAGE)
def max_unpool(d: Draft, x: Value) -> Params:
    twos = [2] * (x.rank - 2)
    return {
        "i": np.arange(x.array.size).reshape(x.shape) * 2,
        "kernel_shape": twos,
        "strides": twos,
    }


@recipe("DeformConv", (4,))
def deform_conv(d: Draft, x: Value) -> Params:
    batch, channels, *area = x.shape
    return {"w": Like((2, channels, 1, 1)), "offset": Like((batch, 2, *area)), "offset_group": None}


@recipe("Col2Im", (3,))
def col2im(d: Draft, x: Value) -> Params:
    return {"image_shape": [x.shape[1], x.shape[2]], "block_shape": [x.shape[1], 1]}


@recipe("DepthToSpace SpaceToDepth", (4,))
def blocks(d: Draft, x: Value) -> Params:
    return {"blocksize": d.dice.pick((2, 2, 1)), "mode": d.maybe(d.dice.pick(("DCR", "CRD")))}


@recipe("Resize Upsample", (4, 4, 3, 2))
def resize(d: Draft, x: Value) -> Params:
    dice = d.dice
    axes = list(range(x.rank))[-2:] if d.opset >= 18 and dice.chance(0.3) else None
    scales = [dice.pick((2, 1, 1.5, 0.5)) if a >= x.rank - 2 else 1 for a in axes or range(x.rank)]
    sizes = [max(int(size * scale), 1) for size, scale in zip(x.shape[-len(scales) :], scales)]
    by_sizes = d.opset > 10 and dice.chance(0.4)
    unused = np.zeros(0, "float32") if d.opset < 13 or dice.chance(0.2) else None
    coordinates = ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    policy = dice.pick(("stretch", "not_larger", "not_smaller"))
    return {
        "mode": d.maybe(dice.pick(("nearest", "linear", "cubic")), 0.7),
        "coordinate_transformation_mode": d.maybe(dice.pick(coordinates)),
        "keep_aspect_ratio_policy": d.maybe(policy) if by_sizes and axes else None,
        "scales": unused if by_sizes else np.array(scales, "float32"),
        "sizes": sizes if by_sizes else None,
        "roi": unused,
        "axes": axes,
        **dict.fromkeys(("cubic_coeff_a", "exclude_outside")),
    }


@recipe("GridSample", (4,))
def grid_sample(d: Draft, x: Value) -> Params:
    return {"grid": Like((x.shape[0], *d.graph.shape(2), 2))}


@recipe("AffineGrid", draws_first=True)
def affine_grid(d: Draft, x: Value) -> Params:
    size = d.graph.shape(4)
    return {"theta": Like((size[0], 2, 3)), "size": size}


@recipe("RoiAlign MaxRoiPool", (4,))
def regions(d: Draft, x: Value) -> Params:
    rois = np.array([[0, 0, 0, x.shape[3] - 1, x.shape[2] - 1]], "float32")
    return {
        "rois": rois[:, 1:] if d.op == "RoiAlign" else rois,
        "batch_indices": [0],
        "pooled_shape": [1, 2],
        "output_width": 2,
        **dict.fromkeys(("output_height", "spatial_scale")),
    }


@recipe("NonMaxSuppression", draws_first=True)
def non_max_suppression(d: Draft, x: Value) -> Params:
    limits: Params = {"max_output_boxes_per_class": [2], "iou_threshold": [0.5]}
    return {"boxes": Like((1, 3, 4), "positive"), "scores": Like((1, 2, 3), "benign"), **limits}


@recipe("BatchNormalization InstanceNormalization GroupNormalization", (4, 3, 2, 4))
def per_channel(d: Draft, x: Value) -> Params:
    vector, variance = Like(x.shape[1:2]), Like(x.shape[1:2], "positive")
    training = d.opset >= 14 and d.op == "BatchNormalization" and d.dice.chance(0.1)
    return {
        **dict.fromkeys(("scale", "b", "bias", "mean", "input_mean"), vector),
        **dict.fromkeys(("var", "input_var"), variance),
        "num_groups": d.dice.pick((1, x.shape[1])),
        "training_mode": int(training) or None,
        "outputs": 3 if training else 1,
    }


@recipe("LayerNormalization RMSNormalization", NOT_SCALAR)
def layer_norm(d: Draft, x: Value) -> Params:
    axis = d.dice.pick((-1, d.axis(x.rank)))
    return {"axis": axis, "scale": Like(x.shape[axis:]), "b": d.maybe(Like(x.shape[axis:]))}


@recipe("LpNormalization MeanVarianceNormalization LRN", (4, 4, 2, 3))
def other_norms(d: Draft, x: Value) -> Params:
    return {"p": d.maybe(d.dice.between(1, 2)), "axes": d.axes(x.rank), "size": d.dice.pick((1, 3))}


@recipe("RNN GRU LSTM", (3,))
def recurrent(d: Draft, x: Value) -> Params:
    direction, hidden = d.dice.pick((None, "reverse", "bidirectional")), d.graph.size()
    ways, rows = 1 + (direction == "bidirectional"), hidden * {"RNN": 1, "GRU": 3, "LSTM": 4}[d.op]
    state = Like((ways, x.shape[1], hidden))
    return {
        "w": Like((ways, rows, x.shape[2])),
        "r": Like((ways, rows, hidden)),
        "b": d.maybe(Like((ways, 2 * rows))),
        "initial_h": d.maybe(state),
        "initial_c": d.maybe(state),
        "direction": direction,
        "hidden_size": hidden,
        "clip": None,
        "outputs": d.dice.between(1, 2),
    }


@recipe("Attention", (4,))
def attention(d: Draft, x: Value) -> Params:
    keys = Like((*x.shape[:2], length := d.graph.size(), x.shape[3]))
    mask = d.maybe(Like((x.shape[2], length)))
    return {"k": keys, "v": keys, "attn_mask": mask, "outputs": 1, "softcap": None}


@recipe("RotaryEmbedding", (4,))
def rotary_embedding(d: Draft, x: Value) -> Params:
    cache = Like((x.shape[0], x.shape[2], x.shape[3] // 2))
    return {"cos_cache": cache, "sin_cache": cache, "rotary_embedding_dim": None}


@recipe("TensorScatter", (3, 4))
def tensor_scatter(d: Draft, x: Value) -> Params:
    indices = d.maybe(d.integers(x.shape[:1], 0, x.shape[-2]))
    return {"axis": None, "update": Like((*x.shape[:-2], 1, x.shape[-1])), "write_indices": indices}


@recipe("SwiGLU")
def gated(d: Draft, x: Value) -> Params:
    return {"b": Like(x.shape)}


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", (2, 3))
def loss(d: Draft, x: Value) -> Params:
    labels = d.integers((x.shape[0], *x.shape[2:]), 0, x.shape[1])
    return {
        **dict.fromkeys(("target", "labels"), labels),
        **dict.fromkeys(("weight", "weights"), d.maybe(Like(x.shape[1:2], "positive"))),
        "reduction": d.maybe(d.dice.pick(("none", "sum", "mean"))),
    }


@recipe("QuantizeLinear DequantizeLinear")
def quantize(d: Draft, x: Value) -> Params:
    axis = d.axis(x.rank) if x.rank and d.opset >= 13 and d.dice.chance(0.25) else None
    shape = () if axis is None else (x.shape[axis % x.rank],)
    scale = np.array([d.dice.pick((0.5, 0.125, 0.1)) for _ in np.ndindex(shape)]).reshape(shape)
    zero = d.integers(shape, 0, 3).astype(d.dice.pick(("uint8", "int8")))
    return {
        **dict.fromkeys(("x_scale", "y_scale"), scale),
        **dict.fromkeys(("x_zero_point", "y_zero_point"), d.maybe(zero, 0.8)),
        "axis": axis,
    }


@recipe("HannWindow HammingWindow BlackmanWindow MelWeightMatrix", draws_first=True)
def windows(d: Draft, x: Value) -> Params:
    mel = {"num_mel_bins": 2, "dft_length": 8, "sample_rate": 8000}
    return {"size": d.graph.size() + 2, "lower_edge_hertz": 0.0, "upper_edge_hertz": 4000.0, **mel}


@recipe("DFT STFT", draws_first=True)
def fourier(d: Draft, x: Value) -> Params:
    signal = Like((d.graph.size(), 4, 1))
    return {"input": signal, "signal": signal, "axis": 1, "frame_step": 1, "frame_length": 2}

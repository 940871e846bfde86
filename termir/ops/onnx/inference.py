"""The type of a carried call: what `onnx` infers for a model of that one node, where it is right.

Its dtypes are taken as they are, and most ranks. A size is kept only for the operators listed here,
since a wrong one would be folded into the `Shape`s and `Reshape`s that follow.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest

import onnx
from onnx import helper

from termir.ir import (
    ANY,
    Attrs,
    FuncType,
    Shape,
    Size,
    SizeExpr,
    TensorType,
    TupleType,
    Type,
    TypeCheckError,
    sizes,
)

from ..common import broadcast_shape, ceil_divide, with_size
from ..nn.window import positions, windows
from . import protos
from .conventions import MICROSOFT, require_onnx
from .operands import Known
from .sized import scaled

_DOMAIN = "termir"
"""Of the node that stands for the whole of a subgraph."""

_STANDARD = frozenset(
    """Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh BatchNormalization Bernoulli
    BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Celu Clip Concat Constant
    ConstantOfShape Cos Cosh CumSum DepthToSpace DequantizeLinear Det Div Dropout
    DynamicQuantizeLinear Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather
    GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater
    GreaterOrEqual GridSample GroupNormalization HardSigmoid HardSwish Hardmax Identity
    InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log
    LogSoftmax LpNormalization MatMul MatMulInteger Max Mean MeanVarianceNormalization Min Mish Mod
    Mul Neg Not OneHot Or Pad Pow QLinearMatMul QuantizeLinear RMSNormalization RNN
    RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal ReduceL1 ReduceL2
    ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
    Relu Reshape ReverseSequence RoiAlign RotaryEmbedding Round Scatter ScatterElements ScatterND
    Selu Shape Shrink Sigmoid Sign Sin Sinh Size Softmax Softplus Softsign SpaceToDepth Split Sqrt
    Sub Sum Swish Tan Tanh ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze Where Xor BitCast
    Compress CumProd NonMaxSuppression TensorScatter Unique""".split()  # noqa: SIM905
)
MICROSOFTS = frozenset(
    """Attention BiasAdd BiasGelu BiasSoftmax BiasSplitGelu DequantizeLinear DynamicQuantizeMatMul
    EmbedLayerNormalization FastGelu FusedGemm FusedMatMul Gelu GemmFastGelu GroupNorm
    MatMulIntegerToFloat MatMulNBits QAttention QGemm QLinearAdd QLinearLeakyRelu QLinearMul
    QLinearSigmoid QLinearSoftmax QuantizeLinear QuickGelu RotaryEmbedding SkipLayerNormalization
    SkipSimplifiedLayerNormalization""".split()  # noqa: SIM905
)
_RELIABLE = {"": _STANDARD, MICROSOFT: MICROSOFTS}
"""The operators whose inferred sizes are those that onnxruntime computes."""

_UNKNOWN = (TypeCheckError, TypeError, ValueError, LookupError, ArithmeticError, AttributeError)
"""What our own rules raise where an operand's type says too little."""

OBJECTIONS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError)


def _with_subgraphs(
    attrs: Attrs, operands: Sequence[Known], size_name: protos.SizeName
) -> onnx.ModelProto:
    """As `model_of`, with one opaque node in the place of each function operand."""
    graphs = attrs.get("graphs", ())
    split = len(operands) - len(graphs)
    model = protos.model_of(attrs, operands[:split], size_name)
    for number, (name, (ty, *_)) in enumerate(zip(graphs, operands[split:], strict=True)):
        if not isinstance(ty, FuncType) or ty.params is None or not isinstance(ty.ret, TupleType):
            raise ValueError(f"the subgraph {name} must be a function that returns a tuple")
        inputs, outputs = (
            protos.numbered("a", len(ty.params)),
            protos.numbered("r", len(ty.ret.fields)),
        )
        body = helper.make_node("Body", inputs, outputs, domain=_DOMAIN, number=number)
        results = [
            protos.value_info(output, TensorType(None, protos.as_tensor(field).dtype), size_name)
            for output, field in zip(outputs, ty.ret.fields)
        ]
        graph = helper.make_graph(
            [body], name, [onnx.ValueInfoProto(name=a) for a in inputs], results
        )
        model.graph.node[0].attribute.append(helper.make_attribute(name, graph))
    if graphs:
        model.opset_import.add(domain=_DOMAIN, version=1)
    return model


@lru_cache(maxsize=4096)
def infer(attrs: Attrs, operands: tuple[Known, ...]) -> tuple[tuple[Type, ...], str | None]:
    """The type of each output, and what `onnx` has against the node.

    A node that it refuses still has a type, since a branch that is never taken may hold one.
    """
    names: dict[Size, str] = {}
    model = _with_subgraphs(attrs, operands, lambda size: names.setdefault(size, f"s{len(names)}"))
    named = {name: size for size, name in names.items()}
    is_vendors = attrs["domain"] == MICROSOFT and "functions" not in attrs
    complaint, found = None, None
    try:
        checked = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        found = [output.type for output in checked.graph.output]
    except OBJECTIONS as error:
        complaint = str(error)
    if (complaint or is_vendors) and "graphs" not in attrs:
        found = _in_onnxruntime(model)
    if found is None:
        return (ANY,) * len(model.graph.output), complaint
    types = [protos.read_type(proto, named.get) for proto in found]
    if complaint:
        types = [ty.replace(shape=None) if isinstance(ty, TensorType) else ty for ty in types]
    return tuple([_confirmed(attrs, operands, ty) for ty in types]), None


def _in_onnxruntime(model: onnx.ModelProto) -> list[onnx.TypeProto] | None:
    """It knows Microsoft's operators, and takes some nodes that `onnx` objects to."""
    require_onnx("onnxruntime")
    from . import runtime

    return runtime.inferred(model)


def _confirmed(attrs: Attrs, operands: Sequence[Known], ty: Type) -> Type:
    """The inferred type without the sizes that a runtime might compute differently."""
    if not isinstance(ty, TensorType):
        return ty
    is_standard = not attrs["domain"] and "functions" not in attrs
    if is_standard and attrs["op_type"] in _OWN_SHAPES:
        with suppress(*_UNKNOWN):
            return ty.replace(shape=_OWN_SHAPES[attrs["op_type"]](attrs, operands))
    if ty.shape is None:
        return ty
    functions = protos.functions_of(attrs)
    inside = protos.nodes_within(node for function in functions for node in function.node)
    used = {(attrs["domain"], attrs["op_type"]), *((n.domain, n.op_type) for n in inside)}
    used -= {(function.domain, function.name) for function in functions}
    if all(op_type in _RELIABLE.get(domain, ()) for domain, op_type in used):
        return ty
    if functions and any(op_type in _OTHER_RANKS for _, op_type in used):
        return ty.replace(shape=None)
    rule = _SIZE_RULES.get(attrs["op_type"]) if is_standard else None
    try:
        own = rule(attrs, operands, ty.shape) if rule else ()
    except _UNKNOWN:
        own = None if attrs["op_type"] in _OTHER_RANKS else ()  # an operand's rank is not known
    if own is None:
        return ty.replace(shape=None)
    pairs = zip_longest(ty.shape, own[: len(ty.shape)])
    agreed = [b if a == b or (a is None and isinstance(b, SizeExpr)) else None for a, b in pairs]
    return ty.replace(shape=tuple(agreed))


def _window_sizes(attrs: Attrs, operands: Sequence[Known], inferred: Shape) -> Shape:
    """Of convolutions and pools. `onnx` counts a last window that starts in the padding."""
    rank, padding = len(inferred) - 2, attrs.get("auto_pad", "NOTSET")
    weight = 3 if attrs["op_type"] == "QLinearConv" else 1
    taps = attrs.get("kernel_shape") or _shape(operands[weight])[2:]
    strides, dilations = (attrs.get(name, (1,) * rank) for name in ("strides", "dilations"))
    data = _shape(operands[0])
    if padding == "NOTSET":
        pads, ceil_mode = attrs.get("pads", (0, 0) * rank), bool(attrs.get("ceil_mode"))
        spatial = positions(windows(taps, strides, pads, dilations, ceil_mode), data)
        return (*inferred[:2], *[None if size == 0 else size for size in spatial])
    if padding.startswith("SAME") and max(dilations) == 1 and not attrs.get("ceil_mode"):
        return (*inferred[:2], *map(ceil_divide, data[2:], strides))
    return inferred[:2]


def _transposed_sizes(attrs: Attrs, operands: Sequence[Known], inferred: Shape) -> Shape | None:
    if len(inferred) != len(_shape(operands[0])):
        return None
    explicit = attrs.get("auto_pad", "NOTSET") == "NOTSET" and "output_shape" not in attrs
    return inferred if explicit else inferred[:2]


def _squeezed_sizes(attrs: Attrs, operands: Sequence[Known], inferred: Shape) -> Shape | None:
    """An empty list of axes stands for none in `onnx`, and for all in onnxruntime."""
    return None if len(inferred) == len(_shape(operands[0])) else inferred


def _einsum_sizes(attrs: Attrs, operands: Sequence[Known], inferred: Shape) -> Shape:
    """`onnx` gives a label its first size, even if that is a 1 which is broadcast."""
    return tuple([size if sizes.at_most(2, size) else None for size in inferred])


def _prelu_sizes(attrs: Attrs, operands: Sequence[Known], inferred: Shape) -> Shape | None:
    """onnxruntime also broadcasts the data against the slope."""
    shape = broadcast_shape(*map(_shape, operands))
    return shape if shape is not None and len(shape) == len(inferred) else None


def _resized_sizes(attrs: Attrs, operands: Sequence[Known], inferred: Shape) -> Shape:
    if attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        return ()
    if operands[-1].ty is TensorType(_shape(operands[-1]), "int64"):
        return inferred
    if attrs.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        return ()
    given, shape = operands[-1].constant, list(_shape(operands[0]))
    scales = attrs["scales"] if "scales" in attrs or given is None else given.data.tolist()
    for axis, scale in zip(attrs.get("axes", range(len(shape))), scales, strict=True):
        shape[axis] = scaled(shape[axis], scale)
    return tuple(shape)


def _top_shape(attrs: Attrs, operands: Sequence[Known]) -> Shape:
    data, count = operands
    return with_size(_shape(data), attrs.get("axis", -1), *count.elements[:1])


def _spectrum_shape(attrs: Attrs, operands: Sequence[Known]) -> Shape:
    """Of `STFT`. `onnx` wants a signal of rank 3, and onnxruntime takes rank 2 too."""
    signal, step, last = *operands[:2], operands[2:][-1]
    batch, samples, *_ = _shape(signal)
    width = last.elements[0] if last.ty.dtype in ("int32", "int64") else _shape(last)[0]
    steps = sizes.apply("truncdiv", sizes.apply("sub", samples, width), step.elements[0])
    bins = sizes.total([sizes.apply("floordiv", width, 2), 1])
    return batch, sizes.total([steps, 1]), bins if attrs.get("onesided", 1) else width, 2


def _shape(operand: Known) -> Shape:
    if (shape := protos.as_tensor(operand.ty).shape) is None:
        raise ValueError("the rank is not known")
    return shape


_OTHER_RANKS = {
    "ConvTranspose": _transposed_sizes,
    "PRelu": _prelu_sizes,
    "Squeeze": _squeezed_sizes,
}
"""Their rules give None where even the inferred rank may be wrong."""
_SIZE_RULES: dict[str, Callable[[Attrs, Sequence[Known], Shape], Shape | None]] = {
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv"), _window_sizes),
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), _window_sizes),
    **dict.fromkeys(("Resize", "Upsample"), _resized_sizes),
    "Einsum": _einsum_sizes,
    **_OTHER_RANKS,
}
"""Our own opinion of the leading sizes. A number is kept where `onnx` infers the same."""
_OWN_SHAPES = {"STFT": _spectrum_shape, "TopK": _top_shape}
"""These follow from sizes that operands hold, which `onnx` sees only if they are constant."""

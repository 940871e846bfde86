"""The operators that ONNX and termir share, operand for operand. Both directions use this."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from termir import ops
from termir.ir import Call, Expr, Op, Size, sizes
from termir.ops import nn
from termir.ops.onnx.protos import PLAIN_DTYPES

BOOL = frozenset({"bool"})
FLOATS = frozenset({"float16", "float32", "float64"})
NUMBERS = PLAIN_DTYPES - BOOL
INTEGERS = NUMBERS - FLOATS
UNSIGNED = frozenset(dtype for dtype in INTEGERS if dtype.startswith("u"))


class Counterpart(NamedTuple):
    op_type: str
    op: Op
    dtypes: frozenset[str]
    """The two agree when the last operand has one of these."""
    renamed: Mapping[str, str] = {}
    """ONNX's attributes, and ours that take the same values."""
    fixed: Mapping[str, int | str] = {}
    """ONNX's attributes that must have one value."""


def declared(op: Op, op_type: str) -> Counterpart:
    """Of an operator whose record names its counterpart."""
    return Counterpart(op_type, op, PLAIN_DTYPES, {name: name for name in op.attributes})


def _alike(dtypes: frozenset[str], names: str) -> list[Counterpart]:
    return [Counterpart(name, getattr(ops, name.lower()), dtypes) for name in names.split()]


COUNTERPARTS = [
    *_alike(FLOATS, "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsInf IsNaN"),
    *_alike(FLOATS, "Log Round Sigmoid Sin Sinh Sqrt Tan Tanh"),
    *_alike(NUMBERS, "Abs Add Greater Less MatMul Sign"),
    *_alike(PLAIN_DTYPES, "Equal Where"),
    Counterpart("Sub", ops.subtract, NUMBERS),
    Counterpart("Mul", ops.multiply, NUMBERS),
    Counterpart("Div", ops.divide, NUMBERS),
    Counterpart("Neg", ops.negative, NUMBERS),
    Counterpart("Pow", ops.power, FLOATS),
    Counterpart("Sum", ops.add, FLOATS),
    Counterpart("Max", ops.maximum, NUMBERS),
    Counterpart("Min", ops.minimum, NUMBERS),
    Counterpart("Mod", ops.mod, NUMBERS, fixed={"fmod": 1}),
    Counterpart("Mod", ops.floor_mod, INTEGERS, fixed={"fmod": 0}),
    Counterpart("GreaterOrEqual", ops.greater_equal, NUMBERS),
    Counterpart("LessOrEqual", ops.less_equal, NUMBERS),
    Counterpart("And", ops.logical_and, BOOL),
    Counterpart("Or", ops.logical_or, BOOL),
    Counterpart("Xor", ops.logical_xor, BOOL),
    Counterpart("Not", ops.logical_not, BOOL),
    Counterpart("BitwiseAnd", ops.bitwise_and, INTEGERS),
    Counterpart("BitwiseOr", ops.bitwise_or, INTEGERS),
    Counterpart("BitwiseXor", ops.bitwise_xor, INTEGERS),
    Counterpart("BitwiseNot", ops.bitwise_not, INTEGERS),
    Counterpart("BitShift", ops.left_shift, UNSIGNED, fixed={"direction": "LEFT"}),
    Counterpart("BitShift", ops.right_shift, UNSIGNED, fixed={"direction": "RIGHT"}),
    Counterpart("Relu", nn.relu, NUMBERS),
    Counterpart("Selu", nn.selu, FLOATS),
    Counterpart("LeakyRelu", nn.leakyrelu, FLOATS, {"alpha": "alpha"}),
    Counterpart("Gelu", nn.gelu, FLOATS, fixed={"approximate": "none"}),
    Counterpart("Gelu", nn.gelu_tanh, FLOATS, fixed={"approximate": "tanh"}),
    Counterpart("Transpose", ops.permute_dims, PLAIN_DTYPES, {"perm": "axes"}),
    Counterpart("Shape", ops.onnx.shape, PLAIN_DTYPES, {"start": "start", "end": "end"}),
    Counterpart("Range", ops.onnx.range, INTEGERS),
    Counterpart("GatherElements", ops.gather_elements, INTEGERS, {"axis": "axis"}),
]

REDUCTIONS: dict[str, tuple[Op, frozenset[str]]] = {
    "ReduceSum": (ops.sum, NUMBERS),
    "ReduceProd": (ops.prod, NUMBERS),
    "ReduceMean": (ops.mean, FLOATS),
    "ReduceMax": (ops.max, NUMBERS),
    "ReduceMin": (ops.min, NUMBERS),
}
SEARCHES: dict[str, Op] = {"ArgMax": ops.argmax, "ArgMin": ops.argmin}
SOFTMAXES: dict[str, Op] = {"Softmax": nn.softmax, "LogSoftmax": nn.log_softmax}
Reduction = Literal["update", "add", "mul", "max", "min"]
SCATTERS: dict[str, Reduction] = {
    "none": "update",
    "add": "add",
    "mul": "mul",
    "max": "max",
    "min": "min",
}

SPATIAL: dict[str, tuple[Op, ...]] = {
    "Conv": (nn.conv1d, nn.conv2d, nn.conv3d),
    "ConvTranspose": (nn.conv1d_transpose, nn.conv2d_transpose, nn.conv3d_transpose),
    "MaxPool": (nn.max_pool1d, nn.max_pool2d, nn.max_pool3d),
    "AveragePool": (nn.avg_pool1d, nn.avg_pool2d, nn.avg_pool3d),
    "GlobalAveragePool": (nn.adaptive_avg_pool1d, nn.adaptive_avg_pool2d, nn.adaptive_avg_pool3d),
}
"""Ours for one, two and three spatial axes."""

WINDOW = {
    "strides": "strides",
    "pads": "padding",
    "dilations": "dilation",
    "group": "groups",
    "output_padding": "output_padding",
    "kernel_shape": "pool_size",
    "ceil_mode": "ceil_mode",
    "count_include_pad": "count_include_pad",
}
"""The attributes of convolutions and pools."""


def channels(convolution: Call) -> Size:
    """How many channels a convolution in the plain layout gives, even if its type does not say."""
    weight = convolution.args[1].ty.shape or (None, None)
    if "output_padding" in convolution.attrs:
        return sizes.product([weight[1], convolution.attrs["groups"]])
    return weight[0]


def are_alike(scale: Expr, zero_point: Expr) -> bool:
    """Whether both are for each channel, or both for the whole tensor."""
    shapes = {scale.ty.shape, zero_point.ty.shape}
    return len(shapes) == 1 or shapes == {(), (1,)}

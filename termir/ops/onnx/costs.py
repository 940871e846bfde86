"""The arithmetic in a carried node, for the operators where that is plain from the shapes."""

from __future__ import annotations

from math import prod

from termir.ir import Call, UnsupportedError
from termir.ir.interpretations import Shapes

_MOVES = frozenset(
    """Compress Concat Constant ConstantOfShape DepthToSpace Dropout Expand EyeLike Flatten Gather
    GatherElements GatherND Identity OneHot Pad Range Reshape ReverseSequence Shape Size Slice
    SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze""".split()  # noqa: SIM905
)
_ONE_AN_ELEMENT = frozenset(
    """Abs Add And ArgMax ArgMin Cast CastLike Ceil Celu Clip CumSum DequantizeLinear Div Elu Equal
    Erf Exp Floor GlobalMaxPool Greater GreaterOrEqual HardSigmoid HardSwish Less LessOrEqual Log
    Max Mean Min Mish Mod Mul Neg NonZero Not Or PRelu Pow QuantizeLinear Reciprocal ReduceL1
    ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu
    ScatterElements ScatterND Shrink Softsign Sqrt Sub Sum ThresholdedRelu
    Where Xor""".split()  # noqa: SIM905
)


def node_flops(call: Call, operands: Shapes, results: Shapes) -> int:
    """Raises `UnsupportedError` for any other operator, so that none is undercounted unseen."""
    attrs, elements = call.attrs, prod(results[0])
    match None if attrs["domain"] or "functions" in attrs else attrs["op_type"]:
        case op_type if op_type in _MOVES:
            return 0
        case op_type if op_type in _ONE_AN_ELEMENT:
            return max(map(prod, (*operands, *results)))
        case "MatMul" | "MatMulInteger" | "QLinearMatMul":
            return 2 * elements * operands[0][-1]
        case "Gemm":
            return elements * (2 * operands[0][not attrs.get("transA")] + len(operands) - 2)
        case "Conv" | "ConvInteger" | "QLinearConv" as op_type:
            return 2 * elements * prod(operands[3 if op_type == "QLinearConv" else 1][1:])
        case "ConvTranspose":
            return 2 * prod(operands[0]) * prod(operands[1][1:])
        case "AveragePool" | "LpPool" | "MaxPool":
            return elements * prod(attrs["kernel_shape"])
        case "GRU" | "LSTM" | "RNN":  # the products of each step, with the input and with the state
            return 2 * prod(operands[0][:2]) * (prod(operands[1]) + prod(operands[2]))
    raise UnsupportedError(f"the work inside {attrs['op_type']}")

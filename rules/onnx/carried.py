"""Rules for the ONNX nodes that are carried as they are.

onnx.node(x, [0, 1, 0, 1], op_type="Pad", opset=13)   ==>   nn.pad(x, pad_width=[0, 0, 1, 1])
"""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec

from termir import RuleSet, const, rule, var, wildcards
from termir.formats.onnx import recognize
from termir.ir import Attrs, Call, Expr, TupleGetItem, dtypes, is_subtype, tensors_in
from termir.ops import onnx
from termir.rewrite import Named, pattern_of

x, xs, attrs, call = wildcards("x xs attrs call")

_EXACT = frozenset(
    """Concat Dropout Expand Flatten Gather GatherElements GatherND Pad Reshape Shape Size Slice
    Split Squeeze Tile Transpose Trilu Unsqueeze Where""".split()  # noqa: SIM905
)


def _examples() -> Iterator[Expr]:
    data = var("data", (2, 1, 3))
    for op_type, numbers in (("Pad", [0, 1, 2, 1, 0, 0]), ("Squeeze", [1]), ("Tile", [2, 1, 2])):
        yield onnx.node(data, const(numbers, "int64"), op_type=op_type, opset=13)
    yield onnx.node(data, op_type="Dropout", opset=10, outputs=2, ratio=0.5)[0]
    yield onnx.node(data, const(0.5), op_type="Dropout", opset=13, outputs=2)[0]


@rule(Named(onnx.node(*xs, attrs=attrs), call), examples=_examples)
def recognize_node(call: Call) -> Expr | None:
    """Folding may have made an input constant, or a shape known, since the model was read.

    Arithmetic on floats stays carried, since onnxruntime may round it otherwise than we do.
    """
    found = recognize(call)
    if found is None or not is_subtype(found.ty, call.ty):
        return None
    is_float = any(dtypes.is_float(ty.dtype) for ty in tensors_in(*[x.ty for x in call.args]))
    return found if call.attrs["op_type"] in _EXACT or not is_float else None


_dropout = pattern_of(onnx.node(x, *xs, op_type="Dropout", domain="", outputs=2, attrs=attrs))


@rule(TupleGetItem(_dropout.single_use(), 0), examples=_examples)
def dropout_at_inference(x: Expr, xs: tuple[Expr, ...], attrs: Attrs) -> Expr | None:
    """Without a third input it cannot be in training. Before opset 7 that was the default."""
    return (
        x if len(xs) < 2 and attrs["opset"] >= 7 and not {"absent", "skipped"} & {*attrs} else None
    )


# Only the onnx package can type a carried node, so without it there is none to rewrite.
CARRIED = RuleSet(recognize_node, dropout_at_inference) if find_spec("onnx") else RuleSet()

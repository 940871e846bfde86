"""Operands and attributes of carried ONNX nodes, drawn from their operators' schemas."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from termir import ops
from termir.ir import Expr, Op, TensorType, Type, UnsupportedError, const, domains

from .draft import Draft, sample

if TYPE_CHECKING:
    from onnx.defs import OpSchema

_OPSETS = (18, 13, 21, 11, 17, 23)
_SORTS = ("INT", "FLOAT", "INTS", "STRING")
_ELEMENTS = {"float32": "float", "float64": "double"}


def is_node(op: Op) -> bool:
    return op is ops.onnx.node or op is ops.onnx.fresh_node


def _schema(draft: Draft) -> OpSchema:
    """The definition of the draft's node. Its operator and opset are chosen if they are open."""
    from termir.ops.onnx.protos import schema_of

    dice, notes = draft.dice, draft.notes
    opset = notes.setdefault("opset", dice.pick(_OPSETS))
    domain = notes.setdefault("domain", "")
    named = [word for word in draft.palette.literals.words if schema_of(word, opset, domain)]
    op_type = notes.setdefault("op_type", dice.pick(named or ("Gemm", "Softmax", "LeakyRelu")))
    schema: OpSchema | None = schema_of(op_type, opset, domain)
    if schema is None:
        raise UnsupportedError(f"onnx does not define {op_type}")
    return schema


def node_operand(draft: Draft) -> Type | Expr | None:
    """A schema gives no shapes, so those of the earlier operands are the best guess."""
    schema, dice, position = _schema(draft), draft.dice, len(draft.args)
    if position >= schema.max_input:
        return None
    allowed = schema.inputs[min(position, len(schema.inputs) - 1)].types
    dtype = draft.dtype if draft.args else draft.palette.dtype(dice)
    options = (dtype, "int64", "float32", "bool", "int8")
    dtype = next((d for d in options if f"tensor({_ELEMENTS.get(d, d)})" in allowed), dtype)
    if not draft.args:
        return TensorType(draft.palette.shape(dice), dtype)
    if dtype == "int64" != draft.dtype:  # axes, sizes or indices
        shape = dice.pick(((1,), (draft.rank,), (2 * draft.rank,), (), draft.shape))
        elements = [dice.pick((0, 1, 2, -1, 0, 1, 3)) for _ in range(16)]
        return const(np.resize(elements, [size for size in shape if isinstance(size, int)]))
    vectors = domains.each(domains.OneOf(draft.shape or (1,)))
    any_shape = domains.each(*[domains.SIZE] * draft.rank)
    shapes = dice.pick((domains.compatible(draft.shape), vectors, any_shape))
    return TensorType(sample(shapes, draft), dtype)


def _sort(attribute: OpSchema.Attribute) -> str:
    return str(attribute.type).rpartition(".")[2]


def node_attribute_names(draft: Draft) -> list[str]:
    """Those that the schema requires, and some of the others."""
    share, attributes = draft.dice.pick((0.1, 0.3, 0.6)), sorted(_schema(draft).attributes.items())
    drawn = [(name, attribute) for name, attribute in attributes if _sort(attribute) in _SORTS]
    return [name for name, attribute in drawn if attribute.required or draft.dice.chance(share)]


def node_attribute(draft: Draft, name: str) -> object:
    attribute, dice = _schema(draft).attributes[name], draft.dice
    if _sort(attribute) == "INT":
        return dice.pick((1, 0, 1, -1, 2, int(draft.palette.number(dice))))
    if _sort(attribute) == "FLOAT":
        return float(np.float32(sample(domains.Reals(), draft)))
    if _sort(attribute) == "STRING":
        quoted = re.findall(r"""["'`](\w+)["'`]|\b([A-Z_]{4,})\b""", attribute.description)
        return dice.pick([a or b for a, b in quoted])
    spatial, axes = max(draft.rank - 2, 1), dice.shuffled(range(draft.rank))
    numbers = [dice.pick((1, 1, 0, 2)) for _ in range(dice.pick((spatial, 2 * spatial, 1)))]
    return tuple(axes if axes and dice.chance(0.25) else numbers)

"""Whole models with inputs: single operators, baits and pieces, in the forms that ONNX allows."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import onnx
from onnx import ModelProto, helper, numpy_helper

from ...generate.dice import Dice
from .bait_parser import Bait, Step
from .builder import Builder, Settings, has_operator, is_modest
from .draft import DTYPES, RECIPES
from .graphs import (
    Feed,
    Refused,
    drop_unused,
    fits,
    make_model,
    reads,
    subgraphs,
    tensors_of,
    typed,
    values_in,
)
from .pieces import Pieces
from .recipes import RANDOM
from .splice import Splice

OPSETS = (*range(7, 29), *(11, 13, 13, 17, 17, 18, 18, 18, 20, 21, 21, 23, 23) * 2)
_SIZES = ((2, 3), (1, 2, 3), (1, 2, 4), (2,), (1, 3), (2, 3, 4), (1, 2), (1, 4, 5), (3, 4, 6))
_RARE_SIZES = ((0, 1, 2), (0, 2, 3), (1, 2, 8), (1, 4, 16))
_COMMON = """Add Mul Sub Div Pow MatMul Gemm Conv BatchNormalization LayerNormalization Relu Clip
    Softmax MaxPool AveragePool ReduceMean ReduceSum Reshape Transpose Flatten Squeeze Unsqueeze
    Concat Split Slice Gather Pad Resize Expand Cast Where Dropout Identity"""
"""The operators of real models, which are drawn five times as often."""
_TRIES = 6


@dataclass
class OnnxCase:
    model: ModelProto
    feeds: Sequence[Feed] = ()
    """Several sets of inputs, which differ in the sizes that are dynamic."""

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces(self.model)

    def __str__(self) -> str:
        inputs = [f"{name} = {data!r}" for feed in self.feeds for name, data in feed.items()]
        return "\n".join([onnx.printer.to_text(self.model), *inputs])


def draw_case(
    dice: Dice, baits: Sequence[Bait], size: int, piece: Bait = (), opset: int | None = None
) -> OnnxCase:
    """A valid model of about `size` steps, which runs. It holds the piece if that can be built."""
    for attempt in range(_TRIES * 3):
        sizes = dice.pick(_RARE_SIZES if dice.chance(0.08) else _SIZES)
        dtype = dice.pick(DTYPES[:-1]) if dice.chance(0.3) else "float32"
        is_kept = opset in OPSETS and not dice.chance(0.2)
        settings = Settings(
            opset if opset and is_kept else dice.pick(OPSETS), dtype, sizes, dice.chance(0.6)
        )
        graph = Builder(dice, settings)
        if piece and attempt < _TRIES and not _splice(graph, piece, baits):
            continue
        for _ in range(dice.between(0 if graph.nodes else 1, size // 2 if piece else size)):
            _grow(graph, baits)
        with suppress(Refused):
            return _finished(graph)
    raise Refused("no model that was drawn is valid")


@cache
def _operators(opset: int) -> list[str]:
    """Random ones come only in baits, which keep their values out of the outputs."""
    ops = [*RECIPES, *_COMMON.split() * 4]
    return [op for op in ops if has_operator(op, opset) and op not in RANDOM.split()]


def _grow(graph: Builder, baits: Sequence[Bait]) -> None:
    dice = graph.dice
    if graph.nodes and dice.chance(0.08):
        _repeat(graph)
    elif baits and dice.chance(0.65):
        _splice(graph, dice.pick(baits), baits)
    else:
        _splice(graph, [Step([dice.pick(_operators(graph.settings.opset))])], baits)


def _splice(graph: Builder, bait: Bait, baits: Sequence[Bait]) -> bool:
    miss_rate = graph.dice.pick((0, 0, 0.1, 0.25, 0.5))
    for _ in range(_TRIES // 2):
        with graph.attempt():
            Splice(graph, miss_rate, lambda body: _grow(body, baits)).add(bait)
            return True
    return False


def _repeat(graph: Builder) -> None:
    """A common subexpression, or one that differs only in an attribute or an output."""
    dice, known = graph.dice, {v.name: v for scope in graph.scopes() for v in scope.values}
    node = dice.recent(graph.nodes)
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if attributes and dice.chance(0.3):
        del attributes[dice.pick(list(attributes))]
    operands = [known.get(name) for name in node.input]
    if dice.chance(0.2):
        operands[-2:] = operands[:-3:-1]
    if node.op_type not in RANDOM.split():
        with graph.attempt():
            outputs = max(len(node.output) + dice.pick((0, 0, 0, 1, -1)), 1)
            graph.pool += graph.apply(node.op_type, operands, attributes, outputs)


def _finished(graph: Builder) -> OnnxCase:
    dice, settings = graph.dice, graph.settings
    used = {name for node in graph.nodes for name in reads(node)}
    made = [value for value in graph.pool if value not in graph.inputs]
    outputs = [v for v in made if dice.chance(0.06 if v.name in used else 0.92)]
    if not outputs or any(value.type.HasField("optional_type") for value in outputs):
        raise Refused("the model has no output to compare")
    if dice.chance(0.02):
        outputs += [dice.pick([v for v in graph.values if v.is_tensor])]
    model = make_model(graph.graph(list(dict.fromkeys(outputs))), settings.opset)
    drop_unused(model.graph, inputs=not dice.chance(0.05))
    names = {each.name for each in model.graph.input}
    feed = {value.name: value.data for value in graph.inputs if value.name in names}
    if not settings.is_static:
        _make_dynamic(dice, model, {value.name for value in graph.pool})
    if dice.chance(0.08):
        _make_overridable(dice, model)
    if dice.chance(0.05):
        _outline(dice, model)
    if dice.chance(0.5):
        for index, node in enumerate(model.graph.node):
            node.name = f"n{index}"
    model = typed(model, feed, value_info=dice.chance(0.4))
    others = [_other_feed(dice, model, feed) for _ in range(1 if settings.is_static else 3)]
    return OnnxCase(model, [feed, *[other for other in others if _is_valid(model, other)][:2]])


def _make_dynamic(dice: Dice, model: ModelProto, names: set[str]) -> None:
    """Axes of one size share a name, or each has its own, or none."""
    style, share = dice.below(3), dice.pick((0.3, 0.6))
    sizes = dice.subset(range(17), share)
    for value in [each for each in model.graph.input if each.name in names]:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if style == 0 and dim.dim_value in sizes:
                dim.dim_param = f"N{dim.dim_value}"
            elif style == 1 and dice.chance(share):
                dim.dim_param = f"{value.name.upper()}_{axis}"
            elif style == 2 and dice.chance(share):
                dim.Clear()


def _make_overridable(dice: Dice, model: ModelProto) -> None:
    """An initializer that is an input too is only a default."""
    for tensor in dice.subset(model.graph.initializer):
        if tensor.data_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.BOOL):
            value = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            model.graph.input.append(value)


def _outline(dice: Dice, model: ModelProto) -> None:
    """Move a node into a function, which gets its attributes from the call or by default."""
    node = dice.pick(model.graph.node)
    if subgraphs(node) or "" in node.input or not node.input:
        return
    inputs = [f"p{n}" for n in range(len(node.input))]
    inner = helper.make_node(node.op_type, inputs, [f"r{n}" for n in range(len(node.output))])
    inner.attribute.extend(
        onnx.AttributeProto(name=each.name, ref_attr_name=each.name, type=each.type)
        for each in node.attribute
    )
    function = helper.make_function("local", "f", inputs, inner.output, [inner], model.opset_import)
    if dice.chance(0.3):
        function.attribute_proto.extend(node.attribute)
        del node.attribute[:]
    function.attribute.extend(each.name for each in node.attribute)
    node.op_type, node.domain = function.name, function.domain
    model.functions.append(function)
    model.opset_import.append(helper.make_opsetid(function.domain, 1))


def _other_feed(dice: Dice, model: ModelProto, feed: Feed) -> Feed:
    """Other dynamic sizes, and the elements in another order. Sizes and indices stay."""
    defaults = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    sizes: dict[str, int] = {}
    other = {}
    for value in model.graph.input:
        if value.name in defaults:
            array = defaults[value.name]
            other[value.name] = np.asarray(~array if array.dtype == bool else array + 1)
            continue
        (array,), shape = tensors_of(feed[value.name]), []
        for dim, size in zip(value.type.tensor_type.shape.dim, array.shape):
            new = size if dim.HasField("dim_value") else dice.pick((size, 1, size + 1, size * 2))
            shape.append(sizes.setdefault(dim.dim_param, new) if dim.dim_param else new)
        if array.dtype == bool:
            array = np.asarray(~array)
        other[value.name] = np.resize(array if array.dtype == "int64" else np.flip(array), shape)
    return other


def _is_valid(model: ModelProto, feed: Feed) -> bool:
    """Whether every value is modest and has its declared type."""
    try:
        values = values_in(model, feed)
    except Refused:
        return False
    declared = (*model.graph.output, *model.graph.value_info)
    nodes = [node for node in model.graph.node if node.op_type != "Constant"]
    is_tame = all(is_modest(values[name]) for node in nodes for name in node.output)
    return is_tame and all(fits(values[each.name], each.type) for each in declared)

"""Whether a difference between two runs is a fault, or something that ONNX leaves open."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial

import numpy as np
from onnx import (
    GraphProto,
    ModelProto,
    TensorProto,
    helper,
    inliner,
    numpy_helper,
    shape_inference,
    version_converter,
)
from onnx.reference import ReferenceEvaluator

from ...compare import Tolerance, difference
from ...generate.dice import Dice
from ..verdict import Verdict
from .graphs import (
    USUAL_OPSET,
    Data,
    Feed,
    Refused,
    drop_dead_nodes,
    graphs_in,
    nodes_in,
    opset_of,
    run,
    tensors_of,
    values_in,
)
from .recipes import RANDOM

_TOLERANCE, _HALF_TOLERANCE = Tolerance(1e-3), Tolerance(3e-2)
_ROUNDINGS = {TensorProto.FLOAT: 1e-6, TensorProto.DOUBLE: 1e-6, TensorProto.FLOAT16: 2e-3}
_PERTURBATIONS, _SEEDS = 6, 24


def mismatch(expected: Data | None, got: Data | None, name: str = "it") -> str | None:
    """The first difference beyond rounding, in words."""
    left, right = tensors_of(expected), tensors_of(got)
    is_half = any(array.dtype == np.float16 for array in left)
    if type(expected) is type(got) is np.ndarray:
        return difference(left[0], right[0], _HALF_TOLERANCE if is_half else _TOLERANCE, name)
    return difference(tuple(left), tuple(right), _HALF_TOLERANCE if is_half else _TOLERANCE, name)


def by_reference(model: ModelProto, feed: Feed, index: int = 0) -> Data | None:
    """An output by onnx's own evaluator, which cannot run every model.

    It gives old operators their latest meaning, so a model is first brought up to date.
    """
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        model = inliner.inline_local_functions(model)
        del model.graph.output[index + 1 :], model.graph.output[:index]
        drop_dead_nodes(model.graph)
        if opset_of(model) < USUAL_OPSET:
            model = version_converter.convert_version(model, USUAL_OPSET)
        inputs = {each.name: feed[each.name] for each in model.graph.input if each.name in feed}
        (result,) = ReferenceEvaluator(model).run(None, inputs)
        return result if isinstance(result, list) else np.asarray(result)
    return None


def permitted(
    before: ModelProto, after: ModelProto, feed: Feed, index: int, expected: Data, got: Data
) -> Verdict | None:
    """Why an output need not be as expected, if there is a reason."""
    values = values_in(before, feed)
    if reason := undefined(before, values):
        return Verdict("unspecified", reason)
    if _changes(map(partial(_reseeded, before), range(_SEEDS)), feed, index, expected):
        return Verdict("unspecified", "the result is random")
    if _is_near_tie(before, values) or _is_within_a_step(before, values, expected, got):
        return Verdict("rounding")
    if _changes(map(partial(_perturbed, before), range(_PERTURBATIONS)), feed, index, expected):
        return Verdict("rounding")
    if _agrees(by_reference(before, feed, index), got):
        return Verdict("unspecified", "onnx's evaluator and onnxruntime differ on the original")
    if after is not before and _agrees(by_reference(after, feed, index), expected):
        return Verdict("unspecified", "onnx's evaluator and onnxruntime differ on the optimised")
    return None


def _agrees(opinion: Data | None, value: Data) -> bool:
    return opinion is not None and not (mismatch(value, opinion) or mismatch(opinion, value))


def _operands(model: ModelProto, values: Feed, *ops: str) -> Iterator[list[np.ndarray]]:
    """For each node of these operators, its operands and then its results."""
    for node in model.graph.node:
        if node.op_type in ops:
            yield [np.asarray(values[name]) for name in (*node.input, *node.output) if name]


def undefined(model: ModelProto, values: Feed) -> str | None:
    """What in a run ONNX gives no meaning to, or lets optimisers assume away."""
    arrays = [array for value in values.values() for array in tensors_of(value)]
    if not all(np.isfinite(array).all() for array in arrays if array.dtype.kind == "f"):
        return "a NaN or an infinity arises"
    for source, *_, result in _operands(model, values, "Cast", "CastLike"):
        is_narrowed = source.dtype.kind == "f" and result.dtype.kind in "iu"
        if is_narrowed and (np.trunc(source) != result).any():
            return "a float is cast to an integer type that cannot hold it"
    return None


def _is_near_tie(model: ModelProto, values: Feed) -> bool:
    """Whether a test finds two floats unequal that rounding could make equal."""
    pairs = [(a, b) for a, b, _ in _operands(model, values, "Equal") if a.dtype.kind == "f"]
    return any((np.isclose(a, b, 10 * np.finfo(a.dtype).eps, 0) & (a != b)).any() for a, b in pairs)


def _is_within_a_step(model: ModelProto, values: Feed, want: Data, have: Data) -> bool:
    """Quantised operators may be fused at the price of one step."""
    scales = [abs(each[1]).max(initial=0) for each in _operands(model, values, "QuantizeLinear")]
    if not scales or isinstance(want, list) or isinstance(have, list):
        return False
    if (want.shape, want.dtype) != (have.shape, have.dtype) or want.dtype.kind not in "fiu":
        return False
    step = max(scales) if want.dtype.kind == "f" else 1
    return bool((abs(want.astype(float) - have) <= 1.01 * step).all())


def _changes(variants: Iterable[ModelProto | None], feed: Feed, index: int, expected: Data) -> bool:
    for variant in filter(None, variants):
        with suppress(Refused):
            if mismatch(expected, run(variant, feed)[index]):
                return True
    return False


def _reseeded(model: ModelProto, seed: int) -> ModelProto | None:
    """The model with other random numbers, if it draws any."""
    model, dice = deepcopy(model), Dice(seed)
    nodes = [node for node in nodes_in(model) if node.op_type in ("Dropout", *RANDOM.split())]
    for node in nodes:
        kept = [each for each in node.attribute if each.name != "seed"]
        number = dice.below(10**6) * (1 if node.op_type == "Dropout" else 1.0)
        del node.attribute[:]
        node.attribute.extend([*kept, helper.make_attribute("seed", number)])
    return model if nodes else None


def _perturbed(model: ModelProto, seed: int) -> ModelProto:
    """The model as it would be if each node rounded otherwise."""
    model, dice = shape_inference.infer_shapes(model), Dice(seed)
    for graph in graphs_in(model.graph):
        _perturb(graph, dice)
    return model


def _perturb(graph: GraphProto, dice: Dice) -> None:
    """Multiply each float that a node computes by nearly 1."""
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}
    nodes = list(graph.node)
    del graph.node[:]
    for node in nodes:
        floats = [name for name in node.output if types.get(name) in _ROUNDINGS]
        if node.op_type in ("Constant", "Identity"):
            floats = []
        node.output[:] = [f"{name}/exact" if name in floats else name for name in node.output]
        graph.node.append(node)
        for name in floats:
            factor = 1 + dice.pick((-1, 1)) * _ROUNDINGS[types[name]]
            array = np.array(factor, helper.tensor_dtype_to_np_dtype(types[name]))
            graph.initializer.append(numpy_helper.from_array(array, f"{name}/factor"))
            graph.node.append(helper.make_node("Mul", [f"{name}/exact", f"{name}/factor"], [name]))


def cause_in(message: str) -> str:
    """The cause in an error of onnx or onnxruntime, without the places that lead up to it."""
    line = message.strip().partition("\n")[0].partition("Stacktrace")[0]
    line = re.split(r"Status Message: |\[\w+InferenceError\] |was false\. ", line)[-1]
    line = re.sub(
        r"^.*? : \d+ : \w+ : |/\S+:\d+ .*?\)( const)? |This is an invalid model\. ", "", line
    )
    return line.strip()[:240]

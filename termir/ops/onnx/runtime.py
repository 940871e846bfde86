"""The value of a carried call: what onnxruntime computes for a model of that one node.

Nodes with subgraphs are run here, since their bodies are our own functions.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import count
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from termir.ir import ANY, Attrs, Call, Function, TensorType, TupleType, Type, UnsupportedError

from ..common import Array
from . import protos
from .conventions import FIRST_OPSET, RANDOM
from .operands import Known

Value: TypeAlias = "Array | list[Array] | None"
"""A tensor, whose strings are objects; a sequence; or an optional value that is missing."""
_Body: TypeAlias = Callable[..., Sequence[Array]]

_FOLDED = frozenset(
    """Abs Add And ArgMax ArgMin Cast CastLike Ceil Clip Compress Concat ConstantOfShape CumSum Div
    Einsum Equal Expand EyeLike Flatten Floor Gather GatherElements GatherND Gemm Greater
    GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Neg NonZero Not Or Pow Range Reciprocal
    ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Reshape
    ScatterElements ScatterND Shape Size Split Sqrt Squeeze Sub Sum Tile Transpose Trilu
    Unsqueeze Where Xor""".split()  # noqa: SIM905
)
"""Plain arithmetic and data movement. Folding `DequantizeLinear` would undo a quantisation."""

_MISCOMPUTED = frozenset(
    {"AveragePool", "LpPool", "MaxPool", "MaxUnpool", "Conv", "ConvTranspose", "Resize"}
    | {"GRU", "LSTM", "RNN", "LRN"}
)
"""By `onnx.reference`, for some attributes. It also ignores most older definitions."""


@runtime_checkable
class Closure(Protocol):
    function: Function


class Machine(Protocol):
    """What a node needs of the evaluator."""

    rng: np.random.Generator

    def call(self, closure: Closure, *args: Value) -> Sequence[Array]: ...


def can_fold(call: Call) -> bool:
    attrs = call.attrs
    standard = not attrs["domain"] and attrs["opset"] >= FIRST_OPSET and "functions" not in attrs
    results = call.ty.fields if isinstance(call.ty, TupleType) else (call.ty,)
    if not standard or attrs["op_type"] not in _FOLDED or not all(map(_is_plain, results)):
        return False
    operands = [Known(arg.ty, None) for arg in call.args]
    return all(_is_plain(arg.ty) for arg in call.args) and accepts(attrs, operands)


def accepts(attrs: Attrs, operands: Sequence[Known]) -> bool:
    """Whether onnxruntime has a kernel for the node, and finds nothing wrong with it."""
    return not isinstance(_session(_ready(protos.model_of(attrs, operands))), str)


def inferred(model: onnx.ModelProto) -> list[onnx.TypeProto] | None:
    """The types that onnxruntime gives the outputs of a model, if it takes that."""
    if isinstance(session := _session(_ready(model)), str):
        return None
    codes = {f"tensor({name.lower()})": code for name, code in onnx.TensorProto.DataType.items()}
    return [  # it gives a tensor of unknown rank the shape of a scalar
        helper.make_tensor_type_proto(codes.get(output.type, 0), output.shape or None)
        for output in session.get_outputs()
    ]


def _is_plain(ty: Type) -> bool:
    return isinstance(ty, TensorType) and ty.dtype in protos.PLAIN_DTYPES


def evaluate(attrs: Attrs, operands: Sequence[Value | Closure], machine: Machine | None) -> object:
    """The node's output, or a tuple of them."""
    op_type = None if attrs["domain"] or "functions" in attrs else attrs["op_type"]
    is_random = op_type in RANDOM and (op_type != "Dropout" or len(operands) > 2)
    if is_random and machine and "seed" not in attrs:
        attrs = Attrs.of(attrs, seed=int(machine.rng.integers(1 << 24)))
    split = len(operands) - len(attrs.get("graphs", ()))
    inputs = [
        x for x in operands[:split] if isinstance(x, np.ndarray) or not isinstance(x, Closure)
    ]
    if split == len(operands):
        results = _run(attrs, inputs)
    elif machine and op_type in _CONTROL and isinstance(body := operands[-1], Closure):
        inputs = protos.with_gaps(inputs, attrs.get("absent", ()), None)
        signature = protos.unpack(onnx.GraphProto, body.function.attrs, protos.SIGNATURE)
        results = _CONTROL[op_type](attrs, partial(machine.call, body), signature, *inputs)
    else:
        raise UnsupportedError(f"the subgraphs of {attrs['op_type']} cannot be run")
    return results[0] if len(results) == 1 else tuple(results)


def _type_of(value: Value, others: Sequence[Value]) -> onnx.TypeProto:
    """An empty sequence, or a missing value, is taken to be of what may be put into it."""
    if isinstance(value, np.ndarray):
        return helper.make_tensor_type_proto(
            helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
        )
    tensors = [x for x in (*(value or ()), *others) if isinstance(x, np.ndarray)]
    element = _type_of(tensors[0] if tensors else np.zeros(0, "float32"), ())
    element.tensor_type.ClearField("shape")
    wrap = helper.make_optional_type_proto if value is None else helper.make_sequence_type_proto
    return wrap(element)


def _ready(model: onnx.ModelProto) -> bytes:
    model.ir_version = max(10, helper.find_min_ir_version_for(list(model.opset_import), True))
    model.graph.name = "node"
    source: bytes = model.SerializeToString()
    return source


@lru_cache(maxsize=256)
def _source(attrs: Attrs, *types: bytes) -> bytes:
    model = protos.model_of(attrs, [Known(ANY, None)] * len(types))
    for info, ty in zip(model.graph.input, types):
        info.type.ParseFromString(ty)
    return _ready(model)


@lru_cache(maxsize=256)
def _session(source: bytes) -> onnxruntime.InferenceSession | str:
    """A session, or why onnxruntime has none. Its Python API takes only NumPy's own dtypes."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(
            source, options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # its errors have no other base class
        return str(error)
    for value in (*session.get_inputs(), *session.get_outputs()):
        if any(kind in value.type for kind in ("bfloat", "float8", "float6", "float4", "t4", "t2")):
            return f"it takes or gives no {value.type} in Python"
    return session


def _run(attrs: Attrs, inputs: Sequence[Value]) -> list[Value]:
    source = _source(attrs, *[_type_of(value, inputs).SerializeToString() for value in inputs])
    # A session keeps the state of its random generators, so it is not used twice.
    fresh = "seed" in attrs or "functions" in attrs
    session = (_session.__wrapped__ if fresh else _session)(source)
    feeds = {f"x{at}": value for at, value in enumerate(inputs)}
    if not isinstance(session, str):
        return list(session.run(None, feeds))
    if not _has_reference(attrs):
        raise UnsupportedError(f"onnxruntime cannot run {attrs['op_type']}: {session}")
    from onnx.reference import ReferenceEvaluator

    with warnings.catch_warnings(action="ignore"):
        results = ReferenceEvaluator(source).run(None, feeds)
    return [y if y is None or isinstance(y, list) else np.asarray(y) for y in results]


def _has_reference(attrs: Attrs) -> bool:
    """Whether `onnx.reference` defines a node that onnxruntime has no kernel for yet."""
    op_type, domain = attrs["op_type"], attrs["domain"]
    newest = protos.schema_of(op_type, onnx.defs.onnx_opset_version(), domain)
    if newest is None or "functions" in attrs or op_type in _MISCOMPUTED:
        return False
    return bool(attrs["opset"] >= min(newest.since_version, 19))


def _stacked(items: Sequence[Array], declared: onnx.ValueInfoProto) -> Array:
    """With no items, their shape is the declared one, where an unknown size counts as 0."""
    if items:
        return np.stack(items)
    ty = declared.type.tensor_type
    return np.empty((0, *[dim.dim_value for dim in ty.shape.dim]), protos.DTYPES[ty.elem_type])


def _loop(
    attrs: Attrs,
    body: _Body,
    signature: onnx.GraphProto,
    limit: Array | None = None,
    going: Array | None = None,
    *state: Array,
) -> list[Value]:
    turns: list[Sequence[Array]] = []
    condition = np.array(True) if going is None else going
    for turn in count() if limit is None else range(limit.item()):
        if not condition.item():
            break
        condition, *results = body(np.array(turn, np.int64), condition, *state)
        state = tuple(results[: len(state)])
        turns.append(results[len(state) :])
    scanned = enumerate(signature.output[1 + len(state) :])
    return [*state, *[_stacked([items[at] for items in turns], info) for at, info in scanned]]


def _scan(attrs: Attrs, body: _Body, signature: onnx.GraphProto, *inputs: Array) -> list[Value]:
    def axis(side: str, at: int) -> int:
        return int(attrs.get(f"scan_{side}_axes", (0,) * (at + 1))[at])

    def step(side: str, at: int) -> int:
        return -1 if attrs.get(f"scan_{side}_directions", (0,) * (at + 1))[at] else 1

    if attrs["opset"] < 9:
        raise UnsupportedError("a Scan with a batch axis, as in opset 8, cannot be run")
    kept = len(inputs) - attrs["num_scan_inputs"]
    state: Sequence[Array] = inputs[:kept]
    rows = [
        np.moveaxis(x, axis("input", at), 0)[:: step("input", at)]
        for at, x in enumerate(inputs[kept:])
    ]
    turns = []
    for items in zip(*rows, strict=True):
        results = body(*state, *map(np.asarray, items))
        state = results[:kept]
        turns.append(results[kept:])
    outputs = [
        _stacked([items[at] for items in turns][:: step("output", at)], info)
        for at, info in enumerate(signature.output[kept:])
    ]
    return [*state, *[np.moveaxis(y, 0, axis("output", at)) for at, y in enumerate(outputs)]]


def _sequence_map(
    attrs: Attrs, body: _Body, signature: onnx.GraphProto, *inputs: Array | list[Array]
) -> list[Value]:
    columns = [x if isinstance(x, list) else [x] * len(inputs[0]) for x in inputs]
    rows = [body(*items) for items in zip(*columns, strict=True)]
    return [[row[at] for row in rows] for at in range(protos.output_count(attrs))]


_CONTROL: dict[str | None, Callable[..., list[Value]]] = {
    "Loop": _loop,
    "Scan": _scan,
    "SequenceMap": _sequence_map,
}

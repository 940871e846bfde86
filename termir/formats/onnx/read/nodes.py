"""Our call for an ONNX node, where one means exactly the same and is saved as one node again.

A reader takes the node's inputs by position and its attributes by name, so one parameter serves
for what is an attribute in one opset and an input in the next. It declines by returning None or by
failing: on an attribute that it has no parameter for, say, or on a shape that is not known.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import accumulate
from operator import index
from typing import NamedTuple, TypeAlias

import numpy as np
from onnx import TensorProto

from termir import ops
from termir.ir import (
    OPERATORS,
    Call,
    Constant,
    Expr,
    Op,
    Shape,
    Size,
    Tuple,
    TypeCheckError,
    const,
    sizes,
)
from termir.ops import nn
from termir.ops.common import Array, positive_axis, require
from termir.ops.onnx import constant_target, protos, with_static_sizes
from termir.ops.onnx.carried import FIRST_OPSET
from termir.ops.onnx.protos import Attribute

from .. import counterparts as table
from ..counterparts import FLOATS

_Reader: TypeAlias = Callable[..., Expr | None]
_Given: TypeAlias = Expr | Sequence[int]
"""Integers that are an input in some opsets, and an attribute in others."""
_Window: TypeAlias = int | tuple[int, ...]
_READERS: defaultdict[str, list[_Reader]] = defaultdict(list)


class Site(NamedTuple):
    """What a reader may ask about its node."""

    opset: int
    outputs: int


def read_node(
    op_type: str,
    site: Site,
    inputs: Sequence[Expr | None],
    attributes: Mapping[str, Attribute | None],
) -> Expr | None:
    """The node's output, or a tuple of them, or None."""
    plain = protos.PLAIN_DTYPES
    for x in inputs:
        if x is not None and protos.as_tensor(x.ty).dtype not in plain:
            return None
    if site.opset < FIRST_OPSET or (site.outputs != 1 and op_type != "Split"):
        return None
    for reader in _READERS.get(op_type) or _declared_readers(op_type, len(OPERATORS)):
        try:
            if (found := reader(site, *inputs, **attributes)) is not None:
                return found
        except (TypeCheckError, TypeError, ValueError, LookupError, AttributeError):
            continue  # if the node is invalid, `onnx` says why when it is carried
    return None


def recognize(call: Call) -> Expr | None:
    """What `read_node` makes of a carried call, whose operands may be better known by now."""
    attrs = call.attrs
    if attrs["domain"] or {"functions", "skipped"} & {*attrs}:
        return None
    inputs = protos.with_gaps(call.args, attrs.get("absent", ()), None)
    attributes = {a.name: protos.value_of(a) for a in protos.attributes_of(attrs)}
    site = Site(attrs["opset"], attrs.get("outputs", 1))
    return read_node(attrs["op_type"], site, inputs, attributes)


def _reads(*op_types: str) -> Callable[[_Reader], _Reader]:
    def register(reader: _Reader) -> _Reader:
        for op_type in op_types:
            _READERS[op_type].append(reader)
        return reader

    return register


def _constant(value: Expr | Attribute) -> Array:
    """The numbers in an attribute or a constant input."""
    require(not isinstance(value, Expr) or isinstance(value, Constant), "not a constant")
    return value.data if isinstance(value, Constant) else np.array(value)


def _integers(value: _Given) -> list[int]:
    return list(map(index, _constant(value).tolist()))


def _number(value: Expr | float) -> float:
    number: float = _constant(value).item()
    return number


def _vector(value: _Given) -> Expr:
    return value if isinstance(value, Expr) else const(value, "int64")


def _shape(x: Expr) -> Shape:
    require(x.ty.shape is not None, "the rank is not known")
    return x.ty.shape or ()


def _static(call: Call) -> Expr:
    found = with_static_sizes(call)
    return call if found is None else found


def _counterpart(
    row: table.Counterpart, site: Site, *inputs: Expr, **attributes: Attribute
) -> Expr | None:
    if len(inputs) != len(row.op.operands) or inputs[-1].ty.dtype not in row.dtypes:
        return None
    for name, value in row.fixed.items():
        if attributes.pop(name, protos.defaults_of(row.op_type, site.opset).get(name)) != value:
            return None
    return row.op(*inputs, **{row.renamed[name]: value for name, value in attributes.items()})


for _row in table.COUNTERPARTS:
    _reads(_row.op_type)(partial(_counterpart, _row))


@lru_cache(maxsize=1024)
def _declared_readers(op_type: str, registered: int) -> list[_Reader]:
    """For the operators that name it as their counterpart, of the `registered` so far."""

    def read(op: Op, site: Site, *inputs: Expr, **attributes: Attribute) -> Expr:
        stated = {**protos.defaults_of(op_type, site.opset), **attributes}
        return op(*inputs, **{name: value for name, value in stated.items() if value is not None})

    return [partial(read, op) for op in OPERATORS.values() if op.onnx == op_type]


@_reads("Cast")
def _(site: Site, x: Expr, *, to: int, saturate: int = 1, round_mode: str = "") -> Expr | None:
    dtype = protos.DTYPES[to]
    return ops.astype(x, dtype=dtype) if dtype in protos.PLAIN_DTYPES else None


@_reads("CastLike")
def _(site: Site, x: Expr, like: Expr, *, saturate: int = 1, round_mode: str = "") -> Expr | None:
    return ops.astype(x, dtype=like.ty.dtype) if like.ty.dtype else None


@_reads("Dropout")
def _(
    site: Site, x: Expr, ratio: Expr | float = 0, training_mode: Expr | int = 0, *, seed: int = 0
) -> Expr | None:
    return None if _number(training_mode) else x


@_reads("Sum", "Mean", "Max", "Min")
def _(site: Site, x: Expr) -> Expr | None:
    return x


@_reads("Clip")
def _(site: Site, x: Expr, min: Expr | float, max: Expr | float) -> Expr | None:
    low, high = _number(min), _number(max)
    return ops.clip(x, low, high) if low <= high and x.ty.dtype != "uint64" else None


@_reads("Softplus")
def _(site: Site, x: Expr) -> Expr | None:
    return nn.softplus(x) if x.ty.dtype == "float32" else None


def _softmax(op: Op, site: Site, x: Expr, *, axis: int | None = None) -> Expr | None:
    if site.opset >= 13:
        return op(x, axis=-1 if axis is None else axis)
    axis = 1 if axis is None else axis  # until then it ran over this axis and all that follow
    return op(x, axis=axis) if axis == -1 or axis + 1 == x.ty.ndim else None


def _reduction(
    op: Op,
    dtypes: frozenset[str],
    site: Site,
    x: Expr,
    axes: _Given | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Expr | None:
    listed = [] if axes is None else _integers(axes)
    if not listed and noop_with_empty_axes:
        return x
    usable = x.ty.dtype in dtypes and 0 not in (x.ty.shape or ())
    return op(x, axis=listed or None, keepdims=bool(keepdims)) if usable else None


def _search(
    op: Op, site: Site, x: Expr, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Expr | None:
    return (
        None if select_last_index or x.ty.ndim == 0 else op(x, axis=axis, keepdims=bool(keepdims))
    )


for _name, _op in table.SOFTMAXES.items():
    _reads(_name)(partial(_softmax, _op))
for _name, (_op, _dtypes) in table.REDUCTIONS.items():
    _reads(_name)(partial(_reduction, _op, _dtypes))
for _name, _op in table.SEARCHES.items():
    _reads(_name)(partial(_search, _op))


@_reads("CumSum")
def _(site: Site, x: Expr, axis: Expr, *, exclusive: int = 0, reverse: int = 0) -> Expr | None:
    return None if reverse else ops.cumsum(x, axis=int(_number(axis)), exclusive=bool(exclusive))


@_reads("Reshape")
def _(site: Site, x: Expr, shape: Expr, *, allowzero: int = 0) -> Expr | None:
    return _static(ops.onnx.reshape(x, shape, allowzero=bool(allowzero)))


@_reads("Flatten")
def _(site: Site, x: Expr, *, axis: int = 1) -> Expr | None:
    old = _shape(x)
    require(abs(axis) <= len(old) and None not in old, "the sizes are not known")
    new = sizes.product(old[:axis]), sizes.product(old[axis:])
    target = constant_target(old, new)
    return None if target is None else with_static_sizes(ops.onnx.reshape(x, _vector(target)))


@_reads("Expand")
def _(site: Site, x: Expr, shape: Expr) -> Expr | None:
    return _static(ops.onnx.expand(x, shape))


@_reads("ConstantOfShape")
def _(site: Site, shape: Expr, *, value: TensorProto | None = None) -> Expr | None:
    fill = const(0.0) if value is None else const(protos.read_tensor(value).data.reshape(()))
    return _static(ops.onnx.full(shape, fill)) if fill.ty.dtype in protos.PLAIN_DTYPES else None


@_reads("Unsqueeze")
def _(site: Site, x: Expr, axes: _Given) -> Expr | None:
    return ops.expand_dims(x, axis=_integers(axes))


@_reads("Squeeze")
def _(site: Site, x: Expr, axes: _Given | None = None) -> Expr | None:
    shape = _shape(x)
    if axes is None:
        ones = [axis for axis, size in enumerate(shape) if _number_of(size) == 1]
        return ops.squeeze(x, axis=ones) if ones else x
    listed = _integers(axes)  # Relax leaves an axis alone that is not 1, so must know that it is
    return ops.squeeze(x, axis=listed) if listed and all(shape[i] == 1 for i in listed) else None


@_reads("Concat")
def _(site: Site, *parts: Expr, axis: int) -> Expr | None:
    return ops.concat(Tuple(parts), axis=axis)


@_reads("Split")
def _(
    site: Site, x: Expr, split: _Given | None = None, *, axis: int = 0, num_outputs: int = 0
) -> Expr | None:
    size, lengths = _shape(x)[axis], None if split is None else _integers(split)
    if site.outputs == 1 or not isinstance(size, int):
        return None
    if lengths is None:
        even = size % site.outputs == 0 and size > 0 and num_outputs in (0, site.outputs)
        return ops.split(x, indices_or_sections=site.outputs, axis=axis) if even else None
    require(sum(lengths) == size and len(lengths) == site.outputs and min(lengths) >= 0, "invalid")
    return ops.split(x, indices_or_sections=list(accumulate(lengths[:-1])), axis=axis)


@_reads("Slice")
def _(
    site: Site,
    x: Expr,
    starts: _Given,
    ends: _Given,
    axes: _Given | None = None,
    steps: _Given | None = None,
) -> Expr | None:
    starts, ends = _vector(starts), _vector(ends)
    cut = list(range(_number_of(_shape(starts)[0]))) if axes is None else _integers(axes)
    strides = [1] * len(cut) if steps is None else _integers(steps)
    if min(strides) > 0 and not (isinstance(starts, Constant) and isinstance(ends, Constant)):
        return ops.onnx.slice(x, starts, ends, axes=cut, steps=strides)
    for axis, start, end, step in zip(cut, _integers(starts), _integers(ends), strides):
        # Going backward, ONNX and Python clamp a start before the first element differently.
        inside = step > 0 or start >= -1 or sizes.at_most(-start, _shape(x)[axis])
        require(inside and (step > 0 or end < 2**31 - 1), "runtimes differ on these bounds")
    return ops.strided_slice(x, cut, _integers(starts), _integers(ends), strides)


@_reads("Gather")
def _(site: Site, x: Expr, indices: Expr, *, axis: int = 0) -> Expr | None:
    return ops.take(x, indices, axis=axis)


@_reads("GatherND")
def _(site: Site, x: Expr, indices: Expr, *, batch_dims: int = 0) -> Expr | None:
    require(indices.ty.dtype == "int64", "saving would add a cast")
    return ops.gather_nd(x, indices, batch_dims=batch_dims)


def _scatter(site: Site, reduction: str) -> table.Reduction:
    require(reduction not in ("max", "min") or site.opset >= 18, "saving would raise the opset")
    return table.SCATTERS[reduction]


@_reads("ScatterND")
def _(site: Site, x: Expr, indices: Expr, updates: Expr, *, reduction: str = "none") -> Expr | None:
    require(indices.ty.dtype == "int64", "saving would add a cast")
    return ops.scatter_nd(x, indices, updates, reduction=_scatter(site, reduction))


@_reads("ScatterElements")
def _(site: Site, *inputs: Expr, axis: int = 0, reduction: str = "none") -> Expr | None:
    x, indices, updates = inputs
    return ops.scatter_elements(x, indices, updates, axis=axis, reduction=_scatter(site, reduction))


@_reads("Tile")
def _(site: Site, x: Expr, repeats: Expr) -> Expr | None:
    counts = _integers(repeats)
    return ops.tile(x, repeats=counts) if len(counts) == x.ty.ndim else None


@_reads("Trilu")
def _(site: Site, x: Expr, k: Expr | int = 0, *, upper: int = 1) -> Expr | None:
    return (ops.triu if upper else ops.tril)(x, _number(k))


@_reads("Pad")
def _(
    site: Site, x: Expr, pads: _Given, value: Expr | float = 0.0, *, mode: str = "constant"
) -> Expr | None:
    amounts, fill = _integers(pads), _number(value)
    half = len(amounts) // 2
    require(mode != "wrap" or site.opset >= 19, "saving would raise the opset")
    require(len(amounts) == 2 * half and (mode == "constant" or min(amounts) >= 0), "crops")
    require(float(fill) == fill, "a float cannot hold the value")
    widths = [amount for pair in zip(amounts[:half], amounts[half:]) for amount in pair]
    return nn.pad(x, pad_width=widths, pad_mode=table.PAD_MODES[mode], pad_value=float(fill))


def _window(
    op_type: str, x: Expr, taps: Shape, auto_pad: str, attributes: dict[str, _Window]
) -> tuple[Op, dict[str, _Window]]:
    """Our operator and its attributes, with automatic padding made explicit."""
    rank = len(taps)
    require(1 <= rank <= 3 and x.ty.dtype in FLOATS, "we have none of this rank and dtype")
    require(auto_pad == "NOTSET" or "pads" not in attributes, "the padding is given twice")
    if auto_pad in ("SAME_UPPER", "SAME_LOWER") and op_type == "Conv":
        strides = np.broadcast_to(attributes.get("strides", 1), rank).tolist()
        require(np.max(attributes.get("dilations", 1)) == 1 and 0 not in strides, "dilated")
        totals = [
            max(0, k - (1 if step == 1 else _number_of(size) % step or step))
            for size, k, step in zip(_shape(x)[2:], map(_number_of, taps), strides)
        ]
        halves = [total // 2 for total in totals], [total - total // 2 for total in totals]
        before, after = halves if auto_pad == "SAME_UPPER" else halves[::-1]
        attributes["pads"] = (*before, *after)
    else:
        require(auto_pad in ("NOTSET", "VALID"), "automatic padding")
    for name, count in (("strides", rank), ("dilations", rank), ("pads", 2 * rank)):
        require(name not in attributes or np.shape(attributes[name]) == (count,), "a wrong length")
    ours = {table.WINDOW[name]: value for name, value in attributes.items()}
    return table.SPATIAL[op_type][rank - 1], ours


def _with_windows(call: Call) -> Call:
    """Where a window is larger than the data, onnxruntime may give one result and we none."""
    require(0 not in _shape(call)[2:], "no window fits")
    return call


def _number_of(size: Size) -> int:
    if not isinstance(size, int):
        raise TypeCheckError("the size is not a number")
    return size


def _convolution(
    op_type: str,
    site: Site,
    x: Expr,
    w: Expr,
    bias: Expr | None = None,
    *,
    auto_pad: str = "NOTSET",
    **attributes: _Window,
) -> Expr | None:
    taps = _shape(w)[2:]
    require(attributes.pop("kernel_shape", taps) == taps, "the kernel has another shape")
    op, attrs = _window(op_type, x, taps, auto_pad, attributes)
    result = _with_windows(op(x, w, **attrs))
    if bias is None:
        return result
    channels = _number_of(_shape(bias)[0])
    require(bias.ty.ndim == 1 and table.channels(result) == channels, "a wrong bias")
    shape = (1, channels, *[1] * len(taps))
    if isinstance(bias, Constant):
        return result + const(bias.data.reshape(shape))
    return result + ops.reshape(bias, shape)


def _pool(
    op_type: str,
    site: Site,
    x: Expr,
    *,
    kernel_shape: tuple[int, ...],
    auto_pad: str = "NOTSET",
    storage_order: int = 0,
    **attributes: _Window,
) -> Expr | None:
    require(not attributes.pop("ceil_mode", 0), "opsets differ on the last window")
    if op_type == "AveragePool":
        attributes["count_include_pad"] = bool(attributes.get("count_include_pad"))
    op, attrs = _window(op_type, x, kernel_shape, auto_pad, attributes)
    return _with_windows(op(x, pool_size=kernel_shape, **attrs))


for _name in ("Conv", "ConvTranspose"):
    _reads(_name)(partial(_convolution, _name))
for _name in ("MaxPool", "AveragePool"):
    _reads(_name)(partial(_pool, _name))


@_reads("GlobalAveragePool")
def _(site: Site, x: Expr) -> Expr | None:
    op, _ = _window("GlobalAveragePool", x, _shape(x)[2:], "NOTSET", {})
    return op(x, output_size=(1,) * len(_shape(x)[2:]))


@_reads("BatchNormalization")
def _(
    site: Site,
    *inputs: Expr,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Expr | None:
    require(len(inputs) == 5 and spatial and not training_mode, "not for inference")
    return nn.batch_norm(*inputs, axis=1, epsilon=epsilon, training=False)[0]


@_reads("InstanceNormalization")
def _(site: Site, x: Expr, gamma: Expr, beta: Expr, *, epsilon: float = 1e-5) -> Expr | None:
    axes = list(range(2, len(_shape(x))))
    return nn.instance_norm(x, gamma, beta, channel_axis=1, axes=axes, epsilon=epsilon)


@_reads("LayerNormalization")
def _(
    site: Site, *inputs: Expr, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Expr | None:
    x, gamma, beta = inputs
    rank = len(_shape(x))
    axes = list(range(positive_axis(axis, rank) - rank, 0))
    require(stash_type == 1 and x.ty.dtype != "float64", "another precision")
    require(
        gamma.ty.shape == beta.ty.shape and 1 not in map(_number_of, _shape(gamma)), "broadcasts"
    )
    return nn.layer_norm(x, gamma, beta, axes=axes, epsilon=epsilon)

"""Our call for an ONNX node, where one means exactly the same and is saved as one node again.

A reader takes the node's inputs by position and its attributes by name, so one parameter serves
for what is an attribute in one opset and an input in the next. It declines by returning None or by
failing: on an attribute that it has no parameter for, say, or on a shape that is not known.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from onnx import helper

from termir import ops
from termir.ir import Call, Constant, Expr, Op, Tuple, TypeCheckError, const, sizes
from termir.ops import nn
from termir.ops.common import positive_axis, require
from termir.ops.onnx import constant_target, protos, settled
from termir.ops.onnx.carried import FIRST_OPSET

from .. import counterparts as table
from ..counterparts import FLOATS

F = TypeVar("F", bound=Callable[..., Any])
_READERS: defaultdict[str, list[Callable[..., Any]]] = defaultdict(list)


class Site(NamedTuple):
    """What a reader may ask about its node."""

    opset: int
    outputs: int


def read_node(op_type: str, site: Site, inputs: list[Any], attributes: dict[str, Any]) -> Any:
    """The node's output, or a tuple of them, or None."""
    plain = protos.PLAIN_DTYPES
    for x in inputs:
        if x is not None and getattr(x.ty, "dtype", None) not in plain:
            return None
    if site.opset < FIRST_OPSET or (site.outputs != 1 and op_type != "Split"):
        return None
    for reader in _READERS.get(op_type, ()):
        try:
            if (found := reader(site, *inputs, **attributes)) is not None:
                return found
        except (TypeCheckError, TypeError, ValueError, LookupError, AttributeError):
            continue  # if the node is invalid, `onnx` says why when it is carried
    return None


def recognize(call: Call) -> Any:
    """What `read_node` makes of a carried call, whose operands may be better known by now."""
    attrs = call.attrs
    if attrs["domain"] or attrs["op_type"] not in _READERS or {"functions", "skipped"} & {*attrs}:
        return None
    inputs = protos.with_gaps(call.args, attrs.get("absent", ()), None)
    attributes = {a.name: helper.get_attribute_value(a) for a in protos.attributes_of(attrs)}
    site = Site(attrs["opset"], attrs.get("outputs", 1))
    return read_node(attrs["op_type"], site, inputs, attributes)


def _reads(*op_types: str) -> Callable[[F], F]:
    def register(reader: F) -> F:
        for op_type in op_types:
            _READERS[op_type].append(reader)
        return reader

    return register


def _static(value: Any) -> Any:
    """The numbers in an attribute or a constant input."""
    if isinstance(value, Expr):
        require(type(value) is Constant, "not a constant")
        return value.data.tolist()  # type: ignore[attr-defined]
    return value


def _number(value: Any) -> Any:
    number = _static(value)
    (number,) = number if type(number) is list else (number,)
    return number


def _vector(value: Any) -> Expr:
    return value if isinstance(value, Expr) else const(value, "int64")


def _settle(call: Any) -> Expr:
    found = settled(call)
    return call if found is None else found


_UNSTATED = {"fmod": 0, "approximate": b"none"}


def _counterpart(row: table.Counterpart, site: Site, *inputs: Any, **attributes: Any) -> Any:
    if len(inputs) != len(row.op.operands) or inputs[-1].ty.dtype not in row.dtypes:
        return None
    for name, value in row.fixed.items():
        if attributes.pop(name, _UNSTATED.get(name)) != value:
            return None
    return row.op(*inputs, **{row.renamed[name]: value for name, value in attributes.items()})


for _row in table.COUNTERPARTS:
    _reads(_row.op_type)(partial(_counterpart, _row))


@_reads("Cast")
def _(site: Site, x: Any, *, to: int, saturate: int = 1, round_mode: Any = None) -> Any:
    dtype = protos.DTYPES[to]
    return ops.astype(x, dtype=dtype) if dtype in protos.PLAIN_DTYPES else None


@_reads("CastLike")
def _(site: Site, x: Any, like: Any, *, saturate: int = 1, round_mode: Any = None) -> Any:
    return ops.astype(x, dtype=like.ty.dtype)


@_reads("Dropout")
def _(site: Site, x: Any, ratio: Any = None, training_mode: Any = None, *, seed: int = 0) -> Any:
    return None if _number(training_mode) else x


@_reads("Sum", "Mean", "Max", "Min")
def _(site: Site, x: Any) -> Any:
    return x


@_reads("Clip")
def _(site: Site, x: Any, min: Any, max: Any) -> Any:
    low, high = _number(min), _number(max)
    return ops.clip(x, low, high) if low <= high and x.ty.dtype != "uint64" else None


@_reads("Softplus")
def _(site: Site, x: Any) -> Any:
    return nn.softplus(x) if x.ty.dtype == "float32" else None


def _softmax(op: Op, site: Site, x: Any, *, axis: int | None = None) -> Any:
    if site.opset >= 13:
        return op(x, axis=-1 if axis is None else axis)
    axis = 1 if axis is None else axis  # until then it ran over this axis and all that follow
    return op(x, axis=axis) if axis == -1 or axis + 1 == x.ty.ndim else None


def _reduction(
    op: Op,
    dtypes: frozenset[str],
    site: Site,
    x: Any,
    axes: Any = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Any:
    axes = _static(axes) or None
    if axes is None and noop_with_empty_axes:
        return x
    usable = x.ty.dtype in dtypes and 0 not in (x.ty.shape or ())
    return op(x, axis=axes, keepdims=bool(keepdims)) if usable else None


def _search(
    op: Op, site: Site, x: Any, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Any:
    return None if select_last_index else op(x, axis=axis, keepdims=bool(keepdims))


for _name, _op in table.SOFTMAXES.items():
    _reads(_name)(partial(_softmax, _op))
for _name, (_op, _dtypes) in table.REDUCTIONS.items():
    _reads(_name)(partial(_reduction, _op, _dtypes))
for _name, _op in table.SEARCHES.items():
    _reads(_name)(partial(_search, _op))


@_reads("CumSum")
def _(site: Site, x: Any, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Any:
    return None if reverse else ops.cumsum(x, axis=_number(axis), exclusive=bool(exclusive))


@_reads("Reshape")
def _(site: Site, x: Any, shape: Any, *, allowzero: int = 0) -> Any:
    return _settle(ops.onnx.reshape(x, shape, allowzero=bool(allowzero)))


@_reads("Flatten")
def _(site: Site, x: Any, *, axis: int = 1) -> Any:
    old = x.ty.shape
    require(abs(axis) <= len(old) and None not in old, "the sizes are not known")
    new = sizes.product(old[:axis]), sizes.product(old[axis:])
    target = constant_target(old, new)
    return None if target is None else settled(ops.onnx.reshape(x, _vector(target)))


@_reads("Expand")
def _(site: Site, x: Any, shape: Any) -> Any:
    return _settle(ops.onnx.expand(x, shape))


@_reads("ConstantOfShape")
def _(site: Site, shape: Any, *, value: Any = None) -> Any:
    fill = const(0.0) if value is None else const(protos.read_tensor(value).data.reshape(()))
    return _settle(ops.onnx.full(shape, fill)) if fill.ty.dtype in protos.PLAIN_DTYPES else None


@_reads("Unsqueeze")
def _(site: Site, x: Any, axes: Any) -> Any:
    return ops.expand_dims(x, axis=_static(axes))


@_reads("Squeeze")
def _(site: Site, x: Any, axes: Any = None) -> Any:
    axes = _static(axes)
    if axes is None:
        axes = [axis for axis, size in enumerate(x.ty.static_shape) if size == 1]
        return ops.squeeze(x, axis=axes) if axes else x
    shape = x.ty.shape  # Relax leaves an axis alone that is not 1, so must know that it is
    return ops.squeeze(x, axis=axes) if axes and all(shape[i] == 1 for i in axes) else None


@_reads("Concat")
def _(site: Site, *parts: Any, axis: int) -> Any:
    return ops.concat(Tuple(parts), axis=axis)


@_reads("Split")
def _(site: Site, x: Any, split: Any = None, *, axis: int = 0, num_outputs: int = 0) -> Any:
    size, lengths = x.ty.shape[axis], _static(split)
    if site.outputs == 1 or type(size) is not int:
        return None
    if lengths is None:
        even = size % site.outputs == 0 and size > 0 and num_outputs in (0, site.outputs)
        return ops.split(x, indices_or_sections=site.outputs, axis=axis) if even else None
    require(sum(lengths) == size and len(lengths) == site.outputs and min(lengths) >= 0, "invalid")
    return ops.split(x, indices_or_sections=list(accumulate(lengths[:-1])), axis=axis)


@_reads("Slice")
def _(site: Site, x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    starts, ends = _vector(starts), _vector(ends)
    axes = range(starts.ty.shape[0]) if axes is None else _static(axes)
    steps = [1] * len(axes) if steps is None else _static(steps)
    if min(steps) > 0 and not (type(starts) is type(ends) is Constant):
        return ops.onnx.slice(x, starts, ends, axes=axes, steps=steps)
    starts, ends = _static(starts), _static(ends)
    for axis, start, end, step in zip(axes, starts, ends, steps):
        # Going backward, ONNX and Python clamp a start before the first element differently.
        inside = start >= -1 or sizes.at_most(-start, x.ty.shape[axis]) if step < 0 else True
        require(inside and (step > 0 or end < 2**31 - 1), "runtimes differ on these bounds")
    return ops.strided_slice(x, axes, starts, ends, steps)


@_reads("Gather")
def _(site: Site, x: Any, indices: Any, *, axis: int = 0) -> Any:
    return ops.take(x, indices, axis=axis)


@_reads("GatherND")
def _(site: Site, x: Any, indices: Any, *, batch_dims: int = 0) -> Any:
    require(indices.ty.dtype == "int64", "saving would add a cast")
    return ops.gather_nd(x, indices, batch_dims=batch_dims)


@_reads("ScatterND")
def _(site: Site, x: Any, indices: Any, updates: Any, *, reduction: bytes = b"none") -> Any:
    require(indices.ty.dtype == "int64", "saving would add a cast")
    return ops.scatter_nd(x, indices, updates, reduction=table.SCATTERS[reduction])


@_reads("ScatterElements")
def _(site: Site, *inputs: Any, axis: int = 0, reduction: bytes = b"none") -> Any:
    x, indices, updates = inputs
    return ops.scatter_elements(x, indices, updates, axis=axis, reduction=table.SCATTERS[reduction])


@_reads("Tile")
def _(site: Site, x: Any, repeats: Any) -> Any:
    counts = _static(repeats)
    return ops.tile(x, repeats=counts) if len(counts) == x.ty.ndim else None


@_reads("Trilu")
def _(site: Site, x: Any, k: Any = None, *, upper: int = 1) -> Any:
    return (ops.triu if upper else ops.tril)(x, _number(k) or 0)


@_reads("Pad")
def _(site: Site, x: Any, pads: Any, value: Any = None, *, mode: bytes = b"constant") -> Any:
    pads, fill = _static(pads), 0.0 if value is None else _number(value)
    half = len(pads) // 2
    require(len(pads) == 2 * half and (mode == b"constant" or min(pads) >= 0), "crops")
    require(float(fill) == fill, "a float cannot hold the value")
    widths = [amount for pair in zip(pads[:half], pads[half:]) for amount in pair]
    return nn.pad(x, pad_width=widths, pad_mode=table.PAD_MODES[mode], pad_value=float(fill))


def _window(op_type: str, x: Any, taps: Any, attributes: dict[str, Any]) -> tuple[Op, Any]:
    """Our operator and its attributes, with automatic padding made explicit."""
    rank, padding = len(taps), attributes.pop("auto_pad", b"NOTSET")
    require(1 <= rank <= 3 and x.ty.dtype in FLOATS and not attributes.get("ceil_mode"), "no")
    if padding != b"NOTSET":
        require("pads" not in attributes, "the padding is given twice")
    if padding in (b"SAME_UPPER", b"SAME_LOWER") and op_type == "Conv":
        strides, dilations = (attributes.get(name, [1] * rank) for name in ("strides", "dilations"))
        require(all(step == 1 for step in dilations) and 0 not in strides, "dilated")
        totals = [
            max(0, k - (1 if step == 1 else _number_of(size) % step or step))
            for size, k, step in zip(x.ty.shape[2:], map(_number_of, taps), strides)
        ]
        halves = [total // 2 for total in totals], [total - total // 2 for total in totals]
        before, after = halves if padding == b"SAME_UPPER" else halves[::-1]
        attributes["pads"] = before + after
    else:
        require(padding in (b"NOTSET", b"VALID"), "automatic padding")
    for name, count in (("strides", rank), ("dilations", rank), ("pads", 2 * rank)):
        require(name not in attributes or len(attributes[name]) == count, "a wrong length")
    ours = {table.WINDOW[name]: value for name, value in attributes.items() if name != "ceil_mode"}
    return table.SPATIAL[op_type][rank - 1], ours


def _number_of(size: Any) -> int:
    require(type(size) is int, "the size is not a number")
    return size  # type: ignore[no-any-return]


def _convolution(
    op_type: str, site: Site, x: Any, w: Any, bias: Any = None, **attributes: Any
) -> Any:
    taps = w.ty.shape[2:]
    require(tuple(attributes.pop("kernel_shape", taps)) == taps, "the kernel has another shape")
    op, attrs = _window(op_type, x, taps, attributes)
    result = op(x, w, **attrs)
    if bias is None:
        return result
    channels = _number_of(bias.ty.shape[0])
    require(bias.ty.ndim == 1 and table.channels(result) == channels, "a wrong bias")
    shape = (1, channels, *[1] * len(taps))
    if type(bias) is Constant:
        return result + const(bias.data.reshape(shape))
    return result + ops.reshape(bias, shape)


def _pool(op_type: str, site: Site, x: Any, *, storage_order: int = 0, **attributes: Any) -> Any:
    if op_type == "AveragePool":
        attributes["count_include_pad"] = bool(attributes.get("count_include_pad"))
    op, attrs = _window(op_type, x, attributes["kernel_shape"], attributes)
    return op(x, **attrs)


for _name in ("Conv", "ConvTranspose"):
    _reads(_name)(partial(_convolution, _name))
for _name in ("MaxPool", "AveragePool"):
    _reads(_name)(partial(_pool, _name))


@_reads("GlobalAveragePool")
def _(site: Site, x: Any) -> Any:
    op, _ = _window("GlobalAveragePool", x, x.ty.shape[2:], {})
    return op(x, output_size=(1,) * (x.ty.ndim - 2))


@_reads("BatchNormalization")
def _(
    site: Site,
    *inputs: Any,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Any:
    require(len(inputs) == 5 and spatial and not training_mode, "not for inference")
    return nn.batch_norm(*inputs, axis=1, epsilon=epsilon, training=False)[0]


@_reads("InstanceNormalization")
def _(site: Site, x: Any, gamma: Any, beta: Any, *, epsilon: float = 1e-5) -> Any:
    axes = list(range(2, x.ty.ndim))
    return nn.instance_norm(x, gamma, beta, channel_axis=1, axes=axes, epsilon=epsilon)


@_reads("LayerNormalization")
def _(site: Site, *inputs: Any, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Any:
    x, gamma, beta = inputs
    rank = x.ty.ndim
    axes = list(range(positive_axis(axis, rank) - rank, 0))
    require(stash_type == 1 and x.ty.dtype != "float64", "another precision")
    require(gamma.ty.shape == beta.ty.shape and 1 not in gamma.ty.static_shape, "broadcasts")
    return nn.layer_norm(x, gamma, beta, axes=axes, epsilon=epsilon)

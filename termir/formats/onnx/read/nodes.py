"""Our call for an ONNX node, where one means exactly the same and is saved as one node again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import accumulate
from typing import TypeAlias

import numpy as np
from onnx import TensorProto

from termir import ops
from termir.ir import (
    OPERATORS,
    Call,
    Constant,
    Expr,
    Op,
    Tuple,
    TypeCheckError,
    const,
    sizes,
)
from termir.ops import nn
from termir.ops.common import require
from termir.ops.manipulate import reshaped
from termir.ops.onnx import constant_target, protos, with_static_sizes
from termir.ops.onnx.conventions import FIRST_OPSET
from termir.ops.onnx.protos import Attribute
from termir.ops.onnx.sized import PadMode

from .. import counterparts as table
from . import fused, layers  # noqa: F401 (they register their readers)
from .common import READERS, Given, Reader, Site, fixed, integers, number, reads, shape_of, vector

_Bound: TypeAlias = Expr | float | None
_SEVERAL_OUTPUTS = frozenset({"Attention", "DynamicQuantizeLinear", "Split", "TopK"})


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
    if site.opset < FIRST_OPSET or (site.outputs != 1 and op_type not in _SEVERAL_OUTPUTS):
        return None
    for reader in READERS.get(op_type) or _declared_readers(op_type, len(OPERATORS)):
        try:
            if (found := reader(site, *inputs, **attributes)) is not None:
                return found
        except (
            TypeCheckError,
            TypeError,
            ValueError,
            LookupError,
            ArithmeticError,
            AttributeError,
        ):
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


def _static(call: Call) -> Expr:
    """Relax's operator, if the sizes are constant and it is written as one node again."""
    old, new = call.args[0].ty.shape, call.ty.shape or ()
    if not isinstance(call.args[call.op is not ops.onnx.full], Constant):
        return call
    if call.op is ops.onnx.reshape and constant_target(old, new) is None:
        return call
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
    reads(_row.op_type)(partial(_counterpart, _row))


@lru_cache(maxsize=1024)
def _declared_readers(op_type: str, registered: int) -> list[Reader]:
    """For the operators that name it as their counterpart, of the `registered` so far."""

    def read(op: Op, site: Site, *inputs: Expr, **attributes: Attribute) -> Expr:
        stated = {**protos.defaults_of(op_type, site.opset), **attributes}
        return op(*inputs, **{name: value for name, value in stated.items() if value is not None})

    return [partial(read, op) for op in OPERATORS.values() if op.onnx == op_type]


@reads("Cast")
def _(site: Site, x: Expr, *, to: int, saturate: int = 1, round_mode: str = "") -> Expr | None:
    dtype = protos.DTYPES[to]
    return ops.astype(x, dtype=dtype) if dtype in protos.PLAIN_DTYPES else None


@reads("CastLike")
def _(site: Site, x: Expr, like: Expr, *, saturate: int = 1, round_mode: str = "") -> Expr | None:
    return ops.astype(x, dtype=like.ty.dtype) if like.ty.dtype else None


@reads("Dropout")
def _(
    site: Site, x: Expr, ratio: Expr | float = 0, training_mode: Expr | int = 0, *, seed: int = 0
) -> Expr | None:
    return None if number(training_mode) else x


@reads("Sum", "Mean", "Max", "Min")
def _(site: Site, x: Expr) -> Expr | None:
    return x


@reads("Clip")
def _(site: Site, x: Expr, min: _Bound = None, max: _Bound = None) -> Expr | None:
    require(min is not None or max is not None, "onnxruntime takes more dtypes without bounds")
    dtype = np.dtype(x.ty.dtype if site.opset >= 11 else "float32")
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype.name)
    low = number(np.asarray(limits.min).item() if min is None else min)
    high = number(np.asarray(limits.max).item() if max is None else max)
    return ops.clip(x, low, high) if low <= high and x.ty.dtype != "uint64" else None


@reads("Softplus")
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
    axes: Given | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Expr | None:
    listed = [] if axes is None else integers(axes)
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
    reads(_name)(partial(_softmax, _op))
for _name, (_op, _dtypes) in table.REDUCTIONS.items():
    reads(_name)(partial(_reduction, _op, _dtypes))
for _name, _op in table.SEARCHES.items():
    reads(_name)(partial(_search, _op))


@reads("CumSum")
def _(site: Site, x: Expr, axis: Expr, *, exclusive: int = 0, reverse: int = 0) -> Expr | None:
    return None if reverse else ops.cumsum(x, axis=int(number(axis)), exclusive=bool(exclusive))


@reads("Reshape")
def _(site: Site, x: Expr, shape: Expr, *, allowzero: int = 0) -> Expr | None:
    return _static(ops.onnx.reshape(x, shape, allowzero=bool(allowzero)))


@reads("Flatten")
def _(site: Site, x: Expr, *, axis: int = 1) -> Expr | None:
    old = shape_of(x)
    require(abs(axis) <= len(old) and None not in old, "the sizes are not known")
    return reshaped(x, (sizes.product(old[:axis]), sizes.product(old[axis:])))


@reads("Expand")
def _(site: Site, x: Expr, shape: Expr) -> Expr | None:
    return _static(ops.onnx.expand(x, shape))


@reads("ConstantOfShape")
def _(site: Site, shape: Expr, *, value: TensorProto | None = None) -> Expr | None:
    fill = const(0.0) if value is None else const(protos.read_tensor(value).data.reshape(()))
    return _static(ops.onnx.full(shape, fill)) if fill.ty.dtype in protos.PLAIN_DTYPES else None


@reads("Unsqueeze")
def _(site: Site, x: Expr, axes: Given) -> Expr | None:
    return ops.expand_dims(x, axis=integers(axes))


@reads("Squeeze")
def _(site: Site, x: Expr, axes: Given | None = None) -> Expr | None:
    shape = shape_of(x)
    if axes is None:
        ones = [axis for axis, size in enumerate(shape) if fixed(size) == 1]
        return ops.squeeze(x, axis=ones) if ones else x
    listed = integers(axes)  # Relax leaves an axis alone whose size is another number
    may_be_ones = not any(sizes.differ(shape[axis], 1) for axis in listed)
    return ops.squeeze(x, axis=listed) if listed and may_be_ones else None


@reads("Concat")
def _(site: Site, *parts: Expr, axis: int) -> Expr | None:
    return ops.concat(Tuple(parts), axis=axis)


@reads("Split")
def _(
    site: Site, x: Expr, split: Given | None = None, *, axis: int = 0, num_outputs: int = 0
) -> Expr | None:
    size, lengths = shape_of(x)[axis], None if split is None else integers(split)
    if site.outputs == 1 or not isinstance(size, int):
        return None
    if lengths is None:
        even = size % site.outputs == 0 and size > 0 and num_outputs in (0, site.outputs)
        return ops.split(x, indices_or_sections=site.outputs, axis=axis) if even else None
    require(sum(lengths) == size and len(lengths) == site.outputs and min(lengths) >= 0, "invalid")
    return ops.split(x, indices_or_sections=list(accumulate(lengths[:-1])), axis=axis)


@reads("Slice")
def _(
    site: Site,
    x: Expr,
    starts: Given,
    ends: Given,
    axes: Given | None = None,
    steps: Given | None = None,
) -> Expr | None:
    starts, ends = vector(starts), vector(ends)
    cut = list(range(fixed(shape_of(starts)[0]))) if axes is None else integers(axes)
    strides = [1] * len(cut) if steps is None else integers(steps)
    if min(strides) > 0 and not (isinstance(starts, Constant) and isinstance(ends, Constant)):
        return ops.onnx.slice(x, starts, ends, axes=cut, steps=strides)
    for axis, start, end, step in zip(cut, integers(starts), integers(ends), strides):
        # Going backward, ONNX and Python clamp a start before the first element differently.
        inside = step > 0 or start >= -1 or sizes.at_most(-start, shape_of(x)[axis])
        require(inside and (step > 0 or end < 2**31 - 1), "runtimes differ on these bounds")
    return ops.strided_slice(x, cut, integers(starts), integers(ends), strides)


@reads("Gather")
def _(site: Site, x: Expr, indices: Expr, *, axis: int = 0) -> Expr | None:
    return ops.take(x, indices, axis=axis)


@reads("GatherND")
def _(site: Site, x: Expr, indices: Expr, *, batch_dims: int = 0) -> Expr | None:
    require(indices.ty.dtype == "int64", "saving would add a cast")
    return ops.gather_nd(x, indices, batch_dims=batch_dims)


def _scatter(site: Site, reduction: str) -> table.Reduction:
    require(reduction not in ("max", "min") or site.opset >= 18, "saving would raise the opset")
    return table.SCATTERS[reduction]


@reads("ScatterND")
def _(site: Site, x: Expr, indices: Expr, updates: Expr, *, reduction: str = "none") -> Expr | None:
    require(indices.ty.dtype == "int64", "saving would add a cast")
    return ops.scatter_nd(x, indices, updates, reduction=_scatter(site, reduction))


@reads("ScatterElements")
def _(site: Site, *inputs: Expr, axis: int = 0, reduction: str = "none") -> Expr | None:
    x, indices, updates = inputs
    return ops.scatter_elements(x, indices, updates, axis=axis, reduction=_scatter(site, reduction))


@reads("Tile")
def _(site: Site, x: Expr, repeats: Expr) -> Expr | None:
    return _static(ops.onnx.tile(x, repeats))


@reads("Resize")
def _(
    site: Site,
    x: Expr,
    roi: Expr | None,
    scales: Expr | None,
    sizes: Expr | None = None,
    *,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    **attributes: Attribute,
) -> Expr | None:
    """The region and the value outside it matter only to the mode that crops, which we lack."""
    require(keep_aspect_ratio_policy == "stretch", "the sizes are only bounds")
    require(sizes is None or scales is None or scales.ty.shape == (0,), "both are given")
    target = scales if sizes is None else sizes
    return None if target is None else _static(ops.onnx.resize(x, target, attrs=attributes))


@reads("TopK")
def _(
    site: Site, x: Expr, k: Given | int, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> Expr | None:
    (count,) = [k] if isinstance(k, int) else integers(k)
    require(site.outputs == 2 and sorted and count > 0, "the order is open, or nothing is taken")
    return ops.topk(x, k=count, axis=axis, largest=bool(largest), dtype="int64")


@reads("NonZero")
def _(site: Site, x: Expr) -> Expr | None:
    return ops.nonzero(x) if x.ty.ndim else None


@reads("Size")
def _(site: Site, x: Expr) -> Expr | None:
    return ops.size(x)


@reads("Reciprocal")
def _(site: Site, x: Expr) -> Expr | None:
    return ops.divide(1, x) if x.ty.dtype in table.FLOATS else None


@reads("Pow")
def _(site: Site, x: Expr, exponent: Expr) -> Expr | None:
    """An exponent of another dtype."""
    power = number(exponent)
    is_usual = x.ty.dtype in table.FLOATS and power in (2, 3) and exponent.ty.shape == ()
    return ops.power(x, power) if is_usual else None


@reads("Trilu")
def _(site: Site, x: Expr, k: Expr | int = 0, *, upper: int = 1) -> Expr | None:
    return (ops.triu if upper else ops.tril)(x, number(k))


@reads("Pad")
def _(
    site: Site,
    x: Expr,
    pads: Given,
    value: Expr | float | None = None,
    *,
    mode: PadMode = "constant",
) -> Expr | None:
    require(mode != "wrap" or site.opset >= 19, "saving would raise the opset")
    fill = value if value is None or isinstance(value, Expr) else const(value, x.ty.dtype)
    found = _static(call := ops.onnx.pad(x, vector(pads), fill, mode=mode))
    return None if found is call and site.opset < 11 else found

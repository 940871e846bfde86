"""The "axes" facet: along which axes a call may be computed in parts, as in Einstein's notation.

For `matmul` it is `ik, kj -> ij`. Axes with one label are split alike. One that the result lacks is
reduced, so the parts' results are combined. An axis labelled None is needed whole.

The facet gets a call whose tensors have known ranks, and returns `Axes`, or None if all are whole.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from termir import ops
from termir.ir import AxisLabels as Axes
from termir.ir import TensorType, sizes, static_value

from .common import CONVOLUTIONS, POINTWISE, POOLS, facet, listed, named


def _tensors(*exprs: Any) -> list[Any]:
    types = [ty for expr in exprs for ty in getattr(expr.ty, "fields", [expr.ty])]
    return [ty for ty in types if type(ty) is TensorType]


def _broadcast(shape: Sequence[Any], result: Sequence[Any]) -> list[Hashable]:
    """Axes are numbered from the end."""
    return [None if shape[i] == 1 != result[i] else i for i in range(-len(shape), 0)]


def _except(ty: Any, whole: Any) -> list[Hashable]:
    return [None if axis in listed(whole, ty.ndim) else axis for axis in range(ty.ndim)]


@facet("axes", [*POINTWISE, ops.broadcast_to])
def _pointwise(call: Any) -> Axes:
    shape = call.ty.shape
    return Axes(
        [_broadcast(ty.shape, shape) for ty in _tensors(*call.args)], [range(-len(shape), 0)]
    )


@facet("axes", [ops.matmul])
def _matmul(call: Any) -> Axes:
    a, b = (arg.ty.shape for arg in call.args)
    rows, columns = ["i"] * (len(a) > 1), ["j"] * (len(b) > 1)
    batch = call.ty.shape[: call.ty.ndim - len(rows + columns)]
    left, right = _broadcast(a[:-2], batch), _broadcast(b[:-2], batch)
    result = [*range(-len(batch), 0), *rows, *columns]
    return Axes([[*left, *rows, "k"], [*right, "k", *columns]], [result])


@facet("axes", [*CONVOLUTIONS, *POOLS])
def _windowed(call: Any) -> Axes | None:
    """Windows overlap, so space is whole; and so are channels that are in groups."""
    attrs = call.attrs
    data = attrs.get("data_layout") or attrs["layout"]
    layouts = [data, attrs.get("kernel_layout", ""), attrs["out_layout"] or data]
    if not "".join(layouts).isalpha():
        return None
    taken, given = ("C", "C") if len(call.args) == 1 else ("I", "O")
    if attrs.get("groups", 1) > 1:
        taken = given = ""
    names = [{"N": "N", "C": taken}, {"I": taken, "O": given}, {"N": "N", "C": given}]
    *operands, result = [
        [known.get(letter) or None for letter in layout] for known, layout in zip(names, layouts)
    ]
    return Axes(operands[: len(call.args)], [result])


@facet("axes", named("sum prod max min mean"))
def _reduction(call: Any) -> Axes:
    ty = call.args[0].ty
    kept = [a for a in _except(ty, call.attrs["axis"]) if a is not None or call.attrs["keepdims"]]
    return Axes([range(ty.ndim)], [kept])


@facet(
    "axes", named("nn.softmax nn.log_softmax flip concat split cumsum cumprod sort argsort repeat")
)
def _along_one(call: Any) -> Axes | None:
    if call.attrs["axis"] is None:
        return None
    operands, results = _tensors(*call.args), _tensors(call)
    labels = _except(operands[0], call.attrs["axis"])
    return Axes([labels] * len(operands), [labels] * len(results))


@facet("axes", named("nn.layer_norm nn.rms_norm"))
def _normalization(call: Any) -> Axes:
    labels = _except(call.ty, call.attrs["axes"])
    return Axes([labels], [labels])


@facet("axes", [ops.strided_slice])
def _slice(call: Any) -> Axes:
    labels = _except(call.ty, static_value(call.args[1]))
    return Axes([labels], [labels])


@facet("axes", [ops.permute_dims])
def _permute(call: Any) -> Axes:
    order = call.op.canonical_attrs(call, call.attrs)["axes"]
    return Axes([range(len(order))], [order])


@facet("axes", named("reshape flatten nn.batch_flatten expand_dims squeeze"))
def _reshape(call: Any) -> Axes:
    """Two axes hold the same parts if as many elements come before each."""

    def labels(shape: Any) -> list[Hashable]:
        return [None if n == 1 else sizes.product(shape[:i]) for i, n in enumerate(shape)]

    before, after = labels(call.args[0].ty.shape), labels(call.ty.shape)
    common = set(before) & set(after)
    before, after = ([x if x in common else None for x in side] for side in (before, after))
    return Axes([before], [after])

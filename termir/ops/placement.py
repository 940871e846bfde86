"""How families of operators bear on where their tensors' elements are kept.

An operator's `axes` label the axes along which it may be computed in parts. Its `layout` gives the
same call on operands whose axes are stored in another order. Such a layout names a tensor's own
axes A, B, C, ..., so NCHW data stored as NHWC is in "ACDB". See docs/operators.md.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from string import ascii_uppercase
from typing import TypeAlias

from termir.ir import AxisLabels, Call, Expr, Op, Shape, TupleType, Type, sizes, tensors_in
from termir.ir.interpretations import LayoutRule, Relaid, Relayout
from termir.ir.signature import Argument

from .common import along_axis, positive_axes
from .operands import rank, shape_in

Order: TypeAlias = Sequence[int]
"""The axis that is stored at each position."""
Reordered: TypeAlias = tuple[Mapping[str, Argument], Order] | None
"""The attributes that change, and the order of the result; None if the operator cannot follow."""


def plain_layout(rank: int) -> str:
    return ascii_uppercase[:rank]


def order_of(layout: str) -> Order:
    return [ascii_uppercase.index(letter) for letter in layout]


def stored_at(axes: int | Sequence[int] | None, order: Order) -> list[int]:
    """Where the axes that an attribute names are stored; None names them all."""
    return [order.index(axis) for axis in positive_axes(axes, len(order))]


def remade(call: Call, leading: Sequence[Expr], laid: Relayout, **attrs: Argument) -> Call:
    """The call with other leading operands and attributes."""
    rest = [laid(arg, None) for arg in call.args[len(leading) :]]
    changed: dict[str, Argument] = {**call.attrs, **attrs}
    return call.op(*leading, *rest, **changed)


def reordering(rule: Callable[[Call, Order], Reordered], operands: int = 1) -> LayoutRule:
    """The `layout` of an operator that takes its leading operands in any order, without blocks."""

    def layout_rule(call: Call, layout: str, laid: Relayout) -> Relaid:
        found = rule(call, order_of(layout)) if layout.isalpha() else None
        if found is None:
            return None
        attrs, order = found
        new = remade(call, [laid(arg, layout) for arg in call.args[:operands]], laid, **attrs)
        result = "".join(ascii_uppercase[sorted(order).index(axis)] for axis in order)
        if not isinstance(new.ty, TupleType):
            return new, result
        return new, tuple(result if ty.ndim == len(order) else None for ty in new.ty.fields)

    return layout_rule


def moved_axis(call: Call, order: Order) -> Reordered:
    """Without an axis the operand is flattened, which depends on its layout."""
    axis = call.attrs["axis"]
    return None if axis is None else ({"axis": stored_at(axis, order)[0]}, order)


def moved_reduction(call: Call, order: Order) -> Reordered:
    axis = call.attrs["axis"]
    gone = sorted(stored_at(axis, order))
    kept = [each for at, each in enumerate(order) if at not in gone or call.attrs["keepdims"]]
    return {"axis": gone[0] if isinstance(axis, int) else axis and gone}, kept


def labels_except(ty: Type, whole: int | Sequence[int] | None) -> list[Hashable]:
    """A label for each axis but those that are needed whole."""
    ndim = len(shape_in(ty))
    return [None if axis in positive_axes(whole, ndim) else axis for axis in range(ndim)]


def broadcast_labels(shape: Shape, result: Shape) -> list[Hashable]:
    """Axes are numbered from the end."""
    return [None if shape[i] == 1 != result[i] else i for i in range(-len(shape), 0)]


def pointwise_labels(call: Call) -> AxisLabels:
    shape, operands = shape_in(call.ty), tensors_in(*[arg.ty for arg in call.args])
    labels = [broadcast_labels(shape_in(ty), shape) for ty in operands]
    return AxisLabels(labels, [range(-len(shape), 0)])


def reduction_labels(call: Call) -> AxisLabels:
    labels = labels_except(call.args[0].ty, call.attrs["axis"])
    kept = [label for label in labels if label is not None or call.attrs["keepdims"]]
    return AxisLabels([range(rank(call.args[0]))], [kept])


def reshape_labels(call: Call) -> AxisLabels:
    """Two axes hold the same parts if as many elements come before each."""

    def labels(shape: Shape) -> list[Hashable]:
        return [None if n == 1 else sizes.product(shape[:i]) for i, n in enumerate(shape)]

    before, after = labels(shape_in(call.args[0].ty)), labels(shape_in(call.ty))
    common = set(before) & set(after)
    before, after = ([x if x in common else None for x in side] for side in (before, after))
    return AxisLabels([before], [after])


def channelwise(op: Op) -> Op:
    """Decorate an operator whose `axis` is one of its first operand's, in whatever layout."""
    op.def_layout(reordering(moved_axis))
    return along_axis(op)


def rowwise(op: Op) -> Op:
    """Decorate an operator that works along its `axis`, on each row apart from the others."""
    op.def_axes(_row_labels)
    return channelwise(op)


def _row_labels(call: Call) -> AxisLabels | None:
    if call.attrs["axis"] is None:
        return None
    operands, results = tensors_in(*[arg.ty for arg in call.args]), tensors_in(call.ty)
    labels = labels_except(operands[0], call.attrs["axis"])
    return AxisLabels([labels] * len(operands), [labels] * len(results))

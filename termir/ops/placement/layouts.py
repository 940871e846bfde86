"""The "layout" facet: the same call on operands whose axes are stored in another order.

A layout here names a tensor's own axes A, B, C, ..., so NCHW data stored as NHWC is in "ACDB". The
facet gets the call, the layout of one of its operands, and `laid(operand, layout)`, which gives any
operand in any layout, or as it was for None. It returns the new call and the layout of its result,
or None if the operator cannot work in this layout.

The "layout_attrs" facet names the attributes that hold the layouts of the leading operands.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from string import ascii_uppercase
from typing import Any

from termir import ops
from termir.ir import Call, Constant, TensorType, TypeCheckError, as_expr, static_value

from ..nn.layout import parse_layout, permutation
from .common import CONVOLUTIONS, POINTWISE, POOLS, REDUCTIONS, RESIZES, facet, listed, named

Laid = Callable[[Any, str | None], Any]
Moved = tuple[Any, Any] | None


def plain_layout(rank: int) -> str:
    return ascii_uppercase[:rank]


def same_axes(plain: str, layout: str) -> bool:
    """Whether a layout has just the axes of one without blocks. Raises if it is no layout."""
    return {letter.upper() for letter, _ in parse_layout(layout)} == set(plain)


def _renamed(layout: str, old: str, new: str) -> str:
    return layout.translate(str.maketrans(old + old.lower(), new + new.lower()))


def relaid(x: Any, source: str, target: str) -> Any:
    """A tensor that is in one layout, in another. An axis splits only into whole blocks."""
    if (axes := permutation(source, target)) is not None:
        return x if source == target else ops.permute_dims(x, axes=axes)
    before = dict(parse_layout(source))
    places = {letter: ("axis", position) for position, letter in enumerate(before)}
    indices = []
    for letter, _ in (after := parse_layout(target)):
        outer, inner = letter.upper(), letter.lower()
        old, new = before.get(inner, 1), dict(after).get(inner, 1)
        size = x.ty.shape[places[outer][1]]
        if old != new and (type(size) is not int or size * old % new):
            raise TypeCheckError(f"layout {target} needs a known multiple of {new}")
        index: Any = places[outer]
        if inner in before:
            index = ("add", ("mul", index, old), places[inner])
        if inner in target:
            index = ("floordiv" if letter == outer else "floormod", index, new)
        indices.append(index)
    return ops.layout_transform(x, index_map=(len(before), tuple(indices)))


def _with(call: Call, args: Sequence[Any], laid: Laid, **attrs: Any) -> Any:
    """The call with other leading operands and attributes."""
    rest = [laid(arg, None) for arg in call.args[len(args) :]]
    return call.op(*args, *rest, **{**call.attrs, **attrs})


# Operators that are told their layout

facet("layout_attrs", CONVOLUTIONS)(("data_layout", "kernel_layout"))
facet("layout_attrs", [*POOLS, *RESIZES])(("layout",))


def in_layouts(call: Call, wanted: Sequence[str], laid: Laid) -> Moved:
    """The call with its leading operands, and then its result, in layouts such as "NHWC"."""
    names = call.op.facets["layout_attrs"]
    attrs = dict(zip(names, wanted))
    out = wanted[len(names)] if len(wanted) > len(names) else wanted[0]
    old = [call.attrs[name] for name in attrs]
    old.append(call.attrs.get("out_layout") or old[0])
    if not all(layout.isalpha() for layout in old):
        return None
    *layouts, result = [
        _renamed(new, was, plain_layout(len(was))) for new, was in zip([*attrs.values(), out], old)
    ]
    if "out_layout" in call.attrs:
        attrs["out_layout"] = out
    return _with(call, list(map(laid, call.args, layouts)), laid, **attrs), result


@facet("layout", [*CONVOLUTIONS, *POOLS, *RESIZES])
def _told(call: Call, layout: str, laid: Laid) -> Moved:
    own = call.attrs[call.op.facets["layout_attrs"][0]]
    if not own.isalpha() or (call.op not in POOLS and not layout.isalpha()):
        return None
    return in_layouts(call, [_renamed(layout, plain_layout(len(own)), own)], laid)


# Operators that do not care


@facet("layout", [op for op in POINTWISE if op is not ops.ewise_fma])
def _pointwise(call: Call, layout: str, laid: Laid) -> Moved:
    """An operand of lower rank follows only if that is cheap: a constant, or a bias."""
    rank = sum(map(str.isupper, layout))
    args = []
    for arg in call.args:
        ty = arg.ty
        if type(ty) is not TensorType or ty.shape == ():
            args.append(laid(arg, None))
        elif ty.shape is None or len(ty.shape) > rank:
            return None
        elif len(ty.shape) == rank:
            args.append(laid(arg, layout))
        elif type(arg) is Constant or sum(size != 1 for size in ty.shape) <= 1:
            wide = ops.expand_dims(laid(arg, None), axis=tuple(range(rank - len(ty.shape))))
            args.append(laid(wide, layout))
        else:
            return None
    return _with(call, args, laid), layout


# Operators that name axes

_ALIKE = {ops.gather_elements: 2, ops.scatter_elements: 3}
"""How many leading operands have the same axes, where that is more than one."""


def _reordering(names: Any) -> Callable[[Callable[..., Moved]], Callable[..., Moved]]:
    """Decorate a facet for layouts without blocks, that the first operand is put in.

    It gets the call, the axis at each position, and a function that makes the call anew. It returns
    that call and the result's axes.
    """

    def define(function: Callable[..., Moved]) -> Callable[..., Moved]:
        def moved(call: Call, layout: str, laid: Laid) -> Moved:
            if not layout.isalpha():
                return None
            count = _ALIKE.get(call.op, 1)
            args = [laid(arg, layout) for arg in call.args[:count]]
            found = function(call, _order(layout), partial(_with, call, args, laid))
            return found and (found[0], _spelled(found[0].ty, found[1]))

        facet("layout", named(names) if isinstance(names, str) else names)(moved)
        return function

    return define


def _order(layout: str) -> list[int]:
    return [ascii_uppercase.index(letter) for letter in layout]


def _spelled(ty: Any, order: Sequence[int]) -> Any:
    """The layout of a result. In a tuple, it is that of the fields of this rank."""
    layout = "".join(ascii_uppercase[sorted(order).index(axis)] for axis in order)
    if type(ty) is TensorType:
        return layout
    return tuple(layout if field.ndim == len(order) else None for field in ty.fields)


def _positions(axis: Any, order: list[int]) -> list[int]:
    return [order.index(each) for each in listed(axis, len(order))]


@_reordering(
    "nn.softmax nn.log_softmax nn.prelu nn.batch_norm repeat flip concat split cumsum cumprod sort "
    "argsort gather_elements scatter_elements quantize dequantize"
)
def _along_one(call: Call, order: list[int], remade: Any) -> Moved:
    """Without an axis these flatten their operand, which depends on its layout."""
    axis = call.attrs["axis"]
    return None if axis is None else (remade(axis=_positions(axis, order)[0]), order)


@_reordering(REDUCTIONS)
def _reduction(call: Call, order: list[int], remade: Any) -> Moved:
    axis = call.attrs["axis"]
    gone = sorted(_positions(axis, order))
    if call.op in (ops.argmax, ops.argmin):
        if axis is None:
            return None
        axis = gone[0]
    elif axis is not None:
        axis = gone
    kept = [each for at, each in enumerate(order) if at not in gone or call.attrs["keepdims"]]
    return remade(axis=axis), kept


@_reordering([ops.squeeze])
def _squeeze(call: Call, order: list[int], remade: Any) -> Moved:
    view = call.op.canonical_attrs(call, call.attrs)
    if view is None:
        return None
    gone = sorted(_positions(view["axis"], order))
    return remade(axis=gone), [each for each in order if each not in view["axis"]]


@_reordering([ops.expand_dims])
def _expand(call: Call, order: list[int], remade: Any) -> Moved:
    rank = len(order) + len(call.attrs["axis"])
    if rank > len(ascii_uppercase):
        return None
    new = listed(call.attrs["axis"], rank)
    old = [axis for axis in range(rank) if axis not in new]
    stored = (old[axis] for axis in order)
    return remade(), [axis if axis in new else next(stored) for axis in range(rank)]


@_reordering([ops.permute_dims])
def _permute(call: Call, order: list[int], remade: Any) -> Moved:
    axes = call.attrs["axes"] or tuple(reversed(range(len(order))))
    return remade(axes=_positions(axes, order)), sorted(order)


@_reordering([ops.tile])
def _tile(call: Call, order: list[int], remade: Any) -> Moved:
    given = call.attrs["repeats"]
    repeats = (1,) * (len(order) - len(given)) + given
    return None if len(given) > len(order) else (remade(repeats=[repeats[a] for a in order]), order)


@_reordering([ops.nn.pad])
def _pad(call: Call, order: list[int], remade: Any) -> Moved:
    widths = call.attrs["pad_width"]
    return remade(pad_width=[widths[2 * axis + end] for axis in order for end in (0, 1)]), order


@facet("layout", [ops.strided_slice])
def _slice(call: Call, layout: str, laid: Laid) -> Moved:
    if not layout.isalpha():
        return None
    x, axes = call.args[:2]
    positions = tuple(_positions(static_value(axes), _order(layout)))
    return _with(call, [laid(x, layout), as_expr(positions)], laid), layout


@_reordering("nn.layer_norm nn.rms_norm")
def _over_parameters(call: Call, order: list[int], remade: Any) -> Moved:
    """The parameters have the axes in their old order, so that must stay."""
    axes = _positions(call.attrs["axes"], order)
    return (remade(axes=axes), order) if axes == sorted(axes) else None


@_reordering("nn.group_norm nn.instance_norm")
def _over_channels(call: Call, order: list[int], remade: Any) -> Moved:
    (channel,) = _positions(call.attrs["channel_axis"], order)
    return remade(channel_axis=channel, axes=sorted(_positions(call.attrs["axes"], order))), order

"""The short ways of writing attributes, and the one way that terms and patterns see them."""

from __future__ import annotations

import numpy as np

from termir.ir import Op, PrimValue, TensorType, Type, TypeCheckError
from termir.ir import domains as dom
from termir.ir.signature import Argument
from termir.term import Term

from ..common import Axes, View, positive_axes, positive_axis, tupled
from .layout import channels_first, layouts_of, shapes_in

_PER_AXIS = ("strides", "dilation", "output_padding", "pool_size", "output_size", "pooled_size")


def per_axis(value: Argument, count: int) -> Argument:
    """One value stands for all `count` axes."""
    if isinstance(value, (int, np.integer)):
        return (value,) * count
    return tuple(value) * count if isinstance(value, (tuple, list)) and len(value) == 1 else value


def as_float(value: float | PrimValue) -> float:
    """A number, which TVMScript may write as `T.float32(0.5)`."""
    number = value.value if isinstance(value, PrimValue) else value
    if isinstance(number, Term):
        raise TypeCheckError(f"expected a number, found {number}")
    return float(number)


def spatial(op: Op, rank: int) -> Op:
    """Let an operator over `rank` spatial axes take short attributes, and expand them as TVM does.

    Padding may be one amount, one an axis, or all that lead and then all that trail.
    """

    def expand(**given: Argument) -> dict[str, object]:
        full: dict[str, object] = {
            name: per_axis(given[name], rank) for name in _PER_AXIS if name in given
        }
        if "padding" in given:
            full["padding"] = padding = per_axis(given["padding"], rank)
            if isinstance(padding, (tuple, list, np.ndarray)) and len(padding) == rank:
                full["padding"] = (*padding, *padding)
        if "out_layout" in given:
            full["out_layout"] = given["out_layout"] or given.get("layout") or given["data_layout"]
        return full

    def view(*operands: TensorType, **attrs: Argument) -> View:
        redundant = attrs.get("out_dtype") and all(x.dtype == attrs["out_dtype"] for x in operands)
        return expand(**attrs) | ({"out_dtype": None} if redundant else {})

    op.normalize(expand)
    op.canonical(view)
    steps, margins = dom.one_of(1) | dom.POSITIVE, dom.one_of(0) | dom.NATURAL
    layouts = layouts_of(channels_first(rank))
    known: dict[str, dom.Domain] = {
        **dict.fromkeys(("strides", "dilation"), dom.Each([steps] * rank)),
        **dict.fromkeys(
            ("pool_size", "pooled_size"), dom.Each([dom.Ints(1, 2) | dom.POSITIVE] * rank)
        ),
        **dict.fromkeys(("layout", "data_layout", "out_layout"), layouts),
        "output_size": dom.Each([dom.POSITIVE] * rank).rarely(dom.NONE),
        "output_padding": dom.Each([margins] * rank),
        "padding": dom.Each([margins] * 2 * rank),
    }
    op.def_domains(**{name: known[name] for name in op.attributes if name in known})
    if "layout" in op.attributes:
        op.def_domains(data=lambda layout: dom.TensorOf(shapes_in(layout)))
    return op


def over_axes(op: Op) -> Op:
    """Let `axes` be a lone integer. Patterns see it and any `channel_axis` from the front."""

    def view(
        data: TensorType, *_: Type, axes: Axes, channel_axis: int | None = None, **__: object
    ) -> View:
        if data.ndim is None:
            return None
        channel = (
            {} if channel_axis is None else {"channel_axis": positive_axis(channel_axis, data.ndim)}
        )
        return {"axes": positive_axes(axes, data.ndim), **channel}

    op.canonical(view)
    return tupled("axes")(op)

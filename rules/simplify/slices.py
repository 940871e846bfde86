"""Slices, gathers and padding.

%x[1:9][2:4]   ==>   %x[3:5], where each slice is a `strided_slice`
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from termir import RuleSet, attributes, const, ops, rule, var, wildcards
from termir.ir import (
    Call,
    Constant,
    Expr,
    OpFamily,
    Shape,
    Size,
    SizeVar,
    constant,
    sizes,
    static_value,
    tensor,
)
from termir.passes import Site
from termir.rewrite import Formula, Pattern, Rule

from .guards import call_of, in_place_of, real

x, w, k, j, call, attrs = wildcards("x w k j call attrs")
p, q, u, axis, mode, layout = attributes("p q u axis mode layout")

END = 2**63 - 1
"""The end of a slice that runs to the end of any axis."""

Cut: TypeAlias = tuple[Size, Size, Size]
Window: TypeAlias = dict[int, Cut]
"""The begin, end and stride of each axis that a slice cuts."""


def sliced(operand: Pattern, name: str) -> Pattern:
    """Any `strided_slice` of the operand; `window` reads it."""
    bounds, its_attrs = wildcards(f"{name}_bounds {name}_attrs")
    return OpFamily(f"{name}_op", ops.strided_slice)(operand, *bounds, attrs=its_attrs).named(name)


def _bounds(call: Call, ctx: Site) -> tuple[Shape, ...] | None:
    """The axes, begins, ends and strides of a slice, if they are known."""
    parts = tuple([static_value(ctx.value(bound)) for bound in call.args[1:]])
    if any(part is None or None in part for part in parts):
        return None
    return parts if len(parts) == 4 else (*parts, (1,) * len(parts[0]))


def _is_whole(size: Size, begin: Size, end: Size, stride: Size) -> bool:
    starts_first = begin == 0 or sizes.at_most(size, sizes.apply("sub", 0, begin))
    return stride == 1 and starts_first and (end == END or sizes.at_most(size, end))


def window(term: Expr, ctx: Site) -> Window | None:
    """What a slice keeps, without the axes that it keeps whole; None if that is not known."""
    call = call_of(term, ctx, ops.strided_slice)
    if call is None or (shape := call.args[0].ty.shape) is None:
        return None
    if (bounds := _bounds(call, ctx)) is None:
        return None
    cuts = {}
    for axis, begin, end, stride in zip(*bounds):
        size = shape[axis]
        is_static = all(isinstance(n, int) for n in (begin, end, stride))
        if is_static and isinstance(size, int) and stride > 0:
            begin, end, _ = slice(begin, end).indices(size)
        if not _is_whole(size, begin, end, stride):
            cuts[axis % len(shape)] = begin, end, stride
    return cuts


def slice_of(operand: Expr, cuts: Window) -> Expr:
    if not cuts:
        return operand
    begins, ends, strides = zip(*cuts.values())
    steps = None if set(strides) == {1} else strides
    sliced: Expr = ops.strided_slice(operand, tuple(cuts), begins, ends, steps)
    return sliced


def forward(cut: Cut | None) -> tuple[int, int, int] | None:
    """The cut, if it is given by numbers that count from the front."""
    match cut:
        case int(begin), int(end), int(stride) if min(begin, end, stride) >= 0:
            return begin, end, stride
    return None


def _examples() -> Iterator[Expr]:
    """For `termir test`, which would seldom make the numbers agree."""
    for rows in (5, SizeVar("n")):
        data = var("data", (rows, 6))
        yield ops.strided_slice(data, [0, -1], [0, -6], [END, 7])
        padded = ops.nn.pad(data, pad_width=[0, 0, 1, 2])
        yield ops.strided_slice(padded, [1], [1], [7])
        yield ops.strided_slice(padded, [1, 0], [2, 1], [-3, 3], [2, 1])
        yield ops.nn.pad(padded, pad_width=[1, 0, 2, 1])
        yield ops.take(data, list(range(6)), axis=1)
        yield ops.take(ops.take(data, [5, 0, -2], axis=1), const([[2], [-3]], "int64"), axis=-1)
        yield ops.take(ops.expand_dims(data, axis=1), const(0, "int64"), axis=1)
    image = ops.nn.pad(var("image", (1, 2, 3, 3)), pad_width=[0, 0, 0, 0, 1, 0, 2, 1])
    yield ops.nn.conv2d(image, var("weight", (2, 2, 2, 2)), padding=(0, 1), strides=(2, 1))
    image = ops.nn.pad(var("image", (1, 3, 3, 2)), pad_width=[0, 0, 1, 0, 2, 1, 0, 0])
    yield ops.nn.conv2d(image, var("weight", (2, 2, 2, 2)), data_layout="NHWC")


@rule(sliced(x, "call"), examples=_examples)
def slice_whole(x: Expr, call: Call, ctx: Site) -> Expr | None:
    shape, bounds = x.ty.shape, _bounds(call, ctx)
    if shape is None or bounds is None:
        return None
    keeps_all = all(_is_whole(shape[axis], *cut) for axis, *cut in zip(*bounds))
    return in_place_of(call, x) if keeps_all else None


@rule(sliced(sliced(x, "inner"), "call"))
def slice_sliced(x: Expr, inner: Expr, call: Call, ctx: Site) -> Expr | None:
    """x[a:b:s][c:d:t] = x[a + c * s : min(b, a + d * s) : s * t]"""
    cuts, outer = window(inner, ctx), window(call, ctx)
    if cuts is None or outer is None:
        return None
    for axis, cut in outer.items():
        if axis in cuts:
            if not (first := forward(cuts[axis])) or not (second := forward(cut)):
                return None
            (a, b, s), (c, d, t) = first, second
            cut = min(a + c * s, END), min(b, a + d * s), min(s * t, END)
        cuts[axis] = cut
    return in_place_of(call, slice_of(x, cuts))


@rule(sliced(ops.nn.pad(x, pad_width=p, attrs=attrs), "call"), examples=_examples)
def slice_padded(x: Expr, p: tuple[int, ...], call: Call, ctx: Site) -> Expr | None:
    """A slice that keeps none of the padding is a slice of what was padded."""
    cuts = window(call, ctx)
    if cuts is None or x.ty.shape is None or min(p, default=0) < 0:
        return None
    for axis, (size, left, right) in enumerate(zip(x.ty.shape, p[::2], p[1::2])):
        if left or right:
            if not (cut := forward(cuts.get(axis, (0, END, 1)))):
                return None
            begin, end, stride = cut
            if min(begin, end) < left or not sizes.at_most(end - left, size):
                return None
            cuts[axis] = begin - left, end - left, stride
    return in_place_of(call, slice_of(x, cuts))


@rule(ops.take(x, tensor(constant(k), ndim=1), axis=axis, mode=mode), examples=_examples)
def take_all(x: Expr, k: Constant, axis: int | None) -> Expr | None:
    has_size = x.ty.shape is not None and x.ty.shape[axis or 0] == len(k.data)
    return x if has_size and np.array_equal(k.data, np.arange(len(k.data))) else None


@rule(
    ops.take(ops.take(x, tensor(constant(j), ndim=1), axis=axis), constant(k), axis=axis),
    examples=_examples,
)
def take_taken(x: Expr, j: Constant, k: Constant, axis: int | None) -> Expr | None:
    """x[j][k] = x[j[k]]"""
    in_range = ((-len(j.data) <= k.data) & (k.data < len(j.data))).all()
    return ops.take(x, ops.take(j, k, axis=0), axis=axis) if in_range else None


convolution = OpFamily("f", ops.nn.conv1d, ops.nn.conv2d, ops.nn.conv3d)


def _pad_in_convolution(
    name: str, layouts: tuple[str, ...], spatial: Formula, others: Formula
) -> Rule:
    """A convolution pads with 0.0 by itself, but only along its spatial axes."""
    padded = ops.nn.pad(real(x), pad_width=p)
    return rule(
        name,
        convolution(padded, w, padding=q, data_layout=layout, attrs=attrs),
        convolution(
            x, w, padding=q + spatial[::2].concat(spatial[1::2]), data_layout=layout, attrs=attrs
        ),
        when=layout.is_in(layouts) & (others == 0) & (spatial >= 0),
        examples=_examples,
    )


SLICES = RuleSet(
    slice_whole,
    slice_sliced,
    slice_padded,
    take_all,
    take_taken,
    rule(
        "take_expanded",
        ops.take(ops.expand_dims(x, axis=[axis]), 0, axis=axis, mode=mode),
        x,
        examples=_examples,
    ),
    rule("pad_nothing", ops.nn.pad(x, pad_width=p, attrs=attrs), x, when=p == 0),
    rule(
        "pad_padded",
        ops.nn.pad(ops.nn.pad(x, pad_width=p, pad_value=u), pad_width=q, pad_value=u),
        ops.nn.pad(x, pad_width=p + q, pad_value=u),
        when=(p >= 0) & (q >= 0),
        examples=_examples,
    ),
    _pad_in_convolution("pad_in_convolution", ("NCW", "NCHW", "NCDHW"), p[4:], p[:4]),
    _pad_in_convolution(
        "pad_in_channels_last", ("NWC", "NHWC", "NDHWC"), p[2:-2], p[:2].concat(p[-2:])
    ),
)

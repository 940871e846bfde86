"""Layouts: strings such as "NHWC" and "NCHW4c" that name the axes of a tensor.

A capital letter is an axis. A number and the same letter in lower case is a block split off that
axis, so "NCHW4c" holds channel `c` at `[n, c // 4, h, w, c % 4]`. Operators compute in one plain
layout, and convert shapes and arrays on the way in and out.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations

from termir.ir import Call, Expr, Op, Shape, Size, TensorType, TypeCheckError, sizes
from termir.ir import domains as dom
from termir.ir.interpretations import Relaid, Relayout
from termir.ir.signature import Argument

from ..common import Array, derived_type, static
from ..layout import layout_transform
from ..manipulate import permuted
from ..operands import shape_in
from ..placement import plain_layout, remade

_AXIS = re.compile(r"([1-9][0-9]{0,17})([a-z])|([A-Z])")


@lru_cache(maxsize=256)
def parse_layout(layout: str) -> tuple[tuple[str, int], ...]:
    """Each axis's letter and block size, which is 0 for a whole axis."""
    if not isinstance(layout, str) or _AXIS.sub("", layout):
        raise TypeCheckError(f'expected a layout such as "NCHW" or "NCHW4c", found {layout!r}')
    axes = {inner or outer: int(block or 0) for block, inner, outer in _AXIS.findall(layout)}
    if len(axes) != sum(map(str.isalpha, layout)):
        raise TypeCheckError(f"layout {layout} names an axis twice")
    if any(letter.upper() not in axes for letter in axes):
        raise TypeCheckError(f"layout {layout} has a block of an axis that it lacks")
    return tuple(axes.items())


def _convertible(source: str, target: str) -> tuple[dict[str, int], dict[str, int]]:
    before, after = dict(parse_layout(source)), dict(parse_layout(target))
    if set(filter(str.isupper, before)) != set(filter(str.isupper, after)):
        raise TypeCheckError(f"layouts {source} and {target} do not have the same axes")
    return before, after


def convert_shape(shape: Shape | None, source: str, target: str) -> Shape:
    """The shape in the layout `target` of a tensor that has `shape` in the layout `source`."""
    before, after = _convertible(source, target)
    if shape is None:
        return (None,) * len(after)
    if len(shape) != len(before):
        raise TypeCheckError(f"layout {source} has {len(before)} axes, found rank {len(shape)}")
    given = dict(zip(before, shape))
    for letter, block in before.items():
        if block and sizes.differ(given[letter], block):
            raise TypeCheckError(f"layout {source} has a block of {block}, found {given[letter]}")

    def blocks(letter: str) -> Size:
        old, new = before.get(letter.lower(), 1), after.get(letter.lower(), 1)
        if old == new:
            return given[letter]
        whole = sizes.apply("mul", given[letter], old)
        if sizes.differ(sizes.apply("floormod", whole, new), 0):
            raise TypeCheckError(f"layout {target} needs a multiple of {new}, found {whole}")
        return sizes.apply("floordiv", whole, new)

    return tuple([block or blocks(letter) for letter, block in after.items()])


def convert_array(x: Array, source: str, target: str) -> Array:
    """The same elements in another layout."""
    shape = [static(size) for size in convert_shape(x.shape, source, target)]
    if source == target:
        return x
    before, after = _convertible(source, target)
    # In this order every block follows its axis, so a reshape joins and splits them.
    joined, split = (sorted(axes, key=lambda a: (a.upper(), a)) for axes in (before, after))
    x = x.transpose([list(before).index(letter) for letter in joined])
    x = x.reshape([shape[list(after).index(letter)] for letter in split])
    return x.transpose([split.index(letter) for letter in after])


def permutation(source: str, target: str) -> tuple[int, ...] | None:
    """The `axes` with which `permute_dims` converts a layout; None if the blocks differ."""
    before, after = _convertible(source, target)
    return tuple(map(list(before).index, after)) if before == after else None


def relaid(x: Expr, source: str, target: str) -> Expr:
    """A tensor that is in one layout, in another. An axis splits only into whole blocks."""
    if (axes := permutation(source, target)) is not None:
        return permuted(x, axes)
    before, after = _convertible(source, target)
    places = {letter: ("axis", position) for position, letter in enumerate(before)}
    indices = []
    for letter in after:
        outer, inner = letter.upper(), letter.lower()
        old, new = before.get(inner, 1), after.get(inner, 1)
        size = shape_in(x.ty)[places[outer][1]]
        if old != new and (type(size) is not int or size * old % new):
            raise TypeCheckError(f"layout {target} needs a known multiple of {new}")
        index: Argument = places[outer]
        if inner in before:
            index = ("add", ("mul", index, old), places[inner])
        if inner in after:
            index = ("floordiv" if letter == outer else "floormod", index, new)
        indices.append(index)
    return layout_transform(x, index_map=(len(before), tuple(indices)))


def same_axes(plain: str, layout: str) -> bool:
    """Whether a layout has just the axes of one without blocks. Raises if it is no layout."""
    return {letter.upper() for letter, _ in parse_layout(layout)} == set(plain)


def _renamed(layout: str, old: str, new: str) -> str:
    return layout.translate(str.maketrans(old + old.lower(), new + new.lower()))


def in_layouts(call: Call, wanted: Sequence[str], laid: Relayout) -> Relaid:
    """The call with its leading operands, and then its result, in layouts such as "NHWC"."""
    names = call.op.layout_attrs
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
    return remade(call, list(map(laid, call.args, layouts)), laid, **attrs), result


def told_its_layouts(op: Op, *names: str, blocks: bool = False) -> None:
    """Say that attributes hold the layouts of the leading operands, and whether `blocks` suit."""
    op.layout_attrs = names

    @op.def_layout
    def _(call: Call, layout: str, laid: Relayout) -> Relaid:
        own = call.attrs[names[0]]
        if not own.isalpha() or not (blocks or layout.isalpha()):
            return None
        return in_layouts(call, [_renamed(layout, plain_layout(len(own)), own)], laid)


def channels_first(rank: int) -> str:
    """The plain layout of data with this many spatial axes: "NCW", "NCHW" or "NCDHW"."""
    return "NC" + "DHW"[-rank:]


def laid_out(shape: Shape, layout: str, dtype: str | None, *operands: TensorType) -> TensorType:
    """The type in `layout` of a result that has `shape` with channels first."""
    plain = channels_first(len(shape) - 2)
    return derived_type(convert_shape(shape, plain, layout), dtype, *operands)


@lru_cache(maxsize=256)
def layouts_of(plain: str) -> dom.Domain:
    """The domain of a layout: channels first, channels last, any other order, or in blocks."""
    last = plain[0] + plain[2:] + plain[1]
    orders = dom.Like([last, plain]) | dom.Like(list(map("".join, permutations(plain))))
    return orders.rarely(dom.Like([f"{plain}2{letter.lower()}" for letter in plain[1::-1]]))


def shapes_in(layout: str, **given: dom.Domain | Size) -> dom.Domain:
    """The shapes that a layout allows, given the sizes or domains of some axes by letter."""
    blocks = dict(parse_layout(layout))

    def part(letter: str) -> dom.Domain:
        size = blocks[letter] or given.get(letter, dom.SIZE)
        if isinstance(size, dom.Domain):
            return size
        block = blocks.get(letter.lower(), 1) if letter.isupper() else 1
        return dom.one_of(sizes.apply("floordiv", size, block))

    return dom.Each([part(letter) for letter in blocks])

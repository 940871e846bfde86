"""Layouts: strings such as "NHWC" and "NCHW4c" that name the axes of a tensor.

A capital letter is an axis. A number and the same letter in lower case is a block split off that
axis, so "NCHW4c" holds channel `c` at `[n, c // 4, h, w, c % 4]`. Operators compute in one plain
layout, and convert shapes and arrays on the way in and out.
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import permutations
from typing import Any

from termir.ir import Shape, Size, TensorType, TypeCheckError, sizes
from termir.ir.domains import SIZE, Domain, Each, Like, one_of

from ..common import (
    Array,
    derived_type,
)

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

    def blocks(letter: str) -> Any:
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
    shape: Any = convert_shape(x.shape, source, target)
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


def channels_first(rank: int) -> str:
    """The plain layout of data with this many spatial axes: "NCW", "NCHW" or "NCDHW"."""
    return "NC" + "DHW"[-rank:]


def laid_out(shape: Shape, layout: str, dtype: str | None, *operands: TensorType) -> TensorType:
    """The type in `layout` of a result that has `shape` with channels first."""
    plain = channels_first(len(shape) - 2)
    return derived_type(convert_shape(shape, plain, layout), dtype, *operands)


@lru_cache(maxsize=256)
def layouts_of(plain: str) -> Domain:
    """The domain of a layout: channels first, channels last, any other order, or in blocks."""
    last = plain[0] + plain[2:] + plain[1]
    orders = Like([last, plain]) | Like(list(map("".join, permutations(plain))))
    return orders.rarely(Like([f"{plain}2{letter.lower()}" for letter in plain[1::-1]]))


def shapes_in(layout: str, **given: Domain | Size) -> Domain:
    """The shapes that a layout allows, given the sizes or domains of some axes by letter."""
    blocks = dict(parse_layout(layout))

    def part(letter: str) -> Domain:
        size = blocks[letter] or given.get(letter, SIZE)
        if isinstance(size, Domain):
            return size
        block = blocks.get(letter.lower(), 1) if letter.isupper() else 1
        return one_of(sizes.apply("floordiv", size, block))

    return Each([part(letter) for letter in blocks])

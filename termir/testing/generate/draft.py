"""A call whose operands and attributes are being chosen, and draws from their domains."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import singledispatch
from math import prod
from typing import Any

import numpy as np

from termir.ir import (
    Expr,
    Op,
    Shape,
    Size,
    TensorType,
    TupleType,
    const,
    domains,
    dtypes,
    sizes,
)
from termir.term import TermirError

from .arrays import cast
from .dice import Dice
from .palette import Palette, is_small, tensor_type

_DISTINCT_ELEMENTS = 256


@dataclass
class Draft:
    """What has been chosen of a call. A function in `op.examples` is given one.

    For an operand such a function returns a type, which any value may fill; the operand itself; or
    None to leave it out.
    """

    op: Op
    dice: Dice
    palette: Palette
    args: list[Expr] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    """Attributes that were fixed ahead of their turn, as when an operand depends on them."""

    def tensors(self) -> list[TensorType]:
        """The types of the tensors among the operands so far, inside tuples too."""
        types = [arg.ty for arg in self.args]
        flat = [part for ty in types for part in (ty.fields if type(ty) is TupleType else [ty])]
        return [ty for ty in flat if type(ty) is TensorType]

    @property
    def shape(self) -> Shape:
        """That of the first tensor."""
        return next((ty.shape or () for ty in self.tensors()), ())

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        """That of the first tensor that is no mask."""
        known = [ty.dtype for ty in self.tensors() if ty.dtype is not None]
        return min(known, key="bool".__eq__, default=self.palette.dtypes[0])

    def like(self, *shape: Size) -> TensorType:
        """A type with this shape and the operands' dtype."""
        return tensor_type(shape, self.dtype)

    def size(self) -> Size:
        return self.palette.size(self.dice)


@singledispatch
def sample(domain: domains.Domain, draft: Draft) -> Any:
    """A value of a domain: mostly a plain one, often an edge, and now and then any other.

    Sizes, ranks and dtypes are the palette's. A tensor is a type, or if need be a constant.
    """
    cases = list(domain.cases())
    return (
        cases[_early(draft.dice, len(cases))] if draft.dice.chance(0.4) else draft.dice.pick(cases)
    )


def _early(dice: Dice, count: int, decay: float = 0.5) -> int:
    """A position, each less likely than the one before."""
    return next((at for at in range(count - 1) if not dice.chance(decay)), count - 1)


@sample.register
def _(domain: domains.Either, draft: Draft) -> object:
    return sample(domain.options[_early(draft.dice, len(domain.options), domain.decay)], draft)


@sample.register
def _(domain: domains.OneOf, draft: Draft) -> object:
    is_plain = len(domain.values) == 1 or not draft.dice.chance(0.75)
    return domain.values[0] if is_plain else draft.dice.pick(domain.values)


@sample.register
def _(domain: domains.Ints, draft: Draft) -> int:
    dice, low, high = draft.dice, domain.low, domain.high
    if low is not None and high is not None:
        if dice.chance(0.3):
            return dice.pick((low, high, dice.between(low, high)))
        return dice.between(max(low, min(high, 0)), high)
    style = dice.below(10)
    if style < 5:
        number = max(low or 0, 0) + dice.pick((1, 0, 0, 1, 2, 0, 3))
    elif style < 8:
        number = dice.pick(list(domain.cases()))
    else:
        number = int(draft.palette.number(dice)) if style == 8 else dice.between(-9, 9)
    return number if number in domain else next(domain.cases())


@sample.register
def _(domain: domains.Reals, draft: Draft) -> float:
    dice = draft.dice
    return float(draft.palette.number(dice)) if dice.chance(0.4) else dice.pick([*domain.cases()])


@sample.register
def _(domain: domains.Dtypes, draft: Draft) -> str:
    """Indices are int64 in a program that has no integers of its own."""
    own = draft.palette.dtypes
    first = draft.dice.pick(own) if draft.args else draft.palette.dtype(draft.dice)
    for dtype in (first, *own, "int64"):
        if dtype in domain:
            return dtype
    raise TermirError(f"{draft.op.name} takes none of the dtypes {', '.join(own)}")


@sample.register
def _(domain: domains.Sizes, draft: Draft) -> Size:
    return draft.size()


@sample.register
def _(domain: domains.Each, draft: Draft) -> tuple[object, ...]:
    return tuple([sample(part, draft) for part in domain.parts])


@sample.register
def _(domain: domains.Lists, draft: Draft) -> tuple[object, ...]:
    dice, lengths = draft.dice, domains.Ints(domain.least, domain.most)
    shape = draft.palette.shape(dice)
    length = len(shape) if len(shape) in lengths else domain.least + dice.below(2)
    length = length if length in lengths else domain.least
    if domain.item is domains.SIZE:
        return shape if length == len(shape) else draft.palette.shape(dice, length)
    return tuple([sample(domain.item, draft) for _ in range(length)])


@sample.register
def _(domain: domains.AxisLists, draft: Draft) -> tuple[int, ...]:
    dice, rank = draft.dice, domain.rank
    most = rank if domain.most is None else domain.most
    least = domain.least if dice.chance(0.1) else max(domain.least, min(most, 1))
    axes = dice.shuffled(range(rank))[: dice.between(least, most)]
    is_permutation = domain.least == rank
    axes = axes if is_permutation or dice.chance(0.3) else sorted(axes)
    return tuple([axis - rank * dice.chance(0.15) for axis in axes])


@sample.register
def _(domain: domains.Reshapes, draft: Draft) -> Shape:
    """A few steps that each merge axes, shuffle them, split one or drop those of size 1."""
    dice, shape = draft.dice, list(domain.shape)
    for _ in range(dice.below(4)):
        at, style = dice.below(len(shape) + 1), dice.below(4)
        size = shape[at] if at < len(shape) else None
        if style == 0:
            shape[at : at + 2] = [sizes.product(shape[at : at + 2])]
        elif style == 1:
            shape = dice.shuffled(shape)
        elif style == 2 and type(size) is int:
            factor = dice.pick([n for n in range(2, 9) if size % n == 0] or [1])
            shape[at : at + 1] = [factor, size // factor]
        else:
            shape = [size for size in shape if size != 1]
    return tuple(shape)


@sample.register
def _(domain: domains.TensorOf, draft: Draft) -> TensorType | Expr:
    shape, dtype = sample(domain.shape, draft), sample(domain.dtype, draft)
    ty = tensor_type(shape, dtype)
    if domain.elements is None:
        return ty
    if ty.is_open or not is_small(
        ty
    ):  # any value might fill a type, and the call would then fail to run
        raise TermirError(f"{draft.op.name} needs a constant, which cannot have the type {ty}")
    drawn = [sample(domain.elements, draft) for _ in range(min(prod(shape), _DISTINCT_ELEMENTS))]
    elements = np.resize(drawn, shape)
    wraps = dtypes.is_integer(dtype) and (cast(elements, dtype) != elements).any()
    return const(cast(elements, "int64" if wraps and "int64" in domain.dtype else dtype))


@sample.register
def _(domain: domains.Joinable, draft: Draft) -> TupleType:
    first, axis = sample(domain.tensor, draft), sample(domain.axis, draft)
    types = [first]
    for _ in range(draft.dice.pick((1, 0, 1, 2, 3, 1, 2, draft.dice.between(4, 7)))):
        shape = list(first.shape)
        if axis is not None:
            shape[axis % len(shape)] = draft.size()
        types.append(tensor_type(tuple(shape), first.dtype))
    return TupleType(tuple(types))


@sample.register
def _(domain: domains.Labelled, draft: Draft) -> TupleType:
    size_of: dict[Hashable, Size] = defaultdict(draft.size)
    return TupleType(tuple(draft.like(*[size_of[a] for a in axes]) for axes in domain.labels))

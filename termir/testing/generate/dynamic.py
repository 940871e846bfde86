"""The same program on the same inputs, with sizes that its types no longer state."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from termir.ir import (
    Call,
    Function,
    ShapeExpr,
    Size,
    SizeVar,
    TensorType,
    TypeCheckError,
    conflicts,
)
from termir.term import Term, find_all

from ..case import Case, parameters
from ..edits import rebuilt, with_function
from .dice import Dice
from .literals import sizes_around
from .slots import MAX_ELEMENTS


class Sizes(Enum):
    SHARED_SYMBOLS = auto()
    """Equal sizes become one symbol."""
    OWN_SYMBOLS = auto()
    """Each parameter has symbols of its own."""
    UNKNOWN = auto()


def with_dynamic_sizes(case: Case, dice: Dice, style: Sizes) -> Case:
    main, share = case.module[case.entry], dice.pick((1.0, 1.0, 0.6))
    assert isinstance(main, Function)
    symbols: dict[tuple[Size, Term | None], Size] = {}

    def vague(size: Size, owner: Term) -> Size:
        key = size, None if style is Sizes.SHARED_SYMBOLS else owner
        if key not in symbols:
            symbol = None if style is Sizes.UNKNOWN else SizeVar(f"n{len(symbols)}")
            symbols[key] = symbol if isinstance(size, int) and dice.chance(share) else size
        return symbols[key]

    swaps: dict[Term, Term] = {
        param: param.replace(ty=param.ty.replace(shape=tuple(vague(s, param) for s in shape)))
        for param in main.params
        if type(param.ty) is TensorType and (shape := param.ty.shape)
    }
    for literal in find_all(main, ShapeExpr) if style is Sizes.SHARED_SYMBOLS else ():
        swaps[literal] = ShapeExpr(tuple(symbols.get((s, None), s) for s in literal.values))
    general = rebuilt(main, swaps)
    calls = zip(find_all(main, Call), find_all(general, Call))
    if any(conflicts(old.ty, new.ty) for old, new in calls):
        raise TypeCheckError("an operator's type does not allow for the sizes that it will meet")
    return with_function(case, case.entry, general)


def with_unit_axes(case: Case, dice: Dice) -> Case:
    """Some inputs are cut to size 1 on axes of unknown size, where they may then broadcast."""
    inputs = list(case.inputs)
    for number, param in enumerate(parameters(case.module, case.entry)):
        value = inputs[number]
        if isinstance(value, np.ndarray) and isinstance(param.ty, TensorType) and dice.chance(0.5):
            cut = [size is None and dice.chance(0.7) for size in param.ty.shape or ()]
            inputs[number] = np.array(value[tuple(slice(1 if c else None) for c in cut)])
    return case._replace(inputs=tuple(inputs))


def with_a_long_axis(case: Case, dice: Dice, literals: Sequence[float]) -> Case:
    """An input is repeated along an axis of unknown size, to around one of these numbers."""
    inputs = list(case.inputs)
    options = [
        (number, value, axis, length)
        for number, (param, value) in enumerate(zip(parameters(case.module, case.entry), inputs))
        if isinstance(value, np.ndarray) and isinstance(param.ty, TensorType) and value.size
        for axis, size in enumerate(param.ty.shape or ())
        if size is None
        for length in sizes_around(literals, MAX_ELEMENTS * value.shape[axis] // value.size)
        if length > value.shape[axis]
    ]
    if options:
        number, value, axis, length = dice.pick(options)
        inputs[number] = value.take(np.arange(length), axis, mode="wrap")
    return case._replace(inputs=tuple(inputs))

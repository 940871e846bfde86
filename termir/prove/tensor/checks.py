"""Models of the checks that type functions share, for types that say everything.

Followed as Python, these would make a case for each rank and each dtype.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from termir.ops.common import broadcast_exactly, broadcast_shape, common_dtype, same_shape
from termir.ops.nn.checks import common_shape

from ..symbolic import vectors
from ..symbolic.logic import Ints, same
from ..symbolic.paths import path
from ..tracing import builtins, sequences, standins
from ..tracing.sequences import Items
from ..tracing.standins import Raised
from ..tracing.tracer import model
from .calls import IS_GIVEN
from .tensors import Result, Tensor, Undefined
from .terms import Type

T = TypeVar("T")


def _checked(check: Callable[[Result], T]) -> T:
    try:
        return check(Result("", IS_GIVEN.get(), None))
    except Undefined:
        raise Raised from None


def _static(shapes: Sequence[object]) -> list[Ints] | None:
    """The shapes, if each size is known to be a number."""
    found = [builtins.numbers_in(shape) for shape in shapes if isinstance(shape, (Items, tuple))]
    are_numbers = all(path().follows(vectors.each(partial(same, 0), kinds)) for _, kinds in found)
    return [sizes for sizes, _ in found] if are_numbers and len(found) == len(shapes) else None


@model(common_dtype)
def _(*operands: object) -> object:
    complete = [ty.value_ for ty in operands if isinstance(ty, Type) and ty.is_complete_]
    tensors = [value for value in complete if isinstance(value, Tensor)]
    if not tensors or len(tensors) != len(operands):
        return NotImplemented
    return standins.name(_checked(lambda out: out.shared_dtype(*tensors)))


@model(broadcast_shape, broadcast_exactly)
def _(*shapes: object) -> object:
    if not (static := _static(shapes)):
        return NotImplemented
    return sequences.of_integers(_checked(lambda out: out.broadcast(*static)))


@model(common_shape)
def _common_shape(a: object, b: object, what: object) -> object:
    if not (static := _static((a, b))):
        return NotImplemented
    _checked(lambda out: out.require(vectors.same_items(*static)))
    return a


@model(same_shape)
def _(a: object, b: object, what: object) -> object:
    return NotImplemented if _common_shape(a, b, what) is NotImplemented else None

"""Tables that hold each angle twice, once for each feature of a pair that it turns.

    expand_dims(cos(concat((%a, %a))))   ==>   concat((expand_dims(cos(%a)), expand_dims(cos(%a))))

The copying moves outward, until `rotary` sees it beside the features and needs only one copy.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from termir import OpFamily, RuleSet, attributes, const, constant, ops, rule, var, wildcards
from termir.ir import Constant, Expr
from termir.rewrite import Formula, Pattern

from ..simplify.guards import is_variable, real, scalar

a, k, i, attrs = wildcards("a k i attrs")
last, axis, axes = attributes("last axis axes")

wave = OpFamily("f", ops.cos, ops.sin)
pointwise = OpFamily("f", ops.cos, ops.sin, ops.astype)


class Doubling(NamedTuple):
    """A way to hold each element of the last axis twice."""

    name: str
    is_interleaved: bool

    def of(self, half: Expr, axis: Formula | int) -> Expr:
        if self.is_interleaved:
            return ops.repeat(half, repeats=2, axis=axis)
        return ops.concat([half, half], axis=axis)

    def half(self, table: Pattern, size: Formula) -> Pattern:
        """The first copy, of a table that has this size."""
        if self.is_interleaved:
            return ops.strided_slice(table, [-1], [0], [size], [2])
        return ops.strided_slice(table, [-1], [0], [size // 2])

    def holds(self, table: Constant) -> bool:
        """Whether a stored table is doubled so."""
        return self._first_copy(table.data) is not None

    def holds_just_twice(self, table: Constant) -> bool:
        """A table of zeros, say, could be halved again and again, and is none of angles."""
        copy = self._first_copy(table.data)
        return copy is not None and self._first_copy(copy) is None

    def _first_copy(self, table: NDArray[np.generic]) -> NDArray[np.generic] | None:
        if not table.ndim or not table.size or table.shape[-1] % 2:
            return None
        half = table.shape[-1] // 2
        if self.is_interleaved:
            one, other = table[..., ::2], table[..., 1::2]
        else:
            one, other = table[..., :half], table[..., half:]
        if one.flat[-64:].tobytes() != other.flat[-64:].tobytes():  # most weights fail here
            return None
        return one if one.tobytes() == other.tobytes() else None


IN_HALVES, IN_PAIRS = Doubling("halves", False), Doubling("pairs", True)


def _examples(doubling: Doubling) -> Iterator[Expr]:
    angles, places = var("angles", (1, 3, 2)), const([[2, 0]], "int64")
    table = doubling.of(angles, -1)
    yield from (ops.cos(table), table * 0.5, ops.take(table, places, axis=1))
    yield from (ops.expand_dims(table, axis=1), ops.squeeze(table, axis=0))
    stored = const([[1.0, 1.0], [0.5, 0.5], [-2.0, -2.0]])
    yield ops.sin(stored)
    yield ops.take(stored, ops.argmax(var("scores", (2, 3)), axis=1), axis=0)


def _outward(doubling: Doubling) -> RuleSet:
    table, is_last = doubling.of(real(a), last), last == a.ndim - 1
    made = partial(rule, examples=partial(_examples, doubling))

    def across(name: str, step: Callable[[Expr], Expr], when: Formula = is_last) -> RuleSet:
        """A step that treats all the elements of the last axis alike."""
        rhs = doubling.of(step(a), -1)
        return RuleSet(made(f"{name}_of_{doubling.name}", step(table), rhs, when=when))

    def stored(name: str, step: Callable[[Expr], Expr], when: Formula | None = None) -> RuleSet:
        """A step on a stored table, which folding leaves to run time."""
        lhs = step(real(constant(k)).where(doubling.holds_just_twice))
        rhs = doubling.of(step(doubling.half(k, k.shape[-1])), -1)
        return RuleSet(made(f"{name}_of_stored_{doubling.name}", lhs, rhs, when=when))

    chosen = i.where(is_variable)
    return RuleSet(
        across("map", lambda t: pointwise(t, attrs=attrs)),
        across("scale", lambda t: t * scalar(k)),
        across("take", lambda t: ops.take(t, i, axis=axis), is_last & (axis < last)),
        across("squeeze", lambda t: ops.squeeze(t, axis=axes), is_last & (axes < last)),
        across(
            "expand",
            lambda t: ops.expand_dims(t, axis=axes),
            is_last & (axes < last + axes.length()),
        ),
        stored(
            "take",
            lambda t: ops.take(t, chosen, axis=axis),
            axis < k.ndim - 1,
        ),
        stored("wave", wave),
    )


TABLES = RuleSet(_outward(IN_HALVES), _outward(IN_PAIRS))

"""Tables that hold each angle twice, once for each feature of a pair that it turns.

    expand_dims(cos(concat((%a, %a))))   ==>   concat((expand_dims(cos(%a)), expand_dims(cos(%a))))

The copying moves outward, until `rotary` sees it beside the features and needs only one copy.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from termir import OpFamily, RuleSet, attributes, const, constant, ops, rule, var, wildcards
from termir.ir import Constant, Expr
from termir.rewrite import Formula, Pattern

from ..cleanup.budget import is_replaceable
from ..simplify.guards import is_variable, real, scalar

a, k, i, attrs = wildcards("a k i attrs")
last, axis, axes = attributes("last axis axes")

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
        """Whether a stored table is doubled so. Most weights fail on their first row."""
        if not table.data.ndim or not table.data.size or table.data.shape[-1] % 2:
            return False
        size = table.data.shape[-1]
        copies = table.data.view(f"u{table.data.itemsize}").reshape(-1, size)
        one, other = (
            (copies[:, ::2], copies[:, 1::2]) if self.is_interleaved else np.split(copies, 2, 1)
        )
        return np.array_equal(one[-1], other[-1]) and np.array_equal(one, other)


IN_HALVES, IN_PAIRS = Doubling("halves", False), Doubling("pairs", True)


def _examples(doubling: Doubling) -> Iterator[Expr]:
    angles, places = var("angles", (1, 3, 2)), const([[2, 0]], "int64")
    table = doubling.of(angles, -1)
    yield from (ops.cos(table), table * 0.5, ops.take(table, places, axis=1))
    yield from (ops.expand_dims(table, axis=1), ops.squeeze(table, axis=0))
    stored = const([[1.0, 1.0], [0.5, 0.5], [-2.0, -2.0]])
    yield ops.take(stored, ops.argmax(var("scores", (2, 3)), axis=1), axis=0)


def _outward(doubling: Doubling) -> RuleSet:
    table, is_last = doubling.of(real(a), last), last == a.ndim - 1
    made = partial(rule, examples=partial(_examples, doubling))

    def across(name: str, step: Callable[[Expr], Expr], when: Formula = is_last) -> RuleSet:
        """A step that treats all the elements of the last axis alike."""
        rhs = doubling.of(step(a), -1)
        return RuleSet(made(f"{name}_of_{doubling.name}", step(table), rhs, when=when))

    def stored(name: str, rows: Callable[[Expr], Expr]) -> RuleSet:
        """Rows that are chosen at run time, so that folding does not join the copies again."""
        lhs = rows(real(constant(k)).where(is_replaceable).where(doubling.holds))
        rhs = doubling.of(rows(doubling.half(k, k.shape[-1])), -1)
        return RuleSet(made(f"{name}_of_stored_{doubling.name}", lhs, rhs, when=k.ndim - 1 > axis))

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
        stored("take", lambda t: ops.take(t, chosen, axis=axis)),
    )


TABLES = RuleSet(_outward(IN_HALVES), _outward(IN_PAIRS))

"""Reductions of a single element, and reductions that can be one.

    max(max(%x, axis=[2]), axis=[0])   ==>   max(%x, axis=[0, 2])

A sum of floats starts from 0.0, so even that of one element changes -0.0.
"""

from __future__ import annotations

from termir import RuleSet, ops, rule, tensor, wildcards
from termir.ir import Expr, Op, OpFamily
from termir.rewrite import Pattern

from .guards import integer, number
from .reshapes import Axes, in_turn

x, p, q, rank, keep = wildcards("x p q rank keep")

extremum = OpFamily("f", ops.max, ops.min)
total = OpFamily("f", ops.sum, ops.prod)
reduction = OpFamily("f", ops.sum, ops.prod, ops.mean, ops.max, ops.min)


def once(f: OpFamily, operand: Pattern) -> Pattern:
    return f(operand, axis=p, keepdims=keep)


def twice(f: OpFamily, operand: Pattern) -> Pattern:
    return f(once(f, tensor(operand, ndim=rank)).single_use(), axis=q, keepdims=keep)


def sole_element(x: Expr, p: Axes, keep: bool) -> Expr | None:
    """The reduction of one element is that element."""
    if x.ty.shape is None or any(x.ty.shape[axis] != 1 for axis in p):
        return None
    return x if keep or not p else ops.squeeze(x, axis=p)


def merged(f: Op, x: Expr, p: Axes, q: Axes, rank: int, keep: bool) -> Expr:
    """One reduction over the axes of both."""
    if keep:
        return f(x, axis=[a for a in range(rank) if a in p or a in q], keepdims=True)
    return f(x, axis=in_turn(p, q, rank))


def _reduced(keepdims: bool) -> Pattern:
    return reduction(x, axis=p, keepdims=keepdims)


REDUCTIONS = RuleSet(
    rule("extremum_of_one", once(extremum, number(x)), sole_element),
    rule("total_of_one", once(total, integer(x)), sole_element),
    rule("merge_extrema", twice(extremum, number(x)), merged),
    rule("merge_totals", twice(total, integer(x)), merged),
    rule("squeeze_reduced", ops.squeeze(_reduced(True).single_use(), axis=p), _reduced(False)),
    rule("expand_reduced", ops.expand_dims(_reduced(False).single_use(), axis=p), _reduced(True)),
)

"""What is found out about a function in A-normal form before it is translated.

Activity: which variables depend on what is differentiated. Only those get cotangents.
Checkpoints: which variables the backward half computes again, so that they need not be kept.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from termir import ops
from termir.ir import (
    Apply,
    Binding,
    Call,
    Expr,
    If,
    Match,
    Tuple,
    TupleGetItem,
    Type,
    Var,
    VarBinding,
)
from termir.passes import operands
from termir.term import Term, binders, free_vars, postorder, reach

from ..functional.common import arms, bindings_and_result

_BRANCHES = (If, Match)
_REPEATABLE = (Call, Apply, Tuple, TupleGetItem, Var)


def inputs(value: Expr) -> list[Var]:
    """The variables that a flat value is computed from."""
    parts: Sequence[Term] = operands(value) or (value,)
    if type(value) in _BRANCHES:
        parts = free_vars(value)
    elif Tuple in map(type, parts):
        parts = postorder(*parts, enter=lambda part: isinstance(part, Tuple))
    return [part for part in parts if isinstance(part, Var)]


def _branches(block: Expr) -> list[Expr]:
    """The blocks directly inside a block."""
    return [arm for binding in bindings_and_result(block)[0] for arm in arms(binding.value)]


def active_variables(
    body: Expr, sources: Iterable[Var], holds_floats: Callable[[Type], bool]
) -> set[Var]:
    """The sources, and what is computed from them by way of values that hold floats."""
    users: defaultdict[Var, list[Var]] = defaultdict(list)
    for block in reach([body], _branches):
        for binding in bindings_and_result(block)[0]:
            for var in inputs(value := binding.value):
                users[var].append(binding.var)
            if isinstance(value, Match):
                bound = [var for c in value.clauses for var in binders(c) if isinstance(var, Var)]
                for var in inputs(value.value):
                    users[var] += bound
    return set(reach(sources, lambda var: [u for u in users[var] if holds_floats(u.ty)]))


class Checkpoints(NamedTuple):
    repeatable: dict[Var, Expr]
    """The pure values that follow from a `start_checkpoint`, by their variables."""
    kept: set[Expr]
    """The operands of `end_checkpoint`s, whose values the forward half keeps after all."""


def checkpoints(bindings: Iterable[Binding]) -> Checkpoints:
    found = Checkpoints({}, set())
    inside: set[Expr] = set()
    for binding in bindings:
        value = binding.value
        op = value.op if isinstance(value, Call) else None
        if op is ops.grad.end_checkpoint:
            found.kept.update(operands(value))
            inside.difference_update(operands(value))
        elif op is ops.grad.start_checkpoint or (inside and not inside.isdisjoint(inputs(value))):
            inside.add(binding.var)
            is_pure_let = isinstance(binding, VarBinding) and not value.effect
            if is_pure_let and isinstance(value, _REPEATABLE):
                found.repeatable[binding.var] = value
    return found

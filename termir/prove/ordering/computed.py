"""The skeletons that a right side in Python may build.

It is run on stand-ins that know nothing but which part of the left side they are. All that it asks
of types and attributes may have any answer, so each of its branches is taken.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from termir.ir import Constant, Expr, Op, ShapeExpr, const
from termir.rewrite import parameters_of

from ..errors import Unmodelled
from ..symbolic.paths import Path, path
from ..symbolic.solver import Solver
from ..tensor.calls import INFIX
from ..tracing.standins import Raised, StandIn, Unknown
from ..tracing.tracer import model, outcome
from .skeletons import Binding, Node, Skeleton, of_value


class _Search(Path):
    """A path on which terms are skeletons."""


class _Part(StandIn):
    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton_ = skeleton

    def __getattr__(self, name: str) -> object:
        return Unknown()


def results(function: Callable[..., object], bound: Mapping[str, Binding]) -> list[Skeleton]:
    """What the function may answer, other than None."""
    given = {name: _stand_in(bound.get(name)) for name in parameters_of(function)}

    def run() -> object:
        with suppress(Raised):
            return outcome(function, **given)
        return None

    search = _Search(Solver())
    with search.active():
        answers = [answer for answer, _ in search.explore(run) if answer is not None]
    if search.limits:
        raise Unmodelled("its right side has too many cases")
    return [_skeleton(answer, "TensorType") for answer in answers]


def _stand_in(binding: Binding | None) -> object:
    if binding is not None and binding.is_term:
        return _Part(binding.value)
    head = binding.value.head if binding and isinstance(binding.value, Node) else None
    return head if isinstance(head, Op) else Unknown()


def _skeleton(value: object, sort: str) -> Skeleton:
    if isinstance(value, _Part):
        return value.skeleton_
    if isinstance(value, Expr):
        return of_value(value)
    if isinstance(value, (int, float)) and sort == "TensorType":
        return Node(Constant)
    if isinstance(value, (tuple, list)) and sort == "ShapeType":
        return Node(ShapeExpr)
    raise Unmodelled("its right side builds a term that is not followed")


@model(Op)
def _call(op: Op, *args: object, **named: object) -> object:
    if not any(isinstance(arg, _Part) for arg in args):
        return NotImplemented
    operands, _ = op.arrange(args, named)
    sorts = [op.operand(position).sort for position in range(len(operands))]
    return _Part(Node(op, tuple(map(_skeleton, operands, sorts))))


def _leaf(kind: type, *args: object, **named: object) -> object:
    return _Part(Node(kind)) if isinstance(path(), _Search) else NotImplemented


for _function, _op in INFIX.items():
    model(_function)(partial(_call, _op))
model(const)(partial(_leaf, Constant))
model(ShapeExpr)(partial(_leaf, ShapeExpr))
model(type, isinstance)(lambda value, *_: Unknown() if isinstance(value, _Part) else NotImplemented)
model(operator.eq, operator.ne)(
    lambda *pair: Unknown() if _Part in map(type, pair) else NotImplemented
)

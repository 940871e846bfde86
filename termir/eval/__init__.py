"""The NumPy evaluator, which is the reference for what every program means."""

from .machine import implement
from .precomputed import precomputed
from .run import compute, evaluate, run
from .values import ArgumentError, BudgetError, Closure, Data, EvalError, Event, Ref, Value

__all__ = [
    "ArgumentError",
    "BudgetError",
    "Closure",
    "Data",
    "EvalError",
    "Event",
    "Ref",
    "Value",
    "compute",
    "evaluate",
    "implement",
    "precomputed",
    "run",
]

"""The NumPy evaluator, which is the reference for what every program means."""

from .machine import Machine, implement
from .run import compute, evaluate, run
from .values import (
    ArgumentError,
    BudgetError,
    Closure,
    Data,
    EvalError,
    Event,
    Ref,
    Value,
    show_value,
)

__all__ = [
    "ArgumentError",
    "BudgetError",
    "Closure",
    "Data",
    "EvalError",
    "Event",
    "Machine",
    "Ref",
    "Value",
    "compute",
    "evaluate",
    "implement",
    "run",
    "show_value",
]

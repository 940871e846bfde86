"""The NumPy evaluator, which is the reference for what every program means."""

from .machine import Machine, implement, register_compiler
from .precomputed import precomputed
from .run import arguments_for, compute, entry_function, evaluate, run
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
    "arguments_for",
    "compute",
    "entry_function",
    "evaluate",
    "implement",
    "precomputed",
    "register_compiler",
    "run",
    "show_value",
]

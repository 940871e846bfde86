"""The ways to start the evaluator. Which kind of `Value` each gives, only the program tells."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from termir.ir import Call, Expr, Function, Module, let
from termir.term import TermirError, brief, trampoline

from .conform import argument
from .kernels import check_kernel, operator_kernel, runtime_vars
from .machine import STEPS, Machine
from .values import ArgumentError, Closure, EvalError, Event, Value


def run(
    module: Module | Function,
    *args: object,
    entry: str = "main",
    steps: int = STEPS,
    externs: Mapping[str, Callable[..., object]] | None = None,
    trace: list[Event] | None = None,
) -> Any:
    """Call a function of a module. Its effects are appended to `trace`, in order."""
    if type(module) is Function:
        module = Module({entry: module})
    if not isinstance(module, Module):
        raise TermirError(f"expected a module or a function to run, found {brief(module)}")
    values = arguments_for(module, entry, args)
    with np.errstate(all="ignore"):
        function = Closure(entry_function(module, entry))
        return Machine(module, steps, externs, trace).call(function, *values)


def entry_function(module: Module, entry: str) -> Function:
    """The function of this name, if a run can start from it."""
    function = module[entry]
    if type(function) is not Function:
        raise EvalError(f"@{entry} is extern or low-level, so it has no body to run")
    return function


@np.errstate(all="ignore")
def arguments_for(module: Module, entry: str, args: Sequence[object]) -> list[Value]:
    """A caller's values as the arguments of a function. Raises `ArgumentError` unless they fit."""
    function = entry_function(module, entry)
    if len(args) != len(function.params):
        wanted = ", ".join(f"{param.name}: {brief(param.ty, 60)}" for param in function.params[:8])
        raise ArgumentError(
            f"@{entry} takes {len(function.params)} arguments ({wanted}), found {len(args)}"
        )
    values = []
    for arg, param in zip(args, function.params):
        try:
            values.append(trampoline(argument(arg, param.ty, module)))
        except EvalError as error:
            raise ArgumentError(f"the parameter {param.name}: {error.message}") from None
    try:
        check_kernel(function.params, "the parameter", function.sizes)[0](*values)
    except EvalError as error:
        raise ArgumentError(error.message) from None
    return values


def evaluate(expr: Expr, module: Module | None = None, steps: int = STEPS) -> Any:
    """The value of a closed expression."""
    function = Function((), let((), expr), pure=False)
    if free := [var.name for var in runtime_vars(function)]:
        raise EvalError(f"the expression is not closed: it uses {', '.join(free)}")
    with np.errstate(all="ignore"):
        return Machine(Module() if module is None else module, steps).call(Closure(function))


def compute(call: Call, operands: Sequence[object], module: Module | None = None) -> Any:
    """The value of one call on the values of its operands, by the kernel that a run would use.

    It can call a global function only if it is given the `module`.
    """
    kernel, sizes = operator_kernel(call)
    if sizes:
        raise EvalError(f"{call.op.name} needs the size {sizes[0].name}")
    with np.errstate(all="ignore"):
        return (
            kernel(*operands) if sizes is None else kernel(Machine(module or Module()), *operands)
        )

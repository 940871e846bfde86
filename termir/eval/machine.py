"""Runs compiled functions on a call stack of its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from termir.ir import Constructor, ExternFunc, Function, GlobalVar, Module
from termir.term import TermirError, brief

from .compiler import Action, Code, compile_function
from .values import BudgetError, Closure, Data, EvalError, Event, Partial, Ref

F = TypeVar("F", bound=Callable[..., Any])

STEPS = 100_000_000
MAX_DEPTH = 5_000_000

_IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {
    "vm.builtin.tensor_to_shape": lambda x: tuple(x.tolist())
}
_COMPILED: WeakKeyDictionary[Function, Code] = WeakKeyDictionary()


def implement(name: str) -> Callable[[F], F]:
    """Decorate the Python function to run for an extern symbol or a low-level function."""

    def register(function: F) -> F:
        _IMPLEMENTATIONS[name] = function
        return function

    return register


class Machine:
    """One run. An operator's meaning gets it by naming a parameter `machine`."""

    def __init__(
        self,
        module: Module,
        steps: int = STEPS,
        externs: Mapping[str, Callable[..., Any]] | None = None,
        trace: list[Event] | None = None,
    ) -> None:
        self.module = module
        self.budget = self.steps_left = steps
        self.externs = {**_IMPLEMENTATIONS, **(externs or {})}
        self.trace = trace
        self._cells: dict[Ref, int] = {}
        self._globals: dict[Any, Any] = {}

    @cached_property
    def rng(self) -> np.random.Generator:
        """The same on every run."""
        return np.random.default_rng(0)

    def record(self, kind: str, *values: Any) -> None:
        """Add an effect to the trace."""
        if self.trace is not None:
            self.trace.append(Event(kind, values))

    def new_ref(self, value: Any) -> Ref:
        return Ref(value)

    def write(self, cell: Ref, value: Any) -> None:
        cell.value = value
        if self.trace is not None:
            self.record("write", self._cells.setdefault(cell, len(self._cells)), value)

    def partial(self, function: Any, last: tuple[Any, ...]) -> Partial:
        return Partial(self.call, function, last)

    def call(self, function: Any, *args: Any) -> Any:
        """Call a function value, or the extern function with this symbol."""
        function = self._resolve(function)
        if type(function) is Closure:
            return self._run(function, args)
        return self._foreign(function, args)

    def _resolve(self, function: Any) -> Any:
        """A global as a closure, or else as whatever names its implementation."""
        if type(function) is not GlobalVar:
            return function
        if function not in self._globals:
            found = self.module[function.name]
            other = found if type(found) is ExternFunc else function.name
            self._globals[function] = Closure(found) if type(found) is Function else other
        return self._globals[function]

    def _foreign(self, function: Any, args: Sequence[Any]) -> Any:
        if type(function) is Constructor:
            return Data(function.name, args)
        name = function.symbol if type(function) is ExternFunc else function
        if isinstance(name, str) and name not in self.externs:
            raise EvalError(f"{name} has no implementation: give one with `implement` or `externs`")
        try:
            result = (self.externs[name] if isinstance(name, str) else name)(*args)
        except TermirError:
            raise
        except Exception as error:
            raise EvalError(f"{brief(name)} raised {type(error).__name__}: {error}") from error
        if isinstance(result, np.generic):
            return np.asarray(result)
        return () if result is None else result

    def _enter(self, closure: Closure, args: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        code = _COMPILED.get(closure.function)
        if code is None:
            code = _COMPILED[closure.function] = compile_function(closure.function)
        if len(args) != code.arity:
            raise EvalError(f"the function takes {code.arity} arguments, found {len(args)}")
        return code.instructions, [*args, *closure.captures, *code.spare]

    def _run(self, closure: Closure, args: Sequence[Any]) -> Any:
        compute, unless, call, leave = Action.COMPUTE, Action.UNLESS, Action.CALL, Action.RETURN
        instructions, registers = self._enter(closure, args)
        stack: list[tuple[list[Any], list[Any], int, int]] = []
        position, span = 0, None
        try:
            while True:
                action, target, kernel, sources, last_uses, span = instructions[position]
                position += 1
                self.steps_left -= 1
                if self.steps_left < 0:
                    raise BudgetError(f"the program did not end within {self.budget:,} steps")
                values = [registers[source] for source in sources]
                for source in last_uses:
                    registers[source] = None
                if action is compute:
                    registers[target] = kernel(self, *values)
                    continue
                if action is unless:
                    position = position if kernel(self, *values) else target
                    continue
                result = values[0]
                if action is Action.SWITCH:
                    position = kernel.get(result.constructor, position)
                    continue
                if action is not leave:
                    if action is call:
                        stack.append((instructions, registers, position, target))
                        if len(stack) > MAX_DEPTH:
                            raise BudgetError(f"the program recursed over {MAX_DEPTH:,} calls deep")
                    if type(result) is Partial:
                        values += result.last
                        result = result.function
                    callee = self._resolve(result)
                    if type(callee) is Closure:
                        (instructions, registers), position = self._enter(callee, values[1:]), 0
                        continue
                    if type(callee) is ExternFunc and not getattr(result.ty, "pure", False):
                        self.record("call", callee.symbol, *values[1:])
                    result = self._foreign(callee, values[1:])
                if not stack:
                    return result
                instructions, registers, position, target = stack.pop()
                registers[target] = result
        except EvalError as error:
            raise error.at(span) from error.__cause__
        except (TermirError, TypeError, ValueError, LookupError, AttributeError) as error:
            # A value whose static type said too little was not what its use needs.
            raise EvalError(getattr(error, "message", str(error)), span) from error

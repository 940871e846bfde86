"""Runs compiled functions on a call stack of its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from termir.ir import Constructor, Expr, ExternFunc, Function, FuncType, GlobalVar, Module, PrimFunc
from termir.term import TermirError, brief

from .code import BasicBlock, Branch, Code, Invoke, Register, Return
from .compiler import compile_function
from .runtime import RUNTIME
from .values import BudgetError, Callee, Closure, Data, EvalError, Event, Partial, Ref, Value

F = TypeVar("F", bound=Callable[..., object])
Frame: TypeAlias = tuple[list[Value], Register, BasicBlock]
"""A caller's registers, the one that gets the result, and where the caller goes on."""

Compiler: TypeAlias = Callable[[Module, str], Callable[..., object]]

STEPS = 100_000_000
MAX_DEPTH = 5_000_000

_IMPLEMENTATIONS: dict[str, Callable[..., object]] = {}
_COMPILED: WeakKeyDictionary[Function, Code] = WeakKeyDictionary()
_compile: Compiler | None = None


def implement(name: str) -> Callable[[F], F]:
    """Decorate the Python function to run for an extern symbol or a low-level function."""

    def register(function: F) -> F:
        _IMPLEMENTATIONS[name] = function
        return function

    return register


def register_compiler(compile: Compiler) -> None:
    """Say how to get a Python function for a module's low-level function of some name."""
    global _compile
    _compile = compile


class _Globals(dict[GlobalVar, Closure | ExternFunc | str]):
    """Each global as a closure, or else as whatever names its implementation."""

    def __init__(self, module: Module) -> None:
        self.module = module

    def __missing__(self, function: GlobalVar) -> Closure | ExternFunc | str:
        found = self.module[function.name]
        other = found if isinstance(found, ExternFunc) else function.name
        return self.setdefault(function, Closure(found) if isinstance(found, Function) else other)


class Machine:
    """One run. An operator's meaning gets it by naming a parameter `machine`."""

    def __init__(
        self,
        module: Module,
        steps: int = STEPS,
        externs: Mapping[str, Callable[..., object]] | None = None,
        trace: list[Event] | None = None,
    ) -> None:
        self.module = module
        self.budget = self.steps_left = steps
        self.externs = {**_IMPLEMENTATIONS, **(externs or {})}
        self.trace = trace
        self._cells: dict[Ref, int] = {}
        self._globals = _Globals(module)
        self._code: dict[Function, Code] = {}

    @cached_property
    def rng(self) -> np.random.Generator:
        """The same on every run."""
        return np.random.default_rng(0)

    def record(self, kind: str, *values: Value) -> None:
        """Add an effect to the trace. A call of the runtime has only its operator's effects."""
        if self.trace is not None and not (kind == "call" and str(values[0]) in RUNTIME):
            self.trace.append(Event(kind, values))

    def new_ref(self, value: Value) -> Ref:
        return Ref(value)

    def write(self, cell: Ref, value: Value) -> None:
        cell.value = value
        if self.trace is not None:
            self.record("write", self._cells.setdefault(cell, len(self._cells)), value)

    def partial(self, function: Callee, last: tuple[Value, ...]) -> Partial:
        return Partial(self.call, function, last)

    def call(self, function: Value, *args: Value) -> Value:
        """Call a function value, or the extern function with this symbol."""
        callee = self._globals[function] if type(function) is GlobalVar else function
        return self._run(callee, args) if type(callee) is Closure else self._foreign(callee, args)

    def _implementation(self, name: str) -> Callable[..., object] | None:
        """The one that was given. Failing that, the runtime's, or a low-level function compiled."""
        if name in self.externs:
            return self.externs[name]
        if name in RUNTIME:
            return partial(RUNTIME[name], self)
        if _compile and isinstance(self.module.get(name), PrimFunc):
            try:
                self.externs[name] = _compile(self.module, name)
            except TermirError as error:
                raise EvalError(f"cannot run the low-level function @{name}: {error}") from error
        return self.externs.get(name)

    def _foreign(self, function: Value, args: Sequence[Value]) -> Value:
        if isinstance(function, Constructor):
            return Data(function.name, args)
        name = function.symbol if isinstance(function, ExternFunc) else function
        implementation = self._implementation(name) if isinstance(name, str) else name
        if isinstance(implementation, Expr) or not callable(implementation):
            raise EvalError(f"{name} has no implementation: give one with `implement` or `externs`")
        try:
            result = implementation(*args)
        except TermirError:
            raise
        except Exception as error:
            raise EvalError(f"{brief(name)} raised {type(error).__name__}: {error}") from error
        if isinstance(result, np.generic):
            return np.asarray(result)
        return () if result is None else cast(Value, result)  # a use checks what it needs

    def _enter(self, closure: Closure, args: Sequence[Value]) -> tuple[BasicBlock, list[Any]]:
        """The first block of a call, and its registers. Only the code knows what each holds."""
        try:
            code = self._code[closure.function]
        except KeyError:
            code = self._code[closure.function] = _compiled(closure.function)
        if len(args) != code.arity:
            raise EvalError(f"the function takes {code.arity} arguments, found {len(args)}")
        return code.entry, [self, *args, *closure.captures, *code.literals]

    def _run(self, closure: Closure, args: Sequence[Value]) -> Value:
        block, registers = self._enter(closure, args)
        stack: list[Frame] = []
        span = None
        try:
            while True:
                self.steps_left -= len(block.instructions) + 1
                if self.steps_left < 0:
                    raise BudgetError(f"the program did not end within {self.budget:,} steps")
                for target, kernel, fetch, dead, span in block.instructions:  # noqa: B007
                    registers[target] = kernel(*fetch(registers))
                    for register in dead:
                        registers[register] = None
                end = block.terminator
                if type(end) is Branch:
                    span = end.span
                    block = end.successor(registers[end.subject])
                    continue
                if type(end) is Invoke:
                    span, function = end.span, registers[end.function]
                    operands = end.fetch(registers)
                    for register in end.dead:
                        registers[register] = None
                    if end.resume is not None:
                        stack.append((registers, end.target, end.resume))
                        if len(stack) > MAX_DEPTH:
                            raise BudgetError(f"the program recursed over {MAX_DEPTH:,} calls deep")
                    if type(function) is Partial:
                        operands, function = (*operands, *function.last), function.function
                    callee = self._globals[function] if type(function) is GlobalVar else function
                    if type(callee) is Closure:
                        block, registers = self._enter(callee, operands)
                        continue
                    if type(callee) is ExternFunc and not _is_pure(function):
                        self.record("call", callee.symbol, *operands)
                    result = self._foreign(callee, operands)
                elif type(end) is Return:
                    result = registers[end.source]
                if not stack:
                    return result
                registers, target, block = stack.pop()
                registers[target] = result
        except EvalError as error:
            raise error.at(span) from error.__cause__
        except (TermirError, TypeError, ValueError, LookupError, AttributeError) as error:
            # A value whose static type said too little was not what its use needs.
            raise EvalError(getattr(error, "message", str(error)), span) from error


def _compiled(function: Function) -> Code:
    if function not in _COMPILED:
        _COMPILED[function] = compile_function(function)
    return _COMPILED[function]


def _is_pure(function: Value) -> bool:
    return isinstance(function, Expr) and isinstance(function.ty, FuncType) and function.ty.pure

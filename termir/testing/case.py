"""A program with its inputs, and what comes of running it."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from copy import deepcopy
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from termir.eval import Data, EvalError, Event, Ref, run
from termir.eval.values import show_value
from termir.formats import dumps
from termir.ir import Call, Function, Module, UnsupportedError, Var
from termir.term import Task, find_all, trampoline

LOG = "log"
"""The extern function that generated programs call for its effect alone."""

STEPS = 200_000


@contextmanager
def many_runs() -> Iterator[None]:
    """For work that runs many programs on awkward values, of which NumPy would warn.

    On a busy machine BLAS's threads spin for each other, and take twenty times as long as one.
    """
    with _thread_pools().limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        yield


_thread_pools = cache(ThreadpoolController)


class Outcome(NamedTuple):
    """The result of a run, and its effects in order."""

    value: object
    effects: tuple[Event, ...] = ()

    def __str__(self) -> str:
        effects = [f"\n  after {e.kind}{show_value(e.values)}" for e in self.effects[:10]]
        return show_value(self.value) + "".join(effects)


class Case(NamedTuple):
    """A program with inputs for one of its functions."""

    module: Module
    inputs: tuple[object, ...]
    entry: str = "main"

    def run(
        self, module: Module | None = None, steps: int = STEPS, **externs: Callable[..., object]
    ) -> Outcome:
        """Run the program, or another on the same inputs. What it prints is only recorded."""
        trace: list[Event] = []
        inputs = [deepcopy(value) if type(value) is Ref else value for value in self.inputs]
        with redirect_stdout(io.StringIO()):
            value = run(
                self.module if module is None else module,
                *inputs,
                entry=self.entry,
                steps=steps,
                externs={LOG: lambda *_: None, **externs},
                trace=trace,
            )
        return Outcome(value, tuple(trace))

    def attempt(self, steps: int = STEPS, **externs: Callable[..., object]) -> Outcome | EvalError:
        """As `run`, but a failure is returned."""
        try:
            return self.run(None, steps, **externs)
        except EvalError as error:
            return error

    def operators(self) -> list[Call]:
        """The program's distinct operator calls."""
        return [call for _, f in self.module.functions() for call in find_all(f, Call)]

    def shown_inputs(self) -> list[str]:
        """Each under the name that the program's text gives its parameter."""
        names: dict[str, object] = {}
        for param, value in zip(parameters(self.module, self.entry), self.inputs):
            spellings = (f"{param.name}_{n}" if n else param.name for n in count())
            names[next(name for name in spellings if name not in names)] = value
        return [f"{name} = {show_value(value)}" for name, value in names.items()]

    def __repr__(self) -> str:
        return "\n".join([shown(self.module), *self.shown_inputs()])


def shown(module: Module) -> str:
    """Its text, without the header."""
    return dumps(module).split("\n", 2)[2].strip()


def parameters(module: Module, name: str) -> tuple[Var, ...]:
    function = module[name]
    return function.params if isinstance(function, Function) else ()


def outcome_of(case: Case) -> Outcome | None:
    """None if the program fails or runs too long."""
    outcome = case.attempt()
    return outcome if isinstance(outcome, Outcome) else None


def map_tensors(
    values: Sequence[object], change: Callable[[np.ndarray], np.ndarray]
) -> tuple[object, ...]:
    """The values with every tensor in them changed."""

    def mapped(parts: Sequence[object]) -> Task[tuple[object, ...]]:
        results = list(parts)
        for index, part in enumerate(parts):
            match part:
                case np.ndarray():
                    results[index] = change(part)
                case tuple():
                    results[index] = yield mapped(part)
                case Data(constructor, fields):
                    results[index] = Data(constructor, (yield mapped(fields)))
                case Ref():
                    results[index] = Ref(*(yield mapped([part.value])))
        return tuple(results)

    return trampoline(mapped(values))


def tensors_in(values: Sequence[object]) -> list[np.ndarray]:
    found: list[np.ndarray] = []

    def note(array: np.ndarray) -> np.ndarray:
        found.append(array)
        return array

    map_tensors(values, note)
    return found


def cannot_evaluate(error: EvalError) -> bool:
    """Whether a run failed for want of an implementation, and so says nothing of the program."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, UnsupportedError):
        cause = cause.__cause__
    return cause is not None

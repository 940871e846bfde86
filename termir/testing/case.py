"""A program with its inputs, and what comes of running it."""

from __future__ import annotations

import io
from contextlib import redirect_stdout
from copy import deepcopy
from typing import Any, NamedTuple

from termir.eval import Event, Ref, run, show_value
from termir.formats import dumps
from termir.ir import Call, Module
from termir.term import find_all

LOG = "log"
"""The extern function that generated programs call for its effect alone."""

STEPS = 200_000


class Outcome(NamedTuple):
    value: Any
    effects: tuple[Event, ...] = ()

    def __str__(self) -> str:
        effects = [f"\n  after {e.kind}{show_value(e.values)}" for e in self.effects[:10]]
        return show_value(self.value) + "".join(effects)


class Case(NamedTuple):
    module: Module
    inputs: tuple[Any, ...]
    entry: str = "main"

    def run(self, module: Module | None = None, steps: int = STEPS, **externs: Any) -> Outcome:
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

    def operators(self) -> list[Call]:
        """The program's distinct operator calls."""
        return [call for _, f in self.module.functions() for call in find_all(f, Call)]

    def shown_inputs(self) -> list[str]:
        params = getattr(self.module[self.entry], "params", ())
        return [f"{param.name} = {show_value(value)}" for param, value in zip(params, self.inputs)]

    def __repr__(self) -> str:
        return "\n".join([shown(self.module), *self.shown_inputs()])


def shown(module: Module) -> str:
    """Its text, without the header."""
    return dumps(module).split("\n", 2)[2].strip()

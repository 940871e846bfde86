"""Passes in sequence, timed, and watched or checked after each."""

from __future__ import annotations

import ast
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

from termir.ir import Module, check
from termir.rewrite import Observer, RuleError, Strategy, as_strategy
from termir.term import TermirError

from .registry import get_pass


class Timing(NamedTuple):
    name: str
    seconds: float
    changed: bool


def parse_passes(text: str) -> list[Strategy]:
    """The passes in a text such as `canonicalize, dead_code_elimination(inline_once=True)`."""
    try:
        items: Any = ast.parse(f"[{text}]", mode="eval").body
        calls: list[Any] = [
            (i.func, i.args, i.keywords) if type(i) is ast.Call else (i, [], []) for i in items.elts
        ]
        if any(args for _, args, _ in calls):
            raise ValueError("options go by name")
        named = [(f.id, {k.arg: ast.literal_eval(k.value) for k in given}) for f, _, given in calls]
    except (SyntaxError, ValueError, AttributeError, TypeError, RecursionError):
        raise TermirError(f"expected passes such as a,b(option=1), found {text!r}") from None
    return [get_pass(name, **options) for name, options in named]


class Pipeline(Strategy):
    """Each step is a pass, or names some as `parse_passes` reads them.

    `check` blames the pass that leaves a module ill formed. `after(name, module)` is called after
    each pass, to print it, say. `timings` describes the latest run.
    """

    def __init__(
        self, *steps: Any, check: bool = False, after: Callable[[str, Module], Any] | None = None
    ) -> None:
        self.steps = [
            part
            for step in steps
            for part in (parse_passes(step) if isinstance(step, str) else [as_strategy(step)])
        ]
        super().__init__(self._run, *self.steps)
        self.check = check
        self.after = after
        self.timings: list[Timing] = []

    def _run(self, module: Module, observer: Observer | None) -> Module:
        self.timings = []
        for number, step in enumerate(self.steps, 1):
            name, start = step.name or f"step {number}", perf_counter()
            module, before = step(module, observer), module
            self.timings.append(Timing(name, perf_counter() - start, module is not before))
            if self.after is not None:
                self.after(name, module)
            if self.check and module is not before:
                try:
                    check(module)
                except TermirError as error:
                    raise RuleError(f"{name} left the module ill formed: {error}") from error
        return module

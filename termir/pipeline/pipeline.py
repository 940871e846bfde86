"""Passes in sequence, timed, and watched or checked after each."""

from __future__ import annotations

import ast
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

from termir.ir import Module, check
from termir.rewrite import Observer, RuleError, Step, Strategy, as_strategy
from termir.term import TermirError

from .registry import get_pass


class Timing(NamedTuple):
    """How long one step of a pipeline took, and whether it changed the module."""

    name: str
    seconds: float
    changed: bool


def _name_and_options(item: ast.expr) -> tuple[str, dict[str, object]]:
    match item:
        case ast.Name() | ast.Attribute(ast.Name()):
            return ast.unparse(item), {}
        case ast.Call(ast.Name() | ast.Attribute(ast.Name()) as name, [], keywords):
            return ast.unparse(name), {str(k.arg): ast.literal_eval(k.value) for k in keywords}
    raise ValueError("a pass is a name, and its options go by name")


def parse_passes(text: str) -> list[Strategy]:
    """The passes in a text such as `canonicalize, dead_code_elimination(inline_once=True)`."""
    try:
        match ast.parse(f"[{text}]", mode="eval").body:
            case ast.List(items):
                named = list(map(_name_and_options, items))
            case _:
                raise ValueError("not a list")
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise TermirError(f"expected passes such as a,b(option=1), found {text!r}") from None
    return [get_pass(name, **options) for name, options in named]


class Pipeline(Strategy):
    """Each step is a pass, or names some as `parse_passes` reads them.

    `check` blames the pass that leaves a module ill formed. `after(name, module)` is called after
    each pass, to print it, say. `timings` describes the latest run.
    """

    def __init__(
        self,
        *steps: Step | str,
        check: bool = False,
        after: Callable[[str, Module], object] | None = None,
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

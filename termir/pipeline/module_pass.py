"""Passes that are an analysis and a translation, and not rules."""

from __future__ import annotations

from collections.abc import Callable

from termir.ir import Function, Module
from termir.rewrite import Observer, Strategy
from termir.term import TermirError, brief, collector_paused


def module_pass(translate: Callable[[Module], Module], name: str | None = None) -> Strategy:
    """A function of modules as a pass, which `explain` and `check_pass` report under its name.

    Like a rule set, the pass gives back its very input if it changes nothing.
    """
    step = name or translate.__name__

    def apply(module: Module, observer: Observer | None) -> Module:
        if not isinstance(module, Module):
            raise TermirError(f"{step} takes a Module, found {brief(module)}")
        with collector_paused():
            result = translate(module)
        if result is module or (result == module and list(result) == list(module)):
            return module
        if observer is not None:
            observer.translated(step, module, result)
        return result

    return Strategy(apply).described(step)


def map_functions(
    module: Module, change: Callable[[str, Function], Function], *, relink: bool = True
) -> Module:
    """The module with `change(name, function)` for each ordinary function.

    Callers follow a signature that changes, and an error that has no place gets the function's.
    Where no changed function has a caller, `relink=False` saves looking for one.
    """
    changed = {}
    for name, function in module.functions():
        try:
            result = change(name, function)
        except TermirError as error:
            error.inside(f"@{name}")
            raise
        if result is not function:
            changed[name] = result
    if not changed:
        return module
    return module.relinked(changed) if relink else module.updated(changed)

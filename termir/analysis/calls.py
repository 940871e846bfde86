"""Which functions of a module call which, and what calling them does."""

from __future__ import annotations

from termir.ir import Binding, Expr, Function, FuncType, Module, globals_used
from termir.term import Task, Term, TermirError, trampoline

from .variables import Subject, bindings, roots


def call_graph(module: Module) -> dict[str, tuple[str, ...]]:
    """The functions that each one calls, or mentions as a value, in order of first use."""
    if not isinstance(module, Module):
        raise TermirError(f"expected a module, found a {type(module).__name__}")
    return {name: globals_used(definition) for name, definition in module.definitions}


def entry_points(module: Module, *named: str) -> list[str]:
    """`main`, the public functions and those named. A module with none is a library: all are."""
    entries = [name for name in module if name == "main" or module.is_public(name)]
    return [*named, *entries] or list(module)


def reachable(module: Module, *entries: str) -> list[str]:
    """These functions and all that they may come to call, callees first."""
    return [name for group in call_groups(module, *entries) for name in group]


def call_groups(module: Module, *entries: str) -> list[tuple[str, ...]]:
    """The groups of functions that call each other, callees first, by Tarjan's algorithm.

    With `entries`, only the groups that these reach.
    """
    graph = call_graph(module)
    groups: list[tuple[str, ...]] = []
    path: list[str] = []
    depth: dict[str, int] = {}
    """Where each function is on the path; past its end, once the function has its group."""

    def visit(name: str) -> Task[int]:
        start = highest = depth[name] = len(path)
        if name not in graph:
            module.global_var(name)  # an unknown name is an error
        path.append(name)
        for callee in graph[name]:
            highest = min(highest, depth[callee] if callee in depth else (yield visit(callee)))
        if highest == start:
            groups.append(tuple(path[start:]))
            depth.update(dict.fromkeys(groups[-1], len(graph)))
            del path[start:]
        return highest

    for entry in entries or graph:
        if entry not in depth:
            trampoline(visit(entry))
    return groups


def recursive_groups(module: Module) -> list[tuple[str, ...]]:
    """The groups of functions that may call themselves, directly or through each other."""
    graph = call_graph(module)
    return [group for group in call_groups(module) if len(group) > 1 or group[0] in graph[group[0]]]


def is_pure(subject: Subject) -> bool:
    """Whether evaluating an expression, or calling a function or all of a module's, has no effect.

    A function is judged by its body, whatever it declares, unless it is marked `force_pure`.
    """

    def has_effect(root: Term) -> bool:
        if isinstance(root, Function):
            return bool(root.body.effect) and not root.attrs.get("relax.force_pure")
        if not isinstance(root, Expr):
            return False
        if isinstance(subject, Module):  # an extern or low-level function
            return isinstance(root.ty, FuncType) and not root.ty.pure
        return bool(root.effect)

    return not any(map(has_effect, roots(subject)))


def effects(subject: Subject) -> list[Binding]:
    """The bindings whose value is not pure; `binding.value.effect` says in what way."""
    return [binding for binding in bindings(subject) if binding.value.effect]

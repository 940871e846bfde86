"""The rewrites of each operator's calls, and which of them a function gets."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from termir.ir import Call, Expr, Function, Module, Op
from termir.ops import fused, onnx
from termir.passes import Translation, map_functions
from termir.term import Span

from .building import UnknownTypeError

Rewrite: TypeAlias = Callable[[Call], Expr | None]
"""Gives an equal expression that it does not apply to again, or None if TVM has the call right."""

_REWRITES: dict[Op, list[tuple[Rewrite, bool]]] = {}


class ScriptSpan(Span):
    """The place of a parameter in TVMScript. It tells that the function was written for TVM."""

    __slots__ = ()


def is_from_script(function: Function) -> bool:
    return any(isinstance(param.span, ScriptSpan) for param in function.params)


def as_foreign(module: Module) -> Module:
    """The module with no function marked as written for TVM, so that each gets every rewrite."""

    def unmarked(name: str, function: Function) -> Function:
        marked = [p for p in function.params if isinstance(p.span, ScriptSpan)]
        return Translation({p: p.replace(span=p.span and Span(*p.span)) for p in marked})(function)

    return map_functions(module, unmarked)


def rewrite(*operators: Op, foreign_only: bool = False) -> Callable[[Rewrite], Rewrite]:
    """Register a rewrite.

    One that is `foreign_only` spares a function that was written for TVM: its author keeps run-time
    values within what TVM defines, and has a backend for the operators in it.
    """

    def register(function: Rewrite) -> Rewrite:
        for op in operators:
            _REWRITES.setdefault(op, []).append((function, foreign_only))
        return function

    return register


def legalized(call: Call, from_script: bool) -> Expr:
    """What to write for the call. Calls nested in the result are yet to be legalized."""
    rewrites, home = _REWRITES.get(call.op, ()), call.op.infer.__module__
    is_foreign = home.startswith((fused.__name__, onnx.__name__)) or not home.startswith("termir.")
    if call.op.expansion is not None and is_foreign:
        rewrites = [(call.op.expand, False)]  # TVM knows neither these nor a user's
    for function, foreign_only in rewrites:
        try:
            new = None if foreign_only and from_script else function(call)
        except UnknownTypeError:
            continue
        if new is not None and new is not call:
            return legalized(new, from_script) if type(new) is Call else new
    return call

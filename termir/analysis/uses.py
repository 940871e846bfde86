"""The def-use graph of a run of bindings."""

from __future__ import annotations

from collections.abc import Iterable

from termir.ir import (
    Binding,
    Constant,
    DataflowVar,
    Expr,
    ExternFunc,
    GlobalVar,
    Module,
    ShapeExpr,
    Var,
)
from termir.term import Term, TermirError, Variable, free_vars

_LITERALS = frozenset({Constant, ExternFunc, GlobalVar, ShapeExpr})
"""Atoms that mention no variable unless their types do."""


def variables_used(binding: Binding) -> tuple[Variable, ...]:
    """The variables and sizes that a binding needs, in order of first use: its `free_vars`."""
    value = binding.value
    if value.is_scope or binding.var.ty.is_open:
        return free_vars(binding)
    # Most bindings are one step on atoms of static shape, and need no walk.
    used: dict[Variable, None] = {}
    for part in value.children() if value.interned else (value,):
        if (type(part) is DataflowVar or type(part) is Var) and not part.ty.is_open:
            used[part] = None
        elif type(part) not in _LITERALS or not isinstance(part, Expr) or part.ty.is_open:
            return free_vars(binding)
    return tuple(used)


class DefUse:
    """Which of some consecutive bindings needs which. A node is a binding's position among them.

    A binding uses all that is free in it: in its type, its branches and its functions too.
    """

    def __init__(self, bindings: Iterable[Binding]) -> None:
        if isinstance(bindings, (Term, Module)):
            found = type(bindings).__name__
            raise TermirError(f"expected bindings, as `analysis.bindings` gives, found a {found}")
        self.bindings = tuple(bindings)
        self.uses = [variables_used(binding) for binding in self.bindings]
        """For each node, the variables and sizes that it uses, those from outside included."""
        self.definitions: dict[Variable, int] = {}
        """The node that binds each variable or size."""
        self.needs: list[list[int]] = []
        """For each node, the nodes that it uses, in order of first use."""
        self.users: list[list[int]] = [[] for _ in self.bindings]
        """For each node, the nodes that use it, in program order."""
        definitions = self.definitions
        for node, binding in enumerate(self.bindings):
            needs = {definitions[var]: None for var in self.uses[node] if var in definitions}
            self.needs.append(list(needs))
            for need in needs:
                self.users[need].append(node)
            definitions[binding.var] = node
            for size in binding.sizes:
                definitions[size] = node

"""Gives intermediate values names in the open block, as A-normal form wants."""

from __future__ import annotations

from collections.abc import Iterator

from termir.ir import DataflowBlock, Expr, Function, If, Match, Tuple, Var, is_subtype
from termir.ir.builder import new_binding
from termir.rewrite.journal import Journal

from .environment import Environment
from .forms import is_atom, operands, with_operands


class Naming:
    """Without `everything`, function literals and what a rule has inlined stay where they are."""

    def __init__(self, env: Environment, journal: Journal) -> None:
        self._env = env
        self._journal = journal
        self.made: set[Var] = set()
        """The variables that the sweep or its rules introduced."""
        self.inlined: set[Expr] = set()
        """What a rule put in place of a variable, and so does not want named."""

    def atom(self, value: Expr, name: str = "lv", everything: bool = True) -> Expr:
        """An atom for a pure value. Each step of it that has no name yet gets one."""
        return self._atoms((value,), name, everything)[0]

    def flat(self, value: Expr, everything: bool = True) -> Expr:
        """The value with atoms for its operands."""
        return with_operands(value, self._atoms(operands(value), "lv", everything))

    def variable(self, value: Expr, name: str = "lv") -> Var:
        """A new variable of the kind that the open block prefers, for a value about to be bound."""
        var = self._env.frame.new_variable(name, value.ty)
        self.made.add(var)
        return var

    def bind(self, value: Expr, name: str, stands_for: Expr) -> Var:
        """Bind a value to a new variable, which takes over the uses of `stands_for`."""
        var = self.variable(value, name)
        self._journal.moved(stands_for, var)
        self._env.emit(new_binding(var, value))
        return var

    def _atoms(self, roots: tuple[Expr, ...], name: str, everything: bool) -> tuple[Expr, ...]:
        """An atom for each root, operands first. `name` is for the roots' own variables."""
        atoms: dict[Expr, Expr] = {}
        above: list[tuple[Expr, Iterator[Expr]]] = []
        remaining = iter(roots)
        while True:
            for value in remaining:
                if value not in atoms:
                    ready = self._ready(value, everything) if value.interned else value
                    if ready is None:
                        above.append((value, remaining))
                        remaining = iter(operands(value))
                        break
                    atoms[value] = ready
            else:
                if not above:
                    return tuple([atoms[root] for root in roots])
                value, remaining = above.pop()
                flat = with_operands(value, tuple([atoms[part] for part in operands(value)]))
                atoms[value] = self._named(value, flat, "lv" if above else name)

    def _ready(self, value: Expr, everything: bool) -> Expr | None:
        """What can stand for the value with no new binding."""
        if type(value) is Tuple:
            return value if not everything and value in self.inlined else None
        stays = not everything and (type(value) is Function or value in self.inlined)
        return value if stays or is_atom(value) else self._holder(value)

    def _named(self, value: Expr, flat: Expr, name: str) -> Expr:
        """The atom for a value, given its form with atoms for operands."""
        kind = type(value)
        if kind is Tuple or (kind in (If, Match) and self._env.frame.kind is DataflowBlock):
            return flat
        var = self._holder(flat)
        if var is None:
            var = self.bind(flat, name, stands_for=value)
            self._env.available.setdefault(value, var)
        return var

    def _holder(self, value: Expr) -> Var | None:
        """A variable that holds the value, and is not declared to say less than its type."""
        var = self._env.available.get(value)
        return var if var is not None and is_subtype(var.ty, value.ty) else None

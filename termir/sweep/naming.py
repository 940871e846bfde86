"""Gives intermediate values names in the open block, as A-normal form wants."""

from __future__ import annotations

from termir.ir import DataflowBlock, Expr, Function, If, Match, Tuple, Var, VarBinding, is_subtype
from termir.rewrite.journal import Journal
from termir.term import Task, trampoline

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
        return trampoline(self._atom(value, name, {}, everything))

    def flat(self, value: Expr, everything: bool = True) -> Expr:
        """The value with atoms for its operands."""
        return trampoline(self._flat(value, {}, everything))

    def variable(self, value: Expr, name: str = "lv") -> Var:
        """A new variable of the kind that the open block prefers, for a value about to be bound."""
        var = self._env.frame.allows[0](name, value.ty)
        self.made.add(var)
        return var

    def bind(self, value: Expr, name: str, stands_for: Expr) -> Var:
        """Bind a value to a new variable, which takes over the uses of `stands_for`."""
        var = self.variable(value, name)
        self._journal.moved(stands_for, var)
        self._env.emit(VarBinding(var, value))
        return var

    def _flat(self, value: Expr, done: dict[Expr, Expr], everything: bool) -> Task[Expr]:
        atoms = []
        for part in operands(value):
            atoms.append(
                (yield self._atom(part, "lv", done, everything)) if part.interned else part
            )
        return with_operands(value, tuple(atoms))

    def _atom(self, value: Expr, name: str, done: dict[Expr, Expr], everything: bool) -> Task[Expr]:
        kind = type(value)
        if value in done or (kind is not Tuple and is_atom(value)):
            return done.get(value, value)
        if not everything and (kind is Function or value in self.inlined):
            return value
        if kind is not Tuple and (holder := self._holder(value)) is not None:
            return holder
        flat: Expr = yield self._flat(value, done, everything)
        if kind is Tuple or (kind in (If, Match) and self._env.frame.kind is DataflowBlock):
            done[value] = flat
        elif (holder := self._holder(flat)) is not None:
            done[value] = holder
        else:
            done[value] = var = self.bind(flat, name, stands_for=value)
            self._env.available.setdefault(value, var)
        return done[value]

    def _holder(self, value: Expr) -> Var | None:
        """A variable that holds the value, and is not declared to say less than its type."""
        var = self._env.available.get(value)
        return var if var is not None and is_subtype(var.ty, value.ty) else None

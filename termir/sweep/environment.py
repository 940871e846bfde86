"""What a forward sweep knows at the point that it has reached, and the blocks that it is building.

Invariants, which hold whenever a rule is tried:

1. Every term in these tables is an *output* term: its variables are bound in the output. The one
   exception is the keys of `results`, which are input terms.
2. `definitions`, `available` and `results` speak only of variables that are in scope. They only
   grow within a scope, so leaving one truncates them to their lengths at its start.
3. Those three start empty in each function, so that no work is pulled into one. `shareable` has
   the outer definitions that cost nothing to use again, which are copied in on demand.
4. Only pure values are in `definitions` and `available`, so no effect is looked through or merged.
"""

from __future__ import annotations

from itertools import islice
from typing import TypeVar

from termir.ir import (
    Binding,
    BindingBlock,
    Block,
    Call,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    Type,
    Var,
    VarBinding,
    is_subtype,
)
from termir.ir.builder import new_dataflow_var, new_var
from termir.term import Term

from .forms import is_value, operands, uses_dataflow_var

K = TypeVar("K")
V = TypeVar("V")
Available = dict[Expr | tuple[Expr, Type], Var]

_LOOK_DEPTH = 4
"""How many definitions deep a pattern inside a function sees the values outside it."""


def truncate(table: dict[K, V], length: int) -> None:
    """Undo the entries made since the table had this length."""
    if not length:
        table.clear()
    elif len(table) > 4 * length + 32:
        oldest = list(islice(table.items(), length))
        table.clear()
        table.update(oldest)
    while len(table) > length:
        table.popitem()


class Frame:
    """The blocks of one function body or branch. The last is still open."""

    def __init__(self, outer: Frame | None = None) -> None:
        self.outer = outer
        """For a branch, the frame that it is in."""
        self.blocks: list[Block] = []
        self.kind: type[Block] = BindingBlock
        self.allows: tuple[type[Var], ...] = (Var,)
        """The kinds of variable that the open block may bind."""
        self.new_variable = new_var
        self.bindings: list[Binding] = []
        self.effects: list[Binding] = []
        """The bindings of all its blocks that are not pure."""
        self.folds: dict[object, tuple[int, object]] = {}
        """For each fold over the effects, how many it has taken in and what it has come to."""

    def open(self, kind: type[Block]) -> None:
        """End the open block, and begin one of this kind."""
        if self.bindings:
            self.blocks.append(self.kind(tuple(self.bindings)))
        self.kind, self.bindings = kind, []
        is_dataflow = kind is DataflowBlock
        self.allows = (DataflowVar, Var) if is_dataflow else (Var,)
        self.new_variable = new_dataflow_var if is_dataflow else new_var


Mark = tuple[int, int, int]
"""The lengths of `results`, `definitions` and `available`."""
Outside = tuple[dict[Term, Term], dict[Term, Expr], Available, bool, Var | None]
"""What `enter_function` sets aside, and `leave_function` puts back."""


class Environment:
    def __init__(self) -> None:
        self.results: dict[Term, Term] = {}
        """The output for each input term met in this scope. Output stands for itself."""
        self.definitions: dict[Term, Expr] = {}
        """The value of each variable."""
        self.available: Available = {}
        """The first variable that holds each value, or each cast of a value to a type."""
        self.shareable: dict[Expr, Expr] = {}
        self.frame = Frame()
        self.in_dataflow = False
        """Whether `DataflowVar`s may be in scope."""
        self.functions: list[Function] = []
        """The input's functions around this point, outermost first."""
        self.itself: Var | None = None
        """While a swept function and its binding are offered to rules, its variable."""

    def mark(self) -> Mark:
        return len(self.results), len(self.definitions), len(self.available)

    def forget(self, mark: Mark) -> None:
        """Leave a scope that began at this mark."""
        results, definitions, available = mark
        truncate(self.results, results)
        truncate(self.definitions, definitions)
        truncate(self.available, available)

    def forget_effects(self, length: int) -> None:
        """Each occurrence of a term that is not pure is another effect, and has its own result."""
        newest = list(islice(reversed(self.results.items()), len(self.results) - length))
        truncate(self.results, length)
        pure = [pair for pair in newest if not (isinstance(pair[0], Expr) and pair[0].effect)]
        self.results.update(reversed(pure))

    def enter_function(self, function: Function) -> Outside:
        outside = (self.results, self.definitions, self.available, self.in_dataflow, self.itself)
        self.results, self.definitions, self.available = {}, {}, {}
        self.in_dataflow, self.itself = False, None
        self.functions.append(function)
        return outside

    def leave_function(self, outside: Outside) -> None:
        self.functions.pop()
        self.results, self.definitions, self.available, self.in_dataflow, self.itself = outside

    def import_definition(self, var: Expr) -> None:
        """Let patterns see through a variable of an outer function, if that repeats no work."""
        reached = [var]
        for _ in range(_LOOK_DEPTH if var in self.shareable else 0):
            found: dict[Term, Expr] = {v: self.shareable[v] for v in reached if v in self.shareable}
            self.definitions.update(found)
            reached = [p for v in found.values() for p in operands(v) if p not in self.definitions]

    def close_dataflow(self, mark: Mark) -> None:
        """End a dataflow block. What is known of its outputs stays, unless that would leak."""
        bindings = self.frame.bindings
        self.frame.open(BindingBlock)
        outputs = [binding.var for binding in bindings if type(binding.var) is Var]
        if len(outputs) == len(bindings):
            return
        values = list(map(self.definitions.get, outputs))
        self.forget(mark)
        for var, value in zip(outputs, values):
            if value is not None and not uses_dataflow_var(value):
                self.definitions[var] = value
                if value.interned and is_subtype(var.ty, value.ty):
                    self.available.setdefault(value, var)

    def emit(self, binding: Binding) -> None:
        """Append a finished binding to the open block."""
        self.frame.bindings.append(binding)
        var, value = binding.var, binding.value
        if value.effect:
            self.frame.effects.append(binding)
            return
        if type(binding) is not VarBinding:
            self.available.setdefault((value, var.ty), var)
            return
        if not value.interned:
            value = self.definitions.get(value, value)
        elif var.ty is value.ty or is_subtype(var.ty, value.ty):
            self.available.setdefault(value, var)
        self.definitions[var] = value
        is_free_to_repeat = type(value) is not Call and type(var) is Var and is_value(value)
        if is_free_to_repeat and not (self.in_dataflow and uses_dataflow_var(value)):
            self.shareable[var] = value

    def may_alias(self, var: Var, value: Expr) -> bool:
        """Whether `value` may stand wherever the variable does."""
        leaks = self.in_dataflow and type(var) is not DataflowVar and uses_dataflow_var(value)
        return not leaks and (value.ty is var.ty or is_subtype(value.ty, var.ty))

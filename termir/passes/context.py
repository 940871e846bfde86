"""The `ctx` of a rule on tensor programs, and the blocks that a forward sweep is building."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import reduce
from itertools import islice
from typing import Any, TypeVar

from termir.ir import (
    Binding,
    BindingBlock,
    Block,
    DataflowBlock,
    DataflowVar,
    Definition,
    Expr,
    Function,
    GlobalVar,
    If,
    Match,
    Module,
    Tuple,
    TypeDef,
    UnsupportedError,
    Var,
    VarBinding,
    is_subtype,
)
from termir.rewrite import Context
from termir.term import Task, Term, payload_key, trampoline

from .forms import is_atom, is_value, operands, uses_dataflow_var, with_operands
from .workspace import Workspace

R = TypeVar("R")

_WORK = frozenset({If, Match})


def newest(table: dict[Any, Any], mark: int) -> list[tuple[Any, Any]]:
    """Take out the entries made since the table had this length, oldest first."""
    entries = list(islice(reversed(table.items()), len(table) - mark))[::-1]
    truncate(table, mark)
    return entries


def truncate(table: dict[Any, Any], mark: int) -> None:
    """Undo the entries made since the table had this length."""
    if len(table) > 4 * mark:
        oldest = list(islice(table.items(), mark))
        table.clear()
        table.update(oldest)
    while len(table) > mark:
        table.popitem()


class Frame:
    """The blocks of one function body or branch. The last is still open."""

    def __init__(self, outer: Frame | None = None) -> None:
        self.outer = outer
        """For a branch, the frame that it is in."""
        self.is_branch = outer is not None
        self.effects: list[Binding] = []
        self.states: dict[Any, tuple[int, Any]] = {}
        """For each fold over the effects, how many it has taken in and what it has come to."""
        self.blocks: list[Block] = []
        self.kind: type[Block] = BindingBlock
        self.allows: tuple[type[Var], ...] = (Var,)
        """The kinds of variable that the open block may bind."""
        self.bindings: list[Binding] = []

    def open(self, kind: type[Block]) -> None:
        if self.bindings:
            self.blocks.append(self.kind(tuple(self.bindings)))
        self.kind, self.bindings = kind, []
        self.allows = (DataflowVar, Var) if kind is DataflowBlock else (Var,)


class Site(Context):
    """Where a rule is being tried: what is in scope there, and the module around it."""

    def __init__(self, root: Expr, workspace: Workspace | None) -> None:
        super().__init__(root)
        self.available: dict[Any, Var] = {}
        """The first variable in scope that holds each pure value, or `(value, type)` cast."""
        self.functions: list[Function] = []
        """The functions around this place, as they were before the sweep, outermost first."""
        self.itself: Var | None = None
        """The variable of a bound function whose body has just been swept; otherwise None."""
        self.in_dataflow = False
        """Whether `DataflowVar`s may be in scope."""
        self.frame = Frame()
        self.bound: set[Any] = set()
        """Every variable bound so far; the sweep binds none twice."""
        self.values: dict[Var, Expr] = {}
        """The definitions that may be looked at from inside another function too."""
        self.made: set[Var] = set()
        """The variables that the sweep introduced."""
        self.inlined: set[Expr] = set()
        """What a rule put in place of a variable, and so does not want named."""
        self.live: dict[Any, Any] = {}
        self._workspace = workspace
        self._numbers: dict[Any, int] = {}

    def is_live(self, var: Any) -> bool:
        """In a backward rule, whether a variable or size is used after this binding."""
        return var in self.live

    def _held_by(self, term: Any) -> tuple[Any, ...]:
        value = self.definitions.get(term)
        if value is not None and self.available.get(value) is term:
            return (value,)
        return operands(term)

    def _same_terms(self, a: Any, b: Any) -> bool:
        look = self.definitions.get
        if not self.definitions or look(a, a).head != look(b, b).head:
            return False
        return trampoline(self._number(a)) == trampoline(self._number(b))

    def key(self, matched: Any) -> Hashable:
        """Equal for matched things that are `same`, so that they can be looked up."""
        if type(matched) is tuple:
            return tuple(map(self.key, matched))
        is_term = isinstance(matched, Term)
        return (Term, trampoline(self._number(matched))) if is_term else payload_key(matched)

    def _number(self, term: Any) -> Task[int]:
        """Equal for terms that are equal once variables are replaced by their definitions."""
        numbers = self._numbers
        if term not in numbers:
            value = self.value(term)
            key: Any = [value]
            if parts := operands(value):
                key = [value.label(), *value.children()[len(parts) :]]
                for part in parts:
                    key.append((yield self._number(part)))
            numbers[term] = numbers.setdefault(tuple(key), len(numbers))
        return numbers[term]

    # Bindings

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
        is_local = type(var) is not Var or not is_value(value)
        if not (is_local or (self.in_dataflow and uses_dataflow_var(value))):
            self.values[var] = value

    def keep_only(self, outputs: list[Var], definitions: int, available: int) -> None:
        """A dataflow block that began when the tables had these lengths has ended."""
        known = [(var, self.definitions[var]) for var in outputs if var in self.definitions]
        truncate(self.definitions, definitions)
        truncate(self.available, available)
        for var, value in known:
            if not uses_dataflow_var(value):
                self.definitions[var] = value
                if value.interned and is_subtype(var.ty, value.ty):
                    self.available.setdefault(value, var)

    def after_effects(self, step: Callable[[R, Binding], R], start: R) -> R:
        """`step` folded over the bindings with effects that lead here from the function's start.

        Each is taken in once, and branches share the state before them: `step` must not change it.
        """
        frames = [self.frame]
        while step not in frames[-1].states and frames[-1].outer is not None:
            frames.append(frames[-1].outer)
        state = start
        for frame in reversed(frames):
            taken, state = frame.states.get(step, (0, state))
            state = reduce(step, frame.effects[taken:], state)
            frame.states[step] = len(frame.effects), state
        return state

    def bind(self, value: Expr, name: str = "lv", everything: bool = True) -> Expr:
        """An atom for a pure value. Each step of it that has no name yet gets one here.

        Without `everything`, functions and what a rule has inlined stay where they are.
        """
        return trampoline(self._atom(value, name, {}, everything))

    def bind_anew(self, value: Expr, name: str = "lv") -> Var:
        """A new variable for the value, as it is, even if another already holds it."""
        return self._named(value, value, name)

    def _named(self, value: Expr, flat: Expr, name: str) -> Var:
        var = (DataflowVar if self.frame.kind is DataflowBlock else Var)(name, flat.ty)
        self.made.add(var)
        self.changes.append((value, var, None))
        self.emit(VarBinding(var, flat))
        return var

    def flatten(self, value: Expr, everything: bool = True) -> Expr:
        """The value with atoms for its operands; see `bind`."""
        return trampoline(self._flat(value, {}, everything))

    def _flat(self, value: Any, done: dict[Expr, Expr], everything: bool) -> Task[Expr]:
        atoms = []
        for part in operands(value):
            atoms.append(
                (yield self._atom(part, "lv", done, everything)) if part.interned else part
            )
        return with_operands(value, tuple(atoms))  # type: ignore[no-any-return]

    def _atom(self, value: Any, name: str, done: dict[Expr, Expr], everything: bool) -> Task[Expr]:
        kind, is_dataflow = type(value), self.frame.kind is DataflowBlock
        if value in done or (kind is not Tuple and is_atom(value)):
            return done.get(value, value)
        if not everything and (kind is Function or value in self.inlined):
            return value  # type: ignore[no-any-return]
        if kind is not Tuple and self._has_name(value):
            return self.available[value]
        flat = yield self._flat(value, done, everything)
        if kind is Tuple or (is_dataflow and kind in _WORK):
            done[value] = flat
        elif self._has_name(flat):
            done[value] = self.available[flat]
        else:
            done[value] = self.available[value] = self._named(value, flat, name)
        return done[value]

    def _has_name(self, value: Expr) -> bool:
        """Whether a variable holds the value, and is not declared to say less than its type."""
        var = self.available.get(value)
        return var is not None and (var.ty is value.ty or is_subtype(var.ty, value.ty))

    # The module

    @property
    def in_module(self) -> bool:
        """False when the rules were given a bare term."""
        return self._workspace is not None

    @property
    def _around(self) -> Workspace:
        if self._workspace is None:
            raise UnsupportedError("this pass takes a module, not a bare term")
        self._workspace.touched = True
        return self._workspace

    @property
    def name(self) -> str:
        """The name of the module's function that is being rewritten."""
        return self._around.current

    @property
    def module(self) -> Module:
        """The module as it was when this round began. A round that changes it is repeated."""
        return self._around.module

    def lookup(self, function: GlobalVar | str) -> Definition | None:
        """The latest definition of a global."""
        name = function if isinstance(function, str) else function.name
        return self._around.lookup(name) if self.in_module else None

    def module_fact(self, analysis: Callable[[Module], R]) -> R:
        """`analysis(ctx.module)`, computed once a round."""
        return self._around.fact(analysis)  # type: ignore[no-any-return]

    def fresh_name(self, hint: str, key: Hashable = None) -> str:
        """A name that the module does not use. The same `key` gets the same name again."""
        return self._around.fresh_name(hint, key)

    def define(self, name: str, definition: Definition) -> GlobalVar:
        """Add a function, which the rules then rewrite too. A second time changes nothing."""
        return self._around.define(name, definition)

    def define_type(self, definition: TypeDef) -> None:
        """Add or replace a data type."""
        if self._around.module.type_def(definition.name) is not definition:
            self._around.added_types[definition.name] = definition

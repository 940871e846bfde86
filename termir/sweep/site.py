"""The `ctx` of a rule on tensor programs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, TypeVar, cast

from termir.ir import (
    Binding,
    Definition,
    Expr,
    Function,
    GlobalVar,
    Module,
    SeqExpr,
    Type,
    TypeDef,
    UnsupportedError,
    Var,
    VarBinding,
)
from termir.rewrite import Context
from termir.rewrite.journal import Journal
from termir.rewrite.run import Run
from termir.term import Task, Term, Variable, find_all, payload_key, trampoline

from .environment import Environment, Mark
from .forms import operands
from .naming import Naming
from .renaming import Renaming
from .workspace import Workspace

R = TypeVar("R")


class State:
    """All that one sweep over one function keeps. Rules see it only through a `Site`."""

    def __init__(
        self, root: Term, workspace: Workspace | None = None, run: Run | None = None
    ) -> None:
        self.workspace = workspace
        self.journal = Journal(root, run.spent if run else None)
        self.env = Environment()
        self.renaming = Renaming(self.env, self.journal)
        self.naming = Naming(self.env, self.journal)
        self.live: Mapping[Term, Term] = {}
        """In a backward sweep, all that is used after the point that it has reached."""
        self.value_numbers: dict[Hashable, int] = {}


class Site(Context):
    """Where a rule is being tried. `Site(term)` is for a lone term.

    A rule asks questions here, and may make two sorts of request. The names that it asks for with
    `bind` and `flatten` are bound only if it fires. What it adds to the module with `define` stays,
    and adding it again changes nothing. So trying a rule twice is the same as trying it once.
    """

    definitions: Mapping[Term, Expr]

    def __init__(self, root: Term, state: State | None = None) -> None:
        self._state = state = state or State(root)
        super().__init__(root, state.journal)
        self._env = state.env
        self.definitions = state.env.definitions
        self.available: Mapping[Expr | tuple[Expr, Type], Var] = state.env.available
        """The first variable in scope that holds each pure value, or each `(value, type)` cast."""
        self.functions: Sequence[Function] = state.env.functions
        """The functions around this place, as they were before the sweep, outermost first."""

    @staticmethod
    def throughout(module: Module, name: str) -> Site:
        """For an analysis outside a sweep: every pure definition of the function can be seen."""
        function = module[name]
        state = State(function, Workspace(module, name))
        definitions = state.env.definitions
        for blocks in reversed(find_all(function, SeqExpr)):  # outermost first
            for binding in blocks.bindings():
                if type(binding) is VarBinding and not binding.value.effect:
                    definitions[binding.var] = definitions.get(binding.value, binding.value)
        if type(function) is Function:
            state.env.functions.append(function)
        return Site(function, state)

    # The place

    @property
    def in_dataflow(self) -> bool:
        """Whether `DataflowVar`s may be in scope."""
        return self._env.in_dataflow

    @property
    def in_branch(self) -> bool:
        """Whether this place is under an `if` or a `match` of the innermost function."""
        return self._env.frame.outer is not None

    @property
    def itself(self) -> Var | None:
        """For a function whose body has just been swept, the variable that it is bound to."""
        return self._env.itself

    if TYPE_CHECKING:  # here, only expressions have definitions

        def value(self, term: Term) -> Expr: ...

    def is_live(self, var: Variable) -> bool:
        """In a backward rule, whether a variable or size is used after this binding."""
        return var in self._state.live

    def is_bound(self, var: Variable) -> bool:
        """Whether the output already binds this variable, here or elsewhere."""
        return var in self._state.renaming.bound

    def is_new(self, var: Var) -> bool:
        """Whether a firing of this sweep introduced the variable."""
        return var in self._state.naming.made

    def key(self, matched: object) -> Hashable:
        """Equal for matched things that are `same`, so that they can be looked up."""
        if type(matched) is tuple:
            return tuple(map(self.key, matched))
        if isinstance(matched, Expr):
            return Expr, trampoline(self._number(matched))
        return payload_key(matched)

    def after_effects(self, step: Callable[[R, Binding], R], start: R) -> R:
        """`step` folded over the bindings with effects that lead here from the function's start.

        Each is taken in once, and branches share the state before them: `step` must not change it.
        """
        frames = [self._env.frame]
        while step not in frames[-1].folds and frames[-1].outer is not None:
            frames.append(frames[-1].outer)
        state = start
        for frame in reversed(frames):
            taken, state = cast(tuple[int, R], frame.folds.get(step, (0, state)))
            state = reduce(step, frame.effects[taken:], state)
            frame.folds[step] = len(frame.effects), state
        return state

    def _held_by(self, term: Term) -> Iterable[Term]:
        value = self.definitions.get(term)
        if value is not None and self.available.get(value) is term:
            return (value,)
        return operands(term)

    def _same_terms(self, a: Term, b: Term) -> bool:
        if not self.definitions:
            return False
        return self.value(a).head == self.value(b).head and self.key(a) == self.key(b)

    def _number(self, term: Expr) -> Task[int]:
        """Equal for terms that are equal once variables are replaced by their definitions."""
        numbers = self._state.value_numbers
        if term not in numbers:
            value = self.value(term)
            key: list[Hashable] = [value]
            if parts := operands(value):
                key = [value.label(), *value.children()[len(parts) :]]
                for part in parts:
                    key.append((yield self._number(part)))
            numbers[term] = numbers.setdefault(tuple(key), len(numbers))
        return numbers[term]

    # Names for values

    def bind(self, value: Expr, name: str = "lv") -> Expr:
        """An atom for a pure value. Each step of it that has no name yet gets one here."""
        return self._naming().atom(value, name)

    def bind_anew(self, value: Expr, name: str = "lv") -> Var:
        """A new variable for a pure value, as it is, even if another already holds it."""
        return self._naming().bind(value, name, stands_for=value)

    def flatten(self, value: Expr) -> Expr:
        """The value with atoms for its operands; see `bind`."""
        return self._naming().flat(value)

    def _naming(self) -> Naming:
        env, journal = self._env, self._journal
        lengths = len(env.frame.bindings), len(journal.changes)
        journal.undo.append(partial(_retract, self._state, env.mark(), *lengths))
        return self._state.naming

    # The module

    @property
    def in_module(self) -> bool:
        """False when the rules were given a bare term."""
        return self._state.workspace is not None

    @property
    def is_alone(self) -> bool:
        """Whether the function or term is the whole program. If so, to ask costs no other round."""
        workspace = self._state.workspace
        if workspace is None or workspace.is_alone:
            return True
        workspace.touched = True
        return False

    @property
    def _workspace(self) -> Workspace:
        workspace = self._state.workspace
        if workspace is None:
            raise UnsupportedError("this pass takes a module, not a bare term")
        workspace.touched = True
        return workspace

    @property
    def name(self) -> str:
        """The name of the module's function that is being rewritten."""
        return self._workspace.current

    @property
    def module(self) -> Module:
        """The module as it was when this round began. A round that changes it is repeated."""
        return self._workspace.module

    def lookup(self, function: GlobalVar | str) -> Definition | None:
        """The latest definition of a global."""
        name = function if isinstance(function, str) else function.name
        return self._workspace.lookup(name) if self.in_module else None

    def module_fact(self, analysis: Callable[[Module], R]) -> R:
        """`analysis(ctx.module)`, computed once a round."""
        return self._workspace.fact(analysis)

    def fresh_name(self, hint: str, key: Hashable = None) -> str:
        """A name that the module does not use. The same `key` gets the same name again."""
        return self._workspace.fresh_name(hint, key)

    def define(self, name: str, definition: Definition) -> GlobalVar:
        """Add a function, which the rules then rewrite too. A second time changes nothing."""
        return self._workspace.define(name, definition)

    def define_type(self, definition: TypeDef) -> None:
        """Add or replace a data type."""
        if self.module.type_def(definition.name) is not definition:
            self._workspace.added_types.append(definition)


def _retract(state: State, mark: Mark, bindings: int, changes: int) -> None:
    """Take back the names that a rule asked for before it declined."""
    del state.env.frame.bindings[bindings:]
    state.env.forget(mark)
    state.journal.rewind(changes)

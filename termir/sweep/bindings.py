"""What the forward sweep does to a binding. blocks.py and forward.py build on this.

1. If its value is a function literal, rules see the binding first: they may move it unswept.
2. The value is rewritten.
3. The variable is declared: it stays itself unless its type or kind must change.
4. Rules see the finished binding. If none fires, it is emitted. An answer that is another binding
   starts again at step 1. With an `Alias`, a value stands for the variable from there on.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from termir.ir import (
    Apply,
    Binding,
    Call,
    Expr,
    Function,
    FuncType,
    Instantiate,
    MatchCast,
    Tuple,
    TupleGetItem,
    Var,
    VarBinding,
    is_subtype,
)
from termir.ir.builder import new_binding
from termir.rewrite.run import Run
from termir.rewrite.walker import Walker
from termir.term import Task, Term

from .answers import Alias
from .forms import is_atom, is_flat
from .site import Site, State

_SCOPELESS = frozenset({Call, Tuple, TupleGetItem, Instantiate})


class BindingSweep(Walker, ABC):
    sort = Expr
    ctx: Site

    def __init__(self, run: Run, state: State) -> None:
        super().__init__(run, run.forward, state.journal, Site(state.journal.root, state))
        self.state = state
        self.env, self.renaming, self.naming = state.env, state.renaming, state.naming
        self.results = state.env.results
        self.ruleless = run.forward.ruleless

    @abstractmethod
    def up_to_literal(self, term: Expr) -> Task[Expr]:
        """As `visit`, but a function literal that the term comes to is not entered."""

    @abstractmethod
    def atom(self, term: Term) -> Term | None:
        """What stands for a variable or a literal before rules see it. None for any other term,
        and for a variable whose function is yet to be swept."""

    def right_side(self, term: Term, answer: Expr) -> Task[Expr]:
        """The output for what a rule made of a term whose parts were finished."""
        self.journal.replaced(term, answer)
        result: Expr = yield self.visit(answer) if self.innermost else self.place(answer)
        return result

    def over_atoms(self, step: Expr) -> Expr | None:
        """As `rebuilt`, also where operands are atoms that are new here and that no rule is for."""
        results = self.results
        for part in step.children():
            if part not in results:
                new = self.atom(part)
                if new is None or (isinstance(new, Expr) and not is_atom(new)):
                    return None
                if new.head not in self.ruleless and self.index.group(new, Expr) is not None:
                    return None
                if new is not part:
                    self.journal.moved(part, new)
                results[part] = results.setdefault(new, new) if self.innermost else new
        return self.rebuilt(step, [])

    def bindings(self, bindings: Sequence[Binding]) -> Task[None]:
        """`binding` for each. Most values are a variable or one step on atoms, and need no task."""
        rebuilt, fire, finish, ruleless = self.rebuilt, self.fire, self.finish, self.ruleless
        one_step = () if self.top_down else _SCOPELESS
        for binding in bindings:
            old = binding.value
            if type(old) in one_step and (
                (value := rebuilt(old, [])) is not None
                or (value := self.over_atoms(old)) is not None
            ):
                answer: Expr | None = None if old.head in ruleless else fire(value)
                if answer is not None:
                    yield self.value(binding, old, self.right_side(value, answer))
                    continue
            elif not old.interned and isinstance(known := self.results.get(old), Var):
                value = known
            else:
                yield self.binding(binding, old)
                continue
            if (other := finish(binding, value)) is not None:
                yield self.replace(binding, other)

    def binding(self, binding: Binding, original: Expr) -> Task[None]:
        """Steps 1 to 4. `original` is the value in the input, which a rule may have replaced."""
        var, value = binding.var, binding.value
        if type(binding) is VarBinding:
            if type(value) is Apply and type(value.ty) is FuncType and not value.effect:
                value = yield self.up_to_literal(value)
                if type(value) is Function and value not in self.results:
                    binding = new_binding(var, value)
            if type(binding.value) is Function:
                if (yield from self.offer_function(binding, original)):
                    return
                self.env.itself = self.renaming.declare(var)  # it may be recursive
        yield from self.value(binding, original, self.visit(value))

    def offer_function(self, binding: Binding, original: Expr) -> Task[bool]:
        """Step 1. Says whether a rule has dealt with the binding."""
        is_offered = self.innermost or binding.value is original
        answer: Binding | Alias | None = self.fire(binding) if is_offered else None
        if isinstance(answer, Alias):
            self.renaming.deferred[binding.var] = answer.value
            self.journal.replaced(binding.var, answer.value, released=())
        elif answer is not None:
            yield self.binding(answer, binding.value)
            self.renaming.redirect(binding.var, answer.var)
        return answer is not None

    def value(self, binding: Binding, original: Expr, rewriting: Task[Term]) -> Task[None]:
        """Steps 2 to 4, given the task that rewrites the value."""
        env, length = self.env, len(self.results)
        value: Expr = yield rewriting
        if binding.value.effect:
            env.forget_effects(length)
        became_variable = original.interned and not value.interned and type(binding) is VarBinding
        if became_variable and env.may_alias(binding.var, value):
            env.itself = None
            self.substitute(binding, Alias(value))
            return
        if value is not original and is_flat(original) and not is_flat(value):
            value = self.naming.flat(value, everything=False)  # what was named stays named
        other = self.finish(binding, value)
        env.itself = None
        if other is not None:
            yield self.replace(binding, other)

    def finish(self, binding: Binding, value: Expr) -> Binding | None:
        """Steps 3 and 4, for a rewritten value. Gives the binding that a rule answers with."""
        renaming, var, old = self.renaming, binding.var, binding.value
        is_cast = type(binding) is MatchCast
        if type(old) is Function and not is_cast:  # it was declared before its body was swept
            new = renaming.declared(var)
        elif (
            var.ty is value.ty
            and type(var) in self.env.frame.allows
            and var not in renaming.requested
        ):
            new = self.results[var] = var
        elif not is_cast and (
            var.ty is old.ty or (value is not old and is_subtype(value.ty, var.ty))
        ):
            new = renaming.declare(var, value.ty)  # its type was inferred, or is now sharper
        else:
            new = renaming.declare(var)

        if new is var and value is old:
            result = binding
        else:
            result = MatchCast(new, value, binding.sizes) if is_cast else new_binding(new, value)
        if value is not old:
            self.journal.moved(old, value)

        is_ruleless = result.head in self.ruleless
        answer: Binding | Alias | None = None if is_ruleless else self.fire(result)
        if answer is None:
            self.env.emit(result)
        elif isinstance(answer, Alias):
            self.substitute(result, answer)
            renaming.redirect(var, new)
        else:
            if answer.value is not value:
                self.journal.replaced(value, answer.value)
            return answer
        return None

    def replace(self, binding: Binding, other: Binding) -> Task[None]:
        """Put the binding that a rule answered with in the place of a finished one."""
        if self.innermost:
            yield self.binding(other, binding.value)
        else:
            value: Expr = yield self.place(other.value)
            muted, self.muted = self.muted, True
            self.finish(other, value)
            self.muted = muted
        self.renaming.redirect(binding.var, other.var)

    def substitute(self, binding: Binding, alias: Alias) -> None:
        """Let a value stand for the binding's variable, as far as types and scopes allow."""
        env, var, value = self.env, binding.var, alias.value
        if alias.instead is not None:
            env.emit(alias.instead)
            self.naming.inlined.add(value)
        if type(binding) is MatchCast:
            # The cast becomes a plain binding. That stays if it is the only name for some work.
            self.renaming.sizes.update(alias.sizes.items())
            var = self.renaming.declare(var, value.ty)
            is_nameless = is_atom(value) or value in self.naming.inlined
            may_stand_in = is_nameless and env.may_alias(var, value)
        else:  # the law has already asked, unless the binding is kept
            may_stand_in = alias.keep is None or env.may_alias(var, value)
        if alias.keep is not None or not may_stand_in:
            env.emit(new_binding(var, value if alias.keep is None else alias.keep))
        if may_stand_in:
            self.journal.replaced(var, value, released=(binding.value,))
            self.renaming.link(binding.var, value)
            if var is not binding.var:
                self.renaming.link(var, value)
            if value.interned and not is_atom(value):
                self.naming.inlined.add(value)

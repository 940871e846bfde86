"""What the forward sweep does to blocks and bindings.

Each binding goes through these steps:

1. If its value is a function literal, rules see the binding first: they may move it unswept.
2. The value is rewritten.
3. The variable is declared: it stays itself unless its type or kind must change.
4. Rules see the finished binding. If none fires, it is emitted. An answer that is another binding
   starts again at step 1. With an `Alias`, a value stands for the variable from there on.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import overload

from termir.ir import (
    Apply,
    Binding,
    BindingBlock,
    Block,
    Call,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    FuncType,
    Instantiate,
    MatchCast,
    SeqExpr,
    Tuple,
    TupleGetItem,
    Var,
    VarBinding,
    is_subtype,
    seq,
)
from termir.rewrite.run import Run
from termir.rewrite.walker import Walker
from termir.term import Task, Term, constructor, find_all, refresh

from .answers import Alias, Rebind, Result
from .environment import Frame
from .forms import bound_by, is_atom, is_flat
from .law import lawful
from .roots import Region
from .site import Site, State
from .together import Together

_SCOPELESS = frozenset({Call, Tuple, TupleGetItem, Instantiate})
_new_binding = constructor(VarBinding)


class BlockSweep(Walker, ABC):
    sort = Expr
    ctx: Site

    def __init__(self, run: Run, state: State) -> None:
        super().__init__(run, run.forward, state.journal, Site(state.journal.root, state))
        self.state = state
        self.env, self.renaming, self.naming = state.env, state.renaming, state.naming
        self.results = state.env.results
        self.merging: SeqExpr | None = None
        """The blocks that a rule has just answered with, which are to join the open block."""
        self.unswept: Term | None = None
        """The blocks that rules are seeing before the sweep. Later it is too late for `Rebind`."""
        self.has_several_roots = bool(run.forward.rooted_at(Together))
        self.ruleless = run.forward.ruleless

    @abstractmethod
    def up_to_literal(self, term: Expr) -> Task[Expr]:
        """As `visit`, but a function literal that the term comes to is not entered."""

    def accept(self, before: Term, after: object) -> object:
        after = lawful(before, after, self.state)
        if type(after) is SeqExpr:
            self.merging = after
        return None if type(after) is Rebind and before is not self.unswept else after

    def place(self, result: Term) -> Task[Term]:
        """The bindings of a final right side are added with the rules muted."""
        if type(result) is not SeqExpr:
            return result
        results, muted = self.results, self.muted
        self.results = self.env.results = {}
        self.muted = True
        body: Expr = yield self.merge(result)
        self.results = self.env.results = results
        self.muted = muted or self.run.is_over
        return body

    def right_side(self, term: Term, answer: Expr) -> Task[Expr]:
        """The output for what a rule made of a term whose parts were finished."""
        self.journal.replaced(term, answer)
        result: Expr = yield self.visit(answer) if self.innermost else self.place(answer)
        return result

    # Scopes

    def scope(self, body: Expr, is_branch: bool = True) -> Task[Expr]:
        """A function body or a branch, with the bindings that it has or comes to have."""
        env = self.env
        mark, outer = env.mark(), env.frame
        env.frame = frame = Frame(outer if is_branch else None)
        result = yield from self.bindings_and_result(body)
        while (
            Result not in self.ruleless
            and (answer := self.fire(site := Result(result))) is not None
        ):
            result = yield self.right_side(site, answer)
            if not self.innermost:
                break
        frame.open(BindingBlock)
        env.frame = outer
        if frame.blocks or type(body) is SeqExpr:  # otherwise all that was learnt holds outside
            env.forget(mark)
        return seq(frame.blocks, result)

    def merge(self, term: SeqExpr) -> Task[Expr]:
        """Add the bindings of a right side to the open block, and give its result."""
        return self.bindings_and_result(self.ready_to_merge(term))

    def ready_to_merge(self, term: SeqExpr) -> SeqExpr:
        """The blocks with variables that are new, and that are local if the open block's are."""
        self.merging = None
        if not self.renaming.bound.isdisjoint(bound_by(term)):
            term = refresh(term, nested=False)
        variables = [binding.var for binding in term.bindings()]
        if self.env.frame.kind is DataflowBlock and not find_all(term, Function):
            local = {v: DataflowVar(v.name, v.ty, v.span) for v in variables if type(v) is Var}
            self.renaming.requested |= local
        self.naming.made.update(variables)
        return term

    def bindings_and_result(self, term: Expr) -> Task[Expr]:
        """Add a term's bindings, if it has any, to the open block, and give its result."""
        body = term
        if type(term) is SeqExpr or self.has_several_roots:
            body = yield from self.add_bindings(term)
        result: Expr = yield self.visit(body)
        if type(term) is SeqExpr and result is not body and is_atom(body):
            return self.naming.atom(result, everything=False)  # what was named stays named
        return result

    def add_bindings(self, term: Expr) -> Task[Expr]:
        """Add a term's bindings to the open block, and give its result, which is not yet swept."""
        grouped = None
        while type(term) is SeqExpr:
            term = self.offer_whole(term)
            if type(term) is not SeqExpr:
                break
            body, last = term.body, term.blocks[-1:]
            for original in term.blocks:
                blocks: Sequence[Block] | None = self.offer_unswept(original)
                for block in (original,) if blocks is None else blocks:
                    if self.has_several_roots and (block,) == last and type(block) is BindingBlock:
                        body = grouped = yield from self.with_several_roots(block.bindings, body)
                    else:
                        yield from self.block(block)
            term = body
        if self.has_several_roots and term is not grouped:
            term = yield from self.with_several_roots((), term)
        return term

    def offer_whole(self, blocks: SeqExpr) -> Expr:
        """What rules for a whole `SeqExpr` make of it, with variables that are not bound yet."""
        bound, variables = self.renaming.bound, bound_by(blocks)
        term: Expr = blocks if bound.isdisjoint(variables) else refresh(blocks, nested=False)
        while type(term) is SeqExpr and (answer := self.offer_unswept(term)) is not None:
            term, self.merging = answer, None
            if not self.innermost:
                break
        if type(term) is SeqExpr:
            bound.update(variables if term is blocks else bound_by(term))
        return term

    @overload
    def offer_unswept(self, term: SeqExpr) -> Expr | None: ...
    @overload
    def offer_unswept(self, term: Block) -> Sequence[Block] | None: ...
    def offer_unswept(self, term: SeqExpr | Block) -> Expr | Sequence[Block] | None:
        """Let rules see blocks before their bindings are rewritten."""
        self.unswept = term
        answer: Expr | Sequence[Block] | Rebind | None = self.fire(term)
        self.unswept = None
        if term.head not in self.ruleless:
            self.journal.consulted = True  # these rules have not seen what this sweep makes
        if isinstance(answer, Rebind):
            self.renaming.requested |= answer.variables
            return None
        if answer is not None:
            self.journal.replaced(term, term, released=(term,))
        return answer

    def block(self, block: Block) -> Task[None]:
        env = self.env
        opens_dataflow = type(block) is DataflowBlock and env.frame.kind is not DataflowBlock
        if opens_dataflow:
            env.frame.open(DataflowBlock)
            mark, was_in_dataflow, env.in_dataflow = env.mark(), env.in_dataflow, True
        if self.has_several_roots:
            yield from self.with_several_roots(block.bindings, Tuple())
        else:
            yield from self.bindings(block.bindings)
        if opens_dataflow:
            env.close_dataflow(mark)
            env.in_dataflow = was_in_dataflow

    def with_several_roots(self, bindings: Sequence[Binding], result: Expr) -> Task[Expr]:
        """Add bindings and give the result after them, once rules with several roots have fired."""
        pairs, result = Region(self, self.state, bindings, result).rewritten()
        for original, binding in pairs:
            yield self.binding(binding, original)
        return result

    # Bindings

    def bindings(self, bindings: Sequence[Binding]) -> Task[None]:
        """`binding` for each. A step on operands that are done, as most are, needs no task."""
        rebuilt, fire, finish, ruleless = self.rebuilt, self.fire, self.finish, self.ruleless
        for binding in bindings:
            old = binding.value
            is_one_step = type(old) in _SCOPELESS and not self.top_down
            value = rebuilt(old, []) if is_one_step else None
            if value is None:
                yield self.binding(binding, old)
                continue
            answer: Expr | None = None if old.head in ruleless else fire(value)
            if answer is not None:
                yield self.value(binding, old, self.right_side(value, answer))
            elif (other := finish(binding, value)) is not None:
                yield self.replace(binding, other)

    def binding(self, binding: Binding, original: Expr) -> Task[None]:
        """Steps 1 to 4. `original` is the value in the input, which a rule may have replaced."""
        var, value = binding.var, binding.value
        if type(binding) is VarBinding:
            if type(value) is Apply and type(value.ty) is FuncType and not value.effect:
                value = yield self.up_to_literal(value)
                if type(value) is Function and value not in self.results:
                    binding = _new_binding(var, value)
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
            result = MatchCast(new, value, binding.sizes) if is_cast else _new_binding(new, value)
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
        if type(binding) is MatchCast:  # it becomes a plain binding, which may then go too
            self.renaming.sizes.update(alias.sizes.items())
            var = self.renaming.declare(var, value.ty)
            is_replaced = (is_atom(value) or value in self.naming.inlined) and env.may_alias(
                var, value
            )
        else:
            is_replaced = alias.keep is None or env.may_alias(var, value)
        if alias.keep is not None or not is_replaced:
            env.emit(_new_binding(var, value if alias.keep is None else alias.keep))
        if is_replaced:
            self.journal.replaced(var, value, released=(binding.value,))
            self.renaming.link(var, value)
            self.renaming.link(binding.var, value)
            if not is_atom(value):
                self.naming.inlined.add(value)

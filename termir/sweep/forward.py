"""The forward sweep: one pass over a function, from its first binding to its result.

It maps input terms to output terms, innermost first, as the walker does in any language. What it
adds is blocks. Finished bindings are appended to the open block of the `Environment`, so each block
is built once, and bindings that a right side brings just join it. `Renaming` substitutes for the
variables whose bindings changed or went. A right side is made of output terms and is then visited
like input, which is sound because an output variable stands for itself.

This file has the kinds of expression; blocks.py and bindings.py have the rest.

Rules are also tried on an `if`, a `match` or the call of a literal *before* the scopes in it are
entered. A branch that is dropped is then never swept, and a body that is inlined is swept once.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar

from termir.ir import (
    AnyType,
    Apply,
    Clause,
    Constant,
    Constructor,
    DataflowVar,
    DataType,
    DataTypeImm,
    Expr,
    ExternFunc,
    Function,
    FuncType,
    GlobalVar,
    If,
    Match,
    PrimFunc,
    PrimType,
    PrimValue,
    RefType,
    SeqExpr,
    ShapeExpr,
    ShapeType,
    StringImm,
    TensorType,
    TupleType,
    TypeVar,
    Var,
    conflicts,
)
from termir.rewrite.run import Run
from termir.rewrite.walker import Entered
from termir.term import Task, Term, binders, free_vars, transform
from termir.term.walk import KindTest

from .answers import Nested
from .blocks import BlockSweep
from .environment import truncate
from .site import Site, State

_TYPES = AnyType, DataType, FuncType, PrimType, RefType, ShapeType, TensorType, TupleType, TypeVar
_LITERALS: frozenset[type[Term]] = frozenset({*_TYPES, ShapeExpr, PrimValue})


class Forward(BlockSweep):
    leaves = KindTest(
        (Constant, Constructor, DataTypeImm, ExternFunc, GlobalVar, PrimFunc, StringImm)
    )

    def __init__(self, run: Run, state: State) -> None:
        super().__init__(run, state)
        self.swept: dict[Hashable, Expr] = {}
        """The result for each function and pure branch: one that scopes share is swept once."""

    def atom(self, term: Term) -> Term | None:
        if not isinstance(term, Var):
            kind = type(term)
            if kind in _LITERALS:  # only the variables in it can change
                return self.renaming.in_type(term)
            return term if self.leaves[kind] else None
        # It is free, or was bound outside this function or dataflow block.
        if term in self.renaming.deferred:
            return None
        new = self.renaming.replaced.get(term, term)
        self.env.import_definition(new)
        if new is not term or term in self.renaming.bound:
            self.results[new] = new
        return new

    def variable_or_literal(self, term: Term) -> Entered:
        yield from ()
        new = self.atom(term)
        return (self.renaming.deferred[term], False) if new is None else (new, True)

    def nested_blocks(self, term: SeqExpr) -> Entered:
        """Blocks as an operand or a value stay a scope of their own, unless a rule gave them."""
        if term is not self.answered_blocks:
            answer: Expr | None = self.fire(Nested(term))
            if answer is None:
                return (yield self.scope(term)), True
            if type(answer) is not SeqExpr:
                return answer, False
            term = answer
        return (yield self.merge(term)), True

    def function(self, term: Function) -> Entered:
        key = term, self.env.itself is None, self.muted
        if key not in self.swept:
            self.swept[key] = yield from self._function(term)
        return self.swept[key], True

    def _function(self, term: Function) -> Task[Function]:
        env, renaming, outer_ctx = self.env, self.renaming, self.ctx
        term = renaming.unshared(term, [*term.type_params, *term.sizes, *term.params])
        outside = env.enter_function(term)
        self.results, self.ctx = env.results, Site(outer_ctx.root, self.state)
        params = tuple([renaming.declare(param) for param in term.params])
        body: Expr = yield self.scope(term.body, is_branch=False)
        env.leave_function(outside)
        self.results, self.ctx = env.results, outer_ctx

        ret_ty = renaming.in_type(term.ret_ty)
        if term.ret_ty is term.body.ty and conflicts(body.ty, ret_ty):  # it was only inferred
            ret_ty = body.ty
        if params == term.params and body is term.body and ret_ty is term.ret_ty:
            return term
        attrs = renaming.in_type(term.attrs)
        return Function(params, body, ret_ty, term.pure, attrs, term.type_params, term.sizes)

    def fire_before_entering(self, term: Expr) -> Expr | None:
        answer: Expr | None = self.fire(term) if self.innermost else None
        if answer is not None:
            self.journal.replaced(term, answer)
        return answer

    def call(self, term: Apply) -> Entered:
        """The call is offered to rules while the literals in it are not yet entered."""
        results = self.results
        known = results.get(term.function)
        parts: list[Term] = [(yield self.up_to_literal(term.function)) if known is None else known]
        for arg in term.args:
            is_ready = arg in results or type(arg) is Function
            parts.append(results.get(arg, arg) if is_ready else (yield self.visit(arg)))
        # A literal may have been swept meanwhile, as a part of a later argument.
        parts = [results.get(p, p) if type(p) is Function else p for p in parts]
        waiting = [i for i, p in enumerate(parts) if type(p) is Function and p not in results]
        if (
            waiting
            and (answer := self.fire_before_entering(term.rebuild(tuple(parts)))) is not None
        ):
            return answer, False
        for index in waiting:
            parts[index] = yield self.visit(parts[index])
        return term.rebuild(tuple(parts)), True

    def up_to_literal(self, term: Expr) -> Task[Expr]:
        """As `visit`, but a function literal that the term comes to is not entered.

        So in `f(a)(b)(c)`, each body is swept once: after its call has been reduced.
        """
        first = term
        while term not in self.results:
            term = self.renaming.deferred.get(term, term)
            if type(term) is Function:
                return term
            if type(term) is Apply and self.innermost and not term.effect:
                new, is_rebuilt = yield self.call(term)
                self.journal.moved(term, new)
                term = new
                if is_rebuilt:
                    break
            elif type(term) is SeqExpr and term is self.answered_blocks:
                term = yield from self.add_bindings(self.ready_to_merge(term))
            else:
                break
        result: Expr = yield self.visit(term)
        if not first.effect:
            self.results[first] = result
        return result

    def branches(self, term: If | Match) -> Entered:
        old = term.cond if isinstance(term, If) else term.value
        arms: tuple[Expr | Clause, ...]
        arms = (term.then, term.otherwise) if isinstance(term, If) else term.clauses
        subject: Expr = yield self.visit(old)
        if (answer := self.fire_before_entering(term.rebuild((subject, *arms)))) is not None:
            return answer, False
        key = None if term.effect or self.muted else (term, *self.env.functions[-1:])
        if key in self.swept and self.is_in_scope(self.swept[key], term):
            return self.swept[key], True
        new = []
        for arm in arms:
            new.append((yield self.clause(arm) if isinstance(arm, Clause) else self.scope(arm)))
        result = term.rebuild((subject, *new))
        if key is not None:
            self.swept[key] = result
        return result, True

    def is_in_scope(self, result: Expr, term: Expr) -> bool:
        """Whether all that a term's result in another branch uses is in scope here too."""
        own = set(free_vars(term))
        return all(var in own or self.results.get(var) is var for var in free_vars(result))

    def clause(self, clause: Clause) -> Task[Clause]:
        clause = self.renaming.unshared(clause, binders(clause))
        length = len(self.results)
        variables: dict[Term, Term] = {
            var: self.renaming.declare(var) for var in binders(clause) if isinstance(var, Var)
        }
        body: Expr = yield self.scope(clause.body)
        if variables:
            truncate(self.results, length)
        return Clause(transform(clause.pattern, lambda part: part, variables), body)

    cases: ClassVar = {
        **dict.fromkeys((*_LITERALS, Var, DataflowVar), variable_or_literal),
        SeqExpr: nested_blocks,
        Function: function,
        Apply: call,
        If: branches,
        Match: branches,
    }

"""The forward sweep: one pass over a function, which builds each block once.

Terms of the input are mapped to terms of the output. A right side is made of output terms, and is
visited like input; this is sound because an output variable always stands for itself.
"""

from __future__ import annotations

from typing import Any

from termir.ir import (
    Apply,
    Binding,
    BindingBlock,
    Block,
    Call,
    Clause,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    If,
    Instantiate,
    Match,
    MatchCast,
    PrimValue,
    SeqExpr,
    ShapeExpr,
    Tuple,
    TupleGetItem,
    Type,
    Var,
    VarBinding,
    conflicts,
    is_subtype,
    seq,
)
from termir.ir.builder import new_binding
from termir.rewrite import LEAF, Rule, Run
from termir.term import Task, Term, binders, find_all, free_vars, refresh, transform

from .context import Frame, Site, newest, truncate
from .forms import bound_by, is_atom, is_flat
from .law import lawful, may_alias
from .replacing import Replacing, Visited
from .roots import Region
from .sites import Alias, Nested, Rebind, Result
from .together import Together

_PLAIN = frozenset({Call, Tuple, TupleGetItem, Instantiate})


class Forward(Replacing):
    def __init__(self, run: Run, ctx: Site) -> None:
        super().__init__(run, ctx)
        self.branched: dict[Any, Expr] = {}
        """The result for each pure `if` or `match`: one that branches share is swept once."""
        self.merging: Expr | None = None
        """The blocks that a rule has just returned, which join the open block."""
        self.unswept: Any = None
        """The blocks that rules now see before the sweep; afterwards, it is too late to rebind."""
        self.rooted = run.forward.of_sort(Together)

    def handler(self, term: Term) -> Any:
        kind = type(term)
        if kind in _PLAIN:
            return None
        if isinstance(term, (Type, ShapeExpr, PrimValue)):
            return Forward.sized
        cases = {SeqExpr: Forward.nested, Function: Forward.function, Apply: Forward.apply}
        cases |= {If: Forward.branches, Match: Forward.branches}
        return Forward.variable if isinstance(term, Var) else cases.get(kind, LEAF)

    def accept(self, rule: Rule, before: Any, after: Any) -> Any:
        after = lawful(before, after, self.ctx)
        if type(after) is SeqExpr:
            self.merging = after
        return None if type(after) is Rebind and before is not self.unswept else after

    def place(self, result: Any) -> Task[Any]:
        if type(result) is not SeqExpr:
            return result
        outer = self.memo, self.muted
        self.memo, self.muted = {}, True
        result = yield self.merge(result)
        self.memo, self.muted = outer[0], outer[1] or self.run.is_over
        return result

    def rewritten(self, term: Any, result: Any) -> Task[Any]:
        """The finished form of what a rule made of a term whose parts were finished."""
        self.ctx.changes.append((term, result, term.children()))
        return (yield self.visit(result) if self.innermost else self.place(result))

    # Scopes

    def scope(self, body: Expr, is_branch: bool = True) -> Task[Expr]:
        """A function body or a branch, with the bindings that it has or comes to have."""
        ctx = self.ctx
        tables = (self.memo, ctx.definitions, ctx.available)
        marks, outer = [len(table) for table in tables], ctx.frame
        ctx.frame = frame = Frame(outer if is_branch else None)
        result = yield from self.blocks(body)
        while (answer := self.fire(site := Result(result))) is not None:
            result = yield self.rewritten(site, answer)
            if not self.innermost:
                break
        frame.open(BindingBlock)
        ctx.frame = outer
        if frame.blocks or type(body) is SeqExpr:  # otherwise all that was learnt holds outside
            for table, mark in zip(tables, marks):
                truncate(table, mark)
        return seq(frame.blocks, result)

    def nested(self, term: SeqExpr) -> Visited:
        if term is not self.merging:
            answer = self.fire(Nested(term))
            if answer is None:
                return (yield self.scope(term)), True
            if type(answer) is not SeqExpr:
                return answer, False
            term = answer
        return (yield self.merge(term)), True

    def merge(self, term: SeqExpr) -> Task[Expr]:
        """Add the bindings to the open block, and give the result."""
        ctx, self.merging = self.ctx, None
        if not ctx.bound.isdisjoint(bound_by(term)):
            term = refresh(term)
        if ctx.frame.kind is DataflowBlock and not find_all(term, Function):
            plain = [binding.var for binding in term.bindings() if type(binding.var) is Var]
            self.renamed |= {var: DataflowVar(var.name, var.ty, var.span) for var in plain}
        ctx.made.update(binding.var for binding in term.bindings())
        return (yield from self.blocks(term))

    def blocks(self, term: Any) -> Task[Expr]:
        """Add a term's bindings, if it has any, to the open block, and give its result."""
        is_named, grouped = False, None
        while type(term) is SeqExpr:
            term = self.whole(term)
            if type(term) is not SeqExpr:
                break
            body = term.body
            for block in term.blocks:
                for part in self.whole_block(block):
                    if self.rooted and part is term.blocks[-1] and type(part) is BindingBlock:
                        body = grouped = yield from self.regrouped(part.bindings, body)
                    else:
                        yield from self.block(part)
            term, is_named = body, True
        if self.rooted and term is not grouped:
            term = yield from self.regrouped((), term)
        result = yield self.visit(term)
        if is_named and result is not term and is_atom(term):
            result = self.ctx.bind(result, everything=False)
        return result  # type: ignore[no-any-return]

    def whole(self, term: Any) -> Any:
        """Rules for a whole `SeqExpr` see it before its bindings are rewritten."""
        variables = bound_by(before := term)
        if not self.ctx.bound.isdisjoint(variables):
            term = refresh(term)
        while type(term) is SeqExpr and (answer := self.early(term)) is not None:
            term, self.merging = answer, None
            if not self.innermost:
                break
        if type(term) is SeqExpr:
            self.ctx.bound.update(variables if term is before else bound_by(term))
        return term

    def whole_block(self, block: Block) -> tuple[Block, ...]:
        answer = self.early(block)
        return (block,) if answer is None else answer

    def early(self, term: Any) -> Any:
        self.unswept = term
        answer, self.unswept = self.fire(term), None
        if self.groups.get(term.head) is not None:
            self.ctx.consulted = True  # these rules have not seen what this sweep makes
        if type(answer) is Rebind:
            self.renamed |= answer.variables
            return None
        if answer is not None:
            self.ctx.changes.append((term, term, (term,)))
        return answer

    def block(self, block: Block) -> Task[None]:
        ctx, frame = self.ctx, self.ctx.frame
        opens = type(block) is DataflowBlock and frame.kind is not DataflowBlock
        if opens:
            frame.open(DataflowBlock)
            was_in_dataflow, ctx.in_dataflow = ctx.in_dataflow, True
            marks = len(self.memo), len(ctx.definitions), len(ctx.available)
        if self.rooted:
            yield from self.regrouped(block.bindings)
        rebuilt, fire, settle, groups = self.rebuilt, self.fire, self.settle, self.groups
        quick = () if self.top_down else _PLAIN
        for binding in () if self.rooted else block.bindings:
            # Most values are one step over operands that are done, and need no task of their own.
            old = binding.value
            if type(old) not in quick or (value := rebuilt(old, [])) is None:
                yield self.bind(binding)
            elif groups.get(old.head, old) is not None and (result := fire(value)) is not None:
                yield self.bind(binding, (value, result))
            elif (answer := settle(binding, value)) is not None:
                yield self.rebind(binding, answer)
        if opens:
            outputs = [binding.var for binding in frame.bindings if type(binding.var) is Var]
            frame.open(BindingBlock)
            ctx.in_dataflow = was_in_dataflow
            truncate(self.memo, marks[0])
            ctx.keep_only(outputs, *marks[1:])

    def regrouped(self, bindings: tuple[Binding, ...], result: Expr | None = None) -> Task[Any]:
        """Add bindings and give the result after them, once rules with several roots fired."""
        pairs, result = Region(self, bindings, result).rewritten()
        for was, binding in pairs:
            yield self.bind(binding, was=was)
        return result

    # Bindings

    def bind(
        self, binding: Binding, firing: tuple[Expr, Expr] | None = None, was: Expr | None = None
    ) -> Task[None]:
        """Rewrite a binding. `was` is its value in the input, if a rule has replaced that."""
        var, old = binding.var, binding.value
        was = old if was is None else was
        if type(old) is Function and type(binding) is VarBinding:
            answer = self.fire(binding) if self.innermost or was is old else None
            if type(answer) is Alias:
                self.deferred[var] = answer.value
                self.ctx.changes.append((var, answer.value, ()))
                return
            if answer is not None:
                yield self.rebind(binding, answer, finished=False)
                return
            self.ctx.itself = self.declare(var)  # it may be recursive
        mark = len(self.memo)
        value = yield self.visit(old) if firing is None else self.rewritten(*firing)
        if old.effect:  # each occurrence is another effect, so none may be remembered
            kept = newest(self.memo, mark)
            self.memo.update([entry for entry in kept if not getattr(entry[0], "effect", None)])
        became_variable = was.interned and not value.interned and type(binding) is VarBinding
        if became_variable and may_alias(var, value, self.ctx):
            self.ctx.itself = None
            return self.alias(binding, Alias(value))
        if value is not was and is_flat(was) and not is_flat(value):
            value = self.ctx.flatten(value, everything=False)
        answer, self.ctx.itself = self.settle(binding, value), None
        if answer is not None:
            yield self.rebind(binding, answer)

    def settle(self, binding: Binding, value: Expr) -> Binding | None:
        """Bind a finished value. If a rule answers with another binding, that is returned."""
        ctx, var, old = self.ctx, binding.var, binding.value
        if type(old) is Function and type(binding) is VarBinding:
            new = self.replaced.get(var, var)
        elif var.ty is value.ty and type(var) in ctx.frame.allows and var not in self.renamed:
            new = self.memo[var] = var
        elif type(binding) is MatchCast:
            new = self.declare(var)
        elif var.ty is old.ty or (value is not old and is_subtype(value.ty, var.ty)):
            new = self.declare(var, value.ty)
        else:
            new = self.declare(var)
        if new is var and value is old:
            result = binding
        elif type(binding) is MatchCast:
            result = MatchCast(new, value, binding.sizes)
        else:
            result = new_binding(new, value)
        if value is not old:
            ctx.changes.append((old, value, None))
        answer = None if self.groups.get(result.head, var) is None else self.fire(result)
        if answer is None:
            ctx.emit(result)
        elif type(answer) is not Alias:
            if answer.value is not value:
                ctx.changes.append((value, answer.value, value.children()))
            return answer  # type: ignore[no-any-return]
        else:
            self.alias(result, answer)
            self.link(var, self.replaced.get(new, new))
        return None

    def rebind(self, binding: Binding, answer: Binding, finished: bool = True) -> Task[None]:
        """Put the binding that a rule gave in the place of one of the input."""
        if self.innermost or not finished:
            yield self.bind(answer, was=binding.value)
        else:
            value = yield self.place(answer.value)
            muted, self.muted = self.muted, True
            self.settle(answer, value)
            self.muted = muted
        if answer.var in self.deferred:
            self.deferred[binding.var] = self.deferred[answer.var]
            self.memo.pop(binding.var, None)
        else:
            self.link(binding.var, self.replaced.get(answer.var, answer.var))

    def alias(self, binding: Binding, alias: Alias) -> None:
        ctx, var, value = self.ctx, binding.var, alias.value
        if type(binding) is MatchCast:  # it becomes a plain binding, which may then go too
            self.replaced |= alias.sizes
            var = self.declare(var, value.ty)
            goes = (is_atom(value) or value in ctx.inlined) and may_alias(var, value, ctx)
        else:
            goes = alias.keep is None or may_alias(var, value, ctx)
        if alias.keep is not None or not goes:
            ctx.emit(new_binding(var, value if alias.keep is None else alias.keep))
        if goes:
            ctx.changes.append((var, value, (binding.value,)))
            self.link(var, value)
            self.link(binding.var, value)
            if not is_atom(value):
                ctx.inlined.add(value)

    # Expressions with scopes in them

    def function(self, term: Function) -> Visited:
        ctx = self.ctx
        term = self.unshared(term, [*term.type_params, *term.sizes, *term.params])
        outer = self.memo, ctx.definitions, ctx.available, ctx.in_dataflow
        self.memo, ctx.definitions, ctx.available, ctx.in_dataflow = {}, {}, {}, False
        ctx.functions.append(term)
        itself, ctx.itself = ctx.itself, None
        params = tuple([self.declare(param) for param in term.params])
        body = yield self.scope(term.body, is_branch=False)
        ctx.functions.pop()
        ctx.itself = itself
        self.memo, ctx.definitions, ctx.available, ctx.in_dataflow = outer
        ret_ty = self.retyped(term.ret_ty)
        if term.ret_ty is term.body.ty and conflicts(body.ty, ret_ty):
            ret_ty = body.ty
        if params == term.params and body is term.body and ret_ty is term.ret_ty:
            return term, True
        attrs = self.retyped(term.attrs)
        return term.replace(params=params, body=body, ret_ty=ret_ty, attrs=attrs), True

    def ahead(self, term: Expr) -> Any:
        """Try rules before the scopes in a term are entered: most then need no second visit."""
        result = self.fire(term) if self.innermost else None
        if result is not None:
            self.ctx.changes.append((term, result, term.children()))
        return result

    def apply(self, term: Apply) -> Visited:
        function = self.deferred.get(term.function, term.function)  # type: ignore[call-overload]
        if type(function) is not Function:
            function = yield self.visit(function)
        parts, waiting = [function], [0] * (type(function) is Function)
        for index, arg in enumerate(term.args, 1):
            if type(arg) is Function:
                waiting.append(index)
            elif arg in self.memo:
                arg = self.memo[arg]
            else:
                arg = yield self.visit(arg)
            parts.append(arg)
        is_early = any(parts[index] not in self.memo for index in waiting)
        if is_early and (result := self.ahead(term.rebuild(tuple(parts)))) is not None:
            return result, False
        for index in waiting:
            parts[index] = yield self.visit(parts[index])
        return term.rebuild(tuple(parts)), True

    def branches(self, term: If | Match) -> Visited:
        old, *arms = term.children()
        subject = yield self.visit(old)
        if (result := self.ahead(term.rebuild((subject, *arms)))) is not None:
            return result, False
        key = None if term.effect or self.muted else (term, *self.ctx.functions[-1:])
        if key in self.branched and self.may_repeat(term, self.branched[key]):
            return self.branched[key], True
        new = []
        for arm in arms:
            new.append((yield self.clause(arm) if type(arm) is Clause else self.scope(arm)))
        result = term.rebuild((subject, *new))
        if key is not None:
            self.branched[key] = result
        return result, True

    def may_repeat(self, term: Expr, result: Expr) -> bool:
        """Whether all that the result for a term in another branch uses is in scope here too."""
        own = set(free_vars(term))
        return all(var in own or self.memo.get(var) is var for var in free_vars(result))

    def clause(self, clause: Clause) -> Task[Clause]:
        clause = self.unshared(clause, binders(clause))
        mark = len(self.memo)
        variables = {var: self.declare(var) for var in binders(clause)}
        body = yield self.scope(clause.body)
        if variables:
            truncate(self.memo, mark)
        same = all(new is old for old, new in variables.items())
        return Clause(clause.pattern if same else transform(clause.pattern, _same, variables), body)


def _same(term: Term) -> Term:
    return term

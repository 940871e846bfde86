"""What the forward sweep does to scopes and blocks.

Rules see a `SeqExpr` and each of its blocks before the bindings in them, and the `Result` after.
Finished bindings go to the open block of the `Environment`.

Blocks that stand as an operand are a scope of their own. Blocks that a rule answers with are not:
their bindings join the open block, before the binding in which the rule fired.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import overload

from termir.ir import (
    Binding,
    BindingBlock,
    Block,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    SeqExpr,
    Tuple,
    Var,
    seq,
)
from termir.rewrite.run import Run
from termir.term import Task, Term, find_all, refresh

from .answers import Rebind, Result
from .bindings import BindingSweep
from .environment import Frame
from .forms import bound_by, is_atom
from .law import lawful
from .roots import Region
from .site import State
from .together import Together


class BlockSweep(BindingSweep):
    def __init__(self, run: Run, state: State) -> None:
        super().__init__(run, state)
        self.answered_blocks: SeqExpr | None = None
        """A rule's latest answer, if that is blocks which have yet to join the open block."""
        self.has_several_roots = bool(run.forward.rooted_at(Together))
        self._may_rebind = False
        """Whether the blocks that rules are seeing have yet to bind their variables."""

    def accept(self, before: Term, after: object) -> object:
        after = lawful(before, after, self.state)
        if type(after) is SeqExpr:
            self.answered_blocks = after
        return None if type(after) is Rebind and not self._may_rebind else after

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
        # A function has tables of its own. Without bindings, all that was learnt holds outside.
        if is_branch and (frame.blocks or type(body) is SeqExpr):
            env.forget(mark)
        return seq(frame.blocks, result)

    def merge(self, term: SeqExpr) -> Task[Expr]:
        """Add the bindings of a right side to the open block, and give its result."""
        return self.bindings_and_result(self.ready_to_merge(term))

    def ready_to_merge(self, term: SeqExpr) -> SeqExpr:
        """The blocks with variables that are new, and that are local if the open block's are."""
        self.answered_blocks = None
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
            term, self.answered_blocks = answer, None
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
        if term.head in self.ruleless:
            return None
        self._may_rebind = True
        answer: Expr | Sequence[Block] | Rebind | None = self.fire(term)
        self._may_rebind = False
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

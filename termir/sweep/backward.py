"""The backward sweep: from the end of each block to its start, where liveness is known."""

from __future__ import annotations

from functools import cached_property
from typing import ClassVar

from termir.ir import Binding, Call, Effect, Expr, SeqExpr, Var, VarBinding, seq
from termir.rewrite.run import Run
from termir.rewrite.walker import Entered, Walker
from termir.term import Term, TermirError, postorder
from termir.term.walk import KindTest

from .answers import DROP, Alias, Drop
from .law import lawful
from .site import Site, State


class Orphans:
    """The variables that the firings of a forward sweep may have left unused."""

    def __init__(self, forward: State) -> None:
        self._forward = forward
        self._seen: set[Term] = set()

    @cached_property
    def variables(self) -> set[Term]:
        forward = self._forward
        released = [term for *_, terms in forward.journal.changes for term in terms or ()]
        made = {forward.renaming.replaced.get(var, var) for var in forward.naming.made}
        return self.used_by(*released) | made

    def used_by(self, *terms: Term) -> set[Term]:
        seen, replaced = self._seen, self._forward.renaming.replaced
        parts = postorder(*terms, enter=lambda part: part.interned and part not in seen)
        seen.update(parts)
        return {replaced.get(part, part) for part in parts if not part.interned}


class Backward(Walker):
    """What has been visited is what is live, so `results` is the set of live variables."""

    sort = Expr
    leaves = KindTest(())

    def __init__(self, run: Run, state: State, orphans: Orphans | None) -> None:
        super().__init__(run, run.backward, state.journal, Site(state.journal.root, state))
        self.state = state
        self.orphans = orphans
        self.top_down = False
        state.live = self.results

    def accept(self, before: Term, after: object) -> object:
        after = lawful(before, after, self.state)
        renames = (
            isinstance(after, Binding)
            and isinstance(before, Binding)
            and after.var is not before.var
        )
        if renames or type(after) is Alias:
            raise TermirError("a backward rule cannot replace a variable: its uses are behind it")
        return after

    def is_orphan(self, binding: Binding) -> bool:
        orphans = self.orphans
        if orphans is None or binding.var not in orphans.variables:
            return False
        if binding.value.effect is Effect.EFFECTFUL or any(
            s in self.results for s in binding.sizes
        ):
            return False
        orphans.variables.update(orphans.used_by(binding.value))
        return True

    def blocks(self, term: SeqExpr) -> Entered:
        live, fire, has_rules = self.results, self.fire, bool(self.index.rules)
        body = yield self.visit(term.body)
        blocks = []
        for block in reversed(term.blocks):
            kept: list[Binding] = []
            for binding in reversed(block.bindings):
                if binding.var not in live and self.is_orphan(binding):
                    continue
                answer: Binding | Drop | None = fire(binding) if has_rules else None
                if answer is not None:
                    if answer is DROP:
                        continue
                    binding = answer
                value = binding.value
                if type(value) is Call and type(binding) is VarBinding and not value.ty_args:
                    # Nearly every binding of a model: a call of variables, with nothing to enter.
                    for arg in value.args:
                        if live.get(arg) is not arg:
                            if not isinstance(arg, Var) or arg.ty.is_open:
                                break
                            live[arg] = arg
                    else:
                        if binding.var in live or not binding.var.ty.is_open:
                            kept.append(binding)
                            continue
                yield self.visit(binding.var)
                new = yield self.visit(value)
                kept.append(binding if new is value else binding.replace(value=new))
            bindings = tuple(kept[::-1])
            blocks.append(block if bindings == block.bindings else type(block)(bindings))
        unchanged = body is term.body and tuple(blocks[::-1]) == term.blocks
        return term if unchanged else seq(blocks[::-1], body), True

    cases: ClassVar = {SeqExpr: blocks}

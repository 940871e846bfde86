"""The backward sweep: from the end of each block to its start, where liveness is known."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from termir.ir import Binding, Call, Effect, Expr, SeqExpr, Var, VarBinding, seq
from termir.rewrite import Rule, Run, Walker
from termir.term import Task, Term, TermirError, postorder

from .context import Site
from .law import lawful
from .sites import DROP, Alias


class Orphans:
    """The variables that the firings of a forward sweep may have left unused."""

    def __init__(self, ctx: Site, replaced: Mapping[Any, Any]) -> None:
        self._ctx = ctx
        self._replaced = replaced
        self._seen: set[Term] = set()

    @cached_property
    def variables(self) -> set[Any]:
        found = {self._replaced.get(var, var) for var in self._ctx.made}
        released = [term for *_, terms in self._ctx.changes for term in terms or ()]
        return found | self.used_by(*released)

    def used_by(self, *terms: Term) -> set[Any]:
        seen = self._seen
        parts = postorder(*terms, enter=lambda part: part.interned and part not in seen)
        seen.update(parts)
        return {self._replaced.get(part, part) for part in parts if not part.interned}


class Backward(Walker):
    """What has been visited is what is live, so the memo is the set of live variables."""

    sort = Expr
    ctx: Site

    def __init__(self, run: Run, ctx: Site, orphans: Orphans | None) -> None:
        super().__init__(run, run.backward, ctx)
        self.orphans = orphans
        self.top_down = False
        self.has_rules = bool(run.backward.rules)
        ctx.live = self.memo

    def handler(self, term: Term) -> Any:
        return Backward.seq if type(term) is SeqExpr else None

    def accept(self, rule: Rule, before: Any, after: Any) -> Any:
        after = lawful(before, after, self.ctx)
        if type(after) is Alias or (isinstance(after, Binding) and after.var is not before.var):
            raise TermirError("a backward rule cannot replace a variable: its uses are behind it")
        return after

    def is_orphan(self, binding: Binding) -> bool:
        orphans = self.orphans
        if orphans is None or binding.var not in orphans.variables:
            return False
        if binding.value.effect is Effect.EFFECTFUL or any(s in self.memo for s in binding.sizes):
            return False
        orphans.variables.update(orphans.used_by(binding.value))
        return True

    def seq(self, term: SeqExpr) -> Task[tuple[Expr, bool]]:
        live, fire, has_rules = self.memo, self.fire, self.has_rules
        body = yield self.visit(term.body)
        blocks = []
        for block in reversed(term.blocks):
            kept: list[Binding] = []
            for binding in reversed(block.bindings):
                if binding.var not in live and self.is_orphan(binding):
                    continue
                if has_rules and (answer := fire(binding)) is not None:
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

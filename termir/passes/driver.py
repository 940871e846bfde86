"""Applies a rule set to a tensor expression or a module, sweep by sweep."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count
from typing import Any

from termir.ir import Expr, Function, Module, Tuple, Var
from termir.rewrite import Observer, Rule, RuleSet, Run, rewrite
from termir.term import TermirError, collector_paused, postorder, trampoline

from .backward import Backward, Orphans
from .context import Site
from .forward import Forward
from .sites import DROP, Define
from .workspace import Workspace

_NO_RULES = RuleSet()
_UNKNOWN: Any = object()


def _is_for_definitions(rule: Rule) -> bool:
    return rule.lhs.language is Define


def _swept(sweep: Forward, term: Expr) -> Any:
    return trampoline(sweep.visit(term) if type(term) is Function else sweep.scope(term))


def _sweeps(term: Any, run: Run, workspace: Workspace | None) -> Any:
    """Forward, then backward, and again while a rule may have missed something."""
    goes_forward = not all(map(_is_for_definitions, run.forward.rules))
    for rounds in count(1):
        start, orphans, stale = run.firings, None, False
        if goes_forward:
            forward = Forward(run, ctx := Site(term, workspace))
            result = _swept(forward, term)
            if run.firings > start and result is not term:
                term, stale = result, ctx.consulted
                if run.rules.drop_orphans and (ctx.bound or ctx.made):
                    orphans = Orphans(ctx, forward.replaced)
        if run.backward.rules or orphans:
            middle, ctx = run.firings, Site(term, workspace)
            term = trampoline(Backward(run, ctx, orphans).visit(term))
            stale |= run.firings > middle and (ctx.consulted or goes_forward)
        if not (stale and run.repeats(rounds, [term])):
            break
    return term


@rewrite.register(Expr)
def _rewrite_term(term: Expr, rules: RuleSet, observer: Observer | None) -> Any:
    return _sweeps(term, Run(rules, observer, lambda: len(postorder(term))), None)


def _function(name: str, function: Function, run: Run, workspace: Workspace) -> bool:
    """Rewrite one function, and say whether the result depends on the rest of the module."""
    known = run.rules.results if run.observer is None and run.rules.order != "once" else {}
    result = known.get(function, _UNKNOWN)
    workspace.current, workspace.touched = name, False
    if result is _UNKNOWN:
        try:
            result = _sweeps(function, run, workspace)
            if type(result) is not Function:
                raise TermirError("the rules turned it into something other than a function")
        except TermirError as error:
            if error.span is None:
                error.message = f"in @{name}: {error.message}"
            raise
        result = None if result is function else result  # a value must not hold its weak key
        if not workspace.touched:
            known[function] = result
    if result is not None:
        workspace.changed[name] = result
    return workspace.touched


def _definitions(run: Run, workspace: Workspace) -> None:
    """Try the rules for whole definitions, all on the same module."""
    if not any(map(_is_for_definitions, run.forward.rules)):
        return
    sweep = Forward(run, Site(Tuple(), workspace))
    for name, function in workspace.module.definitions:
        workspace.current = name
        sweep.ctx.begin(function)
        answer = sweep.fire(Define(name, function))
        if answer is not None:
            workspace.changed[name] = None if answer is DROP else answer


@rewrite.register(Module)
def _rewrite_module(module: Module, rules: RuleSet, observer: Observer | None) -> Module:
    run = Run(rules, observer, lambda: len(postorder(*module.values())))
    workspace = Workspace(module)
    finished: set[Any] = set()
    for rounds in count(1):
        pending = [pair for pair in workspace.module.functions() if pair[1] not in finished]
        depends = False
        for name, function in pending:
            if _function(name, function, run, workspace):
                depends = True
            else:
                finished.add(workspace.changed.get(name, function))
            while workspace.queue and rules.order == "innermost":
                added = workspace.queue.popleft()
                if type(new := workspace.changed.get(added)) is Function:
                    pending.append((added, new))
        again = workspace.commit() and depends
        _definitions(run, workspace)
        workspace.queue.clear()
        again |= workspace.commit()
        if not (again and run.repeats(rounds, workspace.module.values())):
            break
    return workspace.module


def propagate(term: Expr, mapping: Mapping[Var, Any]) -> Any:
    """Replace free variables or sizes, and infer again the type of all that depends on them.

    A variable whose type changes is replaced in its definition and all its uses together.
    """
    sweep = Forward(Run(_NO_RULES, None, int), Site(term, None))
    sweep.replaced |= mapping
    with collector_paused():
        return _swept(sweep, term)

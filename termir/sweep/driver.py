"""Applies a rule set to a tensor expression or a module, sweep by sweep."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count
from typing import TypeVar, overload
from weakref import WeakKeyDictionary

from termir.ir import Definition, Expr, Function, Module, Size
from termir.rewrite import Observer, Rule
from termir.rewrite.run import Order, Plan, Run
from termir.rewrite.walker import rewrite
from termir.term import Term, TermirError, Variable, collector_paused, postorder, trampoline

from .answers import DROP, Define, Drop
from .backward import Backward, Orphans
from .forward import Forward
from .relevance import Relevance
from .site import State
from .workspace import Workspace

V = TypeVar("V", bound=Variable)
_NO_RULES = Plan(())
_RELEVANCE: WeakKeyDictionary[Plan, Relevance] = WeakKeyDictionary()


def _relevance(plan: Plan) -> Relevance:
    return _RELEVANCE.get(plan) or _RELEVANCE.setdefault(plan, Relevance(plan.rules))


def _is_for_definitions(rule: Rule) -> bool:
    return rule.lhs.language is Define


def _forward(term: Expr, run: Run, state: State) -> Expr:
    sweep = Forward(run, state)
    return _expression(
        trampoline(sweep.visit(term) if type(term) is Function else sweep.scope(term))
    )


def _expression(term: Term) -> Expr:
    assert isinstance(term, Expr)  # the law lets only an expression replace one
    return term


def _sweeps(term: Expr, run: Run, workspace: Workspace | None) -> Expr:
    """Forward, then backward, and again while a rule may have missed something."""
    goes_forward = not all(map(_is_for_definitions, run.forward.rules))
    for rounds in count(1):
        firings, orphans, is_stale = run.firings, None, False
        if goes_forward:
            result = _forward(term, run, state := State(term, workspace, run))
            if run.firings > firings and result is not term:
                term, is_stale = result, state.journal.consulted
                if not run.plan.keep_orphans and (state.renaming.bound or state.naming.made):
                    orphans = Orphans(state)
        if run.backward.rules or orphans:
            firings, state = run.firings, State(term, workspace, run)
            term = _expression(trampoline(Backward(run, state, orphans).visit(term)))
            is_stale |= run.firings > firings and (state.journal.consulted or goes_forward)
        if not (is_stale and run.repeats(rounds, [term])):
            break
    return term


@rewrite.register
def _rewrite_term(term: Expr, plan: Plan, observer: Observer | None) -> Expr:
    return _sweeps(term, Run(plan, observer, lambda: len(postorder(term))), None)


def _function(name: str, function: Function, run: Run, workspace: Workspace) -> bool:
    """Rewrite one function, and say whether the result depends on the rest of the module."""
    remembers = run.observer is None and run.plan.order is not Order.ONCE
    known = run.plan.results[workspace.is_alone] if remembers else {}
    workspace.current, workspace.touched = name, False
    if function in known:
        result = known[function]
    elif run.observer is None and not _relevance(run.plan)(function):
        result = None
    else:
        try:
            result = _sweeps(function, run, workspace)
            if type(result) is not Function:
                raise TermirError("the rules turned it into something other than a function")
        except TermirError as error:
            error.inside(f"@{name}")
            raise
        result = None if result is function else result  # a value must not hold its weak key
        if not workspace.touched:
            known[function] = result
    if type(result) is Function:
        workspace.changed[name] = result
    return workspace.touched


def _definitions(run: Run, workspace: Workspace) -> None:
    """Try the rules for whole definitions, all on the same module."""
    if not any(map(_is_for_definitions, run.forward.rules)):
        return
    for name, function in workspace.module.definitions:
        workspace.current = name
        sweep = Forward(run, State(function, workspace, run))
        answer: Definition | Drop | None = sweep.fire(Define(name, function))
        if answer is not None:
            workspace.changed[name] = None if answer is DROP else answer


@rewrite.register
def _rewrite_module(module: Module, plan: Plan, observer: Observer | None) -> Module:
    run = Run(plan, observer, lambda: len(postorder(*module.values())))
    workspace = Workspace(module)
    finished: set[Definition | None] = set()
    for rounds in count(1):
        pending = [pair for pair in workspace.module.functions() if pair[1] not in finished]
        depends = False
        for name, function in pending:
            if _function(name, function, run, workspace):
                depends = True
            else:
                finished.add(workspace.changed.get(name, function))
            while workspace.queue and plan.order is Order.INNERMOST:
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


@overload
def propagate(term: Function, mapping: Mapping[V, Expr | Size]) -> Function: ...
@overload
def propagate(term: Expr, mapping: Mapping[V, Expr | Size]) -> Expr: ...
def propagate(term: Expr, mapping: Mapping[V, Expr | Size]) -> Expr:
    """Replace free variables or sizes, and infer again the type of all that depends on them.

    A variable whose type changes is replaced in its definition and all its uses together.
    """
    state = State(term)
    for var, new in mapping.items():
        if isinstance(new, Expr):
            state.renaming.replaced[var] = new
        else:
            state.renaming.sizes[var] = new
    with collector_paused():
        return _forward(term, Run(_NO_RULES, None, int), state)

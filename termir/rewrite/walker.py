"""The one traversal that rewrites: each distinct term once, on an explicit stack."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import singledispatch
from itertools import count
from typing import Any, ClassVar, TypeAlias, TypeVar

from termir.term import Task, Term, TermirError, Variable, brief, postorder, trampoline
from termir.term.errors import describe_error
from termir.term.node import EXIT
from termir.term.walk import KindTest

from .context import Context
from .errors import RuleError
from .index import Index
from .journal import Journal
from .observer import Observer
from .rule import Rule
from .run import Order, Plan, Run

T = TypeVar("T", bound=Term)
Entered: TypeAlias = Task[tuple[Term, bool]]
"""A term rebuilt from its rewritten parts, and True; or one to visit in its place, and False."""


class Walker:
    """Rewrites a term of any language. A language with blocks or types refines the hooks."""

    sort: ClassVar[type[Term]] = Term
    """The terms that a bare wildcard on the left matches."""
    leaves: ClassVar[KindTest] = KindTest(Variable)
    """The kinds whose children are not rewritten."""
    cases: ClassVar[Mapping[type[Term], Callable[..., Entered]]] = {}
    """The method that enters each kind that takes more than rewriting its children."""

    def __init__(self, run: Run, index: Index, journal: Journal, ctx: Context) -> None:
        self.run = run
        self.index = index
        self._groups = index.groups
        self.journal = journal
        self.ctx = ctx
        self.results: dict[Term, Term] = {}
        """The result for each term met in this scope; so also the substitution."""
        self.innermost = run.plan.order is Order.INNERMOST
        self.top_down = run.plan.order is Order.TOP_DOWN
        self.muted = run.is_over
        """Whether rules are held back, while a right side that is final is put in place."""
        self._unfolding: set[Term] = set()
        """Top-down, the terms whose right side is being visited; inside it they do not fire."""

    def accept(self, before: Term, after: object) -> object:
        """What a rule's answer stands for; None to decline it."""
        if not isinstance(after, Term):
            raise TermirError(f"expected a term or None, found {brief(after)}")
        return after

    def place(self, result: Term) -> Task[Term]:
        """A right side that is not to be rewritten further, ready to stand in the output."""
        yield from ()
        return result

    def fire(self, term: Term) -> Any:
        """The answer of the first rule that fires at the root of the term, or None.

        What sort of answer suits the term is for `accept` to check, and for the caller to state.
        """
        try:
            group = self._groups[term.head]
        except KeyError:
            group = self.index.group(term, self.sort)
        if group is None or self.muted:
            return None
        ctx = self.ctx
        children, known = term.children(), ctx.definitions
        if len(children) < 2:
            key: Hashable = (known.get(a := children[0], a).head,) if children else ()
        elif known:
            a, b = children[0], children[1]
            key = (known.get(a, a).head, known.get(b, b).head)
        else:
            key = (children[0].head, children[1].head)
        candidates = group.get(key)
        if candidates is None:
            candidates = self.index.select(group, key, tuple(map(ctx.value, children[:2])))
        for rule, matcher in candidates:
            try:
                answer = matcher(term, ctx)
                if answer is not None:
                    answer = self.accept(term, answer)
            except (Exception, SystemExit) as error:
                raise blame(rule, term, error) from error
            if self.journal.undo:
                self.journal.end_attempt(accepted=answer is not None)
            if answer is not None:
                self.muted = self.run.fired(rule, term, answer)
                if self.journal.undo:  # an observer has tried other rules here
                    self.journal.end_attempt(accepted=False)
                return answer
        return None

    def rebuilt(self, term: T, wanted: list[Term]) -> T | None:
        """The term over its children's results; None if some have none, which go on `wanted`."""
        children, results = term.children(), self.results
        if len(children) == 2:  # the usual cases come without a loop
            a, b = children
            x, y = results.get(a), results.get(b)
            if y is None:
                wanted.append(b)
            if x is None:
                wanted.append(a)
            elif y is not None:
                return term if x is a and y is b else term.rebuild((x, y))
            return None
        if len(children) == 1:
            x = results.get(children[0])
            if x is None:
                wanted += children
                return None
            return term if x is children[0] else term.rebuild((x,))
        new = []
        changed = False
        for child in children:
            x = results.get(child)
            if x is None:
                wanted += children[::-1]
                return None
            if x is not child:
                changed = True
            new.append(x)
        return term.rebuild(tuple(new)) if changed else term

    def visit(self, root: Term) -> Task[Term]:
        """The result for a term."""
        results, cases, changes = self.results, self.cases, self.journal.changes
        rebuilt, fire, leaves = self.rebuilt, self.fire, self.leaves
        innermost, top_down = self.innermost, self.top_down
        tried = set()
        stack = [root]
        # For each `EXIT`: a term, its rebuilt form, the term whose result is theirs, and `muted`.
        waiting: list[tuple[Term, Term, Term, bool]] = []
        while stack:
            term = stack[-1]
            if term is EXIT:
                stack.pop()
                original, renewed, stand_in, muted = waiting.pop()
                results[original] = results[renewed] = results[stand_in]
                self.muted = muted or self.run.is_over
                continue
            if term in results:
                stack.pop()
                continue

            # Top-down, rules come before the children.
            if top_down and term not in tried and term not in self._unfolding:
                tried.add(term)
                if (answer := fire(term)) is not None:
                    self.journal.replaced(term, answer)
                    self._unfolding.add(term)
                    results[term] = yield self._below(answer)
                    self._unfolding.remove(term)
                    continue

            # The children.
            if (kind := type(term)) in cases:
                new, is_rebuilt = yield cases[kind](self, term)
                if not is_rebuilt:
                    changes.append((term, new, None))
                    waiting.append((term, term, new, self.muted))
                    stack += (EXIT, new)
                    continue
            elif leaves[kind]:
                new = term
            elif (new := rebuilt(term, stack)) is None:
                continue
            stack.pop()
            if new is not term:
                changes.append((term, new, None))
                if innermost and new in results:
                    results[term] = results[new]
                    continue

            # The root.
            answer = None if top_down else fire(new)
            if answer is None:
                results[term] = new
                if innermost:
                    results[new] = new
                continue
            changes.append((new, answer, new.children()))
            if not innermost:
                results[term] = yield self.place(answer)
            elif answer in results:
                results[term] = results[new] = results[answer]
            else:
                waiting.append((term, new, answer, self.muted))
                stack += (EXIT, answer)
        return results[root]

    def _below(self, term: Term) -> Task[Term | None]:
        """The term with all but its root visited, which is not the result for the term itself."""
        if (case := self.cases.get(type(term))) is not None:
            new, is_rebuilt = yield from case(self, term)
            result: Term = new if is_rebuilt else (yield self.visit(new))
            return result
        if self.leaves[type(term)]:
            return self.results.get(term, term)
        for child in term.children():
            yield self.visit(child)
        return self.rebuilt(term, [])


def blame(rule: Rule, term: Term, error: BaseException) -> TermirError:
    """The error to report when a rule raises. Our errors keep their class and gain its name."""
    if isinstance(error, TermirError) and error.blames_input:
        return type(error)(f"{error.message} (rule {rule.name})", error.span)
    cause = error.message if isinstance(error, TermirError) else describe_error(error)
    return RuleError(f"rule {rule.name}, on {brief(term)}: {cause}", rule.span)


@singledispatch
def rewrite(subject: object, plan: Plan, observer: Observer | None) -> Any:
    """Carry out a plan, giving a subject of the same sort. A language may register its sweeps."""
    raise TermirError(f"rules apply to a module or a term, found {brief(subject)}")


@rewrite.register
def _rewrite_term(subject: Term, plan: Plan, observer: Observer | None) -> Term:
    equations = plan.equations
    if equations is not None and (observer is None or equations.is_conditional):
        normal = equations.attempt(subject, observer)
        if normal is not None:
            return normal
    run = Run(plan, observer, lambda: len(postorder(subject)))
    term = subject
    for rounds in count(1):
        journal = Journal(term, run.spent)
        term = trampoline(Walker(run, run.forward, journal, Context(term, journal)).visit(term))
        if not (journal.changes and journal.consulted and run.repeats(rounds, [term])):
            break
    return term

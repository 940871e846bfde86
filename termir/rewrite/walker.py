"""The one traversal that rewrites: each distinct term once, on an explicit stack."""

from __future__ import annotations

from collections.abc import Callable
from functools import singledispatch
from itertools import count
from typing import TYPE_CHECKING, Any

from termir.term import Task, Term, TermirError, brief, postorder, trampoline

from .context import Context
from .errors import RuleError
from .index import Index
from .rule import Rule
from .run import Observer, Run

if TYPE_CHECKING:
    from .ruleset import RuleSet

LEAF: Any = object()
_NEW: Any = object()

Handler = Callable[[Any, Any], Task[tuple[Any, bool]]]
"""A walker's method for the inside of a node. Gives it rebuilt and True, or a stand-in and False.

It is kept unbound: a walker that held its own methods would keep its tables until a collection.
"""


class Walker:
    """Rewrites a term of any language. A language with blocks or types refines the hooks."""

    sort: type = Term
    """The terms that a bare wildcard on the left matches."""

    def __init__(self, run: Run, index: Index, ctx: Context) -> None:
        self.run = run
        self.index = index
        self.groups = index.groups
        self.ctx = ctx
        ctx.spent = run.spent
        self.memo: dict[Any, Any] = {}
        """The result for each term met in this scope; so also the substitution."""
        self.handlers = run.handlers[type(self)]
        self.innermost = run.rules.order == "innermost"
        self.top_down = run.rules.order == "top_down"
        self.unfolding: set[Any] = set()
        """Top-down, the terms whose right side is being visited; inside it they do not fire."""
        self.muted = run.is_over
        """Whether rules are held back, while a right side that is final is put in place."""

    def handler(self, term: Term) -> Any:
        """`LEAF`, a `Handler`, or None, for how terms of this one's kind are entered."""
        return None if term.interned else LEAF

    def accept(self, rule: Rule, before: Any, after: Any) -> Any:
        """What a rule's result stands for; None to decline it."""
        if not isinstance(after, Term):
            raise TermirError(f"expected a term or None, found {brief(after)}")
        return after

    def fire(self, term: Any) -> Any:
        """The result of the first rule that fires at the root of the term, or None."""
        group = self.groups.get(term.head, _NEW)
        if group is _NEW:
            group = self.index.group(term, self.sort)
        if group is None or self.muted:
            return None
        ctx = self.ctx
        children = term.children()
        if len(children) < 2:
            key: Any = (ctx.value(children[0]).head,) if children else ()
        elif known := ctx.definitions:
            a, b = children[0], children[1]
            key = (known.get(a, a).head, known.get(b, b).head)
        else:
            key = (children[0].head, children[1].head)
        candidates = group.get(key)
        if candidates is None:
            candidates = self.index.select(group, key, tuple(map(ctx.value, children[:2])))
        for rule, matcher in candidates:
            try:
                result = matcher(term, ctx)
                if result is None or (result := self.accept(rule, term, result)) is None:
                    continue
            except Exception as error:
                raise blame(rule, term, error) from error
            self.muted = self.run.fired(rule, term, result)
            return result
        return None

    def rebuilt(self, term: Any, wanted: list[Any]) -> Any:
        """The term over its children's results; None if some have none, which go on `wanted`."""
        children, memo = term.children(), self.memo
        if len(children) == 2:
            a, b = children
            x, y = memo.get(a), memo.get(b)
            if y is None:
                wanted.append(b)
            if x is None:
                wanted.append(a)
            elif y is not None:
                return term if x is a and y is b else term.rebuild((x, y))
            return None
        new = []
        changed = False
        for child in children:
            x = memo.get(child)
            if x is not child:
                if x is None:
                    wanted += children[::-1]
                    return None
                changed = True
            new.append(x)
        return term.rebuild(tuple(new)) if changed else term

    def visit(self, root: Any) -> Task[Any]:
        """The result for a term. On the stack, a tuple says whose result another term's is."""
        memo, handlers, changes = self.memo, self.handlers, self.ctx.changes
        rebuilt, fire = self.rebuilt, self.fire
        innermost, top_down = self.innermost, self.top_down
        tried = set()
        stack = [root]
        while stack:
            term = stack[-1]
            if type(term) is tuple:
                old, new, stand_in, muted = stack.pop()
                memo[old] = memo[new] = memo[stand_in]
                self.muted = muted or self.run.is_over
                continue
            if term in memo:
                stack.pop()
                continue
            if top_down and term not in tried and term not in self.unfolding:
                tried.add(term)
                if (result := fire(term)) is not None:
                    changes.append((term, result, term.children()))
                    self.unfolding.add(term)
                    memo[term] = yield self.below(result)
                    self.unfolding.remove(term)
                    continue
            try:
                handler = handlers[type(term)]
            except KeyError:
                handler = handlers[type(term)] = self.handler(term)
            if handler is None:
                new = rebuilt(term, stack)
                if new is None:
                    continue
            elif handler is LEAF:
                new = term
            else:
                new, is_rebuilt = yield handler(self, term)
                if not is_rebuilt:
                    changes.append((term, new, None))
                    stack += ((term, term, new, self.muted), new)
                    continue
            stack.pop()
            if new is not term:
                changes.append((term, new, None))
                if innermost and new in memo:
                    memo[term] = memo[new]
                    continue
            result = None if top_down else fire(new)
            if result is None:
                memo[term] = new
                if innermost:
                    memo[new] = new
                continue
            changes.append((new, result, new.children()))
            if not innermost:
                memo[term] = yield self.place(result)
            elif result in memo:
                memo[term] = memo[new] = memo[result]
            else:
                stack += ((term, new, result, self.muted), result)
        return memo[root]

    def below(self, term: Any) -> Task[Any]:
        """The term with all but its root visited, which is not the result for the term itself."""
        handler = self.handler(term)
        if handler is LEAF:
            return self.memo.get(term, term)
        if handler is None:
            for child in term.children():
                yield self.visit(child)
            new = self.rebuilt(term, [])
        else:
            new, is_rebuilt = yield handler(self, term)
            if not is_rebuilt:
                return (yield self.visit(new))
        return new

    def place(self, result: Any) -> Task[Any]:
        """A right side that is not to be rewritten further, ready to stand in the output."""
        yield from ()
        return result


def blame(rule: Rule, term: Any, error: Exception) -> TermirError:
    """The error to report when a rule raises. Our errors keep their class and gain its name."""
    cause = error.message if isinstance(error, TermirError) else f"{type(error).__name__}: {error}"
    message = f"rule {rule.name}, on {brief(term)}: {cause}"
    if isinstance(error, TermirError) and error.blames_input:
        return type(error)(f"{error.message} (rule {rule.name})", error.span)
    return RuleError(message, rule.span)


@singledispatch
def rewrite(subject: Any, rules: RuleSet, observer: Observer | None) -> Any:
    """Apply a rule set. A language with its own sweeps registers them here."""
    if not isinstance(subject, Term):
        raise TermirError(f"rules apply to a module or a term, found {brief(subject)}")
    equations = rules.equations
    if equations is not None and (observer is None or equations.is_conditional):
        normal = equations.attempt(subject, observer)
        if normal is not None:
            return normal
    run = Run(rules, observer, lambda: len(postorder(subject)))
    term = subject
    for rounds in count(1):
        ctx = Context(term)
        term = trampoline(Walker(run, run.forward, ctx).visit(term))
        if not (ctx.changes and ctx.consulted and run.repeats(rounds, [term])):
            break
    return term

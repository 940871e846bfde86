"""Traversals that are linear in the DAG and never recurse on the Python stack."""

from __future__ import annotations

import gc
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import update_wrapper
from types import GeneratorType
from typing import Any, Generic, TypeAlias, TypeVar, cast, overload

from .node import Term

R = TypeVar("R")
T = TypeVar("T", bound=Term)
F = TypeVar("F", bound=Callable[..., object])

Task: TypeAlias = Generator[Any, Any, R]
"""A recursive computation that writes `yield subtask` where it would have made a call.

Types cannot say that the value of a `yield` depends on what is yielded: annotate its target, or
use `subtask`.
"""


class KindTest(dict[type, bool]):
    """`issubclass` as a table, which is several times quicker than `isinstance` on terms."""

    def __init__(self, kinds: type | tuple[type, ...]) -> None:
        self.kinds = kinds

    def __missing__(self, kind: type) -> bool:
        return self.setdefault(kind, issubclass(kind, self.kinds))


@contextmanager
def collector_paused() -> Iterator[None]:
    """Terms hold no cycles, so the cyclic collector only slows down work that makes many."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def trampoline(task: Task[R]) -> R:
    """Run a task and its subtasks on a stack of our own. Exceptions pass up as in calls."""
    stack: list[Task[R]] = []
    value: object = None
    error: Exception | None = None
    while True:
        try:
            subtask = task.send(value) if error is None else task.throw(error)
        except StopIteration as done:
            if not stack:
                result: R = done.value
                return result
            task, value, error = stack.pop(), done.value, None
        except Exception as raised:
            if not stack:
                error = None
                raise
            # A deep stack would otherwise leave a traceback as long as itself.
            task, error = stack.pop(), raised.with_traceback(None) if len(stack) > 50 else raised
        else:
            stack.append(task)
            task, value, error = subtask, None, None


def subtask(task: Task[R]) -> Task[R]:
    """`yield from subtask(t)` is `yield t` with the type of its result."""
    result: R = yield task
    return result


def postorder(*roots: Term, enter: Callable[[Term], bool] | None = None) -> list[Term]:
    """Each distinct subterm once, children first. A node that fails `enter` is a leaf."""
    order: list[Term] = []
    seen: set[Term] = set()
    above: list[tuple[Term, Iterator[Term]]] = []
    remaining = iter(roots)
    while True:
        for term in remaining:
            if term not in seen:
                seen.add(term)
                children = term.children() if enter is None or enter(term) else ()
                if not seen.issuperset(children):
                    above.append((term, remaining))
                    remaining = iter(children)
                    break
                order.append(term)
        else:
            if not above:
                return order
            term, remaining = above.pop()
            order.append(term)


def find_all(root: Term, kind: type[T]) -> list[T]:
    """Each distinct subterm of a kind, children first."""
    order = postorder(root)
    kinds = {found for found in set(map(type, order)) if issubclass(found, kind)}
    return cast(list[T], [term for term in order if type(term) in kinds] if kinds else [])


def transform(root: T, change: Callable[[Term], Term], memo: dict[Term, Term] | None = None) -> T:
    """Rebuild a term bottom-up, passing each rebuilt node through `change`.

    It is blind to scopes. A variable whose type changes becomes one new variable everywhere.
    Entries already in `memo` are taken as they are; share one to change several terms together.
    """
    done = {} if memo is None else memo
    for term in postorder(root, enter=lambda term: term not in done):
        if term not in done:
            old = term.children()
            new = tuple([done[child] for child in old])
            done[term] = change(term if new == old else term.rebuild(new))
    return cast(T, done[root])


class Visitor(Generic[R]):
    """A function of terms, defined by node kind as with `functools.singledispatch`.

    A case gets the result for another term with `(yield term)`, or a list of results with
    `(yield terms)`. Each distinct term is visited once in a call.
    """

    def __init__(self, default: Callable[..., Task[R] | R]) -> None:
        self._registered: dict[type, Callable[..., Task[R] | R]] = {object: default}
        self._cases: dict[type, Callable[..., Task[R] | R]] = {}
        update_wrapper(self, default)

    def register(self, *kinds: type) -> Callable[[F], F]:
        """Decorate the case for these kinds and those derived from them."""

        def add(case: F) -> F:
            for kind in kinds:
                self._registered[kind] = cast(Callable[..., Task[R] | R], case)
            self._cases.clear()
            return case

        return add

    def _dispatch(self, kind: type) -> Callable[..., Task[R] | R]:
        return self._registered[next(filter(self._registered.__contains__, kind.__mro__))]

    def __call__(self, term: Term, memo: dict[Term, R] | None = None) -> R:
        known = {} if memo is None else memo
        cases = self._cases
        # Each unfinished case, with its term, what it has asked for, and what its caller yet lacks.
        waiting: list[tuple[Task[R], Term, Term | tuple[Term, ...] | None, Iterator[Term]]] = []
        lacking = iter((term,))
        while True:
            for part in lacking:
                if part not in known:
                    kind = type(part)
                    case = cases.get(kind) or cases.setdefault(kind, self._dispatch(kind))
                    result = case(part)
                    if isinstance(result, GeneratorType):
                        waiting.append((result, part, None, lacking))
                        break
                    known[part] = cast(R, result)
            if not waiting:
                return known[term]
            task, part, asked, lacking = waiting.pop()
            try:
                if isinstance(asked, tuple):
                    request = task.send([known[each] for each in asked])
                else:
                    request = task.send(None if asked is None else known[asked])
            except StopIteration as done:
                known[part] = done.value
            else:
                asked = request if isinstance(request, Term) else tuple(request)
                waiting.append((task, part, asked, lacking))
                lacking = iter(asked if isinstance(asked, tuple) else (asked,))


@overload
def visitor(default: Callable[[T], Task[R]]) -> Visitor[R]: ...
@overload
def visitor(default: Callable[[T], R]) -> Visitor[R]: ...
def visitor(default: Callable[[T], Task[R] | R]) -> Visitor[R]:
    """Make a `Visitor` whose case for all other kinds is the decorated function."""
    return Visitor(default)

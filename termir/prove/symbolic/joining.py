"""Fewer runs: what was explored once is not run again, and cases that end alike become one.

A guard such as `fits(a, x) or fits(b, x)` can be true in dozens of ways, and what follows it is the
same for them all.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from types import TracebackType
from typing import Generic, NamedTuple, TypeVar

from pyrsistent import pmap

from ..errors import OutOfBudget
from .logic import Condition, both, conjuncts, either
from .paths import State, path, serials_after

T = TypeVar("T")


class _Outcome(NamedTuple, Generic[T]):
    values: tuple[T, ...]
    """The result, unless there is an error."""
    error: Exception | None
    origin: TracebackType | None = None

    def value(self) -> T:
        if self.error is not None:
            raise self.error.with_traceback(self.origin)
        return self.values[0]


def _attempted(run: Callable[[], T]) -> _Outcome[T]:
    try:
        return _Outcome((run(),), None)
    except OutOfBudget:
        raise
    except Exception as error:
        return _Outcome((), error, error.__traceback__)


def once(run: Callable[[], T]) -> T:
    """`run()`, which has no effect and gives an interned result. Later runs of the path skip it."""
    outcome, path().state = path().among(lambda: path().explore(partial(_attempted, run)))
    return outcome.value()


def joined(
    test: Hashable,
    run: Callable[[], T],
    key: Callable[[T], Hashable | None],
    absorbed: Mapping[Hashable, Hashable],
) -> T:
    """`run()`, which has no effect, with one case for all that give results with one key.

    If a result has no key, it is run as any other function is. `absorbed` gives, for some keys,
    that of a result which can stand for theirs.
    """
    before = path().state
    if before.positions or not path().joins:
        return run()

    def cases() -> Sequence[tuple[_Outcome[T], State] | None]:
        groups: dict[tuple[Hashable, Hashable], tuple[_Outcome[T], list[State]]] = {}
        with path().restoring(), path().hastily():
            for outcome in () if test in path().unjoined else path().each(partial(_attempted, run)):
                result = key(outcome.value()) if outcome.error is None else _text(outcome.error)
                if result is None:
                    path().unjoined.add(test)
                    break
                state = path().state
                links = frozenset(p for p in state.options.items() if isinstance(p[1], str))
                groups.setdefault((result, links), (outcome, []))[1].append(state)
        if test in path().unjoined:
            return [None]
        for own, equal in list(groups):
            if own in absorbed and (wider := (absorbed[own], equal)) in groups:
                groups[wider][1].extend(groups.pop((own, equal))[1])
        found = [(outcome, _union(before, states)) for outcome, states in groups.values()]
        return [case for case in found if len(found) == 1 or _can_occur(before, case[1])]

    if (case := path().among(cases)) is None:
        return run()
    outcome, path().state = case
    return outcome.value()


def _text(error: Exception) -> Hashable:
    return type(error), *[part for part in error.args if isinstance(part, str)]


def _can_occur(before: State, state: State) -> bool:
    return path().solver.is_possible(both(*state.facts[len(before.facts) :]), before.facts)


def _union(before: State, states: Sequence[State]) -> State:
    """A state that holds wherever one of these does. They all went on from `before`."""
    first, *others = states
    if not others:
        return first
    news = [[f for f in state.facts[len(before.facts) :] if not _is_guess(f)] for state in states]
    shared = [fact for fact in news[0] if all(fact in new for new in news)]
    rest = either(*[both(*[fact for fact in new if fact not in shared]) for new in news])
    options = dict(first.options)
    for name, known in first.options.items():
        if isinstance(known, tuple):
            each = [state.options.get(name, ()) for state in states]
            options[name] = tuple(dict.fromkeys(option for listed in each for option in listed))
    return first._replace(
        facts=(*before.facts, *shared, *[c for c in conjuncts(rest) if isinstance(c, Condition)]),
        derived=before.derived,
        options=pmap(options),
        notes=tuple(note for note in first.notes if all(note in s.notes for s in others)),
        memo=before.memo,
        serials=serials_after(states),
        is_joined=True,
    )


def _is_guess(fact: Condition) -> bool:
    """Whether it only says how a test of some unknown value went."""
    return all(name.startswith("guess.") for name in fact.free)

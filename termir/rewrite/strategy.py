"""Strategies, and the few ways to combine them. Each is a pass, and each can be pickled."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from types import MethodType
from typing import Any, Self, SupportsIndex, TypeAlias, TypeVar

from termir.term import TermirError, brief

from .errors import RuleError
from .observer import Firing, LoopError, Observer
from .rule import Rule

S = TypeVar("S")
_Subject: TypeAlias = Any
"""A term of some language, or a module. Only the step that takes it knows which."""

MAX_ITERATIONS = 1000


class Strategy:
    """A function from a module or term to another, which is the same object if nothing changed.

    `apply` takes the subject and an observer or None. `parts` are the strategies that it draws on.
    """

    name: str | None = None
    contract: Callable[[_Subject], bool] | None = None
    """What holds of every result; the tests check it."""
    remake: Callable[[], Strategy] | None = None
    """How another process gets the same strategy, if its steps are closures."""

    def __init__(
        self, apply: Callable[[_Subject, Observer | None], _Subject], *parts: Strategy
    ) -> None:
        self._apply = apply
        self.parts = parts
        self.keeps_meaning: bool = all(part.keeps_meaning for part in parts)
        """False if it changes what `main` takes or computes, so that it needs tests of its own."""
        self.rounds: bool = any(part.rounds for part in parts)
        """True if a step that is no rule may change the rounding, as an inexact rule does."""

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """Every rule that it may fire."""
        return tuple({rule: None for part in self.parts for rule in part.rules})

    def __call__(self, subject: S, observer: Observer | None = None) -> S:
        result: S = self._apply(subject, observer)
        return result

    def __rshift__(self, other: Step) -> Strategy:
        return sequence(self, other)

    def described(self, name: str, contract: Callable[[_Subject], bool] | None = None) -> Self:
        """The same strategy under a name, and with a contract if one is given."""
        result = copy(self)
        result.name, result.contract = name, contract or self.contract
        return result

    def changing_meaning(self) -> Self:
        """The same strategy, marked as one whose output is not meant to equal its input."""
        result = copy(self)
        result.keeps_meaning = False
        return result

    def inexact(self) -> Self:
        """The same strategy, marked as one that keeps results only up to rounding."""
        result = copy(self)
        result.rounds = True
        return result

    def only_for(self, kind: type) -> Self:
        """The same strategy, refusing any other input."""
        result = copy(self)
        result._apply = partial(_only_for, kind, self)
        return result

    def __copy__(self) -> Self:
        result = object.__new__(type(self))
        vars(result).update(vars(self), remake=None)
        if isinstance(self._apply, MethodType) and self._apply.__self__ is self:
            result._apply = MethodType(self._apply.__func__, result)  # for its own options
        return result

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        return super().__reduce_ex__(protocol) if self.remake is None else (self.remake, ())

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "rules"}

    def __repr__(self) -> str:
        return f"<{self.name or type(self).__name__}: {len(self.rules)} rules>"


Step: TypeAlias = Strategy | Rule | Callable[[_Subject], _Subject]
"""What a combinator takes: a strategy, a rule, or a function of a module or term."""


def as_strategy(step: Step) -> Strategy:
    """A strategy as it is; a rule as a set of one; a function of a module as a step."""
    made = Rule.set_of(step) if isinstance(step, Rule) else step
    if isinstance(made, Strategy):
        return made
    if not callable(made):
        raise RuleError(f"expected a rule, a rule set or a pass, found {made!r}")
    return Strategy(partial(_function, made))


def sequence(*steps: Step) -> Strategy:
    """Each step on the result of the one before; also written `a >> b`."""
    parts = [as_strategy(step) for step in steps]
    return Strategy(partial(_sequence, parts), *parts)


def choice(*steps: Step) -> Strategy:
    """The first step that changes anything."""
    parts = [as_strategy(step) for step in steps]
    return Strategy(partial(_choice, parts), *parts)


def repeat(step: Step, times: int) -> Strategy:
    """The step this many times, or until it changes nothing."""
    part = as_strategy(step)
    return Strategy(partial(_repeat, part, times), part)


def fixpoint(step: Step, max_rounds: int = MAX_ITERATIONS) -> Strategy:
    """The step until it changes nothing. More rounds than this are an error."""
    part = as_strategy(step)
    return Strategy(partial(_fixpoint, part, max_rounds), part)


def staged(plan: Callable[[_Subject], Step], *parts: Step) -> Strategy:
    """The strategy that `plan` makes for each input; `parts` list the rules that it draws on."""
    return Strategy(partial(_staged, plan), *map(as_strategy, parts))


# What each combinator does. These are not closures, which could not be pickled.


def _function(function: Callable[[S], S], subject: S, observer: Observer | None) -> S:
    return function(subject)


def _only_for(kind: type, step: Strategy, subject: S, observer: Observer | None) -> S:
    if not isinstance(subject, kind):
        raise TermirError(f"{step.name} takes a {kind.__name__}, found {brief(subject)}")
    return step(subject, observer)


def _sequence(steps: list[Strategy], subject: S, observer: Observer | None) -> S:
    for step in steps:
        subject = step(subject, observer)
    return subject


def _choice(steps: list[Strategy], subject: S, observer: Observer | None) -> S:
    results = (step(subject, observer) for step in steps)
    return next((result for result in results if result is not subject), subject)


def _repeat(step: Strategy, times: int, subject: S, observer: Observer | None) -> S:
    for _ in range(times):
        subject, before = step(subject, observer), subject
        if subject is before:
            break
    return subject


def _fixpoint(step: Strategy, max_rounds: int, subject: S, observer: Observer | None) -> S:
    for _ in range(max_rounds):
        subject, before = step(subject, observer), subject
        if subject is before:
            return subject
    recorder = _Recorder()
    _repeat(step, 8, subject, recorder)
    if not recorder.history:
        raise RuleError(f"{step!r} still changes its input after {max_rounds} rounds")
    raise LoopError(recorder.history)


def _staged(plan: Callable[[S], Step], subject: S, observer: Observer | None) -> S:
    return as_strategy(plan(subject))(subject, observer)


class _Recorder(Observer):
    def __init__(self) -> None:
        self.history: list[Firing] = []

    def fired(self, firing: Firing) -> None:
        self.history.append(firing)

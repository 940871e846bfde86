"""Strategies: rule sets, and the few ways to combine them. Each is a pass."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Any, Self, SupportsIndex, TypeVar

from termir.term import TermirError, brief

from .errors import Firing, LoopError, RuleError
from .rule import Rule
from .run import MAX_ROUNDS, Observer

S = TypeVar("S")


class Strategy:
    """A function from a module or term to another, which is the same object if nothing changed."""

    name: str | None = None
    contract: Callable[[Any], bool] | None = None
    """What holds of every result; the tests check it."""
    keeps_meaning = True
    """False if it changes what `main` takes or computes, so that it needs tests of its own."""
    rules: tuple[Rule, ...] = ()
    remake: Callable[[], Strategy] | None = None
    """How another process gets the same strategy, whose steps may be closures."""

    def __init__(self, apply: Callable[[Any, Observer | None], Any], *parts: Strategy) -> None:
        self._apply = apply
        self.rules = tuple({rule: None for part in parts for rule in part.rules})
        self.keeps_meaning = all(part.keeps_meaning for part in parts)

    def __call__(self, subject: S, observer: Observer | None = None) -> S:
        return self._apply(subject, observer)  # type: ignore[no-any-return]

    def __rshift__(self, other: Any) -> Strategy:
        return sequence(self, other)

    def described(self, name: str, contract: Callable[[Any], bool] | None = None) -> Self:
        """The same strategy under a name, and with a contract if one is given."""
        result = copy(self)
        result.name, result.contract = name, contract or self.contract
        return result

    def changing_meaning(self) -> Self:
        """The same strategy, marked as one whose output is not meant to equal its input."""
        result = copy(self)
        result.keeps_meaning = False
        return result

    def only_for(self, kind: type) -> Self:
        """The same strategy, refusing any other input. A rule set has its own way to do so."""

        def apply(subject: Any, observer: Observer | None) -> Any:
            if not isinstance(subject, kind):
                raise TermirError(f"{self.name} takes a {kind.__name__}, found {brief(subject)}")
            return self(subject, observer)

        result = copy(self)
        result._apply = apply
        return result

    def __copy__(self) -> Self:
        """A set under another name has the same rules, and so shares what is remembered."""
        result = object.__new__(type(self))
        vars(result).update(vars(self), remake=None)
        return result

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return super().__reduce_ex__(protocol) if self.remake is None else (self.remake, ())

    def __repr__(self) -> str:
        return f"<{self.name or type(self).__name__}: {len(self.rules)} rules>"


def as_strategy(step: Any) -> Strategy:
    """A strategy as it is; a rule as a set of one; a function of a module as a step."""
    from .ruleset import RuleSet

    if isinstance(step, Strategy):
        return step
    if isinstance(step, Rule):
        return RuleSet(step)
    if not callable(step):
        raise RuleError(f"expected a rule, a rule set or a pass, found {step!r}")
    return Strategy(lambda subject, _: step(subject))


def sequence(*steps: Any) -> Strategy:
    """Each step on the result of the one before; also written `a >> b`."""
    parts = [as_strategy(step) for step in steps]

    def apply(subject: Any, observer: Observer | None) -> Any:
        for part in parts:
            subject = part(subject, observer)
        return subject

    return Strategy(apply, *parts)


def choice(*steps: Any) -> Strategy:
    """The first step that changes anything."""
    parts = [as_strategy(step) for step in steps]

    def apply(subject: Any, observer: Observer | None) -> Any:
        results = (part(subject, observer) for part in parts)
        return next((result for result in results if result is not subject), subject)

    return Strategy(apply, *parts)


def repeat(step: Any, times: int) -> Strategy:
    """The step this many times, or until it changes nothing."""
    part = as_strategy(step)
    return Strategy(lambda subject, observer: _iterate(part, subject, observer, times)[0], part)


def fixpoint(step: Any, max_rounds: int = 5 * MAX_ROUNDS) -> Strategy:
    """The step until it changes nothing. More rounds than this are an error."""
    part = as_strategy(step)

    def apply(subject: Any, observer: Observer | None) -> Any:
        subject, settled = _iterate(part, subject, observer, max_rounds)
        if settled:
            return subject
        recorder = _Recorder()
        _iterate(part, subject, recorder, 8)
        if not recorder.history:
            raise RuleError(f"{part!r} still changes its input after {max_rounds} rounds")
        raise LoopError(recorder.history)

    return Strategy(apply, part)


def staged(plan: Callable[[Any], Any], *parts: Any) -> Strategy:
    """The strategy that `plan` makes for each input; `parts` list the rules that it draws on."""
    return Strategy(
        lambda subject, observer: as_strategy(plan(subject))(subject, observer),
        *map(as_strategy, parts),
    )


def _iterate(
    step: Strategy, subject: Any, observer: Observer | None, times: int
) -> tuple[Any, bool]:
    for _ in range(times):
        subject, before = step(subject, observer), subject
        if subject is before:
            return subject, True
    return subject, False


class _Recorder(Observer):
    def __init__(self) -> None:
        self.history: list[Firing] = []

    def fired(self, firing: Firing) -> None:
        self.history.append(firing)

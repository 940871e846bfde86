"""Firings, and whoever watches them."""

from __future__ import annotations

from typing import NamedTuple

from termir.term import Term, brief

from .errors import RuleError
from .index import Index
from .rule import Matcher, Rule

_SHOWN = 6


class Firing(NamedTuple):
    """A rule, the term that it matched, and what it answered."""

    rule: Rule
    before: Term
    after: object


class ReversedFiring(Firing):
    """In a derivation by saturation, a firing that is read from its right side to its left."""


class Observer:
    """Watches a run. Without one, the engine does no work on its behalf."""

    def matcher(self, rule: Rule) -> Matcher:
        """The function to call in place of the rule's own, each time that it is tried."""
        return rule.matcher

    def fired(self, firing: Firing) -> None:
        """A firing was accepted."""

    def translated(self, step: str, before: object, after: object) -> None:
        """A step that is no rule, but a function of the whole program, changed it."""

    def index(self, rules: list[Rule]) -> Index:
        """How rules are chosen for a term."""
        return Index(rules, self.matcher)


class LoopError(RuleError):
    """Rewriting does not end. `firings` is one turn of the cycle, or a sample of the growth."""

    def __init__(self, history: list[Firing]) -> None:
        cycle = _cycle(history)
        self.firings = cycle or history
        self.is_cycle = bool(cycle)
        self.rules = tuple({firing.rule: None for firing in self.firings})
        names = ", ".join(rule.name for rule in self.rules)
        if cycle:
            lines = [f"rewriting loops through {names}:", f"    {brief(cycle[0].before)}"]
            lines += [f"  --{f.rule.name}--> {brief(f.after)}" for f in cycle[:_SHOWN]]
        else:
            lines = [f"rewriting does not end: {names} kept firing on new terms, such as"]
            lines += [
                f"  {brief(f.before, 50)} --{f.rule.name}--> {brief(f.after, 50)}"
                for f in history[: min(_SHOWN, 2 * len(self.rules))]
            ]
        super().__init__("\n".join(lines), self.rules[0].span)

    def __reduce__(self) -> tuple[object, ...]:
        return RuleError, (self.message, self.span)


def _cycle(history: list[Firing]) -> list[Firing]:
    seen: dict[tuple[Rule, Term], int] = {}
    for index, firing in enumerate(history):
        start = seen.setdefault((firing.rule, firing.before), index)
        if start != index:
            return history[start:index]
    return []

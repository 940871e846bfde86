"""What can be wrong with a rule."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from termir.term import TermirError, brief

if TYPE_CHECKING:
    from .rule import Rule

_SHOWN = 6


class RuleError(TermirError):
    """A rule is ill defined, or did something that no rule may."""


class ShadowedRuleWarning(UserWarning):
    """In a sum of rule sets, a rule takes every term that a later one would."""


class Firing(NamedTuple):
    rule: Rule
    before: Any
    after: Any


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

    def __reduce__(self) -> tuple[Any, ...]:
        return RuleError, (self.message, self.span)


def _cycle(history: list[Firing]) -> list[Firing]:
    seen: dict[Any, int] = {}
    for index, firing in enumerate(history):
        start = seen.setdefault(firing[:2], index)
        if start != index:
            return history[start:index]
    return []

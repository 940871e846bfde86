"""Checks each distinct firing on a term of a user's language, as it happens."""

from __future__ import annotations

from collections import Counter
from itertools import count

from termir.language import Language, NoMeaning, language_of
from termir.rewrite import Context, Firing, Rule, Strategy
from termir.term import Symbol, Term, postorder, transform

from ..generate.dice import Dice
from ..oracle import Refuted
from .oracle import RUNS, TermCounterexample, TermOracle

_LARGE = 300
"""In nodes. Running each larger firing by itself would take quadratic time."""


class TermValidator:
    """A firing is first run with variables for its wildcards: that is quick, and firings repeat.
    If it is wrong so, the rule may have looked into them, and it is run as it was."""

    def __init__(self, subject: Term, dice: Dice) -> None:
        self.subject, self.dice = subject, dice
        self.unchecked: Counter[Rule] = Counter()
        """The firings that could not be run."""
        self._verdicts: dict[tuple[Term, object], list[TermCounterexample | None]] = {}
        self._variables: dict[str, Symbol] = {}

    def check(self, firing: Firing, context: Context) -> None:
        """Raise `Refuted` if the firing is wrong."""
        rule, verdicts = firing.rule, []
        if (language := _language_of(rule)) is not None:
            for before, after in (self._general(firing, context), (firing.before, firing.after)):
                verdicts = [] if _is_large(before) else self._compared(language, before, after)
                if verdicts == [None]:
                    return
        for found in filter(None, verdicts):
            raise Refuted(f"the rule {rule.name} is wrong", found)
        self.unchecked[rule] += 1

    def check_the_rest(self, result: object, strategy: Strategy) -> None:
        """Firings that were not run alone are judged by the whole term."""
        language = _language_of(*self.unchecked)
        if language is None or not strategy.keeps_meaning:
            return
        oracle = TermOracle(language, lambda _: result)
        for found in oracle.verdicts(self.subject, self.dice, 4 * RUNS):
            if found is not None:
                names = ", ".join(rule.name for rule in self.unchecked)
                raise Refuted(f"one of the rules {names} is wrong in this term", found)
            self.unchecked.clear()

    def _general(self, firing: Firing, context: Context) -> tuple[Term, object]:
        """What stands under a binder stays as it is, since it may use the bound variable."""
        match = next(firing.rule.matches(firing.before, context), {})
        swaps: dict[Term, Term] = {
            part: self._variables.setdefault(name, Symbol(name))
            for name, part in match.items()
            if isinstance(part, Term) and part.children() and part is not firing.before
        }
        around = postorder(firing.before, enter=lambda term: term not in swaps)
        if not isinstance(firing.after, Term) or any(t.is_scope and t not in swaps for t in around):
            return firing.before, firing.after
        before, after = (
            transform(side, lambda term: term, swaps) for side in (firing.before, firing.after)
        )
        return before, after

    def _compared(
        self, language: Language, before: Term, after: object
    ) -> list[TermCounterexample | None]:
        if (before, after) not in self._verdicts:
            oracle = TermOracle(language, lambda _: after)
            self._verdicts[before, after] = list(oracle.verdicts(before, self.dice))
        return self._verdicts[before, after]


def _language_of(*rules: Rule) -> Language | None:
    try:
        return language_of(*rules)
    except NoMeaning:
        return None


def _is_large(term: Term) -> bool:
    entered = count()
    return len(postorder(term, enter=lambda _: next(entered) < _LARGE)) > _LARGE

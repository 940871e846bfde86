"""A user's language, as the search for counterexamples sees it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from termir.language import Integer, Language, Word
from termir.rewrite import Conditions, Context, Rule, Strategy
from termir.term import Role, Term, TermirError, brief, postorder

from ..coverage import Comparison
from ..generate.dice import Dice
from ..generate.literals import literals_of
from .generate import TermGenerator, draw_value, number_in
from .oracle import TermCounterexample, TermOracle
from .reduce import replaced


class TermLanguage:
    """With `within`, that whole strategy is run on the instances of the rule's left side."""

    def __init__(self, language: Language, rule: Rule, within: Strategy | None = None) -> None:
        literals = literals_of(rule)
        self.language, self.has_fired = language, False
        self.rule = rule.unguarded if isinstance(rule.when, Conditions) else rule
        self.generator = TermGenerator(language, literals.numbers, literals.symbols)
        self.oracle = TermOracle.of_rule(language, rule, self.generator.numbers)
        if within is not None:
            self.oracle = self.oracle._replace(transform=within)

    def parts_of(self, examples: Iterable[object]) -> list[Term]:
        """The subterms of a user's examples, which must be well sorted."""
        for example in (examples := list(examples)):
            if not isinstance(example, Term):
                raise TermirError(f"an example of {self.rule.name} is no term: {brief(example)}")
        return [t for each in examples if isinstance(each, Term) for t in self.language.check(each)]

    def instance(self, dice: Dice) -> Term | None:
        return self.generator.instance(self.rule.lhs, dice)

    def variant(self, term: Term, dice: Dice, comparison: Comparison | None) -> Term | None:
        """The term with another value in a literal, or with another term for a wildcard."""
        data = [
            (part, field, sort)
            for part in postorder(term)
            if part.interned
            for field, sort in self.language.fields(type(part))
            if field.role is Role.DATA
        ]
        if not data or (comparison is None and dice.chance(0.5)):
            match = self._match(term)
            kept = {name: match[name] for name in dice.subset(match, 0.7)}
            return self.generator.instance(self.rule.lhs, dice, kept)
        part, field, sort = dice.pick(data)
        old, new = getattr(part, field.name), draw_value(dice, sort, self.generator.numbers)
        match old, comparison:
            case int(), Comparison(int(a), int(b)) if sort is Integer or isinstance(sort, Word):
                near = dice.pick((a, b, old + a - b, old + b - a, old ^ a ^ b))
                new = number_in(sort, near + dice.pick((0, 0, 1, -1)))
            case _, Comparison(left, right) if type(left) is type(right) is type(old):
                new = dice.pick((left, right))
        try:
            return replaced(term, part, part.replace(**{field.name: new}))
        except TermirError:
            return None

    def _match(self, term: Term) -> dict[str, object]:
        try:
            match = next(self.rule.unguarded.matches(term, Context(term)), {})
        except Exception:  # the oracle has met the same error
            return {}
        return {name: value for name, value in match.items() if value is not None}

    def key(self, term: Term) -> Hashable:
        return term

    def fires(self, rule: Rule, term: Term) -> bool:
        try:
            return rule.matcher(term, Context(term)) is not None
        except Exception:  # the oracle will meet the same error
            return True

    def verdicts(self, term: Term, dice: Dice, fires: bool) -> Iterator[TermCounterexample | None]:
        self.has_fired |= fires
        if fires:
            yield from self.oracle.verdicts(term, dice)

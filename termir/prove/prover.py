"""The verdict on a rule: it is tested, and if it passes, proved as far as it can be."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from termir.language import NoMeaning, language_of
from termir.rewrite import Rule, RuleSet
from termir.term import TermirError
from termir.testing import examine_rule
from termir.testing.executors import forked
from termir.testing.rules import EXAMPLES

from .errors import Refuted, Unmodelled
from .symbolic.solver import LIMIT
from .tensor.language import TENSORS
from .terms import Terms
from .verdict import Language, Proof, Record

STRUCTURAL = "it is about bindings or functions, so it can only be tested"

is_about_tensors = TENSORS.takes


def prove(rules: Rule | RuleSet, /, *, examples: int = EXAMPLES, limit: int = LIMIT) -> list[Proof]:
    """`prove_rule` for each rule."""
    if not isinstance(rules, (Rule, RuleSet)):
        raise TermirError(f"expected a rule or a rule set, found {rules!r}")
    each = [rules] if isinstance(rules, Rule) else rules
    return [prove_rule(rule, examples=examples, limit=limit) for rule in each]


def prove_rule(
    rule: Rule, *, examples: int = EXAMPLES, limit: int = LIMIT, language: Language | None = None
) -> Proof:
    """Test a rule on `examples` programs, then prove it. `limit` is Z3's, in steps a query."""
    if not isinstance(rule, Rule):
        raise TermirError(f"expected a rule, found {rule!r}")
    if not rule.alone:  # a step of a pass, which keeps the meaning only together with the others
        return Proof(rule, "unknown", reason=STRUCTURAL)
    try:
        if examples and (found := examine_rule(rule, examples=examples).counterexample):
            raise Refuted(found)
        if language is None:
            language = TENSORS if (own := language_of(rule)) is None else Terms(own)
        if not language.takes(rule):
            raise Unmodelled(STRUCTURAL)
        return language.prove(rule, limit)
    except Refuted as error:
        found = error.counterexample
        return Proof(rule, "refuted", reason=found.reason, counterexample=found)
    except (Unmodelled, NoMeaning) as error:
        return Proof(rule, "unknown", reason=error.message)


def prove_all(
    rules: Sequence[Rule], *, examples: Sequence[int], limit: int = LIMIT, jobs: int | None = None
) -> Iterator[tuple[Record, str]]:
    """The record and the text of each rule's verdict, in order, from one process a core.

    `examples` has a number for each rule.
    """

    def shown(rule: Rule, examples: int) -> tuple[Record, str]:
        proof = prove_rule(rule, examples=examples, limit=limit)
        return proof.record(), str(proof)

    return forked([partial(shown, *pair) for pair in zip(rules, examples)], jobs)

"""Finding the rules and passes to test, so that one that is added later is not forgotten."""

from __future__ import annotations

from collections.abc import Hashable
from os import PathLike, fspath

from termir.passes import get_pass, pass_names, pass_options
from termir.pipeline.rules_file import run_rules_file
from termir.rewrite import Rule, Strategy
from termir.term import TermirError


def plain_passes() -> list[str]:
    """The registered passes that need no options and keep the meaning of a program."""

    def needs_options(name: str) -> bool:
        try:
            pass_options(name).bind()
        except TypeError:
            return True
        return False

    return [n for n in pass_names() if not needs_options(n) and get_pass(n).keeps_meaning]


def registered_rules() -> dict[Rule, Strategy | None]:
    """The rules of the plain passes, each with the pass that is most made of its neighbours."""
    uses: dict[Hashable, list[tuple[Rule, Strategy]]] = {}
    for strategy in sorted(map(get_pass, plain_passes()), key=lambda s: len(s.rules)):
        for rule in strategy.rules:
            uses.setdefault(_identity(rule), []).append((rule, strategy))

    def kinship(use: tuple[Rule, Strategy]) -> float:
        rule, strategy = use
        return sum(other.module == rule.module for other in strategy.rules) / len(strategy.rules)

    return dict(max(each, key=kinship) for each in uses.values())


def _identity(rule: Rule) -> Hashable:
    """A pass may make its rules anew each time that it is asked for."""
    return rule.name, rule.span


def rules_in_file(path: str | PathLike[str]) -> dict[Rule, Strategy | None]:
    """The rules that a Python file, which is run, defines: alone, in lists, or in its passes."""
    found: dict[Rule, Strategy | None] = {}
    named = set()
    for value in run_rules_file(path).values():
        items = [*value.values()] if isinstance(value, dict) else value
        for item in items if isinstance(items, (list, tuple)) else [value]:
            if isinstance(item, Rule):
                named.add(item)
                found.setdefault(item)
            elif isinstance(item, Strategy):
                found |= dict.fromkeys(item.rules, item)
    borrowed = [r for r in found if r not in named and r.span and r.span[0] != fspath(path)]
    known = set(map(_identity, registered_rules())) if borrowed else set()
    own = {r: within for r, within in found.items() if r in named or _identity(r) not in known}
    if not found:
        raise TermirError(f"{fspath(path)} defines no rule or rule set at its top level")
    return own or found

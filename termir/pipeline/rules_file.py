"""Rules from a user's Python file."""

from __future__ import annotations

import sys
import traceback
from collections import UserDict
from collections.abc import Iterable, Iterator
from copy import copy
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from types import ModuleType

from termir.rewrite import Rule, RuleSet, Strategy, Traversal
from termir.term import Span, TermirError
from termir.term.errors import describe_error


class _TopLevel(UserDict[str, object]):
    """The names of a file as it runs. It notes each rule whose name is given to something else."""

    def __init__(self, module: ModuleType) -> None:
        self.data = vars(module)
        self.displaced: list[tuple[str, Rule]] = []

    def __setitem__(self, name: str, value: object) -> None:
        if isinstance(old := self.data.get(name), Rule):
            self.displaced.append((name, old))
        self.data[name] = value


def run_rules_file(path: str | PathLike[str]) -> dict[str, object]:
    """Run a user's Python file, and give its globals. An error in it is reported at its line."""
    source = fspath(path)
    try:
        text = Path(source).read_bytes()
    except OSError as error:
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else error.strerror
        raise TermirError(f"{source}: {cause}") from None
    module = ModuleType(f"<{Path(source).stem}>")
    module.__file__ = source
    sys.modules[module.__name__] = module  # where dataclasses and node kinds look for names
    names = _TopLevel(module)
    sys.path.insert(0, folder := str(Path(source).resolve().parent))  # as for any script
    try:
        exec(compile(text, source, "exec", dont_inherit=True), names.data, names)
    except SyntaxError as error:
        span = Span(error.filename or source, error.lineno or 1, error.offset or 1)
        raise TermirError(error.msg, span) from error
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == source]
        span = Span(source, (frames[-1].lineno or 1) if frames else 1, 1)
        if isinstance(error, TermirError):
            raise error.at(span) from None
        if isinstance(error, SystemExit):
            hint = 'put that under `if __name__ == "__main__":`'
            raise TermirError(f"the file exits before its rules are read: {hint}", span) from None
        raise TermirError(describe_error(error), span) from error
    finally:
        sys.modules.pop(module.__name__, None)
        if folder in sys.path:
            sys.path.remove(folder)
    _require_distinct(names, source)
    return names.data


def _rules_in(value: object) -> Iterator[Rule]:
    """A rule, the rules of a strategy, or those in a list or dictionary."""
    items = list(value.values()) if isinstance(value, dict) else value
    for item in items if isinstance(items, (list, tuple)) else (items,):
        if isinstance(item, (Rule, Strategy)):
            yield from (item,) if isinstance(item, Rule) else item.rules


def _require_distinct(names: _TopLevel, source: str) -> None:
    """No rule of the file may go unchecked because another has taken its name."""
    kept = rules_among(names.values())
    first: dict[str, Span] = {}
    for rule in [*(rule for _, rule in names.displaced), *kept]:
        if rule.span is not None and rule.span.source == source:
            earlier = first.setdefault(rule.name, rule.span)
            if earlier != rule.span:
                earlier, later = sorted([earlier, rule.span])
                raise TermirError(
                    f"there is already a rule {rule.name}, on line {earlier.line}", later
                )
    for name, rule in names.displaced:
        if rule not in kept and rule.span is not None and rule.span.source == source:
            raise TermirError(f"rule {rule.name} is lost: {name} is assigned again", rule.span)


def rules_among(values: Iterable[object]) -> list[Rule]:
    """Each rule that is one of these, or is in a strategy, list or dictionary among them."""
    return list({rule: None for value in values for rule in _rules_in(value)})


def list_rules(path: str | PathLike[str]) -> list[Rule]:
    """Each rule of a Python file, which is run, for a use in which none can shadow another."""
    rules = rules_among(run_rules_file(path).values())
    if not rules:
        raise TermirError(f"{fspath(path)} defines no rule or rule set at its top level")
    return rules


def load_rules(path: str | PathLike[str]) -> Traversal:
    """The rules of a Python file, which is run: its rule sets, then its rules that are in none.

    A set that is only a part of a later one is not counted again, so the later one's order holds.
    """
    values = list(run_rules_file(path).values())
    sets = [value for value in values if isinstance(value, Traversal)]
    whole = [s for s in sets if not any({*s} < {*other} for other in sets)]
    inside = {rule for rules in whole for rule in rules}
    others = [value for value in values if not isinstance(value, Strategy)]
    loose = {rule: None for value in others for rule in _rules_in(value) if rule not in inside}
    if not whole and not loose:
        raise TermirError(f"{fspath(path)} defines no rule or rule set at its top level")
    if whole and not loose and all(rules.rules == whole[-1].rules for rules in whole):
        result = copy(whole[-1])
    else:
        result = RuleSet(*whole, *loose)
    result.remake = partial(load_rules, Path(path).resolve())
    return result

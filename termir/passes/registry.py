"""Passes by name, from the entry points of every installed package, and from users' files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial
from inspect import Signature, signature
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from termir.ir import Module
from termir.rewrite import Rule, RuleSet, Strategy, as_strategy
from termir.term import Span, TermirError

_REGISTERED: dict[str, Any] = {}


def register_pass(name: str, make: Strategy | Callable[..., Any]) -> None:
    """Make a pass known by name: a strategy, or a function from options to one."""
    _REGISTERED[name] = make


@cache
def _installed() -> Mapping[str, Any]:
    from importlib.metadata import entry_points

    tables = [point.load() for point in entry_points(group="termir.passes")]
    return {name: make for table in tables for name, make in table.items()}


def pass_names() -> list[str]:
    return sorted({*_installed(), *_REGISTERED})


def _maker(name: str) -> Any:
    from pkgutil import resolve_name

    make = _REGISTERED[name] if name in _REGISTERED else _installed().get(name)
    if make is None:
        from difflib import get_close_matches

        close = get_close_matches(name, pass_names(), 1)
        hint = f"did you mean {close[0]}?" if close else "`termir passes` lists them"
        raise TermirError(f"there is no pass named {name!r}; {hint}")
    return resolve_name(make) if isinstance(make, str) else make


def pass_options(name: str) -> Signature:
    """The options that a pass takes."""
    make = _maker(name)
    return Signature() if isinstance(make, Strategy) else signature(make)


def pass_summary(name: str) -> str:
    """What a pass does, in a line."""
    return str(_maker(name).__doc__ or "").strip().partition("\n")[0]


def get_pass(name: str, /, **options: Any) -> Strategy:
    """The pass with this name and these options: a function from a module to a module."""
    try:
        pass_options(name).bind(**options)
    except TypeError as error:
        known = ", ".join(pass_options(name).parameters) or "none"
        raise TermirError(f"the pass {name}: {error}; its options are: {known}") from None
    make = _maker(name)
    made = as_strategy(make if isinstance(make, Strategy) else make(**options)).described(name)
    made = made if isinstance(made, RuleSet) else made.only_for(Module)
    made.remake = partial(get_pass, name, **options)
    return made


def run_rules_file(path: str | PathLike[str]) -> dict[str, Any]:
    """Run a user's Python file, and give its globals. An error in it is reported at its line."""
    import runpy
    import traceback

    source = fspath(path)
    if not Path(source).is_file():
        raise TermirError(f"{source}: there is no such file")
    try:
        return runpy.run_path(source, run_name=Path(source).stem)
    except SyntaxError as error:
        span = Span(error.filename or source, error.lineno or 1, error.offset or 1)
        raise TermirError(error.msg, span) from error
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == source]
        span = Span(source, (frames[-1].lineno or 1) if frames else 1, 1)
        if isinstance(error, TermirError):
            raise error.at(span) from None
        raise TermirError(f"{type(error).__name__}: {error}", span) from error


def load_rules(path: str | PathLike[str]) -> RuleSet:
    """The rules of a Python file, which is run: its rule sets, then its rules that are in none.

    A set that is only a part of a later one is not counted again, so the later one's order holds.
    """
    values = list(run_rules_file(path).values())
    sets = [value for value in values if isinstance(value, RuleSet)]
    whole = [s for s in sets if not any({*s} < {*other} for other in sets)]
    inside = {rule for rules in whole for rule in rules}
    loose = [value for value in values if isinstance(value, Rule) and value not in inside]
    if not whole and not loose:
        raise TermirError(f"{fspath(path)} defines no rule or rule set at its top level")
    return whole[0] if len(whole) == 1 and not loose else RuleSet(*whole, *loose)

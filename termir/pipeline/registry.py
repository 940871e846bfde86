"""Passes by name, from the entry points of every installed package."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial
from inspect import Signature, signature
from pkgutil import resolve_name
from typing import TypeAlias

from termir.ir import Module
from termir.rewrite import Step, Strategy, Traversal, as_strategy
from termir.term import TermirError

Maker: TypeAlias = Strategy | Callable[..., Step]
"""A pass, or a function from its options to it."""

_REGISTERED: dict[str, Maker] = {}
_FAMILIES: dict[str, Callable[[str], Maker]] = {}


def register_pass(name: str, make: Maker) -> None:
    """Make a pass known by name: a strategy, or a function from options to one."""
    _REGISTERED[name] = make


def register_family(prefix: str, find: Callable[[str], Maker]) -> None:
    """Make `find(NAME)` known as `prefix.NAME`. Such passes are looked up, and never listed."""
    _FAMILIES[prefix] = find


@cache
def _installed() -> Mapping[str, Maker | str]:
    from importlib.metadata import entry_points

    tables = [point.load() for point in entry_points(group="termir.passes")]
    return {name: make for table in tables for name, make in table.items()}


def pass_names() -> list[str]:
    """The passes of every installed package, and those registered in this process."""
    return sorted({*_installed(), *_REGISTERED})


def _maker(name: str) -> Maker:
    prefix, dot, member = name.partition(".")
    if dot and prefix in _FAMILIES and name not in _REGISTERED:
        return _FAMILIES[prefix](member)
    make = _REGISTERED[name] if name in _REGISTERED else _installed().get(name)
    if make is None:
        from difflib import get_close_matches

        close = get_close_matches(name, pass_names(), 1)
        hint = f"did you mean {close[0]}?" if close else "`termir passes` lists them"
        raise TermirError(f"there is no pass named {name!r}; {hint}")
    maker: Maker = resolve_name(make) if isinstance(make, str) else make
    return maker


def pass_options(name: str) -> Signature:
    """The options that a pass takes."""
    make = _maker(name)
    return Signature() if isinstance(make, Strategy) else signature(make)


def pass_summary(name: str) -> str:
    """What a pass does, in a line."""
    return str(_maker(name).__doc__ or "").strip().partition("\n")[0]


def get_pass(name: str, /, **options: object) -> Strategy:
    """The pass with this name and these options: a function from a module to a module."""
    try:
        pass_options(name).bind(**options)
    except TypeError as error:
        known = ", ".join(pass_options(name).parameters) or "none"
        raise TermirError(f"the pass {name}: {error}; its options are: {known}") from None
    make = _maker(name)
    made = as_strategy(make if isinstance(make, Strategy) else make(**options)).described(name)
    made = made if isinstance(made, Traversal) else made.only_for(Module)
    made.remake = partial(get_pass, name, **options)
    return made

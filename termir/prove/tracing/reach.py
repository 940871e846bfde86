"""What can be reached from a value, and so read or changed through it."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import (
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import suppress
from functools import cache, partial
from inspect import ismemberdescriptor
from types import BuiltinMethodType, FunctionType, MethodType, SimpleNamespace
from typing import NamedTuple

import numpy as np

from termir.term import Term

from . import sequences
from .sequences import Items
from .source import TRACED
from .standins import StandIn

CONTAINERS: tuple[type, ...] = (
    tuple,
    list,
    set,
    frozenset,
    dict,
    type({}.keys()),
    type({}.values()),
    type({}.items()),
)
_HOLDERS = *CONTAINERS, slice, partial, MethodType, BuiltinMethodType
_MUTABLE = list, set, dict, np.ndarray
_NO_OPERATORS = {
    "__init__",
    "__new__",
    "__repr__",
    "__replace__",
    "__getnewargs__",
    "__post_init__",
}


def parts(value: object) -> Iterator[object]:
    """A value and all that is nested in it."""
    queue, seen = [value], set[int]()
    for part in queue:
        yield part
        kind: type = type(part)
        if _is_leaf(kind):
            continue
        if ((foreign := _foreign(part)) or isinstance(part, _HOLDERS)) and id(part) not in seen:
            seen.add(id(part))
            if foreign:
                queue += [getattr(part, name, None) for name in foreign.slots]
                queue += getattr(part, "__dict__", {}).values()
            if isinstance(part, CONTAINERS) and isinstance(part, Iterable):
                queue += [*part, *part.values()] if isinstance(part, dict) else part
            elif isinstance(part, slice):
                queue += [part.start, part.stop, part.step]
            elif isinstance(part, partial):
                queue += [part.func, part.args, part.keywords]
            elif isinstance(part, (MethodType, BuiltinMethodType)):
                queue.append(part.__self__)


class _Foreign(NamedTuple):
    """A class that is written in Python, and not by us."""

    slots: list[str]
    has_operators: bool


@cache
def _is_leaf(kind: type) -> bool:
    return _described(kind) is None and not issubclass(kind, _HOLDERS)


def _foreign(value: object) -> _Foreign | None:
    kind: type = type(value)
    return _described(kind)


@cache
def _described(kind: type) -> _Foreign | None:
    members = ChainMap(*[dict(vars(base)) for base in kind.__mro__])
    methods = {name for name, each in members.items() if isinstance(each, FunctionType)}
    is_ours = kind.__module__.partition(".")[0] == "termir" or issubclass(kind, (Term, type))
    if is_ours or not (methods or kind is SimpleNamespace):
        return None
    slots = [name for name, each in members.items() if ismemberdescriptor(each)]
    return _Foreign(slots, any(name.startswith("__") for name in methods - _NO_OPERATORS))


def has_own_operators(value: object) -> bool:
    """Whether one of Python's functions or operators may run its methods, untraced."""
    return (found := _foreign(value)) is not None and found.has_operators


def is_traced(function: object) -> bool:
    return isinstance(function, FunctionType) and function.__code__.co_filename == TRACED


def is_iterator(value: object) -> bool:
    return hasattr(type(value), "__next__")


def may_hold_stand_in(part: object) -> bool:
    return isinstance(part, StandIn) or is_iterator(part) or is_traced(part)


def can_change(args: Sequence[object], named: Mapping[str, object]) -> bool:
    """Whether a function could have an effect through these arguments."""
    return any(
        isinstance(part, _MUTABLE)
        or (_foreign(part) and not isinstance(part, tuple))
        or is_iterator(part)
        or is_traced(part)
        or (isinstance(part, Items) and sequences.kind_of(part) is not tuple)
        for part in parts((*args, *named.values()))
    )


def holds_writable(value: object) -> bool:
    return any(isinstance(part, StandIn) and part.is_writable_ for part in parts(value))


def is_lazy(value: object) -> bool:
    return isinstance(value, Items) and sequences.kind_of(value) is Iterator


def lazily(result: object, reach: object) -> object:
    """An iterator's items are found at once here. That is right while what they read stays."""
    if isinstance(result, Items) and is_lazy(result):
        result.reach_, result.is_stale_ = reach, watch(reach)
    return result


def watch(value: object) -> Callable[[], bool]:
    """A test of whether anything that can be reached from a value has changed since."""
    before = reachable(value)
    return lambda: list(map(id, before)) != list(map(id, reachable(value)))


def reachable(value: object) -> list[object]:
    found, queue, opened = list[object](), [value], set[int]()
    for part in itertools.chain.from_iterable(map(parts, queue)):
        found.append(part)
        if id(part) not in opened and (isinstance(part, Items) or is_traced(part)):
            opened.add(id(part))
            queue += part.state_() if isinstance(part, Items) else cells(part)
    return found


def cells(function: object) -> list[object]:
    found = []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # a variable that has no value yet
            found.append(cell.cell_contents)
    return found

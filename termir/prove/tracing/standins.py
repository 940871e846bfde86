"""Stand-ins for truth values, sizes and names. Each question that has two answers forks the
path."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import combinations
from types import NoneType
from typing import NoReturn

import numpy as np

from termir.ir import SizeExpr, SizeOp, SizeVar

from ..errors import Unmodelled
from ..symbolic import logic
from ..symbolic.facts import settled
from ..symbolic.logic import (
    Bool,
    Int,
    at_most,
    both,
    either,
    inside,
    less,
    negated,
    pick,
    same,
    variable,
)
from ..symbolic.paths import path

NUMBER, NOT_KNOWN = 0, -1
"""What a type may say of a size. A positive `Number.kind` tells symbolic sizes apart."""


def is_about_types(name: str) -> bool:
    """Whether an unknown tells how a program is written, and nothing of what it computes."""
    return name.endswith((" declared", " defined")) or name.startswith(("guess.", "kind"))


class Raised(Exception):
    """The code that is being followed raises an error here, so the rule does not fire."""


class Missing(Raised, AttributeError):
    """The value that is stood for has no such attribute."""


class StandIn:
    """What it cannot answer for is refused, and never guessed."""

    __array_ufunc__ = None
    knows_names_ = False
    """Whether an attribute that it answers for, other than by `Unknown`, is sure to exist."""
    is_writable_ = False
    """Whether it may be, or share memory with, an array that can be changed in place."""

    def classes(self) -> Sequence[tuple[Bool, type]]:
        """Each class that the value may have, with the condition under which it does."""
        self.refuse("the class")

    def identical(self, other: object) -> object:
        """The value of `is`."""
        return False if other is None else Unknown()

    def refuse(self, what: str) -> NoReturn:
        raise Unmodelled(f"its Python asks for {what} of a value in a way that is not followed")

    def __getattr__(self, name: str) -> object:
        self.refuse(f"`{name}`")

    def __bool__(self) -> bool:
        self.refuse("the truth")

    def __eq__(self, other: object) -> bool:
        self.refuse("an equality")

    def __hash__(self) -> int:
        self.refuse("the hash")

    def __repr__(self) -> str:
        self.refuse("the text")


class Unknown(StandIn):
    """A value of which nothing is known. A test of it goes both ways.

    One that was read as an attribute has that `name`.
    """

    def __init__(
        self,
        reason: str = "its Python computes a value that is not followed",
        is_writable: bool = False,
        name: str = "",
    ) -> None:
        self.reason_, self.is_writable_, self.name_ = reason, is_writable, name

    def identical(self, other: object) -> object:
        return Unknown()

    def __bool__(self) -> bool:
        return path().decide(same(path().fresh("guess"), 0))

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            self.refuse(name)
        return Unknown(self.reason_, self.is_writable_, name)

    def _derived(self, *others: object) -> Unknown:
        return Unknown(self.reason_)

    def _updated(self, other: object) -> Unknown:
        return self.refuse("a change in place") if self.is_writable_ else self._derived()

    def __iter__(self) -> NoReturn:
        self.refuse("the items")

    __getitem__ = __neg__ = __abs__ = __invert__ = __lt__ = __le__ = __gt__ = __ge__ = _derived
    __and__ = __rand__ = __or__ = __ror__ = __sub__ = __rsub__ = _derived
    __iand__ = __ior__ = __isub__ = _updated


def truth(condition: Bool) -> bool | Truth:
    return condition if isinstance(condition, bool) else Truth(condition)


def condition_of(value: object) -> Bool:
    """The condition that a value is true. Only what is no `Truth` is decided."""
    if isinstance(value, Unknown):
        return same(path().fresh("guess"), 0)
    return value.condition if isinstance(value, Truth) else bool(value)


class Truth(StandIn):
    def __init__(self, condition: logic.Condition) -> None:
        self.condition = condition

    def classes(self) -> Sequence[tuple[Bool, type]]:
        return [(True, bool)]

    def identical(self, other: object) -> object:
        return isinstance(other, (bool, Truth)) and bool(self) is bool(other)

    def __bool__(self) -> bool:
        return path().decide(self.condition)

    def __index__(self) -> int:
        return int(bool(self))

    def __eq__(self, other: object) -> bool:
        return bool(bool(self) == other)

    def __hash__(self) -> int:
        return hash(bool(self))

    def __and__(self, other: bool | Truth) -> bool:
        return bool(self) & other

    def __or__(self, other: bool | Truth) -> bool:
        return bool(self) | other

    __rand__, __ror__ = __and__, __or__


class Number(StandIn):
    """An `int`; or a size as a type has it, which may also be symbolic or None.

    `value` is what it is when the program runs.
    """

    def __init__(self, value: Int, kind: Int = NUMBER) -> None:
        self.value, self.kind = value, kind

    @property
    def is_number(self) -> Bool:
        return same(self.kind, NUMBER)

    @property
    def is_none(self) -> Bool:
        return same(self.kind, NOT_KNOWN)

    @property
    def is_true(self) -> Bool:
        """A symbolic size is true, even if it is 0 when the program runs."""
        return negated(either(self.is_none, both(self.is_number, same(self.value, 0))))

    def classes(self) -> Sequence[tuple[Bool, type]]:
        is_symbol, is_odd = less(0, self.kind), same(self.kind % 2, 1)
        symbols = [(both(is_symbol, is_odd), SizeVar), (both(is_symbol, negated(is_odd)), SizeOp)]
        return [(self.is_number, int), (self.is_none, NoneType), *symbols]

    def identical(self, other: object) -> object:
        if other is None:
            return truth(self.is_none)
        return truth(both(equal(self, other), condition_of(Unknown())))

    def integer(self) -> Int:
        """The value, for an operation that raises an error on anything but a number."""
        if not path().decide(self.is_number):
            raise Raised
        return self.value

    def __bool__(self) -> bool:
        return path().decide(self.is_true)

    def __index__(self) -> int:
        return path().fix(self.integer())

    def __hash__(self) -> int:
        if path().decide(less(0, self.kind)):
            return hash(SizeExpr)
        return hash(None if path().decide(self.is_none) else self.__index__())

    def __eq__(self, other: object) -> bool:
        return path().decide(equal(self, other))

    def __neg__(self) -> object:
        return arithmetic(operator.sub, 0, self)

    def __abs__(self) -> object:
        return number(logic.larger(self.integer(), -self.value))


def number(value: Int, kind: Int = NUMBER) -> int | Number | None:
    """A plain Python value where there is one."""
    if kind == NOT_KNOWN:
        return None
    return value if kind == NUMBER and isinstance(value, int) else Number(value, kind)


def as_number(value: object) -> Number | None:
    """An integer, a truth value or None, as a `Number`."""
    if isinstance(value, (int, np.integer)):
        return Number(int(value))
    if isinstance(value, Truth):
        return Number(pick(value.condition, 1, 0))
    return Number(0, NOT_KNOWN) if value is None else value if isinstance(value, Number) else None


def integer(value: object) -> Int:
    found = as_number(value)
    if found is None:
        raise Unmodelled("its Python computes an integer in a way that is not followed")
    return found.integer()


def equal(a: object, b: object) -> Bool:
    """The condition for `a == b`, where one of them is a `Number` or a tuple of them."""
    if type(a) is tuple and type(b) is tuple:
        return len(a) == len(b) and both(*map(equal, a, b))
    m, n = (as_number(int(x) if isinstance(x, float) and x.is_integer() else x) for x in (a, b))
    if m is not None and n is not None:
        return both(
            same(m.kind, n.kind), either(both(m.is_none, n.is_none), same(m.value, n.value))
        )
    is_other_sort = (m is None) != (n is None) and isinstance(a if m is None else b, (str, tuple))
    return not is_other_sort and condition_of(Unknown())


def computed(operation: Callable[[Int, Int], Int], m: Number, n: Number) -> Int:
    """A symbolic divisor may turn out to be 0. There is no result then, so any may be taken."""
    value = operation(m.value, n.value)
    if operation not in (operator.floordiv, operator.mod) or n.kind == NUMBER:
        return value
    fails = both(less(0, n.kind), same(n.value, 0))
    return pick(fails, variable("divided by zero", m.value), value)


def arithmetic(operation: Callable[[Int, Int], Int], a: object, b: object) -> object:
    """Where Python would raise an error for a None, this gives None."""
    m, n = as_number(a), as_number(b)
    if m is None or n is None:
        return NotImplemented
    x, y = m.value, n.value
    if operation in (operator.floordiv, operator.mod) and path().decide(
        both(n.is_number, same(y, 0))
    ):
        raise Raised
    is_axis = operation is operator.mod and not isinstance(y, int)
    if is_axis and path().follows(both(at_most(-y, x), less(x, y))):
        value = settled(pick(less(x, 0), x + y, x), path().state.facts)
    else:
        value = computed(operation, m, n)
    if m.kind == n.kind == NUMBER:
        return number(value)
    symbolic = path().fresh("kind")
    kind = pick(both(m.is_number, n.is_number), NUMBER, logic.larger(symbolic, NUMBER))
    return number(value, pick(either(m.is_none, n.is_none), NOT_KNOWN, kind))


def ordered(is_strict: bool, a: object, b: object) -> object:
    """`a < b` or `a <= b`."""
    if isinstance(b, float) and math.isfinite(b):
        b = math.ceil(b) if is_strict else math.floor(b)
    if isinstance(a, float) and math.isfinite(a):
        a = math.floor(a) if is_strict else math.ceil(a)
    if as_number(a) is None or as_number(b) is None:
        return NotImplemented
    return truth((less if is_strict else at_most)(integer(a), integer(b)))


def _swapped(function: Callable[[object, object], object]) -> Callable[[object, object], object]:
    return lambda a, b: function(b, a)


def _method(function: Callable[[object, object], object]) -> Callable[[object, object], object]:
    return lambda a, b: function(a, b)


for _kind in (Number, Truth):
    for _name in ("add", "sub", "mul", "floordiv", "mod"):
        setattr(_kind, f"__{_name}__", _method(partial(arithmetic, getattr(operator, _name))))
        setattr(_kind, f"__r{_name}__", _swapped(partial(arithmetic, getattr(operator, _name))))
    for _name, _mirror in (("lt", "gt"), ("le", "ge")):
        setattr(_kind, f"__{_name}__", _method(partial(ordered, _name == "lt")))
        setattr(_kind, f"__{_mirror}__", _swapped(partial(ordered, _name == "lt")))


class Name(StandIn):
    """A string out of a finite set, such as a dtype. Of an open set, only the alphabetic members
    are all listed: the others, such as blocked layouts, are there by example."""

    def __init__(self, name: str, is_open: bool = False) -> None:
        self.name, self.is_open = name, is_open

    def classes(self) -> Sequence[tuple[Bool, type]]:
        return [(True, str)]

    def cases(self, function: Callable[[str], object], is_coarse: bool = False) -> object:
        """What a function gives, with one fork for each distinct result. A coarse function cannot
        tell the examples of an open set from its other members."""
        options = path().options(self.name)
        if self.is_open and not is_coarse and not all(map(str.isalpha, options)):
            path().limit("attributes", "blocked layouts by example")
        results: dict[str, object] = {}
        for option in options:
            try:
                results[option] = function(option)
            except Exception:
                results[option] = Raised
        result = results[path().split(self.name, lambda option: _identity(results[option]))]
        if result is Raised:
            raise Raised
        return result

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Name):
            return path().are_same(self.name, other.name)
        if isinstance(other, StandIn):
            return bool(isinstance(other, Unknown) and other)
        is_coarse = not isinstance(other, str) or other.isalpha()
        return bool(self.cases(lambda option: option == other, is_coarse))

    def __hash__(self) -> int:
        return hash(self.cases(str))

    def __iter__(self) -> Iterator[str]:
        return iter(str(self.cases(str)))

    def index(self, letter: object, *bounds: object) -> object:
        if bounds or not isinstance(letter, str):
            return Unknown()
        if letter in (places := places_in(self.name)):
            return number(places[letter])
        return self.cases(lambda option: option.index(letter))

    def __getattr__(self, name: str) -> object:
        if not hasattr(str, name):
            raise Missing
        return partial(getattr(str, name), self)


def _identity(value: object) -> Hashable:
    """Equal only for values that nothing tells apart. The text of a large one leaves out a part."""
    if type(value) in (tuple, list) and isinstance(value, Sequence):
        return type(value), *map(_identity, value)
    return repr(value) if isinstance(value, (int, float, str, np.generic, np.dtype)) else id(value)


def places_in(name: str) -> dict[str, Int]:
    """Where each letter is, in a name that is some order of known letters, as a layout is."""
    first, *others = path().options(name)
    letters = sorted(set(first))
    if len(letters) < len(first) or any(sorted(option) != letters for option in others):
        return {}
    if not others:
        return {letter: first.index(letter) for letter in letters}
    places: dict[str, Int] = {c: variable(f"{c} in {path().leader(name)}") for c in letters}
    are_apart = [negated(same(a, b)) for a, b in combinations(places.values(), 2)]
    path().assume(both(*are_apart, *[inside(place, len(letters)) for place in places.values()]))
    return places


def name(unknown: str, is_open: bool = False) -> str | Name:
    leader = path().leader(unknown)
    return Name(leader, is_open) if len(path().options(leader)) > 1 else leader


class ClassOf(StandIn):
    """What `type` gives."""

    def __init__(self, options: Sequence[tuple[Bool, type]]) -> None:
        self.options = options

    def where(self, holds: Callable[[type], bool]) -> bool | Truth:
        return truth(either(*[condition for condition, kind in self.options if holds(kind)]))

    def identical(self, other: object) -> object:
        if isinstance(other, ClassOf):
            each = [both(c, condition_of(other.identical(kind))) for c, kind in self.options]
            return truth(either(*each))
        return Unknown() if isinstance(other, Unknown) else self.where(lambda kind: kind is other)

    def __eq__(self, other: object) -> bool:
        return bool(self.identical(other))

    def __hash__(self) -> int:
        return next(hash(kind) for condition, kind in self.options if path().decide(condition))

"""Running a user's Python on stand-ins. What is not known to treat them faithfully is refused."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType
from typing import NoReturn

from termir.language import Language
from termir.term import Kind, Role, Symbol, Term, Variable, free_vars, substitute

from ..errors import Unmodelled
from ..tracing.source import TRACED, traced
from .branches import Raised
from .integers import Number
from .standins import (
    FreeVariables,
    KindOf,
    Node,
    StandIn,
    Substituted,
    Var,
    are_same,
    is_instance,
    resolved,
)

_OPERATORS = ["add", "sub", "mul", "floordiv", "mod", "pow", "neg", "pos", "abs", "invert", "inv"]
_OPERATORS += ["lshift", "rshift", "and_", "or_", "xor", "not_", "truth", "lt", "le", "gt", "ge"]
_OPERATORS += ["eq", "ne", "getitem", "contains"]
_FAITHFUL = (
    *[getattr(operator, name) for name in _OPERATORS],
    *(min, max, abs, sum, all, any, len, range, zip, enumerate, reversed, tuple, list, bool),
)
"""These only use the special methods of their arguments."""
_PLAIN = (int, float, str, type(None), range)


class Body:
    """A function of the prover's own that traced code may call."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function


@dataclass(eq=False)
class _Binary:
    """`bin(number)`, whose ones may be counted."""

    number: Number

    def count(self, digit: str) -> NoReturn:
        raise Unmodelled("it reads the digits of a number")

    def __eq__(self, other: object) -> NoReturn:
        self.count("")


_OPERANDS = (*_PLAIN, tuple, list, slice, type, Number, StandIn, KindOf, FreeVariables)
"""The operators of any other class are code that is not traced."""


class Tracer:
    """Its methods are what the copy of a function calls. See `tracing.source`."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self.variables: dict[Term, Var] = {}
        """Those that the rule's patterns name."""

    def stand_in(self, value: object, may_name: bool = False) -> object:
        """Only a pattern may name a variable: in a function, nothing keeps it from capture."""
        if isinstance(value, (tuple, list)):
            return tuple(self.stand_in(item, may_name) for item in value)
        if isinstance(value, Variable):
            if not may_name:
                raise Unmodelled(f"a function of it names the variable {value.name}")
            return self.variables.setdefault(value, Var(value))
        if isinstance(value, Term):
            fields = {f.name: getattr(value, f.name) for f in type(value).parameters}
            return Node(type(value), {k: self.stand_in(v, may_name) for k, v in fields.items()})
        return value

    def node(self, kind: type[Term], *args: object, **named: object) -> StandIn:
        if kind is Symbol:
            return Var(Symbol("new"))
        if kind not in self.language.signatures or hasattr(kind, "_derive"):
            raise Unmodelled(f"it makes a {kind.__name__}, which cannot be followed")
        names = [field.name for field in kind.parameters]
        given = {f.name: f.default for f in kind.parameters} | dict(zip(names, args)) | named
        values = self.stand_in(list(given.values()))
        assert isinstance(values, tuple)
        if hasattr(kind, "_prepare"):
            values = self.stand_in(self.call(kind._prepare, *values))
        if len(args) > len(names) or not isinstance(values, tuple) or len(values) != len(names):
            raise Raised
        for field, value in zip(kind.parameters, values):
            if (field.role is Role.CHILD) != isinstance(value, StandIn):
                raise Unmodelled(f"it puts something else in {kind.__name__}.{field.name}")
        return Node(kind, dict(zip(names, values)))

    def call(self, function: object, /, *args: object, **named: object) -> object:
        args = tuple(self.stand_in(arg) if isinstance(arg, Term) else arg for arg in args)
        match function, args:
            case Body(), _:
                return function.function(*args)
            case partial(), _:
                return self.call(function.func, *function.args, *args, **function.keywords | named)
            case Kind(), _ if issubclass(function, Term):
                return self.node(function, *args, **named)
            case _, (term,) if function is free_vars:
                return FreeVariables(term)
            case _, (StandIn() as term, dict(values)) if function is substitute:
                return Substituted(term, [self._entry(*pair) for pair in values.items()])
            case _, (value, type() | tuple() as group) if function is isinstance:
                return is_instance(value, group)
            case _, (StandIn() as term,) if function is type:
                return KindOf(term, self.language)
            case _, (Number() as number,) if function is int:
                return number
            case _, (Number() as number,) if function is bin:
                return _Binary(number)
            case MethodType(__self__=_Binary(number)), ("1",):
                return number.bit_count()
            case _, (a, b) if function is divmod or function is pow:
                results = [self.operate(name, a, b) for name in _PARTS[function.__name__]]
                return results[0] if function is pow else tuple(results)
            case FunctionType(), _ if function.__code__.co_filename == TRACED:
                return function(*args, **named)
            case FunctionType(), _:
                return traced(function, self)(*args, **named)
            case MethodType(__self__=Number()), ():
                return function()
        is_plain = isinstance(getattr(function, "__self__", self), _PLAIN) or function in (int, bin)
        is_plain &= all(isinstance(arg, _PLAIN) for arg in args)
        if callable(function) and not named and (is_plain or function in _FAITHFUL):
            return function(*args)
        raise Unmodelled(f"it calls {getattr(function, '__name__', function)}")

    def _entry(self, variable: object, value: object) -> tuple[Var, StandIn]:
        variable, value = resolved(variable), self.stand_in(value)
        if not (isinstance(variable, Var) and isinstance(value, StandIn)):
            raise Unmodelled("it substitutes something other than a term for a bound variable")
        return variable, value

    def operate(self, name: str, *operands: object) -> object:
        a, *others = [self.stand_in(x) if isinstance(x, Term) else x for x in operands]
        if name in ("is_", "is_not"):
            return self._is(a, *others) == (name == "is_")
        if name == "contains" and isinstance(a, range) and a.step == 1:
            return bool(Number.of(*others) >= a.start and Number.of(*others) < a.stop)
        if name == "contains" and isinstance(a, (tuple, list, set, frozenset, dict, range)):
            return any(are_same(self.stand_in(item), *others) for item in _few(a))
        if name == "getitem" and isinstance(a, dict):
            for key in _few(a):
                if are_same(self.stand_in(key), *others):
                    return a[key]
            raise Raised
        is_followed = all(isinstance(operand, _OPERANDS) for operand in (a, *others))
        if name not in _OPERATORS or not is_followed or (name == "mod" and isinstance(a, str)):
            raise Unmodelled(f"it uses the operator `{name}` in a way that cannot be followed")
        if name in ("eq", "ne"):
            a, others = self._compared(a), [self._compared(*others)]
        return getattr(operator, name)(a, *others)

    def attribute(self, value: object, name: str) -> object:
        if name == "__class__":
            return self.call(type, value)
        if name.startswith("__") and isinstance(value, (StandIn, Number)):
            self.refuse(name)
        return getattr(value, name)

    def _compared(self, value: object) -> object:
        return type(value)(map(self.stand_in, value)) if isinstance(value, (tuple, list)) else value

    def _is(self, a: object, b: object) -> bool:
        if isinstance(a, StandIn) or isinstance(b, StandIn):
            return are_same(a, b)
        if isinstance(a, KindOf) or isinstance(b, KindOf):
            return a == b
        if a is not None and b is not None:
            raise Unmodelled("it compares values with `is`")
        return a is b

    def chained(
        self, left: object, links: Sequence[Callable[..., object]], *others: Callable[[], object]
    ) -> bool:
        for link, other in zip(links, others):
            if not link(left, right := other()):
                return False
            left = right
        return True

    def spliced(self, is_list: bool, *parts: Iterable[object]) -> Sequence[object]:
        items = [item for part in parts for item in part]
        return items if is_list else tuple(items)

    def comprehend(self, over: Callable[[object], object], source: object, is_list: bool) -> object:
        return over(source)

    def tested(self, quantifier: object, test: Callable[[], object]) -> object:
        return test()

    def otherwise(self, value: object, default: object) -> object:
        return value or default

    def unpacked(self, values: Iterable[object], star: int, count: int) -> list[object]:
        if (extra := len(items := list(values)) - count + 1) < 0:
            raise Raised
        return [*items[:star], items[star : star + extra], *items[star + extra :]]

    def looped(self, *parts: object) -> None:
        """Each loop is run item by item."""

    def members(self, items: object) -> NoReturn:
        self.refuse("set")

    bounds = slice

    def raises(self) -> NoReturn:
        raise Raised

    def formatted(self, *parts: object) -> NoReturn:
        self.refuse("f-string")

    def refuse(self, what: str) -> NoReturn:
        raise Unmodelled(f"it has a `{what}` that cannot be followed")


_PARTS = {"divmod": ("floordiv", "mod"), "pow": ("pow",)}


def _few(items: Iterable[object]) -> Iterable[object]:
    for count, item in enumerate(items):
        if count == 256:
            raise Unmodelled("it looks through too many items")
        yield item

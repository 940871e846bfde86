"""Run-time values. A tensor is an array, a tuple or shape a tuple, a primitive value a number."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from termir.ir import Expr, Function
from termir.term import TermirError

Array: TypeAlias = NDArray[np.generic]
Value: TypeAlias = "Array | tuple[Value, ...] | float | str | Data | Ref | Callee | None"
"""What a program computes."""
Callee: TypeAlias = "Closure | Expr | Callable[..., object]"
"""A function as a value. A global, a constructor or an extern function is its own expression."""
Kernel: TypeAlias = Callable[..., Value]


class EvalError(TermirError):
    """A program failed as it ran."""


class ArgumentError(EvalError):
    """The arguments of a run are not what its function takes."""


class BudgetError(EvalError):
    """A program ran for more steps, or recursed deeper, than it was allowed."""


class Data:
    """A value of an algebraic data type: `Data("Cons", (head, tail))`."""

    __slots__ = ("constructor", "fields")
    __match_args__ = ("constructor", "fields")

    def __init__(self, constructor: str, fields: Iterable[Value] = ()) -> None:
        self.constructor = constructor
        self.fields = tuple(fields)

    def __eq__(self, other: object) -> bool:
        pairs: list[tuple[object, object]] = [(self, other)]
        while pairs:
            a, b = pairs.pop()
            if isinstance(a, Data) and isinstance(b, Data) and a.constructor == b.constructor:
                pairs.append((a.fields, b.fields))
            elif type(a) is tuple and type(b) is tuple and len(a) == len(b):
                pairs += zip(a, b)
            elif {Data, tuple} & {type(a), type(b)} or not np.array_equal(
                np.asarray(a), np.asarray(b)
            ):
                return False
        return True

    def __repr__(self) -> str:
        return show_value(self)


class Ref:
    """A mutable cell."""

    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value

    def __repr__(self) -> str:
        return "<ref>"


class Closure:
    """A function of the program, with the values of its free variables."""

    __slots__ = ("captures", "function")

    def __init__(self, function: Function, captures: Iterable[Value] = ()) -> None:
        self.function = function
        self.captures = list(captures)

    def __repr__(self) -> str:
        return "<function>"


class Partial:
    """A function with its last arguments given. `call` runs it when Python code calls it."""

    __slots__ = ("call", "function", "last")

    def __init__(self, call: Kernel, function: Callee, last: tuple[Value, ...]) -> None:
        self.call = call
        self.function = function
        self.last = last

    def __call__(self, *args: Value) -> Value:
        return self.call(self.function, *args, *self.last)

    def __repr__(self) -> str:
        return "<function>"


class Event(NamedTuple):
    """One effect in a trace. A write has the cell's number, in order of first write."""

    kind: str
    values: tuple[Value, ...]


class _Text(str):
    __slots__ = ()


def show_value(root: object) -> str:
    """A value as text, however deep it is."""
    out = []
    stack = [root]
    while stack:
        value = stack.pop()
        if isinstance(value, Data) and not value.fields:
            out.append(value.constructor)
        elif isinstance(value, Data) or type(value) is tuple:
            name, fields = (
                (value.constructor, value.fields) if isinstance(value, Data) else ("", value)
            )
            out.append(f"{name}(")
            stack.append(_Text(",)" if len(fields) == 1 and not name else ")"))
            stack += [piece for field in fields[::-1] for piece in (field, _Text(", "))][:-1]
        elif isinstance(value, np.ndarray) and value.ndim:
            out.append(np.array2string(value, separator=", "))
        else:
            out.append(repr(value) if type(value) is str else str(value))
    return "".join(out)

"""The sets of values that terms stand for.

Booleans, integers and words are Python's own `bool` and `int`. A meaning computes on them as Python
does, and its result is then wrapped into the sort. So the prover need model only Python's integers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from numbers import Integral

from termir.term import TermirError, brief

_LONGEST_SHIFT = 4096


def _equal(a: object, b: object) -> bool:
    return bool(a == b or (a != a and b != b))  # one NaN is as good as another


class Sort:
    """Values of any Python type. Tests draw from `samples`, simplest first, and compare by `same`.

    Z3 knows only `Boolean`, `Integer` and `Word`.
    """

    def __init__(
        self, name: str, samples: Iterable[object], same: Callable[..., bool] = _equal
    ) -> None:
        self.name, self.samples, self.same = name, tuple(samples), same
        if not self.samples:
            raise TermirError(f"the sort {name} needs at least one sample")

    def __contains__(self, value: object) -> bool:
        return True

    def wrap(self, value: object) -> object:
        """The value of this sort that the result of a meaning stands for."""
        return value

    def __repr__(self) -> str:
        return self.name


def _whole(value: object) -> int:
    if not isinstance(value, (int, Integral)):
        raise TypeError(f"expected an integer, found {brief(value)}")
    return int(value)


class _Boolean(Sort):
    def __contains__(self, value: object) -> bool:
        return isinstance(value, int) and value in (0, 1)

    def wrap(self, value: object) -> bool:
        if isinstance(value, int) and value < 0:
            raise TypeError(f"expected a truth value, found {value}: write `not a` for `~a`")
        return bool(value)


class _Integer(Sort):
    def __contains__(self, value: object) -> bool:
        return isinstance(value, int)

    def wrap(self, value: object) -> int:
        return _whole(value)


Boolean = _Boolean("Boolean", (False, True))
"""The sort of truth values."""
Integer = _Integer("Integer", (0, 1, -1, 2, -2, 3))
"""The sort of integers without bounds."""


class _Count(int):
    """A word. Python would take half a gigabyte to shift by one of 32 bits, all to be discarded."""

    __slots__ = ()

    def __lshift__(self, count: int) -> int:
        return int(self) << min(int(count), _LONGEST_SHIFT)

    def __rlshift__(self, value: int) -> int:
        return int(value) << min(int(self), _LONGEST_SHIFT)


class Word(Sort):
    """Integers modulo `2 ** bits`: from 0 up, or with `signed` in two's complement."""

    def __init__(self, bits: int, signed: bool = False) -> None:
        if type(bits) is not int or not 1 <= bits <= 256:
            raise TermirError(f"a word has 1 to 256 bits, found {brief(bits)}")
        self.bits, self.signed, self.size = bits, signed, 1 << bits
        self.least = -(self.size // 2) if signed else 0
        self.greatest = self.least + self.size - 1
        edges = 0, 1, -1, 2, bits - 1, bits, self.size // 2, self.size // 2 - 1
        name = f"Word({bits}, signed=True)" if signed else f"Word({bits})"
        super().__init__(name, dict.fromkeys(int(self.wrap(edge)) for edge in edges))

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int) and self.least <= value <= self.greatest

    def wrap(self, value: object) -> int:
        return _Count((_whole(value) - self.least) % self.size + self.least)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Word) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

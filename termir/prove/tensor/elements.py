"""One element of a tensor, as a formula in the elements of the inputs.

A dtype here is a dtype's name, or an unknown name of the current path.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TypeAlias

import ml_dtypes
import numpy as np

from termir import ops
from termir.ir import Op, dtypes
from termir.ops.arrays import cast

from ..symbolic.logic import (
    Bool,
    Condition,
    Int,
    Integer,
    Ints,
    Not,
    Pending,
    at_most,
    both,
    either,
    less,
    negated,
    same,
)
from ..symbolic.nodes import Node
from ..symbolic.paths import path

Attributes: TypeAlias = tuple[tuple[str, object], ...]


class Element(Node):
    dtype: str


class Read(Element):
    """An element of an input."""

    dtype: str
    source: str
    index: Ints

    def scope(self, inside: frozenset[str]) -> frozenset[str]:
        return inside | {self.source}


class Intermediate(Read):
    """An element of a part that the two sides have in common."""


class Literal(Element):
    """A number as Python writes it, or the "lowest" or "highest" value of the dtype."""

    dtype: str
    text: str

    @property
    def number(self) -> int | float:
        if self.text in ("lowest", "highest"):
            return -np.inf if self.text == "lowest" else np.inf
        return int(self.text) if self.text.lstrip("-").isdigit() else float(self.text)

    def value(self, dtype: str) -> np.ndarray:
        """What the evaluator holds for it."""
        kind, number = dtypes.to_numpy(dtype), self.number
        with np.errstate(all="ignore"):
            if self.text in ("lowest", "highest") and not np.isinf(np.asarray(number).astype(kind)):
                if dtype == "bool":
                    return np.asarray(number > 0)
                limits = (ml_dtypes.finfo if dtypes.is_float(dtype) else ml_dtypes.iinfo)(kind)
                return np.asarray(limits.max if number > 0 else limits.min, kind)
            return cast(float(number) if dtypes.is_float(dtype) else number, dtype)


class Counted(Element):
    """A size or a position, converted to a dtype."""

    dtype: str
    value: Integer

    def remake(self) -> Callable[..., Element]:
        return counted


class Apply(Element):
    """An elementwise operator. If it has the attribute `dtype`, that is the element's."""

    dtype: str
    op: Op
    args: tuple[Element, ...]
    attrs: Attributes

    def remake(self) -> Callable[..., Element]:
        return lambda dtype, op, args, attrs: apply(op, *args, dtype=dtype, attrs=attrs)


class Choice(Element):
    """One of two elements, by a condition on sizes and indices."""

    dtype: str
    condition: Condition
    then: Element
    otherwise: Element

    def remake(self) -> Callable[..., Element]:
        return lambda _, condition, then, otherwise: select(condition, then, otherwise)


class Bound(Node):
    """A variable that is summed over. With a list of extents it has a position for each, and is a
    function of the distance from the end of the list."""

    name: str
    extent: Int | Ints

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.extent, (int, Integer))


class Total(Element):
    """The terms for all values of the variables that satisfy `guard`, combined by an operator
    that is associative and commutative."""

    dtype: str
    op: Op
    bound: tuple[Bound, ...]
    guard: Bool
    term: Element

    def scope(self, inside: frozenset[str]) -> frozenset[str]:
        return inside - {each.name for each in self.bound}


class Kernel(Element):
    """What the evaluator makes of some terms, of which nothing is known but that it depends on
    them, in their order, and on `layout` alone. NumPy does not say in which order it adds
    floats."""

    dtype: str
    name: str
    bound: tuple[Bound, ...]
    guard: Bool
    terms: tuple[Element, ...]
    layout: tuple[Ints, ...]

    def scope(self, inside: frozenset[str]) -> frozenset[str]:
        return inside - {each.name for each in self.bound}


class Rounded(Element):
    """An element that is `computed` bit for bit, and `ideal` where nothing is rounded."""

    dtype: str
    computed: Element
    ideal: Element


def is_outside(node: Node) -> bool:
    """Whether the parts of a node are elements outside any total."""
    return isinstance(node, (Apply, Choice))


def literal(number: float | np.generic, dtype: str) -> Literal:
    """A float of NumPy's is taken for the shortest decimal that rounds to it, unless it is
    short."""
    if isinstance(number, np.generic):
        exact = repr(number.item() + 0 if number.dtype == bool else number.item())
        is_long = len(exact) >= 16 and isinstance(number, np.float32)
        reads_back = is_long and np.float32(float(str(number))) == number  # that rounds twice
        return Literal(dtype, str(number) if reads_back else exact)
    return Literal(dtype, repr(int(number) if isinstance(number, bool) else number))


TRUE, FALSE = literal(1, "bool"), literal(0, "bool")


def is_float(element: Element) -> bool:
    return path().test(element.dtype, dtypes.is_float)


def counted(dtype: str, value: Int) -> Element:
    return literal(value, dtype) if isinstance(value, int) else Counted(dtype, value)


def stored(source: int, index: Ints) -> Int:
    """The integer that an input holds at an index."""
    return Pending(stored, (source, index))


def number_for(name: str) -> int:
    """A name as the argument of an unknown function. No two have one number."""
    return int.from_bytes(name.encode())


def truth(condition: Bool) -> Element:
    return select(condition, TRUE, FALSE)


def select(condition: Bool, then: Element, otherwise: Element) -> Element:
    if isinstance(condition, bool) or then is otherwise:
        return then if condition is True else otherwise
    if isinstance(condition, Not):
        return Choice(then.dtype, condition.condition, otherwise, then)
    return Choice(then.dtype, condition, then, otherwise)


def choose(
    condition: Bool, then: Callable[[], Element], otherwise: Callable[[], Element]
) -> Element:
    """One of two elements. If the condition is settled, the other is not asked for."""
    if isinstance(condition, bool):
        return then() if condition else otherwise()
    return select(condition, then(), otherwise())


def converted(element: Element, dtype: str) -> Element:
    if path().leader(element.dtype) == path().leader(dtype):
        return element
    if isinstance(element, Literal) and _is_as_written(element):
        is_float64 = element.dtype == "float64"  # which does not wrap as an integer does
        return Literal(dtype, repr(float(element.number)) if is_float64 else element.text)
    return apply(ops.astype, element, dtype=dtype)


def _is_as_written(element: Literal) -> bool:
    """Whether it holds the very number that Python reads its text as, and a float can too."""
    if element.dtype == "int64":
        return isinstance(element.number, int) and abs(element.number) <= 2**53
    return element.dtype == "float64" and element.text not in ("lowest", "highest")


def unit(op: Op, dtype: str) -> Literal:
    """The total of no terms."""
    extremes: dict[Op, str] = {ops.maximum: "lowest", ops.minimum: "highest"}
    return Literal(dtype, extremes.get(op) or ("0" if op is ops.add else "1"))


def is_unit(op: Op, element: Element) -> bool:
    """Minus infinity is that of a maximum only in a dtype that holds it."""
    if not isinstance(element, Literal) or element.number != unit(op, element.dtype).number:
        return False
    return "inf" not in element.text or path().test(element.dtype, has_infinity)


def has_infinity(dtype: str) -> bool:
    return dtypes.is_float(dtype) and bool(np.isinf(Literal(dtype, "inf").value(dtype)))


def combined(op: Op, dtype: str, terms: list[Element]) -> Element:
    """The total of a few terms."""
    kept = [t for t in terms if not isinstance(t, Literal) or t.text != unit(op, dtype).text]
    return reduce(lambda a, b: apply(op, a, b), kept) if kept else unit(op, dtype)


def as_condition(element: Element) -> Bool | None:
    """The condition on indices that a mask stands for, if it is nothing more."""
    if isinstance(element, Literal) and element.dtype == "bool":
        return bool(element.value("bool"))
    if isinstance(element, Choice):
        then, otherwise = as_condition(element.then), as_condition(element.otherwise)
        if then is not None and otherwise is not None:
            return either(
                both(element.condition, then), both(negated(element.condition), otherwise)
            )
    return None


def _as_count(element: Element) -> Int | None:
    if path().leader(element.dtype) != "int64":
        return None
    if isinstance(element, Literal):
        number = int(element.value("int64"))
        return number if abs(number) <= 2**61 else None
    return element.value if isinstance(element, Counted) else None


def _as_divisor(element: Element) -> Int | None:
    if isinstance(element, Read) and element.dtype == "int64":
        return stored(number_for(element.source), element.index)
    return _as_count(element)


def _is_zero(element: Element) -> bool:
    """Some unusual dtypes have no zero."""
    is_written = isinstance(element, Literal) and element.text in ("0", "0.0")
    return is_written and all(d in dtypes.ORDINARY for d in path().options(element.dtype))


RELATIONS: dict[Op, Callable[[Int, Int], Bool]] = {
    ops.equal: same,
    ops.not_equal: lambda a, b: negated(same(a, b)),
    ops.less: less,
    ops.less_equal: at_most,
    ops.greater: lambda a, b: less(b, a),
    ops.greater_equal: lambda a, b: at_most(b, a),
}
_MIRRORED: dict[Op, Op] = {ops.greater: ops.less, ops.greater_equal: ops.less_equal}
_ON_MASKS: dict[Op, Callable[..., Bool]] = {
    ops.logical_and: both,
    ops.logical_or: either,
    ops.logical_not: negated,
}


def apply(op: Op, *args: Element, dtype: str | None = None, attrs: Attributes = ()) -> Element:
    """An elementwise operator, whose result has the last operand's dtype unless one is given.

    A mask that is computed from positions becomes a condition on them.
    """
    if (op in RELATIONS or op in (ops.add, ops.subtract)) and Counted in map(type, args):
        a, b = map(_as_count, args)
        if a is not None and b is not None:
            if op in RELATIONS:
                return truth(RELATIONS[op](a, b))
            return counted("int64", a + b if op is ops.add else a - b)
    if (
        op in (ops.mod, ops.floor_mod)
        and isinstance(args[0], Counted)
        and (divisor := _as_divisor(args[1])) is not None
    ):
        is_usual = both(at_most(0, args[0].value), less(0, divisor))
        return select(
            is_usual, counted("int64", args[0].value % divisor), Apply("int64", op, args, attrs)
        )
    if op in _ON_MASKS and None not in (masks := [as_condition(arg) for arg in args]):
        return truth(_ON_MASKS[op](*masks))
    if op is ops.astype and dtype and isinstance(args[0], Counted) and args[0].dtype == "int64":
        return Counted(dtype, args[0].value)
    if op is ops.astype and dtype and _is_zero(args[0]):
        return literal(0, dtype)
    if op is ops.where and (mask := as_condition(args[0])) is not None:
        return select(mask, args[1], args[2])
    for mine, other in (args, args[::-1]) if op in (ops.maximum, ops.minimum) else ():
        if isinstance(mine, Literal) and mine.text == unit(op, mine.dtype).text:
            return other
    if op in _MIRRORED:
        op, args = _MIRRORED[op], args[::-1]
    if op.commutative:
        args = tuple(sorted(args, key=lambda arg: arg.order))
    return Apply(dtype or args[-1].dtype, op, args, attrs)

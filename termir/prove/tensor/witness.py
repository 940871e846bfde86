"""From a case that was not proved to a program and inputs on which the evaluator sees a rule
fail."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from termir.ir import (
    Expr,
    ShapeExpr,
    Size,
    SizeVar,
    TensorType,
    Tuple,
    Var,
    as_expr,
    const,
)
from termir.rewrite import Rule
from termir.term import TermirError
from termir.testing import Case, Counterexample, Dice, Oracle
from termir.testing.case import parameters
from termir.testing.generate.arrays import FLAVOURS, Flavour, cast, draw_array
from termir.testing.generate.instances import as_module

from ..symbolic.logic import (
    Bool,
    Condition,
    Int,
    Integer,
    Ints,
    Pending,
    Variable,
    Vector,
    at_most,
    both,
    pick,
    same,
)
from ..symbolic.nodes import Binder, subnodes
from ..symbolic.paths import path
from ..symbolic.vectors import at, length
from .elements import Element, Literal, Read, number_for, stored
from .equality import Doubt
from .graph import Applied, Data, Field, Filled, Group, Input, Symbolic, Table
from .scalars import Difference
from .terms import said, size_kind

_MAX_ELEMENTS = 1 << 22


def counterexample(rule: Rule, left: Symbolic, doubt: Doubt) -> Counterexample | None:
    """Z3's values go among drawn ones."""
    oracle, dice = Oracle.of_rule(rule), Dice(rule.name)
    for solution in _solutions(left, doubt):
        for flavour in FLAVOURS if rule.exact else ("whole", "benign", "positive", "near"):
            try:
                case = _Instance(solution, doubt, dice, flavour).case(left)
            except (TermirError, OverflowError):
                break
            if (found := oracle(case)) is not None:
                return oracle.shrunk(found)
    return None


def _solutions(left: Symbolic, doubt: Doubt) -> Iterator[Callable[[Int], int]]:
    """Sizes and attributes for the case: small ones first, in types that say everything."""
    nodes = subnodes((left, doubt.facts), lambda node: not isinstance(node, Binder))
    unknowns = [node for node in nodes if isinstance(node, Variable)]
    sizes = [n for n in unknowns if n.name.startswith("sizes:")]
    plain = both(*[same(n, 0) for n in unknowns if n.name.endswith(("declared", "defined"))])
    small = both(*[both(at_most(-4, n), at_most(n, 4)) for n in unknowns if n.name in left.free])
    wishes = both(*doubt.wishes[:4])
    tries: list[Bool] = [
        both(plain, small, wishes, *[at_most(2, size) for size in sizes]),
        both(plain, small, wishes, *[at_most(1, size) for size in sizes]),
        both(plain, small),
        both(small, wishes, *[at_most(1, size) for size in sizes]),
        both(plain, *[at_most(size, 1024) for size in sizes]),
        small,
    ]
    found = (path().solver.solution([*doubt.facts, wish]) for wish in tries)
    return islice(filter(None, found), 3)


def _require_small(shape: tuple[int, ...]) -> None:
    if prod(shape) > _MAX_ELEMENTS or min(shape, default=0) < 0:
        raise TermirError("the instance is too large")


class _Instance:
    def __init__(
        self, value: Callable[[Int], int], doubt: Doubt, dice: Dice, flavour: Flavour
    ) -> None:
        self.value, self.dice, self.flavour = value, dice, flavour
        self.dtypes, self.values = doubt.difference or Difference({}, {})
        self.is_stored = {
            node.args[0]
            for node in subnodes(doubt.facts)
            if isinstance(node, Pending) and node.function is stored
        }
        self.arrays: dict[Expr, np.ndarray] = {}
        self._terms: dict[Symbolic, Expr] = {}
        self._symbols: dict[tuple[int, int], SizeVar] = {}

    def case(self, left: Symbolic) -> Case:
        module = as_module(self.term(left))
        return Case(module, tuple([self.arrays[param] for param in parameters(module, "main")]))

    def name(self, unknown: str) -> str:
        leader = path().leader(unknown)
        options = path().options(leader)
        return self.dtypes.get(leader) or ("float32" if "float32" in options else options[0])

    def integers(self, values: Ints) -> tuple[int, ...]:
        return tuple([self.value(at(values, k)) for k in range(self.value(length(values)))])

    def data(self, value: object) -> object:
        if isinstance(value, (Integer, Vector)):
            return self.value(value) if isinstance(value, Integer) else self.integers(value)
        if isinstance(value, Condition):
            return bool(self.value(pick(value, 1, 0)))
        if isinstance(value, tuple):
            return tuple(map(self.data, value))
        if isinstance(value, Element):
            return np.asarray(self.number(value)).item()
        return self.name(value) if isinstance(value, str) else value

    def number(self, element: Element) -> ArrayLike:
        number = number_for(element.source) if isinstance(element, Read) else None
        if number is not None and number in self.is_stored:
            return self.value(stored(number, ()))
        return element.number if isinstance(element, Literal) else self.values.get(element, 0.5)

    def term(self, term: Symbolic) -> Expr:
        if term not in self._terms:
            self._terms[term] = self._built(term)
        return self._terms[term]

    def _built(self, term: Symbolic) -> Expr:
        match term:
            case Input():
                return self._input(term)
            case Filled(element, shape):
                return const(
                    np.full(
                        self._shape(shape), cast(self.number(element), self.name(element.dtype))
                    )
                )
            case Table(constant):
                return constant
            case Data(value, is_shape):
                data = self.data(value)
                return ShapeExpr(data) if is_shape and isinstance(data, tuple) else as_expr(data)
            case Group(fields):
                return Tuple(tuple(map(self.term, fields)))
            case Field(whole, index):
                return self.term(whole)[index]
            case Applied(op, operands, attrs):
                call: Expr = op(*map(self.term, operands), **{k: self.data(v) for k, v in attrs})
                if isinstance(call.ty, TensorType):
                    _require_small(call.ty.static_shape or ())
                return call
        raise TermirError(f"{term!r} has no instance")

    def _shape(self, shape: Ints) -> tuple[int, ...]:
        sizes = self.integers(shape)
        _require_small(sizes)
        return sizes

    def _input(self, term: Input) -> Expr:
        shape, dtype = self._shape(term.shape), self.name(term.dtype)
        array = np.array(draw_array(self.dice, shape, dtype, self.flavour))
        if (number := number_for(term.name)) in self.is_stored:
            array.flat[:] = [self.value(stored(number, index)) for index in np.ndindex(shape)]
        for read, value in self.values.items():
            if isinstance(read, Read) and read.source == term.name:
                index = self.integers(read.index)
                if term.is_constant and self.flavour in FLAVOURS[::2] and len(self.values) < 8:
                    array[...] = cast(value, dtype)
                if all(0 <= position < size for position, size in zip(index, shape)):
                    array[index] = cast(value, dtype)
        if term.is_constant:
            return const(array)
        kinds = [self.value(size_kind(term, len(shape), axis)) for axis in range(len(shape))]
        sizes = None if self.value(said(term, "rank")) else tuple(map(self._size, kinds, shape))
        variable = Var(
            term.name.partition(".")[0],
            TensorType(sizes, None if self.value(said(term, "dtype")) else dtype),
        )
        self.arrays[variable] = array
        return variable

    def _size(self, kind: int, size: int) -> Size:
        if kind <= 0:
            return None if kind else size
        return self._symbols.setdefault((kind, size), SizeVar(f"n{len(self._symbols)}"))

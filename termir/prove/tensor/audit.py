"""Checking an operator's SMT meaning against its NumPy meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import TypeGuard, TypeVar

import numpy as np
import z3

from termir.ir import Expr, Op, Var, dtypes
from termir.term import brief, free_vars
from termir.testing import Case, Dice, Palette, Tolerance, difference
from termir.testing.case import outcome_of
from termir.testing.generate.arrays import Flavour, cast, draw_array
from termir.testing.generate.calls import draw_call
from termir.testing.generate.instances import as_module

from ..errors import Unmodelled
from ..symbolic import vectors
from ..symbolic.logic import (
    Int,
    Pending,
    Substitution,
    at_most,
    both,
    substitute,
    variable,
    vector,
)
from ..symbolic.nodes import Node, replaced, subnodes
from ..symbolic.paths import Path, path
from ..symbolic.solver import Solver
from .calls import lifted
from .elements import (
    Bound,
    Choice,
    Counted,
    Element,
    Kernel,
    Read,
    Total,
    combined,
    literal,
    number_for,
    stored,
)
from .graph import Input, value_of
from .reals import as_claimed, rebuilt
from .scalars import lowering
from .tensors import Tensor, Value, items
from .theories import World

T = TypeVar("T")

_SIZES = (2,), (1, 2), (2, 3), (0, 2)
_FLAVOURS: tuple[Flavour, ...] = "corners", "hostile", "whole"
_MOST_ELEMENTS, _MOST_TERMS = 6, 400


def check_meaning(
    op: Op, *, exact: bool = True, dtypes: Sequence[str] = dtypes.ORDINARY, calls: int = 4
) -> str | None:
    """The first difference between an operator's two meanings on `calls` calls in each dtype."""
    dice = Dice(op.name)
    for dtype, number in product(dtypes, range(calls)):
        palette = Palette(list(_SIZES[number % 4]), [dtype], ranks=(1, 2, 0, 3), hostile=False)
        if (call := draw_call(dice, op, palette, tries=4)) is None:
            continue
        flavour = _FLAVOURS[number % 3] if exact else "whole"
        inputs = {
            var: draw_array(dice, var.ty.static_shape or (), var.ty.dtype or dtype, flavour)
            for var in free_vars(call)
            if isinstance(var, Var)
        }
        try:
            if found := disagreement(call, inputs, exact=exact):
                return found
        except Unmodelled:
            continue
    return None


def disagreement(
    term: Expr, inputs: Mapping[Var, np.ndarray], *, exact: bool = True, any_rank: bool = False
) -> str | None:
    """How the two meanings of a term differ on these inputs, in words, if they do.

    With `any_rank`, the meaning is found for unknown ranks and sizes, which are then put in.
    An element that the SMT meaning leaves open agrees with anything.
    """
    outcome = outcome_of(Case(as_module(term, inputs=list(inputs)), tuple(inputs.values())))
    expected = None if outcome is None else outcome.value
    explored = Path(Solver())
    with explored.active():
        run = partial(_Evaluation(inputs, exact, any_rank).of, term, expected)
        found = [value for value, _ in explored.explore(run) if value is not None]
    if expected is None or not found:
        return (
            None if expected is None and not found else f"{brief(term)} fails in one meaning only"
        )
    wrong = difference(expected, found[0], None if exact else Tolerance())
    return wrong and f"in {brief(term)} of {[x.tolist() for x in inputs.values()]}, {wrong}"


class _Evaluation:
    def __init__(self, inputs: Mapping[Var, np.ndarray], exact: bool, any_rank: bool) -> None:
        self.exact, self.any_rank = exact, any_rank
        self.arrays = {f"x{number}": array for number, array in enumerate(inputs.values())}
        self.inputs = dict(zip(inputs, self.arrays))
        self.sizes: dict[str, Int | Callable[..., Int]] = {}
        for name, array in self.arrays.items():
            self.sizes[f"rank:{name}"] = array.ndim
            self.sizes[f"sizes:{name}"] = partial(vectors.at, array.shape[::-1])

    def of(self, term: Expr, expected: object) -> object:
        inputs = {var: self._input(name) for var, name in self.inputs.items()}
        value = value_of(lifted(term, inputs, is_given=True), is_given=True)
        if self._known(both(*path().state.facts)) is False:
            return None
        return self._value(value, expected)

    def _input(self, name: str) -> Input:
        array, rank = self.arrays[name], variable(f"rank:{name}")
        shape = vector(rank, lambda axis: variable(f"sizes:{name}", rank - 1 - axis))
        path().assume(both(at_most(0, rank), vectors.each(partial(at_most, 0), shape)))
        return Input(name, array.dtype.name, shape if self.any_rank else array.shape, False)

    def _known(self, value: T) -> T:
        """The value with the inputs' sizes put in, and those of their elements that are
        positions."""
        value = substitute(value, self.sizes)
        while places := [n for n in subnodes(value) if _is_stored(n)]:
            value = replaced(value, {node: int(self._entry(*node.args)) for node in places})
        return value

    def _entry(self, source: object, index: object) -> np.generic:
        array = next(a for name, a in self.arrays.items() if source in (name, number_for(name)))
        is_inside = isinstance(index, tuple) and all(0 <= i < n for i, n in zip(index, array.shape))
        entry: np.generic = np.asarray(
            array[index] if isinstance(index, tuple) and is_inside else 0, array.dtype
        ).flat[0]
        return entry

    def _value(self, value: Value, expected: object) -> object:
        if isinstance(value, tuple) and any(isinstance(part, Tensor) for part in value):
            parts = expected if isinstance(expected, tuple) else (None,) * len(value)
            return tuple(map(self._value, value, parts))
        if not isinstance(value, Tensor):
            return self._known(value)
        shape = tuple(
            [size if isinstance(size, int) else 0 for size in items(self._known(value.shape))]
        )
        if not isinstance(expected, np.ndarray) or expected.shape != shape:
            return np.zeros(shape, dtypes.to_numpy(value.dtype))
        result = np.array(expected).astype(dtypes.to_numpy(value.dtype))
        places = list(np.ndindex(shape))
        for index in places[:: -(-len(places) // _MOST_ELEMENTS) or 1]:
            element = self._unrolled(self._known(as_claimed(self.exact)(value[index])))
            found = self._number(element)
            result[index] = result[index] if found is None else cast(found, value.dtype)
        return result

    def _unrolled(self, element: Element) -> Element:
        if not isinstance(element, Total):
            return element if isinstance(element, Kernel) else rebuilt(element, self._unrolled)
        each = [substitute((element.guard, element.term), at) for at in _assignments(element.bound)]
        terms = [
            self._unrolled(self._known(term)) for guard, term in each if self._known(guard) is True
        ]
        return combined(element.op, element.dtype, terms)

    def _number(self, element: Element) -> float | None:
        nodes = subnodes(element)
        if any(isinstance(node, (Kernel, Choice, Counted)) for node in nodes):
            return None
        values: dict[Node, object] = {
            read: literal(self._entry(read.source, read.index).item(), read.dtype)
            for read in nodes
            if isinstance(read, Read)
        }
        world = World(self.exact)
        term = z3.simplify(lowering(world)(replaced(element, values)))
        is_value = not term.children() or z3.is_fp_value(term)
        is_open = not is_value or term.decl().kind() == z3.Z3_OP_UNINTERPRETED
        return None if is_open else world[element.dtype].value(term)


def _is_stored(node: Node) -> TypeGuard[Pending]:
    is_read = isinstance(node, Pending) and node.function is stored
    return (
        is_read
        and node.free == {stored.__name__}
        and not any(isinstance(n, Pending) for n in subnodes(node.parts))
    )


def _assignments(bound: Sequence[Bound]) -> Iterator[Substitution]:
    ranges: list[Sequence[Int | Callable[..., Int]]] = []
    for each in bound:
        if isinstance(each.extent, int):
            ranges.append(range(each.extent))
        elif isinstance(each.extent, tuple):
            places = product(*[range(path().fix(size)) for size in each.extent[::-1]])
            ranges.append([partial(vectors.at, place) for place in places])
    if len(ranges) < len(bound) or prod(map(len, ranges)) > _MOST_TERMS:
        raise Unmodelled("a total has too many terms")
    return (dict(zip([each.name for each in bound], values)) for values in product(*ranges))

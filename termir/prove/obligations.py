"""Whether two typed terms have the same value on every input on which the first runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any, NamedTuple

import z3

from termir.ir import Call, Constant, Expr, Op, SizeExpr, SizeOp, SizeVar
from termir.term import find_all, postorder

from .encoding import Encoder
from .meanings.sums import without_layout
from .solver import LIMIT, Lowering, satisfy
from .tensors import (
    Element,
    Index,
    Literal,
    Read,
    Step,
    Tensor,
    Undefined,
    is_static,
    less,
    same,
)
from .theories import FLOATS

_MAX_ELEMENTS = 512
_SMALL = 8
"""A counterexample is looked for among sizes up to this, before any others."""

_POSITIONS = [SizeVar(f"i{axis}") for axis in range(64)]


class Differs(Exception):
    """Z3 found inputs that may tell two terms apart. The evaluator has yet to agree."""

    def __init__(self, elements: dict[Read, Any], sizes: dict[Any, int]) -> None:
        self.elements, self.sizes = elements, sizes


class OutOfSteps(Exception):
    """Z3 reached its resource limit. `is_wide`: on a product or quotient of wide integers."""

    def __init__(self, is_wide: bool) -> None:
        self.is_wide = is_wide


class Shown(NamedTuple):
    """How an equality was shown."""

    pointwise: bool
    """Both sides treat every index alike, so their elements agree whatever the shapes."""
    arithmetic: bool
    """It took laws of the dtype; otherwise the two sides compute the same elements."""
    operators: list[Op]


class Comparer:
    """Compares the two sides of one rule's firings."""

    def __init__(self, exact: bool, limit: int = LIMIT) -> None:
        self.exact, self.limit = exact, limit
        self.elements = 0
        self.queries = 0
        """How often Z3 was asked about symbolic sizes."""
        self._settled: dict[Any, bool] = {}

    def __call__(
        self, left: Expr, right: Expr, unknowns: Collection[Constant] = ()
    ) -> Shown | None:
        """None if the left side never runs. Raises `Differs`, `OutOfSteps` or `Unmodelled`."""
        encode = Encoder(unknowns)
        try:
            before = encode(left)
        except Undefined:
            return None
        given = list(encode.needs)
        try:
            after = encode(right)
        except Undefined:
            raise Differs({}, {}) from None
        tensors: list[tuple[Tensor, Tensor]] = []
        claims = [need for need in encode.needs if need not in given]
        claims += _same_shapes(before, after, tensors)
        if not all(self._follows(claim, given) for claim in claims):
            self._ask(given, claims, [])
        arithmetic = [self._same_elements(a, b, given, encode.is_pointwise) for a, b in tensors]
        pointwise = encode.is_pointwise and all(0 not in a.shape for a, _ in tensors)
        operators = [term.op for term in encode.values if type(term) is Call]
        return Shown(pointwise, any(arithmetic), operators)

    def _same_elements(self, a: Tensor, b: Tensor, given: list[Any], pointwise: bool) -> bool:
        """Show that they have, and say whether that took arithmetic."""
        placed, arithmetic = [], False
        for index in _indices(a.shape, pointwise):
            x, y = a[index], b[index]
            self.elements += 1
            if x == y:
                continue
            if is_static(index) and not _has_symbols(x, y):
                _same_element(x, y, self.exact, self.limit)
                arithmetic = True
                continue
            inside = [less(i, size) for i, size in zip(index, a.shape) if type(i) is not int]
            is_moved = type(x) is Read and type(y) is Read and x.source is y.source
            if not (is_moved and self._same_place(x, y, given + inside)):
                placed.append((x, y))
        if placed:
            self._ask(given + inside, [], placed)
        return arithmetic or any(_has_arithmetic(part) for pair in placed for part in pair)

    def _same_place(self, x: Any, y: Any, given: list[Any]) -> bool:
        return all(self._follows(same(i, j), given) for i, j in zip(x.at, y.at))

    def _follows(self, claim: Any, given: list[Any]) -> bool:
        """Whether a claim follows from what is given about its own variables.

        With those renamed, what is shown for one axis serves for every axis at every rank.
        """
        if not isinstance(claim, SizeExpr):
            return bool(claim)
        names = dict(zip(_variables(claim), _POSITIONS))
        related = [fact for fact in given if names.keys() >= set(_variables(fact))]
        key = tuple(_renamed(part, names) for part in (claim, *related))
        if key not in self._settled:
            try:
                self._ask(list(key[1:]), [key[0]], [])
            except (Differs, OutOfSteps):
                return self._settled.setdefault(key, False)
        return self._settled.setdefault(key, True)

    def _ask(self, given: list[Any], claims: list[Any], pairs: list[tuple[Any, Any]]) -> None:
        self.queries += 1
        _ask(self.exact, self.limit, given, claims, pairs)


@lru_cache(maxsize=1 << 12)
def _variables(size: SizeExpr) -> list[SizeVar]:
    return find_all(size, SizeVar)


def _renamed(size: SizeExpr, names: dict[SizeVar, SizeVar]) -> Any:
    """Unlike `substitute`, this spends no time on normal forms."""
    new: dict[Any, Any] = dict(names)
    for part in postorder(size):
        if type(part) is SizeOp:
            new[part] = SizeOp(part.op, tuple([new.get(arg, arg) for arg in part.args]))
    return new[size]


def _same_shapes(a: Any, b: Any, tensors: list[tuple[Tensor, Tensor]]) -> Iterator[Any]:
    """The conditions for two values to agree in all but the elements of their tensors."""
    if type(a) is Tensor is type(b):
        tensors.append((a, b))
        yield a.dtype == b.dtype
        yield from () if a.shape == b.shape else _same_shapes(a.shape, b.shape, tensors)
    elif type(a) is tuple is type(b) and len(a) == len(b):
        for pair in zip(a, b):
            yield from _same_shapes(*pair, tensors)
    elif any(isinstance(value, (Tensor, tuple, float)) for value in (a, b)):
        yield type(a) is float and repr(a) == repr(b)
    else:
        yield same(a, b)


def _indices(shape: Index, pointwise: bool) -> Iterator[Index]:
    """Every index, with a variable along each axis that is symbolic or would make too many."""
    if pointwise and 0 not in shape:
        return iter([(0,) * len(shape)])
    few = prod(size for size in shape if type(size) is int) <= _MAX_ELEMENTS
    return product(
        *[range(s) if few and type(s) is int else [i] for s, i in zip(shape, _POSITIONS)]
    )


def _has_symbols(*elements: Element) -> bool:
    return any(
        _has_symbols(*e.args)
        if isinstance(e, Step)
        else not (isinstance(e, Literal) or (isinstance(e, Read) and is_static(e.at)))
        for e in elements
    )


def _has_arithmetic(element: Any) -> bool:
    if isinstance(element, (Read, Step, Literal)):
        return not isinstance(element, Read)
    return _has_arithmetic(element.then) or _has_arithmetic(element.otherwise)


def _same_element(x: Element, y: Element, exact: bool, limit: int) -> None:
    """With its inputs numbered, one identity serves for all shapes and places that need it."""
    numbered: dict[Read, Read] = {}

    def renamed(element: Any) -> Any:
        if isinstance(element, Read):
            return numbered.setdefault(element, Read(len(numbered), element.dtype, ()))
        if isinstance(element, Literal):
            return element
        step = element if exact and element.dtype in FLOATS else without_layout(element)
        return Step(step.meaning, step.dtype, tuple(map(renamed, step.args)), step.attrs)

    failure = _identity(renamed(x), renamed(y), exact, limit)
    if isinstance(failure, Differs):
        raise Differs({old: failure.elements[new] for old, new in numbered.items()}, {})
    if failure is not None:
        raise failure


@lru_cache(maxsize=1 << 14)
def _identity(x: Element, y: Element, exact: bool, limit: int) -> Exception | None:
    try:
        _ask(exact, limit, [], [], [(x, y)])
    except (Differs, OutOfSteps) as failure:
        return failure.with_traceback(None)
    return None


def _ask(
    exact: bool, limit: int, given: list[Any], claims: list[Any], pairs: list[tuple[Any, Any]]
) -> None:
    """Show that the claims hold and the pairs are equal, wherever what is given holds."""
    lower = Lowering(exact)
    world = lower.world
    lefts = [lower.element(x) for x, _ in pairs]
    defined, world.needs = world.needs, []
    goals = [a == lower.element(y) for a, (_, y) in zip(lefts, pairs)]
    goals += [*world.needs, *map(lower.holds, claims)]
    formula = z3.And(*map(lower.holds, given), *defined, *lower.facts(), z3.Not(z3.And(goals)))
    model = satisfy(formula, limit // 30 if lower.variables else limit, not world.has_floats)
    if not isinstance(model, z3.ModelRef):
        if model == z3.unsat:
            return
        raise OutOfSteps(world.is_wide)
    if lower.variables:
        small = satisfy(z3.And(formula, *[n <= _SMALL for n in lower.variables.values()]), limit)
        model = small if isinstance(small, z3.ModelRef) else model

    def size(of: Any) -> int:
        return model.eval(lower.size(of), True).as_long()  # type: ignore[no-any-return]

    elements = {
        read._replace(at=tuple(map(size, read.at))): world[read.dtype].value(model.eval(term, True))
        for read, term in lower.reads.items()
    }
    raise Differs(elements, {variable: size(variable) for variable in lower.variables})

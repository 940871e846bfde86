"""Elements and sizes as Z3 terms, and the one way in which Z3 is asked about them."""

from __future__ import annotations

import operator
from itertools import combinations_with_replacement
from typing import Any

import z3

from termir.ir import SizeVar

from .tensors import Choice, Element, Literal, Read, Unmodelled
from .theories import World

LIMIT = 30_000_000
"""Z3's resource limit for one query. It counts steps, so no verdict depends on the machine."""

_MAX_EXPONENTIALS = 4


def _floordiv(a: Any, b: Any) -> Any:
    return z3.If(b > 0, a / b, (-a) / (-b))


_SIZE_FUNCTIONS: dict[str, Any] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
    "floordiv": _floordiv,
    "floormod": lambda a, b: z3.If(b > 0, a % b, -((-a) % (-b))),
    "min": lambda a, b: z3.If(a < b, a, b),
    "max": lambda a, b: z3.If(a < b, b, a),
    "eq": lambda a, b: z3.If(a == b, 1, 0),
    "lt": lambda a, b: z3.If(a < b, 1, 0),
    "if_then_else": lambda condition, a, b: z3.If(condition != 0, a, b),
}


class Lowering:
    """One query's translation."""

    def __init__(self, exact: bool) -> None:
        self.world = World(exact)
        self.reads: dict[Read, Any] = {}
        self.variables: dict[SizeVar, Any] = {}
        self._sources: dict[Any, int] = {}
        self._sizes: dict[Any, Any] = {}
        self._elements: dict[Element, Any] = {}

    def size(self, size: Any) -> Any:
        if size not in self._sizes:
            if isinstance(size, int):
                found = z3.IntVal(int(size))
            elif type(size) is SizeVar:
                found = self.variables[size] = z3.Int(f"size{len(self.variables)}")
                self.world.facts += [found >= 0, found < 2**62]
            elif size.op in _SIZE_FUNCTIONS:
                found = _SIZE_FUNCTIONS[size.op](*map(self.size, size.args))
            else:
                raise Unmodelled(f"the size {size} is not modelled")
            self._sizes[size] = found
        return self._sizes[size]

    def holds(self, condition: Any) -> Any:
        return self.size(condition) != 0

    def element(self, element: Element) -> Any:
        if element not in self._elements:
            self._elements[element] = self._lowered(element)
        return self._elements[element]

    def _lowered(self, element: Element) -> Any:
        numbers = self.world[element.dtype]
        if isinstance(element, Literal):
            return numbers.literal(element.number)
        if isinstance(element, Read):
            name = f"input{self._sources.setdefault(element.source, len(self._sources))}"
            index = [self.size(position) for position in element.at]
            self.reads[element] = numbers.function(name, *index)
            return self.reads[element]
        if isinstance(element, Choice):
            return self._choice(element)
        args = [self.element(arg) for arg in element.args]
        return element.meaning(self.world[element.args[-1].dtype], *args, **element.attrs)

    def _choice(self, choice: Choice) -> Any:
        count = len(self.world.needs)
        branches = self.element(choice.then), self.element(choice.otherwise)
        if len(self.world.needs) > count:
            raise Unmodelled("a partial function is applied at a symbolic place")
        return z3.If(self.holds(choice.condition), *branches)

    def facts(self) -> list[Any]:
        """What holds of the sizes and the uninterpreted functions that have been met."""
        known = self.world.exponentials if len(self.world.exponentials) <= _MAX_EXPONENTIALS else []
        sums = [
            z3.Implies(a + b == c, ea * eb == ec)
            for (a, ea), (b, eb) in combinations_with_replacement(known, 2)
            for c, ec in [*known, (0, 1)]
        ]
        return self.world.facts + sums


def check(solver: z3.Solver, *assumptions: z3.BoolRef) -> z3.CheckSatResult:
    """Z3 catches Ctrl-C and answers `unknown`, which must not pass for its limit."""
    answer = solver.check(*assumptions)
    if answer == z3.unknown and "keyboard" in solver.reason_unknown():
        raise KeyboardInterrupt
    return answer


def satisfy(formula: Any, limit: int = LIMIT, may_be_easy: bool = False) -> Any:
    """A model, or `z3.unsat`, or `z3.unknown`.

    Z3's search depends on what else its context holds. So what does not yield at once is asked
    again in a new context, where the outcome is the same on every run.
    """
    formula = z3.simplify(formula, som=True, bv_sort_ac=True, sort_sums=True)
    if z3.is_false(formula):
        return z3.unsat
    if may_be_easy:
        quick = z3.SimpleSolver()
        quick.set(rlimit=max(limit // 1000, 1))
        quick.add(formula)
        if check(quick) == z3.unsat:
            return z3.unsat
    solver = z3.Solver(ctx=z3.Context())
    solver.set(rlimit=min(max(limit, 1), 2**32 - 1))  # 0 would mean no limit
    solver.add(formula.translate(solver.ctx))
    answer = check(solver)
    return solver.model().translate(formula.ctx) if answer == z3.sat else answer

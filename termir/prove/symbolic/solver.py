"""The ways in which Z3 is asked: about integers and axes here, and about any formula of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from operator import mul

import z3

from ..errors import TOO_MANY_CASES, OutOfBudget
from .logic import (
    And,
    Bool,
    Condition,
    Every,
    Int,
    IsZero,
    Largest,
    Linear,
    Not,
    NotNegative,
    Pending,
    Pick,
    Product,
    Quotient,
    Variable,
    conjuncts,
    larger,
    less,
    negated,
    pick,
)
from .nodes import Node
from .quantifiers import Flag, SameVector, grounded, mentions_axes

LIMIT = 30_000_000
"""Z3's resource limit for one query. It counts steps, so no verdict depends on the machine."""

_SHARE = 30
"""Questions about indices are many and should be easy, so each gets this fraction of the limit."""
_STEPS_A_FACT, _QUERY_COST = 80, 10
"""The limit also bounds all those questions together, by their facts and their steps."""


def check(solver: z3.Solver, limit: int, *assumptions: z3.BoolRef) -> z3.CheckSatResult:
    """Z3 catches Ctrl-C and answers `unknown`, which must not pass for its limit."""
    solver.set(rlimit=min(max(limit, 1), 2**32 - 1))  # 0 would mean no limit
    answer = solver.check(*assumptions)
    if answer == z3.unknown and "keyboard" in solver.reason_unknown():
        raise KeyboardInterrupt
    return answer


def satisfy(formula: z3.BoolRef, limit: int = LIMIT) -> z3.ModelRef | z3.CheckSatResult:
    """A model, or `z3.unsat`, or `z3.unknown`.

    Z3's search depends on what else its context holds, so the question is put in a new one.
    """
    if z3.is_false(_simplified(formula)):
        return z3.unsat
    solver = z3.Solver(ctx=z3.Context())
    solver.add(_simplified(formula.translate(solver.ctx)))  # operands are sorted by their age
    answer = check(solver, limit)
    return solver.model().translate(formula.ctx) if answer == z3.sat else answer


def _simplified(formula: z3.BoolRef) -> z3.BoolRef:
    return z3.simplify(formula, som=True, bv_sort_ac=True, sort_sums=True)


class Solver:
    """Answers the questions of one proof about integers, and remembers its answers."""

    def __init__(self, limit: int = LIMIT) -> None:
        self.limit = limit
        self._work = self._steps = 0
        self._context = z3.Context()
        self._solver = z3.SimpleSolver(self._context)
        self._lowered: dict[Node | int, z3.ExprRef] = {}
        self._proved: dict[frozenset[Condition], bool] = {}
        self._possible: dict[frozenset[Condition], bool] = {}

    def spend(self, work: int) -> None:
        """Count work toward the proof's budget, in which one fact of a question is 1."""
        self._work += work
        if self._work > max(self.limit, LIMIT // 2) // _STEPS_A_FACT:
            raise OutOfBudget(TOO_MANY_CASES)

    def is_possible(self, condition: Bool, facts: Sequence[Condition]) -> bool:
        """False only if the condition contradicts the facts."""
        if isinstance(condition, bool):
            return condition
        parts = [part for part in conjuncts(condition) if isinstance(part, Condition)]
        key = frozenset([*parts, *related(facts, condition.free)])
        if key not in self._possible:
            clashes = any(isinstance(fact, Not) and fact.condition in key for fact in key)
            self._possible[key] = not clashes and self._ask(key) != z3.unsat
        return self._possible[key]

    def follows(self, claim: Bool, facts: Sequence[Condition]) -> bool:
        return all(
            part in facts or not self.is_possible(negated(part), facts) for part in conjuncts(claim)
        )

    def proves(self, claim: Bool, facts: Sequence[Condition]) -> bool:
        """`follows`, with more effort: for a claim on which a proof depends."""

        def is_proved(part: Bool) -> bool:
            if isinstance(denial := negated(part), bool):
                return not denial
            key = frozenset([denial, *related(facts, denial.free)])
            if key not in self._proved:
                efforts = range(1, 4 if mentions_axes(key) else 1 + any(f.depth for f in key))
                self._proved[key] = any(self._ask(key, effort=n) == z3.unsat for n in efforts)
            return self._proved[key]

        return all(self.follows(part, facts) or is_proved(part) for part in conjuncts(claim))

    def solution(self, facts: Iterable[Bool]) -> Callable[[Int], int] | None:
        """The values of integers where the facts hold. Only without quantifiers is that certain."""
        parts = {part for fact in facts for part in conjuncts(fact)}
        found = (
            None
            if False in parts
            else self._ask([p for p in parts if isinstance(p, Condition)], True)
        )
        if not isinstance(found, z3.ModelRef):
            return None
        return lambda value: int(found.eval(self._lower(value), True).as_long())

    def _ask(
        self, facts: Iterable[Condition], wants_model: bool = False, effort: int = 0
    ) -> z3.ModelRef | z3.CheckSatResult:
        ground, solver = grounded(sorted(facts, key=lambda fact: fact.order), effort), self._solver
        self.spend(_QUERY_COST + len(ground))
        solver.push()
        try:
            for formula in map(self._lower, ground):
                z3.Z3_solver_assert(self._context.ref(), solver.solver, formula.ast)
            answer = check(solver, self.limit // _SHARE)
            before, self._steps = self._steps, solver.statistics().get_key_value("rlimit count")
            self._work += (self._steps - before) // (4 * _STEPS_A_FACT)
            return solver.model() if answer == z3.sat and wants_model else answer
        finally:
            solver.pop()

    def _lower(self, value: Node | int) -> z3.ExprRef:
        if value not in self._lowered:
            self._lowered[value] = self._translated(value)
        return self._lowered[value]

    def _translated(self, value: Node | int) -> z3.ExprRef:
        lower, context = self._lower, self._context
        match value:
            case int():
                return z3.IntVal(value, context)
            case Variable(name, args):
                return self._applied(name, args)
            case Pending(function, args):
                return self._applied(function.__name__, args)
            case Linear(constant, terms):
                scaled = [lower(t) if c == 1 else lower(c) * lower(t) for t, c in terms]
                return reduce(z3.ArithRef.__add__, scaled, lower(constant))
            case Product(factors):
                return reduce(mul, map(lower, factors))
            case Quotient(dividend, divisor):
                a, b = lower(dividend), lower(divisor)
                return a / b if isinstance(divisor, int) else z3.If(b > 0, a / b, (-a) / (-b))
            case Pick(condition, then, otherwise):
                parts = [lower(part).ast for part in (condition, then, otherwise)]
                return z3.ArithRef(z3.Z3_mk_ite(context.ref(), *parts), context)
            case IsZero(number):
                return self._condition(z3.Z3_mk_eq, lower(number).ast, lower(0).ast)
            case NotNegative(number):
                return self._condition(z3.Z3_mk_ge, lower(number).ast, lower(0).ast)
            case Not(condition):
                return self._condition(z3.Z3_mk_not, lower(condition).ast)
            case And(conditions):
                array = (z3.Ast * len(conditions))(*[lower(part).ast for part in conditions])
                return self._condition(z3.Z3_mk_and, len(conditions), array)
            case Flag(quantifier):
                return lower(quantifier)
            case Largest((first, *others)):
                rest = larger(*others)
                return lower(pick(less(first, rest), rest, first))
            case SameVector(a, b):
                return lower(a) == lower(b)
        name = f"opaque{len(self._lowered)}"
        return z3.Bool(name, context) if isinstance(value, Condition) else z3.Int(name, context)

    def _condition(self, make: Callable[..., z3.Ast], *parts: object) -> z3.BoolRef:
        """Z3's C interface is several times quicker here than its Python one."""
        return z3.BoolRef(make(self._context.ref(), *parts), self._context)

    def _applied(self, name: str, args: Sequence[Node | int | tuple[Int, ...]]) -> z3.ExprRef:
        layout = [len(arg) if isinstance(arg, tuple) else "" for arg in args]
        flat = [self._lower(x) for arg in args for x in (arg if isinstance(arg, tuple) else (arg,))]
        sorts = [z3.IntSort(self._context)] * (len(flat) + 1)
        return z3.Function(f"{name}{layout}", *sorts)(*flat)


def related(facts: Sequence[Condition], names: frozenset[str]) -> list[Condition]:
    """The facts that share a variable with these names, or with such a fact."""
    found: list[Condition] = []
    while near := [fact for fact in facts if not _subjects(fact).isdisjoint(names)]:
        found += near
        facts = [fact for fact in facts if _subjects(fact).isdisjoint(names)]
        names = frozenset().union(*[fact.free for fact in near])
    return found


@lru_cache(maxsize=1 << 16)
def _subjects(fact: Condition) -> frozenset[str]:
    """What holds of every axis says little of how many there are."""
    return (fact.free - fact.length.free if isinstance(fact, Every) else None) or fact.free

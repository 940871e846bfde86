"""The ways in which Z3 is asked: about integers and axes here, and about any formula of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import reduce
from operator import mul

import z3

from ..errors import TOO_MANY_CASES, OutOfBudget
from .logic import (
    And,
    Bool,
    Condition,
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
from .relevance import nearby, related

LIMIT = 30_000_000
"""Z3's resource limit for one query. It counts steps, so no verdict depends on the machine."""

_SHARE, _QUICK_SHARE = 30, 200
"""Questions about indices are many and should be easy, so each gets this fraction of the limit."""
_STEPS_A_FACT, _QUERY_COST = 40, 10
"""The limit also bounds all those questions together, by their facts and their steps."""


class Effort(IntEnum):
    """Most questions only save cases or make formulas simpler, and the answer to most is no. So
    they are put to the facts nearby, with products of unknowns left uninterpreted."""

    TENTATIVE = 0
    """For an attempt that may well fail."""
    USUAL = 1
    """A claim on which the proof depends gets all the facts, and arithmetic that is not linear."""
    THOROUGH = 2
    """Every question does."""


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


def _denied(claim: Bool, facts: Sequence[Condition]) -> frozenset[Condition]:
    """What would hold if the claim did not."""
    denial = negated(claim)
    return frozenset(
        [denial, *related(tuple(facts), denial.free)] if isinstance(denial, Condition) else []
    )


def _in_order(facts: Iterable[Condition]) -> list[Condition]:
    return sorted(facts, key=lambda fact: fact.order)


class Solver:
    """Answers the questions of one proof about integers, and remembers its answers."""

    def __init__(self, limit: int = LIMIT) -> None:
        self.limit = limit
        self._work = self._steps = 0
        self._context = z3.Context()
        self._solver = z3.SimpleSolver(self._context)
        self._lowered: dict[Node | int, z3.ExprRef] = {}
        self._quick = z3.SimpleSolver(self._context)
        self._quick.set(**{"arith.solver": 2, "arith.nl": False})
        self.effort = Effort.USUAL
        self._nearby: dict[tuple[frozenset[Condition], frozenset[Condition]], bool] = {}
        self._linear: dict[frozenset[Condition], bool] = {}
        self._possible: dict[tuple[int, frozenset[Condition]], bool] = {}

    def spend(self, work: int) -> None:
        """Count work toward the proof's budget, in which one fact of a question is 1."""
        self._work += work
        if self._work > max(self.limit, LIMIT // 2) // _STEPS_A_FACT:
            raise OutOfBudget(TOO_MANY_CASES)

    def is_possible(self, condition: Bool, facts: Sequence[Condition]) -> bool:
        """False only if the condition contradicts the facts. See `Effort`."""
        if isinstance(condition, bool):
            return condition
        parts = frozenset([part for part in conjuncts(condition) if isinstance(part, Condition)])
        known = related(tuple(facts), condition.free)
        if (parts, known) not in self._nearby:
            self._nearby[parts, known] = self._is_possible_nearby(parts, known)
        return self._nearby[parts, known] and (
            self.effort < Effort.THOROUGH or self._is_possible_with(0, parts | known)
        )

    def _is_possible_nearby(self, parts: frozenset[Condition], known: frozenset[Condition]) -> bool:
        if any(negated(part) in known for part in parts):
            return False
        return self._is_linearly_possible(nearby(_in_order(parts), _in_order(known)))

    def _is_linearly_possible(self, ground: Sequence[Condition]) -> bool:
        if (key := frozenset(ground)) not in self._linear:
            self._linear[key] = self._ask(self._quick, ground) != z3.unsat
        return self._linear[key]

    def _is_possible_with(self, effort: int, facts: frozenset[Condition]) -> bool:
        if (effort, facts) not in self._possible:
            answer = self._ask(self._solver, grounded(_in_order(facts), effort))
            self._possible[effort, facts] = answer != z3.unsat
        return self._possible[effort, facts]

    def follows(self, claim: Bool, facts: Sequence[Condition]) -> bool:
        return all(
            part in facts or not self.is_possible(negated(part), facts) for part in conjuncts(claim)
        )

    def follows_linearly(self, claim: Bool, facts: Sequence[Condition]) -> bool:
        """`follows`, from all the facts, but still without multiplying unknowns."""
        return all(
            self.follows(part, facts)
            or not self._is_linearly_possible(grounded(_in_order(_denied(part, facts))))
            for part in conjuncts(claim)
        )

    def proves(self, claim: Bool, facts: Sequence[Condition]) -> bool:
        """`follows`, with all the effort there is: for a claim on which a proof depends."""

        def is_proved(part: Bool) -> bool:
            if self.effort is Effort.TENTATIVE:
                return False
            key = _denied(part, facts)
            efforts = range(4 if mentions_axes(key) else 1 + any(f.depth for f in key))
            return not all(self._is_possible_with(effort, key) for effort in efforts)

        return all(
            self.follows_linearly(part, facts) or is_proved(part) for part in conjuncts(claim)
        )

    def are_consistent(self, facts: Sequence[Condition]) -> bool:
        return self._is_possible_with(0, frozenset(facts))

    def solution(self, facts: Iterable[Bool]) -> Callable[[Int], int] | None:
        """The values of integers where the facts hold. Only without quantifiers is that certain."""
        parts = {part for fact in facts for part in conjuncts(fact)}
        if False in parts:
            return None
        ground = grounded(_in_order([part for part in parts if isinstance(part, Condition)]))
        found = self._ask(self._solver, ground, wants_model=True)
        if not isinstance(found, z3.ModelRef):
            return None
        return lambda value: int(found.eval(self._lower(value), True).as_long())

    def _ask(
        self, solver: z3.Solver, ground: Sequence[Condition], wants_model: bool = False
    ) -> z3.ModelRef | z3.CheckSatResult:
        self.spend(_QUERY_COST + len(ground))
        solver.push()
        try:
            for formula in map(self._lower, ground):
                z3.Z3_solver_assert(self._context.ref(), solver.solver, formula.ast)
            answer = check(
                solver, self.limit // (_QUICK_SHARE if solver is self._quick else _SHARE)
            )
            before, self._steps = self._steps, solver.statistics().get_key_value("rlimit count")
            self._work += (self._steps - before) // (8 * _STEPS_A_FACT)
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
                if isinstance(divisor, int):
                    return a / b
                is_less = z3.And(a >= 0, a < b)  # which Z3 sees without multiplying
                return z3.If(is_less, lower(0), z3.If(b > 0, a / b, (-a) / (-b)))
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

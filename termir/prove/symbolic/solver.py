"""The ways in which Z3 is asked: about integers and axes here, and about any formula of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum

import z3

from ..errors import TOO_MANY_CASES, OutOfBudget
from .logic import Bool, Condition, Int, conjuncts, negated
from .lowering import Lowering
from .nodes import BY_ORDER
from .quantifiers import grounded, mentions_axes
from .relevance import nearby, related
from .scopes import Scopes

LIMIT = 30_000_000
"""Z3's resource limit for one query. It counts steps, so no verdict depends on the machine."""

_SHARE, _QUICK_SHARE = 30, 100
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
    return sorted(facts, key=BY_ORDER)


class Solver:
    """Answers the questions of one proof about integers, and remembers its answers."""

    def __init__(self, limit: int = LIMIT) -> None:
        self.limit = limit
        self._work = self._steps = 0
        self._lower = Lowering(context := z3.Context())
        self._full = Scopes(z3.SimpleSolver(context), self._lower)
        self._quick = Scopes(z3.SimpleSolver(context), self._lower)
        self._quick.solver.set(**{"arith.solver": 2, "arith.nl": False})
        self.effort = Effort.USUAL
        self._nearby: dict[tuple[frozenset[Condition], frozenset[Condition]], bool] = {}
        self._linear: dict[frozenset[Condition], bool] = {}
        self._possible: dict[tuple[int, frozenset[Condition]], bool] = {}

    def close(self) -> None:
        """Left to the cyclic collector, the context would go before its terms, which takes Z3
        seconds."""
        del self._full, self._quick, self._lower, self._nearby, self._linear, self._possible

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
            self._linear[key] = self._ask_quickly(ground) != z3.unsat
        return self._linear[key]

    def _is_possible_with(self, effort: int, facts: frozenset[Condition]) -> bool:
        if (effort, facts) not in self._possible:
            answer = self._ask_fully(grounded(_in_order(facts), effort))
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
        if self._ask_fully(ground) != z3.sat:
            return None
        found = self._full.solver.model()
        return lambda value: int(found.eval(self._lower.integer(value), True).as_long())

    def _ask_quickly(self, ground: Sequence[Condition]) -> z3.CheckSatResult:
        return self._ask(self._quick, ground, _QUICK_SHARE)

    def _ask_fully(self, ground: Sequence[Condition]) -> z3.CheckSatResult:
        """These questions are hard, and harder among what is left of earlier ones."""
        self._full.hold(())
        return self._ask(self._full, ground, _SHARE)

    def _ask(self, scopes: Scopes, ground: Sequence[Condition], share: int) -> z3.CheckSatResult:
        self.spend(_QUERY_COST + len(ground))
        scopes.hold(ground)
        answer = check(scopes.solver, self.limit // share)
        before, self._steps = self._steps, _steps_taken(scopes.solver)
        self._work += (self._steps - before) // (8 * _STEPS_A_FACT)
        return answer


def _steps_taken(solver: z3.Solver) -> int:
    """By all the solvers of its context."""
    counts = solver.statistics()
    for place in reversed(range(len(counts))):  # it is among the last
        if z3.Z3_stats_get_key(solver.ctx.ref(), counts.stats, place) == "rlimit count":
            return int(counts[place][1])
    return 0

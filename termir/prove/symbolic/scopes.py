"""One of Z3's solvers, which keeps the facts that one question shares with the next."""

from __future__ import annotations

from collections.abc import Sequence

import z3

from .logic import Condition
from .lowering import Lowering


class Scopes:
    """To take in a fact often costs Z3 more than to answer. Facts that last sink to the outer
    scopes, which are seldom popped."""

    def __init__(self, solver: z3.Solver, lower: Lowering) -> None:
        self.solver, self._lower = solver, lower
        self._scopes: list[list[Condition]] = []

    def hold(self, facts: Sequence[Condition]) -> None:
        """Afterwards these facts are asserted, and no others."""
        due, kept = set(facts), 0
        while kept < len(self._scopes) and due.issuperset(self._scopes[kept]):
            due.difference_update(self._scopes[kept])
            kept += 1
        lasting = [[fact for fact in scope if fact in due] for scope in self._scopes[kept:]]
        due.difference_update(*lasting)
        self.solver.pop(len(lasting))
        del self._scopes[kept:]
        for scope in lasting[:1], lasting[1:]:
            self._push([fact for part in scope for fact in part])
        self._push([fact for fact in facts if fact in due])

    def _push(self, facts: list[Condition]) -> None:
        if facts:
            self.solver.push()
            self._scopes.append(facts)
        for formula in map(self._lower, facts):
            z3.Z3_solver_assert(self.solver.ctx.ref(), self.solver.solver, formula)

"""The tensor language's part of the prover."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from termir.ir import Expr, Var
from termir.ir.patterns import CallPattern
from termir.passes import Site
from termir.rewrite import Rule
from termir.sweep.law import lawful
from termir.term import collector_paused, free_vars
from termir.testing.generate.instantiate import can_instantiate
from termir.testing.rules import redexes

from ..errors import Refuted, Unmodelled
from ..symbolic.paths import Limit, Path, path
from ..symbolic.solver import Solver
from ..verdict import Proof
from .audit import check_meaning
from .calls import lifted
from .meanings import BUILT_IN
from .proof import Attempt
from .values import input_for

_INSTANCES = 12
_NEVER_FIRES = "it never fires"


class Tensors(NamedTuple):
    given_up: str = ""
    """If there is one, the reason to prove rules only on instances."""

    def takes(self, rule: Rule) -> bool:
        """Whether its left side is an expression, and not a binding, a function or anything at
        all."""
        return can_instantiate(rule.lhs) and rule.lhs.names_a_kind() and not rule.backward

    def prove(self, rule: Rule, limit: int) -> Proof:
        try:
            if self.given_up:
                raise Unmodelled(self.given_up)
            return _proved(rule, limit, Attempt.prove_all)
        except Unmodelled as error:
            if error.message == _NEVER_FIRES or "Z3 gave up" in error.message:
                raise
            with suppress(Unmodelled):
                return _proved(rule, limit, _prove_instances, error.message)
            raise


TENSORS = Tensors()


def _proved(rule: Rule, limit: int, run: Callable[[Attempt], None], reason: str = "") -> Proof:
    attempt, explored = Attempt(rule, limit), Path(Solver(limit))
    try:
        with collector_paused(), explored.active():
            run(attempt)
    except RecursionError:
        raise Unmodelled("a side of it is too deep") from None
    except (Refuted, Unmodelled):
        raise
    except Exception as error:  # from a user's meaning, which may be any Python
        raise Unmodelled(f"an error stopped the proof: {error!r}") from error
    if not attempt.firings:
        raise Unmodelled("it was not seen to fire" if explored.limits else _NEVER_FIRES)
    for op in attempt.operators:
        is_users = op.smt is not None and op.smt is not BUILT_IN.get(op)
        if is_users and (difference := check_meaning(op, exact=rule.exact)):
            raise Unmodelled(f"the SMT meaning of {op.name} is wrong: {difference}")
    return Proof.within(rule, explored.limits, reason)


def _prove_instances(attempt: Attempt) -> None:
    """The rule itself is run on terms that the tester makes, and each firing is proved for all
    inputs."""
    for term in redexes(attempt.rule, _INSTANCES):
        with suppress(Unmodelled):
            attempt.firings += _proves_firing(attempt, term)
    attempt.finish()
    parts = list(attempt.rule.lhs.subpatterns())
    calls = [part for part in parts if isinstance(part, CallPattern)]
    limits: list[Limit] = ["rank", "sizes", "constants", "dtypes", "operands"]
    limits += (
        ["attributes"] if not calls or any(op.attributes for c in calls for op in c.ops) else []
    )
    path().limits = dict.fromkeys(limits, f"{attempt.firings} instances, each for all its inputs")


def _proves_firing(attempt: Attempt, term: Expr) -> bool:
    answer = attempt.rule.matcher(term, Site(term, None))
    after = None if answer is None else lawful(term, answer)
    if not isinstance(after, Expr):
        return False
    count = attempt.firings

    def prove() -> None:
        inputs = {
            var: input_for(var, n) for n, var in enumerate(free_vars(term)) if isinstance(var, Var)
        }
        attempt.prove(lifted(term, inputs, is_given=True), lifted(after, inputs))

    try:
        return bool(path().explore(prove))
    finally:
        attempt.firings = count

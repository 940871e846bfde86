"""The verdict on a rule: it is tested, and if it passes, proved as far as it can be."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import active_children, get_context
from typing import Any, Literal

from termir.ir import Op, dtypes
from termir.rewrite import Rule, RuleSet
from termir.term import TermirError
from termir.testing import Counterexample, can_instantiate, examine_rule

from .attempt import Attempt, Unsettled, Wrong
from .audit import check_meaning
from .meanings import MODELLED
from .obligations import OutOfSteps
from .solver import LIMIT
from .tensors import Unmodelled
from .theories import DTYPES

EXAMPLES = 60
STRUCTURAL = "it is about bindings, functions or another language, so it can only be tested"

_TASKS: list[Callable[[], Proof]] = []
"""In a worker process, all the proofs that it may be asked for."""


@dataclass(frozen=True)
class Proof:
    rule: Rule
    verdict: Literal["proved", "bounded", "refuted", "unknown"]
    scope: str = ""
    """Where a proved rule is known to hold."""
    reason: str = ""
    """Why it is refuted or unknown."""
    counterexample: Counterexample | None = None
    limits: tuple[str, ...] = ()
    """For a bounded rule, what was sampled and not covered."""

    def record(self) -> dict[str, Any]:
        """The verdict as JSON would hold it."""
        record: dict[str, Any] = {
            "rule": self.rule.name,
            "verdict": self.verdict,
            "scope": self.scope,
        }
        record |= {"limits": list(self.limits)}
        more = {"reason": self.reason, "counterexample": str(self.counterexample or "")}
        return record | {name: text for name, text in more.items() if text}

    def __str__(self) -> str:
        head = f"{self.rule.name}: {self.verdict}"
        if self.verdict == "proved":
            return f"{head} " + self.scope.replace("; ", "\n    ")
        if self.verdict == "bounded":
            return f"{head} in {', '.join(self.limits)}: " + self.scope.replace("; ", "\n    ")
        return f"{head}: {self.counterexample or self.reason}"


def prove(rules: Rule | RuleSet, /, **options: Any) -> list[Proof]:
    """`prove_rule` for each rule."""
    if not isinstance(rules, (Rule, RuleSet)):
        raise TermirError(f"expected a rule or a rule set, found {rules!r}")
    return [prove_rule(rule, **options) for rule in ([rules] if isinstance(rules, Rule) else rules)]


def prove_rule(rule: Rule, *, examples: int = EXAMPLES, limit: int = LIMIT) -> Proof:
    """Test a rule on `examples` programs, then prove it. `limit` is Z3's, in steps a query."""
    if not isinstance(rule, Rule):
        raise TermirError(f"expected a rule, found {rule!r}")
    if not rule.alone:  # a step of a pass, which keeps the meaning only together with the others
        return Proof(rule, "unknown", reason=STRUCTURAL)
    if examples and (found := examine_rule(rule, examples=examples).counterexample):
        return _refuted(rule, found)
    if not is_about_tensors(rule):
        return Proof(rule, "unknown", reason=STRUCTURAL)
    try:
        attempt = _finished(rule, limit)
        limits = attempt.limits()
    except Wrong as wrong:
        return _refuted(rule, wrong.counterexample)
    except OutOfSteps:
        return Proof(rule, "unknown", reason=f"Z3 gave up within its limit of {limit:,} steps")
    except (Unmodelled, Unsettled) as error:
        return Proof(rule, "unknown", reason=getattr(error, "message", str(error)))
    except RecursionError:
        return Proof(rule, "unknown", reason="a side of it is too deep")
    except Exception as error:  # from a user's facet or examples, which may be any Python
        return Proof(rule, "unknown", reason=f"an error stopped the proof: {error!r}")
    if not attempt.firings:
        return Proof(rule, "unknown", reason="it never fired on the instances that were enumerated")
    for op in _custom(attempt):
        if difference := check_meaning(op, exact=rule.exact):
            return Proof(
                rule, "unknown", reason=f"the SMT meaning of {op.name} is wrong: {difference}"
            )
    return Proof(rule, "bounded" if limits else "proved", attempt.scope(), limits=limits)


def is_about_tensors(rule: Rule) -> bool:
    """Whether its left side is an expression, and not a binding, a function or anything at all."""
    return can_instantiate(rule.lhs) and rule.lhs.names_a_kind() and not rule.backward


def prove_all(
    rules: Sequence[Rule], *, examples: Sequence[int], limit: int = LIMIT, jobs: int | None = None
) -> Iterator[tuple[dict[str, Any], str]]:
    """The record and the text of each rule's verdict, in order, from several processes.

    `examples` has a number for each rule. Rules hold lambdas, so they reach a worker by `fork`.
    """
    tasks = [partial(prove_rule, r, examples=n, limit=limit) for r, n in zip(rules, examples)]
    jobs = min(jobs or os.cpu_count() or 1, len(tasks))
    if not jobs or sys.platform != "linux":
        yield from (_shown(task()) for task in tasks)
        return
    others = set(active_children())
    with ProcessPoolExecutor(jobs, get_context("fork"), _start_worker, (tasks,)) as pool:
        try:
            yield from pool.map(_run_task, range(len(tasks)))
        except BaseException:
            for worker in set(active_children()) - others:
                worker.kill()
            raise


def _start_worker(tasks: list[Callable[[], Proof]]) -> None:
    """Ctrl-C is left to the parent: inside Z3's bindings it can be lost."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _TASKS.extend(tasks)


def _run_task(number: int) -> tuple[dict[str, Any], str]:
    return _shown(_TASKS[number]())


def _shown(proof: Proof) -> tuple[dict[str, Any], str]:
    return proof.record(), str(proof)


def _refuted(rule: Rule, counterexample: Counterexample) -> Proof:
    return Proof(rule, "refuted", reason=counterexample.reason, counterexample=counterexample)


def _finished(rule: Rule, limit: int) -> Attempt:
    """Where wide integers are multiplied or divided, Z3 may manage only 8 bits."""
    try:
        (attempt := Attempt(rule, DTYPES, limit)).run()
    except OutOfSteps as error:
        if not error.is_wide:
            raise
        narrow = [d for d in DTYPES if not dtypes.is_integer(d) or dtypes.to_numpy(d).itemsize == 1]
        (attempt := Attempt(rule, tuple(narrow), limit)).run()
        if not attempt.fired_dtypes & {"int8", "uint8"}:
            raise
    return attempt


def _custom(attempt: Attempt) -> list[Op]:
    """The operators in the proof whose SMT meaning is the user's."""
    used = {op: None for shown in attempt.done.values() if shown for op in shown.operators}
    return [op for op in used if op.facets["smt"] is not MODELLED.get(op)]

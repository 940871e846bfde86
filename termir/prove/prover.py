"""The verdict on a rule: it is tested, and if it passes, proved as far as it can be."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import active_children, get_context

from termir.language import NoMeaning, language_of
from termir.rewrite import Rule, RuleSet
from termir.term import TermirError
from termir.testing import examine_rule
from termir.testing.rules import EXAMPLES

from .errors import Refuted, Unmodelled
from .symbolic.solver import LIMIT
from .tensor.language import TENSORS
from .terms import Terms
from .verdict import Language, Proof, Record

STRUCTURAL = "it is about bindings or functions, so it can only be tested"

_TASKS: list[Callable[[], Proof]] = []
"""In a worker process, all the proofs that it may be asked for."""

is_about_tensors = TENSORS.takes


def prove(rules: Rule | RuleSet, /, *, examples: int = EXAMPLES, limit: int = LIMIT) -> list[Proof]:
    """`prove_rule` for each rule."""
    if not isinstance(rules, (Rule, RuleSet)):
        raise TermirError(f"expected a rule or a rule set, found {rules!r}")
    each = [rules] if isinstance(rules, Rule) else rules
    return [prove_rule(rule, examples=examples, limit=limit) for rule in each]


def prove_rule(
    rule: Rule, *, examples: int = EXAMPLES, limit: int = LIMIT, language: Language | None = None
) -> Proof:
    """Test a rule on `examples` programs, then prove it. `limit` is Z3's, in steps a query."""
    if not isinstance(rule, Rule):
        raise TermirError(f"expected a rule, found {rule!r}")
    if not rule.alone:  # a step of a pass, which keeps the meaning only together with the others
        return Proof(rule, "unknown", reason=STRUCTURAL)
    try:
        if examples and (found := examine_rule(rule, examples=examples).counterexample):
            raise Refuted(found)
        if language is None:
            language = TENSORS if (own := language_of(rule)) is None else Terms(own)
        if not language.takes(rule):
            raise Unmodelled(STRUCTURAL)
        return language.prove(rule, limit)
    except Refuted as error:
        found = error.counterexample
        return Proof(rule, "refuted", reason=found.reason, counterexample=found)
    except (Unmodelled, NoMeaning) as error:
        return Proof(rule, "unknown", reason=error.message)


def prove_all(
    rules: Sequence[Rule], *, examples: Sequence[int], limit: int = LIMIT, jobs: int | None = None
) -> Iterator[tuple[Record, str]]:
    """The record and the text of each rule's verdict, in order, from several processes.

    `examples` has a number for each rule. Rules hold lambdas, so they reach a worker by `fork`.
    """
    tasks: list[Callable[[], Proof]] = [
        partial(prove_rule, r, examples=n, limit=limit) for r, n in zip(rules, examples)
    ]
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


def _run_task(number: int) -> tuple[Record, str]:
    return _shown(_TASKS[number]())


def _shown(proof: Proof) -> tuple[Record, str]:
    return proof.record(), str(proof)

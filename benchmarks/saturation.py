"""Equality saturation: a sum under commutativity and associativity, with terms in and out."""

from functools import partial, reduce

import termir
from termir import rule, wildcards
from termir.term import Symbol, Term

from .measure import Job, agree, installed, race
from .report import skipped, table, versus


class Add(Term):
    left: Term
    right: Term


def always(a):
    return True


def saturated(count, guard, _):
    a, b, c = wildcards("a b c")
    strategy = termir.saturate(
        rule("commute", Add(a, b), Add(b, a), when=guard),
        rule("associate", Add(Add(a, b), c), Add(a, Add(b, c)), when=guard),
        max_nodes=10**7,
        max_rounds=1000,
        max_seconds=600,
    )
    strategy(reduce(Add, [Symbol(f"v{index}") for index in range(count)]))
    return strategy.report.nodes


def _rows(quick):
    for count in (5,) if quick else (8, 10):
        for title, guard in (("A Python guard on each match", always), ("No guard", None)):
            jobs = [Job(partial(saturated, count, guard), digest=int)]
            if installed("egglog"):
                from .peers import egglog_saturation

                jobs.append(
                    Job(lambda _, n=count, g=guard: egglog_saturation.saturated(n, g), digest=int)
                )
            ours, *theirs = race(*jobs, repeats=1 if quick else 3)
            agree(all(peer.digest == ours.digest for peer in theirs), "the number of e-nodes")
            yield (
                title,
                ours.digest,
                *versus(ours.seconds, theirs[0].seconds if theirs else None, ours.digest)[:3],
            )


def report(quick):
    yield from table("Rules|E-nodes|termir, µs an e-node|egglog|Ratio", _rows(quick))
    if not installed("egglog"):
        yield from skipped("the comparison", "egglog")

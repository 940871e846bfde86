"""What the prover makes of rules that others wrote, and of random ones."""

import time
from collections import Counter
from statistics import median

from termir.prove import prove_rule

from ..report import table
from . import fusions, fuzz, taso, xla

VERDICTS = "proved", "bounded", "refuted", "unknown"


def timed(rules):
    """Each rule's verdict without tests, and its CPU seconds."""
    for rule in rules:
        start = time.process_time()
        yield prove_rule(rule, examples=0), time.process_time() - start


def xla_rules(most=None):
    """Each rule bit for bit; and over the reals if that is not proved. Also those that fail."""
    results, inexact = [], []
    for (proof, seconds), ideal in zip(timed(xla.rules(exact=True)[:most]), xla.rules(exact=False)):
        inexact += [proof] if proof.verdict == "refuted" else []
        results += [(proof, seconds)] if proof.verdict == "proved" else timed([ideal])
    return results, inexact


def row(title, results):
    counts = Counter(proof.verdict for proof, _ in results)
    seconds = [seconds for _, seconds in results] or [0]
    return title, len(results), *[counts[v] for v in VERDICTS], median(seconds), sum(seconds)


def report(quick):
    most, seeds = (1, 1) if quick else (None, 100)
    restated, inexact = xla_rules(most)
    sets = {
        "Fusions": [*timed(fusions.RULES[:most])],
        "TASO": [*timed(taso.rules()[:most])],
        "XLA": restated,
    }
    columns = "|".join(("Rules", "Count", *VERDICTS, "Median (s)", "All (s)"))
    yield from table(columns, (row(*pair) for pair in sets.items()))
    for proof, _ in (result for results in sets.values() for result in results):
        if proof.verdict != "proved":
            yield f"- {proof.rule.name}: {proof.verdict} {', '.join(proof.limits)}".rstrip()
    yield from ("", "XLA's rules that fail bit for bit:", "")
    yield from (
        f"- {proof.rule.name}: {' '.join(str(proof.counterexample).split())}" for proof in inexact
    )
    trials = [fuzz.trial(seed) for seed in range(seeds)]
    counts = Counter(verdict for verdict, _ in trials)
    wrong = sum(found is not None for _, found in trials)
    columns = "|".join(("Random equations", *VERDICTS, "Proved, but wrong when run"))
    yield from table(columns, [(seeds, *[counts[v] for v in VERDICTS], wrong)])

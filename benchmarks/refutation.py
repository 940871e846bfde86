"""How soon random testing refutes the wrong rules of wrong_rules.py and wrong_passes.py."""

import time
from itertools import groupby
from statistics import median

from termir import Rule
from termir.testing import Refuted, check_pass, check_rule

from .report import table
from .wrong_passes import PASSES
from .wrong_rules import RULES


def _refutation(subject):
    """The seconds to a minimal counterexample, and its operators; None if none is found."""
    start = time.process_time()
    try:
        (check_rule if isinstance(subject, Rule) else check_pass)(subject)
    except Refuted as refuted:
        return time.process_time() - start, len(refuted.counterexample.case.operators())
    return None


def _summary(title, outcomes):
    found = [wrong for wrong, _ in outcomes if wrong is not None]
    flagged = sum(twin is not None for _, twin in outcomes)
    spread = [how(column) for column in zip(*found) for how in (median, max)]
    return title, len(outcomes), len(found), flagged, *spread


def _rows(cases):
    everything = []
    for fault, group in groupby(sorted(cases, key=lambda case: case[0]), lambda case: case[0]):
        outcomes = [(_refutation(wrong), _refutation(right)) for _, wrong, right in group]
        everything += outcomes
        yield _summary(fault, outcomes)
    yield _summary("**All**", everything)


def report(quick):
    columns = "Fault|Wrong|Refuted|Corrected twins flagged|Median s|Most|Median operators|Most"
    yield from table(columns, _rows(RULES[:1] if quick else [*RULES, *PASSES]))

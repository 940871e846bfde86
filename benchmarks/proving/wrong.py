"""The prover alone, without the tests that come first, on rules that are or may be wrong.

    python -m benchmarks.proving.wrong [--sample N] [--seconds S] [FILE ...]

It takes the wrong rules of wrong_rules.py and of the files, and the mutants of the built-in tensor
rules. Many mutants are still right, so each rule that is proved is then tested.
"""

import random
import signal
import sys
from argparse import ArgumentParser
from collections import Counter
from functools import partial
from runpy import run_path

from proofs.record import is_tensor_rule
from termir import Rule
from termir.prove import prove_rule
from termir.testing import examine_rule, registered_rules
from termir.testing.executors import forked

from ..mutants import mutants
from ..report import table
from ..wrong_rules import RULES

_PROVED = "proved, passes", "proved, raises", "proved, but wrong"
OUTCOMES = "refuted", "unknown", "bounded", "out of time", *_PROVED


class _OutOfTime(BaseException):
    pass


def _stop(*_):
    raise _OutOfTime


def outcome(rule, seconds):
    """One of `OUTCOMES`, and for the last of them the counterexample."""
    signal.signal(signal.SIGPROF, _stop)
    sys.unraisablehook = lambda _: None  # a finalizer may swallow the signal, which then repeats
    try:
        signal.setitimer(signal.ITIMER_PROF, seconds, 0.5)
        verdict = prove_rule(rule, examples=0).verdict
    except BaseException:  # ctypes wraps what a signal raises inside a call of Z3
        if signal.getitimer(signal.ITIMER_PROF)[0] > 0.5:
            raise
        verdict = "out of time"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    if verdict != "proved":
        return verdict, None
    found = examine_rule(rule, examples=200).counterexample
    if found is None or found.kind == "raises":  # a rule that raises an error does not fire
        return _PROVED[found is not None], None
    return _PROVED[-1], found


def main(argv=None):
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="more wrong rules")
    parser.add_argument("--sample", type=int, help="how many mutants; default: all")
    parser.add_argument("--seconds", type=float, default=4, help="of CPU time for each proof")
    parser.add_argument("-j", "--jobs", type=int)
    args = parser.parse_args(argv)
    rules = [rule for rule in registered_rules() if rule.alone and is_tensor_rule(rule)]
    every = [(words, mutant) for rule in rules for _, words, mutant in mutants(rule)]
    given = [value for file in args.files for value in run_path(file).values()]
    sets = {
        "Wrong rules": [("", pair.wrong) for pair in RULES],
        "From the files": [("", value) for value in given if isinstance(value, Rule)],
        "Mutants": random.Random(0).sample(every, min(args.sample or len(every), len(every))),
    }
    rows = []
    for title, cases in sets.items():
        counts = Counter()
        tasks = [partial(outcome, rule, args.seconds) for _, rule in cases]
        for (words, rule), (found, why) in zip(cases, forked(tasks, args.jobs)):
            counts[found] += 1
            if why or (found.startswith("proved") and title != "Mutants"):
                print(f"{rule.name} {words}: {found}: {why}", flush=True)
        rows.append((title, len(cases), *[counts[each] for each in OUTCOMES]))
    print(*table("|".join(("Rules", "Count", *map(str.capitalize, OUTCOMES))), rows), sep="\n")


if __name__ == "__main__":
    main()

"""Check that proofs/ is current: every rule and pass has an entry, and every proof still holds."""

from __future__ import annotations

import sys
from argparse import ArgumentParser
from collections import Counter
from functools import partial

from termir.prove import LEMMAS, prove_rule
from termir.prove.errors import TOO_MANY_CASES
from termir.prove.tensor.language import Tensors
from termir.prove.verdict import Record
from termir.rewrite import Rule
from termir.testing.executors import forked

from .record import (
    Entry,
    built_in_rules,
    differences,
    fingerprint,
    is_tensor_rule,
    passes_without_argument,
    read_record,
    write_record,
)


def verdict_on(rule: Rule, entry: Entry) -> Record:
    """A search that is recorded to run out of budget is not made again: those take longest."""
    if entry.get("reason") != TOO_MANY_CASES:
        return prove_rule(rule, examples=0).record()
    return prove_rule(rule, examples=0, language=Tensors(given_up=TOO_MANY_CASES)).record()


def lemmas_not_shown(jobs: int | None) -> list[str]:
    cases = [(lemma, dtype) for lemma in LEMMAS for dtype in lemma.dtypes]
    answers = forked([partial(lemma.holds, dtype) for lemma, dtype in cases], jobs)
    failed = [case for holds, case in zip(answers, cases) if not holds]
    return [f"{lemma.name}: not shown in {dtype}" for lemma, dtype in failed]


def main() -> int:
    parser = ArgumentParser(prog="python -m proofs", description=__doc__)
    parser.add_argument("--write", action="store_true", help="make the record anew")
    parser.add_argument("--quick", action="store_true", help="prove only new and changed rules")
    parser.add_argument("--retry", action="store_true", help="also those with too many cases")
    parser.add_argument("-v", "--verbose", action="store_true", help="print each verdict")
    parser.add_argument("-j", "--jobs", type=int, help="processes; by default one a core")
    args = parser.parse_args()

    rules, recorded = built_in_rules(), read_record()
    found = {key: {"id": key, "fingerprint": fingerprint(rule)} for key, rule in rules.items()}
    current = {
        k for k in found if recorded.get(k, {}).get("fingerprint") == found[k]["fingerprint"]
    }
    for key in current if args.quick else ():
        found[key] |= recorded[key]
    due = [key for key, entry in found.items() if "verdict" not in entry]
    kept = {key: recorded[key] for key in due if key in current and not args.retry}
    tasks = [partial(verdict_on, rules[key], kept.get(key, {})) for key in due]
    for record, key in zip(forked(tasks, args.jobs), due):
        found[key] |= record
        if args.write:  # as it goes, so that a run that is stopped can go on with --quick
            write_record({key: entry for key, entry in found.items() if "verdict" in entry})
        if args.verbose:
            print(key, record["verdict"], *record["limits"], flush=True)
    if args.write:
        write_record(recorded := found)

    problems = differences(recorded, found)
    problems += [f"{name}: no argument in proofs/passes.md" for name in passes_without_argument()]
    problems += [] if args.quick else lemmas_not_shown(args.jobs)
    print(*problems, sep="\n", end="\n" if problems else "")
    for title, is_tensor in (("tensor rules", True), ("other rules", False)):
        counts = Counter(
            found[k]["verdict"] for k in rules if is_tensor_rule(rules[k]) is is_tensor
        )
        print(f"{counts.total()} {title}:", ", ".join(f"{n} {v}" for v, n in counts.most_common()))
    if problems and not args.write:
        print("after a change to a rule, run: python -m proofs --write --quick")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())

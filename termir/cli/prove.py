"""Prove rules with Z3. Each is tested first.

A rule is proved (it holds wherever it fires), bounded (it holds within the limits stated), refuted
(with a counterexample that the evaluator confirms) or unknown. With no file, the rules of all
registered passes are taken. The exit status is 1 if a rule is refuted, and otherwise 3 if one is
not proved.
"""

from __future__ import annotations

import json
import warnings
from argparse import ArgumentParser, Namespace
from collections import Counter

from termir.prove import check_termination, critical_pairs, prove_all
from termir.prove.prover import is_about_tensors
from termir.prove.symbolic.solver import LIMIT
from termir.rewrite import RuleSet, ShadowedRuleWarning
from termir.testing.rules import EXAMPLES

from .common import positive
from .progress import awaited
from .test import add_rule_choice, chosen_rules

_BEST_FIRST = "proved", "bounded", "unknown"


def arguments(parser: ArgumentParser) -> None:
    add_rule_choice(parser)
    parser.add_argument(
        "--accept", choices=_BEST_FIRST, default="proved", help="the least verdict for status 0"
    )
    parser.add_argument("--termination", action="store_true", help="look for a reduction order too")
    parser.add_argument("--critical-pairs", action="store_true", help="list those that do not join")
    parser.add_argument("--limit", type=positive(int), default=LIMIT, help="Z3's steps a query")
    parser.add_argument("-j", "--jobs", type=positive(int), help="processes; by default one a core")


def main(args: Namespace) -> int:
    rules = list(chosen_rules(args))
    # `termir test` runs the built-in rules about bindings and functions, which take long.
    examples = [EXAMPLES * (args.file is not None or is_about_tensors(rule)) for rule in rules]
    verdicts: Counter[str] = Counter()
    results = prove_all(rules, examples=examples, limit=args.limit, jobs=args.jobs)
    for record, text in awaited(results, [f"proving {rule.name}" for rule in rules]):
        verdicts[record["verdict"]] += 1
        print(json.dumps(record) if args.json else text, flush=True)
    if not args.json:
        print(", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())))
    checks = (check_termination, args.termination), (critical_pairs, args.critical_pairs)
    for check in [check for check, is_wanted in checks if is_wanted]:
        with warnings.catch_warnings(action="ignore", category=ShadowedRuleWarning):
            report = check(RuleSet(*map(RuleSet, rules)))
        print(json.dumps(report.record()) if args.json else report)
    accepted = _BEST_FIRST[: _BEST_FIRST.index(args.accept) + 1]
    return 1 if verdicts["refuted"] else 0 if all(v in accepted for v in verdicts) else 3

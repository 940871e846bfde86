"""Prove rules with Z3. Each is tested first; a verdict is proved, refuted or unknown.

With no file, the rules of all registered passes are taken. A proof states its scope, and a
refutation has a counterexample that the evaluator confirms. The exit status is 1 if a rule is
refuted.
"""

from __future__ import annotations

import json
import warnings
from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import Any

from termir.prove import check_termination, critical_pairs, is_about_tensors, prove_all
from termir.prove.prover import EXAMPLES
from termir.prove.solver import LIMIT
from termir.rewrite import RuleSet, ShadowedRuleWarning

from .common import positive
from .progress import awaited
from .test import add_rule_choice, chosen_rules


def arguments(parser: ArgumentParser) -> None:
    add_rule_choice(parser)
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
    checks: list[Any] = [check_termination] * args.termination + [
        critical_pairs
    ] * args.critical_pairs
    for check in checks:
        with warnings.catch_warnings(action="ignore", category=ShadowedRuleWarning):
            report = check(RuleSet(*map(RuleSet, rules)))
        print(json.dumps(report.record()) if args.json else report)
    return int(verdicts["refuted"] > 0)

"""Test rules against the evaluator on random programs. A wrong one gets a small counterexample.

With no file, the rules of all registered passes are tested. The exit status is 1 unless every rule
has passed.
"""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from fnmatch import fnmatchcase
from functools import partial

from termir.rewrite import Rule, Strategy, fixpoint, sequence
from termir.term import TermirError
from termir.testing import RuleReport, examine_rule, registered_rules, rules_in_file
from termir.testing.executors import forked
from termir.testing.rules import EXAMPLES

from .common import add_reading, positive, read
from .progress import awaited

_MANY = 100
"""More rules than this get fewer programs each, so that the run takes a minute or two."""


def add_rule_choice(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE.py", help="a Python file, which is run")
    parser.add_argument("--json", action="store_true", help="print one JSON object a rule")
    parser.add_argument("-k", "--only", default="*", metavar="GLOB", help="rules with such a name")


def chosen_rules(args: Namespace) -> dict[Rule, Strategy | None]:
    found = registered_rules() if args.file is None else rules_in_file(args.file)
    chosen = {rule: within for rule, within in found.items() if fnmatchcase(rule.name, args.only)}
    if not chosen:
        raise TermirError(f"no rule's name matches {args.only!r}")
    return chosen


def arguments(parser: ArgumentParser) -> None:
    add_rule_choice(parser)
    parser.add_argument("--examples", type=positive(int), help="how many programs a rule gets")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same run")
    parser.add_argument("--on", metavar="MODEL", help="test their firings in it, and variants")
    parser.add_argument("-j", "--jobs", type=positive(int), help="processes; by default one a core")
    add_reading(parser)


def main(args: Namespace) -> int:
    chosen = chosen_rules(args)
    examples = args.examples or (None if len(chosen) <= _MANY else EXAMPLES // 12)
    verdicts: Counter[str] = Counter()
    model = None if args.on is None else read(args, args.on)
    together = None if model is None else fixpoint(sequence(*chosen))

    def examined(rule: Rule) -> tuple[str, str]:
        within = chosen[rule] or together
        report = examine_rule(rule, examples=examples, seed=args.seed, within=within, on=model)
        report.suggest()
        return report.verdict, json.dumps(_record(report)) if args.json else _text(report)

    results = forked([partial(examined, rule) for rule in chosen], args.jobs)
    for verdict, text in awaited(results, [f"testing {rule.name}" for rule in chosen]):
        verdicts[verdict] += 1
        print(text, flush=True)
    if not args.json:
        print(", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())))
    return int(verdicts["passed"] < len(chosen))


def _record(report: RuleReport) -> dict[str, object]:
    record: dict[str, object] = {"rule": report.rule.name, "verdict": report.verdict}
    record |= {"programs": report.firings, "seed": report.seed}
    if found := report.counterexample:
        record |= {"reason": found.reason, "counterexample": str(found)}
        record |= {"suggestion": report.suggestion} if report.suggestion else {}
    return record | ({"warning": report.warning.reason} if report.warning else {})


def _text(report: RuleReport) -> str:
    replay = f"\nto replay: --only {report.rule.name} --seed {report.seed}\n"
    return str(report) + (replay if report.counterexample else "")

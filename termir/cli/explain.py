"""Run rules on a program and say what each did, and where and why it nearly fired.

The report is on the rules named by --rule; otherwise on all from --rules files; otherwise on those
of the passes that fired. The exit status is 1 if rewriting does not end.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from termir.rewrite import sequence
from termir.term import TermirError
from termir.tools import explain

from .common import (
    add_reading,
    add_saturation,
    add_steps,
    chosen_steps,
    read_any,
    rules_files,
    saturation_reports,
)
from .progress import progress


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    add_steps(parser)
    add_saturation(parser)
    add_reading(parser)
    parser.add_argument("--rule", action="append", metavar="NAME", help="report on this rule only")
    parser.add_argument("--trace", action="store_true", help="show each firing as a diff")
    parser.add_argument("--stats", action="store_true", help="show counts and time by rule")


def main(args: Namespace) -> int:
    if not args.steps:
        raise TermirError("there is nothing to explain: give --rules FILE.py or -p PASS")
    steps = chosen_steps(args)
    files = rules_files(args)
    focus = args.rule or [rule for step in steps if step.name in files for rule in step.rules]
    with progress(f"rewriting {args.file}"):
        explanation = explain(sequence(*steps), read_any(args, args.file, steps), focus)
    print(explanation.report(trace=args.trace, stats=args.stats))
    for report in saturation_reports(steps):
        print(report)
    return int(explanation.loop is not None)

"""Run random programs through random orders of a target's passes, and save what goes wrong.

Each distinct finding is reduced and gets a folder with a reproducer. Run the same command again
to carry on. The exit status is 1 if the campaign has any finding.
"""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from math import inf
from pathlib import Path

from termir.term import TermirError
from termir.testing.executors import cluster
from termir.testing.fuzz import BUILT_IN, Campaign, Job

from .common import add_workers, positive
from .progress import now_and_then

_REASONS = 10
"""How many of the reasons for setting trials aside are shown. The state has them all."""


def arguments(parser: ArgumentParser) -> None:
    add, defaults = parser.add_argument, Job()
    add("file", nargs="?", metavar="TARGET", help="the same as --target")
    add("--target", default="termir", help=f"{', '.join(BUILT_IN)} or FILE.py[:NAME]")
    add("--rules", dest="target", metavar="FILE.py", help="the same as --target FILE.py")
    add("-p", "--passes", default="", metavar="A,B", help="the passes to draw from (default: all)")
    add("--models", nargs="+", default=(), metavar="PATH", help="ONNX models to take pieces of")
    add("-o", "--out", metavar="FOLDER", help="for the state and findings (default: fuzz-TARGET)")
    add("--seconds", type=positive(float), help="how long to run (default: 60, without --trials)")
    add("--trials", type=positive(int), help="stop at this many trials, earlier runs included")
    add("--seed", type=int, default=defaults.seed)
    add("--size", type=positive(int), help="about how many operators the largest programs apply")
    add("--timeout", type=positive(float), default=defaults.timeout, help="seconds until a hang")
    add_workers(parser)


def main(args: Namespace) -> int:
    target = args.file or args.target
    passes = tuple(re.findall(r"[^,\s(]+(?:\([^)]*\)+)?", args.passes))
    job = Job(target, passes, args.seed, args.size, args.timeout, tuple(args.models))
    campaign = Campaign(args.out or f"fuzz-{Path(target.partition('.py')[0]).name}", job)
    show = now_and_then()
    with cluster(args.dask) as (executor, threads):
        seconds = args.seconds or (inf if args.trials else 60)
        limits = seconds, args.trials or inf
        groups = campaign.run(*limits, executor, args.jobs or threads, lambda c: show(c.summary()))
    print(campaign.summary())
    for reason, count in campaign.reasons.most_common(_REASONS):
        print(f"  {count} x {reason}")
    for group in sorted(groups, key=lambda group: group.signature):
        kind, _, symptom, blame = group.signature
        about = f" [{', '.join(symptom)}]" if group.signature.by_operators else ""
        about += f" in {str(blame)[:60]}" if blame else ""
        print(
            f"{campaign.folder / group.name}: {group.count} x {kind}{about}: {group.reason[:200]}"
        )
    if campaign.trials == campaign.verdicts["declined"]:
        raise TermirError("the target took none of the programs, so nothing was tested")
    return int(bool(groups))

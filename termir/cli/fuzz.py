"""Run random programs through random orders of a target's passes, and save what goes wrong.

Each distinct finding is reduced and gets a folder with a reproducer. Run the same command again
to carry on. The exit status is 1 if the campaign has any finding.
"""

from __future__ import annotations

import re
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from math import inf
from pathlib import Path

from termir.term import TermirError
from termir.testing.fuzz import BUILT_IN, Campaign, Job

from .common import positive


def arguments(parser: ArgumentParser) -> None:
    add, defaults = parser.add_argument, Job()
    add("--target", default="termir", help=f"{', '.join(BUILT_IN)} or FILE.py[:NAME]")
    add("--rules", dest="target", metavar="FILE.py", help="the same as --target FILE.py")
    add("-p", "--passes", default="", metavar="A,B", help="the passes to draw from (default: all)")
    add("-o", "--out", metavar="FOLDER", help="for the state and findings (default: fuzz-TARGET)")
    add("--seconds", type=positive(float), help="how long to run (default: 60, without --trials)")
    add("--trials", type=positive(int), help="stop at this many trials, earlier runs included")
    add("--seed", type=int, default=defaults.seed)
    add("--size", type=positive(int), help="about how many operators the largest programs apply")
    add("--timeout", type=positive(float), default=defaults.timeout, help="seconds until a hang")
    add("-j", "--jobs", type=positive(int), help="trials at a time (default: all cores)")
    add("--dask", metavar="ADDRESS", help="run on the Dask cluster whose scheduler is there")


@contextmanager
def _executor(address: str | None) -> Iterator[tuple[Executor | None, int | None]]:
    if address is None:
        yield None, None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise TermirError("--dask needs the extra termir[dask]") from None
    except (OSError, ValueError) as error:
        raise TermirError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False), sum(client.nthreads().values())


def main(args: Namespace) -> int:
    passes = tuple(re.findall(r"[^,\s(]+(?:\([^)]*\)+)?", args.passes))
    job = Job(args.target, passes, args.seed, args.size, args.timeout)
    campaign = Campaign(args.out or f"fuzz-{Path(args.target.partition('.py')[0]).name}", job)
    start = shown = time.monotonic()

    def progress(campaign: Campaign) -> None:
        nonlocal shown
        if time.monotonic() - shown >= (1 if sys.stderr.isatty() else 10):
            shown = time.monotonic()
            print(f"{shown - start:5.0f} s: {campaign.summary()}", file=sys.stderr)

    with _executor(args.dask) as (executor, threads):
        seconds = args.seconds or (inf if args.trials else 60)
        groups = campaign.run(seconds, args.trials or inf, executor, args.jobs or threads, progress)
    print(campaign.summary())
    for group in sorted(groups, key=lambda group: group.signature):
        kind, _, symptom = group.signature
        about = f" [{', '.join(symptom)}]" if group.signature.by_operators else ""
        print(
            f"{campaign.folder / group.name}: {group.count} x {kind}{about}: {group.reason[:200]}"
        )
    if campaign.trials == campaign.verdicts["declined"]:
        raise TermirError("the target took none of the programs, so nothing was tested")
    return int(bool(groups))

"""Compare two programs up to the names of bound variables, and show the first difference.

With --by-running, compare their results on random inputs instead.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from termir.ir import mismatch

from .common import add_reading, positive, read
from .progress import progress


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("left", metavar="A")
    parser.add_argument("right", metavar="B")
    add_reading(parser)
    add = parser.add_argument_group("comparing results").add_argument
    add("--by-running", action="store_true", help="on inputs from tiny to huge")
    add("--exact", action="store_true", help="bit for bit, and on NaN and infinities too")
    add(
        "--tolerance", type=positive(float), help="allowed beyond rounding, times max(1, |element|)"
    )
    add("--runs", type=positive(int), help="default: 90, or 10 of a large program")
    add("--seed", type=int, default=0)
    add("--entry", default="main")


def main(args: Namespace) -> int:
    if args.by_running or args.exact or args.tolerance:
        return _by_running(args)
    with progress("reading and comparing"):
        found = mismatch(read(args, args.left), read(args, args.right))
    print("equal" if found is None else f"they differ in {found}")
    return int(found is not None)


def _by_running(args: Namespace) -> int:
    from termir.testing import compare_by_running

    options = {name: vars(args)[name] for name in ("runs", "seed", "exact", "tolerance", "entry")}
    with progress("reading") as now:
        options["before_run"] = lambda number, runs: now(f"run {number} of {runs}")
        found = compare_by_running(read(args, args.left), read(args, args.right), **options)
    if found is None:
        print(f"no difference{'' if args.exact else ' beyond rounding'} on random inputs")
    else:
        print(f"they differ: {found.reason}", *found.case.shown_inputs(), sep="\n")
    return int(found is not None)

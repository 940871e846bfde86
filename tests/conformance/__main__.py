"""Compare termir with what TVM does on the corpus, and print a table by kind and pass.

Exits with 1 if a case differs that known/*.toml does not list, or if a threshold is missed.
"""

import argparse
import contextlib
import io
import random
import sys
import tomllib
import traceback
from collections import Counter, defaultdict
from pathlib import Path

from termir.term import TermirError
from tests.support.outside import CORPUS

from . import passes, programs
from .cases import Absent, Differs

KINDS = programs.KINDS | passes.KINDS
THRESHOLDS = {"infer": 0.98, "run": 0.98}
"""The share of cases that must agree, whether or not the others are listed."""
SAMPLED = {"lowered": 50, "fused": 50}
"""How many cases of a slow kind are taken, unless the kind is asked for by name."""
COLUMNS = ("agree", "known", "differ", "absent")


def known_differences():
    """The reason for each listed (kind, case)."""
    known = {}
    for path in sorted(Path(__file__).with_name("known").glob("*.toml")):
        for entry in tomllib.loads(path.read_text("utf-8")).get("difference", ()):
            for kind in entry["kinds"]:
                known |= {(kind, case): entry["reason"] for case in entry["cases"]}
    return known


def judge(case, listed):
    """The column that a case counts in, and why. A crash is never a known difference."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            case.check()
    except Absent as absent:
        return "absent", str(absent)
    except (Differs, TermirError) as error:
        return "known" if listed else "differ", str(error)
    except Exception:
        return "differ", traceback.format_exc(limit=-3)
    return "agree", ""


def selected(case, options):
    names = (case.group, passes.snake_case(case.group))
    return (
        (not options.passes or any(name in options.passes for name in names))
        and (not options.ops or any(op in options.ops for op in case.ops))
        and options.case in case.id
    )


def table(rows):
    width = max((len(f"{kind} {group}") for kind, group in rows), default=0) + 2
    lines = [f"{'kind and pass':{width}}" + "".join(f"{c:>8}" for c in ("cases", *COLUMNS))]
    for (kind, group), counts in rows.items():
        cells = [counts.total(), *(counts[column] or "." for column in COLUMNS)]
        lines.append(f"{kind + ' ' + group:{width}}" + "".join(f"{cell:>8}" for cell in cells))
    return "\n".join(lines)


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m tests.conformance", description=__doc__)
    parser.add_argument("--kind", action="append", choices=KINDS, dest="kinds")
    parser.add_argument("--pass", action="append", dest="passes", metavar="PASS")
    parser.add_argument("--op", action="append", dest="ops", metavar="OP", help="such as nn.relu")
    parser.add_argument("--case", default="", help="part of a case's id")
    parser.add_argument("--sample", type=int, metavar="N", help="this many cases of each kind")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("-v", "--verbose", action="store_true", help="every difference, in full")
    options = parser.parse_args(argv)
    if not CORPUS.is_dir():
        parser.error(f"there is no corpus at {CORPUS}; set TERMIR_SHARED to the folder above it")

    known, rows = known_differences(), defaultdict(Counter)
    for kind in options.kinds or KINDS:
        cases = [case for case in KINDS[kind]() if selected(case, options)]
        limit = options.sample or (None if options.kinds else SAMPLED.get(kind))
        if limit is not None and limit < len(cases):
            cases = random.Random(options.seed).sample(cases, limit)
        for case in sorted(cases, key=lambda case: case.group):
            reason = known.get((kind, case.id))
            column, detail = judge(case, reason)
            rows[kind, case.group][column] += 1
            if column == "differ" or (column == "known" and options.verbose):
                shown = detail if options.verbose else detail.strip().split("\n")[-1][:200]
                print(f"{column}: {kind} {case.id}: {shown}" + f"\n  ({reason})" * bool(reason))
            elif column == "agree" and reason:
                print(f"note: {kind} {case.id} is listed as a difference, but agrees")
    if not rows:
        parser.error("no case matches")
    print(table(rows))

    failed = any(counts["differ"] for counts in rows.values())
    for kind, needed in THRESHOLDS.items():
        counts = rows.get((kind, ""))
        if counts and not (options.ops or options.case or options.sample):
            share = counts["agree"] / counts.total()
            print(f"{kind}: {share:.1%} agree, and {needed:.0%} must")
            failed |= share < needed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

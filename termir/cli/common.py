"""What several commands share."""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TypeVar

from termir.passes import load_rules, parse_passes
from termir.rewrite import Strategy
from termir.term import TermirError

N = TypeVar("N", int, float)


def add_steps(parser: ArgumentParser) -> None:
    """Add `-p` and `--rules`, which may be repeated and run in the order given."""
    parser.add_argument(
        "-p",
        "--passes",
        dest="steps",
        action="append",
        default=[],
        type=lambda text: ("passes", text),
        metavar="A,B",
        help="passes to run, with any options: 'normalize,convert_to_dataflow(min_size=1)'",
    )
    parser.add_argument(
        "--rules",
        dest="steps",
        action="append",
        type=lambda path: ("rules", path),
        metavar="FILE.py",
        help="a Python file, which is run, whose rules are applied to a fixpoint",
    )


def chosen_steps(args: Namespace) -> list[Strategy]:
    steps: list[Strategy] = []
    for sort, text in args.steps:
        steps += parse_passes(text) if sort == "passes" else [load_rules(text).described(text)]
    return steps


def positive(kind: type[N]) -> Callable[[str], N]:
    """The type of an argument that is a number above zero."""

    def positive_number(text: str) -> N:
        if not (number := kind(text)) > 0:
            raise ValueError(text)
        return number

    return positive_number


def complain(error: TermirError | str) -> None:
    """Print an error. A word that could fill screens is quoted only by its start."""
    print("error:", re.sub(r"(\S{300})\S+", r"\1...", str(error)), file=sys.stderr)


def wrong(error: TermirError | str) -> int:
    """Report that what was examined is wrong, and give the exit status for that."""
    complain(error)
    return 1

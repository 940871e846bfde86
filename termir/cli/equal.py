"""Compare two programs up to the names of bound variables, and show the first difference."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from termir.formats import load
from termir.ir import mismatch


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("left", metavar="A")
    parser.add_argument("right", metavar="B")


def main(args: Namespace) -> int:
    found = mismatch(load(args.left), load(args.right))
    print("equal" if found is None else f"they differ in {found}")
    return int(found is not None)

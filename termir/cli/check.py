"""Check that programs are well formed and well typed."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from termir.ir import CheckError, check

from .common import add_reading, read, wrong
from .progress import progress


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    add_reading(parser)


def main(args: Namespace) -> int:
    status = 0
    for path in args.files:
        try:
            with progress(f"checking {path}"):
                check(read(args, path))
        except CheckError as error:
            status = wrong(error if error.span else f"{path}: {error}")
        else:
            print(f"{path}: ok")
    return status

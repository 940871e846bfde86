"""Check that programs are well formed and well typed."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from termir import formats
from termir.ir import CheckError, check

from .common import add_language, add_reading, language_for, read, wrong
from .progress import progress


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    add_reading(parser)
    add_language(parser)


def main(args: Namespace) -> int:
    status = 0
    for path in args.files:
        try:
            with progress(f"checking {path}"):
                if (language := language_for(path, args.language)) is None:
                    check(read(args, path))
                else:
                    language.check(formats.sexpr.load(path, language))
        except CheckError as error:
            status = wrong(error if error.span else f"{path}: {error}")
        else:
            print(f"{path}: ok")
    return status

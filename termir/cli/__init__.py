"""The `termir` command. Each subcommand is a module with `arguments` and `main`."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module

from termir.term import TermirError

from .common import complain

COMMANDS = {
    "opt": "apply passes and rules to a program",
    "run": "evaluate a program",
    "check": "check that programs are well formed and well typed",
    "equal": "compare two programs",
    "explain": "say why rules fire or do not",
    "draw": "draw a program, or what passes change in it",
    "passes": "list the passes",
    "test": "test rules on random programs",
    "prove": "prove rules with Z3",
    "fuzz": "run random programs through a compiler's passes",
    "reduce": "shrink a program on which a command fails",
}


def _parser(chosen: str | None) -> ArgumentParser:
    """Only the chosen command is imported, since some need heavy libraries."""
    parser = ArgumentParser(
        prog="termir",
        description="Rewrite, run, test and prove tensor programs.",
        epilog="Exit status: 0 fine; 1 what was examined is wrong; 2 unusable arguments or input.",
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        own = commands.add_parser(name, help=summary, formatter_class=RawDescriptionHelpFormatter)
        if name == chosen:
            command = import_module(f"{__name__}.{name}")
            own.description = command.__doc__
            own.set_defaults(main=command.main)
            command.arguments(own)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    args = _parser(words[0] if words else None).parse_args(words)
    try:
        status: int = args.main(args)
        sys.stdout.flush()
    except TermirError as error:
        complain(error)
        return 2
    except MemoryError:
        complain("there is not enough memory for this input")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status

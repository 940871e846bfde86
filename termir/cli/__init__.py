"""The `termir` command. Each subcommand is a module with `arguments` and `main`."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from contextlib import suppress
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
    "discover": "find rules, prove them and write them to a file",
    "reduce": "shrink a program on which a command fails",
}


def _arguments(words: list[str]) -> Namespace:
    """Only the chosen command is imported, since some need heavy libraries."""
    parser = ArgumentParser(
        prog="termir",
        description="Rewrite, run, test and prove tensor programs.",
        epilog="Exit status: 0 fine; 1 what was examined is wrong; 2 unusable arguments or input.",
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        own = commands.add_parser(name, help=summary, formatter_class=RawDescriptionHelpFormatter)
        if [name] == words[:1]:
            command = import_module(f"{__name__}.{name}")
            own.description = command.__doc__
            own.set_defaults(main=command.main)
            command.arguments(own)
            return own.parse_intermixed_args(words[1:])
    return parser.parse_args(words)


def main(argv: Sequence[str] | None = None) -> int:
    args = _arguments(list(sys.argv[1:] if argv is None else argv))
    if sys.stdout is None and getattr(args, "output", None) is None:
        complain("cannot write the output: standard output is closed")
        return 2
    try:
        status: int = args.main(args)
        print(end="", flush=True)
    except TermirError as error:
        complain(error)
        return 2
    except MemoryError:
        complain("there is not enough memory for this input")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`
        _abandon_output()
        return 141
    except OSError as error:  # as when the disk is full
        complain(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
        _abandon_output()
        return 2
    except SystemExit as request:  # from a user's rule, which must not pass for success
        if request.code:
            raise
        complain("a rule or pass called sys.exit() before the work was done")
        return 2
    return status


def _abandon_output() -> None:
    """Python would try again to write what is buffered as it exits, and print a traceback."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

"""Shrink a program while it stays well typed and a command still fails on it.

The command is run by the shell, with the name of a candidate file in place of {} or at its end. A
candidate is kept if the exit status is the same as for FILE. So a script that exits with 0 for
"still interesting", as other reducers expect, works too.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from termir.formats import TEXT_FORMATS, dumps, format_of, save, sexpr
from termir.formats.files import write_text
from termir.ir import Attrs, Module, check, function, var
from termir.term import Symbol, Term, TermirError, postorder
from termir.testing import Case, reduce_module, reduce_term

from .common import (
    add_language,
    add_reading,
    language_for,
    positive,
    protect_files,
    protect_inputs,
    read,
)
from .progress import progress

P = TypeVar("P")


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE")
    add_reading(parser)
    add_language(parser)
    add("--test", required=True, metavar="COMMAND")
    add("--match", default="", metavar="TEXT", help="the command must also print this")
    add("--timeout", type=positive(float), default=60, help="seconds until a run counts as a hang")
    add("-o", "--out", metavar="OUT", help="kept up to date with the smallest program so far")


def _result(args: Namespace, path: Path) -> tuple[int | None, bool]:
    """The command's exit status, or None if it hangs; and whether it printed the text."""
    command = args.test if "{}" in args.test else args.test + " {}"
    with subprocess.Popen(
        command.replace("{}", shlex.quote(str(path))),
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=args.timeout)[0]
        except subprocess.TimeoutExpired:
            return None, True
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, args.match in output.decode(errors="replace")


def main(args: Namespace) -> int:
    others = [*re.split(r"""[\s"'=;]+""", args.test), *filter(None, [args.language])]
    if (language := language_for(args.file, args.language)) is not None:
        protect_files(args.out, others)
        term = sexpr.load(args.file, language)

        def write(candidate: Term, path: str | Path) -> None:
            write_text(path, sexpr.dumps(candidate, language) + "\n")

        def left(candidate: Term) -> str:
            return f"{len(postorder(candidate))} nodes left"

        with _watched(args, term, Symbol("x"), write, left) as still_fails:
            text = sexpr.dumps(reduce_term(language, term, still_fails), language) + "\n"
    else:
        module, format = read(args, args.file), format_of(args.file)
        check(module)
        protect_inputs(args.out, args.file, others)
        # With external weights, each save would add a data file.
        attrs = {name: v for name, v in module.attrs.items() if name != "onnx.external_data"}
        module, x = module.updated(attrs=Attrs.of(attrs)), var("x")
        trivial = Module({"main": function([x], x)})
        with _watched(args, module, trivial, save, _operators_left) as fails:
            smallest = reduce_module(module, fails)
        text = "" if args.out else dumps(smallest, format if format in TEXT_FORMATS else "relay")
    if not args.out:
        print(text, end="")
    return 0


def _operators_left(module: Module) -> str:
    return f"{len(Case(module, ()).operators())} operators left"


@contextmanager
def _watched(
    args: Namespace,
    program: P,
    trivial: P,
    write: Callable[[P, str | Path], None],
    summary: Callable[[P], str],
) -> Iterator[Callable[[P], bool]]:
    """Gives the test of whether the command does on a candidate what it does on the program."""
    with TemporaryDirectory(prefix="termir-reduce-") as folder:
        path, tries = Path(folder, Path(args.file).name), count(1)
        results: dict[bytes, tuple[int | None, bool]] = {}

        def result(candidate: P) -> tuple[int | None, bool]:
            with progress(f"running the command, try {next(tries)}"):
                write(candidate, path)
                with path.open("rb") as file:  # different programs may be saved alike
                    key = hashlib.file_digest(file, "sha256").digest()
                return results.get(key) or results.setdefault(key, _result(args, path))

        wanted = status, matched = result(program)
        if status in (126, 127):
            raise TermirError(f"the shell cannot run the command {args.test!r}")
        if not matched:
            raise TermirError(f"the command does not print {args.match!r} for {args.file}")
        if status == 0 and result(trivial) == wanted:
            raise TermirError(f"the command does not fail on {args.file}")

        def still_fails(candidate: P) -> bool:
            try:
                if result(candidate) != wanted:
                    return False
            except TermirError:  # the format cannot hold it
                return False
            print(summary(candidate), file=sys.stderr)
            if args.out:
                write(candidate, args.out)
            return True

        if args.out:
            write(program, args.out)
        yield still_fails

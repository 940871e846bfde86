"""Shrink a program while it stays well typed and a command still fails on it.

The command is run by the shell, with the name of a candidate file in place of {} or at its end. A
candidate is kept if the exit status is the same as for FILE. So a script that exits with 0 for
"still interesting", as other reducers expect, works too.
"""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from termir.formats import TEXT_FORMATS, dumps, format_of, save
from termir.ir import Attrs, Module, check, function, var
from termir.term import TermirError
from termir.testing import Case, reduce_module

from .common import add_reading, positive, protect_inputs, read
from .progress import progress


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE")
    add_reading(parser)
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
    module, format = read(args, args.file), format_of(args.file)
    check(module)
    protect_inputs(args.out, args.file, re.split(r"""[\s"'=;]+""", args.test))
    # With external weights, each save would add a data file.
    attrs = {name: value for name, value in module.attrs.items() if name != "onnx.external_data"}
    module = module.updated(attrs=Attrs.of(attrs))
    with TemporaryDirectory(prefix="termir-reduce-") as folder:
        path, tries = Path(folder, Path(args.file).name), count(1)

        def result(candidate: Module) -> tuple[int | None, bool]:
            with progress(f"running the command, try {next(tries)}"):
                save(candidate, path)
                return _result(args, path)

        wanted = status, matched = result(module)
        if status in (126, 127):
            raise TermirError(f"the shell cannot run the command {args.test!r}")
        if not matched:
            raise TermirError(f"the command does not print {args.match!r} for {args.file}")
        x = var("x")
        if status == 0 and result(Module({"main": function([x], x)})) == wanted:
            raise TermirError(f"the command does not fail on {args.file}")

        def still_fails(candidate: Module) -> bool:
            try:
                if result(candidate) != wanted:
                    return False
            except TermirError:  # the format cannot hold it
                return False
            print(f"{len(Case(candidate, ()).operators())} operators left", file=sys.stderr)
            if args.out:
                save(candidate, args.out)
            return True

        if args.out:
            save(module, args.out)
        smallest = reduce_module(module, still_fails)
    if not args.out:
        print(dumps(smallest, format if format in TEXT_FORMATS else "relay"), end="")
    return 0

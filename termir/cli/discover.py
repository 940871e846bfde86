"""Find rules over tensor operators or the kinds of a language, prove them, and write a rules file.

Small terms are enumerated and grouped by their values. An equation that the rules so far derive is
dropped, and each other is proved under the weakest guard that serves. The file is kept up to date,
so the search may be interrupted. The exit status is 1 if no rule was found.
"""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from math import isfinite

from termir.discover import Discovery, Job
from termir.term import TermirError
from termir.testing.executors import cluster

from .common import add_workers, positive, protect_files
from .progress import now_and_then


def numbers(text: str) -> tuple[float, ...]:
    words = text.replace(",", " ").split()
    found = [
        int(word, 0) if re.fullmatch(r"-?(\d+|0x\w+)", word) else float(word) for word in words
    ]
    if not all(abs(number) < 2**256 and isfinite(number) for number in found):
        raise ValueError(text)
    return tuple(found)


def arguments(parser: ArgumentParser) -> None:
    add, defaults = parser.add_argument, Job()
    add("--operators", default="", metavar="A,B", help="'matmul,concat(axis=0)', or kinds")
    add("--language", metavar="FILE.py", help="a Python file, which is run; default: tensors")
    add("-o", "--output", metavar="OUT.py", required=True, help="the rules file to write")
    add("--size", type=positive(int), default=defaults.size, help="the most operators on a side")
    add("--variables", type=positive(int), default=defaults.variables)
    add("--constants", type=numbers, metavar="0,1", help="default: 0,1,-1; none among tensors")
    add("--dtype", default=defaults.dtype, help="of the tensors on which terms are compared")
    add("--exact", action="store_true", help="find only rules that keep every bit")
    add("--simplifying", action="store_true", help="find only rules that remove an operator")
    add("--known", action="append", default=[], metavar="PASS|FILE.py", help="rules to build on")
    add("--accept", choices=("proved", "bounded"), default="proved", help="the least verdict")
    add("--seconds", type=positive(float), default=300, help="when to stop (default: 300)")
    add_workers(parser)


def main(args: Namespace) -> int:
    if not args.output.endswith(".py"):
        raise TermirError(f"{args.output}: expected a name that ends in .py")
    protect_files(args.output, [*args.known, *filter(None, [args.language])])
    operators = re.findall(r"[^,\s(]+(?:\((?:[^()]|\([^()]*\))*\)?)?", args.operators)
    job = Job(tuple(operators), args.language, args.size, args.variables, args.constants)
    job = job._replace(dtype=args.dtype, exact=args.exact, known=tuple(args.known))
    job = job._replace(accept_bounded=args.accept == "bounded", simplifying=args.simplifying)
    discovery, show, written = Discovery(job), now_and_then(), 0

    def progress(discovery: Discovery) -> None:
        nonlocal written
        if len(discovery.drafts) > written:
            written = len(discovery.drafts)
            discovery.write(args.output)
        show(discovery.summary())

    with cluster(args.dask) as (executor, threads):
        discovery.run(args.seconds, executor, args.jobs or threads, progress)
    progress(discovery)
    print(discovery.summary() + ("" if discovery.is_complete else "; stopped at the limit on time"))
    return int(not written)

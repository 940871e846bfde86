"""Draw a program as a graph, in DOT or, with Graphviz installed, SVG.

With passes or rules, the program is drawn before and after them: what is gone is red, and what is
new is green.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from termir.formats.files import write_text
from termir.rewrite import sequence
from termir.term import TermirError
from termir.tools import to_dot, to_svg

from .common import (
    add_language,
    add_reading,
    add_saturation,
    add_steps,
    chosen_steps,
    protect_inputs,
    read_any,
    rules_files,
    saturation_reports,
)
from .progress import progress

_WRITERS = {".dot": to_dot, ".gv": to_dot, ".svg": to_svg}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    add_steps(parser)
    add_saturation(parser)
    add_reading(parser)
    add_language(parser)
    parser.add_argument("--egraph", action="store_true", help="draw the e-graph of --saturate")
    parser.add_argument("-o", "--output", metavar="OUT", help="a .dot or .svg file; default: print")


def main(args: Namespace) -> int:
    write = to_dot if args.output is None else _WRITERS.get(Path(args.output).suffix.lower())
    if write is None:
        raise TermirError(f"{args.output}: expected a name that ends in {', '.join(_WRITERS)}")
    if args.egraph and not args.saturate:
        raise TermirError("--egraph goes with --saturate")
    protect_inputs(args.output, args.file, rules_files(args))
    with progress(f"drawing {args.file}"):
        steps = chosen_steps(args)
        program = read_any(args, args.file, steps)
        result = sequence(*steps)(program)
        if args.egraph:
            text = write(saturation_reports(steps)[0].graph)
        else:
            text = write(result, before=program if steps else None)
    if args.output is None:
        print(text, end="")
    else:
        write_text(args.output, text)
    return 0

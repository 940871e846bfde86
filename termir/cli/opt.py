"""Apply passes and rules to a program, in the order given, and print or save the result.

Each distinct firing of a rule from --rules is checked by running it. At a wrong one the exit status
is 1, and nothing is written. If some cannot be run, the last line says that the result is not
verified.
"""

from __future__ import annotations

import sys
import warnings
from argparse import ArgumentParser, Namespace

from termir.formats import TEXT_FORMATS, dumps, format_of, save
from termir.ir import Module
from termir.passes import Pipeline
from termir.rewrite import Strategy
from termir.term import TermirError

from .common import (
    add_reading,
    add_saturation,
    add_steps,
    chosen_steps,
    is_sexpr,
    protect_inputs,
    read,
    rules_files,
    saturation_reports,
    wrong,
)
from .progress import progress
from .summary import census, summary
from .terms import optimise_term


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a .rly, .tvmscript, .py, .onnx, .pt2, .json or .sexp file"
    )
    add_steps(parser)
    add_saturation(parser)
    add_reading(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("-o", "--output", metavar="OUT", help="its suffix tells the format")
    output.add_argument("--format", choices=TEXT_FORMATS, help="to print in; default: the input's")
    output.add_argument("--no-weights", action="store_true", help="print Relay text to look at")
    parser.add_argument("--opset", type=int, metavar="N", help="of the ONNX model to write")
    parser.add_argument(
        "--summary", action="store_true", help="report the operators and bytes before and after"
    )
    parser.add_argument("--no-verify", action="store_true", help="do not check rules' firings")
    parser.add_argument("--time", action="store_true", help="report the time of each pass")
    parser.add_argument("--print-after-each", action="store_true", help="print after each pass")
    parser.add_argument("--check-each", action="store_true", help="check after each pass")


def main(args: Namespace) -> int:
    optimise = optimise_term if is_sexpr(args.file) else _optimise
    if args.no_verify or not rules_files(args):
        return optimise(args, chosen_steps(args))
    from termir.testing.firings import UncheckedFiringWarning, verified
    from termir.testing.oracle import Refuted

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UncheckedFiringWarning)
        try:
            status = optimise(args, chosen_steps(args, verified))
        except Refuted as refuted:
            return wrong(refuted)
    for warning in caught:
        print(f"warning: {warning.message}", file=sys.stderr)
    return status


def _optimise(args: Namespace, steps: list[Strategy]) -> int:
    protect_inputs(args.output, args.file, rules_files(args))
    own = format_of(args.file)
    format = args.format or (own if own in TEXT_FORMATS else "relay")
    target = None if args.output is None else format_of(args.output)
    if args.opset is not None and target != "onnx":
        raise TermirError("--opset needs an output whose name ends in .onnx")
    counts_nodes = own == target == "onnx"

    def text(module: Module) -> str:
        return dumps(module, weights=False) if args.no_weights else dumps(module, format)

    def show(name: str, module: Module) -> None:
        print(f"--- after {name} ---\n{text(module)}", file=sys.stderr)

    after = show if args.print_after_each else None
    pipeline = Pipeline(*steps, check=args.check_each, after=after)
    with progress(f"reading {args.file}", quiet=args.print_after_each) as now:
        module = read(args, args.file)
        before = census(args.file if counts_nodes else module) if args.summary else None
        now("running the passes")
        module = pipeline(module)
        now("writing")
        if args.output is not None:
            save(module, args.output, **({"opset": args.opset} if target == "onnx" else {}))
        printed = text(module).rstrip("\n") if args.output is None else None
    for name, seconds, changed in pipeline.timings if args.time else ():
        print(
            f"{seconds * 1000:10.1f} ms  {name}{'' if changed else ' (no change)'}", file=sys.stderr
        )
    if before is not None:
        print(summary(before, census(args.output if counts_nodes else module)), file=sys.stderr)
    for report in saturation_reports(steps):
        print(report, file=sys.stderr)
    if printed is not None:
        print(printed)
    return 0

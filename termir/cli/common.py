"""What several commands share."""

from __future__ import annotations

import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from termir import formats
from termir.ir import Module
from termir.language import Language, import_language, language_of
from termir.passes import list_rules, load_rules, parse_passes
from termir.rewrite import Strategy, as_strategy
from termir.saturation import Report, Saturation, saturate
from termir.term import Term, TermirError

N = TypeVar("N", int, float)


def add_steps(parser: ArgumentParser) -> None:
    """Add `-p` and `--rules`, which may be repeated and run in the order given."""
    parser.add_argument(
        "-p",
        "--passes",
        dest="steps",
        action="append",
        default=[],
        type=lambda text: ("passes", text),
        metavar="A,B",
        help="passes to run, with any options: 'normalize,convert_to_dataflow(min_size=1)'",
    )
    parser.add_argument(
        "--rules",
        dest="steps",
        action="append",
        type=lambda path: ("rules", path),
        metavar="FILE.py",
        help="a Python file, which is run, whose rules are applied to a fixpoint",
    )


def add_saturation(parser: ArgumentParser) -> None:
    """Add `--saturate` and its options, which `chosen_steps` then obeys."""
    group = parser.add_argument_group("equality saturation")
    group.add_argument(
        "--saturate",
        action="store_true",
        help="pool the --rules files, or else the passes' rules, and keep the cheapest result",
    )
    group.add_argument("--cost", choices=("size", "flops"), help="what to minimise; default: size")
    group.add_argument("--max-nodes", type=positive(int), metavar="N", help="that rules may add")
    group.add_argument("--max-rounds", type=positive(int), metavar="N")
    group.add_argument("--max-seconds", type=positive(float), metavar="S")


def chosen_steps(
    args: Namespace, wrap: Callable[[Strategy], Strategy] = as_strategy
) -> list[Strategy]:
    """`wrap` is applied to the rules of each file. A saturation stands for the first file."""
    names = "cost", "max_nodes", "max_rounds", "max_seconds"
    options = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    saturates, files = getattr(args, "saturate", False), rules_files(args)
    if options and not saturates:
        raise TermirError(f"--{next(iter(options)).replace('_', '-')} goes with --saturate")
    if saturates and not args.steps:
        raise TermirError("--saturate needs rules: give --rules FILE.py or -p PASS")
    steps: list[Strategy] = []
    for sort, text in args.steps:
        if sort == "passes":
            steps += parse_passes(text)
        elif not saturates:
            steps.append(wrap(load_rules(text).described(text)))
        elif text is files[0]:
            rules = [rule for file in files for rule in list_rules(file)]
            steps.append(wrap(saturate(*rules, **options).described(text)))
    return [saturate(*steps, **options)] if saturates and not files else steps


def saturation_reports(steps: Iterable[Strategy]) -> list[Report]:
    """Those of the saturations among the steps, or wrapped by one."""
    parts = [part for step in steps for part in (step, *step.parts)]
    return [part.report for part in parts if isinstance(part, Saturation)]


def add_workers(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-j", "--jobs", type=positive(int), help="tasks at a time (default: all cores)")
    add("--dask", metavar="ADDRESS", help="run on the Dask cluster whose scheduler is there")


def add_reading(parser: ArgumentParser) -> None:
    """Add the options that `read` takes."""
    parser.add_argument(
        "--trust-axis-names",
        action="store_true",
        help="ONNX: take axes of the inputs that have one name to have one size",
    )
    parser.add_argument(
        "--shapes",
        type=_shapes,
        metavar="NAME=SIZES,...",
        help="ONNX: fix inputs' shapes and named axes' sizes: 'image=1x3x64x64,batch=1'",
    )
    parser.add_argument(
        "--dialect",
        choices=("relay", "termir-0.1"),
        help="Relay text: whose meanings it has, if it does not show that itself",
    )


def _shapes(text: str) -> dict[str, tuple[int, ...]]:
    found = {}
    for entry in text.split(","):
        name, _, sizes = entry.strip().rpartition("=")
        if not name or not re.fullmatch(r"[0-9]{1,18}(x[0-9]{1,18})*", sizes):
            raise ArgumentTypeError(f"expected NAME=8 or NAME=1x3x64x64, found {entry!r}")
        found[name] = tuple(map(int, sizes.split("x")))
    return found


def read(args: Namespace, path: str) -> Module:
    if formats.format_of(path) == "onnx":
        return formats.load(path, trust_axis_names=args.trust_axis_names, shapes=args.shapes)
    if args.shapes:
        raise TermirError(f"--shapes is for ONNX models; for {path}, run bind_symbolic_vars")
    if args.dialect and formats.format_of(path) == "relay":
        return formats.load(path, dialect=args.dialect)
    return formats.load(path)


def rules_files(args: Namespace) -> list[str]:
    return [text for sort, text in args.steps if sort == "rules"]


def protect_inputs(output: str | None, program: str, others: Iterable[str] = ()) -> None:
    """Refuse an output that would replace the program's external weights, or one of `others`."""
    if output is None or not os.path.exists(output):
        return
    is_onnx = not is_sexpr(program) and formats.format_of(program) == "onnx"
    weights = formats.onnx.data_files(program) if is_onnx else ()
    protect_files(output, [*weights, *others])


def protect_files(output: str | None, inputs: Iterable[str]) -> None:
    for path in inputs if output is not None and os.path.exists(output) else ():
        if os.path.exists(path) and os.path.samefile(path, str(output)):
            raise TermirError(f"cannot write {output}: it would replace the input {path}")


def is_sexpr(path: str) -> bool:
    return path.lower().endswith(".sexp")


def language_for(program: str, declaration: str | None) -> Language | None:
    """That of a .sexp file, from the Python file that `--language` names."""
    if is_sexpr(program) != (declaration is not None):
        raise TermirError("a .sexp file needs --language FILE.py, and no other file takes that")
    return None if declaration is None else import_language(declaration)


def language_of_steps(program: str, steps: Iterable[Strategy]) -> Language:
    if (language := language_of(*[rule for step in steps for rule in step.rules])) is None:
        raise TermirError(f"{program} needs --rules FILE.py, with rules about its language")
    return language


def add_language(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--language", metavar="FILE.py", help="of a .sexp file: a Python file, which is run"
    )


def read_any(args: Namespace, path: str, steps: Sequence[Strategy] = ()) -> Module | Term:
    """A program; or a term, in the language of the steps or else in that of `--language`."""
    language: Language | None
    if steps and is_sexpr(path):
        language = language_of_steps(path, steps)
    elif (language := language_for(path, getattr(args, "language", None))) is None:
        return read(args, path)
    term: Term = formats.sexpr.load(path, language)
    return term


def positive(kind: type[N]) -> Callable[[str], N]:
    """The type of an argument that is a number above zero."""

    def positive_number(text: str) -> N:
        if not (number := kind(text)) > 0:
            raise ValueError(text)
        return number

    return positive_number


def complain(error: TermirError | str) -> None:
    """Print an error. A word that could fill screens is quoted only by its start."""
    print("error:", re.sub(r"(\S{300})\S+", r"\1...", str(error)), file=sys.stderr)


def wrong(error: TermirError | str) -> int:
    """Report that what was examined is wrong, and give the exit status for that."""
    complain(error)
    return 1

"""`opt` and `run` on a .sexp file, which holds a term of a user's language."""

from __future__ import annotations

import ast
import sys
from argparse import Namespace

from termir import formats
from termir.language import Language, Undefined, evaluate
from termir.language.evaluate import STEPS
from termir.rewrite import Strategy, sequence
from termir.term import Term, TermirError, free_vars

from .common import (
    is_sexpr,
    language_of_steps,
    protect_files,
    rules_files,
    saturation_reports,
    wrong,
)


def optimise_term(args: Namespace, steps: list[Strategy]) -> int:
    language = language_of_steps(args.file, steps)
    if args.output is not None and not is_sexpr(args.output):
        raise TermirError(f"{args.output}: expected a name that ends in .sexp")
    protect_files(args.output, rules_files(args))
    result = sequence(*steps)(formats.sexpr.load(args.file, language))
    for report in saturation_reports(steps):
        print(report, file=sys.stderr)
    if args.output is None:
        print(formats.sexpr.dumps(result, language))
    else:
        formats.files.write_text(args.output, formats.sexpr.dumps(result, language) + "\n")
    return 0


def run_term(args: Namespace, language: Language) -> int:
    term = formats.sexpr.load(args.file, language)
    sorts, variables = language.check(term), {var.name: var for var in free_vars(term)}
    inputs: dict[Term, object] = {}
    for word in args.values:
        name, _, text = word.partition("=")
        text = text.title() if text in ("true", "false") else text  # as the file spells them
        try:
            inputs[variables[name]] = sorts[variables[name]].wrap(ast.literal_eval(text))
        except (KeyError, ValueError, TypeError, SyntaxError):
            names = ", ".join(variables) or "none"
            raise TermirError(
                f"expected NAME=VALUE, found {word}; the names are: {names}"
            ) from None
    try:
        print(evaluate(language, term, inputs, args.steps or STEPS))
    except Undefined as error:
        return wrong(error)
    return 0

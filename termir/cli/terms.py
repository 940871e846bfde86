"""`opt` and `run` on a .sexp file, which holds a term of a user's language."""

from __future__ import annotations

import ast
import sys
from argparse import Namespace

from termir.formats import sexpr
from termir.formats.files import write_text
from termir.language import Language, Undefined, evaluate, language_of
from termir.language.evaluate import STEPS
from termir.rewrite import Firing, Observer, sequence
from termir.term import Term, TermirError, free_vars
from termir.testing import Dice, Refuted
from termir.testing.term_language import TermOracle

from .common import chosen_steps, is_sexpr, protect_files, rules_files, saturation_reports, wrong


class _Firings(Observer):
    def __init__(self) -> None:
        self.distinct: dict[tuple[Term, object], str] = {}

    def fired(self, firing: Firing) -> None:
        self.distinct.setdefault((firing.before, firing.after), firing.rule.name)


def optimise(args: Namespace) -> int:
    steps = chosen_steps(args)
    language = language_of(*[rule for step in steps for rule in step.rules])
    if language is None:
        raise TermirError(f"{args.file} needs --rules FILE.py, with rules about its language")
    if args.output is not None and not is_sexpr(args.output):
        raise TermirError(f"{args.output}: expected a name that ends in .sexp")
    protect_files(args.output, rules_files(args))
    firings = _Firings()
    result = sequence(*steps)(sexpr.load(args.file, language), None if args.no_verify else firings)
    for (before, after), name in firings.distinct.items():
        oracle = TermOracle(language, {before: after}.__getitem__)
        if found := next(oracle.verdicts(before, Dice()), None):
            return wrong(Refuted(f"the rule {name} is wrong", found))
    for report in saturation_reports(steps):
        print(report, file=sys.stderr)
    if args.output is None:
        print(sexpr.dumps(result, language))
    else:
        write_text(args.output, sexpr.dumps(result, language) + "\n")
    return 0


def run_term(args: Namespace, language: Language) -> int:
    term = sexpr.load(args.file, language)
    sorts, variables = language.check(term), {var.name: var for var in free_vars(term)}
    inputs: dict[Term, object] = {}
    for word in args.values:
        name, _, text = word.partition("=")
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

"""The arithmetic workload and the REC specifications in Maude, through its Python bindings."""

import re
from functools import cache

import maude

from termir.formats.rec import syntax

from ..algebra import NUMBERS, OPERATORS, ORDERED_RULES, fold, read_back
from ..measure import Job

maude.init(advise=False)


def _module(name, lines):
    maude.input("\n".join(["set include BOOL off .", f"fmod {name} is", *lines, "endfm", ""]))
    return maude.getModule(name)


def _text(tree):
    return fold(
        tree, lambda x: x if type(x) is str else f"n{x}", lambda f, *xs: f"{f}({', '.join(xs)})"
    )


@cache
def _algebra(variables):
    """The symbols of a module with this many variables, by name."""
    leaves = [f"v{n}" for n in range(variables)] + [f"n{n}" for n in NUMBERS]
    lines = ["sort E .", f"ops {' '.join(leaves)} : -> E .", "ops add sub mul : E E -> E ."]
    lines += ["op neg : E -> E .", "vars x y z : E ."]
    lines += [f"eq {_text(lhs)} = {_text(rhs)} ." for lhs, rhs in ORDERED_RULES]
    return {str(symbol): symbol for symbol in _module(f"ALGEBRA{variables}", lines).getSymbols()}


def rewritten(work):
    symbols = _algebra(work.variables)
    operators = {name: lambda *xs, make=symbols[name].makeTerm: make(xs) for name in OPERATORS}
    term = work.build(
        lambda n: symbols[f"v{n}"].makeTerm(()), lambda n: symbols[f"n{n}"].makeTerm(()), operators
    )
    term.reduce()
    return (term,)


def _parts(term):
    name = str(term.symbol())
    if name in OPERATORS:
        return name, *term.arguments()
    return int(name[1:]) if name[0] == "n" else name


def result(answer, work):
    return read_back(answer[0], _parts, work.variables)


def _word(token):
    """A token of REC in Maude, where an underscore marks an operand."""
    if re.match(r"\w", token) and token not in ("if", "and-if"):
        return "x" + token.replace("_", "U")
    return {"and-if": "/\\", "<>": "=/="}.get(token, token)


def reduction(paths):
    """The job of reducing the terms of the last of these REC files. It gives the rewrites made."""
    files = [syntax.split(path.read_text(), str(path)) for path in paths]

    def section(name, files=files):
        return [" ".join(map(_word, line.tokens)) for f in files for line in f.sections[name]]

    lines = ["protecting TRUTH .", *(f"sorts {line} ." for line in section("SORTS"))]
    lines += [f"op {line} ." for line in section("CONS") + section("OPNS")]
    lines += [f"vars {line} ." for line in section("VARS")]
    for line in section("RULES"):
        lines.append(f"{'ceq' if ' if ' in line else 'eq'} {line.replace('->', '=')} .")
    module = _module("SPECIFICATION", lines)
    return Job(
        lambda terms: sum(term.reduce() for term in terms),
        lambda: [module.parseTerm(line) for line in section("EVAL", files[-1:])],
        int,
    )

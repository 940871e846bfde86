"""Mutation testing of `termir test`: how many mechanical slips in the built-in rules it refutes.

    python -m benchmarks.mutants [--sample N] [--seed S]

A mutant drops one condition, swaps two wildcards or operands, shifts one number by one, or claims
to be exact. Many are still right, as when the condition only kept a rule from looping. So one that
passes is tested again for much longer; if it passes that too, it is listed, to be read.
"""

import ast
import linecache
import random
from argparse import ArgumentParser
from collections import Counter
from copy import copy, deepcopy
from functools import reduce, wraps
from itertools import combinations, count
from operator import and_
from types import CodeType, FunctionType

from termir.ir.patterns import CallPattern, TensorPattern
from termir.rewrite import (
    Exact,
    Formula,
    Guarded,
    Pattern,
    Rule,
    RuleError,
    Wildcard,
    parameters_of,
)
from termir.rewrite.formula import Computed
from termir.testing import examine_rule, registered_rules

from .report import table

SECOND_LOOK = 1600
"""How many programs a mutant gets once it has passed."""
_FILES = count()


def _with(pattern, swaps):
    """A copy of a pattern or formula with some of its parts replaced."""
    return deepcopy(pattern, {id(old): new for old, new in swaps})


def _left_side_mutants(lhs):
    for part in dict.fromkeys(lhs.subpatterns()):
        if (isinstance(part, TensorPattern) and not any(p.names() for p in part.parts()[1:])) or (
            isinstance(part, Guarded) and part.inner.names()
        ):
            yield "drop a condition", f"without {part!r}", _with(lhs, [(part, part.inner)])


def _formula_mutants(guard):
    conjuncts = guard.conjuncts()
    for dropped in conjuncts:
        kept = [other for other in conjuncts if other is not dropped]
        yield "drop a condition", f"without {dropped!r}", reduce(and_, kept) if kept else None


def _shifted(attribute):
    if isinstance(attribute, Wildcard):
        return Computed(Formula("wildcard", attribute.name) + 1)
    if isinstance(attribute, Computed):
        return Computed(attribute.formula + 1)
    is_number = isinstance(attribute, Exact) and type(attribute.value) in (int, float)
    return Exact(attribute.value + 1) if is_number else None


def _right_side_mutants(rhs, lhs):
    wildcards = [part for part in rhs.subpatterns() if isinstance(part, Wildcard)]
    used = list(dict.fromkeys(wildcard.name for wildcard in wildcards))
    unused = [name for name in lhs.names() if name not in used]
    for a, b in (*combinations(used, 2), *[(a, b) for a in used for b in unused]):
        other = {a: Wildcard(b), b: Wildcard(a)}
        swaps = [(w, other[w.name]) for w in wildcards if w.name in other]
        yield "swap wildcards", f"{a} and {b}", _with(rhs, swaps)
    for call in dict.fromkeys(p for p in rhs.subpatterns() if isinstance(p, CallPattern)):
        if len(call.written) > 1 and not all(op.commutative for op in call.ops):
            swapped = copy(call)
            swapped.written = (call.written[1], call.written[0], *call.written[2:])
            yield "swap operands", f"of {call!r}", _with(rhs, [(call, swapped)])
        for name, attribute in call.attrs.items():
            if (shifted := _shifted(attribute)) is not None:
                changed = copy(call)
                changed.attrs = call.attrs | {name: shifted}
                yield "shift by one", f"{name} of {call!r}", _with(rhs, [(call, changed)])


def _codes(code):
    found = [code]
    for each in found:
        found += [inner for inner in each.co_consts if isinstance(inner, CodeType)]
    return found


def _edits(node):
    """Each as its kind, the node to replace, and the text for it."""

    def is_none(value):
        return isinstance(value, ast.Constant) and value.value is None

    match node:
        case ast.BoolOp(ast.And(), values):
            return [("drop a condition", value, "True") for value in values]
        case ast.IfExp(test, body, other) if not isinstance(test, ast.BoolOp):
            declines = is_none(body) or is_none(other)
            return [("drop a condition", test, str(is_none(other)))] * declines
        case ast.If(test, [ast.Return(value)]) if is_none(value):
            is_either = isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or)
            return [
                ("drop a condition", part, "False")
                for part in (test.values if is_either else [test])
            ]
        case ast.Constant(value) if type(value) is int:
            return [("shift by one", node, str(value + 1))]
        case ast.BinOp(left, ast.Sub() | ast.Div() | ast.MatMult() as op, right):
            return [("swap operands", node, ast.unparse(ast.BinOp(right, op, left)))]
    return []


def _recompiled(function, lines, node, text):
    """The function as it would be with this text in place of a node. Its source can be read."""
    before = "".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    after = lines[node.end_lineno - 1][node.end_col_offset :] + "".join(lines[node.end_lineno :])
    source = before + f"({text}" + "\n" * (node.end_lineno - node.lineno) + ")" + after
    name, old = f"mutant_{next(_FILES)}.py", function.__code__
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    place = old.co_name, old.co_firstlineno
    codes = _codes(compile(source, name, "exec", dont_inherit=True))
    code = next(c for c in codes if (c.co_name, c.co_firstlineno) == place)
    cells = dict(zip(old.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[variable] for variable in code.co_freevars)
    return FunctionType(code, function.__globals__, None, function.__defaults__, closure)


def _function_mutants(function):
    lines = linecache.getlines(function.__code__.co_filename)
    spans = [p for code in _codes(function.__code__) for p in code.co_positions() if p[2] or p[3]]
    start, end = min((p[0], p[2]) for p in spans), max((p[1], p[3]) for p in spans)
    for parent in ast.walk(ast.parse("".join(lines))):
        for kind, node, text in _edits(parent):
            if (
                start
                <= (node.lineno, node.col_offset)
                <= (node.end_lineno, node.end_col_offset)
                <= end
            ):
                words = f"{text} for `{ast.unparse(node)}` in line {node.lineno}"
                yield kind, words, _recompiled(function, lines, node, text)


def _exchanging(function, a, b):
    @wraps(function)
    def exchanged(*args, **named):
        given = dict(zip(parameters_of(function), args)) | named
        return function(**given | {a: given[b], b: given[a]})

    return exchanged


def _changes(rule):
    """Each as its kind, a description, and the arguments of `Rule` that differ."""
    if not rule.exact:
        yield "claim exactness", "", {"exact": True, "within": None}
    for kind, words, lhs in _left_side_mutants(rule.lhs):
        yield kind, words, {"lhs": lhs}
    if isinstance(rule.when, Formula):
        yield from ((k, words, {"when": when}) for k, words, when in _formula_mutants(rule.when))
    elif isinstance(rule.when, FunctionType):
        yield "drop a condition", "without the guard", {"when": None}
        yield from ((k, words, {"when": when}) for k, words, when in _function_mutants(rule.when))
    if isinstance(rule.rhs, Pattern):
        mutated = _right_side_mutants(rule.rhs, rule.lhs)
        yield from ((kind, words, {"rhs": rhs}) for kind, words, rhs in mutated)
    elif isinstance(rule.rhs, FunctionType):
        yield from ((k, words, {"rhs": rhs}) for k, words, rhs in _function_mutants(rule.rhs))
        for a, b in combinations([name for name in parameters_of(rule.rhs) if name != "ctx"], 2):
            yield "swap wildcards", f"{a} and {b}", {"rhs": _exchanging(rule.rhs, a, b)}


def mutants(rule):
    """Each as its kind, a description and the rule, unless `Rule` itself refuses it."""
    names = ("lhs", "rhs", "when", "exact", "within", "backward", "examples", "span")
    for kind, words, changed in _changes(rule):
        try:
            yield kind, words, Rule(rule.name, **{n: getattr(rule, n) for n in names} | changed)
        except RuleError:
            continue


def outcome(mutant, seed):
    """The verdict; or "missed" if only the second look refutes it."""
    verdict = examine_rule(mutant, seed=seed).verdict
    if verdict != "passed":
        return verdict
    again = examine_rule(mutant, seed=seed + 1, examples=SECOND_LOOK)
    return "missed" if again.verdict == "refuted" else verdict


def main(argv=None):
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="how many mutants to test; default: all")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)
    rules = [rule for rule in registered_rules() if rule.alone]
    every = [mutant for rule in rules for mutant in mutants(rule)]
    chosen = random.Random(args.seed).sample(every, min(args.sample or len(every), len(every)))
    print(f"{len(chosen)} of {len(every)} mutants of {len(rules)} rules", flush=True)
    counts = Counter()
    for number, (kind, words, mutant) in enumerate(chosen, 1):
        found = outcome(mutant, args.seed)
        counts.update([(kind, found), ("**All**", found)])
        if found != "refuted":
            print(f"{number}. {found}: {mutant.name}: {kind}: {words}", flush=True)
    columns = "refuted", "missed", "passed", "never fired", "unknown"
    kinds = sorted({kind for kind, _ in counts}, reverse=True)
    rows = [(kind, *[counts[kind, column] for column in columns]) for kind in kinds]
    print(*table("|".join(("Mutation", *map(str.capitalize, columns))), rows), sep="\n")


if __name__ == "__main__":
    main()

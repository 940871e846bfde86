"""Ruler's rules (Nandi et al., OOPSLA 2021): their verdicts, and those of their mutants.

Whether a mutant is wrong is decided apart from termir, by NumPy on many inputs.
"""

import re
from collections import Counter
from contextlib import suppress
from itertools import combinations, product
from time import process_time

import numpy as np

from examples import peephole
from termir import TermirError
from termir.formats import sexpr
from termir.prove import prove_rule
from tests.support.outside import CORPUS

from .languages import booleans, halide
from .report import skipped, table

FOLDER = CORPUS / "rules" / "ruler"
_WORDS = {"+": "Add", "--": "Sub", "*": "Mul", "&": "And", "|": "Or", "<<": "Shl", ">>": "Shr"}
_WORDS |= {"-": "Neg", "~": "Not"}
SPELLINGS = {
    "bool": booleans.SPELLINGS,
    "bv32": {word: peephole.language.kinds[name] for word, name in _WORDS.items()},
    "halide": halide.SPELLINGS,
}
_OVERLOADS = {"select": "select?", "==": "==?", "!=": "!=?", "0": "false", "1": "true"}
_NUMPY = {"+": np.add, "--": np.subtract, "*": np.multiply, "-": np.negative, "~": np.invert}
_NUMPY |= {"&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor}
_NUMPY |= {"<<": np.left_shift, ">>": np.right_shift}


def _tokens(line):
    return re.findall(r"[()]|[^\s()]+", line)


def lines(name):
    found = (FOLDER / f"{name}.rules").read_text().splitlines()
    return list(map(_resolved, found)) if name == "halide" else found


def _resolved(line):
    """The line with as few Boolean overloads as make it well sorted."""
    tokens = _tokens(line)
    places = [n for n, token in enumerate(tokens) if token in _OVERLOADS]
    for count, equals in product(range(len(places) + 1), ("==", "==?")):
        for chosen in combinations(places, count):
            text = " ".join(_OVERLOADS[t] if n in chosen else t for n, t in enumerate(tokens))
            with suppress(TermirError):
                both = sexpr.parse(f"({equals} {text.replace('==>', '')})", halide.SPELLINGS)
                halide.language.check(both)
                return text
    return line


def rule_of(name, line):
    return sexpr.parse_rules(line, SPELLINGS[name])[0]


def mutants(name, line):
    """The line with one operator or wildcard of its right side changed."""
    tokens = _tokens(line)
    arrow, spellings = tokens.index("==>"), SPELLINGS[name]
    groups = [sorted({token for token in tokens[:arrow] if token.startswith("?")})]
    groups += [[w for w, kind in spellings.items() if len(kind.parameters) == n] for n in (1, 2)]
    for place, group in product(range(arrow + 1, len(tokens)), groups):
        for other in group if tokens[place] in group else ():
            if other != tokens[place]:
                yield " ".join([*tokens[:place], other, *tokens[place + 1 :]])


def is_wrong(name, line):
    words = [*range(6), 31, 32, 33, 2**31, 2**32 - 2, 2**32 - 1, 0x9E3779B9, 0x7F4A7C15, 0x1234]
    values = np.array([False, True]) if name == "bool" else np.array(words, np.uint32)
    inputs = dict(zip(("?a", "?b", "?c"), np.meshgrid(values, values, values)))
    stack = []
    for token in reversed(_tokens(line)):
        if token in _NUMPY:
            stack.append(_NUMPY[token](*[stack.pop() for _ in range(_NUMPY[token].nin)]))
        elif token in inputs:
            stack.append(inputs[token])
    return not np.array_equal(*stack)


def verdicts(name, texts):
    """Z3 alone gives them: no rule is tested first."""
    return Counter(prove_rule(rule_of(name, text), examples=0).verdict for text in texts)


def _rows(step):
    for name in SPELLINGS:
        rules = lines(name)[::step]
        changed = [] if name == "halide" else [m for line in rules for m in mutants(name, line)]
        wrong = [mutant for mutant in changed if is_wrong(name, mutant)]
        for title, texts in ((name, rules), (f"{name}, wrong mutants", wrong)):
            start, found = process_time(), verdicts(name, texts)
            counts = [found[verdict] for verdict in ("proved", "refuted", "unknown")]
            yield from [(title, len(texts), *counts, f"{process_time() - start:.0f}")] * bool(texts)


def report(quick):
    if not FOLDER.is_dir():
        yield from skipped("Ruler's rules", "the corpus")
        return
    yield from table("Rules|Count|Proved|Refuted|Unknown|CPU, s", _rows(40 if quick else 1))

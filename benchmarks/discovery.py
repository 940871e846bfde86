"""How many of Ruler's rules and of TASO's equations on matrices follow from discovered rules.

One follows if five rounds of saturation from its two sides make them equal.
"""

import ast
import re
from functools import partial
from time import process_time

import numpy as np

from termir import const, ops, var
from termir.discover import Discovery, Job, derives
from termir.formats import sexpr
from termir.term import Symbol
from tests.support.outside import CORPUS, ROOT

from . import ruler
from .report import skipped, table

SECONDS = 300
_MATRICES = "matmul,add,multiply,permute_dims,nn.relu,concat,split(indices_or_sections=2)"
JOBS = {
    "bool": Job(language=str(ROOT / "benchmarks/languages/booleans.py"), size=3),
    "bv32": Job(
        tuple(kind.__name__ for kind in ruler.SPELLINGS["bv32"].values()),
        str(ROOT / "examples/peephole.py"),
    ),
    "taso": Job(tuple(_MATRICES.split(",")), size=3, variables=4),
}
_TASO = {
    **{"matmul": ops.matmul, "ewadd": ops.add, "ewmul": ops.multiply, "smul": ops.multiply},
    **{"transpose": ops.permute_dims, "relu": ops.nn.relu},
    "concat": lambda axis, a, b: ops.concat([a, b], axis=axis),
    "split_0": lambda axis, a: ops.split(a, 2, axis=axis)[0],
    "split_1": lambda axis, a: ops.split(a, 2, axis=axis)[1],
    **{"Imatmul": const(np.eye(4, dtype="float32")), "Iewmul": const(np.ones((4, 4), "float32"))},
}


def _taso_sides(line):
    """On square matrices. The second operand of `smul` is a scalar."""
    sides = [ast.parse(side.strip(), mode="eval") for side in line.split("==")]
    calls = [node for side in sides for node in ast.walk(side) if isinstance(node, ast.Call)]
    scalars = {call.args[1].id for call in calls if call.func.id == "smul"}
    names = set(re.findall(r"x\d", line))
    inputs = {name: var(name, () if name in scalars else (4, 4), "float32") for name in names}
    return [eval(compile(side, "<taso>", "eval"), _TASO | inputs) for side in sides]


def _ruler_sides(name, line):
    variables = list(map(Symbol, ("?a", "?b", "?c")))
    return [sexpr.parse(side, ruler.SPELLINGS[name], variables) for side in line.split("==>")]


def underived(name, rules):
    """The lines of a corpus that the rules do not derive, and how many lines it has."""
    if name == "taso":
        lines = (CORPUS / "rules/taso/equations.txt").read_text().splitlines()
        lines, sides = [x for x in lines if not re.search("conv|pool|enlarge", x)], _taso_sides
    else:
        lines, sides = ruler.lines(name), partial(_ruler_sides, name)
    return [line for line in lines if not derives(rules, *sides(line))], len(lines)


def _rows(quick):
    for name, job in JOBS.items():
        start, discovery = process_time(), Discovery(job._replace(size=1) if quick else job)
        rules = discovery.run(2 if quick else SECONDS, workers=1)
        seconds = process_time() - start
        missed, count = underived(name, rules)
        ending = "complete" if discovery.is_complete else "at the limit"
        yield name, len(rules), f"{seconds:.0f}, {ending}", f"{count - len(missed)} of {count}"


def report(quick):
    if not CORPUS.is_dir():
        yield from skipped("discovery", "the corpus")
        return
    yield from table("Corpus|Rules found|CPU, s|Derived", _rows(quick))

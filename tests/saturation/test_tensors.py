"""Saturation on tensor programs."""

from functools import cache, reduce
from itertools import pairwise

import numpy as np
import pytest

import termir
from termir import get_pass, ops, rule, saturate, tensor, var, wildcards
from termir.analysis import flops
from termir.cli import main
from termir.testing import check_pass
from tests.support.outside import slow
from tests.support.passes import rewrites

x, y, z = wildcards("x y z")
A, B, C = (tensor(w, ndim=2) for w in (x, y, z))
REGROUP = [
    rule("rightward", (A @ B) @ C, x @ (y @ z), exact=False),
    rule("leftward", A @ (B @ C), (x @ y) @ z, exact=False),
]
negations = rule("negations", ops.negative(ops.negative(x)), x)
factor = rule("factor", tensor(x, dtype="int32") * y + x * z, x * (y + z))


@pytest.mark.parametrize("seed", range(5))
def test_the_cheapest_order_of_ten_matrices(seed):
    sizes = np.random.default_rng(seed).integers(2, 200, 11).tolist()

    @cache
    def least(i, j):
        splits = [
            least(i, k) + least(k, j) + 2 * sizes[i] * sizes[k] * sizes[j] for k in range(i + 1, j)
        ]
        return min(splits, default=0)

    chain = reduce(ops.matmul, [var("m", shape) for shape in pairwise(sizes)])
    assert flops(saturate(*REGROUP, cost="flops")(chain)).amount == least(0, 10)


def program(body):
    return f"def @main(%x: int32, %y: int32, %c: bool) {{ {body} }}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "let %a = %x * %y; let %b = %x * 3; let %s = %a + %b; (%s, %y)",
            "let %t = %y + 3; let %s = %x * %t; (%s, %y)",
        ),
        ("let %a = %x * %y; let %b = %x * 3; (%a + %b, %a, %b)", None),
        (
            "dataflow { let %a = -%x; output %b = -%a; output %d = abs(%b); } (%b, %d)",
            "dataflow { output %b = %x; output %d = abs(%x); } (%b, %d)",
        ),
        (
            "if (%c) { -(-%x) } else { fn () { -(-%y) }() }",
            "if (%c) { %x } else { fn () { %y }() }",
        ),
        (
            "let %a = -%x; let %r = ref(%y); let %b = -%a; (%b, %r)",
            "let %r = ref(%y); (%x, %r)",
        ),
        # Nothing crosses into a branch, and effects stay apart.
        ("let %a = -%x; if (%c) { -%a } else { %a }", None),
        (
            "let %r = ref(-(-%x)); let %a = ref_read(%r); let %_ = ref_write(%r, %y);"
            "let %b = ref_read(%r); -(-%a) + %b",
            "let %r = ref(%x); let %a = ref_read(%r); let %_ = ref_write(%r, %y);"
            "let %b = ref_read(%r); %a + %b",
        ),
    ],
)
def test_examples(before, after):
    rewrites(saturate(negations, factor), program(before), after and program(after))


@slow
def test_the_rules_of_simplify_keep_the_meaning_of_generated_programs():
    strategy = saturate(get_pass("simplify"), max_nodes=200, max_rounds=4)
    assert check_pass(strategy, examples=60).changed


RULES = """
from termir import *
x, y, z = wildcards("x y z")
swap = rule("swap", x - y, -(y - x))
shadowed = rule("shadowed", x - 0, x)
negations = rule("negations", -(-x), x)
"""


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.py").write_text(RULES.replace("x - y", "tensor(x, dtype='int32') - y"))
    (tmp_path / "a.rly").write_text(program("-(%x - %y)"))
    words = ["a.rly", "--rules", "r.py", "--saturate"]
    assert main(["opt", *words]) == 0
    out, err = capsys.readouterr()
    assert termir.alpha_equal(termir.parse(out), termir.parse(program("%y - %x")))
    assert "saturated after" in err
    assert main(["explain", *words, "--trace"]) == 0
    assert "1. swap, from right to left" in capsys.readouterr().out
    assert main(["draw", *words, "--egraph"]) == 0
    assert "subgraph cluster" in capsys.readouterr().out


def test_no_variable_is_used_before_it_is_bound():
    """Both differences are 0, and the cheaper one has a variable that comes too late."""
    zero = rule("zero", x - x, 0)
    body = "let %a = abs(%x) - abs(%x); let %r = ref(%a); let %v = ref_read(%r); (%v - %v, %r)"
    costs = {termir.ir.Constant: 9, termir.ir.Call: 1}
    rewrites(saturate(zero, cost=lambda node: costs.get(type(node), 0)), program(body))

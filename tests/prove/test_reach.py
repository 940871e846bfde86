"""The prover on the benchmark's rules: fusions, TASO's, XLA's and random ones."""

import pytest

from benchmarks.proving import fusions, fuzz, taso
from termir.prove import prove_rule
from tests.support.outside import slow

SLOW = fusions.pad_into_convolution, fusions.batch_norm_into_convolution, fusions.layer_norm


@slow
@pytest.mark.parametrize("rule", [r for r in fusions.RULES if r not in SLOW], ids=lambda r: r.name)
def test_a_fusion_is_proved(rule):
    assert prove_rule(rule, examples=0).verdict == "proved"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("conv2d(1,1,0,0,x0,Cpool(3,3)) == poolavg(3,3,1,1,0,x0)", "proved"),
        ("conv2d(1,1,0,0,x0,enlarge(3,3,x1)) == conv2d(1,1,0,0,x0,x1)", "proved"),
        ("split_1(1,matmul(x0,concat(1,x1,x2))) == matmul(x0,x2)", "proved"),
        ("ewadd(x0,matmul(x1,x0)) == matmul(ewadd(x1,Imatmul),x0)", "proved"),
        ("matmul(x0,x1) == matmul(x1,x0)", "refuted"),
        ("poolavg(3,3,1,1,0,relu(x0)) == relu(poolavg(3,3,1,1,0,x0))", "refuted"),
    ],
)
def test_an_equation_in_tasos_notation(text, verdict):
    assert prove_rule(taso.equation("equation", text), examples=0).verdict == verdict


def test_a_random_equation_that_is_proved_survives_running():
    trials = [fuzz.trial(seed, examples=30) for seed in range(12)]
    assert {"proved", "refuted"} <= {verdict for verdict, _ in trials}
    assert [found for _, found in trials if found is not None] == []

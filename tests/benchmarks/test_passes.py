"""The table of passes times real work, and refuses results that differ."""

import pickle

import pytest

import termir
from benchmarks import measure, passes, programs
from benchmarks.passes import models, workloads
from termir_rules import PASSES


def test_every_built_in_pass_has_a_workload():
    assert set(workloads.WORKLOADS) == set(PASSES)


@pytest.mark.parametrize("name", PASSES)
def test_a_pass_changes_its_workload(name):
    program, options = workloads.WORKLOADS[name]
    if program is workloads.transformer and not programs.GENERATOR.exists():
        pytest.skip("the transformer's generator is in ../shared")
    module = program(40)
    termir.check(module)
    result = termir.get_pass(name, **options(module))(module)
    termir.check(result)
    assert not termir.alpha_equal(result, module)


def test_a_pass_that_does_nothing_is_refused():
    job = passes._our_job("lambda_lift", pickle.dumps(models.perceptron(5)), {})
    with pytest.raises(measure.Disagreement, match="unchanged"):
        measure.race(job, repeats=1)


def test_results_with_other_values_are_refused():
    short, long = models.adapted_perceptron(5), models.adapted_perceptron(10)
    expanded = termir.get_pass("expand_matmul_of_sum")(short)
    assert passes._likeness("a pass", short, expanded) == "same values"
    with pytest.raises(measure.Disagreement, match="@main after a pass"):
        passes._likeness("a pass", short, long)

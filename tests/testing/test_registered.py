"""Every registered pass and rule, including those added after this was written."""

import pytest
from hypothesis import HealthCheck, given, settings

from termir.passes import get_pass, pass_names
from termir.testing import Oracle, cases, check_pass, examine_rule, registered_rules
from termir.testing.discovery import plain_passes
from tests.support.outside import ROOT, some_slow

RULES = registered_rules()


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_rule(rule):
    report = examine_rule(rule, examples=12, within=RULES[rule])
    assert report.verdict == "passed", str(report.counterexample or report.verdict)
    assert report.warning is None, str(report.warning)


@pytest.mark.parametrize("name", some_slow(plain_passes(), "fuse_layers", "fast_math"))
def test_pass(name):
    assert check_pass(name, examples=24).programs >= 24


def passes_that(are_exact):
    passes = {name: Oracle.of_pass(get_pass(name)) for name in plain_passes()}
    return {name: o for name, o in passes.items() if (o.claim.precision == "bits") is are_exact}


@pytest.mark.parametrize("are_exact", [True, False])
def test_each_pass_keeps_the_meaning_of_what_hypothesis_draws(are_exact):
    oracles = passes_that(are_exact)
    rules = {rule: None for oracle in oracles.values() for rule in oracle.transform.rules}
    tame = {} if are_exact else {"hostile": False, "dtypes": ["float32", "float64", "int32"]}

    @settings(
        max_examples=15, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
    )
    @given(cases(rules, size=12, **tame))
    def keeps_the_meaning(case):
        for name, oracle in oracles.items():
            assert (found := oracle(case)) is None, f"{name}: {found}"

    keeps_the_meaning()


def test_the_other_passes_have_tests_of_their_own():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [name for name in pass_names() if name not in plain_passes() and name not in tests] == []

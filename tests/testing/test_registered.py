"""Every registered pass and rule, including those added after this was written."""

import pytest

from termir.passes import pass_names
from termir.testing import check_pass, examine_rule, plain_passes, registered_rules
from tests.support.outside import ROOT

RULES = registered_rules()


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_rule(rule):
    report = examine_rule(rule, examples=12, within=RULES[rule])
    assert report.verdict == "passed", str(report.counterexample or report.verdict)
    assert report.warning is None, str(report.warning)


@pytest.mark.parametrize("name", plain_passes())
def test_pass(name):
    assert check_pass(name, examples=24).programs >= 24


def test_the_other_passes_have_tests_of_their_own():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [name for name in pass_names() if name not in plain_passes() and name not in tests] == []

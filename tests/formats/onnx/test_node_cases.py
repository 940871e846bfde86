"""ONNX's own node cases: a sample of them, or all with TERMIR_MODEL_TESTS."""

import os

import pytest

pytest.importorskip("onnx")

from tests.formats.onnx import node_cases


@pytest.fixture(scope="module")
def cases():
    every = 1 if os.environ.get("TERMIR_MODEL_TESTS") else 17
    return list(filter(node_cases.counts, node_cases.all_cases()[::every]))


@pytest.mark.parametrize("stage", node_cases.STAGES)
@pytest.mark.parametrize("form", node_cases.FORMS)
def test_cases_give_the_expected_values(cases, form, stage):
    cases = list(map(node_cases.FORMS[form], cases))
    verdicts = {case.name: node_cases.verdict(case, stage) for case in cases}
    failed = {name: found for name, found in verdicts.items() if found != "passed"}
    assert len(cases) > 100
    assert len(failed) <= len(cases) // 100, failed
    if stage != "run":
        assert all(found.startswith("refused") for found in failed.values()), failed

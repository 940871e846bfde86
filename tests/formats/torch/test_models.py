"""Narrow models of `transformers`, built from configurations, with their attention written out."""

import pytest

from benchmarks import pytorch

pytest.importorskip("torch")
pytest.importorskip("transformers")


@pytest.mark.parametrize(
    ("name", "norms", "attention"), [("smollm2", 5, 2), ("vit", 5, 2), ("resnet", 0, 0)]
)
def test_a_model_is_read_fused_and_written_back(name, norms, attention):
    found = pytorch.round_trip(name, small=True, eager=True)
    assert found["error"] < 1e-4
    assert found["carried"] < 0.02 * found["calls"]
    assert (found["norms"][1], found["attention"]) == (norms, (0, attention))

"""Whole models: the light ones in the onnx package, and two from Hugging Face."""

from pathlib import Path

import numpy as np
import pytest

import termir
from benchmarks import onnx_models
from tests.formats.onnx.support import floats, needs_models, onnx, run

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
OTHERS = "bvlc_alexnet densenet121 inception_v1 inception_v2 resnet50 vgg19 zfnet512"


@pytest.mark.parametrize("pass_name", ["simplify", "fast_math"])
@pytest.mark.parametrize(
    "name",
    ["squeezenet", "shufflenet", *[pytest.param(n, marks=needs_models) for n in OTHERS.split()]],
)
def test_light_models(name, pass_name, tmp_path):
    source, target = LIGHT / f"light_{name}.onnx", tmp_path / "out.onnx"
    termir.save(termir.get_pass(pass_name)(termir.load(source)), target)
    onnx.checker.check_model(target, full_check=True)
    assert len(onnx.load(target).graph.node) < len(onnx.load(source).graph.node)
    image = floats(1, 3, 224, 224)
    np.testing.assert_allclose(run(target, image)[0], run(source, image)[0], rtol=1e-3)


@needs_models
@pytest.mark.parametrize(
    ("name", "passes", "nodes", "tolerance"),
    [
        ("minilm", "simplify", 454, 1e-5),
        ("piper", "simplify", 2641, 1e-3),
    ],
)
def test_the_best_peers_node_count_is_reached(name, passes, nodes, tolerance, tmp_path):
    source, target = onnx_models.model_path(name, tmp_path), tmp_path / "out.onnx"
    termir.save(termir.get_pass(passes)(termir.load(source)), target)
    assert len(onnx.load(target).graph.node) <= nodes
    results = [onnx_models.outputs(path, name)[0] for path in (target, source)]
    assert onnx_models.largest_difference(*results) <= tolerance

"""Models in termir's own evaluator."""

import numpy as np
import pytest

import termir
from termir.cli import main
from termir.formats.onnx import from_proto
from tests.formats.onnx.support import model, onnx, run


@pytest.mark.parametrize("op_type", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize(("name", "dtype"), [("float", "float32"), ("int32", "int32")])
def test_an_extremum_of_nothing(op_type, name, dtype):
    proto = model(f"net ({name}[2,n] x) => ({name}[2,1] y) {{ y = {op_type}<axes=[1]>(x) }}")
    x = np.zeros((2, 0), dtype)
    np.testing.assert_array_equal(termir.run(from_proto(proto), x), run(proto, x)[0], strict=True)


def test_equal_catches_an_optimiser_that_drops_an_epsilon(tmp_path, capsys):
    optimizer = pytest.importorskip("onnxscript.optimizer")
    proto = model("""net (float[n,4] x) => (float[n,4] y) <float epsilon = {1e-8}> {
        safe = Add(x, epsilon)
        y = Div(x, safe)
    }""")
    onnx.save(proto, a := str(tmp_path / "a.onnx"))
    onnx.save(optimised := optimizer.optimize(proto), b := str(tmp_path / "b.onnx"))
    if len(optimised.graph.node) == 2:
        pytest.skip("this version of onnxscript keeps the epsilon")
    assert main(["equal", "--by-running", a, b]) == 1
    assert "they differ" in capsys.readouterr().out

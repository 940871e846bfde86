"""A transposed matrix times a vector is multiplied without the Transpose.

Kind: wrong result
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: MatmulTransposeFusion, and the FusedMatMul that it makes, when the second operand has one
    axis.
Expected: The product of the transposed matrix.
Got: output 0 at [0] should be 7.0, but is 5.0
Why: MatMul is defined on vectors, and the model is right unoptimised.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[2,2] x0, float[2] x1) => (float[2] y1) {
   y0 = Transpose (x0)
   y1 = MatMul (y0, x1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[1.0, 2.0], [3.0, 4.0]], "float32"),
    "x1": np.array([1.0, 2.0], "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
for want, got in zip(expected, run(model, "ENABLE_ALL"), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")

"""Reshapes around a MatMul are dropped though they regroup its operands.

Kind: wrong result
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The rules of `_broadcast_to_matmul.py`. They check the outer shapes, and never what the inner
    Reshapes do.
Expected: Products of matrices and column vectors.
Got: output 0 at [0, 0, 0] should be 5.0, but is 7.0
Why: The model multiplies other elements than a MatMul of the inputs does.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1,2,2] x0, float[2,2,2] x1) => (float[2,2,2] y3)
   <int64[3] c0 = {0,0,0}, int64[3] c1 = {2,2,2}, int64[4] c2 = {2,2,2,1}>
{
   y0 = Reshape (x0, c0)
   y1 = Reshape (x1, c2)
   y2 = MatMul (y0, y1)
   y3 = Reshape (y2, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[[1.0, 2.0], [3.0, 4.0]]], "float32"),
    "x1": np.array([[[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]], "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxscript.optimizer.optimize(model)
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")

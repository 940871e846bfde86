"""A Dropout in training mode is removed.

Kind: wrong result
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: EliminateDropout. It does not look at `training_mode`.
Expected: False, since the operand is either dropped or doubled.
Got: output 0 should be False, but is True
Why: With training_mode true, Dropout scales what it keeps by 1 / (1 - ratio), and it does so
    unoptimised.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float x0) => (bool y2)
   <float c0 = {0.5}, bool c1 = {1}>
{
   y0 = Abs (x0)
   y1 = Dropout (y0, c0, c1)
   y2 = Equal (y1, x0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(1.0, "float32"),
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

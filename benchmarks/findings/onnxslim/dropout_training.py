"""A Dropout in training mode is removed.

Kind: wrong result
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: dead_node_elimination. It does not look at `training_mode`.
Expected: False, since the operand is either dropped or doubled.
Got: output 0 should be False, but is True
Why: With training_mode true, Dropout scales what it keeps by 1 / (1 - ratio).
Found: by `termir fuzz --target onnxslim`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 18]>
main (float x0) => (bool y1)
   <float c0 = {0.5}, bool c1 = {1}, float c2 = {1.3}>
{
   y0 = Dropout (x0, c0, c1)
   y1 = Equal (y0, c2)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(1.3, "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxslim.slim(model)
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")

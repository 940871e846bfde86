"""A ScatterND over all rows is replaced by its updates, whatever its reduction.

Kind: wrong result
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: ScatterAllStatic. It does not look at `reduction`.
Expected: The larger of data and updates.
Got: output 0 at [0, 0, 0] should be -2.0, but is -3.0
Why: With a reduction, updates are combined with the data.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1,1,1] x0, float[1,1,1] x1) => (float[1,1,1] y0)
   <int64[1,1] c0 = {0}>
{
   y0 = ScatterND <reduction: string = "max"> (x0, c0, x1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[[-2.0]]], "float32"),
    "x1": np.array([[[-3.0]]], "float32"),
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

"""Adding 1e-9 is taken for adding zero, which turns a guarded division into NaN.

Kind: wrong result
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The rule `add_0`. A constant in a pattern matches within a tolerance of 1e-8.
Expected: 1.
Got: output 0 should be 1.0, but is nan
Why: Such an epsilon is how models avoid dividing by zero, and 0 + 1e-9 is not 0 in float32.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float x0) => (float y1)
   <float c0 = {1e-09}>
{
   y0 = Add (x0, c0)
   y1 = Div (y0, y0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(0.0, "float32"),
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

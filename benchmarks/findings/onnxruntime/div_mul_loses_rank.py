"""(1 / x) * y loses the axis that a 1 of shape [1] adds.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: DivMulFusion. It takes any constant of one element for a scalar.
Expected: The shape (1,).
Got: output 0 should have shape (1,) and dtype float32, but has shape () and dtype float32. A
    warning about the shape is logged.
Why: Div broadcasts, so the constant raises the rank of a scalar.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main () => (float[1] y1)
   <float[1] c0 = {1}, float c1 = {1}, float c2 = {1}>
{
   y0 = Div (c0, c1)
   y1 = Mul (y0, c2)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {}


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
